#include "kernels/cpu/codewords.h"

#include <pthread.h>

#include "kernels/cxtvlc.h"

static Htj2kCodewords codewords;

static uint32_t
make_entry(const Htj2kCodeword *code)
{
	uint32_t rho = code->rho;
	uint32_t next = code->table == 0 ? ((rho & 3) != 0) | (rho >> 2) << 1 : (rho >> 2 ? 2 : 0);
	uint32_t below = (rho >> 1 & 1) | (rho >> 3) << 2;

	return (rho & ~code->e_k) | code->e_1 | code->e_k << HTJ2K_CODEWORD_E_K |
		next << HTJ2K_CODEWORD_NEXT | below << HTJ2K_CODEWORD_BELOW | rho << HTJ2K_CODEWORD_RHO |
		code->u_off << HTJ2K_CODEWORD_U_OFF | (uint32_t) code->length << HTJ2K_CODEWORD_LENGTH;
}

static void
fill_table(void)
{
	for (int i = 0; i < HTJ2K_N_CODEWORDS; i++) {
		const Htj2kCodeword *code = &htj2k_cxtvlc[i];

		for (int bits = code->codeword; bits < 1 << HTJ2K_CODEWORD_BITS; bits += 1 << code->length)
			codewords.entries[htj2k_codeword_index(bits, code->table, code->context)] =
				make_entry(code);
	}
}

const Htj2kCodewords *
htj2k_codewords(void)
{
	static pthread_once_t filled = PTHREAD_ONCE_INIT;

	pthread_once(&filled, fill_table);
	return &codewords;
}
