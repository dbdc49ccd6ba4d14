#include "loader/fallback/cpu_planes.h"

/* Beyond these, a few rows at a time are quicker, since they stay in the nearest cache. */
#define MOST_PAIRS 96
#define MOST_BYTES (24 << 10)

/* So that rows of samples begin where vectors of 32 bytes do. */
#define HALF_ROW_UNIT 16

/* Each of the two sets of rows has one more above and below, and the kernels' slack. */
#define GUARD_ROWS 4
#define GUARD_BYTES (2 * HTJ2K_ROW_SLACK)

typedef struct {
	const Htj2kWindow *window;
	const Htj2kRowKernels *kernels;
	Htj2kKind kind;
	int value_bytes;
	Htj2kSpan *spans;

	Htj2kRect support;
	Htj2kPairs pairs;
	size_t half_pitch; /* In bytes */
	size_t n_rows[2]; /* Even and odd */
	uint8_t *halves[2]; /* Low-pass and high-pass: all the even rows, then all the odd ones */
	uint8_t *rows[2]; /* Even and odd */
} Level;

static size_t
half_pitch_of(size_t pairs, int value_bytes)
{
	return (pairs * value_bytes + HALF_ROW_UNIT - 1) & -(size_t) HALF_ROW_UNIT;
}

Htj2kPlaneSizes
htj2k_planes_measure(const Htj2kNeeds *needs)
{
	int steps = htj2k_lifting_steps(needs->component->kind);
	int value_bytes = htj2k_kind_bytes(needs->component->kind);
	size_t most_bytes = 0;
	int levels = 0;

	for (int r = needs->component->levels; r > 0; r--) {
		size_t pairs = htj2k_pairs_count(needs->areas[r], steps);
		size_t height = htj2k_rect_height(needs->supports[r]);
		size_t bytes = 2 * half_pitch_of(pairs, value_bytes) * (height + GUARD_ROWS) + GUARD_BYTES;

		if (levels == 0 &&
			((pairs <= MOST_PAIRS && bytes <= MOST_BYTES) || height <= 1 ||
				htj2k_rect_width(needs->supports[r]) <= 1))
			levels = r;
		if (levels > 0)
			most_bytes = MAX(most_bytes, bytes);
	}
	return (Htj2kPlaneSizes){ levels, most_bytes / value_bytes };
}

static void
start_level(Level *level, const Htj2kNeeds *needs, int r, uint8_t *memory, uint8_t *spare)
{
	Htj2kRect support = level->support = needs->supports[r];

	htj2k_pairs_lay_out(&level->pairs, &needs->areas[r], &support, level->kind);
	level->half_pitch = half_pitch_of(level->pairs.count, level->value_bytes);
	level->n_rows[0] = htj2k_rect_height(htj2k_rect_subband(support, HTJ2K_LL));
	level->n_rows[1] = htj2k_rect_height(support) - level->n_rows[0];
	level->halves[0] = spare;
	level->halves[1] = spare + htj2k_rect_height(support) * level->half_pitch;
	level->rows[0] = memory + 2 * level->half_pitch;
	level->rows[1] =
		level->rows[0] + (level->n_rows[0] + 2) * 2 * level->half_pitch + HTJ2K_ROW_SLACK;
}

/* The first of a subband's rows, from the first pair on. */
static uint8_t *
band_rows(const Level *level, int orientation)
{
	return level->halves[orientation & 1] +
		(orientation >> 1) * level->n_rows[0] * level->half_pitch;
}

/* Returns whether it has anything but zeros. */
static bool
load_band(const Level *level, uint32_t band, int orientation)
{
	Htj2kRect rest = htj2k_rect_subband(level->support, orientation);
	uint8_t *to = band_rows(level, orientation);
	bool has_data = false;

	while (rest.y0 < rest.y1) {
		Htj2kRect part = rest;
		bool has_gaps;
		size_t n_spans = htj2k_patches_spans(level->window, band, &part, level->spans, &has_gaps);
		size_t n_rows = htj2k_rect_height(part);

		if (has_gaps)
			memset(to, 0, n_rows * level->half_pitch);
		for (size_t i = 0; i < n_spans; i++)
			level->kernels->load_rows(to + level->pairs.halves[orientation & 1].start,
				level->half_pitch, &level->spans[i], n_rows, &level->window->plan->bands[band]);
		has_data |= n_spans > 0;
		to += n_rows * level->half_pitch;
		rest.y0 = part.y1;
	}
	return has_data;
}

static void
copy_lower(const Level *level, const Htj2kPlane *lower)
{
	Htj2kRect area = htj2k_rect_subband(level->support, HTJ2K_LL);
	size_t bytes = htj2k_rect_width(area) * level->value_bytes;
	uint8_t *to = level->halves[0] + level->pairs.halves[0].start;

	for (int64_t y = area.y0; y < area.y1 && bytes > 0; y++, to += level->half_pitch)
		memcpy(to, htj2k_plane_row(lower, y), bytes);
}

static void
copy_column(uint8_t *to, size_t to_pitch, const uint8_t *from, size_t from_pitch, size_t count,
	int value_bytes)
{
	for (size_t i = 0; i < count; i++)
		htj2k_copy_value(to + i * to_pitch, from + i * from_pitch, value_bytes);
}

static void
mirror_half(const Level *level, int high, size_t n_rows)
{
	const Htj2kHalf *half = &level->pairs.halves[high];
	uint8_t *rows = level->halves[high];

	for (int i = 0; i < half->n_mirrored; i++)
		copy_column(rows + half->mirrored[i], level->half_pitch, rows + half->images[i],
			level->half_pitch, n_rows, level->value_bytes);
}

/* The 5/3 filter's treatment of an axis whose only sample is odd. */
static void
halve(const Level *level, void *values, size_t bytes)
{
	for (size_t i = 0; i < bytes / level->value_bytes; i++)
		if (level->kind == HTJ2K_KIND_INT16)
			((int16_t *) values)[i] = (int16_t) HTJ2K_HALVE_53(((int16_t *) values)[i]);
		else if (level->kind == HTJ2K_KIND_INT32)
			((int32_t *) values)[i] = HTJ2K_HALVE_53(((int32_t *) values)[i]);
		else if (level->kind == HTJ2K_KIND_INT64)
			((int64_t *) values)[i] = HTJ2K_HALVE_53(((int64_t *) values)[i]);
}

/* For the even rows or the odd ones. */
static void
synthesise_across(const Level *level, int odd)
{
	size_t half_bytes = level->n_rows[odd] * level->half_pitch;
	int high = (int) (level->support.x0 & 1);

	if (htj2k_rect_width(level->support) > 1) {
		level->kernels->lift_across(level->rows[odd], band_rows(level, 2 * odd),
			band_rows(level, 2 * odd + 1), half_bytes / level->value_bytes);
		return;
	}
	copy_column(level->rows[odd] + level->pairs.area_start, 2 * level->half_pitch,
		band_rows(level, 2 * odd + high) + level->pairs.halves[high].start, level->half_pitch,
		level->n_rows[odd], level->value_bytes);
	if (high)
		halve(level, level->rows[odd], 2 * half_bytes);
}

static void
synthesise_down(const Level *level, int first_step)
{
	size_t pitch = 2 * level->half_pitch;

	if (htj2k_rect_height(level->support) == 1) {
		halve(level, level->rows[1], level->n_rows[1] * pitch);
		return;
	}
	for (int step = first_step; step < htj2k_lifting_steps(level->kind); step++) {
		int odd = step & 1;
		uint8_t *above = level->rows[!odd], *end = above + level->n_rows[!odd] * pitch;

		/* The neighbour that the first or the last row lacks is the mirror image of its other. */
		if ((level->support.y0 & 1) == odd) {
			memcpy(above - pitch, above, pitch);
			above -= pitch;
		}
		if ((level->support.y1 & 1) != odd)
			memcpy(end, end - pitch, pitch);
		level->kernels->lift_down(level->rows[odd], above, above + pitch,
			level->n_rows[odd] * pitch / level->value_bytes, step);
	}
}

/* `band` is the level's HL. Its LL has been loaded. */
static void
synthesise_level(const Level *level, uint32_t band)
{
	bool has_hl = load_band(level, band, HTJ2K_HL);
	bool has_lh = load_band(level, band + 1, HTJ2K_LH);
	bool has_hh = load_band(level, band + 2, HTJ2K_HH);
	size_t n_even = level->n_rows[0], n_all = n_even + level->n_rows[1];

	mirror_half(level, 0, has_lh ? n_all : n_even);
	if (has_hl || has_hh)
		mirror_half(level, 1, has_hh ? n_all : n_even);

	synthesise_across(level, 0);
	if (has_lh || has_hh)
		synthesise_across(level, 1);
	else
		memset(level->rows[1], 0, level->n_rows[1] * 2 * level->half_pitch);

	/* The first step would take nothing from odd rows of zeros. */
	synthesise_down(level, !has_lh && !has_hh);
}

void
htj2k_planes_synthesise(Htj2kPlane *plane, const Htj2kWindow *window, const Htj2kNeeds *needs,
	int levels, uint8_t *memory, uint8_t *spare, Htj2kSpan *spans)
{
	const Htj2kTileComponent *component = needs->component;
	Level level;

	level.window = window;
	level.kernels = window->kernels->rows[component->kind];
	level.kind = component->kind;
	level.value_bytes = htj2k_kind_bytes(component->kind);
	level.spans = spans;
	for (int r = 1; r <= levels; r++) {
		if (htj2k_rect_is_empty(needs->supports[r]))
			continue;

		start_level(&level, needs, r, memory, spare);
		if (r == 1)
			load_band(&level, component->first_band, HTJ2K_LL);
		else
			copy_lower(&level, plane);
		synthesise_level(&level, component->first_band + 3 * r - 2);

		plane->pitch = 2 * level.half_pitch;
		for (int odd = 0; odd < 2; odd++) {
			plane->rows[odd] = level.rows[odd] + level.pairs.area_start;
			plane->first_y[odd] = level.support.y0 + ((level.support.y0 ^ odd) & 1);
		}
	}
}
