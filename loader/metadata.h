/* What the boxes say besides pixels, under libvips' field names. */
#pragma once

#include "loader/colour.h"

/* Attaches the profile, CICP, resolution, XMP, EXIF and orientation to `out`, whose other
 * header fields are set already. Metadata that cannot be understood is left out.
 */
void htj2k_metadata_attach(
	VipsImage *out, const Htj2kBoxes *boxes, const Htj2kImage *image, const Htj2kColour *colour);
