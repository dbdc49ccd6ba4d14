/* Removes a stream's stuffing bits beforehand, so that a field's place is a plain sum of lengths.
 */
#include "kernels/cpu/vector_blocks.h"

/* Leaves a byte before the copy for the stream's "previous" one. */
#define LEAD 64

/* An unaligned word of the marks holds at least this many. */
#define STRETCH 56

/* Sets one bit of `marks` for each byte that has only 7 bits. */
HTJ2K_INLINE void
mark_stuffed(uint8_t *marks, const uint8_t *from, size_t length, bool backward)
{
	for (size_t i = 0; i < length; i += VECTOR_BYTES) {
		U8 bytes = LOAD(U8, from + i), previous = LOAD(U8, from + i - 1);

		STORE(marks + i / 8,
			backward
				? bytes_above(previous, (U8){ 0 } + 0x8f) & bytes_equal(bytes | 0x80, ~(U8){ 0 })
				: bytes_equal(previous, ~(U8){ 0 }));
	}
}

/* Copies stretches of bytes, shifted, and starts a new one after each byte that is marked. */
HTJ2K_INLINE uint32_t
unstuff(uint8_t *to, uint8_t *from, size_t length, bool backward)
{
	uint8_t *marks = from + length + 128;
	size_t place = 0, done = 0;
	unsigned started = 0; /* The bits before `place` in its byte */

	mark_stuffed(marks, from, length, backward);
	while (done < length) {
		uint64_t stuffed = LOAD(uint64_t, marks + done / 8) >> done % 8;
		size_t most = length - done < STRETCH ? length - done : STRETCH;
		unsigned shift = place % 8;

		UNROLL
		for (size_t i = 0; i < 64; i += VECTOR_BYTES)
			STORE(to + place / 8 + i,
				LOAD(U64, from + done + i) << shift |
					LOAD(U64, from + done + i - 1) >> (8 - shift));
		to[place / 8] = (uint8_t) (started | from[done] << shift);

		size_t count = (size_t) __builtin_ctzll(stuffed | (uint64_t) 1 << (most - 1)) + 1;
		size_t dropped = stuffed >> (count - 1) & 1;

		place += 8 * count - dropped;
		done += count;
		started = (from[done - 1] & (0xffU >> dropped)) >> (8 - dropped - place % 8);
	}
	return (uint32_t) place;
}

uint32_t
unstuff_forward(uint8_t *to, uint8_t *spare, const uint8_t *from, size_t length, uint8_t padding,
	size_t n_padding)
{
	uint8_t *copy = spare + LEAD;

	copy[-1] = 0;
	memcpy(copy, from, length);
	memset(copy + length, padding, 16);
	return unstuff(to, copy, length + n_padding, false);
}

uint32_t
unstuff_backward(uint8_t *to, uint8_t *spare, const uint8_t *from, size_t length, uint8_t first,
	size_t n_padding)
{
	uint8_t *copy = spare + LEAD;
	size_t whole = length / VECTOR_BYTES * VECTOR_BYTES;

	for (size_t i = 0; i < whole; i += VECTOR_BYTES) {
		U8 bytes = LOAD(U8, from + length - VECTOR_BYTES - i);

		STORE(copy + i, SHUFFLE(VECTOR_BYTES, bytes, bytes, REVERSED));
	}
	if (whole > 0) {
		U8 bytes = LOAD(U8, from);

		STORE(copy + length - VECTOR_BYTES, SHUFFLE(VECTOR_BYTES, bytes, bytes, REVERSED));
	}
	else
		for (size_t i = 0; i < length; i++)
			copy[i] = from[length - 1 - i];

	memset(copy + length, 0, 16);
	copy[-1] = 0xff;
	copy[0] |= first;
	return unstuff(to, copy, length + n_padding, true);
}
