/* One thread's memory for patches: cut from pooled slabs, and reused newest first, while it is
 * still in a cache. Only its thread takes from it, but any thread may give back.
 */
#pragma once

#include <glib.h>
#include <stdatomic.h>
#include <stdint.h>

#define HTJ2K_ARENA_LARGEST_LOG2 18

typedef struct Htj2kArenaLink Htj2kArenaLink;

/* Starts zeroed. */
typedef struct {
	Htj2kArenaLink *_Atomic spare[HTJ2K_ARENA_LARGEST_LOG2 + 1]; /* By size */
	Htj2kArenaLink *slabs;
	size_t slab_left;
} Htj2kArena;

/* Aligned to 64 bytes, or NULL and an error. */
void *htj2k_arena_take(Htj2kArena *arena, size_t size, GError **error);
void htj2k_arena_give_back(Htj2kArena *arena, void *memory, size_t size);

/* Frees everything, given back or not. */
void htj2k_arena_clear(Htj2kArena *arena);
