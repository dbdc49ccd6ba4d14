/* Which coding style holds where, and the quantisation that follows from it. */
#include "tests/encoder/internal.h"

#include <math.h>

#define MAX_EXPONENT 31
#define MAX_GUARD_BITS 7

/* Enough for the wavelets' gain on any picture. */
#define GUARD_BITS 2

EncoderFormat
encoder_format(const EncoderOptions *options, int component)
{
	EncoderFormat format = options->formats[component % MAX(options->n_formats, 1)];

	format.depth = format.depth ? format.depth : 8;
	format.dx = MAX(format.dx, 1);
	format.dy = MAX(format.dy, 1);
	return format;
}

/* T.800 A.6: a tile's COC, then its COD, then the main COC, then the main COD. */
const EncoderStyle *
style_of(const EncoderOptions *options, int tile, int component)
{
	const EncoderStyle *style = &options->style;
	int best = 0;

	for (int i = 0; i < options->n_overrides; i++) {
		const EncoderOverride *override = &options->overrides[i];
		bool one_tile = override->tile != ENCODER_ALL;
		bool one_component = override->component != ENCODER_ALL;
		int rank = 2 * one_tile + one_component;

		if (rank > best && (!one_tile || override->tile == tile) &&
			(!one_component || override->component == component)) {
			style = &override->style;
			best = rank;
		}
	}
	return style;
}

int
style_precinct_log2(const EncoderStyle *style, int resolution, bool vertical)
{
	int highest = vertical ? style->precinct_height_log2 : style->precinct_width_log2;

	if (highest == 0)
		return 15;
	return MAX(highest - style->precinct_taper * (style->levels - resolution), resolution > 0);
}

/* The bits that a reversible component's LL band needs, guard bits apart. */
static int
reversible_range(const EncoderOptions *options, int component)
{
	int depth = encoder_format(options, component).depth;

	if (options->transform && component < 3) {
		for (int other = 0; other < 3; other++)
			depth = MAX(depth, encoder_format(options, other).depth);
		depth++;
	}

	/* At a bit or two, rounding in the lifting steps outgrows the samples. */
	return MAX(depth, 3);
}

int
style_guard_bits(const EncoderOptions *options, const EncoderStyle *style, int component)
{
	int excess = style->irreversible ? 0 : reversible_range(options, component) + 2 - MAX_EXPONENT;

	return MIN(GUARD_BITS + MAX(excess, 0) + style->spare_planes, MAX_GUARD_BITS);
}

/* T.800 E.1. */
Quantiser
style_quantiser(const EncoderOptions *options, const EncoderStyle *style, int component, int band)
{
	int gain = band == 0 ? 0 : band % 3 == 0 ? 2 : 1;
	Quantiser quantiser = { .step = 1 };

	if (style->irreversible) {
		int depth = encoder_format(options, component).depth;
		int levels_up = band == 0 ? 0 : (band - 1) / 3;

		quantiser.exponent = MIN(style->step_log2 + style->levels, MAX_EXPONENT) - levels_up;
		quantiser.mantissa = (100 + (style->derived_steps ? 0 : 37 * band)) % 512;
		quantiser.step = ldexp(1 + quantiser.mantissa / 2048.0, depth + gain - quantiser.exponent);
	}
	else {
		int range = reversible_range(options, component);

		quantiser.exponent = MIN(range, MAX_EXPONENT - 2) + gain;
	}

	quantiser.planes =
		style_guard_bits(options, style, component) + quantiser.exponent - 1 + style->roi_shift;
	return quantiser;
}

/* The one after the caller's last takes in everything. */
EncoderChange
style_change(const EncoderOptions *options, int tile, int index)
{
	const EncoderStyle *style =
		style_of(options, options->n_changes ? ENCODER_ALL : tile, ENCODER_ALL);
	int layers = options->style.layers;

	if (index < options->n_changes)
		return options->changes[index];
	for (int i = 0; i < options->n_overrides; i++)
		layers = MAX(layers, options->overrides[i].style.layers);
	return (EncoderChange){ 0, 0, layers, 33, options->n_components, style->progression };
}
