/* The kinds of stream that users have reported against other decoders, and corners of the format
 * that random options seldom reach.
 */
#include "tests/conformance/file.h"

static const EncoderOptions streams[] = {
	/* Several tiles, each in several tile-parts. */
	{ 177, 200, .tile_width = 64, .tile_height = 64, .n_components = 3, .transform = true,
		.style = { .levels = 3, .progression = ENCODER_RPCL },
		.layout = { .part_per_resolution = true, .interleaved = true } },
	/* Ten bits in ten layers, with placeholder passes. */
	{ 150, 100, .n_components = 3, .formats = { { 10 } }, .transform = true,
		.style = { .levels = 5, .irreversible = true, .layers = 10 },
		.blocks = { .passes = 3, .placeholders = 6, .varied = true } },
	/* The most layers there can be. */
	{ 20, 20, .style = { .levels = 1, .layers = 65535 },
		.blocks = { .passes = 3, .placeholders = 4 } },
	/* Layers over the largest precincts, which hold one small block. */
	{ 5, 5, .x0 = 40000, .y0 = 40000,
		.style = { .levels = 1, 2, 2, .precinct_width_log2 = 15, 15, .layers = 3 } },
	/* Several HT sets, mixed blocks and RGN together. */
	{ .style = { .levels = 2, 4, 4, .coder = ENCODER_MIXED, .roi_shift = 11, .layers = 6 },
		.blocks = { 3, 2, .placeholders = 2, .superseded_sets = 2, .empty_sets = 1 } },
	/* Sixteen bits with refinement passes. */
	{ 130, 130, .formats = { { 16 } },
		.style = { .levels = 4, .irreversible = true, .step_log2 = 10 }, .blocks.passes = 3 },
	/* Signed samples. */
	{ .formats = { { 8, true } }, .style.levels = 2 },
	{ .formats = { { 13, true } }, .style.levels = 2 },
	{ .formats = { { 16, true } }, .style.levels = 2 },
	{ .formats = { { 32, true } }, .style.levels = 2, .picture = ENCODER_PICTURE_EXTREMES },
	/* 4:2:2 and 4:2:0 at odd sizes. */
	{ 67, 45, .n_components = 3, .formats = { { 8 }, { 8, false, 2, 1 }, { 8, false, 2, 1 } },
		.n_formats = 3, .style.levels = 3 },
	{ 67, 45, .n_components = 3, .formats = { { 8 }, { 8, false, 2, 2 }, { 8, false, 2, 2 } },
		.n_formats = 3, .style.levels = 3 },
	/* The coarsest subsampling. */
	{ 600, 300, .n_components = 2, .formats = { { 8 }, { 8, false, 255, 255 } }, .n_formats = 2,
		.style = { .levels = 1, .progression = ENCODER_PCRL } },
	/* Sizes beside a multiple of the tile's, at every page. */
	{ 255, 33, .tile_width = 64, .tile_height = 16, .style.levels = 5 },
	{ 256, 32, .tile_width = 64, .tile_height = 16, .style.levels = 5 },
	{ 257, 31, .tile_width = 64, .tile_height = 16, .style.levels = 5 },
	/* Thousands of tiles. */
	{ 200, 180, .tile_width = 4, .tile_height = 4, .style.levels = 1, .layout.tlm = true },
	/* The most tile-parts, and the most components. */
	{ .style = { .levels = 3, .precinct_width_log2 = 3, 3, .layers = 4 },
		.layout.tile_parts = 255 },
	{ 2, 3, .n_components = 16384, .style.levels = 1 },
	/* The widest and the tallest blocks, full. */
	{ 2100, 18, .style = { .levels = 1, 10, 2 }, .blocks = { .passes = 3, .dropped_planes = 1 } },
	{ 18, 2100, .style = { .levels = 1, 2, 10 }, .blocks = { .passes = 3, .dropped_planes = 1 } },
	/* The most bit-planes: K is 62. */
	{ .n_components = 3,
		.formats = { { 32 } },
		.transform = true,
		.style = { .levels = 2, .roi_shift = 26 },
		.picture = ENCODER_PICTURE_EXTREMES },
	/* The most that 16-bit arithmetic is trusted with: K is 15. */
	{ .formats = { { 12 } }, .style.levels = 5, .picture = ENCODER_PICTURE_EXTREMES },
	{ .n_components = 3,
		.formats = { { 11 } },
		.transform = true,
		.style.levels = 5,
		.picture = ENCODER_PICTURE_EXTREMES },
	/* No block has data. */
	{ .n_components = 3, .style.levels = 3, .picture = ENCODER_PICTURE_FLAT },
};

START_TEST(every_page_decodes)
{
	g_autoptr(File) file = file_new(&streams[_i]);

	for (int page = 0; page <= file->encoded->levels; page++)
		assert_clean(file, page);
}
END_TEST

START_TEST(tiles_decode_in_any_order_any_number_of_times)
{
	g_autoptr(Encoded) encoded = encoder_encode(&streams[0]);
	g_autoptr(EncodedPage) expected = encoded_page(encoded, 0);
	g_autoptr(Sample) sample = sample_open(encoded->data, encoded->length, false, NULL);
	Htj2kRequest request = sample_request(sample, 0);
	uint32_t n_tiles = sample->image->tiles_across * sample->image->tiles_down;

	for (uint32_t i = 1; i <= 3 * n_tiles; i++) {
		g_auto(Htj2kPixels) pixels = { 0 };

		request.area = htj2k_image_tile_bounds(sample->image, 7 * i % n_tiles);

		/* A small tile stays open only until it has been read whole. */
		request.area.y1 -= i <= 2 * n_tiles;
		ck_assert(htj2k_cpu_decode(&request, &pixels, NULL));
		ck_assert_pstr_eq(sample_compare(&request, &pixels, expected, false), NULL);
	}
}
END_TEST

/* So many that the walk through the layers cannot keep them all parsed. */
START_TEST(a_window_among_a_great_many_precincts)
{
	EncoderOptions options = { 1600, 1600, .style = { .precinct_width_log2 = 2, 2, .layers = 3 },
		.blocks.placeholders = 1 };
	g_autoptr(Encoded) encoded = encoder_encode(&options);
	g_autoptr(EncodedPage) expected = encoded_page(encoded, 0);
	g_autoptr(Sample) sample = sample_open(encoded->data, encoded->length, true, NULL);
	g_auto(Htj2kPixels) pixels = { 0 };
	Htj2kRequest request = sample_request(sample, 0);

	request.area = (Htj2kRect){ 1500, 1500, 1600, 1600 };
	ck_assert(htj2k_cpu_decode(&request, &pixels, NULL));
	ck_assert_pstr_eq(sample_compare(&request, &pixels, expected, false), NULL);
}
END_TEST

START_TEST(nlt_is_noted_for_signed_components_only)
{
	EncoderOptions options = { .n_components = 2,
		.formats = { { 16, true }, { 16, false } },
		.n_formats = 1 + _i,
		.complement = true };
	g_autoptr(Encoded) encoded = encoder_encode(&options);
	g_autoptr(Sample) sample = sample_open(encoded->data, encoded->length, true, NULL);

	ck_assert(sample->image->components[0].complemented);
	ck_assert(sample->image->components[1].complemented == (options.n_formats == 1));
}
END_TEST

START_TEST(an_empty_image_shows_nothing_of_the_one_before)
{
	EncoderOptions options = { 200, 200, .style = { .levels = 3, .irreversible = _i } };
	g_autoptr(File) noisy = file_new(&options);

	options.picture = ENCODER_PICTURE_FLAT;
	g_autoptr(File) flat = file_new(&options);
	assert_clean(noisy, 0);
	assert_clean(flat, 0);
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("reports");
	TCase *tests = test_case(suite, "streams");

	tcase_add_loop_test(tests, every_page_decodes, 0, G_N_ELEMENTS(streams));
	tcase_add_test(tests, tiles_decode_in_any_order_any_number_of_times);
	tcase_add_test(tests, a_window_among_a_great_many_precincts);
	tcase_add_loop_test(tests, nlt_is_noted_for_signed_components_only, 0, 2);
	tcase_add_loop_test(tests, an_empty_image_shows_nothing_of_the_one_before, 0, 2);
	return suite;
}
