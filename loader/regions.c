#include "loader/regions.h"

#include <string.h>

#include "loader/late_errors.h"

/* One of libvips' sequences. It holds the window that its region last pointed into. */
typedef struct {
	Htj2kWindow *window;
	VipsRegion *view; /* Of all that window, once it has been pointed into */
} Sequence;

static void *
start_sequence(VipsImage *image, void *load, void *unused)
{
	return g_new0(Sequence, 1);
}

static void
let_go(Sequence *sequence)
{
	VIPS_UNREF(sequence->view);
	g_clear_pointer(&sequence->window, htj2k_window_unref);
}

static int
stop_sequence(void *sequence, void *load, void *unused)
{
	let_go(sequence);
	g_free(sequence);
	return 0;
}

/* Makes the sequence's window one that holds the top left of `wanted`. */
static int
move_to(Sequence *sequence, Htj2kLoad *load, Htj2kRect wanted)
{
	GError *error = NULL;

	if (sequence->window && htj2k_rect_holds_corner(sequence->window->area, wanted))
		return 0;

	let_go(sequence);
	if (vips_image_iskilled(load->out))
		return -1;
	sequence->window = htj2k_windows_get(load->windows, wanted, &error);
	if (sequence->window)
		return 0;

	vips_operation_invalidate(VIPS_OPERATION(load->operation));
	htj2k_make_error_stick();
	return htj2k_load_fail(load, error);
}

static int
point_into_window(Sequence *sequence, VipsRegion *out, Htj2kRect wanted)
{
	const Htj2kWindow *window = sequence->window;

	if (!sequence->view) {
		VipsRect all = { 0, 0, (int) htj2k_rect_width(window->area),
			(int) htj2k_rect_height(window->area) };
		VipsImage *image = vips_image_new_from_memory(window->pixels.data, window->bytes, all.width,
			all.height, out->im->Bands, out->im->BandFmt);

		if (!image)
			return -1;
		sequence->view = vips_region_new(image);
		g_object_unref(image);
		if (!sequence->view || vips_region_image(sequence->view, &all))
			return -1;
	}

	VipsRect valid = out->valid;
	return vips_region_region(out, sequence->view, &valid, (int) (wanted.x0 - window->area.x0),
		(int) (wanted.y0 - window->area.y0));
}

static void
copy_from_window(const Htj2kWindow *window, const Htj2kLoad *load, VipsRegion *out, Htj2kRect part)
{
	size_t pixel_bytes = (size_t) htj2k_codestream_image(load->codestream)->n_components *
		load->view.packing.sample_bytes;
	size_t stride = pixel_bytes * htj2k_rect_width(window->area), width = htj2k_rect_width(part);
	const uint8_t *from = window->pixels.data + (part.y0 - window->area.y0) * stride +
		(part.x0 - window->area.x0) * pixel_bytes;

	for (int64_t y = part.y0; y < part.y1; y++, from += stride) {
		VipsPel *to =
			VIPS_REGION_ADDR(out, (int) (part.x0 - load->page.x0), (int) (y - load->page.y0));

		if (load->colour->is_identity)
			memcpy(to, from, width * pixel_bytes);
		else
			htj2k_colour_convert(load->colour, from, to, width);
	}
}

/* Copies bands of rows, each from the windows that lie across it. */
static int
copy_from_windows(Sequence *sequence, Htj2kLoad *load, VipsRegion *out, Htj2kRect wanted)
{
	for (int64_t y = wanted.y0; y < wanted.y1;) {
		Htj2kRect rest = { wanted.x0, y, wanted.x1, wanted.y1 };

		while (rest.x0 < rest.x1) {
			if (move_to(sequence, load, rest))
				return -1;

			Htj2kRect part = htj2k_rect_intersect(rest, sequence->window->area);
			copy_from_window(sequence->window, load, out, part);
			rest.x0 = part.x1;
			rest.y1 = part.y1;
		}
		y = rest.y1;
	}
	return 0;
}

static int
generate(VipsRegion *out, void *state, void *owner, void *unused, gboolean *stop)
{
	Sequence *sequence = state;
	Htj2kLoad *load = owner;
	int64_t x = load->page.x0 + out->valid.left, y = load->page.y0 + out->valid.top;
	Htj2kRect wanted = { x, y, x + out->valid.width, y + out->valid.height };

	if (htj2k_rect_is_empty(wanted))
		return 0;
	if (move_to(sequence, load, wanted))
		return -1;
	return load->colour->is_identity && htj2k_rect_contains(sequence->window->area, wanted)
		? point_into_window(sequence, out, wanted)
		: copy_from_windows(sequence, load, out, wanted);
}

static void
minimise(VipsImage *image, Htj2kLoad *load)
{
	htj2k_windows_minimise(load->windows);
}

int
htj2k_regions_attach(VipsImage *image, Htj2kLoad *load)
{
	g_signal_connect(image, "minimise", G_CALLBACK(minimise), load);
	return vips_image_generate(image, start_sequence, generate, stop_sequence, load, NULL);
}
