/* Writes the fuzzer's first inputs: seeds FOLDER. */
#include <stdlib.h>

#include "tests/support/box_writer.h"

#define N_STREAMS 300
#define MAX_BYTES 4096

#define PALETTE BOX("pclr", "\0\3\3\7\3\x8B\1\2\3\4\5\6\7\1\2\3\4\5")
#define THROUGH_PALETTE BOX("cmap", "\0\0\1\0\0\0\1\1\0\0\1\2")
#define PREMULTIPLIED_BGRA BOX("cdef", "\0\4\0\0\0\0\0\3\0\1\0\0\0\2\0\2\0\0\0\1\0\3\0\2\0\0")
#define RESOLUTION BOX("res ", "\0\0\0\x12resc\0\1\0\1\0\1\0\1\3\3")

static const TestBox headers[][4] = {
	{ ENUMERATED("\x10"), PALETTE, THROUGH_PALETTE },
	{ ENUMERATED("\x10"), PREMULTIPLIED_BGRA, RESOLUTION },
	{ ENUMERATED("\x12"), PREMULTIPLIED_BGRA },
	{ ENUMERATED("\x00") },
	{ ENUMERATED("\x0D") },
	{ ENUMERATED("\x0E") },
	{ ENUMERATED("\x11"), BOX("cdef", "\0\2\0\0\0\0\0\1\0\1\0\1\0\0") },
	{ CICP("\x09", "\0"), ENUMERATED("\x12") },
	{ BOX("colr", "\2\0\0\0\0\0\x28none\4\0\0\0mntrRGB XYZ 0123456789abacsp") },
};

static const TestBox trailers[] = {
	BOX("uuid", "JpgTiffExif->JP2II*\0\x08\0\0\0\0\0\0\0\0\0"),
	BOX("Exif", "\0\0\0\0MM\0*\0\0\0\x08\0\0\0\0\0\0"),
	BOX("uuid", "\xbe\x7a\xcf\xcb\x97\xa9\x42\xe8\x9c\x71\x99\x94\x91\xe3\xaf\xac<x:xmpmeta/>"),
	BOX("xml ", "<x:xmpmeta/>"),
};

/* Every second one has boxes. */
static GByteArray *
make_input(uint32_t seed)
{
	EncoderOptions options = encoder_random_options(seed, true);

	if (seed % 2) {
		g_autoptr(Encoded) encoded = encoder_encode(&options);

		return g_byte_array_append(g_byte_array_new(), encoded->data, encoded->length);
	}

	GByteArray *file = file_new(&options, headers[seed % G_N_ELEMENTS(headers)]);
	file_add_box(file, trailers[seed / 2 % G_N_ELEMENTS(trailers)]);
	return file;
}

int
main(int argc, char **argv)
{
	for (uint32_t seed = 0, n_written = 0; argc == 2 && n_written < N_STREAMS; seed++) {
		g_autoptr(GByteArray) input = make_input(seed);
		g_autofree char *path = g_strdup_printf("%s/seed-%u", argv[1], seed);

		if (input->len > MAX_BYTES)
			continue;
		input->data[input->len - 1] = seed; /* The target's choices */
		if (!g_file_set_contents_full(path, (char *) input->data, input->len, 0, 0644, NULL))
			return EXIT_FAILURE;
		n_written++;
	}
	return argc == 2 ? EXIT_SUCCESS : EXIT_FAILURE;
}
