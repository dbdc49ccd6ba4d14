#include "loader/codestream/box_contents.h"

#include <math.h>
#include <string.h>

/* As many as a codestream may have components. */
#define MAX_CHANNELS 16384

static gboolean
fail_malformed(GError **error, const char *box)
{
	return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "the %s box is malformed", box);
}

static gboolean
keep_blob(Htj2kBlob *blob, const char *prefix, size_t prefix_size, Htj2kReader rest, GError **error)
{
	if (!(blob->data = htj2k_allocate(prefix_size + rest.left, 1, error)))
		return FALSE;

	blob->size = prefix_size + rest.left;
	memcpy(blob->data, prefix, prefix_size);
	memcpy(blob->data + prefix_size, rest.bytes, rest.left);
	return TRUE;
}

/* Whether the colours come out right by this specification alone. */
static bool
is_understood(const Htj2kSpecification *specification)
{
	if (specification->method != HTJ2K_METHOD_ENUMERATED)
		return specification->method != HTJ2K_METHOD_NONE;

	switch (specification->space) {
	case HTJ2K_SPACE_BILEVEL:
	case HTJ2K_SPACE_BILEVEL_2:
	case HTJ2K_SPACE_GREY:
	case HTJ2K_SPACE_SRGB:
	case HTJ2K_SPACE_SYCC:
	case HTJ2K_SPACE_ESYCC:
	case HTJ2K_SPACE_YCBCR_709_VIDEO:
	case HTJ2K_SPACE_YCBCR_601_FULL:
	case HTJ2K_SPACE_YCBCR_601_VIDEO:
	case HTJ2K_SPACE_CMYK:
		return true;
	default:
		return false;
	}
}

/* A reader takes the highest precedence that it understands (T.801 M.11.7.2). In a JP2 file all
 * have precedence 0, and the first counts (T.800 I.5.3.3).
 */
static bool
is_preferred(const Htj2kSpecification *offered, const Htj2kSpecification *held)
{
	if (held->method == HTJ2K_METHOD_NONE)
		return true;
	return is_understood(offered) &&
		(!is_understood(held) || offered->precedence > held->precedence);
}

gboolean
htj2k_parse_specification(Htj2kBoxes *boxes, Htj2kReader contents, GError **error)
{
	uint32_t method = htj2k_read(&contents, 1);
	uint32_t precedence = htj2k_read(&contents, 1);
	Htj2kSpecification offered = { .precedence = (int) (precedence ^ 0x80) - 0x80 };

	htj2k_read(&contents, 1); /* APPROX */
	if (method == 1) {
		offered.method = HTJ2K_METHOD_ENUMERATED;
		offered.space = htj2k_read(&contents, 4);
	}
	else if ((method == 2 || method == 3) && contents.left > 0)
		offered.method = HTJ2K_METHOD_PROFILE;
	else if (method == 5) {
		offered.method = HTJ2K_METHOD_CICP;
		offered.cicp.primaries = (uint16_t) htj2k_read(&contents, 2);
		offered.cicp.transfer = (uint16_t) htj2k_read(&contents, 2);
		offered.cicp.matrix = (uint16_t) htj2k_read(&contents, 2);
		offered.cicp.full_range = htj2k_read(&contents, 1) & 0x80;
	}
	if (contents.overrun)
		return fail_malformed(error, "colour specification");
	if (!is_preferred(&offered, &boxes->specification))
		return TRUE;

	g_free(boxes->specification.profile.data);
	boxes->specification = offered;
	return offered.method != HTJ2K_METHOD_PROFILE ||
		keep_blob(&boxes->specification.profile, "", 0, contents, error);
}

static size_t
entry_bytes(Htj2kPrecision precision)
{
	return (precision.depth + 7U) / 8;
}

static gboolean
parse_palette_columns(Htj2kPalette *palette, Htj2kReader *contents, GError **error)
{
	size_t row_bytes = 0;

	palette->precisions = htj2k_allocate(palette->n_columns, sizeof(Htj2kPrecision), error);
	if (!palette->precisions)
		return FALSE;

	for (uint32_t column = 0; column < palette->n_columns; column++) {
		uint32_t field = htj2k_read(contents, 1);
		Htj2kPrecision precision = { (uint8_t) ((field & 0x7f) + 1), field & 0x80 };

		if (precision.depth > 32)
			return htj2k_fail(error, HTJ2K_ERROR_UNSUPPORTED,
				"palette entries of %d bits are not supported", precision.depth);
		palette->precisions[column] = precision;
		row_bytes += entry_bytes(precision);
	}
	if (row_bytes == 0 || palette->n_entries == 0 ||
		contents->left < row_bytes * palette->n_entries)
		return fail_malformed(error, "palette");
	return TRUE;
}

gboolean
htj2k_parse_palette(Htj2kBoxes *boxes, Htj2kReader contents, GError **error)
{
	Htj2kPalette *palette = &boxes->palette;

	palette->n_entries = htj2k_read(&contents, 2);
	palette->n_columns = htj2k_read(&contents, 1);
	if (!parse_palette_columns(palette, &contents, error))
		return FALSE;

	size_t n_values = (size_t) palette->n_entries * palette->n_columns;
	if (!(palette->values = htj2k_allocate(n_values, sizeof(uint32_t), error)))
		return FALSE;

	for (size_t entry = 0; entry < palette->n_entries; entry++)
		for (size_t column = 0; column < palette->n_columns; column++)
			palette->values[column * palette->n_entries + entry] =
				htj2k_read(&contents, entry_bytes(palette->precisions[column]));
	return TRUE;
}

gboolean
htj2k_parse_mappings(Htj2kBoxes *boxes, Htj2kReader contents, GError **error)
{
	size_t count = contents.left / 4;

	if (count == 0 || count > MAX_CHANNELS)
		return fail_malformed(error, "component mapping");
	if (!(boxes->mappings = htj2k_allocate(count, sizeof(Htj2kMapping), error)))
		return FALSE;

	for (; boxes->n_mappings < count; boxes->n_mappings++) {
		Htj2kMapping *mapping = &boxes->mappings[boxes->n_mappings];

		mapping->component = (uint16_t) htj2k_read(&contents, 2);
		uint32_t type = htj2k_read(&contents, 1);
		mapping->column = (uint8_t) htj2k_read(&contents, 1);
		mapping->through_palette = type == 1;
		if (type > 1)
			return fail_malformed(error, "component mapping");
	}
	return TRUE;
}

gboolean
htj2k_parse_definitions(Htj2kBoxes *boxes, Htj2kReader contents, GError **error)
{
	size_t count = htj2k_read(&contents, 2);

	if (contents.overrun || contents.left < 6 * count)
		return fail_malformed(error, "channel definition");
	if (!(boxes->definitions = htj2k_allocate(count, sizeof(Htj2kDefinition), error)))
		return FALSE;

	for (; boxes->n_definitions < count; boxes->n_definitions++) {
		Htj2kDefinition *definition = &boxes->definitions[boxes->n_definitions];

		definition->channel = (uint16_t) htj2k_read(&contents, 2);
		definition->type = (uint16_t) htj2k_read(&contents, 2);
		definition->association = (uint16_t) htj2k_read(&contents, 2);
	}
	return TRUE;
}

static double
read_ratio(Htj2kReader *contents)
{
	double numerator = htj2k_read(contents, 2);
	double denominator = htj2k_read(contents, 2);

	return denominator > 0 ? numerator / denominator : 0;
}

static double
read_power_of_ten(Htj2kReader *contents)
{
	return pow(10, (int) (htj2k_read(contents, 1) ^ 0x80) - 0x80);
}

static Htj2kDensity
read_density(Htj2kReader contents)
{
	Htj2kDensity density, none = { 0, 0 };

	density.y = read_ratio(&contents);
	density.x = read_ratio(&contents);
	density.y *= read_power_of_ten(&contents);
	density.x *= read_power_of_ten(&contents);
	return !contents.overrun && density.x > 0 && density.y > 0 ? density : none;
}

gboolean
htj2k_parse_capture_density(Htj2kBoxes *boxes, Htj2kReader contents, GError **error)
{
	boxes->capture = read_density(contents);
	return TRUE;
}

gboolean
htj2k_parse_display_density(Htj2kBoxes *boxes, Htj2kReader contents, GError **error)
{
	boxes->display = read_density(contents);
	return TRUE;
}

gboolean
htj2k_parse_xmp(Htj2kBoxes *boxes, Htj2kReader contents, GError **error)
{
	return contents.left == 0 || keep_blob(&boxes->xmp, "", 0, contents, error);
}

/* Writers put nothing, "Exif\0\0", a 4-byte offset, or both before the TIFF header. */
gboolean
htj2k_parse_exif(Htj2kBoxes *boxes, Htj2kReader contents, GError **error)
{
	for (int skipped = 0; skipped <= 10 && contents.left >= 8; skipped++) {
		if (memcmp(contents.bytes, "II*\0", 4) == 0 || memcmp(contents.bytes, "MM\0*", 4) == 0)
			return keep_blob(&boxes->exif, "Exif\0\0", 6, contents, error);
		htj2k_read(&contents, 1);
	}
	return TRUE;
}
