#include "kernels/cpu/vector_mel.h"

#include "kernels/cxtvlc.h"

#define RESERVE_BYTES 8

/* Four codewords of 6 bits fit the 25 or more that one look gives. */
#define CODEWORDS_PER_LOOK 4

void
start_mel(Mel *mel, const VectorBlock *blocks, int n_blocks)
{
	U32 ends = (lane_numbers() + 1) * MEL_STRIDE;
	Mask has_block = less(lane_numbers(), splat(n_blocks));

	for (int i = 0; i < n_blocks; i++)
		mel->readers[i] =
			(Htj2kMelBits){ .next = blocks[i].job->bytes + blocks[i].pcup, .left = blocks[i].scup };
	mel->ones = mel->last = mel->state = splat(0);
	mel->place = 8 * ends;

	/* Lanes without a block never decode, and are never topped up. */
	mel->known = choose(has_block, splat(0), splat(MEL_SPAN));
	STORE(mel->lowest, keep(has_block, ends));
}

/* The last bytes, followed by ones. Stuffing `matters` only in those that come before another. */
static uint64_t
last_bytes(const Htj2kMelBits *reader, uint64_t *matters)
{
	uint64_t word = ~0ULL;

	/* The last byte and a half hold Scup, and read as ones. */
	for (int i = reader->left - 2; i >= 0; i--)
		word = word >> 8 | (uint64_t) (reader->next[i] | (i == reader->left - 2 ? 0x0f : 0)) << 56;
	*matters = reader->left > 2 ? ~0ULL << 8 * (10 - reader->left) : 0;
	return word;
}

/* The next 64 bits. Most often none of their bytes is special. */
HTJ2K_INLINE uint64_t
read_word(Htj2kMelBits *reader)
{
	const uint64_t ones = 0x0101010101010101;
	uint64_t matters = ~0ULL;
	uint64_t word = reader->left >= 10 ? __builtin_bswap64(LOAD(uint64_t, reader->next))
									   : last_bytes(reader, &matters);
	uint64_t zeros_for_ff = ~(word & matters);

	if (reader->after_ff || ((zeros_for_ff - ones) & ~zeros_for_ff & ones << 7)) {
		for (int i = 0; i < 8; i++)
			word = word << 8 | htj2k_mel_read(reader, 8);
		return word;
	}

	uint64_t unread = reader->bits;

	reader->bits = (uint32_t) word;
	reader->next += reader->left >= 10 ? 8 : 0;
	reader->left -= 8;
	return unread << 1 << (63 - reader->count) | word >> reader->count;
}

/* Tops up every lane that is near its end, so that this is seldom needed. */
static void
top_up(Mel *mel, U32 offsets)
{
	Mask low = less(offsets, LOAD(U32, mel->lowest) + RESERVE_BYTES);

	for (uint64_t lanes = lane_bits(low); lanes; lanes &= lanes - 1) {
		int lane = __builtin_ctzll(lanes);

		mel->lowest[lane] -= 8;
		STORE(&mel->bytes[mel->lowest[lane]], read_word(&mel->readers[lane]));
	}
}

/* The next bit is highest. */
HTJ2K_INLINE U32
look(Mel *mel)
{
	U32 offsets = (mel->place - 25) >> 3;

	if (any(less(offsets, LOAD(U32, mel->lowest))))
		top_up(mel, offsets);
	return shift_left(gather_bytes(mel->bytes, offsets), -mel->place & 7);
}

HTJ2K_INLINE void
note_last_symbol(Mel *mel)
{
	mel->ones |= shift_left(keep(less(mel->known, splat(32)), mel->last), mel->known);
}

/* Reads a run of zeros, and any one that ends it, in the lanes that are `short_of` symbols. */
HTJ2K_INLINE void
read_run(Mel *mel, U32 *bits, Mask short_of)
{
#define EXPONENT(state, n) (uint8_t) htj2k_mel_exponent(state)
	const ByteTable exponents = { EACH_LANE(16, EXPONENT) };
	U32 exponent = lookup_bytes(exponents, mel->state);
	Mask full = less(*bits, splat(0));
	U32 run = choose(full, shift_left(splat(1), exponent), shift_right(*bits, 31 - exponent) + 1);
	U32 length = keep(short_of, choose(full, splat(1), exponent + 1));
	U32 state = add_where(short_of, mel->state, (U32) ((I32) ~*bits >> 31) | 1);

	mel->known = add_where(short_of, mel->known, run);
	mel->last = choose(short_of, ~*bits >> 31, mel->last);
	mel->state = min32(max32(state, splat(0)), splat(HTJ2K_MEL_LAST_STATE));
	mel->place -= length;
	*bits = shift_left(*bits, length);
	note_last_symbol(mel);
}

void
decode_mel_ahead(Mel *mel, U32 cursor, int count)
{
	U32 taken = floor_log2(cursor) - 1;

	mel->ones = shift_right(mel->ones, taken);
	mel->known -= taken;
	note_last_symbol(mel);
	while (any(less(mel->known, splat(count)))) {
		U32 bits = look(mel);

		UNROLL
		for (int i = 0; i < CODEWORDS_PER_LOOK; i++)
			read_run(mel, &bits, less(mel->known, splat(count)));
	}
}
