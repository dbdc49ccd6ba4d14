/* The pools of threads and of buffers. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "loader/fallback/buffers.h"
#include "loader/fallback/workers.h"
#include "tests/support/harness.h"

#define ITEMS 200

typedef struct {
	int calls[ITEMS]; /* Not atomic: the pool must order these before the return */
	atomic_int running, most_running;
	int company; /* The first items wait until this many have run at once */
} Tally;

static void
count_call(void *data, size_t index)
{
	Tally *tally = data;
	int running = ++tally->running, most = tally->most_running;

	while (most < running && !atomic_compare_exchange_weak(&tally->most_running, &most, running))
		continue;
	for (int i = 0; i < 100000 && tally->most_running < tally->company; i++)
		g_usleep(100);
	tally->calls[index]++;
	tally->running--;
}

/* Returns the most items that ran at once, or -1 if any did not run exactly once. */
static int
run_items(int threads, size_t count, int company)
{
	Tally tally = { .company = company };

	htj2k_workers_run(threads, count, count_call, &tally);
	for (size_t i = 0; i < ITEMS; i++)
		if (tally.calls[i] != (i < count))
			return -1;
	return tally.most_running;
}

START_TEST(test_job_gets_its_threads_and_no_more)
{
	ck_assert_int_eq(run_items(4, 0, 0), 0);
	ck_assert_int_eq(run_items(6, ITEMS, 6), 6);
	ck_assert_int_eq(run_items(3, ITEMS, 3), 3);
	ck_assert_int_eq(run_items(1, ITEMS, 1), 1);

	/* By now the workers are asleep. */
	g_usleep(20000);
	ck_assert_int_eq(run_items(4, 4, 4), 4);
}
END_TEST

static void
run_part(void *tally, size_t index)
{
	htj2k_workers_run(3, ITEMS, count_call, tally);
}

START_TEST(test_started_job_runs_meanwhile_and_gets_the_finishers_share)
{
	Tally tally = { .company = 3 };
	Htj2kWorkersJob *job = htj2k_workers_start(3, run_part, &tally);

	while (tally.running < 2)
		g_usleep(100);
	htj2k_workers_finish(job);
	ck_assert_int_eq(tally.most_running, 3);
	for (size_t i = 0; i < ITEMS; i++)
		ck_assert_int_eq(tally.calls[i], 1);
}
END_TEST

/* The linker sends the pool's calls here. */
int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*) (void *), void *);
int __wrap_pthread_create(pthread_t *, const pthread_attr_t *, void *(*) (void *), void *);

static bool threads_refused;

int
__wrap_pthread_create(
	pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *data)
{
	return threads_refused ? EAGAIN : __real_pthread_create(thread, attributes, start, data);
}

START_TEST(test_job_finishes_when_threads_are_refused)
{
	Tally tally = { 0 };

	threads_refused = true;
	htj2k_workers_finish(htj2k_workers_start(2, count_call, &tally));
	ck_assert_int_eq(tally.calls[0], 1);
	ck_assert_int_eq(run_items(4, ITEMS, 1), 1);
	threads_refused = false;
	ck_assert_int_eq(run_items(4, ITEMS, 4), 4);
}
END_TEST

static void *
call_repeatedly(void *failures)
{
	for (int i = 0; i < 300; i++)
		if (run_items(4, 1 + i % ITEMS, 0) < 1)
			++*(atomic_int *) failures;
	return NULL;
}

static int
count_threads(void)
{
	g_autoptr(GDir) tasks = g_dir_open("/proc/self/task", 0, NULL);
	int count = 0;

	while (g_dir_read_name(tasks))
		count++;
	return count;
}

START_TEST(test_callers_share_one_pool)
{
	pthread_t callers[12];
	atomic_int failures = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(callers); i++)
		ck_assert_int_eq(pthread_create(&callers[i], NULL, call_repeatedly, &failures), 0);
	for (size_t i = 0; i < G_N_ELEMENTS(callers); i++)
		pthread_join(callers[i], NULL);
	ck_assert_int_eq(failures, 0);

	/* This one, the workers and perhaps a sanitizer's, once the callers have quite gone. */
	g_usleep(20000);
	ck_assert_int_le(count_threads(), MAX(4, (int) g_get_num_processors()) + 2);
}
END_TEST

/* ThreadSanitizer does not follow a child that starts threads. */
#if defined(__SANITIZE_THREAD__)
#define CHILD_THREADS 1
#elif defined(__has_feature)
#define CHILD_THREADS (__has_feature(thread_sanitizer) ? 1 : 3)
#else
#define CHILD_THREADS 3
#endif

START_TEST(test_forked_child_starts_its_own_workers)
{
	int status = 0;

	ck_assert_int_eq(run_items(3, ITEMS, 3), 3);

	pid_t child = fork();

	if (child == 0)
		_exit(run_items(CHILD_THREADS, ITEMS, CHILD_THREADS) != CHILD_THREADS);
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
	ck_assert_int_eq(run_items(3, ITEMS, 3), 3);
}
END_TEST

START_TEST(test_buffers_are_aligned_and_reused)
{
	static const size_t sizes[] = { 0, 1, 5000, (2 << 20) - 64, 2 << 20, 9000001 };

	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
		uint8_t *first = htj2k_buffer_take(sizes[i], NULL);
		uint8_t *second = htj2k_buffer_take(sizes[i], NULL);

		ck_assert_uint_eq((uintptr_t) first % 64, 0);
		ck_assert_ptr_ne(first, second);
		memset(first, 1, sizes[i]);
		htj2k_buffer_give_back(first);
		ck_assert_ptr_eq(htj2k_buffer_take(sizes[i], NULL), first);
		htj2k_buffer_give_back(first);
		htj2k_buffer_give_back(second);
	}
	htj2k_buffer_give_back(NULL);
	htj2k_buffers_trim();
}
END_TEST

static bool
is_mapped(uint8_t *address)
{
	return msync(address - (uintptr_t) address % sysconf(_SC_PAGESIZE), 1, MS_ASYNC) == 0;
}

START_TEST(test_idle_buffers_are_bounded)
{
	uint8_t *buffers[8];

	for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++)
		buffers[i] = htj2k_buffer_take(60 << 20, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++)
		htj2k_buffer_give_back(buffers[i]);
	ck_assert(!is_mapped(buffers[0]));
	ck_assert(is_mapped(buffers[7]));
	htj2k_buffers_trim();
	ck_assert(!is_mapped(buffers[7]));
}
END_TEST

START_TEST(test_impossible_size_is_an_error)
{
	g_autoptr(GError) error = NULL;

	ck_assert_ptr_null(htj2k_buffer_take(_i ? G_MAXSIZE : G_MAXSIZE / 8, &error));
	ck_assert(g_error_matches(error, HTJ2K_ERROR, HTJ2K_ERROR_MEMORY));
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("pools");
	TCase *workers = test_case(suite, "workers"), *buffers = test_case(suite, "buffers");

	tcase_add_test(workers, test_job_gets_its_threads_and_no_more);
	tcase_add_test(workers, test_started_job_runs_meanwhile_and_gets_the_finishers_share);
	tcase_add_test(workers, test_job_finishes_when_threads_are_refused);
	tcase_add_test(workers, test_callers_share_one_pool);
	tcase_add_test(workers, test_forked_child_starts_its_own_workers);
	tcase_add_test(buffers, test_buffers_are_aligned_and_reused);
	tcase_add_test(buffers, test_idle_buffers_are_bounded);
	tcase_add_loop_test(buffers, test_impossible_size_is_an_error, 0, 2);
	return suite;
}
