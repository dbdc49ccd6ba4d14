/* The bytes of a file, wherever they are. Any thread may read at any time. */
#pragma once

#include <stdint.h>

#include "loader/codestream/error.h"

typedef struct Htj2kInput Htj2kInput;

struct Htj2kInput {
	uint64_t length;

	/* All the bytes, with nothing readable beyond them; or NULL, and `read` fetches a range. */
	const uint8_t *memory;
	gboolean (*read)(Htj2kInput *input, uint64_t offset, void *to, size_t length, GError **error);
	bool may_stall; /* `read` calls the host program, which may never return */
};

/* Reads exactly `length` bytes. A range that passes the end is reported as truncation. */
gboolean htj2k_input_read(
	Htj2kInput *input, uint64_t offset, void *to, size_t length, GError **error);
