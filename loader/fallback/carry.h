/* The CPU engine's side of a carry: copies of decoded blocks, found by where they lie. */
#pragma once

#include "kernels/cpu/kernels.h"
#include "loader/engine.h"

/* Marks the start of a window. A full carry gives up only blocks from before the last one. */
void htj2k_carry_begin_window(Htj2kCarry *carry);

/* Fills in the job's coefficients if the carry has them. It then forgets them unless `keep`. */
bool htj2k_carry_take(
	Htj2kCarry *carry, const Htj2kPlan *plan, const Htj2kBlockJob *job, bool keep);

/* Copies the job's coefficients, if there is room. Only good blocks may be offered: a bad one is
 * decoded again by each window, and so fails each.
 */
void htj2k_carry_offer(Htj2kCarry *carry, const Htj2kPlan *plan, const Htj2kBlockJob *job);
