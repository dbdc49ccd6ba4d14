/* What the timer knows of a decoder, ours or a peer. */
#pragma once

#include <glib.h>
#include <stdint.h>

G_BEGIN_DECLS

/* A file in pageable memory, and what our CPU engine makes of it. */
typedef struct {
	const uint8_t *bytes;
	size_t length;
	int page; /* Only the engines and their peers heed it */

	size_t width, height, components;
	int depth, sample_bytes;
	gboolean is_signed, is_subsampled;
	uint32_t tiles;
	const uint8_t *pixels;
} Subject;

/* One thread's use of a contender. */
typedef struct {
	const Subject *subject;
	const char *variant;
	int threads;
	void *state; /* Handles and buffers; never anything learnt from the file */

	/* A checking run compares its pixels with the subject's, or else notes their standard
	 * deviation for comparison with the other contenders'.
	 */
	gboolean checking;
	double deviation;
} Caller;

/* Only `run` is required. `close` follows every `open`, even a failed one. */
typedef struct {
	const char *name;
	gboolean (*open)(Caller *caller, GError **error);
	void (*begin_round)(const Caller *caller, int callers);
	gboolean (*run)(Caller *caller, GError **error);
	void (*close)(Caller *caller);
} Contender;

extern const Contender engine_contender;
extern const Contender pixels_contender, window_contender, thumbnail_contender, jpeg_contender;
extern const Contender resize_contender;
extern const Contender nvjpeg2k_contender, bus_contender;
extern const Contender openjph_contender;

/* Sets the error and returns FALSE. */
gboolean bench_fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The bytes must outlive the subject. */
Subject *subject_new(const uint8_t *bytes, size_t length, int page, GError **error);
void subject_free(Subject *subject);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Subject, subject_free)

size_t subject_size(const Subject *subject);
int64_t subject_sample(const Subject *subject, const uint8_t *pixels, size_t index);

/* Whether a peer's sample is ours, give or take the rounding of a lossy decode. */
gboolean subject_agrees(const Subject *subject, size_t index, int64_t sample, GError **error);

G_END_DECLS
