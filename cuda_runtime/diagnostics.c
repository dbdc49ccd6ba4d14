#include "cuda_runtime/diagnostics.h"

#include <stdatomic.h>

/* From the first of a kind's counters of allocations to the others. */
#define LIVE (HTJ2K_GPU_DEVICE_LIVE_ALLOCATIONS - HTJ2K_GPU_DEVICE_ALLOCATIONS)
#define PEAK (HTJ2K_GPU_DEVICE_PEAK_ALLOCATIONS - HTJ2K_GPU_DEVICE_ALLOCATIONS)

static _Atomic int64_t counters[HTJ2K_N_GPU_COUNTERS];

static int64_t
add(unsigned counter, int64_t amount)
{
	return atomic_fetch_add_explicit(&counters[counter], amount, memory_order_relaxed) + amount;
}

static void
raise_to(unsigned counter, int64_t value)
{
	int64_t known = counters[counter];

	while (known < value && !atomic_compare_exchange_weak(&counters[counter], &known, value))
		continue;
}

void
htj2k_gpu_count(Htj2kGpuCounter counter, int64_t amount)
{
	add(counter, amount);
}

void
htj2k_gpu_count_transfer(Htj2kGpuCounter operations, uint64_t bytes)
{
	add(operations, 1);
	add(operations + 1, (int64_t) bytes);
}

void
htj2k_gpu_count_allocation(Htj2kGpuCounter allocations, uint64_t bytes)
{
	htj2k_gpu_count_transfer(allocations, bytes);
	raise_to(allocations + PEAK, add(allocations + LIVE, 1));
	raise_to(allocations + PEAK + 1, add(allocations + LIVE + 1, (int64_t) bytes));
	raise_to(HTJ2K_GPU_PEAK_BYTES, add(HTJ2K_GPU_LIVE_BYTES, (int64_t) bytes));
}

void
htj2k_gpu_count_release(Htj2kGpuCounter allocations, uint64_t bytes)
{
	add(allocations + LIVE, -1);
	add(allocations + LIVE + 1, -(int64_t) bytes);
	add(HTJ2K_GPU_LIVE_BYTES, -(int64_t) bytes);
}

int64_t
htj2k_gpu_counter_get(Htj2kGpuCounter counter)
{
	return atomic_load_explicit(&counters[counter], memory_order_relaxed);
}

const char *
htj2k_gpu_counter_name(Htj2kGpuCounter counter)
{
	static const char *const names[HTJ2K_N_GPU_COUNTERS] = {
		[HTJ2K_GPU_UPLOADS] = "uploads",
		[HTJ2K_GPU_UPLOAD_BYTES] = "upload_bytes",
		[HTJ2K_GPU_DOWNLOADS] = "downloads",
		[HTJ2K_GPU_DOWNLOAD_BYTES] = "download_bytes",
		[HTJ2K_GPU_STATUS_DOWNLOADS] = "status_downloads",
		[HTJ2K_GPU_STATUS_DOWNLOAD_BYTES] = "status_download_bytes",
		[HTJ2K_GPU_KERNEL_LAUNCHES] = "kernel_launches",
		[HTJ2K_GPU_GROUPS] = "groups",
		[HTJ2K_GPU_JOBS] = "jobs",
		[HTJ2K_GPU_DEVICE_ALLOCATIONS] = "device_allocations",
		[HTJ2K_GPU_DEVICE_ALLOCATION_BYTES] = "device_allocation_bytes",
		[HTJ2K_GPU_DEVICE_LIVE_ALLOCATIONS] = "device_live_allocations",
		[HTJ2K_GPU_DEVICE_LIVE_BYTES] = "device_live_bytes",
		[HTJ2K_GPU_DEVICE_PEAK_ALLOCATIONS] = "device_peak_allocations",
		[HTJ2K_GPU_DEVICE_PEAK_BYTES] = "device_peak_bytes",
		[HTJ2K_GPU_PINNED_ALLOCATIONS] = "pinned_allocations",
		[HTJ2K_GPU_PINNED_ALLOCATION_BYTES] = "pinned_allocation_bytes",
		[HTJ2K_GPU_PINNED_LIVE_ALLOCATIONS] = "pinned_live_allocations",
		[HTJ2K_GPU_PINNED_LIVE_BYTES] = "pinned_live_bytes",
		[HTJ2K_GPU_PINNED_PEAK_ALLOCATIONS] = "pinned_peak_allocations",
		[HTJ2K_GPU_PINNED_PEAK_BYTES] = "pinned_peak_bytes",
		[HTJ2K_GPU_LIVE_BYTES] = "live_bytes",
		[HTJ2K_GPU_PEAK_BYTES] = "peak_bytes",
		[HTJ2K_GPU_BUDGET_BYTES] = "budget_bytes",
		[HTJ2K_GPU_LENT_BYTES] = "lent_bytes",
		[HTJ2K_GPU_EVENTS_CREATED] = "events_created",
		[HTJ2K_GPU_EVENTS_REUSED] = "events_reused",
		[HTJ2K_GPU_EVENTS_CACHED] = "events_cached",
		[HTJ2K_GPU_EVENT_WAITS] = "event_waits",
		[HTJ2K_GPU_STREAM_WAITS] = "stream_waits",
		[HTJ2K_GPU_CONTEXT_WAITS] = "context_waits",
		[HTJ2K_GPU_DEVICES_STARTED] = "devices_started",
		[HTJ2K_GPU_DEVICES_LOST] = "devices_lost",
		[HTJ2K_GPU_UPLOAD_NS] = "upload_ns",
		[HTJ2K_GPU_VLC_NS] = "vlc_ns",
		[HTJ2K_GPU_MAGSGN_NS] = "magsgn_ns",
		[HTJ2K_GPU_REFINEMENT_NS] = "refinement_ns",
		[HTJ2K_GPU_WAVELET_NS] = "wavelet_ns",
		[HTJ2K_GPU_DOWNLOAD_NS] = "download_ns",
	};

	return names[counter];
}
