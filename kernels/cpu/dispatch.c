/* Chooses the instruction level at run time. */
#include <glib.h>
#include <stdatomic.h>

#include "kernels/cpu/plain.h"

static const Htj2kCpuKernels plain = { "plain", htj2k_plain_decode_blocks,
	{ &htj2k_plain_rows_int16, &htj2k_plain_rows_int32, &htj2k_plain_rows_int64,
		&htj2k_plain_rows_float } };

static const Htj2kCpuKernels *_Atomic chosen;

const Htj2kCpuKernels *
htj2k_cpu_kernels_at(Htj2kLevel level)
{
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
		if (cap && g_ascii_strcasecmp(cap, best->name) == 0)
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
