/* Streams of our own, and the GPU engine's results on them set against the CPU engine's. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "cuda_runtime/diagnostics.h"
#include "tests/conformance/sample.h"
#include "tests/support/harness.h"

typedef struct {
	uint8_t *data;
	size_t length;
	Sample *sample;
	Htj2kRequest request; /* For the whole of the first page */
} Trial;

Trial *trial_new(const EncoderOptions *options);

/* Cheap to make at any size: see encoder_write_repeated(). */
Trial *trial_new_repeated(const EncoderOptions *options, int bits);

/* A few blocks of RGB in several levels. */
Trial *trial_new_small(uint32_t seed);

/* Has the threads, and enough coded bytes, for its codestream to be sent ahead. */
Trial *trial_new_preloaded(int64_t tile_side, int layers);

void trial_free(Trial *trial);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trial, trial_free)

/* Gives an impossible Scup to the first HT block at least this far through the plan, from 0 to 1.
 */
void trial_corrupt(Trial *trial, double place);

/* What an engine made of a request. Starts zeroed. */
typedef struct {
	Htj2kPixels pixels;
	GError *error;
} Outcome;

void outcome_clear(Outcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outcome, outcome_clear)

typedef struct {
	Trial *trial;
	Outcome outcome;
	pthread_t thread;
	atomic_bool is_done;
} Caller;

/* Gives a Caller's trial to the GPU engine. It can be a thread's function. */
void *caller_decode(void *data);

/* Fails the test unless both have the same pixels and damage, or the same error. Any thread may
 * call it.
 */
void assert_same_outcome(const Htj2kRequest *request, const Outcome *cuda, const Outcome *cpu);
void assert_engines_agree(const Htj2kRequest *request);

/* The GPU engine fails as a device, in these words. */
void assert_device_fails(const Htj2kRequest *request, const char *words);

/* The runtime's counters at one moment, and how far one has moved since. */
typedef struct {
	int64_t values[HTJ2K_N_GPU_COUNTERS];
} Counters;

Counters counters_now(void);
int64_t counted_since(const Counters *before, Htj2kGpuCounter counter);

/* No buffer and no event is out of its pool. */
void assert_all_returned(void);

/* Runs `body` in a child, which must end with status 0 within a minute. */
void assert_child_succeeds(void (*body)(void *data), void *data);

/* Skips the program if there is no device. Unlike the probe itself, it leaves forking safe. */
void skip_without_device(void);

size_t resident_bytes(void);
