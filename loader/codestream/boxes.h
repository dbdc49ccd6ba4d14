/* The boxes of a JPH or JP2 file (T.800 Annex I), or their absence around a bare codestream. The
 * image header and bit depth boxes only repeat the codestream, which decides, so they are not read.
 */
#pragma once

#include <stdbool.h>

#include "loader/codestream/input.h"

typedef struct {
	uint8_t *data; /* NULL if there is none */
	size_t size;
} Htj2kBlob;

/* EnumCS (T.801 Table M.25). */
typedef enum {
	HTJ2K_SPACE_BILEVEL = 0, /* 1 is black */
	HTJ2K_SPACE_YCBCR_709_VIDEO = 1,
	HTJ2K_SPACE_YCBCR_601_FULL = 3,
	HTJ2K_SPACE_YCBCR_601_VIDEO = 4,
	HTJ2K_SPACE_PHOTO_YCC = 9,
	HTJ2K_SPACE_CMY = 11,
	HTJ2K_SPACE_CMYK = 12,
	HTJ2K_SPACE_YCCK = 13,
	HTJ2K_SPACE_CIELAB = 14,
	HTJ2K_SPACE_BILEVEL_2 = 15, /* 1 is white */
	HTJ2K_SPACE_SRGB = 16,
	HTJ2K_SPACE_GREY = 17,
	HTJ2K_SPACE_SYCC = 18,
	HTJ2K_SPACE_CIEJAB = 19,
	HTJ2K_SPACE_YPBPR_1125 = 22,
	HTJ2K_SPACE_YPBPR_1250 = 23,
	HTJ2K_SPACE_ESYCC = 24,
} Htj2kSpace;

/* H.273 code points. */
typedef struct {
	uint16_t primaries, transfer, matrix;
	bool full_range;
} Htj2kCicp;

/* A colour specification box. */
typedef struct {
	enum {
		HTJ2K_METHOD_NONE,
		HTJ2K_METHOD_ENUMERATED,
		HTJ2K_METHOD_PROFILE,
		HTJ2K_METHOD_CICP,
	} method;
	int precedence;

	uint32_t space; /* An Htj2kSpace, or a code that we do not know */
	Htj2kBlob profile;
	Htj2kCicp cicp;
} Htj2kSpecification;

typedef struct {
	uint8_t depth; /* 1 to 32 */
	bool is_signed;
} Htj2kPrecision;

typedef struct {
	uint32_t n_entries, n_columns;
	Htj2kPrecision *precisions; /* Of each column */
	uint32_t *values; /* Column after column; only the low `depth` bits count */
} Htj2kPalette;

/* Where one channel comes from. The indices have not been checked against anything. */
typedef struct {
	uint16_t component;
	bool through_palette;
	uint8_t column;
} Htj2kMapping;

enum {
	HTJ2K_CHANNEL_COLOUR,
	HTJ2K_CHANNEL_OPACITY,
	HTJ2K_CHANNEL_PREMULTIPLIED,
};

typedef struct {
	uint16_t channel, type;
	uint16_t association; /* A colour, counted from 1; 0 is the whole image */
} Htj2kDefinition;

/* Points of the reference grid per metre; 0 if not given. */
typedef struct {
	double x, y;
} Htj2kDensity;

/* Of a repeated box the first counts, except that colour specifications compete. */
typedef struct {
	uint64_t codestream_offset, codestream_end; /* The end is cut to the input's length */

	Htj2kSpecification specification;
	Htj2kPalette palette;
	Htj2kMapping *mappings;
	Htj2kDefinition *definitions;
	uint32_t n_mappings, n_definitions;

	/* What is wrong with one of those, or NULL. The components as coded can be read even so. */
	GError *colour_error;

	Htj2kDensity capture, display;
	Htj2kBlob xmp;
	Htj2kBlob exif; /* "Exif\0\0" and then TIFF data, as in a JPEG file */
} Htj2kBoxes;

/* For sniffing: finds the first codestream with the fewest reads, and judges nothing else. */
gboolean htj2k_boxes_find_codestream(Htj2kInput *input, uint64_t *offset);

Htj2kBoxes *htj2k_boxes_read(Htj2kInput *input, GError **error);
void htj2k_boxes_free(Htj2kBoxes *boxes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Htj2kBoxes, htj2k_boxes_free)
