#include "tests/support/box_writer.h"

#include <string.h>

void
file_add_bytes(GByteArray *file, const void *bytes, size_t size)
{
	g_byte_array_append(file, bytes, (guint) size);
}

void
file_add_number(GByteArray *file, uint64_t value, int size)
{
	uint64_t big_endian = GUINT64_TO_BE(value);

	file_add_bytes(file, (const uint8_t *) &big_endian + 8 - size, (size_t) size);
}

void
file_add_box(GByteArray *file, TestBox box)
{
	file_add_number(file, 8 + box.size, 4);
	file_add_bytes(file, box.type, 4);
	file_add_bytes(file, box.contents, box.size);
}

/* Adds the boxes to `contents`, and that to the file. */
static void
finish_superbox(GByteArray *file, const char *type, GByteArray *contents, const TestBox *boxes)
{
	for (; boxes && boxes->type; boxes++)
		file_add_box(contents, *boxes);
	file_add_box(file, (TestBox){ type, (const char *) contents->data, contents->len });
	g_byte_array_unref(contents);
}

void
file_add_superbox(GByteArray *file, const char *type, const TestBox *boxes)
{
	finish_superbox(file, type, g_byte_array_new(), boxes);
}

GByteArray *
file_begin(const char *brand)
{
	GByteArray *file = g_byte_array_new();
	char contents[12] = { 0 };

	memcpy(contents, brand, 4);
	memcpy(contents + 8, brand, 4);
	file_add_box(file, (TestBox) BOX("jP  ", "\r\n\x87\n"));
	file_add_box(file, (TestBox){ "ftyp", contents, sizeof contents });
	return file;
}

void
file_add_header(GByteArray *file, const EncoderOptions *options, const TestBox *boxes)
{
	GByteArray *contents = g_byte_array_new();
	EncoderFormat format = encoder_format(options, 0);

	file_add_bytes(contents, "\0\0\0\x16ihdr", 8);
	file_add_number(contents, (uint64_t) (options->height ? options->height : 64), 4);
	file_add_number(contents, (uint64_t) (options->width ? options->width : 64), 4);
	file_add_number(contents, (uint64_t) MAX(options->n_components, 1), 2);
	file_add_number(contents, (uint64_t) (format.is_signed << 7 | (format.depth - 1)), 1);
	file_add_bytes(contents, "\7\0\0", 3);
	finish_superbox(file, "jp2h", contents, boxes);
}

void
file_add_codestream(GByteArray *file, const EncoderOptions *options)
{
	g_autoptr(Encoded) encoded = encoder_encode(options);

	file_add_box(file, (TestBox){ "jp2c", (const char *) encoded->data, encoded->length });
}

GByteArray *
file_new(const EncoderOptions *options, const TestBox *boxes)
{
	GByteArray *file = file_begin("jph ");

	file_add_header(file, options, boxes);
	file_add_codestream(file, options);
	return file;
}

/* libvips wants the optional arguments as a va_list, which here is empty. */
static VipsImage *
load_blob(VipsBlob *blob, const char *option_string, ...)
{
	VipsImage *image = NULL;
	va_list optional;

	va_start(optional, option_string);
	vips_call_split_option_string("htj2kload_buffer", option_string, optional, blob, &image);
	va_end(optional);
	return image;
}

VipsImage *
file_load(const GByteArray *file, const char *option_string)
{
	VipsBlob *blob = vips_blob_new(NULL, file->data, file->len);
	VipsImage *image = load_blob(blob, option_string, NULL);

	vips_area_unref(VIPS_AREA(blob));
	return image;
}
