/* The inverse wavelet of one component of a cell. Each level keeps the few rows that its vertical
 * filter spans, and pulls rows from the level below as they are asked for.
 */
#pragma once

#include <string.h>

#include "loader/fallback/cpu_window.h"

#define HTJ2K_MOST_LIFTED_ROWS 6
#define HTJ2K_MOST_MIRRORED 6

/* Delivers the needed part of a subband, row after row. */
typedef struct {
	uint32_t band;
	uint8_t *row;

	/* They describe rows from `spans_y` up to `spans_end`. */
	Htj2kSpan *spans;
	size_t n_spans;
	int64_t spans_y, spans_end;
} Htj2kFeed;

/* The low-pass or the high-pass samples of an interleaved row. Places are in bytes, from the first
 * of the level's pairs.
 */
typedef struct {
	int start; /* Of the support */
	int n_mirrored;
	int mirrored[HTJ2K_MOST_MIRRORED], images[HTJ2K_MOST_MIRRORED];
} Htj2kHalf;

typedef struct {
	Htj2kRect support;
	int64_t first_pair; /* Of the interleaved row, mirrored samples included */
	size_t pairs;
	Htj2kHalf halves[2];
	Htj2kFeed feeds[4]; /* By orientation. Only resolution 0 has one for LL, and no others */

	/* The newest rows, oldest first. The last is odd, though perhaps beyond the support. */
	void *rows[HTJ2K_MOST_LIFTED_ROWS];
	int64_t newest;
	size_t area_start; /* In bytes */
} Htj2kSynthesisLevel;

typedef struct {
	const Htj2kWindow *window;
	const Htj2kTileComponent *component;
	const Htj2kRowKernels *kernels;
	int steps, value_bytes;
	Htj2kSynthesisLevel levels[HTJ2K_MOST_LEVELS + 1];
} Htj2kSynthesis;

static inline void
htj2k_copy_value(uint8_t *to, const uint8_t *from, int value_bytes)
{
	if (value_bytes == 2)
		memcpy(to, from, 2);
	else if (value_bytes == 4)
		memcpy(to, from, 4);
	else
		memcpy(to, from, 8);
}

/* The bytes that a row of `count` values takes in scratch memory, with slack on both sides. */
size_t htj2k_row_size(size_t count, int value_bytes);

/* Adds what htj2k_synthesis_start will take. */
void htj2k_synthesis_measure(const Htj2kNeeds *needs, size_t *row_bytes, size_t *n_spans);

/* Takes its memory from `rows` and `spans`, and moves them on. The patches must be held. */
void htj2k_synthesis_start(Htj2kSynthesis *synthesis, const Htj2kWindow *window,
	const Htj2kNeeds *needs, uint8_t **rows, Htj2kSpan **spans);

/* The needed part of row `y` of the last resolution, until the next call. Rows are taken in order.
 */
const uint8_t *htj2k_synthesis_row(Htj2kSynthesis *synthesis, int64_t y);
