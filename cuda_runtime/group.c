#include "cuda_runtime/group.h"

#include "cuda_runtime/statuses.h"

/* Bounds a shared group, and with it how long its first job waits for the sake of the others. */
#define SHARED_TABLE_BYTES ((size_t) 512 << 10)
#define LARGEST_SHARING_PIXELS ((size_t) 8 << 20)

bool
htj2k_group_suits(const Htj2kJob *job)
{
	return job->table_bytes <= SHARED_TABLE_BYTES / 2 && job->pixel_bytes <= LARGEST_SHARING_PIXELS;
}

bool
htj2k_group_open_to_share(Htj2kGroup *group)
{
	Htj2kContext *context = group->lane->main.context;

	group->shared_staging = htj2k_pool_try_take(context, HTJ2K_POOL_STAGING, SHARED_TABLE_BYTES);
	if (group->shared_staging)
		group->shared_device = htj2k_pool_try_take(context, HTJ2K_POOL_DEVICE, SHARED_TABLE_BYTES);
	return group->shared_device != NULL;
}

bool
htj2k_group_has_room(const Htj2kGroup *group, const Htj2kJob *job)
{
	return group->n_jobs == 0 ||
		(group->shared_device && group->n_jobs < HTJ2K_GROUP_JOBS && !job->has_batch &&
			!group->jobs[0]->has_batch &&
			group->table_bytes + job->table_bytes <= SHARED_TABLE_BYTES);
}

void
htj2k_group_add(Htj2kGroup *group, Htj2kJob *job)
{
	group->jobs[group->n_jobs++] = job;
	group->table_bytes += job->table_bytes;
}

static gboolean
build_alone(Htj2kGroup *group, GError **error)
{
	Htj2kJob *job = group->jobs[0];

	group->batch = &job->batch;
	group->tables = job->data + job->tables_offset;
	group->device_tables = job->device_data + job->tables_offset;
	return job->has_batch || htj2k_job_build(job, error);
}

static gboolean
build_shared(Htj2kGroup *group, GError **error)
{
	Htj2kWork works[HTJ2K_GROUP_JOBS];

	for (size_t i = 0; i < group->n_jobs; i++)
		works[i] = group->jobs[i]->work;
	group->batch = &group->shared_batch;
	group->tables = group->shared_staging->memory.pinned;
	group->device_tables = group->shared_device->memory.device;
	return htj2k_batch_build(&group->shared_batch, works, group->n_jobs, group->tables,
			   group->device_tables, group->lane->main.context->constants) ||
		htj2k_gpu_fail(error, HTJ2K_GPU_ERROR_MEMORY, "out of memory");
}

/* Makes what is queued on `later` from now on wait for what is on `earlier` so far. */
static gboolean
fence(Htj2kGroup *group, const Htj2kStream *earlier, const Htj2kStream *later, GError **error)
{
	return htj2k_event_record(&group->fences, earlier, false, error) &&
		htj2k_event_order(group->fences, later, error);
}

static gboolean
mark(Htj2kGroup *group, const Htj2kStream *stream, Htj2kGpuCounter stage, GError **error)
{
	if (!htj2k_event_record(&group->marks, stream, group->jobs[0]->timed, error))
		return FALSE;
	group->marks->stage = stage;
	return TRUE;
}

static gboolean
mark_if_timed(Htj2kGroup *group, Htj2kGpuCounter stage, GError **error)
{
	return !group->jobs[0]->timed || mark(group, &group->lane->main, stage, error);
}

static gboolean
upload(Htj2kGroup *group, GError **error)
{
	const Htj2kStream *stream = &group->lane->main;
	bool is_alone = group->n_jobs == 1;

	for (size_t i = 0; i < group->n_jobs; i++) {
		const Htj2kJob *job = group->jobs[i];
		size_t end = is_alone ? job->tables_offset + group->batch->table_bytes : job->data_bytes;

		if (!htj2k_stream_upload(stream, job->device_data + job->uploaded,
				job->data + job->uploaded, end - job->uploaded, error) ||
			((job->is_uploading || job->preload) &&
				!fence(group, &stream->context->uploads, stream, error)))
			return FALSE;
	}
	return is_alone ||
		htj2k_stream_upload(
			stream, group->device_tables, group->tables, group->batch->table_bytes, error);
}

static gboolean
download(const Htj2kStream *stream, Htj2kGpuCounter counter, void *to, CUdeviceptr from,
	size_t size, GError **error)
{
	if (size == 0)
		return TRUE;

	htj2k_gpu_count_transfer(counter, size);
	return HTJ2K_CALL(stream->context, error, cuMemcpyDtoHAsync, to, from, size, stream->handle);
}

static gboolean
download_pixels(
	const Htj2kStream *stream, const Htj2kJob *job, size_t start, size_t end, GError **error)
{
	return download(stream, HTJ2K_GPU_DOWNLOADS, job->pixels + start, job->work.pixels + start,
		end - start, error);
}

/* Sends for the first job's pixels up to `end`, beside the kernels that follow. */
static gboolean
download_early(Htj2kGroup *group, size_t end, GError **error)
{
	const Htj2kLane *lane = group->lane;
	size_t start = group->downloaded;

	if (end <= start || end >= group->jobs[0]->pixel_bytes)
		return TRUE;
	group->downloaded = end;
	return fence(group, &lane->main, &lane->downloads, error) &&
		download_pixels(&lane->downloads, group->jobs[0], start, end, error);
}

static gboolean
launch_kernel(const Htj2kStream *stream, const Htj2kLaunch *launch, GError **error)
{
	void *arguments[] = { (void *) launch->argument };

	htj2k_gpu_count(HTJ2K_GPU_KERNEL_LAUNCHES, 1);
	return HTJ2K_CALL(stream->context, error, cuLaunchKernel,
		stream->context->kernels[launch->kernel], launch->grid[0], launch->grid[1], launch->grid[2],
		launch->threads[0], launch->threads[1], launch->threads[2], launch->shared_bytes,
		stream->handle, arguments, NULL);
}

static gboolean
launch_kernels(Htj2kGroup *group, GError **error)
{
	for (uint32_t i = 0; i < group->batch->n_launches; i++) {
		const Htj2kLaunch *launch = &group->batch->launches[i];
		bool ends_stage = i + 1 == group->batch->n_launches || launch[1].stage != launch->stage;

		if (!launch_kernel(&group->lane->main, launch, error) ||
			(ends_stage && !mark_if_timed(group, HTJ2K_GPU_VLC_NS + launch->stage, error)) ||
			!download_early(group, launch->pixel_bytes_done, error))
			return FALSE;
	}
	return TRUE;
}

static gboolean
download_rest(Htj2kGroup *group, GError **error)
{
	const Htj2kLane *lane = group->lane;
	const Htj2kStream *stream = group->downloaded ? &lane->downloads : &lane->main;
	size_t arena = group->batch->arena_offset;

	if (!download(&lane->main, HTJ2K_GPU_STATUS_DOWNLOADS, group->tables + arena,
			group->device_tables + arena, group->batch->n_statuses, error) ||
		(group->downloaded && !fence(group, &lane->main, stream, error)))
		return FALSE;

	for (size_t i = 0; i < group->n_jobs; i++)
		if (!download_pixels(stream, group->jobs[i], i == 0 ? group->downloaded : 0,
				group->jobs[i]->pixel_bytes, error))
			return FALSE;
	return mark(group, stream, HTJ2K_GPU_DOWNLOAD_NS, error);
}

gboolean
htj2k_group_launch(Htj2kGroup *group, GError **error)
{
	const Htj2kContext *context = group->lane->main.context;

	if (group->n_jobs == 0)
		return TRUE;
	if (context->loss)
		return htj2k_gpu_fail(error, HTJ2K_GPU_ERROR_FAULT, "%s", (char *) context->loss);
	for (size_t i = 0; i < group->n_jobs; i++)
		if (!htj2k_context_owns(context, group->jobs[i]->context, "a job", error))
			return FALSE;
	if (!(group->n_jobs == 1 ? build_alone(group, error) : build_shared(group, error)) ||
		!htj2k_statuses_check_spans(group->batch, error))
		return FALSE;

	htj2k_gpu_count(HTJ2K_GPU_GROUPS, 1);
	htj2k_gpu_count(HTJ2K_GPU_JOBS, (int64_t) group->n_jobs);
	group->in_flight = true;
	return mark_if_timed(group, HTJ2K_GPU_UPLOAD_NS, error) && upload(group, error) &&
		mark_if_timed(group, HTJ2K_GPU_UPLOAD_NS, error) && launch_kernels(group, error) &&
		download_rest(group, error);
}

gboolean
htj2k_group_wait(Htj2kGroup *group, GError **error)
{
	if (group->n_jobs == 0)
		return TRUE;
	if (!htj2k_event_wait(group->marks, error))
		return FALSE;

	group->in_flight = false;
	for (size_t i = 0; i < group->n_jobs; i++)
		group->jobs[i]->is_uploading = false;
	htj2k_statuses_judge(
		group->batch, group->tables + group->batch->arena_offset, group->jobs, group->n_jobs);

	for (const Htj2kEvent *end = group->marks; end->next; end = end->next) {
		int64_t nanoseconds = 0;

		if (!htj2k_event_elapsed(end->next, end, &nanoseconds, error))
			return FALSE;
		htj2k_gpu_count(end->stage, nanoseconds);
	}
	return TRUE;
}

void
htj2k_group_clear(Htj2kGroup *group)
{
	if (group->in_flight) {
		htj2k_stream_drain(&group->lane->main, NULL);
		htj2k_stream_drain(&group->lane->downloads, NULL);
	}
	htj2k_events_give_back(&group->fences);
	htj2k_events_give_back(&group->marks);
	htj2k_batch_clear(&group->shared_batch);
	htj2k_pool_give_back(&group->shared_staging);
	htj2k_pool_give_back(&group->shared_device);
	*group = (Htj2kGroup){ .lane = group->lane };
}
