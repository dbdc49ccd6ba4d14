/* Shrink-on-load, in each of the three thumbnail operations. */
#include <string.h>

#include "tests/support/box_writer.h"
#include "tests/support/module.h"

enum {
	FROM_FILE,
	FROM_BUFFER,
	FROM_SOURCE,
	N_WAYS
};

static const EncoderOptions picture = { .width = 1601,
	.height = 1203,
	.style = { .levels = 12,
		.block_width_log2 = 4,
		.block_height_log2 = 4,
		.progression = ENCODER_RPCL },
	.layout = { .brand = "jph " },
	.picture = ENCODER_PICTURE_NOISE };

/* Blocks in the picture's page 2, generously, and far fewer than page 0's 7,500. */
#define FEW_BLOCKS 2500

typedef struct {
	int width, height;
	VipsSize size;
	VipsInteresting crop;
	const char *options;
} Request;

/* The finished pixels, or NULL. */
static VipsImage *
thumbnail(const void *data, size_t length, int way, Request request)
{
	g_autofree char *name = g_strdup_printf("%zu.jph", length);
	g_autofree char *path =
		g_strdup_printf("%s[%s]", module_write_file(name, data, length), request.options);
	g_autoptr(VipsSource) source = vips_source_new_from_memory(data, length);
	g_autoptr(VipsImage) lazy = NULL;

#define ARGUMENTS \
	&lazy, request.width, "height", request.height, "size", request.size, "crop", request.crop
	if (way == FROM_FILE)
		vips_thumbnail(path, ARGUMENTS, NULL);
	else if (way == FROM_BUFFER)
		vips_thumbnail_buffer(
			(void *) data, length, ARGUMENTS, "option_string", request.options, NULL);
	else
		vips_thumbnail_source(source, ARGUMENTS, "option_string", request.options, NULL);
	return lazy ? vips_image_copy_memory(lazy) : NULL;
}

static void
assert_size(const void *data, size_t length, int way, Request request, int width, int height)
{
	g_autoptr(VipsImage) image = thumbnail(data, length, way, request);

	assert_vips_ok(!image);
	ck_assert_msg(abs(image->Xsize - width) + abs(image->Ysize - height) <= 1 &&
			(image->Xsize == request.width || image->Ysize == request.height ||
				width == picture.width),
		"%dx%d is not %dx%d", image->Xsize, image->Ysize, width, height);
}

START_TEST(decodes_a_small_page)
{
	EncoderOptions options = picture;

	if (_i >= N_WAYS) {
		options.x0 = 77;
		options.y0 = 13;
		options.n_components = options.n_formats = 3;
		options.formats[1] = options.formats[2] = (EncoderFormat){ .dx = 2, .dy = 2 };
	}

	g_autoptr(Encoded) encoded = encoder_encode(&options);

	/* With the origin, page 2 is 400 wide, and 8.18 passes over a page of the very size wanted. */
	assert_size(encoded->data, encoded->length, _i % N_WAYS, (Request){ 399, 399, .options = "" },
		399, 300);
	ck_assert_uint_lt(module_counter("cpu_blocks"), FEW_BLOCKS);
}
END_TEST

START_TEST(size_down_gives_the_size_asked_for)
{
	g_autoptr(Encoded) encoded = encoder_encode(&picture);
	Request fit = { 400, 400, VIPS_SIZE_DOWN, VIPS_INTERESTING_NONE, "" };
	Request fill = { 400, 400, VIPS_SIZE_DOWN, VIPS_INTERESTING_CENTRE, "" };
	Request larger = { 2000, 2000, VIPS_SIZE_DOWN, VIPS_INTERESTING_NONE, "" };

	assert_size(encoded->data, encoded->length, _i, fit, 400, 301);
	ck_assert_uint_lt(module_counter("cpu_blocks"), FEW_BLOCKS);
	assert_size(encoded->data, encoded->length, _i, fill, 400, 400);
	assert_size(encoded->data, encoded->length, _i, larger, 1601, 1203);
}
END_TEST

START_TEST(size_down_respects_orientation)
{
	/* A uuid box of EXIF with one tag: turn a quarter clockwise. */
	static const char exif[] = "\0\0\0\x32uuidJpgTiffExif->JP2"
							   "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
	enum {
		AFTER_FTYP = 32
	};
	g_autoptr(Encoded) encoded = encoder_encode(&picture);
	g_autoptr(GByteArray) file = g_byte_array_new();

	g_byte_array_append(file, encoded->data, AFTER_FTYP);
	g_byte_array_append(file, (const uint8_t *) exif, sizeof exif - 1);
	g_byte_array_append(file, encoded->data + AFTER_FTYP, encoded->length - AFTER_FTYP);
	assert_size(
		file->data, file->len, _i, (Request){ 390, 1000, VIPS_SIZE_DOWN, .options = "" }, 390, 519);
	ck_assert_uint_lt(module_counter("cpu_blocks"), FEW_BLOCKS);
}
END_TEST

START_TEST(a_cut_fails_only_if_it_matters)
{
	g_autoptr(Encoded) encoded = encoder_encode(&picture);
	Request request = { 300, 300, .options = "" };
	g_autoptr(VipsImage) whole = thumbnail(encoded->data, encoded->length, _i, request);
	g_autoptr(VipsImage) from_prefix = thumbnail(encoded->data, encoded->length / 4, _i, request);

	assert_images_equal(from_prefix, whole);
	assert_vips_fails(!thumbnail(encoded->data, encoded->length / 20, _i, request), "truncated");

	request.options = "salvage";
	assert_size(encoded->data, encoded->length / 20, _i, request, 300, 225);
}
END_TEST

static void
assert_made_from_page(const void *data, size_t length, int way, const char *options, int page)
{
	g_autoptr(VipsImage) image =
		thumbnail(data, length, way, (Request){ 150, 150, .options = options });
	g_autoptr(VipsImage) loaded = vips_image_new_from_buffer(data, length, "", "page", page, NULL);
	g_autoptr(VipsImage) expected = NULL;

	assert_vips_ok(!image || !loaded || vips_thumbnail_image(loaded, &expected, 150, NULL));
	assert_images_equal(image, expected);
}

START_TEST(resizes_the_least_page_that_covers_or_the_one_named)
{
	g_autoptr(Encoded) encoded = encoder_encode(&picture);

	assert_made_from_page(encoded->data, encoded->length, _i, "", 3);
	assert_made_from_page(encoded->data, encoded->length, _i, "page=1", 1);
	assert_made_from_page(encoded->data, encoded->length, _i, "page=2", 2);
	assert_made_from_page(encoded->data, encoded->length, _i, "page=11", 11);
}
END_TEST

START_TEST(a_palette_is_applied_before_shrinking)
{
	EncoderOptions options = { .width = 700,
		.height = 500,
		.n_formats = 1,
		.formats = { { .depth = 2 } },
		.style.levels = 3,
		.picture = ENCODER_PICTURE_NOISE };
	g_autoptr(GByteArray) file = file_new(&options,
		BOXES(ENUMERATED("\x10"), BOX("pclr", "\0\4\3\7\7\7\xff\0\0\0\xff\0\0\0\xff\xff\xff\0")));

	assert_made_from_page(file->data, file->len, _i, "", 0);
}
END_TEST

static void *
count_load(void *object, void *count, void *unused)
{
	*(int *) count += VIPS_IS_FOREIGN_LOAD(object);
	return NULL;
}

START_TEST(pages_are_measured_without_loading_them)
{
	g_autoptr(Encoded) encoded = encoder_encode(&picture);
	int n_loads = 0;

	vips_cache_set_max(100);
	assert_size(
		encoded->data, encoded->length, FROM_FILE, (Request){ 399, 399, .options = "" }, 399, 300);
	vips_object_map(count_load, &n_loads, NULL);
	/* The header, pages 0 and 1, and the page chosen; the picture has 11. */
	ck_assert_int_le(n_loads, 4);
	ck_assert_int_gt(n_loads, 0);
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("thumbnail");
	TCase *tests = module_test_case(suite, "thumbnail");

	tcase_add_loop_test(tests, decodes_a_small_page, 0, 2 * N_WAYS);
	tcase_add_loop_test(tests, size_down_gives_the_size_asked_for, 0, N_WAYS);
	tcase_add_loop_test(tests, size_down_respects_orientation, 0, N_WAYS);
	tcase_add_loop_test(tests, a_cut_fails_only_if_it_matters, 0, N_WAYS);
	tcase_add_loop_test(tests, resizes_the_least_page_that_covers_or_the_one_named, 0, N_WAYS);
	tcase_add_loop_test(tests, a_palette_is_applied_before_shrinking, 0, N_WAYS);
	tcase_add_test(tests, pages_are_measured_without_loading_them);
	return suite;
}
