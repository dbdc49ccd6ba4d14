#include "tests/encoder/internal.h"

#include <stdlib.h>

#define OR_ELSE(value, otherwise) ((value) = (value) ? (value) : (otherwise))

static void
fill_in_style(EncoderStyle *style)
{
	OR_ELSE(style->block_width_log2, MIN(6, 12 - style->block_height_log2));
	OR_ELSE(style->block_height_log2, MIN(6, 12 - style->block_width_log2));
	OR_ELSE(style->step_log2, 8);
	OR_ELSE(style->layers, 1);
	g_assert_cmpint(style->block_width_log2 + style->block_height_log2, <=, 12);
}

static void
fill_in_defaults(EncoderOptions *options)
{
	OR_ELSE(options->width, 64);
	OR_ELSE(options->height, 64);
	OR_ELSE(options->tile_width, options->x0 + options->width - options->tile_x0);
	OR_ELSE(options->tile_height, options->y0 + options->height - options->tile_y0);
	OR_ELSE(options->n_components, 1);
	fill_in_style(&options->style);
	for (int i = 0; i < options->n_overrides; i++)
		fill_in_style(&options->overrides[i].style);
	g_assert_true(!options->transform || options->n_components >= 3);
}

static void
code_tile(Encoder *encoder, int index)
{
	const EncoderOptions *options = &encoder->options;
	Tile *tile = &encoder->tiles[index];
	int64_t x = options->tile_x0 + index % encoder->tiles_across * options->tile_width;
	int64_t y = options->tile_y0 + index / encoder->tiles_across * options->tile_height;

	tile->index = index;
	tile->box =
		box_clip((Box){ x, y, x + options->tile_width, y + options->tile_height }, encoder->box);
	g_assert_cmpint(box_area(tile->box), >, 0);

	tile->components = g_new0(TileComponent, options->n_components);
	for (int c = 0; c < options->n_components; c++) {
		EncoderFormat format = encoder_format(options, c);

		tile->components[c].style = style_of(options, index, c);
		tile->components[c].box = box_divide(tile->box, format.dx, format.dy);
	}
	if (!encoder->repeated_bits)
		transform_tile(encoder, tile);
	packets_make(encoder, tile);
}

static Encoder *
encoder_new(const EncoderOptions *given, int repeated_bits)
{
	Encoder *encoder = g_new0(Encoder, 1);
	EncoderOptions *options = &encoder->options;

	*options = *given;
	fill_in_defaults(options);
	encoder->box = (Box){ options->x0, options->y0, options->x0 + options->width,
		options->y0 + options->height };
	encoder->tiles_across =
		(int) divide_up(encoder->box.x1 - options->tile_x0, options->tile_width);
	encoder->n_tiles = encoder->tiles_across *
		(int) divide_up(encoder->box.y1 - options->tile_y0, options->tile_height);
	g_assert_cmpint(encoder->n_tiles, <=, 65535);

	encoder->tiles = g_new0(Tile, encoder->n_tiles);
	encoder->random = g_rand_new_with_seed(options->seed);
	encoder->allocations = g_ptr_array_new_with_free_func(g_free);
	encoder->repeated_bits = repeated_bits;
	encoder->repeated_blocks = g_hash_table_new(NULL, NULL);
	for (int t = 0; t < encoder->n_tiles; t++)
		code_tile(encoder, t);
	return encoder;
}

static void
tile_clear(Tile *tile, int n_components)
{
	for (int c = 0; c < n_components; c++) {
		const TileComponent *component = &tile->components[c];

		for (int band = 0; component->bands && band <= 3 * component->style->levels; band++)
			g_free(component->bands[band].values);
		g_free(component->bands);
	}
	g_free(tile->components);
	g_array_unref(tile->packets);
	g_byte_array_unref(tile->headers);
	g_ptr_array_unref(tile->passes);
}

static void
encoder_free(Encoder *encoder)
{
	for (int t = 0; t < encoder->n_tiles; t++)
		tile_clear(&encoder->tiles[t], encoder->options.n_components);
	g_free(encoder->tiles);
	g_rand_free(encoder->random);
	g_ptr_array_unref(encoder->allocations);
	g_hash_table_unref(encoder->repeated_blocks);
	g_free(encoder);
}

Encoded *
encoder_encode(const EncoderOptions *options)
{
	Encoded *encoded = g_new0(Encoded, 1);
	Encoder *encoder = encoded->encoder = encoder_new(options, 0);
	char *bytes = NULL;
	FILE *memory = open_memstream(&bytes, &encoded->length);

	g_assert_nonnull(memory);
	stream_write(encoder, memory);
	g_assert_true(fclose(memory) == 0);
	encoded->data = g_memdup2(bytes, encoded->length);
	free(bytes);

	encoded->levels = G_MAXINT;
	for (int t = ENCODER_ALL; t < encoder->n_tiles; t++)
		for (int c = 0; c < encoder->options.n_components; c++) {
			const EncoderStyle *style = style_of(&encoder->options, t, c);

			encoded->levels = MIN(encoded->levels, style->levels);
			encoded->irreversible |= t != ENCODER_ALL && style->irreversible;
		}
	return encoded;
}

void
encoded_free(Encoded *encoded)
{
	encoder_free(encoded->encoder);
	g_free(encoded->data);
	g_free(encoded);
}

bool
encoder_write_repeated(const EncoderOptions *options, int bits, FILE *file)
{
	g_assert_true(bits >= 1 && bits <= 30);

	Encoder *encoder = encoder_new(options, bits);
	stream_write(encoder, file);
	encoder_free(encoder);
	return fflush(file) == 0 && !ferror(file);
}
