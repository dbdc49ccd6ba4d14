#include "loader/codestream/peek.h"

#define SHORTEST_READ 256
#define LONGEST_READ_AHEAD 32768

/* Copying this many unwanted bytes costs about as much as another system call. */
#define NEARBY 512

static gboolean
refill(Htj2kPeek *peek, uint64_t offset, size_t length, GError **error)
{
	/* Read further ahead for as long as the headers lie close together. */
	bool nearby = offset - peek->buffer_offset < peek->filled + NEARBY;
	size_t ahead =
		nearby ? CLAMP(2 * peek->filled, SHORTEST_READ, LONGEST_READ_AHEAD) : SHORTEST_READ;
	size_t size = MIN(MAX(length, ahead), peek->end - offset);

	peek->filled = 0;
	if (!htj2k_reserve(&peek->buffer, &peek->capacity, size, 1, error) ||
		!htj2k_input_read(peek->input, offset, peek->buffer, size, error))
		return FALSE;

	peek->buffer_offset = offset;
	peek->filled = (uint32_t) size;
	return TRUE;
}

const uint8_t *
htj2k_peek(Htj2kPeek *peek, uint64_t offset, size_t length, size_t *available, GError **error)
{
	if (offset > peek->end || length > peek->end - offset) {
		htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "the codestream is truncated");
		return NULL;
	}
	if (peek->input->memory) {
		if (available)
			*available = peek->end - offset;
		return peek->input->memory + offset;
	}

	if ((offset < peek->buffer_offset || offset + length > peek->buffer_offset + peek->filled) &&
		!refill(peek, offset, length, error))
		return NULL;
	if (available)
		*available = peek->buffer_offset + peek->filled - offset;
	return peek->buffer + (offset - peek->buffer_offset);
}

void
htj2k_peek_clear(Htj2kPeek *peek)
{
	g_free(peek->buffer);
	*peek = (Htj2kPeek){ .input = peek->input, .end = peek->end };
}
