/* Damage to what a request needs is an error that names it, unless salvage is asked for. */
#include "tests/conformance/file.h"

#include "kernels/status.h"

/* A valid cleanup segment for 4x4 samples, with exponents up to 4 and a magnitude of 8. */
#define MAGSGN "D790BE"
#define SUFFIX "78CF93FF3600"

/* An image of one block with K = 9. Its packet header is spelt in bits, from the zero bit-planes
 * on: those, the number of passes, the rise of Lblock from 3, and the lengths.
 */
static File *
file_of_one_block(int height, const char *bits, const char *body)
{
	EncoderOptions options = { 4, height, .formats = { { 8, true } }, .layout.open_ended = true };
	File *file = file_new(&options);
	g_autoptr(GString) hex = g_string_new("");
	size_t start = file_find(file, SOD, 0) + 2;
	unsigned byte = 3;
	int room = 6;

	for (; *bits || room < 8; bits += *bits != 0) {
		if (*bits == ' ')
			continue;
		byte = byte << 1 | (*bits == '1');
		if (--room == 0) {
			g_string_append_printf(hex, "%02X", byte);
			room = byte == 0xFF ? 7 : 8;
			byte = 0;
		}
	}
	g_string_append(hex, body);
	file_splice(file, start, file->bytes->len - 2 - start, hex->str);
	return file;
}

static void
assert_samples(const File *file, bool salvage, const int8_t expected[16])
{
	g_autoptr(Sample) sample = sample_open(file->bytes->data, file->bytes->len, true, NULL);
	g_auto(Htj2kPixels) pixels = { 0 };
	Htj2kRequest request = sample_request(sample, 0);

	request.view.salvage = salvage;
	ck_assert(htj2k_cpu_decode(&request, &pixels, NULL));
	ck_assert_mem_eq(pixels.data, expected, sample_bytes(&request));
}

START_TEST(the_block_is_sound_before_it_is_damaged)
{
	g_autoptr(File) file =
		file_of_one_block(4, "00000001 1100 10 1001 00011", MAGSGN SUFFIX "6D1DF9");

	assert_samples(
		file, false, (int8_t[]){ -9, -11, 5, 0, -14, 7, 1, -1, 12, 0, -1, -1, -1, -17, 5, 0 });

	/* Cut inside its refinement, it keeps what the cleanup pass says. */
	g_byte_array_set_size(file->bytes, file->bytes->len - 3);
	assert_salvaged(file, htj2k_status_describe(HTJ2K_STATUS_TRUNCATED));
	assert_samples(
		file, true, (int8_t[]){ -9, -11, 5, 0, -15, 7, 0, 0, 13, 0, 0, 0, 0, -17, 5, 0 });
}
END_TEST

static const struct {
	Htj2kStatus status;
	int height;
	const char *bits, *body;
} bad_blocks[] = {
	{ HTJ2K_STATUS_TRUNCATED, 4, "0001 0 10 1111", MAGSGN SUFFIX },
	{ HTJ2K_STATUS_SEGMENT, 4, "0001 0 0 001", "00" },
	{ HTJ2K_STATUS_PLANES, 4, "0000000001 0 10 1001", MAGSGN SUFFIX },
	{ HTJ2K_STATUS_PLANES, 4, "000000001 10 10 1001 0001", MAGSGN SUFFIX "6D" },
	{ HTJ2K_STATUS_SCUP, 4, "0001 0 10 1001", MAGSGN "78CF93FF3100" },
	{ HTJ2K_STATUS_SCUP, 4, "0001 0 10 1001", MAGSGN "78CF93FF3A00" },
	{ HTJ2K_STATUS_VLC_OVERRUN, 4, "0001 0 10 0101", MAGSGN "0200" },
	{ HTJ2K_STATUS_OUTSIDE, 3, "0001 0 10 1001", MAGSGN SUFFIX },
	{ HTJ2K_STATUS_EXPONENT, 4, "01 0 10 1001", MAGSGN SUFFIX },
	{ HTJ2K_STATUS_MAGSGN_OVERRUN, 4, "00000001 0 0 110", SUFFIX },
	{ HTJ2K_STATUS_MAGNITUDE, 4, "001 0 10 1001", MAGSGN SUFFIX },
};

START_TEST(a_bad_block_names_its_status_and_is_salvaged_as_zeros)
{
	g_autoptr(File) file =
		file_of_one_block(bad_blocks[_i].height, bad_blocks[_i].bits, bad_blocks[_i].body);

	assert_salvaged(file, htj2k_status_describe(bad_blocks[_i].status));
	assert_samples(file, true, (int8_t[16]){ 0 });
}
END_TEST

START_TEST(a_refinement_segment_is_too_long)
{
	g_autofree char *refinement = g_strnfill(2 * 2047, '0');
	g_autofree char *body = g_strconcat(MAGSGN SUFFIX, refinement, NULL);
	g_autoptr(File) file = file_of_one_block(4, "0001 10 111111110 00000001001 11111111111", body);

	assert_salvaged(file, htj2k_status_describe(HTJ2K_STATUS_SEGMENT));
}
END_TEST

START_TEST(a_segmentation_symbol_is_wrong)
{
	g_autoptr(File) file = file_new(&(EncoderOptions){ .style.coder = ENCODER_CLASSIC });

	file_set(file, file_find(file, COD, 0) + 12, 1, ENCODER_SEGMENTATION);
	assert_salvaged(file, htj2k_status_describe(HTJ2K_STATUS_SEGMENTATION));
}
END_TEST

static const struct {
	const char *bits, *words;
} bad_headers[] = {
	{ "0001 10 0 0001", "placeholder passes have bytes" },
	{ "0001 0 111111111111111111111111111111 0", "a length field is too long" },
};

START_TEST(a_bad_packet_header_names_its_fault)
{
	g_autoptr(File) file = file_of_one_block(4, bad_headers[_i].bits, MAGSGN SUFFIX);

	assert_salvaged(file, bad_headers[_i].words);
}
END_TEST

static const EncoderOptions two_tiles = { 128, 64, .tile_width = 64, .n_components = 2,
	.style = { .levels = 2, 4, 4 }, .picture = ENCODER_PICTURE_NOISE };

static Htj2kPlan *
plan_of(const Sample *sample, int page)
{
	Htj2kRequest request = sample_request(sample, page);

	return htj2k_plan_new(sample->codestream, &request.view, request.area, NULL, NULL);
}

/* Sets Scup to 0 in the last `count` blocks. */
static void
spoil_last_blocks(File *file, uint32_t count)
{
	g_autoptr(Sample) sample = sample_open(file->bytes->data, file->bytes->len, true, NULL);
	g_autoptr(Htj2kPlan) plan = plan_of(sample, 0);

	for (uint32_t i = plan->n_blocks - count; i < plan->n_blocks; i++)
		file_set(file, plan->blocks[i].offset + plan->blocks[i].cleanup_length - 2, 2, 0);
}

START_TEST(the_first_bad_block_is_named)
{
	g_autoptr(File) file = file_new(&two_tiles);

	spoil_last_blocks(file, 3);
	assert_salvaged(file, "tile 1, component 1, resolution level 2, band HH, block at 48,0: ");
}
END_TEST

START_TEST(damage_spares_what_does_not_need_it)
{
	g_autoptr(File) file = file_new(&two_tiles);
	g_autoptr(EncodedPage) expected = encoded_page(file->encoded, 0);
	g_auto(Htj2kPixels) pixels = { 0 };

	spoil_last_blocks(file, 1);
	assert_clean(file, 1);

	g_autoptr(Sample) sample = sample_open(file->bytes->data, file->bytes->len, true, NULL);
	Htj2kRequest request = sample_request(sample, 0);
	request.area.x1 = 90;
	ck_assert(htj2k_cpu_decode(&request, &pixels, NULL));
	ck_assert_pstr_eq(sample_compare(&request, &pixels, expected, false), NULL);
}
END_TEST

/* Wherever in the file it belonged, with the EOC marker still in place. */
START_TEST(a_lost_tile_part_is_damage)
{
	EncoderOptions options = two_tiles;

	options.layout = (EncoderLayout){ .tile_parts = 3, .uncounted = _i & 1, .tlm = _i & 2 };

	g_autoptr(File) file = file_new(&options);
	size_t sot = file_find(file, SOT, _i / 4);
	file_splice(file, sot, file_get(file, sot + 6, 4), "");
	assert_salvaged(file, _i / 4 < 3 ? "tile 0" : "tile 1");
}
END_TEST

START_TEST(a_prefix_gives_the_pages_that_it_holds)
{
	EncoderOptions options = { 150, 90, .n_components = 3, .transform = true,
		.style = { .levels = 3, .precinct_width_log2 = 5, 5, .progression = ENCODER_RPCL },
		.layout = { .part_per_resolution = _i & 1,
			.tlm = _i & 2,
			.plt = _i & 2,
			.brand = _i & 4 ? "jph " : NULL },
		.picture = ENCODER_PICTURE_NOISE };
	g_autoptr(File) file = file_new(&options);
	g_autoptr(Sample) whole = sample_open(file->encoded->data, file->encoded->length, true, NULL);

	for (int page = 1; page <= 3; page++) {
		g_autoptr(Htj2kPlan) plan = plan_of(whole, page);
		uint64_t end = 0;

		for (uint32_t i = 0; i < plan->n_blocks; i++)
			end = MAX(end, plan->blocks[i].offset + plan->blocks[i].length);
		g_byte_array_set_size(file->bytes, end);
		assert_clean(file, page);
		assert_salvaged(file, "truncated");
	}
}
END_TEST

/* Never wrong pixels as success, and always a picture with salvage once the header is whole. */
static void
assert_cut_is_honest(const Encoded *encoded, size_t length, int page, uint32_t seed)
{
	g_autofree uint8_t *data = g_memdup2(encoded->data, length);
	g_autoptr(GError) error = NULL;
	g_autoptr(Sample) sample = sample_open(data, length, length % 2, &error);
	g_autoptr(EncodedPage) expected = encoded_page(encoded, page);

	for (int salvage = 0; sample && expected && salvage < 2; salvage++) {
		g_auto(Htj2kPixels) pixels = { 0 };
		Htj2kRequest request = sample_request(sample, page);
		bool failed_before = error;

		g_clear_error(&error);
		request.view.salvage = salvage;
		if (!htj2k_cpu_decode(&request, &pixels, &error)) {
			ck_assert_msg(!salvage && error->code == HTJ2K_ERROR_DAMAGED, "seed %u cut at %zu: %s",
				seed, length, error->message);
			continue;
		}

		g_autofree char *difference = failed_before
			? NULL
			: sample_compare(&request, &pixels, expected, encoded->irreversible);
		ck_assert_msg(!difference, "seed %u cut at %zu: %s", seed, length, difference);
		ck_assert_msg(failed_before == (pixels.damage != NULL), "seed %u cut at %zu", seed, length);
	}
	ck_assert(sample || error->code == HTJ2K_ERROR_DAMAGED);
}

START_TEST(any_prefix_is_exact_or_an_error)
{
	uint32_t first_seed = test_setting("HTJ2K_FIRST_SEED", 0);
	uint32_t end_seed = first_seed + test_setting("HTJ2K_SEEDS", 100);

	for (uint32_t seed = first_seed; seed < end_seed; seed++) {
		EncoderOptions options = encoder_random_options(seed, true);
		g_autoptr(Encoded) encoded = encoder_encode(&options);
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);

		for (int i = 0; i < 8; i++) {
			int lost = g_rand_int_range(random, 1, i % 2 ? 24 : (int) encoded->length);

			assert_cut_is_honest(encoded, encoded->length - lost,
				g_rand_int_range(random, 0, encoded->levels + 1), seed);
		}
	}
}
END_TEST

/* Cuts inside SOP and EPH, and between a tile's COD and its QCD, among all the others. */
START_TEST(every_prefix_of_a_small_stream_is_exact_or_an_error)
{
	EncoderOptions options = { 3, 3, .overrides = { { 0, ENCODER_ALL, { .levels = 2 } } },
		.n_overrides = 1, .layout = { .sop = true, .eph = true, .headers = _i } };
	g_autoptr(Encoded) encoded = encoder_encode(&options);

	for (size_t length = 2; length < encoded->length; length++)
		assert_cut_is_honest(encoded, length, 0, 0);
}
END_TEST

static gboolean
fail_to_read(Htj2kInput *input, uint64_t offset, void *to, size_t length, GError **error)
{
	return htj2k_fail(error, HTJ2K_ERROR_IO, "the disk is gone");
}

/* Before the packets are indexed, or after. */
START_TEST(salvage_does_not_hide_a_read_error)
{
	g_autoptr(Encoded) encoded = encoder_encode(&two_tiles);
	g_autoptr(Sample) sample = sample_open(encoded->data, encoded->length, false, NULL);
	G_GNUC_UNUSED g_autoptr(Htj2kPlan) plan = _i ? plan_of(sample, 0) : NULL;
	g_autoptr(GError) error = NULL;
	g_auto(Htj2kPixels) pixels = { 0 };
	Htj2kRequest request = sample_request(sample, 0);

	request.view.salvage = true;
	sample->input.read = fail_to_read;
	ck_assert(!htj2k_cpu_decode(&request, &pixels, &error));
	ck_assert_int_eq(error->code, HTJ2K_ERROR_IO);
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("damage");
	TCase *blocks = test_case(suite, "blocks");
	TCase *files = test_case(suite, "files");

	tcase_add_test(blocks, the_block_is_sound_before_it_is_damaged);
	tcase_add_loop_test(
		blocks, a_bad_block_names_its_status_and_is_salvaged_as_zeros, 0, G_N_ELEMENTS(bad_blocks));
	tcase_add_test(blocks, a_refinement_segment_is_too_long);
	tcase_add_test(blocks, a_segmentation_symbol_is_wrong);
	tcase_add_loop_test(blocks, a_bad_packet_header_names_its_fault, 0, G_N_ELEMENTS(bad_headers));
	tcase_add_test(blocks, the_first_bad_block_is_named);
	tcase_add_test(blocks, damage_spares_what_does_not_need_it);

	tcase_add_loop_test(files, a_lost_tile_part_is_damage, 0, 4 * 6);
	tcase_add_loop_test(files, a_prefix_gives_the_pages_that_it_holds, 0, 8);
	tcase_add_test(files, any_prefix_is_exact_or_an_error);
	tcase_add_loop_test(files, every_prefix_of_a_small_stream_is_exact_or_an_error, 0, 3);
	tcase_add_loop_test(files, salvage_does_not_hide_a_read_error, 0, 2);
	return suite;
}
