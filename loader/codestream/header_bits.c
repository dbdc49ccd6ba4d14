#include "loader/codestream/header_bits.h"

static bool
fetch(Htj2kHeaderBits *in)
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

Htj2kHeaderBits
htj2k_header_bits_load(Htj2kHeaderBits in)
{
	uint8_t byte = in.next != in.end || fetch(&in) ? *in.next++ : 0;
	int width = 8 - in.after_ff;

	in.bits = in.bits << width | (byte & (0xff >> in.after_ff));
	in.count += width;
	in.after_ff = byte == 0xff;
	return in;
}
