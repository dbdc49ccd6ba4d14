/* The OpenJPEG engine: Part 1 files by name, and HT files when it is asked for. */
#include <string.h>

#include "tests/support/box_writer.h"
#include "tests/support/module.h"

#define N_RANDOM_FILES 60

static const EncoderOptions part_1 = { .width = 200,
	.height = 150,
	.tile_width = 64,
	.tile_height = 64,
	.n_components = 3,
	.transform = true,
	.style = { .levels = 3, .progression = ENCODER_RLCP },
	.layout = { .tile_parts = 3, .interleaved = true } };

static GByteArray *
bare_file(const Encoded *encoded, size_t length)
{
	return g_byte_array_append(g_byte_array_new(), encoded->data, (guint) length);
}

/* Any geometry, in the depths and codings that OpenJPEG has. */
static EncoderOptions
random_geometry(uint32_t seed)
{
	EncoderOptions options = encoder_random_options(seed, false);

	options.style = (EncoderStyle){ .levels = options.style.levels,
		.coder = seed % 2 ? ENCODER_CLASSIC : ENCODER_HT };
	options.blocks = (EncoderBlocks){ 0 };
	options.layout = (EncoderLayout){ .tile_parts = 1 + (int) seed % 3, .reversed = seed % 5 == 0 };
	options.n_overrides = options.n_changes = 0;
	options.complement = false;
	if (options.x0 > G_MAXINT / 2 || options.y0 > G_MAXINT / 2)
		options.x0 = options.y0 = options.tile_x0 = options.tile_y0 = 0;
	for (int i = 0; i < ENCODER_MAX_FORMATS; i++)
		options.formats[i].depth = MIN(options.formats[i].depth, 20);
	return options;
}

START_TEST(every_page_is_exact)
{
	EncoderOptions options = random_geometry((uint32_t) _i);
	g_autoptr(Encoded) encoded = encoder_encode(&options);
	g_autoptr(GByteArray) file = bare_file(encoded, encoded->length);

	for (int page = 0; page <= encoded->levels; page++) {
		g_autoptr(EncodedPage) expected = encoded_page(encoded, page);
		g_autofree char *load_options = g_strdup_printf("raw,engine=openjpeg,page=%d", page);

		if (!expected)
			break;

		g_autoptr(VipsImage) image = file_load(file, load_options);
		assert_vips_ok(!image);
		assert_page_equal(image, encoded, page);
	}
	ck_assert_uint_eq(module_counter("cpu_windows"), 0);
}

/* The second has tiles whose first pixels show the chroma of the tile before. */
static const EncoderOptions large_files[] = {
	{ .width = 1100, .height = 700, .style = { .levels = 4 } },
	{ .width = 1100,
		.height = 700,
		.x0 = 5,
		.y0 = 3,
		.tile_width = 101,
		.tile_height = 67,
		.n_components = 2,
		.formats = { { .depth = 12 }, { .depth = 7, .is_signed = true, .dx = 3, .dy = 2 } },
		.n_formats = 2,
		.style = { .levels = 2 },
		.layout = { .tile_parts = 2, .interleaved = true } },
};

START_TEST(a_window_equals_that_of_the_cpu_engine)
{
	g_autoptr(GByteArray) file = file_new(&large_files[_i], NULL);
	g_autoptr(VipsImage) theirs = file_load(file, "engine=openjpeg");
	g_autoptr(VipsImage) ours = file_load(file, "engine=cpu");
	g_autoptr(VipsImage) their_window = NULL;
	g_autoptr(VipsImage) our_window = NULL;

	assert_vips_ok(!theirs || vips_crop(theirs, &their_window, 702, 466, 90, 60, NULL));
	assert_vips_ok(!ours || vips_crop(ours, &our_window, 702, 466, 90, 60, NULL));
	assert_images_equal(their_window, our_window);
	ck_assert_uint_gt(module_counter("openjpeg_windows"), 0);
}

START_TEST(a_part_1_file_loads_by_name_with_its_boxes)
{
	g_autoptr(Encoded) encoded = module_encode_part_1(part_1);
	g_autoptr(GByteArray) file = file_begin("jp2 ");

	file_add_header(file, &part_1, BOXES(BOX("colr", "\2\0\0profile")));
	file_add_box(file, (TestBox){ "jp2c", (const char *) encoded->data, encoded->length });

	g_autoptr(VipsImage) image = file_load(file, "");
	assert_vips_ok(!image);
	assert_page_equal(image, encoded, 0);
	ck_assert(vips_image_get_typeof(image, VIPS_META_ICC_NAME));
	ck_assert_uint_gt(module_counter("openjpeg_windows"), 0);
}

START_TEST(a_missing_end_marker_or_trailing_bytes_do_no_harm)
{
	EncoderOptions options = part_1;

	options.layout.open_ended = _i & 1;
	g_autoptr(Encoded) encoded = module_encode_part_1(options);
	g_autoptr(GByteArray) file = bare_file(encoded, encoded->length - (_i & 2));

	if (!(_i & 2))
		file_add_bytes(file, "trailing bytes", 14);

	g_autoptr(VipsImage) image = file_load(file, "");
	assert_vips_ok(!image);
	assert_page_equal(image, encoded, 0);
}

START_TEST(every_cut_is_an_error)
{
	EncoderOptions options = { .width = 16,
		.height = 8,
		.tile_width = 8,
		.style = part_1.style,
		.layout = { .tile_parts = 2, .interleaved = true, .uncounted = true, .open_ended = _i },
		.picture = ENCODER_PICTURE_NOISE };
	g_autoptr(Encoded) encoded = module_encode_part_1(options);

	for (size_t length = encoded->length / 2; length < encoded->length - 2; length++) {
		g_autoptr(GByteArray) file = bare_file(encoded, length);
		g_autoptr(VipsImage) image = file_load(file, "");

		assert_vips_ok(!image);
		assert_vips_fails(module_drain(image), "truncated");
	}
}

START_TEST(a_prefix_gives_a_low_resolution_and_with_salvage_a_picture)
{
	EncoderOptions options = { .width = 200, .height = 150, .style = part_1.style };
	g_autoptr(Encoded) encoded = module_encode_part_1(options);
	g_autoptr(GByteArray) file = bare_file(encoded, encoded->length / 2);
	g_autoptr(VipsImage) small = file_load(file, "page=2");
	g_autoptr(VipsImage) salvaged = file_load(file, "salvage");
	double deviation = 0;

	assert_vips_ok(!small || !salvaged || vips_deviate(salvaged, &deviation, NULL));
	assert_page_equal(small, encoded, 2);
	ck_assert_double_gt(deviation, 10);
}

START_TEST(a_missing_tile_is_an_error)
{
	EncoderOptions options = { .tile_width = 32 };
	g_autoptr(Encoded) encoded = module_encode_part_1(options);
	const uint8_t *second = memmem(encoded->data, encoded->length, "\xff\x90\0\x0a\0\1", 6);

	ck_assert_ptr_nonnull(second);
	g_autoptr(GByteArray) file = bare_file(encoded, (size_t) (second - encoded->data));
	file_add_bytes(file, "\xff\xd9", 2);

	g_autoptr(VipsImage) image = file_load(file, "");
	assert_vips_ok(!image);
	assert_vips_fails(module_drain(image), "OpenJPEG: a tile is missing");
}

START_TEST(its_refusal_is_passed_on)
{
	EncoderOptions options = { .style = { .levels = 1, .roi_shift = 12 } };
	g_autoptr(GByteArray) file = file_new(&options, NULL);
	g_autoptr(VipsImage) image = file_load(file, "engine=openjpeg");

	assert_vips_ok(!image);
	assert_vips_fails(module_drain(image), "OpenJPEG: We do not support ROI");
}

Suite *
test_suite(void)
{
	Suite *suite = suite_create("openjpeg");
	TCase *tests = module_test_case(suite, "engine");

	tcase_add_loop_test(tests, every_page_is_exact, 0, N_RANDOM_FILES);
	tcase_add_loop_test(
		tests, a_window_equals_that_of_the_cpu_engine, 0, G_N_ELEMENTS(large_files));
	tcase_add_test(tests, a_part_1_file_loads_by_name_with_its_boxes);
	tcase_add_loop_test(tests, a_missing_end_marker_or_trailing_bytes_do_no_harm, 0, 4);
	tcase_add_loop_test(tests, every_cut_is_an_error, 0, 2);
	tcase_add_test(tests, a_prefix_gives_a_low_resolution_and_with_salvage_a_picture);
	tcase_add_test(tests, a_missing_tile_is_an_error);
	tcase_add_test(tests, its_refusal_is_passed_on);
	return suite;
}
