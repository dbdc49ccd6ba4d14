/* The row kernels are built once for each kind. KIND_BITS is the width of an integer kind, or 0 for
 * floats; this header gives the rest. The macros serve scalars and vectors alike.
 */
#pragma once

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/paste.h"

#if KIND_BITS == 0
typedef float Value;
#define FOR_KIND(name) PASTE(name, _float)
#define STEPS 4
#define CONVERT(stored, band) HTJ2K_DEQUANTISE(stored, (band)->step)
#define LIFT(step, sample, before, after) HTJ2K_LIFT_97(sample, before, after, weights[step])
#define RED(y, cb, cr) HTJ2K_ICT_RED(y, cb, cr)
#define GREEN(y, cb, cr) HTJ2K_ICT_GREEN(y, cb, cr)
#define BLUE(y, cb, cr) HTJ2K_ICT_BLUE(y, cb, cr)

static const float weights[STEPS] = { HTJ2K_97_DELTA, HTJ2K_97_GAMMA, HTJ2K_97_BETA,
	HTJ2K_97_ALPHA };
#else
typedef PASTE(PASTE(int, KIND_BITS), _t) Value;
#define FOR_KIND(name) PASTE(name, PASTE(_int, KIND_BITS))
#define STEPS 2
#define CONVERT(stored, band) (stored)
#define LIFT(step, sample, before, after) \
	((step) == 0 ? HTJ2K_LIFT_53_EVEN(sample, before, after) \
				 : HTJ2K_LIFT_53_ODD(sample, before, after))
#define RED(y, cb, cr) (GREEN(y, cb, cr) + (cr))
#define GREEN(y, cb, cr) HTJ2K_RCT_GREEN(y, cb, cr)
#define BLUE(y, cb, cr) (GREEN(y, cb, cr) + (cb))
#endif
