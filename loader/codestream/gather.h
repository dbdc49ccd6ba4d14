/* Copies the bytes of chosen blocks into one buffer, in as few reads as their order allows. */
#pragma once

#include "kernels/plan.h"
#include "loader/codestream/input.h"

typedef struct {
	uint64_t from; /* In the input */
	size_t to, length; /* In the buffer */
} Htj2kRun;

/* Starts zeroed. Setting `n_runs` and `size` to 0 empties it for reuse. */
typedef struct {
	Htj2kRun *runs;
	uint32_t n_runs, capacity;
	size_t size; /* Of the buffer: the blocks' bytes, and short gaps that are cheaper to copy */
} Htj2kGather;

/* Adds a coded block, and says where in the buffer its bytes will lie together. */
gboolean htj2k_gather_add(Htj2kGather *gather, const Htj2kPlan *plan, const Htj2kBlock *block,
	size_t *offset, GError **error);

/* Fills buffer[start] up to buffer[end]. Threads may fill different parts at once. */
gboolean htj2k_gather_read(const Htj2kGather *gather, Htj2kInput *input, uint8_t *buffer,
	size_t start, size_t end, GError **error);

void htj2k_gather_clear(Htj2kGather *gather);
