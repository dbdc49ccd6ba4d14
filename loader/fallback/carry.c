#include "loader/fallback/carry.h"

#include <pthread.h>
#include <string.h>

/* What the allocator and the hash table spend on an entry, roughly. */
#define ENTRY_OVERHEAD 48

typedef struct {
	uint32_t x, y; /* In the subband */
	uint16_t tile, component;
	uint16_t resolution, orientation;
} Key;

typedef struct {
	Key key;
	GList link;
	uint64_t window; /* The last to have wanted it */
	size_t cost;
	Htj2kRect part;
	uint8_t coefficients[];
} Entry;

struct Htj2kCarry {
	pthread_mutex_t lock;
	GHashTable *entries;
	GQueue by_age;
	size_t size, limit;
	uint64_t window;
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
	for (int64_t y = part.y0; y < part.y1; y++)
		memcpy(plane_at(to, part.x0, y, stored_bytes), plane_at(from, part.x0, y, stored_bytes),
			htj2k_rect_width(part) * stored_bytes);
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

static Entry *
detach(Htj2kCarry *carry, Entry *entry)
{
	g_hash_table_remove(carry->entries, entry);
	g_queue_unlink(&carry->by_age, &entry->link);
	carry->size -= entry->cost;
	return entry;
}

void
htj2k_carry_empty(Htj2kCarry *carry)
{
	pthread_mutex_lock(&carry->lock);
	while (carry->by_age.head)
		g_free(detach(carry, carry->by_age.head->data));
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
	while (carry->size + cost > carry->limit) {
		Entry *oldest = g_queue_peek_head(&carry->by_age);

		if (!oldest || oldest->window + 1 >= carry->window)
			return false;
		g_free(detach(carry, oldest));
	}
	return true;
}

static void
adopt(Htj2kCarry *carry, Entry *entry)
{
	pthread_mutex_lock(&carry->lock);

	bool wanted = !g_hash_table_contains(carry->entries, entry) && make_room(carry, entry->cost);

	if (wanted) {
		entry->window = carry->window;
		entry->link = (GList){ .data = entry };
		g_hash_table_add(carry->entries, entry);
		g_queue_push_tail_link(&carry->by_age, &entry->link);
		carry->size += entry->cost;
	}
	pthread_mutex_unlock(&carry->lock);

	if (!wanted)
		g_free(entry);
}

bool
htj2k_carry_take(Htj2kCarry *carry, const Htj2kPlan *plan, const Htj2kBlockJob *job, bool keep)
{
	Key key = key_of(plan, job);
	Htj2kRect needed = htj2k_rect_intersect(htj2k_job_area(job), job->band->area);
	size_t stored_bytes = htj2k_stored_bytes(job->band);

	pthread_mutex_lock(&carry->lock);

	Entry *entry = g_hash_table_lookup(carry->entries, &key);

	if (entry)
		detach(carry, entry);
	pthread_mutex_unlock(&carry->lock);
	if (!entry || !htj2k_rect_contains(entry->part, needed)) {
		g_free(entry);
		return false;
	}

	copy_part(plane_of_job(job), plane_of_entry(entry, stored_bytes), needed, stored_bytes);
	if (keep)
		adopt(carry, entry);
	else
		g_free(entry);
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
	copy_part(plane_of_entry(entry, stored_bytes), plane_of_job(job), part, stored_bytes);
	adopt(carry, entry);
}
