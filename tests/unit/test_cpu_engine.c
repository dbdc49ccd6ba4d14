/* The CPU engine's scheduling: cells, threads, inputs and the carry. */
#include <string.h>

#include "kernels/cpu/kernels.h"
#include "loader/codestream/boxes.h"
#include "loader/counters.h"
#include "loader/engine.h"
#include "tests/encoder/encoder.h"
#include "tests/support/harness.h"

#define EXPECTED_FAILURE "the disk is gone"

/* A stream that is open, from memory or through `read`. */
typedef struct {
	Htj2kInput input;
	const uint8_t *bytes;
	gint reads_fail;
	Htj2kRequest request; /* For the whole image */
} Stream;

static gboolean
read_range(Htj2kInput *input, uint64_t offset, void *to, size_t length, GError **error)
{
	const Stream *stream = (const Stream *) input;

	if (stream->reads_fail)
		return htj2k_fail(error, HTJ2K_ERROR_IO, EXPECTED_FAILURE);
	memcpy(to, stream->bytes + offset, length);
	return TRUE;
}

static void
stream_free(Stream *stream)
{
	htj2k_carry_free(stream->request.carry);
	htj2k_codestream_free(stream->request.codestream);
	g_free(stream);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stream, stream_free)

/* NULL if it is refused. */
static Stream *
stream_open(const void *bytes, size_t length, bool in_memory)
{
	Stream *stream = g_new0(Stream, 1);
	uint64_t offset = 0;
	Htj2kCodestream *codestream = NULL;

	stream->input =
		(Htj2kInput){ .length = length, .memory = in_memory ? bytes : NULL, .read = read_range };
	stream->bytes = bytes;
	if (htj2k_boxes_find_codestream(&stream->input, &offset))
		codestream = htj2k_codestream_open(&stream->input, offset, length, NULL);
	if (!codestream) {
		g_free(stream);
		return NULL;
	}

	const Htj2kImage *image = htj2k_codestream_image(codestream);
	int depth = image->components[0].depth;

	stream->request = (Htj2kRequest){ .codestream = codestream,
		.view.packing.sample_bytes = depth > 16 ? 4 : 1 + (depth > 8),
		.area = htj2k_image_to_page(image, image->bounds, 0),
		.threads = 1 };
	return stream;
}

static size_t
pixel_bytes(const Htj2kRequest *request)
{
	return (size_t) htj2k_codestream_image(request->codestream)->n_components *
		request->view.packing.sample_bytes;
}

/* Returns how many blocks that took. */
static uint64_t
decode(const Htj2kRequest *request, Htj2kPixels *pixels)
{
	uint64_t before = htj2k_counter_get(HTJ2K_COUNT_CPU_BLOCKS);
	g_autoptr(GError) error = NULL;

	htj2k_cpu_decode(request, pixels, &error);
	assert_no_error(error);
	return htj2k_counter_get(HTJ2K_COUNT_CPU_BLOCKS) - before;
}

static uint64_t
assert_window_is_crop(const Htj2kRequest *request, Htj2kRect all, const Htj2kPixels *whole)
{
	g_auto(Htj2kPixels) pixels = { 0 };
	uint64_t blocks = decode(request, &pixels);
	Htj2kRect area = request->area;
	size_t size = pixel_bytes(request), row_size = htj2k_rect_width(area) * size;

	for (int64_t y = area.y0; y < area.y1; y++)
		if (memcmp(pixels.data + (y - area.y0) * row_size,
				whole->data + ((y - all.y0) * htj2k_rect_width(all) + area.x0 - all.x0) * size,
				row_size) != 0)
			ck_abort_msg("row %" G_GINT64_FORMAT " differs with %d threads", y, request->threads);
	return blocks;
}

/* Each spans several cells and patches both ways, or many tiles. */
static const EncoderOptions large_images[] = {
	{ .width = 2100, .height = 300, .n_components = 3, .transform = true, .style.levels = 5 },
	{ .width = 1100,
		.height = 600,
		.x0 = 1021,
		.y0 = 253,
		.style = { .levels = 4, .irreversible = true, .block_width_log2 = 5 },
		.blocks.passes = 3 },
	{ .width = 1300,
		.height = 280,
		.x0 = 3,
		.y0 = 1,
		.tile_width = 1101,
		.tile_height = 141,
		.n_components = 5,
		.n_formats = 3,
		.formats = { { .depth = 12 }, { .dx = 2, .dy = 2 }, { .dx = 3 } },
		.style = { .levels = 3, .layers = 2, .block_width_log2 = 10, .block_height_log2 = 2 },
		.blocks.passes = 3 },
	{ .width = 1100,
		.height = 1100,
		.picture = ENCODER_PICTURE_SPARSE,
		.style = { .block_width_log2 = 2, .block_height_log2 = 10, .coder = ENCODER_MIXED } },
	/* Its tiles are decoded in runs. */
	{ .width = 1500,
		.height = 700,
		.x0 = 37,
		.y0 = 11,
		.tile_width = 120,
		.tile_height = 72,
		.n_components = 3,
		.n_formats = 3,
		.formats = { { 0 }, { .dx = 2, .dy = 2 }, { .dx = 3 } },
		.style = { .levels = 3, .block_width_log2 = 4, .block_height_log2 = 4 } },
	/* Its tiles end inside samples, so they are taken in turns of one plan. */
	{ .width = 700,
		.height = 500,
		.tile_width = 67,
		.tile_height = 45,
		.n_components = 3,
		.n_formats = 3,
		.formats = { { 0 }, { .dx = 2, .dy = 2 }, { .dx = 2, .dy = 2 } },
		.style = { .levels = 2, .irreversible = true } },
};

static void
assert_pixels_expected(
	const Htj2kRequest *request, const Htj2kPixels *pixels, const Encoded *encoded)
{
	g_autoptr(EncodedPage) page = encoded_page(encoded, 0);

	for (int64_t i = 0; i < page->width * page->height * page->n_components; i++) {
		int64_t sample = request->view.packing.sample_bytes == 1 ? pixels->data[i]
																 : ((uint16_t *) pixels->data)[i];

		if (ABS(sample - page->samples[i]) > encoded->irreversible)
			ck_abort_msg("sample %" G_GINT64_FORMAT " is wrong", i);
	}
}

START_TEST(test_levels_threads_and_inputs_agree)
{
	g_autoptr(Encoded) encoded = encoder_encode(&large_images[_i]);
	g_auto(Htj2kPixels) whole = { 0 };

	for (Htj2kLevel level = 0; level < HTJ2K_N_LEVELS; level++) {
		g_autoptr(Stream) stream = stream_open(encoded->data, encoded->length, level % 2);
		Htj2kRequest *request = &stream->request;
		g_autoptr(Htj2kPlan) plan =
			htj2k_plan_new(request->codestream, &request->view, request->area, NULL, NULL);

		htj2k_cpu_kernels_force(htj2k_cpu_kernels_at(level));
		if (level == HTJ2K_LEVEL_PLAIN) {
			decode(request, &whole);
			assert_pixels_expected(request, &whole, encoded);
		}
		request->threads = 2 + 3 * (int) level;
		ck_assert_uint_eq(
			assert_window_is_crop(request, request->area, &whole), plan->n_coded_blocks);
	}
}
END_TEST

/* Window `index` of those, `step` thick, that cross `all` towards `side`. Empty after the last. */
static Htj2kRect
sweep_window(Htj2kRect all, unsigned side, int64_t step, int index)
{
	Htj2kRect window = all;
	bool vertical = side & (HTJ2K_SIDE_TOP | HTJ2K_SIDE_BOTTOM);
	int64_t *start = vertical ? &window.y0 : &window.x0, *end = vertical ? &window.y1 : &window.x1;

	*start = side & (HTJ2K_SIDE_BOTTOM | HTJ2K_SIDE_RIGHT) ? *start + index * step
														   : *end - (index + 1) * step;
	*end = *start + step;
	return htj2k_rect_intersect(window, all);
}

static uint64_t
sweep(const Stream *stream, unsigned side, const Htj2kPixels *whole)
{
	Htj2kRequest request = stream->request;
	uint64_t blocks = 0;

	request.next_sides = side;
	request.threads = 3;
	for (int i = 0;; i++) {
		request.area = sweep_window(stream->request.area, side, 101, i);
		if (htj2k_rect_is_empty(request.area))
			return blocks;
		blocks += assert_window_is_crop(&request, stream->request.area, whole);
	}
}

START_TEST(test_sweep_decodes_each_block_once)
{
	g_autoptr(Encoded) encoded = encoder_encode(&large_images[_i]);
	g_autoptr(Stream) stream = stream_open(encoded->data, encoded->length, true);
	g_auto(Htj2kPixels) whole = { 0 };
	uint64_t blocks = decode(&stream->request, &whole);

	ck_assert_uint_gt(sweep(stream, HTJ2K_SIDE_BOTTOM, &whole), blocks);
	stream->request.carry = htj2k_carry_new(64 << 20);
	for (unsigned side = HTJ2K_SIDE_TOP; side <= HTJ2K_SIDE_RIGHT; side <<= 1) {
		htj2k_carry_empty(stream->request.carry);
		ck_assert_uint_eq(sweep(stream, side, &whole), blocks);
	}
}
END_TEST

START_TEST(test_small_carry_still_helps)
{
	g_autoptr(Encoded) encoded = encoder_encode(&large_images[0]);
	g_autoptr(Stream) stream = stream_open(encoded->data, encoded->length, true);
	g_auto(Htj2kPixels) whole = { 0 };
	uint64_t least = decode(&stream->request, &whole);
	uint64_t most = sweep(stream, HTJ2K_SIDE_BOTTOM, &whole);

	stream->request.carry = htj2k_carry_new(200000);

	uint64_t blocks = sweep(stream, HTJ2K_SIDE_BOTTOM, &whole);

	ck_assert_uint_gt(blocks, least);
	ck_assert_uint_lt(blocks, most);
}
END_TEST

/* Gives the first and the last block in plan order a bad Scup, and returns the error to expect. */
static GError *
damage_two_blocks(const Stream *stream, uint8_t *bytes)
{
	const Htj2kRequest *request = &stream->request;
	g_autoptr(Htj2kPlan) plan =
		htj2k_plan_new(request->codestream, &request->view, request->area, NULL, NULL);
	GError *error = NULL;

	for (uint32_t i = 0; i < plan->n_blocks; i += plan->n_blocks - 1) {
		ck_assert_int_eq(plan->blocks[i].coder, HTJ2K_CODER_HT);
		bytes[plan->blocks[i].offset + plan->blocks[i].cleanup_length - 1] = 0xff;
	}
	htj2k_plan_judge(plan, &request->view, (Htj2kVerdict){ HTJ2K_STATUS_SCUP, 0 }, NULL, &error);
	return error;
}

START_TEST(test_first_bad_block_fails_every_window)
{
	EncoderOptions options = {
		.width = 600, .height = 600, .style.levels = 4, .picture = ENCODER_PICTURE_NOISE
	};
	g_autoptr(Encoded) encoded = encoder_encode(&options);
	g_autoptr(Stream) stream = stream_open(encoded->data, encoded->length, true);
	g_autoptr(GError) expected = damage_two_blocks(stream, encoded->data);
	Htj2kRequest request = stream->request;

	request.carry = stream->request.carry = htj2k_carry_new(64 << 20);
	request.next_sides = HTJ2K_SIDE_BOTTOM;
	request.threads = 4;
	request.view.salvage = _i;
	for (int i = 0; i < 2; i++) {
		g_auto(Htj2kPixels) pixels = { 0 };
		g_autoptr(GError) error = NULL;

		request.area = sweep_window(stream->request.area, HTJ2K_SIDE_BOTTOM, 300, i);
		ck_assert_int_eq(htj2k_cpu_decode(&request, &pixels, &error), request.view.salvage);
		assert_contains((_i ? pixels.damage : error)->message, expected->message);
	}
}
END_TEST

START_TEST(test_runs_of_tiles_report_the_first_bad_block)
{
	EncoderOptions options = { .width = 640,
		.height = 640,
		.tile_width = 64,
		.tile_height = 64,
		.style.levels = 2,
		.picture = ENCODER_PICTURE_NOISE };
	g_autoptr(Encoded) encoded = encoder_encode(&options);
	g_autoptr(Stream) stream = stream_open(encoded->data, encoded->length, true);
	g_auto(Htj2kPixels) whole = { 0 }, pixels = { 0 };
	g_autoptr(GError) error = NULL;

	decode(&stream->request, &whole);

	g_autoptr(GError) expected = damage_two_blocks(stream, encoded->data);

	stream->request.threads = 4;
	stream->request.view.salvage = _i;
	ck_assert_int_eq(htj2k_cpu_decode(&stream->request, &pixels, &error), _i);
	assert_contains((_i ? pixels.damage : error)->message, expected->message);

	/* All but the first and the last row of tiles is whole. */
	if (_i)
		ck_assert_mem_eq(pixels.data + 64 * 640, whole.data + 64 * 640, 512 * 640);
}
END_TEST

START_TEST(test_read_error_stops_all_threads)
{
	g_autoptr(Encoded) encoded = encoder_encode(&large_images[0]);
	g_autoptr(Stream) stream = stream_open(encoded->data, encoded->length, false);
	g_auto(Htj2kPixels) good = { 0 }, bad = { 0 };
	g_autoptr(GError) error = NULL;

	decode(&stream->request, &good);
	stream->reads_fail = TRUE;
	stream->request.threads = 4;
	stream->request.view.salvage = true;
	ck_assert(!htj2k_cpu_decode(&stream->request, &bad, &error));
	assert_contains(error->message, EXPECTED_FAILURE);
}
END_TEST

/* Returns whether the file is one that we decode. */
static bool
compare_levels_on(const char *path)
{
	g_autofree char *bytes = NULL;
	gsize length = 0;

	ck_assert_msg(g_file_get_contents(path, &bytes, &length, NULL), "cannot read %s", path);

	g_autoptr(Stream) stream = stream_open(bytes, length, true);
	g_auto(Htj2kPixels) whole = { 0 };

	htj2k_cpu_kernels_force(htj2k_cpu_kernels_at(HTJ2K_LEVEL_PLAIN));
	if (!stream || !htj2k_cpu_decode(&stream->request, &whole, NULL))
		return false;
	for (Htj2kLevel level = HTJ2K_LEVEL_BASELINE; level < HTJ2K_N_LEVELS; level++) {
		htj2k_cpu_kernels_force(htj2k_cpu_kernels_at(level));
		stream->request.threads = 1 << 2 * (HTJ2K_LEVEL_AVX512 - level);
		assert_window_is_crop(&stream->request, stream->request.area, &whole);
	}
	return true;
}

START_TEST(test_corpus_agrees_at_every_level)
{
	const char *corpus = g_getenv("HTJ2K_CORPUS");
	g_autofree char *manifest_path = g_build_filename(corpus, "manifest.tsv", NULL);
	g_autofree char *manifest = NULL;
	int refused = 0, compared = 0;

	ck_assert(g_file_get_contents(manifest_path, &manifest, NULL, NULL));

	g_auto(GStrv) lines = g_strsplit(manifest, "\n", -1);

	for (char **line = lines + 1; *line && **line; line++) {
		g_autofree char *path =
			g_strdup_printf("%s/%.*s", corpus, (int) strcspn(*line, "\t"), *line);

		*(compare_levels_on(path) ? &compared : &refused) += 1;
	}
	/* It has a stream or so that needs Part 2. */
	ck_assert_int_gt(compared, 20 * refused);
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("cpu_engine");

	/* The corpus is a test of its own, so that its absence shows as a skip. */
	if (g_getenv("HTJ2K_TEST_CORPUS_LEVELS")) {
		if (!g_getenv("HTJ2K_CORPUS") || !*g_getenv("HTJ2K_CORPUS"))
			test_skip("HTJ2K_CORPUS is not set");
		tcase_add_test(test_case(suite, "corpus"), test_corpus_agrees_at_every_level);
		return suite;
	}

	TCase *tests = test_case(suite, "windows");

	tcase_add_loop_test(tests, test_levels_threads_and_inputs_agree, 0, G_N_ELEMENTS(large_images));
	tcase_add_loop_test(tests, test_sweep_decodes_each_block_once, 0, G_N_ELEMENTS(large_images));
	tcase_add_test(tests, test_small_carry_still_helps);
	tcase_add_loop_test(tests, test_first_bad_block_fails_every_window, 0, 2);
	tcase_add_loop_test(tests, test_runs_of_tiles_report_the_first_bad_block, 0, 2);
	tcase_add_test(tests, test_read_error_stops_all_threads);
	return suite;
}
