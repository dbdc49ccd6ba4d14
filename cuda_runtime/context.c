#include "cuda_runtime/context.h"

#include "cuda_runtime/batch.h"
#include "cuda_runtime/diagnostics.h"
#include "kernels/cuda/fatbin.h"

static void
lose(Htj2kContext *context, CUresult result, const char *call)
{
	g_autoptr(GError) cause = NULL;
	char *none = NULL;

	htj2k_driver_check(result, call, &cause);
	char *loss = g_strdup(cause->message);
	if (atomic_compare_exchange_strong(&context->loss, &none, loss))
		htj2k_gpu_count(HTJ2K_GPU_DEVICES_LOST, 1);
	else
		g_free(loss);
}

gboolean
htj2k_context_check(Htj2kContext *context, CUresult result, const char *call, GError **error)
{
	if (htj2k_driver_is_sticky(result))
		lose(context, result, call);
	return htj2k_driver_check(result, call, error);
}

gboolean
htj2k_context_enter(Htj2kContext *context, Htj2kEntry *entry, GError **error)
{
	if (!HTJ2K_CALL(context, error, cuCtxPushCurrent, context->handle))
		return FALSE;
	entry->context = context;

	/* In the default mode, an allocation or a query of ours would fail, and spoil the graph, while
	 * any thread of the host program is capturing one.
	 */
	entry->capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
	entry->relaxed =
		HTJ2K_CALL(context, error, cuThreadExchangeStreamCaptureMode, &entry->capture_mode);
	return entry->relaxed;
}

gboolean
htj2k_context_leave(Htj2kEntry *entry, GError **error)
{
	Htj2kContext *context = g_steal_pointer(&entry->context);
	CUcontext popped;

	if (!context)
		return TRUE;

	gboolean restored = !entry->relaxed ||
		HTJ2K_CALL(context, error, cuThreadExchangeStreamCaptureMode, &entry->capture_mode);

	return HTJ2K_CALL(context, error, cuCtxPopCurrent, &popped) && restored;
}

gboolean
htj2k_context_owns(
	const Htj2kContext *context, const Htj2kContext *owner, const char *what, GError **error)
{
	return owner == context ||
		htj2k_gpu_fail(error, HTJ2K_GPU_ERROR_FAULT, "%s belongs to another context", what);
}

gboolean
htj2k_stream_upload(
	const Htj2kStream *stream, CUdeviceptr to, const void *from, size_t size, GError **error)
{
	if (size == 0)
		return TRUE;

	htj2k_gpu_count_transfer(HTJ2K_GPU_UPLOADS, size);
	return HTJ2K_CALL(stream->context, error, cuMemcpyHtoDAsync, to, from, size, stream->handle);
}

gboolean
htj2k_stream_drain(const Htj2kStream *stream, GError **error)
{
	CUresult result = HTJ2K_DRIVER(cuStreamSynchronize, stream->handle);

	htj2k_gpu_count(HTJ2K_GPU_STREAM_WAITS, 1);
	if (result != CUDA_SUCCESS)
		lose(stream->context, result, "cuStreamSynchronize");
	return htj2k_driver_check(result, "cuStreamSynchronize", error);
}

#define N_STREAMS (2 * HTJ2K_N_LANES + 1)

static Htj2kStream *
nth_stream(Htj2kContext *context, int index)
{
	if (index == N_STREAMS - 1)
		return &context->uploads;

	Htj2kLane *lane = &context->lanes[index % HTJ2K_N_LANES];

	return index < HTJ2K_N_LANES ? &lane->main : &lane->downloads;
}

static gboolean
create_streams(Htj2kContext *context, GError **error)
{
	for (int i = 0; i < N_STREAMS; i++) {
		Htj2kStream *stream = nth_stream(context, i);

		/* Non-blocking: neither we nor the host program's default stream wait for the other. */
		if (!HTJ2K_CALL(context, error, cuStreamCreate, &stream->handle, CU_STREAM_NON_BLOCKING))
			return FALSE;
		stream->context = context;
	}
	return TRUE;
}

static gboolean
load_kernels(Htj2kContext *context, GError **error)
{
	guint n_kernels = g_strv_length((char **) htj2k_kernel_names);

	if (!HTJ2K_CALL(context, error, cuModuleLoadData, &context->module, htj2k_fatbin))
		return FALSE;

	context->kernels = g_new0(CUfunction, n_kernels);
	for (guint i = 0; i < n_kernels; i++)
		if (!HTJ2K_CALL(context, error, cuModuleGetFunction, &context->kernels[i], context->module,
				htj2k_kernel_names[i]))
			return FALSE;
	return TRUE;
}

static gboolean
upload_constants(Htj2kContext *context, GError **error)
{
	size_t size = htj2k_batch_constant_bytes();
	g_autofree void *constants = g_malloc0(size);

	htj2k_batch_write_constants(constants);
	return HTJ2K_CALL(context, error, cuMemAlloc, &context->constants, size) &&
		htj2k_stream_upload(&context->uploads, context->constants, constants, size, error) &&
		htj2k_stream_drain(&context->uploads, error);
}

static void
unfurnish(Htj2kContext *context)
{
	if (context->constants)
		(void) HTJ2K_DRIVER(cuMemFree, context->constants);
	if (context->module)
		(void) HTJ2K_DRIVER(cuModuleUnload, context->module);
	for (int i = 0; i < N_STREAMS && nth_stream(context, i)->context; i++)
		(void) HTJ2K_DRIVER(cuStreamDestroy, nth_stream(context, i)->handle);
}

static gboolean
furnish(Htj2kContext *context, GError **error)
{
	Htj2kEntry entry = { 0 };
	gboolean furnished = htj2k_context_enter(context, &entry, error) &&
		create_streams(context, error) && load_kernels(context, error) &&
		upload_constants(context, error);

	if (!furnished)
		unfurnish(context);
	htj2k_context_leave(&entry, NULL);
	return furnished;
}

Htj2kContext *
htj2k_context_open(int ordinal, GError **error)
{
	Htj2kContext *context = g_new0(Htj2kContext, 1);

	context->ordinal = ordinal;
	if (HTJ2K_CALL(context, error, cuDeviceGet, &context->device, ordinal) &&
		HTJ2K_CALL(context, error, cuDeviceTotalMem, &context->card_bytes, context->device) &&
		HTJ2K_CALL(context, error, cuDevicePrimaryCtxRetain, &context->handle, context->device)) {
		if (furnish(context, error)) {
			pthread_mutex_init(&context->lock, NULL);
			htj2k_gpu_count_allocation(HTJ2K_GPU_DEVICE_ALLOCATIONS, htj2k_batch_constant_bytes());
			htj2k_gpu_count(HTJ2K_GPU_DEVICES_STARTED, 1);
			return context;
		}
		(void) HTJ2K_DRIVER(cuDevicePrimaryCtxRelease, context->device);
	}

	g_prefix_error(error, "cannot start CUDA device %d: ", ordinal);
	g_free(context->loss);
	g_free(context->kernels);
	g_free(context);
	return NULL;
}
