/* SigProp and MagRef on bit masks. A group of 4 by 4 samples is 16 bits in scan order, so each
 * nibble is a column, and a word of 64 bits is four groups of a stripe.
 */
#include "kernels/cpu/vector_blocks.h"

#define REFINEMENT_BYTES (2048 + UNSTUFF_SLACK)
#define PADDING_BYTES 16

/* A stripe's masks, with room for a vector and a word of zeros after them. */
#define STRIPE_GROUPS (HTJ2K_BLOCK_SIDE / 4 + 2 * LANES)

#define TOP_ROW 0x1111111111111111U
#define BOTTOM_ROW 0x8888888888888888U

typedef struct {
	uint8_t bytes[REFINEMENT_BYTES];
	uint32_t place, last_place; /* From `last_place` on, all bits are padding */
} Bits;

typedef struct {
	_Alignas(64) uint8_t spare[UNSTUFF_SPARE(REFINEMENT_BYTES)];
	uint16_t sigma[2][STRIPE_GROUPS]; /* Of even and of odd stripes */
	uint16_t above[STRIPE_GROUPS]; /* What is significant in the last stripe, SigProp included */
	uint16_t ones[STRIPE_GROUPS]; /* The samples that got a 1 from either pass */
	uint16_t negative[STRIPE_GROUPS];
	Bits sigprop, magref;
} Scratch;

_Static_assert(sizeof(Scratch) <= STAGE_SCRATCH_BYTES, "the scratch memory is too small");

/* 57 bits or more. */
HTJ2K_INLINE uint64_t
peek(const Bits *bits, uint32_t place)
{
	place = place < bits->last_place ? place : bits->last_place;
	return LOAD(uint64_t, bits->bytes + place / 8) >> place % 8;
}

/* The significance of pairs of quads, as the top two rows of their groups. */
HTJ2K_INLINE U32
sigma_of_pairs(const VectorBlock *block, int y, int group)
{
	if (y >= block->down)
		return splat(0);

	U32 records = LOAD(U32, block->quads + (ptrdiff_t) y * block->quad_stride + 2 * group);
	U32 rho = (records | records >> 4) & 0x000f000f;
	U32 columns = (rho | rho << 2) & 0x00330033;

	return keep(less(lane_numbers() + group, splat(block->quad_stride / 2)),
		(columns | columns >> 8) & 0x3333);
}

static void
find_sigma(uint16_t *sigma, const VectorBlock *block, int stripe, int n_groups)
{
	int group = 0;

	for (; group < n_groups; group += LANES) {
		U32 masks = sigma_of_pairs(block, 2 * stripe, group) |
			sigma_of_pairs(block, 2 * stripe + 1, group) << 2;

		STORE(sigma + group, narrow((I32) (masks << 16) >> 16));
	}
	STORE(sigma + group, (uint64_t) 0);
}

/* Adds the samples just above and below. */
HTJ2K_INLINE uint64_t
spread_vertically(uint64_t mask)
{
	return mask | (mask & ~BOTTOM_ROW) << 1 | (mask & ~TOP_ROW) >> 1;
}

/* The samples that come later in a group than one of `found`, and next to it. */
HTJ2K_INLINE uint32_t
later_neighbours(uint32_t found)
{
	uint32_t down = (found & 0x7777) << 1;

	return down | (found | down) << 4 | (found & 0xeeee) << 3;
}

/* Reads a group's bits, and returns the samples that turn significant. Each of those adds later
 * candidates, which moves later bits; guessing and correcting settles in a round or two.
 */
HTJ2K_INLINE uint32_t
propagate(uint64_t bits, uint32_t seeds, uint32_t free, uint32_t *candidates)
{
	uint32_t guess = seeds | (free & later_neighbours((uint32_t) deposit_bits(bits, seeds)));
	uint32_t found;

	do {
		*candidates = guess;
		found = (uint32_t) deposit_bits(bits, guess);
		guess = seeds | (free & later_neighbours(found));
	} while (guess != *candidates);
	return found;
}

/* The samples that have a significant one in their own column: before this stripe's SigProp. */
HTJ2K_INLINE uint64_t
column_neighbours(const Scratch *scratch, int stripe, int group, bool causal)
{
	uint64_t below = causal ? 0 : LOAD(uint64_t, &scratch->sigma[~stripe & 1][group]);

	return spread_vertically(LOAD(uint64_t, &scratch->sigma[stripe & 1][group])) |
		(LOAD(uint64_t, &scratch->above[group]) & BOTTOM_ROW) >> 3 | (below & TOP_ROW) << 3;
}

static void
propagate_stripe(Scratch *scratch, const Htj2kBlockJob *job, int stripe)
{
	int width = job->block->width;
	bool causal = job->band->style & HTJ2K_STYLE_CAUSAL;
	uint64_t rows = TOP_ROW * ((1U << htj2k_min(job->block->height - 4 * stripe, 4)) - 1);
	uint64_t before = 0, here = column_neighbours(scratch, stripe, 0, causal);
	uint32_t place = scratch->sigprop.place, found = 0;

	for (int group = 0; 4 * group < width; group += 4) {
		uint64_t after = column_neighbours(scratch, stripe, group + 4, causal);
		uint64_t sigma = LOAD(uint64_t, &scratch->sigma[stripe & 1][group]);
		uint64_t free = ~sigma & rows >> 4 * htj2k_max(4 * group + 16 - width, 0);
		uint64_t seeds = here | here << 4 | here >> 4 | before >> 60 | after << 60;
		uint64_t ones = 0, negative = 0;
		bool quiet = (seeds & free) == 0 && found >> 12 == 0;

		UNROLL
		for (int shift = 0; shift < 64 && !quiet; shift += 16) {
			uint32_t open = (uint16_t) (free >> shift), candidates;
			uint64_t bits = peek(&scratch->sigprop, place);

			found =
				propagate(bits, (uint32_t) (seeds >> shift | spread_vertically(found >> 12)) & open,
					open, &candidates);
			ones |= (uint64_t) found << shift;
			negative |= deposit_bits(bits >> __builtin_popcount(candidates), found) << shift;
			place += __builtin_popcount(candidates) + __builtin_popcount(found);
		}
		STORE(&scratch->ones[group], ones);
		STORE(&scratch->negative[group], negative);
		STORE(&scratch->above[group], sigma | ones);
		before = here;
		here = after;
	}
	scratch->sigprop.place = place;
}

static void
refine_stripe(Scratch *scratch, int stripe, int n_groups)
{
	uint32_t place = scratch->magref.place;

	for (int group = 0; group < n_groups; group += 2) {
		uint32_t sigma = LOAD(uint32_t, &scratch->sigma[stripe & 1][group]);
		uint32_t ones = (uint32_t) deposit_bits(peek(&scratch->magref, place), sigma);

		STORE(&scratch->ones[group], LOAD(uint32_t, &scratch->ones[group]) | ones);
		place += __builtin_popcount(sigma);
	}
	scratch->magref.place = place;
}

/* How a sample's stored magnitude changes, in each half of a lane if they are short. */
typedef struct {
	U32 fresh; /* From 0, with a 1 from SigProp */
	U32 with_one, with_zero; /* From MagRef */
} Changes;

static U32
splat_stored(uint32_t value, const Htj2kBand *band)
{
	return htj2k_stored_bytes(band) == 2 ? (U32) splat16(value) : splat(value);
}

static Changes
find_changes(const Htj2kBlockJob *job)
{
	const Htj2kBand *band = job->band;
	int plane = htj2k_cleanup_plane(job), whole_steps = band->kind != HTJ2K_KIND_FLOAT;
	uint32_t unrefined = HTJ2K_HALF_STEPS(1U, plane) >> whole_steps;
	Changes changes = { .fresh =
							splat_stored(HTJ2K_HALF_STEPS(1U, plane - 1) >> whole_steps, band) };

	/* They are the same for every mu, so 1 will do. */
	if (job->block->passes == 3) {
		changes.with_one =
			splat_stored((HTJ2K_HALF_STEPS(3U, plane - 1) >> whole_steps) - unrefined, band);
		changes.with_zero =
			splat_stored((HTJ2K_HALF_STEPS(2U, plane - 1) >> whole_steps) - unrefined, band);
	}
	return changes;
}

/* Each sample's 16 or 32 bits get the mask of its group, in each half. */
HTJ2K_INLINE U16
groups_of(const uint16_t *groups, size_t stored_bytes)
{
#define OF_SHORT(i, n) ((i) / 4)
#define OF_LONG(i, n) ((i) / 8)
	U16 masks = LOAD(U16, groups);

	return stored_bytes == 2 ? SHUFFLE(SHORT_LANES, masks, masks, OF_SHORT)
							 : SHUFFLE(SHORT_LANES, masks, masks, OF_LONG);
}

/* The bit of each sample in such a mask, for a group's top row. */
HTJ2K_INLINE U16
top_bits(size_t stored_bytes)
{
#define SHORT_BIT(i, n) (1 << (i) % 4 * 4)
#define LONG_BIT(i, n) SHORT_BIT((i) / 2, n)
	return stored_bytes == 2 ? (U16){ EACH_LANE(SHORT_LANES, SHORT_BIT) }
							 : (U16){ EACH_LANE(SHORT_LANES, LONG_BIT) };
}

/* `one` and `minus` have all of a sample's bits set or none. */
HTJ2K_INLINE U32
change(U32 values, U32 one, U32 minus, const Changes *changes, size_t stored_bytes)
{
	bool is_short = stored_bytes == 2;
	U32 is_zero = is_short ? (U32) ((I16) values == 0) : (U32) (values == 0);
	U32 signs = minus | (is_short ? (U32) ((I16) values >> 15) : (U32) ((I32) values >> 31));
	U32 refinement = (one & changes->with_one) | (~one & changes->with_zero);
	U32 flipped = ((is_zero & one & changes->fresh) | (~is_zero & refinement)) ^ signs;

	return is_short ? (U32) ((U16) values + (U16) flipped - (U16) signs) : values + flipped - signs;
}

HTJ2K_INLINE void
apply_stripe(const Scratch *scratch, const Htj2kBlockJob *job, const Changes *changes, int stripe,
	size_t stored_bytes)
{
	const int columns = VECTOR_BYTES / (int) stored_bytes;
	int width = job->block->width, n_rows = (int) htj2k_min(job->block->height - 4 * stripe, 4);
	size_t stride = job->stride;

	for (int x = 0; x < width; x += columns) {
		uint64_t significant[2] = { 0 };

		memcpy(significant, &scratch->above[x / 4], columns / 2);
		if (!(significant[0] | significant[1]))
			continue;

		U16 ones = groups_of(&scratch->ones[x / 4], stored_bytes);
		U16 negative = groups_of(&scratch->negative[x / 4], stored_bytes);
		U16 bits = top_bits(stored_bytes);
		uint8_t *at = job->to + 4 * stride * stripe + x * stored_bytes;
		ptrdiff_t room = (width - x) * (ptrdiff_t) stored_bytes;

		for (int row = 0; row < n_rows; row++, at += stride, bits += bits) {
			U32 values = room >= VECTOR_BYTES ? LOAD(U32, at) : load_part(at, room);

			store_up_to(at,
				change(values, (U32) ((ones & bits) == bits), (U32) ((negative & bits) == bits),
					changes, stored_bytes),
				room);
		}
	}
}

static void
open_streams(Scratch *scratch, const Htj2kBlockJob *job)
{
	const uint8_t *bytes = job->bytes + job->block->cleanup_length;
	size_t length = job->block->length - job->block->cleanup_length;
	uint32_t padding = 8 * (PADDING_BYTES - 1);

	scratch->sigprop.place = scratch->magref.place = 0;
	scratch->sigprop.last_place =
		unstuff_forward(scratch->sigprop.bytes, scratch->spare, bytes, length, 0, PADDING_BYTES) -
		padding;
	if (job->block->passes == 3)
		scratch->magref.last_place = unstuff_backward(scratch->magref.bytes, scratch->spare, bytes,
										 length, 0, PADDING_BYTES) -
			padding;
}

void
refine(const VectorBlock *block, void *memory)
{
	Scratch *scratch = memory;
	const Htj2kBlockJob *job = block->job;
	int n_groups = (job->block->width + 3) / 4;
	Changes changes = find_changes(job);

	open_streams(scratch, job);
	memset(scratch->above, 0, (n_groups + 8) * sizeof(uint16_t));
	find_sigma(scratch->sigma[0], block, 0, n_groups);
	for (int stripe = 0; 4 * stripe < job->block->height; stripe++) {
		find_sigma(scratch->sigma[~stripe & 1], block, stripe + 1, n_groups);
		propagate_stripe(scratch, job, stripe);
		if (job->block->passes == 3)
			refine_stripe(scratch, stripe, n_groups);
		if (htj2k_stored_bytes(job->band) == 2)
			apply_stripe(scratch, job, &changes, stripe, 2);
		else
			apply_stripe(scratch, job, &changes, stripe, 4);
	}
}
