/* Big-endian fields of a marker segment or a box. Reading past the end gives zeros and sets
 * `overrun`, so a parser tests once, after the whole header.
 */
#pragma once

#include "kernels/portable.h"

typedef struct {
	const uint8_t *bytes;
	size_t left;
	bool overrun;
} Htj2kReader;

/* A field of 1 to 4 bytes. */
static inline uint32_t
htj2k_read(Htj2kReader *reader, size_t size)
{
	uint32_t value = 0;

	if (size > reader->left) {
		reader->overrun = true;
		reader->left = 0;
		return 0;
	}
	for (reader->left -= size; size > 0; size--)
		value = value << 8 | *reader->bytes++;
	return value;
}
