/* Makes images for benchmarks and checks of scale, with the test encoder:
 *
 *     encode --passes 3 --step 7 --from photograph.ppm refined.jph
 *     encode --width 32768 --height 32768 --repeat 2 gigapixel.jph
 *     encode --width 32640 --height 32896 --tile 128 --repeat 2 65535_tiles.jph
 *     encode --width 40000 --height 40000 --tile 4096 --repeat 7 over_4_gib.jph
 */
#include <stdlib.h>
#include <string.h>

#include "tests/encoder/encoder.h"

typedef struct {
	char *contents;
	const uint8_t *samples;
	int64_t width;
	int n_components, sample_bytes;
} Netpbm;

static int64_t
netpbm_sample(const void *data, int component, int64_t x, int64_t y)
{
	const Netpbm *image = data;
	const uint8_t *sample = image->samples +
		((y * image->width + x) * image->n_components + component) * image->sample_bytes;

	return image->sample_bytes == 1 ? sample[0] : sample[0] << 8 | sample[1];
}

static int64_t
next_number(char **text)
{
	*text += strspn(*text, " \t\r\n");
	while (**text == '#') {
		*text += strcspn(*text, "\n");
		*text += strspn(*text, " \t\r\n");
	}

	int64_t number = g_ascii_strtoll(*text, text, 10);
	return number > 0 && number < 1 << 20 ? number : 0;
}

/* Binary PGM or PPM. */
static bool
read_netpbm(const char *path, Netpbm *image, EncoderOptions *options)
{
	gsize length;

	if (!g_file_get_contents(path, &image->contents, &length, NULL) ||
		!(g_str_has_prefix(image->contents, "P5") || g_str_has_prefix(image->contents, "P6")))
		return false;

	char *text = image->contents + 2;
	options->n_components = image->n_components = image->contents[1] == '6' ? 3 : 1;
	options->width = image->width = next_number(&text);
	options->height = next_number(&text);
	options->formats[0].depth = (int) g_bit_storage(next_number(&text));
	options->sample = netpbm_sample;
	options->sample_data = image;
	image->samples = (const uint8_t *) text + 1;
	image->sample_bytes = options->formats[0].depth > 8 ? 2 : 1;

	size_t size = image->width * options->height * image->n_components * image->sample_bytes;
	return size > 0 && (size_t) (text + 1 - image->contents) + size <= length;
}

static bool
write_image(const EncoderOptions *options, int repeat, const char *path)
{
	if (!repeat) {
		g_autoptr(Encoded) encoded = encoder_encode(options);

		return g_file_set_contents(path, (char *) encoded->data, (gssize) encoded->length, NULL);
	}

	FILE *file = fopen(path, "wb");
	if (!file)
		return false;
	bool written = encoder_write_repeated(options, repeat, file);
	return fclose(file) == 0 && written;
}

static EncoderOptions options = { .n_components = 3,
	.style = { .levels = 5, .progression = ENCODER_RPCL } };
static char *from;
static int tile, repeat, random_seed;
static gboolean pointers;

#define ENTRY(name, type, place, help) \
	{ \
		name, 0, 0, G_OPTION_ARG_##type, place, help, NULL \
	}

static const GOptionEntry entries[] = {
	ENTRY("from", FILENAME, &from, "A binary PPM or PGM, instead of the test picture"),
	ENTRY("repeat", INT, &repeat, "No picture: repeat one block of noise of this many bits"),
	ENTRY("random", INT, &random_seed, "Draw all other options from this seed, above 0"),
	ENTRY("width", INT64, &options.width, "Width"),
	ENTRY("height", INT64, &options.height, "Height"),
	ENTRY("components", INT, &options.n_components, "Components (3)"),
	ENTRY("depth", INT, &options.formats[0].depth, "Bits a sample (8)"),
	ENTRY("tile", INT, &tile, "Tile size (untiled)"),
	ENTRY("tile-parts", INT, &options.layout.tile_parts, "Tile-parts a tile (1)"),
	ENTRY("levels", INT, &options.style.levels, "Wavelet levels (5)"),
	ENTRY("block-width", INT, &options.style.block_width_log2, "Log2 of the block width (6)"),
	ENTRY("block-height", INT, &options.style.block_height_log2, "Log2 of the block height (6)"),
	ENTRY("precinct", INT, &options.style.precinct_width_log2, "Log2 of the precinct size (none)"),
	ENTRY("step", INT, &options.style.step_log2, "Lossy, with a step of 2^-N of the range"),
	ENTRY("passes", INT, &options.blocks.passes, "Passes a block, 1 to 3 (1)"),
	ENTRY("layers", INT, &options.style.layers, "Layers (1)"),
	ENTRY("pointers", NONE, &pointers, "Write TLM and PLT"),
	{ 0 },
};

static int
fail(const char *what, const char *detail)
{
	g_printerr("encode: %s %s\n", what, detail);
	return EXIT_FAILURE;
}

int
main(int argc, char **argv)
{
	static Netpbm image;
	g_autoptr(GOptionContext) context = g_option_context_new("OUTPUT.{jph,j2c}");

	g_option_context_add_main_entries(context, entries, NULL);
	if (!g_option_context_parse(context, &argc, &argv, NULL) || argc != 2)
		return fail("bad arguments:", "see --help");
	if (from && !read_netpbm(from, &image, &options))
		return fail("cannot read a binary PPM or PGM from", from);

	options.transform = options.n_components >= 3;
	options.tile_width = options.tile_height = tile;
	options.style.precinct_height_log2 = options.style.precinct_width_log2;
	options.style.irreversible = options.style.step_log2 > 0;
	options.layout.tlm = options.layout.plt = pointers;
	if (random_seed)
		options = encoder_random_options(random_seed, true);
	options.layout.brand = g_str_has_suffix(argv[1], ".jph") ? "jph " : NULL;

	return write_image(&options, repeat, argv[1]) ? EXIT_SUCCESS : fail("cannot write", argv[1]);
}
