#include "cuda_runtime/events.h"

#include <sched.h>

/* In microseconds. Waking from a sleep can take 200, which matters only to a wait shorter than
 * this. A lone request has processors to spare, and no other work to hide the delay.
 */
#define LONGEST_POLL 1500
#define LONGEST_LONE_POLL 5000

static Htj2kEvent *
take(Htj2kContext *context, bool timed, GError **error)
{
	pthread_mutex_lock(&context->lock);
	Htj2kEvent *event = context->idle_events[timed];
	if (event)
		context->idle_events[timed] = event->next;
	pthread_mutex_unlock(&context->lock);

	if (event) {
		htj2k_gpu_count(HTJ2K_GPU_EVENTS_REUSED, 1);
		htj2k_gpu_count(HTJ2K_GPU_EVENTS_CACHED, -1);
		return event;
	}

	/* Without the first flag, cuEventSynchronize() spins. */
	unsigned flags = CU_EVENT_BLOCKING_SYNC | (timed ? 0 : CU_EVENT_DISABLE_TIMING);
	CUevent handle = NULL;

	if (!HTJ2K_CALL(context, error, cuEventCreate, &handle, flags))
		return NULL;
	htj2k_gpu_count(HTJ2K_GPU_EVENTS_CREATED, 1);
	event = g_new(Htj2kEvent, 1);
	*event = (Htj2kEvent){ .context = context, .handle = handle, .timed = timed };
	return event;
}

gboolean
htj2k_event_record(Htj2kEvent **list, const Htj2kStream *stream, bool timed, GError **error)
{
	Htj2kEvent *event = take(stream->context, timed, error);

	if (!event)
		return FALSE;
	event->next = *list;
	*list = event;
	return HTJ2K_CALL(stream->context, error, cuEventRecord, event->handle, stream->handle);
}

void
htj2k_events_give_back(Htj2kEvent **list)
{
	while (*list) {
		Htj2kEvent *event = *list;
		Htj2kContext *context = event->context;

		*list = event->next;
		htj2k_gpu_count(HTJ2K_GPU_EVENTS_CACHED, 1);
		pthread_mutex_lock(&context->lock);
		event->next = context->idle_events[event->timed];
		context->idle_events[event->timed] = event;
		pthread_mutex_unlock(&context->lock);
	}
}

gboolean
htj2k_event_order(const Htj2kEvent *event, const Htj2kStream *stream, GError **error)
{
	return htj2k_context_owns(stream->context, event->context, "an event", error) &&
		HTJ2K_CALL(stream->context, error, cuStreamWaitEvent, stream->handle, event->handle,
			CU_EVENT_WAIT_DEFAULT);
}

gboolean
htj2k_event_query(const Htj2kEvent *event, bool *done, GError **error)
{
	CUresult result = HTJ2K_DRIVER(cuEventQuery, event->handle);

	*done = result == CUDA_SUCCESS;
	return result == CUDA_ERROR_NOT_READY ||
		htj2k_context_check(event->context, result, "cuEventQuery", error);
}

bool
htj2k_keep_polling(const Htj2kContext *context, gint64 *deadline)
{
	gint64 now = g_get_monotonic_time();

	if (*deadline == 0)
		*deadline = now + (context->requests > 1 ? LONGEST_POLL : LONGEST_LONE_POLL);
	sched_yield();
	return now < *deadline;
}

gboolean
htj2k_event_wait(const Htj2kEvent *event, GError **error)
{
	gint64 deadline = 0;
	bool done = false;

	htj2k_gpu_count(HTJ2K_GPU_EVENT_WAITS, 1);
	do {
		if (!htj2k_event_query(event, &done, error))
			return FALSE;
	} while (!done && htj2k_keep_polling(event->context, &deadline));
	return done || HTJ2K_CALL(event->context, error, cuEventSynchronize, event->handle);
}

gboolean
htj2k_event_elapsed(
	const Htj2kEvent *start, const Htj2kEvent *end, int64_t *nanoseconds, GError **error)
{
	float milliseconds = 0;

	if (!htj2k_context_owns(end->context, start->context, "an event", error) ||
		!HTJ2K_CALL(
			end->context, error, cuEventElapsedTime, &milliseconds, start->handle, end->handle))
		return FALSE;
	*nanoseconds = (int64_t) (milliseconds * 1e6);
	return TRUE;
}
