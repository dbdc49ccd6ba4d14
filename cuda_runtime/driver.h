/* The CUDA driver, opened at run time, and the rules for calling it in a process that may fork or
 * exit at any moment.
 */
#pragma once

#include <cuda.h>
#include <glib.h>
#include <stdbool.h>

#define HTJ2K_GPU_ERROR htj2k_gpu_error_quark()

typedef enum {
	HTJ2K_GPU_ERROR_NO_DEVICE,
	HTJ2K_GPU_ERROR_MEMORY,
	HTJ2K_GPU_ERROR_FAULT,
} Htj2kGpuError;

GQuark htj2k_gpu_error_quark(void);

/* Returns FALSE, and sets the error unless one is set already: the first is the cause. */
gboolean htj2k_gpu_fail(GError **error, Htj2kGpuError code, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* cuda.h turns each name into that of its current version, such as cuMemAlloc_v2. */
#define HTJ2K_DRIVER_FUNCTIONS(X) \
	X(cuInit) \
	X(cuGetErrorName) \
	X(cuGetErrorString) \
	X(cuDeviceGetCount) \
	X(cuDeviceGet) \
	X(cuDeviceTotalMem) \
	X(cuDevicePrimaryCtxRetain) \
	X(cuDevicePrimaryCtxRelease) \
	X(cuCtxPushCurrent) \
	X(cuCtxPopCurrent) \
	X(cuThreadExchangeStreamCaptureMode) \
	X(cuModuleLoadData) \
	X(cuModuleUnload) \
	X(cuModuleGetFunction) \
	X(cuLaunchKernel) \
	X(cuMemAlloc) \
	X(cuMemFree) \
	X(cuMemHostRegister) \
	X(cuMemHostUnregister) \
	X(cuMemcpyHtoDAsync) \
	X(cuMemcpyDtoHAsync) \
	X(cuStreamCreate) \
	X(cuStreamDestroy) \
	X(cuStreamWaitEvent) \
	X(cuStreamSynchronize) \
	X(cuEventCreate) \
	X(cuEventRecord) \
	X(cuEventQuery) \
	X(cuEventSynchronize) \
	X(cuEventElapsedTime)

#define HTJ2K_DRIVER_MEMBER(name) __typeof__(name) *(name);

typedef struct {
	HTJ2K_DRIVER_FUNCTIONS(HTJ2K_DRIVER_MEMBER)
} Htj2kDriver;

/* Filled once, by htj2k_driver_open(). */
extern Htj2kDriver htj2k_driver;

/* Calls the driver, unless this is a forked child or the process has begun to exit. */
#define HTJ2K_DRIVER(name, ...) \
	(htj2k_driver_enter() ? htj2k_driver_leave(htj2k_driver.name(__VA_ARGS__)) \
						  : CUDA_ERROR_DEINITIALIZED)

bool htj2k_driver_enter(void);
CUresult htj2k_driver_leave(CUresult result);

/* Starts noticing fork() and exit(). Call it before taking any lock of the runtime. */
void htj2k_driver_watch_process(void);

/* If so, no lock of the runtime may be taken and its pinned memory is not mapped. */
bool htj2k_driver_is_forked(void);

/* Opens and initialises the driver. One thread at a time may call it. */
gboolean htj2k_driver_open(int *n_devices, GError **error);

/* Turns a failure into an error that names the call. */
gboolean htj2k_driver_check(CUresult result, const char *call, GError **error);

/* Whether a context can do no more work after this result. */
bool htj2k_driver_is_sticky(CUresult result);
