/* The jobs and launches of synthesis and packing. Levels are lined up from the last, so that one
 * launch serves every tile, component and work.
 */
#include "cuda_runtime/batch_builder.h"

/* Strips are as short as gives a large device this many warps. Tall ones repeat less halo. */
#define STRIP_WARPS 4096
#define MIN_STRIP_ROWS 4
#define MAX_STRIP_ROWS 64

/* A download takes several times as long as the last launch, so a small head start hides the
 * rest. Below this size that saves less than another launch and copy cost.
 */
#define HEAD_FRACTION 8
#define HEAD_MIN_BYTES (8 << 20)

static Htj2kStripQueue *
finishing_queue(Htj2kStripJobs *jobs, Htj2kKernel kernel)
{
	return &jobs->queues[HTJ2K_N_LEVEL_QUEUES + kernel - HTJ2K_KERNEL_pixels_int16_1];
}

static Htj2kStripQueue *
level_queue(
	Htj2kStripJobs *jobs, const Htj2kRoute *route, const Htj2kTileComponent *component, int level)
{
	int row = HTJ2K_MAX_LEVELS - 1 - (component->levels - level);

	if (htj2k_route_fuses(route, component, level))
		return finishing_queue(jobs, route->finisher);
	return &jobs->queues[row * HTJ2K_N_KINDS + component->kind];
}

static Htj2kKernel
queue_kernel(int queue)
{
	if (queue < HTJ2K_N_LEVEL_QUEUES)
		return (Htj2kKernel) (HTJ2K_KERNEL_level_int16 + queue % HTJ2K_N_KINDS);
	return (Htj2kKernel) (HTJ2K_KERNEL_pixels_int16_1 + queue - HTJ2K_N_LEVEL_QUEUES);
}

/* What a job's strips cover. */
typedef struct {
	uint32_t across, rows;
} Extent;

static Extent
level_extent(Htj2kRect area)
{
	return (Extent){
		htj2k_count_units((uint32_t) (area.x1 - (area.x0 & ~1)), HTJ2K_LEVEL_STRIP_COLUMNS),
		(uint32_t) (area.y1 - (area.y0 & ~1)),
	};
}

static Extent
pack_extent(Htj2kRect pixels)
{
	return (Extent){
		htj2k_count_units((uint32_t) htj2k_rect_width(pixels), HTJ2K_PACK_STRIP_COLUMNS),
		(uint32_t) htj2k_rect_height(pixels),
	};
}

static void
count_set(Htj2kStripQueue *queue, Extent extent, uint32_t set_size)
{
	queue->n_expected++;
	queue->set_size = set_size;
	queue->lines += (uint64_t) extent.across * extent.rows;
}

void
htj2k_strip_jobs_count(Htj2kStripJobs *jobs, const Htj2kRoute *route)
{
	const Htj2kPlan *plan = route->plan;

	for (uint32_t i = 0; i < plan->n_components; i++) {
		const Htj2kTileComponent *component = &route->components[i];

		for (int level = 1; level <= component->levels; level++) {
			Htj2kRect area = htj2k_component_resolution(plan, component, level)->area;
			bool fused = htj2k_route_fuses(route, component, level);

			if (!htj2k_rect_is_empty(area) && (!fused || i == 0))
				count_set(level_queue(jobs, route, component, level), level_extent(area),
					fused ? plan->n_components : 1);
		}
		if (route->finisher == HTJ2K_KERNEL_pack && !htj2k_rect_is_empty(component->pixels))
			count_set(finishing_queue(jobs, HTJ2K_KERNEL_pack), pack_extent(component->pixels), 1);
	}
}

static void
place_queue(Htj2kStripQueue *queue, size_t job_bytes, Htj2kSpace *space)
{
	size_t n_sets = queue->n_expected;
	uint64_t rows = queue->lines * queue->set_size / STRIP_WARPS;

	queue->argument.jobs = htj2k_space_take(space, n_sets * queue->set_size * job_bytes);
	queue->argument.first_strips = htj2k_space_take(space, n_sets * sizeof(uint32_t));
	queue->argument.strip_rows = (uint32_t) CLAMP(rows, MIN_STRIP_ROWS, MAX_STRIP_ROWS) & ~1U;
}

void
htj2k_strip_jobs_place(Htj2kStripJobs *jobs, const Htj2kWork *works, size_t n_works)
{
	uint32_t n_finishers = 0;

	for (int i = 0; i < HTJ2K_N_QUEUES; i++)
		if (jobs->queues[i].n_expected) {
			bool packs = queue_kernel(i) == HTJ2K_KERNEL_pack;

			place_queue(&jobs->queues[i], packs ? sizeof(Htj2kPackJob) : sizeof(Htj2kLevelJob),
				&jobs->tables->space);
			jobs->n_launches++;
			n_finishers += i >= HTJ2K_N_LEVEL_QUEUES;
		}

	jobs->wants_head = n_works == 1 && n_finishers == 1 &&
		htj2k_rect_area(works->plan->area) * htj2k_plan_pixel_bytes(works->plan) >= HEAD_MIN_BYTES;
	jobs->n_launches += jobs->wants_head;
}

static void
begin_set(const Htj2kStripJobs *jobs, Htj2kStripQueue *queue, Extent extent)
{
	Htj2kStripLaunch *argument = &queue->argument;
	uint32_t *first_strips = htj2k_tables_at(jobs->tables, argument->first_strips);

	first_strips[argument->n_jobs++] = argument->end_strip;
	argument->end_strip += extent.across * htj2k_count_units(extent.rows, argument->strip_rows);
}

/* The plane again, with its origin at (x, y). */
static Htj2kPlane
plane_from(const Htj2kPlacement *placed, int64_t x, int64_t y)
{
	Htj2kPlane plane = placed->plane;

	plane.origin += (uint64_t) ((y - placed->y) * plane.stride) +
		(uint64_t) ((x - placed->x) * placed->sample_bytes);
	return plane;
}

static Htj2kPlacement
place_pixels(const Htj2kWork *work)
{
	Htj2kRect window = work->plan->area;
	uint32_t pixel_bytes = (uint32_t) htj2k_plan_pixel_bytes(work->plan);
	Htj2kPlane plane = { work->pixels, (uint32_t) htj2k_rect_width(window) * pixel_bytes, 0 };

	return (Htj2kPlacement){ plane, window.x0, window.y0, pixel_bytes };
}

static Htj2kBox
box_from(Htj2kRect rect, int64_t x, int64_t y)
{
	return (Htj2kBox){ (int32_t) (rect.x0 - x), (int32_t) (rect.y0 - y), (int32_t) (rect.x1 - x),
		(int32_t) (rect.y1 - y) };
}

static Htj2kSampleFormat
sample_format(const Htj2kPlan *plan, const Htj2kTileComponent *component)
{
	return (Htj2kSampleFormat){ component->depth, component->is_signed, component->transformed,
		(uint8_t) plan->packing.sample_bytes, (uint8_t) plan->packing.shift };
}

static Htj2kLevelJob
level_job(const Htj2kWork *work, const Htj2kRoute *route, const Htj2kTileComponent *component,
	int level, const Htj2kLayout *layout)
{
	const Htj2kResolution *resolution = htj2k_component_resolution(work->plan, component, level);
	Htj2kRect support = htj2k_rect_support(
		resolution->area, resolution->bounds, component->kind != HTJ2K_KIND_FLOAT);
	int64_t x = support.x0 & ~1, y = support.y0 & ~1;
	Htj2kPlacement output =
		htj2k_route_fuses(route, component, level) ? place_pixels(work) : layout->levels[level];
	Htj2kLevelJob job = {
		.bands[HTJ2K_LL] = plane_from(&layout->levels[level - 1], x / 2, y / 2),
		.output = plane_from(&output, x, y),
		.support = box_from(support, x, y),
		.area = box_from(resolution->area, x, y),
		.half_steps = htj2k_route_storage(route, component, level) == HTJ2K_STORE_HALF_STEPS,
		.format = sample_format(work->plan, component),
	};

	for (int band = HTJ2K_HL; band <= HTJ2K_HH; band++)
		job.bands[band] = plane_from(&layout->bands[3 * (level - 1) + band], x / 2, y / 2);
	return job;
}

static Htj2kPackJob
pack_job(const Htj2kWork *work, const Htj2kTileComponent *component, uint32_t index,
	const Htj2kLayout *layout)
{
	Htj2kRect pixels = component->pixels;
	Htj2kRect area = htj2k_component_resolution(work->plan, component, component->levels)->area;
	Htj2kPlacement output = place_pixels(work);

	output.plane.origin += (uint64_t) index * (uint64_t) work->plan->packing.sample_bytes;
	return (Htj2kPackJob){
		.input = plane_from(&layout->levels[component->levels], area.x0, area.y0),
		.output = plane_from(&output, pixels.x0, pixels.y0),
		.samples = box_from(area, pixels.x0 / component->repeat_x, pixels.y0 / component->repeat_y),
		.width = (uint32_t) htj2k_rect_width(pixels),
		.height = (uint32_t) htj2k_rect_height(pixels),
		.pixel_bytes = output.sample_bytes,
		.repeat_x = component->repeat_x,
		.repeat_y = component->repeat_y,
		.phase_x = (uint8_t) (pixels.x0 % component->repeat_x),
		.phase_y = (uint8_t) (pixels.y0 % component->repeat_y),
		.kind = component->kind,
		.channel = (uint8_t) (component->transformed ? index : 0),
		.format = sample_format(work->plan, component),
	};
}

/* Ends the head in the tile about to be added, if it can. All that lies above a row comes before
 * it only at the left of a row of tiles, or anywhere in a tile as wide as the window.
 */
static void
consider_head(
	Htj2kStripJobs *jobs, const Htj2kStripQueue *queue, const Htj2kWork *work, Htj2kRect pixels)
{
	Htj2kRect window = work->plan->area;
	int64_t wanted = window.y0 + htj2k_ceil_div(htj2k_rect_height(window), HEAD_FRACTION);
	int64_t top = pixels.y0 & ~1, strip_rows = queue->argument.strip_rows;
	int64_t down =
		pixels.x1 == window.x1 ? htj2k_ceil_div(htj2k_max(wanted - top, 0), strip_rows) : 0;
	int64_t row = htj2k_max(top + down * strip_rows, pixels.y0);

	if (pixels.x0 == window.x0 && row >= wanted && row < pixels.y1) {
		jobs->wants_head = false;
		jobs->head_strips =
			queue->argument.end_strip + (uint32_t) down * level_extent(pixels).across;
		jobs->head_bytes = (size_t) (row - window.y0) * place_pixels(work).plane.stride;
	}
}

void
htj2k_strip_jobs_add(Htj2kStripJobs *jobs, const Htj2kWork *work, const Htj2kRoute *route,
	uint32_t index, const Htj2kLayout *layout)
{
	const Htj2kTileComponent *component = &route->components[index];

	for (int level = 1; level <= component->levels; level++) {
		Htj2kRect area = htj2k_component_resolution(work->plan, component, level)->area;
		Htj2kStripQueue *queue = level_queue(jobs, route, component, level);
		bool fused = htj2k_route_fuses(route, component, level);
		uint32_t member = fused ? index : 0;

		if (htj2k_rect_is_empty(area))
			continue;
		if (member == 0 && fused && jobs->wants_head)
			consider_head(jobs, queue, work, area);
		if (member == 0)
			begin_set(jobs, queue, level_extent(area));

		Htj2kLevelJob *all = htj2k_tables_at(jobs->tables, queue->argument.jobs);
		all[(queue->argument.n_jobs - 1) * queue->set_size + member] =
			level_job(work, route, component, level, layout);
	}

	if (route->finisher == HTJ2K_KERNEL_pack && !htj2k_rect_is_empty(component->pixels)) {
		Htj2kStripQueue *queue = finishing_queue(jobs, HTJ2K_KERNEL_pack);
		Htj2kPackJob *all = htj2k_tables_at(jobs->tables, queue->argument.jobs);

		all[queue->argument.n_jobs] = pack_job(work, component, index, layout);
		begin_set(jobs, queue, pack_extent(component->pixels));
	}
}

static Htj2kLaunch *
launch_strips(Htj2kBatch *batch, Htj2kKernel kernel, const Htj2kStripLaunch *argument)
{
	return htj2k_batch_add_launch(batch, kernel, HTJ2K_STAGE_WAVELET,
		argument->end_strip - argument->first_strip, argument, sizeof *argument);
}

void
htj2k_strip_jobs_launch(const Htj2kStripJobs *jobs, Htj2kBatch *batch)
{
	for (int i = 0; i < HTJ2K_N_QUEUES; i++) {
		if (!jobs->queues[i].n_expected)
			continue;

		Htj2kStripLaunch rest = jobs->queues[i].argument, head = rest;
		if (i >= HTJ2K_N_LEVEL_QUEUES && jobs->head_strips) {
			rest.first_strip = head.end_strip = jobs->head_strips;
			launch_strips(batch, queue_kernel(i), &head)->pixel_bytes_done = jobs->head_bytes;
		}
		launch_strips(batch, queue_kernel(i), &rest);
	}
}
