#include "loader/fallback/cpu_synthesis.h"

static uint8_t *pull_row(Htj2kSynthesis *synthesis, Htj2kSynthesisLevel *level, int64_t y);

void
htj2k_synthesis_measure(
	Htj2kSynthesis *synthesis, const Htj2kNeeds *needs, Htj2kSynthesisSizes *sizes)
{
	int steps = htj2k_lifting_steps(needs->component->kind);
	int value_bytes = htj2k_kind_bytes(needs->component->kind);
	Htj2kPlaneSizes small = synthesis->small = htj2k_planes_measure(needs);
	size_t lowest_width = htj2k_rect_width(needs->areas[small.levels]) + 4 * steps;

	sizes->row_bytes += htj2k_row_size(small.levels ? small.values : lowest_width, value_bytes);
	sizes->spare_values = MAX(sizes->spare_values, small.values);
	sizes->n_spans += htj2k_patches_most_spans(lowest_width);
	for (int r = small.levels + 1; r <= needs->component->levels; r++) {
		size_t pairs = htj2k_pairs_count(needs->areas[r], steps);

		sizes->row_bytes += 3 * htj2k_row_size(pairs, value_bytes) +
			(steps + 2) * htj2k_row_size(2 * pairs + steps, value_bytes);
		sizes->n_spans += 3 * htj2k_patches_most_spans(pairs);
	}
}

static void
start_feed(
	Htj2kFeed *feed, uint32_t band, size_t width, int value_bytes, Htj2kSynthesisMemory *memory)
{
	*feed = (Htj2kFeed){ .band = band,
		.row = htj2k_row_cut(&memory->rows, width, value_bytes),
		.spans = memory->spans };
	memory->spans += htj2k_patches_most_spans(width);
}

static void
start_level(Htj2kSynthesis *synthesis, const Htj2kNeeds *needs, int r, Htj2kSynthesisMemory *memory)
{
	Htj2kSynthesisLevel *level = &synthesis->levels[r];
	int steps = synthesis->steps, value_bytes = synthesis->value_bytes;

	level->support = needs->supports[r];
	level->newest = (level->support.y0 | 1) - 2;
	htj2k_pairs_lay_out(&level->pairs, &needs->areas[r], &level->support, needs->component->kind);
	for (int i = HTJ2K_HL; i <= HTJ2K_HH; i++)
		start_feed(&level->feeds[i], needs->component->first_band + 3 * (r - 1) + i,
			level->pairs.count, value_bytes, memory);
	for (int i = 0; i < steps + 2; i++)
		level->rows[i] = htj2k_row_cut(&memory->rows, 2 * level->pairs.count + steps, value_bytes);
}

void
htj2k_synthesis_start(Htj2kSynthesis *synthesis, const Htj2kWindow *window, const Htj2kNeeds *needs,
	Htj2kSynthesisMemory *memory)
{
	const Htj2kTileComponent *component = needs->component;
	Htj2kPlaneSizes small = synthesis->small;
	int value_bytes = htj2k_kind_bytes(component->kind);

	synthesis->window = window;
	synthesis->component = component;
	synthesis->kernels = window->kernels->rows[component->kind];
	synthesis->steps = htj2k_lifting_steps(component->kind);
	synthesis->value_bytes = value_bytes;
	synthesis->lowest = &synthesis->levels[small.levels];
	synthesis->lowest->support = needs->supports[small.levels];

	if (small.levels > 0)
		htj2k_planes_synthesise(&synthesis->plane, window, needs, small.levels,
			htj2k_row_cut(&memory->rows, small.values, value_bytes), memory->spare, memory->spans);
	else
		start_feed(&synthesis->lowest->feeds[HTJ2K_LL], component->first_band,
			htj2k_rect_width(needs->areas[0]) + synthesis->steps, value_bytes, memory);
	for (int r = small.levels + 1; r <= component->levels; r++)
		start_level(synthesis, needs, r, memory);
}

/* Moves on to the row of patches that holds the top of `area`. Columns without a span become zeros
 * here, and stay so.
 */
static void
find_spans(const Htj2kSynthesis *synthesis, Htj2kFeed *feed, Htj2kRect area, uint8_t *to)
{
	bool has_gaps;

	feed->n_spans =
		htj2k_patches_spans(synthesis->window, feed->band, &area, feed->spans, &has_gaps);
	feed->spans_y = area.y0;
	feed->spans_end = area.y1;
	if (has_gaps)
		memset(to, 0, htj2k_rect_width(area) * synthesis->value_bytes);
}

HTJ2K_INLINE void
load_spans(const Htj2kSynthesis *synthesis, const Htj2kFeed *feed, int64_t y, uint8_t *to)
{
	synthesis->kernels->load(to, feed->spans, feed->n_spans, y - feed->spans_y,
		&synthesis->window->plan->bands[feed->band]);
}

HTJ2K_INLINE void
mirror(uint8_t *row, const Htj2kHalf *half, int value_bytes)
{
	for (int i = 0, count = half->n_mirrored; i < count; i++)
		htj2k_copy_value(row + half->mirrored[i], row + half->images[i], value_bytes);
}

/* These return row `y` of a subband, from the level's first pair on and mirrored at the bounds. */
HTJ2K_INLINE const uint8_t *
detail_row(const Htj2kSynthesis *synthesis, Htj2kSynthesisLevel *level, int orientation, int64_t y)
{
	Htj2kFeed *feed = &level->feeds[orientation];
	const Htj2kHalf *half = &level->pairs.halves[orientation & 1];

	if (y >= feed->spans_end) {
		Htj2kRect area = htj2k_rect_subband(level->support, orientation);

		area.y0 = y;
		find_spans(synthesis, feed, area, feed->row + half->start);
	}
	else if (feed->n_spans == 0)
		return feed->row;

	load_spans(synthesis, feed, y, feed->row + half->start);
	mirror(feed->row, half, synthesis->value_bytes);
	return feed->row;
}

HTJ2K_INLINE const uint8_t *
smooth_row(Htj2kSynthesis *synthesis, Htj2kSynthesisLevel *level, int64_t y)
{
	uint8_t *row = pull_row(synthesis, level - 1, y) - level->pairs.halves[0].start;

	mirror(row, &level->pairs.halves[0], synthesis->value_bytes);
	return row;
}

static void
synthesise_across(Htj2kSynthesis *synthesis, Htj2kSynthesisLevel *level, int64_t y, uint8_t *row)
{
	const uint8_t *high = detail_row(synthesis, level, y & 1 ? HTJ2K_HH : HTJ2K_HL, y >> 1);
	const uint8_t *low = y & 1 ? detail_row(synthesis, level, HTJ2K_LH, y >> 1)
							   : smooth_row(synthesis, level, y >> 1);

	synthesis->kernels->lift_across(row, low, high, level->pairs.count);
}

/* Where some of the rows are beyond the support, and so are mirror images. */
static void
advance_at_edge(Htj2kSynthesis *synthesis, Htj2kSynthesisLevel *level)
{
	Htj2kRect support = level->support;
	int steps = synthesis->steps;

	for (int64_t y = MAX(level->newest - 1, support.y0); y <= level->newest && y < support.y1; y++)
		synthesise_across(synthesis, level, y, level->rows[steps + (y & 1)]);

	for (int step = 0; step < steps; step++) {
		int64_t y = level->newest - 1 - step;
		void *const *row = &level->rows[steps - step];

		if (y >= support.y0 && y < support.y1)
			synthesis->kernels->lift_down(row[0], row[y > support.y0 ? -1 : 1],
				row[y + 1 < support.y1 ? 1 : -1], 2 * level->pairs.count, step);
	}
}

/* Takes in two more rows, which finishes two earlier ones. */
static void
advance(Htj2kSynthesis *synthesis, Htj2kSynthesisLevel *level)
{
	int steps = synthesis->steps;
	void *spent[2] = { level->rows[0], level->rows[1] };

	memmove(level->rows, level->rows + 2, (HTJ2K_MOST_LIFTED_ROWS - 2) * sizeof(void *));
	memcpy(level->rows + steps, spent, sizeof spent);
	level->newest += 2;
	if (level->newest - steps <= level->support.y0 || level->newest >= level->support.y1) {
		advance_at_edge(synthesis, level);
		return;
	}

	const void *subbands[4];
	int64_t y = level->newest >> 1;

	subbands[HTJ2K_LL] = smooth_row(synthesis, level, y);
	subbands[HTJ2K_HL] = detail_row(synthesis, level, HTJ2K_HL, y);
	subbands[HTJ2K_LH] = detail_row(synthesis, level, HTJ2K_LH, y);
	subbands[HTJ2K_HH] = detail_row(synthesis, level, HTJ2K_HH, y);
	if (level->feeds[HTJ2K_LH].n_spans + level->feeds[HTJ2K_HH].n_spans == 0)
		subbands[HTJ2K_LH] = subbands[HTJ2K_HH] = NULL;
	synthesis->kernels->lift_both_ways(level->rows, subbands, level->pairs.count);
}

static uint8_t *
lowest_row(Htj2kSynthesis *synthesis, int64_t y)
{
	Htj2kRect area = synthesis->levels[0].support;
	Htj2kFeed *feed = &synthesis->levels[0].feeds[HTJ2K_LL];

	area.y0 = y;
	if (y >= feed->spans_end)
		find_spans(synthesis, feed, area, feed->row);
	load_spans(synthesis, feed, y, feed->row);
	return feed->row;
}

/* The caller may write mirrored samples on either side of the area. */
static inline uint8_t *
pull_row(Htj2kSynthesis *synthesis, Htj2kSynthesisLevel *level, int64_t y)
{
	if (level == synthesis->lowest)
		return level == synthesis->levels ? lowest_row(synthesis, y)
										  : htj2k_plane_row(&synthesis->plane, y);

	while (y > level->newest - synthesis->steps + 1)
		advance(synthesis, level);
	return (uint8_t *) level->rows[y - (level->newest - synthesis->steps - 1)] +
		level->pairs.area_start;
}

const uint8_t *
htj2k_synthesis_row(Htj2kSynthesis *synthesis, int64_t y)
{
	return pull_row(synthesis, &synthesis->levels[synthesis->component->levels], y);
}
