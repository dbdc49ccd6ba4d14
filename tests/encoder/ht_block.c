/* The three HT coding passes (T.814), a bit at a time. */
#include "tests/encoder/internal.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/cxtvlc.h"

typedef enum {
	FORWARD_LOW_FIRST, /* MagSgn and SigProp */
	FORWARD_HIGH_FIRST, /* MEL */
	BACKWARD, /* VLC and MagRef */
} BitOrder;

typedef struct {
	BitOrder order;
	GByteArray *bytes;
	uint8_t byte, previous;
	int used;
} BitWriter;

static BitWriter
writer_new(BitOrder order)
{
	return (BitWriter){ order, g_byte_array_new(), .previous = order == BACKWARD ? 0xFF : 0 };
}

static void
emit(BitWriter *writer)
{
	g_byte_array_append(writer->bytes, &writer->byte, 1);
	writer->previous = writer->byte;
	writer->byte = 0;
	writer->used = writer->order == FORWARD_HIGH_FIRST && writer->previous == 0xFF;
}

static bool
is_stuffed(const BitWriter *writer)
{
	if (writer->order == BACKWARD)
		return writer->previous > 0x8F && writer->byte == 0x7F;
	return writer->order == FORWARD_LOW_FIRST && writer->previous == 0xFF;
}

static void
put_bit(BitWriter *writer, bool bit)
{
	writer->byte |= bit << (writer->order == FORWARD_HIGH_FIRST ? 7 - writer->used : writer->used);
	if (++writer->used == 8 - is_stuffed(writer))
		emit(writer);
}

static void
put_bits(BitWriter *writer, uint64_t value, int n)
{
	for (int i = 0; i < n; i++)
		put_bit(writer, value >> (writer->order == FORWARD_HIGH_FIRST ? n - 1 - i : i) & 1);
}

/* Pads with zeros, so that no forward stream ends in FF. */
static void
pad(BitWriter *writer)
{
	if (writer->used || (writer->order != BACKWARD && writer->previous == 0xFF))
		emit(writer);
}

static void
writer_finish(BitWriter *writer, GByteArray *out)
{
	guint n = writer->bytes->len;

	for (guint i = 0; i < n; i++)
		put(out, writer->bytes->data[writer->order == BACKWARD ? n - 1 - i : i], 1);
	g_byte_array_unref(writer->bytes);
}

typedef struct {
	const BlockSamples *block;
	int plane;
	BitWriter magsgn, mel, vlc;
	int mel_state, mel_run;
} Cleanup;

/* Mu: 0 outside the block. */
static uint64_t
magnitude_at(const BlockSamples *block, int plane, int x, int y)
{
	if (x < 0 || y < 0 || x >= block->width || y >= block->height)
		return 0;
	return (uint64_t) llabs(block->values[y * block->width + x]) >> plane;
}

static int
exponent_at(const Cleanup *cleanup, int x, int y)
{
	uint64_t mu = magnitude_at(cleanup->block, cleanup->plane, x, y);

	return mu ? bit_length(2 * mu - 1) : 0;
}

static void
put_mel(Cleanup *cleanup, bool symbol)
{
	int exponent = htj2k_mel_exponent(cleanup->mel_state);

	if (symbol) {
		put_bits(&cleanup->mel, cleanup->mel_run, 1 + exponent);
		cleanup->mel_state = MAX(cleanup->mel_state - 1, 0);
		cleanup->mel_run = 0;
	}
	else if (++cleanup->mel_run == 1 << exponent) {
		put_bit(&cleanup->mel, 1);
		cleanup->mel_state = MIN(cleanup->mel_state + 1, HTJ2K_MEL_LAST_STATE);
		cleanup->mel_run = 0;
	}
}

/* By table, context, rho, and the samples whose exponent is U where u > 0. */
static const Htj2kCodeword *codewords[2][8][16][16];

static void *
index_codewords(void *unused)
{
	for (const Htj2kCodeword *word = htj2k_cxtvlc; word < htj2k_cxtvlc + HTJ2K_N_CODEWORDS; word++)
		for (int tops = 0; tops < 16; tops++) {
			const Htj2kCodeword **best = &codewords[word->table][word->context][word->rho][tops];

			if (word->u_off == (tops != 0) && (tops & word->e_k) == word->e_1 &&
				(!*best || __builtin_popcount(word->e_k) > __builtin_popcount((*best)->e_k)))
				*best = word;
		}
	return NULL;
}

static int
quad_context(const Cleanup *cleanup, int x, int y)
{
	bool left_top = exponent_at(cleanup, x - 1, y);
	bool left_bottom = exponent_at(cleanup, x - 1, y + 1);

	if (y == 0)
		return (exponent_at(cleanup, x - 2, 0) || exponent_at(cleanup, x - 2, 1)) + 2 * left_top +
			4 * left_bottom;
	return (exponent_at(cleanup, x - 1, y - 1) || exponent_at(cleanup, x, y - 1)) +
		2 * (left_top || left_bottom) +
		4 * (exponent_at(cleanup, x + 1, y - 1) || exponent_at(cleanup, x + 2, y - 1));
}

static int
predict_exponent(const Cleanup *cleanup, int x, int y, int rho)
{
	int kappa = 1;

	if (__builtin_popcount(rho) > 1)
		for (int i = -1; i <= 2; i++)
			kappa = MAX(kappa, exponent_at(cleanup, x + i, y - 1) - 1);
	return kappa;
}

/* Writes all of a quad but its u, and returns that. */
static int
put_quad(Cleanup *cleanup, int x, int y)
{
	const BlockSamples *block = cleanup->block;
	int context = quad_context(cleanup, x, y);
	int exponents[4];
	int rho = 0;
	int largest = 0;

	for (int i = 0; i < 4; i++) {
		exponents[i] = exponent_at(cleanup, x + i / 2, y + i % 2);
		rho |= (exponents[i] > 0) << i;
		largest = MAX(largest, exponents[i]);
	}
	if (context == 0)
		put_mel(cleanup, rho != 0);
	if (context == 0 && rho == 0)
		return 0;

	int kappa = predict_exponent(cleanup, x, y, rho);
	int bound = MAX(largest, kappa);
	int tops = 0;
	for (int i = 0; i < 4; i++)
		tops |= (bound > kappa && exponents[i] == bound) << i;

	const Htj2kCodeword *word = codewords[y > 0][context][rho][tops];
	put_bits(&cleanup->vlc, word->codeword, word->length);
	for (int i = 0; i < 4; i++)
		if (rho >> i & 1) {
			int64_t value = block->values[(y + i % 2) * block->width + x + i / 2];
			uint64_t mu = (uint64_t) llabs(value) >> cleanup->plane;

			put_bits(&cleanup->magsgn, 2 * (mu - 1) + (value < 0), bound - (word->e_k >> i & 1));
		}
	return bound - kappa;
}

/* A prefix, a suffix and an extension. */
typedef struct {
	int values[3], lengths[3];
} ResidualCode;

static ResidualCode
residual_code(int u)
{
	if (u <= 2)
		return (ResidualCode){ { u }, { u } };
	if (u <= 4)
		return (ResidualCode){ { 4, u - 3 }, { 3, 1 } };
	if (u <= 32)
		return (ResidualCode){ { 0, u - 5 }, { 3, 5 } };
	return (ResidualCode){ { 0, 28 + (u - 33) % 4, (u - 33) / 4 }, { 3, 5, 4 } };
}

static void
put_pair(Cleanup *cleanup, int x, int y)
{
	int u_a = put_quad(cleanup, x, y);
	int u_b = x + 2 < cleanup->block->width ? put_quad(cleanup, x + 2, y) : 0;
	ResidualCode a = residual_code(u_a);
	ResidualCode b = residual_code(u_b);

	if (y == 0 && u_a && u_b) {
		put_mel(cleanup, u_a > 2 && u_b > 2);
		if (u_a > 2 && u_b > 2) {
			a = residual_code(u_a - 2);
			b = residual_code(u_b - 2);
		}
		else if (u_a > 2)
			b = (ResidualCode){ { u_b - 1 }, { 1 } };
	}
	for (int part = 0; part < 3; part++) {
		put_bits(&cleanup->vlc, a.values[part], a.lengths[part]);
		put_bits(&cleanup->vlc, b.values[part], b.lengths[part]);
	}
}

/* MagSgn leaves out a last FF, and MEL and VLC share their last byte where they can. */
static void
terminate(Cleanup *cleanup)
{
	BitWriter *mel = &cleanup->mel;
	BitWriter *vlc = &cleanup->vlc;

	while (cleanup->magsgn.used)
		put_bit(&cleanup->magsgn, 1);
	if (cleanup->magsgn.previous == 0xFF)
		g_byte_array_set_size(cleanup->magsgn.bytes, cleanup->magsgn.bytes->len - 1);

	if (cleanup->mel_run)
		put_bit(mel, 1);
	if (mel->used && mel->used + vlc->used <= 8 && vlc->bytes->len &&
		(mel->byte | vlc->byte) != 0xFF) {
		mel->byte |= vlc->byte;
		vlc->used = 0;
	}
	pad(mel);
	pad(vlc);
}

void
ht_cleanup(const BlockSamples *block, int plane, GByteArray *out)
{
	static GOnce indexed = G_ONCE_INIT;
	Cleanup cleanup = { block, plane, .magsgn = writer_new(FORWARD_LOW_FIRST),
		.mel = writer_new(FORWARD_HIGH_FIRST), .vlc = writer_new(BACKWARD) };

	g_once(&indexed, index_codewords, NULL);
	put_bits(&cleanup.vlc, 0xF, 4);
	for (int y = 0; y < block->height; y += 2)
		for (int x = 0; x < block->width; x += 4)
			put_pair(&cleanup, x, y);
	terminate(&cleanup);

	guint suffix_length = cleanup.mel.bytes->len + cleanup.vlc.bytes->len + 1;
	cleanup.vlc.bytes->data[0] = (cleanup.vlc.bytes->data[0] & 0xF0) | (suffix_length & 0xF);
	writer_finish(&cleanup.magsgn, out);
	writer_finish(&cleanup.mel, out);
	writer_finish(&cleanup.vlc, out);
	put(out, suffix_length >> 4, 1);
}

/* Whether a neighbour is significant since the cleanup pass, or since its bit in this one. */
static bool
is_candidate(const BlockSamples *block, int plane, const bool *refined, int x, int y)
{
	int last_y = block->causal && y % 4 == 3 ? y : y + 1;

	for (int j = y - 1; j <= last_y; j++)
		for (int i = x - 1; i <= x + 1; i++) {
			uint64_t magnitude = magnitude_at(block, plane - 1, i, j);

			if (magnitude > 1 || (magnitude == 1 && refined[j * block->width + i]))
				return true;
		}
	return false;
}

static void
put_sigprop_group(
	const BlockSamples *block, int plane, int left, int top, bool *refined, BitWriter *writer)
{
	unsigned signs = 0;
	int n_signs = 0;

	for (int x = left; x < MIN(left + 4, block->width); x++)
		for (int y = top; y < MIN(top + 4, block->height); y++) {
			uint64_t magnitude = magnitude_at(block, plane - 1, x, y);

			if (magnitude > 1 || !is_candidate(block, plane, refined, x, y))
				continue;
			refined[y * block->width + x] = true;
			put_bit(writer, magnitude);
			if (magnitude)
				signs |= (block->values[y * block->width + x] < 0) << n_signs++;
		}
	put_bits(writer, signs, n_signs);
}

void
ht_sigprop(const BlockSamples *block, int plane, bool is_last, bool *refined, GByteArray *out)
{
	BitWriter writer = writer_new(FORWARD_LOW_FIRST);
	GByteArray *bytes = writer.bytes;

	for (int top = 0; top < block->height; top += 4)
		for (int left = 0; left < block->width; left += 4)
			put_sigprop_group(block, plane, left, top, refined, &writer);
	pad(&writer);

	/* A decoder supplies zeros past the end. */
	while (is_last && bytes->len > 1 && bytes->data[bytes->len - 1] == 0 &&
		bytes->data[bytes->len - 2] != 0xFF)
		g_byte_array_set_size(bytes, bytes->len - 1);
	writer_finish(&writer, out);
}

void
ht_magref(const BlockSamples *block, int plane, bool *refined, GByteArray *out)
{
	BitWriter writer = writer_new(BACKWARD);

	for (int top = 0; top < block->height; top += 4)
		for (int x = 0; x < block->width; x++)
			for (int y = top; y < MIN(top + 4, block->height); y++) {
				uint64_t magnitude = magnitude_at(block, plane - 1, x, y);

				if (magnitude > 1) {
					refined[y * block->width + x] = true;
					put_bit(&writer, magnitude & 1);
				}
			}
	pad(&writer);
	writer_finish(&writer, out);
}
