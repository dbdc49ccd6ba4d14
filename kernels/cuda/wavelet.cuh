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

	/* Nothing further out can reach a sample that is wanted. The parity says which band. */
	at = lesser(at, last + 2 * HTJ2K_LANE_COLUMNS + ((at ^ last) & 1));
	while (first < last && (at < first || at > last))
		at = at < first ? 2 * first - at : 2 * last - at;
	return (uint32_t) (first < last ? at : first) / 2;
}

/* A lane's part of a strip. Only with `Thin` may the support be one sample across or down. */
template <typename T, int Components, bool Thin> struct Synthesis {
	/* A pair of rows of each component, interleaved. */
	using Rows = Row<T>[2][Components];

	/* A pair of rows of one component as loaded, with the high-pass bands stored as HighPass. */
	template <typename HighPass> struct LoadedRows {
		Value<T> low[HTJ2K_LANE_COLUMNS / 2];
		Value<HighPass> high[3][HTJ2K_LANE_COLUMNS / 2];
	};

	const Htj2kLevelJob *jobs;
	Htj2kBox support, area;
	bool one_column, one_row;
	int32_t x, top, bottom, delay;

	/* Indices in the bands: of this lane's columns, and of the pair of rows numbered as it is. */
	uint32_t columns[HTJ2K_LANE_COLUMNS], even_row, odd_row;

	DEVICE explicit Synthesis(const Htj2kStripLaunch &launch)
	{
		Strip strip(launch);

		jobs = global<const Htj2kLevelJob>(launch.jobs) + (size_t) strip.job * Components;
		support = jobs->support;
		area = jobs->area;
		one_column = Thin && support.x1 - support.x0 == 1;
		one_row = Thin && support.y1 - support.y0 == 1;
		delay = one_row ? 0 : 2 * ColumnLifter<T>::DELAY;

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
		even_row = band_index(top - delay + 2 * (int32_t) lane(), support.y0, support.y1);
		odd_row = band_index(top - delay + 2 * (int32_t) lane() + 1, support.y0, support.y1);
	}

	template <typename Stored>
	DEVICE void
	load_band(Value<Stored> *values, Htj2kPlane band, uint32_t band_y, int parity) const
	{
		const auto *row = global<const Stored>(row_address(band, band_y));

		UNROLL
		for (int i = parity; i < HTJ2K_LANE_COLUMNS; i += 2)
			values[i / 2] =
				as_value<Stored>(Thin && !band.stride ? 0 : load_input(row + columns[i]));
	}

	template <typename HighPass>
	DEVICE void
	load(LoadedRows<HighPass> &rows, const Htj2kLevelJob &job, uint32_t even, uint32_t odd) const
	{
		load_band<T>(rows.low, job.bands[HTJ2K_LL], even, 0);
		UNROLL
		for (int band = HTJ2K_HL; band <= HTJ2K_HH; band++)
			load_band<HighPass>(
				rows.high[band - 1], job.bands[band], band / 2 ? odd : even, band % 2);
	}

	template <typename HighPass>
	static DEVICE Row<T>
	interleave(const LoadedRows<HighPass> &rows, const Htj2kLevelJob &job, int parity)
	{
		Row<T> row;

		UNROLL
		for (int i = 0; i < HTJ2K_LANE_COLUMNS; i++) {
			int band = 2 * parity + i % 2, column = i / 2;

			if (band == HTJ2K_LL)
				row.at[i] = rows.low[column];
			else if constexpr (std::is_same_v<HighPass, T>)
				row.at[i] = rows.high[band - 1][column];
			else
				row.at[i] =
					HTJ2K_DEQUANTISE((float) rows.high[band - 1][column], job.bands[band].step);
		}
		return row;
	}

	DEVICE void
	filter(Row<T> &even, Row<T> &odd, ColumnLifter<T> &lifter) const
	{
		if (one_column) {
			even.at[1] = lone_odd(even.at[1]);
			odd.at[1] = lone_odd(odd.at[1]);
		}
		else {
			lift_row<T>(even);
			lift_row<T>(odd);
		}
		if (one_row) {
			UNROLL
			for (Value<T> &sample : odd.at)
				sample = lone_odd(sample);
		}
		else
			lifter.advance(even, odd);
	}

	/* Rows are loaded a turn ahead, so that the arithmetic hides the wait. */
	template <typename HighPass, typename Write>
	DEVICE void
	run_on(Write write) const
	{
		bool writes = lane() > 0 && lane() < HTJ2K_LANES - 1 && x < area.x1;
		ColumnLifter<T> lifters[Components];
		LoadedRows<HighPass> ahead[Components];
		uint32_t even = shuffle(even_row, 0), odd = shuffle(odd_row, 0);

		UNROLL
		for (int c = 0; c < Components; c++)
			load(ahead[c], jobs[c], even, odd);
		NO_UNROLL
		for (int32_t y = top - 2 * delay, pair = 1; y < bottom; y += 2, pair++) {
			Rows rows = {};

			even = shuffle(even_row, pair % HTJ2K_LANES);
			odd = shuffle(odd_row, pair % HTJ2K_LANES);
			UNROLL
			for (int c = 0; c < Components; c++) {
				rows[0][c] = interleave(ahead[c], jobs[c], 0);
				rows[1][c] = interleave(ahead[c], jobs[c], 1);
				load(ahead[c], jobs[c], even, odd);
				filter(rows[0][c], rows[1][c], lifters[c]);
			}
			UNROLL
			for (int i = 0; i < 2; i++)
				if (writes && y + i >= greater(top, area.y0) && y + i < bottom)
					write(rows[i], (uint32_t) (y + i));
		}
	}

	/* Gives `write` each finished row of the components that has a column in this lane. */
	template <typename Write>
	DEVICE void
	run(Write write) const
	{
		if constexpr (std::is_same_v<T, float>)
			if (jobs->half_steps)
				return run_on<int16_t>(write);
		run_on<T>(write);
	}
};

template <typename T>
DEVICE void
synthesise_level(const Htj2kStripLaunch &launch)
{
	if (warp_in_grid() >= launch.n_strips)
		return;

	Synthesis<T, 1, true> synthesis(launch);
	Htj2kPlane output = synthesis.jobs->output;
	synthesis.run([&](const Row<T>(&rows)[1], uint32_t y) {
		const Value<T> *at = rows[0].at;

		*global<Vector<T, HTJ2K_LANE_COLUMNS>>(row_address(output, y) +
			synthesis.x * sizeof(T)) = { { (T) at[0], (T) at[1], (T) at[2], (T) at[3] } };
	});
}

template <typename T, int Components>
DEVICE void
synthesise_pixels(const Htj2kStripLaunch &launch)
{
	if (warp_in_grid() >= launch.n_strips)
		return;

	Synthesis<T, Components, false> synthesis(launch);
	Htj2kSampleFormat format = synthesis.jobs->format;
	Htj2kPlane output = synthesis.jobs->output;
	int32_t first = synthesis.area.x0 - synthesis.x, end = synthesis.area.x1 - synthesis.x;
	Htj2kRange range = htj2k_range(format.depth, format.is_signed);

	output.origin += (uint64_t) synthesis.x * Components * format.sample_bytes;
	synthesis.run([&](Row<T>(&rows)[Components], uint32_t y) {
		uint32_t samples[HTJ2K_LANE_COLUMNS * Components];

		if constexpr (Components >= 3)
			if (format.transformed) {
				UNROLL
				for (int i = 0; i < HTJ2K_LANE_COLUMNS; i++)
					undo_colour<T>(rows[0].at[i], rows[1].at[i], rows[2].at[i]);
			}
		UNROLL
		for (int i = 0; i < HTJ2K_LANE_COLUMNS * Components; i++)
			samples[i] = to_sample(rows[i % Components].at[i / Components], range, format.shift);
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
LEVEL_KERNEL(float, float, 6)
PIXELS_KERNEL(int16, int16_t, 1, 8)
PIXELS_KERNEL(int16, int16_t, 3, 4)
PIXELS_KERNEL(int16, int16_t, 4, 3)
PIXELS_KERNEL(int32, int32_t, 1, 8)
PIXELS_KERNEL(int32, int32_t, 3, 4)
PIXELS_KERNEL(int32, int32_t, 4, 3)
PIXELS_KERNEL(float, float, 1, 6)
PIXELS_KERNEL(float, float, 3, 3)
PIXELS_KERNEL(float, float, 4, 2)
