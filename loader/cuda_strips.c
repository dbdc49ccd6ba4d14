#include "loader/cuda_strips.h"

/* A cut decodes a row of blocks twice at every level, so strips are large and tall. They bound the
 * memory in use, and finer ones keep a device busy that has no other window to work on.
 */
#define STRIP_BYTES ((size_t) 32 << 20)
#define OVERLAPPED_STRIP_BYTES ((size_t) 8 << 20)
#define SHORTEST_OVERLAPPED_STRIP 1024

/* A cut this far below a multiple of 128 rows is clear of the edges of blocks in the finest levels.
 * One that is near an edge needs the blocks on both sides twice.
 */
#define CUT_GRID 128
#define CUT_OFFSET 40

static int64_t
page_scale(const Htj2kStrips *strips)
{
	return (int64_t) htj2k_codestream_image(strips->request->codestream)->finest_dy
		<< strips->request->view.page;
}

static int64_t
tile_row_at(const Htj2kStrips *strips, int64_t y)
{
	const Htj2kImage *image = htj2k_codestream_image(strips->request->codestream);

	return (y * page_scale(strips) - image->tile_y0) / image->tile_height;
}

static int64_t
strip_top(const Htj2kStrips *strips, int64_t strip)
{
	const Htj2kImage *image = htj2k_codestream_image(strips->request->codestream);
	Htj2kRect area = strips->request->area;
	int64_t y = area.y0 + strip * (htj2k_rect_height(area) / strips->count);

	if (strip == 0 || strip == strips->count)
		return strip ? area.y1 : area.y0;
	if (!strips->tile_rows)
		return y - y % CUT_GRID + CUT_OFFSET;

	int64_t row = tile_row_at(strips, area.y0) + strip * strips->tile_rows;

	return htj2k_ceil_div(image->tile_y0 + row * image->tile_height, page_scale(strips));
}

/* Strips become whole rows of tiles, if those are no taller, since such a cut costs nothing. */
static void
fit_strips_to_tiles(Htj2kStrips *strips, bool is_preloaded)
{
	Htj2kRect area = strips->request->area;
	int64_t tile_height = htj2k_codestream_image(strips->request->codestream)->tile_height;
	int64_t height = htj2k_rect_height(area) / strips->count * page_scale(strips);

	if (strips->count == 1 || tile_height > height)
		return;
	strips->tile_rows = (height + tile_height / 2) / tile_height;
	strips->count = htj2k_ceil_div(
		tile_row_at(strips, area.y1 - 1) - tile_row_at(strips, area.y0) + 1, strips->tile_rows);

	/* A sliver is worth a job of its own only where it gets the download going. */
	int64_t last_height = area.y1 - strip_top(strips, strips->count - 1);

	if (!is_preloaded && strips->count > 1 && 2 * last_height * page_scale(strips) < height)
		strips->count--;
}

static int64_t
count_strips(const Htj2kStrips *strips, size_t strip_bytes, int64_t shortest)
{
	Htj2kRect area = strips->request->area;
	size_t size = htj2k_request_bytes(strips->request);
	int64_t count = (int64_t) ((size + strip_bytes / 2) / strip_bytes);

	return htj2k_max(htj2k_min(count, htj2k_rect_height(area) / shortest), 1);
}

Htj2kStrips
htj2k_strips_cut(const Htj2kRequest *request, bool is_alone, bool is_preloaded)
{
	Htj2kStrips strips = { .request = request };

	strips.count = count_strips(&strips, STRIP_BYTES, HTJ2K_SHORTEST_STRIP);
	if (is_alone && !is_preloaded)
		strips.count = htj2k_max(
			strips.count, count_strips(&strips, OVERLAPPED_STRIP_BYTES, SHORTEST_OVERLAPPED_STRIP));
	fit_strips_to_tiles(&strips, is_preloaded);
	return strips;
}

Htj2kRect
htj2k_strips_area(const Htj2kStrips *strips, int64_t strip)
{
	Htj2kRect area = strips->request->area;

	return (Htj2kRect){ area.x0, strip_top(strips, strip), area.x1, strip_top(strips, strip + 1) };
}
