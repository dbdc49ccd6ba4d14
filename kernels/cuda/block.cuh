/* A code block as the kernels see it: its job, and the parts of its workspace. */
#pragma once

#include "kernels/cuda/warp.cuh"
#include "kernels/status.h"

struct Block : Htj2kBlockJob {
	Htj2kBandJob band_job;

	DEVICE
	Block(const Htj2kBlockLaunch &launch, uint32_t index)
		: Htj2kBlockJob(global<const Htj2kBlockJob>(launch.blocks)[index]),
		  band_job(global<const Htj2kBandJob>(launch.bands)[band])
	{
	}

	template <typename T>
	DEVICE const T *
	input() const
	{
		return global<const T>(band_job.data + data);
	}

	template <typename T>
	DEVICE T *
	part(uint32_t offset) const
	{
		return global<T>(band_job.workspace + (uint64_t) workspace * HTJ2K_WORKSPACE_UNIT + offset);
	}

	DEVICE Htj2kBlockHeader &
	header() const
	{
		return *part<Htj2kBlockHeader>(0);
	}

	/* The quads' records, taken one, two or a run at a time. */
	template <typename T>
	DEVICE T *
	records() const
	{
		return part<T>(HTJ2K_WORKSPACE_UNIT);
	}

	DEVICE Htj2kRefinedGroup *
	groups() const
	{
		return part<Htj2kRefinedGroup>(htj2k_workspace_groups_offset(width, height));
	}

	/* The stream that follows `streams` others, which came from `bytes` bytes. */
	DEVICE uint32_t *
	stream(uint32_t streams, uint32_t bytes) const
	{
		return part<uint32_t>(htj2k_workspace_streams_offset(width, height, passes > 1) +
			streams * HTJ2K_STREAM_SLACK + (bytes & ~3U));
	}

	DEVICE uint32_t *
	magsgn_stream() const
	{
		return stream(0, 0);
	}

	DEVICE uint32_t *
	vlc_stream(uint32_t pcup) const
	{
		return stream(1, pcup);
	}

	DEVICE uint32_t *
	sigprop_stream() const
	{
		return stream(2, cleanup_length);
	}

	DEVICE uint32_t *
	magref_stream() const
	{
		return stream(3, cleanup_length + refinement_length);
	}
};

/* In a launch that gives each block a thread: this thread's, or n_blocks or more if it has none. */
DEVICE uint32_t
block_of_thread(const Htj2kBlockLaunch &launch)
{
	uint32_t first = warp_in_grid() * launch.blocks_per_warp;

	return lane() < launch.blocks_per_warp ? first + lane() : launch.n_blocks;
}

/* One thread's reader of an unstuffed stream. It loads a word before that is needed, which keeps
 * memory out of the chain of dependent steps. Its last word, all padding, repeats for ever.
 */
struct BitReader {
	const uint32_t *words;
	uint32_t last, position;
	uint32_t low, high, ahead;

	/* `start` is under 32. */
	DEVICE
	BitReader(const uint32_t *stream, uint32_t n_bits, uint32_t start)
		: words(stream), last(n_bits / 32 + 1), position(start), low(word(0)), high(word(1)),
		  ahead(word(2))
	{
	}

	DEVICE uint32_t
	word(uint32_t index) const
	{
		return load_input(words + lesser(index, last));
	}

	DEVICE uint32_t
	peek() const
	{
		return funnel_right(low, high, position);
	}

	/* At most 32 bits. */
	DEVICE void
	skip(uint32_t count)
	{
		uint32_t before = position;

		position += count;
		if ((before ^ position) & 32) {
			low = high;
			high = ahead;
			ahead = word(position / 32 + 2);
		}
	}
};
