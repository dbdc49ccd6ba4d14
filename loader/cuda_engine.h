/* What the choice of engine needs to know of the GPU. */
#pragma once

#include "loader/engine.h"

typedef enum {
	HTJ2K_CUDA_UNTRIED,
	HTJ2K_CUDA_STARTING,
	HTJ2K_CUDA_READY,

	/* For good: no driver or device, a sticky error, or a forked child. Or for some seconds, if the
	 * card was too full to start on.
	 */
	HTJ2K_CUDA_OFF,
} Htj2kCudaState;

/* Neither of these blocks, and the first makes no driver call. */
Htj2kCudaState htj2k_cuda_state(void);
void htj2k_cuda_start_in_background(void);

/* Appends the runtime's counters as `, "name": number` pairs. Never starts CUDA. */
void htj2k_cuda_append_counters(GString *json);
