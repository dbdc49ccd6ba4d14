/* The arithmetic from an engine's pixels to the user's, in three steps: each band is made from one
 * component, then a matrix turns the first three into RGB, then premultiplication is undone.
 */
#pragma once

#include "kernels/plan.h"
#include "loader/codestream/boxes.h"

#define HTJ2K_MAX_COLOURS 4

/* A sample's "level" counts up from its lowest value, whether it is signed or not. */
typedef struct {
	uint32_t component;
	Htj2kPrecision coded;
	bool complemented;

	const uint32_t *palette; /* One column, or NULL */
	uint32_t palette_size;
	Htj2kPrecision precision; /* After the palette */

	bool is_opacity, is_inverted, has_video_range;

	/* The result is the level times `scale`, rounded, plus `bias`. */
	double scale;
	int64_t bias;

	/* Set by htj2k_recipe_prepare(). */
	bool is_copy; /* The packed sample is the result, but for any complement */
	uint32_t *table; /* The result for each coded value, or NULL */
} Htj2kBandRecipe;

typedef enum {
	HTJ2K_MATRIX_NONE,
	HTJ2K_MATRIX_TRUNCATING, /* As jp2kload treats sYCC; the luma has no gain */
	HTJ2K_MATRIX_ROUNDING,
} Htj2kMatrixKind;

/* From YCbCr to RGB, on samples of `depth` bits at the top of the output format. */
typedef struct {
	Htj2kMatrixKind kind;
	int depth;
	double black, luma_gain;
	double red_cr, green_cb, green_cr, blue_cb;
} Htj2kMatrix;

typedef struct {
	Htj2kPacking packing;
	size_t n_components, n_bands;
	int band_bytes; /* 1, 2 or 4 for integers, and 8 for doubles */

	Htj2kBandRecipe *bands;
	Htj2kMatrix matrix;
	uint32_t premultiplier[HTJ2K_MAX_COLOURS]; /* For each colour, its opacity band; or 0 */

	/* Set by htj2k_recipe_prepare(). */
	bool starts_as_copy; /* Some bands lie in the input just as they should in the output */
	uint64_t *pixel_table; /* The whole result for each value of a lone component, or NULL */
} Htj2kRecipe;

/* Finds the short cuts. Returns whether there is nothing to do at all. */
bool htj2k_recipe_prepare(Htj2kRecipe *recipe);

void htj2k_recipe_apply(const Htj2kRecipe *recipe, const void *in, void *out, size_t n_pixels);
void htj2k_recipe_clear(Htj2kRecipe *recipe);
