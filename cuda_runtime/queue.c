#include "cuda_runtime/queue.h"

#include <semaphore.h>

#include "cuda_runtime/group.h"

/* On the stack of a job's caller, which is woken once: to lead a group, or when its job is done. */
typedef struct {
	Htj2kJob *job;
	GList link;
	sem_t woken;

	const Htj2kLane *lane;
	GError *error;
} Waiter;

static void
wait_until_woken(Waiter *waiter)
{
	gint64 deadline = 0;

	/* Only a job that can share a group is likely to be done soon. */
	while (!waiter->job->has_batch && htj2k_keep_polling(waiter->job->context, &deadline))
		if (sem_trywait(&waiter->woken) == 0)
			return;

	/* Only a signal makes it fail. */
	while (sem_wait(&waiter->woken) != 0)
		continue;
}

/* Takes a free lane, or joins the queue and returns false. */
static bool
take_lane(Htj2kContext *context, Waiter *waiter)
{
	pthread_mutex_lock(&context->lock);
	int lane = g_bit_nth_lsf(~context->busy_lanes, -1);
	bool is_free = lane < HTJ2K_N_LANES;

	if (is_free) {
		context->busy_lanes |= 1U << lane;
		waiter->lane = &context->lanes[lane];
	}
	else
		g_queue_push_tail_link(&context->waiting, &waiter->link);
	pthread_mutex_unlock(&context->lock);
	return is_free;
}

static void
pass_lane_on(Htj2kContext *context, const Htj2kLane *lane)
{
	pthread_mutex_lock(&context->lock);
	GList *first = g_queue_pop_head_link(&context->waiting);
	if (!first)
		context->busy_lanes &= ~(1U << (lane - context->lanes));
	pthread_mutex_unlock(&context->lock);

	if (first) {
		Waiter *next = first->data;

		next->lane = lane;
		sem_post(&next->woken);
	}
}

/* Moves waiting jobs into the group, and their waiters to `followers`. */
static void
gather_followers(Htj2kContext *context, Htj2kGroup *group, GQueue *followers)
{
	if (group->jobs[0]->has_batch || !htj2k_group_open_to_share(group))
		return;

	pthread_mutex_lock(&context->lock);
	for (GList *link = context->waiting.head, *next; link; link = next) {
		Waiter *waiter = link->data;

		next = link->next;
		if (htj2k_group_has_room(group, waiter->job)) {
			htj2k_group_add(group, waiter->job);
			g_queue_unlink(&context->waiting, link);
			g_queue_push_tail_link(followers, link);
		}
	}
	pthread_mutex_unlock(&context->lock);
}

static void
lead(Waiter *leader, bool has_waited)
{
	Htj2kContext *context = leader->job->context;
	Htj2kGroup group = { .lane = leader->lane };
	GQueue followers = G_QUEUE_INIT;
	Htj2kEntry entry = { 0 };

	htj2k_group_add(&group, leader->job);
	if (has_waited)
		gather_followers(context, &group, &followers);
	if (htj2k_context_enter(context, &entry, &leader->error) &&
		htj2k_group_launch(&group, &leader->error))
		htj2k_group_wait(&group, &leader->error);
	htj2k_group_clear(&group);
	pass_lane_on(context, leader->lane);

	for (GList *link; (link = g_queue_pop_head_link(&followers));) {
		Waiter *follower = link->data;

		follower->error = leader->error ? g_error_copy(leader->error) : NULL;
		sem_post(&follower->woken);
	}
	htj2k_context_leave(&entry, &leader->error);
}

gboolean
htj2k_queue_run(Htj2kJob *job, GError **error)
{
	Waiter waiter = { .job = job, .link.data = &waiter };

	/* A large job builds its tables now, rather than while it holds a lane. */
	if (htj2k_job_take_device(job, &waiter.error) &&
		(job->has_batch || htj2k_group_suits(job) || htj2k_job_build(job, &waiter.error))) {
		sem_init(&waiter.woken, 0, 0);

		bool must_wait = !take_lane(job->context, &waiter);

		if (must_wait)
			wait_until_woken(&waiter);
		if (waiter.lane)
			lead(&waiter, must_wait);
		sem_destroy(&waiter.woken);
	}
	htj2k_job_leave_device(job);

	if (!waiter.error)
		return TRUE;
	g_propagate_error(error, waiter.error);
	return FALSE;
}
