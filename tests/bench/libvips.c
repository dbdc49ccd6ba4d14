/* Work through libvips, from bytes in memory and with the operation cache off. The variant is one
 * of our engines, or "stock" for jp2kload.
 */
#include "tests/bench/contender.h"
#include "tests/support/autoptr.h"

#define WINDOW_SIZE 512
#define THUMBNAIL_SIZE 400

static int default_concurrency;

static gboolean
check(int status, GError **error)
{
	g_autofree char *message = status ? vips_error_buffer_copy() : NULL;

	return !status || bench_fail(error, "%s", g_strchomp(message));
}

static gboolean
is_stock(const Caller *caller)
{
	return g_str_equal(caller->variant, "stock");
}

static gboolean
libvips_open(Caller *caller, GError **error)
{
	if (!default_concurrency) {
		if (!check(VIPS_INIT("timer"), error))
			return FALSE;
		vips_cache_set_max(0);
		default_concurrency = vips_concurrency_get();
	}
	caller->state = is_stock(caller) ? g_strdup("") : g_strdup_printf("engine=%s", caller->variant);
	return TRUE;
}

static void
libvips_close(Caller *caller)
{
	g_free(caller->state);
}

static void
libvips_begin_round(const Caller *caller, int callers)
{
	vips_concurrency_set(callers > 1 ? 1 : default_concurrency);
	vips_operation_block_set("VipsForeignLoadJp2kHtBuffer", is_stock(caller));
}

static int
ignore_pixels(VipsRegion *region, void *sequence, void *a, void *b, gboolean *stop)
{
	return 0;
}

static gboolean
check_loader(const Caller *caller, VipsImage *image, GError **error)
{
	const char *loader;

	return check(vips_image_get_string(image, VIPS_META_LOADER, &loader), error) &&
		(g_str_has_prefix(loader, is_stock(caller) ? "jp2kload" : "htj2kload") ||
			bench_fail(error, "%s answered", loader));
}

/* Takes the image, which is NULL if making it failed. */
static gboolean
drain(Caller *caller, VipsImage *made, GError **error)
{
	g_autoptr(VipsImage) image = made;

	if (!image)
		return check(-1, error);
	if (caller->checking)
		return check_loader(caller, image, error) &&
			check(vips_deviate(image, &caller->deviation, NULL), error);
	return check(vips_sink(image, NULL, ignore_pixels, NULL, NULL, NULL), error);
}

static VipsImage *
load(const Caller *caller)
{
	return vips_image_new_from_buffer(
		caller->subject->bytes, caller->subject->length, caller->state, NULL);
}

static gboolean
pixels_run(Caller *caller, GError **error)
{
	return drain(caller, load(caller), error);
}

static gboolean
window_run(Caller *caller, GError **error)
{
	g_autoptr(VipsImage) image = load(caller);
	VipsImage *window = NULL;

	if (image) {
		int width = MIN(WINDOW_SIZE, image->Xsize);
		int height = MIN(WINDOW_SIZE, image->Ysize);

		vips_crop(image, &window, (image->Xsize - width) / 2, (image->Ysize - height) / 2, width,
			height, NULL);
	}
	return drain(caller, window, error);
}

static gboolean
thumbnail_run(Caller *caller, GError **error)
{
	VipsImage *thumbnail = NULL;

	vips_thumbnail_buffer((void *) caller->subject->bytes, caller->subject->length, &thumbnail,
		THUMBNAIL_SIZE, "option_string", caller->state, NULL);
	return drain(caller, thumbnail, error);
}

static gboolean
jpeg_run(Caller *caller, GError **error)
{
	g_autoptr(VipsImage) image = load(caller);
	g_autofree void *jpeg = NULL;
	size_t length;

	if (!image || caller->checking)
		return drain(caller, g_steal_pointer(&image), error);
	return check(vips_jpegsave_buffer(image, &jpeg, &length, NULL), error);
}

/* Holds in memory the page that a thumbnail starts from: the smallest above the target. */
static gboolean
resize_open(Caller *caller, GError **error)
{
	const Subject *subject = caller->subject;

	if (!libvips_open(caller, error))
		return FALSE;
	libvips_begin_round(caller, 1);

	g_autoptr(VipsImage) whole = load(caller);
	g_autofree char *options = g_steal_pointer(&caller->state);
	size_t longest = MAX(subject->width, subject->height);
	int page = 0;

	while (whole && page + 1 < vips_image_get_n_pages(whole) &&
		longest > (size_t) THUMBNAIL_SIZE << (page + 1))
		page++;

	g_autoptr(VipsImage) image =
		vips_image_new_from_buffer(subject->bytes, subject->length, options, "page", page, NULL);
	caller->state = image ? vips_image_copy_memory(image) : NULL;
	return check(!caller->state, error);
}

static gboolean
resize_run(Caller *caller, GError **error)
{
	VipsImage *thumbnail = NULL;

	vips_thumbnail_image(caller->state, &thumbnail, THUMBNAIL_SIZE, NULL);
	return drain(caller, thumbnail, error);
}

static void
resize_close(Caller *caller)
{
	g_clear_object(&caller->state);
}

const Contender pixels_contender = { "pixels", libvips_open, libvips_begin_round, pixels_run,
	libvips_close };
const Contender window_contender = { "window", libvips_open, libvips_begin_round, window_run,
	libvips_close };
const Contender thumbnail_contender = { "thumbnail", libvips_open, libvips_begin_round,
	thumbnail_run, libvips_close };
const Contender jpeg_contender = { "jpeg", libvips_open, libvips_begin_round, jpeg_run,
	libvips_close };
const Contender resize_contender = { "resize", resize_open, libvips_begin_round, resize_run,
	resize_close };
