/* A code block as the kernels see it: its job, and the parts of its workspace. */
#pragma once

#include "kernels/cuda/warp.cuh"
#include "kernels/status.h"

/* The records of a run, a word to each pair of quads. */
using RunRecords = Vector<uint32_t, HTJ2K_RUN_QUADS / 2>;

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

	DEVICE uint32_t *
	mel_symbols() const
	{
		return part<uint32_t>(sizeof(Htj2kBlockHeader));
	}

	/* The quads' records, taken one, two or a run at a time. */
	template <typename T>
	DEVICE T *
	records() const
	{
		return part<T>(htj2k_workspace_records_offset(width, height));
	}

	template <typename T>
	DEVICE T *
	groups() const
	{
		return part<T>(htj2k_workspace_groups_offset(width, height));
	}

	/* The stream that follows `streams` others, which came from `bytes` bytes. */
	DEVICE uint32_t *
	stream(uint32_t streams, uint32_t bytes) const
	{
		return part<uint32_t>(htj2k_workspace_streams_offset(width, height, passes > 1) +
			streams * HTJ2K_STREAM_SLACK + bytes / HTJ2K_STREAM_ALIGNMENT * HTJ2K_STREAM_ALIGNMENT);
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
