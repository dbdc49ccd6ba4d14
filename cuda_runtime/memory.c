/* Pinned memory is mapped here and only registered with the driver. That gives it huge pages, and
 * pixels that a caller holds stay readable if the context dies or the driver shuts down at exit.
 */
#include "cuda_runtime/memory.h"

#include <sys/mman.h>

#include "cuda_runtime/diagnostics.h"

static gboolean
allocate_pinned(Htj2kMemory *memory, GError **error)
{
	void *pages =
		mmap(NULL, memory->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return htj2k_gpu_fail(error, HTJ2K_GPU_ERROR_MEMORY, "out of memory to pin");

	/* A fork would otherwise copy it all, or on an older kernel leave the device with old pages. */
	madvise(pages, memory->size, MADV_DONTFORK);
	madvise(pages, memory->size, MADV_HUGEPAGE);
	if (!HTJ2K_CALL(memory->context, error, cuMemHostRegister, pages, memory->size, 0)) {
		munmap(pages, memory->size);
		return FALSE;
	}
	memory->pinned = pages;
	htj2k_gpu_count_allocation(HTJ2K_GPU_PINNED_ALLOCATIONS, memory->size);
	return TRUE;
}

static gboolean
allocate_device(Htj2kMemory *memory, GError **error)
{
	CUdeviceptr address = 0;

	if (!HTJ2K_CALL(memory->context, error, cuMemAlloc, &address, memory->size))
		return FALSE;
	memory->device = address;
	htj2k_gpu_count_allocation(HTJ2K_GPU_DEVICE_ALLOCATIONS, memory->size);
	return TRUE;
}

gboolean
htj2k_memory_allocate(Htj2kMemory *memory, bool pinned, GError **error)
{
	Htj2kEntry entry = { 0 };
	gboolean allocated = htj2k_context_enter(memory->context, &entry, error) &&
		(pinned ? allocate_pinned(memory, error) : allocate_device(memory, error));

	if (htj2k_context_leave(&entry, error) && allocated)
		return TRUE;
	if (allocated)
		htj2k_memory_free(memory);
	return FALSE;
}

static void
free_pinned(Htj2kMemory *memory)
{
	/* While the driver thinks the addresses are registered, nothing else may be mapped there. */
	if (HTJ2K_CALL(memory->context, NULL, cuMemHostUnregister, memory->pinned))
		munmap(memory->pinned, memory->size);
	else
		madvise(memory->pinned, memory->size, MADV_DONTNEED);
}

void
htj2k_memory_free(Htj2kMemory *memory)
{
	Htj2kEntry entry = { 0 };

	htj2k_context_enter(memory->context, &entry, NULL);
	if (memory->pinned)
		free_pinned(memory);
	else
		HTJ2K_CALL(memory->context, NULL, cuMemFree, memory->device);
	htj2k_context_leave(&entry, NULL);

	htj2k_gpu_count(HTJ2K_GPU_CONTEXT_WAITS, 1);
	htj2k_gpu_count_release(
		memory->pinned ? HTJ2K_GPU_PINNED_ALLOCATIONS : HTJ2K_GPU_DEVICE_ALLOCATIONS, memory->size);
	memory->pinned = NULL;
	memory->device = 0;
}
