/* From a component's values to stored samples: the colour transforms, clamping and packing. */
#pragma once

#include <type_traits>

#include "kernels/arithmetic.h"
#include "kernels/cuda/warp.cuh"

/* What holds a T in a register. */
template <typename T> using Value = decltype(+T());

/* A value in a type whose sums wrap, as they must when damage makes them overflow. */
template <typename T>
DEVICE auto
wrapping(T value)
{
	return (std::make_unsigned_t<T>) value;
}

/* Wraps to the width of T. */
template <typename T, typename From>
DEVICE Value<T>
as_value(From value)
{
	if constexpr (sizeof(T) == 2)
		return widen((T) value);
	else
		return (T) value;
}

/* The RCT or ICT, in place. */
template <typename T>
DEVICE void
undo_colour(Value<T> &first, Value<T> &second, Value<T> &third)
{
	Value<T> y = first, cb = second, cr = third;

	if constexpr (std::is_same_v<T, float>) {
		first = HTJ2K_ICT_RED(y, cb, cr);
		second = HTJ2K_ICT_GREEN(y, cb, cr);
		third = HTJ2K_ICT_BLUE(y, cb, cr);
	}
	else {
		auto green = HTJ2K_RCT_GREEN(wrapping(y), cb, cr);

		first = as_value<T>(green + cr);
		second = as_value<T>(green);
		third = as_value<T>(green + cb);
	}
}

/* Only its low bytes are to be stored. */
template <typename T>
DEVICE uint32_t
to_sample(T value, const Htj2kRange &range, uint32_t shift)
{
	if constexpr (std::is_same_v<T, float>)
		return htj2k_sample_from_float(value, range) << shift;
	else if constexpr (sizeof(T) == 4)
		return htj2k_sample_from_int32(value, range) << shift;
	else
		return htj2k_sample_from_int(value, range) << shift;
}

/* Stores those of a lane's pixels that are from `first` up to `end`, as words if it can. */
template <typename Sample, int Components>
DEVICE void
store_pixels(uint64_t address, const uint32_t (&samples)[HTJ2K_LANE_COLUMNS * Components],
	int32_t first, int32_t end)
{
	constexpr int per_word = 4 / sizeof(Sample), words = Components * sizeof(Sample);
	/* The largest power of two that divides the words, up to the widest store. */
	constexpr int per_store = (words & -words) < 4 ? words & -words : 4;
	using Chunk = Vector<uint32_t, per_store>;

	if (first <= 0 && end >= HTJ2K_LANE_COLUMNS && address % sizeof(Chunk) == 0) {
		Chunk chunks[words / per_store] = {};

		UNROLL
		for (int i = 0; i < HTJ2K_LANE_COLUMNS * Components; i++)
			chunks[i / per_word / per_store].at[i / per_word % per_store] |=
				(uint32_t) (Sample) samples[i] << (i % per_word * 8 * sizeof(Sample));
		UNROLL
		for (int i = 0; i < words / per_store; i++)
			global<Chunk>(address)[i] = chunks[i];
		return;
	}

	UNROLL
	for (int i = 0; i < HTJ2K_LANE_COLUMNS * Components; i++)
		if (i / Components >= first && i / Components < end)
			global<Sample>(address)[i] = (Sample) samples[i];
}
