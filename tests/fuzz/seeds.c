/* Writes the fuzzer's first inputs: seeds FOLDER. */
#include <stdlib.h>

#include "tests/encoder/encoder.h"

#define N_SEEDS 300
#define MAX_BYTES 4096

int
main(int argc, char **argv)
{
	static const char *const brands[] = { NULL, NULL, "jph ", "jp2 " };

	for (uint32_t seed = 0, n_written = 0; argc == 2 && n_written < N_SEEDS; seed++) {
		EncoderOptions options = encoder_random_options(seed, true);
		options.layout.brand = brands[seed % G_N_ELEMENTS(brands)];

		g_autoptr(Encoded) encoded = encoder_encode(&options);
		g_autofree char *path = g_strdup_printf("%s/seed-%u", argv[1], seed);
		if (encoded->length > MAX_BYTES)
			continue;
		if (seed % 3)
			encoded->data[encoded->length - 1] = seed; /* The target's choices */
		if (!g_file_set_contents_full(
				path, (char *) encoded->data, (gssize) encoded->length, 0, 0644, NULL))
			return EXIT_FAILURE;
		n_written++;
	}
	return argc == 2 ? EXIT_SUCCESS : EXIT_FAILURE;
}
