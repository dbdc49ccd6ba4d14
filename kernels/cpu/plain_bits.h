/* The plain reader of a block's streams that are packed least significant bit first. */
#pragma once

#include "kernels/portable.h"

typedef struct {
	const uint8_t *bytes;
	int length, taken; /* Bytes */
	bool backward;
	uint8_t previous, padding;

	uint64_t bits;
	int count;
	int padding_bits; /* How many have entered `bits` from beyond the stream's end */
} Htj2kBitReader;

static inline void
htj2k_bits_add_byte(Htj2kBitReader *reader, uint8_t byte, bool is_padding)
{
	bool stuffed = reader->backward ? reader->previous > 0x8f && (byte & 0x7f) == 0x7f
									: reader->previous == 0xff;

	reader->bits |= (uint64_t) (stuffed ? byte & 0x7f : byte) << reader->count;
	reader->count += 8 - stuffed;
	reader->padding_bits += is_padding ? 8 - stuffed : 0;
	reader->previous = byte;
}

/* Adds a forward stream's next four bytes, unless one of them needs more care. */
static inline void
htj2k_bits_add_word(Htj2kBitReader *reader)
{
	if (reader->length - reader->taken < 4 || reader->previous == 0xff)
		return;

	const uint8_t *next = reader->bytes + reader->taken;
	uint32_t word = next[0] | next[1] << 8 | next[2] << 16 | (uint32_t) next[3] << 24;

	if ((~word - 0x01010101) & word & 0x80808080)
		return;
	reader->bits |= (uint64_t) word << reader->count;
	reader->count += 32;
	reader->taken += 4;
}

/* Up to 32 bits. */
HTJ2K_INLINE uint32_t
htj2k_bits_peek(Htj2kBitReader *reader, int count)
{
	if (reader->count < count && !reader->backward)
		htj2k_bits_add_word(reader);
	for (; reader->count < count; reader->taken++) {
		int index = reader->backward ? reader->length - 1 - reader->taken : reader->taken;
		bool inside = reader->taken < reader->length;

		/* A forward stream's first byte of padding is implied, and so part of it. */
		htj2k_bits_add_byte(reader, inside ? reader->bytes[index] : reader->padding,
			reader->taken >= reader->length + !reader->backward);
	}
	return (uint32_t) (reader->bits & (((uint64_t) 1 << count) - 1));
}

HTJ2K_INLINE uint32_t
htj2k_bits_read(Htj2kBitReader *reader, int count)
{
	uint32_t value = htj2k_bits_peek(reader, count);

	reader->bits >>= count;
	reader->count -= count;
	return value;
}

static inline bool
htj2k_bits_overran(const Htj2kBitReader *reader)
{
	return reader->padding_bits > reader->count;
}
