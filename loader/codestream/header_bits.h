/* The bits of a packet header, most significant first, with a stuffed bit after FF (T.800 B.10.1).
 * Past its end the reader gives zeros and sets `overrun`.
 */
#pragma once

#include "loader/codestream/peek.h"

typedef struct {
	const uint8_t *next, *end; /* The bytes at hand */
	uint64_t end_offset, limit; /* Where `end` lies, and where the header must stop */
	Htj2kPeek *peek; /* Fetches more; not used while end_offset is the limit */

	uint64_t bits; /* The low `count` of them are unread; the last byte is the lowest */
	int count;
	bool after_ff, overrun;
	GError *error; /* Why a fetch failed */
} Htj2kHeaderBits;

static inline bool
htj2k_header_bits_fetch(Htj2kHeaderBits *in)
{
	size_t available = 0;
	const uint8_t *bytes = NULL;

	if (in->end_offset < in->limit && !in->error)
		bytes = htj2k_peek(in->peek, in->end_offset, 1, &available, &in->error);
	if (!bytes) {
		in->overrun = true;
		return false;
	}

	available = MIN(available, in->limit - in->end_offset);
	in->next = bytes;
	in->end = bytes + available;
	in->end_offset += available;
	return true;
}

static inline void
htj2k_header_bits_load(Htj2kHeaderBits *in)
{
	uint8_t byte = G_LIKELY(in->next != in->end) || htj2k_header_bits_fetch(in) ? *in->next++ : 0;
	int width = 8 - in->after_ff;

	in->bits = in->bits << width | (byte & (0xff >> in->after_ff));
	in->count += width;
	in->after_ff = byte == 0xff;
}

/* Up to 32 bits. */
static inline uint32_t
htj2k_header_bits_read(Htj2kHeaderBits *in, int count)
{
	while (in->count < count)
		htj2k_header_bits_load(in);
	in->count -= count;
	return (uint32_t) (in->bits >> in->count & (((uint64_t) 1 << count) - 1));
}

/* Ends the header, and returns the offset of the byte after it. */
static inline uint64_t
htj2k_header_bits_finish(Htj2kHeaderBits *in)
{
	if (in->after_ff)
		htj2k_header_bits_load(in);
	return in->end_offset - (uint64_t) (in->end - in->next);
}
