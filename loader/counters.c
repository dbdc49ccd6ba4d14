#include "loader/counters.h"

#include <stdatomic.h>
#include <time.h>

#include "loader/cuda_engine.h"

static _Atomic uint64_t counters[HTJ2K_N_COUNTERS];

void
htj2k_count(Htj2kCounter counter, uint64_t amount)
{
	atomic_fetch_add_explicit(&counters[counter], amount, memory_order_relaxed);
}

uint64_t
htj2k_counter_get(Htj2kCounter counter)
{
	return atomic_load_explicit(&counters[counter], memory_order_relaxed);
}

char *
htj2k_counters_json(void)
{
	static const char *const names[HTJ2K_N_COUNTERS] = {
		[HTJ2K_COUNT_CPU_WINDOWS] = "cpu_windows",
		[HTJ2K_COUNT_CPU_BLOCKS] = "cpu_blocks",
		[HTJ2K_COUNT_CUDA_WINDOWS] = "cuda_windows",
		[HTJ2K_COUNT_CUDA_BLOCKS] = "cuda_blocks",
		[HTJ2K_COUNT_OPENJPEG_WINDOWS] = "openjpeg_windows",
		[HTJ2K_COUNT_FALLBACKS_NO_DEVICE] = "fallbacks_no_device",
		[HTJ2K_COUNT_FALLBACKS_OUT_OF_MEMORY] = "fallbacks_out_of_memory",
		[HTJ2K_COUNT_FALLBACKS_DEVICE_FAULT] = "fallbacks_device_fault",
		[HTJ2K_COUNT_PARSE_NS] = "parse_ns",
		[HTJ2K_COUNT_STAGING_NS] = "staging_ns",
		[HTJ2K_COUNT_CPU_DECODE_NS] = "cpu_decode_ns",
	};
	GString *json = g_string_new(NULL);

	for (int i = 0; i < HTJ2K_N_COUNTERS; i++)
		g_string_append_printf(
			json, "%s\"%s\": %" G_GUINT64_FORMAT, i ? ", " : "{", names[i], htj2k_counter_get(i));
	htj2k_cuda_append_counters(json);
	g_string_append_c(json, '}');
	return g_string_free(json, FALSE);
}

gboolean
htj2k_stats_wanted(void)
{
	return g_strcmp0(g_getenv("VIPS_HTJ2K_STATS"), "1") == 0;
}

uint64_t
htj2k_timer_start(void)
{
	struct timespec now;

	if (!htj2k_stats_wanted())
		return 0;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t) now.tv_sec * 1000000000 + (uint64_t) now.tv_nsec;
}

void
htj2k_timer_stop(Htj2kCounter counter, uint64_t start)
{
	if (start)
		htj2k_count(counter, htj2k_timer_start() - start);
}
