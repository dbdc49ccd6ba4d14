/* The marker segments that describe an image and its coding, and the boxes of a minimal file. */
#include "tests/encoder/internal.h"

#include <string.h>

void
put(GByteArray *out, uint64_t value, int n_bytes)
{
	while (n_bytes--) {
		uint8_t byte = value >> 8 * n_bytes;

		g_byte_array_append(out, &byte, 1);
	}
}

guint
segment_begin(GByteArray *out, int marker)
{
	put(out, (uint64_t) marker << 16, 4);
	return out->len - 2;
}

void
segment_end(GByteArray *out, guint start)
{
	guint length = out->len - start;

	g_assert_cmpuint(length, <=, 0xFFFF);
	out->data[start] = length >> 8;
	out->data[start + 1] = length;
}

static int
depth_byte(const EncoderOptions *options, int component)
{
	EncoderFormat format = encoder_format(options, component);

	return format.is_signed << 7 | (format.depth - 1);
}

static void
put_component(const EncoderOptions *options, int component, GByteArray *out)
{
	if (component != ENCODER_ALL)
		put(out, component, options->n_components > 256 ? 2 : 1);
}

static void
put_siz(const Encoder *encoder, GByteArray *out)
{
	const EncoderOptions *options = &encoder->options;
	const int64_t sizes[] = { encoder->box.x1, encoder->box.y1, options->x0, options->y0,
		options->tile_width, options->tile_height, options->tile_x0, options->tile_y0 };
	guint start = segment_begin(out, MARKER_SIZ);

	put(out, options->complement ? 0xC200 : 0x4000, 2);
	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
		put(out, sizes[i], 4);
	put(out, options->n_components, 2);
	for (int c = 0; c < options->n_components; c++) {
		put(out, depth_byte(options, c), 1);
		put(out, encoder_format(options, c).dx, 1);
		put(out, encoder_format(options, c).dy, 1);
	}
	segment_end(out, start);
}

static void
put_cap(const EncoderOptions *options, GByteArray *out)
{
	bool heterogeneous = options->n_overrides || options->changes_in_tiles ||
		options->layout.headers == ENCODER_HEADERS_PPT;
	int capabilities = (options->blocks.superseded_sets > 0) << 13 | heterogeneous << 11;
	int planes = 8;

	for (int i = -1; i < options->n_overrides; i++) {
		const EncoderStyle *style = i < 0 ? &options->style : &options->overrides[i].style;

		capabilities |= (style->roi_shift > 0) << 12 | style->irreversible << 5;
		capabilities |= (style->coder != ENCODER_HT) << 15 | (style->coder == ENCODER_MIXED) << 14;
		for (int c = 0; c < options->n_components; c++)
			planes = MAX(planes, style_quantiser(options, style, c, 3).planes);
	}

	guint start = segment_begin(out, MARKER_CAP);
	put(out, 0x00020000, 4);
	put(out, capabilities | (planes < 28 ? planes - 8 : (planes + 52) / 4), 2);
	segment_end(out, start);
}

/* COD for ENCODER_ALL, or else COC. */
static void
put_coding(const EncoderOptions *options, const EncoderStyle *style, int component, GByteArray *out)
{
	static const int coder_bits[] = { 0x40, 0, 0xC0 };
	bool has_precincts = style->precinct_width_log2 || style->precinct_height_log2;
	guint start = segment_begin(out, component == ENCODER_ALL ? MARKER_COD : MARKER_COC);

	put_component(options, component, out);
	if (component == ENCODER_ALL) {
		put(out, has_precincts | options->layout.sop << 1 | options->layout.eph << 2, 1);
		put(out, style->progression, 1);
		put(out, style->layers, 2);
		put(out, options->transform, 1);
	}
	else
		put(out, has_precincts, 1);

	put(out, style->levels, 1);
	put(out, style->block_width_log2 - 2, 1);
	put(out, style->block_height_log2 - 2, 1);
	put(out, coder_bits[style->coder] | style->modes | style->causal << 3, 1);
	put(out, !style->irreversible, 1);
	for (int r = 0; has_precincts && r <= style->levels; r++)
		put(out, style_precinct_log2(style, r, true) << 4 | style_precinct_log2(style, r, false),
			1);
	segment_end(out, start);
}

/* QCD for ENCODER_ALL, which suits component 0, or else QCC. */
static void
put_quantisation(
	const EncoderOptions *options, const EncoderStyle *style, int component, GByteArray *out)
{
	int kind = !style->irreversible ? 0 : style->derived_steps ? 1 : 2;
	guint start = segment_begin(out, component == ENCODER_ALL ? MARKER_QCD : MARKER_QCC);

	put_component(options, component, out);
	put(out, style_guard_bits(options, style, MAX(component, 0)) << 5 | kind, 1);
	for (int band = 0; band <= (kind == 1 ? 0 : 3 * style->levels); band++) {
		Quantiser quantiser = style_quantiser(options, style, MAX(component, 0), band);

		if (style->irreversible)
			put(out, quantiser.exponent << 11 | quantiser.mantissa, 2);
		else
			put(out, quantiser.exponent << 3, 1);
	}
	segment_end(out, start);
}

static void
put_rgn(const EncoderOptions *options, int component, int shift, GByteArray *out)
{
	guint start = segment_begin(out, MARKER_RGN);

	put_component(options, component, out);
	put(out, shift, 2);
	segment_end(out, start);
}

/* For a tile's header, or with ENCODER_ALL the main one. Says only what is not inherited. */
void
markers_styles(const EncoderOptions *options, int tile, GByteArray *out)
{
	const EncoderStyle *common = style_of(options, tile, ENCODER_ALL);
	bool states_common = tile == ENCODER_ALL || common != &options->style;

	if (states_common) {
		put_coding(options, common, ENCODER_ALL, out);
		put_quantisation(options, common, ENCODER_ALL, out);
	}
	for (int c = 0; c < options->n_components; c++) {
		const EncoderStyle *style = style_of(options, tile, c);
		const EncoderStyle *in_main = style_of(options, ENCODER_ALL, c);
		bool differs = style != (states_common ? common : in_main);
		bool is_like_first = style_quantiser(options, style, c, 0).planes ==
				style_quantiser(options, style, 0, 0).planes &&
			style_guard_bits(options, style, c) == style_guard_bits(options, style, 0);

		if (differs)
			put_coding(options, style, c, out);
		if (differs || (states_common && !is_like_first))
			put_quantisation(options, style, c, out);
		if (style->roi_shift != (tile == ENCODER_ALL ? 0 : in_main->roi_shift))
			put_rgn(options, c, style->roi_shift, out);
	}
}

void
markers_changes(const EncoderOptions *options, int first, int end, GByteArray *out)
{
	guint start = segment_begin(out, MARKER_POC);

	for (int i = first; i < end; i++) {
		EncoderChange change = style_change(options, ENCODER_ALL, i);

		put(out, change.first_resolution, 1);
		put_component(options, change.first_component, out);
		put(out, change.layer_end, 2);
		put(out, change.resolution_end, 1);
		put_component(options, change.component_end, out);
		put(out, change.progression, 1);
	}
	segment_end(out, start);
}

static void
put_nlt(const EncoderOptions *options, GByteArray *out)
{
	bool is_uniform = options->n_formats <= 1;

	for (int c = 0; c < (is_uniform ? 1 : options->n_components); c++) {
		guint start = segment_begin(out, MARKER_NLT);

		put(out, is_uniform ? 0xFFFF : c, 2);
		put(out, depth_byte(options, c), 1);
		put(out, 3, 1);
		segment_end(out, start);
	}
}

void
markers_main(const Encoder *encoder, GByteArray *out)
{
	const EncoderOptions *options = &encoder->options;

	put(out, MARKER_SOC, 2);
	put_siz(encoder, out);
	put_cap(options, out);
	markers_styles(options, ENCODER_ALL, out);
	if (options->n_changes && !options->changes_in_tiles)
		markers_changes(options, 0, options->n_changes + 1, out);
	if (options->complement)
		put_nlt(options, out);
}

static void
put_type(GByteArray *out, const char *type)
{
	g_byte_array_append(out, (const uint8_t *) type, 4);
}

static void
put_box(GByteArray *out, const char *type, uint64_t content_length)
{
	bool is_long = content_length + 8 > UINT32_MAX;

	put(out, is_long ? 1 : content_length + 8, 4);
	put_type(out, type);
	if (is_long)
		put(out, content_length + 16, 8);
}

/* Everything before the codestream: grey, or sRGB from three components on. */
void
markers_boxes(const Encoder *encoder, uint64_t codestream_length, GByteArray *out)
{
	const EncoderOptions *options = &encoder->options;
	int n = options->n_components;
	bool is_uniform = options->n_formats <= 1;

	put_box(out, "jP  ", 4);
	put(out, 0x0D0A870A, 4);
	put_box(out, "ftyp", 12);
	put_type(out, options->layout.brand);
	put(out, 0, 4);
	put_type(out, options->layout.brand);

	put_box(out, "jp2h", 22 + 15 + (is_uniform ? 0 : 8 + n));
	put_box(out, "ihdr", 14);
	put(out, options->height, 4);
	put(out, options->width, 4);
	put(out, n, 2);
	put(out, is_uniform ? depth_byte(options, 0) : 0xFF, 1);
	put(out, 0x070000, 3);
	if (!is_uniform)
		put_box(out, "bpcc", n);
	for (int c = 0; !is_uniform && c < n; c++)
		put(out, depth_byte(options, c), 1);
	put_box(out, "colr", 7);
	put(out, 0x010000, 3);
	put(out, n >= 3 ? 16 : 17, 4);

	put_box(out, "jp2c", codestream_length);
}
