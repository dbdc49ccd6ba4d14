/* What the double's files share. One lock guards it all. */
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <glib.h>

#include "tests/driver_double/double.h"

struct CUctx_st {
	int retained, launches;
	CUresult sticky;
	size_t free_bytes;
	GList *streams;
};

struct CUfunc_st {
	CUcontext context;
	char name[64];
};

#define N_DEVICES 2

extern struct CUctx_st double_contexts[N_DEVICES];
extern DoubleCensus double_totals;

/* Takes the lock, and returns what the call must fail with, if anything. */
CUresult double_begin(const char *name, CUcontext context);

/* Releases the lock and returns `result`. */
CUresult double_end(CUresult result);

/* The body of the function runs under the lock unless the call is to fail. */
#define BEGIN(name, context) \
	do { \
		CUresult failure = double_begin(#name, context); \
		if (failure != CUDA_SUCCESS) \
			return double_end(failure); \
	} while (0)

CUcontext double_current(void);

/* Waits while work is held. The lock is held. */
void double_await_release(void);
bool double_is_held(void);
bool double_drops_kernels(void);

/* Does all the queued work of a context; or with a sticky error, discards it. */
void double_finish(CUcontext context);

/* Whether the range lies in one allocation, or in one registration, of the context. */
bool double_has_memory(CUcontext context, uintptr_t start, size_t size, bool pinned);
