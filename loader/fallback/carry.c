#include "loader/fallback/carry.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* What the allocator and the hash table spend on an entry, roughly. */
#define ENTRY_OVERHEAD 48

/* Neither side of a copy is likely to be in a near cache. */
#define ROWS_AHEAD 8

/* On a very wide page most blocks pass through, and threads would queue for a single table. */
#define N_SHARDS 64
#define SHARD_RUN_LOG2 9

typedef struct {
	uint32_t x, y; /* In the subband */
	uint16_t tile, component;
	uint16_t resolution, orientation;
} Key;

typedef struct {
	Key key;
	atomic_int references; /* The table's, and those of threads that are copying from it */
	uint64_t window; /* The last to have wanted it */
	size_t cost;
	Htj2kRect part;
	uint8_t coefficients[];
} Entry;

typedef struct {
	pthread_mutex_t lock;
	GHashTable *entries; /* NULL until there is one */
} Shard;

struct Htj2kCarry {
	Shard shards[N_SHARDS];

	size_t limit;
	atomic_size_t size;
	_Atomic uint64_t window, swept_window;
	pthread_mutex_t sweeping;
};

static guint
hash_key(gconstpointer pointer)
{
	const Key *key = pointer;
	uint64_t band = (uint64_t) key->tile << 32 | (uint64_t) key->component << 16 |
		key->resolution << 2 | key->orientation;
	uint64_t mixed = ((uint64_t) key->y << 32 | key->x) * 0x9e3779b97f4a7c15 + band;

	return (guint) ((mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15 >> 32);
}

static gboolean
keys_equal(gconstpointer a, gconstpointer b)
{
	return memcmp(a, b, sizeof(Key)) == 0;
}

static Key
key_of(const Htj2kPlan *plan, const Htj2kBlockJob *job)
{
	const Htj2kBand *band = job->band;
	const Htj2kTileComponent *component = &plan->components[band->component];
	Htj2kRect area = htj2k_job_area(job);

	return (Key){ (uint32_t) area.x0, (uint32_t) area.y0, component->tile, component->index,
		band->resolution, band->orientation };
}

/* Neighbours in a row share one, since one thread takes them in turn. */
static Shard *
shard_of(Htj2kCarry *carry, Key key)
{
	key.x >>= SHARD_RUN_LOG2;
	return &carry->shards[hash_key(&key) % N_SHARDS];
}

/* Coefficients whose first lies at the top left of `area`. */
typedef struct {
	uint8_t *first;
	size_t stride;
	Htj2kRect area;
} Plane;

static Plane
plane_of_job(const Htj2kBlockJob *job)
{
	return (Plane){ job->to, job->stride, htj2k_job_area(job) };
}

static Plane
plane_of_entry(Entry *entry, size_t stored_bytes)
{
	return (
		Plane){ entry->coefficients, htj2k_rect_width(entry->part) * stored_bytes, entry->part };
}

static uint8_t *
plane_at(Plane plane, int64_t x, int64_t y, size_t stored_bytes)
{
	return plane.first + (y - plane.area.y0) * plane.stride + (x - plane.area.x0) * stored_bytes;
}

static void
copy_part(Plane to, Plane from, Htj2kRect part, size_t stored_bytes)
{
	uint8_t *target = plane_at(to, part.x0, part.y0, stored_bytes);
	const uint8_t *source = plane_at(from, part.x0, part.y0, stored_bytes);
	size_t size = htj2k_rect_width(part) * stored_bytes;

	for (int64_t y = part.y0; y < part.y1; y++, target += to.stride, source += from.stride) {
		__builtin_prefetch(source + ROWS_AHEAD * from.stride);
		__builtin_prefetch(target + ROWS_AHEAD * to.stride, 1);
		memcpy(target, source, size);
	}
}

Htj2kCarry *
htj2k_carry_new(size_t limit)
{
	Htj2kCarry *carry = g_new0(Htj2kCarry, 1);

	for (int i = 0; i < N_SHARDS; i++)
		pthread_mutex_init(&carry->shards[i].lock, NULL);
	pthread_mutex_init(&carry->sweeping, NULL);
	carry->limit = limit;
	return carry;
}

static void
release(Entry *entry)
{
	if (--entry->references == 0)
		g_free(entry);
}

static void
sweep_shard(Htj2kCarry *carry, Shard *shard, uint64_t window)
{
	GHashTableIter iterator;
	gpointer key;

	g_hash_table_iter_init(&iterator, shard->entries);
	while (g_hash_table_iter_next(&iterator, &key, NULL)) {
		Entry *entry = key;

		if (entry->window < window) {
			g_hash_table_iter_remove(&iterator);
			carry->size -= entry->cost;
			release(entry);
		}
	}
}

/* Forgets the blocks that no window since `window` has wanted. */
static void
sweep(Htj2kCarry *carry, uint64_t window)
{
	for (Shard *shard = carry->shards; shard < carry->shards + N_SHARDS && carry->size > 0;
		 shard++) {
		pthread_mutex_lock(&shard->lock);
		if (shard->entries)
			sweep_shard(carry, shard, window);
		pthread_mutex_unlock(&shard->lock);
	}
}

void
htj2k_carry_empty(Htj2kCarry *carry)
{
	sweep(carry, G_MAXUINT64);
}

void
htj2k_carry_free(Htj2kCarry *carry)
{
	if (!carry)
		return;

	htj2k_carry_empty(carry);
	for (int i = 0; i < N_SHARDS; i++) {
		g_clear_pointer(&carry->shards[i].entries, g_hash_table_destroy);
		pthread_mutex_destroy(&carry->shards[i].lock);
	}
	pthread_mutex_destroy(&carry->sweeping);
	g_free(carry);
}

void
htj2k_carry_begin_window(Htj2kCarry *carry)
{
	carry->window++;
}

/* Evicting the last window's blocks, which this one is about to take, would leave a sweep that is
 * slightly too wide for the carry with no hits at all.
 */
static void
make_room(Htj2kCarry *carry, size_t cost)
{
	uint64_t window = carry->window;

	if (carry->size + cost <= carry->limit || carry->swept_window >= window)
		return;

	pthread_mutex_lock(&carry->sweeping);
	if (carry->swept_window < window) {
		sweep(carry, window - 1);
		carry->swept_window = window;
	}
	pthread_mutex_unlock(&carry->sweeping);
}

static void
adopt(Htj2kCarry *carry, Entry *entry)
{
	Shard *shard = shard_of(carry, entry->key);

	make_room(carry, entry->cost);
	entry->window = carry->window;

	bool fits = atomic_fetch_add(&carry->size, entry->cost) + entry->cost <= carry->limit;

	pthread_mutex_lock(&shard->lock);
	if (!shard->entries)
		shard->entries = g_hash_table_new(hash_key, keys_equal);

	bool wanted = fits && !g_hash_table_contains(shard->entries, entry);

	if (wanted)
		g_hash_table_add(shard->entries, entry);
	pthread_mutex_unlock(&shard->lock);

	if (!wanted) {
		carry->size -= entry->cost;
		release(entry);
	}
}

/* Returns a reference, or NULL. An entry that lacks some of what is `needed` makes way for a new
 * one. */
static Entry *
find(Htj2kCarry *carry, Key key, Htj2kRect needed, bool keep)
{
	Shard *shard = shard_of(carry, key);

	pthread_mutex_lock(&shard->lock);

	Entry *entry = shard->entries ? g_hash_table_lookup(shard->entries, &key) : NULL;
	bool suffices = entry && htj2k_rect_contains(entry->part, needed);

	if (suffices && keep) {
		entry->references++;
		entry->window = carry->window;
	}
	else if (entry) {
		g_hash_table_remove(shard->entries, entry);
		carry->size -= entry->cost;
	}
	pthread_mutex_unlock(&shard->lock);

	if (entry && !suffices)
		release(entry);
	return suffices ? entry : NULL;
}

bool
htj2k_carry_take(Htj2kCarry *carry, const Htj2kPlan *plan, const Htj2kBlockJob *job, bool keep)
{
	Htj2kRect needed = htj2k_rect_intersect(htj2k_job_area(job), job->band->area);
	size_t stored_bytes = htj2k_stored_bytes(job->band);
	Entry *entry = find(carry, key_of(plan, job), needed, keep);

	if (!entry)
		return false;

	copy_part(plane_of_job(job), plane_of_entry(entry, stored_bytes), needed, stored_bytes);
	release(entry);
	return true;
}

void
htj2k_carry_offer(
	Htj2kCarry *carry, const Htj2kPlan *plan, const Htj2kBlockJob *job, Htj2kRect part)
{
	size_t stored_bytes = htj2k_stored_bytes(job->band);
	size_t entry_size = sizeof(Entry) + htj2k_rect_area(part) * stored_bytes;
	Entry *entry = g_try_malloc(entry_size);

	if (!entry)
		return;

	entry->key = key_of(plan, job);
	entry->cost = entry_size + ENTRY_OVERHEAD;
	entry->part = part;
	atomic_init(&entry->references, 1);
	copy_part(plane_of_entry(entry, stored_bytes), plane_of_job(job), part, stored_bytes);
	adopt(carry, entry);
}
