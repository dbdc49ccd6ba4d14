/* Each test program defines its suite, and the harness supplies main(). */
#pragma once

#include <check.h>
#include <glib.h>

Suite *test_suite(void);

/* Ends the program with the status that meson reports as a skip. Call it from test_suite(). */
G_GNUC_NORETURN void test_skip(const char *reason);

/* Adds a case without check's short default timeout, which a sanitizer would exceed. */
TCase *test_case(Suite *suite, const char *name);

/* A number from the environment, for longer or shorter runs. */
guint test_setting(const char *name, guint otherwise);

#define assert_no_error(error) ck_assert_msg(!(error), "%s", (error) ? (error)->message : "")

#define assert_contains(text, part) \
	ck_assert_msg((text) && strstr(text, part), "\"%s\" lacks \"%s\"", text, part)
