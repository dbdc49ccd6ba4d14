#include "tests/support/module.h"

#include <glib/gstdio.h>
#include <gmodule.h>
#include <stdlib.h>
#include <string.h>

static char *folder;
static GPtrArray *files;

void
module_start_vips(void)
{
	assert_vips_ok(VIPS_INIT("test"));
	vips_cache_set_max(0);
}

void
module_load(void)
{
	ck_assert_msg(
		g_module_open(g_getenv("HTJ2K_MODULE"), G_MODULE_BIND_LOCAL), "%s", g_module_error());
}

void
module_start(void)
{
	module_start_vips();
	module_load();
}

TCase *
module_test_case(Suite *suite, const char *name)
{
	TCase *tests = test_case(suite, name);

	tcase_add_checked_fixture(tests, module_start, NULL);
	return tests;
}

static void
remove_files(void)
{
	for (guint i = 0; i < files->len; i++)
		g_remove(files->pdata[i]);
	g_rmdir(folder);
}

const char *
module_write_file(const char *name, const void *data, size_t length)
{
	if (!folder) {
		folder = g_dir_make_tmp("htj2k-XXXXXX", NULL);
		files = g_ptr_array_new();
		ck_assert_int_eq(atexit(remove_files), 0);
	}

	char *path = g_build_filename(folder, name, NULL);
	g_ptr_array_add(files, path);
	ck_assert(g_file_set_contents_full(
		path, data, (gssize) length, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
	return path;
}

VipsImage *
module_open(const Encoded *encoded, const char *options)
{
	VipsImage *image = vips_image_new_from_buffer(encoded->data, encoded->length, options, NULL);

	assert_vips_ok(!image);
	return image;
}

Encoded *
module_encode_part_1(EncoderOptions options)
{
	enum {
		COM = 0x64
	};

	options.style.coder = ENCODER_CLASSIC;

	Encoded *encoded = encoder_encode(&options);
	uint8_t *cap = memmem(encoded->data, encoded->length, "\xff\x50", 2);
	ck_assert_ptr_nonnull(cap);
	cap[1] = COM;
	return encoded;
}

uint64_t
module_counter(const char *name)
{
	g_autofree char *json = NULL;
	g_autofree char *key = g_strdup_printf("\"%s\": ", name);

	assert_vips_ok(vips_call("htj2kstats", &json, NULL));
	assert_contains(json, key);
	return g_ascii_strtoull(strstr(json, key) + strlen(key), NULL, 10);
}

void
assert_page_equal(VipsImage *image, const Encoded *encoded, int page)
{
	g_autoptr(EncodedPage) expected = encoded_page(encoded, page);
	g_autoptr(VipsImage) wide = NULL;
	size_t size;

	ck_assert_int_eq(image->Xsize, expected->width);
	ck_assert_int_eq(image->Ysize, expected->height);
	ck_assert_int_eq(image->Bands, expected->n_components);
	assert_vips_ok(vips_cast_double(image, &wide, NULL));

	g_autofree double *samples = vips_image_write_to_memory(wide, &size);
	assert_vips_ok(!samples);
	for (size_t i = 0; i < size / sizeof *samples; i++)
		if (samples[i] != (double) expected->samples[i])
			ck_abort_msg(
				"sample %zu is %.0f, not %.0f", i, samples[i], (double) expected->samples[i]);
}

void
assert_images_equal(VipsImage *a, VipsImage *b)
{
	size_t a_size, b_size;
	g_autofree void *a_pixels = vips_image_write_to_memory(a, &a_size);
	g_autofree void *b_pixels = vips_image_write_to_memory(b, &b_size);

	assert_vips_ok(!a_pixels || !b_pixels);
	ck_assert_int_eq(a->Xsize, b->Xsize);
	ck_assert_uint_eq(a_size, b_size);
	ck_assert_msg(memcmp(a_pixels, b_pixels, a_size) == 0, "the pixels differ");
}

int
module_drain(VipsImage *image)
{
	double average;

	return vips_avg(image, &average, NULL);
}
