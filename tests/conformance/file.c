#include "tests/conformance/file.h"

File *
file_new(const EncoderOptions *options)
{
	File *file = g_new(File, 1);

	file->encoded = encoder_encode(options);
	file->bytes =
		g_byte_array_append(g_byte_array_new(), file->encoded->data, file->encoded->length);
	return file;
}

void
file_free(File *file)
{
	encoded_free(file->encoded);
	g_byte_array_unref(file->bytes);
	g_free(file);
}

uint64_t
file_get(const File *file, size_t offset, int n_bytes)
{
	uint64_t value = 0;

	ck_assert_uint_le(offset + n_bytes, file->bytes->len);
	for (int i = 0; i < n_bytes; i++)
		value = value << 8 | file->bytes->data[offset + i];
	return value;
}

void
file_set(File *file, size_t offset, int n_bytes, uint64_t value)
{
	ck_assert_uint_le(offset + n_bytes, file->bytes->len);
	for (int i = 0; i < n_bytes; i++)
		file->bytes->data[offset + i] = value >> 8 * (n_bytes - 1 - i);
}

size_t
file_find(const File *file, int marker, int skip)
{
	size_t part_end = 0;

	for (size_t offset = 2;;) {
		int here = (int) file_get(file, offset, 2);

		if (here == marker && skip-- == 0)
			return offset;
		if (here == SOT)
			part_end = offset + file_get(file, offset + 6, 4);
		ck_assert(here != SOD || part_end > offset);
		offset = here == SOD ? part_end : offset + 2 + file_get(file, offset + 2, 2);
	}
}

GBytes *
bytes_from_hex(const char *hex)
{
	GByteArray *bytes = g_byte_array_new();

	for (hex += strspn(hex, " "); *hex; hex += 2 + strspn(hex + 2, " ")) {
		uint8_t byte = g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1]);

		g_byte_array_append(bytes, &byte, 1);
	}
	return g_byte_array_free_to_bytes(bytes);
}

void
file_splice(File *file, size_t offset, size_t n_removed, const char *hex)
{
	g_autoptr(GBytes) added = bytes_from_hex(hex);
	g_autoptr(GByteArray) old = file->bytes;

	file->bytes = g_byte_array_append(g_byte_array_new(), old->data, offset);
	g_byte_array_append(file->bytes, g_bytes_get_data(added, NULL), g_bytes_get_size(added));
	g_byte_array_append(file->bytes, old->data + offset + n_removed, old->len - offset - n_removed);
}

char *
file_spell_segment(const File *file, size_t offset)
{
	GString *hex = g_string_new("");

	for (size_t i = 0; i < 2 + file_get(file, offset + 2, 2); i++)
		g_string_append_printf(hex, "%02X", file->bytes->data[offset + i]);
	return g_string_free(hex, FALSE);
}

/* From a copy of just the right size, so that a sanitizer sees an overrun. */
static bool
decode_file(const File *file, Htj2kView view, const EncodedPage *expected, Htj2kPixels *pixels,
	GError **error)
{
	g_autofree uint8_t *data = g_memdup2(file->bytes->data, file->bytes->len);
	g_autoptr(Sample) sample = sample_open(data, file->bytes->len, view.salvage, error);

	if (!sample)
		return false;

	Htj2kRequest request = sample_request(sample, view.page);
	request.view.salvage = view.salvage;
	if (!htj2k_cpu_decode(&request, pixels, error))
		return false;

	g_autofree char *difference =
		expected ? sample_compare(&request, pixels, expected, file->encoded->irreversible) : NULL;
	ck_assert_msg(!difference, "%s", difference);
	return true;
}

void
assert_clean(const File *file, int page)
{
	g_autoptr(EncodedPage) expected = encoded_page(file->encoded, page);

	ck_assert_ptr_nonnull(expected);
	for (int salvage = 0; salvage < 2; salvage++) {
		g_auto(Htj2kPixels) pixels = { 0 };
		g_autoptr(GError) error = NULL;

		decode_file(file, (Htj2kView){ page, .salvage = salvage }, expected, &pixels, &error);
		assert_no_error(error);
		assert_no_error(pixels.damage);
	}
}

void
assert_fails(const File *file, Htj2kError code, const char *words)
{
	g_auto(Htj2kPixels) pixels = { 0 };
	g_autoptr(GError) error = NULL;
	Htj2kView view = { .salvage = code != HTJ2K_ERROR_DAMAGED };

	ck_assert_msg(!decode_file(file, view, NULL, &pixels, &error), "no error for \"%s\"", words);
	assert_contains(error->message, words);
	ck_assert_msg(
		g_error_matches(error, HTJ2K_ERROR, code), "code %d: %s", error->code, error->message);
}

void
assert_salvaged(const File *file, const char *words)
{
	g_auto(Htj2kPixels) pixels = { 0 };
	g_autoptr(GError) error = NULL;

	assert_fails(file, HTJ2K_ERROR_DAMAGED, words);
	decode_file(file, (Htj2kView){ .salvage = true }, NULL, &pixels, &error);
	assert_no_error(error);
	ck_assert_ptr_nonnull(pixels.damage);
	assert_contains(pixels.damage->message, words);
}
