/* All that the kernels ask of CUDA. The tests supply the same for the host. Warp operations need
 * all 32 lanes.
 */
#pragma once

#include "kernels/cuda/jobs.h"

#define DEVICE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

/* Turing holds fewer threads than any later multiprocessor. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#define MAX_RESIDENT 8
#else
#define MAX_RESIDENT 12
#endif

/* `resident` CTAs must fit a multiprocessor, which caps the registers. */
#define KERNEL(name, resident) \
	extern "C" __global__ void __launch_bounds__( \
		HTJ2K_CTA_THREADS, (resident) < MAX_RESIDENT ? (resident) : MAX_RESIDENT) htj2k_##name

constexpr uint32_t ALL_LANES = 0xFFFFFFFF;

DEVICE uint32_t
thread_index()
{
	return threadIdx.x;
}

DEVICE uint32_t
cta_column()
{
	return blockIdx.x;
}

DEVICE uint32_t
cta_row()
{
	return blockIdx.y;
}

template <typename T>
DEVICE T
shuffle(T value, int from_lane)
{
	return __shfl_sync(ALL_LANES, value, from_lane);
}

/* From a lower lane; the lowest keep their own. */
template <typename T>
DEVICE T
shuffle_up(T value, int distance)
{
	return __shfl_up_sync(ALL_LANES, value, distance);
}

template <typename T>
DEVICE T
shuffle_down(T value, int distance)
{
	return __shfl_down_sync(ALL_LANES, value, distance);
}

/* Adds the value of a lower lane, in those lanes that have one so far below. */
DEVICE uint32_t
add_from_below(uint32_t value, uint32_t distance)
{
	asm volatile("{ .reg .b32 lower; .reg .pred exists;"
				 "shfl.sync.up.b32 lower|exists, %0, %1, 0, 0xFFFFFFFF;"
				 "@exists add.u32 %0, %0, lower; }"
				 : "+r"(value)
				 : "r"(distance));
	return value;
}

/* Tells the compiler that all lanes have the same value, so that no branch on it splits them. */
DEVICE uint32_t
uniform(uint32_t value)
{
	return shuffle(value, 0);
}

DEVICE bool
any_lane(bool condition)
{
	return __any_sync(ALL_LANES, condition);
}

DEVICE void
sync_warp()
{
	__syncwarp();
}

DEVICE void
sync_cta()
{
	__syncthreads();
}

DEVICE uint8_t *
shared_memory()
{
	extern __shared__ __align__(16) uint8_t s_bytes[];

	return s_bytes;
}

template <typename T>
DEVICE T *
global(uint64_t address)
{
	return static_cast<T *>(__cvta_global_to_generic(address));
}

/* Loads what no thread of this launch writes, so that the load may move ahead of stores. */
template <typename T>
DEVICE T
load_input(const T *pointer)
{
	return __ldg(pointer);
}

/* Keeps the compiler from narrowing the arithmetic on a value to 16 bits, which is slower. */
DEVICE int32_t
widen(int16_t narrow)
{
	int32_t value = narrow;

	asm("" : "+r"(value));
	return value;
}

/* Each hexadecimal digit of `choices` picks one of the eight bytes of high:low. */
DEVICE uint32_t
pick_bytes(uint32_t low, uint32_t high, uint32_t choices)
{
	return __byte_perm(low, high, choices);
}

/* The low word of high:low >> (shift mod 32). */
DEVICE uint32_t
funnel_right(uint32_t low, uint32_t high, uint32_t shift)
{
	return __funnelshift_r(low, high, shift);
}

DEVICE uint32_t
count_ones(uint32_t bits)
{
	return __popc(bits);
}

DEVICE uint32_t
bit_length(uint32_t bits)
{
	uint32_t highest;

	asm("bfind.u32 %0, %1;" : "=r"(highest) : "r"(bits));
	return highest + 1;
}

DEVICE uint32_t
bit_length(uint64_t bits)
{
	return 64 - __clzll(bits);
}
