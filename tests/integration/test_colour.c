/* From components to bands. Each example gives a few pixels as coded and as loaded. */
#include <string.h>

#include "tests/support/box_writer.h"
#include "tests/support/module.h"

#define N_PIXELS 3
#define MAX_BANDS 5

#define SRGB ENUMERATED("\x10")
#define GREY ENUMERATED("\x11")
#define SYCC ENUMERATED("\x12")
#define FULL_RANGE "\x80"
#define VIDEO_RANGE "\0"

/* Entries of a channel definition box. */
#define COLOUR(channel, colour) "\0" channel "\0\0\0" colour
#define OPACITY(channel) "\0" channel "\0\1\0\0"
#define PREMULTIPLIED(channel) "\0" channel "\0\2\0\0"
#define IN_ORDER COLOUR("\0", "\1") COLOUR("\1", "\2") COLOUR("\2", "\3")

/* Three entries of three 8-bit columns: (1, 2, 3), (4, 5, 6) and (7, 8, 255). */
#define PALETTE BOX("pclr", "\0\3\3\7\7\7\1\2\3\4\5\6\7\x08\xff")
#define THROUGH(component, column) "\0" component "\1" column
#define DIRECT(component) "\0" component "\0\0"
#define ALL_COLUMNS THROUGH("\0", "\0") THROUGH("\0", "\1") THROUGH("\0", "\2")

#define PROFILE(space) BOX("colr", "\3\0\0................" space)

#define UNSIGNED(bits) \
	{ \
		.depth = (bits) \
	}
#define SIGNED(bits) \
	{ \
		.depth = (bits), .is_signed = true \
	}
#define CHROMA(x, y) \
	{ \
		.depth = 8, .dx = (x), .dy = (y) \
	}
#define U8 UNSIGNED(8)
#define U12 UNSIGNED(12)

typedef struct {
	const char *name;
	EncoderFormat formats[ENCODER_MAX_FORMATS];
	TestBox boxes[5];
	int64_t coded[N_PIXELS][ENCODER_MAX_FORMATS];

	const char *result; /* Bands, format and interpretation; or what the error says */
	int64_t loaded[N_PIXELS][MAX_BANDS];
	bool raw, complement;
} Example;

/* clang-format off */
static const Example examples[] = {
	{ "8-bit grey", { U8 }, { GREY }, { { 0 }, { 7 }, { 255 } },
		.result = "1 uchar b-w", { { 0 }, { 7 }, { 255 } } },
	{ "12-bit grey", { U12 }, { GREY }, { { 0 }, { 1 }, { 4095 } },
		.result = "1 ushort grey16", { { 0 }, { 16 }, { 65520 } } },
	{ "20-bit grey", { UNSIGNED(20) }, { GREY }, { { 0 }, { 1 }, { 0xfffff } },
		.result = "1 uint grey16", { { 0 }, { 0x1000 }, { 0xfffff000 } } },
	{ "32-bit grey", { UNSIGNED(32) }, { GREY }, { { 0 }, { 1 }, { UINT32_MAX } },
		.result = "1 uint grey16", { { 0 }, { 1 }, { UINT32_MAX } } },
	{ "1-bit grey", { UNSIGNED(1) }, { GREY }, { { 0 }, { 1 }, { 0 } },
		.result = "1 uchar b-w", { { 0 }, { 255 }, { 0 } } },
	{ "bi-level", { UNSIGNED(1) }, { ENUMERATED("\0") }, { { 0 }, { 1 }, { 0 } },
		.result = "1 uchar b-w", { { 255 }, { 0 }, { 255 } } },
	{ "5-6-5 RGB", { UNSIGNED(5), UNSIGNED(6), UNSIGNED(5) }, { SRGB },
		{ { 31, 63, 0 }, { 3, 11, 16 } },
		.result = "3 uchar srgb", { { 255, 255, 0 }, { 25, 45, 132 } } },
	{ "signed 4-bit", { SIGNED(4) }, { GREY }, { { -8 }, { -1 }, { 7 } },
		.result = "1 char b-w", { { -128 }, { -16 }, { 112 } } },
	{ "signed 13-bit", { SIGNED(13) }, { GREY }, { { -4096 }, { -1 }, { 4095 } },
		.result = "1 short grey16", { { -32768 }, { -8 }, { 32760 } } },
	{ "signed 32-bit", { SIGNED(32) }, { GREY }, { { INT32_MIN }, { -1 }, { INT32_MAX } },
		.result = "1 int grey16", { { INT32_MIN }, { -1 }, { INT32_MAX } } },
	{ "mixed depths", { U8, U12, UNSIGNED(4) }, { SRGB }, { { 255, 4095, 15 }, { 1, 1, 1 } },
		.result = "3 ushort rgb16", { { 65280, 65520, 65535 }, { 256, 16, 4369 } } },
	{ "mixed signs", { U8, SIGNED(8), U8 }, { SRGB }, { { 0, -128, 1 }, { 255, 127, 2 } },
		.result = "3 uchar srgb", { { 0, 0, 1 }, { 255, 255, 2 }, { 0, 128, 0 } } },
	{ "grey labelled sRGB", { U8 }, { SRGB }, { { 1 }, { 2 }, { 3 } },
		.result = "1 uchar b-w", { { 1 }, { 2 }, { 3 } } },
	{ "no label", { U8, U8, U8 }, { { 0 } }, { { 1, 2, 3 } }, .result = "3 uchar srgb", { { 1, 2, 3 } } },
	{ "unknown label", { U8, U8, U8 }, { ENUMERATED("\x63") }, { { 1, 2, 3 } },
		.result = "3 uchar srgb", { { 1, 2, 3 } } },
	{ "CMYK", { U8, U8, U8, U8 }, { ENUMERATED("\x0c") }, { { 1, 2, 3, 4 } },
		.result = "4 uchar cmyk", { { 1, 2, 3, 4 } } },
	{ "CMYK by profile, whose black is not alpha", { U12, U12, U12, U12 }, { PROFILE("CMYK") },
		{ { 1, 2, 3, 4095 } }, .result = "4 ushort cmyk", { { 16, 32, 48, 65520 } } },

	{ "raw 12-bit", { U12 }, { GREY }, { { 0 }, { 1 }, { 4095 } },
		.result = "1 ushort grey16", { { 0 }, { 1 }, { 4095 } }, .raw = true },
	{ "raw mixed signs", { U8, SIGNED(3) }, { GREY }, { { 255, -4 }, { 1, 3 } },
		.result = "2 short grey16", { { 255, -4 }, { 1, 3 } }, .raw = true },
	{ "raw beyond any integer format", { UNSIGNED(32), SIGNED(8) }, { GREY },
		{ { UINT32_MAX, -128 } }, .result = "2 double grey16", { { UINT32_MAX, -128 } }, .raw = true },
	{ "raw palette", { U8 }, { SRGB, PALETTE }, { { 0 }, { 1 }, { 2 } },
		.result = "1 uchar b-w", { { 0 }, { 1 }, { 2 } }, .raw = true },
	{ "raw sYCC", { U8, U8, U8 }, { SYCC }, { { 1, 2, 3 } },
		.result = "3 uchar srgb", { { 1, 2, 3 } }, .raw = true },

	/* The encoder complements these values, so a loader that ignored NLT would return others. */
	{ "NLT", { SIGNED(16), UNSIGNED(15) }, { GREY }, { { -1, 32767 }, { -32768, 1 }, { 5, 0 } },
		.result = "2 short grey16", { { -1, 32767 }, { -32768, 1 }, { 5, 0 } },
		.raw = true, .complement = true },
	{ "32-bit NLT", { SIGNED(32) }, { GREY }, { { -2 }, { INT32_MIN }, { 9 } },
		.result = "1 int grey16", { { -2 }, { INT32_MIN }, { 9 } }, .complement = true },
	{ "NLT before the shift", { SIGNED(12) }, { GREY }, { { -1 }, { -2048 }, { 9 } },
		.result = "1 short grey16", { { -16 }, { -32768 }, { 144 } }, .complement = true },

	{ "palette, with an index past its end", { U8 }, { SRGB, PALETTE, BOX("cmap", ALL_COLUMNS) },
		{ { 0 }, { 1 }, { 200 } }, .result = "3 uchar srgb", { { 1, 2, 3 }, { 4, 5, 6 }, { 7, 8, 255 } } },
	{ "palette without a mapping", { UNSIGNED(2) }, { SRGB, PALETTE }, { { 2 }, { 1 }, { 0 } },
		.result = "3 uchar srgb", { { 7, 8, 255 }, { 4, 5, 6 }, { 1, 2, 3 } } },
	{ "palette of 10-bit indices", { UNSIGNED(10) }, { SRGB, PALETTE }, { { 2 }, { 1 }, { 0 } },
		.result = "3 uchar srgb", { { 7, 8, 255 }, { 4, 5, 6 }, { 1, 2, 3 } } },
	{ "palette of 16-bit indices", { UNSIGNED(16) }, { SRGB, PALETTE }, { { 2 }, { 1 }, { 0 } },
		.result = "3 uchar srgb", { { 7, 8, 255 }, { 4, 5, 6 }, { 1, 2, 3 } } },
	{ "palette of signed 12-bit entries", { UNSIGNED(1) },
		{ GREY, BOX("pclr", "\0\2\1\x8b\x0f\xff\x07\xff") }, { { 0 }, { 1 }, { 0 } },
		.result = "1 short grey16", { { -16 }, { 32752 }, { -16 } } },
	{ "palette beside a direct alpha", { U8, U8 },
		{ SRGB, PALETTE, BOX("cmap", DIRECT("\1") ALL_COLUMNS), BOX("cdef", "\0\1" OPACITY("\0")) },
		{ { 0, 9 }, { 1, 99 }, { 2, 0 } },
		.result = "4 uchar srgb", { { 1, 2, 3, 9 }, { 4, 5, 6, 99 }, { 7, 8, 255, 0 } } },
	{ "mapping without a palette", { U8, U8 }, { GREY, BOX("cmap", DIRECT("\1")) }, { { 1, 2 } },
		.result = "1 uchar b-w", { { 2 } } },

	{ "ABGR", { U8, U8, U8, U8 }, { SRGB, BOX("cdef",
		"\0\4" OPACITY("\0") COLOUR("\1", "\3") COLOUR("\2", "\2") COLOUR("\3", "\1")) },
		{ { 1, 2, 3, 4 } }, .result = "4 uchar srgb", { { 4, 3, 2, 1 } } },
	{ "alpha before an unspecified channel", { U8, U8, U8 },
		{ GREY, BOX("cdef", "\0\3" COLOUR("\0", "\1") "\0\1\xff\xff\xff\xff" OPACITY("\2")) },
		{ { 1, 2, 3 } }, .result = "3 uchar b-w", { { 1, 3, 2 } } },
	{ "12-bit alpha", { U12, U12, U12, U12 }, { SRGB, BOX("cdef", "\0\4" IN_ORDER OPACITY("\3")) },
		{ { 4095, 1, 2, 4095 }, { 0, 0, 0, 2048 } },
		.result = "4 ushort rgb16", { { 65520, 16, 32, 65535 }, { 0, 0, 0, 32776 } } },
	{ "alpha without a definition", { U12, U12 }, { GREY }, { { 4095, 4095 } },
		.result = "2 ushort grey16", { { 65520, 65535 } } },
	{ "1-bit alpha", { U8, U8, U8, UNSIGNED(1) }, { SRGB, BOX("cdef", "\0\1" OPACITY("\3")) },
		{ { 1, 2, 3, 1 } }, .result = "4 uchar srgb", { { 1, 2, 3, 255 } } },
	{ "alpha of a signed image", { SIGNED(16), U8 }, { GREY, BOX("cdef", "\0\1" OPACITY("\1")) },
		{ { -5, 255 } }, .result = "2 short grey16", { { -5, 32767 } } },
	{ "premultiplied", { U8, U8, U8, U8 }, { SRGB, BOX("cdef", "\0\4" IN_ORDER PREMULTIPLIED("\3")) },
		{ { 1, 2, 3, 255 }, { 10, 51, 60, 51 }, { 9, 9, 9, 0 } },
		.result = "4 uchar srgb", { { 1, 2, 3, 255 }, { 50, 255, 255, 51 }, { 0, 0, 0, 0 } } },
	{ "12-bit premultiplied", { U12, U12 }, { GREY, BOX("cdef", "\0\1" PREMULTIPLIED("\1")) },
		{ { 100, 1365 }, { 1400, 1365 } },
		.result = "2 ushort grey16", { { 4800, 21845 }, { 65520, 21845 } } },

	{ "sYCC", { U8, U8, U8 }, { SYCC }, { { 100, 128, 128 }, { 100, 90, 200 }, { 250, 255, 0 } },
		.result = "3 uchar srgb", { { 100, 100, 100 }, { 200, 62, 33 }, { 71, 255, 255 } } },
	{ "12-bit sYCC", { U12, U12, U12 }, { SYCC },
		{ { 4095, 2048, 2048 }, { 1000, 2149, 1948 }, { 0, 2048, 2048 } },
		.result = "3 ushort rgb16", { { 65520, 65520, 65520 }, { 860 * 16, 1036 * 16, 1178 * 16 } } },
	{ "32-bit sYCC", { UNSIGNED(32), SIGNED(32), SIGNED(32) }, { SYCC },
		{ { UINT32_MAX, 0, INT32_MAX }, { 1000, 101, -100 } },
		.result = "3 uint rgb16", { { UINT32_MAX, UINT32_MAX - 1533303323, UINT32_MAX }, { 860, 1036, 1178 } } },
	{ "sYCC with signed chroma", { U8, SIGNED(8), SIGNED(8) }, { SYCC }, { { 100, -38, 72 } },
		.result = "3 uchar srgb", { { 200, 62, 33 } } },
	{ "sYCC 4:2:0 with alpha", { U8, CHROMA(2, 2), CHROMA(2, 2), U8 },
		{ SYCC, BOX("cdef", "\0\4" IN_ORDER OPACITY("\3")) },
		{ { 100, 90, 200, 7 }, { 5, 128, 128, 255 }, { 0, 128, 128, 0 } },
		.result = "4 uchar srgb", { { 200, 62, 33, 7 }, { 5, 5, 5, 255 } } },
	{ "unlabelled 4:2:2", { U8, CHROMA(2, 1), CHROMA(2, 1) }, { { 0 } },
		{ { 100, 90, 200 }, { 5, 128, 128 }, { 0, 128, 128 } },
		.result = "3 uchar srgb", { { 200, 62, 33 }, { 5, 5, 5 } } },
	{ "subsampled sRGB", { U8, CHROMA(4, 2), CHROMA(4, 2) }, { SRGB }, { { 100, 90, 200 } },
		.result = "3 uchar srgb", { { 100, 90, 200 } } },

	{ "BT.709 video", { U8, U8, U8 }, { CICP("\1", VIDEO_RANGE) },
		{ { 235, 128, 128 }, { 16, 128, 128 }, { 100, 110, 160 } },
		.result = "3 uchar srgb", { { 255, 255, 255 }, { 0, 0, 0 }, { 155, 85, 60 } } },
	{ "10-bit BT.2020", { UNSIGNED(10), UNSIGNED(10), UNSIGNED(10) }, { CICP("\x09", FULL_RANGE) },
		{ { 1023, 512, 512 }, { 400, 412, 712 }, { 0, 512, 512 } },
		.result = "3 ushort rgb16", { { 65472, 65472, 65472 }, { 695 * 64, 302 * 64, 212 * 64 } } },
	{ "CICP RGB", { U8, U8, U8 }, { CICP("\0", FULL_RANGE) }, { { 1, 2, 3 } },
		.result = "3 uchar srgb", { { 1, 2, 3 } } },
	{ "CICP video grey", { U8 }, { CICP("\x0e", VIDEO_RANGE) }, { { 3 }, { 89 }, { 235 } },
		.result = "1 uchar b-w", { { 0 }, { 85 }, { 255 } } },

	{ "the first of two labels", { U8, U8, U8 }, { SRGB, SYCC }, { { 1, 2, 3 } },
		.result = "3 uchar srgb", { { 1, 2, 3 } } },
	{ "the label of higher precedence", { U8, U8, U8 }, { SYCC, BOX("colr", "\1\1\1\0\0\0\x10") },
		{ { 1, 2, 3 } }, .result = "3 uchar srgb", { { 1, 2, 3 } } },
	{ "the label that is understood", { U8, U8, U8 },
		{ BOX("colr", "\4\7\0vendor"), BOX("colr", "\1\5\1\0\0\0\x0e"), SRGB },
		{ { 1, 2, 3 } }, .result = "3 uchar srgb", { { 1, 2, 3 } } },
};

#define REFUSAL(message, ...) \
	{ .name = (message), .formats = { U8, U8, U8 }, .boxes = { __VA_ARGS__ }, .result = (message) }

static const Example refusals[] = {
	REFUSAL("CICP matrix 14 (ICtCp) is not supported", CICP("\x0e", FULL_RANGE)),
	REFUSAL("CICP matrix 99 (unknown) is not supported", CICP("\x63", FULL_RANGE)),
	REFUSAL("Part 2 colour space CIELab is not supported", ENUMERATED("\x0e")),
	REFUSAL("the colour specification box is malformed", BOX("colr", "\1\0\0\0")),
	REFUSAL("the palette box is malformed", SRGB, BOX("pclr", "\4\0\1\7\1\2\3")),
	REFUSAL("palette entries of 38 bits", SRGB, BOX("pclr", "\0\1\1\x25\1\2\3\4\5")),
	REFUSAL("the component mapping box is malformed", SRGB, BOX("cmap", "\0\0\2\0")),
	REFUSAL("names component 3, which does not exist", SRGB, BOX("cmap", DIRECT("\3"))),
	REFUSAL("names palette column 3", SRGB, PALETTE, BOX("cmap", THROUGH("\0", "\3"))),
	REFUSAL("names palette column 0", SRGB, BOX("cmap", ALL_COLUMNS)),
	REFUSAL("the channel definition box is malformed", SRGB, BOX("cdef", "\0\2" OPACITY("\0"))),
	REFUSAL("names channel 3, which does not exist", SRGB, BOX("cdef", "\0\1" OPACITY("\3"))),
};
/* clang-format on */

/* The pixels take turns in runs of four, so that subsampled components follow. */
static int
pixel_at(int64_t x)
{
	return (int) (x / 4 % N_PIXELS);
}

static int64_t
example_sample(const void *data, int component, int64_t x, int64_t y)
{
	const Example *example = data;

	return example->coded[pixel_at(x * MAX(example->formats[component].dx, 1))][component];
}

static GByteArray *
example_file(const Example *example)
{
	/* Odd, and wider than one run of the conversion. */
	EncoderOptions options = { .width = 1101,
		.height = 3,
		.complement = example->complement,
		.sample = example_sample,
		.sample_data = example };

	memcpy(options.formats, example->formats, sizeof options.formats);
	while (options.n_formats < ENCODER_MAX_FORMATS && options.formats[options.n_formats].depth)
		options.n_components = ++options.n_formats;
	return file_new(&options, example->boxes);
}

START_TEST(example_loads_as_stated)
{
	const Example *example = &examples[_i];
	g_autoptr(GByteArray) file = example_file(example);
	g_autoptr(VipsImage) image = file_load(file, example->raw ? "raw" : "");
	g_autoptr(VipsImage) wide = NULL;
	size_t size;

	ck_assert_msg(image, "%s: %s", example->name, vips_error_buffer());
	g_autofree char *result = g_strdup_printf("%d %s %s", image->Bands,
		vips_enum_nick(VIPS_TYPE_BAND_FORMAT, image->BandFmt),
		vips_enum_nick(VIPS_TYPE_INTERPRETATION, image->Type));
	ck_assert_msg(strcmp(result, example->result) == 0, "%s: %s", example->name, result);

	assert_vips_ok(vips_cast_double(image, &wide, NULL));
	g_autofree double *samples = vips_image_write_to_memory(wide, &size);
	assert_vips_ok(!samples);
	for (int i = 0; i < (int) (size / sizeof *samples); i++) {
		int pixel = pixel_at(i / image->Bands % image->Xsize), band = i % image->Bands;

		if (samples[i] != (double) example->loaded[pixel][band])
			ck_abort_msg("%s: band %d of pixel %d is %.0f", example->name, band, pixel, samples[i]);
	}
}

START_TEST(refusal_names_its_cause_and_raw_still_loads)
{
	g_autoptr(GByteArray) file = example_file(&refusals[_i]);

	assert_vips_fails(!file_load(file, ""), refusals[_i].result);

	g_autoptr(VipsImage) raw = file_load(file, "raw");
	assert_vips_ok(!raw || module_drain(raw));
}

typedef struct {
	int n_components;
	EncoderFormat luma, chroma;
	TestBox boxes[3];
} StockCase;

/* clang-format off */
static const StockCase stock_cases[] = {
	{ 1, U12, U12, { GREY } },
	{ 1, SIGNED(13), SIGNED(13), { GREY } },
	{ 3, UNSIGNED(10), UNSIGNED(10), { SRGB } },
	{ 4, UNSIGNED(16), UNSIGNED(16), { SRGB, BOX("cdef", "\0\4" IN_ORDER OPACITY("\3")) } },
	{ 3, U8, CHROMA(2, 2), { { 0 } } },
	{ 3, U12, { .depth = 12, .dx = 2, .dy = 2 }, { { 0 } } },
};
/* clang-format on */

/* These are the files that jp2kload reads rightly in every version. */
START_TEST(pixels_are_those_of_jp2kload)
{
	const StockCase *stock_case = &stock_cases[_i / 2];
	EncoderOptions options = { .width = 500,
		.height = 200,
		.n_components = stock_case->n_components,
		.formats = { stock_case->luma, stock_case->chroma, stock_case->chroma },
		.n_formats = 3,
		.style = { .levels = 2 },
		.picture = ENCODER_PICTURE_NOISE };
	g_autoptr(Encoded) bare = encoder_encode(&options);
	g_autoptr(GByteArray) file =
		stock_case->boxes[0].type ? file_new(&options, stock_case->boxes) : g_byte_array_new();
	g_autoptr(VipsImage) stock = NULL;

	g_setenv("VIPS_HTJ2K_SIMD", _i % 2 ? "baseline" : "avx512", TRUE);
	if (file->len == 0)
		file_add_bytes(file, bare->data, bare->length);
	assert_vips_ok(vips_jp2kload_buffer(file->data, file->len, &stock, NULL));

	g_autoptr(VipsImage) ours = file_load(file, "");
	assert_vips_ok(!ours);
	ck_assert_int_eq(ours->BandFmt, stock->BandFmt);
	ck_assert_int_eq(ours->Type, stock->Type);
	assert_images_equal(ours, stock);
}

Suite *
test_suite(void)
{
	Suite *suite = suite_create("colour");
	TCase *tests = module_test_case(suite, "bands");

	tcase_add_loop_test(tests, example_loads_as_stated, 0, G_N_ELEMENTS(examples));
	tcase_add_loop_test(
		tests, refusal_names_its_cause_and_raw_still_loads, 0, G_N_ELEMENTS(refusals));
	tcase_add_loop_test(tests, pixels_are_those_of_jp2kload, 0, 2 * G_N_ELEMENTS(stock_cases));
	return suite;
}
