/* Builds JPH files box by box, well formed or not. */
#pragma once

#include <vips/vips.h>

#include "tests/encoder/encoder.h"

typedef struct {
	const char *type; /* NULL ends a list */
	const char *contents;
	size_t size;
} TestBox;

/* Initialisers, from string literals. */
#define BOX(type, literal) \
	{ \
		type, literal, sizeof(literal) - 1 \
	}
#define ENUMERATED(code) BOX("colr", "\1\0\0\0\0\0" code)
#define CICP(matrix, range) BOX("colr", "\5\0\0\0\x09\0\x10\0" matrix range)

/* A list for an argument. */
#define BOXES(...) ((const TestBox[]){ __VA_ARGS__, { 0 } })

/* The signature and file type boxes. */
GByteArray *file_begin(const char *brand);

void file_add_bytes(GByteArray *file, const void *bytes, size_t size);
void file_add_number(GByteArray *file, uint64_t value, int size);
void file_add_box(GByteArray *file, TestBox box);
void file_add_superbox(GByteArray *file, const char *type, const TestBox *boxes);

/* A header box that holds an image header and then `boxes`, which may be NULL. */
void file_add_header(GByteArray *file, const EncoderOptions *options, const TestBox *boxes);
void file_add_codestream(GByteArray *file, const EncoderOptions *options);

/* A whole JPH file, with `boxes` in its header. */
GByteArray *file_new(const EncoderOptions *options, const TestBox *boxes);

/* Opens it with htj2kload_buffer, or returns NULL. The file must outlive the image. */
VipsImage *file_load(const GByteArray *file, const char *option_string);
