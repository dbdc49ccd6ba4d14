/* Windows and sweeps through libvips: the right pixels, for no more decoding than they need. */
#include <stdio.h>
#include <string.h>

#include "tests/support/module.h"

#ifdef ON_DEVICE
#include "tests/gpu/trial.h"
#define ENGINE "cuda"
#define MOST_DECODES_DOWNWARDS 1.3
#else
#define ENGINE "cpu"
#define MOST_DECODES_DOWNWARDS 1.05
#endif

static void
start_engine(void)
{
	g_setenv("VIPS_HTJ2K_ENGINE", ENGINE, TRUE);
}

static uint64_t
blocks_decoded(void)
{
	return module_counter(ENGINE "_blocks");
}

static void
assert_region_equal(VipsRegion *region, VipsImage *whole, VipsRect rect)
{
	assert_vips_ok(vips_region_prepare(region, &rect));
	for (int y = rect.top; y < VIPS_RECT_BOTTOM(&rect); y++)
		if (memcmp(VIPS_REGION_ADDR(region, rect.left, y), VIPS_IMAGE_ADDR(whole, rect.left, y),
				VIPS_REGION_SIZEOF_LINE(region)) != 0)
			ck_abort_msg("row %d of %dx%d at %d,%d differs", y, rect.width, rect.height, rect.left,
				rect.top);
}

/* Large enough for many windows, on a grid and with tiles that line up with nothing. */
static Encoded *
encode_large(GRand *random, int number)
{
	EncoderOptions options = { .width = g_rand_int_range(random, 1100, 1700),
		.height = g_rand_int_range(random, 1100, 1700),
		.x0 = g_rand_int_range(random, 0, 90),
		.y0 = g_rand_int_range(random, 0, 90),
		.n_components = 3,
		.formats = { { .depth = 12 }, { .depth = 12, .dx = 1 + number % 2, .dy = 1 + number % 2 } },
		.n_formats = 2,
		.style = { .levels = 4,
			.irreversible = number % 3 == 0,
			.block_width_log2 = 5,
			.block_height_log2 = 5 },
		.picture = ENCODER_PICTURE_SPARSE };

	if (number >= 2) {
		options.tile_width = g_rand_int_range(random, 100, 700);
		options.tile_height = g_rand_int_range(random, 100, 700);
	}
	return encoder_encode(&options);
}

/* Walks that mostly step to a neighbouring rectangle, which is what sets off reading ahead. */
START_TEST(any_walk_sees_the_same_pixels)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	g_autoptr(Encoded) encoded = encode_large(random, _i);
	g_autoptr(VipsImage) reference =
		module_open(encoded, _i == 3 ? "page=1,engine=cpu" : "engine=cpu");
	g_autoptr(VipsImage) whole = vips_image_copy_memory(reference);
	VipsRect all = { 0, 0, whole->Xsize, whole->Ysize };

	for (int walk = 0; walk < 24; walk++) {
		g_autoptr(VipsImage) image = module_open(encoded, _i == 3 ? "page=1" : "");
		g_autoptr(VipsRegion) region = vips_region_new(image);
		VipsRect rect = { 0 };
		int direction = 0;

		for (int step = 0; step < 20; step++) {
			vips_rect_intersectrect(&rect, &all, &rect);
			if (vips_rect_isempty(&rect))
				rect = (VipsRect){ g_rand_int_range(random, 0, all.width),
					g_rand_int_range(random, 0, all.height), 1 << g_rand_int_range(random, 0, 11),
					1 << g_rand_int_range(random, 0, 11) };
			vips_rect_intersectrect(&rect, &all, &rect);
			assert_region_equal(region, whole, rect);

			if (g_rand_int_range(random, 0, 5) == 0)
				direction = g_rand_int_range(random, 0, 4);
			rect.left += direction == 0 ? rect.width : direction == 1 ? -rect.width : 0;
			rect.top += direction == 2 ? rect.height : direction == 3 ? -rect.height : 0;
		}
	}
}
END_TEST

/* An untiled scan as archives make them, with data in every block. */
#define SCAN_WIDTH 10240
#define SCAN_HEIGHT 6400
#define SCAN_BLOCKS 48228

static VipsImage *
open_scan_of_size(int width, int height)
{
	EncoderOptions options = { .width = width,
		.height = height,
		.n_components = 3,
		.transform = true,
		.style = { .levels = 7,
			.precinct_width_log2 = 8,
			.precinct_height_log2 = 8,
			.progression = ENCODER_RPCL } };
	const char *path = module_write_file("scan.j2c", "", 0);
	FILE *file = fopen(path, "wb");

	ck_assert(file && encoder_write_repeated(&options, 1, file) && fclose(file) == 0);

	VipsImage *image = vips_image_new_from_file(path, NULL);
	assert_vips_ok(!image);
	return image;
}

static VipsImage *
open_scan(void)
{
	return open_scan_of_size(SCAN_WIDTH, SCAN_HEIGHT);
}

START_TEST(a_sweep_decodes_each_block_about_once)
{
	static const char *const names[] = { "downwards", "upwards", "rightwards", "leftwards",
		"by tiles" };
	g_autoptr(VipsImage) scan = open_scan();
	g_autoptr(VipsImage) swept = NULL;

	vips_concurrency_set(8);
	assert_vips_ok(_i == 0 ? vips_copy(scan, &swept, NULL)
			: _i == 1	   ? vips_flip(scan, &swept, VIPS_DIRECTION_VERTICAL, NULL)
			: _i == 4	   ? vips_tilecache(scan, &swept, "threaded", TRUE, "max_tiles", 100, NULL)
					  : vips_rot(scan, &swept, _i == 2 ? VIPS_ANGLE_D90 : VIPS_ANGLE_D270, NULL));
	assert_vips_ok(module_drain(swept));

	double decodes = (double) blocks_decoded() / SCAN_BLOCKS;
	printf("%s, %s: %.3f decodes a block\n", ENGINE, names[_i], decodes);
	ck_assert_double_ge(decodes, 1);
	ck_assert_double_le(decodes, _i > 0 ? 2 : MOST_DECODES_DOWNWARDS);
}
END_TEST

/* As wide as a slide, so that one row crosses many windows. */
START_TEST(the_rows_of_a_very_wide_page_share_their_windows)
{
	g_autoptr(VipsImage) slide = open_scan_of_size(200000, 100);
	g_autoptr(VipsRegion) region = vips_region_new(slide);

	assert_vips_ok(vips_region_prepare(region, &(VipsRect){ 0, 0, slide->Xsize, 1 }));

	uint64_t for_first_row = blocks_decoded();
	for (int y = 1; y < 8; y++)
		assert_vips_ok(vips_region_prepare(region, &(VipsRect){ 0, y, slide->Xsize, 1 }));
	ck_assert_uint_gt(for_first_row, 0);
	ck_assert_uint_le(blocks_decoded(), 3 * for_first_row);
}
END_TEST

#ifndef ON_DEVICE
/* Each row of the result runs through the page at a slant, and beside the row before. The bound is
 * for the CPU's small windows.
 */
START_TEST(a_rotation_by_any_angle_reuses_its_windows)
{
	g_autoptr(VipsImage) scan = open_scan_of_size(6000, 4000);
	g_autoptr(VipsImage) rotated = NULL;

	vips_concurrency_set(2);
	assert_vips_ok(module_drain(scan));

	uint64_t for_one_sweep = blocks_decoded();
	assert_vips_ok(vips_rotate(scan, &rotated, 30, NULL) || module_drain(rotated));
	ck_assert_uint_le(blocks_decoded() - for_one_sweep, 4 * for_one_sweep);
}
END_TEST
#endif

START_TEST(a_pyramid_decodes_each_block_about_once)
{
	g_autoptr(VipsImage) scan = open_scan();
	const char *path = module_write_file(_i ? "pyramid.zip" : "pyramid.tif", "", 0);

	assert_vips_ok(_i ? vips_dzsave(scan, path, NULL)
					  : vips_tiffsave(scan, path, "pyramid", TRUE, "tile", TRUE, "compression",
							VIPS_FOREIGN_TIFF_COMPRESSION_JPEG, "Q", 30, NULL));

	double decodes = (double) blocks_decoded() / SCAN_BLOCKS;
	printf("%s, %s: %.3f decodes a block\n", ENGINE, _i ? "dzsave" : "tiffsave", decodes);
	ck_assert_double_ge(decodes, 1);
	ck_assert_double_le(decodes, 2);
}
END_TEST

START_TEST(a_window_costs_what_it_covers)
{
	g_autoptr(VipsImage) scan = open_scan();
	g_autoptr(VipsImage) window = NULL;

	ck_assert_uint_eq(blocks_decoded(), 0);
	assert_vips_ok(vips_crop(scan, &window, 5000, 3000, 512, 512, NULL) || module_drain(window));
	ck_assert_uint_lt(blocks_decoded(), SCAN_BLOCKS / 40);
}
END_TEST

static void
kill_early(VipsImage *image, VipsProgress *progress, void *data)
{
	if (progress->percent >= 5)
		vips_image_set_kill(image, TRUE);
}

START_TEST(a_kill_stops_the_decoding)
{
	g_autoptr(VipsImage) scan = open_scan();
	g_autoptr(VipsImage) watched = NULL;

	assert_vips_ok(vips_invert(scan, &watched, NULL));
	vips_image_set_progress(watched, TRUE);
	g_signal_connect(watched, "eval", G_CALLBACK(kill_early), NULL);
	assert_vips_fails(module_drain(watched), "killed");
	ck_assert_uint_lt(blocks_decoded(), SCAN_BLOCKS / 2);
}
END_TEST

/* Reading ahead reaches the missing tiles, but the request does not. */
START_TEST(damage_beyond_the_request_does_no_harm)
{
	g_autoptr(Encoded) encoded = encoder_encode(&(EncoderOptions){ .width = 256,
		.height = 1024,
		.tile_height = 64,
		.style = { .levels = 2 },
		.picture = ENCODER_PICTURE_NOISE });
	g_autoptr(VipsImage) whole = module_open(encoded, "");
	g_autoptr(VipsImage) cut =
		vips_image_new_from_buffer(encoded->data, encoded->length / 2, "", NULL);
	g_autoptr(VipsImage) expected = NULL;
	g_autoptr(VipsImage) top = NULL;

	assert_vips_ok(vips_crop(whole, &expected, 0, 0, 256, 448, NULL) ||
		vips_crop(cut, &top, 0, 0, 256, 448, NULL));
	assert_images_equal(top, expected);
	assert_vips_fails(module_drain(cut), "truncated");
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("access");
	TCase *tests = module_test_case(suite, "access");

#ifdef ON_DEVICE
	skip_without_device();
#endif
	tcase_add_checked_fixture(tests, start_engine, NULL);
	tcase_add_loop_test(tests, any_walk_sees_the_same_pixels, 0, 4);
	tcase_add_loop_test(tests, a_sweep_decodes_each_block_about_once, 0, 5);
	tcase_add_test(tests, the_rows_of_a_very_wide_page_share_their_windows);
#ifndef ON_DEVICE
	tcase_add_test(tests, a_rotation_by_any_angle_reuses_its_windows);
#endif
	tcase_add_loop_test(tests, a_pyramid_decodes_each_block_about_once, 0, 2);
	tcase_add_test(tests, a_window_costs_what_it_covers);
	tcase_add_test(tests, a_kill_stops_the_decoding);
	tcase_add_test(tests, damage_beyond_the_request_does_no_harm);
	return suite;
}
