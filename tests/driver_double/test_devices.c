/* Starting devices, failing to, and choosing among them. */
#include "cuda_runtime/devices.h"
#include "cuda_runtime/pools.h"
#include "loader/counters.h"
#include "loader/cuda_engine.h"
#include "tests/driver_double/double.h"
#include "tests/gpu/trial.h"

#define MIB ((int64_t) 1 << 20)

static Trial *trial;

static void
set_up(void)
{
	trial = trial_new_small(1);
	trial->request.may_fall_back = true;
}

static void
tear_down(void)
{
	trial_free(trial);
	assert_all_returned();
}

START_TEST(with_no_device_the_driver_is_asked_once)
{
	g_setenv("DRIVER_DOUBLE_DEVICES", "0", TRUE);
	assert_device_fails(&trial->request, "no CUDA device: cuInit failed");
	ck_assert_int_eq(htj2k_cuda_state(), HTJ2K_CUDA_OFF);
	trial->request.may_fall_back = false;
	assert_device_fails(&trial->request, "no CUDA device: cuInit failed");
	ck_assert_int_eq(double_calls(NULL), 1);
	ck_assert_uint_eq(htj2k_counter_get(HTJ2K_COUNT_FALLBACKS_NO_DEVICE), 1);
}
END_TEST

START_TEST(a_failed_start_leaves_nothing_behind)
{
	static const struct {
		const char *name;
		int skipped;
	} calls[] = { { "cuDeviceGetCount", 0 }, { "cuDeviceGet", 0 }, { "cuDeviceTotalMem", 0 },
		{ "cuDevicePrimaryCtxRetain", 0 }, { "cuCtxPushCurrent", 0 }, { "cuStreamCreate", 3 },
		{ "cuModuleLoadData", 0 }, { "cuModuleGetFunction", 1 }, { "cuMemAlloc", 0 },
		{ "cuMemcpyHtoDAsync", 0 }, { "cuStreamSynchronize", 0 } };

	g_setenv("DRIVER_DOUBLE_DEVICES", "1", TRUE);
	double_fail(calls[_i].name, calls[_i].skipped, CUDA_ERROR_INVALID_VALUE, false);
	assert_device_fails(&trial->request, calls[_i].name);
	ck_assert_int_eq(htj2k_cuda_state(), HTJ2K_CUDA_OFF);

	DoubleCensus left = double_census();

	ck_assert_int_eq(left.device_allocations + left.streams + left.modules, 0);
	ck_assert_int_eq(left.retained_contexts + double_context_depth(), 0);
}
END_TEST

START_TEST(a_full_card_is_passed_over_or_tried_again)
{
	double_set_card_bytes(0, 0);
	double_set_card_bytes(1, 0);
	assert_device_fails(&trial->request, "out of memory");
	ck_assert_int_eq(htj2k_cuda_state(), HTJ2K_CUDA_OFF);
	ck_assert_uint_eq(htj2k_counter_get(HTJ2K_COUNT_FALLBACKS_OUT_OF_MEMORY), 1);

	double_set_card_bytes(1, 100 * MIB);
	assert_engines_agree(&trial->request);
	ck_assert_int_eq(htj2k_cuda_state(), HTJ2K_CUDA_READY);
	ck_assert(double_launches(0) == 0 && double_launches(1) > 0);
}
END_TEST

START_TEST(a_busy_device_is_joined_by_another_and_may_be_lost)
{
	Htj2kContext *first = htj2k_devices_acquire(NULL);

	assert_engines_agree(&trial->request);
	ck_assert_int_eq(double_census().retained_contexts, 1);

	int launches = double_launches(0), held = 1;
	Htj2kContext *second;

	for (; (second = htj2k_devices_acquire(NULL)) == first; held++)
		g_usleep(1000);
	htj2k_devices_release(second);
	ck_assert_int_gt(held, HTJ2K_N_LANES);
	assert_engines_agree(&trial->request);
	ck_assert(double_launches(0) == launches && double_launches(1) == launches);

	double_fail("cuLaunchKernel", 0, CUDA_ERROR_LAUNCH_FAILED, true);
	assert_device_fails(&trial->request, "cuLaunchKernel");
	ck_assert_int_eq(htj2k_cuda_state(), HTJ2K_CUDA_READY);
	assert_engines_agree(&trial->request);
	ck_assert_int_eq(double_launches(0), 2 * launches);
}
END_TEST

START_TEST(the_budget_is_read_from_the_environment)
{
	static const struct {
		const char *text;
		int64_t bytes;
	} cases[] = { { "", 2048 * MIB }, { "20971520", 20 * MIB }, { "32768k", 32 * MIB },
		{ "100M", 100 * MIB }, { "1.5g", 1536 * MIB }, { "1m", 0 }, { "-1g", 0 }, { "1gb", 0 },
		{ "lots", 0 }, { "1e30", 0 } };

	g_setenv("VIPS_HTJ2K_GPU_MEMORY", cases[_i].text, TRUE);
	if (cases[_i].bytes)
		assert_engines_agree(&trial->request);
	else
		assert_device_fails(&trial->request, "not a size of at least 16m");
	ck_assert_int_eq(htj2k_gpu_counter_get(HTJ2K_GPU_BUDGET_BYTES), cases[_i].bytes);
}
END_TEST

START_TEST(idle_buffers_make_way_for_larger_ones)
{
	g_setenv("VIPS_HTJ2K_GPU_MEMORY", "16m", TRUE);

	Htj2kContext *context = htj2k_devices_acquire(NULL);

	for (size_t size = 100000; size <= htj2k_pool_largest(HTJ2K_POOL_STAGING); size += size / 4)
		for (int kind = 0; kind < HTJ2K_N_POOLS; kind++) {
			Htj2kBuffer *buffer = htj2k_pool_take(context, kind, size, NULL);

			ck_assert(buffer && buffer->memory.size >= size);
			htj2k_pool_give_back(&buffer);
		}
	ck_assert_int_gt(htj2k_gpu_counter_get(HTJ2K_GPU_CONTEXT_WAITS), 0);
	ck_assert_uint_le(double_census().peak_bytes, 16 * MIB);
	ck_assert_uint_eq(double_census().bytes,
		htj2k_gpu_counter_get(HTJ2K_GPU_DEVICE_LIVE_BYTES) +
			htj2k_gpu_counter_get(HTJ2K_GPU_PINNED_LIVE_BYTES));
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("devices");
	TCase *tests = test_case(suite, "devices");

	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, with_no_device_the_driver_is_asked_once);
	tcase_add_loop_test(tests, a_failed_start_leaves_nothing_behind, 0, 11);
	tcase_add_test(tests, a_full_card_is_passed_over_or_tried_again);
	tcase_add_test(tests, a_busy_device_is_joined_by_another_and_may_be_lost);
	tcase_add_loop_test(tests, the_budget_is_read_from_the_environment, 0, 10);
	tcase_add_test(tests, idle_buffers_make_way_for_larger_ones);
	return suite;
}
