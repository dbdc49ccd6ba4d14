/* The CUDA kernels and their tables, built for the host, against the CPU engine. */
#include "kernels/status.h"
#include "tests/encoder/encoder.h"
#include "tests/host_kernels/trial.h"
#include "tests/support/harness.h"

/* HTJ2K_TEST_SCALE multiplies the number of random cases. */
static uint32_t
n_cases(uint32_t usual)
{
	const char *scale = g_getenv("HTJ2K_TEST_SCALE");

	return usual * (scale ? (uint32_t) g_ascii_strtoull(scale, NULL, 10) : 1);
}

static void
narrow(int64_t *first, int64_t *end, GRand *random)
{
	*first += g_rand_int_range(random, 0, (int) (*end - *first));
	*end -= g_rand_int_range(random, 0, (int) (*end - *first));
}

/* Plans a random window of a random page. */
static bool
plan_window(Trial *trial, int levels, GRand *random)
{
	Htj2kRect *area = &trial->request.area;

	if (!trial_set_page(
			trial, g_rand_boolean(random) ? 0 : g_rand_int_range(random, 0, levels + 1)))
		return false;
	narrow(&area->x0, &area->x1, random);
	narrow(&area->y0, &area->y1, random);
	return trial_plan(trial);
}

/* The whole image, and then windows of it. */
static void
try_stream(const uint8_t *bytes, size_t length, int levels, int n_windows, const char *what)
{
	g_autoptr(Trial) trial = trial_new(bytes, length);
	g_autoptr(GRand) random = g_rand_new_with_seed((uint32_t) length);

	ck_assert_msg(trial_plan(trial), "%s: no plan", what);
	trials_run(&trial, 1, what);
	for (int i = 0; i < n_windows; i++)
		if (plan_window(trial, levels, random))
			trials_run(&trial, 1, what);
}

static void
try_options(const EncoderOptions *options, int n_windows)
{
	g_autoptr(Encoded) encoded = encoder_encode(options);
	g_autofree char *what = g_strdup_printf("seed %u", options->seed);

	try_stream(encoded->data, encoded->length, encoded->levels, n_windows, what);
}

START_TEST(test_random_streams)
{
	for (uint32_t seed = 0; seed < n_cases(80); seed++) {
		EncoderOptions options = encoder_random_options(seed, true);

		try_options(&options, 2);
	}
}
END_TEST

/* Each kernel that writes pixels, with aligned rows and without. */
START_TEST(test_pixel_formats)
{
	static const int depths[] = { 8, 12, 16, 32 };
	uint32_t seed = 0;

	for (int n_components = 1; n_components <= 5; n_components++)
		for (size_t depth = 0; depth < G_N_ELEMENTS(depths); depth++)
			for (int irreversible = 0; irreversible < 2; irreversible++, seed++) {
				EncoderOptions options = { .width = seed % 3 ? 248 : 131,
					.height = 18,
					.n_components = n_components,
					.formats = { { .depth = depths[depth], .is_signed = seed % 5 == 0 } },
					.transform = n_components >= 3 && seed % 7 != 0,
					.style = { .levels = 2,
						.irreversible = irreversible,
						.step_log2 = 6 + seed % 11 },
					.seed = seed };

				try_options(&options, 1);
			}
}
END_TEST

START_TEST(test_shifted_samples)
{
	EncoderOptions options = {
		.n_components = _i, .formats = { { .depth = 12 } }, .style.levels = 1
	};
	g_autoptr(Encoded) encoded = encoder_encode(&options);
	g_autoptr(Trial) trial = trial_new(encoded->data, encoded->length);

	trial->request.view.packing.shift = 4;
	ck_assert(trial_plan(trial));
	trials_run(&trial, 1, "shifted");
}
END_TEST

/* From 4 x 1024 to 1024 x 4, each whole and cut to an odd size. */
START_TEST(test_block_shapes)
{
	for (int passes = 1; passes <= 3; passes++) {
		EncoderOptions options = { .width = (2 << _i) - 1,
			.height = (2 << (12 - _i)) - 1,
			.style = { .block_width_log2 = _i, .block_height_log2 = 12 - _i, .causal = _i % 2 },
			.blocks = { .passes = passes, .dropped_planes = 2 },
			.picture = passes == 1 ? ENCODER_PICTURE_NOISE : ENCODER_PICTURE_SCENE,
			.seed = (uint32_t) (3 * _i + passes) };

		try_options(&options, 0);
	}
}
END_TEST

/* A lone large sample needs a u above 32. */
START_TEST(test_uvlc_extensions)
{
	EncoderOptions options = { .n_components = 3,
		.formats = { { .depth = 32 } },
		.transform = true,
		.style.levels = 2,
		.picture = _i ? ENCODER_PICTURE_EXTREMES : ENCODER_PICTURE_SPARSE };

	try_options(&options, 0);
}
END_TEST

START_TEST(test_tiny_tiles)
{
	EncoderOptions options = { .width = 100,
		.height = 60,
		.tile_width = 3,
		.tile_height = 2,
		.style = { .levels = 2, .irreversible = _i } };

	try_options(&options, 0);
}
END_TEST

/* Lanes far beyond a narrow image mirror many times, and must still load within their own band. The
 * LL band begins scratch here, so that a sanitizer sees a load before it.
 */
START_TEST(test_narrow_images)
{
	for (int width = 1; width <= 12; width++) {
		EncoderOptions options = { .width = width,
			.height = 13 - width,
			.x0 = 31,
			.y0 = 1,
			.style = { .levels = 1, .irreversible = _i },
			.picture = ENCODER_PICTURE_NOISE };

		try_options(&options, 0);
	}
}
END_TEST

/* Pixels that are declared final early must be so, in one tile and in several. */
START_TEST(test_head_start)
{
	EncoderOptions options = { .width = 1030,
		.height = 1020,
		.y0 = 1,
		.tile_width = _i ? 600 : 0,
		.tile_height = _i ? 300 : 0,
		.n_components = 4,
		.formats = { { .depth = 10 } },
		.style.levels = 1,
		.picture = ENCODER_PICTURE_SPARSE };
	g_autoptr(Encoded) encoded = encoder_encode(&options);
	g_autoptr(Trial) trial = trial_new(encoded->data, encoded->length);

	ck_assert(trial_plan(trial));
	trials_run(&trial, 1, "head");
	ck_assert(trial->has_head);
}
END_TEST

START_TEST(test_unlike_works_share_a_batch)
{
	for (uint32_t seed = 0; seed < n_cases(5); seed++) {
		g_autoptr(GPtrArray) streams =
			g_ptr_array_new_with_free_func((GDestroyNotify) encoded_free);
		g_autoptr(GPtrArray) trials = g_ptr_array_new_with_free_func((GDestroyNotify) trial_free);
		g_autofree char *what = g_strdup_printf("batch %u", seed);

		for (uint32_t i = 0; i < 6; i++) {
			EncoderOptions options = encoder_random_options(100000 + 6 * seed + i, true);
			Encoded *encoded = encoder_encode(&options);
			Trial *trial = trial_new(encoded->data, encoded->length);

			g_ptr_array_add(streams, encoded);
			g_ptr_array_add(trials, trial);
			ck_assert(trial_plan(trial));
		}
		trials_run((Trial **) trials->pdata, trials->len, what);
	}
}
END_TEST

/* Changes a few of a block's bytes, often to those that mean stuffing and often near its end. */
static void
damage_block(uint8_t *bytes, const Htj2kBlock *block, GRand *random)
{
	static const uint8_t likely[] = { 0xFF, 0xFF, 0x7F, 0x90, 0x00 };
	int end = g_rand_boolean(random) ? block->cleanup_length : (int) block->length;
	int first = g_rand_boolean(random) ? 0 : MAX(end - 12, 0);
	int at = g_rand_int_range(random, first, end);
	int count = g_rand_int_range(random, 0, 4) ? 1 : g_rand_int_range(random, 2, 40);

	for (; count > 0 && at < end; count--, at++) {
		uint32_t choice = g_rand_int(random);

		bytes[at] = choice % 2 ? likely[choice / 2 % sizeof likely] : (uint8_t) (choice >> 8);
	}
}

/* One block at a time, so that every block's status is the verdict. */
static void
try_damage(uint32_t seed, uint32_t *seen)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autofree char *what = g_strdup_printf("damage %u", seed);
	EncoderOptions options = { .width = g_rand_int_range(random, 1, seed % 4 ? 12 : 80),
		.height = g_rand_int_range(random, 1, seed % 3 == 1 ? 3 : 20),
		.formats = { { .depth = g_rand_int_range(random, 2, seed % 4 < 2 ? 9 : 33) } },
		.style = { .levels = seed % 2,
			.irreversible = seed % 3 == 0,
			.block_width_log2 = 7,
			.block_height_log2 = 5,
			.roi_shift = seed % 7 ? 0 : 3 },
		.blocks = { .passes = g_rand_int_range(random, 1, 4), .dropped_planes = 1 },
		.picture = seed % 5 ? ENCODER_PICTURE_SCENE : ENCODER_PICTURE_NOISE,
		.seed = seed };
	g_autoptr(Encoded) encoded = encoder_encode(&options);
	g_autofree uint8_t *clean = g_memdup2(encoded->data, encoded->length);
	g_autoptr(Trial) trial = trial_new(encoded->data, encoded->length);

	ck_assert(trial_plan(trial));
	for (int i = 0; i < 20; i++) {
		const Htj2kBlock *block = &trial->plan->blocks[g_rand_int(random) % trial->plan->n_blocks];

		if (block->coder != HTJ2K_CODER_HT || block->n_pieces)
			continue;
		damage_block(encoded->data + block->offset, block, random);
		trials_run(&trial, 1, what);
		seen[trial->verdict.status]++;
		memcpy(encoded->data, clean, encoded->length);
	}
}

START_TEST(test_damaged_blocks)
{
	uint32_t seen[HTJ2K_STATUS_SEGMENTATION + 1] = { 0 };

	for (uint32_t seed = 0; seed < n_cases(100); seed++)
		try_damage(seed, seen);
	ck_assert_uint_gt(seen[HTJ2K_STATUS_OK], 0);
	for (unsigned status = HTJ2K_STATUS_SCUP; status <= HTJ2K_STATUS_MAGNITUDE; status++)
		ck_assert_msg(seen[status] > 0, "no case of: %s", htj2k_status_describe(status));
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("cuda_kernels");
	TCase *tests = test_case(suite, "streams");

	tcase_add_test(tests, test_random_streams);
	tcase_add_test(tests, test_pixel_formats);
	tcase_add_loop_test(tests, test_shifted_samples, 1, 4);
	tcase_add_loop_test(tests, test_block_shapes, 2, 11);
	tcase_add_loop_test(tests, test_uvlc_extensions, 0, 2);
	tcase_add_loop_test(tests, test_tiny_tiles, 0, 2);
	tcase_add_loop_test(tests, test_narrow_images, 0, 2);
	tcase_add_test(tests, test_unlike_works_share_a_batch);
	tcase_add_loop_test(test_case(suite, "large"), test_head_start, 0, 2);
	tcase_add_test(test_case(suite, "damage"), test_damaged_blocks);
	return suite;
}
