#include "kernels/cpu/classic.h"

#include <string.h>

#include "kernels/arithmetic.h"
#include "kernels/cpu/classic_mq.h"

/* A sample's flags. The low bits count its significant neighbours in each direction. */
enum {
	ONE_HORIZONTAL = 1 << 0,
	ONE_VERTICAL = 1 << 2,
	ONE_DIAGONAL = 1 << 4,
	NEIGHBOURS = 0x7F,
	SIGNIFICANT = 1 << 8,
	NEGATIVE = 1 << 9,
	VISITED = 1 << 10, /* By this plane's significance pass */
	REFINED = 1 << 11,
};

/* The contexts of Tables D.1 to D.4, numbered as there. */
enum {
	CONTEXT_SIGN = 9,
	CONTEXT_REFINE = 14,
	CONTEXT_RUN = 17,
	CONTEXT_UNIFORM,
	N_CONTEXTS,
};

typedef enum {
	PASS_SIGNIFICANCE,
	PASS_REFINEMENT,
	PASS_CLEANUP,
} PassType;

#define STRIPE 4
#define FIRST_BYPASSED_PASS 10

/* The flags have a border of one sample, which is largest around a block of 1024 by 4. */
#define MAX_FLAGS ((1024 + 2) * (4 + 2))

#define ALWAYS_INLINE static inline __attribute__((always_inline))

typedef struct {
	int width, height, stride, style;
	int plane;
	int64_t *magnitudes;
	MqContext contexts[N_CONTEXTS];
	uint8_t significance_contexts[NEIGHBOURS + 1];
	uint16_t flags[MAX_FLAGS];
} Decoder;

/* Table D.1, for a subband that is low-pass along at least one axis. */
static int
directional_context(int along, int across, int diagonal)
{
	if (along == 2)
		return 8;
	if (along == 1)
		return across ? 7 : 5 + (diagonal > 0);
	if (across)
		return 2 + across;
	return diagonal > 2 ? 2 : diagonal;
}

static int
diagonal_context(int straight, int diagonal)
{
	if (diagonal > 2)
		return 8;
	if (diagonal == 2)
		return 6 + (straight > 0);
	return 3 * diagonal + (straight > 2 ? 2 : straight);
}

static void
choose_significance_contexts(Decoder *decoder, int orientation)
{
	for (int counts = 0; counts <= NEIGHBOURS; counts++) {
		int h = counts & 3;
		int v = counts / ONE_VERTICAL & 3;
		int d = counts / ONE_DIAGONAL;
		uint8_t *context = &decoder->significance_contexts[counts];

		if (orientation == HTJ2K_HH)
			*context = diagonal_context(h + v, d);
		else if (orientation == HTJ2K_HL)
			*context = directional_context(v, h, d);
		else
			*context = directional_context(h, v, d);
	}
}

/* Table D.7. */
static void
reset_contexts(Decoder *decoder)
{
	memset(decoder->contexts, 0, sizeof(decoder->contexts));
	decoder->contexts[0].state = 4;
	decoder->contexts[CONTEXT_RUN].state = 3;
	decoder->contexts[CONTEXT_UNIFORM].state = 46;
}

ALWAYS_INLINE uint16_t *
flags_at(Decoder *decoder, int x, int y)
{
	return &decoder->flags[(y + 1) * decoder->stride + x + 1];
}

ALWAYS_INLINE unsigned
decide(Decoder *decoder, MqReader *reader, bool raw, int context)
{
	return raw ? mq_decode_raw(reader) : mq_decode(reader, &decoder->contexts[context]);
}

/* Table D.2: the sign of the sum of two neighbours' signs. */
ALWAYS_INLINE int
sign_contribution(int one, int other)
{
	int sum =
		((one & SIGNIFICANT) - (one & NEGATIVE)) + ((other & SIGNIFICANT) - (other & NEGATIVE));

	return (sum > 0) - (sum < 0);
}

ALWAYS_INLINE void
count_in_row(uint16_t *middle)
{
	middle[-1] += ONE_DIAGONAL;
	middle[0] += ONE_VERTICAL;
	middle[1] += ONE_DIAGONAL;
}

/* Reads the sign of a sample that has just become significant, and tells its neighbours. */
ALWAYS_INLINE void
become_significant(Decoder *decoder, MqReader *reader, bool raw, int x, int y)
{
	uint16_t *flags = flags_at(decoder, x, y);
	int stride = decoder->stride;
	bool causal = decoder->style & HTJ2K_STYLE_CAUSAL;
	int below = causal && y % STRIPE == STRIPE - 1 ? 0 : flags[stride];

	/* Table D.3 is symmetric about zero, where the prediction flips. */
	int lean =
		3 * sign_contribution(flags[-1], flags[1]) + sign_contribution(flags[-stride], below);
	unsigned negative = decide(decoder, reader, raw, CONTEXT_SIGN + (lean < 0 ? -lean : lean));
	negative ^= !raw && lean < 0;

	*flags |= SIGNIFICANT | negative * NEGATIVE;
	flags[-1] += ONE_HORIZONTAL;
	flags[1] += ONE_HORIZONTAL;
	count_in_row(flags + stride);
	if (!causal || y % STRIPE != 0)
		count_in_row(flags - stride);
	decoder->magnitudes[y * decoder->width + x] = HTJ2K_HALF_STEPS((int64_t) 1, decoder->plane);
}

ALWAYS_INLINE bool
decide_significance(Decoder *decoder, MqReader *reader, bool raw, int flags)
{
	return decide(decoder, reader, raw, decoder->significance_contexts[flags & NEIGHBOURS]);
}

/* D.3.1. */
ALWAYS_INLINE void
significance_column(Decoder *decoder, MqReader *reader, bool raw, int x, int top, int bottom)
{
	for (int y = top; y < bottom; y++) {
		uint16_t *flags = flags_at(decoder, x, y);

		if (*flags & SIGNIFICANT || !(*flags & NEIGHBOURS))
			continue;
		*flags |= VISITED;
		if (decide_significance(decoder, reader, raw, *flags))
			become_significant(decoder, reader, raw, x, y);
	}
}

/* D.3.3. The new bit moves the magnitude to the middle of one half of its interval. */
ALWAYS_INLINE void
refinement_column(Decoder *decoder, MqReader *reader, bool raw, int x, int top, int bottom)
{
	int64_t move = (int64_t) 1 << decoder->plane;

	for (int y = top; y < bottom; y++) {
		uint16_t *flags = flags_at(decoder, x, y);

		if ((*flags & (SIGNIFICANT | VISITED)) != SIGNIFICANT)
			continue;
		int context = CONTEXT_REFINE + (*flags & REFINED ? 2 : (*flags & NEIGHBOURS) != 0);
		decoder->magnitudes[y * decoder->width + x] +=
			decide(decoder, reader, raw, context) ? move : -move;
		*flags |= REFINED;
	}
}

ALWAYS_INLINE unsigned
decide_uniform(Decoder *decoder, MqReader *reader, int n_bits)
{
	unsigned value = 0;

	for (int i = 0; i < n_bits; i++)
		value = value << 1 | decide(decoder, reader, false, CONTEXT_UNIFORM);
	return value;
}

/* D.3.4. */
ALWAYS_INLINE void
cleanup_column(Decoder *decoder, MqReader *reader, int x, int top, int bottom)
{
	int y = top;
	int any = 0;

	for (int row = top; row < bottom; row++)
		any |= *flags_at(decoder, x, row);
	if (!any && bottom - top == STRIPE) {
		if (!decide(decoder, reader, false, CONTEXT_RUN))
			return;
		y += (int) decide_uniform(decoder, reader, 2);
		become_significant(decoder, reader, false, x, y++);
	}

	for (; y < bottom; y++) {
		uint16_t *flags = flags_at(decoder, x, y);

		if (!(*flags & (SIGNIFICANT | VISITED)) &&
			decide_significance(decoder, reader, false, *flags))
			become_significant(decoder, reader, false, x, y);
		*flags &= ~VISITED;
	}
}

/* Inlined for each constant `type` and `raw`, with the reader in registers. */
ALWAYS_INLINE void
scan(Decoder *decoder, MqReader *shared_reader, PassType type, bool raw)
{
	MqReader reader = *shared_reader;

	for (int top = 0; top < decoder->height; top += STRIPE) {
		int bottom = top + STRIPE < decoder->height ? top + STRIPE : decoder->height;

		for (int x = 0; x < decoder->width; x++)
			if (type == PASS_SIGNIFICANCE)
				significance_column(decoder, &reader, raw, x, top, bottom);
			else if (type == PASS_REFINEMENT)
				refinement_column(decoder, &reader, raw, x, top, bottom);
			else
				cleanup_column(decoder, &reader, x, top, bottom);
	}
	*shared_reader = reader;
}

/* Pass 0 is a cleanup pass. */
static PassType
pass_type(unsigned pass)
{
	return (pass + 2) % 3;
}

static bool
is_raw(int style, unsigned pass)
{
	return style & HTJ2K_STYLE_BYPASS && pass >= FIRST_BYPASSED_PASS &&
		pass_type(pass) != PASS_CLEANUP;
}

/* Tables D.8 and D.9. */
static bool
starts_segment(int style, unsigned pass)
{
	return style & HTJ2K_STYLE_TERMINATE_ALL || is_raw(style, pass) != is_raw(style, pass - 1);
}

/* False if the pass ends in a wrong segmentation symbol (D.5). */
static bool
decode_pass(Decoder *decoder, MqReader *reader, unsigned pass)
{
	bool raw = is_raw(decoder->style, pass);

	if (decoder->style & HTJ2K_STYLE_RESET)
		reset_contexts(decoder);

	if (pass_type(pass) == PASS_CLEANUP) {
		scan(decoder, reader, PASS_CLEANUP, false);
		decoder->plane--;
		return !(decoder->style & HTJ2K_STYLE_SEGMENTATION) ||
			decide_uniform(decoder, reader, 4) == 0xA;
	}

	if (pass_type(pass) == PASS_SIGNIFICANCE && raw)
		scan(decoder, reader, PASS_SIGNIFICANCE, true);
	else if (pass_type(pass) == PASS_SIGNIFICANCE)
		scan(decoder, reader, PASS_SIGNIFICANCE, false);
	else if (raw)
		scan(decoder, reader, PASS_REFINEMENT, true);
	else
		scan(decoder, reader, PASS_REFINEMENT, false);
	return true;
}

static bool
decode_segments(
	Decoder *decoder, const Htj2kBlock *block, const Htj2kPiece *pieces, const uint8_t *bytes)
{
	unsigned pass = 0;

	for (unsigned i = 0; i < block->n_pieces;) {
		unsigned end = pass;
		size_t length = 0;

		do {
			end += pieces[i].passes;
			length += pieces[i].length;
			i++;
		} while (i < block->n_pieces && (end == pass || !starts_segment(decoder->style, end)));

		MqReader reader =
			is_raw(decoder->style, pass) ? mq_open_raw(bytes, length) : mq_open(bytes, length);
		for (; pass < end && pass < block->passes; pass++)
			if (!decode_pass(decoder, &reader, pass))
				return false;
		bytes += length;
	}
	return true;
}

static void
apply_signs(Decoder *decoder, int roi_shift)
{
	int64_t *value = decoder->magnitudes;

	for (int y = 0; y < decoder->height; y++)
		for (int x = 0; x < decoder->width; x++, value++) {
			if (roi_shift)
				*value = (int64_t) htj2k_undo_roi((uint64_t) *value, roi_shift);
			*value = *flags_at(decoder, x, y) & NEGATIVE ? -*value : *value;
		}
}

Htj2kStatus
htj2k_classic_decode(
	const Htj2kPlan *plan, const Htj2kBlock *block, const uint8_t *bytes, int64_t *half_steps)
{
	const Htj2kBand *band = &plan->bands[block->band];
	size_t output_bytes = sizeof(*half_steps) * block->width * block->height;
	Decoder decoder;

	decoder.width = block->width;
	decoder.height = block->height;
	decoder.stride = block->width + 2;
	decoder.style = band->style;
	decoder.plane = band->planes - 1 - block->skipped;
	decoder.magnitudes = half_steps;
	memset(decoder.flags, 0, sizeof(*decoder.flags) * decoder.stride * (block->height + 2));
	memset(half_steps, 0, output_bytes);
	choose_significance_contexts(&decoder, band->orientation);
	reset_contexts(&decoder);

	if (!decode_segments(&decoder, block, plan->pieces + block->offset, bytes)) {
		memset(half_steps, 0, output_bytes);
		return HTJ2K_STATUS_SEGMENTATION;
	}
	apply_signs(&decoder, band->roi_shift);
	return HTJ2K_STATUS_OK;
}
