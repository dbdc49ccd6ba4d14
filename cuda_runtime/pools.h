/* Device and pinned buffers, under the process's one budget. Any thread may call these at any time.
 *
 * Each pool has a fixed share of the budget, and a decode takes from them in the order below. So
 * whoever waits for a pool waits only for decodes that will finish, never for a caller's pixels.
 */
#pragma once

#include "cuda_runtime/memory.h"

typedef enum {
	HTJ2K_POOL_WINDOWS, /* Pinned pixels that callers hold: never wait for these */
	HTJ2K_POOL_STAGING, /* Pinned */
	HTJ2K_POOL_DEVICE,
	HTJ2K_N_POOLS,

	/* Device memory that is held while other loans are awaited. It counts towards the windows'
	 * share, for which nobody waits.
	 */
	HTJ2K_POOL_PRELOADS = HTJ2K_N_POOLS
} Htj2kPoolKind;

/* It holds whatever its last user left in it. */
typedef struct {
	Htj2kMemory memory;

	Htj2kPoolKind kind;
	GList link;
	gint64 idle_since;
} Htj2kBuffer;

/* Call it once, before any of the others. */
void htj2k_pools_set_budget(size_t bytes);

/* The most that one job should ask for, so that another can be in flight beside it. */
size_t htj2k_pool_largest(Htj2kPoolKind kind);

/* Waits its turn if the pool is spent. */
Htj2kBuffer *htj2k_pool_take(
	Htj2kContext *context, Htj2kPoolKind kind, size_t size, GError **error);

/* Returns NULL rather than wait. */
Htj2kBuffer *htj2k_pool_try_take(Htj2kContext *context, Htj2kPoolKind kind, size_t size);

/* No stream may be using it, unless its context is lost. Accepts NULL and clears the handle. Makes
 * no driver call, so it is safe at exit and in a forked child.
 */
void htj2k_pool_give_back(Htj2kBuffer **buffer);

/* Frees the context's idle buffers. */
void htj2k_pools_purge(Htj2kContext *context);
