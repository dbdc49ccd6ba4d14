/* What the runtime has done, over all devices. Reading a counter takes no lock and no driver. */
#pragma once

#include <stdint.h>

typedef enum {
	/* A count of operations is followed by that of their bytes. */
	HTJ2K_GPU_UPLOADS,
	HTJ2K_GPU_UPLOAD_BYTES,
	HTJ2K_GPU_DOWNLOADS,
	HTJ2K_GPU_DOWNLOAD_BYTES,
	HTJ2K_GPU_STATUS_DOWNLOADS,
	HTJ2K_GPU_STATUS_DOWNLOAD_BYTES,

	HTJ2K_GPU_KERNEL_LAUNCHES,
	HTJ2K_GPU_GROUPS,
	HTJ2K_GPU_JOBS,

	/* Each kind of memory has the same six, in this order. Pooled memory is live. */
	HTJ2K_GPU_DEVICE_ALLOCATIONS,
	HTJ2K_GPU_DEVICE_ALLOCATION_BYTES,
	HTJ2K_GPU_DEVICE_LIVE_ALLOCATIONS,
	HTJ2K_GPU_DEVICE_LIVE_BYTES,
	HTJ2K_GPU_DEVICE_PEAK_ALLOCATIONS,
	HTJ2K_GPU_DEVICE_PEAK_BYTES,
	HTJ2K_GPU_PINNED_ALLOCATIONS,
	HTJ2K_GPU_PINNED_ALLOCATION_BYTES,
	HTJ2K_GPU_PINNED_LIVE_ALLOCATIONS,
	HTJ2K_GPU_PINNED_LIVE_BYTES,
	HTJ2K_GPU_PINNED_PEAK_ALLOCATIONS,
	HTJ2K_GPU_PINNED_PEAK_BYTES,
	HTJ2K_GPU_LIVE_BYTES, /* Of both kinds together, which is what the budget bounds */
	HTJ2K_GPU_PEAK_BYTES,
	HTJ2K_GPU_BUDGET_BYTES,
	HTJ2K_GPU_LENT_BYTES, /* Live, and not idle in a pool */

	HTJ2K_GPU_EVENTS_CREATED,
	HTJ2K_GPU_EVENTS_REUSED,
	HTJ2K_GPU_EVENTS_CACHED,
	HTJ2K_GPU_EVENT_WAITS, /* By the host */
	HTJ2K_GPU_STREAM_WAITS, /* By the host, at start-up and for failed or abandoned work */
	HTJ2K_GPU_CONTEXT_WAITS, /* Calls that may wait for the whole context: those that free memory */

	HTJ2K_GPU_DEVICES_STARTED,
	HTJ2K_GPU_DEVICES_LOST,

	/* Timed only when asked for. The kernels' are in the order of Htj2kKernelStage. */
	HTJ2K_GPU_UPLOAD_NS,
	HTJ2K_GPU_VLC_NS,
	HTJ2K_GPU_MAGSGN_NS,
	HTJ2K_GPU_REFINEMENT_NS,
	HTJ2K_GPU_WAVELET_NS,
	HTJ2K_GPU_DOWNLOAD_NS,

	HTJ2K_N_GPU_COUNTERS,
} Htj2kGpuCounter;

void htj2k_gpu_count(Htj2kGpuCounter counter, int64_t amount);
void htj2k_gpu_count_transfer(Htj2kGpuCounter operations, uint64_t bytes);

/* `allocations` is the first of a kind's six counters. */
void htj2k_gpu_count_allocation(Htj2kGpuCounter allocations, uint64_t bytes);
void htj2k_gpu_count_release(Htj2kGpuCounter allocations, uint64_t bytes);

int64_t htj2k_gpu_counter_get(Htj2kGpuCounter counter);
const char *htj2k_gpu_counter_name(Htj2kGpuCounter counter);
