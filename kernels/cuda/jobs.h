/* What the host hands to the CUDA kernels: their arguments, and the tables that those point at.
 * Addresses are the device's.
 */
#pragma once

#include "kernels/cxtvlc.h"
#include "kernels/plan.h"

/* Every entry point, with the type of its argument. The wavelets are in the order of Htj2kKind. */
#define HTJ2K_KERNELS(X) \
	X(unstuff, Htj2kBlockLaunch) \
	X(vlc, Htj2kBlockLaunch) \
	X(refinement, Htj2kBlockLaunch) \
	X(magsgn_32, Htj2kBlockLaunch) \
	X(magsgn_64, Htj2kBlockLaunch) \
	X(level_int16, Htj2kStripLaunch) \
	X(level_int32, Htj2kStripLaunch) \
	X(level_int64, Htj2kStripLaunch) \
	X(level_float, Htj2kStripLaunch) \
	X(pixels_int16_1, Htj2kStripLaunch) \
	X(pixels_int16_3, Htj2kStripLaunch) \
	X(pixels_int16_4, Htj2kStripLaunch) \
	X(pixels_int32_1, Htj2kStripLaunch) \
	X(pixels_int32_3, Htj2kStripLaunch) \
	X(pixels_int32_4, Htj2kStripLaunch) \
	X(pixels_float_1, Htj2kStripLaunch) \
	X(pixels_float_3, Htj2kStripLaunch) \
	X(pixels_float_4, Htj2kStripLaunch) \
	X(pack, Htj2kStripLaunch)

#define HTJ2K_KERNEL_INDEX(name, Argument) HTJ2K_KERNEL_##name,
typedef enum {
	HTJ2K_KERNELS(HTJ2K_KERNEL_INDEX) HTJ2K_N_KERNELS
} Htj2kKernel;

enum {
	HTJ2K_LANES = 32,
	HTJ2K_CTA_WARPS = 4,
	HTJ2K_CTA_THREADS = HTJ2K_CTA_WARPS * HTJ2K_LANES,
};

HTJ2K_INLINE uint32_t
htj2k_count_units(uint32_t length, uint32_t unit)
{
	return (length + unit - 1) / unit;
}

/* Look-up tables. A quad's record, which passes from the VLC kernel to the later ones, is
 *
 *   15..8 u   7..4 e_k   3..0 rho, less the samples of e_k that are not in e_1
 */

/* A CxtVLC entry:  30, 28 rho of the lower left and right samples   23..16 the record's low byte
 *                  11..9 its share of the next context   8 u_off   4..0 length
 *
 * Contexts have their three bits reversed, so that they run in the direction of a row's samples.
 */
enum {
	HTJ2K_VLC_U_OFF = 1 << 8,
	HTJ2K_VLC_CONTEXT_SHIFT = 9,
	HTJ2K_VLC_RECORD_SHIFT = 16,
	HTJ2K_VLC_LOWER_SHIFT = 28,

	/* The kernel reads VLC this many bits behind, so that one mask makes a table offset. */
	HTJ2K_VLC_LAG = 2,

	/* The table between these is zeros, for the quads that pad a row. */
	HTJ2K_VLC_LATER_ROWS = 0,
	HTJ2K_VLC_FIRST_ROW = 2,
};

/* U-VLC for quads a and b takes two entries. A turn rotates the bits, from the prefixes on, to
 * bring a suffix to where the pair's records have u.
 *
 *   prefixes:  31..24 b's base   20..16 a's turn   15..8 a's base   4..0 length, suffixes included
 *   suffixes:  28..24 b's mask   12..8 a's mask   4..0 b's turn
 */
enum {
	HTJ2K_UVLC_A_SHIFT = 8,
	HTJ2K_UVLC_B_SHIFT = 24,
	HTJ2K_UVLC_TURN_SHIFT = 16,

	/* Modes 0 to 3 are the pair's u_off bits. The first row replaces 3 by its MEL symbol. */
	HTJ2K_UVLC_BOTH = 3,
	HTJ2K_UVLC_MEL_0 = 4,
	HTJ2K_UVLC_MEL_1 = 5,
	HTJ2K_UVLC_N_MODES = 6,

	/* The longest MEL codeword. */
	HTJ2K_MEL_BITS = 6,
};

/* As many MEL codewords as begin a string of bits and make at most 32 symbols. */
typedef struct __attribute__((aligned(8))) {
	uint32_t symbols; /* The first in bit 0 */
	uint8_t n_symbols, n_bits;
	uint16_t state;
} Htj2kMelStep;

typedef struct __attribute__((aligned(16))) {
	Htj2kMelStep steps[HTJ2K_MEL_LAST_STATE + 1][1 << HTJ2K_MEL_BITS];
} Htj2kMelTable;

typedef struct __attribute__((aligned(16))) {
	uint32_t cxtvlc[3][8][128]; /* By table, context and the next bits */
	uint32_t uvlc_prefixes[HTJ2K_UVLC_N_MODES][64];
	uint32_t uvlc_suffixes[HTJ2K_UVLC_N_MODES][64];
} Htj2kVlcTables;

/* SigProp for one column of a stripe, by the samples that are not significant, those with a
 * significant neighbour, and the next four bits:
 *
 *   15..12 new samples   8..5 their neighbours in the next column   4..0 bits read
 */
typedef struct __attribute__((aligned(16))) {
	uint16_t columns[16 * 16 * 16];
} Htj2kSigPropTable;

typedef struct {
	Htj2kMelTable mel;
	Htj2kVlcTables vlc;
	Htj2kSigPropTable sigprop;
} Htj2kConstants;

/* Block decoding. */

/* How a band's coefficients are stored. The first four are the values of an Htj2kKind. */
typedef enum {
	HTJ2K_STORE_INT16 = HTJ2K_KIND_INT16,
	HTJ2K_STORE_INT32 = HTJ2K_KIND_INT32,
	HTJ2K_STORE_INT64 = HTJ2K_KIND_INT64,
	HTJ2K_STORE_FLOAT = HTJ2K_KIND_FLOAT,
	HTJ2K_STORE_HALF_STEPS, /* In 16 bits; the wavelet dequantises them */
} Htj2kStorage;

HTJ2K_INLINE uint32_t
htj2k_storage_bytes(int storage)
{
	if (storage == HTJ2K_STORE_INT16 || storage == HTJ2K_STORE_HALF_STEPS)
		return 2;
	return storage == HTJ2K_STORE_INT64 ? 8 : 4;
}

/* Rows of samples. The sample at `origin` need not exist. */
typedef struct __attribute__((aligned(16))) {
	uint64_t origin;
	uint32_t stride; /* In bytes */
	float step; /* Of an irreversible band */
} Htj2kPlane;

typedef struct {
	Htj2kPlane plane; /* From the top left of the band's cover */
	uint64_t data, workspace;
	uint8_t storage, planes, roi_shift;
	bool causal;
} Htj2kBandJob;

typedef struct __attribute__((aligned(16))) {
	uint32_t band;
	uint32_t data; /* From the band's */
	uint32_t workspace; /* From the band's, in units of HTJ2K_WORKSPACE_UNIT */
	uint32_t x, y;
	uint16_t width, height;
	uint16_t cleanup_length, refinement_length;
	uint8_t coder, passes, skipped;
} Htj2kBlockJob;

/* An HT block's workspace holds, in this order: a header; MEL's symbols; the quads' records; if it
 * is refined, its groups of 4 x 4 samples; and its streams without stuffing. Rows of records and
 * groups are padded to whole runs.
 */
typedef struct __attribute__((aligned(16))) {
	uint32_t magsgn_bits;
	uint16_t vlc_bits, sigprop_bits, magref_bits;
	uint16_t pcup;
	uint8_t status; /* So far */
} Htj2kBlockHeader;

/* Masks are in scan order. The two streams are as they stood, for the samples to index. */
typedef struct __attribute__((aligned(8))) {
	uint16_t significant, magref;
	uint16_t propagated, signs;
} Htj2kRefinedGroup;

enum {
	HTJ2K_WORKSPACE_UNIT = 32,

	/* The serial kernels take a run of 16 columns at a time. */
	HTJ2K_RUN_QUADS = 8,
	HTJ2K_RUN_GROUPS = 4,

	/* Bytes of padding after a stream: enough for one quad of the widest fields and a read ahead.
	 */
	HTJ2K_STREAM_PADDING = 48,
	HTJ2K_STREAM_ALIGNMENT = 16,
	HTJ2K_STREAM_SLACK = HTJ2K_STREAM_PADDING + HTJ2K_STREAM_ALIGNMENT,
};

HTJ2K_INLINE uint32_t
htj2k_runs_across(uint32_t width)
{
	return htj2k_count_units(width, 2 * HTJ2K_RUN_QUADS);
}

HTJ2K_INLINE uint32_t
htj2k_quad_runs(uint32_t width, uint32_t height)
{
	return htj2k_runs_across(width) * htj2k_count_units(height, 2);
}

/* A symbol for each quad and for each pair in the first row, and a word for the reader to spare. */
HTJ2K_INLINE uint32_t
htj2k_mel_words(uint32_t width, uint32_t height)
{
	return (2 * htj2k_quad_runs(width, height) + htj2k_runs_across(width)) * HTJ2K_RUN_QUADS / 64 +
		2;
}

HTJ2K_INLINE uint32_t
htj2k_workspace_records_offset(uint32_t width, uint32_t height)
{
	uint32_t bytes = (uint32_t) sizeof(Htj2kBlockHeader) + 4 * htj2k_mel_words(width, height);

	return htj2k_count_units(bytes, HTJ2K_WORKSPACE_UNIT) * HTJ2K_WORKSPACE_UNIT;
}

HTJ2K_INLINE uint32_t
htj2k_workspace_groups_offset(uint32_t width, uint32_t height)
{
	return htj2k_workspace_records_offset(width, height) +
		htj2k_quad_runs(width, height) * HTJ2K_RUN_QUADS * (uint32_t) sizeof(uint16_t);
}

HTJ2K_INLINE uint32_t
htj2k_workspace_streams_offset(uint32_t width, uint32_t height, bool refined)
{
	uint32_t runs = refined ? htj2k_runs_across(width) * htj2k_count_units(height, 4) : 0;

	return htj2k_workspace_groups_offset(width, height) +
		runs * HTJ2K_RUN_GROUPS * (uint32_t) sizeof(Htj2kRefinedGroup);
}

/* For a block of `length` bytes. SigProp and MagRef each have a copy of the refinement segment. */
HTJ2K_INLINE uint32_t
htj2k_workspace_units(uint32_t width, uint32_t height, bool refined, uint32_t length)
{
	uint32_t streams = (refined ? 2 : 1) * (length + 2 * HTJ2K_STREAM_SLACK);

	return htj2k_count_units(
		htj2k_workspace_streams_offset(width, height, refined) + streams, HTJ2K_WORKSPACE_UNIT);
}

typedef struct {
	uint64_t blocks, bands; /* HT blocks come first */
	uint64_t statuses, constants;
	uint32_t n_blocks;
	uint32_t blocks_per_warp; /* Where a thread has a block */
	uint32_t widest; /* Of the blocks */
} Htj2kBlockLaunch;

/* The rows of the unstuffing kernel's grid. The last is only for refined blocks. */
enum {
	HTJ2K_ROW_MEL,
	HTJ2K_ROW_MAGSGN,
	HTJ2K_ROW_VLC,
	HTJ2K_ROW_REFINEMENT,
};

/* Shared memory. Each kernel's table comes first. */

#define HTJ2K_RING_WORDS 16

/* A ring of a stream's words for each thread. The first word is repeated after the last. */
typedef struct {
	uint32_t words[HTJ2K_RING_WORDS + 1][HTJ2K_CTA_THREADS];
} Htj2kRings;

typedef struct {
	Htj2kSigPropTable table;
	Htj2kRings sigprop, magref;
} Htj2kRefinementShared;

/* After this, each thread has a row of significance. */
typedef struct {
	Htj2kVlcTables tables;
	Htj2kRings vlc;
} Htj2kVlcShared;

HTJ2K_INLINE uint32_t
htj2k_vlc_shared_bytes(uint32_t widest)
{
	return (uint32_t) (sizeof(Htj2kVlcShared) +
		sizeof(uint16_t) * HTJ2K_CTA_THREADS * (htj2k_runs_across(widest) + 1));
}

/* The MagSgn kernel keeps two rows of exponents of this size for each warp. */
HTJ2K_INLINE uint32_t
htj2k_exponent_row_bytes(uint32_t widest)
{
	return htj2k_count_units(widest, 2 * HTJ2K_LANES) * 2 * HTJ2K_LANES + 4;
}

/* Synthesis and packing. A warp takes one strip of one job. */

enum {
	HTJ2K_LANE_COLUMNS = 4,
	/* The outermost lanes of a wavelet's warp only serve their neighbours. */
	HTJ2K_LEVEL_STRIP_COLUMNS = HTJ2K_LANE_COLUMNS * (HTJ2K_LANES - 2),
	HTJ2K_PACK_STRIP_COLUMNS = HTJ2K_LANES,
	/* Each pair of rows that a strip loads, the four of its halo included, is looked up by a lane.
	 */
	HTJ2K_MAX_STRIP_ROWS = 2 * (HTJ2K_LANES - 4),
};

typedef struct __attribute__((aligned(16))) {
	int32_t x0, y0, x1, y1;
} Htj2kBox;

/* How a component's values become samples. */
typedef struct {
	uint8_t depth;
	bool is_signed, transformed;
	uint8_t sample_bytes, shift;
} Htj2kSampleFormat;

/* One wavelet level of one tile-component. Coordinates are from an even point near its support,
 * and strips begin at the even point at or before its area. A pixels kernel takes a job for each
 * component, and the geometry, output and format from the first.
 */
typedef struct {
	Htj2kPlane bands[4]; /* By orientation; the stride of an empty one is 0 */
	Htj2kPlane output; /* If it is not pixels, it has room for whole lanes */
	Htj2kBox support, area;
	bool half_steps; /* The high-pass bands are HTJ2K_STORE_HALF_STEPS */
	Htj2kSampleFormat format;
} Htj2kLevelJob;

/* One finished tile-component. The three of a colour transform are consecutive jobs. */
typedef struct {
	Htj2kPlane input, output;
	Htj2kBox samples; /* That exist; the first pixel shows (0, 0), clamped to this */
	uint32_t width, height, pixel_bytes;
	uint8_t repeat_x, repeat_y, phase_x, phase_y;
	uint8_t kind, channel; /* Of the colour transform */
	Htj2kSampleFormat format;
} Htj2kPackJob;

typedef struct {
	uint64_t jobs;
	uint64_t first_strips; /* A uint32_t for each job, or set of components */
	uint32_t n_jobs, n_strips;
	uint32_t strip_rows; /* Even */
} Htj2kStripLaunch;
