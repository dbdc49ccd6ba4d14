#include "loader/fallback/workers.h"

#include <glib.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

#define MOST_WORKERS 255
#define STACK_BYTES (2 << 20)

/* Waking a sleeping thread takes about this long, so polling for longer gains little. */
#define POLL_MICROSECONDS 60

typedef struct Htj2kWorkersJob Job;

struct Htj2kWorkersJob {
	void (*work)(void *data, size_t index);
	void *data;
	size_t count;
	atomic_size_t next;

	int ceiling; /* Workers help only while the process has no more threads at work than this */
	int vacancies;
	atomic_uint helpers;
	Job *later;
	const Job *root; /* The outermost job that it is a part of, which may be itself */
};

/* The atomics may be read without the lock. */
static struct {
	pthread_mutex_t lock;
	pthread_cond_t posted, left;
	Job *jobs;
	int processors;
	int workers, sleepers;
	int helping; /* Workers that are in a job */
	atomic_int at_work; /* Those, and the callers */
	atomic_uint posts;
} pool = { .lock = PTHREAD_MUTEX_INITIALIZER,
	.posted = PTHREAD_COND_INITIALIZER,
	.left = PTHREAD_COND_INITIALIZER };

/* The root of the job that this thread is in, if any: a job may start another. */
static GPrivate current_root;

static void
lock_pool(void)
{
	pthread_mutex_lock(&pool.lock);
}

static void
unlock_pool(void)
{
	pthread_mutex_unlock(&pool.lock);
}

static void
forget_threads(void)
{
	pool.jobs = NULL;
	pool.workers = pool.sleepers = pool.helping = 0;
	pool.at_work = 0;
	pthread_cond_init(&pool.posted, NULL);
	pthread_cond_init(&pool.left, NULL);
	unlock_pool();
}

static void
prepare_pool(void)
{
	pool.processors = (int) g_get_num_processors();
	pthread_atfork(lock_pool, unlock_pool, forget_threads);
}

/* Polls for a short while, and says whether `value` changed from `old`. */
static bool
changes_soon(atomic_uint *value, unsigned old)
{
	gint64 deadline = g_get_monotonic_time() + POLL_MICROSECONDS;

	while (*value == old) {
		if (g_get_monotonic_time() > deadline)
			return false;
		sched_yield();
	}
	return true;
}

static bool
do_one(Job *job)
{
	size_t index = job->next++;

	if (index >= job->count)
		return false;
	job->work(job->data, index);
	return true;
}

/* Among the parts of `root`, or if that is NULL among all. */
static Job *
job_needing_help(const Job *root)
{
	for (Job *job = pool.jobs; job; job = job->later)
		if (job->vacancies > 0 && job->next < job->count && pool.at_work < job->ceiling &&
			(!root || job->root == root))
			return job;
	return NULL;
}

/* Called, and returns, with the lock held. */
static void
help(Job *job)
{
	job->vacancies--;
	job->helpers++;
	pool.at_work++;
	unlock_pool();

	g_private_set(&current_root, (void *) job->root);
	while (do_one(job) && pool.at_work <= job->ceiling)
		continue;
	g_private_set(&current_root, NULL);

	lock_pool();
	pool.at_work--;
	job->vacancies++;
	/* The job may be gone as soon as this reaches zero. */
	if (--job->helpers == 0)
		pthread_cond_broadcast(&pool.left);
}

/* Called, and returns, with the lock held. */
static void
await_post(void)
{
	unsigned seen = pool.posts;

	unlock_pool();
	changes_soon(&pool.posts, seen);
	lock_pool();
	if (pool.posts == seen) {
		pool.sleepers++;
		pthread_cond_wait(&pool.posted, &pool.lock);
		pool.sleepers--;
	}
}

static void *
worker_main(void *unused)
{
	pthread_setname_np(pthread_self(), "htj2k");
	lock_pool();
	for (;;) {
		Job *job = job_needing_help(NULL);

		if (job) {
			pool.helping++;
			help(job);
			pool.helping--;
		}
		else
			await_post();
	}
	return NULL;
}

/* The worker blocks every signal: those belong to the host program's own threads. */
static bool
start_worker(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all, old;

	if (pthread_attr_init(&attributes) != 0)
		return false;
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);

	bool started = pthread_create(&thread, &attributes, worker_main, NULL) == 0;

	pthread_sigmask(SIG_SETMASK, &old, NULL);
	pthread_attr_destroy(&attributes);
	return started;
}

static void
post(Job *job)
{
	lock_pool();

	Job **last = &pool.jobs;

	while (*last)
		last = &(*last)->later;
	*last = job;

	int wanted = MIN(job->vacancies, job->ceiling - pool.at_work);

	while (pool.workers - pool.helping < wanted && pool.workers < MOST_WORKERS && start_worker())
		pool.workers++;

	int sleepers = pool.sleepers;
	int to_wake = wanted - (pool.workers - pool.helping - sleepers);

	pool.posts++;
	unlock_pool();

	if (to_wake >= sleepers)
		pthread_cond_broadcast(&pool.posted);
	else
		while (to_wake-- > 0)
			pthread_cond_signal(&pool.posted);
}

static void
withdraw(Job *job)
{
	unsigned helpers = job->helpers;

	while (helpers > 0 && changes_soon(&job->helpers, helpers))
		helpers = job->helpers;

	lock_pool();

	Job **link = &pool.jobs;

	while (*link != job)
		link = &(*link)->later;
	*link = job->later;
	while (job->helpers > 0)
		pthread_cond_wait(&pool.left, &pool.lock);

	/* This thread's share of the processors is free for the other jobs. */
	if (pool.jobs)
		pthread_cond_signal(&pool.posted);
	unlock_pool();
}

static Job
describe_job(int threads, size_t count, Htj2kTask *work, void *data)
{
	static pthread_once_t prepared = PTHREAD_ONCE_INIT;

	pthread_once(&prepared, prepare_pool);
	return (Job){ .work = work,
		.data = data,
		.count = count,
		.ceiling = MAX(threads, pool.processors),
		.vacancies = (int) MIN((size_t) MAX(threads, 1), count) - 1 };
}

/* Does what is left of a job in this thread, which `at_work` counts meanwhile. */
static void
take_part(Job *job, bool share)
{
	Job *outer = g_private_get(&current_root);

	g_private_set(&current_root, (void *) job->root);
	pool.at_work += !outer;
	if (share)
		post(job);
	while (do_one(job))
		continue;
	pool.at_work -= !outer;
	g_private_set(&current_root, outer);
}

void
htj2k_workers_run(int threads, size_t count, Htj2kTask *work, void *data)
{
	Job job = describe_job(threads, count, work, data);
	const Job *outer = g_private_get(&current_root);
	bool shared = job.vacancies > 0;

	job.root = outer ? outer : &job;
	take_part(&job, shared);
	if (shared)
		withdraw(&job);
}

Htj2kWorkersJob *
htj2k_workers_start(int threads, Htj2kTask *work, void *data)
{
	Job *job = g_new(Job, 1);

	*job = describe_job(threads, 1, work, data);
	job->root = job;
	job->vacancies = 1;
	pool.at_work++;
	post(job);
	return job;
}

void
htj2k_workers_finish(Htj2kWorkersJob *job)
{
	pool.at_work--;
	take_part(job, false);

	/* A worker has it, and may share out its parts. Any that come later find other workers. */
	lock_pool();
	for (Job *part; (part = job_needing_help(job));)
		help(part);
	unlock_pool();
	withdraw(job);
	g_free(job);
}
