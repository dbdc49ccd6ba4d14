/* Which thread decodes a patch, and how long it lives. */
#include <sched.h>
#include <string.h>

#include "loader/fallback/buffers.h"
#include "loader/fallback/cpu_window.h"

/* A patch is 512 by 64, which is one cell's share of a band of the last level, unless a block is
 * wider or taller than that.
 */
#define PATCH_AREA_LOG2 15
#define PATCH_HEIGHT_LOG2 6
#define TALLEST_BLOCK_LOG2 10

/* A patch takes some tens of microseconds to decode, so polling usually beats sleeping. */
#define POLLS 200

/* The columns and rows of a grid, counted from its first, that an area touches. */
static Htj2kRect
patches_under(const Htj2kPatchGrid *grid, Htj2kRect area)
{
	if (htj2k_rect_is_empty(area))
		return (Htj2kRect){ 0 };
	return (Htj2kRect){ (area.x0 >> grid->width_log2) - grid->first_column,
		(area.y0 >> grid->height_log2) - grid->first_row,
		htj2k_ceil_shift(area.x1, grid->width_log2) - grid->first_column,
		htj2k_ceil_shift(area.y1, grid->height_log2) - grid->first_row };
}

static Htj2kPatch *
patch_at(const Htj2kPatchGrid *grid, int64_t column, int64_t row)
{
	return &grid->patches[row * grid->columns + column];
}

static Htj2kPatchGrid *
grid_of(const Htj2kWindow *window, const Htj2kNeeds *needs, int band)
{
	return &window->grids[needs->component->first_band + band];
}

/* The patches that hold what is needed of a band. */
HTJ2K_INLINE Htj2kRect
patches_needed(const Htj2kPatchGrid *grid, const Htj2kNeeds *needs, int band)
{
	return grid->patches ? patches_under(grid, htj2k_needs_band(needs, band)) : (Htj2kRect){ 0 };
}

static size_t
shape_grid(Htj2kPatchGrid *grid, const Htj2kBand *band)
{
	int height_log2 = MAX(band->block_height_log2, PATCH_HEIGHT_LOG2);

	grid->width_log2 = MAX(band->block_width_log2, PATCH_AREA_LOG2 - height_log2);
	grid->height_log2 = PATCH_AREA_LOG2 - grid->width_log2;
	grid->first_column = band->cover.x0 >> grid->width_log2;
	grid->first_row = band->cover.y0 >> grid->height_log2;
	grid->interior = grid->unshared = band->cover;

	Htj2kRect all = patches_under(grid, band->cover);

	grid->columns = (uint32_t) all.x1;
	grid->rows = (uint32_t) all.y1;
	return (size_t) htj2k_rect_area(all);
}

/* The samples of everything that lies beyond one side of the window. */
static Htj2kRect
samples_beyond(const Htj2kPlan *plan, const Htj2kTileComponent *component, unsigned side)
{
	Htj2kRect beyond = plan->resolutions[component->first_resolution + component->levels].bounds;

	if (side == HTJ2K_SIDE_TOP)
		beyond.y1 = MIN(beyond.y1, htj2k_ceil_div(plan->area.y0, component->repeat_y));
	else if (side == HTJ2K_SIDE_BOTTOM)
		beyond.y0 = MAX(beyond.y0, plan->area.y1 / component->repeat_y);
	else if (side == HTJ2K_SIDE_LEFT)
		beyond.x1 = MIN(beyond.x1, htj2k_ceil_div(plan->area.x0, component->repeat_x));
	else
		beyond.x0 = MAX(beyond.x0, plan->area.x1 / component->repeat_x);
	return beyond;
}

static void
exclude(Htj2kRect *own, Htj2kRect shared, unsigned side)
{
	if (side == HTJ2K_SIDE_TOP)
		own->y0 = shared.y1;
	else if (side == HTJ2K_SIDE_BOTTOM)
		own->y1 = shared.y0;
	else if (side == HTJ2K_SIDE_LEFT)
		own->x0 = shared.x1;
	else
		own->x1 = shared.x0;
}

static void
share_with_side(Htj2kWindow *window, const Htj2kTileComponent *component, unsigned side)
{
	Htj2kRect beyond = samples_beyond(window->plan, component, side);
	Htj2kNeeds needs;

	if (htj2k_rect_is_empty(beyond))
		return;

	htj2k_needs_of_samples(&needs, window->plan, component, beyond);
	for (int band = 0; band < htj2k_needs_n_bands(&needs); band++) {
		Htj2kPatchGrid *grid = grid_of(window, &needs, band);
		Htj2kRect shared = htj2k_needs_band(&needs, band);

		if (!grid->patches || htj2k_rect_is_empty(shared))
			continue;
		exclude(&grid->interior, shared, side);
		if (window->request->next_sides & side)
			exclude(&grid->unshared, shared, side);
	}
}

gboolean
htj2k_patches_lay_out(Htj2kWindow *window, GError **error)
{
	const Htj2kPlan *plan = window->plan;
	size_t n_patches = 0;

	if (!(window->grids = htj2k_buffer_take(plan->n_bands * sizeof(Htj2kPatchGrid), error)))
		return FALSE;
	for (uint32_t i = 0; i < plan->n_bands; i++)
		if (plan->bands[i].has_data)
			n_patches += shape_grid(&window->grids[i], &plan->bands[i]);

	Htj2kPatch *patches = window->patches = htj2k_allocate(n_patches, sizeof(Htj2kPatch), error);

	if (!patches)
		return FALSE;
	for (uint32_t i = 0; i < plan->n_bands; i++) {
		Htj2kPatchGrid *grid = &window->grids[i];

		grid->patches = plan->bands[i].has_data ? patches : NULL;
		if (grid->patches)
			patches += (size_t) grid->columns * grid->rows;
	}

	for (unsigned side = HTJ2K_SIDE_TOP; side <= HTJ2K_SIDE_RIGHT; side <<= 1)
		if (window->request->carry)
			for (size_t i = 0; i < (size_t) plan->n_tiles * plan->n_components; i++)
				share_with_side(window, &plan->components[i], side);
	return TRUE;
}

void
htj2k_patches_expect(Htj2kWindow *window, const Htj2kNeeds *needs, bool is_column)
{
	for (int band = 0; band < htj2k_needs_n_bands(needs); band++) {
		const Htj2kPatchGrid *grid = grid_of(window, needs, band);
		Htj2kRect span = patches_needed(grid, needs, band);

		for (int64_t x = span.x0; x < span.x1 && is_column; x++)
			patch_at(grid, x, 0)->cell_columns++;
		for (int64_t y = span.y0; y < span.y1 && !is_column; y++)
			patch_at(grid, 0, y)->cell_rows++;
	}
}

void
htj2k_patch_progress(Htj2kWindow *window, Htj2kPatch *patch)
{
	if (--patch->unfinished > 0)
		return;

	patch->state = HTJ2K_PATCH_READY;
	if (window->sleepers > 0) {
		pthread_mutex_lock(&window->lock);
		pthread_cond_broadcast(&window->patch_ready);
		pthread_mutex_unlock(&window->lock);
	}
}

static void
await_patch(Htj2kWindow *window, const Htj2kPatch *patch)
{
	for (int i = 0; i < POLLS; i++) {
		if (patch->state == HTJ2K_PATCH_READY)
			return;
		sched_yield();
	}

	pthread_mutex_lock(&window->lock);
	window->sleepers++;
	while (patch->state != HTJ2K_PATCH_READY)
		pthread_cond_wait(&window->patch_ready, &window->lock);
	window->sleepers--;
	pthread_mutex_unlock(&window->lock);
}

/* The columns and rows of a band's blocks, counted from its first, that fill `area`. */
static Htj2kRect
blocks_under(const Htj2kBand *band, Htj2kRect area)
{
	int64_t column = band->cover.x0 >> band->block_width_log2;
	int64_t row = band->cover.y0 >> band->block_height_log2;

	return (Htj2kRect){ (area.x0 >> band->block_width_log2) - column,
		(area.y0 >> band->block_height_log2) - row,
		htj2k_ceil_shift(area.x1, band->block_width_log2) - column,
		htj2k_ceil_shift(area.y1, band->block_height_log2) - row };
}

static const Htj2kBlock *
block_at(const Htj2kPlan *plan, const Htj2kBand *band, int64_t column, int64_t row)
{
	return &plan->blocks[band->first_block + row * band->columns + column];
}

static int64_t
count_coded(const Htj2kPlan *plan, const Htj2kBand *band, Htj2kRect span)
{
	int64_t count = 0;

	for (int64_t y = span.y0; y < span.y1; y++)
		for (int64_t x = span.x0; x < span.x1; x++)
			count += block_at(plan, band, x, y)->coder != HTJ2K_CODER_NONE;
	return count;
}

static bool
allocate_patch(Htj2kWorker *worker, Htj2kPatch *patch, Htj2kRect area, int stored_bytes)
{
	uint32_t row_bytes = (uint32_t) htj2k_rect_width(area) * stored_bytes;
	GError *error = NULL;

	patch->stride = row_bytes < 64 ? row_bytes : (row_bytes + 63) & ~63U;
	patch->size = patch->stride * (uint32_t) htj2k_rect_height(area);
	patch->arena = &worker->arena;
	patch->coefficients = htj2k_arena_take(patch->arena, patch->size, &error);
	if (!patch->coefficients)
		htj2k_window_fail(worker->window, error);
	return patch->coefficients != NULL;
}

static void
fill_patch(Htj2kWorker *worker, Htj2kPatch *patch, const Htj2kBand *band, Htj2kRect area)
{
	const Htj2kPlan *plan = worker->window->plan;
	Htj2kRect span = blocks_under(band, area);
	int stored_bytes = htj2k_stored_bytes(band);
	int64_t n_coded = count_coded(plan, band, span);
	bool mostly_empty = 2 * n_coded < htj2k_rect_area(span);

	if (n_coded == 0 || !allocate_patch(worker, patch, area, stored_bytes))
		return;
	if (mostly_empty)
		memset(patch->coefficients, 0, patch->size);

	for (int64_t y = span.y0; y < span.y1; y++)
		for (int64_t x = span.x0; x < span.x1; x++) {
			const Htj2kBlock *block = block_at(plan, band, x, y);

			if (mostly_empty && block->coder == HTJ2K_CODER_NONE)
				continue;

			uint8_t *to = patch->coefficients +
				(band->cover.y0 + block->y - area.y0) * patch->stride +
				(band->cover.x0 + block->x - area.x0) * stored_bytes;

			htj2k_blocks_add(worker,
				(Htj2kBlockJob){ .block = block, .band = band, .to = to, .stride = patch->stride },
				patch);
		}
}

static void
claim_patch(Htj2kWorker *worker, const Htj2kPatchGrid *grid, int64_t column, int64_t row)
{
	Htj2kPatch *patch = patch_at(grid, column, row);
	int unclaimed = HTJ2K_PATCH_UNCLAIMED;

	if (patch->state != unclaimed ||
		!atomic_compare_exchange_strong(&patch->state, &unclaimed, HTJ2K_PATCH_CLAIMED))
		return;

	const Htj2kBand *band = &worker->window->plan->bands[grid - worker->window->grids];
	int64_t x = (grid->first_column + column) << grid->width_log2;
	int64_t y = (grid->first_row + row) << grid->height_log2;
	Htj2kRect whole = { x, y, x + (1 << grid->width_log2), y + (1 << grid->height_log2) };

	patch->unfinished = 1;
	fill_patch(worker, patch, band, htj2k_rect_intersect(whole, band->cover));
	htj2k_patch_progress(worker->window, patch);
}

/* From the bottom right, since the patches above and to the left are rather other cells' own. */
static void
claim_band(Htj2kWorker *worker, const Htj2kNeeds *needs, int band)
{
	const Htj2kPatchGrid *grid = grid_of(worker->window, needs, band);
	Htj2kRect span = patches_needed(grid, needs, band);

	for (int64_t y = span.y1 - 1; y >= span.y0; y--)
		for (int64_t x = span.x1 - 1; x >= span.x0; x--)
			claim_patch(worker, grid, x, y);
}

/* Coarse bands come first, because other cells share them. */
void
htj2k_patches_claim(Htj2kWorker *worker, const Htj2kNeeds *needs, int n_components)
{
	int most_bands = 0;

	for (int c = 0; c < n_components; c++)
		most_bands = MAX(most_bands, htj2k_needs_n_bands(&needs[c]));
	for (int first = -2; first < most_bands; first += 3)
		for (int c = 0; c < n_components; c++)
			for (int band = MAX(first, 0); band < MIN(first + 3, htj2k_needs_n_bands(&needs[c]));
				 band++)
				claim_band(worker, &needs[c], band);
}

static bool
band_is_ready(Htj2kWindow *window, const Htj2kNeeds *needs, int band, bool wait)
{
	const Htj2kPatchGrid *grid = grid_of(window, needs, band);
	Htj2kRect span = patches_needed(grid, needs, band);

	for (int64_t y = span.y0; y < span.y1; y++)
		for (int64_t x = span.x0; x < span.x1; x++)
			if (wait)
				await_patch(window, patch_at(grid, x, y));
			else if (patch_at(grid, x, y)->state != HTJ2K_PATCH_READY)
				return false;
	return true;
}

bool
htj2k_patches_ready(Htj2kWindow *window, const Htj2kNeeds *needs, int n_components, bool wait)
{
	for (int c = 0; c < n_components; c++)
		for (int band = 0; band < htj2k_needs_n_bands(&needs[c]); band++)
			if (!band_is_ready(window, &needs[c], band, wait))
				return false;
	return true;
}

void
htj2k_patches_release(Htj2kWindow *window, const Htj2kNeeds *needs)
{
	for (int band = 0; band < htj2k_needs_n_bands(needs); band++) {
		const Htj2kPatchGrid *grid = grid_of(window, needs, band);
		Htj2kRect span = patches_needed(grid, needs, band);

		for (int64_t y = span.y0; y < span.y1; y++)
			for (int64_t x = span.x0; x < span.x1; x++) {
				Htj2kPatch *patch = patch_at(grid, x, y);
				uint32_t users =
					patch_at(grid, x, 0)->cell_columns * patch_at(grid, 0, y)->cell_rows;

				if (patch->coefficients && (users <= 1 || ++patch->uses == users))
					htj2k_arena_give_back(patch->arena, patch->coefficients, patch->size);
			}
	}
}

size_t
htj2k_patches_most_spans(size_t width)
{
	return (width >> (PATCH_AREA_LOG2 - TALLEST_BLOCK_LOG2)) + 2;
}

size_t
htj2k_patches_spans(
	const Htj2kWindow *window, uint32_t index, Htj2kRect *area, Htj2kSpan *spans, bool *has_gaps)
{
	const Htj2kBand *band = &window->plan->bands[index];
	const Htj2kPatchGrid *grid = &window->grids[index];

	*has_gaps = !grid->patches;
	if (!grid->patches)
		return 0;

	int64_t row = area->y0 >> grid->height_log2;
	int64_t top = MAX(row << grid->height_log2, band->cover.y0);
	size_t n_spans = 0;

	area->y1 = MIN(area->y1, (row + 1) << grid->height_log2);
	for (int64_t x = area->x0, column = x >> grid->width_log2; x < area->x1; column++) {
		const Htj2kPatch *patch =
			patch_at(grid, column - grid->first_column, row - grid->first_row);
		int64_t left = MAX(column << grid->width_log2, band->cover.x0);
		int64_t end = MIN((column + 1) << grid->width_log2, area->x1);

		if (patch->coefficients)
			spans[n_spans++] = (Htj2kSpan){ patch->coefficients + (area->y0 - top) * patch->stride +
					(x - left) * htj2k_stored_bytes(band),
				patch->stride, (uint32_t) (x - area->x0), (uint32_t) (end - x) };
		else
			*has_gaps = true;
		x = end;
	}
	return n_spans;
}
