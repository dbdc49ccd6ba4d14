/* The plain kernels, for the dispatcher and for what the vector kernels leave to them. */
#pragma once

#include "kernels/cpu/kernels.h"

#define HTJ2K_BLOCK_SAMPLES 4096
#define HTJ2K_BLOCK_SIDE 1024
#define HTJ2K_LARGEST_SCUP 4079

extern const Htj2kRowKernels htj2k_plain_rows_int16, htj2k_plain_rows_int32, htj2k_plain_rows_int64,
	htj2k_plain_rows_float;

void htj2k_plain_decode_blocks(Htj2kBlockJob *jobs, int n_jobs, void *scratch);

/* Scup, or 0 if it is invalid. */
static inline int
htj2k_suffix_length(const Htj2kBlockJob *job)
{
	int lcup = job->block->cleanup_length;
	int scup = job->bytes[lcup - 1] << 4 | (job->bytes[lcup - 2] & 15);

	return scup < 2 || scup > lcup || scup > HTJ2K_LARGEST_SCUP ? 0 : scup;
}

/* The bit-plane p of the cleanup pass. */
static inline int
htj2k_cleanup_plane(const Htj2kBlockJob *job)
{
	return job->band->planes - 1 - job->block->skipped;
}

/* Signs are random, so a branch on one would be mispredicted half the time. */
static inline int64_t
htj2k_negate_if(bool negative, int64_t value)
{
	return (value ^ -(int64_t) negative) + negative;
}

/* Gives each sample its signed mu, row after row. */
Htj2kStatus htj2k_plain_cleanup(const Htj2kBlockJob *job, int64_t *mu);

/* Applies SigProp and MagRef: a sample that is refined becomes signed 2 mu + b, and is marked in
 * `refined`, which starts zeroed.
 */
void htj2k_plain_refine(const Htj2kBlockJob *job, int64_t *values, bool *refined);
