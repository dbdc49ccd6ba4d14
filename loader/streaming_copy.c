#include "loader/streaming_copy.h"

#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>

#define LINE 64

void
htj2k_streaming_copy(void *to, const void *from, size_t size)
{
	size_t done = size < 4 * LINE ? size : -(uintptr_t) to % LINE;

	memcpy(to, from, done);
	for (; size - done >= LINE; done += LINE) {
		const __m128i *in = (const __m128i *) ((const char *) from + done);
		__m128i *out = (__m128i *) ((char *) to + done);

		for (size_t i = 0; i < LINE / sizeof *out; i++)
			_mm_stream_si128(out + i, _mm_loadu_si128(in + i));
	}
	memcpy((char *) to + done, (const char *) from + done, size - done);
}

/* A processor that lacks the instruction takes it for a NOP. */
void
htj2k_streaming_demote(const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i += LINE)
		__asm__ volatile("cldemote %0" : : "m"(((const char *) bytes)[i]));
}

void
htj2k_streaming_fence(void)
{
	_mm_sfence();
}

#else

void
htj2k_streaming_copy(void *to, const void *from, size_t size)
{
	memcpy(to, from, size);
}

void
htj2k_streaming_demote(const void *bytes, size_t size)
{
}

void
htj2k_streaming_fence(void)
{
}

#endif
