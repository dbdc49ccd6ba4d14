#include "loader/patches.h"

#include <dlfcn.h>

#include "loader/blocking.h"
#include "loader/load.h"
#include "loader/operations.h"

#define CLAIM_KEY "htj2k-claim"
#define LAST_PAGE_KEY "htj2k-last-page"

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

	htj2k_patch_thumbnail();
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

typedef VipsImage *ThumbnailOpen(VipsOperation *thumbnail, double page);

/* The layout of libvips' private VipsThumbnailClass. */
typedef struct {
	VipsOperationClass parent;
	int (*get_info)(VipsOperation *thumbnail);
	ThumbnailOpen *open;
} ThumbnailClass;

static struct {
	const char *name;
	ThumbnailOpen *stock_open;
} thumbnailers[] = { { "VipsThumbnailFile", NULL }, { "VipsThumbnailBuffer", NULL },
	{ "VipsThumbnailSource", NULL } };

/* Whether the thumbnail is to be shrunk down only, and `image` is smaller than it asks for. */
static gboolean
is_too_small(VipsOperation *thumbnail, VipsImage *image)
{
	int width, height;
	VipsSize size;
	VipsInteresting crop;
	gboolean auto_rotate;

	/* By now, thumbnail has turned `no-rotate` into `auto-rotate`. */
	g_object_get(thumbnail, "width", &width, "height", &height, "size", &size, "crop", &crop,
		"auto-rotate", &auto_rotate, NULL);
	if (!vips_object_argument_isset(VIPS_OBJECT(thumbnail), "height"))
		height = width;

	gboolean swap = auto_rotate && vips_image_get_orientation_swap(image);
	gboolean narrow = (swap ? image->Ysize : image->Xsize) < width;
	gboolean low = (swap ? image->Xsize : image->Ysize) < height;
	return size == VIPS_SIZE_DOWN &&
		(crop == VIPS_INTERESTING_NONE ? narrow && low : narrow || low);
}

static VipsImage *
thumbnail_open(VipsOperation *thumbnail, double factor)
{
	size_t i = 0;

	while (i + 1 < G_N_ELEMENTS(thumbnailers) &&
		!G_TYPE_CHECK_INSTANCE_TYPE(thumbnail, g_type_from_name(thumbnailers[i].name)))
		i++;

	ThumbnailOpen *open = thumbnailers[i].stock_open;
	VipsImage *image = open(thumbnail, factor);
	if (!image || !htj2k_load_made(image))
		return image;

	/* thumbnail measures the pages in rising order, and then opens the one that it wants. */
	int page = (int) factor;
	gboolean is_final =
		page < GPOINTER_TO_INT(g_object_get_data(G_OBJECT(thumbnail), LAST_PAGE_KEY));
	g_object_set_data(G_OBJECT(thumbnail), LAST_PAGE_KEY, GINT_TO_POINTER(page + 1));

	while (is_final && page > 0 && image && is_too_small(thumbnail, image)) {
		g_object_unref(image);
		image = open(thumbnail, --page);
	}
	return image;
}

static void *
patch_thumbnailers(void *unused)
{
	for (size_t i = 0; i < G_N_ELEMENTS(thumbnailers); i++) {
		GTypeQuery query = { 0 };
		GType type = g_type_from_name(thumbnailers[i].name);

		if (type)
			g_type_query(type, &query);
		if (query.class_size == sizeof(ThumbnailClass)) {
			ThumbnailClass *class = g_type_class_ref(type);

			thumbnailers[i].stock_open = class->open;
			g_atomic_pointer_set(&class->open, thumbnail_open);
		}
	}
	return NULL;
}

void
htj2k_patch_thumbnail(void)
{
	static GOnce once = G_ONCE_INIT;

	if (vips_version(0) == 8 && vips_version(1) < 18)
		g_once(&once, patch_thumbnailers, NULL);
}
