/* MEL, with one block in each lane. Its symbols do not depend on the quads, so they are decoded a
 * span ahead, and the quads' own loop only tests a bit.
 */
#pragma once

#include "kernels/cpu/mel.h"
#include "kernels/cpu/vector_blocks.h"

/* A pair takes at most 3 codewords of 6 bits. */
#define MEL_STRIDE 1216

/* A cursor has one bit set, which picks the next symbol from `Mel.ones`. */
#define MEL_FIRST_CURSOR 2
#define MEL_SPAN 28

typedef struct {
	U32 ones; /* The first symbols of those known */
	U32 known; /* How many: a run can reach far beyond `ones` */
	U32 last; /* The last of them */
	U32 state;
	U32 place; /* How many bits of `bytes` lie below the last one read */

	/* The bytes are unstuffed only as needed, since nothing marks their end. They are stored at
	 * falling addresses, so that a word holds them with the first bit highest.
	 */
	uint32_t lowest[LANES]; /* Offset of the last one written */
	Htj2kMelBits readers[LANES];
	uint8_t bytes[LANES * MEL_STRIDE];
} Mel;

#define start_mel AT_LEVEL(htj2k_start_mel)
#define decode_mel_ahead AT_LEVEL(htj2k_decode_mel_ahead)

void start_mel(Mel *mel, const VectorBlock *blocks, int n_blocks);

/* Drops the symbols before `cursor`, and decodes until there are `count`, up to MEL_SPAN, from
 * MEL_FIRST_CURSOR on.
 */
void decode_mel_ahead(Mel *mel, U32 cursor, int count);

/* Takes a symbol in the lanes that want one, and returns those in which it is zero. */
HTJ2K_INLINE Mask
take_mel_zero(const Mel *mel, U32 *cursor, Mask wanted)
{
	U32 taken = keep(wanted, *cursor);

	*cursor += taken;
	return less(splat(0), taken & ~mel->ones);
}
