/* The tiles of one codestream that are open, under a bound on their memory. Threads may plan
 * different tiles at once.
 */
#pragma once

#include <pthread.h>

#include "loader/codestream/tile.h"

/* Starts zeroed but for `lock`, `returned` and the source's `header`, `peek` and `use_pointers`. */
typedef struct {
	Htj2kTileSource source;

	pthread_mutex_t lock; /* Guards the rest, and which tiles are taken */
	pthread_cond_t returned;
	Htj2kTile **by_index; /* NULL where not open */
	GQueue open;
	uint64_t n_plans;
	size_t bytes_after_trim;
} Htj2kTileCache;

/* Returns the plan's number. */
uint64_t htj2k_tile_cache_begin_plan(Htj2kTileCache *cache);

/* If the cache is over its bound, drops what only earlier plans used. */
void htj2k_tile_cache_end_plan(Htj2kTileCache *cache, uint64_t plan);

/* The tile is the caller's alone, and reads through `peek`, until it is given back. */
Htj2kTile *htj2k_tile_cache_take(
	Htj2kTileCache *cache, uint32_t index, uint64_t plan, Htj2kPeek *peek, GError **error);

/* A tile whose plan failed must be closed. */
void htj2k_tile_cache_give_back(Htj2kTileCache *cache, Htj2kTile *tile, bool close);

/* These two need the cache to themselves, and leave it usable. The first empties it unless it is
 * small.
 */
void htj2k_tile_cache_rest(Htj2kTileCache *cache);
void htj2k_tile_cache_clear(Htj2kTileCache *cache);
