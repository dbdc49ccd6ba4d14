#include "loader/fallback/cpu_synthesis.h"

/* Room before a row for its mirrored samples. */
#define ROW_LEAD 64

static uint8_t *pull_row(Htj2kSynthesis *synthesis, Htj2kSynthesisLevel *level, int64_t y);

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

void
htj2k_synthesis_measure(const Htj2kNeeds *needs, size_t *row_bytes, size_t *n_spans)
{
	int steps = htj2k_lifting_steps(needs->component->kind);
	int value_bytes = htj2k_kind_bytes(needs->component->kind);
	size_t lowest_width = htj2k_rect_width(needs->areas[0]) + steps;

	*row_bytes += htj2k_row_size(lowest_width, value_bytes);
	*n_spans += htj2k_patches_most_spans(lowest_width);
	for (int r = 1; r <= needs->component->levels; r++) {
		int64_t first_pair;
		size_t pairs = pairs_spanned(needs->areas[r], steps, &first_pair);

		*row_bytes += 3 * htj2k_row_size(pairs, value_bytes) +
			(steps + 2) * htj2k_row_size(2 * pairs + steps, value_bytes);
		*n_spans += 3 * htj2k_patches_most_spans(pairs);
	}
}

static uint8_t *
cut_row(uint8_t **rows, size_t count, int value_bytes)
{
	uint8_t *row = *rows + ROW_LEAD;

	*rows += htj2k_row_size(count, value_bytes);
	return row;
}

static void
start_feed(Htj2kFeed *feed, uint32_t band, uint8_t *row, Htj2kSpan **spans, size_t width)
{
	*feed = (Htj2kFeed){ .band = band, .row = row, .spans = *spans };
	*spans += htj2k_patches_most_spans(width);
}

/* Sample x, counted from the first pair, is to copy its mirror image among `first` to `last`. */
static void
plan_mirror(Htj2kSynthesisLevel *level, int x, int first, int last, int value_bytes)
{
	Htj2kHalf *half = &level->halves[x & 1];
	int image = x;

	while (image < first || image > last)
		image = image < first ? 2 * first - image : 2 * last - image;
	half->mirrored[half->n_mirrored] = (x >> 1) * value_bytes;
	half->images[half->n_mirrored++] = (image >> 1) * value_bytes;
}

/* The support is narrower than the pairs only where the bounds cut it. */
static void
plan_halves(Htj2kSynthesisLevel *level, int value_bytes)
{
	/* An empty support may lie anywhere. */
	bool is_empty = htj2k_rect_is_empty(level->support);
	int first = is_empty ? 0 : (int) (level->support.x0 - 2 * level->first_pair);
	int last = first + (int) htj2k_rect_width(level->support) - 1;

	for (int high = 0; high < 2; high++) {
		level->halves[high].start = ((first + 1 - high) >> 1) * value_bytes;
		level->halves[high].n_mirrored = 0;
	}
	if (first >= last)
		return;
	for (int x = 1; x < first; x++)
		plan_mirror(level, x, first, last, value_bytes);
	for (int x = last + 1; x < 2 * (int) level->pairs; x++)
		plan_mirror(level, x, first, last, value_bytes);
}

void
htj2k_synthesis_start(Htj2kSynthesis *synthesis, const Htj2kWindow *window, const Htj2kNeeds *needs,
	uint8_t **rows, Htj2kSpan **spans)
{
	const Htj2kTileComponent *component = needs->component;
	int steps = htj2k_lifting_steps(component->kind),
		value_bytes = htj2k_kind_bytes(component->kind);
	size_t lowest_width = htj2k_rect_width(needs->areas[0]) + steps;
	uint32_t band = component->first_band;

	synthesis->window = window;
	synthesis->component = component;
	synthesis->kernels = window->kernels->rows[component->kind];
	synthesis->steps = steps;
	synthesis->value_bytes = value_bytes;

	synthesis->levels[0].support = needs->areas[0];
	start_feed(&synthesis->levels[0].feeds[HTJ2K_LL], band++,
		cut_row(rows, lowest_width, value_bytes), spans, lowest_width);
	for (int r = 1; r <= component->levels; r++) {
		Htj2kSynthesisLevel *level = &synthesis->levels[r];

		level->support = needs->supports[r];
		level->pairs = pairs_spanned(needs->areas[r], steps, &level->first_pair);
		level->newest = (level->support.y0 | 1) - 2;
		level->area_start = (needs->areas[r].x0 - 2 * level->first_pair + steps - 1) * value_bytes;
		plan_halves(level, value_bytes);
		for (int i = HTJ2K_HL; i <= HTJ2K_HH; i++)
			start_feed(&level->feeds[i], band++, cut_row(rows, level->pairs, value_bytes), spans,
				level->pairs);
		for (int i = 0; i < steps + 2; i++)
			level->rows[i] = cut_row(rows, 2 * level->pairs + steps, value_bytes);
	}
}

/* Moves on to the row of patches that holds the top of `area`. Columns without a span become zeros
 * here, and stay so.
 */
static void
find_spans(const Htj2kSynthesis *synthesis, Htj2kFeed *feed, Htj2kRect area, uint8_t *to)
{
	size_t width = htj2k_rect_width(area), covered = 0;

	feed->n_spans = htj2k_patches_spans(synthesis->window, feed->band, &area, feed->spans);
	feed->spans_y = area.y0;
	feed->spans_end = area.y1;
	for (size_t i = 0; i < feed->n_spans; i++)
		covered += feed->spans[i].count;
	if (covered < width)
		memset(to, 0, width * synthesis->value_bytes);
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
	for (int i = 0; i < half->n_mirrored; i++)
		htj2k_copy_value(row + half->mirrored[i], row + half->images[i], value_bytes);
}

/* These return row `y` of a subband, from the level's first pair on and mirrored at the bounds. */
HTJ2K_INLINE const uint8_t *
detail_row(const Htj2kSynthesis *synthesis, Htj2kSynthesisLevel *level, int orientation, int64_t y)
{
	Htj2kFeed *feed = &level->feeds[orientation];
	const Htj2kHalf *half = &level->halves[orientation & 1];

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
	uint8_t *row = pull_row(synthesis, level - 1, y) - level->halves[0].start;

	mirror(row, &level->halves[0], synthesis->value_bytes);
	return row;
}

/* The 5/3 filter's treatment of an axis whose only sample is odd. */
static void
halve(const Htj2kSynthesis *synthesis, void *row, size_t count)
{
	Htj2kKind kind = synthesis->component->kind;

	for (size_t i = 0; i < count; i++)
		if (kind == HTJ2K_KIND_INT16)
			((int16_t *) row)[i] = (int16_t) HTJ2K_HALVE_53(((int16_t *) row)[i]);
		else if (kind == HTJ2K_KIND_INT32)
			((int32_t *) row)[i] = HTJ2K_HALVE_53(((int32_t *) row)[i]);
		else if (kind == HTJ2K_KIND_INT64)
			((int64_t *) row)[i] = HTJ2K_HALVE_53(((int64_t *) row)[i]);
}

static const uint8_t *
half_row(Htj2kSynthesis *synthesis, Htj2kSynthesisLevel *level, int64_t y, int high)
{
	int orientation = (int) (y & 1) << 1 | high;

	return orientation == HTJ2K_LL ? smooth_row(synthesis, level, y >> 1)
								   : detail_row(synthesis, level, orientation, y >> 1);
}

static void
synthesise_across(Htj2kSynthesis *synthesis, Htj2kSynthesisLevel *level, int64_t y, uint8_t *row)
{
	if (htj2k_rect_width(level->support) > 1) {
		const uint8_t *high = half_row(synthesis, level, y, 1);

		synthesis->kernels->lift_across(row, half_row(synthesis, level, y, 0), high, level->pairs);
		return;
	}

	int odd = (int) (level->support.x0 & 1);

	htj2k_copy_value(row + level->area_start,
		half_row(synthesis, level, y, odd) + level->halves[odd].start, synthesis->value_bytes);
	if (odd)
		halve(synthesis, row + level->area_start, 1);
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

		if (y < support.y0 || y >= support.y1)
			continue;
		if (htj2k_rect_height(support) > 1)
			synthesis->kernels->lift_down(row[0], row[y > support.y0 ? -1 : 1],
				row[y + 1 < support.y1 ? 1 : -1], 2 * level->pairs, step);
		else if (step == 1)
			halve(synthesis, row[0], 2 * level->pairs);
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
	if (level->newest - steps <= level->support.y0 || level->newest >= level->support.y1 ||
		htj2k_rect_width(level->support) == 1) {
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
	synthesis->kernels->lift_both_ways(level->rows, subbands, level->pairs);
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
	if (level == synthesis->levels)
		return lowest_row(synthesis, y);

	while (y > level->newest - synthesis->steps + 1)
		advance(synthesis, level);
	return (uint8_t *) level->rows[y - (level->newest - synthesis->steps - 1)] + level->area_start;
}

const uint8_t *
htj2k_synthesis_row(Htj2kSynthesis *synthesis, int64_t y)
{
	return pull_row(synthesis, &synthesis->levels[synthesis->component->levels], y);
}
