#include "loader/patches.h"

#include <dlfcn.h>

#include "loader/blocking.h"
#include "loader/load.h"
#include "loader/operations.h"

#define CLAIM_KEY "htj2k-claim"
#define PYRAMID_KEY "htj2k-pyramid"

/* A page this small stays in the cache of windows, in whatever order it is read. */
#define SMALL_PAGE_PIXELS (1 << 21)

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

/* thumbnail measures the pages in rising order, and then opens the one that it wants. If a page is
 * not of the size that it expects, it stops there and opens "page 1", which then means the image as
 * the caller named it. So only from page 2 on is the next page sure to be for measuring.
 */
#define FIRST_OUTLINED_PAGE 2

typedef struct {
	int next_page, n_pages;
	Htj2kRect pages[HTJ2K_MOST_COUNTED_PAGES];
} Pyramid;

static void
note_pyramid(VipsOperation *thumbnail, VipsImage *first)
{
	const Htj2kImage *image = htj2k_codestream_image(htj2k_load_of(first)->codestream);
	Pyramid *pyramid = g_new0(Pyramid, 1);

	pyramid->next_page = 1;
	pyramid->n_pages = MIN(vips_image_get_n_pages(first), HTJ2K_MOST_COUNTED_PAGES);
	for (int page = 0; page < pyramid->n_pages; page++)
		pyramid->pages[page] = htj2k_image_to_page(image, image->bounds, page);
	g_object_set_data_full(G_OBJECT(thumbnail), PYRAMID_KEY, pyramid, g_free);
}

/* An image with a size and no pixels. Loads made only to be measured cost a small thumbnail a
 * fifth of its time, and crowd the operation cache.
 */
static VipsImage *
outline_of(Htj2kRect page)
{
	VipsImage *outline = vips_image_new();

	outline->Xsize = (int) htj2k_rect_width(page);
	outline->Ysize = (int) htj2k_rect_height(page);
	return outline;
}

/* Takes the image. thumbnail asks for sequential access, and then resizes on one thread at a time.
 */
static VipsImage *
allow_any_order(VipsImage *image)
{
	VipsImage *copy = NULL;

	/* The operation cache may share the image itself. */
	if (!vips_copy(image, &copy, NULL))
		vips_image_remove(copy, VIPS_META_SEQUENTIAL);
	g_object_unref(image);
	return copy;
}

static ThumbnailOpen *
stock_open_of(VipsOperation *thumbnail)
{
	size_t i = 0;

	while (i + 1 < G_N_ELEMENTS(thumbnailers) &&
		!G_TYPE_CHECK_INSTANCE_TYPE(thumbnail, g_type_from_name(thumbnailers[i].name)))
		i++;
	return thumbnailers[i].stock_open;
}

static VipsImage *
open_chosen_page(VipsOperation *thumbnail, int page)
{
	ThumbnailOpen *open = stock_open_of(thumbnail);
	VipsImage *image = open(thumbnail, page);

	/* Before 8.18, `size=down` chooses the last page. */
	while (vips_version(1) < 18 && page > 0 && image && is_too_small(thumbnail, image)) {
		g_object_unref(image);
		image = open(thumbnail, --page);
	}
	return image && VIPS_IMAGE_N_PELS(image) <= SMALL_PAGE_PIXELS ? allow_any_order(image) : image;
}

static VipsImage *
thumbnail_open(VipsOperation *thumbnail, double factor)
{
	Pyramid *pyramid = g_object_get_data(G_OBJECT(thumbnail), PYRAMID_KEY);
	int page = (int) factor;

	if (pyramid && (page != pyramid->next_page || page >= pyramid->n_pages))
		return open_chosen_page(thumbnail, page);
	if (pyramid && pyramid->next_page++ >= FIRST_OUTLINED_PAGE)
		return outline_of(pyramid->pages[page]);

	VipsImage *image = stock_open_of(thumbnail)(thumbnail, factor);

	if (image && factor == 0 && htj2k_load_of(image))
		note_pyramid(thumbnail, image);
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

	/* These are the versions whose private code the patch is known to fit. */
	if (vips_version(0) == 8 && vips_version(1) <= 18)
		g_once(&once, patch_thumbnailers, NULL);
}
