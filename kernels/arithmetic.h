/* The one definition of the arithmetic between a block's magnitudes and a stored sample. Engines
 * give the same bytes because they all use it, and are built without floating-point contraction.
 * The macros serve scalars of any width and the compiler's vector types alike.
 */
#pragma once

#include <math.h>

#include "kernels/portable.h"

/* Reconstruction. A non-zero magnitude X with d undecoded planes stands for the middle of its
 * interval, 2X + 2^d in half steps. `known` is X / 2^d.
 */
#define HTJ2K_HALF_STEPS(known, d) ((((known) << 1) | 1) << (d))

/* Undoes an ROI shift on a value in half steps, whose lowest set bit is 2^d. */
HTJ2K_INLINE uint64_t
htj2k_undo_roi(uint64_t half_steps, int roi_shift)
{
	if (half_steps >> roi_shift < 2)
		return half_steps;

	uint64_t dropped = half_steps & (((uint64_t) 1 << roi_shift) - 1);
	return half_steps >> roi_shift | (dropped != 0);
}

/* A reversible coefficient's magnitude. */
#define HTJ2K_WHOLE_STEPS(half_steps) ((half_steps) >> 1)

/* An irreversible coefficient, from its signed half steps converted to the nearest float. */
#define HTJ2K_DEQUANTISE(half_steps, step) ((half_steps) * (step))

/* Synthesis (T.800 F.3) filters rows first, then columns, mirroring about the end samples. An axis
 * one sample long is not filtered, except that 5/3 halves a sample at an odd coordinate.
 */
#define HTJ2K_HALVE_53(odd) ((odd) >> 1)

/* floor((a + b) / 2) without overflow, so that 16-bit lanes can hold 12-bit images. */
#define HTJ2K_MEAN(a, b) (((a) & (b)) + (((a) ^ (b)) >> 1))

/* 5/3: even samples first, then odd ones. The first is even - floor((before + after + 2) / 4). */
#define HTJ2K_LIFT_53_EVEN(even, before, after) \
	((even) - (HTJ2K_MEAN(before, after) - (HTJ2K_MEAN(before, after) >> 1)))
#define HTJ2K_LIFT_53_ODD(odd, before, after) ((odd) + HTJ2K_MEAN(before, after))

/* 9/7: even samples with delta, odd with gamma, even with beta, odd with alpha (Table F.4). */
#define HTJ2K_97_ALPHA (-1.586134342059924f)
#define HTJ2K_97_BETA (-0.052980118572961f)
#define HTJ2K_97_GAMMA 0.882911075530934f
#define HTJ2K_97_DELTA 0.443506852043971f
#define HTJ2K_97_K 1.230174104914001
#define HTJ2K_LIFT_97(sample, before, after, weight) ((sample) - (weight) * ((before) + (after)))

/* Inverse RCT (G.2): red is green + cr, and blue is green + cb. */
#define HTJ2K_RCT_GREEN(y, cb, cr) ((y) - (HTJ2K_MEAN(cb, cr) >> 1))

/* Inverse ICT (G.3). */
#define HTJ2K_ICT_RED(y, cb, cr) ((y) + 1.402f * (cr))
#define HTJ2K_ICT_GREEN(y, cb, cr) ((y) -0.344136f * (cb) -0.714136f * (cr))
#define HTJ2K_ICT_BLUE(y, cb, cr) ((y) + 1.772f * (cb))

/* A component's range before its level shift. A value is clamped to it, rounded to the nearest
 * integer (ties to even), has `level_shift` added, and is then packed.
 */
typedef struct {
	int32_t low, high;
	float low_float, high_float;
	uint32_t level_shift;
} Htj2kRange;

HTJ2K_INLINE Htj2kRange
htj2k_range(int depth, bool is_signed)
{
	uint32_t half = (uint32_t) 1 << (depth - 1);
	int32_t high = (int32_t) (half - 1);
	/* The largest float that is not above `high`: a float has 24 significant bits. */
	uint32_t high_float = half - (depth > 25 ? half >> 24 : 1);
	Htj2kRange range = { -high - 1, high, -(float) half, (float) high_float, is_signed ? 0 : half };

	return range;
}

HTJ2K_INLINE uint32_t
htj2k_sample_from_int32(int32_t value, Htj2kRange range)
{
	value = value < range.low ? range.low : value;
	return (uint32_t) (value > range.high ? range.high : value) + range.level_shift;
}

HTJ2K_INLINE uint32_t
htj2k_sample_from_int(int64_t value, Htj2kRange range)
{
	value = value < INT32_MIN ? INT32_MIN : value;
	return htj2k_sample_from_int32((int32_t) (value > INT32_MAX ? INT32_MAX : value), range);
}

/* Not-a-number, which only damaged data produces, becomes the lowest value. */
HTJ2K_INLINE uint32_t
htj2k_sample_from_float(float value, Htj2kRange range)
{
	value = value > range.low_float ? value : range.low_float;
	value = value < range.high_float ? value : range.high_float;
	return (uint32_t) (int32_t) rintf(value) + range.level_shift;
}
