/* Looks at headers in the input without a read for every few bytes. */
#pragma once

#include "loader/codestream/input.h"

/* Starts zeroed but for `input` and `end`. For one thread at a time. */
typedef struct {
	Htj2kInput *input;
	uint64_t end; /* Nothing from here on is read */

	uint8_t *buffer;
	uint32_t capacity, filled;
	uint64_t buffer_offset;
} Htj2kPeek;

/* Points at `length` bytes, which stay valid until the next call. `available`, if not NULL, gets
 * how many may be read there, which is often more.
 */
const uint8_t *htj2k_peek(
	Htj2kPeek *peek, uint64_t offset, size_t length, size_t *available, GError **error);

void htj2k_peek_clear(Htj2kPeek *peek);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Htj2kPeek, htj2k_peek_clear)
