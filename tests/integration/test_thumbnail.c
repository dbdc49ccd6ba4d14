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
	assert_made_from_page(encoded->data, encoded->length, _i, "page=0", 3);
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

/* The module's first load does that, too late for a thumbnail that has begun. */
static void
change_thumbnail(void)
{
	g_autoptr(Encoded) encoded = encoder_encode(&(EncoderOptions){ .width = 8, .height = 8 });

	g_object_unref(module_open(encoded, ""));
}

static void *
count_load(void *object, void *count, void *unused)
{
	*(int *) count += VIPS_IS_FOREIGN_LOAD(object);
	return NULL;
}

static int
count_loads(void)
{
	int count = 0;

	vips_object_map(count_load, &count, NULL);
	return count;
}

/* The operation cache keeps the loads to be counted, and hands them to later callers. */
START_TEST(one_load_serves_every_page)
{
	g_autoptr(Encoded) encoded = encoder_encode(&picture);
	const char *path = module_write_file("shared.jph", encoded->data, encoded->length);
	static const int pages[] = { 4, 1, 3, 0 };

	change_thumbnail();
	vips_cache_set_max(1000);
	for (size_t i = 0; i < G_N_ELEMENTS(pages); i++) {
		int width = (picture.width >> pages[i]) - 9;
		g_autoptr(VipsImage) image = NULL, expected = NULL;
		int n_loads = count_loads();

		/* The second time, the first load comes from the cache, and pages 0 and 1 are loaded. */
		assert_vips_ok(vips_thumbnail(path, &image, width, NULL));
		ck_assert_int_eq(count_loads() - n_loads, i < 2 ? i + 1 : 0);

		g_autoptr(VipsImage) page =
			vips_image_new_from_buffer(encoded->data, encoded->length, "", "page", pages[i], NULL);

		assert_vips_ok(!page || vips_thumbnail_image(page, &expected, width, NULL));
		assert_images_equal(image, expected);
	}

	g_autoptr(VipsImage) whole = vips_image_new_from_file(path, NULL);

	assert_page_equal(whole, encoded, 0);
}
END_TEST

START_TEST(no_decode_outlasts_the_call)
{
	g_autoptr(Encoded) encoded = encoder_encode(&picture);
	void *buffer = g_memdup2(encoded->data, encoded->length);
	g_autoptr(VipsImage) image = NULL;

	change_thumbnail();
	vips_concurrency_set(2);
	assert_vips_ok(vips_thumbnail_buffer(
		buffer, encoded->length, &image, 700, "option_string", "engine=cpu", NULL));
	g_free(buffer);

	uint64_t blocks = module_counter("cpu_blocks");

	ck_assert_uint_gt(blocks, 0);
	assert_vips_ok(module_drain(image));
	ck_assert_uint_eq(module_counter("cpu_blocks"), blocks);
}
END_TEST

/* A binding may keep a failed operation until it collects garbage. */
START_TEST(no_decode_outlasts_a_failed_call)
{
	g_autoptr(Encoded) encoded = encoder_encode(&picture);
	VipsBlob *blob = vips_blob_new(NULL, encoded->data, encoded->length);
	VipsOperation *operation = vips_operation_new("thumbnail_buffer");

	change_thumbnail();
	vips_concurrency_set(2);
	g_object_set(operation, "buffer", blob, "width", 700, "option_string", "engine=cpu",
		"export_profile", "missing.icc", NULL);
	vips_area_unref(VIPS_AREA(blob));
	assert_vips_fails(vips_object_build(VIPS_OBJECT(operation)), "missing.icc");

	uint64_t blocks = module_counter("cpu_blocks");

	ck_assert_uint_gt(blocks, 0);
	g_object_unref(operation);
	ck_assert_uint_eq(module_counter("cpu_blocks"), blocks);
}
END_TEST

/* libvips' operation cache still has the header of the first file. */
START_TEST(a_replaced_file_gives_its_own_pixels)
{
	EncoderOptions other = picture;

	other.width = (int[]){ 900, 1610, 1601 }[_i];
	other.style.levels = 2 + _i;

	g_autoptr(Encoded) old = encoder_encode(&picture), new = encoder_encode(&other);
	const char *path = module_write_file("replaced.jph", old->data, old->length);
	g_autoptr(VipsImage) image = NULL, expected = NULL, page = module_open(new, "");

	vips_cache_set_max(100);
	g_object_unref(vips_image_new_from_file(path, NULL));
	ck_assert(g_file_set_contents(path, (const char *) new->data, (gssize) new->length, NULL));
	assert_vips_ok(vips_thumbnail(path, &image, 150, NULL) ||
		vips_thumbnail_image(page, &expected, 150, NULL));
	assert_images_equal(image, expected);
}
END_TEST

START_TEST(has_the_metadata_of_a_load)
{
	g_autoptr(Encoded) encoded = encoder_encode(&picture);
	const char *path = module_write_file("fields.jph", encoded->data, encoded->length);
	g_autoptr(VipsImage) page = vips_image_new_from_file(path, "page", 2, NULL);
	g_autoptr(VipsImage) image = NULL, expected = NULL;

	assert_vips_ok(!page || vips_thumbnail(path, &image, 300, NULL) ||
		vips_thumbnail_image(page, &expected, 300, NULL));

	g_auto(GStrv) fields = vips_image_get_fields(expected);

	for (char **field = fields; *field; field++) {
		g_autofree char *value = NULL, *wanted = NULL;

		assert_vips_ok(vips_image_get_as_string(image, *field, &value) ||
			vips_image_get_as_string(expected, *field, &wanted));
		if (!g_str_equal(*field, "filename"))
			ck_assert_str_eq(value, wanted);
	}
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
	tcase_add_test(tests, one_load_serves_every_page);
	tcase_add_test(tests, no_decode_outlasts_the_call);
	tcase_add_test(tests, no_decode_outlasts_a_failed_call);
	tcase_add_loop_test(tests, a_replaced_file_gives_its_own_pixels, 0, 3);
	tcase_add_test(tests, has_the_metadata_of_a_load);
	return suite;
}
