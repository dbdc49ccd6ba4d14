/* Packing for the tiles that no pixels kernel fits, one component at a time: subsampling, mixed
 * kinds, no wavelet levels, any number of components and any size of sample.
 */
#pragma once

#include "kernels/cuda/samples.cuh"
#include "kernels/cuda/strip.cuh"

/* The sample that a pixel shows, on one axis. */
DEVICE uint32_t
sample_index(uint32_t pixel, uint32_t phase, uint32_t repeat, int32_t first, int32_t end)
{
	auto index = (int32_t) ((pixel + phase) / repeat);

	return (uint32_t) (lesser(greater(index, first), end - 1) - first);
}

template <typename T>
DEVICE Value<T>
load_value(const Htj2kPlane &plane, uint32_t x, uint32_t y)
{
	return load_input(global<const T>(row_address(plane, y)) + x);
}

template <typename T>
DEVICE void
pack_column(const Htj2kPackJob *own, uint32_t x, uint32_t top, uint32_t bottom)
{
	Htj2kPackJob job = *own;
	const Htj2kPackJob *colour = own - job.channel;
	Htj2kRange range = htj2k_range(job.format.depth, job.format.is_signed);
	uint32_t column = sample_index(x, job.phase_x, job.repeat_x, job.samples.x0, job.samples.x1);

	for (uint32_t y = top; y < bottom; y++) {
		uint32_t row = sample_index(y, job.phase_y, job.repeat_y, job.samples.y0, job.samples.y1);
		uint64_t address = row_address(job.output, y) + (uint64_t) x * job.pixel_bytes;
		Value<T> value = load_value<T>(colour[0].input, column, row);

		if (job.format.transformed) {
			Value<T> second = load_value<T>(colour[1].input, column, row);
			Value<T> third = load_value<T>(colour[2].input, column, row);

			undo_colour<T>(value, second, third);
			value = job.channel == 0 ? value : job.channel == 1 ? second : third;
		}

		uint32_t sample = to_sample(value, range, job.format.shift);
		if (job.format.sample_bytes == 1)
			*global<uint8_t>(address) = (uint8_t) sample;
		else if (job.format.sample_bytes == 2)
			*global<uint16_t>(address) = (uint16_t) sample;
		else
			*global<uint32_t>(address) = sample;
	}
}

KERNEL(pack, 8)(Htj2kStripLaunch launch)
{
	if (warp_in_grid() >= launch.n_strips)
		return;

	Strip strip(launch);
	const Htj2kPackJob *job = global<const Htj2kPackJob>(launch.jobs) + strip.job;
	uint32_t across = htj2k_count_units(job->width, HTJ2K_PACK_STRIP_COLUMNS);
	uint32_t x = strip.index % across * HTJ2K_PACK_STRIP_COLUMNS + lane();
	uint32_t top = strip.index / across * launch.strip_rows;
	uint32_t bottom = lesser(top + launch.strip_rows, job->height);
	if (x >= job->width)
		return;

	if (job->kind == HTJ2K_KIND_INT16)
		pack_column<int16_t>(job, x, top, bottom);
	else if (job->kind == HTJ2K_KIND_INT32)
		pack_column<int32_t>(job, x, top, bottom);
	else if (job->kind == HTJ2K_KIND_INT64)
		pack_column<int64_t>(job, x, top, bottom);
	else
		pack_column<float>(job, x, top, bottom);
}
