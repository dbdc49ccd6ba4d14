/* The tiles of one codestream that are open, under a bound on their memory. */
#pragma once

#include "loader/codestream/tile.h"

/* Starts zeroed but for the source's `header`, `peek` and `use_pointers`. */
typedef struct {
	Htj2kTileSource source;
	Htj2kTile **by_index; /* NULL where not open */
	Htj2kTile **open;
	uint32_t n_open, capacity;

	uint64_t plan_number;
	size_t bytes_after_trim;
} Htj2kTileCache;

/* Valid until the plan ends. */
Htj2kTile *htj2k_tile_cache_get(Htj2kTileCache *cache, uint32_t index, GError **error);

/* Ends a plan; if the cache is over its bound, drops what that plan did not use. */
void htj2k_tile_cache_end_plan(Htj2kTileCache *cache);

/* Empties it unless it is small. */
void htj2k_tile_cache_rest(Htj2kTileCache *cache);

/* Empties it. It stays usable. */
void htj2k_tile_cache_clear(Htj2kTileCache *cache);
