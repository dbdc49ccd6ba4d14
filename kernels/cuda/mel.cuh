/* Expands MEL into one bit for each symbol, a thread to a block. It depends on nothing but its own
 * bytes, so it is done ahead, for as many symbols as the block could ask for.
 */
#pragma once

#include "kernels/cuda/block.cuh"

/* Steps of the table between one supply of bits and the next. */
constexpr int MEL_STEPS = 4;

struct MelBits {
	const uint8_t *bytes;
	uint32_t index, last;
	uint32_t ahead[4]; /* The bytes from `index` on */
	uint32_t next_count = 8;
	uint64_t bits = 0;
	uint32_t n_bits = 0; /* The next is bit n_bits - 1 */

	DEVICE
	MelBits(const Block &block, uint32_t pcup)
		: bytes(block.input<uint8_t>()), index(pcup), last(block.cleanup_length - 1U)
	{
		load();
	}

	DEVICE void
	load()
	{
		UNROLL
		for (uint32_t i = 0; i < 4; i++)
			ahead[i] = load_input(bytes + lesser(index + i, last));
	}

	DEVICE void
	supply()
	{
		if (n_bits >= MEL_STEPS * HTJ2K_MEL_BITS)
			return;

		UNROLL
		for (uint32_t byte : ahead) {
			/* What belongs to Scup reads as ones, and so does all that follows. */
			byte |= index >= last ? 0xFF : index + 1 == last ? 0x0F : 0;
			bits = bits << next_count | low_bits(byte, next_count);
			n_bits += next_count;
			next_count = byte == 0xFF ? 7 : 8;
			index++;
		}
		load();
	}

	DEVICE uint32_t
	peek() const
	{
		return low_bits((uint32_t) (bits >> (n_bits - HTJ2K_MEL_BITS)), HTJ2K_MEL_BITS);
	}
};

DEVICE void
expand_mel(const Htj2kMelTable &s_table, const Block &block, uint32_t pcup)
{
	MelBits mel(block, pcup);
	uint32_t *words = block.mel_symbols();
	uint32_t n_words = htj2k_mel_words(block.width, block.height);
	uint32_t state = 0, written = 0, n_symbols = 0, symbols = 0;

	while (written < n_words) {
		mel.supply();
		UNROLL
		for (int i = 0; i < MEL_STEPS; i++) {
			Htj2kMelStep step = s_table.steps[state][mel.peek()];
			uint64_t all = symbols | (uint64_t) step.symbols << n_symbols;

			mel.n_bits -= step.n_bits;
			state = step.state;
			n_symbols += step.n_symbols;
			if (n_symbols >= 32 && written < n_words)
				words[written] = (uint32_t) all;
			symbols = (uint32_t) (all >> (n_symbols & 32));
			written += n_symbols / 32;
			n_symbols %= 32;
		}
	}
}
