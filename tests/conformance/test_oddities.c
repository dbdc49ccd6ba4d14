/* Streams that bend the rules in ways that real encoders do decode like clean ones. */
#include "tests/conformance/file.h"

#define N_TILES 6
#define N_PARTS 3

/* A comment, CPF, CRG, a segment that no standard defines, and a marker without a segment. */
static const char *const idle_segments[] = { "FF64 0008 0001 74657374", "FF59 0004 0001",
	"FF63 000E 000000000000000000000000", "FF6F 0006 FF90FF93", "FF30" };

static EncoderOptions
tiled(EncoderLayout layout)
{
	layout.tile_parts = layout.tile_parts ? layout.tile_parts : N_PARTS;
	return (EncoderOptions){ 90, 50, .tile_width = 32, .tile_height = 32, .n_components = 3,
		.transform = true, .style = { .levels = 2, .progression = ENCODER_RPCL },
		.layout = layout };
}

static File *
tiled_file(EncoderLayout layout)
{
	EncoderOptions options = tiled(layout);

	return file_new(&options);
}

static void
assert_all_pages_clean(const File *file)
{
	for (int page = 0; page <= file->encoded->levels; page++)
		assert_clean(file, page);
}

static void
remove_eoc(File *file)
{
	g_byte_array_set_size(file->bytes, file->bytes->len - 2);
}

START_TEST(last_psot_is_zero)
{
	g_autoptr(File) file = tiled_file((EncoderLayout){ .open_ended = true, .tlm = _i & 1 });

	if (_i & 2)
		remove_eoc(file);
	assert_all_pages_clean(file);
}
END_TEST

START_TEST(tile_parts_are_empty)
{
	g_autoptr(File) file = tiled_file((EncoderLayout){ .tile_parts = 30, .interleaved = _i });

	ck_assert_uint_eq(file_get(file, file_find(file, SOT, 0) + 6, 4), 14);
	assert_all_pages_clean(file);
}
END_TEST

/* As in some satellite products: Psot is 12, so there is not even a SOD. */
START_TEST(tile_part_is_a_bare_sot)
{
	g_autoptr(File) file = tiled_file((EncoderLayout){ .uncounted = true });

	file_splice(file, file_find(file, SOT, N_PARTS), 0, "FF90 000A 0000 0000000C 03 00");
	assert_all_pages_clean(file);
}
END_TEST

START_TEST(tile_part_count_is_wrong)
{
	static const int counts[] = { 1, N_PARTS - 1, N_PARTS + 1, 255 };
	g_autoptr(File) file = tiled_file((EncoderLayout){ .interleaved = _i % 2 });

	for (int part = 0; part < N_TILES * N_PARTS; part++)
		file_set(file, file_find(file, SOT, part) + 11, 1, counts[_i / 2]);
	assert_all_pages_clean(file);
}
END_TEST

START_TEST(eoc_is_missing)
{
	g_autoptr(File) file = tiled_file((EncoderLayout){ .uncounted = _i });

	remove_eoc(file);
	assert_all_pages_clean(file);
}
END_TEST

START_TEST(bytes_trail)
{
	static const char *const trailers[] = { "00", "0000 0000 0000 0000 0000 0000 0000 0000", "FFD9",
		"FF90 000A 0000 00000010 0000 FF93 FFFF" };
	g_autoptr(File) file = tiled_file((EncoderLayout){ .uncounted = true, .open_ended = _i % 2 });

	file_splice(file, file->bytes->len, 0, trailers[_i / 2]);
	assert_all_pages_clean(file);
}
END_TEST

START_TEST(padding_stands_in_for_eoc)
{
	g_autoptr(File) file = tiled_file((EncoderLayout){ .uncounted = true });

	file_splice(file, file->bytes->len - 2, 2, "0000 0000 0000 0000 0000 0000 0000 0000");
	assert_all_pages_clean(file);
}
END_TEST

START_TEST(main_segment_is_repeated)
{
	static const int markers[] = { COD, QCD, CAP, SIZ };
	g_autoptr(File) file = tiled_file((EncoderLayout){ 0 });
	g_autofree char *segment = file_spell_segment(file, file_find(file, markers[_i], 0));

	file_splice(file, file_find(file, SOT, 0), 0, segment);
	assert_all_pages_clean(file);
}
END_TEST

START_TEST(every_tile_part_repeats_a_main_segment)
{
	g_autoptr(File) plain = tiled_file((EncoderLayout){ 0 });
	g_autofree char *segment = file_spell_segment(plain, file_find(plain, _i ? QCD : COD, 0));
	g_autoptr(GBytes) extra = bytes_from_hex(segment);
	g_autoptr(File) file = tiled_file((EncoderLayout){ .part_extra = extra });

	assert_all_pages_clean(file);
}
END_TEST

START_TEST(idle_segments_are_skipped_in_any_header)
{
	g_autoptr(GBytes) extra = bytes_from_hex(idle_segments[_i]);
	g_autoptr(File) file = tiled_file((EncoderLayout){ .main_extra = extra, .part_extra = extra });

	assert_all_pages_clean(file);
}
END_TEST

START_TEST(qcd_comes_before_cod)
{
	g_autoptr(File) file = tiled_file((EncoderLayout){ 0 });
	size_t cod = file_find(file, COD, 0);
	g_autofree char *segment = file_spell_segment(file, cod);

	file_splice(file, cod, strlen(segment) / 2, "");
	file_splice(file, file_find(file, SOT, 0), 0, segment);
	assert_all_pages_clean(file);
}
END_TEST

START_TEST(ht_is_not_announced)
{
	g_autoptr(File) file = tiled_file((EncoderLayout){ 0 });

	file_set(file, file_find(file, SIZ, 0) + 4, 2, 0);
	if (_i)
		file_splice(file, file_find(file, CAP, 0), 10, "");

	Htj2kInput input = { file->bytes->len, file->bytes->data, NULL };
	ck_assert(htj2k_codestream_is_ht(&input, 0));
	assert_all_pages_clean(file);
}
END_TEST

START_TEST(cap_permits_less_than_is_used)
{
	EncoderOptions options = { .formats = { { 16 } },
		.style = { .levels = 2,
			.irreversible = true,
			.step_log2 = 14,
			.roi_shift = 3,
			.layers = 4 },
		.blocks.superseded_sets = 2 };
	g_autoptr(File) file = file_new(&options);

	file_set(file, file_find(file, CAP, 0) + 8, 2, 0);
	assert_all_pages_clean(file);
}
END_TEST

START_TEST(sop_is_allowed_but_absent)
{
	g_autoptr(File) file = tiled_file((EncoderLayout){ 0 });

	file_set(file, file_find(file, COD, 0) + 4, 1, 2);
	assert_all_pages_clean(file);
}
END_TEST

/* Pointer markers only save time, so a tool that edits a file may well leave them stale. */
START_TEST(tlm_is_wrong)
{
	g_autoptr(File) file = tiled_file((EncoderLayout){ .tlm = true });
	size_t entry = file_find(file, TLM, 0) + 6 + 6 * 4;

	if (_i == 0)
		file_set(file, entry + 2, 4, file_get(file, entry + 2, 4) + 5);
	else if (_i == 1)
		file_set(file, entry, 2, 4);
	else
		file_set(file, entry, 2, 60000);
	assert_all_pages_clean(file);
}
END_TEST

START_TEST(plt_is_wrong)
{
	g_autoptr(File) file = tiled_file((EncoderLayout){ .plt = true });
	size_t plt = file_find(file, PLT, _i);

	file->bytes->data[plt + 1 + file_get(file, plt + 2, 2)] ^= 4;
	assert_all_pages_clean(file);
}
END_TEST

START_TEST(either_brand_holds_ht)
{
	g_autoptr(File) file = tiled_file((EncoderLayout){ .brand = _i ? "jp2 " : "jph " });

	assert_all_pages_clean(file);
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("oddities");
	TCase *parts = test_case(suite, "tile-parts");
	TCase *headers = test_case(suite, "headers");

	tcase_add_loop_test(parts, last_psot_is_zero, 0, 4);
	tcase_add_loop_test(parts, tile_parts_are_empty, 0, 2);
	tcase_add_test(parts, tile_part_is_a_bare_sot);
	tcase_add_loop_test(parts, tile_part_count_is_wrong, 0, 8);
	tcase_add_loop_test(parts, eoc_is_missing, 0, 2);
	tcase_add_loop_test(parts, bytes_trail, 0, 8);
	tcase_add_test(parts, padding_stands_in_for_eoc);

	tcase_add_loop_test(headers, main_segment_is_repeated, 0, 4);
	tcase_add_loop_test(headers, every_tile_part_repeats_a_main_segment, 0, 2);
	tcase_add_loop_test(
		headers, idle_segments_are_skipped_in_any_header, 0, G_N_ELEMENTS(idle_segments));
	tcase_add_test(headers, qcd_comes_before_cod);
	tcase_add_loop_test(headers, ht_is_not_announced, 0, 2);
	tcase_add_test(headers, cap_permits_less_than_is_used);
	tcase_add_test(headers, sop_is_allowed_but_absent);
	tcase_add_loop_test(headers, tlm_is_wrong, 0, 3);
	tcase_add_loop_test(headers, plt_is_wrong, 0, 3);
	tcase_add_loop_test(headers, either_brand_holds_ht, 0, 2);
	return suite;
}
