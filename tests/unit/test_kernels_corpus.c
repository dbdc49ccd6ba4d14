/* The CUDA kernels, built for the host, against the CPU engine on the outside corpus. */
#include "tests/host_kernels/trial.h"
#include "tests/support/harness.h"

/* The host runs kernels slowly, so a larger image is tried in a window at its far corner. */
#define MAX_SIDE 400

static const char *corpus;
static char **manifest;

START_TEST(test_stream)
{
	g_autofree char *name = g_strndup(manifest[_i], strcspn(manifest[_i], "\t"));
	g_autofree char *path = g_build_filename(corpus, name, NULL);
	g_autofree char *bytes = NULL;
	size_t length;

	/* The parser refuses Part 2 wavelets. */
	if (strstr(manifest[_i], "ATK"))
		return;
	ck_assert_msg(g_file_get_contents(path, &bytes, &length, NULL), "cannot read %s", path);

	g_autoptr(Trial) trial = trial_new((const uint8_t *) bytes, length);
	Htj2kRect *area = &trial->request.area;
	area->x0 = MAX(area->x0, area->x1 - MAX_SIDE);
	area->y0 = MAX(area->y0, area->y1 - MAX_SIDE);
	ck_assert_msg(trial_plan(trial), "%s: no plan", name);
	trials_run(&trial, 1, name);
}
END_TEST

Suite *
test_suite(void)
{
	corpus = g_getenv("HTJ2K_CORPUS");
	if (!corpus || !*corpus)
		test_skip("HTJ2K_CORPUS names no corpus");

	g_autofree char *path = g_build_filename(corpus, "manifest.tsv", NULL);
	g_autofree char *text = NULL;
	if (!g_file_get_contents(path, &text, NULL, NULL))
		g_error("cannot read %s", path);
	manifest = g_strsplit(g_strchomp(text), "\n", -1);

	/* The first line names the columns. */
	Suite *suite = suite_create("kernels_corpus");
	tcase_add_loop_test(test_case(suite, "corpus"), test_stream, 1, (int) g_strv_length(manifest));
	return suite;
}
