/* The double's lock, its record of calls, and the failures that tests ask for. */
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "tests/driver_double/state.h"

#define MAX_NAMES 64

DoubleCensus double_totals;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t released = PTHREAD_COND_INITIALIZER;
static bool held, dropping;
static pid_t owner;

static struct {
	const char *name;
	int count;
} calls[MAX_NAMES];

static struct {
	const char *name, *failed;
	int countdown; /* 0 when disarmed */
	CUresult result;
	bool sticky;
} trap;

static bool
matches(const char *wanted, const char *name)
{
	return !wanted || strcmp(wanted, name) == 0;
}

static void
record(const char *name)
{
	int i = 0;

	while (!matches(calls[i].name, name))
		i++;
	calls[i].name = name;
	calls[i].count++;
}

CUresult
double_begin(const char *name, CUcontext context)
{
	if (owner && owner != getpid())
		g_error("%s was called in a forked child", name);

	pthread_mutex_lock(&lock);
	if (!owner)
		owner = getpid();
	record(name);
	if (trap.countdown == 0 || !matches(trap.name, name) || --trap.countdown > 0)
		return context ? context->sticky : CUDA_SUCCESS;

	trap.failed = name;
	if (trap.sticky && context) {
		context->sticky = trap.result;
		double_finish(context);
	}
	return trap.result;
}

CUresult
double_end(CUresult result)
{
	pthread_mutex_unlock(&lock);
	return result;
}

int
double_calls(const char *name)
{
	int count = 0;

	pthread_mutex_lock(&lock);
	for (int i = 0; calls[i].name; i++)
		count += matches(name, calls[i].name) ? calls[i].count : 0;
	pthread_mutex_unlock(&lock);
	return count;
}

void
double_fail(const char *name, int skipped, CUresult result, bool sticky)
{
	pthread_mutex_lock(&lock);
	trap.name = name;
	trap.failed = NULL;
	trap.countdown = skipped + 1;
	trap.result = result;
	trap.sticky = sticky;
	pthread_mutex_unlock(&lock);
}

const char *
double_take_failure(void)
{
	pthread_mutex_lock(&lock);
	const char *failed = g_steal_pointer(&trap.failed);
	trap.countdown = 0;
	pthread_mutex_unlock(&lock);
	return failed;
}

void
double_drop_kernels(bool drop)
{
	pthread_mutex_lock(&lock);
	dropping = drop;
	pthread_mutex_unlock(&lock);
}

bool
double_drops_kernels(void)
{
	return dropping;
}

void
double_hold(bool hold)
{
	pthread_mutex_lock(&lock);
	held = hold;
	pthread_cond_broadcast(&released);
	pthread_mutex_unlock(&lock);
}

bool
double_is_held(void)
{
	return held;
}

void
double_await_release(void)
{
	while (held)
		pthread_cond_wait(&released, &lock);
}

DoubleCensus
double_census(void)
{
	pthread_mutex_lock(&lock);
	DoubleCensus census = double_totals;
	pthread_mutex_unlock(&lock);
	return census;
}

void
double_set_card_bytes(int device, size_t bytes)
{
	pthread_mutex_lock(&lock);
	double_contexts[device].free_bytes = bytes;
	pthread_mutex_unlock(&lock);
}

int
double_launches(int device)
{
	pthread_mutex_lock(&lock);
	int launches = double_contexts[device].launches;
	pthread_mutex_unlock(&lock);
	return launches;
}
