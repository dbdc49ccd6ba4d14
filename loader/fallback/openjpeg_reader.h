/* One pass of OpenJPEG over a codestream, tile by tile. It prints nothing. */
#pragma once

#include "loader/engine.h"

#define HTJ2K_EOC_BYTES "\xff\xd9"

typedef struct Htj2kOpenjpegReader Htj2kOpenjpegReader;

typedef struct {
	uint32_t index;
	const uint8_t *samples; /* Valid until the next tile */
	size_t size;
} Htj2kOpenjpegTile;

/* Prepares to read the tiles in `area` of the reference grid. Without `has_eoc` that marker is
 * supplied and truncation is overlooked, so the caller must have looked for it.
 */
Htj2kOpenjpegReader *htj2k_openjpeg_open(
	const Htj2kRequest *request, Htj2kRect area, bool has_eoc, GError **error);
void htj2k_openjpeg_close(Htj2kOpenjpegReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Htj2kOpenjpegReader, htj2k_openjpeg_close)

/* It is an error if none is left. */
gboolean htj2k_openjpeg_next_tile(
	Htj2kOpenjpegReader *reader, Htj2kOpenjpegTile *tile, GError **error);
