/* One level of synthesis, a warp to a strip. A level kernel writes the next level's LL band. A
 * pixels kernel does the last level of all of a tile's components, and writes finished pixels.
 */
#pragma once

#include "kernels/cuda/lifting.cuh"
#include "kernels/cuda/strip.cuh"

/* The place in its band of the coefficient at `at`, mirrored into the span from `first` to `end`.
 * Lifting keeps a mirrored signal mirrored, so the edges need no other care.
 */
DEVICE uint32_t
band_index(int32_t at, int32_t first, int32_t end)
{
	int32_t last = end - 1;

	/* Nothing further out can reach a sample that is wanted. */
	at = lesser(at, last + 2 * HTJ2K_LANE_COLUMNS);
	while (first < last && (at < first || at > last))
		at = at < first ? 2 * first - at : 2 * last - at;
	return (uint32_t) (first < last ? at : first) / 2;
}

/* A lane's part of a strip. Only with `Thin` may the support be one sample across or down. */
template <typename T, int Components, bool Thin> struct Synthesis {
	using Rows = Row<T>[2][Components];

	const Htj2kLevelJob *jobs;
	Htj2kBox support, area;
	bool half_steps;
	int32_t x, top, bottom;
	uint32_t columns[HTJ2K_LANE_COLUMNS];

	DEVICE explicit Synthesis(const Htj2kStripLaunch &launch)
	{
		Strip strip(launch);

		jobs = global<const Htj2kLevelJob>(launch.jobs) + (size_t) strip.job * Components;
		support = jobs->support;
		area = jobs->area;
		half_steps = jobs->half_steps;

		int32_t left = area.x0 & ~1;
		uint32_t across = htj2k_count_units(area.x1 - left, HTJ2K_LEVEL_STRIP_COLUMNS);
		x = left - HTJ2K_LANE_COLUMNS +
			(int32_t) (strip.index % across * HTJ2K_LEVEL_STRIP_COLUMNS +
				lane() * HTJ2K_LANE_COLUMNS);
		top = (area.y0 & ~1) + (int32_t) (strip.index / across * launch.strip_rows);
		bottom = lesser(top + (int32_t) launch.strip_rows, area.y1);
		UNROLL
		for (int i = 0; i < HTJ2K_LANE_COLUMNS; i++)
			columns[i] = band_index(x + i, support.x0, support.x1);
	}

	template <typename Stored>
	DEVICE void
	load_band(Row<T> &row, const Htj2kPlane &band, uint32_t band_y, int parity) const
	{
		const auto *from = global<const Stored>(row_address(band, band_y));

		UNROLL
		for (int i = parity; i < HTJ2K_LANE_COLUMNS; i += 2) {
			Stored value = Thin && !band.stride ? 0 : load_input(from + columns[i]);

			if constexpr (std::is_same_v<Stored, T>)
				row.at[i] = value;
			else
				row.at[i] = HTJ2K_DEQUANTISE((float) (int32_t) value, band.step);
		}
	}

	/* The pair of rows from `y`, interleaved. */
	template <typename HighPass>
	DEVICE void
	load(Rows &rows, int32_t y) const
	{
		uint32_t even = band_index(y, support.y0, support.y1);
		uint32_t odd = band_index(y + 1, support.y0, support.y1);

		UNROLL
		for (int c = 0; c < Components; c++) {
			load_band<T>(rows[0][c], jobs[c].bands[HTJ2K_LL], even, 0);
			load_band<HighPass>(rows[0][c], jobs[c].bands[HTJ2K_HL], even, 1);
			load_band<HighPass>(rows[1][c], jobs[c].bands[HTJ2K_LH], odd, 0);
			load_band<HighPass>(rows[1][c], jobs[c].bands[HTJ2K_HH], odd, 1);
		}
	}

	DEVICE void
	filter_row(Row<T> &row) const
	{
		if (Thin && support.x1 - support.x0 == 1)
			row.at[1] = lone_odd(row.at[1]);
		else
			lift_row(row);
	}

	/* Gives `write` each finished row of the components that has a column in this lane. */
	template <typename Write>
	DEVICE void
	run(Write write) const
	{
		bool one_row = Thin && support.y1 - support.y0 == 1;
		bool writes = lane() > 0 && lane() < HTJ2K_LANES - 1 && x < area.x1;
		int32_t delay = one_row ? 0 : 2 * ColumnLifter<T>::DELAY;
		ColumnLifter<T> lifters[Components];

		NO_UNROLL
		for (int32_t y = top - 2 * delay; y < bottom; y += 2) {
			Rows rows;

			if (std::is_same_v<T, float> && half_steps)
				load<std::conditional_t<std::is_same_v<T, float>, int16_t, T>>(rows, y + delay);
			else
				load<T>(rows, y + delay);
			UNROLL
			for (int c = 0; c < Components; c++) {
				filter_row(rows[0][c]);
				filter_row(rows[1][c]);
				if (!one_row)
					lifters[c].advance(rows[0][c], rows[1][c]);
				else {
					UNROLL
					for (T &sample : rows[1][c].at)
						sample = lone_odd(sample);
				}
			}
			UNROLL
			for (int i = 0; i < 2; i++)
				if (writes && y + i >= greater(top, area.y0) && y + i < bottom)
					write(rows[i], (uint32_t) (y + i));
		}
	}
};

template <typename T>
DEVICE void
synthesise_level(const Htj2kStripLaunch &launch)
{
	if (strip_of_warp(launch) >= launch.end_strip)
		return;

	Synthesis<T, 1, true> synthesis(launch);
	Htj2kPlane output = synthesis.jobs->output;
	synthesis.run([&](const Row<T>(&rows)[1], uint32_t y) {
		*global<Row<T>>(row_address(output, y) + synthesis.x * sizeof(T)) = rows[0];
	});
}

template <typename T, int Components>
DEVICE void
synthesise_pixels(const Htj2kStripLaunch &launch)
{
	if (strip_of_warp(launch) >= launch.end_strip)
		return;

	Synthesis<T, Components, false> synthesis(launch);
	Htj2kSampleFormat format = synthesis.jobs->format;
	Htj2kPlane output = synthesis.jobs->output;
	int32_t first = synthesis.area.x0 - synthesis.x, end = synthesis.area.x1 - synthesis.x;
	Htj2kRange ranges[Components];

	output.origin += (uint64_t) synthesis.x * Components * format.sample_bytes;
	UNROLL
	for (int c = 0; c < Components; c++)
		ranges[c] = htj2k_range(synthesis.jobs[c].format.depth, synthesis.jobs[c].format.is_signed);

	synthesis.run([&](Row<T>(&rows)[Components], uint32_t y) {
		uint32_t samples[HTJ2K_LANE_COLUMNS * Components];

		UNROLL
		for (int i = 0; i < HTJ2K_LANE_COLUMNS; i++) {
			if constexpr (Components >= 3)
				if (format.transformed)
					undo_colour(rows[0].at[i], rows[1].at[i], rows[2].at[i]);
			UNROLL
			for (int c = 0; c < Components; c++)
				samples[i * Components + c] = to_sample(rows[c].at[i], ranges[c], format.shift);
		}
		if (format.sample_bytes == 1)
			store_pixels<uint8_t, Components>(row_address(output, y), samples, first, end);
		else
			store_pixels<uint16_t, Components>(row_address(output, y), samples, first, end);
	});
}

#define LEVEL_KERNEL(name, T, resident) \
	KERNEL(level_##name, resident)(Htj2kStripLaunch launch) \
	{ \
		synthesise_level<T>(launch); \
	}

#define PIXELS_KERNEL(name, T, components, resident) \
	KERNEL(pixels_##name##_##components, resident)(Htj2kStripLaunch launch) \
	{ \
		synthesise_pixels<T, components>(launch); \
	}

LEVEL_KERNEL(int16, int16_t, 8)
LEVEL_KERNEL(int32, int32_t, 8)
LEVEL_KERNEL(int64, int64_t, 4)
LEVEL_KERNEL(float, float, 8)
PIXELS_KERNEL(int16, int16_t, 1, 8)
PIXELS_KERNEL(int16, int16_t, 3, 4)
PIXELS_KERNEL(int16, int16_t, 4, 4)
PIXELS_KERNEL(int32, int32_t, 1, 8)
PIXELS_KERNEL(int32, int32_t, 3, 4)
PIXELS_KERNEL(int32, int32_t, 4, 4)
PIXELS_KERNEL(float, float, 1, 7)
PIXELS_KERNEL(float, float, 3, 4)
PIXELS_KERNEL(float, float, 4, 3)
