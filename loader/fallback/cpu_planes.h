/* The inverse wavelet of a cell's small resolutions, each of them whole. Their rows are too short
 * to be worth a call each, so they lie end to end, and a kernel takes all of them as one.
 */
#pragma once

#include "loader/fallback/cpu_pairs.h"
#include "loader/fallback/cpu_window.h"

/* A synthesised area. Its even and its odd rows lie apart, with room for mirrored samples. */
typedef struct {
	uint8_t *rows[2]; /* The left edge of the first even row, and of the first odd one */
	int64_t first_y[2];
	size_t pitch; /* In bytes */
} Htj2kPlane;

static inline uint8_t *
htj2k_plane_row(const Htj2kPlane *plane, int64_t y)
{
	return plane->rows[y & 1] + ((y - plane->first_y[y & 1]) >> 1) * plane->pitch;
}

/* What a component takes. */
typedef struct {
	int levels; /* Resolutions up to this are small. Any that is one sample wide or high is */
	size_t values; /* In the largest of their planes */
} Htj2kPlaneSizes;

Htj2kPlaneSizes htj2k_planes_measure(const Htj2kNeeds *needs);

/* Synthesises the area of resolution `levels`, above 0. `memory` keeps it, and `spare` is free
 * again afterwards. Each is a row of as many values as were measured. The patches must be held.
 */
void htj2k_planes_synthesise(Htj2kPlane *plane, const Htj2kWindow *window, const Htj2kNeeds *needs,
	int levels, uint8_t *memory, uint8_t *spare, Htj2kSpan *spans);
