/* The CUDA kernels, built for the host. Device addresses are host pointers. This tests their logic
 * and memory accesses, and is no evidence that they work on a GPU.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

bool host_kernel_exists(const char *name);
size_t host_kernel_argument_bytes(const char *name);

/* Runs the whole grid on this thread. Any thread may call it. */
void host_kernel_launch(const char *name, const uint32_t grid[3], const uint32_t threads[3],
	uint32_t shared_bytes, const void *argument);

#ifdef __cplusplus
}
#endif
