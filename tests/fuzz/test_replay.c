/* Runs the fuzz target, without a fuzzer, on each file in the folder that HTJ2K_FUZZ_INPUTS names.
 * The target asserts for itself; each file is a test case of its own name.
 */
#include "tests/fuzz/target.h"
#include "tests/support/harness.h"

static GPtrArray *paths;

START_TEST(replay)
{
	g_autofree char *contents = NULL;
	gsize length;

	ck_assert(g_file_get_contents(paths->pdata[_i], &contents, &length, NULL));

	/* Without the NUL that GLib adds, so that a sanitizer sees an overrun. */
	g_autofree uint8_t *data = g_memdup2(contents, length);
	LLVMFuzzerTestOneInput(data, length);
}
END_TEST

Suite *
test_suite(void)
{
	const char *folder = g_getenv("HTJ2K_FUZZ_INPUTS");
	g_autoptr(GDir) files = folder ? g_dir_open(folder, 0, NULL) : NULL;

	if (!files)
		test_skip("HTJ2K_FUZZ_INPUTS names no folder");

	Suite *suite = suite_create("fuzz replay");
	paths = g_ptr_array_new();
	for (const char *name = g_dir_read_name(files); name; name = g_dir_read_name(files)) {
		int index = (int) paths->len;

		g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
		tcase_add_loop_test(test_case(suite, g_intern_string(name)), replay, index, index + 1);
	}
	return suite;
}
