/* The jobs and launches of synthesis and packing. Levels are lined up from the last, so that one
 * launch serves every tile, component and work.
 */
#include "cuda_runtime/batch_builder.h"

/* Strips are as short as gives a large device this many warps. Tall ones repeat less halo. */
#define STRIP_WARPS 4096
#define MIN_STRIP_ROWS 4

/* A download takes several times as long as the last launch, so a small head start hides the
 * rest. Below this size that saves less than another launch and copy cost.
 */
#define HEAD_FRACTION 8
#define HEAD_MIN_BYTES (8 << 20)

static Htj2kKernel
queue_kernel(int queue)
{
	if (queue < HTJ2K_N_LEVEL_QUEUES)
		return (Htj2kKernel) (HTJ2K_KERNEL_level_int16 + queue % HTJ2K_N_KINDS);
	return (Htj2kKernel) (HTJ2K_KERNEL_pixels_int16_1 +
		(queue - HTJ2K_N_LEVEL_QUEUES) % HTJ2K_N_FINISHERS);
}

/* One job of a tile-component. */
typedef struct {
	int queue, level;
	Htj2kRect area;
	uint32_t set_size; /* Of the jobs that share its strips */
	uint32_t across, rows; /* What those cover */
} Step;

static Step
make_step(int queue, int level, Htj2kRect area, uint32_t set_size)
{
	bool packs = queue_kernel(queue) == HTJ2K_KERNEL_pack;
	int64_t left = packs ? area.x0 : area.x0 & ~1, top = packs ? area.y0 : area.y0 & ~1;
	uint32_t width = (uint32_t) (area.x1 - left);

	return (Step){ queue, level, area, set_size,
		packs ? htj2k_count_units(width, HTJ2K_PACK_STRIP_COLUMNS)
			  : htj2k_count_units(width, HTJ2K_LEVEL_STRIP_COLUMNS),
		(uint32_t) (area.y1 - top) };
}

#define MAX_STEPS (HTJ2K_MAX_LEVELS + HTJ2K_N_PARTS)

/* Returns how many there are. */
static int
list_steps(Step *steps, const Htj2kStripJobs *jobs, const Htj2kRoute *route, uint32_t index)
{
	const Htj2kTileComponent *component = &route->components[index];
	int n_steps = 0;

	for (int level = 1; level <= component->levels; level++) {
		Htj2kRect area = htj2k_component_resolution(route->plan, component, level)->area;
		int row = HTJ2K_MAX_LEVELS - 1 - (component->levels - level);

		if (!htj2k_route_fuses(route, component, level) && !htj2k_rect_is_empty(area))
			steps[n_steps++] = make_step(row * HTJ2K_N_KINDS + component->kind, level, area, 1);
	}

	Htj2kRect parts[HTJ2K_N_PARTS] = { component->pixels, component->pixels };
	int queue = HTJ2K_N_LEVEL_QUEUES + (int) (route->finisher - HTJ2K_KERNEL_pixels_int16_1);
	uint32_t set_size = route->finisher == HTJ2K_KERNEL_pack ? 1 : route->plan->n_components;

	parts[0].y1 = htj2k_min(parts[0].y1, jobs->head_end);
	parts[1].y0 = htj2k_max(parts[1].y0, jobs->head_end);
	for (int i = 0; i < HTJ2K_N_PARTS; i++, queue += HTJ2K_N_FINISHERS)
		if (!htj2k_rect_is_empty(parts[i]))
			steps[n_steps++] = make_step(queue, component->levels, parts[i], set_size);
	return n_steps;
}

static void
count_plan(Htj2kStripJobs *jobs, const Htj2kPlan *plan)
{
	Step steps[MAX_STEPS];

	for (uint32_t tile = 0; tile < plan->n_tiles; tile++) {
		Htj2kRoute route = htj2k_route(plan, tile);

		for (uint32_t index = 0; index < plan->n_components; index++)
			for (int i = list_steps(steps, jobs, &route, index) - 1; i >= 0; i--) {
				Htj2kStripQueue *queue = &jobs->queues[steps[i].queue];

				queue->n_expected++;
				queue->lines += (uint64_t) steps[i].across * steps[i].rows;
			}
	}
}

static void
choose_head(Htj2kStripJobs *jobs, const Htj2kPlan *plan)
{
	size_t row_bytes = (size_t) htj2k_rect_width(plan->area) * htj2k_plan_pixel_bytes(plan);
	size_t rows = (size_t) htj2k_rect_height(plan->area);

	if (rows * row_bytes >= HEAD_MIN_BYTES) {
		jobs->head_end = plan->area.y0 + (int64_t) (rows / HEAD_FRACTION);
		jobs->head_bytes = rows / HEAD_FRACTION * row_bytes;
	}
}

void
htj2k_strip_jobs_place(Htj2kStripJobs *jobs, const Htj2kWork *works, size_t n_works)
{
	Htj2kSpace *space = &jobs->tables->space;

	if (n_works == 1)
		choose_head(jobs, works->plan);
	for (size_t i = 0; i < n_works; i++)
		count_plan(jobs, works[i].plan);

	for (int i = 0; i < HTJ2K_N_QUEUES; i++) {
		Htj2kStripQueue *queue = &jobs->queues[i];
		size_t job_bytes =
			queue_kernel(i) == HTJ2K_KERNEL_pack ? sizeof(Htj2kPackJob) : sizeof(Htj2kLevelJob);
		uint64_t rows = CLAMP(queue->lines / STRIP_WARPS, MIN_STRIP_ROWS, HTJ2K_MAX_STRIP_ROWS);

		queue->argument.jobs = htj2k_space_take(space, queue->n_expected * job_bytes);
		queue->argument.first_strips =
			htj2k_space_take(space, queue->n_expected * sizeof(uint32_t));
		queue->argument.strip_rows = (uint32_t) rows & ~1U;
		jobs->n_launches += queue->n_expected > 0;
	}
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
	const Step *step, const Htj2kLayout *layout)
{
	int level = step->level;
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
		.area = box_from(step->area, x, y),
		.half_steps = htj2k_route_storage(route, component, level) == HTJ2K_STORE_HALF_STEPS,
		.format = sample_format(work->plan, component),
	};

	for (int band = HTJ2K_HL; band <= HTJ2K_HH; band++)
		job.bands[band] = plane_from(&layout->bands[3 * (level - 1) + band], x / 2, y / 2);
	return job;
}

static Htj2kPackJob
pack_job(const Htj2kWork *work, const Htj2kTileComponent *component, uint32_t index,
	Htj2kRect pixels, const Htj2kLayout *layout)
{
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

void
htj2k_strip_jobs_add(Htj2kStripJobs *jobs, const Htj2kWork *work, const Htj2kRoute *route,
	uint32_t index, const Htj2kLayout *layout)
{
	const Htj2kTileComponent *component = &route->components[index];
	Step steps[MAX_STEPS];
	int n_steps = list_steps(steps, jobs, route, index);

	for (const Step *step = steps; step < steps + n_steps; step++) {
		Htj2kStripLaunch *argument = &jobs->queues[step->queue].argument;
		uint32_t *first_strips = htj2k_tables_at(jobs->tables, argument->first_strips);
		void *all = htj2k_tables_at(jobs->tables, argument->jobs);
		uint32_t member = step->set_size > 1 ? index : 0;

		if (member == 0) {
			first_strips[argument->n_jobs++] = argument->n_strips;
			argument->n_strips +=
				step->across * htj2k_count_units(step->rows, argument->strip_rows);
		}

		size_t slot = (size_t) (argument->n_jobs - 1) * step->set_size + member;
		if (queue_kernel(step->queue) == HTJ2K_KERNEL_pack)
			((Htj2kPackJob *) all)[slot] = pack_job(work, component, index, step->area, layout);
		else
			((Htj2kLevelJob *) all)[slot] = level_job(work, route, component, step, layout);
	}
}

void
htj2k_strip_jobs_launch(const Htj2kStripJobs *jobs, Htj2kBatch *batch)
{
	for (int i = 0; i < HTJ2K_N_QUEUES; i++) {
		const Htj2kStripLaunch *argument = &jobs->queues[i].argument;

		if (i == HTJ2K_N_QUEUES - HTJ2K_N_FINISHERS && jobs->head_bytes)
			batch->launches[batch->n_launches - 1].pixel_bytes_done = jobs->head_bytes;
		if (argument->n_strips)
			htj2k_batch_add_launch(batch, queue_kernel(i), HTJ2K_STAGE_WAVELET, argument->n_strips,
				argument, sizeof *argument);
	}
}
