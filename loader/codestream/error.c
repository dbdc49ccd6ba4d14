#include "loader/codestream/error.h"

#include <string.h>

GQuark
htj2k_error_quark(void)
{
	return g_quark_from_static_string("htj2k-error");
}

gboolean
htj2k_fail(GError **error, Htj2kError code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_propagate_error(error, g_error_new_valist(HTJ2K_ERROR, (int) code, format, arguments));
	va_end(arguments);
	return FALSE;
}

void *
htj2k_allocate(size_t count, size_t size, GError **error)
{
	void *memory = g_try_malloc0_n(MAX(count, 1), size);

	if (!memory)
		htj2k_fail(error, HTJ2K_ERROR_MEMORY, "out of memory");
	return memory;
}

gboolean
htj2k_grow(void *items, uint32_t *capacity, uint64_t count, size_t size, GError **error)
{
	uint64_t wanted = MAX(count, 2 * (uint64_t) *capacity);
	void *array;

	memcpy(&array, items, sizeof array);
	array = wanted <= G_MAXUINT32 ? g_try_realloc_n(array, wanted, size) : NULL;
	if (!array)
		return htj2k_fail(error, HTJ2K_ERROR_MEMORY, "out of memory");

	memcpy(items, &array, sizeof array);
	*capacity = (uint32_t) wanted;
	return TRUE;
}
