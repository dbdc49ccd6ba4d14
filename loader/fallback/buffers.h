/* Large host buffers, pooled for the process: the first touch of fresh pages costs about as much as
 * decoding into them. The idle pool is bounded.
 */
#pragma once

#include "loader/engine.h"

/* Uninitialised and aligned to 64 bytes, or NULL and an error. */
void *htj2k_buffer_take(size_t size, GError **error);

/* Accepts NULL. */
void htj2k_buffer_give_back(void *buffer);

/* Returns every idle buffer to the system. */
void htj2k_buffers_trim(void);

/* Points `pixels` at a pooled buffer that holds the request's area. */
gboolean htj2k_pixels_allocate(Htj2kPixels *pixels, const Htj2kRequest *request, GError **error);
