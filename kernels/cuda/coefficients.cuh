/* Stores a block's coefficients in its band, in the form that the wavelet reads. */
#pragma once

#include <type_traits>

#include "kernels/arithmetic.h"
#include "kernels/cuda/block.cuh"

/* Calls `action` with a value of the type in which a band is stored. Only magnitudes in a 64-bit
 * Word are ever stored in 64 bits.
 */
template <typename Word, typename Action>
DEVICE void
with_stored_type(int storage, Action action)
{

	if (storage == HTJ2K_STORE_INT16 || storage == HTJ2K_STORE_HALF_STEPS)
		action(int16_t{ 0 });
	else if (storage == HTJ2K_STORE_FLOAT)
		action(0.0F);
	else if (sizeof(Word) == 4 || storage == HTJ2K_STORE_INT32)
		action(int32_t{ 0 });
	else if constexpr (sizeof(Word) == 8)
		action(int64_t{ 0 });
}

/* `negative` is 0 or 1. */
template <typename Stored, typename Word>
DEVICE Stored
coefficient(const Htj2kBandJob &band, Word half_steps, Word negative)
{
	constexpr bool is_float = std::is_same_v<Stored, float>;
	bool reversible = !is_float && band.storage != HTJ2K_STORE_HALF_STEPS;
	Word magnitude = reversible ? HTJ2K_WHOLE_STEPS(half_steps) : half_steps;
	auto value = (std::make_signed_t<Word>) (magnitude * (1 - 2 * negative));

	if constexpr (is_float)
		return HTJ2K_DEQUANTISE((float) value, band.plane.step);
	else
		return (Stored) value;
}

template <typename Stored>
DEVICE Stored *
block_row(const Block &block, uint32_t y)
{
	return global<Stored>(row_address(block.band_job.plane, block.y + y)) + block.x;
}

/* Whether no quad overhangs the block, and each row of one can be stored at once. */
template <typename Stored>
DEVICE bool
has_whole_quads(const Block &block)
{
	return (block.width | block.height) % 2 == 0 &&
		reinterpret_cast<uintptr_t>(block_row<Stored>(block, 0)) % (2 * sizeof(Stored)) == 0;
}

template <typename Stored>
DEVICE void
clear_block(const Block &block)
{
	using Chunk = Vector<uint32_t, 4>;
	uint32_t row_bytes = block.width * (uint32_t) sizeof(Stored);
	uint32_t chunks = row_bytes / (uint32_t) sizeof(Chunk);

	if ((reinterpret_cast<uintptr_t>(block_row<Stored>(block, 0)) | row_bytes) % sizeof(Chunk)) {
		for (uint32_t y = 0; y < block.height; y++)
			for (uint32_t x = lane(); x < block.width; x += HTJ2K_LANES)
				block_row<Stored>(block, y)[x] = 0;
		return;
	}

	/* Eight lanes to a row. */
	for (uint32_t y = lane() / 8; y < block.height; y += HTJ2K_LANES / 8)
		for (uint32_t chunk = lane() % 8; chunk < chunks; chunk += 8)
			reinterpret_cast<Chunk *>(block_row<Stored>(block, y))[chunk] = Chunk();
}

/* A classic block arrives decoded, as signed half steps. */
template <typename Stored>
DEVICE void
copy_classic_block(const Block &block)
{
	const auto *half_steps = block.input<int64_t>();

	for (uint32_t y = 0; y < block.height; y++, half_steps += block.width)
		for (uint32_t x = lane(); x < block.width; x += HTJ2K_LANES) {
			bool negative = half_steps[x] < 0;
			auto value = (uint64_t) half_steps[x];

			block_row<Stored>(block, y)[x] =
				coefficient<Stored, uint64_t>(block.band_job, negative ? -value : value, negative);
		}
}
