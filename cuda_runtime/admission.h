/* Bounds the windows that a device has in progress. More would only queue for the bus, each holding
 * pinned memory meanwhile, until the budget sent the rest the slow way through pageable memory.
 */
#pragma once

#include "cuda_runtime/context.h"

/* Waits, first come first served, for enough earlier windows to be finished. So only a window that
 * nothing but the device can hold up should ask. Returns false, and need not leave, if it is too
 * small to matter or too large to be pinned.
 *
 * Windows so large that only a few get in add the threads of those still waiting to `*threads`.
 */
bool htj2k_admission_enter(Htj2kContext *context, size_t bytes, int *threads);
void htj2k_admission_leave(Htj2kContext *context, size_t bytes);
