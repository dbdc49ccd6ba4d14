/* Decodes one window on one device. A large window is cut into strips, a few of which are in
 * progress at once, so that one is planned or staged while another is on the device or the bus.
 */
#pragma once

#include "cuda_runtime/context.h"
#include "loader/engine.h"

/* An error of the device's is in the domain HTJ2K_GPU_ERROR. */
gboolean htj2k_cuda_decode_window(
	Htj2kContext *context, const Htj2kRequest *request, Htj2kPixels *pixels, GError **error);
