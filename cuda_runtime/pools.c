#include "cuda_runtime/pools.h"

#include "cuda_runtime/diagnostics.h"

#define SMALLEST_BUFFER ((size_t) 64 << 10)
#define LONGEST_IDLE (30 * G_TIME_SPAN_SECOND)

/* A buffer that has been idle for less than this is likely to be wanted again. */
#define WARM_TIME (50 * G_TIME_SPAN_MILLISECOND)

/* Set aside for what the contexts allocate themselves. */
#define RESERVED_BYTES ((size_t) 1 << 20)

typedef struct {
	size_t limit;

	/* Held while memory is freed or allocated, so that `allocated` never understates the truth. */
	pthread_mutex_t resizing;
	size_t allocated; /* Written under both locks */

	pthread_mutex_t lock; /* Guards the rest */
	pthread_cond_t changed;
	size_t lent; /* Or promised */
	GQueue idle; /* The most recently used first */
	uint64_t next_ticket, serving; /* Small requests must not starve a large one */
} Pool;

static Pool pools[HTJ2K_N_POOLS];

static Pool *
pool_of(Htj2kPoolKind kind)
{
	return &pools[kind == HTJ2K_POOL_PRELOADS ? HTJ2K_POOL_WINDOWS : kind];
}

void
htj2k_pools_set_budget(size_t bytes)
{
	static const size_t sixteenths[HTJ2K_N_POOLS] = {
		[HTJ2K_POOL_WINDOWS] = 7,
		[HTJ2K_POOL_STAGING] = 3,
		[HTJ2K_POOL_DEVICE] = 6,
	};

	for (int kind = 0; kind < HTJ2K_N_POOLS; kind++) {
		pools[kind].limit = (bytes - RESERVED_BYTES) / 16 * sixteenths[kind];
		pthread_mutex_init(&pools[kind].resizing, NULL);
		pthread_mutex_init(&pools[kind].lock, NULL);
		pthread_cond_init(&pools[kind].changed, NULL);
	}
	htj2k_gpu_count(HTJ2K_GPU_BUDGET_BYTES, (int64_t) bytes);
}

size_t
htj2k_pool_largest(Htj2kPoolKind kind)
{
	return pool_of(kind)->limit / 2;
}

/* Eight sizes to an octave, so that similar images share buffers. */
static size_t
round_size(size_t size)
{
	size_t step = MAX((size_t) 1 << g_bit_storage(size / 16), SMALLEST_BUFFER);

	return (MAX(size, 1) + step - 1) / step * step;
}

/* Unlinks the smallest idle buffer of `size` to `largest` bytes. The lock is held. */
static Htj2kBuffer *
pop_fitting(Htj2kPoolKind kind, const Htj2kContext *context, size_t size, size_t largest)
{
	Pool *pool = pool_of(kind);
	Htj2kBuffer *best = NULL;

	for (GList *link = pool->idle.head; link && largest >= size; link = link->next) {
		Htj2kBuffer *buffer = link->data;

		if (buffer->kind == kind && buffer->memory.context == context &&
			buffer->memory.size >= size && buffer->memory.size <= largest) {
			best = buffer;
			largest = buffer->memory.size - 1;
		}
	}
	if (best)
		g_queue_unlink(&pool->idle, &best->link);
	return best;
}

/* Frees the longest idle buffer, of `context` if that is given, if it was idle at time `before`.
 * `resizing` is held.
 */
static bool
free_oldest(Pool *pool, const Htj2kContext *context, gint64 before)
{
	Htj2kBuffer *oldest = NULL;

	pthread_mutex_lock(&pool->lock);
	for (GList *link = pool->idle.tail; link && !oldest; link = link->prev) {
		Htj2kBuffer *buffer = link->data;

		if ((!context || buffer->memory.context == context) && buffer->idle_since <= before)
			oldest = buffer;
	}
	if (oldest) {
		g_queue_unlink(&pool->idle, &oldest->link);
		pool->allocated -= oldest->memory.size;
	}
	pthread_mutex_unlock(&pool->lock);

	if (!oldest)
		return false;
	htj2k_memory_free(&oldest->memory);
	g_free(oldest);
	return true;
}

static void
free_idle(Pool *pool, const Htj2kContext *context, gint64 before)
{
	pthread_mutex_lock(&pool->resizing);
	while (free_oldest(pool, context, before))
		continue;
	pthread_mutex_unlock(&pool->resizing);
}

/* Keeps a promise of `size` bytes with a new buffer, or withdraws it. */
static Htj2kBuffer *
grow(Htj2kContext *context, Htj2kPoolKind kind, size_t size, GError **error)
{
	Pool *pool = pool_of(kind);
	Htj2kBuffer *buffer = g_new(Htj2kBuffer, 1);
	bool is_pinned = kind == HTJ2K_POOL_WINDOWS || kind == HTJ2K_POOL_STAGING;

	*buffer = (Htj2kBuffer){ .memory = { .context = context, .size = size }, .kind = kind };
	buffer->link.data = buffer;

	pthread_mutex_lock(&pool->resizing);
	while (pool->allocated + size > pool->limit && free_oldest(pool, NULL, G_MAXINT64))
		continue;
	if (!htj2k_memory_allocate(&buffer->memory, is_pinned, error))
		g_clear_pointer(&buffer, g_free);

	pthread_mutex_lock(&pool->lock);
	if (buffer)
		pool->allocated += size;
	else
		pool->lent -= size;
	pthread_cond_broadcast(&pool->changed);
	pthread_mutex_unlock(&pool->lock);
	pthread_mutex_unlock(&pool->resizing);
	return buffer;
}

/* Lends `size` bytes, for which there is room, and releases the lock. */
static Htj2kBuffer *
lend(Htj2kContext *context, Htj2kPoolKind kind, size_t size, GError **error)
{
	Pool *pool = pool_of(kind);
	size_t room = pool->limit - pool->lent;
	/* Rather than free memory to allocate less, a brief loan makes do with any larger buffer. */
	bool any_larger = pool != pool_of(HTJ2K_POOL_WINDOWS) && pool->allocated + size > pool->limit;
	Htj2kBuffer *buffer = pop_fitting(kind, context, size, any_larger ? room : MIN(2 * size, room));
	const Htj2kBuffer *oldest = g_queue_peek_tail(&pool->idle);
	gint64 long_ago = g_get_monotonic_time() - LONGEST_IDLE;
	bool has_stale = oldest && oldest->idle_since <= long_ago;

	pool->lent += buffer ? buffer->memory.size : size;
	pthread_mutex_unlock(&pool->lock);

	if (has_stale)
		free_idle(pool, NULL, long_ago);
	if (!buffer)
		buffer = grow(context, kind, size, error);
	if (buffer)
		htj2k_gpu_count(HTJ2K_GPU_LENT_BYTES, (int64_t) buffer->memory.size);
	return buffer;
}

/* Freeing and allocating take longer than a loan lasts, so it is better to wait than to trade warm
 * buffers for one of another size. The lock is held.
 */
static bool
can_lend(const Pool *pool, const Htj2kContext *context, size_t size)
{
	size_t needed = pool->lent + size;

	if (needed > pool->limit)
		return false;
	if (pool->lent == 0)
		return true;

	gint64 warm_since = g_get_monotonic_time() - WARM_TIME;

	for (const GList *link = pool->idle.head; link; link = link->next) {
		const Htj2kBuffer *buffer = link->data;

		if (buffer->memory.context == context && buffer->memory.size >= size)
			return true;
		needed += buffer->idle_since > warm_since ? buffer->memory.size : 0;
	}
	return needed <= pool->limit;
}

Htj2kBuffer *
htj2k_pool_take(Htj2kContext *context, Htj2kPoolKind kind, size_t size, GError **error)
{
	Pool *pool = pool_of(kind);

	size = round_size(size);
	if (size > pool->limit) {
		htj2k_gpu_fail(error, HTJ2K_GPU_ERROR_MEMORY,
			"out of memory: VIPS_HTJ2K_GPU_MEMORY is too small for a buffer of %zu bytes", size);
		return NULL;
	}

	pthread_mutex_lock(&pool->lock);
	uint64_t ticket = pool->next_ticket++;
	while (pool->serving != ticket || !can_lend(pool, context, size))
		pthread_cond_wait(&pool->changed, &pool->lock);
	pool->serving++;
	pthread_cond_broadcast(&pool->changed);
	return lend(context, kind, size, error);
}

Htj2kBuffer *
htj2k_pool_try_take(Htj2kContext *context, Htj2kPoolKind kind, size_t size)
{
	Pool *pool = pool_of(kind);

	size = round_size(size);
	pthread_mutex_lock(&pool->lock);
	if (pool->lent + size <= pool->limit)
		return lend(context, kind, size, NULL);
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

void
htj2k_pool_give_back(Htj2kBuffer **buffer)
{
	Htj2kBuffer *returned = g_steal_pointer(buffer);

	if (!returned || htj2k_driver_is_forked())
		return;

	Pool *pool = pool_of(returned->kind);

	htj2k_gpu_count(HTJ2K_GPU_LENT_BYTES, -(int64_t) returned->memory.size);
	returned->idle_since = g_get_monotonic_time();
	pthread_mutex_lock(&pool->lock);
	pool->lent -= returned->memory.size;
	g_queue_push_head_link(&pool->idle, &returned->link);
	pthread_cond_broadcast(&pool->changed);
	pthread_mutex_unlock(&pool->lock);
}

void
htj2k_pools_purge(Htj2kContext *context)
{
	for (int kind = 0; kind < HTJ2K_N_POOLS; kind++)
		free_idle(&pools[kind], context, G_MAXINT64);
}
