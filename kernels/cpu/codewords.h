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

/* An entry's index is the next 7 bits, plus this if it is not for the first row of quads, plus the
 * context in the place of HTJ2K_CODEWORD_NEXT.
 */
#define HTJ2K_CODEWORD_LATER_ROWS (1 << HTJ2K_CODEWORD_BITS)

typedef struct {
	uint32_t entries[8 << HTJ2K_CODEWORD_NEXT];
} Htj2kCodewords;

static inline int
htj2k_codeword_index(int bits, bool later_row, int context)
{
	return bits + later_row * HTJ2K_CODEWORD_LATER_ROWS + (context << HTJ2K_CODEWORD_NEXT);
}

const Htj2kCodewords *htj2k_codewords(void);
