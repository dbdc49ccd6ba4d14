#include "cuda_runtime/admission.h"

#include "cuda_runtime/pools.h"

/* However large they are, this many overlap their planning, staging and transfers. */
#define ALWAYS_ADMITTED 4

typedef struct {
	GList link;
	size_t bytes;
	pthread_cond_t admitted;
	bool is_admitted;
} Waiter;

static struct {
	pthread_mutex_t lock;
	size_t n_windows, bytes;
	GQueue waiting; /* Only while there is no room */
} admission = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* Most of the pool is left for finished windows, which their readers hold. */
static bool
try_to_admit(size_t bytes)
{
	if (admission.n_windows >= ALWAYS_ADMITTED &&
		admission.bytes >= htj2k_pool_largest(HTJ2K_POOL_WINDOWS) / 4 * 3)
		return false;
	admission.n_windows++;
	admission.bytes += bytes;
	return true;
}

bool
htj2k_admission_enter(size_t bytes, int *threads)
{
	size_t largest = htj2k_pool_largest(HTJ2K_POOL_WINDOWS);

	if (bytes < largest / 128 || bytes > largest)
		return false;

	pthread_mutex_lock(&admission.lock);
	if (!try_to_admit(bytes)) {
		Waiter waiter = {
			.link.data = &waiter, .bytes = bytes, .admitted = PTHREAD_COND_INITIALIZER
		};

		g_queue_push_tail_link(&admission.waiting, &waiter.link);
		while (!waiter.is_admitted)
			pthread_cond_wait(&waiter.admitted, &admission.lock);
		pthread_cond_destroy(&waiter.admitted);
	}
	if (admission.n_windows <= ALWAYS_ADMITTED)
		*threads += (int) admission.waiting.length / ALWAYS_ADMITTED;
	pthread_mutex_unlock(&admission.lock);
	return true;
}

void
htj2k_admission_leave(size_t bytes)
{
	pthread_mutex_lock(&admission.lock);
	admission.n_windows--;
	admission.bytes -= bytes;
	for (Waiter *next;
		 (next = g_queue_peek_head(&admission.waiting)) && try_to_admit(next->bytes);) {
		g_queue_pop_head_link(&admission.waiting);
		next->is_admitted = true;
		pthread_cond_signal(&next->admitted);
	}
	pthread_mutex_unlock(&admission.lock);
}
