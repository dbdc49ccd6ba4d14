/* Puts the bytes of a plan's blocks where the GPU can fetch them. Classic blocks are decoded here,
 * on the CPU, and their coefficients are staged instead.
 */
#pragma once

#include "cuda_runtime/job.h"
#include "loader/codestream/codestream.h"
#include "loader/codestream/gather.h"

/* A whole codestream, sent to the device as it stands while its packets are still being parsed.
 * Starts zeroed; clear it after use, when no job is running that uses it.
 */
typedef struct {
	bool is_open;
	Htj2kInput *input;
	uint64_t offset; /* In the input */
	Htj2kJob job;
	atomic_bool has_arrived; /* Set it when a job that used it has run */

	pthread_mutex_t sending; /* Guards the rest */
	bool is_sent;
	GError *error;
} Htj2kPreload;

/* Leaves it closed if it would gain nothing, or if memory is short. */
void htj2k_preload_open(
	Htj2kPreload *preload, Htj2kContext *context, const Htj2kCodestream *codestream);

/* The first call does the work, and all return when it is queued on the upload stream. */
gboolean htj2k_preload_send(Htj2kPreload *preload, int threads, GError **error);

void htj2k_preload_clear(Htj2kPreload *preload);

/* Starts zeroed; clear it after use. */
typedef struct {
	const Htj2kPlan *plan;
	Htj2kPreload *preload; /* If that holds the blocks, and nothing is gathered */
	Htj2kGather gather;
	size_t size; /* The gathered bytes, then the classic blocks' coefficients */

	/* For each block of the plan. They are cut short if `size` is too large for a job. */
	uint32_t *offsets;
	uint32_t *classic_sources; /* Where a classic block's bytes are; NULL if there is none */

	Htj2kVerdict verdict; /* Of the classic blocks, once staged */
} Htj2kStaging;

/* `preload` may be NULL. */
gboolean htj2k_staging_lay_out(
	Htj2kStaging *staging, const Htj2kPlan *plan, Htj2kPreload *preload, GError **error);

/* Fills the job's staging buffer. If there is much to copy, its upload begins meanwhile. */
gboolean htj2k_staging_fill(
	Htj2kStaging *staging, Htj2kJob *job, Htj2kInput *input, int threads, GError **error);

void htj2k_staging_clear(Htj2kStaging *staging);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Htj2kStaging, htj2k_staging_clear)
