/* Lets one header serve C, and CUDA on both the host and the device. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define HTJ2K_INLINE static __host__ __device__ __forceinline__
#else
#define HTJ2K_INLINE static inline __attribute__((always_inline))
#endif
