#include "loader/codestream/tile_cache.h"

/* For parsed precincts, and again for the packet indexes, which cost more to make anew. */
#define BUDGET ((size_t) 2 << 20)

Htj2kTile *
htj2k_tile_cache_get(Htj2kTileCache *cache, uint32_t index, GError **error)
{
	Htj2kTileSource *source = &cache->source;
	size_t n_tiles = (size_t) source->header->image.tiles_across * source->header->image.tiles_down;

	if (!cache->by_index)
		cache->by_index = htj2k_allocate(n_tiles, sizeof(Htj2kTile *), error);
	if (cache->by_index && !source->parts)
		source->parts =
			htj2k_tile_parts_new(source->header, source->peek, source->use_pointers, error);
	if (!cache->by_index || !source->parts)
		return NULL;

	Htj2kTile *tile = cache->by_index[index];
	if (!tile) {
		if (!htj2k_reserve(
				&cache->open, &cache->capacity, cache->n_open + 1ULL, sizeof(Htj2kTile *), error))
			return NULL;
		tile = htj2k_tile_open(source, index, error);
		if (!tile)
			return NULL;
		cache->by_index[index] = cache->open[cache->n_open++] = tile;
	}
	tile->last_plan = cache->plan_number;
	return tile;
}

static void
trim(Htj2kTileCache *cache, bool close_tiles)
{
	uint32_t n_kept = 0;

	cache->bytes_after_trim = 0;
	for (uint32_t i = 0; i < cache->n_open; i++) {
		Htj2kTile *tile = cache->open[i];
		bool in_use = tile->last_plan == cache->plan_number;

		if (close_tiles && !in_use) {
			cache->by_index[tile->index] = NULL;
			htj2k_tile_free(tile);
			continue;
		}
		htj2k_tile_drop_precincts(tile, in_use);
		cache->bytes_after_trim += tile->index_bytes + tile->parsed_bytes;
		cache->open[n_kept++] = tile;
	}
	cache->n_open = n_kept;
}

void
htj2k_tile_cache_end_plan(Htj2kTileCache *cache)
{
	size_t index_bytes = 0, parsed_bytes = 0;

	for (uint32_t i = 0; i < cache->n_open; i++) {
		index_bytes += cache->open[i]->index_bytes;
		parsed_bytes += cache->open[i]->parsed_bytes;
	}

	/* Trimming walks the whole index, so it waits until there is enough to gain. */
	if (index_bytes + parsed_bytes > cache->bytes_after_trim + BUDGET)
		trim(cache, index_bytes > BUDGET);
	cache->plan_number++;
}

void
htj2k_tile_cache_rest(Htj2kTileCache *cache)
{
	size_t bytes = 0;

	for (uint32_t i = 0; i < cache->n_open; i++)
		bytes += cache->open[i]->index_bytes + cache->open[i]->parsed_bytes;
	if (bytes > BUDGET / 2)
		htj2k_tile_cache_clear(cache);
}

void
htj2k_tile_cache_clear(Htj2kTileCache *cache)
{
	for (uint32_t i = 0; i < cache->n_open; i++)
		htj2k_tile_free(cache->open[i]);
	g_free(cache->open);
	g_free(cache->by_index);
	g_clear_pointer(&cache->source.parts, htj2k_tile_parts_free);
	*cache = (Htj2kTileCache){ .source = cache->source };
}
