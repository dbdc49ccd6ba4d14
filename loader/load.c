#include "loader/load.h"

#include <math.h>
#include <string.h>

#include "loader/counters.h"
#include "loader/metadata.h"
#include "loader/regions.h"
#include "loader/size_limits.h"
#include "loader/thumbnail.h"

#define LOAD_KEY "htj2k-load"

/* thumbnail gives up on a pyramid with a smaller page. */
#define SMALLEST_COUNTED_PAGE 2

gboolean
htj2k_source_is_ht(VipsSource *source)
{
	/* Look before making an input, which would read the whole of a pipe. */
	const uint8_t *start = vips_source_sniff(source, 8);

	if (!start || (memcmp(start, "\xff\x4f\xff\x51", 4) != 0 && memcmp(start + 4, "jP  ", 4) != 0))
		return FALSE;

	g_autoptr(Htj2kSourceInput) input = htj2k_source_input_new(source);
	uint64_t offset;

	return input && htj2k_boxes_find_codestream(htj2k_source_input_get(input), &offset) &&
		htj2k_codestream_is_ht(htj2k_source_input_get(input), offset);
}

VipsSource *
htj2k_operation_source(VipsForeignLoad *operation)
{
	GObjectClass *class = G_OBJECT_GET_CLASS(operation);
	VipsSource *source = NULL;

	if (g_object_class_find_property(class, "source"))
		g_object_get(operation, "source", &source, NULL);
	else if (g_object_class_find_property(class, "buffer")) {
		VipsBlob *blob = NULL;

		g_object_get(operation, "buffer", &blob, NULL);
		if (blob) {
			source = vips_source_new_from_blob(blob);
			vips_area_unref(VIPS_AREA(blob));
		}
	}
	else {
		g_autofree char *filename = NULL;

		g_object_get(operation, "filename", &filename, NULL);
		source = filename ? vips_source_new_from_file(filename) : NULL;
	}
	return source;
}

int
htj2k_load_fail(const Htj2kLoad *load, GError *error)
{
	/* Every worker of a pipeline tends to meet the same error. */
	if (!strstr(vips_error_buffer(), error->message))
		vips_error(VIPS_OBJECT_GET_CLASS(load->operation)->nickname, "%s", error->message);
	g_error_free(error);
	return -1;
}

static void
load_free(void *data)
{
	Htj2kLoad *load = data;

	htj2k_windows_free(load->windows);
	g_clear_pointer(&load->colour, htj2k_colour_free);
	g_clear_pointer(&load->boxes, htj2k_boxes_free);
	htj2k_codestream_free(load->codestream);
	htj2k_source_input_free(load->input);
	g_free(load);

	if (htj2k_stats_wanted()) {
		g_autofree char *json = htj2k_counters_json();

		g_printerr("%s\n", json);
	}
}

static gboolean
choose_engine(Htj2kLoad *load, const Htj2kOptions *options, GError **error)
{
	const char *name = g_getenv("VIPS_HTJ2K_ENGINE");
	Htj2kEngine engine = options->engine;

	if (!options->has_engine && name && *name)
		for (engine = 0; engine < HTJ2K_N_ENGINES && strcmp(name, htj2k_engine_name(engine)) != 0;)
			engine++;
	if (engine >= HTJ2K_N_ENGINES)
		return htj2k_fail(error, HTJ2K_ERROR_UNSUPPORTED, "%s must be auto, cuda, cpu or openjpeg",
			options->has_engine ? "engine" : "VIPS_HTJ2K_ENGINE");

	gboolean is_ht = htj2k_codestream_image(load->codestream)->is_ht;
	if (!is_ht && (engine == HTJ2K_ENGINE_CPU || engine == HTJ2K_ENGINE_CUDA))
		return htj2k_fail(error, HTJ2K_ERROR_UNSUPPORTED,
			"the codestream is Part 1, not HTJ2K, so engine %s refuses it",
			htj2k_engine_name(engine));
	load->engine = is_ht ? engine : HTJ2K_ENGINE_OPENJPEG;
	return TRUE;
}

static gboolean
choose_page(Htj2kLoad *load, int page, GError **error)
{
	const Htj2kImage *image = htj2k_codestream_image(load->codestream);

	if (page > image->levels)
		return htj2k_fail(error, HTJ2K_ERROR_UNSUPPORTED, "there is no page %d: the last is %d",
			page, image->levels);

	load->page = htj2k_image_to_page(image, image->bounds, page);
	return !htj2k_rect_is_empty(load->page) ||
		htj2k_fail(error, HTJ2K_ERROR_UNSUPPORTED, "page %d has no pixels", page);
}

static gboolean
read_headers(Htj2kLoad *load, const Htj2kOptions *options, GError **error)
{
	Htj2kInput *input = htj2k_source_input_get(load->input);

	load->boxes = htj2k_boxes_read(input, error);
	if (!load->boxes)
		return FALSE;
	load->codestream = htj2k_codestream_open(
		input, load->boxes->codestream_offset, load->boxes->codestream_end, error);
	if (!load->codestream || !choose_engine(load, options, error) ||
		!choose_page(load, options->page, error))
		return FALSE;

	const Htj2kImage *image = htj2k_codestream_image(load->codestream);
	load->colour = htj2k_colour_new(image, load->boxes, options->raw, error);
	if (!load->colour)
		return FALSE;
	load->view = (Htj2kView){ options->page, load->colour->packing, options->salvage };
	return htj2k_check_size(
		load->page, image, load->colour, input->length, options->unlimited, error);
}

static int
count_pages(const Htj2kImage *image, const Htj2kRecipe *recipe)
{
	int count = 1;

	/* Smaller pages hold blends of a palette's indices, which would give thumbnails false colours.
	 */
	for (size_t i = 0; i < recipe->n_bands; i++)
		if (recipe->bands[i].palette)
			return 1;

	for (; count <= image->levels && count < HTJ2K_MOST_COUNTED_PAGES; count++) {
		Htj2kRect page = htj2k_image_to_page(image, image->bounds, count);

		if (MIN(htj2k_rect_width(page), htj2k_rect_height(page)) < SMALLEST_COUNTED_PAGE)
			break;
	}
	return count;
}

static int
page_offset(int64_t origin, int finest, int page)
{
	return (int) -MIN(rint(ldexp((double) origin / finest, -page)), G_MAXINT);
}

static int
describe(const Htj2kLoad *load, VipsImage *out)
{
	const Htj2kImage *image = htj2k_codestream_image(load->codestream);
	const Htj2kColour *colour = load->colour;

	vips_image_init_fields(out, (int) htj2k_rect_width(load->page),
		(int) htj2k_rect_height(load->page), colour->bands, colour->format, VIPS_CODING_NONE,
		colour->interpretation, 1, 1);

	/* libvips' cost is per region, and strips are the largest that it offers. */
	if (vips_image_pipelinev(out, VIPS_DEMAND_STYLE_FATSTRIP, NULL))
		return -1;

	out->Xoffset = page_offset(image->bounds.x0, image->finest_dx, load->view.page);
	out->Yoffset = page_offset(image->bounds.y0, image->finest_dy, load->view.page);
	vips_image_set_int(out, VIPS_META_N_PAGES, count_pages(image, &colour->recipe));
	vips_image_set_int(out, "bits-per-sample", colour->bits_per_sample);
	if (image->tiles_across * image->tiles_down > 1) {
		vips_image_set_int(out, "tile-width", (int) MIN(image->tile_width, G_MAXINT));
		vips_image_set_int(out, "tile-height", (int) MIN(image->tile_height, G_MAXINT));
	}
	htj2k_metadata_attach(out, load->boxes, image, colour);
	return 0;
}

int
htj2k_load_header(VipsForeignLoad *operation, const Htj2kOptions *options)
{
	g_autoptr(GObject) source = (GObject *) htj2k_operation_source(operation);
	Htj2kSourceInput *input = source ? htj2k_source_input_new(VIPS_SOURCE(source)) : NULL;
	GError *error = NULL;

	if (!input)
		return -1;

	Htj2kLoad *load = g_new0(Htj2kLoad, 1);
	load->operation = operation;
	load->out = operation->out;
	load->input = input;
	htj2k_source_input_take_over(input);
	g_object_set_data_full(G_OBJECT(operation), LOAD_KEY, load, load_free);

	gboolean ok = read_headers(load, options, &error);
	if (!htj2k_source_input_release(input, ok ? &error : NULL) || !ok)
		return htj2k_load_fail(load, error);

	g_object_set_data(G_OBJECT(operation->out), LOAD_KEY, load);
	VIPS_SETSTR(operation->out->filename, vips_connection_filename(VIPS_CONNECTION(source)));
	if (describe(load, operation->out))
		return -1;
	htj2k_thumbnail_notice(operation);
	return 0;
}

int
htj2k_load_pixels(VipsForeignLoad *operation)
{
	Htj2kLoad *load = g_object_get_data(G_OBJECT(operation), LOAD_KEY);

	if (!load->windows)
		load->windows = htj2k_windows_new(load->codestream, load->input, load->view, load->engine);
	return describe(load, operation->real) || htj2k_regions_attach(operation->real, load) ? -1 : 0;
}

static void
page_free(void *data)
{
	Htj2kLoad *load = data;

	htj2k_windows_free(load->windows);
	g_object_unref(load->operation->out);
	g_free(load);
}

VipsImage *
htj2k_load_other_page(const Htj2kLoad *first, int page)
{
	const Htj2kImage *image = htj2k_codestream_image(first->codestream);
	VipsImage *out = vips_image_new();
	Htj2kLoad *load = g_new(Htj2kLoad, 1);

	*load = (Htj2kLoad){ .operation = first->operation,
		.out = out,
		.input = first->input,
		.boxes = first->boxes,
		.codestream = first->codestream,
		.colour = first->colour,
		.view = first->view,
		.page = htj2k_image_to_page(image, image->bounds, page),
		.engine = first->engine };
	load->view.page = page;
	load->windows = htj2k_windows_new(load->codestream, load->input, load->view, load->engine);
	g_object_ref(load->operation->out);
	g_object_set_data_full(G_OBJECT(out), LOAD_KEY, load, page_free);

	VIPS_SETSTR(out->filename, load->operation->out->filename);
	vips_image_set_string(out, VIPS_META_LOADER, VIPS_OBJECT_GET_CLASS(load->operation)->nickname);
	if (describe(load, out) || htj2k_regions_attach(out, load))
		VIPS_UNREF(out);
	return out;
}

const Htj2kLoad *
htj2k_load_of(VipsImage *image)
{
	return g_object_get_data(G_OBJECT(image), LOAD_KEY);
}
