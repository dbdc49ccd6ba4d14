/* The CPU engine's side of a carry: copies of decoded blocks, found by where they lie. */
#pragma once

#include "kernels/cpu/kernels.h"
#include "loader/engine.h"

/* Marks the start of a window. A full carry gives up only blocks from before the last one. */
void htj2k_carry_begin_window(Htj2kCarry *carry);

/* Parts of a block are given in its subband's coordinates. */
static inline Htj2kRect
htj2k_job_area(const Htj2kBlockJob *job)
{
	int64_t x = job->band->cover.x0 + job->block->x, y = job->band->cover.y0 + job->block->y;

	return (Htj2kRect){ x, y, x + job->block->width, y + job->block->height };
}

/* Fills in the part of a block that its band's `area` needs, if the carry has all of that. It then
 * forgets the block unless `keep`.
 */
bool htj2k_carry_take(
	Htj2kCarry *carry, const Htj2kPlan *plan, const Htj2kBlockJob *job, bool keep);

/* Copies `part` of a block, if there is room. Only good blocks may be offered: a bad one is decoded
 * again by each window, and so fails each.
 */
void htj2k_carry_offer(
	Htj2kCarry *carry, const Htj2kPlan *plan, const Htj2kBlockJob *job, Htj2kRect part);
