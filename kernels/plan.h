/* A plan: everything an engine needs to decode one window of one page, as flat arrays. It is
 * immutable once made, and its numbers have been checked; only the blocks' bytes are untrusted.
 */
#pragma once

#include "kernels/geometry.h"

/* The type in which a tile-component's wavelet and colour arithmetic is done. The integer kinds use
 * the 5/3 filter and the RCT, and wrap to their width at every step.
 */
typedef enum {
	HTJ2K_KIND_INT16, /* K <= 15 in every subband */
	HTJ2K_KIND_INT32, /* K <= 30 */
	HTJ2K_KIND_INT64,
	HTJ2K_KIND_FLOAT, /* 9/7 and ICT, with any K */
} Htj2kKind;

/* The largest K: twice a magnitude and its sign must fit 64 bits. */
#define HTJ2K_MAX_PLANES 62

/* Code-block style bits of COD and COC. */
enum {
	HTJ2K_STYLE_BYPASS = 0x01,
	HTJ2K_STYLE_RESET = 0x02,
	HTJ2K_STYLE_TERMINATE_ALL = 0x04,
	HTJ2K_STYLE_CAUSAL = 0x08,
	HTJ2K_STYLE_SEGMENTATION = 0x20,
	HTJ2K_STYLE_HT = 0x40,
	HTJ2K_STYLE_MIXED = 0x80,
};

typedef enum {
	HTJ2K_CODER_NONE, /* No data: all zeros */
	HTJ2K_CODER_HT,
	HTJ2K_CODER_CLASSIC,
} Htj2kCoder;

/* A run of one block's bytes in the input, and the passes that it adds. */
typedef struct {
	uint64_t offset;
	uint32_t length;
	uint32_t passes;
} Htj2kPiece;

typedef struct {
	/* The block has `length` bytes. If n_pieces is 0 they lie together at `offset` in the input;
	 * otherwise `offset` is the index of the first of its pieces. A classic block always has
	 * pieces, and none of them spans two codeword segments.
	 */
	uint64_t offset;
	uint32_t length;
	uint32_t band;
	uint32_t x, y; /* From the top left of the band's `cover` */
	uint16_t width, height;
	uint16_t cleanup_length; /* HT: Lcup, 2 to 65534. The other bytes, under 2047, are Lref */
	uint8_t n_pieces;
	uint8_t coder;
	uint8_t passes; /* HT: N, 1 to 3. Classic: at most 3 * (K - skipped) - 2 */
	uint8_t skipped; /* HT: S, with p = K - 1 - S >= 0, and p >= 1 if N > 1. Classic: Z */
} Htj2kBlock;

/* The part of a subband that the window needs, in the subband's own coordinates. */
typedef struct {
	Htj2kRect area; /* May be empty, and then has no blocks */
	Htj2kRect cover; /* What the blocks that touch `area` cover */

	/* Those blocks, empty ones too, in raster order. They are the cells of a grid anchored at 0,
	 * cut to the subband.
	 */
	uint32_t first_block, columns, rows;
	uint8_t block_width_log2, block_height_log2;

	uint32_t component; /* Index in the plan's components */
	uint8_t resolution, orientation;
	uint8_t kind, style;
	uint8_t planes; /* K: Mb plus the ROI shift */
	uint8_t roi_shift;
	bool has_data; /* Some block has a coder */

	/* HTJ2K_KIND_FLOAT: see HTJ2K_DEQUANTISE. Every scaling step of the synthesis, the halving
	 * of a lone odd sample included, is folded into this, so the 9/7 filter is lifting alone.
	 */
	float step;
} Htj2kBand;

typedef struct {
	Htj2kRect bounds; /* The whole of it in this tile-component */
	Htj2kRect area; /* What must be synthesised; the LL part of the next one's support */
} Htj2kResolution;

typedef struct {
	/* The output pixels to which it supplies a sample, in page coordinates and inside the window.
	 * May be empty. Pixel X shows sample X / repeat_x of the last resolution, clamped to its
	 * `area`. Under subsampling this can differ between the components of a tile; over the whole
	 * plan every sample of the window is supplied exactly once.
	 */
	Htj2kRect pixels;
	uint8_t repeat_x, repeat_y;

	/* Resolutions 0 to `levels`; then LL, and HL, LH and HH for each resolution from 1. */
	uint32_t first_resolution, first_band;
	uint8_t levels;

	uint16_t tile, index; /* In the codestream */
	uint8_t kind, depth;
	bool is_signed;

	/* Set on the first three of a tile if they share an RCT or ICT. Those have the same `kind`,
	 * `pixels` and last resolution, though perhaps not the same `levels` or `depth`.
	 */
	bool transformed;
} Htj2kTileComponent;

/* How samples are stored: all components interleaved, each as the low bytes of its value. */
typedef struct {
	int sample_bytes; /* 1, 2 or 4 */
	int shift; /* Values are first shifted up by this */
} Htj2kPacking;

typedef struct {
	Htj2kRect area; /* The window, in page coordinates */
	Htj2kPacking packing;

	uint32_t n_tiles, n_components;
	Htj2kTileComponent *components; /* n_components for each tile in turn */
	Htj2kResolution *resolutions;
	Htj2kBand *bands;
	Htj2kBlock *blocks; /* Band after band: this is "plan order" */
	Htj2kPiece *pieces;
	uint32_t n_resolutions, n_bands, n_blocks, n_pieces;

	uint32_t n_coded_blocks; /* Those with a coder */
	uint64_t coded_bytes; /* The sum of their lengths */
} Htj2kPlan;

/* The first block in plan order whose status is not OK. `block` means nothing if `status` is OK. */
typedef struct {
	unsigned status;
	uint32_t block;
} Htj2kVerdict;

HTJ2K_INLINE size_t
htj2k_plan_pixel_bytes(const Htj2kPlan *plan)
{
	return (size_t) plan->n_components * (size_t) plan->packing.sample_bytes;
}
