/* A file in memory, opened below libvips, and what the engines make of it. */
#pragma once

#include "loader/codestream/boxes.h"
#include "loader/engine.h"
#include "tests/encoder/encoder.h"

typedef struct {
	Htj2kInput input;
	const uint8_t *data;
	Htj2kBoxes *boxes;
	Htj2kCodestream *codestream;
	const Htj2kImage *image;
} Sample;

/* `data` must outlive it. Unless `in_place`, it is read piece by piece, as a file would be. */
Sample *sample_open(const uint8_t *data, size_t length, bool in_place, GError **error);
void sample_free(Sample *sample);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sample, sample_free)

/* For the whole page, which may be empty, on one thread, in the narrowest packing. */
Htj2kRequest sample_request(const Sample *sample, int page);

/* The size of a request's pixels. */
size_t sample_bytes(const Htj2kRequest *request);

/* Some part of `area`, with at most `longest` pixels a side. */
Htj2kRect sample_random_window(GRand *random, Htj2kRect area, int longest);

/* NULL if the pixels are the request's part of `expected`, or else the first that is not. With
 * `is_float` a sample may be off by one, or by 2^-17 of its range if that is more.
 */
char *sample_compare(const Htj2kRequest *request, const Htj2kPixels *pixels,
	const EncodedPage *expected, bool is_float);

/* Why the cuda engine cannot run here, or NULL if it can. The process must not fork afterwards. */
const char *sample_why_no_cuda(void);
