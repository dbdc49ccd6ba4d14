#include "cuda_runtime/job.h"

static size_t
align(size_t size)
{
	return (size + HTJ2K_DEVICE_ALIGNMENT - 1) / HTJ2K_DEVICE_ALIGNMENT * HTJ2K_DEVICE_ALIGNMENT;
}

static size_t
staging_bytes(const Htj2kJob *job)
{
	size_t before_tables = MAX(job->tables_offset, job->window ? 0 : align(job->pixel_bytes));

	return before_tables + align(job->table_bytes);
}

static size_t
device_bytes(const Htj2kJob *job)
{
	return job->pixels_offset + job->pixel_bytes;
}

bool
htj2k_job_lay_out(Htj2kJob *job)
{
	const Htj2kPlan *plan = job->work.plan;

	job->table_bytes = htj2k_batch_table_bytes(plan);
	job->pixel_bytes = (size_t) htj2k_rect_area(plan->area) * htj2k_plan_pixel_bytes(plan);
	job->tables_offset = align(job->data_bytes + HTJ2K_DATA_PADDING);
	job->tables_end = job->tables_offset + align(job->table_bytes);
	job->pixels_offset = job->tables_end + align(htj2k_batch_scratch_bytes(plan));

	return staging_bytes(job) <= htj2k_pool_largest(HTJ2K_POOL_STAGING) &&
		device_bytes(job) <= MIN(htj2k_pool_largest(HTJ2K_POOL_DEVICE), G_MAXINT32);
}

gboolean
htj2k_job_take_staging(Htj2kJob *job, GError **error)
{
	if (job->window &&
		!htj2k_context_owns(job->context, job->window->memory.context, "a window", error))
		return FALSE;

	job->staging = htj2k_pool_take(job->context, HTJ2K_POOL_STAGING, staging_bytes(job), error);
	if (!job->staging)
		return FALSE;
	job->data = job->staging->memory.pinned + staging_bytes(job) - job->tables_end;
	job->pixels =
		job->window ? job->window->memory.pinned + job->window_offset : job->staging->memory.pinned;
	return TRUE;
}

gboolean
htj2k_job_take_device(Htj2kJob *job, GError **error)
{
	if (!job->device)
		job->device = htj2k_pool_take(job->context, HTJ2K_POOL_DEVICE, device_bytes(job), error);
	if (!job->device)
		return FALSE;

	job->device_data = job->device->memory.device;
	job->work.data = job->preload ? job->preload->device_data : job->device_data;
	job->work.scratch = job->device_data + job->tables_end;
	job->work.pixels = job->device_data + job->pixels_offset;
	return TRUE;
}

bool
htj2k_job_take_for_preload(Htj2kJob *job)
{
	size_t size = job->data_bytes + HTJ2K_DATA_PADDING;

	if (size > G_MAXINT32)
		return false;
	job->staging = htj2k_pool_try_take(job->context, HTJ2K_POOL_WINDOWS, size);
	if (!job->staging)
		return false;
	job->device = htj2k_pool_try_take(job->context, HTJ2K_POOL_PRELOADS, size);
	if (!job->device) {
		htj2k_pool_give_back(&job->staging);
		return false;
	}

	job->data = job->staging->memory.pinned;
	job->device_data = job->device->memory.device;
	return true;
}

gboolean
htj2k_job_upload(Htj2kJob *job, size_t end, GError **error)
{
	Htj2kEntry entry = { 0 };
	size_t start = job->uploaded;

	job->uploaded = end;
	job->is_uploading = true;

	gboolean sent = htj2k_context_enter(job->context, &entry, error) &&
		htj2k_stream_upload(&job->context->uploads, job->device_data + start, job->data + start,
			end - start, error);

	return htj2k_context_leave(&entry, error) && sent;
}

gboolean
htj2k_job_build(Htj2kJob *job, GError **error)
{
	job->has_batch = true;
	return htj2k_batch_build(&job->batch, &job->work, 1, job->data + job->tables_offset,
			   job->device_data + job->tables_offset, job->context->constants) ||
		htj2k_gpu_fail(error, HTJ2K_GPU_ERROR_MEMORY, "out of memory");
}

void
htj2k_job_leave_device(Htj2kJob *job)
{
	if (job->is_uploading) {
		Htj2kEntry entry = { 0 };

		htj2k_context_enter(job->context, &entry, NULL);
		htj2k_stream_drain(&job->context->uploads, NULL);
		htj2k_context_leave(&entry, NULL);
	}
	if (job->has_batch)
		htj2k_batch_clear(&job->batch);
	job->is_uploading = job->has_batch = false;
	htj2k_pool_give_back(&job->device);
}

void
htj2k_job_clear(Htj2kJob *job)
{
	htj2k_job_leave_device(job);
	htj2k_pool_give_back(&job->staging);
}
