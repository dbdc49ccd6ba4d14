/* The fixed codes of the HT cleanup pass (T.814). */
#pragma once

#include "kernels/portable.h"

typedef struct {
	uint8_t table; /* 0 for the first row of quads, 1 for the others */
	uint8_t context;
	uint8_t rho, u_off, e_k, e_1;
	uint8_t codeword, length; /* Bit 0 of the codeword is read first */
} Htj2kCodeword;

#define HTJ2K_N_CODEWORDS 802

extern const Htj2kCodeword htj2k_cxtvlc[HTJ2K_N_CODEWORDS];

#define HTJ2K_MEL_LAST_STATE 12

/* MEL's run exponent in a state from 0 to 12, one hexadecimal digit each. */
HTJ2K_INLINE int
htj2k_mel_exponent(int state)
{
	return (int) (0x5433222111000ULL >> (4 * state)) & 15;
}
