/* Many threads call the GPU engine at once, with good, corrupt and unreadable files. */
#include <pthread.h>
#include <stdatomic.h>

#include "cuda_runtime/admission.h"
#include "cuda_runtime/devices.h"
#include "tests/gpu/trial.h"

#define N_TRIALS 12
#define N_CALLERS (ON_DEVICE ? 64 : 12)
#define CALLS_EACH (ON_DEVICE ? 100 : 12)

typedef struct {
	Trial *trials[N_TRIALS];
	Outcome expected[N_TRIALS];
	atomic_uint next_seed;
	atomic_int interrupted;
} Crowd;

/* A file that cannot be read past some point once it has been planned. */
typedef struct {
	Htj2kInput input;
	const uint8_t *data;
	_Atomic uint64_t readable;
} Flaky;

static gboolean
read_flaky(Htj2kInput *input, uint64_t offset, void *to, size_t length, GError **error)
{
	Flaky *flaky = (Flaky *) input;

	if (offset + length > flaky->readable)
		return htj2k_fail(error, HTJ2K_ERROR_IO, "the disc has gone");
	memcpy(to, flaky->data + offset, length);
	return TRUE;
}

static void
interrupt_staging(const Trial *trial, Htj2kRequest request)
{
	Flaky flaky = { { .length = trial->length, .read = read_flaky }, trial->data, trial->length };
	g_autoptr(Htj2kCodestream) codestream =
		htj2k_codestream_open(&flaky.input, 0, trial->length, NULL);
	g_auto(Outcome) outcome = { 0 };

	/* One row short, so that even a small tile stays parsed. */
	Htj2kRect most = request.area;

	most.y1--;
	request.codestream = codestream;
	htj2k_plan_free(htj2k_plan_new(codestream, &request.view, most, NULL, NULL));
	flaky.readable = trial->length - trial->length / 8;
	ck_assert(!htj2k_cuda_decode(&request, &outcome.pixels, &outcome.error));
	ck_assert_str_eq(outcome.error->message, "the disc has gone");
}

static void *
call_repeatedly(void *data)
{
	Crowd *crowd = data;
	g_autoptr(GRand) random = g_rand_new_with_seed(crowd->next_seed++);

	for (int call = 0; call < CALLS_EACH; call++) {
		int which = g_rand_int_range(random, 0, N_TRIALS);
		Htj2kRequest request = crowd->trials[which]->request;
		g_auto(Outcome) outcome = { 0 };

		request.threads = g_rand_int_range(random, 1, 4);
		if (g_rand_int_range(random, 0, 10) == 0) {
			interrupt_staging(crowd->trials[which], request);
			crowd->interrupted++;
			continue;
		}
		htj2k_cuda_decode(&request, &outcome.pixels, &outcome.error);
		assert_same_outcome(&request, &outcome, &crowd->expected[which]);
	}
	return NULL;
}

static Trial *
new_large(int64_t side)
{
	return trial_new_repeated(
		&(EncoderOptions){
			.width = side, .height = side, .formats[0].depth = 16, .style.levels = 3 },
		13);
}

static Trial *
new_trial(int index)
{
	if (index == 0)
		return new_large(ON_DEVICE ? 5000 : 100);
	if (index == 1)
		return new_large(ON_DEVICE ? 1500 : 200);
	if (index == 2)
		return trial_new(&(EncoderOptions){ .style = { .levels = 2, .coder = ENCODER_MIXED } });

	Trial *trial = trial_new_small(index);

	if (index % 4 == 0)
		trial_corrupt(trial, 0.5);
	trial->request.view.salvage = index % 8 == 0;
	return trial;
}

START_TEST(every_caller_gets_its_own_result)
{
	pthread_t callers[N_CALLERS];
	Crowd crowd = { 0 };

	/* The second time they compete for memory too. */
	if (_i)
		g_setenv("VIPS_HTJ2K_GPU_MEMORY", ON_DEVICE ? "200m" : "16m", TRUE);
	for (int i = 0; i < N_TRIALS; i++) {
		crowd.trials[i] = new_trial(i);
		htj2k_cpu_decode(
			&crowd.trials[i]->request, &crowd.expected[i].pixels, &crowd.expected[i].error);
	}
	for (int i = 0; i < N_CALLERS; i++)
		pthread_create(&callers[i], NULL, call_repeatedly, &crowd);
	for (int i = 0; i < N_CALLERS; i++)
		pthread_join(callers[i], NULL);

	ck_assert_int_gt(crowd.interrupted, 0);
	ck_assert_int_eq(
		htj2k_gpu_counter_get(HTJ2K_GPU_STATUS_DOWNLOADS), htj2k_gpu_counter_get(HTJ2K_GPU_GROUPS));
	ck_assert_int_le(
		htj2k_gpu_counter_get(HTJ2K_GPU_PEAK_BYTES), htj2k_gpu_counter_get(HTJ2K_GPU_BUDGET_BYTES));
	assert_all_returned();
	for (int i = 0; i < N_TRIALS; i++) {
		outcome_clear(&crowd.expected[i]);
		trial_free(crowd.trials[i]);
	}
}
END_TEST

START_TEST(a_large_window_waits_its_turn_and_a_small_one_does_not)
{
	/* As many as get in at once, under this budget. */
	static const struct {
		int count;
		size_t bytes;
	} crowds[] = { { 4, 1 << 20 }, { 16, 32 << 10 } };
	Caller small = { .trial = new_large(32) }, late = { .trial = new_large(200) };

	g_setenv("VIPS_HTJ2K_GPU_MEMORY", "16m", TRUE);
	caller_decode(&small);
	htj2k_pixels_clear(&small.outcome.pixels);

	Htj2kContext *context = htj2k_devices_acquire(NULL);

	htj2k_devices_release(context);
	for (int i = 0; i < crowds[_i].count; i++)
		ck_assert(htj2k_admission_enter(context, crowds[_i].bytes, &(int){ 1 }));

	/* Nor does one whose reads may stall. */
	htj2k_codestream_input(late.trial->request.codestream)->may_stall = true;
	caller_decode(&late);
	htj2k_pixels_clear(&late.outcome.pixels);
	htj2k_codestream_input(late.trial->request.codestream)->may_stall = false;
	late.is_done = false;

	pthread_create(&late.thread, NULL, caller_decode, &late);
	caller_decode(&small);
	g_usleep(G_USEC_PER_SEC / 2);
	ck_assert(!late.is_done);

	htj2k_admission_leave(context, crowds[_i].bytes);
	pthread_join(late.thread, NULL);
	ck_assert(small.outcome.pixels.pinned && late.outcome.pixels.pinned);
	htj2k_pixels_clear(&small.outcome.pixels);
	htj2k_pixels_clear(&late.outcome.pixels);
	trial_free(small.trial);
	trial_free(late.trial);
}
END_TEST

START_TEST(a_large_upload_begins_during_staging_and_may_be_abandoned)
{
	g_autoptr(Trial) trial = new_large(1200);

	trial->request.threads = 3;
	assert_engines_agree(&trial->request);

	Counters before = counters_now();

	interrupt_staging(trial, trial->request);
	ck_assert_int_eq(counted_since(&before, HTJ2K_GPU_STREAM_WAITS),
		counted_since(&before, HTJ2K_GPU_UPLOADS) > 0);
	ck_assert_int_eq(counted_since(&before, HTJ2K_GPU_GROUPS), 0);
	assert_all_returned();
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("callers");
	TCase *tests = test_case(suite, "callers");

	skip_without_device();
	tcase_add_loop_test(tests, every_caller_gets_its_own_result, 0, 2);
	tcase_add_loop_test(tests, a_large_window_waits_its_turn_and_a_small_one_does_not, 0, 2);
	tcase_add_test(tests, a_large_upload_begins_during_staging_and_may_be_abandoned);
	return suite;
}
