/* What a colour specification, or the lack of one, says about the colour channels. */
#pragma once

#include "loader/codestream/codestream.h"
#include "loader/colour_recipe.h"

typedef struct {
	uint32_t n_colours; /* 1 for grey, 3 for RGB or YCbCr, 4 for CMYK */
	bool is_inverted, has_video_range;

	Htj2kMatrixKind matrix;
	double red_weight, blue_weight; /* In the luma: Kr and Kb of a rounding matrix */
} Htj2kColourSpace;

/* `n_channels` counts the channels that are not opacity. Refuses by name a space whose samples
 * would be mistaken for RGB.
 */
gboolean htj2k_colour_space_find(Htj2kColourSpace *space, const Htj2kImage *image,
	const Htj2kBoxes *boxes, uint32_t n_channels, GError **error);

/* Its matrix for samples of `depth` bits, 8 or more. */
Htj2kMatrix htj2k_colour_space_matrix(const Htj2kColourSpace *space, int depth);
