/* Jobs that share one set of launches, one status transfer and one wait. One thread uses a group,
 * calling the functions in the order given, with the context entered from the launch on.
 */
#pragma once

#include "cuda_runtime/job.h"

#define HTJ2K_GROUP_JOBS 16

/* Starts zeroed but for the lane; clear it after use, whatever became of it. */
typedef struct {
	const Htj2kLane *lane;

	Htj2kJob *jobs[HTJ2K_GROUP_JOBS];
	size_t n_jobs, table_bytes;

	/* The tables of a lone job are its own. */
	Htj2kBuffer *shared_staging, *shared_device;
	Htj2kBatch shared_batch;
	const Htj2kBatch *batch;
	uint8_t *tables;
	CUdeviceptr device_tables;

	Htj2kEvent *fences, *marks; /* Between streams, and between stages: the latest first */
	size_t downloaded; /* Of the first job's pixels, while kernels were still to come */
	bool in_flight;
} Htj2kGroup;

/* Whether a job is small enough to gain from sharing a group. */
bool htj2k_group_suits(const Htj2kJob *job);

/* Gets the tables that several jobs need, if the budget has them to spare. */
bool htj2k_group_open_to_share(Htj2kGroup *group);

bool htj2k_group_has_room(const Htj2kGroup *group, const Htj2kJob *job);

/* The job has its device memory, and the group has room. */
void htj2k_group_add(Htj2kGroup *group, Htj2kJob *job);

/* Queues all the work and returns at once. */
gboolean htj2k_group_launch(Htj2kGroup *group, GError **error);

/* After this each job has its pixels and its verdict. */
gboolean htj2k_group_wait(Htj2kGroup *group, GError **error);

/* Waits for any work that was abandoned, so that the jobs' memory may be given back. */
void htj2k_group_clear(Htj2kGroup *group);
