#include "loader/codestream/tile.h"

#define SOP_BYTES 6
#define EPH_BYTES 2

/* A packet of one byte can make a precinct of hundreds. Past this budget, the walk parses the first
 * few layers of an unwanted precinct again and again rather than keep it.
 */
#define PARSED_BUDGET ((size_t) 32 << 20)
#define FEW_LAYERS 8

/* A precinct's entry in the index, and where it lies. */
typedef struct {
	Htj2kTileResolution *resolution;
	int64_t column, row;
	Htj2kPrecinctIndex *entry;
} Site;

static gboolean
truncated(GError **error)
{
	return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "its packets are truncated");
}

static bool
is_wanted(const Htj2kTileResolution *resolution, int64_t column, int64_t row)
{
	return htj2k_rect_contains(resolution->wanted, (Htj2kRect){ column, row, column + 1, row + 1 });
}

static gboolean
create_precinct(Htj2kTile *tile, const Site *site, GError **error)
{
	const Htj2kTileResolution *at = site->resolution;
	int shift = htj2k_resolution_band_shift(at), n_bands = htj2k_resolution_n_bands(at);
	Htj2kRect cell = { site->column, site->row, site->column + 1, site->row + 1 };
	Htj2kRect area =
		htj2k_grid_area(cell, at->precinct_width_log2 - shift, at->precinct_height_log2 - shift);
	Htj2kRect blocks[3];

	for (int b = 0; b < n_bands; b++)
		blocks[b] =
			htj2k_grid_cells(htj2k_rect_intersect(area, htj2k_resolution_band(at, at->bounds, b)),
				at->block_width_log2, at->block_height_log2);

	site->entry->parsed =
		htj2k_precinct_new(blocks, n_bands, at->block_style, &tile->parsed_bytes, error);
	return site->entry->parsed != NULL;
}

static void
drop_precinct(Htj2kPrecinctIndex *entry)
{
	g_clear_pointer(&entry->parsed, htj2k_precinct_free);
	entry->last_parsed = 0;
}

/* No packet header or body can begin like SOP or EPH, so they are skipped wherever they show. */
static gboolean
skip_marker(Htj2kTile *tile, uint64_t *offset, uint64_t end, int marker, int size, GError **error)
{
	Htj2kPeek *peek = tile->peek;

	/* The start of one, where the file is cut, must not pass for a block's bytes. */
	size_t length = *offset + 1 == peek->end ? 1 : 2;
	if (*offset + length > end)
		return TRUE;

	const uint8_t *bytes = htj2k_peek(peek, *offset, length, NULL, error);
	if (bytes && bytes[0] == 0xff && (length == 1 || bytes[1] == (marker & 0xff)))
		*offset += size;
	return bytes != NULL;
}

/* What reading a packet's header found. */
typedef struct {
	bool is_empty;
	uint64_t end;
	uint32_t packed_end;
} Extent;

/* Parses a packet, whose `end` need only be a limit, into its precinct. */
static gboolean
parse_packet(
	Htj2kTile *tile, const Site *site, const Htj2kPacket *packet, Extent *extent, GError **error)
{
	const Htj2kBytes *packed = &tile->packed;
	uint64_t body = packet->start, body_length = 0;
	uint64_t limit = MIN(packet->end, tile->peek->end);
	g_autoptr(GError) invalid = NULL;

	if (!skip_marker(tile, &body, limit, MARKER_SOP, SOP_BYTES, error))
		return FALSE;

	Htj2kHeaderBytes in = { .end_offset = body, .limit = limit, .peek = tile->peek };
	if (packed->data)
		in = (Htj2kHeaderBytes){ .next = packed->data + packet->packed_offset,
			.end = packed->data + packed->length,
			.end_offset = packed->length,
			.limit = packed->length };

	extent->is_empty = htj2k_header_bytes_first(&in) < 0x80;
	if (extent->is_empty)
		in.next++;
	else if (site->entry->parsed || create_precinct(tile, site, &invalid))
		htj2k_precinct_read_header(site->entry->parsed, &in, packet->layer, &body_length, &invalid);

	/* The zeros that an overrun supplies can look invalid, so it is the first cause. */
	uint64_t header_end = htj2k_header_bytes_offset(&in);
	if (in.overrun && !in.error)
		return truncated(error);
	if (in.error || invalid) {
		g_propagate_error(error, in.error ? in.error : g_steal_pointer(&invalid));
		return FALSE;
	}

	if (packed->data) {
		bool has_eph = header_end + EPH_BYTES <= packed->length &&
			(packed->data[header_end] << 8 | packed->data[header_end + 1]) == MARKER_EPH;

		extent->packed_end = (uint32_t) header_end + (has_eph ? EPH_BYTES : 0);
	}
	else {
		body = header_end;
		if (!skip_marker(tile, &body, limit, MARKER_EPH, EPH_BYTES, error))
			return FALSE;
	}

	if (!extent->is_empty)
		htj2k_precinct_place_body(site->entry->parsed, body);
	extent->end = body + body_length;
	return TRUE;
}

/* Parses the precinct's packets that are indexed but not in `parsed`. */
static gboolean
catch_up(Htj2kTile *tile, const Site *site, GError **error)
{
	Htj2kPrecinctIndex *entry = site->entry;

	while (entry->last_parsed != entry->last_packet) {
		uint32_t next =
			entry->last_parsed ? tile->packets[entry->last_parsed].next : entry->first_packet;
		const Htj2kPacket *packet = &tile->packets[next];
		Extent extent = { 0 };

		if (!parse_packet(tile, site, packet, &extent, error))
			return FALSE;
		if (extent.end != packet->end)
			return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "a packet is not as long as PLT says");
		entry->last_parsed = next;
	}
	return TRUE;
}

static gboolean
record_packet(Htj2kTile *tile, Htj2kPrecinctIndex *entry, Htj2kPacket packet, GError **error)
{
	if (!htj2k_reserve(
			&tile->packets, &tile->packet_capacity, tile->n_packets + 2ULL, sizeof packet, error))
		return FALSE;

	uint32_t added = ++tile->n_packets;
	tile->packets[added] = packet;
	tile->index_bytes += sizeof packet;
	*(entry->last_packet ? &tile->packets[entry->last_packet].next : &entry->first_packet) = added;
	entry->last_packet = added;
	return TRUE;
}

/* The next length in PLT: seven bits a byte, the top bit set in all but the last. 0 if none. */
static uint64_t
next_plt_length(Htj2kTile *tile)
{
	uint64_t length = 0;

	while (tile->plt_offset < tile->plt.length && length <= G_MAXUINT32) {
		uint8_t byte = tile->plt.data[tile->plt_offset++];

		length = length << 7 | (byte & 0x7f);
		if (byte < 0x80)
			return length;
	}
	return 0;
}

/* Finds where the packet at `body_offset` ends, and indexes it. */
static gboolean
index_packet(Htj2kTile *tile, const Site *site, int layer, GError **error)
{
	Htj2kPacket packet = { tile->body_offset, tile->part.end, tile->packed_offset, 0, layer };
	uint64_t plt_length = next_plt_length(tile);
	Extent extent = { .end = packet.start + plt_length };
	bool skipped = plt_length > 0 && extent.end <= tile->part.end;
	const uint8_t *memory = tile->peek->input->memory;

	/* The next header is a cache miss, and nothing but this one says where it is. A guess at least
	 * gets its page looked up meanwhile.
	 */
	uint64_t guess = packet.start + site->resolution->last_length;

	if (memory && !skipped && guess < tile->part.end)
		__builtin_prefetch(memory + guess);
	if (!skipped &&
		!(catch_up(tile, site, error) && parse_packet(tile, site, &packet, &extent, error)))
		return FALSE;

	/* Where the file is merely cut short, the blocks before the cut are still good. */
	if (extent.end > tile->part.end && !tile->part.may_be_cut)
		return htj2k_fail(
			error, HTJ2K_ERROR_DAMAGED, "a packet runs past the end of its tile-part");

	site->resolution->last_length = extent.end - packet.start;
	for (uint64_t ahead = 0; memory && ahead <= 64 && extent.end + ahead < tile->part.end;
		 ahead += 64)
		__builtin_prefetch(memory + extent.end + ahead);

	packet.end = tile->body_offset = extent.end;
	tile->packed_offset = extent.packed_end;
	if (!extent.is_empty && !record_packet(tile, site->entry, packet, error))
		return FALSE;
	if (!skipped)
		site->entry->last_parsed = site->entry->last_packet;
	return TRUE;
}

static gboolean
find_site(Htj2kTile *tile, const Htj2kPacketCursor *cursor, Site *site, GError **error)
{
	Htj2kTileResolution *at = cursor->resolution;

	*site = (Site){ at, cursor->column, cursor->row,
		htj2k_resolution_precinct(at, cursor->column, cursor->row) };
	if (site->entry)
		return TRUE;
	if (!htj2k_reserve(&at->index, &at->capacity, at->n_indexed + 1ULL, sizeof *at->index, error))
		return FALSE;

	site->entry = &at->index[at->n_indexed++];
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): what has capacity is not NULL */
	*site->entry = (Htj2kPrecinctIndex){ 0 };
	tile->index_bytes += sizeof *site->entry;
	return TRUE;
}

/* The volumes need not cover every packet, but a lost tile-part might have held more of them. */
static gboolean
finish(Htj2kTile *tile, GError **error)
{
	tile->finished = tile->n_parts == tile->part.declared_count;
	if (!tile->finished && !htj2k_tile_parts_reach_eoc(tile->source->parts, &tile->finished, error))
		return FALSE;
	return tile->finished || truncated(error);
}

/* Indexes one more packet. `*missing` counts down as wanted precincts get their last. */
static gboolean
walk_packet(Htj2kTile *tile, uint64_t *missing, GError **error)
{
	const Htj2kPacketCursor *cursor;
	Site site;

	if (!htj2k_tile_advance_part(tile, error) || !htj2k_progression_peek(tile, &cursor, error))
		return FALSE;
	if (!cursor)
		return finish(tile, error);
	if (!find_site(tile, cursor, &site, error))
		return FALSE;
	if (!index_packet(tile, &site, cursor->layer, error)) {
		drop_precinct(site.entry);
		return FALSE;
	}

	tile->n_walked++;
	htj2k_progression_advance(tile);

	bool is_complete = ++site.entry->n_layers >= tile->general->layers;
	bool is_too_dear = tile->parsed_bytes > PARSED_BUDGET && site.entry->n_layers <= FEW_LAYERS;
	if (is_wanted(site.resolution, site.column, site.row))
		*missing -= is_complete;
	else if (is_complete || is_too_dear)
		drop_precinct(site.entry);
	return TRUE;
}

static uint64_t
count_missing(const Htj2kTile *tile)
{
	uint64_t missing = 0;

	for (uint32_t i = 0; i < tile->n_resolutions; i++) {
		const Htj2kTileResolution *at = &tile->resolutions[i];

		for (int64_t row = at->wanted.y0; row < at->wanted.y1; row++)
			for (int64_t column = at->wanted.x0; column < at->wanted.x1; column++) {
				const Htj2kPrecinctIndex *entry = htj2k_resolution_precinct(at, column, row);

				missing += !entry || entry->n_layers < tile->general->layers;
			}
	}
	return missing;
}

static gboolean
parse_wanted(Htj2kTile *tile, Htj2kTileResolution *at, GError **error)
{
	for (int64_t row = at->wanted.y0; row < at->wanted.y1; row++)
		for (int64_t column = at->wanted.x0; column < at->wanted.x1; column++) {
			Site site = { at, column, row, htj2k_resolution_precinct(at, column, row) };

			if (site.entry && !catch_up(tile, &site, error))
				return FALSE;
		}
	return TRUE;
}

gboolean
htj2k_tile_load_wanted(Htj2kTile *tile, bool *complete, GError **error)
{
	uint64_t missing = count_missing(tile);

	while (missing > 0 && !tile->finished && !tile->damage) {
		GError *cause = NULL;

		if (!walk_packet(tile, &missing, &cause) && !htj2k_tile_note_failure(tile, cause, error))
			return FALSE;
	}
	*complete = missing == 0 || tile->finished;

	for (uint32_t i = 0; i < tile->n_resolutions; i++)
		if (!parse_wanted(tile, &tile->resolutions[i], error))
			return FALSE;
	return TRUE;
}

void
htj2k_tile_drop_precincts(Htj2kTile *tile, bool keep_wanted)
{
	for (uint32_t i = 0; i < tile->n_resolutions && tile->parsed_bytes > 0; i++) {
		Htj2kTileResolution *at = &tile->resolutions[i];
		Htj2kRect grid = at->precincts;

		for (uint32_t n = 0; n < at->n_indexed; n++)
			if (at->index[n].parsed &&
				!(keep_wanted &&
					is_wanted(at, grid.x0 + n % htj2k_rect_width(grid),
						grid.y0 + n / htj2k_rect_width(grid))))
				drop_precinct(&at->index[n]);
	}
}
