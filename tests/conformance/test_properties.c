/* Properties of an engine, on streams of random geometry and coding. HTJ2K_SEEDS says how many, and
 * HTJ2K_FIRST_SEED where they start. Built once for each ENGINE.
 */
#include "tests/conformance/sample.h"
#include "tests/support/harness.h"

#define WINDOWS_A_PAGE 4

static uint32_t first_seed, end_seed;

static void
decode(uint32_t seed, const Htj2kRequest *request, Htj2kPixels *pixels)
{
	g_autoptr(GError) error = NULL;

	ck_assert_msg(ENGINE(request, pixels, &error), "seed %u, page %d: %s", seed, request->view.page,
		error ? error->message : "");
	ck_assert_msg(!pixels->damage, "seed %u: damage in a sound stream", seed);
}

static Sample *
open_encoded(uint32_t seed, const Encoded *encoded)
{
	g_autoptr(GError) error = NULL;
	Sample *sample = sample_open(encoded->data, encoded->length, seed / 2 % 2, &error);

	ck_assert_msg(sample, "seed %u: %s", seed, error ? error->message : "");
	return sample;
}

static void
assert_page(uint32_t seed, const Htj2kRequest *request, const Htj2kPixels *pixels,
	const EncodedPage *expected, bool is_float)
{
	Htj2kRect area = request->area;

	ck_assert_msg(area.x0 == expected->x0 && area.y0 == expected->y0 &&
			htj2k_rect_width(area) == expected->width &&
			htj2k_rect_height(area) == expected->height,
		"seed %u: page %d has the wrong bounds", seed, request->view.page);

	g_autofree char *difference = sample_compare(request, pixels, expected, is_float);
	ck_assert_msg(!difference, "seed %u: %s", seed, difference);
}

/* Puts the picture itself in place of what the encoder made of it. */
static void
fill_with_picture(EncodedPage *page, const EncoderOptions *options, const Htj2kImage *image)
{
	for (int c = 0; c < page->n_components; c++) {
		EncoderFormat format = encoder_format(options, c);
		int64_t first_x = htj2k_ceil_div(options->x0, format.dx);
		int64_t first_y = htj2k_ceil_div(options->y0, format.dy);

		for (int64_t i = 0; i < page->width * page->height; i++) {
			int64_t x = (page->x0 + i % page->width) * image->finest_dx / format.dx;
			int64_t y = (page->y0 + i / page->width) * image->finest_dy / format.dy;
			int64_t value = encoder_sample(options, c, MAX(x, first_x), MAX(y, first_y));

			if (image->components[c].complemented && value < 0)
				value ^= ((int64_t) 1 << (format.depth - 1)) - 1;
			page->samples[i * page->n_components + c] = value;
		}
	}
}

START_TEST(lossless_streams_give_back_the_picture)
{
	for (uint32_t seed = first_seed; seed < end_seed; seed++) {
		EncoderOptions options = encoder_random_options(seed, false);
		g_autoptr(Encoded) encoded = encoder_encode(&options);
		g_autoptr(EncodedPage) picture = encoded_page(encoded, 0);
		g_autoptr(Sample) sample = open_encoded(seed, encoded);
		g_auto(Htj2kPixels) pixels = { 0 };
		Htj2kRequest request = sample_request(sample, 0);

		request.threads = 1 + (int) (seed % 3);
		fill_with_picture(picture, &options, sample->image);
		decode(seed, &request, &pixels);
		assert_page(seed, &request, &pixels, picture, false);
	}
}
END_TEST

/* Sometimes wider samples than needed, and sometimes shifted up. */
static void
vary_packing(GRand *random, const Htj2kImage *image, Htj2kPacking *packing)
{
	int room = 32;

	if (packing->sample_bytes < 4 && g_rand_int_range(random, 0, 8) == 0)
		packing->sample_bytes *= 2;
	for (uint32_t c = 0; c < image->n_components; c++)
		room = MIN(room, 8 * packing->sample_bytes - image->components[c].depth);
	packing->shift = g_rand_boolean(random) ? room : 0;
}

static void
assert_crop(uint32_t seed, const Htj2kRequest *whole, const Htj2kPixels *page,
	const Htj2kRequest *part, const Htj2kPixels *window)
{
	Htj2kRect area = part->area;
	size_t pixel_bytes = (size_t) part->view.packing.sample_bytes *
		htj2k_codestream_image(part->codestream)->n_components;
	size_t row_bytes = pixel_bytes * htj2k_rect_width(area);

	for (int64_t y = area.y0; y < area.y1; y++) {
		int64_t first =
			(y - whole->area.y0) * htj2k_rect_width(whole->area) + area.x0 - whole->area.x0;

		if (memcmp(window->data + (y - area.y0) * row_bytes, page->data + first * pixel_bytes,
				row_bytes) != 0)
			ck_abort_msg("seed %u: page %d, window %ld, %ld to %ld, %ld differs in row %ld", seed,
				part->view.page, (long) area.x0, (long) area.y0, (long) area.x1, (long) area.y1,
				(long) y);
	}
}

/* On a codestream of their own, so that they meet its index in every state. */
static void
assert_windows(GRand *random, uint32_t seed, const Sample *sample, const Htj2kRequest *whole,
	const Htj2kPixels *page)
{
	Htj2kRequest part = *whole;

	part.codestream = sample->codestream;
	part.carry = g_rand_boolean(random) ? htj2k_carry_new(1 << 20) : NULL;
	for (int i = 0; i < WINDOWS_A_PAGE; i++) {
		g_auto(Htj2kPixels) window = { 0 };

		part.area = sample_random_window(random, whole->area, i % 2 ? 8 : G_MAXINT - 1);
		part.threads = g_rand_int_range(random, 1, 4);
		part.next_sides = g_rand_int_range(random, 0, 16);
		part.view.salvage = g_rand_boolean(random);
		decode(seed, &part, &window);
		assert_crop(seed, whole, page, &part, &window);
		if (g_rand_int_range(random, 0, 4) == 0)
			htj2k_codestream_trim(sample->codestream);
	}
	g_clear_pointer(&part.carry, htj2k_carry_free);
}

START_TEST(every_page_is_as_expected_and_every_window_is_its_crop)
{
	for (uint32_t seed = first_seed; seed < end_seed; seed++) {
		EncoderOptions options = encoder_random_options(seed, true);
		g_autoptr(Encoded) encoded = encoder_encode(&options);
		g_autoptr(Sample) for_pages = open_encoded(seed, encoded);
		g_autoptr(Sample) for_windows = open_encoded(seed, encoded);
		g_autoptr(GRand) random = g_rand_new_with_seed(~seed);

		for (int i = 0; i <= encoded->levels; i++) {
			int page = seed % 2 ? i : encoded->levels - i;
			g_autoptr(EncodedPage) expected = encoded_page(encoded, page);
			g_auto(Htj2kPixels) pixels = { 0 };
			Htj2kRequest request = sample_request(for_pages, page);

			if (!expected)
				continue;
			vary_packing(random, for_pages->image, &request.view.packing);
			decode(seed, &request, &pixels);
			assert_page(seed, &request, &pixels, expected, encoded->irreversible);
			assert_windows(random, seed, for_windows, &request, &pixels);
		}
	}
}
END_TEST

Suite *
test_suite(void)
{
	const char *obstacle = ON_DEVICE ? sample_why_no_cuda() : NULL;

	if (obstacle)
		test_skip(obstacle);
	if (ON_DEVICE)
		g_setenv("CK_FORK", "no", TRUE);
	first_seed = test_setting("HTJ2K_FIRST_SEED", 0);
	end_seed = first_seed + test_setting("HTJ2K_SEEDS", 300);

	Suite *suite = suite_create("properties");
	TCase *tests = test_case(suite, "random streams");
	tcase_set_timeout(tests, 0);
	tcase_add_test(tests, lossless_streams_give_back_the_picture);
	tcase_add_test(tests, every_page_is_as_expected_and_every_window_is_its_crop);
	return suite;
}
