/* thumbnail loads an image for its size in `get_info`, calls `open` for each page in rising order
 * to measure it, and then for the one that it wants. We answer all those calls from one load.
 */
#include "loader/thumbnail.h"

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

/* The thumbnail operation whose `get_info` this thread is in. */
static GPrivate getting_info;

/* It lasts until its thumbnail operation is built, or is closed after a failure. */
typedef struct {
	VipsImage *first; /* From the load that the pages are to share, once there is one */
	int next_page; /* To be measured */
	VipsImage *outline; /* A size and no pixels */
	VipsImage *started; /* The page chosen, if it is being decoded */
} Pyramid;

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

static int
drop_pyramid(GObject *thumbnail, void *unused)
{
	g_object_set_data(thumbnail, PYRAMID_KEY, NULL);
	return 0;
}

static Pyramid *
add_pyramid(VipsOperation *thumbnail)
{
	Pyramid *pyramid = g_new0(Pyramid, 1);

	g_object_set_data_full(G_OBJECT(thumbnail), PYRAMID_KEY, pyramid, pyramid_free);
	g_signal_connect(thumbnail, "postbuild", G_CALLBACK(drop_pyramid), NULL);
	g_signal_connect(thumbnail, "preclose", G_CALLBACK(drop_pyramid), NULL);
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
is_too_small(VipsOperation *thumbnail, Pyramid *pyramid, int page)
{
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
open_chosen_page(VipsOperation *thumbnail, Pyramid *pyramid, int page)
{
	/* Before 8.18, `size=down` chooses the last page. */
	while (vips_version(1) < 18 && page > 0 && is_too_small(thumbnail, pyramid, page))
		page--;

	VipsImage *image = htj2k_load_other_page(htj2k_load_of(pyramid->first), page);

	if (!image)
		return NULL;

	/* With this mark, libvips resizes in order, but on one thread at a time. */
	if (VIPS_IMAGE_N_PELS(image) > SMALL_PAGE_PIXELS)
		vips_image_set_int(image, VIPS_META_SEQUENTIAL, 1);

	/* libvips takes about as long to build the rest of the pipeline as a small page to decode. */
	if (htj2k_windows_start_early(htj2k_load_of(image)->windows))
		pyramid->started = g_object_ref(image);
	return image;
}

/* We miss the load in `get_info` if it is the process's first, or comes from the operation cache.
 * If that named a page, page 0 has the wrong size, and thumbnail then opens "page 1" to mean the
 * image as it was named. So only from page 2 on is the next call sure to be for measuring.
 */
static VipsImage *
open_as_stock(VipsOperation *thumbnail, Pyramid *pyramid, double factor)
{
	VipsImage *image = stock_class_of(thumbnail)->open(thumbnail, factor);
	const Htj2kLoad *load = image ? htj2k_load_of(image) : NULL;
	int expected = pyramid ? pyramid->next_page : 0;

	if (load && expected < 2 && factor == expected && load->view.page == expected) {
		pyramid = pyramid ? pyramid : add_pyramid(thumbnail);
		if (pyramid->next_page++ == 1)
			pyramid->first = g_object_ref(image);
	}
	return image;
}

static VipsImage *
thumbnail_open(VipsOperation *thumbnail, double factor)
{
	Pyramid *pyramid = g_object_get_data(G_OBJECT(thumbnail), PYRAMID_KEY);
	int n_pages = pyramid && pyramid->first ? vips_image_get_n_pages(pyramid->first) : 0;
	int page = (int) factor;

	if (page < n_pages && page == pyramid->next_page)
		return g_object_ref(outline_of(pyramid, pyramid->next_page++));
	if (page < n_pages && pyramid->next_page == n_pages)
		return open_chosen_page(thumbnail, pyramid, page);

	return open_as_stock(thumbnail, pyramid, factor);
}

static int
thumbnail_get_info(VipsOperation *thumbnail)
{
	g_private_set(&getting_info, thumbnail);

	int result = stock_class_of(thumbnail)->get_info(thumbnail);

	g_private_set(&getting_info, NULL);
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
			g_atomic_pointer_set(&class->get_info, thumbnail_get_info);
		}
	}
	return NULL;
}

void
htj2k_thumbnail_notice(VipsForeignLoad *operation)
{
	static GOnce once = G_ONCE_INIT;
	VipsOperation *thumbnail = g_private_get(&getting_info);

	/* These are the versions whose private code the patch is known to fit. */
	if (vips_version(0) == 8 && vips_version(1) <= 18)
		g_once(&once, patch_thumbnailers, NULL);

	/* With one page, thumbnail measures nothing. */
	if (thumbnail && !vips_object_argument_isset(VIPS_OBJECT(operation), "page") &&
		vips_image_get_n_pages(operation->out) > 1)
		add_pyramid(thumbnail)->first = g_object_ref(operation->out);
}
