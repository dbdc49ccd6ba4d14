#include "loader/fallback/buffers.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void) 0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void) 0)
#endif

#define HUGE_PAGE ((size_t) 2 << 20)
#define MOST_IDLE_BUFFERS 256
#define MOST_IDLE_BYTES ((size_t) 320 << 20)

/* Lies just before the bytes that are handed out. */
typedef struct {
	_Alignas(64) size_t capacity; /* Of the whole allocation */
	pthread_t taker; /* The last */
} Header;

static struct {
	pthread_mutex_t lock;
	Header *idle[MOST_IDLE_BUFFERS]; /* Oldest first */
	int n_idle;
	size_t idle_bytes;
} pool = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void
lock_pool(void)
{
	pthread_mutex_lock(&pool.lock);
}

static void
unlock_pool(void)
{
	pthread_mutex_unlock(&pool.lock);
}

static void
prepare_for_fork(void)
{
	pthread_atfork(lock_pool, unlock_pool, unlock_pool);
}

/* Eight sizes to each power of two, so that similar requests share buffers. */
static size_t
capacity_for(size_t size)
{
	size_t needed = MAX(size + sizeof(Header), 4096);
	size_t unit = (size_t) 1 << (g_bit_storage(needed) - 4);

	if (needed >= HUGE_PAGE)
		unit = MAX(unit, HUGE_PAGE);
	return (needed + unit - 1) & ~(unit - 1);
}

/* Mapped directly, because malloc would keep freed buffers of this size in every thread's arena. */
static void *
map_huge(size_t capacity)
{
	uint8_t *mapping = mmap(
		NULL, capacity + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (mapping == MAP_FAILED)
		return NULL;

	size_t lead = -(uintptr_t) mapping & (HUGE_PAGE - 1);

	if (lead > 0)
		munmap(mapping, lead);
	munmap(mapping + lead + capacity, HUGE_PAGE - lead);
	madvise(mapping + lead, capacity, MADV_HUGEPAGE);
	return mapping + lead;
}

static Header *
create(size_t capacity)
{
	Header *header =
		capacity >= HUGE_PAGE ? map_huge(capacity) : aligned_alloc(sizeof(Header), capacity);

	if (header)
		header->capacity = capacity;
	return header;
}

static void
destroy(Header *header)
{
	ASAN_UNPOISON_MEMORY_REGION(header, header->capacity);
	if (header->capacity >= HUGE_PAGE)
		munmap(header, header->capacity);
	else
		free(header);
}

static Header *
remove_idle(int index)
{
	Header *header = pool.idle[index];

	pool.n_idle--;
	memmove(&pool.idle[index], &pool.idle[index + 1], (pool.n_idle - index) * sizeof(Header *));
	pool.idle_bytes -= header->capacity;
	return header;
}

/* The likeliest to be in this core's cache is the newest that this thread had, or else the newest.
 */
static Header *
reuse(size_t capacity)
{
	int best = -1;

	lock_pool();
	for (int i = pool.n_idle - 1; i >= 0; i--) {
		const Header *idle = pool.idle[i];

		if (idle->capacity < capacity || idle->capacity > capacity + capacity / 2)
			continue;

		bool is_own = pthread_equal(idle->taker, pthread_self());

		if (best < 0 || is_own)
			best = i;
		if (is_own)
			break;
	}

	Header *header = best < 0 ? NULL : remove_idle(best);

	unlock_pool();
	return header;
}

/* Frees the oldest idle buffers until the pool is within both bounds. Called with the lock held. */
static void
shrink_to(int buffers, size_t bytes)
{
	while (pool.n_idle > buffers || pool.idle_bytes > bytes)
		destroy(remove_idle(0));
}

void *
htj2k_buffer_take(size_t size, GError **error)
{
	static pthread_once_t prepared = PTHREAD_ONCE_INIT;
	Header *header = NULL;

	pthread_once(&prepared, prepare_for_fork);
	if (size < G_MAXSSIZE / 2) {
		size_t capacity = capacity_for(size);

		header = reuse(capacity);
		if (!header)
			header = create(capacity);
		if (!header) {
			htj2k_buffers_trim();
			header = create(capacity);
		}
	}
	if (!header) {
		htj2k_fail(error, HTJ2K_ERROR_MEMORY, "out of memory");
		return NULL;
	}
	header->taker = pthread_self();
	ASAN_POISON_MEMORY_REGION(header + 1, header->capacity - sizeof(Header));
	ASAN_UNPOISON_MEMORY_REGION(header + 1, size);
	return header + 1;
}

void
htj2k_buffer_give_back(void *buffer)
{
	if (!buffer)
		return;

	Header *header = (Header *) buffer - 1;

	if (header->capacity > MOST_IDLE_BYTES) {
		destroy(header);
		return;
	}
	ASAN_POISON_MEMORY_REGION(buffer, header->capacity - sizeof(Header));
	lock_pool();
	shrink_to(MOST_IDLE_BUFFERS - 1, MOST_IDLE_BYTES - header->capacity);
	pool.idle[pool.n_idle++] = header;
	pool.idle_bytes += header->capacity;
	unlock_pool();
}

void
htj2k_buffers_trim(void)
{
	lock_pool();
	shrink_to(0, 0);
	unlock_pool();
}

gboolean
htj2k_pixels_allocate(Htj2kPixels *pixels, const Htj2kRequest *request, GError **error)
{
	pixels->owner = pixels->data = htj2k_buffer_take(htj2k_request_bytes(request), error);
	pixels->release = htj2k_buffer_give_back;
	return pixels->data != NULL;
}
