/* An HT block from its bytes to stored coefficients. */
#include <string.h>

#include "kernels/cpu/plain.h"

typedef struct {
	int64_t values[HTJ2K_BLOCK_SAMPLES];
	bool refined[HTJ2K_BLOCK_SAMPLES];
} Scratch;

static void
store_row(uint8_t *to, const int64_t *half_steps, int count, const Htj2kBand *band)
{
	int bytes = htj2k_stored_bytes(band);
	bool reversible = band->kind != HTJ2K_KIND_FLOAT;

	for (int x = 0; x < count; x++) {
		int64_t value = half_steps[x];

		if (reversible)
			value =
				htj2k_negate_if(value < 0, HTJ2K_WHOLE_STEPS(htj2k_negate_if(value < 0, value)));

		if (bytes == 2)
			((int16_t *) to)[x] = (int16_t) value;
		else if (bytes == 4)
			((int32_t *) to)[x] = (int32_t) value;
		else
			((int64_t *) to)[x] = value;
	}
}

void
htj2k_block_store(const Htj2kBlockJob *job, const int64_t *half_steps)
{
	size_t width = job->block->width;

	for (size_t y = 0; y < job->block->height; y++)
		if (half_steps)
			store_row(job->to + y * job->stride, half_steps + y * width, (int) width, job->band);
		else
			memset(job->to + y * job->stride, 0, width * htj2k_stored_bytes(job->band));
}

static int64_t
reconstruct(int64_t known, int undecoded_planes, int roi_shift)
{
	if (known == 0)
		return 0;

	uint64_t half_steps =
		HTJ2K_HALF_STEPS((uint64_t) htj2k_negate_if(known < 0, known), undecoded_planes);

	if (roi_shift > 0)
		half_steps = htj2k_undo_roi(half_steps, roi_shift);
	return htj2k_negate_if(known < 0, (int64_t) half_steps);
}

static Htj2kStatus
decode_half_steps(const Htj2kBlockJob *job, Scratch *scratch)
{
	int count = job->block->width * job->block->height;
	int plane = htj2k_cleanup_plane(job);
	Htj2kStatus status = htj2k_plain_cleanup(job, scratch->values);

	if (status != HTJ2K_STATUS_OK)
		return status;

	memset(scratch->refined, 0, count);
	if (job->block->passes > 1)
		htj2k_plain_refine(job, scratch->values, scratch->refined);
	for (int i = 0; i < count; i++)
		scratch->values[i] =
			reconstruct(scratch->values[i], plane - scratch->refined[i], job->band->roi_shift);
	return HTJ2K_STATUS_OK;
}

void
htj2k_plain_decode_blocks(Htj2kBlockJob *jobs, int n_jobs, void *memory)
{
	Scratch *scratch = memory;

	for (Htj2kBlockJob *job = jobs; job < jobs + n_jobs; job++) {
		job->status = decode_half_steps(job, scratch);
		htj2k_block_store(job, job->status == HTJ2K_STATUS_OK ? scratch->values : NULL);
	}
}
