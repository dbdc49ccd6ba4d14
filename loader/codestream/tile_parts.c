#include "loader/codestream/tile_parts.h"

#include <pthread.h>

typedef struct {
	uint64_t start;
	uint32_t length; /* Psot */
	uint32_t next; /* The tile's next entry, or 0 */
	uint32_t ppm_offset; /* Of its Nppm */
} Entry;

typedef struct {
	uint32_t first, last;
} Chain;

struct Htj2kTileParts {
	pthread_mutex_t lock;
	Htj2kPeek *peek;
	uint32_t n_tiles;
	Chain *tiles;
	Entry *entries; /* Entry 0 is unused */
	uint32_t n_entries, capacity;

	uint64_t next_start;
	bool ended;
	_Atomic bool reached_eoc; /* Settled once the chain has ended */

	Htj2kBytes ppm;
	uint32_t next_ppm_offset;
};

typedef struct {
	uint32_t marker, tile, length, index, count;
	bool is_valid;
} Sot;

static gboolean
read_sot(const Htj2kTileParts *parts, Htj2kPeek *peek, uint64_t offset, Sot *sot, GError **error)
{
	Htj2kReader reader = { .left = MIN(HTJ2K_SOT_BYTES, peek->end - MIN(offset, peek->end)) };

	if (reader.left > 0) {
		reader.bytes = htj2k_peek(peek, offset, reader.left, NULL, error);
		if (!reader.bytes)
			return FALSE;
	}

	sot->marker = htj2k_read(&reader, 2);
	uint32_t segment_length = htj2k_read(&reader, 2);
	sot->tile = htj2k_read(&reader, 2);
	sot->length = htj2k_read(&reader, 4);
	sot->index = htj2k_read(&reader, 1);
	sot->count = htj2k_read(&reader, 1);
	sot->is_valid = !reader.overrun && sot->marker == MARKER_SOT &&
		segment_length == HTJ2K_SOT_BYTES - 2 && sot->tile < parts->n_tiles &&
		(sot->length == 0 || sot->length >= HTJ2K_SOT_BYTES);
	return TRUE;
}

/* The packet headers whose Nppm is at `offset`, cut to what PPM holds. */
static Htj2kReader
packed_headers(const Htj2kTileParts *parts, uint32_t offset)
{
	Htj2kReader reader = { parts->ppm.data + offset, parts->ppm.length - offset, false };
	uint32_t length = htj2k_read(&reader, 4);

	reader.left = MIN(reader.left, length);
	return reader;
}

static gboolean
add_entry(Htj2kTileParts *parts, uint32_t tile, uint32_t length, GError **error)
{
	if (!htj2k_reserve(
			&parts->entries, &parts->capacity, parts->n_entries + 2ULL, sizeof(Entry), error))
		return FALSE;

	Chain *chain = &parts->tiles[tile];
	uint32_t added = ++parts->n_entries;
	parts->entries[added] = (Entry){ parts->next_start, length, 0, parts->next_ppm_offset };
	*(chain->last ? &parts->entries[chain->last].next : &chain->first) = added;
	chain->last = added;

	parts->next_start += length;
	parts->ended = length == 0;
	if (parts->ppm.data) {
		Htj2kReader headers = packed_headers(parts, parts->next_ppm_offset);

		parts->next_ppm_offset = (uint32_t) (headers.bytes + headers.left - parts->ppm.data);
	}
	return TRUE;
}

/* Stops at the first entry that makes no sense; the chain of SOT markers takes over from there. */
static gboolean
read_tlm(Htj2kTileParts *parts, const Htj2kSeries *tlm, GError **error)
{
	for (uint32_t i = 0; i < tlm->count; i++) {
		Htj2kReader reader;

		if (!htj2k_segment_open(parts->peek, &tlm->segments[i], &reader, error))
			return FALSE;

		uint32_t sizes = htj2k_read(&reader, 1);
		size_t tile_bytes = sizes >> 4 & 3, length_bytes = sizes & 0x40 ? 4 : 2;
		while (reader.left > 0) {
			uint32_t tile = tile_bytes ? htj2k_read(&reader, tile_bytes) : parts->n_entries;
			uint32_t length = htj2k_read(&reader, length_bytes);

			if (tile >= parts->n_tiles || length < HTJ2K_SOT_BYTES)
				return TRUE;
			if (!add_entry(parts, tile, length, error))
				return FALSE;
		}
	}
	return TRUE;
}

Htj2kTileParts *
htj2k_tile_parts_new(const Htj2kMainHeader *header, Htj2kPeek *peek, bool use_tlm, GError **error)
{
	Htj2kTileParts *parts = htj2k_allocate(1, sizeof *parts, error);

	if (!parts)
		return NULL;
	pthread_mutex_init(&parts->lock, NULL);
	parts->peek = peek;
	parts->next_start = header->first_tile_part;
	parts->n_tiles = header->image.tiles_across * header->image.tiles_down;
	parts->tiles = htj2k_allocate(parts->n_tiles, sizeof(Chain), error);
	if (parts->tiles && htj2k_series_join(&header->ppm, peek->input, &parts->ppm, error) &&
		(!use_tlm || read_tlm(parts, &header->tlm, error)))
		return parts;

	htj2k_tile_parts_free(parts);
	return NULL;
}

void
htj2k_tile_parts_free(Htj2kTileParts *parts)
{
	pthread_mutex_destroy(&parts->lock);
	g_free(parts->tiles);
	g_free(parts->entries);
	g_free(parts->ppm.data);
	g_free(parts);
}

/* Anything but a valid SOT ends the chain. That harms only the tiles that needed more. */
static gboolean
follow_chain(Htj2kTileParts *parts, GError **error)
{
	Htj2kPeek *peek = parts->peek;
	Sot sot, last = { 0 };

	if (!read_sot(parts, peek, parts->next_start, &sot, error))
		return FALSE;
	if (!sot.is_valid) {
		parts->ended = true;
		parts->reached_eoc = sot.marker == MARKER_EOC;
		return TRUE;
	}

	/* A part of unstated length runs to the EOC marker, if the codestream has one. */
	if (sot.length == 0 && peek->end - parts->next_start >= HTJ2K_SOT_BYTES + 2 &&
		!read_sot(parts, peek, peek->end - 2, &last, error))
		return FALSE;
	parts->reached_eoc = last.marker == MARKER_EOC;
	return add_entry(parts, sot.tile, sot.length, error);
}

static gboolean
describe(Htj2kTileParts *parts, Htj2kPeek *peek, uint32_t tile, Entry entry, Htj2kTilePart *part,
	GError **error)
{
	uint64_t end = entry.start + entry.length;
	Sot sot;

	if (!read_sot(parts, peek, entry.start, &sot, error))
		return FALSE;
	if (!sot.is_valid || sot.tile != tile || sot.length != entry.length)
		return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "a tile-part is not where TLM says");

	*part = (Htj2kTilePart){ .start = entry.start,
		.end = MIN(end, peek->end),
		.may_be_cut = entry.length == 0 || end > peek->end,
		.index = sot.index,
		.declared_count = sot.count };
	if (parts->ppm.data) {
		Htj2kReader headers = packed_headers(parts, entry.ppm_offset);

		part->packed_headers = headers.bytes;
		part->packed_length = (uint32_t) headers.left;
	}
	if (entry.length == 0)
		part->end = peek->end - (parts->reached_eoc ? 2 : 0);
	return TRUE;
}

static gboolean
find_next(Htj2kTileParts *parts, uint32_t tile, uint32_t *cursor, Entry *entry, bool *found,
	GError **error)
{
	while (parts->tiles[tile].last == *cursor && !parts->ended)
		if (!follow_chain(parts, error))
			return FALSE;

	*found = parts->tiles[tile].last != *cursor;
	if (!*found)
		return TRUE;

	*cursor = *cursor ? parts->entries[*cursor].next : parts->tiles[tile].first;
	*entry = parts->entries[*cursor];
	return TRUE;
}

gboolean
htj2k_tile_parts_next(Htj2kTileParts *parts, Htj2kPeek *peek, uint32_t tile, uint32_t *cursor,
	Htj2kTilePart *part, bool *found, GError **error)
{
	Entry entry = { 0 };

	pthread_mutex_lock(&parts->lock);

	gboolean ok = find_next(parts, tile, cursor, &entry, found, error);
	pthread_mutex_unlock(&parts->lock);
	return ok && (!*found || describe(parts, peek, tile, entry, part, error));
}

gboolean
htj2k_tile_parts_reach_eoc(Htj2kTileParts *parts, bool *reached, GError **error)
{
	gboolean ok = TRUE;

	pthread_mutex_lock(&parts->lock);
	while (ok && !parts->ended)
		ok = follow_chain(parts, error);
	*reached = ok && parts->reached_eoc;
	pthread_mutex_unlock(&parts->lock);
	return ok;
}
