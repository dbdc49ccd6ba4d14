#include "loader/codestream/tile.h"

#include <string.h>

gboolean
htj2k_tile_note_failure(Htj2kTile *tile, GError *cause, GError **error)
{
	if (cause->code != HTJ2K_ERROR_DAMAGED) {
		g_propagate_error(error, cause);
		return FALSE;
	}

	g_prefix_error(&cause, "tile %u: ", tile->index);
	g_clear_error(&tile->damage);
	tile->damage = cause;
	return TRUE;
}

static gboolean
append_ppm(Htj2kTile *tile, GError **error)
{
	const Htj2kTilePart *part = &tile->part;
	Htj2kBytes *packed = &tile->packed;

	if (!part->packed_headers)
		return TRUE;
	if (!htj2k_reserve(&packed->data, &packed->capacity,
			(uint64_t) packed->length + part->packed_length + 1, 1, error))
		return FALSE;

	/* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): what has capacity is not NULL */
	memcpy(packed->data + packed->length, part->packed_headers, part->packed_length);
	packed->length += part->packed_length;
	return TRUE;
}

static gboolean
read_part_segment(
	Htj2kTile *tile, Htj2kSegment segment, Htj2kSeries *plt, Htj2kSeries *ppt, GError **error)
{
	Htj2kPeek *peek = tile->peek;

	if (segment.marker == MARKER_PLT)
		return htj2k_series_add(plt, peek, segment, error);
	if (segment.marker == MARKER_PPT)
		return htj2k_series_add(ppt, peek, segment, error);
	if (!htj2k_marker_check_supported(segment.marker, error))
		return FALSE;

	/* Only the order of packets may change once the tile has been laid out. */
	return (tile->components && segment.marker != MARKER_POC) ||
		htj2k_parameters_read(
			&tile->own, peek, &segment, tile->source->header->image.n_components, error);
}

/* Leaves `body_offset` at the part's first packet. A part may end without an SOD marker. */
static gboolean
read_part_header(Htj2kTile *tile, GError **error)
{
	Htj2kTileSource *source = tile->source;
	g_auto(Htj2kSeries) plt = { 0 };
	g_auto(Htj2kSeries) ppt = { 0 };
	Htj2kSegment segment = { 0 };
	uint64_t offset = tile->part.start + HTJ2K_SOT_BYTES;

	while (offset < tile->part.end && segment.marker != MARKER_SOD) {
		if (!htj2k_segment_next(tile->peek, &offset, &segment, error))
			return FALSE;

		bool is_unfinished = tile->part.may_be_cut && segment.marker != MARKER_SOD;
		if (offset + is_unfinished > tile->part.end)
			return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "a tile-part header is truncated");
		if (!read_part_segment(tile, segment, &plt, &ppt, error))
			return FALSE;
	}
	tile->body_offset = offset;
	if (ppt.count > 0 && !tile->packed.data && tile->n_walked > 0)
		return htj2k_fail(
			error, HTJ2K_ERROR_DAMAGED, "PPT follows packets that have their headers");
	if (!append_ppm(tile, error) ||
		!htj2k_series_join(&ppt, tile->peek->input, &tile->packed, error))
		return FALSE;

	/* Packed headers must be read in turn, whatever PLT says of the bodies. */
	tile->plt.length = tile->plt_offset = 0;
	if (!source->use_pointers || tile->packed.data || plt.count == 0)
		return TRUE;
	source->met_plt = true;
	return htj2k_series_join(&plt, tile->peek->input, &tile->plt, error);
}

gboolean
htj2k_tile_advance_part(Htj2kTile *tile, GError **error)
{
	while (tile->body_offset >= tile->part.end) {
		bool found;

		if (!htj2k_tile_parts_next(tile->source->parts, tile->peek, tile->index, &tile->part_cursor,
				&tile->part, &found, error))
			return FALSE;
		if (!found)
			return tile->n_parts > 0 ||
				htj2k_fail(error, HTJ2K_ERROR_DAMAGED,
					"it is missing: the codestream is truncated or damaged");

		/* Later gaps in the numbering prove nothing: OpenJPH leaves some. */
		if (tile->n_parts++ == 0 && tile->part.index != 0)
			return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "its first tile-part is missing");
		if (!read_part_header(tile, error))
			return FALSE;
	}
	return TRUE;
}

static void
lay_out_resolution(Htj2kTileResolution *out, Htj2kRect component_bounds, uint32_t component,
	const Htj2kCodingStyle *style, int r)
{
	out->component = component;
	out->resolution = r;
	out->levels_below_full = style->levels - r;
	out->block_style = style->block_style;
	out->bounds = htj2k_rect_reduce(component_bounds, out->levels_below_full);

	out->precinct_width_log2 = style->precinct_sizes[r] & 15;
	out->precinct_height_log2 = style->precinct_sizes[r] >> 4;
	out->precincts =
		htj2k_grid_cells(out->bounds, out->precinct_width_log2, out->precinct_height_log2);
	if (htj2k_rect_area(out->precincts) == 1) {
		out->index = &out->lone_entry;
		out->capacity = 1;
	}

	int shift = htj2k_resolution_band_shift(out);
	out->block_width_log2 = MIN(style->block_width_log2, out->precinct_width_log2 - shift);
	out->block_height_log2 = MIN(style->block_height_log2, out->precinct_height_log2 - shift);
}

static gboolean
lay_out(Htj2kTile *tile, GError **error)
{
	const Htj2kMainHeader *header = tile->source->header;
	uint32_t n_components = header->image.n_components, n_resolutions = 0;

	tile->general = tile->own.common.style.is_set ? &tile->own : &header->parameters;
	tile->components = htj2k_allocate(n_components, sizeof *tile->components, error);
	if (!tile->components)
		return FALSE;
	for (uint32_t c = 0; c < n_components; c++) {
		tile->components[c].coding = htj2k_parameters_resolve(&header->parameters, &tile->own, c);
		n_resolutions += tile->components[c].coding.style->levels + 1;
	}

	tile->resolutions = htj2k_allocate(n_resolutions, sizeof *tile->resolutions, error);
	if (!tile->resolutions)
		return FALSE;
	for (uint32_t c = 0; c < n_components; c++) {
		const Htj2kCodingStyle *style = tile->components[c].coding.style;
		Htj2kRect bounds = htj2k_component_area(&header->image.components[c], tile->bounds, 0);

		tile->components[c].resolutions = &tile->resolutions[tile->n_resolutions];
		for (int r = 0; r <= style->levels; r++)
			lay_out_resolution(&tile->resolutions[tile->n_resolutions++], bounds, c, style, r);
	}

	tile->index_bytes = sizeof *tile +
		n_resolutions * (sizeof *tile->resolutions + sizeof(Htj2kPacketCursor)) +
		(tile->own.components ? n_components * sizeof *tile->own.components : 0);
	return htj2k_reserve(
		&tile->packets, &tile->packet_capacity, n_resolutions + 1ULL, sizeof *tile->packets, error);
}

gboolean
htj2k_tile_open(Htj2kTile *tile, GError **error)
{
	GError *cause = NULL;

	tile->bounds = htj2k_image_tile_bounds(&tile->source->header->image, tile->index);
	if (!htj2k_tile_advance_part(tile, &cause))
		htj2k_parameters_clear(&tile->own);
	return (!cause || htj2k_tile_note_failure(tile, cause, error)) && lay_out(tile, error);
}

void
htj2k_tile_free(Htj2kTile *tile)
{
	htj2k_tile_drop_precincts(tile, false);
	for (uint32_t i = 0; i < tile->n_resolutions; i++)
		if (tile->resolutions[i].index != &tile->resolutions[i].lone_entry)
			g_free(tile->resolutions[i].index);
	g_free(tile->resolutions);
	g_free(tile->components);
	g_free(tile->progression.heap);
	g_free(tile->packed.data);
	g_free(tile->plt.data);
	g_free(tile->packets);
	g_clear_error(&tile->damage);
	htj2k_parameters_clear(&tile->own);
	g_free(tile);
}
