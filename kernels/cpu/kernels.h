/* The CPU engine's kernels. There is one table of them for each instruction level, and every table
 * gives the same results as the plain one, which is the reference.
 */
#pragma once

#include "kernels/arithmetic.h"
#include "kernels/plan.h"
#include "kernels/status.h"

/* The most blocks that one call decodes. More make fuller vectors. */
#define HTJ2K_BATCH_BLOCKS 96

/* The scratch memory of decode_blocks, aligned to 64. Little of it is touched for usual blocks. */
#define HTJ2K_BLOCK_SCRATCH_BYTES ((size_t) 512 << 10)

/* Unless they say otherwise, kernels may read and write this many bytes beyond a row of values. */
#define HTJ2K_ROW_SLACK 128

#define HTJ2K_PACKED_COMPONENTS 4

/* A block's coefficients are stored as signed integers: whole steps in a reversible band, half
 * steps in an irreversible one. This is their size.
 */
static inline int
htj2k_stored_bytes(const Htj2kBand *band)
{
	if (band->planes + (band->kind == HTJ2K_KIND_FLOAT) <= 15)
		return 2;
	return band->planes <= 30 ? 4 : 8;
}

static inline int
htj2k_kind_bytes(Htj2kKind kind)
{
	if (kind == HTJ2K_KIND_INT16)
		return 2;
	return kind == HTJ2K_KIND_INT64 ? 8 : 4;
}

static inline int
htj2k_lifting_steps(Htj2kKind kind)
{
	return kind == HTJ2K_KIND_FLOAT ? 4 : 2;
}

typedef struct {
	const Htj2kBlock *block;
	const Htj2kBand *band;
	const uint8_t *bytes; /* Nothing beyond the block's length is read */
	uint8_t *to; /* Nothing outside the block is written */
	size_t stride; /* In bytes */
	Htj2kStatus status;
} Htj2kBlockJob;

/* Components of one kind that lie side by side in a pixel. */
typedef struct {
	int n_components;
	bool transformed; /* The first three */
	Htj2kRange ranges[HTJ2K_PACKED_COMPONENTS];
	Htj2kPacking packing;
	unsigned halved; /* A bit for each row, not transformed, that has one sample to two pixels */
} Htj2kPixelFormat;

/* Some columns of a band's stored coefficients, and their place in a row of values. */
typedef struct {
	const uint8_t *first_row;
	uint32_t stride; /* In bytes */
	uint32_t start, count;
} Htj2kSpan;

/* Operations on rows of one kind. */
typedef struct {
	/* Converts row `y` of each span, and neither reads nor writes anything else. */
	void (*load)(void *to, const Htj2kSpan *spans, size_t n_spans, size_t y, const Htj2kBand *band);

	/* The same for the first rows of one span. Those of `to` are `pitch` bytes apart. */
	void (*load_rows)(
		void *to, size_t pitch, const Htj2kSpan *span, size_t n_rows, const Htj2kBand *band);

	/* Synthesises a row in which low[k] is sample 2k and high[k] is sample 2k + 1. With n lifting
	 * steps, to[i] becomes sample i + 1 - n; it is valid from i = 2n - 1 up to 2 * pairs. This and
	 * lift_both_ways may read one value before a row of high-pass samples.
	 */
	void (*lift_across)(void *to, const void *low, const void *high, size_t pairs);

	/* One vertical lifting step, numbered from 0. */
	void (*lift_down)(void *row, const void *before, const void *after, size_t count, int step);

	/* Synthesises rows[n] and rows[n + 1] across from a row of each subband, in the order of
	 * Htj2kOrientation. Then does all n steps down: step s changes rows[n - s]. The last two
	 * subbands may be NULL together, for zeros.
	 */
	void (*lift_both_ways)(void *const *rows, const void *const *subbands, size_t pairs);

	/* Undoes the colour transform, and writes `count` pixels and nothing more. The next call is
	 * likely to write `stride` bytes further on.
	 */
	void (*pack)(uint8_t *to, size_t stride, const void *const *rows, size_t count,
		const Htj2kPixelFormat *format);
} Htj2kRowKernels;

typedef struct {
	/* Decodes up to HTJ2K_BATCH_BLOCKS HT blocks, and sets the status of each. */
	void (*decode_blocks)(Htj2kBlockJob *jobs, int n_jobs, void *scratch);

	const Htj2kRowKernels *rows[HTJ2K_KIND_FLOAT + 1];
} Htj2kCpuKernels;

typedef enum {
	HTJ2K_LEVEL_PLAIN,
	HTJ2K_LEVEL_BASELINE,
	HTJ2K_LEVEL_AVX2,
	HTJ2K_LEVEL_AVX512,
	HTJ2K_N_LEVELS,
} Htj2kLevel;

/* As VIPS_HTJ2K_SIMD spells it. */
const char *htj2k_level_name(Htj2kLevel level);

/* NULL if this build or this processor lacks the level. */
const Htj2kCpuKernels *htj2k_cpu_kernels_at(Htj2kLevel level);

/* The best that the processor has and VIPS_HTJ2K_SIMD allows. */
const Htj2kCpuKernels *htj2k_cpu_kernels(void);

/* For tests and benchmarks: makes htj2k_cpu_kernels() return these, or with NULL choose again. */
void htj2k_cpu_kernels_force(const Htj2kCpuKernels *kernels);

/* Stores a job's width * height signed half steps, or zeros if `half_steps` is NULL. */
void htj2k_block_store(const Htj2kBlockJob *job, const int64_t *half_steps);
