/* The OpenJPEG engine. It takes tiles in the order of the file, each whole: asked for a window of
 * an HT tile OpenJPEG returns a constant, and asked for one tile after another it loses its place
 * among their tile-parts.
 */
#include <string.h>

#include "kernels/arithmetic.h"
#include "loader/counters.h"
#include "loader/fallback/buffers.h"
#include "loader/fallback/openjpeg_reader.h"

typedef struct {
	const Htj2kRequest *request;
	const Htj2kImage *image;
	uint8_t *pixels;

	Htj2kRect tiles; /* The columns and rows of those that supply a sample */
	int64_t n_missing;
} Job;

/* OpenJPEG stores a tile's components one after another, in samples of this size. */
static int
stored_bytes(const Htj2kComponent *component)
{
	return component->depth <= 16 ? (component->depth + 7) / 8 : 4;
}

/* Components follow each other without padding, so a sample may be misaligned. */
HTJ2K_INLINE uint32_t
load_sample(const uint8_t *from, int bytes, bool is_signed)
{
	uint16_t half;
	uint32_t word;

	if (bytes == 1)
		return is_signed ? (uint32_t) (int8_t) *from : *from;
	if (bytes == 2) {
		memcpy(&half, from, sizeof half);
		return is_signed ? (uint32_t) (int16_t) half : half;
	}
	memcpy(&word, from, sizeof word);
	return word;
}

HTJ2K_INLINE void
store_sample(void *to, int bytes, uint32_t value)
{
	if (bytes == 1)
		*(uint8_t *) to = (uint8_t) value;
	else if (bytes == 2)
		*(uint16_t *) to = (uint16_t) value;
	else
		*(uint32_t *) to = value;
}

static uint8_t *
sample_address(const Job *job, uint32_t component, int64_t x, int64_t y)
{
	Htj2kRect area = job->request->area;
	int64_t pixel = (y - area.y0) * htj2k_rect_width(area) + x - area.x0;

	return job->pixels +
		(pixel * job->image->n_components + component) * job->request->view.packing.sample_bytes;
}

/* What the other engines give where there is no data. */
static void
fill_blank(const Job *job)
{
	Htj2kPacking packing = job->request->view.packing;
	uint8_t *to = job->pixels;

	for (int64_t n = htj2k_rect_area(job->request->area); n > 0; n--)
		for (uint32_t i = 0; i < job->image->n_components; i++, to += packing.sample_bytes) {
			const Htj2kComponent *component = &job->image->components[i];
			Htj2kRange range = htj2k_range(component->depth, component->is_signed);

			store_sample(to, packing.sample_bytes, range.level_shift << packing.shift);
		}
}

static bool
has_empty_component(const Job *job)
{
	for (uint32_t i = 0; i < job->image->n_components; i++)
		if (htj2k_rect_is_empty(htj2k_component_area(
				&job->image->components[i], job->image->bounds, job->request->view.page)))
			return true;
	return false;
}

/* Packs one component of a tile, which has the samples of `held`. */
static void
pack_component(const Job *job, uint32_t index, Htj2kRect held, const uint8_t *samples)
{
	const Htj2kComponent component = job->image->components[index];
	Htj2kPacking packing = job->request->view.packing;
	Htj2kRect all = htj2k_component_area(&component, job->image->bounds, job->request->view.page);
	int repeat_x = component.dx / job->image->finest_dx;
	int repeat_y = component.dy / job->image->finest_dy;
	int bytes = stored_bytes(&component);
	size_t step = job->image->n_components * (size_t) packing.sample_bytes;

	/* The first sample also serves the pixels that come before it. */
	Htj2kRect supplied = { held.x0 == all.x0 ? 0 : held.x0 * repeat_x,
		held.y0 == all.y0 ? 0 : held.y0 * repeat_y, held.x1 * repeat_x, held.y1 * repeat_y };
	Htj2kRect area = htj2k_rect_intersect(supplied, job->request->area);

	if (htj2k_rect_is_empty(held) || htj2k_rect_is_empty(area))
		return;

	for (int64_t y = area.y0; y < area.y1; y++) {
		int64_t row = htj2k_max(y / repeat_y - held.y0, 0);
		int64_t column = htj2k_max(area.x0 / repeat_x, held.x0);
		int64_t next_column_at = (column + 1) * repeat_x;
		const uint8_t *from = samples + (row * htj2k_rect_width(held) + column - held.x0) * bytes;
		uint8_t *to = sample_address(job, index, area.x0, y);

		for (int64_t x = area.x0; x < area.x1; x++, to += step) {
			if (x == next_column_at) {
				from += bytes;
				next_column_at += repeat_x;
			}
			store_sample(to, packing.sample_bytes,
				load_sample(from, bytes, component.is_signed) << packing.shift);
		}
	}
}

static gboolean
pack_tile(Job *job, const Htj2kOpenjpegTile *tile, GError **error)
{
	const Htj2kImage *image = job->image;
	Htj2kRect bounds = htj2k_image_tile_bounds(image, tile->index);
	uint64_t offset = 0;

	for (uint32_t i = 0; i < image->n_components; i++) {
		Htj2kRect held =
			htj2k_component_area(&image->components[i], bounds, job->request->view.page);
		uint64_t start = offset;

		offset += (uint64_t) htj2k_rect_area(held) * (uint64_t) stored_bytes(&image->components[i]);
		if (offset > tile->size)
			break;
		pack_component(job, i, held, tile->samples + start);
	}
	if (offset != tile->size)
		return htj2k_fail(error, HTJ2K_ERROR_UNSUPPORTED,
			"OpenJPEG decoded tile %u at an unexpected size", tile->index);
	return TRUE;
}

/* Notes a tile in `seen`. False if it is not wanted, or not any more. */
static bool
claim_tile(Job *job, bool *seen, uint32_t index)
{
	int64_t column = index % job->image->tiles_across, row = index / job->image->tiles_across;

	if (!htj2k_rect_contains(job->tiles, (Htj2kRect){ column, row, column + 1, row + 1 }) ||
		seen[index])
		return false;

	seen[index] = true;
	job->n_missing--;
	return true;
}

static Htj2kRect
tiles_on_grid(const Job *job)
{
	const Htj2kImage *image = job->image;
	int64_t first = job->tiles.y0 * image->tiles_across + job->tiles.x0;
	int64_t last = (job->tiles.y1 - 1) * image->tiles_across + job->tiles.x1 - 1;
	Htj2kRect from = htj2k_image_tile_bounds(image, (uint32_t) first);
	Htj2kRect to = htj2k_image_tile_bounds(image, (uint32_t) last);

	return (Htj2kRect){ from.x0, from.y0, to.x1, to.y1 };
}

static gboolean
decode_tiles(Job *job, bool has_eoc, GError **error)
{
	size_t n_tiles = (size_t) job->image->tiles_across * job->image->tiles_down;
	g_autofree bool *seen = htj2k_allocate(n_tiles, sizeof(bool), error);
	g_autoptr(Htj2kOpenjpegReader) reader =
		seen ? htj2k_openjpeg_open(job->request, tiles_on_grid(job), has_eoc, error) : NULL;

	if (!reader)
		return FALSE;

	while (job->n_missing > 0) {
		Htj2kOpenjpegTile tile;

		if (!htj2k_openjpeg_next_tile(reader, &tile, error))
			return FALSE;
		if (!claim_tile(job, seen, tile.index))
			return htj2k_fail(
				error, HTJ2K_ERROR_DAMAGED, "OpenJPEG met tile %u out of turn", tile.index);
		if (!pack_tile(job, &tile, error))
			return FALSE;
	}
	return TRUE;
}

/* OpenJPEG fails some complete files that lack EOC, and passes some that are cut between packets.
 * So where the marker is missing, our own parser says whether the packets needed are all there.
 */
static gboolean
check_ending(const Htj2kRequest *request, bool *has_eoc, GError **damage, GError **error)
{
	uint64_t offset, end;
	uint8_t last[2];

	htj2k_codestream_extent(request->codestream, &offset, &end);
	if (!htj2k_input_read(htj2k_codestream_input(request->codestream), end - 2, last, 2, error))
		return FALSE;
	*has_eoc = memcmp(last, HTJ2K_EOC_BYTES, 2) == 0;
	if (*has_eoc)
		return TRUE;

	g_autoptr(Htj2kPlan) plan =
		htj2k_plan_new(request->codestream, &request->view, request->area, damage, error);
	return plan != NULL;
}

gboolean
htj2k_openjpeg_decode(const Htj2kRequest *request, Htj2kPixels *pixels, GError **error)
{
	Job job = { .request = request, .image = htj2k_codestream_image(request->codestream) };
	g_autoptr(GError) failure = NULL;
	bool has_eoc;

	if (!check_ending(request, &has_eoc, &pixels->damage, error) ||
		!htj2k_pixels_allocate(pixels, request, error))
		return FALSE;

	job.pixels = pixels->data;
	job.tiles = htj2k_image_tiles_shown(job.image, request->area, request->view.page);
	job.n_missing = htj2k_rect_area(job.tiles);
	if (request->view.salvage || has_empty_component(&job))
		fill_blank(&job);

	htj2k_count(HTJ2K_COUNT_OPENJPEG_WINDOWS, 1);
	if (job.n_missing == 0 || decode_tiles(&job, has_eoc, &failure))
		return TRUE;

	if (!request->view.salvage || !g_error_matches(failure, HTJ2K_ERROR, HTJ2K_ERROR_DAMAGED)) {
		g_propagate_error(error, g_steal_pointer(&failure));
		return FALSE;
	}
	if (!pixels->damage)
		pixels->damage = g_steal_pointer(&failure);
	return TRUE;
}
