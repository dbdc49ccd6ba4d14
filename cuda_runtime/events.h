/* Events, pooled for each context. All but giving one back need the context to be entered. */
#pragma once

#include "cuda_runtime/context.h"
#include "cuda_runtime/diagnostics.h"

/* One thread uses it at a time. */
struct Htj2kEvent {
	Htj2kContext *context;
	CUevent handle;
	bool timed;

	Htj2kEvent *next; /* In the pool, or in its holder's list */
	Htj2kGpuCounter stage; /* For its holder: what the time up to it was spent on */
};

/* Takes an event from the stream's context and puts it at the head of `*list`, even if recording it
 * on the stream then fails.
 */
gboolean htj2k_event_record(
	Htj2kEvent **list, const Htj2kStream *stream, bool timed, GError **error);

/* Returns a whole list to the pool, and empties it. */
void htj2k_events_give_back(Htj2kEvent **list);

/* Makes the stream's later work wait for the event. The host does not wait. */
gboolean htj2k_event_order(const Htj2kEvent *event, const Htj2kStream *stream, GError **error);

gboolean htj2k_event_query(const Htj2kEvent *event, bool *done, GError **error);

/* Polls for a moment, then sleeps. */
gboolean htj2k_event_wait(const Htj2kEvent *event, GError **error);

/* Both must be timed and done. */
gboolean htj2k_event_elapsed(
	const Htj2kEvent *start, const Htj2kEvent *end, int64_t *nanoseconds, GError **error);

/* Paces the polling that comes before a sleep. `*deadline` starts as 0. Returns false once it is
 * time to sleep.
 */
bool htj2k_keep_polling(const Htj2kContext *context, gint64 *deadline);
