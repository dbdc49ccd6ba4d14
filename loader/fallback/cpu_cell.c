/* One cell of the output, from patches to packed pixels. */
#include <string.h>

#include "loader/fallback/cpu_synthesis.h"

/* The rows of one component, with a sample for each pixel, or if `halved` for each pair. */
typedef struct {
	Htj2kSynthesis synthesis;
	Htj2kRect pixels; /* That it supplies */
	Htj2kRect area; /* Of the samples */
	int repeat_x, repeat_y;
	bool halved;
	int64_t first_repeats; /* How many pixels show the first sample of a row */
	uint8_t *repeated;
	Htj2kPixelFormat alone; /* For pixels that it supplies and others do not */

	const uint8_t *row;
	int64_t next_sample_y, next_y; /* The next row of samples, and the first pixels to show it */
} Channel;

/* Neighbouring components that are packed together. Under subsampling, the pixels that they supply
 * can differ at the edges of a tile.
 */
typedef struct {
	Htj2kRect pixels, common; /* That any of them supplies, and that all do */
	Htj2kPixelFormat format;
	Htj2kNeeds needs[HTJ2K_PACKED_COMPONENTS];
	Channel channels[HTJ2K_PACKED_COMPONENTS];
	uint8_t *packed; /* A row of some of these components alone */
} Group;

/* Three that share a transform supply the same pixels, and are never packed apart. */
static bool
packs_with(const Group *group, const Htj2kTileComponent *component, Htj2kRect pixels)
{
	const Htj2kTileComponent *first = group->needs[0].component;

	if (component->kind != first->kind)
		return false;
	return memcmp(&pixels, &group->pixels, sizeof pixels) == 0 ||
		(!first->transformed && !htj2k_rect_is_empty(htj2k_rect_intersect(pixels, group->common)));
}

static void
form_group(Group *group, const Htj2kPlan *plan, const Htj2kTileComponent *components,
	uint32_t available, Htj2kRect cell)
{
	uint32_t n = 0;

	group->pixels = group->common = htj2k_rect_intersect(components->pixels, cell);
	for (; n < MIN(available, HTJ2K_PACKED_COMPONENTS); n++) {
		Htj2kRect pixels = htj2k_rect_intersect(components[n].pixels, cell);

		if (n > 0 && !packs_with(group, &components[n], pixels))
			break;
		group->channels[n].pixels = pixels;
		group->pixels = htj2k_rect_enclose(group->pixels, pixels);
		group->common = htj2k_rect_intersect(group->common, pixels);
		htj2k_needs_of_pixels(&group->needs[n], plan, &components[n], cell);
		group->format.ranges[n] = htj2k_range(components[n].depth, components[n].is_signed);
	}

	group->format.n_components = (int) n;
	group->format.transformed = components->transformed && n >= 3;
	group->format.packing = plan->packing;
	group->format.halved = 0;
}

static void
start_channel(Channel *channel, const Htj2kNeeds *needs, uint8_t *repeated)
{
	Htj2kRect pixels = channel->pixels;

	channel->area = needs->areas[needs->component->levels];
	channel->repeat_x = needs->component->repeat_x;
	channel->repeat_y = needs->component->repeat_y;
	channel->first_repeats = (channel->area.x0 + 1) * channel->repeat_x - pixels.x0;
	channel->halved = channel->repeat_x == 2 && !needs->component->transformed &&
		channel->area.x0 == pixels.x0 / 2 && channel->area.x1 == (pixels.x1 + 1) / 2;
	channel->row = channel->repeated = repeated;
	channel->next_sample_y = channel->area.y0;
	channel->next_y = pixels.y0;

	/* A tile may be too small to hold any sample of a subsampled component. */
	if (htj2k_rect_is_empty(channel->area)) {
		memset(repeated, 0, htj2k_rect_width(pixels) * channel->synthesis.value_bytes);
		channel->next_y = pixels.y1;
	}
}

/* Vectors run over the slack of rows too, where stale integers would be slow subnormal floats. */
static uint8_t *
reserve_rows(Htj2kWorker *worker, size_t size, Htj2kKind kind)
{
	if (size > worker->row_scratch.size || kind != HTJ2K_KIND_FLOAT)
		worker->float_bytes = 0;

	uint8_t *rows = htj2k_scratch_reserve(worker->window, &worker->row_scratch, size);

	if (rows && kind == HTJ2K_KIND_FLOAT && size > worker->float_bytes) {
		memset(rows + worker->float_bytes, 0, size - worker->float_bytes);
		worker->float_bytes = size;
	}
	return rows;
}

static bool
start_group(Htj2kWorker *worker, Group *group)
{
	Htj2kKind kind = group->needs[0].component->kind;
	size_t width = htj2k_rect_width(group->pixels);
	int n = group->format.n_components;
	int value_bytes = htj2k_kind_bytes(kind);
	Htj2kSynthesisSizes sizes = { 0 };
	Htj2kSynthesisMemory memory;

	for (int c = 0; c < n; c++)
		htj2k_synthesis_measure(&group->channels[c].synthesis, &group->needs[c], &sizes);

	memory.rows = reserve_rows(worker,
		sizes.row_bytes + htj2k_row_size(sizes.spare_values, value_bytes) +
			n * htj2k_row_size(width, value_bytes),
		kind);
	memory.spans = (Htj2kSpan *) htj2k_scratch_reserve(worker->window, &worker->cell_scratch,
		sizes.n_spans * sizeof(Htj2kSpan) + width * n * sizeof(uint32_t));
	if (!memory.rows || !memory.spans)
		return false;

	memory.spare = htj2k_row_cut(&memory.rows, sizes.spare_values, value_bytes);
	for (int c = 0; c < n; c++) {
		Channel *channel = &group->channels[c];

		htj2k_synthesis_start(&channel->synthesis, worker->window, &group->needs[c], &memory);
		start_channel(channel, &group->needs[c], htj2k_row_cut(&memory.rows, width, value_bytes));
		group->format.halved |= (unsigned) channel->halved << c;
	}
	group->packed = (uint8_t *) memory.spans;
	return true;
}

/* Gives each pixel its sample. The first and the last sample fill any that have none. */
static G_GNUC_NO_INLINE void
repeat_samples(const Channel *channel, const uint8_t *from, int64_t width)
{
	int size = channel->synthesis.value_bytes;
	int64_t inner = htj2k_rect_width(channel->area) - 2;
	int64_t done = inner < 0 ? 0 : channel->first_repeats;
	uint8_t *to = channel->repeated;

	for (int64_t x = 0; x < done; x++)
		htj2k_copy_value(to + x * size, from, size);

	if (inner > 0 && channel->repeat_x == 1)
		memcpy(to + done * size, from + size, inner * size);
	else
		for (int64_t i = 0; i < inner; i++)
			for (int x = 0; x < channel->repeat_x; x++)
				htj2k_copy_value(
					to + (done + i * channel->repeat_x + x) * size, from + (1 + i) * size, size);

	for (int64_t x = done + MAX(inner, 0) * channel->repeat_x; x < width; x++)
		htj2k_copy_value(to + x * size, from + (inner + 1) * size, size);
}

HTJ2K_INLINE const uint8_t *
channel_row(Channel *channel, int64_t y)
{
	int64_t width = htj2k_rect_width(channel->pixels);

	if (y < channel->next_y)
		return channel->row;

	channel->row = htj2k_synthesis_row(&channel->synthesis, channel->next_sample_y++);
	channel->next_y = channel->next_sample_y < channel->area.y1
		? channel->next_sample_y * channel->repeat_y
		: G_MAXINT64;
	if (!channel->halved && htj2k_rect_width(channel->area) != width) {
		repeat_samples(channel, channel->row, width);
		channel->row = channel->repeated;
	}
	return channel->row;
}

static void
scatter(uint8_t *to, size_t pixel_bytes, const uint8_t *from, size_t size, size_t count)
{
	for (size_t i = 0; i < count; i++, to += pixel_bytes, from += size)
		if (size == 1)
			*to = *from;
		else if (size == 2)
			memcpy(to, from, 2);
		else if (size == 4)
			memcpy(to, from, 4);
		else
			memcpy(to, from, size);
}

/* Where the first of some components goes. */
static uint8_t *
place_of(const Htj2kWindow *window, int64_t x, int64_t y, uint32_t component)
{
	const Htj2kPlan *plan = window->plan;

	return window->pixels + (y - plan->area.y0) * window->stride +
		(x - plan->area.x0) * htj2k_plan_pixel_bytes(plan) +
		(size_t) component * plan->packing.sample_bytes;
}

/* Packs columns `x0` up to `x1` of row `y`, for the format's components from channel `first` on. */
HTJ2K_INLINE void
pack_run(const Htj2kWindow *window, Group *group, const Htj2kPixelFormat *format, int first,
	int64_t x0, int64_t x1, int64_t y)
{
	const Htj2kSynthesis *synthesis = &group->channels[first].synthesis;
	size_t pixel_bytes = htj2k_plan_pixel_bytes(window->plan);
	size_t own_bytes = (size_t) format->n_components * format->packing.sample_bytes;
	uint8_t *to = place_of(window, x0, y, synthesis->component->index);
	const void *rows[HTJ2K_PACKED_COMPONENTS];

	for (int c = 0; c < format->n_components; c++) {
		Channel *channel = &group->channels[first + c];
		int64_t place = channel->halved ? x0 / 2 - channel->area.x0 : x0 - channel->pixels.x0;

		rows[c] = channel_row(channel, y) + place * synthesis->value_bytes;
	}
	if (own_bytes == pixel_bytes || x1 - x0 == 1)
		synthesis->kernels->pack(to, window->stride, rows, x1 - x0, format);
	else {
		synthesis->kernels->pack(group->packed, 0, rows, x1 - x0, format);
		scatter(to, pixel_bytes, group->packed, own_bytes, x1 - x0);
	}
}

/* The kernels take a halved row from the first pixel of a pair. */
HTJ2K_INLINE void
write_run(const Htj2kWindow *window, Group *group, const Htj2kPixelFormat *format, int first,
	int64_t x0, int64_t x1, int64_t y)
{
	for (int64_t end; x0 < x1; x0 = end) {
		end = format->halved && x0 % 2 ? x0 + 1 : x1;
		pack_run(window, group, format, first, x0, end, y);
	}
}

/* What one channel supplies to a row, on either side of the columns that all do. */
static void
write_edges(const Htj2kWindow *window, Group *group, int index, int64_t y)
{
	const Channel *channel = &group->channels[index];
	Htj2kRect own = channel->pixels, done = group->common;

	if (y < own.y0 || y >= own.y1)
		return;
	if (y < done.y0 || y >= done.y1)
		done.x0 = done.x1 = own.x1;
	write_run(window, group, &channel->alone, index, own.x0, done.x0, y);
	write_run(window, group, &channel->alone, index, done.x1, own.x1, y);
}

static void
write_group(const Htj2kWindow *window, Group *group)
{
	Htj2kRect common = group->common;
	bool has_edges = !htj2k_rect_contains(common, group->pixels);

	for (int c = 0; has_edges && c < group->format.n_components; c++)
		group->channels[c].alone = (Htj2kPixelFormat){ 1, false, { group->format.ranges[c] },
			group->format.packing, group->channels[c].halved };
	for (int64_t y = group->pixels.y0; y < group->pixels.y1; y++) {
		if (y >= common.y0 && y < common.y1)
			write_run(window, group, &group->format, 0, common.x0, common.x1, y);
		for (int c = 0; has_edges && c < group->format.n_components; c++)
			write_edges(window, group, c, y);
	}
}

static void
form_first_group(Group *group, const Htj2kPlan *plan, uint32_t tile, Htj2kRect cell)
{
	form_group(group, plan, &plan->components[(size_t) tile * plan->n_components],
		plan->n_components, cell);
}

void
htj2k_cell_claim(Htj2kWorker *worker, uint32_t tile, Htj2kRect cell)
{
	Group group;

	form_first_group(&group, worker->window->plan, tile, cell);
	htj2k_patches_claim(worker, group.needs, group.format.n_components);
}

bool
htj2k_cell_is_ready(Htj2kWindow *window, uint32_t tile, Htj2kRect cell)
{
	Group group;

	form_first_group(&group, window->plan, tile, cell);
	return htj2k_patches_ready(window, group.needs, group.format.n_components, false);
}

void
htj2k_cell_decode(Htj2kWorker *worker, uint32_t tile, Htj2kRect cell, bool alone)
{
	Htj2kWindow *window = worker->window;
	const Htj2kPlan *plan = window->plan;
	const Htj2kTileComponent *components = &plan->components[(size_t) tile * plan->n_components];
	Group group;

	for (uint32_t first = 0; first < plan->n_components; first += group.format.n_components) {
		form_group(&group, plan, &components[first], plan->n_components - first, cell);
		if (htj2k_rect_is_empty(group.pixels))
			continue;

		if (first > 0) {
			htj2k_patches_claim(worker, group.needs, group.format.n_components);
			htj2k_blocks_flush(worker);
		}
		if (!alone)
			htj2k_patches_ready(window, group.needs, group.format.n_components, true);
		if (window->failed || !start_group(worker, &group))
			return;
		write_group(window, &group);
		for (int c = 0; c < group.format.n_components; c++)
			htj2k_patches_release(window, &group.needs[c]);
	}
}
