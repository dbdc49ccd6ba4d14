/* The inverse wavelet of one component of a cell. The small resolutions are synthesised at once.
 * Each larger one keeps the few rows that its vertical filter spans, and pulls rows from the one
 * below as they are asked for.
 */
#pragma once

#include "loader/fallback/cpu_planes.h"

#define HTJ2K_MOST_LIFTED_ROWS 6

/* Delivers the needed part of a subband, row after row. */
typedef struct {
	uint32_t band;
	uint8_t *row;

	/* They describe rows from `spans_y` up to `spans_end`. */
	Htj2kSpan *spans;
	size_t n_spans;
	int64_t spans_y, spans_end;
} Htj2kFeed;

typedef struct {
	Htj2kRect support;
	Htj2kPairs pairs;
	Htj2kFeed feeds[4]; /* By orientation. Only resolution 0 has one for LL, and no others */

	/* The newest rows, oldest first. The last is odd, though perhaps beyond the support. */
	void *rows[HTJ2K_MOST_LIFTED_ROWS];
	int64_t newest;
} Htj2kSynthesisLevel;

typedef struct {
	const Htj2kWindow *window;
	const Htj2kTileComponent *component;
	const Htj2kRowKernels *kernels;
	int steps, value_bytes;
	Htj2kPlaneSizes small;
	Htj2kPlane plane;
	Htj2kSynthesisLevel
		*lowest; /* Its rows are those of `plane`, or at resolution 0 the LL band's */
	Htj2kSynthesisLevel levels[HTJ2K_MOST_LEVELS + 1];
} Htj2kSynthesis;

typedef struct {
	size_t row_bytes, n_spans;
	size_t spare_values; /* In a row that all components share */
} Htj2kSynthesisSizes;

typedef struct {
	uint8_t *rows, *spare;
	Htj2kSpan *spans;
} Htj2kSynthesisMemory;

/* Adds what htj2k_synthesis_start will take. */
void htj2k_synthesis_measure(
	Htj2kSynthesis *synthesis, const Htj2kNeeds *needs, Htj2kSynthesisSizes *sizes);

/* Moves the memory's `rows` and `spans` on. The patches must be held. */
void htj2k_synthesis_start(Htj2kSynthesis *synthesis, const Htj2kWindow *window,
	const Htj2kNeeds *needs, Htj2kSynthesisMemory *memory);

/* The needed part of row `y` of the last resolution, until the next call. Rows are taken in order.
 */
const uint8_t *htj2k_synthesis_row(Htj2kSynthesis *synthesis, int64_t y);
