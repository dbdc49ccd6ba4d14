/* The double's device memory, which is host memory, and its record of what is pinned. */
#include <stdlib.h>
#include <string.h>

#include "tests/driver_double/state.h"

#define ALIGNMENT 256
#define DIRT 0xC3

typedef struct Range {
	CUcontext context;
	void *start;
	size_t size;
	bool pinned;
	struct Range *next;
} Range;

static Range *ranges;

bool
double_has_memory(CUcontext context, uintptr_t start, size_t size, bool pinned)
{
	for (const Range *range = ranges; range; range = range->next)
		if (range->context == context && range->pinned == pinned &&
			start >= (uintptr_t) range->start &&
			start + size <= (uintptr_t) range->start + range->size)
			return true;
	return false;
}

static void
add_range(void *start, size_t size, bool pinned)
{
	Range *range = g_new(Range, 1);

	*range = (Range){ double_current(), start, size, pinned, ranges };
	ranges = range;
	*(pinned ? &double_totals.pinned_ranges : &double_totals.device_allocations) += 1;
	double_totals.bytes += size;
	double_totals.peak_bytes = MAX(double_totals.peak_bytes, double_totals.bytes);
}

/* Like the driver, it first waits for the whole context. */
static void
remove_range(void *start, bool pinned)
{
	double_finish(double_current());

	Range **link = &ranges;

	while (*link && (*link)->start != start)
		link = &(*link)->next;

	Range *range = *link;

	g_assert(range && range->pinned == pinned && range->context == double_current());
	*link = range->next;
	*(pinned ? &double_totals.pinned_ranges : &double_totals.device_allocations) -= 1;
	double_totals.bytes -= range->size;
	range->context->free_bytes += pinned ? 0 : range->size;
	g_free(range);
}

CUresult
cuMemAlloc(CUdeviceptr *address, size_t size)
{
	CUcontext context = double_current();
	void *memory;

	BEGIN(cuMemAlloc, context);
	g_assert(context && size > 0);
	if (size > context->free_bytes || posix_memalign(&memory, ALIGNMENT, size) != 0)
		return double_end(CUDA_ERROR_OUT_OF_MEMORY);
	context->free_bytes -= size;
	add_range(memset(memory, DIRT, size), size, false);
	*address = (uintptr_t) memory;
	return double_end(CUDA_SUCCESS);
}

CUresult
cuMemFree(CUdeviceptr address)
{
	if (!double_current())
		return CUDA_ERROR_INVALID_CONTEXT;

	BEGIN(cuMemFree, double_current());
	remove_range((void *) address, false);
	free((void *) address);
	return double_end(CUDA_SUCCESS);
}

CUresult
cuMemHostRegister(void *start, size_t size, unsigned flags)
{
	BEGIN(cuMemHostRegister, double_current());
	g_assert(double_current() && size > 0);
	if (double_has_memory(double_current(), (uintptr_t) start, 1, true))
		return double_end(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
	add_range(start, size, true);
	return double_end(CUDA_SUCCESS);
}

CUresult
cuMemHostUnregister(void *start)
{
	if (!double_current())
		return CUDA_ERROR_INVALID_CONTEXT;

	BEGIN(cuMemHostUnregister, double_current());
	remove_range(start, true);
	return double_end(CUDA_SUCCESS);
}
