/* What this process's engines have done. The GPU runtime keeps its own counters beside these. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
	HTJ2K_COUNT_CPU_WINDOWS,
	HTJ2K_COUNT_CPU_BLOCKS, /* Coded blocks decoded; one taken from a carry does not count */
	HTJ2K_COUNT_CUDA_WINDOWS,
	HTJ2K_COUNT_CUDA_BLOCKS,
	HTJ2K_COUNT_OPENJPEG_WINDOWS,

	/* Windows that `auto` meant for the GPU and gave to the CPU. */
	HTJ2K_COUNT_FALLBACKS_NO_DEVICE,
	HTJ2K_COUNT_FALLBACKS_OUT_OF_MEMORY,
	HTJ2K_COUNT_FALLBACKS_DEVICE_FAULT,

	/* Host stages, timed only when asked for. */
	HTJ2K_COUNT_PARSE_NS,
	HTJ2K_COUNT_STAGING_NS,
	HTJ2K_COUNT_CPU_DECODE_NS,

	HTJ2K_N_COUNTERS,
} Htj2kCounter;

void htj2k_count(Htj2kCounter counter, uint64_t amount);
uint64_t htj2k_counter_get(Htj2kCounter counter);

/* These and the GPU runtime's, as one flat JSON object on one line. Never starts CUDA. */
char *htj2k_counters_json(void);

/* Whether VIPS_HTJ2K_STATS asks for stage times. */
gboolean htj2k_stats_wanted(void);

/* Times a stage if that was asked for: hand what the first returns to the second. */
uint64_t htj2k_timer_start(void);
void htj2k_timer_stop(Htj2kCounter counter, uint64_t start);
