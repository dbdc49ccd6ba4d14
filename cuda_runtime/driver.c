#include "cuda_runtime/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_EXIT_WAIT (5 * G_TIME_SPAN_SECOND)

Htj2kDriver htj2k_driver;

static atomic_bool forked, exiting;
static atomic_int calls_in_progress;

GQuark
htj2k_gpu_error_quark(void)
{
	return g_quark_from_static_string("htj2k-gpu-error");
}

gboolean
htj2k_gpu_fail(GError **error, Htj2kGpuError code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (error && !*error)
		*error = g_error_new_valist(HTJ2K_GPU_ERROR, (int) code, format, arguments);
	va_end(arguments);
	return FALSE;
}

bool
htj2k_driver_enter(void)
{
	calls_in_progress++;
	if (!exiting && !forked)
		return true;
	calls_in_progress--;
	return false;
}

CUresult
htj2k_driver_leave(CUresult result)
{
	calls_in_progress--;
	return result;
}

/* The driver tears itself down at exit, under any thread that is still inside it. */
static void
finish_calls(void)
{
	gint64 deadline = g_get_monotonic_time() + LONGEST_EXIT_WAIT;

	exiting = true;
	while (!forked && calls_in_progress > 0 && g_get_monotonic_time() < deadline)
		g_usleep(200);
}

static void
note_fork(void)
{
	forked = true;
}

static void
add_handlers(void)
{
	pthread_atfork(NULL, NULL, note_fork);
	(void) atexit(finish_calls);
}

void
htj2k_driver_watch_process(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, add_handlers);
}

bool
htj2k_driver_is_forked(void)
{
	return forked;
}

#define SYMBOL(name) { G_STRINGIFY(name), offsetof(Htj2kDriver, name) },

static gboolean
load_library(GError **error)
{
	static const struct {
		const char *name;
		size_t offset;
	} symbols[] = { HTJ2K_DRIVER_FUNCTIONS(SYMBOL) };
	void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);

	if (!library)
		return htj2k_gpu_fail(error, HTJ2K_GPU_ERROR_NO_DEVICE, "no CUDA driver: %s", dlerror());

	for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++) {
		void *function = dlsym(library, symbols[i].name);

		if (!function)
			return htj2k_gpu_fail(error, HTJ2K_GPU_ERROR_NO_DEVICE,
				"the CUDA driver is too old: it lacks %s", symbols[i].name);
		memcpy((char *) &htj2k_driver + symbols[i].offset, &function, sizeof function);
	}
	return TRUE;
}

static gboolean
initialise(int *n_devices, GError **error)
{
	if (!load_library(error))
		return FALSE;

	/* Exit handlers run last first, and ours must precede any that the driver has just added. */
	(void) atexit(finish_calls);
	CUresult result = HTJ2K_DRIVER(cuInit, 0);
	(void) atexit(finish_calls);

	if (!htj2k_driver_check(result, "cuInit", error) ||
		!htj2k_driver_check(HTJ2K_DRIVER(cuDeviceGetCount, n_devices), "cuDeviceGetCount", error)) {
		g_prefix_error(error, "no CUDA device: ");
		return FALSE;
	}
	return *n_devices > 0 || htj2k_gpu_fail(error, HTJ2K_GPU_ERROR_NO_DEVICE, "no CUDA device");
}

gboolean
htj2k_driver_open(int *n_devices, GError **error)
{
	if (!htj2k_driver_enter())
		return htj2k_driver_check(CUDA_ERROR_DEINITIALIZED, "cuInit", error);

	gboolean opened = initialise(n_devices, error);

	htj2k_driver_leave(CUDA_SUCCESS);
	return opened;
}

gboolean
htj2k_driver_check(CUresult result, const char *call, GError **error)
{
	const char *name = NULL, *text = NULL;

	if (result == CUDA_SUCCESS)
		return TRUE;
	if (exiting)
		return htj2k_gpu_fail(error, HTJ2K_GPU_ERROR_NO_DEVICE, "the process is exiting");

	(void) HTJ2K_DRIVER(cuGetErrorName, result, &name);
	(void) HTJ2K_DRIVER(cuGetErrorString, result, &text);
	return htj2k_gpu_fail(error,
		result == CUDA_ERROR_OUT_OF_MEMORY ? HTJ2K_GPU_ERROR_MEMORY : HTJ2K_GPU_ERROR_FAULT,
		"%s failed: %s (%s)", call, text ? text : "unknown error", name ? name : "no name");
}

bool
htj2k_driver_is_sticky(CUresult result)
{
	switch (result) {
	case CUDA_ERROR_DEINITIALIZED:
	case CUDA_ERROR_ECC_UNCORRECTABLE:
	case CUDA_ERROR_NVLINK_UNCORRECTABLE:
	case CUDA_ERROR_ILLEGAL_ADDRESS:
	case CUDA_ERROR_LAUNCH_TIMEOUT:
	case CUDA_ERROR_CONTEXT_IS_DESTROYED:
	case CUDA_ERROR_ASSERT:
	case CUDA_ERROR_HARDWARE_STACK_ERROR:
	case CUDA_ERROR_ILLEGAL_INSTRUCTION:
	case CUDA_ERROR_MISALIGNED_ADDRESS:
	case CUDA_ERROR_INVALID_ADDRESS_SPACE:
	case CUDA_ERROR_INVALID_PC:
	case CUDA_ERROR_LAUNCH_FAILED:
	case CUDA_ERROR_MPS_CLIENT_TERMINATED:
	case CUDA_ERROR_EXTERNAL_DEVICE:
#if CUDA_VERSION >= 12080
	case CUDA_ERROR_CONTAINED:
	case CUDA_ERROR_TENSOR_MEMORY_LEAK:
#endif
	case CUDA_ERROR_UNKNOWN:
		return true;
	default:
		return false;
	}
}
