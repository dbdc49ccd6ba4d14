#include "loader/late_errors.h"

#include <vips/vips.h>

/* The regions that a worker owns are on the images of its pipeline, and keep them alive. */
static void *
note_own_image(void *object, void *images, void *unused)
{
	if (VIPS_IS_REGION(object) && VIPS_REGION(object)->thread == g_thread_self())
		g_hash_table_add(images, VIPS_REGION(object)->im);
	return NULL;
}

static void
fail_write(VipsImage *image, int *result, void *unused)
{
	*result = -1;
}

static int
fail_build(VipsObject *operation, void *unused)
{
	return -1;
}

/* The operation may be another thread's, so its arguments are compared and never followed. */
static void *
is_input_among(VipsObjectClass *class, GParamSpec *spec, VipsArgumentClass *argument,
	void *operation, void *images)
{
	gboolean among = argument->flags & VIPS_ARGUMENT_INPUT &&
		G_PARAM_SPEC_VALUE_TYPE(spec) == VIPS_TYPE_IMAGE &&
		g_hash_table_contains(images, G_STRUCT_MEMBER(void *, operation, argument->offset));

	return among ? operation : NULL;
}

/* These families never run workers of their own, so one that is being built is another thread's, or
 * is waiting for an operation or a write that fails in its place.
 */
static gboolean
only_extends_pipeline(void *operation)
{
	static const char *const families[] = { "VipsConversion", "VipsArithmetic", "VipsColour",
		"VipsResample" };

	for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
		if (g_type_is_a(G_OBJECT_TYPE(operation), g_type_from_name(families[i])))
			return TRUE;
	return FALSE;
}

static void *
doom_if_served(void *object, void *images, void *unused)
{
	if (VIPS_IS_OPERATION(object) && !VIPS_OBJECT(object)->constructed &&
		!only_extends_pipeline(object) &&
		vips_argument_class_map(VIPS_OBJECT_GET_CLASS(object), is_input_among, object, images))
		g_signal_connect_after(object, "postbuild", G_CALLBACK(fail_build), NULL);
	else if (g_hash_table_contains(images, object) &&
		VIPS_IMAGE(object)->dtype != VIPS_IMAGE_PARTIAL)
		g_signal_connect_after(object, "written", G_CALLBACK(fail_write), NULL);
	return NULL;
}

/* Both signals come after libvips has waited for the workers. */
void
htj2k_make_error_stick(void)
{
	if (vips_version(0) * 10000 + vips_version(1) * 100 + vips_version(2) >= 81504)
		return;

	g_autoptr(GHashTable) images = g_hash_table_new(NULL, NULL);
	vips_object_map(note_own_image, images, NULL);
	vips_object_map(doom_if_served, images, NULL);
}
