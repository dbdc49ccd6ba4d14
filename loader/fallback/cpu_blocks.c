/* Gets a block's coefficients: from the carry, or from its bytes in a batch with others. */
#include "kernels/cpu/classic.h"
#include "loader/fallback/carry.h"
#include "loader/fallback/cpu_window.h"

/* Cuts a block's extent on one axis to what lies outside `start` to `end`, if that is one piece. */
static void
cut_to_outside(int64_t *first, int64_t *beyond, int64_t start, int64_t end)
{
	if (*first >= start)
		*first = CLAMP(end, *first, *beyond);
	else if (*beyond <= end)
		*beyond = MIN(start, *beyond);
}

/* What a next window may need of a block; often just a few rows, or nothing. */
static Htj2kRect
shared_part(const Htj2kWindow *window, const Htj2kBlockJob *job)
{
	Htj2kRect part = htj2k_job_area(job), own = window->grids[job->block->band].unshared;

	if (part.x0 >= own.x0 && part.x1 <= own.x1)
		cut_to_outside(&part.y0, &part.y1, own.y0, own.y1);
	else if (part.y0 >= own.y0 && part.y1 <= own.y1)
		cut_to_outside(&part.x0, &part.x1, own.x0, own.x1);
	return part;
}

static bool
is_shared(const Htj2kWindow *window, const Htj2kBlockJob *job)
{
	return !htj2k_rect_contains(window->grids[job->block->band].unshared, htj2k_job_area(job));
}

static bool
take_from_carry(const Htj2kWindow *window, const Htj2kBlockJob *job)
{
	return !htj2k_rect_contains(window->grids[job->block->band].interior, htj2k_job_area(job)) &&
		htj2k_carry_take(window->request->carry, window->plan, job, is_shared(window, job));
}

/* Points the jobs at their bytes, copying those that do not lie together in memory. */
static gboolean
fetch_bytes(Htj2kWorker *worker, Htj2kBlockJob *jobs, int n_jobs)
{
	Htj2kWindow *window = worker->window;
	Htj2kInput *input = htj2k_codestream_input(window->request->codestream);
	Htj2kGather *gather = &worker->gather;
	size_t offsets[HTJ2K_BATCH_BLOCKS] = { 0 };
	bool gathered = false;
	GError *error = NULL;

	gather->n_runs = 0;
	gather->size = 0;
	for (int i = 0; i < n_jobs && !error; i++)
		if (input->memory && jobs[i].block->n_pieces == 0)
			jobs[i].bytes = input->memory + jobs[i].block->offset;
		else
			gathered = htj2k_gather_add(gather, window->plan, jobs[i].block, &offsets[i], &error);

	if (gathered) {
		uint8_t *buffer = htj2k_scratch_reserve(window, &worker->coded_bytes, gather->size);

		if (!buffer)
			return FALSE;
		htj2k_gather_read(gather, input, buffer, 0, gather->size, &error);
		for (int i = 0; i < n_jobs; i++)
			if (!jobs[i].bytes)
				jobs[i].bytes = buffer + offsets[i];
	}
	if (error)
		htj2k_window_fail(window, error);
	return error == NULL;
}

static void
decode_classic(const Htj2kPlan *plan, Htj2kBlockJob *job, void *scratch)
{
	job->status = htj2k_classic_decode(plan, job->block, job->bytes, scratch);
	htj2k_block_store(job, job->status == HTJ2K_STATUS_OK ? scratch : NULL);
}

/* Takes one classic block, or a batch of HT blocks. */
static void
decode(Htj2kWorker *worker, Htj2kBlockJob *jobs, int n_jobs)
{
	Htj2kWindow *window = worker->window;
	void *scratch =
		htj2k_scratch_reserve(window, &worker->block_scratch, HTJ2K_BLOCK_SCRATCH_BYTES);

	if (!scratch || !fetch_bytes(worker, jobs, n_jobs))
		return;

	if (jobs->block->coder == HTJ2K_CODER_CLASSIC)
		decode_classic(window->plan, jobs, scratch);
	else
		window->kernels->decode_blocks(jobs, n_jobs, scratch);
	worker->blocks_decoded += n_jobs;

	for (const Htj2kBlockJob *job = jobs; job < jobs + n_jobs; job++)
		if (job->status != HTJ2K_STATUS_OK)
			htj2k_window_report_block(window, job->block, job->status);
		else if (is_shared(window, job))
			htj2k_carry_offer(window->request->carry, window->plan, job, shared_part(window, job));
}

void
htj2k_blocks_flush(Htj2kWorker *worker)
{
	if (worker->n_jobs > 0)
		decode(worker, worker->jobs, worker->n_jobs);
	for (int i = 0; i < worker->n_jobs; i++)
		htj2k_patch_progress(worker->window, worker->job_patches[i]);
	worker->n_jobs = 0;
}

void
htj2k_blocks_add(Htj2kWorker *worker, Htj2kBlockJob job, Htj2kPatch *patch)
{
	if (job.block->coder == HTJ2K_CODER_NONE) {
		htj2k_block_store(&job, NULL);
		return;
	}
	if (take_from_carry(worker->window, &job))
		return;
	if (job.block->coder == HTJ2K_CODER_CLASSIC) {
		decode(worker, &job, 1);
		return;
	}

	patch->unfinished++;
	worker->job_patches[worker->n_jobs] = patch;
	worker->jobs[worker->n_jobs++] = job;
	if (worker->n_jobs == HTJ2K_BATCH_BLOCKS)
		htj2k_blocks_flush(worker);
}
