/* Chooses a tile's kernels and storage, and lays its planes out in scratch. */
#include "cuda_runtime/batch_builder.h"

/* Signed half steps fit 16 bits up to this K. */
#define HALF_STEPS_MAX_PLANES 14

static bool
rects_equal(Htj2kRect a, Htj2kRect b)
{
	return a.x0 == b.x0 && a.y0 == b.y0 && a.x1 == b.x1 && a.y1 == b.y1;
}

/* Whether a pixels kernel can take a component together with its tile's first. */
static bool
can_fuse(const Htj2kPlan *plan, const Htj2kTileComponent *one, const Htj2kTileComponent *first)
{
	const Htj2kResolution *last = htj2k_component_resolution(plan, one, one->levels);
	const Htj2kResolution *model = htj2k_component_resolution(plan, first, first->levels);

	return one->levels > 0 && one->kind == first->kind && one->kind != HTJ2K_KIND_INT64 &&
		one->depth == first->depth && one->is_signed == first->is_signed && one->repeat_x == 1 &&
		one->repeat_y == 1 && !htj2k_rect_is_empty(last->area) &&
		htj2k_rect_width(last->bounds) > 1 && htj2k_rect_height(last->bounds) > 1 &&
		rects_equal(last->area, one->pixels) && rects_equal(last->area, model->area) &&
		rects_equal(last->bounds, model->bounds);
}

static Htj2kKernel
choose_finisher(const Htj2kPlan *plan, const Htj2kTileComponent *components)
{
	static const Htj2kKernel grey[] = {
		[HTJ2K_KIND_INT16] = HTJ2K_KERNEL_pixels_int16_1,
		[HTJ2K_KIND_INT32] = HTJ2K_KERNEL_pixels_int32_1,
		[HTJ2K_KIND_FLOAT] = HTJ2K_KERNEL_pixels_float_1,
	};
	uint32_t n = plan->n_components;

	if (n == 2 || n > 4 || plan->packing.sample_bytes > 2)
		return HTJ2K_KERNEL_pack;
	for (uint32_t i = 0; i < n; i++)
		if (!can_fuse(plan, &components[i], components))
			return HTJ2K_KERNEL_pack;

	/* Those for three and four components follow that for one. */
	return (Htj2kKernel) (grey[components->kind] + n / 2);
}

Htj2kRoute
htj2k_route(const Htj2kPlan *plan, uint32_t tile)
{
	const Htj2kTileComponent *components = &plan->components[(size_t) tile * plan->n_components];
	Htj2kRoute route = { plan, components, choose_finisher(plan, components), 0 };

	for (uint32_t i = 0; i < plan->n_components; i++) {
		const Htj2kBand *bands = &plan->bands[components[i].first_band];

		for (int b = 1; components[i].kind == HTJ2K_KIND_FLOAT && b <= 3 * components[i].levels;
			 b++)
			if (bands[b].planes > HALF_STEPS_MAX_PLANES)
				route.wide_levels |= 1U << (components[i].levels - bands[b].resolution);
	}
	return route;
}

Htj2kStorage
htj2k_route_storage(const Htj2kRoute *route, const Htj2kTileComponent *component, int level)
{
	if (component->kind == HTJ2K_KIND_FLOAT && level > 0 &&
		!(route->wide_levels >> (component->levels - level) & 1))
		return HTJ2K_STORE_HALF_STEPS;
	return (Htj2kStorage) component->kind;
}

/* Room for `rect`, each row padded to whole sectors from column `left`. */
static Htj2kPlacement
place(Htj2kRect rect, int64_t left, Htj2kStorage storage, Htj2kSpace *scratch)
{
	Htj2kPlacement placed = { { 0 }, rect.x0, rect.y0, htj2k_storage_bytes(storage) };

	if (!htj2k_rect_is_empty(rect)) {
		int64_t sectors = htj2k_ceil_div((rect.x1 - left) * placed.sample_bytes, HTJ2K_SECTOR);

		placed.plane.stride = (uint32_t) (sectors * HTJ2K_SECTOR);
		placed.plane.origin =
			htj2k_space_take(scratch, (uint64_t) htj2k_rect_height(rect) * placed.plane.stride) +
			(uint64_t) (rect.x0 - left) * placed.sample_bytes;
	}
	return placed;
}

void
htj2k_layout_component(Htj2kLayout *layout, const Htj2kRoute *route,
	const Htj2kTileComponent *component, Htj2kSpace *scratch)
{
	const Htj2kBand *bands = &route->plan->bands[component->first_band];

	/* Blocks begin at multiples of their width, and so on sectors. */
	for (int b = 0; b <= 3 * component->levels; b++) {
		Htj2kRect cover = htj2k_rect_is_empty(bands[b].area) ? bands[b].area : bands[b].cover;

		layout->bands[b] = place(cover, cover.x0 & -(HTJ2K_SECTOR / 2),
			htj2k_route_storage(route, component, bands[b].resolution), scratch);
		layout->bands[b].plane.step = bands[b].step;
	}

	layout->levels[0] = layout->bands[0];
	for (int level = 1; level <= component->levels; level++) {
		Htj2kRect area = htj2k_component_resolution(route->plan, component, level)->area;

		if (!htj2k_route_fuses(route, component, level))
			layout->levels[level] =
				place(area, area.x0 & ~1, (Htj2kStorage) component->kind, scratch);
	}
}
