/* Features beyond Parts 1 and 15 are refused by name, and invalid headers by their fault. */
#include "tests/conformance/file.h"

static const EncoderOptions plain = { .n_components = 3,
	.formats = { { 8, true } },
	.style = { .levels = 1, .precinct_width_log2 = 5, 5 } };

static const struct {
	const char *hex, *words;
} segments[] = {
	{ "FF54 0003 00", "Part 10 NSI" },
	{ "FF5A 0006 00 0000 40", "Part 2 QPD" },
	{ "FF5B 0006 00 00 0000", "Part 2 QPC" },
	{ "FF70 0006 00 010203", "Part 2 DCO" },
	{ "FF71 0007 0000 000000", "Part 2 VMS" },
	{ "FF72 0006 0001 01 40", "Part 2 DFS" },
	{ "FF73 0007 01 01 40 01 40", "Part 2 ADS" },
	{ "FF74 0008 0000 0101 0000", "Part 2 MCT" },
	{ "FF75 0009 0000 01 0000 0000", "Part 2 MCC" },
	{ "FF76 0006 FFFF 87 01", "Part 2 NLT" },
	{ "FF76 0006 0001 87 02", "Part 2 NLT" },
	{ "FF76 0006 FFFF 8F 03", "Part 2 NLT" },
	{ "FF77 0004 01 01", "Part 2 MCO" },
	{ "FF78 0005 8003 07", "Part 2 CBD" },
	{ "FF79 0006 5802 01 00", "Part 2 ATK" },
	{ "FF5E 0005 00 01 03", "Part 2 RGN" },
};

START_TEST(a_segment_is_refused_in_any_header)
{
	g_autoptr(GBytes) extra = bytes_from_hex(segments[_i / 2].hex);
	EncoderOptions options = plain;

	*(_i % 2 ? &options.layout.part_extra : &options.layout.main_extra) = extra;

	g_autoptr(File) file = file_new(&options);
	assert_fails(file, HTJ2K_ERROR_UNSUPPORTED, segments[_i / 2].words);
}
END_TEST

/* Bytes to overwrite, at an offset from a marker. */
static const struct {
	int marker, offset;
	const char *hex;
	Htj2kError code;
	const char *words;
} fields[] = {
	{ SIZ, 4, "C010", HTJ2K_ERROR_UNSUPPORTED, "Part 2 SSO" },
	{ COD, 4, "09", HTJ2K_ERROR_UNSUPPORTED, "Part 2 coding style" },
	{ COD, 8, "02", HTJ2K_ERROR_UNSUPPORTED, "Part 2 MCT" },
	{ COD, 9, "81", HTJ2K_ERROR_UNSUPPORTED, "Part 2 DFS" },
	{ COD, 13, "02", HTJ2K_ERROR_UNSUPPORTED, "Part 2 ATK" },
	{ QCD, 4, "43", HTJ2K_ERROR_UNSUPPORTED, "Part 2 quantisation" },
	{ SIZ, 40, "20", HTJ2K_ERROR_UNSUPPORTED, "33-bit" },
	{ CAP, 2, "0001", HTJ2K_ERROR_DAMAGED, "invalid length" },

	{ SIZ, 6, "00000000", HTJ2K_ERROR_DAMAGED, "invalid image size" },
	{ SIZ, 22, "00000000", HTJ2K_ERROR_DAMAGED, "invalid tile size" },
	{ SIZ, 30, "00000001", HTJ2K_ERROR_DAMAGED, "invalid tile size or origin" },
	{ SIZ, 6, "00004000 00004000", HTJ2K_ERROR_DAMAGED, "over 65535 tiles" },
	{ SIZ, 38, "0000", HTJ2K_ERROR_DAMAGED, "number of components" },
	{ SIZ, 38, "0004", HTJ2K_ERROR_DAMAGED, "number of components" },
	{ SIZ, 41, "00", HTJ2K_ERROR_DAMAGED, "invalid subsampling" },
	{ COD, 0, "FF64", HTJ2K_ERROR_DAMAGED, "no COD" },
	{ QCD, 0, "FF64", HTJ2K_ERROR_DAMAGED, "no QCD" },
	{ QCD, 0, "1234", HTJ2K_ERROR_DAMAGED, "expected a marker" },
	{ COD, 5, "05", HTJ2K_ERROR_DAMAGED, "invalid progression order" },
	{ COD, 6, "0000", HTJ2K_ERROR_DAMAGED, "number of layers" },
	{ COD, 9, "21", HTJ2K_ERROR_DAMAGED, "number of decomposition levels" },
	{ COD, 10, "05 04", HTJ2K_ERROR_DAMAGED, "code-block size" },
	{ COD, 12, "80", HTJ2K_ERROR_DAMAGED, "code-block style" },
	{ COD, 12, "C1", HTJ2K_ERROR_DAMAGED, "mixed blocks with several segments" },
	{ COD, 15, "50", HTJ2K_ERROR_DAMAGED, "precinct size" },
	{ QCD, 4, "42", HTJ2K_ERROR_DAMAGED, "too few step sizes" },
	{ SOT, 0, "FFD9", HTJ2K_ERROR_DAMAGED, "no tile-part" },
};

START_TEST(a_field_is_refused)
{
	g_autoptr(File) file = file_new(&plain);
	g_autoptr(GBytes) bytes = bytes_from_hex(fields[_i].hex);

	file_splice(file, file_find(file, fields[_i].marker, 0) + fields[_i].offset,
		g_bytes_get_size(bytes), fields[_i].hex);
	assert_fails(file, fields[_i].code, fields[_i].words);
}
END_TEST

START_TEST(too_many_bit_planes_are_refused_with_the_limit)
{
	g_autoptr(File) file = file_new(&plain);

	file_splice(file, file_find(file, SOT, 0), 0, "FF5E 0005 00 00 34");
	assert_fails(file, HTJ2K_ERROR_UNSUPPORTED, "63 bit-planes is not supported: the limit is 62");
}
END_TEST

START_TEST(an_nlt_of_type_0_changes_nothing)
{
	g_autoptr(File) file = file_new(&plain);

	file_splice(file, file_find(file, SOT, 0), 0, "FF76 0006 FFFF 87 00");
	assert_clean(file, 0);
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("refusals");
	TCase *tests = test_case(suite, "headers");

	tcase_add_loop_test(tests, a_segment_is_refused_in_any_header, 0, 2 * G_N_ELEMENTS(segments));
	tcase_add_loop_test(tests, a_field_is_refused, 0, G_N_ELEMENTS(fields));
	tcase_add_test(tests, too_many_bit_planes_are_refused_with_the_limit);
	tcase_add_test(tests, an_nlt_of_type_0_changes_nothing);
	return suite;
}
