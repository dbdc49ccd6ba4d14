#include "loader/blocking.h"

#include <string.h>
#include <vips/vips.h>

#include "loader/operations.h"

#define STOCK_NAME "VipsForeignLoadJp2k"
#define OUR_NAME STOCK_NAME "Ht"

/* A block reaches every class that it names, so one that was never used is not blocked. */
static VipsOperationFlags
flags_of(GType type)
{
	const VipsOperationClass *class = type ? g_type_class_peek(type) : NULL;

	return class ? class->flags : VIPS_OPERATION_NONE;
}

GType
htj2k_stock_type(GType type)
{
	g_autofree char *name = g_strconcat(STOCK_NAME, g_type_name(type) + strlen(OUR_NAME), NULL);

	return g_type_from_name(name);
}

typedef struct {
	int blocked, open;
} Census;

static void *
count_untrusted(GType type, void *data)
{
	Census *census = data;

	if (flags_of(type) & VIPS_OPERATION_UNTRUSTED && !G_TYPE_IS_ABSTRACT(type) &&
		!g_type_is_a(type, vips_foreign_load_jp2k_ht_get_type()))
		++*(flags_of(type) & VIPS_OPERATION_BLOCKED ? &census->blocked : &census->open);
	return NULL;
}

/* libvips does not say whether untrusted operations are blocked, but their classes show it. */
static Census
take_census(void)
{
	Census census = { 0 };

	vips_type_map_all(VIPS_TYPE_FOREIGN_LOAD, count_untrusted, &census);
	return census;
}

/* Those of the three stock classes alone would look the same after a block on JPEG 2000 alone. */
static gboolean
all_untrusted_are_blocked(void)
{
	Census census = take_census();

	return census.open == 0 && census.blocked > 3;
}

void
htj2k_inherit_untrusted_block(void)
{
	/* If only some are blocked, the stock class says whether JPEG 2000 is among them. */
	if (g_type_from_name(STOCK_NAME) ? all_untrusted_are_blocked() : take_census().blocked > 0)
		vips_operation_block_set(OUR_NAME, TRUE);
}

gboolean
htj2k_is_blocked(GType type)
{
	/* A block on everything untrusted took in our classes too, so if they are open now, it is
	 * because they were opened by name.
	 */
	return flags_of(type) & VIPS_OPERATION_BLOCKED ||
		(flags_of(htj2k_stock_type(type)) & VIPS_OPERATION_BLOCKED && !all_untrusted_are_blocked());
}
