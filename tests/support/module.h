/* For tests that use the module through libvips, as a program would. */
#pragma once

#include "tests/encoder/encoder.h"
#include "tests/support/autoptr.h"
#include "tests/support/harness.h"

/* Starts libvips, with its operation cache off, and loads the module that was just built. Call it
 * in a test or a checked fixture: libvips' threads do not survive check's fork.
 */
void module_start(void);

/* Its two halves. */
void module_start_vips(void);
void module_load(void);

/* A case whose tests begin with module_start(). */
TCase *module_test_case(Suite *suite, const char *name);

/* Writes a file that is removed when the test ends, and returns its path. */
const char *module_write_file(const char *name, const void *data, size_t length);

/* Loads with an option string such as "page=1,raw", asserting success. */
VipsImage *module_open(const Encoded *encoded, const char *options);

/* A stream of classic blocks that does not announce Part 15. */
Encoded *module_encode_part_1(EncoderOptions options);

/* A number from htj2kstats. */
uint64_t module_counter(const char *name);

/* Asserts that the pixels, loaded `raw`, are exactly what the encoder put in. */
void assert_page_equal(VipsImage *image, const Encoded *encoded, int page);

void assert_images_equal(VipsImage *a, VipsImage *b);

/* Reads every pixel, and returns libvips' result. */
int module_drain(VipsImage *image);

#define assert_vips_ok(result) ck_assert_msg(!(result), "%s", vips_error_buffer())

#define assert_vips_fails(result, part) \
	do { \
		vips_error_clear(); \
		ck_assert_msg(result, "%s worked", #result); \
		assert_contains(vips_error_buffer(), part); \
	} while (0)
