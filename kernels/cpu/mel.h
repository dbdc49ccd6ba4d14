/* The bits of a block's MEL stream, most significant first. */
#pragma once

#include "kernels/portable.h"

typedef struct {
	const uint8_t *next;
	int left; /* Bytes up to the end of the cleanup segment */
	bool after_ff;
	uint32_t bits; /* The low `count` are unread */
	int count;
} Htj2kMelBits;

/* Up to 8 bits. */
static inline uint32_t
htj2k_mel_read(Htj2kMelBits *mel, int count)
{
	while (mel->count < count) {
		/* The last byte and a half hold Scup, and read as ones. */
		uint32_t byte = mel->left > 1 ? *mel->next++ | (mel->left == 2 ? 0x0f : 0) : 0xff;
		int size = 8 - mel->after_ff;

		mel->bits = mel->bits << size | (byte & (0xff >> mel->after_ff));
		mel->count += size;
		mel->after_ff = byte == 0xff;
		mel->left--;
	}
	mel->count -= count;
	return mel->bits >> mel->count & ((1U << count) - 1);
}
