#include "loader/operations.h"

#include <vips/vips.h>

#include "loader/counters.h"

typedef struct {
	VipsOperation parent;
	char *out;
} VipsHtj2kStats;

typedef VipsOperationClass VipsHtj2kStatsClass;

G_DEFINE_TYPE(VipsHtj2kStats, vips_htj2k_stats, VIPS_TYPE_OPERATION)

static int
build(VipsObject *object)
{
	if (VIPS_OBJECT_CLASS(vips_htj2k_stats_parent_class)->build(object))
		return -1;

	g_autofree char *json = htj2k_counters_json();
	g_object_set(object, "out", json, NULL);
	return 0;
}

static void
vips_htj2k_stats_class_init(VipsHtj2kStatsClass *class)
{
	G_OBJECT_CLASS(class)->set_property = vips_object_set_property;
	G_OBJECT_CLASS(class)->get_property = vips_object_get_property;
	VIPS_OBJECT_CLASS(class)->nickname = "htj2kstats";
	VIPS_OBJECT_CLASS(class)->description = "get the counters of the HTJ2K loader";
	VIPS_OBJECT_CLASS(class)->build = build;
	class->flags |= VIPS_OPERATION_NOCACHE;

	VIPS_ARG_STRING(class, "out", 1, "Output", "This process's counters, as JSON",
		VIPS_ARGUMENT_REQUIRED_OUTPUT, G_STRUCT_OFFSET(VipsHtj2kStats, out), NULL);
}

static void
vips_htj2k_stats_init(VipsHtj2kStats *stats)
{
}
