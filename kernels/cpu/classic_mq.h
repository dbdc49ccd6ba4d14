/* The two ways in which a classic block's decisions are stored: the MQ coder (T.800 Annex C) and
 * the raw bits of the bypass mode (D.6). Both read FF bytes past the end of their segment.
 */
#pragma once

#include "kernels/portable.h"

typedef struct {
	uint16_t qe;
	uint8_t next_mps, next_lps, switches;
} MqState;

/* Table C.2. */
static const MqState mq_states[] = { { 0x5601, 1, 1, 1 }, { 0x3401, 2, 6, 0 }, { 0x1801, 3, 9, 0 },
	{ 0x0AC1, 4, 12, 0 }, { 0x0521, 5, 29, 0 }, { 0x0221, 38, 33, 0 }, { 0x5601, 7, 6, 1 },
	{ 0x5401, 8, 14, 0 }, { 0x4801, 9, 14, 0 }, { 0x3801, 10, 14, 0 }, { 0x3001, 11, 17, 0 },
	{ 0x2401, 12, 18, 0 }, { 0x1C01, 13, 20, 0 }, { 0x1601, 29, 21, 0 }, { 0x5601, 15, 14, 1 },
	{ 0x5401, 16, 14, 0 }, { 0x5101, 17, 15, 0 }, { 0x4801, 18, 16, 0 }, { 0x3801, 19, 17, 0 },
	{ 0x3401, 20, 18, 0 }, { 0x3001, 21, 19, 0 }, { 0x2801, 22, 19, 0 }, { 0x2401, 23, 20, 0 },
	{ 0x2201, 24, 21, 0 }, { 0x1C01, 25, 22, 0 }, { 0x1801, 26, 23, 0 }, { 0x1601, 27, 24, 0 },
	{ 0x1401, 28, 25, 0 }, { 0x1201, 29, 26, 0 }, { 0x1101, 30, 27, 0 }, { 0x0AC1, 31, 28, 0 },
	{ 0x09C1, 32, 29, 0 }, { 0x08A1, 33, 30, 0 }, { 0x0521, 34, 31, 0 }, { 0x0441, 35, 32, 0 },
	{ 0x02A1, 36, 33, 0 }, { 0x0221, 37, 34, 0 }, { 0x0141, 38, 35, 0 }, { 0x0111, 39, 36, 0 },
	{ 0x0085, 40, 37, 0 }, { 0x0049, 41, 38, 0 }, { 0x0025, 42, 39, 0 }, { 0x0015, 43, 40, 0 },
	{ 0x0009, 44, 41, 0 }, { 0x0005, 45, 42, 0 }, { 0x0001, 45, 43, 0 }, { 0x5601, 46, 46, 0 } };

typedef struct {
	uint16_t state, mps;
} MqContext;

typedef struct {
	const uint8_t *next, *end;
	uint32_t last; /* The byte most recently taken */
	uint32_t a, c;
	int count;
} MqReader;

static inline uint32_t
mq_peek(const MqReader *reader)
{
	return reader->next < reader->end ? *reader->next : 0xFF;
}

static inline void
mq_take(MqReader *reader)
{
	reader->last = mq_peek(reader);
	reader->next += reader->next < reader->end;
}

/* BYTEIN (Figure C.19). */
static inline void
mq_byte_in(MqReader *reader)
{
	bool stuffed = reader->last == 0xFF;

	if (stuffed && mq_peek(reader) > 0x8F) {
		reader->c += 0xFF00;
		reader->count = 8;
		return;
	}
	mq_take(reader);
	reader->c += reader->last << (8 + stuffed);
	reader->count = 8 - stuffed;
}

static inline MqReader
mq_open_raw(const uint8_t *bytes, size_t length)
{
	return (MqReader){ .next = bytes, .end = bytes + length };
}

/* INITDEC (Figure C.20). */
static inline MqReader
mq_open(const uint8_t *bytes, size_t length)
{
	MqReader reader = mq_open_raw(bytes, length);

	mq_take(&reader);
	reader.c = reader.last << 16;
	mq_byte_in(&reader);
	reader.c <<= 7;
	reader.count -= 7;
	reader.a = 0x8000;
	return reader;
}

/* DECODE (Figures C.15 to C.18). */
static inline __attribute__((always_inline)) unsigned
mq_decode(MqReader *reader, MqContext *context)
{
	const MqState *state = &mq_states[context->state];
	uint32_t qe = state->qe;
	unsigned decision = context->mps;
	bool is_lps;

	reader->a -= qe;
	if (reader->c >> 16 < qe) {
		is_lps = reader->a >= qe;
		reader->a = qe;
	}
	else {
		reader->c -= qe << 16;
		if (reader->a & 0x8000)
			return decision;
		is_lps = reader->a < qe;
	}

	context->state = is_lps ? state->next_lps : state->next_mps;
	context->mps ^= is_lps & state->switches;
	do {
		if (reader->count == 0)
			mq_byte_in(reader);
		reader->a <<= 1;
		reader->c <<= 1;
		reader->count--;
	} while (!(reader->a & 0x8000));
	return decision ^ is_lps;
}

static inline unsigned
mq_decode_raw(MqReader *reader)
{
	if (reader->count == 0) {
		reader->count = reader->last == 0xFF ? 7 : 8;
		mq_take(reader);
	}
	return reader->last >> --reader->count & 1;
}
