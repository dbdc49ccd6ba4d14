/* The boxes around a codestream, and the metadata in them. */
#include <string.h>

#include "tests/support/box_writer.h"
#include "tests/support/module.h"

#define SRGB ENUMERATED("\x10")
#define CMYK ENUMERATED("\x0c")

#define XMP "<?xpacket begin=''?><x:xmpmeta xmlns:x='adobe:ns:meta/'/>"
#define XMP_UUID "\xbe\x7a\xcf\xcb\x97\xa9\x42\xe8\x9c\x71\x99\x94\x91\xe3\xaf\xac"
#define EXIF_UUID "JpgTiffExif->JP2"
#define ADOBE_EXIF_UUID "\x05\x37\xcd\xab\x9d\x0c\x44\x31\xa7\x2a\xfa\x56\x1f\x2a\x11\x3e"

/* Make "Cam", orientation 6, and 254 pixels an inch on both axes. */
#define TIFF \
	"MM\0*\0\0\0\x08\0\4" \
	"\x01\x0f\0\2\0\0\0\4Cam\0" \
	"\x01\x12\0\3\0\0\0\1\0\6\0\0" \
	"\x01\x1a\0\5\0\0\0\1\0\0\0\x3e" \
	"\x01\x1b\0\5\0\0\0\1\0\0\0\x3e" \
	"\0\0\0\0\0\0\0\xfe\0\0\0\1"

/* Vertically 3/2 * 10^4 points a metre, horizontally 6 * 10^3; then 1000 on both axes. */
#define CAPTURE "\0\0\0\x12resc\0\3\0\2\0\6\0\1\4\3"
#define DISPLAY "\0\0\0\x12resd\x27\x10\0\1\x27\x10\0\1\xff\xff"

static const EncoderOptions picture = {
	.width = 120, .height = 80, .n_components = 4, .style = { .levels = 2 }
};

/* CMYK is no one's guess for four components, so it shows that the header box was read. */
static void
assert_is_the_picture(const GByteArray *file)
{
	g_autoptr(Encoded) encoded = encoder_encode(&picture);
	g_autoptr(VipsImage) image =
		vips_image_new_from_buffer(file->data, file->len, "fail_on=warning", NULL);
	const char *loader;

	assert_vips_ok(!image || vips_image_get_string(image, VIPS_META_LOADER, &loader));
	ck_assert_str_eq(loader, "htj2kload_buffer");
	ck_assert_int_eq(image->Type, VIPS_INTERPRETATION_CMYK);
	assert_page_equal(image, encoded, 0);
}

static void
assert_blob(VipsImage *image, const char *name, const void *expected, size_t expected_size)
{
	const void *data;
	size_t size;

	assert_vips_ok(!image || vips_image_get_blob(image, name, &data, &size));
	ck_assert_uint_eq(size, expected_size);
	ck_assert_mem_eq(data, expected, size);
}

static int
get_int(VipsImage *image, const char *name)
{
	int value = 0;

	assert_vips_ok(!image || vips_image_get_int(image, name, &value));
	return value;
}

static void
assert_resolution(const GByteArray *file, const char *options, double x, double y)
{
	g_autoptr(VipsImage) image = file_load(file, options);

	assert_vips_ok(!image);
	ck_assert_double_eq_tol(image->Xres, x, 1e-9);
	ck_assert_double_eq_tol(image->Yres, y, 1e-9);
}

static const char *const brands[] = { "jph ", "jp2 ", "jpx ", "what" };

START_TEST(the_brand_does_not_matter)
{
	g_autoptr(GByteArray) file = file_begin(brands[_i]);

	file_add_header(file, &picture, BOXES(CMYK));
	file_add_codestream(file, &picture);
	assert_is_the_picture(file);
}

START_TEST(a_length_may_be_long_or_run_to_the_end)
{
	g_autoptr(Encoded) encoded = encoder_encode(&picture);
	g_autoptr(GByteArray) file = file_begin("jph ");

	file_add_bytes(file, "\0\0\0\1free\0\0\0\0\0\0\0\x12..", 18);
	file_add_header(file, &picture, BOXES(CMYK));
	file_add_number(file, (uint64_t) _i, 4);
	file_add_bytes(file, "jp2c", 4);
	if (_i == 1)
		file_add_number(file, 16 + encoded->length, 8);
	file_add_bytes(file, encoded->data, encoded->length);
	assert_is_the_picture(file);
}

START_TEST(unknown_and_repeated_boxes_and_trailing_bytes_are_passed_over)
{
	static const char padding[5000];
	EncoderOptions other = { .width = 9 };
	g_autoptr(GByteArray) file = file_begin("jph ");

	file_add_box(file, (TestBox){ "free", padding, sizeof padding });
	file_add_header(file, &picture, BOXES(BOX("what", ""), CMYK, SRGB, BOX("res ", "junk")));
	file_add_header(file, &other, BOXES(BOX("pclr", "")));
	file_add_box(file, (TestBox) BOX("uuid", "short"));
	file_add_codestream(file, &picture);
	file_add_codestream(file, &other);
	file_add_bytes(file, "\0\0\0\3trailing bytes", (size_t) _i * 6);
	assert_is_the_picture(file);
}

START_TEST(the_header_may_follow_the_codestream)
{
	g_autoptr(GByteArray) file = file_begin("jph ");

	file_add_codestream(file, &picture);
	file_add_header(file, &picture, BOXES(CMYK));
	assert_is_the_picture(file);
}

START_TEST(a_jpx_layer_may_hold_the_colours)
{
	g_autoptr(GByteArray) group = g_byte_array_new();
	g_autoptr(GByteArray) file = file_begin("jpx ");

	file_add_superbox(group, "cgrp", BOXES(CMYK));
	file_add_box(file, (TestBox){ "jplh", (const char *) group->data, group->len });
	file_add_codestream(file, &picture);
	assert_is_the_picture(file);
}

START_TEST(the_codestream_overrules_the_image_header)
{
	EncoderOptions claimed = { .width = 7, .formats = { { .depth = 13, .is_signed = true } } };
	g_autoptr(GByteArray) file = file_begin("jph ");

	file_add_header(file, &claimed, BOXES(BOX("bpcc", "\1\2\3\4"), CMYK));
	file_add_codestream(file, &picture);
	assert_is_the_picture(file);
}

START_TEST(a_cut_codestream_box_still_gives_a_low_resolution)
{
	g_autoptr(Encoded) encoded = encoder_encode(&picture);
	g_autoptr(GByteArray) file = file_new(&picture, BOXES(CMYK));

	g_byte_array_set_size(file, file->len * 3 / 4);
	g_autoptr(VipsImage) small = file_load(file, "page=2");
	g_autoptr(VipsImage) whole = file_load(file, "");

	assert_vips_ok(!small || !whole);
	assert_page_equal(small, encoded, 2);
	assert_vips_fails(module_drain(whole), "truncated");
}

START_TEST(a_file_cut_before_its_codestream_is_refused)
{
	g_autoptr(GByteArray) file = file_begin("jph ");

	file_add_header(file, &picture, BOXES(CMYK));
	for (guint length = file->len; length > 0; length--) {
		g_byte_array_set_size(file, length);
		assert_vips_fails(
			!file_load(file, ""), length < 12 ? "not a JPEG 2000 file" : "no codestream box");
	}
}

START_TEST(a_broken_header_is_not_taken_for_an_empty_one)
{
	g_autoptr(GByteArray) broken = file_begin("jph ");
	g_autoptr(GByteArray) cut = file_begin("jph ");

	file_add_box(broken, (TestBox) BOX("jp2h", "\0\0\0\2colr\1\0\0\0\0\0\x0c"));
	file_add_codestream(broken, &picture);
	assert_vips_fails(!file_load(broken, ""), "the header box is malformed");

	file_add_codestream(cut, &picture);
	file_add_header(cut, &picture, BOXES(CMYK));
	g_byte_array_set_size(cut, cut->len - 1);
	assert_vips_fails(!file_load(cut, ""), "the header box is truncated");
}

START_TEST(fragments_and_endless_boxes_are_refused_by_name)
{
	g_autoptr(GByteArray) file = file_begin("jpx ");

	file_add_box(file, (TestBox) BOX("ftbl", ""));
	assert_vips_fails(!file_load(file, ""), "Part 2 fragment tables");

	for (int i = 0; i < 10000; i++)
		file_add_box(file, (TestBox) BOX("free", ""));
	file_add_codestream(file, &picture);
	assert_vips_fails(!file_load(file, ""), "more than 10000 boxes");
}

START_TEST(a_profile_of_either_method_is_attached)
{
	VipsBlob *blob;
	size_t size;

	assert_vips_ok(vips_profile_load("cmyk", &blob, NULL));
	const void *profile = vips_blob_get(blob, &size);
	g_autoptr(GByteArray) contents = g_byte_array_new();
	file_add_number(contents, (uint64_t) _i << 16, 3);
	file_add_bytes(contents, profile, size);

	/* ROMM-RGB has the higher precedence, but is known only through a profile. */
	g_autoptr(GByteArray) file = file_new(&picture,
		BOXES({ "colr", (const char *) contents->data, contents->len },
			BOX("colr", "\1\1\1\0\0\0\x15")));
	g_autoptr(VipsImage) image = file_load(file, "");

	assert_blob(image, VIPS_META_ICC_NAME, profile, size);
	assert_is_the_picture(file);
	vips_area_unref(VIPS_AREA(blob));
}

START_TEST(cicp_describes_the_pixels_returned)
{
	g_autoptr(GByteArray) file = file_new(&picture, BOXES(CICP("\1", "\0")));
	g_autoptr(VipsImage) image = file_load(file, "");
	g_autoptr(VipsImage) raw = file_load(file, "raw");

	ck_assert_int_eq(get_int(image, "cicp-colour-primaries"), 9);
	ck_assert_int_eq(get_int(image, "cicp-transfer-characteristics"), 16);
	ck_assert_int_eq(get_int(image, "cicp-matrix-coefficients"), 0);
	ck_assert_int_eq(get_int(image, "cicp-full-range-flag"), 1);
	ck_assert_int_eq(get_int(raw, "cicp-matrix-coefficients"), 1);
	ck_assert_int_eq(get_int(raw, "cicp-full-range-flag"), 0);
}

START_TEST(capture_resolution_comes_first_then_display_then_exif)
{
	EncoderOptions halved = { .formats = { { .dx = 2 } } };
	g_autoptr(GByteArray) both = file_new(&picture, BOXES(BOX("res ", DISPLAY CAPTURE)));
	g_autoptr(GByteArray) subsampled = file_new(&halved, BOXES(BOX("res ", CAPTURE)));
	g_autoptr(GByteArray) display = file_new(&halved, BOXES(BOX("res ", DISPLAY)));
	g_autoptr(GByteArray) zero =
		file_new(&picture, BOXES(BOX("res ", "\0\0\0\x12resc\0\3\0\0\0\6\0\0\4\3")));

	assert_resolution(both, "", 6, 15);
	assert_resolution(both, "page=2", 6, 15);
	assert_resolution(subsampled, "", 3, 15);
	assert_resolution(zero, "", 1, 1);

	file_add_box(display, (TestBox) BOX("uuid", EXIF_UUID TIFF));
	file_add_box(zero, (TestBox) BOX("uuid", EXIF_UUID TIFF));
	assert_resolution(display, "", 0.5, 1);
	assert_resolution(zero, "", 10, 10);
}

static const TestBox xmp_boxes[] = { BOX("uuid", XMP_UUID XMP), BOX("xml ", XMP) };

START_TEST(xmp_is_attached)
{
	g_autoptr(GByteArray) file = file_new(&picture, BOXES(SRGB));

	file_add_box(file, (TestBox) BOX("xml ", "<gml:FeatureCollection/>"));
	file_add_box(file, xmp_boxes[_i]);

	g_autoptr(VipsImage) image = file_load(file, "");
	assert_blob(image, VIPS_META_XMP_NAME, XMP, strlen(XMP));
}

static const TestBox exif_boxes[] = {
	BOX("uuid", EXIF_UUID TIFF),
	BOX("uuid", EXIF_UUID "Exif\0\0" TIFF),
	BOX("uuid", ADOBE_EXIF_UUID TIFF),
	BOX("Exif", "\0\0\0\0" TIFF),
};

START_TEST(exif_is_attached_and_turns_a_thumbnail)
{
	g_autoptr(GByteArray) file = file_begin("jph ");
	g_autoptr(VipsImage) thumbnail = NULL;
	const char *make;

	file_add_header(file, &picture, BOXES(SRGB));
	file_add_box(file, exif_boxes[_i]);
	file_add_codestream(file, &picture);

	g_autoptr(VipsImage) image = file_load(file, "");
	assert_blob(image, VIPS_META_EXIF_NAME, "Exif\0\0" TIFF, 6 + sizeof TIFF - 1);
	ck_assert_int_eq(get_int(image, VIPS_META_ORIENTATION), 6);
	assert_vips_ok(vips_image_get_string(image, "exif-ifd0-Make", &make));
	assert_contains(make, "Cam");

	assert_vips_ok(vips_thumbnail_buffer(file->data, file->len, &thumbnail, 30, NULL));
	ck_assert_int_eq(thumbnail->Xsize, 20);
	ck_assert_int_eq(thumbnail->Ysize, 30);
}

START_TEST(metadata_that_makes_no_sense_is_left_out)
{
	g_autoptr(GByteArray) file = file_new(&picture, BOXES(CMYK));

	file_add_box(file, (TestBox) BOX("uuid", EXIF_UUID "not TIFF at all"));
	file_add_box(file, xmp_boxes[0]);
	g_byte_array_set_size(file, file->len - 1);
	assert_is_the_picture(file);

	g_autoptr(VipsImage) image = file_load(file, "");
	ck_assert(!vips_image_get_typeof(image, VIPS_META_EXIF_NAME));
	ck_assert(!vips_image_get_typeof(image, VIPS_META_XMP_NAME));
}

Suite *
test_suite(void)
{
	Suite *suite = suite_create("container");
	TCase *boxes = module_test_case(suite, "boxes");
	TCase *metadata = module_test_case(suite, "metadata");

	tcase_add_loop_test(boxes, the_brand_does_not_matter, 0, G_N_ELEMENTS(brands));
	tcase_add_loop_test(boxes, a_length_may_be_long_or_run_to_the_end, 0, 2);
	tcase_add_loop_test(boxes, unknown_and_repeated_boxes_and_trailing_bytes_are_passed_over, 0, 4);
	tcase_add_test(boxes, the_header_may_follow_the_codestream);
	tcase_add_test(boxes, a_jpx_layer_may_hold_the_colours);
	tcase_add_test(boxes, the_codestream_overrules_the_image_header);
	tcase_add_test(boxes, a_cut_codestream_box_still_gives_a_low_resolution);
	tcase_add_test(boxes, a_file_cut_before_its_codestream_is_refused);
	tcase_add_test(boxes, a_broken_header_is_not_taken_for_an_empty_one);
	tcase_add_test(boxes, fragments_and_endless_boxes_are_refused_by_name);

	tcase_add_loop_test(metadata, a_profile_of_either_method_is_attached, 2, 4);
	tcase_add_test(metadata, cicp_describes_the_pixels_returned);
	tcase_add_test(metadata, capture_resolution_comes_first_then_display_then_exif);
	tcase_add_loop_test(metadata, xmp_is_attached, 0, G_N_ELEMENTS(xmp_boxes));
	tcase_add_loop_test(
		metadata, exif_is_attached_and_turns_a_thumbnail, 0, G_N_ELEMENTS(exif_boxes));
	tcase_add_test(metadata, metadata_that_makes_no_sense_is_left_out);
	return suite;
}
