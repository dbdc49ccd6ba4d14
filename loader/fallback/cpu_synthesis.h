/* The inverse wavelet of one component of a cell. Each level keeps the few rows that its vertical
 * filter spans, and pulls rows from the level below as they are asked for.
 */
#pragma once

#include "loader/fallback/cpu_window.h"

#define HTJ2K_MOST_LIFTED_ROWS 6

typedef struct {
	int64_t first_pair; /* Of the interleaved row, mirrored samples included */
	size_t pairs;
	uint8_t *low, *high;

	/* The newest rows, oldest first. The last is odd, though perhaps beyond the support. */
	void *rows[HTJ2K_MOST_LIFTED_ROWS];
	int64_t newest;
} Htj2kSynthesisLevel;

typedef struct {
	const Htj2kWindow *window;
	const Htj2kNeeds *needs;
	const Htj2kRowKernels *kernels;
	int steps, value_bytes;
	Htj2kSynthesisLevel levels[HTJ2K_MOST_LEVELS + 1];
} Htj2kSynthesis;

/* The bytes that a row of `count` values takes in scratch memory, with slack on both sides. */
size_t htj2k_row_size(size_t count, int value_bytes);

size_t htj2k_synthesis_scratch_size(const Htj2kNeeds *needs);

/* The needs must not be empty, and their patches must be held. */
void htj2k_synthesis_start(Htj2kSynthesis *synthesis, const Htj2kWindow *window,
	const Htj2kNeeds *needs, uint8_t *scratch);

/* The needed part of row `y` of the last resolution, until the next call. Rows may be repeated or
 * skipped, but not taken backwards.
 */
const uint8_t *htj2k_synthesis_row(Htj2kSynthesis *synthesis, int64_t y);
