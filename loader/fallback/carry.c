#include "loader/fallback/carry.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* What the allocator and the hash table spend on an entry, roughly. */
#define ENTRY_OVERHEAD 48

/* Neither side of a copy is likely to be in a near cache. */
#define ROWS_AHEAD 8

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

struct Htj2kCarry {
	pthread_mutex_t lock;
	GHashTable *entries;

	size_t size, limit;
	uint64_t window, swept_window;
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

	pthread_mutex_init(&carry->lock, NULL);
	carry->entries = g_hash_table_new(hash_key, keys_equal);
	carry->limit = limit;
	return carry;
}

static void
release(Entry *entry)
{
	if (--entry->references == 0)
		g_free(entry);
}

/* Forgets the blocks that no window since `window` has wanted. */
static void
sweep(Htj2kCarry *carry, uint64_t window)
{
	GHashTableIter iterator;
	gpointer key;

	g_hash_table_iter_init(&iterator, carry->entries);
	while (g_hash_table_iter_next(&iterator, &key, NULL)) {
		Entry *entry = key;

		if (entry->window < window) {
			g_hash_table_iter_remove(&iterator);
			carry->size -= entry->cost;
			release(entry);
		}
	}
}

void
htj2k_carry_empty(Htj2kCarry *carry)
{
	pthread_mutex_lock(&carry->lock);
	sweep(carry, G_MAXUINT64);
	pthread_mutex_unlock(&carry->lock);
}

void
htj2k_carry_free(Htj2kCarry *carry)
{
	if (!carry)
		return;

	htj2k_carry_empty(carry);
	g_hash_table_destroy(carry->entries);
	pthread_mutex_destroy(&carry->lock);
	g_free(carry);
}

void
htj2k_carry_begin_window(Htj2kCarry *carry)
{
	pthread_mutex_lock(&carry->lock);
	carry->window++;
	pthread_mutex_unlock(&carry->lock);
}

/* Evicting the last window's blocks, which this one is about to take, would leave a sweep that is
 * slightly too wide for the carry with no hits at all.
 */
static bool
make_room(Htj2kCarry *carry, size_t cost)
{
	if (carry->size + cost > carry->limit && carry->swept_window < carry->window) {
		sweep(carry, carry->window - 1);
		carry->swept_window = carry->window;
	}
	return carry->size + cost <= carry->limit;
}

static void
adopt(Htj2kCarry *carry, Entry *entry)
{
	pthread_mutex_lock(&carry->lock);

	bool wanted = !g_hash_table_contains(carry->entries, entry) && make_room(carry, entry->cost);

	if (wanted) {
		entry->window = carry->window;
		g_hash_table_add(carry->entries, entry);
		carry->size += entry->cost;
	}
	pthread_mutex_unlock(&carry->lock);

	if (!wanted)
		release(entry);
}

/* Returns a reference, or NULL. An entry that lacks some of what is `needed` makes way for a new
 * one. */
static Entry *
find(Htj2kCarry *carry, Key key, Htj2kRect needed, bool keep)
{
	pthread_mutex_lock(&carry->lock);

	Entry *entry = g_hash_table_lookup(carry->entries, &key);
	bool suffices = entry && htj2k_rect_contains(entry->part, needed);

	if (suffices && keep) {
		entry->references++;
		entry->window = carry->window;
	}
	else if (entry) {
		g_hash_table_remove(carry->entries, entry);
		carry->size -= entry->cost;
	}
	pthread_mutex_unlock(&carry->lock);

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
