/* One cell of the output, from patches to packed pixels. */
#include <string.h>

#include "loader/fallback/cpu_synthesis.h"

/* Neighbouring components that are packed together. */
typedef struct {
	Htj2kRect pixels;
	Htj2kPixelFormat format;
	Htj2kNeeds needs[HTJ2K_PACKED_COMPONENTS];
	Htj2kSynthesis syntheses[HTJ2K_PACKED_COMPONENTS];
	uint8_t *repeated[HTJ2K_PACKED_COMPONENTS]; /* A row with one sample for each pixel */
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

static bool
start_group(Htj2kWorker *worker, Group *group)
{
	size_t width = htj2k_rect_width(group->pixels);
	size_t row_size = htj2k_row_size(width, htj2k_kind_bytes(group->needs[0].component->kind));
	size_t sizes[HTJ2K_PACKED_COMPONENTS];
	size_t total = width * HTJ2K_PACKED_COMPONENTS * sizeof(uint32_t);
	int n = group->format.n_components;

	for (int c = 0; c < n; c++) {
		sizes[c] = htj2k_synthesis_scratch_size(&group->needs[c]);
		total += sizes[c] + row_size;
	}

	uint8_t *scratch = htj2k_scratch_reserve(worker->window, &worker->row_scratch, total);

	if (!scratch)
		return false;
	for (int c = 0; c < n; c++) {
		htj2k_synthesis_start(&group->syntheses[c], worker->window, &group->needs[c], scratch);
		group->repeated[c] = scratch + sizes[c];
		scratch += sizes[c] + row_size;
	}
	group->packed = scratch;
	return true;
}

/* Gives each pixel of the group's row its sample. */
static void
repeat_samples(const Group *group, int c, const uint8_t *samples, Htj2kRect area)
{
	const Htj2kSynthesis *synthesis = &group->syntheses[c];
	int repeat = group->needs[c].component->repeat_x;
	size_t size = synthesis->value_bytes;
	uint8_t *to = group->repeated[c];

	for (int64_t x = group->pixels.x0; x < group->pixels.x1;) {
		int64_t sample = CLAMP(x / repeat, area.x0, area.x1 - 1);
		const uint8_t *from = samples + (sample - area.x0) * size;
		int64_t count = 1;

		if (repeat == 2 && x == 2 * sample) {
			count = MIN(2 * area.x1, group->pixels.x1) - x;
			synthesis->kernels->double_up(to, from, (count + 1) / 2);
		}
		else
			memcpy(to, from, size);
		to += count * size;
		x += count;
	}
}

static const void *
component_row(Group *group, int c, int64_t y)
{
	const Htj2kTileComponent *component = group->needs[c].component;
	Htj2kRect area = group->needs[c].areas[component->levels];

	/* A tile may be too small to hold any sample of a subsampled component. */
	if (htj2k_rect_is_empty(area))
		return memset(group->repeated[c], 0,
			htj2k_rect_width(group->pixels) * htj2k_kind_bytes(component->kind));

	int64_t row = component->repeat_y == 1 ? y : y / component->repeat_y;
	const uint8_t *samples =
		htj2k_synthesis_row(&group->syntheses[c], CLAMP(row, area.y0, area.y1 - 1));

	if (component->repeat_x == 1 && area.x0 == group->pixels.x0 && area.x1 == group->pixels.x1)
		return samples;
	repeat_samples(group, c, samples, area);
	return group->repeated[c];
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
	const Htj2kRowKernels *kernels = group->syntheses[0].kernels;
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
			rows[c] = component_row(group, c, y);
		if (group_bytes == pixel_bytes)
			kernels->pack(to, rows, width, &group->format);
		else {
			kernels->pack(group->packed, rows, width, &group->format);
			scatter(to, pixel_bytes, group->packed, group_bytes, width);
		}
	}
}

void
htj2k_cell_decode(Htj2kWorker *worker, uint32_t tile, Htj2kRect cell)
{
	Htj2kWindow *window = worker->window;
	const Htj2kPlan *plan = window->plan;
	const Htj2kTileComponent *components = &plan->components[(size_t) tile * plan->n_components];
	Group group;

	for (uint32_t first = 0; first < plan->n_components; first += group.format.n_components) {
		form_group(&group, plan, &components[first], plan->n_components - first, cell);
		if (htj2k_rect_is_empty(group.pixels))
			continue;

		htj2k_patches_acquire(worker, group.needs, group.format.n_components);
		if (window->failed || !start_group(worker, &group))
			return;
		write_group(window, &group, first);
		for (int c = 0; c < group.format.n_components; c++)
			htj2k_patches_release(window, &group.needs[c]);
	}
}
