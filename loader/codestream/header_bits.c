#include "loader/codestream/header_bits.h"

const uint8_t *
htj2k_header_bytes_fetch(Htj2kHeaderBytes *bytes)
{
	static const uint8_t zero;
	size_t available = 0;

	bytes->next = NULL;
	if (bytes->end_offset < bytes->limit && !bytes->error)
		bytes->next = htj2k_peek(bytes->peek, bytes->end_offset, 1, &available, &bytes->error);
	if (!bytes->next) {
		bytes->overrun = true;
		bytes->end = &zero + 1;
		return bytes->next = &zero;
	}

	available = MIN(available, bytes->limit - bytes->end_offset);
	bytes->end = bytes->next + available;
	bytes->end_offset += available;
	return bytes->next;
}
