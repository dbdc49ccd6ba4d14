/* Small tools that every stage uses. */
#pragma once

#include "kernels/cuda/jobs.h"

/* N values that move in one access. */
template <typename T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
	T at[N];
};

template <typename T>
DEVICE T
lesser(T a, T b)
{
	return a < b ? a : b;
}

template <typename T>
DEVICE T
greater(T a, T b)
{
	return a > b ? a : b;
}

/* `count` is less than the width of Word. */
template <typename Word>
DEVICE Word
low_bits(Word bits, uint32_t count)
{
	return bits & ~(~Word(0) << count);
}

DEVICE uint32_t
lane()
{
	return thread_index() % HTJ2K_LANES;
}

/* These two are warp operations. */
DEVICE uint32_t
warp_in_cta()
{
	return uniform(thread_index() / HTJ2K_LANES);
}

DEVICE uint32_t
warp_in_grid()
{
	return cta_column() * HTJ2K_CTA_WARPS + warp_in_cta();
}

/* The sum over this lane and all lower ones. */
DEVICE uint32_t
prefix_sum(uint32_t value)
{
	UNROLL
	for (uint32_t distance = 1; distance < HTJ2K_LANES; distance *= 2)
		value = add_from_below(value, distance);
	return value;
}

/* Copies a table to the start of shared memory. The whole CTA must call it. */
template <typename Table>
DEVICE const Table &
share_table(const Table &table)
{
	using Chunk = Vector<uint32_t, 4>;
	const auto *from = reinterpret_cast<const Chunk *>(&table);
	auto *s_to = reinterpret_cast<Chunk *>(shared_memory());

	UNROLL
	for (uint32_t first = 0; first < sizeof(Table) / sizeof(Chunk); first += HTJ2K_CTA_THREADS)
		if (first + thread_index() < sizeof(Table) / sizeof(Chunk))
			s_to[first + thread_index()] = from[first + thread_index()];
	sync_cta();
	return *reinterpret_cast<const Table *>(s_to);
}

/* By an offset in bytes, which saves a step in a chain of look-ups. */
template <typename Entry>
DEVICE uint32_t
look_up(const Entry *s_table, uint32_t offset)
{
	return *reinterpret_cast<const Entry *>(reinterpret_cast<const uint8_t *>(s_table) + offset);
}

DEVICE uint64_t
row_address(const Htj2kPlane &plane, uint32_t y)
{
	return plane.origin + (uint64_t) y * plane.stride;
}
