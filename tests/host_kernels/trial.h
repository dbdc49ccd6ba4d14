/* Decodes windows as one batch with the host build of the kernels, and compares each with the CPU
 * engine. Every buffer starts dirty and has exactly the size promised, for a sanitizer to guard.
 */
#pragma once

#include "cuda_runtime/batch.h"
#include "loader/engine.h"

typedef struct {
	Htj2kInput input;
	Htj2kRequest request;
	Htj2kPlan *plan;

	/* Set by trials_run(). */
	Htj2kVerdict verdict;
	bool has_head; /* Some launch finished the first rows early */
} Trial;

/* Opens a file or codestream, which must outlive the trial, for its whole first page. */
Trial *trial_new(const uint8_t *bytes, size_t length);
void trial_free(Trial *trial);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trial, trial_free)

/* Asks for the whole of another page. Returns false if that is empty. */
bool trial_set_page(Trial *trial, int page);

/* Plans the request as it now is. Returns false if the page cannot be decoded. */
bool trial_plan(Trial *trial);

/* Fails the test, naming `what`, unless pixels and verdicts are the CPU engine's. */
void trials_run(Trial *const *trials, size_t n_trials, const char *what);
