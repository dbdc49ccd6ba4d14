#include "tests/fuzz/target.h"

#include <string.h>

#include "loader/codestream/boxes.h"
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

static bool
decode(const Htj2kRequest *request, Htj2kPixels *pixels, GError **error)
{
	bool decoded = htj2k_cpu_decode(request, pixels, error);

	if (decoded)
		g_assert_no_error(*error);
	else
		check_error(*error);
	return decoded;
}

/* Coding parameters that contradict each other leave no picture to speak of. */
static bool
is_beyond_salvage(const GError *error)
{
	return error->code != HTJ2K_ERROR_DAMAGED || strstr(error->message, "too few step sizes") ||
		strstr(error->message, "a component transform joins");
}

/* Salvage gives a picture in place of damage and says so; without damage it changes nothing. */
static void
decode_both_ways(Htj2kRequest request)
{
	g_auto(Htj2kPixels) strict = { 0 };
	g_auto(Htj2kPixels) salvaged = { 0 };
	g_autoptr(GError) strict_error = NULL;
	g_autoptr(GError) salvage_error = NULL;

	bool is_sound = decode(&request, &strict, &strict_error);
	request.view.salvage = true;
	bool is_salvaged = decode(&request, &salvaged, &salvage_error);

	g_assert_null(strict.damage);
	if (!is_salvaged && !is_beyond_salvage(salvage_error))
		g_assert_no_error(salvage_error);
	if (is_sound) {
		g_assert_true(is_salvaged && !salvaged.damage);
		g_assert_true(memcmp(strict.data, salvaged.data, sample_bytes(&request)) == 0);
	}
	else if (is_salvaged)
		check_error(salvaged.damage);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
	Htj2kInput input = { length, data, NULL };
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
	decode_both_ways(request);
	return 0;
}
