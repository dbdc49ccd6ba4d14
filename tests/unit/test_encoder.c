/* The test encoder, held against OpenJPEG wherever that can read its streams. */
#include <glib/gstdio.h>
#include <openjpeg.h>
#include <stdlib.h>

#include "tests/encoder/encoder.h"
#include "tests/support/harness.h"

#define SEEDS 400

static void
keep_to_openjpeg_style(EncoderStyle *style)
{
	style->roi_shift = 0;
	style->layers = 1;
	style->coder = style->coder == ENCODER_MIXED ? ENCODER_CLASSIC : style->coder;
	style->modes = style->coder == ENCODER_HT ? 0 : style->modes;
	style->spare_planes = 0;
	style->levels = MIN(style->levels, 6);
	style->step_log2 = MIN(style->step_log2, 12);
}

/* OpenJPEG reads one HT set a block, without RGN or mixed blocks, into 31 bits. */
static EncoderOptions
options_for_openjpeg(uint32_t seed, bool may_be_lossy)
{
	EncoderOptions options = encoder_random_options(seed, may_be_lossy);

	options.blocks = (EncoderBlocks){ .passes = options.blocks.passes,
		.dropped_planes = options.blocks.dropped_planes };
	options.complement = false;
	if (options.x0 > G_MAXINT / 2 || options.y0 > G_MAXINT / 2)
		options.x0 = options.y0 = options.tile_x0 = options.tile_y0 = 0;
	for (int i = 0; i < options.n_formats; i++) {
		EncoderFormat *format = &options.formats[i];

		/* Its progressions by position step by the finest subsampling, which must divide all. */
		format->dx -= format->dx == 3;
		format->dy -= format->dy == 3;
		format->depth = MIN(format->depth, may_be_lossy ? 12 : 20);
	}
	keep_to_openjpeg_style(&options.style);
	for (int i = 0; i < options.n_overrides; i++) {
		keep_to_openjpeg_style(&options.overrides[i].style);
		if (options.transform)
			options.overrides[i].style.levels = options.style.levels;
	}

	/* It takes PPM in the order of the tiles, fails on a tile without a body, and rounds a lone
	 * lossy 5/3 sample towards zero.
	 */
	if (options.layout.headers == ENCODER_HEADERS_PPM)
		options.layout.interleaved = options.layout.uncounted = false;
	options.layout.sop |= options.layout.headers != ENCODER_HEADERS_IN_PACKETS;
	if (options.n_formats > 1 || options.blocks.dropped_planes)
		options.tile_width = options.tile_height = options.tile_x0 = options.tile_y0 = 0;
	if (options.blocks.dropped_planes)
		options.x0 = options.y0 = 0;
	return options;
}

static void
keep_message(const char *message, void *messages)
{
	g_string_append(messages, message);
}

static opj_image_t *
decode_with_openjpeg(const Encoded *encoded, uint32_t seed)
{
	g_autoptr(GString) messages = g_string_new("");
	g_autofree char *path = NULL;
	opj_dparameters_t parameters;
	opj_image_t *image = NULL;

	ck_assert(g_close(g_file_open_tmp(NULL, &path, NULL), NULL));
	ck_assert(g_file_set_contents_full(
		path, (char *) encoded->data, (gssize) encoded->length, 0, 0600, NULL));
	opj_stream_t *stream = opj_stream_create_default_file_stream(path, OPJ_TRUE);
	g_unlink(path);

	opj_codec_t *codec = opj_create_decompress(OPJ_CODEC_J2K);
	opj_set_error_handler(codec, keep_message, messages);
	opj_set_default_decoder_parameters(&parameters);
	bool decoded = opj_setup_decoder(codec, &parameters) &&
		opj_read_header(stream, codec, &image) && opj_decode(codec, stream, image);
	ck_assert_msg(decoded, "seed %u: %s", seed, messages->str);
	opj_destroy_codec(codec);
	opj_stream_destroy(stream);
	return image;
}

/* Each sample of a component is compared with the first pixel that shows it. */
static int64_t
peak_error(const opj_image_t *image, const EncodedPage *page)
{
	int64_t peak = 0;
	int64_t dx = G_MAXINT;
	int64_t dy = G_MAXINT;

	for (unsigned c = 0; c < image->numcomps; c++) {
		dx = MIN(dx, image->comps[c].dx);
		dy = MIN(dy, image->comps[c].dy);
	}
	for (int c = 0; c < page->n_components; c++) {
		const opj_image_comp_t *plane = &image->comps[c];

		for (int64_t i = 0; i < (int64_t) plane->w * plane->h; i++) {
			int64_t x = (plane->x0 + i % plane->w) * plane->dx / dx - page->x0;
			int64_t y = (plane->y0 + i / plane->w) * plane->dy / dy - page->y0;
			int64_t expected = page->samples[(y * page->width + x) * page->n_components + c];

			peak = MAX(peak, llabs(plane->data[i] - expected));
		}
	}
	return peak;
}

START_TEST(openjpeg_decodes_what_is_expected)
{
	EncoderOptions options = options_for_openjpeg(_i, _i % 2);
	g_autoptr(Encoded) encoded = encoder_encode(&options);
	g_autoptr(EncodedPage) page = encoded_page(encoded, 0);
	opj_image_t *image = decode_with_openjpeg(encoded, _i);
	int64_t error = peak_error(image, page);

	ck_assert_msg(error <= encoded->irreversible, "seed %d: off by %" G_GINT64_FORMAT, _i, error);
	opj_image_destroy(image);
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("encoder");

	tcase_add_loop_test(test_case(suite, "OpenJPEG"), openjpeg_decodes_what_is_expected, 0, SEEDS);
	return suite;
}
