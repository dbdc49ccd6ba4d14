/* The GPU engine as the loader sees it. cuda_window.c does the work. */
#include "loader/cuda_engine.h"

#include "cuda_runtime/admission.h"
#include "cuda_runtime/devices.h"
#include "cuda_runtime/diagnostics.h"
#include "loader/counters.h"
#include "loader/cuda_window.h"

static gboolean
decode(const Htj2kRequest *request, Htj2kPixels *pixels, GError **error)
{
	Htj2kContext *context = htj2k_devices_acquire(error);

	if (!context)
		return FALSE;

	size_t bytes = htj2k_request_bytes(request);
	Htj2kRequest own = *request;
	bool has_turn = !htj2k_codestream_input(request->codestream)->may_stall &&
		htj2k_admission_enter(context, bytes, &own.threads);
	gboolean decoded = htj2k_cuda_decode_window(context, &own, pixels, error);

	if (has_turn)
		htj2k_admission_leave(context, bytes);
	if (!decoded)
		htj2k_pixels_clear(pixels);
	htj2k_devices_release(context);
	return decoded;
}

gboolean
htj2k_cuda_decode(const Htj2kRequest *request, Htj2kPixels *pixels, GError **error)
{
	static const Htj2kCounter fallbacks[] = {
		[HTJ2K_GPU_ERROR_NO_DEVICE] = HTJ2K_COUNT_FALLBACKS_NO_DEVICE,
		[HTJ2K_GPU_ERROR_MEMORY] = HTJ2K_COUNT_FALLBACKS_OUT_OF_MEMORY,
		[HTJ2K_GPU_ERROR_FAULT] = HTJ2K_COUNT_FALLBACKS_DEVICE_FAULT,
	};
	GError *failure = NULL;

	if (decode(request, pixels, &failure)) {
		htj2k_count(HTJ2K_COUNT_CUDA_WINDOWS, 1);
		return TRUE;
	}
	if (failure->domain == HTJ2K_GPU_ERROR) {
		if (request->may_fall_back)
			htj2k_count(fallbacks[failure->code], 1);
		failure->domain = HTJ2K_ERROR;
		failure->code = HTJ2K_ERROR_DEVICE;
	}
	g_propagate_error(error, failure);
	return FALSE;
}

Htj2kCudaState
htj2k_cuda_state(void)
{
	static const Htj2kCudaState states[] = {
		[HTJ2K_DEVICES_UNTRIED] = HTJ2K_CUDA_UNTRIED,
		[HTJ2K_DEVICES_STARTING] = HTJ2K_CUDA_STARTING,
		[HTJ2K_DEVICES_READY] = HTJ2K_CUDA_READY,
		[HTJ2K_DEVICES_OFF] = HTJ2K_CUDA_OFF,
	};

	return states[htj2k_devices_state()];
}

void
htj2k_cuda_start_in_background(void)
{
	htj2k_devices_start_in_background();
}

void
htj2k_cuda_append_counters(GString *json)
{
	for (int counter = 0; counter < HTJ2K_N_GPU_COUNTERS; counter++)
		g_string_append_printf(json, ", \"%s\": %" G_GINT64_FORMAT, htj2k_gpu_counter_name(counter),
			htj2k_gpu_counter_get(counter));
}
