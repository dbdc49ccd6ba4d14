#include "tests/fuzz/target.h"

#include <string.h>

#include "kernels/cpu/kernels.h"
#include "loader/colour.h"
#include "tests/conformance/sample.h"

/* A header can describe any size, and a window costs what it covers. */
#define MAX_SIDE 48
#define MAX_SAMPLES (4 * MAX_SIDE * MAX_SIDE)

static void
check_error(const GError *error)
{
	g_assert_nonnull(error);
	g_assert_true(error->domain == HTJ2K_ERROR);
	g_assert_true(error->message[0] && !strchr(error->message, '\n'));
}

/* Coding parameters that contradict each other leave no picture to speak of. */
static bool
is_beyond_salvage(const GError *error)
{
	return error->code != HTJ2K_ERROR_DAMAGED || strstr(error->message, "too few step sizes") ||
		strstr(error->message, "a component transform joins");
}

/* At the best instruction level up to `level`. */
static bool
decode(const Htj2kRequest *request, int level, Htj2kPixels *pixels, GError **error)
{
	while (!htj2k_cpu_kernels_at(level))
		level--;
	htj2k_cpu_kernels_force(htj2k_cpu_kernels_at(level));

	bool decoded = htj2k_cpu_decode(request, pixels, error);
	if (decoded)
		g_assert_no_error(*error);
	else
		check_error(*error);
	return decoded;
}

/* Salvage gives a picture in place of damage and says so; without damage it changes nothing. Vector
 * kernels give what the plain ones do, on damage too.
 */
static void
decode_every_way(Htj2kRequest request, int level, Htj2kPixels *salvaged)
{
	g_auto(Htj2kPixels) strict = { 0 };
	g_auto(Htj2kPixels) again = { 0 };
	g_autoptr(GError) strict_error = NULL;
	g_autoptr(GError) error = NULL;
	bool is_sound = decode(&request, level, &strict, &strict_error);

	g_assert_null(strict.damage);
	request.view.salvage = true;
	if (!decode(&request, HTJ2K_LEVEL_PLAIN, salvaged, &error)) {
		if (is_sound || !is_beyond_salvage(error))
			g_assert_no_error(error);
		return;
	}

	g_assert_true(is_sound == !salvaged->damage);
	if (!is_sound) {
		check_error(salvaged->damage);
		g_assert_true(decode(&request, level, &again, &error) && again.damage);
		g_assert_cmpstr(again.damage->message, ==, salvaged->damage->message);
	}
	g_assert_true(
		memcmp(is_sound ? strict.data : again.data, salvaged->data, sample_bytes(&request)) == 0);
}

static void
decode_to_bands(const Sample *sample, Htj2kRequest request, int level, bool raw)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Htj2kColour) colour = htj2k_colour_new(sample->image, sample->boxes, raw, &error);
	g_auto(Htj2kPixels) pixels = { 0 };
	size_t n_pixels = htj2k_rect_area(request.area);

	if (!colour) {
		check_error(error);
		return;
	}

	request.view.packing = colour->packing;
	decode_every_way(request, level, &pixels);
	if (pixels.data && !colour->is_identity) {
		void *bands = g_malloc(n_pixels * colour->bands * vips_format_sizeof(colour->format));

		htj2k_colour_convert(colour, pixels.data, bands, n_pixels);
		g_free(bands);
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
	Htj2kInput input = { .length = length, .memory = data };
	g_autoptr(GError) error = NULL;
	uint64_t offset;

	if (htj2k_boxes_find_codestream(&input, &offset))
		htj2k_codestream_is_ht(&input, offset);

	/* The last byte, usually of EOC, also chooses how to read the file and what to ask of it. */
	uint8_t choice = length ? data[length - 1] : 0;
	g_autoptr(Sample) sample = sample_open(data, length, choice & 1, &error);
	if (!sample) {
		check_error(error);
		return 0;
	}

	const Htj2kImage *image = sample->image;
	Htj2kRequest request =
		sample_request(sample, choice & 2 ? choice / 8 % (image->levels + 1) : 0);
	int side = MAX_SIDE;
	if (htj2k_rect_is_empty(request.area))
		return 0;
	while (side > 1 && side * side * image->n_components > MAX_SAMPLES)
		side /= 2;

	if (choice & 4) {
		g_autoptr(GRand) random = g_rand_new_with_seed(choice);

		request.area = sample_random_window(random, request.area, side);
	}
	request.area.x1 = MIN(request.area.x1, request.area.x0 + side);
	request.area.y1 = MIN(request.area.y1, request.area.y0 + side);
	decode_to_bands(sample, request, HTJ2K_LEVEL_BASELINE + choice / 8 % 3, choice >= 0xE0);
	return 0;
}
