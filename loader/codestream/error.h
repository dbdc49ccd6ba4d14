/* The errors of reading a file. A message is one line that names the cause. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define HTJ2K_ERROR htj2k_error_quark()

typedef enum {
	HTJ2K_ERROR_DAMAGED, /* Invalid or truncated: the only kind that `salvage` works around */
	HTJ2K_ERROR_UNSUPPORTED,
	HTJ2K_ERROR_LIMIT,
	HTJ2K_ERROR_IO,
	HTJ2K_ERROR_MEMORY,
	HTJ2K_ERROR_DEVICE, /* The GPU cannot do it, though the CPU might */
} Htj2kError;

GQuark htj2k_error_quark(void);

/* Sets the error and returns FALSE. */
gboolean htj2k_fail(GError **error, Htj2kError code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Zeroed memory for g_free(), or NULL and an error. Never NULL merely because `count` is 0. */
void *htj2k_allocate(size_t count, size_t size, GError **error);

/* The slow half of htj2k_reserve(). */
gboolean htj2k_grow(void *items, uint32_t *capacity, uint64_t count, size_t size, GError **error);

/* Makes room for `count` items in the array that `items` points to, doubling it as needed. GArray
 * would abort when memory runs out.
 */
static inline gboolean
htj2k_reserve(void *items, uint32_t *capacity, uint64_t count, size_t size, GError **error)
{
	const void *array;

	memcpy(&array, items, sizeof array);
	return G_LIKELY(array && count <= *capacity) || htj2k_grow(items, capacity, count, size, error);
}
