/* The HT cleanup pass, as the standard words it. */
#include <string.h>

#include "kernels/cpu/codewords.h"
#include "kernels/cpu/mel.h"
#include "kernels/cpu/plain.h"
#include "kernels/cpu/plain_bits.h"
#include "kernels/cxtvlc.h"

typedef struct {
	uint8_t rho, e_k, e_1, u;
} Quad;

typedef struct {
	int width, height;
	int across, down; /* In quads */
	Quad quads[HTJ2K_BLOCK_SAMPLES / 4];

	const Htj2kCodewords *codewords;
	Htj2kBitReader vlc;
	Htj2kMelBits mel;
	int mel_state, mel_zeros;
	bool mel_one_follows;
} Cleanup;

static bool
mel_symbol(Cleanup *pass)
{
	if (pass->mel_zeros == 0 && !pass->mel_one_follows) {
		int exponent = htj2k_mel_exponent(pass->mel_state);

		if (htj2k_mel_read(&pass->mel, 1)) {
			pass->mel_zeros = 1 << exponent;
			pass->mel_state += pass->mel_state < HTJ2K_MEL_LAST_STATE;
		}
		else {
			pass->mel_zeros = (int) htj2k_mel_read(&pass->mel, exponent);
			pass->mel_one_follows = true;
			pass->mel_state -= pass->mel_state > 0;
		}
	}
	if (pass->mel_zeros > 0) {
		pass->mel_zeros--;
		return false;
	}
	pass->mel_one_follows = false;
	return true;
}

static int
rho_at(const Cleanup *pass, int x, int y)
{
	return x < 0 || x >= pass->across ? 0 : pass->quads[y * pass->across + x].rho;
}

static int
context_of(const Cleanup *pass, int x, int y)
{
	int left = rho_at(pass, x - 1, y);

	if (y == 0)
		return ((left & 3) != 0) | (left >> 2) << 1;

	int above = rho_at(pass, x, y - 1);

	return ((rho_at(pass, x - 1, y - 1) & 8) || (above & 2)) | (left >> 2 != 0) << 1 |
		((above & 8) || (rho_at(pass, x + 1, y - 1) & 2)) << 2;
}

/* Leaves u_off in `u`. */
static Quad
read_codeword(Cleanup *pass, int x, int y)
{
	int context = context_of(pass, x, y);

	if (context == 0 && !mel_symbol(pass))
		return (Quad){ 0 };

	uint32_t bits = htj2k_bits_peek(&pass->vlc, HTJ2K_CODEWORD_BITS);
	uint32_t entry = pass->codewords->entries[htj2k_codeword_index((int) bits, y > 0, context)];
	uint8_t e_k = entry >> HTJ2K_CODEWORD_E_K & 15;

	htj2k_bits_read(&pass->vlc, (int) (entry >> HTJ2K_CODEWORD_LENGTH));
	return (Quad){ entry >> HTJ2K_CODEWORD_RHO & 15, e_k, entry & e_k,
		entry >> HTJ2K_CODEWORD_U_OFF & 1 };
}

static int
read_prefix(Htj2kBitReader *vlc)
{
	for (int base = 1; base <= 3; base++)
		if (htj2k_bits_read(vlc, 1))
			return base;
	return 5;
}

static void
read_offsets(Cleanup *pass, Quad pair[2], bool first_row)
{
	static const int suffix_bits[] = { 0, 0, 0, 1, 0, 5 };
	Htj2kBitReader *vlc = &pass->vlc;
	bool both = first_row && pair[0].u && pair[1].u;
	int raised = both && mel_symbol(pass) ? 2 : 0;
	int base[2] = { pair[0].u ? read_prefix(vlc) : 0, 0 };
	int suffix[2];

	if (both && !raised && base[0] > 2)
		base[1] = 1 + (int) htj2k_bits_read(vlc, 1);
	else if (pair[1].u)
		base[1] = read_prefix(vlc);

	for (int i = 0; i < 2; i++)
		suffix[i] = (int) htj2k_bits_read(vlc, suffix_bits[base[i]]);
	for (int i = 0; i < 2; i++) {
		int extension = suffix[i] >= 28 ? (int) htj2k_bits_read(vlc, 4) : 0;

		pair[i].u = (uint8_t) (raised + base[i] + suffix[i] + 4 * extension);
	}
}

static void
read_quads(Cleanup *pass)
{
	for (int y = 0; y < pass->down; y++)
		for (int x = 0; x < pass->across; x += 2) {
			Quad *quads = &pass->quads[y * pass->across + x];
			Quad pair[2] = { 0 };
			int count = x + 1 < pass->across ? 2 : 1;

			for (int i = 0; i < count; i++)
				pair[i] = quads[i] = read_codeword(pass, x + i, y);
			read_offsets(pass, pair, y == 0);
			for (int i = 0; i < count; i++)
				quads[i].u = pair[i].u;
		}
}

static bool
marks_outside(const Cleanup *pass)
{
	int outside = 0;

	for (int y = 0; y < pass->down && pass->width % 2; y++)
		outside |= rho_at(pass, pass->across - 1, y) & 12;
	for (int x = 0; x < pass->across && pass->height % 2; x++)
		outside |= rho_at(pass, x, pass->down - 1) & 10;
	return outside != 0;
}

/* `above` holds the values v | 1 of the row above from the quad's left neighbour on, or 0. */
static int
exponent_bound(Quad quad, const uint64_t *above)
{
	uint64_t any = above[0] | above[1] | above[2] | above[3];
	bool several = (quad.rho & (quad.rho - 1)) != 0;

	return quad.u + (several ? 63 - __builtin_clzll(any | 2) : 1);
}

HTJ2K_INLINE uint64_t
read_value(Htj2kBitReader *magsgn, Quad quad, int bound, int sample)
{
	int m = bound - (quad.e_k >> sample & 1);
	uint64_t v = htj2k_bits_read(magsgn, m < 32 ? m : 32);

	if (m > 32)
		v |= (uint64_t) htj2k_bits_read(magsgn, m - 32) << 32;
	return v | (uint64_t) (quad.e_1 >> sample & 1) << m;
}

static Htj2kStatus
read_magnitudes(const Cleanup *pass, Htj2kBitReader magsgn, int skipped, int64_t *mu)
{
	uint64_t lines[2][HTJ2K_BLOCK_SIDE + 2];
	uint64_t all_magnitudes = 0;

	memset(lines[0], 0, (2 * pass->across + 2) * sizeof(uint64_t));
	for (int y = 0; y < pass->down; y++) {
		uint64_t *above = lines[y % 2], *below = lines[1 - y % 2];

		memset(below, 0, (2 * pass->across + 2) * sizeof(uint64_t));
		for (int x = 0; x < 2 * pass->across; x += 2) {
			Quad quad = pass->quads[y * pass->across + x / 2];
			int bound = exponent_bound(quad, &above[x]);

			if (bound > skipped + 2)
				return HTJ2K_STATUS_EXPONENT;
			for (unsigned rest = quad.rho; rest; rest &= rest - 1) {
				int i = __builtin_ctz(rest);
				uint64_t v = read_value(&magsgn, quad, bound, i);
				int64_t magnitude = (int64_t) (v / 2 + 1);

				all_magnitudes |= magnitude;
				mu[(2 * y + i % 2) * pass->width + x + i / 2] = htj2k_negate_if(v % 2, magnitude);
				if (i % 2)
					below[1 + x + i / 2] = v | 1;
			}
		}
	}
	if (htj2k_bits_overran(&magsgn))
		return HTJ2K_STATUS_MAGSGN_OVERRUN;
	return all_magnitudes >> (skipped + 1) ? HTJ2K_STATUS_MAGNITUDE : HTJ2K_STATUS_OK;
}

static void
open_streams(Cleanup *pass, const uint8_t *bytes, int pcup, int scup)
{
	pass->mel = (Htj2kMelBits){ .next = bytes + pcup, .left = scup };

	pass->vlc = (Htj2kBitReader){
		.bytes = bytes + pcup, .length = scup - 2, .backward = true, .previous = 0xff
	};
	htj2k_bits_add_byte(&pass->vlc, bytes[pcup + scup - 2] | 0x0f, false);
	htj2k_bits_read(&pass->vlc, 4);
}

Htj2kStatus
htj2k_plain_cleanup(const Htj2kBlockJob *job, int64_t *mu)
{
	const Htj2kBlock *block = job->block;
	int scup = htj2k_suffix_length(job);

	if (scup == 0)
		return HTJ2K_STATUS_SCUP;

	Cleanup pass = { .width = block->width,
		.height = block->height,
		.across = (block->width + 1) / 2,
		.down = (block->height + 1) / 2,
		.codewords = htj2k_codewords() };

	open_streams(&pass, job->bytes, block->cleanup_length - scup, scup);
	read_quads(&pass);
	if (htj2k_bits_overran(&pass.vlc))
		return HTJ2K_STATUS_VLC_OVERRUN;
	if (marks_outside(&pass))
		return HTJ2K_STATUS_OUTSIDE;

	memset(mu, 0, sizeof *mu * block->width * block->height);
	return read_magnitudes(&pass,
		(Htj2kBitReader){
			.bytes = job->bytes, .length = block->cleanup_length - scup, .padding = 0xff },
		block->skipped, mu);
}
