/* The bits of a packet header, most significant first, with a stuffed bit after FF (T.800 B.10.1).
 * Past its end the reader gives zeros and sets `overrun`.
 */
#pragma once

#include <string.h>

#include "loader/codestream/peek.h"

/* Where a header's bytes come from. */
typedef struct {
	const uint8_t *next, *end; /* Those at hand */
	uint64_t end_offset, limit; /* Where `end` lies, and where the header must stop */
	Htj2kPeek *peek; /* Fetches more; not used while end_offset is the limit */
	bool overrun;
	GError *error; /* Why a fetch failed */
} Htj2kHeaderBytes;

/* Its address never leaves these functions, so it can live in registers. */
typedef struct {
	Htj2kHeaderBytes *bytes;
	const uint8_t *next; /* Stands in for that of `bytes` */
	uint64_t bits; /* The low `count` of them are unread; the last byte is the lowest */
	int count;
	bool after_ff;
} Htj2kHeaderBits;

/* Puts at least one more byte at hand, and returns the new `next`. */
const uint8_t *htj2k_header_bytes_fetch(Htj2kHeaderBytes *bytes);

static inline uint8_t
htj2k_header_bytes_first(Htj2kHeaderBytes *bytes)
{
	return *(bytes->next == bytes->end ? htj2k_header_bytes_fetch(bytes) : bytes->next);
}

static inline uint64_t
htj2k_header_bytes_offset(const Htj2kHeaderBytes *bytes)
{
	return bytes->end_offset - (uint64_t) (bytes->end - bytes->next);
}

static inline void
htj2k_header_bits_load(Htj2kHeaderBits *in)
{
	if (G_UNLIKELY(in->next == in->bytes->end))
		in->next = htj2k_header_bytes_fetch(in->bytes);

	uint8_t byte = *in->next++;
	int width = 8 - in->after_ff;

	in->bits = in->bits << width | (byte & (0xff >> in->after_ff));
	in->count += width;
	in->after_ff = byte == 0xff;
}

/* Loads whole bytes ahead of need where none is FF, which spares the reads a guess at each byte. */
static inline void
htj2k_header_bits_top_up(Htj2kHeaderBits *in)
{
	const uint64_t ones = 0x0101010101010101;
	uint64_t word;

	if (in->count >= 32 || in->bytes->end - in->next < 8 || in->after_ff)
		return;
	memcpy(&word, in->next, 8);
	if ((~word - ones) & word & ones << 7)
		return;

	int width = (63 - in->count) & ~7;
	in->bits = in->bits << width | GUINT64_FROM_BE(word) >> 1 >> (63 - width);
	in->count += width;
	in->next += width / 8;
}

/* Up to 32 bits. */
static inline uint32_t
htj2k_header_bits_read(Htj2kHeaderBits *in, int count)
{
	while (G_UNLIKELY(in->count < count))
		htj2k_header_bits_load(in);
	in->count -= count;
	return (uint32_t) (in->bits >> in->count & (((uint64_t) 1 << count) - 1));
}

/* Counts the bits equal to `bit` and takes the one after them. Gives up once past `most`. */
static inline int
htj2k_header_bits_run(Htj2kHeaderBits *in, bool bit, int most)
{
	for (int total = 0; total <= most; total += in->count, in->count = 0) {
		if (G_UNLIKELY(in->count == 0))
			htj2k_header_bits_load(in);

		uint64_t others = (bit ? ~in->bits : in->bits) << (64 - in->count);
		if (others) {
			in->count -= __builtin_clzll(others) + 1;
			return total + __builtin_clzll(others);
		}
	}
	return most + 1;
}

/* Ends the header, and leaves its bytes at the one after it. */
static inline void
htj2k_header_bits_finish(Htj2kHeaderBits *in)
{
	int unread = in->count / 8;

	if (in->after_ff)
		htj2k_header_bits_load(in);
	in->bytes->next = in->next - unread;
}
