/* The double's devices, contexts and modules. */
#include <stdlib.h>
#include <string.h>

#include "tests/driver_double/state.h"
#include "tests/host_kernels/launch.h"

#define CARD_BYTES ((size_t) 16 << 30)
#define FATBIN_MAGIC 0xBA55ED50
#define DEEPEST_STACK 16

struct CUmod_st {
	CUcontext context;
	GPtrArray *functions;
};

struct CUctx_st double_contexts[N_DEVICES] = { { .free_bytes = CARD_BYTES },
	{ .free_bytes = CARD_BYTES } };

static int n_devices;

static _Thread_local CUcontext stack[DEEPEST_STACK];
static _Thread_local int depth;
static _Thread_local CUstreamCaptureMode capture_mode;

CUcontext
double_current(void)
{
	return depth ? stack[depth - 1] : NULL;
}

int
double_context_depth(void)
{
	return depth;
}

bool
double_has_default_capture_mode(void)
{
	return capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult
cuInit(unsigned flags)
{
	const char *wanted = getenv("DRIVER_DOUBLE_DEVICES");

	BEGIN(cuInit, NULL);
	n_devices = wanted ? MIN((int) strtol(wanted, NULL, 10), N_DEVICES) : N_DEVICES;
	return double_end(n_devices ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE);
}

CUresult
cuGetErrorName(CUresult result, const char **name)
{
	*name = result == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_OTHER";
	return CUDA_SUCCESS;
}

CUresult
cuGetErrorString(CUresult result, const char **text)
{
	*text = result == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "the double says no";
	return CUDA_SUCCESS;
}

CUresult
cuDeviceGetCount(int *count)
{
	BEGIN(cuDeviceGetCount, NULL);
	*count = n_devices;
	return double_end(CUDA_SUCCESS);
}

CUresult
cuDeviceGet(CUdevice *device, int ordinal)
{
	BEGIN(cuDeviceGet, NULL);
	g_assert(ordinal < n_devices);
	*device = ordinal;
	return double_end(CUDA_SUCCESS);
}

CUresult
cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
	BEGIN(cuDeviceTotalMem, NULL);
	*bytes = CARD_BYTES;
	return double_end(CUDA_SUCCESS);
}

CUresult
cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
	BEGIN(cuDevicePrimaryCtxRetain, NULL);
	if (double_contexts[device].free_bytes == 0)
		return double_end(CUDA_ERROR_OUT_OF_MEMORY);
	*context = &double_contexts[device];
	(*context)->retained++;
	double_totals.retained_contexts++;
	return double_end(CUDA_SUCCESS);
}

CUresult
cuDevicePrimaryCtxRelease(CUdevice device)
{
	BEGIN(cuDevicePrimaryCtxRelease, NULL);
	g_assert(double_contexts[device].retained > 0);
	double_contexts[device].retained--;
	double_totals.retained_contexts--;
	return double_end(CUDA_SUCCESS);
}

CUresult
cuCtxPushCurrent(CUcontext context)
{
	BEGIN(cuCtxPushCurrent, NULL);
	g_assert(context->retained > 0 && depth < DEEPEST_STACK);
	stack[depth++] = context;
	return double_end(CUDA_SUCCESS);
}

CUresult
cuCtxPopCurrent(CUcontext *context)
{
	BEGIN(cuCtxPopCurrent, NULL);
	g_assert(depth > 0);
	*context = stack[--depth];
	return double_end(CUDA_SUCCESS);
}

CUresult
cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
	CUstreamCaptureMode before = capture_mode;

	BEGIN(cuThreadExchangeStreamCaptureMode, NULL);
	capture_mode = *mode;
	*mode = before;
	return double_end(CUDA_SUCCESS);
}

CUresult
cuModuleLoadData(CUmodule *module, const void *image)
{
	BEGIN(cuModuleLoadData, double_current());
	g_assert(double_current() && *(const uint32_t *) image == FATBIN_MAGIC);
	*module = g_new(struct CUmod_st, 1);
	**module = (struct CUmod_st){ double_current(), g_ptr_array_new_with_free_func(g_free) };
	double_totals.modules++;
	return double_end(CUDA_SUCCESS);
}

CUresult
cuModuleUnload(CUmodule module)
{
	BEGIN(cuModuleUnload, module->context);
	g_ptr_array_unref(module->functions);
	g_free(module);
	double_totals.modules--;
	return double_end(CUDA_SUCCESS);
}

CUresult
cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
	BEGIN(cuModuleGetFunction, module->context);
	if (!host_kernel_exists(name))
		return double_end(CUDA_ERROR_NOT_FOUND);
	*function = g_new(struct CUfunc_st, 1);
	(*function)->context = module->context;
	g_strlcpy((*function)->name, name, sizeof(*function)->name);
	g_ptr_array_add(module->functions, *function);
	return double_end(CUDA_SUCCESS);
}
