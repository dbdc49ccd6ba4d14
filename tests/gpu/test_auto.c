/* When `auto` leaves the GPU alone, and when it moves there. */
#include <stdio.h>

#include "tests/gpu/auto_loads.h"
#include "tests/gpu/trial.h"

static bool
driver_is_mapped(void)
{
	g_autofree char *maps = NULL;

	ck_assert(g_file_get_contents("/proc/self/maps", &maps, NULL, NULL));
	return strstr(maps, "libcuda.so") != NULL;
}

START_TEST(one_large_image_does_not_start_the_device)
{
	EncoderOptions uhd = {
		.width = 3840, .height = 2160, .n_components = 3, .style = { .levels = 5 }
	};
	g_autoptr(Trial) trial = trial_new_repeated(&uhd, 4);

	vips_concurrency_set(_i ? 16 : 1);
	g_autoptr(VipsImage) image = vips_image_new_from_buffer(trial->data, trial->length, "", NULL);
	assert_vips_ok(!image || module_drain(image));

	/* Time for a start in the background to show, had there been one. */
	g_usleep(G_USEC_PER_SEC / 2);
	ck_assert_uint_gt(module_counter("cpu_windows"), 0);
	ck_assert_uint_eq(module_counter("devices_started"), 0);
	ck_assert(!ON_DEVICE || !driver_is_mapped());
}
END_TEST

START_TEST(a_process_that_keeps_loading_moves_to_the_gpu)
{
	g_autoptr(Encoded) large = auto_loads_encode(1024);
	g_autoptr(Encoded) tiny = auto_loads_encode(64);
	gint64 longest = 0, deadline = g_get_monotonic_time() + 120 * G_TIME_SPAN_SECOND;
	int n_loads = 0;

	vips_concurrency_set(1);
	for (; module_counter("cuda_windows") == 0; n_loads++) {
		gint64 start = g_get_monotonic_time();
		g_autoptr(VipsImage) image = module_open(large, "");

		assert_vips_ok(module_drain(image));
		longest = MAX(longest, g_get_monotonic_time() - start);
		ck_assert_msg(start < deadline, "still on the CPU after %d loads", n_loads);
	}
	printf("on the GPU at load %d; the longest took %.1f ms\n", n_loads, (double) longest / 1000);
	ck_assert_int_gt(n_loads, 10);

	uint64_t on_gpu = module_counter("cuda_windows");
	ck_assert(auto_loads_try(large, ""));
	ck_assert_uint_eq(module_counter("cuda_windows"), on_gpu + 1);
	ck_assert(auto_loads_try(tiny, ""));
	ck_assert_uint_eq(module_counter("cuda_windows"), on_gpu + 1);
}
END_TEST

START_TEST(an_idle_image_pins_nothing)
{
	g_autoptr(Encoded) encoded = auto_loads_encode(256);
	g_autoptr(VipsImage) image = module_open(encoded, "engine=cuda");

	ck_assert_uint_eq(module_counter("devices_started"), 0);
	assert_vips_ok(module_drain(image));
	ck_assert_uint_gt(module_counter("cuda_windows"), 0);
	ck_assert_uint_eq(module_counter("lent_bytes"), 0);
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("auto");
	TCase *tests = module_test_case(suite, "auto");

	skip_without_device();
	tcase_add_loop_test(tests, one_large_image_does_not_start_the_device, 0, 2);
	tcase_add_test(tests, a_process_that_keeps_loading_moves_to_the_gpu);
	tcase_add_test(tests, an_idle_image_pins_nothing);
	return suite;
}
