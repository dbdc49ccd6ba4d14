/* One device: its primary context, our kernels in it, and the streams that they run on. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "cuda_runtime/driver.h"

/* Enough groups in flight to keep both copy engines and the kernels busy. */
#define HTJ2K_N_LANES 8

typedef struct Htj2kContext Htj2kContext;
typedef struct Htj2kEvent Htj2kEvent;

typedef struct {
	Htj2kContext *context;
	CUstream handle;
} Htj2kStream;

/* Runs one group at a time. The second stream lets its downloads overlap its last kernels. */
typedef struct {
	Htj2kStream main, downloads;
} Htj2kLane;

/* Once open it lives as long as the process, and any thread may use it. */
struct Htj2kContext {
	int ordinal;
	size_t card_bytes;
	CUdevice device;
	CUcontext handle;
	CUmodule module;
	CUfunction *kernels; /* As htj2k_kernel_names */
	CUdeviceptr constants;

	Htj2kStream uploads; /* For data that is sent before its job has a lane */
	Htj2kLane lanes[HTJ2K_N_LANES];

	atomic_int requests; /* In progress */
	_Atomic(char *) loss; /* NULL, or why it is off for good */

	pthread_mutex_t lock; /* Guards the rest */
	Htj2kEvent *idle_events[2]; /* Untimed and timed */
	unsigned busy_lanes; /* A bit for each */
	GQueue waiting; /* For a lane */
	size_t n_admitted, admitted_bytes; /* Of windows; see admission.h */
	GQueue unadmitted;
};

/* Makes a checked driver call. Most need the context to be entered. */
#define HTJ2K_CALL(context, error, name, ...) \
	htj2k_context_check(context, HTJ2K_DRIVER(name, __VA_ARGS__), #name, error)

/* As htj2k_driver_check(), and remembers a sticky error. */
gboolean htj2k_context_check(
	Htj2kContext *context, CUresult result, const char *call, GError **error);

/* Leaves nothing behind if it fails. */
Htj2kContext *htj2k_context_open(int ordinal, GError **error);

/* What entering a context has changed for the calling thread. Starts zeroed. */
typedef struct {
	Htj2kContext *context;
	bool relaxed;
	CUstreamCaptureMode capture_mode;
} Htj2kEntry;

/* Makes the context current. Leave it, on the same thread, whether that worked or not. */
gboolean htj2k_context_enter(Htj2kContext *context, Htj2kEntry *entry, GError **error);
gboolean htj2k_context_leave(Htj2kEntry *entry, GError **error);

/* Refuses an object, described by `what`, whose owner is another context. */
gboolean htj2k_context_owns(
	const Htj2kContext *context, const Htj2kContext *owner, const char *what, GError **error);

gboolean htj2k_stream_upload(
	const Htj2kStream *stream, CUdeviceptr to, const void *from, size_t size, GError **error);

/* Waits until the stream is idle. If it cannot show that, the context is lost, so that memory which
 * the stream may still be using is never lent again.
 */
gboolean htj2k_stream_drain(const Htj2kStream *stream, GError **error);
