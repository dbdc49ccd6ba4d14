/* From the components that an engine packs to the bands that users see. */
#pragma once

#include <vips/vips.h>

#include "loader/codestream/boxes.h"
#include "loader/codestream/codestream.h"
#include "loader/colour_recipe.h"

/* Immutable once made. */
typedef struct {
	Htj2kPacking packing; /* What to ask of the engine */

	int bands;
	VipsBandFormat format;
	VipsInterpretation interpretation;
	int bits_per_sample;

	/* The engine's pixels are the result as they stand, as for most files. */
	bool is_identity;

	/* The colours have been made full-range RGB or grey, whatever the file's CICP says. */
	bool is_rendered;

	Htj2kRecipe recipe;
} Htj2kColour;

/* The boxes must outlive it. With `raw` they are not looked at. */
Htj2kColour *htj2k_colour_new(
	const Htj2kImage *image, const Htj2kBoxes *boxes, gboolean raw, GError **error);
void htj2k_colour_free(Htj2kColour *colour);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Htj2kColour, htj2k_colour_free)

/* Converts a run of an engine's pixels. `in` and `out` do not overlap. */
void htj2k_colour_convert(const Htj2kColour *colour, const void *in, void *out, size_t n_pixels);
