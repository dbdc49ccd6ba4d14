#include "loader/patches.h"

#include <dlfcn.h>

#include "loader/blocking.h"
#include "loader/load.h"
#include "loader/operations.h"

#define CLAIM_KEY "htj2k-claim"

enum {
	UNDECIDED,
	OURS,
	STOCK
};

/* For file, buffer and source. `stock` is the class as it was. */
static struct {
	GType our_type, stock_type;
	VipsForeignLoadClass stock;
} loaders[3];

static gboolean jp2kload_is_patched;

static size_t
loader_of(VipsForeignLoad *operation)
{
	size_t i = 0;

	while (i + 1 < G_N_ELEMENTS(loaders) &&
		!G_TYPE_CHECK_INSTANCE_TYPE(operation, loaders[i].stock_type))
		i++;
	return i;
}

/* Decided once, so that all the methods of one operation agree. */
static gboolean
is_ours(VipsForeignLoad *operation)
{
	int claim = GPOINTER_TO_INT(g_object_get_data(G_OBJECT(operation), CLAIM_KEY));

	if (claim == UNDECIDED) {
		g_autoptr(GObject) source = (GObject *) htj2k_operation_source(operation);

		claim = source && !htj2k_is_blocked(loaders[loader_of(operation)].our_type) &&
				htj2k_source_is_ht(VIPS_SOURCE(source))
			? OURS
			: STOCK;
		if (source && claim == STOCK)
			vips_source_rewind(VIPS_SOURCE(source));
		g_object_set_data(G_OBJECT(operation), CLAIM_KEY, GINT_TO_POINTER(claim));
	}
	return claim == OURS;
}

static VipsForeignFlags
jp2kload_get_flags(VipsForeignLoad *operation)
{
	return is_ours(operation) ? VIPS_FOREIGN_PARTIAL
							  : loaders[loader_of(operation)].stock.get_flags(operation);
}

static int
jp2kload_header(VipsForeignLoad *operation)
{
	Htj2kOptions options = { 0 };

	if (!is_ours(operation))
		return loaders[loader_of(operation)].stock.header(operation);

	g_object_get(operation, "page", &options.page, NULL);
	return htj2k_load_header(operation, &options);
}

static int
jp2kload_load(VipsForeignLoad *operation)
{
	return is_ours(operation) ? htj2k_load_pixels(operation)
							  : loaders[loader_of(operation)].stock.load(operation);
}

void
htj2k_patch_jp2kload(void)
{
	const char *setting = g_getenv("VIPS_HTJ2K_AS_JP2KLOAD");
	const GType our_types[] = { vips_foreign_load_jp2k_ht_file_get_type(),
		vips_foreign_load_jp2k_ht_buffer_get_type(), vips_foreign_load_jp2k_ht_source_get_type() };

	/* sharp accepts only libvips' own type names, so ours would close files that it opens today. */
	jp2kload_is_patched = htj2k_stock_type(our_types[0]) &&
		(setting && *setting ? g_strcmp0(setting, "0") != 0
							 : dlsym(RTLD_DEFAULT, "napi_module_register") != NULL);

	for (size_t i = 0; jp2kload_is_patched && i < G_N_ELEMENTS(loaders); i++) {
		loaders[i].our_type = our_types[i];
		loaders[i].stock_type = htj2k_stock_type(our_types[i]);

		VipsForeignLoadClass *class = g_type_class_ref(loaders[i].stock_type);
		loaders[i].stock = *class;
		class->get_flags = jp2kload_get_flags;
		class->header = jp2kload_header;
		class->load = jp2kload_load;
	}
}

gboolean
htj2k_jp2kload_is_patched(void)
{
	return jp2kload_is_patched;
}
