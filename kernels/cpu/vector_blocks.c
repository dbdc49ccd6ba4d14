/* Takes batches of HT blocks through the vector stages, and holds the level's table of kernels. */
#include "kernels/cpu/vector_blocks.h"

_Static_assert(2 * STAGE_SCRATCH_BYTES <= HTJ2K_BLOCK_SCRATCH_BYTES, "too little scratch memory");

#define SIZE_CLASSES 19

static bool
marks_outside(const VectorBlock *block)
{
	const uint16_t *last_row = block->quads + (ptrdiff_t) (block->down - 1) * block->quad_stride;
	unsigned outside = 0;

	for (int y = 0; y < block->down && block->job->block->width % 2; y++)
		outside |= block->quads[y * block->quad_stride + block->across - 1] & 0xcc;
	for (int x = 0; x < block->across && block->job->block->height % 2; x++)
		outside |= last_row[x] & 0xaa;
	return outside != 0;
}

static void
decode_batch(VectorBlock *batch, int count, int available, uint8_t *scratch)
{
	uint8_t *later_scratch = scratch + STAGE_SCRATCH_BYTES;

	read_quads(batch, count, available, scratch);
	for (int first = 0, n_blocks = 0; first < count; first += n_blocks) {
		VectorBlock *blocks = &batch[first];

		n_blocks = 1;
		if (htj2k_stored_bytes(blocks->job->band) == 8)
			read_deep_magnitudes(blocks, later_scratch);
		else
			n_blocks = read_magnitudes(blocks, count - first, later_scratch);
		for (VectorBlock *block = blocks; block < blocks + n_blocks; block++) {
			block->job->status = HTJ2K_STATUS_OK;
			if (block->bad || marks_outside(block))
				htj2k_plain_decode_blocks(block->job, 1, later_scratch);
			else if (block->job->block->passes > 1)
				refine(block, later_scratch);
		}
	}
}

static int
pairs_across(const VectorBlock *block)
{
	return (block->across + 1) / 2;
}

static int
count_pairs(const VectorBlock *block)
{
	return pairs_across(block) * block->down;
}

/* How many of the blocks, largest first, should go through MEL and VLC side by side. A second
 * vector of them costs about half as much as the first, however small its blocks are.
 */
static int
batch_length(const VectorBlock *blocks, int available)
{
	int64_t across = 0, down = 0;

	for (int i = 0; i < available; i++) {
		if (i == VLC_BLOCKS || (i == LANES && 2 * count_pairs(&blocks[i]) < across * down))
			return i;
		across = htj2k_max(across, pairs_across(&blocks[i]));
		down = htj2k_max(down, blocks[i].down);
		if (across * down > MOST_PAIRS)
			return i;
	}
	return available;
}

/* 0 for the largest, and 1 more for each halving. Height counts twice, so that a narrow block at
 * the right edge joins the others of its row rather than the low ones at the bottom.
 */
static int
size_class(const Htj2kBlock *block)
{
	unsigned down = (block->height + 1U) / 2, size = (block->width + 3U) / 4 * down * down;

	return __builtin_clz(2 * size - 1) - __builtin_clz(2 * MOST_PAIRS * MOST_PAIRS - 1);
}

static bool
suits_vectors(const Htj2kBlockJob *job)
{
	return job->band->roi_shift == 0 &&
		(htj2k_stored_bytes(job->band) < 8 || job->block->passes == 1) &&
		htj2k_suffix_length(job) > 0;
}

static VectorBlock
describe(Htj2kBlockJob *job)
{
	int scup = htj2k_suffix_length(job);

	return (VectorBlock){ .job = job,
		.pcup = job->block->cleanup_length - scup,
		.scup = scup,
		.across = (job->block->width + 1) / 2,
		.down = (job->block->height + 1) / 2 };
}

static void
decode_blocks(Htj2kBlockJob *jobs, int n_jobs, void *scratch)
{
	uint8_t members[SIZE_CLASSES][HTJ2K_BATCH_BLOCKS] = { 0 }, n_members[SIZE_CLASSES] = { 0 };
	VectorBlock blocks[HTJ2K_BATCH_BLOCKS];
	int n_blocks = 0;

	for (int i = 0; i < n_jobs; i++)
		__builtin_prefetch(jobs[i].bytes + jobs[i].block->cleanup_length - 1);
	for (int i = 0; i < n_jobs; i++) {
		int size = size_class(jobs[i].block);

		if (suits_vectors(&jobs[i]))
			members[size][n_members[size]++] = (uint8_t) i;
		else
			htj2k_plain_decode_blocks(&jobs[i], 1, scratch);
	}
	for (int size = 0; size < SIZE_CLASSES; size++)
		for (int i = 0; i < n_members[size]; i++)
			blocks[n_blocks++] = describe(&jobs[members[size][i]]);

	for (int first = 0, count = 0; first < n_blocks; first += count) {
		count = batch_length(&blocks[first], n_blocks - first);
		decode_batch(&blocks[first], count, n_blocks - first, scratch);
	}
}

#define ROWS(kind) PASTE(AT_LEVEL(htj2k_rows), kind)

extern const Htj2kRowKernels ROWS(_int16), ROWS(_int32), ROWS(_int64), ROWS(_float);

const Htj2kCpuKernels AT_LEVEL(htj2k_kernels) = { decode_blocks,
	{ &ROWS(_int16), &ROWS(_int32), &ROWS(_int64), &ROWS(_float) } };
