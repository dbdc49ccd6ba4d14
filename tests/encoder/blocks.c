/* One code block: its quantisation, its passes and their layers, and what they decode to. */
#include "tests/encoder/internal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_PASSES (3 * 64)

/* A packet can add 164 passes at most. */
#define MAX_PLACEHOLDERS 50

typedef struct {
	Encoder *encoder;
	const EncoderStyle *style;
	Quantiser quantiser;
	int layers;

	BlockSamples samples;
	int top_plane; /* The highest with a bit set, or -1 */
	uint8_t unknown[4096]; /* How many low planes of each sample are not coded */

	int plane; /* Of the last HT cleanup pass */
	bool refined[4096];

	GByteArray *bytes;
	int n_passes;
	Pass passes[MAX_PASSES];
} Coder;

/* The counts of one block. */
typedef struct {
	int placeholders, superseded, passes, empty;
	bool hollow; /* The refinement passes are signalled, but have no bytes */
} Sets;

static int
up_to(const Coder *coder, int least, int most)
{
	most = MAX(least, most);
	return coder->encoder->options.blocks.varied ? draw(coder->encoder->random, least, most) : most;
}

static bool
now_and_then(const Coder *coder)
{
	return up_to(coder, 0, 7) == 0;
}

static bool
is_lossless(const Coder *coder)
{
	return !coder->style->irreversible && coder->encoder->options.blocks.dropped_planes == 0;
}

/* Ends a pass whose bytes began at `start`. */
static void
add_pass(Coder *coder, guint start, bool ends_segment)
{
	coder->passes[coder->n_passes++] =
		(Pass){ .length = coder->bytes->len - start, .ends_segment = ends_segment };
}

/* Signals `n_passes` passes, of which the first `n_coded` have bytes. */
static void
add_set(Coder *coder, int plane, int n_passes, int n_coded)
{
	memset(coder->refined, 0, (size_t) coder->samples.width * coder->samples.height);
	for (int pass = 0; pass < n_passes; pass++) {
		guint start = coder->bytes->len;

		if (pass < n_coded && pass == 0)
			ht_cleanup(&coder->samples, plane, coder->bytes);
		else if (pass < n_coded && pass == 1)
			ht_sigprop(&coder->samples, plane, n_passes == 2, coder->refined, coder->bytes);
		else if (pass < n_coded)
			ht_magref(&coder->samples, plane, coder->refined, coder->bytes);
		add_pass(coder, start, pass != 1);
	}
}

static bool
refinement_is_exact(Coder *coder, int n_passes)
{
	add_set(coder, 1, n_passes, n_passes);
	coder->n_passes = 0;
	g_byte_array_set_size(coder->bytes, 0);

	for (int i = 0; i < coder->samples.width * coder->samples.height; i++)
		if (coder->samples.values[i] && !coder->refined[i])
			return false;
	return true;
}

/* Also chooses the plane of the last cleanup pass. */
static Sets
choose_sets(Coder *coder)
{
	const EncoderBlocks *wanted = &coder->encoder->options.blocks;
	int top = coder->quantiser.planes - 1;
	Sets sets = { .passes = up_to(coder, 1, wanted->passes) };

	coder->plane = up_to(coder, 0, wanted->dropped_planes) + (sets.passes > 1);
	coder->plane = MIN(coder->plane, top);
	if (coder->plane == 0 || (is_lossless(coder) && !refinement_is_exact(coder, sets.passes))) {
		sets.passes = 1;
		coder->plane = 0;
	}

	int room = top - coder->plane;
	if (coder->layers > 1) {
		sets.superseded = up_to(coder, 0, MIN(wanted->superseded_sets, room));
		sets.empty = up_to(coder, 0, MIN(wanted->empty_sets, coder->plane));
	}
	sets.empty = sets.passes == 2 ? 0 : sets.empty;
	room = MIN(room - sets.superseded, MAX_PLACEHOLDERS);
	sets.placeholders = up_to(coder, 0, MIN(wanted->placeholders, room));
	sets.hollow = sets.passes == 1 && coder->plane > 0 && (sets.empty || now_and_then(coder));
	return sets;
}

static int
compare_ints(const void *a, const void *b)
{
	return *(const int *) a - *(const int *) b;
}

/* Gives passes `first` up to `end` rising layers from `low` to `high`. */
static void
spread(Coder *coder, int first, int end, int low, int high)
{
	int layers[MAX_PASSES];

	for (int i = first; i < end; i++)
		layers[i] = draw(coder->encoder->random, low, high);
	qsort(layers + first, end - first, sizeof(int), compare_ints);
	for (int i = first; i < end; i++)
		coder->passes[i].layer = layers[i];
}

/* Returns the number of zero bit-planes. */
static int
code_ht(Coder *coder)
{
	Sets sets = choose_sets(coder);

	for (int i = 0; i < 3 * sets.placeholders; i++)
		add_pass(coder, 0, false);
	for (int i = sets.superseded; i > 0; i--)
		add_set(coder, coder->plane + i, 3, i < sets.superseded && now_and_then(coder) ? 0 : 3);
	add_set(coder, coder->plane, sets.hollow ? 3 : sets.passes, sets.passes);
	for (int i = 0; i < 3 * sets.empty - 2; i++)
		add_pass(coder, coder->bytes->len, i % 3 != 1);

	/* The packet with the first bytes gives them to its last cleanup pass: no other may follow. */
	int second_set = MIN(3 * sets.placeholders + 3, coder->n_passes);
	int last = coder->layers - 1;
	g_assert_true(second_set > 0);
	spread(coder, 0, second_set, 0, second_set < coder->n_passes ? last - 1 : last);
	spread(coder, second_set, coder->n_passes, coder->passes[second_set - 1].layer + 1, last);

	for (int i = 0; i < coder->samples.width * coder->samples.height; i++)
		coder->unknown[i] = coder->plane - coder->refined[i];
	return coder->quantiser.planes - 1 - coder->plane - sets.superseded - sets.placeholders;
}

static int
code_classic(Coder *coder)
{
	int top = MAX(coder->top_plane, 0);
	int dropped = up_to(coder, 0, 3 * coder->encoder->options.blocks.dropped_planes);

	coder->n_passes = MAX(3 * top + 1 - dropped, 1);
	classic_passes(&coder->samples, top, coder->style->modes, coder->n_passes, coder->passes,
		coder->unknown, coder->bytes);
	spread(coder, 0, coder->n_passes, 0, coder->layers - 1);
	return coder->quantiser.planes - 1 - top;
}

static void *
keep(Encoder *encoder, void *allocation)
{
	g_ptr_array_add(encoder->allocations, allocation);
	return allocation;
}

static const CodedBlock *
code_samples(Coder *coder)
{
	coder->bytes = g_byte_array_new();
	coder->n_passes = 0;

	bool is_mixed = coder->style->coder == ENCODER_MIXED;
	bool is_ht =
		is_mixed ? g_rand_boolean(coder->encoder->random) : coder->style->coder == ENCODER_HT;
	int zero_planes = is_ht ? code_ht(coder) : code_classic(coder);
	const uint8_t *bytes = keep(coder->encoder, g_byte_array_free(coder->bytes, FALSE));
	CodedBlock *block =
		keep(coder->encoder, g_malloc(sizeof(CodedBlock) + sizeof(Pass) * coder->n_passes));

	*block = (CodedBlock){ zero_planes, .n_passes = coder->n_passes };

	/* Among mixed blocks, an HT one is known by a length field wider than it needs. */
	block->least_lblock = is_mixed && is_ht ? 4 : 3;
	block->spare_length_bits = is_mixed ? is_ht : 3 * now_and_then(coder);

	for (int i = 0; i < block->n_passes; i++) {
		block->passes[i] = coder->passes[i];
		block->passes[i].bytes = bytes;
		bytes += block->passes[i].length;
	}
	return block;
}

/* The region of interest is a pattern, and whatever is too large for the background. */
static void
quantise(Coder *coder, const Plane *band, Box box)
{
	int roi_shift = coder->style->roi_shift;
	int64_t *index = coder->samples.values;
	uint64_t all = 0;

	FOR_BOX (box, x, y) {
		double value = *plane_at(band, x, y);
		int64_t magnitude = (int64_t) (fabs(value) / coder->quantiser.step);

		if (magnitude >> roi_shift || (x / 3 + y / 2) % 3 == 0)
			magnitude <<= roi_shift;
		g_assert_cmpint(bit_length(magnitude), <=, coder->quantiser.planes);
		*index++ = value < 0 ? -magnitude : magnitude;
		all |= magnitude;
	}
	coder->top_plane = bit_length(all) - 1;
}

static double
dequantise(const Coder *coder, int i)
{
	int64_t index = coder->samples.values[i];
	int roi_shift = coder->style->roi_shift;
	int unknown = coder->unknown[i];
	int64_t magnitude = llabs(index) >> unknown << unknown;

	if (magnitude == 0)
		return 0;
	if (magnitude >> roi_shift) {
		magnitude >>= roi_shift;
		unknown = MAX(unknown - roi_shift, 0);
	}

	double middle = (double) magnitude + ldexp(0.5, unknown);
	return copysign(coder->style->irreversible ? middle * coder->quantiser.step : floor(middle),
		(double) index);
}

static const CodedBlock *
code_picture(Coder *coder, const Plane *band, Box box)
{
	const EncoderBlocks *wanted = &coder->encoder->options.blocks;
	int lowest = is_lossless(coder) ? 0 : wanted->dropped_planes + (wanted->passes > 1);

	quantise(coder, band, box);
	bool is_coded = coder->top_plane >= lowest || now_and_then(coder);
	const CodedBlock *block = is_coded ? code_samples(coder) : NULL;
	int i = 0;

	FOR_BOX (box, x, y)
		*plane_at(band, x, y) = is_coded ? dequantise(coder, i++) : 0;
	return block;
}

static const CodedBlock *
code_repeated(Coder *coder)
{
	Encoder *encoder = coder->encoder;
	BlockSamples *samples = &coder->samples;
	int planes = coder->quantiser.planes;
	int shape = samples->orientation * 2048 + samples->width;
	void *key = GINT_TO_POINTER((shape * 2048 + samples->height) * 64 + planes);
	const CodedBlock *block = g_hash_table_lookup(encoder->repeated_blocks, key);

	if (!block) {
		int largest = (1 << MIN(encoder->repeated_bits, planes)) - 1;

		for (int i = 0; i < samples->width * samples->height; i++)
			samples->values[i] = draw(encoder->random, -largest, largest);
		coder->top_plane = bit_length(largest) - 1;
		block = code_samples(coder);
		g_hash_table_insert(encoder->repeated_blocks, key, (void *) block);
	}
	return block;
}

const CodedBlock *
block_code(Encoder *encoder, Tile *tile, int component, int band, Box box)
{
	const TileComponent *source = &tile->components[component];
	Coder coder;

	coder.encoder = encoder;
	coder.style = source->style;
	coder.quantiser = style_quantiser(&encoder->options, source->style, component, band);
	coder.layers = style_of(&encoder->options, tile->index, ENCODER_ALL)->layers;
	coder.samples.width = (int) (box.x1 - box.x0);
	coder.samples.height = (int) (box.y1 - box.y0);
	coder.samples.orientation = band_orientation(band);
	coder.samples.causal = source->style->causal;

	if (encoder->repeated_bits)
		return code_repeated(&coder);
	return code_picture(&coder, &source->bands[band], box);
}
