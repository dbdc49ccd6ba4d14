/* Lays the tiles' packets out as tile-parts, with their pointer markers, and writes the file. */
#include "tests/encoder/internal.h"

#define MAX_PARTS 255
#define MAX_RESOLUTION_PARTS 128 /* Leaves PPT enough segment numbers */
#define MAX_SEGMENTS 256
#define MAX_SEGMENT_BYTES 65000
#define SOT_BYTES 12
#define SOP_BYTES 6

typedef struct {
	const Tile *tile;
	int index, count;
	guint first, end; /* Its packets */
	GByteArray *header; /* After SOT, up to and including SOD */
	uint64_t length; /* Psot */
} Part;

static const Packet *
packet_at(const Tile *tile, guint index)
{
	return &g_array_index(tile->packets, Packet, index);
}

static uint32_t
packet_length(const EncoderLayout *layout, const Packet *packet)
{
	return (layout->sop ? SOP_BYTES : 0) + (layout->headers ? 0 : packet->header_length) +
		packet->body_length;
}

/* A run of segments of one marker, which are numbered, and hold whole items. */
typedef struct {
	GByteArray *out;
	int marker;
	guint limit;
	int index;
	guint start; /* Of the open segment, or 0 */
} Series;

/* Segments are as short as asked, unless `total` bytes would then need more than `n_segments`. */
static Series
series_new(const EncoderLayout *layout, GByteArray *out, int marker, guint total, int n_segments)
{
	guint limit = layout->segment_bytes ? layout->segment_bytes : MAX_SEGMENT_BYTES;

	return (Series){ out, marker, .limit = MAX(limit, total / n_segments + 1) };
}

static void
series_close(Series *series)
{
	if (series->start)
		segment_end(series->out, series->start);
	series->start = 0;
}

static void
series_put(Series *series, uint64_t item, int n_bytes)
{
	guint preamble = series->marker == MARKER_TLM ? 4 : 3;

	if (series->start && series->out->len - series->start >= series->limit + preamble)
		series_close(series);
	if (!series->start) {
		g_assert_cmpint(series->index, <, MAX_SEGMENTS);
		series->start = segment_begin(series->out, series->marker);
		put(series->out, series->index++, 1);
		if (series->marker == MARKER_TLM)
			put(series->out, 0x60, 1); /* 16-bit tile numbers and 32-bit lengths */
	}
	put(series->out, item, n_bytes);
}

/* Where a tile's packet headers have got to before packet `index`. */
static guint
header_offset(const Tile *tile, guint index)
{
	return index < tile->packets->len ? packet_at(tile, index)->header_start : tile->headers->len;
}

static void
put_packet_headers(Series *series, const Part *part)
{
	for (guint i = header_offset(part->tile, part->first); i < header_offset(part->tile, part->end);
		 i++)
		series_put(series, part->tile->headers->data[i], 1);
}

static void
put_plt(const EncoderLayout *layout, const Part *part)
{
	Series plt =
		series_new(layout, part->header, MARKER_PLT, 5 * (part->end - part->first), MAX_SEGMENTS);

	for (guint i = part->first; i < part->end; i++) {
		uint32_t length = packet_length(layout, packet_at(part->tile, i));
		uint64_t item = length & 0x7F;
		int n_bytes = 1;

		while (length >>= 7)
			item |= (uint64_t) (0x80 | (length & 0x7F)) << 8 * n_bytes++;
		series_put(&plt, item, n_bytes);
	}
	series_close(&plt);
}

/* Each entry goes in the tile-part where its packets begin. */
static void
put_changes(const EncoderOptions *options, const Part *part, int *n_written)
{
	int first = *n_written;
	bool is_last = part->index == part->count - 1;

	while (*n_written <= options->n_changes &&
		(*n_written == 0 || is_last || part->tile->change_starts[*n_written] < part->end))
		++*n_written;
	if (*n_written > first)
		markers_changes(options, first, *n_written, part->header);
}

static void
append_bytes(GByteArray *out, GBytes *bytes)
{
	if (bytes)
		g_byte_array_append(out, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

/* Fills in the packet at which each tile-part starts, and one more. Returns their number. */
static int
cut_tile(const EncoderLayout *layout, const Tile *tile, guint starts[MAX_PARTS + 1])
{
	guint n_packets = tile->packets->len;
	int count = layout->part_per_resolution ? 1 : MAX(layout->tile_parts, 1);

	for (int i = 0; i < count; i++)
		starts[i] = (uint64_t) n_packets * i / count;
	for (guint i = 1; layout->part_per_resolution && i < n_packets && count < MAX_RESOLUTION_PARTS;
		 i++)
		if (packet_at(tile, i)->resolution != packet_at(tile, i - 1)->resolution)
			starts[count++] = i;
	starts[count] = n_packets;
	return count;
}

static void
add_parts(const EncoderOptions *options, const Tile *tile, GArray *parts)
{
	const EncoderLayout *layout = &options->layout;
	guint starts[MAX_PARTS + 1];
	int count = cut_tile(layout, tile, starts);
	Series ppt = series_new(layout, NULL, MARKER_PPT, tile->headers->len, MAX_SEGMENTS - count);
	int n_changes = 0;

	for (int i = 0; i < count; i++) {
		Part part = { tile, i, count, starts[i], starts[i + 1], .header = g_byte_array_new() };

		if (i == 0)
			markers_styles(options, tile->index, part.header);
		if (options->n_changes && options->changes_in_tiles)
			put_changes(options, &part, &n_changes);
		if (layout->plt)
			put_plt(layout, &part);
		if (layout->headers == ENCODER_HEADERS_PPT) {
			ppt.out = part.header;
			put_packet_headers(&ppt, &part);
			series_close(&ppt);
		}
		append_bytes(part.header, layout->part_extra);
		put(part.header, MARKER_SOD, 2);

		part.length = SOT_BYTES + part.header->len;
		for (guint packet = part.first; packet < part.end; packet++)
			part.length += packet_length(layout, packet_at(tile, packet));
		g_array_append_val(parts, part);
	}
}

static int
compare_part_indices(const void *a, const void *b)
{
	return ((const Part *) a)->index - ((const Part *) b)->index;
}

static void
put_tlm(const EncoderLayout *layout, const GArray *parts, GByteArray *out)
{
	Series tlm = series_new(layout, out, MARKER_TLM, 6 * parts->len, MAX_SEGMENTS);

	for (guint i = 0; i < parts->len; i++) {
		const Part *part = &g_array_index(parts, Part, i);

		g_assert_cmpuint(part->length, <=, UINT32_MAX);
		series_put(&tlm, (uint64_t) part->tile->index << 32 | part->length, 6);
	}
	series_close(&tlm);
}

static void
put_ppm(const Encoder *encoder, const GArray *parts, GByteArray *out)
{
	guint total = 4 * parts->len;

	for (int t = 0; t < encoder->n_tiles; t++)
		total += encoder->tiles[t].headers->len;

	Series ppm = series_new(&encoder->options.layout, out, MARKER_PPM, total, MAX_SEGMENTS);
	for (guint i = 0; i < parts->len; i++) {
		const Part *part = &g_array_index(parts, Part, i);

		series_put(
			&ppm, header_offset(part->tile, part->end) - header_offset(part->tile, part->first), 4);
		put_packet_headers(&ppm, part);
	}
	series_close(&ppm);
}

/* The caller asks the file about errors at the end. */
static void
write_bytes(FILE *file, const uint8_t *bytes, size_t length)
{
	if (length)
		(void) fwrite(bytes, 1, length, file);
}

static void
write_number(FILE *file, uint64_t value, int n_bytes)
{
	uint64_t big_endian = GUINT64_TO_BE(value);

	write_bytes(file, (const uint8_t *) &big_endian + 8 - n_bytes, n_bytes);
}

static void
write_part(const EncoderLayout *layout, const Part *part, bool is_last, FILE *file)
{
	const Tile *tile = part->tile;
	uint64_t length = is_last && layout->open_ended ? 0 : part->length;

	g_assert_cmpuint(length, <=, UINT32_MAX);
	write_number(file, (uint64_t) MARKER_SOT << 16 | (SOT_BYTES - 2), 4);
	write_number(file, tile->index, 2);
	write_number(file, length, 4);
	write_number(file, part->index << 8 | (layout->uncounted ? 0 : part->count), 2);
	write_bytes(file, part->header->data, part->header->len);

	for (guint i = part->first; i < part->end; i++) {
		const Packet *packet = packet_at(tile, i);

		if (layout->sop)
			write_number(file, (uint64_t) MARKER_SOP << 32 | 4 << 16 | (i & 0xFFFF), SOP_BYTES);
		if (!layout->headers)
			write_bytes(file, tile->headers->data + packet->header_start, packet->header_length);
		for (guint j = 0; j < packet->n_passes; j++) {
			const Pass *pass = tile->passes->pdata[packet->first_pass + j];

			write_bytes(file, pass->bytes, pass->length);
		}
	}
}

void
stream_write(const Encoder *encoder, FILE *file)
{
	const EncoderLayout *layout = &encoder->options.layout;
	g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(Part));
	g_autoptr(GByteArray) header = g_byte_array_new();
	g_autoptr(GByteArray) boxes = g_byte_array_new();

	for (int t = 0; t < encoder->n_tiles; t++)
		add_parts(&encoder->options,
			&encoder->tiles[layout->reversed ? encoder->n_tiles - 1 - t : t], parts);
	if (layout->interleaved)
		g_array_sort(parts, compare_part_indices); /* Stable */

	markers_main(encoder, header);
	if (layout->tlm)
		put_tlm(layout, parts, header);
	if (layout->headers == ENCODER_HEADERS_PPM)
		put_ppm(encoder, parts, header);
	append_bytes(header, layout->main_extra);

	uint64_t length = header->len + 2;
	for (guint i = 0; i < parts->len; i++)
		length += g_array_index(parts, Part, i).length;
	if (layout->brand)
		markers_boxes(encoder, length, boxes);

	write_bytes(file, boxes->data, boxes->len);
	write_bytes(file, header->data, header->len);
	for (guint i = 0; i < parts->len; i++) {
		write_part(layout, &g_array_index(parts, Part, i), i == parts->len - 1, file);
		g_byte_array_unref(g_array_index(parts, Part, i).header);
	}
	write_number(file, MARKER_EOC, 2);
}
