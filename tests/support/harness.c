#include "tests/support/harness.h"

#include <stdio.h>
#include <stdlib.h>

#define EXIT_SKIP 77

void
test_skip(const char *reason)
{
	printf("skipped: %s\n", reason);
	exit(EXIT_SKIP);
}

TCase *
test_case(Suite *suite, const char *name)
{
	TCase *tests = tcase_create(name);

	tcase_set_timeout(tests, 600);
	suite_add_tcase(suite, tests);
	return tests;
}

guint
test_setting(const char *name, guint otherwise)
{
	const char *text = g_getenv(name);

	return text ? (guint) g_ascii_strtoull(text, NULL, 10) : otherwise;
}

int
main(void)
{
	SRunner *runner = srunner_create(test_suite());

	srunner_run_all(runner, CK_ENV);

	int failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
