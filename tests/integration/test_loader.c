/* Which loader is chosen, and the ways of handing it bytes and options. */
#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/module.h"

static const EncoderOptions picture = { .width = 700,
	.height = 500,
	.n_components = 3,
	.transform = true,
	.style = { .levels = 4 },
	.layout = { .brand = "jph " } };

static const char *
loader_of(VipsImage *image)
{
	const char *name;

	assert_vips_ok(!image || vips_image_get_string(image, VIPS_META_LOADER, &name));
	return name;
}

static Encoded *
encode_part_1(void)
{
	EncoderOptions options = picture;

	options.layout.brand = "jp2 ";
	return module_encode_part_1(options);
}

START_TEST(claims_by_content)
{
	static const char *const brands[] = { NULL, "jph ", "jp2 " };
	static const char *const names[] = { "a.jph", "a.jhc", "a.j2c", "a.jp2", "a.png", "a" };
	EncoderOptions options = picture;

	options.layout.brand = brands[_i];
	g_autoptr(Encoded) encoded = encoder_encode(&options);
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_autoptr(VipsImage) image = vips_image_new_from_file(
			module_write_file(names[i], encoded->data, encoded->length), NULL);

		ck_assert_str_eq(loader_of(image), "htj2kload");
		assert_page_equal(image, encoded, 0);
	}
}
END_TEST

START_TEST(leaves_part_1_to_jp2kload)
{
	g_autoptr(Encoded) encoded = encode_part_1();
	const char *path = module_write_file("a.jph", encoded->data, encoded->length);
	g_autoptr(VipsImage) sniffed = vips_image_new_from_file(path, NULL);
	g_autoptr(VipsImage) named = NULL;
	VipsImage *refused;

	ck_assert_str_eq(loader_of(sniffed), "jp2kload");
	assert_vips_ok(vips_call("htj2kload", path, &named, NULL));
	assert_page_equal(named, encoded, 0);
	ck_assert_uint_gt(module_counter("openjpeg_windows"), 0);

	g_setenv("VIPS_HTJ2K_ENGINE", _i ? "cuda" : "cpu", TRUE);
	assert_vips_fails(vips_call("htj2kload", path, &refused, NULL), "Part 1");
}
END_TEST

static void *
feed_pipe(void *data)
{
	const struct {
		Encoded *encoded;
		int ends[2];
	} *feed = data;

	ck_assert_int_eq(
		write(feed->ends[1], feed->encoded->data, feed->encoded->length), feed->encoded->length);
	close(feed->ends[1]);
	return NULL;
}

/* A Part 1 file must reach the stock loader whole, though we have looked into the pipe. */
START_TEST(loads_from_a_pipe)
{
	g_autoptr(Encoded) encoded = _i ? encode_part_1() : encoder_encode(&picture);
	struct {
		Encoded *encoded;
		int ends[2];
	} feed = { encoded, { 0 } };

	ck_assert_int_eq(pipe(feed.ends), 0);

	GThread *feeder = g_thread_new(NULL, feed_pipe, &feed);
	g_autoptr(VipsSource) source = vips_source_new_from_descriptor(feed.ends[0]);
	g_autoptr(VipsImage) image = vips_image_new_from_source(source, "", NULL);
	ck_assert_str_eq(loader_of(image), _i ? "jp2kload_source" : "htj2kload_source");
	assert_page_equal(image, encoded, 0);
	g_thread_join(feeder);
}
END_TEST

typedef struct {
	const Encoded *encoded;
	gint64 position, bytes_read;
} Stream;

/* Short reads, as a socket gives. */
static gint64
stream_read(VipsSourceCustom *source, void *to, gint64 length, Stream *stream)
{
	length = CLAMP((gint64) stream->encoded->length - stream->position, 0, MIN(length, 5000));
	memcpy(to, stream->encoded->data + stream->position, length);
	stream->position += length;
	stream->bytes_read += length;
	return length;
}

static gint64
stream_seek(VipsSourceCustom *source, gint64 offset, int whence, Stream *stream)
{
	gint64 from = whence == SEEK_SET ? 0
		: whence == SEEK_CUR		 ? stream->position
									 : (gint64) stream->encoded->length;

	return stream->position = from + offset;
}

START_TEST(seeks_in_a_custom_source)
{
	g_autoptr(Encoded) encoded = encoder_encode(&(EncoderOptions){ .width = 2000,
		.height = 1500,
		.style = { .levels = 5 },
		.picture = ENCODER_PICTURE_NOISE });
	Stream stream = { encoded, 0, 0 };
	g_autoptr(VipsSource) source = VIPS_SOURCE(vips_source_custom_new());

	g_signal_connect(source, "read", G_CALLBACK(stream_read), &stream);
	g_signal_connect(source, "seek", G_CALLBACK(stream_seek), &stream);

	g_autoptr(VipsImage) small = vips_image_new_from_source(source, "page=3", NULL);
	ck_assert_str_eq(loader_of(small), "htj2kload_source");
	assert_page_equal(small, encoded, 3);
	ck_assert_int_lt(stream.bytes_read, encoded->length / 8);

	g_autoptr(VipsImage) whole = vips_image_new_from_source(source, "", NULL);
	assert_page_equal(whole, encoded, 0);
}
END_TEST

START_TEST(counts_pages_and_loads_tiny_ones)
{
	g_autoptr(Encoded) encoded =
		encoder_encode(&(EncoderOptions){ .width = 401, .height = 32, .style = { .levels = 7 } });
	g_autoptr(VipsImage) last = module_open(encoded, "page=7,oneshot,fail_on=warning");

	ck_assert_int_eq(vips_image_get_n_pages(last), 5);
	ck_assert_str_eq(loader_of(last), "htj2kload_buffer");
	assert_page_equal(last, encoded, 7);
	assert_vips_fails(
		!vips_image_new_from_buffer(encoded->data, encoded->length, "page=8", NULL), "no page 8");
}
END_TEST

START_TEST(reports_origin_and_tiles)
{
	g_autoptr(Encoded) encoded = encoder_encode(&(EncoderOptions){ .width = 300,
		.height = 200,
		.x0 = 101,
		.y0 = 37,
		.tile_width = 128,
		.tile_height = 100,
		.style = { .levels = 2 } });
	g_autoptr(VipsImage) image = module_open(encoded, "page=2");
	int tile_width;

	ck_assert_int_eq(image->Xoffset, -25);
	ck_assert_int_eq(image->Yoffset, -9);
	assert_vips_ok(vips_image_get_int(image, "tile-width", &tile_width));
	ck_assert_int_eq(tile_width, 128);
	assert_page_equal(image, encoded, 2);
}
END_TEST

START_TEST(obeys_the_choice_of_engine)
{
	g_autoptr(Encoded) encoded = encoder_encode(&picture);

	g_setenv("VIPS_HTJ2K_ENGINE", "openjpeg", TRUE);
	g_autoptr(VipsImage) by_option = module_open(encoded, "engine=cpu");
	assert_page_equal(by_option, encoded, 0);
	ck_assert_uint_eq(module_counter("openjpeg_windows"), 0);

	g_autoptr(VipsImage) by_default = module_open(encoded, "");
	assert_page_equal(by_default, encoded, 0);
	ck_assert_uint_gt(module_counter("openjpeg_windows"), 0);

	g_setenv("VIPS_HTJ2K_ENGINE", "gpu", TRUE);
	assert_vips_fails(!vips_image_new_from_buffer(encoded->data, encoded->length, "", NULL),
		"VIPS_HTJ2K_ENGINE must be");
}
END_TEST

START_TEST(cuda_without_a_device_says_why)
{
	g_autoptr(Encoded) encoded = encoder_encode(&picture);

	g_setenv("CUDA_VISIBLE_DEVICES", "", TRUE);
	g_autoptr(VipsImage) image = module_open(encoded, "engine=cuda");
	assert_vips_fails(module_drain(image), "CUDA");
	ck_assert_uint_eq(module_counter("cpu_windows"), 0);
}
END_TEST

/* One region, so that old versions of libvips finish before the error is raised. */
START_TEST(a_bad_block_fails_every_kind_of_sink)
{
	g_autoptr(Encoded) encoded = encoder_encode(&(EncoderOptions){ .width = 64, .height = 8 });
	const char *path = module_write_file("out.v", "", 0);

	/* The block's last byte, before EOC, holds the top of Scup. */
	encoded->data[encoded->length - 3] = 0xfe;
	vips_concurrency_set(4);
	for (int i = 0; i < 20; i++) {
		g_autoptr(VipsImage) image = module_open(encoded, "");
		void *png;
		size_t size;

		assert_vips_fails(_i == 0 ? module_drain(image) != 0
				: _i == 1		  ? !vips_image_write_to_memory(image, &size)
				: _i == 2		  ? vips_image_write_to_file(image, path, NULL) != 0
								  : vips_pngsave_buffer(image, &png, &size, NULL) != 0,
			"tile 0, component 0, resolution level 0, band LL, block at 0,0: the cleanup suffix");
	}
}
END_TEST

/* In a server, another thread may be halfway through a call on the same cached image. */
START_TEST(an_error_spares_a_crop_that_is_being_built)
{
	g_autoptr(Encoded) encoded = encoder_encode(&picture);
	g_autoptr(VipsImage) cut =
		vips_image_new_from_buffer(encoded->data, encoded->length / 2, "", NULL);
	g_autoptr(GObject) crop = G_OBJECT(vips_operation_new("crop"));

	g_object_set(crop, "input", cut, "left", 0, "top", 0, "width", 1, "height", 1, NULL);
	assert_vips_fails(module_drain(cut), "truncated");
	assert_vips_ok(vips_object_build(VIPS_OBJECT(crop)));
	vips_object_unref_outputs(VIPS_OBJECT(crop));
}
END_TEST

static guint
count_descriptors(void)
{
	g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);
	guint count = 0;

	while (g_dir_read_name(folder))
		count++;
	return count;
}

START_TEST(holds_no_descriptor_while_idle)
{
	g_autoptr(Encoded) encoded = encoder_encode(&picture);
	const char *path = module_write_file("a.jph", encoded->data, encoded->length);
	guint before = count_descriptors();
	g_autoptr(VipsImage) image = vips_image_new_from_file(path, NULL);

	ck_assert_uint_eq(count_descriptors(), before);
	assert_vips_ok(module_drain(image));
	ck_assert_uint_eq(count_descriptors(), before);
}
END_TEST

START_TEST(a_file_that_changes_is_an_error)
{
	g_autoptr(Encoded) encoded = encoder_encode(&picture);
	const char *path = module_write_file("a.jph", encoded->data, encoded->length);

	vips_cache_set_max(100);
	g_autoptr(VipsImage) image = vips_image_new_from_file(path, "salvage", TRUE, NULL);
	if (_i)
		ck_assert_int_eq(
			g_rename(module_write_file("b.jph", encoded->data, encoded->length), path), 0);
	else
		ck_assert_int_eq(truncate(path, (off_t) encoded->length / 2), 0);
	assert_vips_fails(module_drain(image), "while open");

	/* The failed load must not be served from libvips' cache. */
	g_autoptr(VipsImage) again = vips_image_new_from_file(path, "salvage", TRUE, NULL);
	assert_vips_ok(module_drain(again));
}
END_TEST

/* Rewrites the image's and the tile's size in the SIZ of a bare codestream. */
static void
declare_size(Encoded *encoded, uint32_t width, uint32_t height)
{
	enum {
		XSIZ = 8,
		XTSIZ = 24
	};
	const uint32_t size[] = { GUINT32_TO_BE(width), GUINT32_TO_BE(height) };

	memcpy(encoded->data + XSIZ, size, sizeof size);
	memcpy(encoded->data + XTSIZ, size, sizeof size);
}

START_TEST(refuses_sizes_past_the_limits)
{
	static const struct {
		uint32_t width, height;
		const char *limit;
	} cases[] = {
		{ 100000, 100000, "samples a byte" },
		{ 2000000, 2000000, "2^42 samples" },
		{ 9000000, 10, "MiB a row" },
	};
	g_autoptr(Encoded) encoded = encoder_encode(&(EncoderOptions){ .n_components = 3 });

	declare_size(encoded, cases[_i].width, cases[_i].height);
	assert_vips_fails(
		!vips_image_new_from_buffer(encoded->data, encoded->length, "", NULL), cases[_i].limit);
	assert_contains(vips_error_buffer(), "unlimited");

	g_autoptr(VipsImage) image = module_open(encoded, "unlimited");
	ck_assert_int_eq(image->Xsize, cases[_i].width);

	declare_size(encoded, 10, 4000000000);
	assert_vips_fails(
		!vips_image_new_from_buffer(encoded->data, encoded->length, "unlimited", NULL),
		"libvips' limit");
}
END_TEST

START_TEST(refuses_more_tile_components_than_bytes)
{
	EncoderOptions options = { 1, 1, .tile_width = 1, .tile_height = 1, .n_components = 64 };
	g_autoptr(Encoded) encoded = encoder_encode(&options);

	encoded->data[11] = encoded->data[15] = 255; /* Xsiz and Ysiz */
	assert_vips_fails(!vips_image_new_from_buffer(encoded->data, encoded->length, "salvage", NULL),
		"4161600 tile-components");

	g_autoptr(VipsImage) image = module_open(encoded, "unlimited");
	ck_assert_int_eq(image->Xsize, 255);
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("loader");
	TCase *tests = module_test_case(suite, "loader");

	tcase_add_loop_test(tests, claims_by_content, 0, 3);
	tcase_add_loop_test(tests, leaves_part_1_to_jp2kload, 0, 2);
	tcase_add_loop_test(tests, loads_from_a_pipe, 0, 2);
	tcase_add_test(tests, seeks_in_a_custom_source);
	tcase_add_test(tests, counts_pages_and_loads_tiny_ones);
	tcase_add_test(tests, reports_origin_and_tiles);
	tcase_add_test(tests, obeys_the_choice_of_engine);
	tcase_add_test(tests, cuda_without_a_device_says_why);
	tcase_add_loop_test(tests, a_bad_block_fails_every_kind_of_sink, 0, 4);
	tcase_add_test(tests, an_error_spares_a_crop_that_is_being_built);
	tcase_add_test(tests, holds_no_descriptor_while_idle);
	tcase_add_loop_test(tests, a_file_that_changes_is_an_error, 0, 2);
	tcase_add_loop_test(tests, refuses_sizes_past_the_limits, 0, 3);
	tcase_add_test(tests, refuses_more_tile_components_than_bytes);
	return suite;
}
