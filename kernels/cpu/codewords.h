/* CxtVLC as a look-up table. */
#pragma once

#include "kernels/portable.h"

/* An entry, from bit 0:
 *
 *    0-3   e_1 where e_k is set, and otherwise rho    16-19  rho
 *    4-7   e_k                                        20     u_off
 *    8-10  what it adds to the next quad's context    29-31  the codeword's length
 *   11-13  the same for the quad below; 14-15 are 0
 *
 * The quad below and to the left gets 4 from sample 1, and that to the right 1 from sample 3.
 */
enum {
	HTJ2K_CODEWORD_E_K = 4,
	HTJ2K_CODEWORD_NEXT = 8,
	HTJ2K_CODEWORD_BELOW = 11,
	HTJ2K_CODEWORD_RHO = 16,
	HTJ2K_CODEWORD_U_OFF = 20,
	HTJ2K_CODEWORD_LENGTH = 29,
};

#define HTJ2K_CODEWORD_BITS 7

typedef struct {
	/* For the first row of quads and for the others, by 8 * (the next 7 bits) + context. */
	uint32_t entries[2][8 << HTJ2K_CODEWORD_BITS];
} Htj2kCodewords;

const Htj2kCodewords *htj2k_codewords(void);
