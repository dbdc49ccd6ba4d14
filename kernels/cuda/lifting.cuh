/* The two filters, for a warp that holds a row four columns to a lane and moves down a strip.
 * Rows are lifted with shuffles and columns through registers, so neither needs shared memory.
 */
#pragma once

#include "kernels/cuda/samples.cuh"

template <typename T> using Row = Vector<Value<T>, HTJ2K_LANE_COLUMNS>;

/* Lifting steps alternate between even and odd samples, from the even. */
template <typename T> constexpr int LIFTING_STEPS = std::is_same_v<T, float> ? 4 : 2;

template <typename T>
DEVICE Value<T>
lift(int step, Value<T> sample, Value<T> before, Value<T> after)
{
	if constexpr (std::is_same_v<T, float>) {
		float even_weight = step == 0 ? HTJ2K_97_DELTA : HTJ2K_97_BETA;
		float odd_weight = step == 1 ? HTJ2K_97_GAMMA : HTJ2K_97_ALPHA;

		return HTJ2K_LIFT_97(sample, before, after, step % 2 ? odd_weight : even_weight);
	}
	else if (step == 0)
		return as_value<T>(HTJ2K_LIFT_53_EVEN(wrapping(sample), before, after));
	else
		return as_value<T>(HTJ2K_LIFT_53_ODD(wrapping(sample), before, after));
}

/* A sample at an odd coordinate that is alone on its axis. */
template <typename T>
DEVICE T
lone_odd(T sample)
{
	if constexpr (std::is_same_v<T, float>)
		return sample;
	else
		return HTJ2K_HALVE_53(sample);
}

/* Right in all but the outermost lanes. */
template <typename T>
DEVICE void
lift_row(Row<T> &row)
{
	auto &at = row.at;

	UNROLL
	for (int step = 0; step < LIFTING_STEPS<T>; step += 2) {
		at[0] = lift<T>(step, at[0], shuffle_up(at[3], 1), at[1]);
		at[2] = lift<T>(step, at[2], at[1], at[3]);
		at[1] = lift<T>(step + 1, at[1], at[0], at[2]);
		at[3] = lift<T>(step + 1, at[3], at[2], shuffle_down(at[0], 1));
	}
}

/* Takes rows in pairs, and gives back the pair from DELAY pairs before. That is right once it has
 * also taken the DELAY pairs before those.
 */
template <typename T> struct ColumnLifter {
	static constexpr int DELAY = LIFTING_STEPS<T> / 2;

	/* The last row to have come through each number of steps. */
	Row<T> held[LIFTING_STEPS<T>] = {};

	DEVICE void
	advance(Row<T> &even, Row<T> &odd)
	{
		UNROLL
		for (int column = 0; column < HTJ2K_LANE_COLUMNS; column++) {
			Value<T> sample = even.at[column], after = odd.at[column];

			UNROLL
			for (int step = 0; step < LIFTING_STEPS<T>; step++) {
				Value<T> before = held[step].at[column];

				held[step].at[column] = after;
				after = lift<T>(step, sample, before, after);
				sample = before;
			}
			even.at[column] = sample;
			odd.at[column] = after;
		}
	}
};
