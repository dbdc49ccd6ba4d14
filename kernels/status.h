/* What decoding one code block came to. */
#pragma once

/* Every engine makes every check. A block that fails several reports the first in this list,
 * wherever in the block each occurs, and decodes as zeros.
 */
typedef enum {
	/* What a status holds until a kernel writes it. */
	HTJ2K_STATUS_UNWRITTEN,
	HTJ2K_STATUS_OK,

	/* Found while planning, so engines never meet them. */
	HTJ2K_STATUS_TRUNCATED,
	HTJ2K_STATUS_SEGMENT,
	HTJ2K_STATUS_PLANES,

	/* Scup < 2, Scup > Lcup or Scup > 4079. */
	HTJ2K_STATUS_SCUP,
	/* VLC, padded with zeros, consumed a bit from below D[Pcup]. */
	HTJ2K_STATUS_VLC_OVERRUN,
	/* A quad's rho marks a sample outside the block. */
	HTJ2K_STATUS_OUTSIDE,
	/* U > S + 2 in some quad. */
	HTJ2K_STATUS_EXPONENT,
	/* MagSgn, padded with ones, consumed a bit beyond its one implied FF byte. */
	HTJ2K_STATUS_MAGSGN_OVERRUN,
	/* Some mu >= 2^(S + 1). */
	HTJ2K_STATUS_MAGNITUDE,
	/* A classic block's segmentation symbol is wrong. */
	HTJ2K_STATUS_SEGMENTATION,
} Htj2kStatus;

/* The cause, in words for an error message. Takes any value that a device may hand back. */
const char *htj2k_status_describe(unsigned status);
