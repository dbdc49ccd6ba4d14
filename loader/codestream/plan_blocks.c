#include "kernels/status.h"
#include "loader/codestream/planner.h"

#define MAX_CLEANUP_LENGTH 65534
#define MAX_REFINEMENT_LENGTH 2046

/* The most that a valid block has, so the most pieces too. */
#define MAX_PASSES (3 * HTJ2K_MAX_PLANES - 2)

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
	Pieces *out, const Htj2kPrecinct *precinct, const Htj2kCodedBlock *coded, uint64_t end)
{
	const Htj2kContribution *contributions = htj2k_precinct_contributions(precinct);
	uint32_t index = coded->last_contribution;

	out->count = coded->n_contributions;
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
	out->truncated = out->count < coded->n_contributions;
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

static gboolean
reject(Htj2kPlanner *planner, const Htj2kBlock *block, Htj2kStatus status, GError **error)
{
	Htj2kVerdict verdict = { status, (uint32_t) (block - planner->plan->blocks) };

	return htj2k_plan_judge(planner->plan, planner->view, verdict, planner->damage, error);
}

/* Gives a block its data; one that fails a check stays empty. */
static gboolean
fill_block(Htj2kPlanner *planner, Htj2kBlock *block, const Htj2kPrecinct *precinct,
	const Htj2kCodedBlock *coded, GError **error)
{
	int planes = planner->plan->bands[block->band].planes;
	bool is_ht = coded->coder == HTJ2K_CODER_HT;
	Pieces pieces;

	if (!is_ht && coded->passes > 3 * (planes - coded->zero_planes) - 2)
		return reject(planner, block, HTJ2K_STATUS_PLANES, error);

	collect_pieces(&pieces, precinct, coded, planner->tiles->source.peek->end);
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

/* The precinct that holds a cell of the block grid, or NULL if it has no data. */
static const Htj2kPrecinct *
precinct_of(const Htj2kTileResolution *at, int64_t column, int64_t row)
{
	int shift = htj2k_resolution_band_shift(at);
	const Htj2kPrecinctIndex *entry = htj2k_resolution_precinct(at,
		column >> (at->precinct_width_log2 - shift - at->block_width_log2),
		row >> (at->precinct_height_log2 - shift - at->block_height_log2));

	return entry ? entry->parsed : NULL;
}

gboolean
htj2k_planner_fill_band(
	Htj2kPlanner *planner, uint32_t index, const Htj2kTileResolution *resolution, GError **error)
{
	const Htj2kBand band = planner->plan->bands[index];
	Htj2kRect cells = htj2k_grid_cells(band.area, band.block_width_log2, band.block_height_log2);
	int in_precinct = band.orientation == HTJ2K_LL ? 0 : band.orientation - HTJ2K_HL;
	uint32_t next = band.first_block;

	for (int64_t row = cells.y0; row < cells.y1; row++)
		for (int64_t column = cells.x0; column < cells.x1; column++) {
			Htj2kRect cell = { column, row, column + 1, row + 1 };
			Htj2kRect area = htj2k_rect_intersect(
				htj2k_grid_area(cell, band.block_width_log2, band.block_height_log2), band.cover);
			Htj2kBlock *block = &planner->plan->blocks[next++];

			*block = (Htj2kBlock){ .band = index,
				.x = area.x0 - band.cover.x0,
				.y = area.y0 - band.cover.y0,
				.width = htj2k_rect_width(area),
				.height = htj2k_rect_height(area) };

			const Htj2kPrecinct *precinct =
				resolution ? precinct_of(resolution, column, row) : NULL;
			const Htj2kCodedBlock *coded =
				precinct ? htj2k_precinct_find(precinct, in_precinct, column, row) : NULL;
			if (coded && coded->coder != HTJ2K_CODER_NONE &&
				!fill_block(planner, block, precinct, coded, error))
				return FALSE;
		}
	return TRUE;
}
