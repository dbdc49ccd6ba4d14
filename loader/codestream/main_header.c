#include "loader/codestream/main_header.h"

#define MAX_COMPONENTS 16384
#define MAX_TILES 65535

#define RSIZ_PART_2 0x8000
#define RSIZ_SINGLE_SAMPLE_OVERLAP 0x0010
#define PCAP_PART_15 0x00020000

/* Where Csiz lies in SIZ. */
#define CSIZ_OFFSET 34

static int
greatest_common_divisor(int a, int b)
{
	while (b) {
		int remainder = a % b;

		a = b;
		b = remainder;
	}
	return a;
}

static gboolean
read_components(Htj2kImage *image, Htj2kReader *reader, GError **error)
{
	uint32_t count = htj2k_read(reader, 2);

	if (count == 0 || count > MAX_COMPONENTS || reader->left < 3 * (size_t) count)
		return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "invalid number of components in SIZ");
	image->components = htj2k_allocate(count, sizeof(Htj2kComponent), error);
	if (!image->components)
		return FALSE;

	image->n_components = count;
	for (Htj2kComponent *c = image->components; c < image->components + count; c++) {
		uint32_t ssiz = htj2k_read(reader, 1);

		c->depth = (ssiz & 0x7f) + 1;
		c->is_signed = ssiz >> 7;
		c->dx = htj2k_read(reader, 1);
		c->dy = htj2k_read(reader, 1);
		if (c->dx == 0 || c->dy == 0)
			return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "invalid subsampling in SIZ");
		if (c->depth > 32)
			return htj2k_fail(error, HTJ2K_ERROR_UNSUPPORTED,
				"%d-bit samples are not supported: the limit is 32", c->depth);

		image->finest_dx = greatest_common_divisor(c->dx, image->finest_dx);
		image->finest_dy = greatest_common_divisor(c->dy, image->finest_dy);
	}
	return TRUE;
}

static gboolean
read_siz(Htj2kImage *image, Htj2kReader *reader, GError **error)
{
	uint32_t rsiz = htj2k_read(reader, 2);
	Htj2kRect *bounds = &image->bounds;
	int64_t *fields[] = { &bounds->x1, &bounds->y1, &bounds->x0, &bounds->y0, &image->tile_width,
		&image->tile_height, &image->tile_x0, &image->tile_y0 };

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		*fields[i] = htj2k_read(reader, 4);

	/* Every other Part 2 feature shows itself in a marker. */
	if (rsiz & RSIZ_PART_2 && rsiz & RSIZ_SINGLE_SAMPLE_OVERLAP)
		return htj2k_fail(
			error, HTJ2K_ERROR_UNSUPPORTED, "Part 2 SSO (single sample overlap) is not supported");
	if (htj2k_rect_is_empty(*bounds))
		return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "invalid image size in SIZ");
	if (image->tile_x0 > bounds->x0 || image->tile_x0 + image->tile_width <= bounds->x0 ||
		image->tile_y0 > bounds->y0 || image->tile_y0 + image->tile_height <= bounds->y0)
		return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "invalid tile size or origin in SIZ");

	image->tiles_across = htj2k_ceil_div(bounds->x1 - image->tile_x0, image->tile_width);
	image->tiles_down = htj2k_ceil_div(bounds->y1 - image->tile_y0, image->tile_height);
	if ((uint64_t) image->tiles_across * image->tiles_down > MAX_TILES)
		return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "invalid SIZ: over %d tiles", MAX_TILES);
	return read_components(image, reader, error);
}

static gboolean
apply_nlt(Htj2kComponent *component, Htj2kReader reader, GError **error)
{
	enum {
		NONE,
		GAMMA,
		TABLE,
		COMPLEMENT
	};
	/* Cnlt, then BDnlt. */
	int depth = (int) (htj2k_read(&reader, 3) & 0x7f) + 1;
	uint32_t type = htj2k_read(&reader, 1);

	if (reader.overrun)
		return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "the NLT marker segment is too short");
	if (type != NONE && type != COMPLEMENT)
		return htj2k_fail(
			error, HTJ2K_ERROR_UNSUPPORTED, "Part 2 NLT type %u is not supported", type);

	component->complemented = type == COMPLEMENT && component->is_signed;
	if (component->complemented && depth != component->depth)
		return htj2k_fail(
			error, HTJ2K_ERROR_UNSUPPORTED, "Part 2 NLT that changes the depth is not supported");
	return TRUE;
}

/* SOC and SIZ; leaves `*offset` after them. */
static gboolean
open_siz(Htj2kPeek *peek, uint64_t *offset, Htj2kReader *reader, GError **error)
{
	Htj2kSegment soc, siz;

	if (!htj2k_segment_next(peek, offset, &soc, error) ||
		!htj2k_segment_next(peek, offset, &siz, error))
		return FALSE;
	if (soc.marker != MARKER_SOC || siz.marker != MARKER_SIZ) {
		htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "not a JPEG 2000 codestream");
		return FALSE;
	}
	return htj2k_segment_open(peek, &siz, reader, error);
}

static bool
segment_says_ht(Htj2kPeek *peek, const Htj2kSegment *segment, uint32_t n_components)
{
	int marker = segment->marker;
	Htj2kReader reader;

	if ((marker != MARKER_CAP && marker != MARKER_COD && marker != MARKER_COC) ||
		!htj2k_segment_open(peek, segment, &reader, NULL))
		return false;
	if (marker == MARKER_CAP)
		return htj2k_read(&reader, 4) & PCAP_PART_15;

	size_t style_offset = marker == MARKER_COD ? 8 : htj2k_component_index_bytes(n_components) + 4;
	return reader.left > style_offset && reader.bytes[style_offset] & HTJ2K_STYLE_HT;
}

gboolean
htj2k_codestream_is_ht(Htj2kInput *input, uint64_t offset)
{
	g_auto(Htj2kPeek) peek = { .input = input, .end = input->length };
	Htj2kSegment segment;
	Htj2kReader siz;

	if (!open_siz(&peek, &offset, &siz, NULL) || siz.left < CSIZ_OFFSET + 2)
		return FALSE;

	uint32_t n_components = siz.bytes[CSIZ_OFFSET] << 8 | siz.bytes[CSIZ_OFFSET + 1];
	while (htj2k_segment_next(&peek, &offset, &segment, NULL) && segment.marker != MARKER_SOT)
		if (segment_says_ht(&peek, &segment, n_components))
			return TRUE;
	return FALSE;
}

/* A component's own NLT overrides the one for all components, wherever each stands. */
static gboolean
read_nlts(Htj2kImage *image, Htj2kPeek *peek, const Htj2kSeries *nlts, GError **error)
{
	g_autofree const Htj2kSegment **own =
		htj2k_allocate(image->n_components, sizeof(void *), error);
	const Htj2kSegment *common = NULL;
	Htj2kReader reader;

	if (!own)
		return FALSE;
	for (const Htj2kSegment *nlt = nlts->segments; nlt < nlts->segments + nlts->count; nlt++) {
		if (!htj2k_segment_open(peek, nlt, &reader, error))
			return FALSE;

		uint32_t index = htj2k_read(&reader, 2);
		if (index != 0xffff && index >= image->n_components)
			return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "invalid component index in NLT");
		*(index == 0xffff ? &common : &own[index]) = nlt;
	}

	for (uint32_t c = 0; c < image->n_components; c++) {
		const Htj2kSegment *nlt = own[c] ? own[c] : common;

		if (nlt &&
			!(htj2k_segment_open(peek, nlt, &reader, error) &&
				apply_nlt(&image->components[c], reader, error)))
			return FALSE;
	}
	return TRUE;
}

static gboolean
read_segment(Htj2kMainHeader *header, Htj2kPeek *peek, Htj2kSegment segment, Htj2kSeries *nlts,
	GError **error)
{
	Htj2kImage *image = &header->image;

	switch (segment.marker) {
	case MARKER_TLM:
		return htj2k_series_add(&header->tlm, peek, segment, error);
	case MARKER_PPM:
		return htj2k_series_add(&header->ppm, peek, segment, error);
	case MARKER_NLT:
		return htj2k_series_append(nlts, segment, error);
	case MARKER_SOD:
	case MARKER_EOC:
		return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "no tile-part follows the main header");
	default:
		image->is_ht |= segment_says_ht(peek, &segment, image->n_components);
		return htj2k_marker_check_supported(segment.marker, error) &&
			htj2k_parameters_read(&header->parameters, peek, &segment, image->n_components, error);
	}
}

static gboolean
summarise_styles(Htj2kMainHeader *header, GError **error)
{
	const Htj2kParameters *parameters = &header->parameters;
	Htj2kImage *image = &header->image;

	if (!parameters->common.style.is_set || !parameters->common.quantisation.is_set)
		return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "the main header has no %s marker",
			parameters->common.style.is_set ? "QCD" : "COD");

	const Htj2kCodingStyle *first = htj2k_parameters_resolve(parameters, NULL, 0).style;
	image->block_width = 1 << first->block_width_log2;
	image->block_height = 1 << first->block_height_log2;
	image->levels = first->levels;
	for (uint32_t c = 1; c < image->n_components; c++) {
		int levels = htj2k_parameters_resolve(parameters, NULL, c).style->levels;

		image->levels = MIN(image->levels, levels);
	}
	return TRUE;
}

gboolean
htj2k_main_header_read(Htj2kMainHeader *header, Htj2kPeek *peek, uint64_t offset, GError **error)
{
	g_auto(Htj2kSeries) nlts = { 0 };
	Htj2kSegment segment;
	Htj2kReader siz;

	if (!open_siz(peek, &offset, &siz, error) || !read_siz(&header->image, &siz, error))
		return FALSE;
	do {
		header->first_tile_part = offset;
		if (!htj2k_segment_next(peek, &offset, &segment, error) ||
			!read_segment(header, peek, segment, &nlts, error))
			return FALSE;
	} while (segment.marker != MARKER_SOT);

	return (nlts.count == 0 || read_nlts(&header->image, peek, &nlts, error)) &&
		summarise_styles(header, error);
}

void
htj2k_main_header_clear(Htj2kMainHeader *header)
{
	g_free(header->image.components);
	htj2k_parameters_clear(&header->parameters);
	htj2k_series_clear(&header->tlm);
	htj2k_series_clear(&header->ppm);
}

Htj2kRect
htj2k_image_tile_bounds(const Htj2kImage *image, uint32_t tile)
{
	int64_t x = image->tile_x0 + tile % image->tiles_across * image->tile_width;
	int64_t y = image->tile_y0 + tile / image->tiles_across * image->tile_height;

	return htj2k_rect_intersect(
		(Htj2kRect){ x, y, x + image->tile_width, y + image->tile_height }, image->bounds);
}

Htj2kRect
htj2k_image_tiles_holding(const Htj2kImage *image, Htj2kRect samples, int dx, int dy, int page)
{
	int64_t step_x = (int64_t) dx << page, step_y = (int64_t) dy << page;

	return (Htj2kRect){ (samples.x0 * step_x - image->tile_x0) / image->tile_width,
		(samples.y0 * step_y - image->tile_y0) / image->tile_height,
		((samples.x1 - 1) * step_x - image->tile_x0) / image->tile_width + 1,
		((samples.y1 - 1) * step_y - image->tile_y0) / image->tile_height + 1 };
}

static Htj2kRect
subsample(Htj2kRect area, int dx, int dy, int page)
{
	Htj2kRect samples = { htj2k_ceil_div(area.x0, dx), htj2k_ceil_div(area.y0, dy),
		htj2k_ceil_div(area.x1, dx), htj2k_ceil_div(area.y1, dy) };

	return htj2k_rect_reduce(samples, page);
}

Htj2kRect
htj2k_image_to_page(const Htj2kImage *image, Htj2kRect area, int page)
{
	return subsample(area, image->finest_dx, image->finest_dy, page);
}

Htj2kRect
htj2k_component_area(const Htj2kComponent *component, Htj2kRect area, int page)
{
	return subsample(area, component->dx, component->dy, page);
}
