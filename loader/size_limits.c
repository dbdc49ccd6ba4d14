#include "loader/size_limits.h"

#define MAX_COMPONENTS 4096
#define MAX_ROW_MIB 16
#define MAX_SAMPLES_LOG2 42

/* A few bytes can describe a blank image of any size. A real one this large is never that small. */
#define FREE_SAMPLES_LOG2 34
#define MAX_SAMPLES_PER_BYTE 65536

/* Each resolution of each tile-component costs time and memory, and in a whole file a packet. */
#define FREE_RESOLUTIONS_LOG2 21

#define LIFTED "; set `unlimited` to lift it"

/* VIPS_MAX_COORD is a constant in some versions of libvips and a function in others. */
static int
longest_side(void)
{
	GObjectClass *class = g_type_class_peek(VIPS_TYPE_IMAGE);

	return G_PARAM_SPEC_INT(g_object_class_find_property(class, "width"))->maximum;
}

gboolean
htj2k_check_size(Htj2kRect page, const Htj2kImage *image, const Htj2kColour *colour,
	uint64_t file_bytes, gboolean unlimited, GError **error)
{
	double width = (double) htj2k_rect_width(page), height = (double) htj2k_rect_height(page);
	double samples = width * height * MAX(image->n_components, (uint32_t) colour->bands);
	double row_bytes = width *
		MAX((double) image->n_components * colour->packing.sample_bytes,
			(double) colour->bands * (double) vips_format_sizeof(colour->format));

	if (MAX(width, height) > longest_side() || row_bytes > G_MAXINT)
		return htj2k_fail(error, HTJ2K_ERROR_LIMIT,
			"%.0fx%.0f is past libvips' limit of %d pixels a side and 2 GiB a row, even with "
			"`unlimited`",
			width, height, longest_side());
	if (unlimited)
		return TRUE;

	if (image->n_components > MAX_COMPONENTS)
		return htj2k_fail(error, HTJ2K_ERROR_LIMIT, "%u components is past the limit of %d" LIFTED,
			image->n_components, MAX_COMPONENTS);

	uint64_t tile_components =
		(uint64_t) image->tiles_across * image->tiles_down * image->n_components;
	if (tile_components * (image->levels + 1) > 1U << FREE_RESOLUTIONS_LOG2 &&
		tile_components > file_bytes)
		return htj2k_fail(error, HTJ2K_ERROR_LIMIT,
			"%" G_GUINT64_FORMAT " tile-components in %" G_GUINT64_FORMAT
			" bytes is past the limit "
			"of one a byte" LIFTED,
			tile_components, file_bytes);
	if (row_bytes > MAX_ROW_MIB << 20)
		return htj2k_fail(error, HTJ2K_ERROR_LIMIT,
			"%.0fx%.0f is past the limit of %d MiB a row" LIFTED, width, height, MAX_ROW_MIB);
	if (samples > (double) (1ULL << MAX_SAMPLES_LOG2))
		return htj2k_fail(error, HTJ2K_ERROR_LIMIT,
			"%.0fx%.0f is past the limit of 2^%d samples" LIFTED, width, height, MAX_SAMPLES_LOG2);
	if (samples > (double) (1ULL << FREE_SAMPLES_LOG2) &&
		samples > (double) file_bytes * MAX_SAMPLES_PER_BYTE)
		return htj2k_fail(error, HTJ2K_ERROR_LIMIT,
			"%.0fx%.0f from %" G_GUINT64_FORMAT " bytes is past the limit of %d samples a byte for "
			"images of over 2^%d samples" LIFTED,
			width, height, file_bytes, MAX_SAMPLES_PER_BYTE, FREE_SAMPLES_LOG2);
	return TRUE;
}
