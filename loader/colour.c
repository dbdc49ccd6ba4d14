/* Decides the bands: components become channels (T.800 I.5.3.5), the channels are put in libvips'
 * order (I.5.3.6), and each is fitted to the one format of the image.
 */
#include "loader/colour.h"

#include <math.h>

#include "loader/colour_space.h"

#define NO_CHANNEL UINT32_MAX

typedef struct {
	Htj2kBandRecipe recipe;
	uint32_t band; /* The first that shows it, or NO_CHANNEL */
} Channel;

typedef struct {
	Channel *items;
	uint32_t count, n_opacities;
} Channels;

static Htj2kBandRecipe
from_component(const Htj2kImage *image, uint32_t index)
{
	const Htj2kComponent *component = &image->components[index];
	Htj2kPrecision precision = { component->depth, component->is_signed };

	return (Htj2kBandRecipe){
		.component = index,
		.coded = precision,
		.complemented = component->complemented && component->is_signed,
		.precision = precision,
	};
}

/* Without a mapping box, a palette can only be meant for the first component. */
static Htj2kMapping
get_mapping(const Htj2kBoxes *boxes, uint32_t channel)
{
	uint32_t n_columns = boxes->palette.n_columns;

	if (boxes->mappings)
		return boxes->mappings[channel];
	if (channel < n_columns)
		return (Htj2kMapping){ 0, true, (uint8_t) channel };
	return (Htj2kMapping){ (uint16_t) (channel + 1 - MAX(n_columns, 1)), false, 0 };
}

static gboolean
map_channels(Channels *channels, const Htj2kImage *image, const Htj2kBoxes *boxes, GError **error)
{
	const Htj2kPalette *palette = &boxes->palette;

	channels->count =
		boxes->mappings ? boxes->n_mappings : image->n_components - 1 + MAX(palette->n_columns, 1);
	if (!(channels->items = htj2k_allocate(channels->count, sizeof(Channel), error)))
		return FALSE;

	for (uint32_t i = 0; i < channels->count; i++) {
		Htj2kMapping mapping = get_mapping(boxes, i);
		Htj2kBandRecipe *recipe = &channels->items[i].recipe;

		if (mapping.component >= image->n_components)
			return htj2k_fail(error, HTJ2K_ERROR_DAMAGED,
				"the component mapping box names component %d, which does not exist",
				mapping.component);
		if (mapping.through_palette && mapping.column >= palette->n_columns)
			return htj2k_fail(error, HTJ2K_ERROR_DAMAGED,
				"the component mapping box names palette column %d, which does not exist",
				mapping.column);

		channels->items[i].band = NO_CHANNEL;
		*recipe = from_component(image, mapping.component);
		if (mapping.through_palette) {
			recipe->palette = palette->values + (size_t) mapping.column * palette->n_entries;
			recipe->palette_size = palette->n_entries;
			recipe->precision = palette->precisions[mapping.column];
		}
	}
	return TRUE;
}

static gboolean
mark_opacities(Channels *channels, const Htj2kBoxes *boxes, GError **error)
{
	for (uint32_t i = 0; i < boxes->n_definitions; i++) {
		Htj2kDefinition definition = boxes->definitions[i];

		if (definition.channel >= channels->count)
			return htj2k_fail(error, HTJ2K_ERROR_DAMAGED,
				"the channel definition box names channel %d, which does not exist",
				definition.channel);

		Htj2kBandRecipe *recipe = &channels->items[definition.channel].recipe;
		bool is_opacity = definition.type == HTJ2K_CHANNEL_OPACITY ||
			definition.type == HTJ2K_CHANNEL_PREMULTIPLIED;

		/* An image needs one channel to show, whatever the box calls it. */
		if (is_opacity && !recipe->is_opacity && channels->n_opacities + 1 < channels->count) {
			recipe->is_opacity = true;
			channels->n_opacities++;
		}
	}
	return TRUE;
}

/* The first channel of a type that belongs to a colour, or for opacity to the whole image. */
static uint32_t
find_defined(const Channels *channels, const Htj2kBoxes *boxes, unsigned type, uint32_t colour)
{
	bool wants_opacity = type != HTJ2K_CHANNEL_COLOUR;

	for (uint32_t i = 0; i < boxes->n_definitions; i++) {
		Htj2kDefinition definition = boxes->definitions[i];

		if (definition.type == type &&
			channels->items[definition.channel].recipe.is_opacity == wants_opacity &&
			(definition.association == colour + 1 || (wants_opacity && !definition.association)))
			return definition.channel;
	}
	return NO_CHANNEL;
}

static void
place(Htj2kRecipe *recipe, uint32_t band, Channel *channel)
{
	recipe->bands[band] = channel->recipe;
	channel->band = MIN(channel->band, band);
}

/* A colour that no definition names takes the first channel still free. There always is one, since
 * the colours never outnumber the channels that are not opacity.
 */
static void
place_colours(Htj2kRecipe *recipe, Channels *channels, const Htj2kBoxes *boxes, uint32_t n_colours)
{
	uint32_t defined[HTJ2K_MAX_COLOURS];
	Channel *next = channels->items;

	for (uint32_t colour = 0; colour < n_colours; colour++) {
		defined[colour] = find_defined(channels, boxes, HTJ2K_CHANNEL_COLOUR, colour);
		if (defined[colour] != NO_CHANNEL)
			place(recipe, colour, &channels->items[defined[colour]]);
	}
	for (uint32_t colour = 0; colour < n_colours; colour++)
		if (defined[colour] == NO_CHANNEL) {
			while (next->band != NO_CHANNEL || next->recipe.is_opacity)
				next++;
			place(recipe, colour, next);
		}
	recipe->n_bands = n_colours;
}

static void
place_remaining(Htj2kRecipe *recipe, Channels *channels, bool opacities)
{
	for (Channel *channel = channels->items; channel < channels->items + channels->count; channel++)
		if (channel->band == NO_CHANNEL && channel->recipe.is_opacity == opacities)
			place(recipe, (uint32_t) recipe->n_bands++, channel);
}

/* Colours, then opacity, then the rest. */
static gboolean
order_bands(Htj2kRecipe *recipe, Channels *channels, const Htj2kBoxes *boxes, uint32_t n_colours,
	GError **error)
{
	/* One channel may serve as several colours. */
	recipe->bands = htj2k_allocate(channels->count + n_colours, sizeof(Htj2kBandRecipe), error);
	if (!recipe->bands)
		return FALSE;

	place_colours(recipe, channels, boxes, n_colours);
	place_remaining(recipe, channels, true);
	place_remaining(recipe, channels, false);

	for (uint32_t colour = 0; colour < n_colours; colour++) {
		uint32_t channel = find_defined(channels, boxes, HTJ2K_CHANNEL_PREMULTIPLIED, colour);

		if (channel != NO_CHANNEL)
			recipe->premultiplier[colour] = channels->items[channel].band;
	}

	/* libvips takes one band beyond the colours for alpha, so it has to reach opaque. */
	Htj2kBandRecipe *last = &recipe->bands[recipe->n_bands - 1];
	if (!boxes->n_definitions && recipe->n_bands == n_colours + 1 && !last->precision.is_signed)
		last->is_opacity = true;
	return TRUE;
}

static int
bytes_for(int depth)
{
	if (depth <= 8)
		return 1;
	return depth <= 16 ? 2 : 4;
}

static int
deepest_band(const Htj2kRecipe *recipe, size_t n_bands)
{
	int depth = 0;

	for (size_t i = 0; i < n_bands; i++)
		depth = MAX(depth, recipe->bands[i].precision.depth);
	return depth;
}

/* Signed samples stay so unless they share the image with unsigned ones, or go into arithmetic. */
static bool
stays_signed(const Htj2kRecipe *recipe, const Htj2kColourSpace *space)
{
	for (size_t i = 0; i < recipe->n_bands; i++)
		if (!recipe->bands[i].precision.is_signed && !recipe->bands[i].is_opacity)
			return false;
	for (size_t colour = 0; colour < HTJ2K_MAX_COLOURS; colour++)
		if (recipe->premultiplier[colour])
			return false;
	return !space->matrix;
}

static void
fit_band(Htj2kBandRecipe *band, int bits, bool format_is_signed, bool is_chroma)
{
	int depth = band->precision.depth;
	bool is_shallow = depth < 8 && !band->precision.is_signed && !is_chroma;

	if (band->is_opacity || is_shallow)
		band->scale = (ldexp(1, bits - format_is_signed) - 1) / (ldexp(1, depth) - 1);
	else {
		band->scale = ldexp(1, bits - depth);
		band->bias = format_is_signed ? -((int64_t) 1 << (bits - 1)) : 0;
	}
}

static void
set_format(Htj2kColour *colour, bool is_signed, uint32_t n_colours)
{
	static const VipsBandFormat formats[][2] = {
		[1] = { VIPS_FORMAT_UCHAR, VIPS_FORMAT_CHAR },
		[2] = { VIPS_FORMAT_USHORT, VIPS_FORMAT_SHORT },
		[4] = { VIPS_FORMAT_UINT, VIPS_FORMAT_INT },
		[8] = { VIPS_FORMAT_DOUBLE, VIPS_FORMAT_DOUBLE },
	};
	static const VipsInterpretation interpretations[][2] = {
		[1] = { VIPS_INTERPRETATION_B_W, VIPS_INTERPRETATION_GREY16 },
		[3] = { VIPS_INTERPRETATION_sRGB, VIPS_INTERPRETATION_RGB16 },
		[4] = { VIPS_INTERPRETATION_CMYK, VIPS_INTERPRETATION_CMYK },
	};

	colour->format = formats[colour->recipe.band_bytes][is_signed];
	colour->interpretation = interpretations[n_colours][colour->recipe.band_bytes > 1];
}

static void
fit_bands(Htj2kColour *colour, const Htj2kColourSpace *space)
{
	Htj2kRecipe *recipe = &colour->recipe;
	bool is_signed = stays_signed(recipe, space);

	recipe->band_bytes = bytes_for(deepest_band(recipe, recipe->n_bands));
	for (size_t i = 0; i < recipe->n_bands; i++)
		fit_band(&recipe->bands[i], 8 * recipe->band_bytes, is_signed,
			space->matrix && (i == 1 || i == 2));

	for (size_t i = 0; i < space->n_colours; i++) {
		recipe->bands[i].is_inverted = space->is_inverted;
		recipe->bands[i].has_video_range = space->has_video_range && !space->matrix;
	}
	if (space->matrix)
		recipe->matrix = htj2k_colour_space_matrix(space, MAX(deepest_band(recipe, 3), 8));
	set_format(colour, is_signed, space->n_colours);
}

/* The deepest component at the top of its sample, where most files want all of theirs. */
static Htj2kPacking
justified_packing(const Htj2kImage *image)
{
	int depth = 0;

	for (uint32_t i = 0; i < image->n_components; i++)
		depth = MAX(depth, image->components[i].depth);
	return (Htj2kPacking){ bytes_for(depth), 8 * bytes_for(depth) - depth };
}

static gboolean
choose_rendered(
	Htj2kColour *colour, const Htj2kImage *image, const Htj2kBoxes *boxes, GError **error)
{
	Channels channels = { 0 };
	Htj2kColourSpace space;

	if (boxes->colour_error) {
		g_propagate_error(error, g_error_copy(boxes->colour_error));
		return FALSE;
	}

	gboolean ok = map_channels(&channels, image, boxes, error) &&
		mark_opacities(&channels, boxes, error) &&
		htj2k_colour_space_find(
			&space, image, boxes, channels.count - channels.n_opacities, error) &&
		order_bands(&colour->recipe, &channels, boxes, space.n_colours, error);

	g_free(channels.items);
	if (!ok)
		return FALSE;

	colour->is_rendered = true;
	colour->recipe.packing = justified_packing(image);
	fit_bands(colour, &space);
	return TRUE;
}

static gboolean
choose_raw(Htj2kColour *colour, const Htj2kImage *image, GError **error)
{
	Htj2kRecipe *recipe = &colour->recipe;
	int depths[2] = { 0, 0 }; /* The deepest unsigned component, and the deepest signed one */

	if (!(recipe->bands = htj2k_allocate(image->n_components, sizeof(Htj2kBandRecipe), error)))
		return FALSE;

	for (; recipe->n_bands < image->n_components; recipe->n_bands++) {
		Htj2kBandRecipe *band = &recipe->bands[recipe->n_bands];

		*band = from_component(image, (uint32_t) recipe->n_bands);
		band->scale = 1;
		band->bias = -((int64_t) band->coded.is_signed << (band->coded.depth - 1));
		depths[band->coded.is_signed] = MAX(depths[band->coded.is_signed], band->coded.depth);
	}

	bool is_signed = depths[1] > 0;
	int bits = MAX(depths[0] + is_signed, depths[1]);

	recipe->packing = (Htj2kPacking){ bytes_for(bits), 0 };
	recipe->band_bytes = bits > 32 ? (int) sizeof(double) : bytes_for(bits);
	set_format(colour, is_signed, image->n_components < 3 ? 1 : 3);
	return TRUE;
}

Htj2kColour *
htj2k_colour_new(const Htj2kImage *image, const Htj2kBoxes *boxes, gboolean raw, GError **error)
{
	g_autoptr(Htj2kColour) colour = htj2k_allocate(1, sizeof(Htj2kColour), error);

	if (!colour)
		return NULL;

	Htj2kRecipe *recipe = &colour->recipe;
	recipe->n_components = image->n_components;
	if (!(raw ? choose_raw(colour, image, error) : choose_rendered(colour, image, boxes, error)))
		return NULL;

	colour->packing = recipe->packing;
	colour->bands = (int) recipe->n_bands;
	colour->bits_per_sample = deepest_band(recipe, recipe->n_bands);
	colour->is_identity = htj2k_recipe_prepare(recipe);
	return g_steal_pointer(&colour);
}

void
htj2k_colour_free(Htj2kColour *colour)
{
	if (colour)
		htj2k_recipe_clear(&colour->recipe);
	g_free(colour);
}

void
htj2k_colour_convert(const Htj2kColour *colour, const void *in, void *out, size_t n_pixels)
{
	htj2k_recipe_apply(&colour->recipe, in, out, n_pixels);
}
