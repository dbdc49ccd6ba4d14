/* The geometry of a plan: which tiles, resolutions and parts of subbands a window needs. */
#include "kernels/arithmetic.h"
#include "loader/codestream/planner.h"

/* Far above what any window of a real file needs. They bound a plan's memory. */
#define MAX_BANDS (1U << 22)
#define MAX_BLOCKS (1U << 24)

#define SMALL_TILE_BYTES (128 << 10)
#define MOST_FORESEEN (1 << 18)

/* The deepest samples whose 5/3 synthesis, with its gain and the RCT's extra bit, fits a kind. */
#define INT16_DEPTH 12
#define INT32_DEPTH 28

/* The samples of a component that some pixels show. `whole` is all that it has on the page. */
static Htj2kRect
samples_shown(Htj2kRect pixels, Htj2kRect whole, int repeat_x, int repeat_y)
{
	if (htj2k_rect_is_empty(pixels) || htj2k_rect_is_empty(whole))
		return (Htj2kRect){ 0 };
	return (Htj2kRect){ MAX(pixels.x0 / repeat_x, whole.x0), MAX(pixels.y0 / repeat_y, whole.y0),
		MAX((pixels.x1 - 1) / repeat_x, whole.x0) + 1,
		MAX((pixels.y1 - 1) / repeat_y, whole.y0) + 1 };
}

Htj2kRect
htj2k_image_tiles_shown(const Htj2kImage *image, Htj2kRect pixels, int page)
{
	Htj2kRect tiles = { 0 };

	for (const Htj2kComponent *c = image->components; c < image->components + image->n_components;
		 c++) {
		Htj2kRect samples = samples_shown(pixels, htj2k_component_area(c, image->bounds, page),
			c->dx / image->finest_dx, c->dy / image->finest_dy);

		if (!htj2k_rect_is_empty(samples))
			tiles = htj2k_rect_enclose(
				tiles, htj2k_image_tiles_holding(image, samples, c->dx, c->dy, page));
	}
	return htj2k_rect_is_empty(tiles) ? (Htj2kRect){ 0, 0, 1, 1 } : tiles;
}

/* Sets what a tile-component is and which pixels it supplies; returns the samples they show. */
static Htj2kRect
place_component(const Htj2kPlanner *planner, uint32_t tile, uint32_t index, Htj2kTileComponent *out)
{
	const Htj2kImage *image = planner->image;
	const Htj2kComponent *c = &image->components[index];
	Htj2kRect window = planner->plan->area;
	Htj2kRect whole = planner->wholes[index];
	Htj2kRect own =
		htj2k_component_area(c, htj2k_image_tile_bounds(image, tile), planner->view->page);
	int repeat_x = c->dx / image->finest_dx, repeat_y = c->dy / image->finest_dy;

	*out = (Htj2kTileComponent){ .repeat_x = repeat_x,
		.repeat_y = repeat_y,
		.tile = tile,
		.index = index,
		.depth = c->depth,
		.is_signed = c->is_signed };
	if (htj2k_rect_is_empty(whole) && planner->plan->n_tiles == 0) {
		out->pixels = window;
		return (Htj2kRect){ 0, 0, 1, 1 };
	}
	if (htj2k_rect_is_empty(own))
		return (Htj2kRect){ 0 };

	/* The first sample of all also fills any pixels before its own. */
	Htj2kRect pixels = { own.x0 == whole.x0 ? 0 : own.x0 * repeat_x,
		own.y0 == whole.y0 ? 0 : own.y0 * repeat_y, own.x1 * repeat_x, own.y1 * repeat_y };
	out->pixels = htj2k_rect_intersect(pixels, window);
	return samples_shown(out->pixels, whole, repeat_x, repeat_y);
}

/* What synthesis multiplies a low-pass or high-pass sample by, along one axis (T.800 F.3). */
static double
synthesis_gain(int64_t length, bool high_pass)
{
	if (length == 1)
		return high_pass ? 0.5 : 1;
	return high_pass ? 1 / HTJ2K_97_K : HTJ2K_97_K;
}

static double
band_gain(Htj2kRect bounds, int orientation)
{
	return synthesis_gain(htj2k_rect_width(bounds), orientation & HTJ2K_HL) *
		synthesis_gain(htj2k_rect_height(bounds), orientation & HTJ2K_LH);
}

/* As ldexp(1, exponent), without a call for every subband. */
static double
power_of_two(int exponent)
{
	uint64_t bits = (uint64_t) (exponent + 1023) << 52;
	double value;

	memcpy(&value, &bits, sizeof value);
	return value;
}

/* T.800 E.1. `number` counts the tile-component's subbands from LL. */
static gboolean
quantise_band(
	Htj2kBand *band, const Htj2kCoding *coding, int number, int depth, double gain, GError **error)
{
	const Htj2kQuantisation *quantisation = coding->quantisation;

	if (!quantisation->derived && number >= quantisation->n_steps)
		return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "QCD or QCC has too few step sizes");

	int step = quantisation->steps[quantisation->derived ? 0 : number];
	int exponent = (step >> 11) - (quantisation->derived ? MAX(band->resolution - 1, 0) : 0);
	int planes = quantisation->guard_bits + exponent - 1 + coding->roi_shift;
	if (planes > HTJ2K_MAX_PLANES)
		return htj2k_fail(error, HTJ2K_ERROR_UNSUPPORTED,
			"a subband of %d bit-planes is not supported: the limit is %d", planes,
			HTJ2K_MAX_PLANES);

	int range = depth + (band->orientation & 1) + (band->orientation >> 1);
	band->planes = MAX(planes, 0);
	band->roi_shift = MIN(coding->roi_shift, band->planes);
	if (!coding->style->reversible)
		band->step =
			(float) ((1 + (step & 0x7ff) / 2048.0) * gain * power_of_two(range - exponent - 1));
	return TRUE;
}

/* Sets a band's geometry, and marks the precincts that it needs. */
static void
place_band(Htj2kBand *band, Htj2kTileResolution *at, int number, Htj2kRect support)
{
	Htj2kRect area = htj2k_resolution_band(at, support, number);
	Htj2kRect cells = htj2k_grid_cells(area, at->block_width_log2, at->block_height_log2);
	int shift = htj2k_resolution_band_shift(at);

	band->area = area;
	band->cover =
		htj2k_rect_intersect(htj2k_grid_area(cells, at->block_width_log2, at->block_height_log2),
			htj2k_resolution_band(at, at->bounds, number));
	band->columns = htj2k_rect_width(cells);
	band->rows = htj2k_rect_height(cells);
	band->block_width_log2 = at->block_width_log2;
	band->block_height_log2 = at->block_height_log2;
	band->resolution = at->resolution;
	band->orientation = at->resolution ? HTJ2K_HL + number : HTJ2K_LL;
	band->style = at->block_style;
	band->has_data = false;
	band->step = 0;
	at->wanted = htj2k_rect_enclose(at->wanted,
		htj2k_grid_cells(area, at->precinct_width_log2 - shift, at->precinct_height_log2 - shift));
}

static gboolean
reserve_levels(Htj2kPlanner *planner, Htj2kTileComponent *component, int levels, GError **error)
{
	Htj2kPlan *plan = planner->plan;

	component->levels = levels;
	component->first_resolution = plan->n_resolutions;
	component->first_band = plan->n_bands;
	plan->n_resolutions += levels + 1;
	plan->n_bands += 3 * levels + 1;
	if (plan->n_bands > MAX_BANDS)
		return htj2k_fail(
			error, HTJ2K_ERROR_LIMIT, "one window would span over %u subbands", MAX_BANDS);
	return htj2k_reserve(&plan->resolutions, &planner->resolution_capacity, plan->n_resolutions,
			   sizeof *plan->resolutions, error) &&
		htj2k_reserve(
			&plan->bands, &planner->band_capacity, plan->n_bands, sizeof *plan->bands, error);
}

static Htj2kKind
choose_kind(const Htj2kCodingStyle *style, int depth, int most_planes)
{
	if (!style->reversible)
		return HTJ2K_KIND_FLOAT;
	if (depth <= INT16_DEPTH && most_planes <= 15)
		return HTJ2K_KIND_INT16;
	return depth <= INT32_DEPTH && most_planes <= 30 ? HTJ2K_KIND_INT32 : HTJ2K_KIND_INT64;
}

/* Works down from the samples wanted to the subbands that they depend on. */
static gboolean
plan_levels(Htj2kPlanner *planner, Htj2kTileComponent *component, Htj2kTileCoding *coded,
	Htj2kRect area, GError **error)
{
	const Htj2kCodingStyle *style = coded->coding.style;
	int most_planes = 0;
	double gain = 1;

	if (style->levels < planner->view->page)
		return htj2k_fail(error, HTJ2K_ERROR_UNSUPPORTED,
			"tile %d has only %d decomposition levels, too few for page %d", component->tile,
			style->levels, planner->view->page);
	if (!reserve_levels(planner, component, style->levels - planner->view->page, error))
		return FALSE;

	for (int r = component->levels; r >= 0; r--) {
		Htj2kTileResolution *at = &coded->resolutions[r];
		Htj2kRect support = r ? htj2k_rect_support(area, at->bounds, style->reversible) : area;

		planner->plan->resolutions[component->first_resolution + r] =
			(Htj2kResolution){ at->bounds, area };
		for (int b = 0; b < htj2k_resolution_n_bands(at); b++) {
			int number = r ? 3 * r - 2 + b : 0;
			Htj2kBand *band = &planner->plan->bands[component->first_band + number];

			place_band(band, at, b, support);
			if (!quantise_band(band, &coded->coding, number, component->depth,
					r ? gain * band_gain(at->bounds, band->orientation) : gain, error))
				return FALSE;
			most_planes = MAX(most_planes, band->planes);
		}
		gain *= band_gain(at->bounds, HTJ2K_LL);
		area = htj2k_rect_subband(support, HTJ2K_LL);
	}
	component->kind = choose_kind(style, component->depth, most_planes);
	return TRUE;
}

static gboolean
plan_absent(Htj2kPlanner *planner, Htj2kTileComponent *component, Htj2kRect area, GError **error)
{
	if (!reserve_levels(planner, component, 0, error))
		return FALSE;

	uint32_t n_blocks = !htj2k_rect_is_empty(area);
	component->kind = HTJ2K_KIND_INT32;
	planner->plan->resolutions[component->first_resolution] = (Htj2kResolution){ area, area };
	planner->plan->bands[component->first_band] =
		(Htj2kBand){ .area = area, .cover = area, .columns = n_blocks, .rows = n_blocks };
	return TRUE;
}

static gboolean
plan_transform(const Htj2kPlanner *planner, Htj2kTileComponent *three, GError **error)
{
	int kind = MAX(three[0].kind, MAX(three[1].kind, three[2].kind));

	for (int c = 1; c < 3; c++)
		if (three[c].repeat_x != three[0].repeat_x || three[c].repeat_y != three[0].repeat_y ||
			(three[c].kind == HTJ2K_KIND_FLOAT) != (three[0].kind == HTJ2K_KIND_FLOAT))
			return htj2k_fail(error, HTJ2K_ERROR_DAMAGED,
				"a component transform joins components of different subsampling or wavelets");

	for (int c = 0; c < 3; c++) {
		three[c].transformed = !htj2k_planner_is_absent(planner, c);
		three[c].kind = kind;
	}
	return TRUE;
}

/* Numbers the blocks of a tile's bands, and makes room for them. */
static gboolean
reserve_blocks(Htj2kPlanner *planner, uint32_t first_component, GError **error)
{
	Htj2kPlan *plan = planner->plan;

	for (uint32_t c = first_component; c < first_component + plan->n_components; c++)
		for (int b = 0; b <= 3 * plan->components[c].levels; b++) {
			Htj2kBand *band = &plan->bands[plan->components[c].first_band + b];
			uint64_t n_blocks = (uint64_t) band->columns * band->rows;

			if (n_blocks > MAX_BLOCKS - plan->n_blocks)
				return htj2k_fail(error, HTJ2K_ERROR_LIMIT,
					"one window would span over %u code blocks", MAX_BLOCKS);
			band->component = c;
			band->kind = plan->components[c].kind;
			band->first_block = plan->n_blocks;
			plan->n_blocks += n_blocks;
		}
	return htj2k_reserve(
		&plan->blocks, &planner->block_capacity, plan->n_blocks, sizeof *plan->blocks, error);
}

static gboolean
fill_tile(
	Htj2kPlanner *planner, Htj2kTile *tile, const Htj2kTileComponent *components, GError **error)
{
	bool complete;

	if (!htj2k_tile_load_wanted(tile, &complete, error))
		return FALSE;
	return (complete ||
			   htj2k_report_damage(
				   planner->view, g_error_copy(tile->damage), planner->damage, error)) &&
		htj2k_planner_fill_tile(planner, tile, components[0].first_band, error);
}

static gboolean
plan_taken_tile(Htj2kPlanner *planner, Htj2kTile *tile, const Htj2kRect *samples, GError **error)
{
	Htj2kPlan *plan = planner->plan;
	uint32_t first = plan->n_tiles * plan->n_components;
	Htj2kTileComponent *components = &plan->components[first];

	for (uint32_t i = 0; i < tile->n_resolutions; i++)
		tile->resolutions[i].wanted = (Htj2kRect){ 0 };

	plan->n_tiles++;
	for (uint32_t c = 0; c < plan->n_components; c++)
		if (!(htj2k_planner_is_absent(planner, c)
					? plan_absent(planner, &components[c], samples[c], error)
					: plan_levels(
						  planner, &components[c], &tile->components[c], samples[c], error)))
			return FALSE;
	if (tile->general->has_transform && plan->n_components >= 3 &&
		!plan_transform(planner, components, error))
		return FALSE;
	return reserve_blocks(planner, first, error) && fill_tile(planner, tile, components, error);
}

/* A small tile that the window holds whole is unlikely to be wanted again, and is quick to parse if
 * it is. The next one can have its memory while that is still in the cache.
 */
static bool
is_spent(const Htj2kPlanner *planner, const Htj2kTile *tile)
{
	return tile->index_bytes + tile->parsed_bytes <= SMALL_TILE_BYTES &&
		htj2k_rect_contains(planner->plan->area,
			htj2k_image_to_page(planner->image, tile->bounds, planner->view->page));
}

/* `samples` is room for a rectangle for each component. */
static gboolean
plan_tile(Htj2kPlanner *planner, uint32_t index, Htj2kRect *samples, GError **error)
{
	Htj2kPlan *plan = planner->plan;
	uint32_t first = plan->n_tiles * plan->n_components;
	bool shown = false;

	if (!htj2k_reserve(&plan->components, &planner->component_capacity,
			(uint64_t) first + plan->n_components, sizeof *plan->components, error))
		return FALSE;

	Htj2kTileComponent *components = &plan->components[first];
	for (uint32_t c = 0; c < plan->n_components; c++) {
		samples[c] = place_component(planner, index, c, &components[c]);
		shown |= !htj2k_rect_is_empty(samples[c]);
	}
	if (!shown)
		return TRUE;

	Htj2kTile *tile =
		htj2k_tile_cache_take(planner->tiles, index, planner->number, planner->peek, error);
	if (!tile)
		return FALSE;

	gboolean ok = plan_taken_tile(planner, tile, samples, error);
	htj2k_tile_cache_give_back(planner->tiles, tile, !ok || is_spent(planner, tile));
	return ok;
}

/* Growing the arrays step by step would copy them, and leave so much free that malloc gives it back
 * to the system after every plan.
 */
static gboolean
reserve_likely(Htj2kPlanner *planner, Htj2kRect tiles, GError **error)
{
	const Htj2kImage *image = planner->image;
	Htj2kPlan *plan = planner->plan;
	int64_t levels = image->levels - planner->view->page;
	int64_t components = MIN(htj2k_rect_area(tiles) * plan->n_components, MOST_FORESEEN);
	int64_t bands = MIN(components * (3 * levels + 1), MOST_FORESEEN);
	int64_t whole_blocks = MIN(htj2k_rect_width(plan->area) / image->block_width *
								   (htj2k_rect_height(plan->area) / image->block_height),
							   MOST_FORESEEN / plan->n_components) *
		plan->n_components;

	return htj2k_reserve(&plan->components, &planner->component_capacity, components,
			   sizeof *plan->components, error) &&
		htj2k_reserve(&plan->resolutions, &planner->resolution_capacity,
			(bands + 2 * components) / 3, sizeof *plan->resolutions, error) &&
		htj2k_reserve(&plan->bands, &planner->band_capacity, bands, sizeof *plan->bands, error) &&
		htj2k_reserve(&plan->blocks, &planner->block_capacity,
			whole_blocks + whole_blocks / 4 + bands, sizeof *plan->blocks, error);
}

gboolean
htj2k_planner_run(Htj2kPlanner *planner, GError **error)
{
	uint32_t n_components = planner->plan->n_components;
	g_autofree Htj2kRect *samples = htj2k_allocate(n_components, 2 * sizeof *samples, error);
	Htj2kRect tiles =
		htj2k_image_tiles_shown(planner->image, planner->plan->area, planner->view->page);

	if (!samples || !reserve_likely(planner, tiles, error))
		return FALSE;

	Htj2kRect *wholes = samples + n_components;

	for (uint32_t c = 0; c < n_components; c++)
		wholes[c] = htj2k_component_area(
			&planner->image->components[c], planner->image->bounds, planner->view->page);
	planner->wholes = wholes;
	for (int64_t row = tiles.y0; row < tiles.y1; row++)
		for (int64_t column = tiles.x0; column < tiles.x1; column++)
			if (!plan_tile(planner, row * planner->image->tiles_across + column, samples, error))
				return FALSE;
	return TRUE;
}
