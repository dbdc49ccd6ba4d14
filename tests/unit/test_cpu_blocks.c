/* The HT block decoders: the plain one against known blocks, and the vector ones against it. */
#include <stdlib.h>
#include <string.h>

#include "kernels/cpu/kernels.h"
#include "loader/codestream/codestream.h"
#include "tests/encoder/encoder.h"
#include "tests/support/harness.h"

#define GUARD 0xa5
#define GUARD_BYTES 72

/* A block on its own, in exactly as many bytes as it has. */
typedef struct {
	Htj2kBlock block;
	Htj2kBand band;
	uint8_t *bytes;
} Specimen;

static void
specimen_clear(void *specimen)
{
	g_free(((Specimen *) specimen)->bytes);
}

static size_t
guarded_stride(const Specimen *specimen)
{
	return (size_t) specimen->block.width * htj2k_stored_bytes(&specimen->band) + GUARD_BYTES;
}

static size_t
guarded_size(const Specimen *specimen)
{
	return (specimen->block.height + 2) * guarded_stride(specimen);
}

/* Gives each job rows of its own, with guard bytes all around. Free them with free_rows(). */
static void
decode_at(Htj2kLevel level, const Specimen *specimens, int count, Htj2kBlockJob *jobs)
{
	static _Alignas(64) uint8_t scratch[HTJ2K_BLOCK_SCRATCH_BYTES];

	for (int i = 0; i < count; i++) {
		const Specimen *specimen = &specimens[i];
		uint8_t *rows = memset(g_malloc(guarded_size(specimen)), GUARD, guarded_size(specimen));

		jobs[i] = (Htj2kBlockJob){ &specimen->block, &specimen->band, specimen->bytes,
			rows + guarded_stride(specimen), guarded_stride(specimen), HTJ2K_STATUS_UNWRITTEN };
	}
	htj2k_cpu_kernels_at(level)->decode_blocks(jobs, count, scratch);
}

static void
free_rows(Htj2kBlockJob *jobs, int count)
{
	for (int i = 0; i < count; i++)
		g_free(jobs[i].to - jobs[i].stride);
}

static void
assert_jobs_agree(
	const Specimen *specimen, const Htj2kBlockJob *want, const Htj2kBlockJob *got, Htj2kLevel level)
{
	if (got->status != want->status ||
		memcmp(got->to - got->stride, want->to - want->stride, guarded_size(specimen)) != 0)
		ck_abort_msg("%s: a %dx%d block with %d passes, K %d and S %d differs; status %d, plain %d",
			htj2k_level_name(level), specimen->block.width, specimen->block.height,
			specimen->block.passes, specimen->band.planes, specimen->block.skipped, got->status,
			want->status);
}

/* Decodes in batches of random sizes, and returns one bit for each status that occurred. */
static unsigned
compare_levels(const GArray *specimens, GRand *random)
{
	unsigned statuses = 0;

	for (guint first = 0; first < specimens->len;) {
		const Specimen *batch = &g_array_index(specimens, Specimen, first);
		int count = g_rand_int_range(random, 1, HTJ2K_BATCH_BLOCKS + 8);
		Htj2kBlockJob want[HTJ2K_BATCH_BLOCKS], got[HTJ2K_BATCH_BLOCKS];

		count = MIN(MIN(count, HTJ2K_BATCH_BLOCKS), (int) (specimens->len - first));
		decode_at(HTJ2K_LEVEL_PLAIN, batch, count, want);
		for (Htj2kLevel level = HTJ2K_LEVEL_BASELINE; level < HTJ2K_N_LEVELS; level++) {
			if (!htj2k_cpu_kernels_at(level))
				continue;
			decode_at(level, batch, count, got);
			for (int i = 0; i < count; i++)
				assert_jobs_agree(&batch[i], &want[i], &got[i], level);
			free_rows(got, count);
		}
		for (int i = 0; i < count; i++)
			statuses |= 1U << want[i].status;
		free_rows(want, count);
		first += count;
	}
	return statuses;
}

/* One layer, so that every block's bytes lie together. */
static EncoderOptions
random_options(GRand *random)
{
	int width_log2 = g_rand_int_range(random, 2, 11);
	int height_log2 =
		g_rand_boolean(random) ? 12 - width_log2 : g_rand_int_range(random, 2, 13 - width_log2);
	EncoderOptions options = { .width = g_rand_int_range(random, 1, 4 << width_log2),
		.height = g_rand_int_range(random, 1, 4 << height_log2),
		.seed = g_rand_int(random),
		.picture = g_rand_int_range(random, 0, ENCODER_PICTURE_FLAT),
		.n_formats = 1,
		.style = { .block_width_log2 = width_log2, .block_height_log2 = height_log2 } };

	options.formats[0].depth = g_rand_int_range(random, 1, g_rand_boolean(random) ? 17 : 33);
	options.style.levels = g_rand_int_range(random, 0, 2);
	options.style.causal = g_rand_boolean(random);
	options.style.irreversible = g_rand_boolean(random);
	options.style.step_log2 = g_rand_int_range(random, 2, 20);
	options.blocks.passes = g_rand_int_range(random, 1, 4);
	options.blocks.dropped_planes = g_rand_int_range(random, 0, 3);
	options.blocks.varied = g_rand_boolean(random);
	return options;
}

static void
collect_blocks(GArray *specimens, const EncoderOptions *options)
{
	g_autoptr(Encoded) encoded = encoder_encode(options);
	g_autoptr(GError) error = NULL;
	Htj2kInput input = { .length = encoded->length, .memory = encoded->data };
	g_autoptr(Htj2kCodestream) codestream = htj2k_codestream_open(&input, 0, input.length, &error);

	assert_no_error(error);

	Htj2kView view = { .packing = { 4, 0 } };
	Htj2kRect area = htj2k_codestream_image(codestream)->bounds;
	g_autoptr(Htj2kPlan) plan = htj2k_plan_new(codestream, &view, area, NULL, &error);

	assert_no_error(error);
	for (const Htj2kBlock *block = plan->blocks; block < plan->blocks + plan->n_blocks; block++)
		if (block->coder == HTJ2K_CODER_HT && block->n_pieces == 0) {
			Specimen specimen = { *block, plan->bands[block->band],
				g_memdup2(encoded->data + block->offset, block->length) };

			g_array_append_val(specimens, specimen);
		}
}

static GArray *
valid_specimens(GRand *random)
{
	GArray *specimens = g_array_new(FALSE, FALSE, sizeof(Specimen));

	g_array_set_clear_func(specimens, specimen_clear);
	for (int i = 0; i < 80; i++) {
		EncoderOptions options = random_options(random);

		collect_blocks(specimens, &options);
	}
	return specimens;
}

/* Removes bytes from the end of MagSgn. */
static void
shorten(Specimen *specimen, int count)
{
	Htj2kBlock *block = &specimen->block;
	uint8_t *end = specimen->bytes + block->cleanup_length;
	int pcup = block->cleanup_length - (end[-1] << 4 | (end[-2] & 15));

	count = MIN(count, pcup);
	memmove(specimen->bytes + pcup - count, specimen->bytes + pcup, block->length - pcup);
	block->cleanup_length -= count;
	block->length -= count;
	specimen->bytes = g_realloc(specimen->bytes, block->length);
}

/* Keeps within what a plan promises. */
static void
damage(Specimen *specimen, GRand *random)
{
	Htj2kBlock *block = &specimen->block;
	int at = g_rand_int_range(random, 0, (int) block->length);
	int run = g_rand_int_range(random, 1, (int) block->length - at + 1);

	switch (g_rand_int_range(random, 0, 8)) {
	case 0:
		specimen->bytes[at] ^= 1 << g_rand_int_range(random, 0, 8);
		break;
	case 1:
		memset(specimen->bytes + at, g_rand_boolean(random) ? 0xff : 0, run);
		break;
	case 2:
		memset(specimen->bytes, 0xff, run);
		break;
	case 3:
		for (int i = 0; i < run; i++)
			specimen->bytes[at + i] = (uint8_t) g_rand_int(random);
		break;
	case 4:
		shorten(specimen, g_rand_int_range(random, 1, 4));
		break;
	case 5:
		block->skipped = g_rand_int_range(random, 0, block->skipped + 1);
		break;
	case 6:
		block->width -= block->width > 1;
		break;
	default:
		block->height -= block->height > 1;
	}
}

START_TEST(test_valid_blocks_agree)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	g_autoptr(GArray) specimens = valid_specimens(random);

	ck_assert_uint_gt(specimens->len, 200);
	ck_assert_uint_eq(compare_levels(specimens, random), 1U << HTJ2K_STATUS_OK);
}
END_TEST

START_TEST(test_damaged_blocks_agree)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(100 + _i);
	unsigned statuses = 0;

	for (int round = 0; round < 3; round++) {
		g_autoptr(GArray) specimens = valid_specimens(random);

		for (guint i = 0; i < specimens->len; i++)
			damage(&g_array_index(specimens, Specimen, i), random);
		statuses |= compare_levels(specimens, random);
	}
	for (Htj2kStatus status = HTJ2K_STATUS_SCUP; status <= HTJ2K_STATUS_MAGNITUDE; status++)
		ck_assert_msg(statuses >> status & 1, "never seen: %s", htj2k_status_describe(status));
}
END_TEST

/* A 4 by 4 block with three passes, small enough to follow bit by bit. */
static const uint8_t worked_bytes[] = { 0xd7, 0x90, 0xbe, 0x78, 0xcf, 0x93, 0xff, 0x36, 0x00, 0x6d,
	0x1d, 0xf9 };

static Specimen
worked_example(void)
{
	return (Specimen){ { .length = sizeof worked_bytes,
						   .width = 4,
						   .height = 4,
						   .cleanup_length = 9,
						   .coder = HTJ2K_CODER_HT,
						   .passes = 3,
						   .skipped = 7 },
		{ .kind = HTJ2K_KIND_FLOAT, .planes = 13 }, g_memdup2(worked_bytes, sizeof worked_bytes) };
}

static void
assert_decodes_to(Specimen specimen, Htj2kStatus status, const int known[16], int undecoded_planes)
{
	for (Htj2kLevel level = 0; level < HTJ2K_N_LEVELS; level++) {
		Htj2kBlockJob job;

		if (!htj2k_cpu_kernels_at(level))
			continue;
		decode_at(level, &specimen, 1, &job);
		ck_assert_int_eq(job.status, status);
		for (int i = 0; i < 16; i++) {
			int size = known[i] ? (2 * abs(known[i]) + 1) << undecoded_planes : 0;

			if (i % 4 < specimen.block.width)
				ck_assert_int_eq(((int16_t *) (job.to + i / 4 * job.stride))[i % 4],
					known[i] < 0 ? -size : size);
		}
		free_rows(&job, 1);
	}
	specimen_clear(&specimen);
}

START_TEST(test_worked_example)
{
	static const int mu[] = { -4, -5, 2, 0, -7, 3, 0, 0, 6, 0, 0, 0, 0, -8, 2, 0 };
	static const int refined[] = { -9, -11, 5, 0, -14, 7, 1, -1, 12, 0, -1, -1, -1, -17, 5, 0 };
	Specimen cleanup_only = worked_example();

	cleanup_only.block.passes = 1;
	cleanup_only.block.length = cleanup_only.block.cleanup_length;
	assert_decodes_to(cleanup_only, HTJ2K_STATUS_OK, mu, 5);
	assert_decodes_to(worked_example(), HTJ2K_STATUS_OK, refined, 4);
}
END_TEST

/* Each damage is added to those before, and outranks them. */
START_TEST(test_first_status_wins)
{
	static const Htj2kStatus statuses[] = { HTJ2K_STATUS_MAGNITUDE, HTJ2K_STATUS_MAGSGN_OVERRUN,
		HTJ2K_STATUS_EXPONENT, HTJ2K_STATUS_OUTSIDE, HTJ2K_STATUS_VLC_OVERRUN, HTJ2K_STATUS_SCUP };
	static const int zeros[16] = { 0 };
	Specimen specimen = worked_example();

	/* The largest U is 4, and the largest mu 8. */
	specimen.block.skipped = _i >= 2 ? 1 : 2;
	if (_i >= 1)
		shorten(&specimen, 2);
	if (_i >= 3)
		specimen.block.width = 1;

	uint8_t *scup = specimen.bytes + specimen.block.cleanup_length - 2;

	if (_i >= 4)
		*scup = (*scup & 0xf0) | (_i == 4 ? 2 : 1);
	assert_decodes_to(specimen, statuses[_i], zeros, 0);
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("cpu_blocks");
	TCase *tests = test_case(suite, "blocks");

	tcase_add_test(tests, test_worked_example);
	tcase_add_loop_test(tests, test_first_status_wins, 0, 6);
	tcase_add_loop_test(tests, test_valid_blocks_agree, 0, 3);
	tcase_add_loop_test(tests, test_damaged_blocks_agree, 0, 2);
	return suite;
}
