/* Every row kernel against the plain one, at every instruction level. */
#include <string.h>

#include "kernels/cpu/kernels.h"
#include "tests/support/harness.h"

#define LONGEST 1100
#define GUARD 0xa5
#define ROW_BYTES (64 + 2 * LONGEST * 8 + HTJ2K_ROW_SLACK + 64)
#define N_ROWS 10
#define N_KINDS (HTJ2K_KIND_FLOAT + 1)

/* The same rows for the plain kernel and for the one under test. */
typedef struct {
	GRand *random;
	Htj2kKind kind;
	size_t size, count;
	int steps;
	const Htj2kRowKernels *kernels[2];
	_Alignas(64) uint8_t memory[2][N_ROWS][ROW_BYTES];
	void *rows[2][N_ROWS];
} Trial;

static int64_t
random_integer(GRand *random, int bits)
{
	uint64_t value = (uint64_t) g_rand_int(random) << 32 | g_rand_int(random);

	switch (g_rand_int_range(random, 0, 8)) {
	case 0:
		return INT64_MIN >> (64 - bits);
	case 1:
		return INT64_MAX >> (64 - bits);
	default:
		return (int64_t) value >> (64 - g_rand_int_range(random, 1, bits + 1));
	}
}

static void
fill_integers(Trial *trial, uint8_t *row, size_t size)
{
	for (size_t i = 0; i < trial->count; i++) {
		int64_t value = random_integer(trial->random, 8 * (int) size);

		if (size == 2)
			((int16_t *) row)[i] = (int16_t) value;
		else if (size == 4)
			((int32_t *) row)[i] = (int32_t) value;
		else
			((int64_t *) row)[i] = value;
	}
}

/* Quarters, so that many are ties for rounding. */
static void
fill_floats(Trial *trial, float *row, bool finite)
{
	const float extremes[] = { NAN, INFINITY, -INFINITY, 3e38F, -3e38F, -0.0F };

	for (size_t i = 0; i < trial->count; i++)
		row[i] = finite || g_rand_int_range(trial->random, 0, 8)
			? (float) random_integer(trial->random, 24) / 4
			: extremes[g_rand_int_range(trial->random, 0, G_N_ELEMENTS(extremes))];
}

/* Rows start at any multiple of their value size. */
static void
fill_rows(Trial *trial, bool finite)
{
	memset(trial->memory[0], GUARD, sizeof trial->memory[0]);
	for (int i = 0; i < N_ROWS; i++) {
		size_t start = 8 + trial->size * g_rand_int_range(trial->random, 0, 8);

		for (int side = 0; side < 2; side++)
			trial->rows[side][i] = trial->memory[side][i] + start;
		if (trial->kind == HTJ2K_KIND_FLOAT)
			fill_floats(trial, trial->rows[0][i], finite);
		else
			fill_integers(trial, trial->rows[0][i], trial->size);
	}
	memcpy(trial->memory[1], trial->memory[0], sizeof trial->memory[0]);
}

/* The rows must agree everywhere but in `ignored` bytes at the start of each that may be written,
 * and in the slack after its `written` bytes.
 */
static void
assert_rows_agree(const Trial *trial, int n_written, size_t ignored, size_t written, size_t slack)
{
	for (int i = 0; i < N_ROWS; i++) {
		const uint8_t *want = trial->memory[0][i], *got = trial->memory[1][i];
		size_t start = (const uint8_t *) trial->rows[0][i] - want;

		for (size_t at = 0; at < ROW_BYTES; at++) {
			bool unspecified = i < n_written && at >= start &&
				(at < start + ignored || (at >= start + written && at < start + written + slack));

			if (!unspecified && want[at] != got[at])
				ck_abort_msg("kind %d, count %zu: row %d differs at byte %td", trial->kind,
					trial->count, i, (ptrdiff_t) (at - start));
		}
	}
}

static Htj2kBand
random_band(const Trial *trial)
{
	static const int most_planes[N_KINDS] = { 15, 30, 62, 62 };

	return (Htj2kBand){ .kind = trial->kind,
		.planes = g_rand_int_range(trial->random, 1, most_planes[trial->kind] + 1),
		.step = (float) g_rand_double(trial->random) };
}

static void
try_load(Trial *trial)
{
	Htj2kBand band = random_band(trial);
	size_t stored_bytes = htj2k_stored_bytes(&band);
	uint32_t stride = trial->count * stored_bytes;
	uint32_t cut = g_rand_int_range(trial->random, 0, (int) trial->count);
	g_autofree uint8_t *stored = g_malloc0(2 * stride);
	Htj2kSpan spans[] = { { stored, stride, 0, cut },
		{ stored + cut * stored_bytes, stride, cut + 3, trial->count - cut } };

	fill_integers(trial, stored + stride, stored_bytes);
	for (int side = 0; side < 2; side++)
		trial->kernels[side]->load(trial->rows[side][0], spans, 2, 1, &band);
	assert_rows_agree(trial, 0, 0, 0, 0);
}

static void
try_load_rows(Trial *trial)
{
	Htj2kBand band = random_band(trial);
	size_t stored_bytes = htj2k_stored_bytes(&band), n_rows = g_rand_int_range(trial->random, 1, 4);
	uint32_t stride = trial->count * stored_bytes;
	g_autofree uint8_t *stored = g_malloc(n_rows * stride);
	Htj2kSpan span = { stored, stride, g_rand_int_range(trial->random, 0, 4), trial->count };

	for (size_t y = 0; y < n_rows; y++)
		fill_integers(trial, stored + y * stride, stored_bytes);
	for (int side = 0; side < 2; side++)
		trial->kernels[side]->load_rows(trial->rows[side][0], ROW_BYTES, &span, n_rows, &band);
	assert_rows_agree(trial, 0, 0, 0, 0);
}

static void
try_lift_across(Trial *trial)
{
	size_t written = 2 * trial->count * trial->size;

	for (int side = 0; side < 2; side++)
		trial->kernels[side]->lift_across(
			trial->rows[side][0], trial->rows[side][1], trial->rows[side][2], trial->count);
	assert_rows_agree(trial, 1, (2 * trial->steps - 1) * trial->size, written, HTJ2K_ROW_SLACK);
}

static void
try_lift_down(Trial *trial)
{
	int step = g_rand_int_range(trial->random, 0, trial->steps);
	int after = g_rand_int_range(trial->random, 1, 3);

	for (int side = 0; side < 2; side++)
		trial->kernels[side]->lift_down(trial->rows[side][0], trial->rows[side][1],
			trial->rows[side][after], trial->count, step);
	assert_rows_agree(trial, 1, 0, trial->count * trial->size, HTJ2K_ROW_SLACK);
}

static void
try_lift_both_ways(Trial *trial)
{
	bool has_odd = g_rand_boolean(trial->random);

	for (int side = 0; side < 2; side++) {
		void *const *inputs = &trial->rows[side][N_ROWS - 4];
		const void *subbands[] = { inputs[0], inputs[1], has_odd ? inputs[2] : NULL,
			has_odd ? inputs[3] : NULL };

		trial->kernels[side]->lift_both_ways(trial->rows[side], subbands, trial->count);
	}
	assert_rows_agree(trial, trial->steps + 2, (2 * trial->steps - 1) * trial->size,
		2 * trial->count * trial->size, HTJ2K_ROW_SLACK);
}

static void
try_pack(Trial *trial)
{
	GRand *random = trial->random;
	int sample_bytes = 1 << g_rand_int_range(random, 0, 3);
	Htj2kPixelFormat format = { .n_components = g_rand_int_range(random, 1, 5),
		.packing = { sample_bytes, g_rand_boolean(random) ? 0 : g_rand_int_range(random, 0, 8) } };

	format.transformed = format.n_components >= 3 && g_rand_boolean(random);
	for (int c = 0; c < format.n_components; c++)
		format.ranges[c] = htj2k_range(
			g_rand_int_range(random, 1, g_rand_int_range(random, 0, 8) ? 8 * sample_bytes + 1 : 33),
			g_rand_boolean(random));

	/* The usual format has a path of its own. */
	if (g_rand_int_range(random, 0, 4) == 0) {
		Htj2kRange byte = htj2k_range(8, false);

		format = (Htj2kPixelFormat){ 3, g_rand_boolean(random), { byte, byte, byte }, { 1, 0 }, 0 };
	}
	if (g_rand_boolean(random))
		format.halved = g_rand_boolean(random) ? 6 : g_rand_int_range(random, 0, 16);
	if (format.transformed)
		format.halved &= 8;

	fill_rows(trial, false);
	for (int side = 0; side < 2; side++)
		trial->kernels[side]->pack(trial->rows[side][0], ROW_BYTES,
			(const void *const *) &trial->rows[side][1], trial->count, &format);
	assert_rows_agree(trial, 0, 0, 0, 0);
}

static void (*const kernels_to_try[])(Trial *) = { try_load, try_lift_across, try_lift_down,
	try_lift_both_ways, try_load_rows, try_pack };

static void
try_many_lengths(Trial *trial, void (*try_kernel)(Trial *))
{
	/* The longer ones cross the pieces in which rows are lifted. */
	for (trial->count = 1; trial->count <= LONGEST; trial->count += trial->count < 150 ? 1 : 53)
		for (int round = 0; round < (try_kernel == try_pack ? 6 : 1); round++) {
			fill_rows(trial, true);
			try_kernel(trial);
		}
}

START_TEST(test_kernel_matches_plain)
{
	static Trial trial;
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);

	for (Htj2kLevel level = HTJ2K_LEVEL_BASELINE; level < HTJ2K_N_LEVELS; level++)
		for (Htj2kKind kind = 0; kind < N_KINDS && htj2k_cpu_kernels_at(level); kind++) {
			trial.random = random;
			trial.kind = kind;
			trial.size = htj2k_kind_bytes(kind);
			trial.steps = htj2k_lifting_steps(kind);
			trial.kernels[0] = htj2k_cpu_kernels_at(HTJ2K_LEVEL_PLAIN)->rows[kind];
			trial.kernels[1] = htj2k_cpu_kernels_at(level)->rows[kind];
			try_many_lengths(&trial, kernels_to_try[_i]);
		}
}
END_TEST

START_TEST(test_environment_caps_level)
{
	Htj2kLevel best = _i;

	while (!htj2k_cpu_kernels_at(best))
		best--;
	g_setenv("VIPS_HTJ2K_SIMD", htj2k_level_name(_i), TRUE);
	htj2k_cpu_kernels_force(NULL);
	ck_assert_ptr_eq(htj2k_cpu_kernels(), htj2k_cpu_kernels_at(best));
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("cpu_rows");
	TCase *tests = test_case(suite, "levels");

	tcase_add_loop_test(tests, test_kernel_matches_plain, 0, G_N_ELEMENTS(kernels_to_try));
	tcase_add_loop_test(tests, test_environment_caps_level, 0, HTJ2K_N_LEVELS);
	return suite;
}
