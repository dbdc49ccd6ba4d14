/* A stand-in for libcuda.so.1 with two devices, for testing the runtime's logic. It runs the host
 * build of the kernels, and does queued work only when a wait forces it to, so a missing dependency
 * shows. It aborts on any use that the driver would not allow. It is no evidence about a GPU.
 *
 * Name its folder in LD_LIBRARY_PATH, and link it to use the controls below. DRIVER_DOUBLE_DEVICES
 * sets the number of devices, from 0 to 2.
 */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(default)

/* Calls so far of the function of this name, without its version; or of all, if that is NULL. */
int double_calls(const char *name);
int double_launches(int device);

/* Makes one call fail after `skipped` more have passed: of that name, or of any if it is NULL. If
 * `sticky`, every later call on the same device fails too. Arming it again disarms it first.
 */
void double_fail(const char *name, int skipped, CUresult result, bool sticky);

/* Disarms that, and returns the name of the call that failed, or NULL if none did. */
const char *double_take_failure(void);

/* While set, kernels are accepted but do not run. */
void double_drop_kernels(bool drop);

/* While set, no queued work completes. */
void double_hold(bool hold);

/* What is left on a card, as if another program had filled the rest. */
void double_set_card_bytes(int device, size_t bytes);

typedef struct {
	int device_allocations, pinned_ranges, events, streams, modules, retained_contexts;
	int queued_operations;
	size_t bytes, peak_bytes; /* Device and pinned */
} DoubleCensus;

DoubleCensus double_census(void);

/* The contexts that this thread has pushed, and whether its capture mode is the default. */
int double_context_depth(void);
bool double_has_default_capture_mode(void);

#pragma GCC visibility pop
