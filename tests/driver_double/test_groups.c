/* Groups, their statuses, and the ownership of what they use. */
#include "cuda_runtime/devices.h"
#include "cuda_runtime/group.h"
#include "cuda_runtime/statuses.h"
#include "kernels/status.h"
#include "loader/cuda_staging.h"
#include "tests/driver_double/double.h"
#include "tests/gpu/trial.h"

#define N_FOLLOWERS 4

#define assert_refused(call, words) \
	do { \
		g_autoptr(GError) error = NULL; \
		ck_assert(!(call)); \
		assert_contains(error->message, words); \
	} while (0)

/* A small image, staged and ready to join a group. */
typedef struct {
	Trial *trial;
	Htj2kPlan *plan;
	Htj2kStaging staging;
	Htj2kJob job;
} Staged;

static void
stage(Staged *staged, Htj2kContext *context, uint32_t seed)
{
	staged->trial = trial_new_small(seed);

	const Htj2kRequest *request = &staged->trial->request;

	staged->plan = htj2k_plan_new(request->codestream, &request->view, request->area, NULL, NULL);
	ck_assert(htj2k_staging_lay_out(&staged->staging, staged->plan, NULL, NULL));
	staged->job = (Htj2kJob){ .context = context,
		.data_bytes = staged->staging.size,
		.work = { .plan = staged->plan, .block_offsets = staged->staging.offsets } };
	ck_assert(htj2k_job_lay_out(&staged->job) && htj2k_job_take_staging(&staged->job, NULL) &&
		htj2k_job_take_device(&staged->job, NULL) &&
		htj2k_staging_fill(&staged->staging, &staged->job, &staged->trial->sample->input, 1, NULL));
}

static Htj2kContext *context;
static Htj2kEntry entry;
static Htj2kGroup group;
static Staged staged;

static void
set_up(void)
{
	context = htj2k_devices_acquire(NULL);
	ck_assert(context && htj2k_context_enter(context, &entry, NULL));
	group = (Htj2kGroup){ .lane = &context->lanes[0] };
	stage(&staged, context, 1);
}

static void
tear_down(void)
{
	htj2k_group_clear(&group);
	htj2k_job_clear(&staged.job);
	htj2k_staging_clear(&staged.staging);
	htj2k_plan_free(staged.plan);
	trial_free(staged.trial);
	ck_assert(htj2k_context_leave(&entry, NULL));
	assert_all_returned();
}

START_TEST(unsound_spans_are_refused_before_any_work)
{
	static const struct {
		uint32_t spans[2][2];
		size_t arena_shift;
		const char *words;
	} cases[] = {
		{ { { 0, 3 }, { 2, 3 } }, 0, "launch 1 overlap" },
		{ { { 3, 2 }, { 0, 3 } }, 0, "launch 1 overlap or precede" },
		{ { { 0, 1 }, { 1, 1000 } }, 0, "launch 1 pass the arena's end" },
		{ { { 2, G_MAXUINT32 }, { 0, 0 } }, 0, "launch 0 pass the arena's end" },
		{ { { 0, 1 }, { 1, 1 } }, 1 << 20, "outside its group's tables" },
	};
	Htj2kBatch *batch = &staged.job.batch;

	ck_assert(htj2k_job_build(&staged.job, NULL) && htj2k_statuses_check_spans(batch, NULL));
	for (int i = 0; i < 2; i++) {
		batch->launches[i].first_status = cases[_i].spans[i][0];
		batch->launches[i].n_statuses = cases[_i].spans[i][1];
	}
	batch->arena_offset += cases[_i].arena_shift;
	htj2k_group_add(&group, &staged.job);
	assert_refused(htj2k_group_launch(&group, &error), cases[_i].words);
	ck_assert_int_eq(double_census().queued_operations, 0);
}
END_TEST

START_TEST(the_verdict_is_the_first_in_plan_order_and_faults_come_first)
{
	Htj2kStatusOwner owners[] = { { 0, 9 }, { 0, 4 }, { 1, 1 }, { 1, 7 }, { 2, 0 }, { 0, 6 } };
	uint8_t arena[] = { HTJ2K_STATUS_SCUP, HTJ2K_STATUS_OUTSIDE, HTJ2K_STATUS_SCUP,
		_i ? 200 : HTJ2K_STATUS_UNWRITTEN, HTJ2K_STATUS_OK, HTJ2K_STATUS_MAGNITUDE };
	Htj2kJob a, b, c;

	htj2k_statuses_judge(&(Htj2kBatch){ .owners = owners, .n_statuses = G_N_ELEMENTS(owners) },
		arena, (Htj2kJob *[]){ &a, &b, &c }, 3);
	ck_assert(a.verdict.status == HTJ2K_STATUS_OUTSIDE && a.verdict.block == 4);
	ck_assert(htj2k_status_is_fault(b.verdict.status) && b.verdict.block == 7);
	ck_assert_uint_eq(c.verdict.status, HTJ2K_STATUS_OK);
}
END_TEST

START_TEST(objects_of_another_context_are_refused)
{
	static Htj2kContext *other;
	Htj2kEvent *events = NULL;

	other = htj2k_context_open(1, NULL);

	Htj2kGroup foreign = { .lane = &other->lanes[0] };

	htj2k_group_add(&foreign, &staged.job);
	assert_refused(htj2k_group_launch(&foreign, &error), "a job belongs to another context");
	htj2k_group_clear(&foreign);

	ck_assert(htj2k_event_record(&events, &context->uploads, false, NULL));
	assert_refused(
		htj2k_event_order(events, &other->uploads, &error), "an event belongs to another context");
	htj2k_events_give_back(&events);

	Htj2kBuffer *window = htj2k_pool_take(other, HTJ2K_POOL_WINDOWS, 1, NULL);
	const Htj2kBuffer *first = window;
	Htj2kJob job = { .context = context, .window = window };

	assert_refused(htj2k_job_take_staging(&job, &error), "a window belongs to another context");
	htj2k_pool_give_back(&window);
	window = htj2k_pool_take(context, HTJ2K_POOL_WINDOWS, 1, NULL);
	ck_assert_ptr_ne(window, first);
	htj2k_pool_give_back(&window);
}
END_TEST

START_TEST(an_abandoned_group_finishes_before_its_memory_returns)
{
	htj2k_group_add(&group, &staged.job);
	ck_assert(htj2k_group_launch(&group, NULL));
	ck_assert_int_gt(double_census().queued_operations, 0);
	htj2k_group_clear(&group);
	ck_assert_int_eq(double_census().queued_operations, 0);
	ck_assert_ptr_null(context->loss);
}
END_TEST

START_TEST(an_empty_group_makes_no_call)
{
	int before = double_calls(NULL);

	ck_assert(htj2k_group_launch(&group, NULL) && htj2k_group_wait(&group, NULL));
	htj2k_group_clear(&group);
	ck_assert_int_eq(double_calls(NULL), before);
}
END_TEST

START_TEST(a_failed_release_loses_the_device_and_keeps_the_first_error)
{
	g_autoptr(GError) error = NULL;

	htj2k_group_add(&group, &staged.job);
	double_fail("cuLaunchKernel", 1, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, false);
	ck_assert(!htj2k_group_launch(&group, &error));
	double_fail("cuStreamSynchronize", 0, CUDA_ERROR_INVALID_VALUE, false);
	htj2k_group_clear(&group);
	double_fail("cuCtxPopCurrent", 0, CUDA_ERROR_INVALID_VALUE, false);
	ck_assert(!htj2k_context_leave(&entry, &error));
	assert_contains(error->message, "cuLaunchKernel");
	assert_contains(context->loss, "cuStreamSynchronize");
}
END_TEST

START_TEST(events_are_queried_and_a_long_wait_sleeps)
{
	bool done = true;

	htj2k_group_add(&group, &staged.job);
	double_hold(true);
	ck_assert(htj2k_group_launch(&group, NULL) && htj2k_event_query(group.marks, &done, NULL));
	ck_assert(!done);
	double_fail("cuEventSynchronize", 0, CUDA_ERROR_INVALID_VALUE, false);
	assert_refused(htj2k_group_wait(&group, &error), "cuEventSynchronize");
	double_hold(false);
	ck_assert(htj2k_group_wait(&group, NULL) && htj2k_event_query(group.marks, &done, NULL));
	ck_assert(done);
	ck_assert_uint_eq(staged.job.verdict.status, HTJ2K_STATUS_OK);
}
END_TEST

static int
count_arrivals(Htj2kContext *device)
{
	pthread_mutex_lock(&device->lock);
	int count = __builtin_popcount(device->busy_lanes) + (int) device->waiting.length;
	pthread_mutex_unlock(&device->lock);
	return count;
}

/* With all lanes but one taken and that one held up, the callers after the first must share. */
static void
run_in_one_group(Caller *callers)
{
	Htj2kContext *device = htj2k_devices_acquire(NULL);

	device->busy_lanes = (1U << HTJ2K_N_LANES) - 2;
	double_hold(true);
	for (int i = 0; i <= N_FOLLOWERS; i++) {
		pthread_create(&callers[i].thread, NULL, caller_decode, &callers[i]);
		while (
			count_arrivals(device) < HTJ2K_N_LANES + i || double_calls("cuEventSynchronize") == 0)
			g_usleep(500);
	}
}

START_TEST(a_shared_group_fails_only_whom_it_must)
{
	Caller callers[N_FOLLOWERS + 1] = { 0 };
	bool device_fails = _i;

	for (int i = 0; i <= N_FOLLOWERS; i++)
		callers[i].trial = trial_new_small(i);
	trial_corrupt(callers[2].trial, 0.5);
	run_in_one_group(callers);
	if (device_fails)
		double_fail("cuLaunchKernel", 1, CUDA_ERROR_INVALID_VALUE, false);
	double_hold(false);

	for (int i = 0; i <= N_FOLLOWERS; i++) {
		Caller *caller = &callers[i];
		g_auto(Outcome) cpu = { 0 };

		pthread_join(caller->thread, NULL);
		htj2k_cpu_decode(&caller->trial->request, &cpu.pixels, &cpu.error);
		ck_assert_int_eq(cpu.error != NULL, i == 2);
		if (device_fails && i > 0)
			assert_contains(caller->outcome.error->message, "cuLaunchKernel");
		else
			assert_same_outcome(&caller->trial->request, &caller->outcome, &cpu);
		outcome_clear(&caller->outcome);
		trial_free(caller->trial);
	}
	ck_assert_int_eq(htj2k_gpu_counter_get(HTJ2K_GPU_GROUPS), 2);
	ck_assert_int_eq(htj2k_gpu_counter_get(HTJ2K_GPU_STATUS_DOWNLOADS), device_fails ? 1 : 2);
	assert_all_returned();
}
END_TEST

START_TEST(each_call_of_a_preloaded_decode_may_fail)
{
	g_autoptr(Trial) trial = trial_new_preloaded(0, 1);
	int call = 0;

	assert_engines_agree(&trial->request);
	for (;; call++) {
		g_auto(Outcome) cuda = { 0 };

		double_fail(NULL, call, CUDA_ERROR_INVALID_VALUE, false);

		bool decoded = htj2k_cuda_decode(&trial->request, &cuda.pixels, &cuda.error);
		const char *failed = double_take_failure();

		ck_assert_int_eq(double_census().queued_operations, 0);
		ck_assert_int_eq(decoded, !failed);
		if (!failed)
			break;
		assert_contains(cuda.error->message, failed);
		assert_all_returned();
	}
	ck_assert_int_gt(call, 10);
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("groups");
	TCase *tests = test_case(suite, "one job");

	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_loop_test(tests, unsound_spans_are_refused_before_any_work, 0, 5);
	tcase_add_test(tests, objects_of_another_context_are_refused);
	tcase_add_test(tests, an_abandoned_group_finishes_before_its_memory_returns);
	tcase_add_test(tests, an_empty_group_makes_no_call);
	tcase_add_test(tests, a_failed_release_loses_the_device_and_keeps_the_first_error);
	tcase_add_test(tests, events_are_queried_and_a_long_wait_sleeps);

	tests = test_case(suite, "several jobs");
	tcase_add_loop_test(tests, the_verdict_is_the_first_in_plan_order_and_faults_come_first, 0, 2);
	tcase_add_loop_test(tests, a_shared_group_fails_only_whom_it_must, 0, 2);
	tcase_add_test(tests, each_call_of_a_preloaded_decode_may_fail);
	return suite;
}
