/* What users of libvips see when the driver fails. */
#include "tests/driver_double/double.h"
#include "tests/gpu/auto_loads.h"

#define SIDE 640

/* More than one decode makes. */
#define MOST_CALLS 40

static Encoded *encoded;

static void
encode(void)
{
	encoded = auto_loads_encode(SIDE);
}

static void
discard(void)
{
	encoded_free(encoded);
}

static void
warm_up(void)
{
	g_setenv("DRIVER_DOUBLE_DEVICES", "1", TRUE);
	assert_vips_ok(!auto_loads_try(encoded, "engine=cuda"));
}

static uint64_t
fallbacks(void)
{
	return module_counter("fallbacks_device_fault") + module_counter("fallbacks_out_of_memory");
}

/* A call that restores the thread's state cannot do so if it is the one that fails. */
static void
assert_nothing_leaked(const char *failed)
{
	static bool lost_context, lost_mode;
	DoubleCensus census = double_census();

	ck_assert_uint_eq(module_counter("lent_bytes"), 0);
	ck_assert_uint_eq(module_counter("events_cached"), census.events);
	ck_assert_int_eq(census.queued_operations, 0);
	if (module_counter("devices_lost") == 0) {
		ck_assert_uint_eq(module_counter("device_live_allocations"), census.device_allocations);
		ck_assert_uint_eq(module_counter("pinned_live_allocations"), census.pinned_ranges);
	}

	lost_context |= g_strcmp0(failed, "cuCtxPopCurrent") == 0;
	lost_mode |= g_strcmp0(failed, "cuThreadExchangeStreamCaptureMode") == 0;
	ck_assert(lost_context || double_context_depth() == 0);
	ck_assert(lost_mode || double_has_default_capture_mode());
}

/* Makes each call fail in turn until a decode needs no more calls. */
START_TEST(each_call_of_a_warm_decode_may_fail)
{
	int call = 0;

	warm_up();
	for (;; call++) {
		double_fail(NULL, call, CUDA_ERROR_INVALID_VALUE, false);

		bool loaded = auto_loads_try(encoded, _i ? "engine=auto" : "engine=cuda");
		const char *failed = double_take_failure();

		assert_nothing_leaked(failed);
		if (!failed)
			break;
		ck_assert_int_eq(loaded, _i);
		ck_assert_uint_eq(fallbacks(), _i ? call + 1 : 0);
		if (!loaded)
			assert_contains(vips_error_buffer(), failed);
	}
	ck_assert(call > 10 && call < MOST_CALLS);
	ck_assert_uint_eq(module_counter("devices_lost"), 0);
}
END_TEST

/* The pools hold only the buffers of a tiny image, so this decode must allocate. */
START_TEST(each_call_that_allocates_may_fail)
{
	static const char *const calls[] = { "cuMemHostRegister", "cuMemHostRegister", "cuMemAlloc" };
	g_autoptr(Encoded) tiny = auto_loads_encode(8);
	g_autoptr(Encoded) noisy = encoder_encode(&(EncoderOptions){
		.width = SIDE, .height = SIDE, .style.levels = 1, .picture = ENCODER_PICTURE_SCENE });
	int which = _i / 2;
	bool is_auto = _i % 2, is_window = which == 0;

	ck_assert(auto_loads_try(tiny, "engine=cuda"));
	double_fail(calls[which], which == 1, CUDA_ERROR_OUT_OF_MEMORY, false);

	/* Pixels that cannot be pinned are pageable, which is no failure. */
	bool loaded = auto_loads_try(noisy, is_auto ? "engine=auto" : "engine=cuda");

	ck_assert_str_eq(double_take_failure(), calls[which]);
	ck_assert_int_eq(loaded, is_auto || is_window);
	if (!loaded)
		assert_contains(vips_error_buffer(), "out of memory");
	ck_assert_uint_eq(module_counter("fallbacks_out_of_memory"), is_auto && !is_window);
	assert_nothing_leaked(NULL);
}
END_TEST

START_TEST(after_a_sticky_error_the_device_stays_off)
{
	static const char *const calls[] = { "cuMemcpyHtoDAsync", "cuLaunchKernel", "cuMemcpyDtoHAsync",
		"cuEventRecord", "cuEventQuery" };

	warm_up();
	double_fail(calls[_i], 0, CUDA_ERROR_ILLEGAL_ADDRESS, true);
	assert_vips_ok(!auto_loads_try(encoded, "engine=auto"));
	ck_assert_uint_eq(module_counter("fallbacks_device_fault"), 1);
	ck_assert_uint_eq(module_counter("devices_lost"), 1);
	ck_assert_uint_eq(module_counter("pinned_live_bytes"), 0);
	assert_nothing_leaked(NULL);

	int calls_before = double_calls(NULL);

	assert_vips_ok(!auto_loads_try(encoded, "engine=auto"));
	assert_vips_fails(!auto_loads_try(encoded, "engine=cuda"), "device is off");
	assert_contains(vips_error_buffer(), calls[_i]);
	ck_assert_int_eq(double_calls(NULL), calls_before);
}
END_TEST

START_TEST(an_unwritten_status_is_a_fault_even_with_salvage)
{
	warm_up();
	double_drop_kernels(true);
	assert_vips_fails(
		!auto_loads_try(encoded, "engine=cuda,salvage"), "no kernel wrote its status");
	assert_contains(vips_error_buffer(), "tile 0, component 0, resolution level 0, band LL");
	assert_vips_ok(!auto_loads_try(encoded, "engine=auto"));
	ck_assert_uint_eq(module_counter("fallbacks_device_fault"), 1);
	assert_nothing_leaked(NULL);
}
END_TEST

START_TEST(only_a_decode_on_the_gpu_calls_the_driver)
{
	g_autoptr(VipsImage) header = module_open(encoded, "engine=cuda");

	ck_assert_uint_eq(module_counter("devices_started"), 0);
	assert_vips_ok(!auto_loads_try(encoded, "engine=auto"));
	ck_assert_int_eq(double_calls(NULL), 0);
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("faults");
	TCase *tests = module_test_case(suite, "faults");

	tcase_add_unchecked_fixture(tests, encode, discard);
	tcase_add_loop_test(tests, each_call_of_a_warm_decode_may_fail, 0, 2);
	tcase_add_loop_test(tests, each_call_that_allocates_may_fail, 0, 6);
	tcase_add_loop_test(tests, after_a_sticky_error_the_device_stays_off, 0, 5);
	tcase_add_test(tests, an_unwritten_status_is_a_fault_even_with_salvage);
	tcase_add_test(tests, only_a_decode_on_the_gpu_calls_the_driver);
	return suite;
}
