/* The state shared by the two halves of making a plan: geometry, and then blocks. */
#pragma once

#include "loader/codestream/tile_cache.h"

typedef struct {
	Htj2kTileCache *tiles;
	uint64_t number; /* Of the plan, for the cache */
	Htj2kPeek *peek;
	const Htj2kImage *image;
	const Htj2kView *view;
	GError **damage;
	int threads;
	const Htj2kRect *wholes; /* All that each component has on the page */

	Htj2kPlan *plan;
	uint32_t component_capacity, resolution_capacity, band_capacity;
	uint32_t block_capacity, piece_capacity;
} Htj2kPlanner;

/* plan.c: fills in a plan that has only its area, packing and n_components set. */
gboolean htj2k_planner_run(Htj2kPlanner *planner, GError **error);

/* A subsampled component can have no sample at all on a small page. It then reads as zero. */
static inline bool
htj2k_planner_is_absent(const Htj2kPlanner *planner, uint32_t component)
{
	return htj2k_rect_is_empty(planner->wholes[component]);
}

/* plan_blocks.c: fills in the blocks of the plan's last tile, whose bands begin at `first_band`. */
gboolean htj2k_planner_fill_tile(
	Htj2kPlanner *planner, const Htj2kTile *tile, uint32_t first_band, GError **error);

/* Takes `cause`. With `salvage` it keeps the first as the damage and returns TRUE. */
gboolean htj2k_report_damage(const Htj2kView *view, GError *cause, GError **damage, GError **error);
