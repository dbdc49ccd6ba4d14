#include "loader/fallback/cpu_arena.h"

#include "loader/fallback/buffers.h"

/* With the pool's header, one huge page. */
#define SLAB_BYTES (((size_t) 2 << 20) - 64)
#define SMALLEST_LOG2 6

struct Htj2kArenaLink {
	_Alignas(64) Htj2kArenaLink *next;
};

static int
size_log2(size_t size)
{
	return MAX((int) g_bit_storage(size - 1), SMALLEST_LOG2);
}

void *
htj2k_arena_take(Htj2kArena *arena, size_t size, GError **error)
{
	Htj2kArenaLink *_Atomic *spares = &arena->spare[size_log2(size)];
	Htj2kArenaLink *spare = *spares;

	/* With one taker, a link cannot leave the list and return between these two reads. */
	while (spare && !atomic_compare_exchange_weak(spares, &spare, spare->next))
		continue;
	if (spare)
		return spare;

	/* The extra keeps patches that are read side by side out of each other's cache sets. */
	size = (size_t) 1 << size_log2(size);
	size += size >= 4096 ? size / 64 + 64 : 0;
	if (arena->slab_left < size) {
		Htj2kArenaLink *slab = htj2k_buffer_take(SLAB_BYTES, error);

		if (!slab)
			return NULL;
		slab->next = arena->slabs;
		arena->slabs = slab;
		arena->slab_left = SLAB_BYTES - sizeof *slab;
	}
	arena->slab_left -= size;
	return (uint8_t *) arena->slabs + SLAB_BYTES - arena->slab_left - size;
}

void
htj2k_arena_give_back(Htj2kArena *arena, void *memory, size_t size)
{
	Htj2kArenaLink *_Atomic *spares = &arena->spare[size_log2(size)];
	Htj2kArenaLink *link = memory;
	Htj2kArenaLink *first = *spares;

	do
		link->next = first;
	while (!atomic_compare_exchange_weak(spares, &first, link));
}

void
htj2k_arena_clear(Htj2kArena *arena)
{
	while (arena->slabs) {
		Htj2kArenaLink *slab = arena->slabs;

		arena->slabs = slab->next;
		htj2k_buffer_give_back(slab);
	}
}
