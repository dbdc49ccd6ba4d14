#include "loader/fallback/cpu_synthesis.h"

#include <string.h>

/* Room before a row for its mirrored samples. */
#define ROW_LEAD 64

static uint8_t *pull_row(Htj2kSynthesis *synthesis, int resolution, int64_t y);

size_t
htj2k_row_size(size_t count, int value_bytes)
{
	return (ROW_LEAD + count * value_bytes + HTJ2K_ROW_SLACK + 63) & ~(size_t) 63;
}

/* The pairs of samples that hold the support of `area`, were it not cut to the bounds. */
static size_t
pairs_spanned(Htj2kRect area, int steps, int64_t *first_pair)
{
	*first_pair = (area.x0 - steps) >> 1;
	return (size_t) (((area.x1 + steps) >> 1) - *first_pair);
}

size_t
htj2k_synthesis_scratch_size(const Htj2kNeeds *needs)
{
	int steps = htj2k_lifting_steps(needs->component->kind);
	int value_bytes = htj2k_kind_bytes(needs->component->kind);
	size_t size = htj2k_row_size(htj2k_rect_width(needs->areas[0]) + steps, value_bytes);

	for (int r = 1; r <= needs->component->levels; r++) {
		int64_t first_pair;
		size_t pairs = pairs_spanned(needs->areas[r], steps, &first_pair);

		size += 2 * htj2k_row_size(pairs, value_bytes) +
			(steps + 2) * htj2k_row_size(2 * pairs + steps, value_bytes);
	}
	return size;
}

static uint8_t *
cut_row(uint8_t **scratch, size_t count, int value_bytes)
{
	uint8_t *row = *scratch + ROW_LEAD;

	*scratch += htj2k_row_size(count, value_bytes);
	return row;
}

void
htj2k_synthesis_start(
	Htj2kSynthesis *synthesis, const Htj2kWindow *window, const Htj2kNeeds *needs, uint8_t *scratch)
{
	Htj2kKind kind = needs->component->kind;
	int steps = htj2k_lifting_steps(kind), value_bytes = htj2k_kind_bytes(kind);

	synthesis->window = window;
	synthesis->needs = needs;
	synthesis->kernels = window->kernels->rows[kind];
	synthesis->steps = steps;
	synthesis->value_bytes = value_bytes;

	/* Vectors run over the slack too, where stale integers would be slow subnormal floats. */
	if (kind == HTJ2K_KIND_FLOAT)
		memset(scratch, 0, htj2k_synthesis_scratch_size(needs));

	synthesis->levels[0].low =
		cut_row(&scratch, htj2k_rect_width(needs->areas[0]) + steps, value_bytes);
	for (int r = 1; r <= needs->component->levels; r++) {
		Htj2kSynthesisLevel *level = &synthesis->levels[r];

		level->pairs = pairs_spanned(needs->areas[r], steps, &level->first_pair);
		level->low = cut_row(&scratch, level->pairs, value_bytes);
		level->high = cut_row(&scratch, level->pairs, value_bytes);
		for (int i = 0; i < steps + 2; i++)
			level->rows[i] = cut_row(&scratch, 2 * level->pairs + steps, value_bytes);
		level->newest = (needs->supports[r].y0 | 1) - 2;
	}
}

static void
copy_value(uint8_t *to, const uint8_t *from, int value_bytes)
{
	if (value_bytes == 2)
		memcpy(to, from, 2);
	else if (value_bytes == 4)
		memcpy(to, from, 4);
	else
		memcpy(to, from, 8);
}

/* The 5/3 filter's treatment of an axis whose only sample is odd. */
static void
halve(const Htj2kSynthesis *synthesis, void *row, size_t count)
{
	Htj2kKind kind = synthesis->needs->component->kind;

	for (size_t i = 0; i < count; i++)
		if (kind == HTJ2K_KIND_INT16)
			((int16_t *) row)[i] = (int16_t) HTJ2K_HALVE_53(((int16_t *) row)[i]);
		else if (kind == HTJ2K_KIND_INT32)
			((int32_t *) row)[i] = HTJ2K_HALVE_53(((int32_t *) row)[i]);
		else if (kind == HTJ2K_KIND_INT64)
			((int64_t *) row)[i] = HTJ2K_HALVE_53(((int64_t *) row)[i]);
}

/* Gives sample x the value of its mirror image among samples `first` to `last`. */
static void
mirror(uint8_t *const halves[2], int64_t x, int64_t first, int64_t last, int value_bytes)
{
	int64_t image = x;

	while (image < first || image > last)
		image = image < first ? 2 * first - image : 2 * last - image;
	copy_value(halves[x & 1] + (x >> 1) * value_bytes, halves[x & 1] + (image >> 1) * value_bytes,
		value_bytes);
}

/* Where sample x lies in one of a level's rows. */
static uint8_t *
sample_in(const Htj2kSynthesis *synthesis, const Htj2kSynthesisLevel *level, void *row, int64_t x)
{
	return (uint8_t *) row +
		(x - 2 * level->first_pair + synthesis->steps - 1) * synthesis->value_bytes;
}

/* Returns one half of interleaved row `y`, from the level's first pair on. */
static uint8_t *
load_half(Htj2kSynthesis *synthesis, int resolution, int64_t y, int high)
{
	const Htj2kSynthesisLevel *level = &synthesis->levels[resolution];
	int orientation = (int) (y & 1) << 1 | high;
	Htj2kRect part = htj2k_rect_subband(synthesis->needs->supports[resolution], orientation);
	int64_t lead = (part.x0 - level->first_pair) * synthesis->value_bytes;
	uint8_t *half = high ? level->high : level->low;

	if (part.x0 == part.x1)
		return half;
	if (orientation == HTJ2K_LL)
		return pull_row(synthesis, resolution - 1, y >> 1) - lead;

	htj2k_patches_load_row(synthesis->window,
		synthesis->needs->component->first_band + 3 * (resolution - 1) + orientation, part.x0,
		part.x1, y >> 1, half + lead);
	return half;
}

static void
synthesise_across(Htj2kSynthesis *synthesis, int resolution, int64_t y, void *row)
{
	const Htj2kSynthesisLevel *level = &synthesis->levels[resolution];
	Htj2kRect support = synthesis->needs->supports[resolution];
	int64_t first = support.x0 - 2 * level->first_pair,
			last = first + htj2k_rect_width(support) - 1;
	int value_bytes = synthesis->value_bytes;
	uint8_t *halves[2] = { load_half(synthesis, resolution, y, 0),
		load_half(synthesis, resolution, y, 1) };

	if (first == last) {
		uint8_t *only = sample_in(synthesis, level, row, support.x0);

		copy_value(only, halves[first & 1] + (first >> 1) * value_bytes, value_bytes);
		if (first & 1)
			halve(synthesis, only, 1);
		return;
	}

	/* The support is narrower than the pairs only where the bounds cut it. */
	for (int64_t x = 1; x < first; x++)
		mirror(halves, x, first, last, value_bytes);
	for (int64_t x = last + 1; x < 2 * (int64_t) level->pairs; x++)
		mirror(halves, x, first, last, value_bytes);
	synthesis->kernels->lift_across(row, halves[0], halves[1], level->pairs);
}

/* Lifts where some of the rows are beyond the support, and so are mirror images. */
static void
lift_at_edge(const Htj2kSynthesis *synthesis, const Htj2kSynthesisLevel *level, Htj2kRect support)
{
	for (int step = 0; step < synthesis->steps; step++) {
		int64_t y = level->newest - 1 - step;
		void *const *row = &level->rows[synthesis->steps - step];

		if (y < support.y0 || y >= support.y1)
			continue;
		if (htj2k_rect_height(support) > 1)
			synthesis->kernels->lift_down_once(row[0], row[y > support.y0 ? -1 : 1],
				row[y + 1 < support.y1 ? 1 : -1], 2 * level->pairs, step);
		else if (step == 1)
			halve(synthesis, row[0], 2 * level->pairs);
	}
}

/* Takes in two more rows, which finishes two earlier ones. */
static void
advance(Htj2kSynthesis *synthesis, int resolution)
{
	Htj2kSynthesisLevel *level = &synthesis->levels[resolution];
	Htj2kRect support = synthesis->needs->supports[resolution];
	int steps = synthesis->steps;
	void *spent[2] = { level->rows[0], level->rows[1] };

	for (int i = 0; i < HTJ2K_MOST_LIFTED_ROWS - 2; i++)
		level->rows[i] = level->rows[i + 2];
	level->newest += 2;
	for (int i = 0; i < 2; i++) {
		int64_t y = level->newest - 1 + i;

		level->rows[steps + i] = spent[i];
		if (y >= support.y0 && y < support.y1)
			synthesise_across(synthesis, resolution, y, spent[i]);
	}

	if (level->newest - steps > support.y0 && level->newest < support.y1)
		synthesis->kernels->lift_down(level->rows, 2 * level->pairs);
	else
		lift_at_edge(synthesis, level, support);
}

/* The caller may write mirrored samples on either side of the area. */
static uint8_t *
pull_row(Htj2kSynthesis *synthesis, int resolution, int64_t y)
{
	const Htj2kSynthesisLevel *level = &synthesis->levels[resolution];
	const Htj2kRect *area = &synthesis->needs->areas[resolution];

	if (resolution == 0) {
		htj2k_patches_load_row(synthesis->window, synthesis->needs->component->first_band, area->x0,
			area->x1, y, level->low);
		return level->low;
	}

	while (y > level->newest - synthesis->steps + 1)
		advance(synthesis, resolution);
	return sample_in(
		synthesis, level, level->rows[y - (level->newest - synthesis->steps - 1)], area->x0);
}

const uint8_t *
htj2k_synthesis_row(Htj2kSynthesis *synthesis, int64_t y)
{
	return pull_row(synthesis, synthesis->needs->component->levels, y);
}
