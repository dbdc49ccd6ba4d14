/* The SigProp and MagRef passes, as the standard words them. */
#include <glib.h>

#include "kernels/cpu/plain.h"
#include "kernels/cpu/plain_bits.h"

typedef struct {
	int width, height;
	bool causal;
	int64_t *values;
	bool *refined;
} Samples;

static bool
has_significant_neighbour(const Samples *samples, int x, int y)
{
	int last_row = samples->causal && y % 4 == 3 ? y : MIN(y + 1, samples->height - 1);

	for (int j = MAX(y - 1, 0); j <= last_row; j++)
		for (int i = MAX(x - 1, 0); i <= MIN(x + 1, samples->width - 1); i++)
			if (samples->values[j * samples->width + i] != 0)
				return true;
	return false;
}

static void
propagate_in_group(const Samples *samples, Htj2kBitReader *reader, int x0, int y0)
{
	int found[16];
	int n_found = 0;

	for (int x = x0; x < MIN(x0 + 4, samples->width); x++)
		for (int y = y0; y < MIN(y0 + 4, samples->height); y++) {
			int at = y * samples->width + x;

			if (samples->values[at] == 0 && has_significant_neighbour(samples, x, y)) {
				samples->refined[at] = true;
				samples->values[at] = htj2k_bits_read(reader, 1);
				if (samples->values[at])
					found[n_found++] = at;
			}
		}
	for (int i = 0; i < n_found; i++)
		if (htj2k_bits_read(reader, 1))
			samples->values[found[i]] = -1;
}

static void
refine_stripe(const Samples *samples, Htj2kBitReader *reader, int y0)
{
	for (int x = 0; x < samples->width; x++)
		for (int y = y0; y < MIN(y0 + 4, samples->height); y++) {
			int at = y * samples->width + x;
			int64_t mu = samples->values[at];

			if (mu != 0 && !samples->refined[at]) {
				int64_t bit = htj2k_bits_read(reader, 1);

				samples->values[at] = 2 * mu + htj2k_negate_if(mu < 0, bit);
				samples->refined[at] = true;
			}
		}
}

void
htj2k_plain_refine(const Htj2kBlockJob *job, int64_t *values, bool *refined)
{
	const Htj2kBlock *block = job->block;
	Samples samples = { block->width, block->height, job->band->style & HTJ2K_STYLE_CAUSAL, values,
		refined };
	Htj2kBitReader sigprop = { .bytes = job->bytes + block->cleanup_length,
		.length = (int) block->length - block->cleanup_length };
	Htj2kBitReader magref = {
		.bytes = sigprop.bytes, .length = sigprop.length, .backward = true, .previous = 0xff
	};

	for (int y = 0; y < block->height; y += 4)
		for (int x = 0; x < block->width; x += 4)
			propagate_in_group(&samples, &sigprop, x, y);
	for (int y = 0; y < block->height && block->passes == 3; y += 4)
		refine_stripe(&samples, &magref, y);
}
