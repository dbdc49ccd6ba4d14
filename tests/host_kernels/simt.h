/* kernels/cuda/simt.cuh for the host. */
#pragma once

#include <cstring>
#include <glib.h>

#include "kernels/cuda/jobs.h"
#include "tests/host_kernels/fibers.h"

#define DEVICE inline
#define UNROLL
#define NO_UNROLL
#define KERNEL(name, resident) static void htj2k_##name

/* The CTA that this thread is running. */
static thread_local struct {
	uint32_t column, row;
	uint8_t *shared;
} running_cta;

inline uint32_t
thread_index()
{
	return fiber_index();
}

inline uint32_t
cta_column()
{
	return running_cta.column;
}

inline uint32_t
cta_row()
{
	return running_cta.row;
}

template <typename T>
T
shuffle(T value, int from_lane)
{
	uint64_t bits = 0;

	memcpy(&bits, &value, sizeof value);

	const uint64_t *all = fiber_exchange(bits);
	if (from_lane >= 0 && from_lane < HTJ2K_LANES)
		memcpy(&value, &all[from_lane], sizeof value);
	return value;
}

template <typename T>
T
shuffle_up(T value, int distance)
{
	return shuffle(value, (int) (thread_index() % HTJ2K_LANES) - distance);
}

template <typename T>
T
shuffle_down(T value, int distance)
{
	return shuffle_up(value, -distance);
}

inline uint32_t
add_from_below(uint32_t value, uint32_t distance)
{
	uint32_t lower = shuffle_up(value, (int) distance);

	return thread_index() % HTJ2K_LANES >= distance ? value + lower : value;
}

inline uint32_t
uniform(uint32_t value)
{
	if (shuffle(value, 0) != value)
		g_error("a value that is declared uniform is not");
	return value;
}

inline bool
any_lane(bool condition)
{
	static const uint64_t none[HTJ2K_LANES] = {};

	return memcmp(fiber_exchange(condition), none, sizeof none) != 0;
}

inline void
sync_warp()
{
	fiber_exchange(0);
}

inline void
sync_cta()
{
	fiber_barrier();
}

inline uint8_t *
shared_memory()
{
	return running_cta.shared;
}

template <typename T>
T *
global(uint64_t address)
{
	return reinterpret_cast<T *>(address);
}

template <typename T>
T
load_input(const T *pointer)
{
	return *pointer;
}

inline int32_t
widen(int16_t narrow)
{
	return narrow;
}

inline uint32_t
pick_bytes(uint32_t low, uint32_t high, uint32_t choices)
{
	uint64_t all = (uint64_t) high << 32 | low;
	uint32_t picked = 0;

	for (int i = 0; i < 4; i++)
		picked |= (uint32_t) (all >> 8 * (choices >> 4 * i & 7) & 0xFF) << 8 * i;
	return picked;
}

inline uint32_t
funnel_right(uint32_t low, uint32_t high, uint32_t shift)
{
	return (uint32_t) (((uint64_t) high << 32 | low) >> shift % 32);
}

inline uint32_t
count_ones(uint32_t bits)
{
	return __builtin_popcount(bits);
}

inline uint32_t
bit_length(uint64_t bits)
{
	return bits ? 64 - __builtin_clzll(bits) : 0;
}
