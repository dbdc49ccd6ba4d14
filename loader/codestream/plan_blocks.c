#include <stdatomic.h>

#include "kernels/status.h"
#include "loader/codestream/planner.h"
#include "loader/fallback/workers.h"

#define MAX_CLEANUP_LENGTH 65534
#define MAX_REFINEMENT_LENGTH 2046

/* The most that a valid block has, so the most pieces too. */
#define MAX_PASSES (3 * HTJ2K_MAX_PLANES - 2)

/* Fewer are filled in before another thread has woken. */
#define LEAST_SHARED_BLOCKS 4096

gboolean
htj2k_report_damage(const Htj2kView *view, GError *cause, GError **damage, GError **error)
{
	g_propagate_error(!view->salvage ? error : damage && !*damage ? damage : NULL, cause);
	return view->salvage;
}

gboolean
htj2k_plan_judge(const Htj2kPlan *plan, const Htj2kView *view, Htj2kVerdict verdict,
	GError **damage, GError **error)
{
	static const char *const orientations[] = { "LL", "HL", "LH", "HH" };

	if (verdict.status == HTJ2K_STATUS_OK || (view->salvage && damage && *damage))
		return TRUE;

	const Htj2kBlock *block = &plan->blocks[verdict.block];
	const Htj2kBand *band = &plan->bands[block->band];
	const Htj2kTileComponent *component = &plan->components[band->component];
	GError *cause = g_error_new(HTJ2K_ERROR, HTJ2K_ERROR_DAMAGED,
		"tile %d, component %d, resolution level %d, band %s, block at %" G_GINT64_FORMAT
		",%" G_GINT64_FORMAT ": %s",
		component->tile, component->index, band->resolution, orientations[band->orientation],
		band->cover.x0 + block->x, band->cover.y0 + block->y,
		htj2k_status_describe(verdict.status));
	return htj2k_report_damage(view, cause, damage, error);
}

/* A block's pieces in order, less any that the file is too short to hold. */
typedef struct {
	Htj2kPiece pieces[MAX_PASSES];
	int count, passes;
	uint64_t length;
	bool truncated;
} Pieces;

static void
collect_pieces(
	Pieces *out, const Htj2kContribution *contributions, uint32_t index, int count, uint64_t end)
{
	out->count = count;
	out->passes = 0;
	out->length = 0;
	for (int i = out->count - 1; i >= 0; i--) {
		const Htj2kContribution *from = &contributions[index];

		out->pieces[i] = (Htj2kPiece){ MIN(from->offset, end), from->length, from->passes };
		out->passes += from->passes;
		out->length += from->length;
		if (out->pieces[i].offset + from->length > end) {
			out->count = i;
			out->passes = 0;
			out->length = 0;
		}
		index = from->previous;
	}
	out->truncated = out->count < count;
}

static Htj2kStatus
describe_ht(Htj2kBlock *block, Pieces *pieces, const Htj2kCodedBlock *coded, int planes)
{
	uint32_t cleanup_length = pieces->pieces[0].length;

	/* MagRef is read from the end of the refinement segment, so part of one is no use. */
	if (pieces->length == cleanup_length || pieces->truncated) {
		pieces->count = pieces->passes = 1;
		pieces->length = cleanup_length;
	}
	if (cleanup_length < 2 || cleanup_length > MAX_CLEANUP_LENGTH ||
		pieces->length - cleanup_length > MAX_REFINEMENT_LENGTH)
		return HTJ2K_STATUS_SEGMENT;

	int skipped = coded->zero_planes + coded->set;
	if (planes - 1 - skipped < (pieces->passes > 1))
		return HTJ2K_STATUS_PLANES;

	block->cleanup_length = cleanup_length;
	block->skipped = skipped;
	return HTJ2K_STATUS_OK;
}

static bool
lie_together(const Pieces *pieces)
{
	for (int i = 1; i < pieces->count; i++)
		if (pieces->pieces[i].offset != pieces->pieces[i - 1].offset + pieces->pieces[i - 1].length)
			return false;
	return true;
}

static gboolean
add_to_plan(
	Htj2kPlanner *planner, Htj2kBlock *block, const Pieces *pieces, int coder, GError **error)
{
	Htj2kPlan *plan = planner->plan;

	block->coder = coder;
	block->passes = pieces->passes;
	block->length = (uint32_t) pieces->length;
	block->offset = pieces->pieces[0].offset;
	plan->bands[block->band].has_data = true;
	plan->n_coded_blocks++;
	plan->coded_bytes += pieces->length;
	if (coder == HTJ2K_CODER_HT && lie_together(pieces))
		return TRUE;

	if (!htj2k_reserve(&plan->pieces, &planner->piece_capacity,
			(uint64_t) plan->n_pieces + pieces->count, sizeof(Htj2kPiece), error))
		return FALSE;
	block->offset = plan->n_pieces;
	block->n_pieces = pieces->count;
	for (int i = 0; i < pieces->count; i++)
		plan->pieces[plan->n_pieces++] = pieces->pieces[i];
	return TRUE;
}

static G_GNUC_NO_INLINE gboolean
reject(Htj2kPlanner *planner, const Htj2kBlock *block, Htj2kStatus status, GError **error)
{
	Htj2kVerdict verdict = { status, (uint32_t) (block - planner->plan->blocks) };

	return htj2k_plan_judge(planner->plan, planner->view, verdict, planner->damage, error);
}

/* Gives a block its data; one that fails a check stays empty. */
static gboolean
fill_block(Htj2kPlanner *planner, Htj2kBlock *block, const Htj2kContribution *contributions,
	const Htj2kCodedBlock *coded, int n_pieces, GError **error)
{
	int planes = planner->plan->bands[block->band].planes;
	bool is_ht = coded->coder == HTJ2K_CODER_HT;
	Pieces pieces;

	if (!is_ht && coded->passes > 3 * (planes - coded->zero_planes) - 2)
		return reject(planner, block, HTJ2K_STATUS_PLANES, error);

	collect_pieces(&pieces, contributions, coded->last_contribution, n_pieces, planner->peek->end);
	if (pieces.truncated && !reject(planner, block, HTJ2K_STATUS_TRUNCATED, error))
		return FALSE;
	if (pieces.count <= 0)
		return TRUE;

	block->skipped = coded->zero_planes;
	Htj2kStatus status = is_ht		 ? describe_ht(block, &pieces, coded, planes)
		: pieces.length > G_MAXINT32 ? HTJ2K_STATUS_SEGMENT
									 : HTJ2K_STATUS_OK;
	return status == HTJ2K_STATUS_OK ? add_to_plan(planner, block, &pieces, coded->coder, error)
									 : reject(planner, block, status, error);
}

/* Lays out a row of blocks, all empty. */
static void
place_row(
	Htj2kBlock *blocks, const Htj2kBand *band, uint32_t index, int64_t first_column, int64_t row)
{
	int64_t top = MAX(row << band->block_height_log2, band->cover.y0);
	int64_t bottom = MIN((row + 1) << band->block_height_log2, band->cover.y1);
	int64_t left = band->cover.x0;

	for (uint32_t i = 0; i < band->columns; i++) {
		int64_t right = MIN((first_column + i + 1) << band->block_width_log2, band->cover.x1);

		blocks[i] = (Htj2kBlock){ .band = index,
			.x = left - band->cover.x0,
			.y = top - band->cover.y0,
			.width = right - left,
			.height = bottom - top };
		left = right;
	}
}

/* Fills the blocks of one row of `cells`, which all lie in one precinct. */
static gboolean
fill_cells(Htj2kPlanner *planner, Htj2kBlock *blocks, const Htj2kPrecinct *precinct, int band,
	Htj2kRect cells, GError **error)
{
	const Htj2kContribution *contributions = htj2k_precinct_contributions(precinct);
	const Htj2kCodedBlock *coded = NULL;

	for (Htj2kRect rest = cells;
		 rest.x0 < rest.x1 && (coded = htj2k_precinct_next_block(precinct, band, &rest, coded));
		 rest.x0++) {
		Htj2kBlock *block = &blocks[rest.x0 - cells.x0];

		if (coded->coder == HTJ2K_CODER_NONE)
			continue;

		/* Nearly every block has one piece, so let the compiler unroll that case. */
		if (!(coded->n_contributions == 1
					? fill_block(planner, block, contributions, coded, 1, error)
					: fill_block(
						  planner, block, contributions, coded, coded->n_contributions, error)))
			return FALSE;
	}
	return TRUE;
}

static gboolean
fill_row(Htj2kPlanner *planner, Htj2kBlock *blocks, const Htj2kTileResolution *at, int band,
	Htj2kRect row, GError **error)
{
	int shift = htj2k_resolution_band_shift(at);
	int columns_log2 = at->precinct_width_log2 - shift - at->block_width_log2;
	int rows_log2 = at->precinct_height_log2 - shift - at->block_height_log2;

	for (Htj2kRect cells = row; cells.x0 < row.x1; cells.x0 = cells.x1) {
		int64_t precinct_column = cells.x0 >> columns_log2;
		const Htj2kPrecinctIndex *entry =
			htj2k_resolution_precinct(at, precinct_column, row.y0 >> rows_log2);

		cells.x1 = MIN((precinct_column + 1) << columns_log2, row.x1);
		if (entry && entry->parsed &&
			!fill_cells(planner, blocks + (cells.x0 - row.x0), entry->parsed, band, cells, error))
			return FALSE;
	}
	return TRUE;
}

static __attribute__((flatten)) gboolean
fill_band(Htj2kPlanner *planner, const Htj2kTile *tile, uint32_t index, GError **error)
{
	const Htj2kBand *band = &planner->plan->bands[index];
	uint32_t component = planner->plan->components[band->component].index;
	const Htj2kTileResolution *resolution = htj2k_planner_is_absent(planner, component)
		? NULL
		: &tile->components[component].resolutions[band->resolution];
	Htj2kRect cells = htj2k_grid_cells(band->area, band->block_width_log2, band->block_height_log2);
	int in_precinct = band->orientation == HTJ2K_LL ? 0 : band->orientation - HTJ2K_HL;

	for (int64_t row = cells.y0; row < cells.y1; row++) {
		Htj2kBlock *blocks =
			&planner->plan->blocks[band->first_block + (row - cells.y0) * band->columns];

		place_row(blocks, band, index, cells.x0, row);
		if (resolution &&
			!fill_row(planner, blocks, resolution, in_precinct,
				(Htj2kRect){ cells.x0, row, cells.x1, row + 1 }, error))
			return FALSE;
	}
	return TRUE;
}

typedef struct {
	const Htj2kPlanner *planner;
	const Htj2kTile *tile;
	_Atomic uint64_t n_coded_blocks, coded_bytes;
	atomic_bool needs_order; /* Pieces are numbered, and damage is found, in the plan's order */
} Sharing;

/* Last first, since those are the larger. Each has its own copy of the totals. */
static void
fill_shared_band(void *data, size_t turn)
{
	Sharing *sharing = data;
	const Htj2kPlan *whole = sharing->planner->plan;
	Htj2kPlan plan = {
		.components = whole->components, .bands = whole->bands, .blocks = whole->blocks
	};
	Htj2kPlanner planner = { .peek = sharing->planner->peek,
		.wholes = sharing->planner->wholes,
		.view = &(Htj2kView){ .salvage = false },
		.plan = &plan };

	if (sharing->needs_order)
		return;
	if (!fill_band(&planner, sharing->tile, whole->n_bands - 1 - turn, NULL) || plan.n_pieces > 0)
		sharing->needs_order = true;
	sharing->n_coded_blocks += plan.n_coded_blocks;
	sharing->coded_bytes += plan.coded_bytes;
	g_free(plan.pieces);
}

/* Otherwise the threads that are to decode a large tile would all wait for one. */
static bool
fill_in_parallel(Htj2kPlanner *planner, const Htj2kTile *tile, uint32_t first_band)
{
	Htj2kPlan *plan = planner->plan;
	Sharing sharing = { .planner = planner, .tile = tile };

	if (planner->threads < 2 || tile->general->layers > 1 ||
		plan->n_blocks - plan->bands[first_band].first_block < LEAST_SHARED_BLOCKS)
		return false;

	htj2k_workers_run(planner->threads, plan->n_bands - first_band, fill_shared_band, &sharing);
	if (sharing.needs_order)
		return false;
	plan->n_coded_blocks += sharing.n_coded_blocks;
	plan->coded_bytes += sharing.coded_bytes;
	return true;
}

gboolean
htj2k_planner_fill_tile(
	Htj2kPlanner *planner, const Htj2kTile *tile, uint32_t first_band, GError **error)
{
	if (fill_in_parallel(planner, tile, first_band))
		return TRUE;
	for (uint32_t band = first_band; band < planner->plan->n_bands; band++)
		if (!fill_band(planner, tile, band, error))
			return FALSE;
	return TRUE;
}
