#include "cuda_runtime/statuses.h"

#include "kernels/status.h"

gboolean
htj2k_statuses_check_spans(const Htj2kBatch *batch, GError **error)
{
	uint64_t end = 0;

	if (batch->arena_offset > batch->table_bytes ||
		batch->n_statuses > batch->table_bytes - batch->arena_offset)
		return htj2k_gpu_fail(
			error, HTJ2K_GPU_ERROR_FAULT, "the status arena lies outside its group's tables");

	for (uint32_t i = 0; i < batch->n_launches; i++) {
		const Htj2kLaunch *launch = &batch->launches[i];

		if (launch->n_statuses == 0)
			continue;
		if (launch->first_status < end)
			return htj2k_gpu_fail(error, HTJ2K_GPU_ERROR_FAULT,
				"the statuses of launch %u overlap or precede those of an earlier one", i);

		end = (uint64_t) launch->first_status + launch->n_statuses;
		if (end > batch->n_statuses)
			return htj2k_gpu_fail(
				error, HTJ2K_GPU_ERROR_FAULT, "the statuses of launch %u pass the arena's end", i);
	}
	return TRUE;
}

bool
htj2k_status_is_fault(unsigned status)
{
	return status == HTJ2K_STATUS_UNWRITTEN || status > HTJ2K_STATUS_SEGMENTATION;
}

/* Damage can be salvaged, so it must not hide a fault. */
static bool
comes_first(Htj2kVerdict verdict, Htj2kVerdict other)
{
	if (other.status == HTJ2K_STATUS_OK)
		return true;
	if (htj2k_status_is_fault(verdict.status) != htj2k_status_is_fault(other.status))
		return htj2k_status_is_fault(verdict.status);
	return verdict.block < other.block;
}

void
htj2k_statuses_judge(
	const Htj2kBatch *batch, const uint8_t *arena, Htj2kJob *const *jobs, size_t n_jobs)
{
	for (size_t i = 0; i < n_jobs; i++)
		jobs[i]->verdict = (Htj2kVerdict){ HTJ2K_STATUS_OK, 0 };

	for (uint32_t i = 0; i < batch->n_statuses; i++)
		if (arena[i] != HTJ2K_STATUS_OK) {
			Htj2kVerdict verdict = { arena[i], batch->owners[i].block };
			Htj2kJob *job = jobs[batch->owners[i].work];

			if (comes_first(verdict, job->verdict))
				job->verdict = verdict;
		}
}
