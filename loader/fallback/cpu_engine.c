/* The CPU engine. A window has one plan, whose cells the threads share, unless it has many tiles.
 * Each thread then plans and decodes runs of them by itself, so that planning is shared too.
 */
#include "loader/counters.h"
#include "loader/fallback/buffers.h"
#include "loader/fallback/carry.h"
#include "loader/fallback/cpu_window.h"
#include "loader/fallback/workers.h"

#define SMALL_TILE_SAMPLES (1 << 20)
#define RUN_SAMPLES (1 << 17)
#define RUNS_PER_THREAD 2
#define LARGE_TILES_PER_THREAD 4

typedef struct {
	const Htj2kRequest *request;
	const Htj2kImage *image;
	uint8_t *pixels;
	Htj2kRect tiles; /* The columns and rows that the window touches */
	int64_t run_length, runs_across;
	atomic_bool failed;
} Runs;

/* Otherwise some pixels would show samples of two tiles, and both runs would decode them. */
static bool
tiles_end_on_whole_samples(const Htj2kImage *image, int page)
{
	for (uint32_t i = 0; i < image->n_components; i++) {
		const Htj2kComponent *c = &image->components[i];
		int64_t step_x = (int64_t) c->dx << page, step_y = (int64_t) c->dy << page;

		if ((c->dx > image->finest_dx && (image->tile_x0 % step_x || image->tile_width % step_x)) ||
			(c->dy > image->finest_dy && (image->tile_y0 % step_y || image->tile_height % step_y)))
			return false;
	}
	return true;
}

/* Returns how many runs there are, or 0 if one plan is better. */
static size_t
cut_into_runs(Runs *runs)
{
	const Htj2kImage *image = runs->image;
	Htj2kRect area = runs->request->area;
	int page = runs->request->view.page;
	int64_t width = htj2k_ceil_div(image->tile_width, (int64_t) image->finest_dx << page);
	int64_t height = htj2k_ceil_div(image->tile_height, (int64_t) image->finest_dy << page);
	double tile_samples = (double) width * (double) height * image->n_components;
	bool is_small = tile_samples <= SMALL_TILE_SAMPLES;

	/* The tile cache keeps only the last plan's tiles, so each window would parse these afresh. */
	int64_t most_windows = is_small ? 2 : 1;

	if (width > most_windows * htj2k_rect_width(area) ||
		height > most_windows * htj2k_rect_height(area) || !tiles_end_on_whole_samples(image, page))
		return 0;

	runs->tiles = htj2k_image_tiles_holding(image, area, image->finest_dx, image->finest_dy, page);
	runs->runs_across = htj2k_ceil_div(
		htj2k_rect_width(runs->tiles), MAX((int64_t) (RUN_SAMPLES / tile_samples), 1));
	runs->run_length = htj2k_ceil_div(htj2k_rect_width(runs->tiles), runs->runs_across);

	int64_t count = runs->runs_across * htj2k_rect_height(runs->tiles);
	bool is_worth_sharing = htj2k_rect_area(area) * image->n_components >= RUN_SAMPLES;
	int64_t enough =
		(int64_t) runs->request->threads * (is_small ? RUNS_PER_THREAD : LARGE_TILES_PER_THREAD);

	return is_worth_sharing && count >= enough ? count : 0;
}

/* May be empty, on a page so small that some tiles have no pixel. */
static Htj2kRect
area_of_run(const Runs *runs, int64_t index)
{
	const Htj2kImage *image = runs->image;
	int64_t column = runs->tiles.x0 + index % runs->runs_across * runs->run_length;
	int64_t x = image->tile_x0 + column * image->tile_width;
	int64_t y = image->tile_y0 + (runs->tiles.y0 + index / runs->runs_across) * image->tile_height;
	Htj2kRect tiles = { x, y, x + runs->run_length * image->tile_width, y + image->tile_height };

	return htj2k_rect_intersect(
		htj2k_image_to_page(image, tiles, runs->request->view.page), runs->request->area);
}

/* Decodes a part of a window whose pixels begin at `pixels`. */
static gboolean
decode_part(
	const Htj2kRequest *request, Htj2kRect part, uint8_t *pixels, GError **damage, GError **error)
{
	g_autoptr(Htj2kPlan) plan = htj2k_plan_new_on_threads(
		request->codestream, &request->view, part, request->threads, damage, error);

	if (!plan)
		return FALSE;

	size_t pixel_bytes = htj2k_plan_pixel_bytes(plan);
	size_t stride = htj2k_rect_width(request->area) * pixel_bytes;
	uint64_t start = htj2k_timer_start();

	pixels += (part.y0 - request->area.y0) * stride + (part.x0 - request->area.x0) * pixel_bytes;

	gboolean decoded = htj2k_schedule_run(request, plan, pixels, stride, damage, error);

	htj2k_timer_stop(HTJ2K_COUNT_CPU_DECODE_NS, start);
	return decoded;
}

static void
decode_run(void *data, size_t index)
{
	Runs *runs = data;
	Htj2kRect area = area_of_run(runs, (int64_t) index);
	Htj2kRequest request = *runs->request;
	g_autoptr(GError) error = NULL;

	request.threads = 1;
	request.view.salvage = false;
	if (!runs->failed && !htj2k_rect_is_empty(area) &&
		!decode_part(&request, area, runs->pixels, NULL, &error))
		runs->failed = true;
}

/* If anything goes wrong, one plan of the whole window is left to say what came first. */
static bool
decode_in_runs(const Htj2kRequest *request, uint8_t *pixels)
{
	Runs runs = {
		.request = request, .image = htj2k_codestream_image(request->codestream), .pixels = pixels
	};
	size_t count = cut_into_runs(&runs);

	if (count > 0)
		htj2k_workers_run(request->threads, count, decode_run, &runs);
	return count > 0 && !runs.failed;
}

gboolean
htj2k_cpu_decode(const Htj2kRequest *request, Htj2kPixels *pixels, GError **error)
{
	if (!htj2k_pixels_allocate(pixels, request, error))
		return FALSE;
	if (request->carry)
		htj2k_carry_begin_window(request->carry);
	htj2k_count(HTJ2K_COUNT_CPU_WINDOWS, 1);
	return decode_in_runs(request, pixels->data) ||
		decode_part(request, request->area, pixels->data, &pixels->damage, error);
}
