/* Runs the threads of one CTA as fibers. The lanes of a warp take turns, and a warp runs until all
 * of its lanes have ended or reached a barrier.
 */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Calls `body` for each of HTJ2K_CTA_THREADS threads. */
void fibers_run(void (*body)(const void *argument), const void *argument);

uint32_t fiber_index(void);

/* Waits for the whole warp, and returns every lane's `value`. Aborts if a lane will never come. */
const uint64_t *fiber_exchange(uint64_t value);

void fiber_barrier(void);

#ifdef __cplusplus
}
#endif
