/* thumbnail loads an image for its size in `get_info`, calls `open` for each page in rising order
 * to measure it, and then for the one that it wants. We answer all those calls from one load.
 */
#include "loader/thumbnail.h"

#include <string.h>

#include "loader/load.h"

#define PYRAMID_KEY "htj2k-pyramid"

/* A page this small stays in the cache of windows, in whatever order it is read. */
#define SMALL_PAGE_PIXELS (1 << 21)

/* The layout of libvips' private VipsThumbnailClass. */
typedef struct {
	VipsOperationClass parent;
	int (*get_info)(VipsOperation *thumbnail);
	VipsImage *(*open)(VipsOperation *thumbnail, double page);
} ThumbnailClass;

/* `stock` is the class as it was. */
static struct {
	GType type;
	ThumbnailClass stock;
} thumbnailers[3];

/* What we know of one thumbnail operation's image. */
typedef struct {
	VipsOperation *thumbnail;
	bool ends_with_build; /* False if the operation began before its class was changed */

	VipsImage *first; /* From the load that the pages are to share, once there is one */
	Htj2kRect bounds; /* Of the image that page 0 was loaded from, until then */
	int next_page; /* To be measured, or -1 once thumbnail has gone another way */
	VipsImage *outline; /* A size and no pixels */
	VipsImage *started; /* The page chosen, if it is being decoded */
} Pyramid;

/* The pyramid of this thread's thumbnail, from the start of its build to its first `open`. */
static GPrivate awaiting_load;

static const ThumbnailClass *
stock_class_of(VipsOperation *thumbnail)
{
	size_t i = 0;

	while (i + 1 < G_N_ELEMENTS(thumbnailers) &&
		!G_TYPE_CHECK_INSTANCE_TYPE(thumbnail, thumbnailers[i].type))
		i++;
	return &thumbnailers[i].stock;
}

/* No decode outlasts the call: its caller may free the buffer, and never ask for pixels. */
static void
pyramid_free(void *data)
{
	Pyramid *pyramid = data;

	if (pyramid->started) {
		htj2k_windows_catch_up(htj2k_load_of(pyramid->started)->windows);
		htj2k_windows_minimise(htj2k_load_of(pyramid->started)->windows);
	}
	VIPS_UNREF(pyramid->started);
	VIPS_UNREF(pyramid->outline);
	VIPS_UNREF(pyramid->first);
	g_free(pyramid);
}

static Pyramid *
pyramid_of(VipsOperation *thumbnail)
{
	Pyramid *pyramid = g_object_get_data(G_OBJECT(thumbnail), PYRAMID_KEY);

	if (!pyramid) {
		pyramid = g_new0(Pyramid, 1);
		pyramid->thumbnail = thumbnail;
		g_object_set_data_full(G_OBJECT(thumbnail), PYRAMID_KEY, pyramid, pyramid_free);
	}
	return pyramid;
}

static VipsImage *
outline_of(Pyramid *pyramid, int page)
{
	const Htj2kImage *image = htj2k_codestream_image(htj2k_load_of(pyramid->first)->codestream);
	Htj2kRect bounds = htj2k_image_to_page(image, image->bounds, page);

	if (!pyramid->outline)
		pyramid->outline = vips_image_new();
	pyramid->outline->Xsize = (int) htj2k_rect_width(bounds);
	pyramid->outline->Ysize = (int) htj2k_rect_height(bounds);
	return pyramid->outline;
}

/* Whether the thumbnail is to be shrunk down only, and the page is smaller than it asks for. */
static gboolean
is_too_small(Pyramid *pyramid, int page)
{
	VipsOperation *thumbnail = pyramid->thumbnail;
	const VipsImage *image = outline_of(pyramid, page);
	int width, height;
	VipsSize size;
	VipsInteresting crop;
	gboolean auto_rotate;

	/* By now, thumbnail has turned `no-rotate` into `auto-rotate`. */
	g_object_get(thumbnail, "width", &width, "height", &height, "size", &size, "crop", &crop,
		"auto-rotate", &auto_rotate, NULL);
	if (!vips_object_argument_isset(VIPS_OBJECT(thumbnail), "height"))
		height = width;

	gboolean swap = auto_rotate && vips_image_get_orientation_swap(pyramid->first);
	gboolean narrow = (swap ? image->Ysize : image->Xsize) < width;
	gboolean low = (swap ? image->Xsize : image->Ysize) < height;
	return size == VIPS_SIZE_DOWN &&
		(crop == VIPS_INTERESTING_NONE ? narrow && low : narrow || low);
}

static VipsImage *
open_chosen_page(Pyramid *pyramid, int page)
{
	/* Before 8.18, `size=down` chooses the last page. */
	while (vips_version(1) < 18 && page > 0 && is_too_small(pyramid, page))
		page--;

	VipsImage *image = htj2k_load_other_page(htj2k_load_of(pyramid->first), page);

	if (!image)
		return NULL;

	/* With this mark, libvips resizes in order, but on one thread at a time. */
	if (VIPS_IMAGE_N_PELS(image) > SMALL_PAGE_PIXELS)
		vips_image_set_int(image, VIPS_META_SEQUENTIAL, 1);

	/* libvips takes about as long to build the rest of the pipeline as a small page to decode. */
	if (pyramid->ends_with_build && htj2k_windows_start_early(htj2k_load_of(image)->windows))
		pyramid->started = g_object_ref(image);
	return image;
}

/* We miss the load in `get_info` if it is the process's first, or comes from the operation cache.
 * If that named a page, page 0 has the wrong size, and thumbnail then opens "page 1" to mean the
 * image as it was named. So only from page 2 on is the next call sure to be for measuring.
 */
static VipsImage *
open_as_stock(Pyramid *pyramid, double factor)
{
	VipsImage *image = stock_class_of(pyramid->thumbnail)->open(pyramid->thumbnail, factor);
	const Htj2kLoad *load = image ? htj2k_load_of(image) : NULL;
	int page = pyramid->next_page;

	pyramid->next_page = -1;
	if (!load || factor != page || load->view.page != page)
		return image;

	/* They differ if one load is from the cache, and the file has since been replaced. */
	Htj2kRect bounds = htj2k_codestream_image(load->codestream)->bounds;

	if (page == 0) {
		pyramid->bounds = bounds;
		pyramid->next_page = 1;
	}
	else if (page == 1 && memcmp(&bounds, &pyramid->bounds, sizeof bounds) == 0) {
		pyramid->first = g_object_ref(image);
		pyramid->next_page = 2;
	}
	return image;
}

static VipsImage *
thumbnail_open(VipsOperation *thumbnail, double factor)
{
	Pyramid *pyramid = pyramid_of(thumbnail);
	int n_pages = pyramid->first ? vips_image_get_n_pages(pyramid->first) : 0;

	g_private_set(&awaiting_load, NULL);
	if (!pyramid->first || factor >= n_pages)
		return open_as_stock(pyramid, factor);
	if (factor == pyramid->next_page)
		return g_object_ref(outline_of(pyramid, pyramid->next_page++));
	return pyramid->next_page == n_pages ? open_chosen_page(pyramid, (int) factor)
										 : open_as_stock(pyramid, factor);
}

static int
thumbnail_build(VipsObject *object)
{
	VipsOperation *thumbnail = VIPS_OPERATION(object);
	Pyramid *pyramid = pyramid_of(thumbnail);

	pyramid->ends_with_build = true;
	g_private_set(&awaiting_load, pyramid);

	int result = stock_class_of(thumbnail)->parent.parent_class.build(object);

	g_private_set(&awaiting_load, NULL);
	g_object_set_data(G_OBJECT(object), PYRAMID_KEY, NULL);
	return result;
}

static void *
patch_thumbnailers(void *unused)
{
	static const char *const names[] = { "VipsThumbnailFile", "VipsThumbnailBuffer",
		"VipsThumbnailSource" };

	for (size_t i = 0; i < G_N_ELEMENTS(thumbnailers); i++) {
		GTypeQuery query = { 0 };
		GType type = thumbnailers[i].type = g_type_from_name(names[i]);

		if (type)
			g_type_query(type, &query);
		if (query.class_size == sizeof(ThumbnailClass)) {
			ThumbnailClass *class = g_type_class_ref(type);

			thumbnailers[i].stock = *class;
			g_atomic_pointer_set(&class->open, thumbnail_open);
			g_atomic_pointer_set(&VIPS_OBJECT_CLASS(class)->build, thumbnail_build);
		}
	}
	return NULL;
}

/* An operation's `source` argument, or NULL. The operation keeps it alive. */
static const void *
source_of(void *operation)
{
	g_autoptr(GObject) source = NULL;

	if (g_object_class_find_property(G_OBJECT_GET_CLASS(operation), "source"))
		g_object_get(operation, "source", &source, NULL);
	return source;
}

void
htj2k_thumbnail_notice(VipsForeignLoad *operation)
{
	static GOnce once = G_ONCE_INIT;
	Pyramid *pyramid = g_private_get(&awaiting_load);

	/* These are the versions whose private code the patch is known to fit. */
	if (vips_version(0) == 8 && vips_version(1) <= 18)
		g_once(&once, patch_thumbnailers, NULL);

	/* A custom source may load images of its own. With one page, thumbnail measures nothing. */
	if (pyramid && !pyramid->first && source_of(operation) == source_of(pyramid->thumbnail) &&
		!vips_object_argument_isset(VIPS_OBJECT(operation), "page") &&
		vips_image_get_n_pages(operation->out) > 1)
		pyramid->first = g_object_ref(operation->out);
}
