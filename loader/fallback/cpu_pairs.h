/* How the samples of a row lie while it is synthesised across: as pairs of a low-pass and a
 * high-pass one, which reach beyond the support and are mirrored there.
 */
#pragma once

#include <string.h>

#include "kernels/cpu/kernels.h"

#define HTJ2K_MOST_MIRRORED 6

/* Room before a row for its mirrored samples. */
#define HTJ2K_ROW_LEAD 64

/* The low-pass or the high-pass samples. Places are in bytes, from the first pair. */
typedef struct {
	int start; /* Of the support */
	int n_mirrored;
	int mirrored[HTJ2K_MOST_MIRRORED], images[HTJ2K_MOST_MIRRORED];
} Htj2kHalf;

typedef struct {
	size_t count;
	Htj2kHalf halves[2];
	size_t area_start; /* In bytes, in what lift_across writes */
} Htj2kPairs;

/* How many pairs hold the support of `area`, were it not cut to the bounds. */
static inline size_t
htj2k_pairs_count(Htj2kRect area, int steps)
{
	return (size_t) (((area.x1 + steps) >> 1) - ((area.x0 - steps) >> 1));
}

void htj2k_pairs_lay_out(
	Htj2kPairs *pairs, const Htj2kRect *area, const Htj2kRect *support, Htj2kKind kind);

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
static inline size_t
htj2k_row_size(size_t count, int value_bytes)
{
	return (HTJ2K_ROW_LEAD + count * value_bytes + HTJ2K_ROW_SLACK + 63) & ~(size_t) 63;
}

/* Takes such a row from `*memory`, and moves that on. */
static inline uint8_t *
htj2k_row_cut(uint8_t **memory, size_t count, int value_bytes)
{
	uint8_t *row = *memory + HTJ2K_ROW_LEAD;

	*memory += htj2k_row_size(count, value_bytes);
	return row;
}
