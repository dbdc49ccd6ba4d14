#include "loader/codestream/tile_cache.h"

/* For parsed precincts, and again for the packet indexes, which cost more to make anew. */
#define BUDGET ((size_t) 2 << 20)

uint64_t
htj2k_tile_cache_begin_plan(Htj2kTileCache *cache)
{
	pthread_mutex_lock(&cache->lock);

	uint64_t plan = ++cache->n_plans;
	pthread_mutex_unlock(&cache->lock);
	return plan;
}

static Htj2kTile *
find_or_add(Htj2kTileCache *cache, uint32_t index, GError **error)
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

	while (cache->by_index[index] && cache->by_index[index]->peek)
		pthread_cond_wait(&cache->returned, &cache->lock);
	if (cache->by_index[index])
		return cache->by_index[index];

	Htj2kTile *tile = htj2k_allocate(1, sizeof *tile, error);
	if (tile) {
		tile->source = source;
		tile->index = index;
		tile->link.data = cache->by_index[index] = tile;
		g_queue_push_tail_link(&cache->open, &tile->link);
	}
	return tile;
}

Htj2kTile *
htj2k_tile_cache_take(
	Htj2kTileCache *cache, uint32_t index, uint64_t plan, Htj2kPeek *peek, GError **error)
{
	pthread_mutex_lock(&cache->lock);

	Htj2kTile *tile = find_or_add(cache, index, error);
	if (tile) {
		tile->peek = peek;
		tile->last_plan = MAX(tile->last_plan, plan);
	}
	pthread_mutex_unlock(&cache->lock);
	if (!tile || tile->resolutions || htj2k_tile_open(tile, error))
		return tile;

	htj2k_tile_cache_give_back(cache, tile, true);
	return NULL;
}

static void
forget_tile(Htj2kTileCache *cache, Htj2kTile *tile)
{
	cache->by_index[tile->index] = NULL;
	g_queue_unlink(&cache->open, &tile->link);
}

static void
close_tile(Htj2kTileCache *cache, Htj2kTile *tile)
{
	forget_tile(cache, tile);
	htj2k_tile_free(tile);
}

void
htj2k_tile_cache_give_back(Htj2kTileCache *cache, Htj2kTile *tile, bool close)
{
	pthread_mutex_lock(&cache->lock);
	tile->peek = NULL;
	if (close)
		forget_tile(cache, tile);
	pthread_cond_broadcast(&cache->returned);
	pthread_mutex_unlock(&cache->lock);
	if (close)
		htj2k_tile_free(tile);
}

typedef struct {
	size_t index, all;
} Bytes;

/* Of the tiles that are not taken. */
static Bytes
measure(const Htj2kTileCache *cache)
{
	Bytes bytes = { 0, 0 };

	for (const GList *link = cache->open.head; link; link = link->next) {
		const Htj2kTile *tile = link->data;

		if (!tile->peek) {
			bytes.index += tile->index_bytes;
			bytes.all += tile->index_bytes + tile->parsed_bytes;
		}
	}
	return bytes;
}

static void
trim(Htj2kTileCache *cache, uint64_t plan, bool close_tiles)
{
	for (GList *link = cache->open.head; link;) {
		Htj2kTile *tile = link->data;
		bool in_use = tile->last_plan >= plan;

		link = link->next;
		if (tile->peek)
			continue;
		if (close_tiles && !in_use)
			close_tile(cache, tile);
		else
			htj2k_tile_drop_precincts(tile, in_use);
	}
	cache->bytes_after_trim = measure(cache).all;
}

void
htj2k_tile_cache_end_plan(Htj2kTileCache *cache, uint64_t plan)
{
	pthread_mutex_lock(&cache->lock);

	/* Trimming walks the whole index, so it waits until there is enough to gain. */
	Bytes bytes = measure(cache);
	if (plan > 1 && bytes.all > cache->bytes_after_trim + BUDGET)
		trim(cache, plan, bytes.index > BUDGET);
	pthread_mutex_unlock(&cache->lock);
}

void
htj2k_tile_cache_rest(Htj2kTileCache *cache)
{
	if (measure(cache).all > BUDGET / 2)
		htj2k_tile_cache_clear(cache);
}

void
htj2k_tile_cache_clear(Htj2kTileCache *cache)
{
	while (cache->open.head)
		close_tile(cache, cache->open.head->data);
	g_clear_pointer(&cache->by_index, g_free);
	g_clear_pointer(&cache->source.parts, htj2k_tile_parts_free);
	cache->bytes_after_trim = 0;
}
