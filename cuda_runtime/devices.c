#include "cuda_runtime/devices.h"

#include <signal.h>
#include <string.h>

#include "cuda_runtime/pools.h"

#define MAX_DEVICES 16
#define SMALLEST_BUDGET ((size_t) 16 << 20)
#define DEFAULT_BUDGET ((size_t) 2 << 30)
#define RETRY_DELAY (10 * G_TIME_SPAN_SECOND)

/* Another device is worth its context once every one in use has this many requests. */
#define BUSY_REQUESTS HTJ2K_N_LANES

/* It only grows, so readers need no lock. */
static Htj2kContext *in_use[MAX_DEVICES];
static atomic_int n_in_use;

static atomic_bool starting; /* In the background */
static _Atomic gint64 next_start; /* The time before which nothing starts in the background */

static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER; /* Guards the rest */
static int n_devices;
static GError *lasting_failure;

/* Leaves 0 if the variable is not set. */
static gboolean
read_budget(size_t *budget, GError **error)
{
	static const char units[] = "kmg";
	const char *text = g_getenv("VIPS_HTJ2K_GPU_MEMORY");
	char *end;

	if (!text || !*text)
		return TRUE;

	double bytes = g_ascii_strtod(text, &end);
	const char *unit = *end ? strchr(units, g_ascii_tolower(*end)) : NULL;

	if (unit)
		bytes *= (double) ((size_t) 1 << 10 * (unit - units + 1));
	if (end[unit ? 1 : 0] || !(bytes >= SMALLEST_BUDGET && bytes < (double) G_MAXSSIZE))
		return htj2k_gpu_fail(error, HTJ2K_GPU_ERROR_NO_DEVICE,
			"VIPS_HTJ2K_GPU_MEMORY is \"%s\", not a size of at least 16m", text);
	*budget = (size_t) bytes;
	return TRUE;
}

static bool
is_in_use(int ordinal)
{
	for (int i = 0; i < n_in_use; i++)
		if (in_use[i]->ordinal == ordinal)
			return true;
	return false;
}

/* Opens the first unused device that will open. If none will, lack of memory is the error to keep,
 * since it may pass.
 */
static Htj2kContext *
open_unused(GError **error)
{
	for (int ordinal = 0; ordinal < MIN(n_devices, MAX_DEVICES); ordinal++) {
		if (is_in_use(ordinal))
			continue;
		if (!g_error_matches(*error, HTJ2K_GPU_ERROR, HTJ2K_GPU_ERROR_MEMORY))
			g_clear_error(error);

		g_autoptr(GError) failure = NULL;
		Htj2kContext *context = htj2k_context_open(ordinal, &failure);

		if (context)
			return context;
		if (!*error)
			*error = g_steal_pointer(&failure);
	}
	htj2k_gpu_fail(error, HTJ2K_GPU_ERROR_NO_DEVICE, "no further CUDA device");
	return NULL;
}

static gboolean
add_device(GError **error)
{
	size_t budget = 0;

	if (n_in_use == 0 && (!read_budget(&budget, error) || !htj2k_driver_open(&n_devices, error)))
		return FALSE;

	Htj2kContext *context = open_unused(error);

	if (!context)
		return FALSE;
	if (n_in_use == 0)
		htj2k_pools_set_budget(
			budget ? budget : CLAMP(context->card_bytes / 4, SMALLEST_BUDGET, DEFAULT_BUDGET));
	in_use[n_in_use] = context;
	n_in_use++;
	return TRUE;
}

/* Tries to have more than `n_before` devices in use. */
static gboolean
start(int n_before, GError **error)
{
	g_autoptr(GError) failure = NULL;

	pthread_mutex_lock(&start_lock);
	gboolean started = n_in_use > n_before || (!lasting_failure && add_device(&failure));

	if (!started && g_error_matches(failure, HTJ2K_GPU_ERROR, HTJ2K_GPU_ERROR_MEMORY)) {
		next_start = g_get_monotonic_time() + RETRY_DELAY;
		g_propagate_error(error, g_steal_pointer(&failure));
	}
	else if (!started) {
		if (!lasting_failure)
			lasting_failure = g_steal_pointer(&failure);
		next_start = G_MAXINT64;
		htj2k_gpu_fail(error, HTJ2K_GPU_ERROR_NO_DEVICE, "%s", lasting_failure->message);
	}
	pthread_mutex_unlock(&start_lock);
	return started;
}

static void *
start_thread(void *n_before)
{
	start(GPOINTER_TO_INT(n_before), NULL);
	starting = false;
	return NULL;
}

static void
start_in_background(int n_before)
{
	sigset_t all, before;
	pthread_t thread;

	if (g_get_monotonic_time() < next_start || atomic_exchange(&starting, true))
		return;

	/* The host program's signals are not for this thread, nor for those that the driver starts. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (pthread_create(&thread, NULL, start_thread, GINT_TO_POINTER(n_before)) == 0)
		pthread_detach(thread);
	else
		starting = false;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static Htj2kContext *
least_loaded(void)
{
	Htj2kContext *best = NULL;

	for (int i = 0; i < n_in_use; i++)
		if (!in_use[i]->loss && (!best || in_use[i]->requests < best->requests))
			best = in_use[i];
	return best;
}

Htj2kDevicesState
htj2k_devices_state(void)
{
	/* Read first: it is cleared only after the outcome has been published. */
	bool is_starting = starting;

	if (htj2k_driver_is_forked())
		return HTJ2K_DEVICES_OFF;
	if (n_in_use > 0)
		return least_loaded() ? HTJ2K_DEVICES_READY : HTJ2K_DEVICES_OFF;
	if (is_starting)
		return HTJ2K_DEVICES_STARTING;
	return g_get_monotonic_time() < next_start ? HTJ2K_DEVICES_OFF : HTJ2K_DEVICES_UNTRIED;
}

void
htj2k_devices_start_in_background(void)
{
	if (htj2k_devices_state() != HTJ2K_DEVICES_UNTRIED)
		return;
	htj2k_driver_watch_process();
	start_in_background(0);
}

Htj2kContext *
htj2k_devices_acquire(GError **error)
{
	if (htj2k_driver_is_forked()) {
		htj2k_gpu_fail(error, HTJ2K_GPU_ERROR_NO_DEVICE,
			"CUDA cannot be used in a child that was forked after it started");
		return NULL;
	}
	htj2k_driver_watch_process();
	if (n_in_use == 0 && !start(0, error))
		return NULL;

	int n_before = n_in_use;
	Htj2kContext *context = least_loaded();

	if (!context)
		htj2k_gpu_fail(error, HTJ2K_GPU_ERROR_FAULT, "the CUDA device is off since %s",
			(char *) in_use[0]->loss);
	else if (++context->requests > BUSY_REQUESTS)
		start_in_background(n_before);
	return context;
}

void
htj2k_devices_release(Htj2kContext *context)
{
	if (context->loss)
		htj2k_pools_purge(context);
	context->requests--;
}
