/* The Part 1 block decoder (T.800 Annexes C and D), for the classic blocks of an HTJ2K stream. */
#pragma once

#include "kernels/plan.h"
#include "kernels/status.h"

/* Decodes the block->length `bytes` of a classic block, reading none beyond them. Writes
 * width * height coefficients, row after row, as signed half steps with any ROI shift undone.
 */
Htj2kStatus htj2k_classic_decode(
	const Htj2kPlan *plan, const Htj2kBlock *block, const uint8_t *bytes, int64_t *half_steps);
