/* Within one resolution of one component, every progression takes the precincts in raster order.
 * So each of the five is a merge of such sequences, by a key of its own.
 */
#include "loader/codestream/tile.h"

/* A volume that brings no packets costs no bytes of data, so their number must be bounded. */
#define EFFORT_PER_PACKET 64
#define FREE_EFFORT 4096

static void
set_key(const Htj2kTile *tile, Htj2kPacketCursor *cursor)
{
	const Htj2kTileResolution *at = cursor->resolution;
	const Htj2kComponent *component = &tile->source->header->image.components[at->component];
	uint64_t l = cursor->layer, r = at->resolution, c = at->component;

	/* The precinct's place on the reference grid; one that starts outside the tile is at its edge.
	 */
	uint64_t x = MAX(tile->bounds.x0,
		(cursor->column << (at->precinct_width_log2 + at->levels_below_full)) * component->dx);
	uint64_t y = MAX(tile->bounds.y0,
		(cursor->row << (at->precinct_height_log2 + at->levels_below_full)) * component->dy);

	switch (tile->progression.order) {
	case HTJ2K_LRCP:
		cursor->key = (Htj2kPacketKey){ l << 32 | r, c };
		break;
	case HTJ2K_RLCP:
		cursor->key = (Htj2kPacketKey){ r << 32 | l, c };
		break;
	case HTJ2K_RPCL:
		cursor->key = (Htj2kPacketKey){ r << 32 | y, x << 32 | c };
		break;
	case HTJ2K_PCRL:
		cursor->key = (Htj2kPacketKey){ y, x << 32 | c << 8 | r };
		break;
	default:
		cursor->key = (Htj2kPacketKey){ c << 32 | y, x << 32 | r };
	}
}

static bool
precedes(const Htj2kPacketCursor *a, const Htj2kPacketCursor *b)
{
	return a->key.major != b->key.major ? a->key.major < b->key.major : a->key.minor < b->key.minor;
}

static void
sift_down(Htj2kProgression *progression, uint32_t place)
{
	Htj2kPacketCursor *heap = progression->heap, moving = heap[place];

	for (uint32_t child = 2 * place + 1; child < progression->heap_size; child = 2 * place + 1) {
		if (child + 1 < progression->heap_size && precedes(&heap[child + 1], &heap[child]))
			child++;
		if (!precedes(&heap[child], &moving))
			break;
		heap[place] = heap[child];
		place = child;
	}
	heap[place] = moving;
}

static gboolean
start_volume(Htj2kTile *tile, Htj2kVolume volume, GError **error)
{
	Htj2kProgression *progression = &tile->progression;
	uint32_t end_component = MIN(volume.end_component, tile->source->header->image.n_components);

	if (progression->effort++ >
		FREE_EFFORT + EFFORT_PER_PACKET * (tile->n_resolutions + tile->n_walked))
		return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "its POC markers keep repeating themselves");
	if (!htj2k_reserve(&progression->heap, &progression->heap_capacity, tile->n_resolutions,
			sizeof *progression->heap, error))
		return FALSE;

	progression->order = volume.order;
	progression->end_layer = MIN(volume.end_layer, tile->general->layers);
	for (uint32_t c = volume.first_component; c < end_component; c++) {
		int end_resolution =
			MIN(volume.end_resolution, tile->components[c].coding.style->levels + 1);

		progression->effort += end_resolution;
		for (int r = volume.first_resolution; r < end_resolution; r++) {
			Htj2kTileResolution *at = &tile->components[c].resolutions[r];

			if (htj2k_rect_is_empty(at->precincts) ||
				at->layers_scheduled >= progression->end_layer)
				continue;

			Htj2kPacketCursor *cursor = &progression->heap[progression->heap_size++];
			*cursor = (Htj2kPacketCursor){ {}, at, at->precincts.x0, at->precincts.y0,
				at->layers_scheduled, at->layers_scheduled };
			set_key(tile, cursor);
			at->layers_scheduled = progression->end_layer;
		}
	}

	for (uint32_t place = progression->heap_size / 2; place-- > 0;)
		sift_down(progression, place);
	return TRUE;
}

gboolean
htj2k_progression_peek(Htj2kTile *tile, const Htj2kPacketCursor **next, GError **error)
{
	Htj2kProgression *progression = &tile->progression;

	while (progression->heap_size == 0) {
		const Htj2kParameters *poc =
			tile->own.n_volumes ? &tile->own : &tile->source->header->parameters;
		Htj2kVolume whole = { 0, G_MAXUINT16, G_MAXUINT16, 0, G_MAXUINT8, tile->general->order };

		if (progression->next_volume >= MAX(poc->n_volumes, 1))
			break;
		if (!start_volume(
				tile, poc->n_volumes ? poc->volumes[progression->next_volume] : whole, error))
			return FALSE;
		progression->next_volume++;
	}
	*next = progression->heap_size ? progression->heap : NULL;
	return TRUE;
}

/* Each steps one index on; when that wraps round, they return false. */
static bool
next_layer(Htj2kPacketCursor *cursor, int end_layer)
{
	if (++cursor->layer < end_layer)
		return true;
	cursor->layer = cursor->first_layer;
	return false;
}

static bool
next_precinct(Htj2kPacketCursor *cursor)
{
	Htj2kRect grid = cursor->resolution->precincts;

	if (++cursor->column < grid.x1)
		return true;
	cursor->column = grid.x0;
	if (++cursor->row < grid.y1)
		return true;
	cursor->row = grid.y0;
	return false;
}

void
htj2k_progression_advance(Htj2kTile *tile)
{
	Htj2kProgression *progression = &tile->progression;
	Htj2kPacketCursor *cursor = progression->heap;
	bool more = progression->order <= HTJ2K_RLCP
		? next_precinct(cursor) || next_layer(cursor, progression->end_layer)
		: next_layer(cursor, progression->end_layer) || next_precinct(cursor);

	if (more)
		set_key(tile, cursor);
	else
		*cursor = progression->heap[--progression->heap_size];
	sift_down(progression, 0);
}
