#include "loader/cuda_window.h"

#include "cuda_runtime/queue.h"
#include "cuda_runtime/statuses.h"
#include "loader/counters.h"
#include "loader/cuda_staging.h"
#include "loader/cuda_strips.h"
#include "loader/fallback/buffers.h"
#include "loader/fallback/workers.h"
#include "loader/streaming_copy.h"

#define STRIPS_IN_PROGRESS 4

/* Rows of tiles can be parsed side by side, but too many at once only delay the first. */
#define TILED_STRIPS_IN_PROGRESS 8
#define TILED_PLANS_IN_PROGRESS 3

#define BYTES_PER_COPY_TASK ((size_t) 1 << 20)

/* Of what the parts of a window find wrong, the least in this order is reported, which is what one
 * plan of the whole window would have found.
 */
typedef struct {
	enum {
		FINDING_FAILURE,
		FINDING_IN_PACKETS,
		FINDING_IN_BLOCK
	} kind;
	int64_t place[6];
} Rank;

typedef struct {
	Htj2kContext *context;
	const Htj2kRequest *request;
	size_t pixel_bytes;
	uint8_t *pixels;
	Htj2kBuffer *pinned; /* That holds the pixels, if the budget had room */
	Htj2kStrips strips;
	Htj2kPreload preload;
	bool is_alone; /* With threads to spare, and a device that has nothing else to do */
	pthread_t caller;
	atomic_size_t n_unstarted, n_unfinished; /* Of the tasks */
	atomic_bool stopped;

	pthread_mutex_t lock; /* Guards the rest */
	pthread_cond_t planned;
	_Atomic int64_t n_planned; /* Strips; it may be read without the lock */
	GError *finding;
	Rank rank;
} Window;

static bool
ranks_before(const Rank *a, const Rank *b)
{
	if (a->kind != b->kind)
		return a->kind < b->kind;
	for (size_t i = 0; i < G_N_ELEMENTS(a->place); i++)
		if (a->place[i] != b->place[i])
			return a->place[i] < b->place[i];
	return false;
}

/* Takes over the finding, which may be NULL. */
static void
report(Window *window, GError *finding, Rank rank)
{
	if (!finding)
		return;
	if (rank.kind == FINDING_FAILURE)
		window->stopped = true;

	pthread_mutex_lock(&window->lock);
	if (!window->finding || ranks_before(&rank, &window->rank)) {
		g_clear_error(&window->finding);
		window->finding = g_steal_pointer(&finding);
		window->rank = rank;
	}
	pthread_mutex_unlock(&window->lock);
	g_clear_error(&finding);
}

static gboolean
judge(Window *window, const Htj2kPlan *plan, Htj2kVerdict verdict, GError **error)
{
	static const Htj2kView strict = { .salvage = false };
	g_autoptr(GError) finding = NULL;

	if (htj2k_plan_judge(plan, &strict, verdict, NULL, &finding))
		return TRUE;
	if (htj2k_status_is_fault(verdict.status))
		return htj2k_gpu_fail(error, HTJ2K_GPU_ERROR_FAULT, "%s", finding->message);

	const Htj2kBlock *block = &plan->blocks[verdict.block];
	const Htj2kBand *band = &plan->bands[block->band];
	const Htj2kTileComponent *component = &plan->components[band->component];

	report(window, g_steal_pointer(&finding),
		(Rank){ FINDING_IN_BLOCK,
			{ component->tile, component->index, band->resolution, band->orientation,
				band->cover.y0 + block->y, band->cover.x0 + block->x } });
	return TRUE;
}

static size_t
offset_in_window(const Window *window, int64_t x, int64_t y)
{
	Htj2kRect whole = window->request->area;

	return (size_t) ((y - whole.y0) * htj2k_rect_width(whole) + x - whole.x0) * window->pixel_bytes;
}

/* Of a part's pixels, from staging to their place in the window. */
typedef struct {
	const Window *window;
	const Htj2kJob *job;
	size_t row_bytes;
	int64_t rows_per_task;
} Copy;

static void
copy_rows(void *data, size_t task)
{
	const Copy *copy = data;
	Htj2kRect area = copy->job->work.plan->area;
	int64_t first = (int64_t) task * copy->rows_per_task;

	for (int64_t y = first; y < MIN(first + copy->rows_per_task, htj2k_rect_height(area)); y++)
		htj2k_streaming_copy(
			copy->window->pixels + offset_in_window(copy->window, area.x0, area.y0 + y),
			copy->job->pixels + y * copy->row_bytes, copy->row_bytes);
	htj2k_streaming_fence();
}

static void
copy_to_window(const Window *window, const Htj2kJob *job)
{
	Htj2kRect area = job->work.plan->area;
	size_t row_bytes = htj2k_rect_width(area) * window->pixel_bytes;
	Copy copy = { window, job, row_bytes, (int64_t) MAX(BYTES_PER_COPY_TASK / row_bytes, 1) };

	htj2k_workers_run(window->request->threads,
		(size_t) htj2k_ceil_div(htj2k_rect_height(area), copy.rows_per_task), copy_rows, &copy);
}

static gboolean
run_job(Window *window, Htj2kJob *job, Htj2kStaging *staging, GError **error)
{
	const Htj2kRequest *request = window->request;

	if (!htj2k_job_take_staging(job, error))
		return FALSE;

	uint64_t start = htj2k_timer_start();
	gboolean staged = htj2k_staging_fill(
		staging, job, htj2k_codestream_input(request->codestream), request->threads, error);

	htj2k_timer_stop(HTJ2K_COUNT_STAGING_NS, start);
	if (!staged || !htj2k_queue_run(job, error))
		return FALSE;
	if (staging->preload)
		staging->preload->has_arrived = true;
	if (!job->window)
		copy_to_window(window, job);
	htj2k_count(HTJ2K_COUNT_CUDA_BLOCKS, staging->plan->n_coded_blocks);
	return judge(window, staging->plan, job->verdict, error) &&
		judge(window, staging->plan, staging->verdict, error);
}

static void
wait_for_plans(Window *window, int64_t count)
{
	gint64 deadline = 0;

	while (window->n_planned < count && htj2k_keep_polling(window->context, &deadline))
		continue;
	pthread_mutex_lock(&window->lock);
	while (window->n_planned < count)
		pthread_cond_wait(&window->planned, &window->lock);
	pthread_mutex_unlock(&window->lock);
}

/* Only the first call for a strip counts. */
static void
count_plan(Window *window, bool *is_counted)
{
	if (*is_counted)
		return;
	*is_counted = true;
	pthread_mutex_lock(&window->lock);
	window->n_planned++;
	pthread_cond_broadcast(&window->planned);
	pthread_mutex_unlock(&window->lock);
}

/* Does nothing but clear `*fits` if the area needs too much memory at once. */
static gboolean
try_area(Window *window, Htj2kRect area, bool *is_counted, bool *fits, GError **error)
{
	const Htj2kRequest *request = window->request;
	GError *damage = NULL;
	uint64_t start = htj2k_timer_start();
	g_autoptr(Htj2kPlan) plan =
		htj2k_plan_new(request->codestream, &request->view, area, &damage, error);
	g_auto(Htj2kStaging) staging = { 0 };

	htj2k_timer_stop(HTJ2K_COUNT_PARSE_NS, start);
	count_plan(window, is_counted);
	report(window, damage, (Rank){ FINDING_IN_PACKETS, { area.y0, area.x0 } });
	if (!plan || !htj2k_staging_lay_out(&staging, plan, &window->preload, error))
		return FALSE;

	bool is_full_width = htj2k_rect_width(area) == htj2k_rect_width(request->area);
	g_auto(Htj2kJob) job = { .context = window->context,
		.data_bytes = staging.size,
		.preload = staging.preload ? &staging.preload->job : NULL,
		.window = is_full_width ? window->pinned : NULL,
		.window_offset = offset_in_window(window, area.x0, area.y0),
		.timed = htj2k_stats_wanted(),
		.work = { .plan = plan, .block_offsets = staging.offsets } };

	*fits = htj2k_job_lay_out(&job);
	return !*fits || run_job(window, &job, &staging, error);
}

static gboolean
decode_area(Window *window, Htj2kRect area, bool *is_counted, GError **error)
{
	int64_t width = htj2k_rect_width(area), height = htj2k_rect_height(area);
	Htj2kRect first = area, second = area;
	bool fits = true;

	if (!window->stopped && !try_area(window, area, is_counted, &fits, error))
		return FALSE;
	if (fits)
		return TRUE;
	if (width == 1 && height == 1)
		return htj2k_gpu_fail(error, HTJ2K_GPU_ERROR_MEMORY,
			"out of memory: VIPS_HTJ2K_GPU_MEMORY is too small for the blocks of one pixel");

	if (height > HTJ2K_SHORTEST_STRIP || height >= width)
		first.y1 = second.y0 = area.y0 + height / 2;
	else
		first.x1 = second.x0 = area.x0 + width / 2;
	return decode_area(window, first, is_counted, error) &&
		decode_area(window, second, is_counted, error);
}

static void
decode_strip(Window *window, int64_t turn)
{
	GError *error = NULL;
	bool is_counted = false;

	/* The last row of tiles is the shortest, so it gets the download going soonest. */
	bool goes_up = window->preload.is_open && window->strips.tile_rows;
	Htj2kRect area =
		htj2k_strips_area(&window->strips, goes_up ? window->strips.count - 1 - turn : turn);

	/* Within a tile, a plan made out of turn parses the packets of earlier strips for nothing. */
	if (!window->strips.tile_rows)
		wait_for_plans(window, turn);
	else if (goes_up)
		wait_for_plans(window, turn + 1 - TILED_PLANS_IN_PROGRESS);
	if (!htj2k_rect_is_empty(area) && !decode_area(window, area, &is_counted, &error))
		report(window, error, (Rank){ FINDING_FAILURE, { area.y0 } });
	count_plan(window, &is_counted);
}

/* The caller starts on the first strip, and the first thread to join it sends any preload. A last
 * task then frees the parsed packets of a large image while the device is still at work.
 */
static size_t
count_tasks(const Window *window)
{
	return (size_t) window->strips.count +
		(window->preload.is_open ? 1 + (window->strips.count > 1) : 0);
}

static void
do_task(void *data, size_t task)
{
	Window *window = data;
	gint64 deadline = 0;

	window->n_unstarted--;
	if (task == 0 || !window->preload.is_open)
		decode_strip(window, (int64_t) task);
	else if (task == 1)
		htj2k_preload_send(&window->preload, window->request->threads, NULL);
	else if (task <= (size_t) window->strips.count)
		decode_strip(window, (int64_t) task - 1);
	else {
		wait_for_plans(window, window->strips.count);
		htj2k_codestream_trim(window->request->codestream);
	}
	window->n_unfinished--;

	/* The pool would let the caller sleep, and waking it would add to the whole. */
	if (window->is_alone && pthread_equal(pthread_self(), window->caller))
		while (window->n_unstarted == 0 && window->n_unfinished > 0 &&
			htj2k_keep_polling(window->context, &deadline))
			continue;
}

static void
release_pinned(void *buffer)
{
	htj2k_pool_give_back(&(Htj2kBuffer *){ buffer });
}

static gboolean
allocate_pixels(Window *window, Htj2kPixels *pixels, GError **error)
{
	size_t size = htj2k_request_bytes(window->request);

	if (size < G_MAXSSIZE)
		window->pinned = htj2k_pool_try_take(window->context, HTJ2K_POOL_WINDOWS, size);
	if (window->pinned)
		*pixels = (Htj2kPixels){ .data = window->pinned->memory.pinned,
			.release = release_pinned,
			.owner = window->pinned,
			.pinned = true };
	else if (!htj2k_pixels_allocate(pixels, window->request, error))
		return FALSE;

	window->pixels = pixels->data;
	return TRUE;
}

/* Only the whole image needs all of a codestream, and one far larger than its pixels is not all
 * blocks.
 */
static bool
needs_whole_codestream(const Window *window)
{
	const Htj2kRequest *request = window->request;
	const Htj2kImage *image = htj2k_codestream_image(request->codestream);
	uint64_t n_pixels = htj2k_rect_area(request->area), offset = 0, end = 0;

	htj2k_codestream_extent(request->codestream, &offset, &end);
	return request->view.page == 0 &&
		n_pixels == (uint64_t) htj2k_rect_area(htj2k_image_to_page(image, image->bounds, 0)) &&
		(end - offset) / 2 <= n_pixels * window->pixel_bytes;
}

static void
run_tasks(Window *window)
{
	const Htj2kRequest *request = window->request;

	if (window->is_alone && needs_whole_codestream(window))
		htj2k_preload_open(&window->preload, window->context, request->codestream);
	window->strips = htj2k_strips_cut(request, window->is_alone, window->preload.is_open);

	int in_progress = window->preload.is_open && window->strips.tile_rows ? TILED_STRIPS_IN_PROGRESS
																		  : STRIPS_IN_PROGRESS;

	window->n_unstarted = window->n_unfinished = count_tasks(window);
	htj2k_workers_run(MIN(request->threads, in_progress), count_tasks(window), do_task, window);
	htj2k_preload_clear(&window->preload);
}

gboolean
htj2k_cuda_decode_window(
	Htj2kContext *context, const Htj2kRequest *request, Htj2kPixels *pixels, GError **error)
{
	Window window = { .context = context,
		.request = request,
		.pixel_bytes = (size_t) htj2k_codestream_image(request->codestream)->n_components *
			request->view.packing.sample_bytes,
		.is_alone = request->threads > 1 && context->requests == 1,
		.caller = pthread_self(),
		.planned = PTHREAD_COND_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER };

	if (!allocate_pixels(&window, pixels, error))
		return FALSE;

	run_tasks(&window);
	pthread_cond_destroy(&window.planned);
	pthread_mutex_destroy(&window.lock);

	bool failed = window.stopped || (window.finding && !request->view.salvage);

	if (window.finding)
		g_propagate_error(failed ? error : &pixels->damage, window.finding);
	return !failed;
}
