/* Cuts a plan's output into cells and shares them among threads. See cpu_window.h. */
#include <string.h>

#include "loader/counters.h"
#include "loader/fallback/buffers.h"
#include "loader/fallback/cpu_window.h"
#include "loader/fallback/workers.h"

/* The smallest cell is one patch of each band of the last level. Larger ones spend less on margins
 * and fill their batches of blocks better, but every thread should get several.
 */
#define LEAST_CELL_WIDTH_LOG2 10
#define LEAST_CELL_HEIGHT_LOG2 7
#define MOST_CELL_HEIGHT_LOG2 10
#define MOST_CELL_SAMPLES (3 << 18)
#define CELLS_PER_THREAD 8

/* Cells begin this far before the grid, so that the filter's margins in the last two levels reach
 * back into patches that are already decoded, not forward into ones whose turn has yet to come.
 */
#define CELL_LEAD 12

/* The cells of small tiles are taken several at a turn, so that their blocks fill batches. */
#define TURN_SAMPLES (1 << 17)
#define MOST_TURN_CELLS 8
#define LEAST_TURNS_PER_THREAD 4

/* With fewer cells for each, threads finish sooner if they all take from one share. */
#define LEAST_SHARE 4

/* Each share keeps rows of patches alive across the window, at its top and where it has got to. */
#define MOST_SHARES 2

/* Waking a thread for less work than this costs more than it saves. */
#define SAMPLES_PER_THREAD 65536

typedef struct {
	Htj2kRect pixels; /* To which any of its components supplies a sample */
	int cell_width_log2, cell_height_log2;
	size_t columns, rows, first_cell;
} Tile;

typedef struct {
	uint32_t tile;
	Htj2kRect pixels;
	bool alone;
} Cell;

typedef struct {
	Cell cells[MOST_TURN_CELLS];
	size_t n_cells;
} Turn;

/* Neighbouring cells use the same patches, which are slow to read from another core's cache. */
typedef struct {
	_Alignas(64) atomic_size_t next_cell;
	size_t end_cell;
} Share;

typedef struct {
	Share shares[MOST_SHARES];
	Htj2kWindow window;
	Tile *tiles;
	size_t n_cells, cells_per_turn;
	Htj2kWorker *workers;
	size_t n_workers, n_shares;
} Schedule;

static size_t
cells_spanned(int64_t start, int64_t end, int size_log2)
{
	if (end - start <= (int64_t) 1 << size_log2)
		return start < end;
	return (size_t) (htj2k_ceil_shift(end, size_log2) - (start >> size_log2));
}

static int64_t
cell_edge(int64_t start, int64_t end, int size_log2, size_t index, size_t count)
{
	if (index == count)
		return end;
	return MAX(start, (((start >> size_log2) + (int64_t) index) << size_log2) - CELL_LEAD);
}

/* May be empty. */
static Htj2kRect
cell_at(const Tile *tile, size_t column, size_t row)
{
	Htj2kRect all = tile->pixels;

	return (Htj2kRect){ cell_edge(all.x0, all.x1, tile->cell_width_log2, column, tile->columns),
		cell_edge(all.y0, all.y1, tile->cell_height_log2, row, tile->rows),
		cell_edge(all.x0, all.x1, tile->cell_width_log2, column + 1, tile->columns),
		cell_edge(all.y0, all.y1, tile->cell_height_log2, row + 1, tile->rows) };
}

static Htj2kRect
pixels_of_tile(const Htj2kTileComponent *components, uint32_t n_components)
{
	Htj2kRect all = { 0 };

	for (uint32_t c = 0; c < n_components; c++)
		all = htj2k_rect_enclose(all, components[c].pixels);
	return all;
}

static void
announce_cells(Schedule *schedule, const Tile *tile, const Htj2kTileComponent *component)
{
	Htj2kWindow *window = &schedule->window;
	Htj2kRect all = tile->pixels;
	Htj2kNeeds needs;

	for (size_t column = 0; column < tile->columns; column++) {
		Htj2kRect cell = cell_at(tile, column, 0);

		htj2k_needs_of_pixels(
			&needs, window->plan, component, (Htj2kRect){ cell.x0, all.y0, cell.x1, all.y1 });
		htj2k_patches_expect(window, &needs, true);
	}
	for (size_t row = 0; row < tile->rows; row++) {
		Htj2kRect cell = cell_at(tile, 0, row);

		htj2k_needs_of_pixels(
			&needs, window->plan, component, (Htj2kRect){ all.x0, cell.y0, all.x1, cell.y1 });
		htj2k_patches_expect(window, &needs, false);
	}
}

static int64_t
count_samples(const Htj2kPlan *plan)
{
	return htj2k_rect_area(plan->area) * plan->n_components;
}

static Tile
shape_cells(Htj2kRect pixels, uint32_t n_components, int64_t wanted_samples)
{
	int width_log2 = LEAST_CELL_WIDTH_LOG2, height_log2 = LEAST_CELL_HEIGHT_LOG2;

	if ((int64_t) n_components << (width_log2 + 1 + height_log2) <= wanted_samples)
		width_log2++;

	int64_t row_samples = MIN(htj2k_rect_width(pixels), 1 << width_log2) * n_components;

	while (
		height_log2 < MOST_CELL_HEIGHT_LOG2 && row_samples << (height_log2 + 1) <= wanted_samples)
		height_log2++;
	return (Tile){ .pixels = pixels,
		.cell_width_log2 = width_log2,
		.cell_height_log2 = height_log2,
		.columns = cells_spanned(pixels.x0, pixels.x1, width_log2),
		.rows = cells_spanned(pixels.y0, pixels.y1, height_log2) };
}

static gboolean
cut_into_cells(Schedule *schedule, GError **error)
{
	const Htj2kPlan *plan = schedule->window.plan;
	int threads = schedule->window.request->threads;
	int64_t wanted_samples = threads > 1
		? MIN(count_samples(plan) / threads / CELLS_PER_THREAD, MOST_CELL_SAMPLES)
		: MOST_CELL_SAMPLES;

	if (!(schedule->tiles = htj2k_allocate(plan->n_tiles, sizeof(Tile), error)))
		return FALSE;

	for (size_t i = 0; i < plan->n_tiles; i++) {
		const Htj2kTileComponent *components = &plan->components[i * plan->n_components];
		Tile *tile = &schedule->tiles[i];

		*tile = shape_cells(
			pixels_of_tile(components, plan->n_components), plan->n_components, wanted_samples);
		tile->first_cell = schedule->n_cells;
		schedule->n_cells += tile->columns * tile->rows;
		for (uint32_t c = 0; c < plan->n_components && tile->columns * tile->rows > 1; c++)
			announce_cells(schedule, tile, &components[c]);
	}
	return TRUE;
}

static Cell
find_cell(const Schedule *schedule, size_t index)
{
	const Tile *tile = schedule->tiles;

	/* The last tile that begins no later; those before it may have no cells. */
	for (size_t count = schedule->window.plan->n_tiles; count > 1; count -= count / 2)
		if (tile[count / 2].first_cell <= index)
			tile += count / 2;
	index -= tile->first_cell;
	return (Cell){ (uint32_t) (tile - schedule->tiles),
		cell_at(tile, index % tile->columns, index / tile->columns),
		schedule->n_workers == 1 || tile->columns * tile->rows == 1 };
}

/* Takes the next cells of `*share`. Once that has none left, it moves on to another. */
static bool
take_turn(Schedule *schedule, size_t *share, Turn *turn)
{
	for (size_t tried = 0; tried < schedule->n_shares && !schedule->window.failed; tried++) {
		Share *from = &schedule->shares[*share];
		size_t first = atomic_fetch_add(&from->next_cell, schedule->cells_per_turn);

		if (first < from->end_cell) {
			turn->n_cells = MIN(schedule->cells_per_turn, from->end_cell - first);
			for (size_t i = 0; i < turn->n_cells; i++)
				turn->cells[i] = find_cell(schedule, first + i);
			return true;
		}
		*share = (*share + 1) % schedule->n_shares;
	}
	return false;
}

/* Does a turn's first blocks early, and says whether it could go on without waiting. */
static bool
prepare_turn(Htj2kWorker *worker, const Turn *turn)
{
	const Cell *end = turn->cells + turn->n_cells;

	for (const Cell *cell = turn->cells; cell < end; cell++)
		htj2k_cell_claim(worker, cell->tile, cell->pixels);
	htj2k_blocks_flush(worker);

	for (const Cell *cell = turn->cells; cell < end; cell++)
		if (!cell->alone && !htj2k_cell_is_ready(worker->window, cell->tile, cell->pixels))
			return false;
	return true;
}

static void
work(void *data, size_t index)
{
	Schedule *schedule = data;
	Htj2kWorker *worker = &schedule->workers[index];
	size_t share = index % schedule->n_shares;
	Turn turns[2];

	for (bool more = take_turn(schedule, &share, turns), odd = false; more; odd = !odd) {
		Turn *turn = &turns[odd], *next = &turns[!odd];
		bool held_up = !prepare_turn(worker, turn);

		/* Rather than wait for another thread's patches, start on those of the next turn. */
		if (held_up && (more = take_turn(schedule, &share, next)))
			prepare_turn(worker, next);
		for (const Cell *cell = turn->cells; cell < turn->cells + turn->n_cells; cell++)
			htj2k_cell_decode(worker, cell->tile, cell->pixels, cell->alone);
		if (!held_up)
			more = take_turn(schedule, &share, next);
	}
}

static size_t
count_cells_per_turn(const Schedule *schedule)
{
	size_t samples = (size_t) count_samples(schedule->window.plan);
	size_t fitting = TURN_SAMPLES * schedule->n_cells / MAX(samples, 1);
	size_t fair = schedule->n_cells /
		(schedule->n_workers > 1 ? LEAST_TURNS_PER_THREAD * schedule->n_workers : 1);

	return CLAMP(MIN(fitting, fair), 1, MOST_TURN_CELLS);
}

static size_t
count_threads(const Schedule *schedule)
{
	size_t samples = (size_t) count_samples(schedule->window.plan);
	size_t useful = MIN(schedule->n_cells, samples / SAMPLES_PER_THREAD);

	return MAX(MIN(useful, (size_t) schedule->window.request->threads), 1);
}

static void
dismiss(Htj2kWorker *worker)
{
	htj2k_count(HTJ2K_COUNT_CPU_BLOCKS, worker->blocks_decoded);
	htj2k_arena_clear(&worker->arena);
	htj2k_buffer_give_back(worker->block_scratch.bytes);
	htj2k_buffer_give_back(worker->row_scratch.bytes);
	htj2k_buffer_give_back(worker->cell_scratch.bytes);
	htj2k_buffer_give_back(worker->coded_bytes.bytes);
	htj2k_gather_clear(&worker->gather);
}

static gboolean
run_cells(Schedule *schedule, GError **error)
{
	size_t threads = schedule->n_workers = count_threads(schedule);

	schedule->cells_per_turn = count_cells_per_turn(schedule);
	if (!(schedule->workers = htj2k_buffer_take(threads * sizeof(Htj2kWorker), error)))
		return FALSE;

	size_t n_shares = schedule->n_cells >= LEAST_SHARE * threads ? MIN(threads, MOST_SHARES) : 1;

	schedule->n_shares = n_shares;
	for (size_t i = 0; i < n_shares; i++)
		schedule->shares[i] =
			(Share){ schedule->n_cells * i / n_shares, schedule->n_cells * (i + 1) / n_shares };
	for (size_t i = 0; i < threads; i++)
		schedule->workers[i] = (Htj2kWorker){ .window = &schedule->window };

	htj2k_workers_run((int) threads, threads, work, schedule);
	for (size_t i = 0; i < threads; i++)
		dismiss(&schedule->workers[i]);
	htj2k_buffer_give_back(schedule->workers);
	if (schedule->window.failed)
		g_propagate_error(error, schedule->window.error);
	return !schedule->window.failed;
}

gboolean
htj2k_schedule_run(const Htj2kRequest *request, const Htj2kPlan *plan, uint8_t *pixels,
	size_t stride, GError **damage, GError **error)
{
	Schedule schedule = { .window = { .request = request,
							  .plan = plan,
							  .kernels = htj2k_cpu_kernels(),
							  .pixels = pixels,
							  .stride = stride,
							  .lock = PTHREAD_MUTEX_INITIALIZER,
							  .patch_ready = PTHREAD_COND_INITIALIZER,
							  .verdict = { HTJ2K_STATUS_OK, 0 } } };
	Htj2kWindow *window = &schedule.window;
	gboolean decoded = htj2k_patches_lay_out(window, error) && cut_into_cells(&schedule, error) &&
		run_cells(&schedule, error);

	g_free(schedule.tiles);
	g_free(window->patches);
	htj2k_buffer_give_back(window->grids);
	pthread_cond_destroy(&window->patch_ready);
	pthread_mutex_destroy(&window->lock);
	return decoded && htj2k_plan_judge(plan, &request->view, window->verdict, damage, error);
}
