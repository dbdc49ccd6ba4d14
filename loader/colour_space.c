#include "loader/colour_space.h"

#include <math.h>
#include <string.h>

#define RAW_HINT "; the raw option gives the components as coded"

/* MatrixCoefficients (H.273 Table 4). */
enum {
	MATRIX_IDENTITY = 0,
	MATRIX_BT709 = 1,
	MATRIX_UNSPECIFIED = 2,
	MATRIX_BT601 = 6,
};

/* Those without weights are not applied. */
static const struct {
	const char *name;
	double red_weight, blue_weight;
} matrices[] = {
	[MATRIX_BT709] = { "BT.709", 0.2126, 0.0722 },
	[4] = { "FCC", 0.30, 0.11 },
	[5] = { "BT.470 B/G", 0.299, 0.114 },
	[MATRIX_BT601] = { "BT.601", 0.299, 0.114 },
	[7] = { "SMPTE 240", 0.212, 0.087 },
	[8] = { "YCgCo", 0, 0 },
	[9] = { "BT.2020", 0.2627, 0.0593 },
	[10] = { "BT.2020 constant luminance", 0, 0 },
	[11] = { "SMPTE 2085", 0, 0 },
	[12] = { "chromaticity-derived", 0, 0 },
	[13] = { "chromaticity-derived constant luminance", 0, 0 },
	[14] = { "ICtCp", 0, 0 },
};

static const char *const refused_spaces[] = {
	[HTJ2K_SPACE_PHOTO_YCC] = "PhotoYCC",
	[HTJ2K_SPACE_CMY] = "CMY",
	[HTJ2K_SPACE_YCCK] = "YCCK",
	[HTJ2K_SPACE_CIELAB] = "CIELab",
	[HTJ2K_SPACE_CIEJAB] = "CIEJab",
	[HTJ2K_SPACE_YPBPR_1125] = "YPbPr (1125/60)",
	[HTJ2K_SPACE_YPBPR_1250] = "YPbPr (1250/50)",
};

static gboolean
use_matrix(Htj2kColourSpace *space, unsigned code, GError **error)
{
	const char *name = code < G_N_ELEMENTS(matrices) ? matrices[code].name : NULL;

	if (!name || matrices[code].red_weight == 0)
		return htj2k_fail(error, HTJ2K_ERROR_UNSUPPORTED,
			"CICP matrix %u (%s) is not supported" RAW_HINT, code, name ? name : "unknown");

	space->matrix = HTJ2K_MATRIX_ROUNDING;
	space->red_weight = matrices[code].red_weight;
	space->blue_weight = matrices[code].blue_weight;
	return TRUE;
}

static bool
is_coarser(const Htj2kComponent *a, const Htj2kComponent *b)
{
	return a->dx >= b->dx && a->dy >= b->dy && a->dx * a->dy > b->dx * b->dy;
}

/* Nobody subsamples green and blue, so this is luma and chroma, on one axis as much as on two. */
static bool
looks_like_ycbcr(const Htj2kImage *image, const Htj2kBoxes *boxes, uint32_t n_channels)
{
	const Htj2kComponent *c = image->components;

	if (boxes->mappings || boxes->palette.values || n_channels < 3 || image->n_components > 4)
		return false;
	return !c[0].is_signed && is_coarser(&c[1], c) && is_coarser(&c[2], c) &&
		(image->n_components == 3 || (c[3].dx == c[0].dx && c[3].dy == c[0].dy));
}

/* `space` arrives as the guess for an unlabelled file. */
static gboolean
from_enumerated(Htj2kColourSpace *space, uint32_t code, GError **error)
{
	if (code < G_N_ELEMENTS(refused_spaces) && refused_spaces[code])
		return htj2k_fail(error, HTJ2K_ERROR_UNSUPPORTED,
			"Part 2 colour space %s is not supported" RAW_HINT, refused_spaces[code]);

	switch (code) {
	case HTJ2K_SPACE_BILEVEL:
	case HTJ2K_SPACE_BILEVEL_2:
	case HTJ2K_SPACE_GREY:
		*space = (Htj2kColourSpace){ .n_colours = 1, .is_inverted = code == HTJ2K_SPACE_BILEVEL };
		return TRUE;
	case HTJ2K_SPACE_SRGB:
		*space = (Htj2kColourSpace){ .n_colours = 3 };
		return TRUE;
	case HTJ2K_SPACE_CMYK:
		*space = (Htj2kColourSpace){ .n_colours = 4 };
		return TRUE;
	case HTJ2K_SPACE_SYCC:
	case HTJ2K_SPACE_ESYCC:
	case HTJ2K_SPACE_YCBCR_601_FULL:
		*space = (Htj2kColourSpace){ .n_colours = 3, .matrix = HTJ2K_MATRIX_TRUNCATING };
		return TRUE;
	case HTJ2K_SPACE_YCBCR_601_VIDEO:
	case HTJ2K_SPACE_YCBCR_709_VIDEO:
		*space = (Htj2kColourSpace){ .n_colours = 3, .has_video_range = true };
		return use_matrix(
			space, code == HTJ2K_SPACE_YCBCR_709_VIDEO ? MATRIX_BT709 : MATRIX_BT601, error);
	default:
		return TRUE;
	}
}

/* The profile describes the samples as they are, so they get no matrix. */
static void
from_profile(Htj2kColourSpace *space, Htj2kBlob profile)
{
	const uint8_t *data_space = profile.size >= 20 ? profile.data + 16 : NULL;

	space->matrix = HTJ2K_MATRIX_NONE;
	if (data_space && memcmp(data_space, "GRAY", 4) == 0)
		space->n_colours = 1;
	else if (data_space && memcmp(data_space, "CMYK", 4) == 0)
		space->n_colours = 4;
}

static gboolean
from_cicp(Htj2kColourSpace *space, Htj2kCicp cicp, GError **error)
{
	unsigned code = cicp.matrix;

	if (code == MATRIX_UNSPECIFIED)
		code = space->matrix ? MATRIX_BT601 : MATRIX_IDENTITY;
	space->matrix = HTJ2K_MATRIX_NONE;
	space->has_video_range = !cicp.full_range;
	return code == MATRIX_IDENTITY || space->n_colours == 1 || use_matrix(space, code, error);
}

gboolean
htj2k_colour_space_find(Htj2kColourSpace *space, const Htj2kImage *image, const Htj2kBoxes *boxes,
	uint32_t n_channels, GError **error)
{
	const Htj2kSpecification *specification = &boxes->specification;
	Htj2kColourSpace guess = { .n_colours = n_channels < 3 ? 1 : 3 };

	if (looks_like_ycbcr(image, boxes, n_channels))
		guess.matrix = HTJ2K_MATRIX_TRUNCATING;
	*space = guess;

	if (specification->method == HTJ2K_METHOD_CICP)
		return from_cicp(space, specification->cicp, error);
	if (specification->method == HTJ2K_METHOD_PROFILE)
		from_profile(space, specification->profile);
	if (specification->method == HTJ2K_METHOD_ENUMERATED &&
		!from_enumerated(space, specification->space, error))
		return FALSE;

	/* Writers label grey files sRGB. */
	if (space->n_colours > n_channels)
		*space = guess;
	return TRUE;
}

Htj2kMatrix
htj2k_colour_space_matrix(const Htj2kColourSpace *space, int depth)
{
	/* jp2kload's rounded factors, so that sYCC files give the same pixels. */
	if (space->matrix == HTJ2K_MATRIX_TRUNCATING)
		return (Htj2kMatrix){ space->matrix, depth, 0, 1, 1.402, -0.344, -0.714, 1.772 };

	/* H.273 section 8.3. */
	double unit = ldexp(1, depth - 8), white = ldexp(1, depth) - 1;
	double chroma_gain = space->has_video_range ? white / (224 * unit) : 1;
	double green_weight = 1 - space->red_weight - space->blue_weight;
	Htj2kMatrix matrix = {
		.kind = space->matrix,
		.depth = depth,
		.black = space->has_video_range ? 16 * unit : 0,
		.luma_gain = space->has_video_range ? white / (219 * unit) : 1,
		.red_cr = 2 * (1 - space->red_weight) * chroma_gain,
		.blue_cb = 2 * (1 - space->blue_weight) * chroma_gain,
	};

	matrix.green_cb = -matrix.blue_cb * space->blue_weight / green_weight;
	matrix.green_cr = -matrix.red_cr * space->red_weight / green_weight;
	return matrix;
}
