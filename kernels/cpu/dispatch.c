/* Chooses the instruction level at run time. */
#include <glib.h>
#include <stdatomic.h>

#include "kernels/cpu/plain.h"

extern const Htj2kCpuKernels htj2k_kernels_baseline, htj2k_kernels_avx2, htj2k_kernels_avx512;

static const Htj2kCpuKernels plain = { htj2k_plain_decode_blocks,
	{ &htj2k_plain_rows_int16, &htj2k_plain_rows_int32, &htj2k_plain_rows_int64,
		&htj2k_plain_rows_float } };

static const Htj2kCpuKernels *_Atomic chosen;

const char *
htj2k_level_name(Htj2kLevel level)
{
	static const char *const names[HTJ2K_N_LEVELS] = { "plain", "baseline", "avx2", "avx512" };

	return names[level];
}

const Htj2kCpuKernels *
htj2k_cpu_kernels_at(Htj2kLevel level)
{
#ifdef __x86_64__
	bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
		__builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
	bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") &&
		__builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
		__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi") &&
		__builtin_cpu_supports("avx512vbmi2");

	if (level == HTJ2K_LEVEL_AVX512 && avx512)
		return &htj2k_kernels_avx512;
	if (level == HTJ2K_LEVEL_AVX2 && avx2)
		return &htj2k_kernels_avx2;
#endif
	/* The vector kernels read bit streams as little-endian words. */
	if (level == HTJ2K_LEVEL_BASELINE)
		return G_BYTE_ORDER == G_LITTLE_ENDIAN ? &htj2k_kernels_baseline : NULL;
	return level == HTJ2K_LEVEL_PLAIN ? &plain : NULL;
}

static const Htj2kCpuKernels *
choose(void)
{
	const char *cap = g_getenv("VIPS_HTJ2K_SIMD");
	const Htj2kCpuKernels *best = &plain;

	for (int level = 0; level < HTJ2K_N_LEVELS; level++) {
		const Htj2kCpuKernels *kernels = htj2k_cpu_kernels_at(level);

		best = kernels ? kernels : best;
		if (cap && g_ascii_strcasecmp(cap, htj2k_level_name(level)) == 0)
			break;
	}
	return best;
}

const Htj2kCpuKernels *
htj2k_cpu_kernels(void)
{
	const Htj2kCpuKernels *kernels = chosen;

	if (!kernels)
		chosen = kernels = choose();
	return kernels;
}

void
htj2k_cpu_kernels_force(const Htj2kCpuKernels *kernels)
{
	chosen = kernels;
}
