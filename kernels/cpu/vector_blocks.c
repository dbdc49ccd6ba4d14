/* Takes batches of HT blocks through the vector stages, and holds the level's table of kernels. */
#include "kernels/cpu/vector_blocks.h"

_Static_assert(2 * STAGE_SCRATCH_BYTES <= HTJ2K_BLOCK_SCRATCH_BYTES, "too little scratch memory");

typedef struct {
	VectorBlock blocks[VLC_BLOCKS];
	int n_blocks;
	int64_t pairs_across, down; /* Of the smallest shape that holds each of them */
} Batch;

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
decode_batch(Batch *batch, uint8_t *scratch)
{
	uint8_t *later_scratch = scratch + STAGE_SCRATCH_BYTES;

	if (batch->n_blocks > 0)
		read_quads(batch->blocks, batch->n_blocks, scratch);

	for (int first = 0; first < batch->n_blocks; first += MAGSGN_BLOCKS) {
		VectorBlock *blocks = &batch->blocks[first];
		int n_blocks = (int) htj2k_min(batch->n_blocks - first, MAGSGN_BLOCKS);

		read_magnitudes(blocks, n_blocks, later_scratch);
		for (VectorBlock *block = blocks; block < blocks + n_blocks; block++) {
			block->job->status = HTJ2K_STATUS_OK;
			if (block->bad || marks_outside(block))
				htj2k_plain_decode_blocks(block->job, 1, later_scratch);
			else if (block->job->block->passes > 1)
				refine(block, later_scratch);
		}
	}
	batch->n_blocks = 0;
	batch->pairs_across = batch->down = 0;
}

static void
add_to_batch(Batch *batch, VectorBlock block, uint8_t *scratch)
{
	int pairs_across = (block.across + 1) / 2;

	if (batch->n_blocks == VLC_BLOCKS ||
		htj2k_max(batch->pairs_across, pairs_across) * htj2k_max(batch->down, block.down) >
			MOST_PAIRS)
		decode_batch(batch, scratch);

	batch->blocks[batch->n_blocks++] = block;
	batch->pairs_across = htj2k_max(batch->pairs_across, pairs_across);
	batch->down = htj2k_max(batch->down, block.down);
}

static void
decode_blocks(Htj2kBlockJob *jobs, int n_jobs, void *scratch)
{
	Batch batch;

	batch.n_blocks = 0;
	batch.pairs_across = batch.down = 0;
	for (Htj2kBlockJob *job = jobs; job < jobs + n_jobs; job++) {
		const Htj2kBlock *block = job->block;
		int scup = htj2k_suffix_length(job);

		if (scup == 0 || job->band->roi_shift > 0 || htj2k_stored_bytes(job->band) > 4)
			htj2k_plain_decode_blocks(job, 1, scratch);
		else
			add_to_batch(&batch,
				(VectorBlock){ .job = job,
					.pcup = block->cleanup_length - scup,
					.scup = scup,
					.across = (block->width + 1) / 2,
					.down = (block->height + 1) / 2 },
				scratch);
	}
	decode_batch(&batch, scratch);
}

#define ROWS(kind) PASTE(AT_LEVEL(htj2k_rows), kind)

extern const Htj2kRowKernels ROWS(_int16), ROWS(_int32), ROWS(_float);

const Htj2kCpuKernels AT_LEVEL(htj2k_kernels) = { decode_blocks,
	{ &ROWS(_int16), &ROWS(_int32), &htj2k_plain_rows_int64, &ROWS(_float) } };
