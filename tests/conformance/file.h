/* A stream of our own to edit byte by byte, and assertions about how the CPU engine takes it. */
#pragma once

#include "tests/conformance/sample.h"
#include "tests/support/harness.h"

enum {
	SIZ = 0xFF51,
	CAP = 0xFF50,
	COD = 0xFF52,
	TLM = 0xFF55,
	PLT = 0xFF58,
	QCD = 0xFF5C,
	SOT = 0xFF90,
	SOD = 0xFF93,
};

typedef struct {
	Encoded *encoded; /* As it was before any edit */
	GByteArray *bytes;
} File;

File *file_new(const EncoderOptions *options);
void file_free(File *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(File, file_free)

/* Where the marker occurs in the headers of a bare codestream, having skipped `skip` others. */
size_t file_find(const File *file, int marker, int skip);

/* Big-endian. */
uint64_t file_get(const File *file, size_t offset, int n_bytes);
void file_set(File *file, size_t offset, int n_bytes, uint64_t value);

/* Replaces `n_removed` bytes by those spelt in `hex`, which may have spaces. */
void file_splice(File *file, size_t offset, size_t n_removed, const char *hex);

/* The marker segment at `offset`, spelt for file_splice(). */
char *file_spell_segment(const File *file, size_t offset);

GBytes *bytes_from_hex(const char *hex);

/* The page decodes as it would have unedited, with and without salvage, and no damage is noted. */
void assert_clean(const File *file, int page);

/* Opening, or else decoding the first page, fails with this code and these words. */
void assert_fails(const File *file, Htj2kError code, const char *words);

/* It fails as damaged. With salvage it gives a picture, and notes the same words. */
void assert_salvaged(const File *file, const char *words);
