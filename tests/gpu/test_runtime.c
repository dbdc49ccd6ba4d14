/* What a server needs of the runtime. Built for a real device, and with less work for the double.
 */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "loader/cuda_engine.h"
#include "tests/gpu/trial.h"

#define MIB ((int64_t) 1 << 20)

static Trial *
new_scan(int64_t width, int64_t height, int64_t tile_side)
{
	return trial_new_repeated(&(EncoderOptions){ .width = width,
								  .height = height,
								  .tile_width = tile_side,
								  .tile_height = tile_side,
								  .n_components = 3,
								  .transform = true,
								  .style.levels = 5 },
		3);
}

START_TEST(a_warm_decode_allocates_nothing_and_waits_once)
{
	int64_t side = ON_DEVICE ? 256 : 16;
	g_autoptr(Trial) trial = new_scan(10 * side, 7 * side, _i ? side : 0);

	assert_engines_agree(&trial->request);

	Counters before = counters_now();

	assert_engines_agree(&trial->request);
	ck_assert_int_eq(counted_since(&before, HTJ2K_GPU_DEVICE_ALLOCATIONS), 0);
	ck_assert_int_eq(counted_since(&before, HTJ2K_GPU_PINNED_ALLOCATIONS), 0);
	ck_assert_int_eq(counted_since(&before, HTJ2K_GPU_EVENTS_CREATED), 0);
	ck_assert_int_eq(counted_since(&before, HTJ2K_GPU_CONTEXT_WAITS), 0);
	ck_assert_int_eq(counted_since(&before, HTJ2K_GPU_STREAM_WAITS), 0);
	ck_assert_int_eq(counted_since(&before, HTJ2K_GPU_GROUPS), 1);
	ck_assert_int_eq(counted_since(&before, HTJ2K_GPU_UPLOADS), 1);
	ck_assert_int_eq(counted_since(&before, HTJ2K_GPU_STATUS_DOWNLOADS), 1);
	ck_assert_int_eq(counted_since(&before, HTJ2K_GPU_EVENT_WAITS), 1);
	ck_assert_int_eq(
		counted_since(&before, HTJ2K_GPU_DOWNLOAD_BYTES), sample_bytes(&trial->request));
	ck_assert_int_eq(htj2k_gpu_counter_get(HTJ2K_GPU_WAVELET_NS), 0);
	assert_all_returned();
}
END_TEST

START_TEST(a_whole_codestream_is_sent_ahead)
{
	g_autoptr(Trial) trial = trial_new_preloaded(_i ? 256 : 0, 1);
	Htj2kRequest serial = trial->request;

	serial.threads = 1;
	assert_engines_agree(&serial);

	Counters before = counters_now();

	/* One upload for the codestream, and one for the tables. */
	assert_engines_agree(&trial->request);
	ck_assert_int_eq(counted_since(&before, HTJ2K_GPU_UPLOADS), 2);
	ck_assert_int_eq(counted_since(&before, HTJ2K_GPU_STREAM_WAITS), 0);

	trial_corrupt(trial, 0.5);
	trial->request.view.salvage = _i;
	assert_engines_agree(&trial->request);
	assert_all_returned();
}
END_TEST

START_TEST(blocks_in_pieces_are_staged_although_sent_ahead)
{
	g_autoptr(Trial) trial = trial_new_preloaded(0, 3);

	assert_engines_agree(&trial->request);
	ck_assert_int_gt(htj2k_gpu_counter_get(HTJ2K_GPU_UPLOAD_BYTES), trial->length * 3 / 2);
	assert_all_returned();
}
END_TEST

START_TEST(strips_are_whole_rows_of_tiles)
{
	g_autoptr(Trial) trial = new_scan(2400, 2300, 1024);
	Htj2kRequest *request = &trial->request;

	request->threads = 4;
	request->area.y0 = 5;
	assert_engines_agree(request);
	ck_assert_int_eq(htj2k_gpu_counter_get(HTJ2K_GPU_JOBS), 2);
	assert_all_returned();
}
END_TEST

START_TEST(stages_are_timed_on_request)
{
	g_autoptr(Trial) trial = trial_new(
		&(EncoderOptions){ .style.levels = 2, .blocks = { .passes = 3, .dropped_planes = 1 } });

	g_setenv("VIPS_HTJ2K_STATS", "1", TRUE);
	assert_engines_agree(&trial->request);
	for (int stage = HTJ2K_GPU_UPLOAD_NS; stage <= HTJ2K_GPU_DOWNLOAD_NS; stage++)
		ck_assert_msg(stage == HTJ2K_GPU_REFINEMENT_NS || htj2k_gpu_counter_get(stage) > 0,
			"%s is 0", htj2k_gpu_counter_name(stage));
	assert_all_returned();
}
END_TEST

START_TEST(empty_blocks_do_not_show_the_image_before)
{
	EncoderOptions options = { .width = 90, .style.levels = 2, .picture = ENCODER_PICTURE_NOISE };
	g_autoptr(Trial) noise = trial_new(&options);

	options.picture = ENCODER_PICTURE_FLAT;

	g_autoptr(Trial) flat = trial_new(&options);

	assert_engines_agree(&noise->request);

	Counters before = counters_now();

	assert_engines_agree(&flat->request);
	ck_assert_int_eq(counted_since(&before, HTJ2K_GPU_DEVICE_ALLOCATIONS), 0);
	ck_assert_int_eq(counted_since(&before, HTJ2K_GPU_STATUS_DOWNLOAD_BYTES), 0);
}
END_TEST

START_TEST(work_above_the_budget_is_split)
{
	int64_t budget = ON_DEVICE ? 128 * MIB : 16 * MIB;
	g_autoptr(Trial) trial = ON_DEVICE ? new_scan(10240, 6400, 0) : new_scan(900, 520, 0);

	g_setenv("VIPS_HTJ2K_GPU_MEMORY", ON_DEVICE ? "128m" : "16m", TRUE);
	trial->request.threads = 4;
	assert_engines_agree(&trial->request);
	ck_assert_int_gt(htj2k_gpu_counter_get(HTJ2K_GPU_JOBS), 1);
	ck_assert_int_eq(htj2k_gpu_counter_get(HTJ2K_GPU_BUDGET_BYTES), budget);
	ck_assert_int_le(htj2k_gpu_counter_get(HTJ2K_GPU_PEAK_BYTES), budget);

	/* The first in plan order lies in the last part, and the other in the first. */
	trial_corrupt(trial, 0.33);
	trial_corrupt(trial, 0.76);
	trial->request.view.salvage = _i;
	assert_engines_agree(&trial->request);
	assert_all_returned();
}
END_TEST

START_TEST(pixels_are_pageable_once_callers_hold_the_pinned_ones)
{
	g_autoptr(Trial) trial = trial_new_small(1);
	g_autoptr(GArray) held = g_array_new(FALSE, TRUE, sizeof(Outcome));
	g_auto(Outcome) cpu = { 0 };
	bool pinned = true;

	g_setenv("VIPS_HTJ2K_GPU_MEMORY", "16m", TRUE);
	g_array_set_clear_func(held, (GDestroyNotify) outcome_clear);
	htj2k_cpu_decode(&trial->request, &cpu.pixels, &cpu.error);
	while (pinned) {
		Outcome cuda = { 0 };

		htj2k_cuda_decode(&trial->request, &cuda.pixels, &cuda.error);
		assert_same_outcome(&trial->request, &cuda, &cpu);
		g_array_append_val(held, cuda);
		pinned = cuda.pixels.pinned;
		ck_assert_int_le(htj2k_gpu_counter_get(HTJ2K_GPU_LENT_BYTES), 16 * MIB);
	}
	ck_assert_uint_gt(held->len, 1);
	g_array_set_size(held, 0);
	assert_all_returned();
}
END_TEST

typedef struct {
	const Trial *trial;
	Outcome *inherited;
} Heritage;

static void
be_forked_child(void *data)
{
	const Heritage *heritage = data;
	g_auto(Outcome) cpu = { 0 };

	ck_assert_int_eq(htj2k_cuda_state(), HTJ2K_CUDA_OFF);
	htj2k_cuda_start_in_background();
	assert_device_fails(&heritage->trial->request, "forked");
	outcome_clear(&heritage->inherited[0]);

	htj2k_cpu_decode(&heritage->trial->request, &cpu.pixels, &cpu.error);
	assert_same_outcome(&heritage->trial->request, &heritage->inherited[1], &cpu);
	exit(EXIT_SUCCESS);
}

START_TEST(a_forked_child_is_sent_to_the_cpu)
{
	g_autoptr(Trial) trial = trial_new_small(2);
	g_auto(Outcome) cuda = { 0 };

	ck_assert(htj2k_cuda_decode(&trial->request, &cuda.pixels, &cuda.error) && cuda.pixels.pinned);

	g_autofree uint8_t *copy = g_memdup2(cuda.pixels.data, sample_bytes(&trial->request));
	Outcome inherited[] = { cuda, { .pixels.data = copy } };

	assert_child_succeeds(be_forked_child, &(Heritage){ trial, inherited });
	assert_engines_agree(&trial->request);
}
END_TEST

static void *
decode_for_ever(void *trial)
{
	const Htj2kRequest *request = &((const Trial *) trial)->request;
	g_auto(Outcome) cpu = { 0 };

	htj2k_cpu_decode(request, &cpu.pixels, &cpu.error);
	for (;;) {
		g_auto(Outcome) cuda = { 0 };

		if (htj2k_cuda_decode(request, &cuda.pixels, &cuda.error))
			assert_same_outcome(request, &cuda, &cpu);
		else
			g_usleep(100);
	}
	return NULL;
}

static void
exit_during_start(void *microseconds)
{
	htj2k_cuda_start_in_background();
	g_usleep(GPOINTER_TO_UINT(microseconds));
	exit(EXIT_SUCCESS);
}

static void
exit_during_decodes(void *microseconds)
{
	Trial *trial = trial_new_small(3);

	assert_engines_agree(&trial->request);
	for (int i = 0; i < 6; i++) {
		pthread_t thread;

		pthread_create(&thread, NULL, decode_for_ever, trial);
		pthread_detach(thread);
	}
	g_usleep(GPOINTER_TO_UINT(microseconds));
	exit(EXIT_SUCCESS);
}

START_TEST(exit_neither_hangs_nor_crashes)
{
	static const unsigned microseconds[] = { 0, 300, 3000, 20000, 60000, 120000, 200000, 300000 };

	for (size_t i = 0; i < (ON_DEVICE && _i == 0 ? G_N_ELEMENTS(microseconds) : 4); i++)
		assert_child_succeeds(
			_i ? exit_during_decodes : exit_during_start, GUINT_TO_POINTER(microseconds[i]));
}
END_TEST

START_TEST(the_device_starts_in_the_background)
{
	g_autoptr(Trial) trial = trial_new_small(4);

	ck_assert_int_eq(htj2k_cuda_state(), HTJ2K_CUDA_UNTRIED);
	htj2k_cuda_start_in_background();
	while (htj2k_cuda_state() == HTJ2K_CUDA_STARTING)
		g_usleep(1000);
	ck_assert_int_eq(htj2k_cuda_state(), HTJ2K_CUDA_READY);
	assert_engines_agree(&trial->request);
	ck_assert_int_eq(htj2k_gpu_counter_get(HTJ2K_GPU_DEVICES_STARTED), 1);
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("runtime");
	TCase *tests = test_case(suite, "runtime");

	skip_without_device();
	tcase_add_loop_test(tests, a_warm_decode_allocates_nothing_and_waits_once, 0, 2);
	tcase_add_loop_test(tests, a_whole_codestream_is_sent_ahead, 0, 2);
	tcase_add_test(tests, blocks_in_pieces_are_staged_although_sent_ahead);
	tcase_add_test(tests, strips_are_whole_rows_of_tiles);
	tcase_add_test(tests, stages_are_timed_on_request);
	tcase_add_test(tests, empty_blocks_do_not_show_the_image_before);
	tcase_add_loop_test(tests, work_above_the_budget_is_split, ON_DEVICE ? 0 : 1, 2);
	tcase_add_test(tests, pixels_are_pageable_once_callers_hold_the_pinned_ones);
	tcase_add_test(tests, a_forked_child_is_sent_to_the_cpu);
	tcase_add_loop_test(tests, exit_neither_hangs_nor_crashes, 0, 2);
	tcase_add_test(tests, the_device_starts_in_the_background);
	return suite;
}
