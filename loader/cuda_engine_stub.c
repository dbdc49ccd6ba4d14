/* The GPU engine of a build without nvcc. */
#include "loader/counters.h"
#include "loader/cuda_engine.h"

gboolean
htj2k_cuda_decode(const Htj2kRequest *request, Htj2kPixels *pixels, GError **error)
{
	if (request->may_fall_back)
		htj2k_count(HTJ2K_COUNT_FALLBACKS_NO_DEVICE, 1);
	return htj2k_fail(error, HTJ2K_ERROR_DEVICE, "this module was built without CUDA");
}

Htj2kCudaState
htj2k_cuda_state(void)
{
	return HTJ2K_CUDA_OFF;
}

void
htj2k_cuda_start_in_background(void)
{
}

void
htj2k_cuda_append_counters(GString *json)
{
}
