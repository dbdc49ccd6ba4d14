/* The limits on a page's size, which docs/formats.md states. */
#pragma once

#include "loader/colour.h"

gboolean htj2k_check_size(Htj2kRect page, const Htj2kImage *image, const Htj2kColour *colour,
	uint64_t file_bytes, gboolean unlimited, GError **error);
