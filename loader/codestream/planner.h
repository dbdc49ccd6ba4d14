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

	Htj2kPlan *plan;
	uint32_t component_capacity, resolution_capacity, band_capacity;
	uint32_t block_capacity, piece_capacity;
} Htj2kPlanner;

/* plan.c: fills in a plan that has only its area, packing and n_components set. */
gboolean htj2k_planner_run(Htj2kPlanner *planner, GError **error);

/* plan_blocks.c: fills in a band's blocks. Without a `resolution` they are all empty. */
gboolean htj2k_planner_fill_band(
	Htj2kPlanner *planner, uint32_t band, const Htj2kTileResolution *resolution, GError **error);

/* Takes `cause`. With `salvage` it keeps the first as the damage and returns TRUE. */
gboolean htj2k_report_damage(const Htj2kView *view, GError *cause, GError **damage, GError **error);
