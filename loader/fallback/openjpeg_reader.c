#include "loader/fallback/openjpeg_reader.h"

#include <openjpeg.h>
#include <string.h>

#include "loader/fallback/buffers.h"

/* Small, since most of it is wasted at each tile-part that is skipped. Long reads bypass it. */
#define STREAM_BUFFER_BYTES 4096

/* Bytes that no real tile ends with. */
#define GUARD "\x9d\x31\xe7\x08\xc4\x5b\xf2\x6a"

struct Htj2kOpenjpegReader {
	Htj2kInput *input;
	uint64_t offset, stored_length;
	uint64_t length, position; /* As OpenJPEG sees them: with a supplied EOC */

	opj_stream_t *stream;
	opj_codec_t *codec;
	opj_image_t *image;
	uint8_t *samples;

	GError *read_error;
	char *message; /* The first error, which names the cause. Any of its threads may set it */
};

static OPJ_SIZE_T
read_bytes(void *to, OPJ_SIZE_T size, void *user)
{
	Htj2kOpenjpegReader *reader = user;
	uint64_t start = reader->position;

	if (start >= reader->length || reader->read_error)
		return (OPJ_SIZE_T) -1;

	if (start >= reader->stored_length) {
		size = MIN(size, reader->length - start);
		memcpy(to, &HTJ2K_EOC_BYTES[start - reader->stored_length], size);
	}
	else {
		size = MIN(size, reader->stored_length - start);
		if (!htj2k_input_read(reader->input, reader->offset + start, to, size, &reader->read_error))
			return (OPJ_SIZE_T) -1;
	}
	reader->position += size;
	return size;
}

static OPJ_BOOL
seek_to(OPJ_OFF_T position, void *user)
{
	Htj2kOpenjpegReader *reader = user;

	reader->position = (uint64_t) position;
	return position >= 0;
}

static OPJ_OFF_T
skip_bytes(OPJ_OFF_T count, void *user)
{
	Htj2kOpenjpegReader *reader = user;

	return seek_to((OPJ_OFF_T) reader->position + count, user) ? count : -1;
}

static void
keep_message(const char *message, void *user)
{
	Htj2kOpenjpegReader *reader = user;
	char *line = g_strdelimit(g_strchomp(g_strdup(message)), "\n", ' ');

	if (!g_atomic_pointer_compare_and_exchange(&reader->message, NULL, line))
		g_free(line);
}

static gboolean
fail(Htj2kOpenjpegReader *reader, const char *otherwise, GError **error)
{
	if (reader->read_error) {
		g_propagate_error(error, g_steal_pointer(&reader->read_error));
		return FALSE;
	}
	return htj2k_fail(
		error, HTJ2K_ERROR_DAMAGED, "OpenJPEG: %s", reader->message ? reader->message : otherwise);
}

static gboolean
create_stream_and_codec(Htj2kOpenjpegReader *reader, GError **error)
{
	reader->stream = opj_stream_create(STREAM_BUFFER_BYTES, OPJ_TRUE);
	reader->codec = opj_create_decompress(OPJ_CODEC_J2K);
	if (!reader->stream || !reader->codec)
		return htj2k_fail(error, HTJ2K_ERROR_MEMORY, "out of memory");

	opj_stream_set_user_data(reader->stream, reader, NULL);
	opj_stream_set_user_data_length(reader->stream, reader->length);
	opj_stream_set_read_function(reader->stream, read_bytes);
	opj_stream_set_seek_function(reader->stream, seek_to);
	opj_stream_set_skip_function(reader->stream, skip_bytes);
	opj_set_error_handler(reader->codec, keep_message, reader);
	return TRUE;
}

static gboolean
read_header(Htj2kOpenjpegReader *reader, const Htj2kRequest *request, Htj2kRect area, bool strict,
	GError **error)
{
	opj_dparameters_t parameters;

	if (area.x1 > INT32_MAX || area.y1 > INT32_MAX)
		return htj2k_fail(
			error, HTJ2K_ERROR_UNSUPPORTED, "OpenJPEG cannot reach coordinates of 2^31 and above");

	opj_set_default_decoder_parameters(&parameters);
	parameters.cp_reduce = (OPJ_UINT32) request->view.page;
	if (!opj_setup_decoder(reader->codec, &parameters) ||
		!opj_decoder_set_strict_mode(reader->codec, strict))
		return fail(reader, "cannot set up the decoder", error);

	/* If it cannot start threads it works without them. */
	opj_codec_set_threads(reader->codec, request->threads > 1 ? request->threads : 0);

	if (!opj_read_header(reader->stream, reader->codec, &reader->image) ||
		!opj_set_decode_area(reader->codec, reader->image, (OPJ_INT32) area.x0, (OPJ_INT32) area.y0,
			(OPJ_INT32) area.x1, (OPJ_INT32) area.y1))
		return fail(reader, "cannot read the main header", error);
	return TRUE;
}

Htj2kOpenjpegReader *
htj2k_openjpeg_open(const Htj2kRequest *request, Htj2kRect area, bool has_eoc, GError **error)
{
	g_autoptr(Htj2kOpenjpegReader) reader = g_new0(Htj2kOpenjpegReader, 1);
	uint64_t end;

	reader->input = htj2k_codestream_input(request->codestream);
	htj2k_codestream_extent(request->codestream, &reader->offset, &end);
	reader->stored_length = end - reader->offset;
	reader->length = reader->stored_length + (has_eoc ? 0 : strlen(HTJ2K_EOC_BYTES));

	if (!create_stream_and_codec(reader, error) ||
		!read_header(reader, request, area, has_eoc, error))
		return NULL;
	return g_steal_pointer(&reader);
}

void
htj2k_openjpeg_close(Htj2kOpenjpegReader *reader)
{
	g_clear_pointer(&reader->codec, opj_destroy_codec);
	g_clear_pointer(&reader->stream, opj_stream_destroy);
	g_clear_pointer(&reader->image, opj_image_destroy);
	htj2k_buffer_give_back(reader->samples);
	g_clear_error(&reader->read_error);
	g_free(reader->message);
	g_free(reader);
}

gboolean
htj2k_openjpeg_next_tile(Htj2kOpenjpegReader *reader, Htj2kOpenjpegTile *tile, GError **error)
{
	OPJ_UINT32 index, size, n_components;
	OPJ_INT32 x0, y0, x1, y1;
	OPJ_BOOL found = OPJ_FALSE;

	if (!opj_read_tile_header(reader->codec, reader->stream, &index, &size, &x0, &y0, &x1, &y1,
			&n_components, &found) ||
		!found)
		return fail(reader, "a tile is missing", error);

	htj2k_buffer_give_back(reader->samples);
	if (!(reader->samples = htj2k_buffer_take(MAX(size, 1), error)))
		return FALSE;

	/* If a tile lacks every packet of a resolution, OpenJPEG writes a smaller one and says nothing.
	 */
	size_t guard_size = size >= strlen(GUARD) ? strlen(GUARD) : 0;
	uint8_t *guard = reader->samples + size - guard_size;

	memset(reader->samples, 0, size);
	memcpy(guard, GUARD, guard_size);
	if (!opj_decode_tile_data(reader->codec, index, reader->samples, size, reader->stream) ||
		reader->read_error || reader->message)
		return fail(reader, "cannot decode a tile", error);
	if (guard_size && memcmp(guard, GUARD, guard_size) == 0)
		return fail(reader, "a tile lacks its highest resolution", error);

	*tile = (Htj2kOpenjpegTile){ index, reader->samples, size };
	return TRUE;
}
