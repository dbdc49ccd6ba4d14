/* What the boxes that matter hold. Each parser takes the whole contents of one box. */
#pragma once

#include "loader/codestream/boxes.h"
#include "loader/codestream/reader.h"

/* Contents that make no sense are HTJ2K_ERROR_DAMAGED or HTJ2K_ERROR_UNSUPPORTED if the colours
 * depend on them, and are otherwise passed over.
 */
typedef gboolean Htj2kBoxParser(Htj2kBoxes *boxes, Htj2kReader contents, GError **error);

Htj2kBoxParser htj2k_parse_specification, htj2k_parse_palette, htj2k_parse_mappings,
	htj2k_parse_definitions, htj2k_parse_capture_density, htj2k_parse_display_density,
	htj2k_parse_xmp, htj2k_parse_exif;
