/* The status arena of a group: that its launches divide it soundly, and what it says afterwards. */
#pragma once

#include "cuda_runtime/job.h"

/* The spans must be in order, disjoint and inside the arena, and that inside the tables. */
gboolean htj2k_statuses_check_spans(const Htj2kBatch *batch, GError **error);

/* Gives each of the batch's jobs its verdict. */
void htj2k_statuses_judge(
	const Htj2kBatch *batch, const uint8_t *arena, Htj2kJob *const *jobs, size_t n_jobs);

/* Whether a status is the device's failure rather than the file's. */
bool htj2k_status_is_fault(unsigned status);
