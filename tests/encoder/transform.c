/* From a picture to subbands (T.800 Annexes F and G), and back again for the expected pages. */
#include "tests/encoder/internal.h"

#include <math.h>

#define FORWARD 1
#define INVERSE (-1)

Plane
plane_new(Box box)
{
	return (Plane){ box, g_new0(double, box_area(box) + 1) };
}

/* 0 for LL, 1 for HL, 2 for LH and 3 for HH. */
int
band_orientation(int band)
{
	return band == 0 ? 0 : (band - 1) % 3 + 1;
}

static Box
subband_of(Box box, int orientation)
{
	int odd_x = orientation & 1;
	int odd_y = orientation >> 1;

	return box_reduce((Box){ box.x0 - odd_x, box.y0 - odd_y, box.x1 - odd_x, box.y1 - odd_y }, 1);
}

Box
band_box(const TileComponent *component, int band)
{
	Box resolution = box_reduce(component->box, component->style->levels - (band + 2) / 3);

	return band == 0 ? resolution : subband_of(resolution, band_orientation(band));
}

/* The samples of a row or a column, whose coordinates start at `origin`. */
typedef struct {
	double *values;
	int64_t origin, length;
} Line;

/* Adds to each sample of one parity a share of its neighbours, mirrored at the ends. */
static void
lift(Line line, int parity, double weight, int direction, bool rounded)
{
	for (int64_t i = (line.origin ^ parity) & 1; i < line.length; i += 2) {
		double before = line.values[i > 0 ? i - 1 : 1];
		double after = line.values[i + 1 < line.length ? i + 1 : i - 1];
		double share = weight * (before + after);

		line.values[i] += direction * (rounded ? floor(share + 0.5) : share);
	}
}

static void
scale_97(Line line, int direction)
{
	const double k = pow(1.230174104914001, direction);

	for (int64_t i = 0; i < line.length; i++)
		line.values[i] *= (line.origin + i) & 1 ? k : 1 / k;
}

static void
filter(Line line, bool irreversible, int direction)
{
	static const double weights_53[] = { -0.5, 0.25 };
	static const double weights_97[] = { -1.586134342059924, -0.052980118572961, 0.882911075530934,
		0.443506852043971 };
	int n_steps = irreversible ? 4 : 2;

	if (line.length == 1) {
		double scaled = ldexp(line.values[0], line.origin & 1 ? direction : 0);

		line.values[0] = irreversible ? scaled : floor(scaled);
		return;
	}

	if (irreversible && direction == INVERSE)
		scale_97(line, direction);
	for (int i = 0; i < n_steps; i++) {
		int step = direction == FORWARD ? i : n_steps - 1 - i;

		lift(line, !(step & 1), (irreversible ? weights_97 : weights_53)[step], direction,
			!irreversible);
	}
	if (irreversible && direction == FORWARD)
		scale_97(line, direction);
}

static void
filter_rows(const Plane *plane, bool irreversible, int direction)
{
	Box box = plane->box;

	for (int64_t y = box.y0; y < box.y1; y++)
		filter(
			(Line){ plane_at(plane, box.x0, y), box.x0, box.x1 - box.x0 }, irreversible, direction);
}

static void
filter_columns(const Plane *plane, bool irreversible, int direction)
{
	Box box = plane->box;
	double *column = g_new0(double, box.y1 - box.y0 + 1);

	for (int64_t x = box.x0; x < box.x1; x++) {
		for (int64_t y = box.y0; y < box.y1; y++)
			column[y - box.y0] = *plane_at(plane, x, y);
		filter((Line){ column, box.y0, box.y1 - box.y0 }, irreversible, direction);
		for (int64_t y = box.y0; y < box.y1; y++)
			*plane_at(plane, x, y) = column[y - box.y0];
	}
	g_free(column);
}

static double *
interleaved_at(const Plane *plane, int orientation, int64_t x, int64_t y)
{
	return plane_at(plane, 2 * x + (orientation & 1), 2 * y + (orientation >> 1));
}

static Plane
extract(const Plane *from, int orientation)
{
	Plane band = plane_new(subband_of(from->box, orientation));

	FOR_BOX (band.box, x, y)
		*plane_at(&band, x, y) = *interleaved_at(from, orientation, x, y);
	return band;
}

static void
insert(const Plane *into, int orientation, const Plane *band)
{
	FOR_BOX (band->box, x, y)
		*interleaved_at(into, orientation, x, y) = *plane_at(band, x, y);
}

/* Takes over `plane`. */
static void
analyse(TileComponent *component, Plane plane)
{
	const EncoderStyle *style = component->style;

	component->bands = g_new0(Plane, 3 * style->levels + 1);
	for (int resolution = style->levels; resolution > 0; resolution--) {
		G_GNUC_UNUSED g_autofree double *spent = plane.values;

		filter_columns(&plane, style->irreversible, FORWARD);
		filter_rows(&plane, style->irreversible, FORWARD);
		for (int orientation = 1; orientation < 4; orientation++)
			component->bands[3 * resolution - 3 + orientation] = extract(&plane, orientation);
		plane = extract(&plane, 0);
	}
	component->bands[0] = plane;
}

static Plane
synthesise(const TileComponent *component, int page)
{
	const EncoderStyle *style = component->style;
	Plane low = plane_new(component->bands[0].box);

	FOR_BOX (low.box, x, y)
		*plane_at(&low, x, y) = *plane_at(&component->bands[0], x, y);

	for (int resolution = 1; resolution <= style->levels - page; resolution++) {
		Plane plane = plane_new(box_reduce(component->box, style->levels - resolution));

		insert(&plane, 0, &low);
		for (int orientation = 1; orientation < 4; orientation++)
			insert(&plane, orientation, &component->bands[3 * resolution - 3 + orientation]);
		filter_rows(&plane, style->irreversible, INVERSE);
		filter_columns(&plane, style->irreversible, INVERSE);
		g_free(low.values);
		low = plane;
	}
	return low;
}

static void
transform_pixel(double *first, double *second, double *third, bool irreversible, int direction)
{
	double a = *first;
	double b = *second;
	double c = *third;

	if (irreversible && direction == FORWARD) {
		*first = 0.299 * a + 0.587 * b + 0.114 * c;
		*second = (c - *first) / 1.772;
		*third = (a - *first) / 1.402;
	}
	else if (irreversible) {
		*first = a + 1.402 * c;
		*third = a + 1.772 * b;
		*second = (a - 0.299 * *first - 0.114 * *third) / 0.587;
	}
	else if (direction == FORWARD) {
		*first = floor((a + 2 * b + c) / 4);
		*second = c - b;
		*third = a - b;
	}
	else {
		*second = a - floor((b + c) / 4);
		*first = c + *second;
		*third = b + *second;
	}
}

static void
transform_colour(const Tile *tile, const Plane *planes, int direction)
{
	bool irreversible = tile->components[0].style->irreversible;

	for (int c = 1; c < 3; c++) {
		g_assert_true(tile->components[c].style->irreversible == irreversible);
		g_assert_true(box_area(planes[c].box) == box_area(planes[0].box));
	}
	for (int64_t i = 0; i < box_area(planes[0].box); i++)
		transform_pixel(planes[0].values + i, planes[1].values + i, planes[2].values + i,
			irreversible, direction);
}

static Plane
read_picture(const EncoderOptions *options, int component, Box box)
{
	EncoderFormat format = encoder_format(options, component);
	int64_t half = (int64_t) 1 << (format.depth - 1);
	Plane plane = plane_new(box);

	FOR_BOX (box, x, y) {
		int64_t value = encoder_sample(options, component, x, y);

		if (options->complement && value < 0)
			value = -value - half - 1;
		*plane_at(&plane, x, y) = (double) (format.is_signed ? value : value - half);
	}
	return plane;
}

void
transform_tile(const Encoder *encoder, Tile *tile)
{
	const EncoderOptions *options = &encoder->options;
	Plane *planes = g_new0(Plane, options->n_components);

	for (int c = 0; c < options->n_components; c++)
		planes[c] = read_picture(options, c, tile->components[c].box);
	if (options->transform)
		transform_colour(tile, planes, FORWARD);
	for (int c = 0; c < options->n_components; c++)
		analyse(&tile->components[c], planes[c]);
	g_free(planes);
}

/* Fills in one tile's part of each of the image's `components`. */
static void
reconstruct_tile(const Encoder *encoder, const Tile *tile, int page, const Plane *components)
{
	const EncoderOptions *options = &encoder->options;
	Plane *planes = g_new0(Plane, options->n_components);

	for (int c = 0; c < options->n_components; c++)
		planes[c] = synthesise(&tile->components[c], page);
	if (options->transform)
		transform_colour(tile, planes, INVERSE);

	for (int c = 0; c < options->n_components; c++) {
		EncoderFormat format = encoder_format(options, c);
		double half = ldexp(1, format.depth - 1);

		FOR_BOX (planes[c].box, x, y) {
			double value = rint(*plane_at(&planes[c], x, y));

			*plane_at(&components[c], x, y) =
				CLAMP(value, -half, half - 1) + (format.is_signed ? 0 : half);
		}
		g_free(planes[c].values);
	}
	g_free(planes);
}

static int
common_divisor(int a, int b)
{
	while (b) {
		int rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

static EncodedPage *
interleave(const Encoder *encoder, int page, const Plane *components)
{
	const EncoderOptions *options = &encoder->options;
	int n = options->n_components;
	int dx = 0;
	int dy = 0;

	for (int c = 0; c < n; c++) {
		if (box_area(components[c].box) == 0)
			return NULL;
		dx = common_divisor(dx, encoder_format(options, c).dx);
		dy = common_divisor(dy, encoder_format(options, c).dy);
	}
	g_assert_true(dx > 0 && dy > 0);

	Box box = box_reduce(box_divide(encoder->box, dx, dy), page);
	EncodedPage *result = g_malloc(sizeof(EncodedPage) + sizeof(int64_t) * n * box_area(box));
	*result = (EncodedPage){ box.x0, box.y0, box.x1 - box.x0, box.y1 - box.y0, n };

	int64_t *sample = result->samples;
	FOR_BOX (box, x, y)
		for (int c = 0; c < n; c++) {
			EncoderFormat format = encoder_format(options, c);
			Box own = components[c].box;

			*sample++ = (int64_t) *plane_at(
				&components[c], MAX(x * dx / format.dx, own.x0), MAX(y * dy / format.dy, own.y0));
		}
	return result;
}

EncodedPage *
encoded_page(const Encoded *encoded, int page)
{
	const Encoder *encoder = encoded->encoder;
	const EncoderOptions *options = &encoder->options;
	Plane *components = g_new0(Plane, options->n_components);

	g_assert_cmpint(page, <=, encoded->levels);
	for (int c = 0; c < options->n_components; c++) {
		EncoderFormat format = encoder_format(options, c);

		components[c] = plane_new(box_reduce(box_divide(encoder->box, format.dx, format.dy), page));
	}
	for (int t = 0; t < encoder->n_tiles; t++)
		reconstruct_tile(encoder, &encoder->tiles[t], page, components);

	EncodedPage *result = interleave(encoder, page, components);
	for (int c = 0; c < options->n_components; c++)
		g_free(components[c].values);
	g_free(components);
	return result;
}
