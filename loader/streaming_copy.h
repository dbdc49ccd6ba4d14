/* Copying past the caches. It need not read what it overwrites, and a device fetches from memory
 * several times faster than from lines that are still in a core's cache.
 */
#pragma once

#include <stddef.h>

void htj2k_streaming_copy(void *to, const void *from, size_t size);

/* The next best, for bytes that something else has just written: moves them to the shared cache. */
void htj2k_streaming_demote(const void *bytes, size_t size);

/* Call this before another thread or a device reads what this thread has copied. */
void htj2k_streaming_fence(void);
