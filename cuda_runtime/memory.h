/* Getting device and pinned memory from the driver. Both are slow, so use the pools. */
#pragma once

#include "cuda_runtime/context.h"

typedef struct {
	Htj2kContext *context;
	size_t size;

	/* One or the other. */
	uint8_t *pinned;
	CUdeviceptr device;
} Htj2kMemory;

/* Sets the address of memory whose context and size are filled in. Neither of these needs the
 * context to be entered.
 */
gboolean htj2k_memory_allocate(Htj2kMemory *memory, bool pinned, GError **error);
void htj2k_memory_free(Htj2kMemory *memory);
