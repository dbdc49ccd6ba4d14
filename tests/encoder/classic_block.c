/* The Part 1 coding passes and the MQ encoder (T.800 Annexes C and D), a sample at a time. */
#include "tests/encoder/internal.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/cpu/classic_mq.h"

#define RUN_CONTEXT 17
#define UNIFORM_CONTEXT 18

typedef struct {
	const BlockSamples *block;
	uint8_t *unknown;
	int plane;
	bool significant[4096], refined[4096];

	MqContext contexts[UNIFORM_CONTEXT + 1];
	GByteArray *out;
	guint start; /* Of the segment */
	bool raw;
	uint32_t a, c;
	int count;
} Classic;

static bool
follows_ff(const Classic *classic)
{
	return classic->out->len > classic->start && classic->out->data[classic->out->len - 1] == 0xFF;
}

/* Figure C.9. */
static void
byte_out(Classic *classic)
{
	if (!follows_ff(classic) && classic->c >> 27) {
		classic->out->data[classic->out->len - 1]++;
		classic->c &= (1 << 27) - 1;
	}

	classic->count = follows_ff(classic) ? 7 : 8;
	put(classic->out, classic->c >> (27 - classic->count), 1);
	classic->c &= (1 << (27 - classic->count)) - 1;
}

static void
put_raw(Classic *classic, bool bit)
{
	classic->c = classic->c << 1 | bit;
	if (--classic->count == 0) {
		put(classic->out, classic->c, 1);
		classic->c = 0;
		classic->count = follows_ff(classic) ? 7 : 8;
	}
}

/* Figures C.6 to C.8. */
static void
put_decision(Classic *classic, int index, bool decision)
{
	MqContext *context = &classic->contexts[index];
	MqState state = mq_states[context->state];
	bool is_mps = decision == context->mps;

	if (classic->raw) {
		put_raw(classic, decision);
		return;
	}

	classic->a -= state.qe;
	if (is_mps == (classic->a >= state.qe))
		classic->c += state.qe;
	else
		classic->a = state.qe;
	if (classic->a & 0x8000)
		return;

	context->state = is_mps ? state.next_mps : state.next_lps;
	context->mps ^= !is_mps && state.switches;
	while (!(classic->a & 0x8000)) {
		classic->a <<= 1;
		classic->c <<= 1;
		if (--classic->count == 0)
			byte_out(classic);
	}
}

static void
begin_segment(Classic *classic, bool raw)
{
	classic->start = classic->out->len;
	classic->raw = raw;
	classic->a = 0x8000;
	classic->c = 0;
	classic->count = raw ? 8 : 12;
}

/* Figure C.11. A last FF is left out, since a decoder supplies it. */
static void
end_segment(Classic *classic)
{
	if (classic->raw)
		while (classic->count < 8)
			put_raw(classic, 0);
	else {
		uint32_t ones = classic->c | 0xFFFF;

		classic->c = ones < classic->c + classic->a ? ones : ones - 0x8000;
		for (int i = 0; i < 2; i++) {
			classic->c <<= classic->count;
			byte_out(classic);
		}
	}
	if (!classic->raw && follows_ff(classic))
		g_byte_array_set_size(classic->out, classic->out->len - 1);
}

/* The sign of a significant neighbour of (x, y), or else 0. */
static int
neighbour(const Classic *classic, int x, int y, int dx, int dy)
{
	const BlockSamples *block = classic->block;
	int i = (y + dy) * block->width + x + dx;

	if (x + dx < 0 || x + dx >= block->width || y + dy < 0 || y + dy >= block->height ||
		(block->causal && dy > 0 && y % 4 == 3) || !classic->significant[i])
		return 0;
	return block->values[i] < 0 ? -1 : 1;
}

static int
opposite_pair(const Classic *classic, int x, int y, int dx, int dy)
{
	return abs(neighbour(classic, x, y, dx, dy)) + abs(neighbour(classic, x, y, -dx, -dy));
}

/* Table D.1. It is 0 only if no neighbour is significant. */
static int
significance_context(const Classic *classic, int x, int y)
{
	static const uint8_t by_h_v_d[3][3][3] = { { { 0, 1, 2 }, { 3, 3, 3 }, { 4, 4, 4 } },
		{ { 5, 6, 6 }, { 7, 7, 7 }, { 7, 7, 7 } }, { { 8, 8, 8 }, { 8, 8, 8 }, { 8, 8, 8 } } };
	static const uint8_t by_d_hv[4][3] = { { 0, 1, 2 }, { 3, 4, 5 }, { 6, 7, 7 }, { 8, 8, 8 } };
	int h = opposite_pair(classic, x, y, 1, 0);
	int v = opposite_pair(classic, x, y, 0, 1);
	int d = opposite_pair(classic, x, y, 1, 1) + opposite_pair(classic, x, y, 1, -1);

	if (classic->block->orientation == 3)
		return by_d_hv[MIN(d, 3)][MIN(h + v, 2)];
	return classic->block->orientation == 1 ? by_h_v_d[v][h][MIN(d, 2)] : by_h_v_d[h][v][MIN(d, 2)];
}

/* Tables D.2 and D.3. */
static void
put_sign(Classic *classic, int x, int y)
{
	static const uint8_t contexts[3][3] = { { 13, 12, 11 }, { 10, 9, 10 }, { 11, 12, 13 } };
	int i = y * classic->block->width + x;
	int h = neighbour(classic, x, y, -1, 0) + neighbour(classic, x, y, 1, 0);
	int v = neighbour(classic, x, y, 0, -1) + neighbour(classic, x, y, 0, 1);
	bool flipped = !classic->raw && (h < 0 || (h == 0 && v < 0));

	put_decision(classic, contexts[CLAMP(h, -1, 1) + 1][CLAMP(v, -1, 1) + 1],
		(classic->block->values[i] < 0) != flipped);
	classic->significant[i] = true;
}

/* Also notes that the sample is known down to this plane. */
static bool
take_bit(Classic *classic, int x, int y)
{
	int i = y * classic->block->width + x;

	classic->unknown[i] = classic->plane;
	return llabs(classic->block->values[i]) >> classic->plane & 1;
}

static void
put_sample(Classic *classic, int pass_type, int x, int y)
{
	int i = y * classic->block->width + x;
	int context = significance_context(classic, x, y);

	if (classic->unknown[i] == classic->plane || classic->significant[i] != (pass_type == 2) ||
		(pass_type == 1 && context == 0))
		return;

	bool bit = take_bit(classic, x, y);
	if (pass_type == 2) {
		put_decision(classic, classic->refined[i] ? 16 : 14 + (context > 0), bit);
		classic->refined[i] = true;
		return;
	}
	put_decision(classic, context, bit);
	if (bit)
		put_sign(classic, x, y);
}

/* Returns how many of a column's samples the run mode has dealt with. */
static int
put_run(Classic *classic, int x, int top)
{
	int run = 0;

	for (int y = top; y < top + 4; y++)
		if (y >= classic->block->height || classic->significant[y * classic->block->width + x] ||
			significance_context(classic, x, y))
			return 0;

	while (run < 4 && !take_bit(classic, x, top + run))
		run++;
	put_decision(classic, RUN_CONTEXT, run < 4);
	if (run < 4) {
		put_decision(classic, UNIFORM_CONTEXT, run >> 1);
		put_decision(classic, UNIFORM_CONTEXT, run & 1);
		put_sign(classic, x, top + run);
	}
	return run + 1;
}

/* Type 0 is cleanup, 1 significance propagation and 2 magnitude refinement. */
static void
put_pass(Classic *classic, int type, int modes)
{
	const BlockSamples *block = classic->block;

	for (int top = 0; top < block->height; top += 4)
		for (int x = 0; x < block->width; x++)
			for (int y = top + (type == 0 ? put_run(classic, x, top) : 0);
				 y < MIN(top + 4, block->height); y++)
				put_sample(classic, type, x, y);

	for (int i = 0; type == 0 && modes & ENCODER_SEGMENTATION && i < 4; i++)
		put_decision(classic, UNIFORM_CONTEXT, i % 2 == 0);
}

void
classic_passes(const BlockSamples *block, int top_plane, int modes, int n_passes, Pass *passes,
	uint8_t *unknown, GByteArray *out)
{
	Classic *classic = g_new0(Classic, 1);
	bool bypass = modes & ENCODER_BYPASS;
	guint given = out->len;

	classic->block = block;
	classic->unknown = unknown;
	classic->out = out;
	memset(unknown, top_plane + 1, (size_t) block->width * block->height);

	for (int i = 0; i < n_passes; i++) {
		bool ends = modes & ENCODER_TERMINATE_ALL || (bypass && i >= 9 && i % 3 != 1);

		if (i == 0 || modes & ENCODER_RESET) {
			memset(classic->contexts, 0, sizeof(classic->contexts));
			classic->contexts[0] = (MqContext){ .state = 4 };
			classic->contexts[RUN_CONTEXT] = (MqContext){ .state = 3 };
			classic->contexts[UNIFORM_CONTEXT] = (MqContext){ .state = 46 };
		}
		if (i == 0 || passes[i - 1].ends_segment)
			begin_segment(classic, bypass && i > 9 && i % 3 != 0);
		classic->plane = top_plane - (i + 2) / 3;
		put_pass(classic, i % 3, modes);
		if (ends || i == n_passes - 1)
			end_segment(classic);

		/* A pass's last byte waits for the next pass: it may yet become an FF, which ends none. */
		guint end = out->len;
		for (int held = 0;
			 !ends && i < n_passes - 1 && end > given && (held == 0 || out->data[end - 1] == 0xFF);
			 held++)
			end--;
		passes[i] = (Pass){ .length = end - given, .ends_segment = ends };
		given = end;
	}
	g_free(classic);
}
