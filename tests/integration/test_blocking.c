/* Blocks on operations, and the mode in which jp2kload hands HTJ2K to the module. */
#include "tests/support/module.h"

static const EncoderOptions picture = { .width = 600, .height = 90, .style = { .levels = 3 } };

/* Whether a load by sniffing, or by the name given, reaches one of our engines. */
static bool
reaches_module(const char *name)
{
	g_autoptr(Encoded) encoded = encoder_encode(&picture);
	const char *path = module_write_file("a.j2c", encoded->data, encoded->length);
	g_autoptr(VipsImage) image = name ? NULL : vips_image_new_from_file(path, NULL);
	uint64_t before = module_counter("cpu_windows");

	if (name)
		vips_call(name, path, &image, NULL);
	if (image)
		module_drain(image);
	return module_counter("cpu_windows") > before;
}

static void
block(const char *name, gboolean state)
{
	if (name)
		vips_operation_block_set(name, state);
	else
		vips_block_untrusted_set(state);
}

START_TEST(a_block_keeps_the_module_off)
{
	static const char *const names[] = { NULL, "VipsForeignLoadJp2k", "VipsForeignLoad",
		"VipsForeignLoadJp2kHt" };
	const char *name = names[_i / 4];
	bool as_jp2kload = _i & 1, blocked_first = _i & 2 && _i / 4 < 3;

	g_setenv("VIPS_HTJ2K_AS_JP2KLOAD", as_jp2kload ? "1" : "0", TRUE);
	module_start_vips();
	if (blocked_first)
		block(name, TRUE);
	module_load();
	if (!blocked_first)
		block(name, TRUE);

	ck_assert(!reaches_module(NULL));
	ck_assert(!reaches_module("htj2kload"));
	ck_assert(!reaches_module("jp2kload"));

	block(name, FALSE);
	ck_assert(reaches_module(NULL));
	ck_assert(reaches_module("htj2kload"));
	ck_assert_int_eq(reaches_module("jp2kload"), as_jp2kload);
}
END_TEST

START_TEST(the_stock_loader_answers_when_only_ours_is_blocked)
{
	g_autoptr(Encoded) encoded = encoder_encode(&picture);

	module_start();
	block("VipsForeignLoadJp2kHt", TRUE);
	ck_assert_str_eq(
		vips_foreign_find_load_buffer(encoded->data, encoded->length), "VipsForeignLoadJp2kBuffer");
}
END_TEST

START_TEST(the_module_can_be_opened_by_name)
{
	module_start();
	block(NULL, TRUE);
	block("VipsForeignLoadJp2kHt", FALSE);
	ck_assert(reaches_module(NULL));
}
END_TEST

static VipsImage *
load_as_jp2kload(const Encoded *encoded, int how)
{
	const char *path = module_write_file("a.j2c", encoded->data, encoded->length);
	g_autoptr(VipsSource) source = vips_source_new_from_file(path);
	VipsImage *image;

	assert_vips_ok(how == 0 ? vips_jp2kload(path, &image, "page", 1, NULL)
			: how == 1
			? vips_jp2kload_buffer(encoded->data, encoded->length, &image, "page", 1, NULL)
			: vips_jp2kload_source(source, &image, "page", 1, NULL));
	return image;
}

START_TEST(jp2kload_hands_over_ht_and_keeps_part_1)
{
	g_setenv("VIPS_HTJ2K_AS_JP2KLOAD", "1", TRUE);
	module_start();

	g_autoptr(Encoded) classic = module_encode_part_1(picture);
	g_autoptr(VipsImage) kept = load_as_jp2kload(classic, _i);
	assert_page_equal(kept, classic, 1);
	ck_assert_uint_eq(module_counter("cpu_windows") + module_counter("openjpeg_windows"), 0);

	g_autoptr(Encoded) ht = encoder_encode(&picture);
	g_autoptr(VipsImage) handed = load_as_jp2kload(ht, _i);
	assert_page_equal(handed, ht, 1);
	ck_assert_uint_gt(module_counter("cpu_windows"), 0);
	ck_assert_str_eq(
		vips_foreign_find_load_buffer(ht->data, ht->length), "VipsForeignLoadJp2kBuffer");
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("blocking");
	TCase *tests = test_case(suite, "blocking");

	tcase_add_loop_test(tests, a_block_keeps_the_module_off, 0, 14);
	tcase_add_test(tests, the_stock_loader_answers_when_only_ours_is_blocked);
	tcase_add_test(tests, the_module_can_be_opened_by_name);
	tcase_add_loop_test(tests, jp2kload_hands_over_ht_and_keeps_part_1, 0, 3);
	return suite;
}
