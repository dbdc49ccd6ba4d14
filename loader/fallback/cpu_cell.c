/* One cell of the output, from patches to packed pixels. */
#include <string.h>

#include "loader/fallback/cpu_synthesis.h"

/* The rows of one component, with a sample for each pixel. */
typedef struct {
	Htj2kSynthesis synthesis;
	Htj2kRect area; /* Of the samples */
	int repeat_x, repeat_y;
	int64_t first_repeats; /* How many pixels show the first sample of a row */
	uint8_t *repeated;

	const uint8_t *row;
	int64_t next_sample_y, next_y; /* The next row of samples, and the first pixels to show it */
} Channel;

/* Neighbouring components that are packed together. */
typedef struct {
	Htj2kRect pixels;
	Htj2kPixelFormat format;
	Htj2kNeeds needs[HTJ2K_PACKED_COMPONENTS];
	Channel channels[HTJ2K_PACKED_COMPONENTS];
	uint8_t *packed; /* A row of these components alone */
} Group;

static bool
packs_with(const Group *group, const Htj2kTileComponent *component, Htj2kRect cell)
{
	Htj2kRect pixels = htj2k_rect_intersect(component->pixels, cell);

	return component->kind == group->needs[0].component->kind &&
		memcmp(&pixels, &group->pixels, sizeof pixels) == 0;
}

static void
form_group(Group *group, const Htj2kPlan *plan, const Htj2kTileComponent *components,
	uint32_t available, Htj2kRect cell)
{
	uint32_t n = 0;

	group->pixels = htj2k_rect_intersect(components->pixels, cell);
	do {
		htj2k_needs_of_pixels(&group->needs[n], plan, &components[n], cell);
		group->format.ranges[n] = htj2k_range(components[n].depth, components[n].is_signed);
		n++;
	} while (
		n < MIN(available, HTJ2K_PACKED_COMPONENTS) && packs_with(group, &components[n], cell));

	group->format.n_components = (int) n;
	group->format.transformed = components->transformed && n >= 3;
	group->format.packing = plan->packing;
}

static void
start_channel(Channel *channel, const Htj2kNeeds *needs, Htj2kRect pixels, uint8_t *repeated)
{
	channel->area = needs->areas[needs->component->levels];
	channel->repeat_x = needs->component->repeat_x;
	channel->repeat_y = needs->component->repeat_y;
	channel->first_repeats = (channel->area.x0 + 1) * channel->repeat_x - pixels.x0;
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
	size_t row_size = htj2k_row_size(width, htj2k_kind_bytes(kind));
	int n = group->format.n_components;
	size_t row_bytes = n * row_size, n_spans = 0;

	for (int c = 0; c < n; c++)
		htj2k_synthesis_measure(&group->needs[c], &row_bytes, &n_spans);

	uint8_t *rows = reserve_rows(worker, row_bytes, kind);
	Htj2kSpan *spans = (Htj2kSpan *) htj2k_scratch_reserve(worker->window, &worker->cell_scratch,
		n_spans * sizeof(Htj2kSpan) + width * n * sizeof(uint32_t));

	if (!rows || !spans)
		return false;
	for (int c = 0; c < n; c++) {
		htj2k_synthesis_start(
			&group->channels[c].synthesis, worker->window, &group->needs[c], &rows, &spans);
		start_channel(&group->channels[c], &group->needs[c], group->pixels, rows);
		rows += row_size;
	}
	group->packed = (uint8_t *) spans;
	return true;
}

/* Gives each pixel its sample. The first and the last sample fill any that have none. */
static void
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
	else if (inner > 0 && channel->repeat_x == 2)
		channel->synthesis.kernels->double_up(to + done * size, from + size, inner);
	else
		for (int64_t i = 0; i < inner; i++)
			for (int x = 0; x < channel->repeat_x; x++)
				htj2k_copy_value(
					to + (done + i * channel->repeat_x + x) * size, from + (1 + i) * size, size);

	for (int64_t x = done + MAX(inner, 0) * channel->repeat_x; x < width; x++)
		htj2k_copy_value(to + x * size, from + (inner + 1) * size, size);
}

static const void *
channel_row(Channel *channel, int64_t y, int64_t width)
{
	if (y < channel->next_y)
		return channel->row;

	channel->row = htj2k_synthesis_row(&channel->synthesis, channel->next_sample_y++);
	channel->next_y = channel->next_sample_y < channel->area.y1
		? channel->next_sample_y * channel->repeat_y
		: G_MAXINT64;
	if (htj2k_rect_width(channel->area) != width) {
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

static void
write_group(const Htj2kWindow *window, Group *group, uint32_t first_component)
{
	const Htj2kPlan *plan = window->plan;
	const Htj2kRowKernels *kernels = group->channels[0].synthesis.kernels;
	size_t pixel_bytes = htj2k_plan_pixel_bytes(plan);
	size_t group_bytes = (size_t) group->format.n_components * plan->packing.sample_bytes;
	size_t stride = htj2k_rect_width(plan->area) * pixel_bytes;
	size_t width = htj2k_rect_width(group->pixels);
	uint8_t *to = window->pixels + (group->pixels.y0 - plan->area.y0) * stride +
		(group->pixels.x0 - plan->area.x0) * pixel_bytes +
		(size_t) first_component * plan->packing.sample_bytes;

	for (int64_t y = group->pixels.y0; y < group->pixels.y1; y++, to += stride) {
		const void *rows[HTJ2K_PACKED_COMPONENTS];

		for (int c = 0; c < group->format.n_components; c++)
			rows[c] = channel_row(&group->channels[c], y, (int64_t) width);
		if (group_bytes == pixel_bytes)
			kernels->pack(to, stride, rows, width, &group->format);
		else {
			kernels->pack(group->packed, 0, rows, width, &group->format);
			scatter(to, pixel_bytes, group->packed, group_bytes, width);
		}
	}
}

bool
htj2k_cell_prepare(Htj2kWorker *worker, uint32_t tile, Htj2kRect cell)
{
	const Htj2kPlan *plan = worker->window->plan;
	Group group;

	form_group(&group, plan, &plan->components[(size_t) tile * plan->n_components],
		plan->n_components, cell);
	htj2k_patches_claim(worker, group.needs, group.format.n_components);
	return htj2k_patches_ready(worker->window, group.needs, group.format.n_components, false);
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

		htj2k_patches_claim(worker, group.needs, group.format.n_components);
		if (!alone)
			htj2k_patches_ready(window, group.needs, group.format.n_components, true);
		if (window->failed || !start_group(worker, &group))
			return;
		write_group(window, &group, first);
		for (int c = 0; c < group.format.n_components; c++)
			htj2k_patches_release(window, &group.needs[c]);
	}
}
