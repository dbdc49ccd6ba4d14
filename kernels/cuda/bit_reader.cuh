/* One thread's reader of an unstuffed stream. No load sits in the chain of dependent steps: the
 * next 64 bits are in registers, the words after those in a ring in shared memory, and the four
 * after those on their way from global memory. The last four, all padding, repeat for ever.
 */
#pragma once

#include "kernels/cuda/warp.cuh"

struct BitReader {
	using Chunk = Vector<uint32_t, 4>;

	const Chunk *chunks;
	uint32_t *s_ring;
	uint32_t last_chunk, next_chunk = 0, position;
	uint32_t bits, more;
	Chunk ahead;

	/* `start` is under 32. */
	DEVICE
	BitReader(const uint32_t *stream, uint32_t n_bits, uint32_t start, Htj2kRings &s_rings)
		: chunks(reinterpret_cast<const Chunk *>(stream)),
		  s_ring(s_rings.words[0] + thread_index()), last_chunk(n_bits / 128 + 1), position(start),
		  ahead(chunks[0])
	{
		refill();
		refill();
		bits = bits_at(position);
		more = bits_at(position + 32);
	}

	DEVICE uint32_t &
	slot(uint32_t index) const
	{
		return s_ring[index * HTJ2K_CTA_THREADS];
	}

	DEVICE uint32_t
	bits_at(uint32_t at) const
	{
		uint32_t index = at / 32 % HTJ2K_RING_WORDS;

		return funnel_right(slot(index), slot(index + 1), at);
	}

	/* Allows 128 more bits to be skipped. */
	DEVICE void
	refill()
	{
		uint32_t first = 4 * next_chunk % HTJ2K_RING_WORDS;

		UNROLL
		for (uint32_t i = 0; i < 4; i++)
			slot(first + i) = ahead.at[i];
		if (first == 0)
			slot(HTJ2K_RING_WORDS) = ahead.at[0];
		if (4 * next_chunk < position / 32 + 8)
			ahead = chunks[lesser(++next_chunk, last_chunk)];
	}

	/* At most 32 bits; only the low six bits of `count` matter. */
	DEVICE void
	skip(uint32_t count)
	{
		bits = (uint32_t) (((uint64_t) more << 32 | bits) >> count % 64);
		position += count % 64;
		more = bits_at(position + 32);
	}
};
