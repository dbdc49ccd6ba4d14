#include "loader/metadata.h"

/* libvips 8.14 warns about a larger block, and does not read it. */
#define MAX_EXIF_BYTES (1 << 20)

static void
attach_blob(VipsImage *out, const char *name, Htj2kBlob blob)
{
	if (blob.data)
		vips_image_set_blob_copy(out, name, blob.data, blob.size);
}

/* The fields describe the pixels that the user gets. */
static void
attach_cicp(VipsImage *out, Htj2kCicp cicp, bool is_rendered)
{
	vips_image_set_int(out, "cicp-colour-primaries", cicp.primaries);
	vips_image_set_int(out, "cicp-transfer-characteristics", cicp.transfer);
	vips_image_set_int(out, "cicp-matrix-coefficients", is_rendered ? 0 : cicp.matrix);
	vips_image_set_int(out, "cicp-full-range-flag", is_rendered || cicp.full_range);
}

void
htj2k_metadata_attach(
	VipsImage *out, const Htj2kBoxes *boxes, const Htj2kImage *image, const Htj2kColour *colour)
{
	attach_blob(out, VIPS_META_ICC_NAME, boxes->specification.profile);
	attach_blob(out, VIPS_META_XMP_NAME, boxes->xmp);
	if (boxes->specification.method == HTJ2K_METHOD_CICP)
		attach_cicp(out, boxes->specification.cicp, colour->is_rendered);

	/* From this libvips itself sets the exif-ifd fields, the orientation and the resolution. */
	if (boxes->exif.size <= MAX_EXIF_BYTES)
		attach_blob(out, VIPS_META_EXIF_NAME, boxes->exif);

	/* Every page has the resolution of the first, as when libvips shrinks a JPEG or reads a level
	 * of a slide. Otherwise that of a thumbnail would depend on the page that it was made from.
	 */
	Htj2kDensity density = boxes->capture.x > 0 ? boxes->capture : boxes->display;
	if (density.x > 0) {
		out->Xres = density.x / 1000 / image->finest_dx;
		out->Yres = density.y / 1000 / image->finest_dy;
	}
}
