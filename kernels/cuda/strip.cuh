/* Which strip of which job a warp takes. Strips are numbered job by job, in raster order. */
#pragma once

#include "kernels/cuda/warp.cuh"

struct Strip {
	uint32_t job = 0, index;

	DEVICE explicit Strip(const Htj2kStripLaunch &launch) : index(warp_in_grid())
	{
		const auto *first_strips = global<const uint32_t>(launch.first_strips);
		uint32_t first = 0;

		for (uint32_t end = launch.n_jobs; end - job > 1;) {
			uint32_t middle = (job + end) / 2, start = load_input(first_strips + middle);

			if (start <= index) {
				job = middle;
				first = start;
			}
			else
				end = middle;
		}
		index -= first;
	}
};
