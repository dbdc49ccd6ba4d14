/* The main header of a codestream. */
#pragma once

#include "loader/codestream/codestream.h"
#include "loader/codestream/parameters.h"

/* Starts zeroed, and is immutable once read. */
typedef struct {
	Htj2kImage image;
	Htj2kParameters parameters;
	Htj2kSeries tlm, ppm;
	uint64_t first_tile_part; /* Its offset */
} Htj2kMainHeader;

/* Clear the header afterwards, whether this works or not. */
gboolean htj2k_main_header_read(
	Htj2kMainHeader *header, Htj2kPeek *peek, uint64_t offset, GError **error);
void htj2k_main_header_clear(Htj2kMainHeader *header);
