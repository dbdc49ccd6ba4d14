/* The row kernels are built once for each kind. KIND_BITS is the width of an integer kind, or 0 for
 * floats; this header gives the rest. The macros serve scalars and vectors alike.
 */
#pragma once

#include <string.h>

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

HTJ2K_INLINE void
store_sample(uint8_t *to, Value value, Htj2kRange range, Htj2kPacking packing)
{
#if KIND_BITS == 0
	uint32_t sample = htj2k_sample_from_float(value, range) << packing.shift;
#else
	uint32_t sample = htj2k_sample_from_int(value, range) << packing.shift;
#endif
	uint16_t half = (uint16_t) sample;

	if (packing.sample_bytes == 1)
		*to = (uint8_t) sample;
	else if (packing.sample_bytes == 2)
		memcpy(to, &half, sizeof half);
	else
		memcpy(to, &sample, sizeof sample);
}

/* Packs pixel `i` of a row that begins at `to`. */
HTJ2K_INLINE void
pack_pixel(uint8_t *to, const void *const *rows, size_t i, const Htj2kPixelFormat *format)
{
	Value pixel[HTJ2K_PACKED_COMPONENTS] = { 0 };
	int n_components = format->n_components;

	for (int c = 0; c < n_components; c++)
		pixel[c] = ((const Value *) rows[c])[i >> (format->halved >> c & 1)];
	if (format->transformed) {
		Value y = pixel[0], cb = pixel[1], cr = pixel[2];

		pixel[0] = (Value) RED(y, cb, cr);
		pixel[1] = (Value) GREEN(y, cb, cr);
		pixel[2] = (Value) BLUE(y, cb, cr);
	}
	for (int c = 0; c < n_components; c++)
		store_sample(to + (i * n_components + c) * format->packing.sample_bytes, pixel[c],
			format->ranges[c], format->packing);
}
