#include "loader/codestream/parameters.h"

#include "kernels/plan.h"

/* Scod and Scoc. Readers find SOP and EPH by looking, so their bits are merely allowed. */
#define USER_PRECINCTS 0x01
#define PART_1_CODING_STYLES 0x07

static gboolean
invalid(GError **error, const char *what)
{
	return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "invalid %s", what);
}

static gboolean
part_2(GError **error, const char *feature)
{
	return htj2k_fail(error, HTJ2K_ERROR_UNSUPPORTED, "Part 2 %s is not supported", feature);
}

static gboolean
check_block_style(int style, GError **error)
{
	if (!(style & HTJ2K_STYLE_MIXED))
		return TRUE;
	if (!(style & HTJ2K_STYLE_HT))
		return invalid(error, "code-block style");
	if (style & (HTJ2K_STYLE_BYPASS | HTJ2K_STYLE_TERMINATE_ALL))
		return invalid(error, "code-block style: mixed blocks with several segments");
	return TRUE;
}

/* SPcod or SPcoc. */
static gboolean
read_style(Htj2kCodingStyle *out, Htj2kReader *reader, uint32_t flags, GError **error)
{
	uint32_t levels = htj2k_read(reader, 1);
	uint32_t width_log2 = htj2k_read(reader, 1) + 2, height_log2 = htj2k_read(reader, 1) + 2;
	uint32_t block_style = htj2k_read(reader, 1), wavelet = htj2k_read(reader, 1);

	if (wavelet > 1)
		return part_2(error, "ATK (arbitrary wavelet kernels)");
	if (levels & 0x80)
		return part_2(error, "DFS (downsampling factor styles)");
	if (flags & ~PART_1_CODING_STYLES)
		return part_2(error, "coding style (partition origins or block extensions)");
	if (levels > HTJ2K_MAX_LEVELS)
		return invalid(error, "number of decomposition levels");
	if (width_log2 + height_log2 > 12)
		return invalid(error, "code-block size");
	if (!check_block_style((int) block_style, error))
		return FALSE;

	*out =
		(Htj2kCodingStyle){ true, wavelet == 1, levels, width_log2, height_log2, block_style, {} };
	for (uint32_t r = 0; r <= levels; r++) {
		uint8_t size = flags & USER_PRECINCTS ? htj2k_read(reader, 1) : 0xff;

		if (r > 0 && !(size & 0x0f && size & 0xf0))
			return invalid(error, "precinct size");
		out->precinct_sizes[r] = size;
	}
	return TRUE;
}

static gboolean
read_cod(Htj2kParameters *parameters, Htj2kReader *reader, GError **error)
{
	uint32_t flags = htj2k_read(reader, 1);

	parameters->order = htj2k_read(reader, 1);
	parameters->layers = htj2k_read(reader, 2);

	uint32_t transform = htj2k_read(reader, 1);
	if (transform > 1)
		return part_2(error, "MCT (multiple component transform)");
	parameters->has_transform = transform;

	if (parameters->order > HTJ2K_CPRL)
		return invalid(error, "progression order");
	if (parameters->layers == 0)
		return invalid(error, "number of layers");
	return read_style(&parameters->common.style, reader, flags, error);
}

static gboolean
read_quantisation(Htj2kQuantisation *out, Htj2kReader *reader, GError **error)
{
	enum {
		NONE,
		DERIVED,
		EXPOUNDED
	};
	uint32_t flags = htj2k_read(reader, 1), style = flags & 0x1f;

	if (style > EXPOUNDED)
		return part_2(error, "quantisation style (deadzone or trellis coding)");

	size_t step_bytes = style == NONE ? 1 : 2;
	*out = (Htj2kQuantisation){ true, style == DERIVED, flags >> 5, 0, {} };
	while (reader->left >= step_bytes && out->n_steps < G_N_ELEMENTS(out->steps)) {
		uint32_t step = htj2k_read(reader, step_bytes);

		out->steps[out->n_steps++] = style == NONE ? step >> 3 << 11 : step;
	}
	return out->n_steps > 0 || invalid(error, "quantisation: it has no step size");
}

static gboolean
read_rgn(Htj2kComponentParameters *component, Htj2kReader *reader, GError **error)
{
	if (htj2k_read(reader, 1) != 0)
		return part_2(error, "RGN (a region of arbitrary shape)");
	component->has_roi = true;
	component->roi_shift = htj2k_read(reader, 1);
	return TRUE;
}

/* COC, QCC or RGN. */
static gboolean
read_for_component(Htj2kParameters *parameters, int marker, Htj2kReader *reader,
	uint32_t n_components, GError **error)
{
	uint32_t index = htj2k_read(reader, htj2k_component_index_bytes(n_components));

	if (index >= n_components)
		return invalid(error, "component index in a header");
	if (!parameters->components)
		parameters->components = htj2k_allocate(n_components, sizeof parameters->common, error);
	if (!parameters->components)
		return FALSE;

	Htj2kComponentParameters *component = &parameters->components[index];
	if (marker == MARKER_QCC)
		return read_quantisation(&component->quantisation, reader, error);
	if (marker == MARKER_RGN)
		return read_rgn(component, reader, error);
	return read_style(&component->style, reader, htj2k_read(reader, 1), error);
}

static gboolean
read_poc(Htj2kParameters *parameters, Htj2kReader *reader, uint32_t n_components, GError **error)
{
	size_t index_bytes = htj2k_component_index_bytes(n_components);

	while (reader->left > 0) {
		Htj2kVolume volume;

		volume.first_resolution = htj2k_read(reader, 1);
		volume.first_component = htj2k_read(reader, index_bytes);
		volume.end_layer = htj2k_read(reader, 2);
		volume.end_resolution = htj2k_read(reader, 1);
		volume.end_component = htj2k_read(reader, index_bytes);
		volume.order = htj2k_read(reader, 1);
		if (volume.end_component == 0)
			volume.end_component = n_components;
		if (volume.order > HTJ2K_CPRL)
			return invalid(error, "progression order");

		if (!htj2k_reserve(&parameters->volumes, &parameters->volume_capacity,
				parameters->n_volumes + 1ULL, sizeof volume, error))
			return FALSE;
		parameters->volumes[parameters->n_volumes++] = volume;
	}
	return TRUE;
}

gboolean
htj2k_parameters_read(Htj2kParameters *parameters, Htj2kPeek *peek, const Htj2kSegment *segment,
	uint32_t n_components, GError **error)
{
	int marker = segment->marker;
	bool for_component = marker == MARKER_COC || marker == MARKER_QCC || marker == MARKER_RGN;
	Htj2kReader reader;
	gboolean ok;

	if (!for_component && marker != MARKER_COD && marker != MARKER_QCD && marker != MARKER_POC)
		return TRUE;
	if (!htj2k_segment_open(peek, segment, &reader, error))
		return FALSE;

	if (for_component)
		ok = read_for_component(parameters, marker, &reader, n_components, error);
	else if (marker == MARKER_COD)
		ok = read_cod(parameters, &reader, error);
	else if (marker == MARKER_QCD)
		ok = read_quantisation(&parameters->common.quantisation, &reader, error);
	else
		ok = read_poc(parameters, &reader, n_components, error);

	if (ok && reader.overrun)
		return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "marker segment %04X is too short", marker);
	return ok;
}

static void
override(Htj2kCoding *coding, const Htj2kComponentParameters *with)
{
	if (with->style.is_set)
		coding->style = &with->style;
	if (with->quantisation.is_set)
		coding->quantisation = &with->quantisation;
	if (with->has_roi)
		coding->roi_shift = with->roi_shift;
}

Htj2kCoding
htj2k_parameters_resolve(
	const Htj2kParameters *main_header, const Htj2kParameters *tile, uint32_t component)
{
	Htj2kCoding coding = { &main_header->common.style, &main_header->common.quantisation, 0 };

	if (main_header->components)
		override(&coding, &main_header->components[component]);
	if (tile)
		override(&coding, &tile->common);
	if (tile && tile->components)
		override(&coding, &tile->components[component]);
	return coding;
}

void
htj2k_parameters_clear(Htj2kParameters *parameters)
{
	g_free(parameters->components);
	g_free(parameters->volumes);
	*parameters = (Htj2kParameters){ 0 };
}
