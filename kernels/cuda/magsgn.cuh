/* MagSgn and reconstruction, a warp to a block and a lane to a quad. Within a row of quads every
 * field's length is known, so their positions are a prefix sum.
 */
#pragma once

#include "kernels/cuda/coefficients.cuh"

template <typename Word> struct Quad {
	Word magnitudes[4]; /* mu at first, then half steps */
	uint32_t signs[4]; /* Bit 0 is set if negative */
};

/* What the earlier kernels left for a quad. */
struct QuadInput {
	uint32_t record;
	Vector<uint32_t, 2> group; /* An Htj2kRefinedGroup */
};

/* The bits from `position` on. */
template <typename Word>
DEVICE Word
bits_at(const uint32_t *words, uint32_t position)
{
	const uint32_t *from = words + position / 32;
	uint32_t second = load_input(from + 1);
	Word bits = funnel_right(load_input(from), second, position);

	if constexpr (sizeof(Word) == 8)
		bits |= (Word) funnel_right(second, load_input(from + 2), position) << 32;
	return bits;
}

/* The four bits of a pattern, a byte to each sample. */
DEVICE uint32_t
spread_samples(uint32_t pattern)
{
	return (pattern & 15) * 0x00204081 & 0x01010101;
}

DEVICE uint32_t
of_sample(uint32_t bytes, uint32_t sample)
{
	return pick_bytes(bytes, 0, 0x4440 + sample);
}

/* Word holds K + 2 bits. `Plain` code is only for blocks of whole quads and one pass, without ROI.
 */
template <typename Word, typename Stored, bool Plain> struct MagSgnDecoder {
	const Block &block;
	const uint32_t *words;
	uint32_t n_bits, position = 0;
	uint32_t max_exponent; /* S + 2 */
	bool whole_quads;
	uint64_t first_row;

	/* Exponents of the lower samples of the row of quads above, and of this one, from column -1. */
	uint8_t *s_above, *s_here;

	/* This lane's evidence for the block's status. */
	uint32_t outside = 0, largest_exponent = 0;
	Word all_magnitudes = 0;

	DEVICE
	MagSgnDecoder(const Block &job, uint32_t stream_bits, uint32_t widest)
		: block(job), words(job.magsgn_stream()), n_bits(stream_bits),
		  max_exponent(job.skipped + 2U), whole_quads(Plain || has_whole_quads<Stored>(job)),
		  first_row(reinterpret_cast<uintptr_t>(block_row<Stored>(job, 0)))
	{
		uint32_t row_bytes = htj2k_exponent_row_bytes(widest);

		s_above = shared_memory() + (size_t) warp_in_cta() * 2 * row_bytes;
		s_here = s_above + row_bytes;
		for (uint32_t i = lane(); i < 2 * row_bytes / 4; i += HTJ2K_LANES)
			reinterpret_cast<uint32_t *>(s_above)[i] = 0;
		sync_warp();
	}

	DEVICE QuadInput
	load(uint32_t x, uint32_t y) const
	{
		uint32_t quads_across = htj2k_runs_across(block.width) * HTJ2K_RUN_QUADS;
		const auto *groups = block.groups<const Vector<uint32_t, 2>>();
		bool exists = x < block.width && y < block.height;
		QuadInput input = {};

		if (exists)
			input.record = load_input(block.records<uint16_t>() + (y / 2 * quads_across + x / 2));
		if (!Plain && exists && block.passes > 1)
			input.group = groups[y / 4 * (quads_across / 2) + x / 4];
		return input;
	}

	/* U, cut to what is valid. */
	DEVICE uint32_t
	exponent_bound(uint32_t x, uint32_t rho, uint32_t u)
	{
		const uint8_t *s_near = s_above + x;
		uint32_t above = greater<uint32_t>(
			greater<uint32_t>(s_near[0], s_near[1]), greater<uint32_t>(s_near[2], s_near[3]));
		uint32_t bound = u + (rho & (rho - 1) ? greater(above, 2U) - 1 : 1);

		largest_exponent = greater(largest_exponent, bound);
		return lesser(bound, max_exponent);
	}

	/* The bits from each of a quad's fields on. `ends` is the prefix sum of their lengths. */
	DEVICE void
	load_fields(Word (&fields)[4], uint32_t start, uint32_t lengths, uint32_t ends) const
	{
		if constexpr (sizeof(Stored) == 2) {
			/* No field has over 16 bits. */
			auto all = bits_at<uint64_t>(words, start);

			fields[0] = (uint32_t) all;
			fields[1] = funnel_right((uint32_t) fields[0], 0, lengths);
			fields[2] = (uint32_t) (all >> of_sample(ends, 1));
			fields[3] = funnel_right((uint32_t) fields[2], 0, lengths >> 16);
		}
		else {
			UNROLL
			for (uint32_t i = 0; i < 4; i++)
				fields[i] = bits_at<Word>(words, start + of_sample(ends << 8, i));
		}
	}

	DEVICE Quad<Word>
	decode_quad(uint32_t x, uint32_t y, uint32_t record)
	{
		uint32_t sent = spread_samples(record), e_k = spread_samples(record >> 4);
		uint32_t rho = sent | e_k, e_1 = sent & e_k;
		uint32_t lengths = rho * exponent_bound(x, rho, record >> 8) - e_k;
		uint32_t ends = lengths * 0x01010101, length = of_sample(ends, 3), end = prefix_sum(length);
		Word fields[4];
		Quad<Word> quad;
		uint32_t start = lesser(position + end - length, n_bits);

		load_fields(fields, start, lengths, ends);
		position += shuffle(end, HTJ2K_LANES - 1);
		if (!whole_quads)
			outside |= rho &
				((x + 1 < block.width ? 0 : 0x01010000) | (y + 1 < block.height ? 0 : 0x01000100));
		UNROLL
		for (uint32_t i = 0; i < 4; i++) {
			uint32_t m = of_sample(lengths, i);
			Word v = low_bits(fields[i], m) | (Word) of_sample(e_1, i) << m;

			quad.magnitudes[i] = v / 2 + of_sample(rho, i);
			quad.signs[i] = (uint32_t) v;
			all_magnitudes |= quad.magnitudes[i];
			/* A v of 0 should count as 1, but the predictor does not tell those apart. */
			if (i % 2)
				s_here[x + 1 + i / 2] = (uint8_t) bit_length(v);
		}
		return quad;
	}

	DEVICE void
	reconstruct_cleanup(Quad<Word> &quad, uint32_t plane) const
	{
		UNROLL
		for (Word &magnitude : quad.magnitudes)
			magnitude = magnitude ? HTJ2K_HALF_STEPS(magnitude, plane) : 0;
	}

	/* `first` is the place of the quad's first sample in its group. */
	DEVICE void
	reconstruct_refined(
		Quad<Word> &quad, uint32_t plane, Vector<uint32_t, 2> group, uint32_t first) const
	{
		UNROLL
		for (uint32_t i = 0; i < 4; i++) {
			uint32_t place = first + i / 2 * 4 + i % 2;
			Word mu = quad.magnitudes[i];
			/* A mask of samples, under the bits that they take in turn. */
			uint32_t pass = mu ? group.at[0] : group.at[1];
			uint32_t bit = pass >> 16 >> count_ones(low_bits(pass, place)) & 1;
			bool refined = !mu | (block.passes == 3);
			Word known = refined ? 2 * mu + (mu ? bit : 1) : mu;

			quad.magnitudes[i] = pass >> place & 1 ? HTJ2K_HALF_STEPS(known, plane - refined) : 0;
			quad.signs[i] = mu ? quad.signs[i] : bit;
		}
	}

	DEVICE void
	reconstruct(Quad<Word> &quad, uint32_t x, uint32_t y, const QuadInput &input) const
	{
		uint32_t plane = block.band_job.planes - 1U - block.skipped;

		if (Plain || block.passes == 1)
			reconstruct_cleanup(quad, plane);
		else
			reconstruct_refined(quad, plane, input.group, x % 4 * 4 + y % 4);
		if (!Plain && block.band_job.roi_shift) {
			UNROLL
			for (Word &magnitude : quad.magnitudes)
				magnitude = (Word) htj2k_undo_roi(magnitude, block.band_job.roi_shift);
		}
	}

	DEVICE void
	store(const Quad<Word> &quad, uint32_t x, uint32_t y) const
	{
		uint32_t stride = block.band_job.plane.stride;
		uint64_t upper = first_row + (uint64_t) y * stride + x * (uint32_t) sizeof(Stored);
		Stored *rows[2] = { global<Stored>(upper), global<Stored>(upper + stride) };
		Stored values[4];

		UNROLL
		for (uint32_t i = 0; i < 4; i++)
			values[i] =
				coefficient<Stored, Word>(block.band_job, quad.magnitudes[i], quad.signs[i] & 1);
		if (whole_quads) {
			UNROLL
			for (uint32_t i = 0; i < 2; i++)
				if (x < block.width)
					*reinterpret_cast<Vector<Stored, 2> *>(
						rows[i]) = { { values[i], values[i + 2] } };
			return;
		}

		UNROLL
		for (uint32_t i = 0; i < 4; i++)
			if (x + i / 2 < block.width && y + i % 2 < block.height)
				rows[i % 2][i / 2] = values[i];
	}

	DEVICE Htj2kStatus
	status() const
	{
		if (any_lane(outside))
			return HTJ2K_STATUS_OUTSIDE;
		if (any_lane(largest_exponent > max_exponent))
			return HTJ2K_STATUS_EXPONENT;
		if (position > n_bits)
			return HTJ2K_STATUS_MAGSGN_OVERRUN;
		if (any_lane(all_magnitudes >> (max_exponent - 1)))
			return HTJ2K_STATUS_MAGNITUDE;
		return HTJ2K_STATUS_OK;
	}

	DEVICE Htj2kStatus
	decode_block()
	{
		QuadInput ahead = load(2 * lane(), 0);

		for (uint32_t left = 0, y = 0; y < block.height;) {
			uint32_t x = left + 2 * lane();
			bool ends_row = left + 2 * HTJ2K_LANES >= block.width;
			uint32_t next_left = ends_row ? 0 : left + 2 * HTJ2K_LANES;
			uint32_t next_y = ends_row ? y + 2 : y;
			QuadInput input = ahead;

			ahead = load(next_left + 2 * lane(), next_y);

			Quad<Word> quad = decode_quad(x, y, input.record);
			reconstruct(quad, x, y, input);
			store(quad, x, y);
			if (ends_row) {
				uint8_t *s_done = s_here;

				s_here = s_above;
				s_above = s_done;
			}
			sync_warp();
			left = next_left;
			y = next_y;
		}
		return status();
	}
};

template <typename Word, typename Stored>
DEVICE Htj2kStatus
decode_magsgn(const Block &block, uint32_t n_bits, uint32_t widest)
{
	/* Most blocks are plain and stored in 16 bits. */
	if constexpr (sizeof(Word) == 4 && sizeof(Stored) == 2)
		if (block.passes == 1 && !block.band_job.roi_shift && has_whole_quads<Stored>(block))
			return MagSgnDecoder<Word, Stored, true>(block, n_bits, widest).decode_block();
	return MagSgnDecoder<Word, Stored, false>(block, n_bits, widest).decode_block();
}

template <typename Word, typename Stored>
DEVICE void
fill_block(const Htj2kBlockLaunch &launch, const Block &block, uint32_t index)
{
	if (block.coder == HTJ2K_CODER_CLASSIC) {
		copy_classic_block<Stored>(block);
		return;
	}

	if (block.coder == HTJ2K_CODER_HT) {
		Htj2kBlockHeader header = block.header();
		uint8_t status = header.status;

		if (status == HTJ2K_STATUS_OK)
			status = decode_magsgn<Word, Stored>(block, header.magsgn_bits, launch.widest);
		if (lane() == 0)
			global<uint8_t>(launch.statuses)[index] = status;
		if (status == HTJ2K_STATUS_OK)
			return;
	}
	clear_block<Stored>(block);
}

template <typename Word>
DEVICE void
fill_blocks(const Htj2kBlockLaunch &launch)
{
	uint32_t index = warp_in_grid();
	if (index >= launch.n_blocks)
		return;

	Block block(launch, index);
	with_stored_type<Word>(block.band_job.storage,
		[&](auto stored) { fill_block<Word, decltype(stored)>(launch, block, index); });
}

KERNEL(magsgn_32, 10)(Htj2kBlockLaunch launch)
{
	fill_blocks<uint32_t>(launch);
}

KERNEL(magsgn_64, 4)(Htj2kBlockLaunch launch)
{
	fill_blocks<uint64_t>(launch);
}
