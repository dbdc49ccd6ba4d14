/* How much of the input a header or a window reads, and from how far in. */
#include <pthread.h>
#include <string.h>

#include "loader/engine.h"
#include "tests/encoder/encoder.h"
#include "tests/support/harness.h"

/* A stream that lies `offset` bytes into a file, and a tally of the reads made of it. */
typedef struct {
	Htj2kInput input;
	const Encoded *encoded;
	uint64_t offset;
	_Atomic size_t n_reads, n_bytes;
} Tally;

static gboolean
tally_read(Htj2kInput *input, uint64_t offset, void *to, size_t length, GError **error)
{
	Tally *tally = (Tally *) input;

	g_assert_cmpuint(offset, >=, tally->offset);
	memcpy(to, tally->encoded->data + (offset - tally->offset), length);
	tally->n_reads++;
	tally->n_bytes += length;
	return TRUE;
}

/* Decodes the bottom right corner, checks it, and returns what that read. */
static Tally
read_corner(const EncoderOptions *options, uint64_t offset)
{
	enum {
		SIDE = 40
	};
	g_autoptr(Encoded) encoded = encoder_encode(options);
	Tally tally = { { offset + encoded->length, NULL, tally_read }, encoded, offset, 0, 0 };
	g_autoptr(GError) error = NULL;
	g_autoptr(Htj2kCodestream) codestream =
		htj2k_codestream_open(&tally.input, offset, tally.input.length, &error);

	assert_no_error(error);
	ck_assert_uint_lt(tally.n_bytes, 4096);

	Htj2kRequest request = { .codestream = codestream,
		.view = { .packing = { 1, 0 } },
		.area = { options->width - SIDE, options->height - SIDE, options->width, options->height },
		.threads = 1 };
	g_auto(Htj2kPixels) pixels = { 0 };
	htj2k_cpu_decode(&request, &pixels, &error);
	assert_no_error(error);
	for (int i = 0; i < SIDE * SIDE; i++)
		ck_assert_int_eq(pixels.data[i],
			encoder_sample(options, 0, request.area.x0 + i % SIDE, request.area.y0 + i / SIDE));
	ck_assert_uint_lt(tally.n_bytes, encoded->length / 10);
	return tally;
}

/* 256 tiles, or as many precincts at the last resolution. */
static EncoderOptions
many_parts(bool tiled)
{
	return (EncoderOptions){ .width = 2048,
		.height = 2048,
		.tile_width = tiled ? 128 : 0,
		.tile_height = tiled ? 128 : 0,
		.style = { .levels = 3, .precinct_width_log2 = 7, .precinct_height_log2 = 7 },
		.picture = ENCODER_PICTURE_NOISE };
}

START_TEST(tlm_and_plt_spare_the_walk)
{
	EncoderOptions options = many_parts(_i);
	Tally walked = read_corner(&options, 0);

	options.layout.tlm = _i;
	options.layout.plt = !_i;

	Tally pointed = read_corner(&options, 0);
	ck_assert_uint_gt(walked.n_reads, 256);
	ck_assert_uint_lt(pointed.n_reads, 48);
}
END_TEST

START_TEST(offsets_may_pass_4_gib)
{
	EncoderOptions options = many_parts(_i & 1);

	options.layout.tlm = options.layout.plt = _i & 2;
	read_corner(&options, ((uint64_t) 1 << 32) - 100000);
}
END_TEST

typedef struct {
	Htj2kCodestream *codestream;
	const EncoderOptions *options;
	_Atomic uint32_t seed, n_right;
} Crowd;

enum {
	N_THREADS = 4,
	N_WINDOWS = 100
};

static void *
read_windows(void *data)
{
	Crowd *crowd = data;
	g_autoptr(GRand) random = g_rand_new_with_seed(crowd->seed++);

	for (int i = 0; i < N_WINDOWS; i++) {
		int64_t x = g_rand_int_range(random, 0, 200), y = g_rand_int_range(random, 0, 200);
		Htj2kRequest request = { crowd->codestream, { .packing = { 1, 0 } },
			{ x, y, x + 50, y + 50 }, .threads = 1 };
		g_auto(Htj2kPixels) pixels = { 0 };

		crowd->n_right += htj2k_cpu_decode(&request, &pixels, NULL) &&
			pixels.data[50 * 50 - 1] == encoder_sample(crowd->options, 0, x + 49, y + 49);
		if (i % 16 == 0)
			htj2k_codestream_trim(crowd->codestream);
	}
	return NULL;
}

START_TEST(threads_share_one_index)
{
	EncoderOptions options = { .width = 250,
		.height = 250,
		.tile_width = 32,
		.tile_height = 32,
		.style = { .levels = 2 },
		.layout = { .tile_parts = 3, .interleaved = true, .tlm = _i, .plt = _i } };
	g_autoptr(Encoded) encoded = encoder_encode(&options);
	Tally tally = { { encoded->length, NULL, tally_read }, encoded, 0, 0, 0 };
	g_autoptr(Htj2kCodestream) codestream =
		htj2k_codestream_open(&tally.input, 0, encoded->length, NULL);
	Crowd crowd = { codestream, &options, 0, 0 };
	pthread_t threads[N_THREADS];

	for (int i = 0; i < N_THREADS; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, read_windows, &crowd), 0);
	for (int i = 0; i < N_THREADS; i++)
		pthread_join(threads[i], NULL);
	ck_assert_uint_eq(crowd.n_right, (uint64_t) N_THREADS * N_WINDOWS);
}
END_TEST

/* Two tiles of over 4096 blocks: whole, cut short in the second, and with some classic blocks. */
START_TEST(threads_make_the_same_plan)
{
	EncoderOptions options = { 400, 160, .tile_width = 200, .n_components = 3,
		.style = { .levels = 3, 2, 2, .coder = _i == 2 ? ENCODER_MIXED : ENCODER_HT },
		.picture = ENCODER_PICTURE_NOISE };
	g_autoptr(Encoded) encoded = encoder_encode(&options);
	Htj2kInput input = { encoded->length - (_i == 1 ? 3 : 0), encoded->data };
	g_autoptr(Htj2kCodestream) codestream = htj2k_codestream_open(&input, 0, input.length, NULL);
	Htj2kView view = { .packing = { 1, 0 }, .salvage = true };
	Htj2kRect area = { 0, 0, options.width, options.height };
	g_autoptr(GError) damage = NULL, expected_damage = NULL;
	g_autoptr(Htj2kPlan) plan =
		htj2k_plan_new_on_threads(codestream, &view, area, 4, &damage, NULL);
	g_autoptr(Htj2kPlan) expected = htj2k_plan_new(codestream, &view, area, &expected_damage, NULL);

	ck_assert(plan && expected && (damage != NULL) == (_i == 1));
	ck_assert_pstr_eq(
		damage ? damage->message : NULL, expected_damage ? expected_damage->message : NULL);
	ck_assert_uint_eq(plan->n_blocks, expected->n_blocks);
	ck_assert_uint_eq(plan->n_pieces, expected->n_pieces);
	ck_assert_uint_eq(plan->n_coded_blocks, expected->n_coded_blocks);
	ck_assert_uint_eq(plan->coded_bytes, expected->coded_bytes);
	for (uint32_t i = 0; i < plan->n_bands; i++)
		ck_assert(plan->bands[i].has_data == expected->bands[i].has_data);
	for (uint32_t i = 0; i < plan->n_blocks; i++)
		if (memcmp(&plan->blocks[i], &expected->blocks[i], offsetof(Htj2kBlock, skipped) + 1) != 0)
			ck_abort_msg("block %u differs", i);
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("reading");
	TCase *tests = test_case(suite, "reading");

	tcase_add_loop_test(tests, tlm_and_plt_spare_the_walk, 0, 2);
	tcase_add_loop_test(tests, offsets_may_pass_4_gib, 0, 4);
	tcase_add_loop_test(tests, threads_share_one_index, 0, 2);
	tcase_add_loop_test(tests, threads_make_the_same_plan, 0, 3);
	return suite;
}
