/* One tile: its parameters, its geometry, and an index of its packets that grows on demand. */
#pragma once

#include "loader/codestream/precinct.h"
#include "loader/codestream/tile_parts.h"

/* A non-empty packet, enough to read its header again. */
typedef struct {
	uint64_t start, end; /* In the input, from any SOP; with packed headers, the body alone */
	uint32_t packed_offset;
	uint32_t next; /* The precinct's next, or 0 */
	uint16_t layer;
} Htj2kPacket;

typedef struct {
	Htj2kPrecinct *parsed; /* A cache of the packets up to `last_parsed`; may be NULL */
	uint32_t first_packet, last_packet, last_parsed;
	uint16_t n_layers; /* How many of its packets were found, empty ones too */
} Htj2kPrecinctIndex;

/* One resolution of one tile-component. */
typedef struct {
	Htj2kRect bounds;
	Htj2kRect precincts; /* The cells of the precinct grid that it covers */
	Htj2kRect wanted; /* The cells that the current plan needs */

	uint16_t component;
	uint8_t resolution, levels_below_full, block_style;
	uint8_t precinct_width_log2, precinct_height_log2; /* On the resolution's grid */
	uint8_t block_width_log2, block_height_log2; /* On its subbands' grid, cut to the precinct */
	uint16_t layers_scheduled;
	uint32_t last_length; /* Of its packets; only a hint */

	/* In raster order, which is how every progression first meets them; only those met so far. */
	Htj2kPrecinctIndex *index;
	uint32_t n_indexed, capacity;
	Htj2kPrecinctIndex lone_entry; /* The index, if there is just one precinct */
} Htj2kTileResolution;

typedef struct {
	Htj2kCoding coding;
	Htj2kTileResolution *resolutions;
} Htj2kTileCoding;

typedef struct {
	uint64_t major, minor;
} Htj2kPacketKey;

/* The next packet of one resolution. Packets follow each other in the order of `key`. */
typedef struct {
	Htj2kPacketKey key;
	Htj2kTileResolution *resolution;
	int64_t column, row;
	uint16_t layer, first_layer;
} Htj2kPacketCursor;

typedef struct {
	Htj2kPacketCursor *heap;
	uint32_t heap_size, heap_capacity;
	uint32_t next_volume;
	uint64_t effort; /* Resolutions looked at when volumes began */
	uint16_t end_layer;
	uint8_t order;
} Htj2kProgression;

/* What the tiles of a codestream share. */
typedef struct {
	const Htj2kMainHeader *header;
	Htj2kPeek *peek; /* For `parts` alone */
	Htj2kTileParts *parts;
	bool use_pointers; /* Whether TLM and PLT are trusted */
	_Atomic bool met_plt;
} Htj2kTileSource;

typedef struct {
	Htj2kTileSource *source;
	Htj2kPeek *peek; /* That of the plan which has taken it, or NULL */
	GList link; /* Among the open tiles */
	uint32_t index;
	Htj2kRect bounds;

	Htj2kParameters own; /* From its tile-part headers */
	const Htj2kParameters *general; /* Whichever header's COD applies */
	Htj2kTileCoding *components;
	Htj2kTileResolution *resolutions;
	uint32_t n_resolutions;

	/* How far its packets have been walked. */
	Htj2kProgression progression;
	Htj2kTilePart part;
	uint32_t part_cursor, n_parts;
	uint64_t body_offset, n_walked;
	Htj2kBytes packed, plt; /* Headers from PPM or PPT, and the current part's packet lengths */
	uint32_t packed_offset, plt_offset;
	bool finished; /* No more packets were ever written */
	GError *damage; /* Why the walk cannot go on */

	Htj2kPacket *packets; /* Packet 0 is unused */
	uint32_t n_packets, packet_capacity;

	size_t index_bytes, parsed_bytes;
	uint64_t last_plan;
} Htj2kTile;

/* tile.c: headers and geometry. */

/* Takes an allocated tile, zeroed but for its `source`, `peek`, `link` and `index`. One that is
 * missing or has a damaged header opens with `damage` set and no packets.
 */
gboolean htj2k_tile_open(Htj2kTile *tile, GError **error);
void htj2k_tile_free(Htj2kTile *tile);

/* Moves on, if the current tile-part is used up, to the next one that has data. */
gboolean htj2k_tile_advance_part(Htj2kTile *tile, GError **error);

/* Takes `cause`. Damage is kept in the tile; any other error is passed on, and FALSE returned. */
gboolean htj2k_tile_note_failure(Htj2kTile *tile, GError *cause, GError **error);

/* progression.c: the order of packets (T.800 B.12). */

/* Points `*next` at the next packet, or at NULL if the volumes read so far hold no more. */
gboolean htj2k_progression_peek(Htj2kTile *tile, const Htj2kPacketCursor **next, GError **error);
void htj2k_progression_advance(Htj2kTile *tile);

/* packets.c: the index. After an error the tile can only be freed. */

/* Walks packets until the wanted precincts have all of theirs, and parses those precincts.
 * `*complete` is false if the tile's `damage` prevented that.
 */
gboolean htj2k_tile_load_wanted(Htj2kTile *tile, bool *complete, GError **error);

/* Drops parsed precincts, but for the wanted ones if `keep_wanted`. */
void htj2k_tile_drop_precincts(Htj2kTile *tile, bool keep_wanted);

/* A precinct's entry by its cell, or NULL if the walk has not met it. */
static inline Htj2kPrecinctIndex *
htj2k_resolution_precinct(const Htj2kTileResolution *resolution, int64_t column, int64_t row)
{
	Htj2kRect grid = resolution->precincts;
	uint64_t number = (uint64_t) (row - grid.y0) * htj2k_rect_width(grid) + (column - grid.x0);

	return number < resolution->n_indexed ? &resolution->index[number] : NULL;
}

static inline int
htj2k_resolution_n_bands(const Htj2kTileResolution *resolution)
{
	return resolution->resolution ? 3 : 1;
}

/* The part of a resolution's `area` that falls in its subband number `band`. */
static inline Htj2kRect
htj2k_resolution_band(const Htj2kTileResolution *resolution, Htj2kRect area, int band)
{
	return resolution->resolution ? htj2k_rect_subband(area, HTJ2K_HL + band) : area;
}

/* A precinct's size on the subbands' grid is its own, less this, in log2. */
static inline int
htj2k_resolution_band_shift(const Htj2kTileResolution *resolution)
{
	return resolution->resolution > 0;
}

/* The cells that an area touches, in a grid anchored at 0. */
static inline Htj2kRect
htj2k_grid_cells(Htj2kRect area, int width_log2, int height_log2)
{
	if (htj2k_rect_is_empty(area))
		return (Htj2kRect){ 0 };
	return (Htj2kRect){ area.x0 >> width_log2, area.y0 >> height_log2,
		htj2k_ceil_shift(area.x1, width_log2), htj2k_ceil_shift(area.y1, height_log2) };
}

/* The area of some cells. */
static inline Htj2kRect
htj2k_grid_area(Htj2kRect cells, int width_log2, int height_log2)
{
	return (Htj2kRect){ cells.x0 << width_log2, cells.y0 << height_log2, cells.x1 << width_log2,
		cells.y1 << height_log2 };
}
