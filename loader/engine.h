/* The one interface of the three engines: a window of a page in, interleaved components out. */
#pragma once

#include "loader/codestream/codestream.h"

/* Decoded blocks that the CPU engine keeps from one window of a view for the next. */
typedef struct Htj2kCarry Htj2kCarry;

/* The sides of a window beyond which the next one may lie. */
enum {
	HTJ2K_SIDE_TOP = 1,
	HTJ2K_SIDE_BOTTOM = 2,
	HTJ2K_SIDE_LEFT = 4,
	HTJ2K_SIDE_RIGHT = 8,
};

typedef struct {
	Htj2kCodestream *codestream;
	Htj2kView view;
	Htj2kRect area; /* Not empty, and inside the page */
	int threads; /* How many may work on it, the caller included */
	bool may_fall_back; /* The caller answers HTJ2K_ERROR_DEVICE with the CPU, so count that */

	Htj2kCarry *carry; /* May be NULL */
	unsigned next_sides; /* Blocks that a window on one of these sides would need are carried */
} Htj2kRequest;

/* The size of its pixels, or G_MAXSIZE if that overflows. */
static inline size_t
htj2k_request_bytes(const Htj2kRequest *request)
{
	size_t size = (size_t) htj2k_codestream_image(request->codestream)->n_components *
		(size_t) request->view.packing.sample_bytes;
	bool fits = g_size_checked_mul(&size, size, htj2k_rect_width(request->area)) &&
		g_size_checked_mul(&size, size, htj2k_rect_height(request->area));

	return fits ? size : G_MAXSIZE;
}

/* Starts zeroed; clear it after use, whether the decode worked or not. */
typedef struct {
	uint8_t *data; /* The area, with no gap between rows */
	void (*release)(void *owner);
	void *owner;
	bool pinned; /* It counts against the GPU budget, so do not keep it while idle */

	GError *damage; /* What `salvage` worked around, or NULL */
} Htj2kPixels;

/* Any thread may call an engine at any time, on one codestream or on many. */
typedef gboolean Htj2kDecode(const Htj2kRequest *request, Htj2kPixels *pixels, GError **error);

Htj2kDecode htj2k_cpu_decode;

/* Starts the device if need be. HTJ2K_ERROR_DEVICE means that the CPU should be tried. */
Htj2kDecode htj2k_cuda_decode;

/* Decodes every tile that the area touches, whole. */
Htj2kDecode htj2k_openjpeg_decode;

static inline void
htj2k_pixels_clear(Htj2kPixels *pixels)
{
	if (pixels->release)
		pixels->release(pixels->owner);
	g_clear_error(&pixels->damage);
	*pixels = (Htj2kPixels){ 0 };
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Htj2kPixels, htj2k_pixels_clear)

/* A carry holds at most `limit` bytes. Concurrent requests may share it, and any thread may empty
 * it at any time.
 */
Htj2kCarry *htj2k_carry_new(size_t limit);
void htj2k_carry_empty(Htj2kCarry *carry);
void htj2k_carry_free(Htj2kCarry *carry);
