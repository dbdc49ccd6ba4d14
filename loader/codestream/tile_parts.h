/* Where each tile's parts lie: from TLM, or by following the chain of SOT markers no further than
 * is asked for. Any thread may ask. */
#pragma once

#include "loader/codestream/main_header.h"

#define HTJ2K_SOT_BYTES 12

typedef struct {
	uint64_t start, end; /* From its SOT; the end is cut to the codestream's */
	bool may_be_cut; /* Its length passes the end of the codestream, or is not given */
	uint8_t index, declared_count; /* TPsot and TNsot */

	const uint8_t *packed_headers; /* Its share of PPM, or NULL */
	uint32_t packed_length;
} Htj2kTilePart;

typedef struct Htj2kTileParts Htj2kTileParts;

/* The header and `peek` must outlive it. */
Htj2kTileParts *htj2k_tile_parts_new(
	const Htj2kMainHeader *header, Htj2kPeek *peek, bool use_tlm, GError **error);
void htj2k_tile_parts_free(Htj2kTileParts *parts);

/* Finds the part after the one that `*cursor` stands for, which starts as 0, and advances it.
 * `*found` is false if the tile has no more.
 */
gboolean htj2k_tile_parts_next(Htj2kTileParts *parts, Htj2kPeek *peek, uint32_t tile,
	uint32_t *cursor, Htj2kTilePart *part, bool *found, GError **error);

/* Follows the chain to its end. If that is an EOC marker, no part can be missing. */
gboolean htj2k_tile_parts_reach_eoc(Htj2kTileParts *parts, bool *reached, GError **error);
