#include "cuda_runtime/admission.h"

#include "cuda_runtime/pools.h"

/* However large they are, this many overlap their planning, staging and transfers. */
#define ALWAYS_ADMITTED 4
#define MOST_ADMITTED (2 * HTJ2K_N_LANES)

typedef struct {
	GList link;
	size_t bytes;
	pthread_cond_t admitted;
	bool is_admitted;
} Waiter;

/* The bound on bytes leaves room in the pool for finished windows, which their readers hold. */
static bool
try_to_admit(Htj2kContext *context, size_t bytes)
{
	size_t enough_bytes = htj2k_pool_largest(HTJ2K_POOL_WINDOWS) / 4 * 3;

	if (context->n_admitted >=
		(context->admitted_bytes < enough_bytes ? MOST_ADMITTED : ALWAYS_ADMITTED))
		return false;
	context->n_admitted++;
	context->admitted_bytes += bytes;
	return true;
}

bool
htj2k_admission_enter(Htj2kContext *context, size_t bytes, int *threads)
{
	size_t largest = htj2k_pool_largest(HTJ2K_POOL_WINDOWS);

	if (bytes < largest / 128 || bytes > largest)
		return false;

	pthread_mutex_lock(&context->lock);
	if (!try_to_admit(context, bytes)) {
		Waiter waiter = {
			.link.data = &waiter, .bytes = bytes, .admitted = PTHREAD_COND_INITIALIZER
		};

		g_queue_push_tail_link(&context->unadmitted, &waiter.link);
		while (!waiter.is_admitted)
			pthread_cond_wait(&waiter.admitted, &context->lock);
		pthread_cond_destroy(&waiter.admitted);
	}
	if (context->n_admitted <= ALWAYS_ADMITTED)
		*threads += (int) context->unadmitted.length / ALWAYS_ADMITTED;
	pthread_mutex_unlock(&context->lock);
	return true;
}

void
htj2k_admission_leave(Htj2kContext *context, size_t bytes)
{
	pthread_mutex_lock(&context->lock);
	context->n_admitted--;
	context->admitted_bytes -= bytes;
	for (Waiter *next;
		 (next = g_queue_peek_head(&context->unadmitted)) && try_to_admit(context, next->bytes);) {
		g_queue_pop_head_link(&context->unadmitted);
		next->is_admitted = true;
		pthread_cond_signal(&next->admitted);
	}
	pthread_mutex_unlock(&context->lock);
}
