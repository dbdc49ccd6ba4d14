/* Options drawn at random. No expression holds two draws, whose order a compiler could change. */
#include "tests/encoder/internal.h"

/* A depth of 32 can need 37 planes. The decoder holds 62, and a packet 55 of a classic block. */
#define MAX_ROI_SHIFT (62 - 37)
#define MAX_CLASSIC_ROI_SHIFT (55 - 37)

static bool
one_in(GRand *random, int n)
{
	return draw(random, 1, n) == 1;
}

/* From 1 to `most` one time in `n`, and otherwise 0. */
static int
sometimes(GRand *random, int n, int most)
{
	return one_in(random, n) ? draw(random, 1, most) : 0;
}

static void
draw_axis(GRand *random, int longest, int64_t *size, int64_t *origin, int64_t *tile_size,
	int64_t *tile_origin)
{
	*size = draw(random, 1, one_in(random, 6) ? MIN(longest, 6) : longest);
	*origin =
		one_in(random, 20) ? UINT32_MAX - *size - draw(random, 0, 70) : sometimes(random, 2, 300);
	if (one_in(random, 2))
		return;

	*tile_size = draw(random, (int) *size / 5 + 1, (int) *size + 3);
	*tile_origin = *origin - draw(random, 0, (int) MIN(*origin, *tile_size - 1));
}

static void
draw_geometry(GRand *random, EncoderOptions *options)
{
	int widest = options->n_components > 8 ? 9 : one_in(random, 8) ? 200 : 70;
	int tallest = widest;

	/* Long enough for the longest blocks. */
	if (options->n_components <= 8 && one_in(random, 12)) {
		widest = one_in(random, 2) ? 2200 : 10;
		tallest = 22000 / widest;
	}
	draw_axis(
		random, widest, &options->width, &options->x0, &options->tile_width, &options->tile_x0);
	draw_axis(
		random, tallest, &options->height, &options->y0, &options->tile_height, &options->tile_y0);
}

static EncoderFormat
draw_format(GRand *random, const EncoderOptions *options, bool subsampled)
{
	static const int usual_depths[] = { 8, 8, 8, 10, 12, 16 };
	EncoderFormat format = { 0 };

	format.depth = one_in(random, 3) ? draw(random, 1, 32) : usual_depths[draw(random, 0, 5)];
	format.is_signed = one_in(random, 4);

	/* No wider than the image, so that the component has a sample. */
	format.dx = subsampled ? draw(random, 1, (int) MIN(options->width, 4)) : 1;
	format.dy = subsampled ? draw(random, 1, (int) MIN(options->height, 4)) : 1;
	return format;
}

static void
draw_formats(GRand *random, EncoderOptions *options, bool may_be_lossy)
{
	bool subsampled = one_in(random, 3);
	bool mixed_depths = one_in(random, 4);
	EncoderFormat *formats = options->formats;

	options->transform = options->n_components >= 3 && one_in(random, 2);
	options->complement = one_in(random, 12);
	options->n_formats = subsampled || mixed_depths ? ENCODER_MAX_FORMATS : 1;
	for (int i = 0; i < options->n_formats; i++) {
		bool is_transformed = options->transform && i < 3;

		formats[i] = draw_format(random, options, subsampled);
		if (!mixed_depths || (is_transformed && may_be_lossy)) {
			formats[i].depth = formats[0].depth;
			formats[i].is_signed = formats[0].is_signed;
		}
		if (is_transformed) {
			formats[i].dx = formats[0].dx;
			formats[i].dy = formats[0].dy;
		}
	}
}

static EncoderStyle
draw_style(GRand *random, bool may_be_lossy)
{
	EncoderStyle style = { 0 };

	style.levels = draw(random, 0, one_in(random, 16) ? 32 : 5);
	if (!one_in(random, 4)) {
		style.block_width_log2 = draw(random, 2, one_in(random, 4) ? 10 : 6);
		style.block_height_log2 = draw(random, 2, 12 - style.block_width_log2);
	}
	style.causal = one_in(random, 4);
	style.coder = sometimes(random, 6, ENCODER_MIXED);
	style.modes = sometimes(random, 2, 63) &
		(ENCODER_RESET | ENCODER_SEGMENTATION |
			(style.coder == ENCODER_MIXED ? 0 : ENCODER_BYPASS | ENCODER_TERMINATE_ALL));
	if (one_in(random, 2)) {
		style.precinct_width_log2 = draw(random, 2, 7);
		style.precinct_height_log2 = draw(random, 2, 7);
		style.precinct_taper = one_in(random, 2);
	}

	style.irreversible = may_be_lossy && one_in(random, 2);
	style.step_log2 = draw(random, 3, 16);
	style.derived_steps = one_in(random, 3);
	style.spare_planes = sometimes(random, 6, 5);
	style.roi_shift =
		sometimes(random, 8, style.coder == ENCODER_HT ? MAX_ROI_SHIFT : MAX_CLASSIC_ROI_SHIFT);
	style.progression = draw(random, ENCODER_LRCP, ENCODER_CPRL);
	style.layers = sometimes(random, 2, 5);
	return style;
}

static void
draw_overrides(GRand *random, EncoderOptions *options, bool may_be_lossy)
{
	options->n_overrides = sometimes(random, 3, ENCODER_MAX_OVERRIDES);
	for (int i = 0; i < options->n_overrides; i++) {
		EncoderOverride *override = &options->overrides[i];
		int scope = draw(random, 1, 3);

		override->tile = scope & 1 ? draw(random, 0, 3) : ENCODER_ALL;
		override->component = scope & 2 ? draw(random, 0, options->n_components - 1) : ENCODER_ALL;
		override->style = draw_style(random, may_be_lossy);
		if (options->transform)
			override->style.irreversible = options->style.irreversible;
	}
}

static void
draw_changes(GRand *random, EncoderOptions *options)
{
	options->n_changes = sometimes(random, 5, ENCODER_MAX_CHANGES);
	options->changes_in_tiles = options->n_changes && one_in(random, 2);
	for (int i = 0; i < options->n_changes; i++) {
		EncoderChange *change = &options->changes[i];

		change->first_resolution = sometimes(random, 2, 3);
		change->resolution_end = change->first_resolution + draw(random, 1, 5);
		change->first_component = draw(random, 0, options->n_components - 1);
		change->component_end =
			draw(random, change->first_component + 1, options->n_components + 1);
		change->layer_end = draw(random, 1, 5);
		change->progression = draw(random, ENCODER_LRCP, ENCODER_CPRL);
	}
}

static EncoderBlocks
draw_blocks(GRand *random, bool may_be_lossy)
{
	EncoderBlocks blocks = { 0 };

	blocks.passes = one_in(random, 2) ? 3 : draw(random, 1, 2);
	blocks.dropped_planes = may_be_lossy ? sometimes(random, 2, 4) : 0;
	blocks.placeholders = sometimes(random, 3, 16);
	blocks.superseded_sets = sometimes(random, 3, 3);
	blocks.empty_sets = sometimes(random, 3, 2);
	blocks.varied = !one_in(random, 3);
	return blocks;
}

static EncoderLayout
draw_layout(GRand *random)
{
	EncoderLayout layout = { 0 };

	layout.tile_parts = sometimes(random, 3, 6);
	layout.part_per_resolution = one_in(random, 8);
	layout.interleaved = one_in(random, 2);
	layout.reversed = one_in(random, 6);
	layout.uncounted = one_in(random, 4);
	layout.open_ended = one_in(random, 8);
	layout.sop = one_in(random, 4);
	layout.eph = one_in(random, 4);
	layout.tlm = one_in(random, 3);
	layout.plt = one_in(random, 3);
	layout.headers = sometimes(random, 4, ENCODER_HEADERS_PPT);
	layout.segment_bytes = sometimes(random, 2, 40);
	return layout;
}

EncoderOptions
encoder_random_options(uint32_t seed, bool may_be_lossy)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	EncoderOptions options = { .seed = seed };

	options.n_components = one_in(random, 60) ? 257 : one_in(random, 3) ? 3 : draw(random, 1, 5);
	options.picture = sometimes(random, 3, ENCODER_PICTURE_SPARSE);
	draw_geometry(random, &options);
	draw_formats(random, &options, may_be_lossy);
	options.style = draw_style(random, may_be_lossy);
	draw_overrides(random, &options, may_be_lossy);
	draw_changes(random, &options);
	options.blocks = draw_blocks(random, may_be_lossy);
	options.layout = draw_layout(random);
	return options;
}
