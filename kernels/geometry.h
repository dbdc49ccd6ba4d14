/* Rectangles, and how a window of one resolution maps onto its subbands (T.800 B.5, F.3). */
#pragma once

#include "kernels/portable.h"

/* Half open. The reference grid spans 32 unsigned bits, so sums of coordinates need 64. */
typedef struct {
	int64_t x0, y0, x1, y1;
} Htj2kRect;

/* Bit 0 means horizontally high-pass, bit 1 vertically. */
typedef enum {
	HTJ2K_LL,
	HTJ2K_HL,
	HTJ2K_LH,
	HTJ2K_HH,
} Htj2kOrientation;

HTJ2K_INLINE int64_t
htj2k_min(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

HTJ2K_INLINE int64_t
htj2k_max(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

/* For value >= 0. */
HTJ2K_INLINE int64_t
htj2k_ceil_div(int64_t value, int64_t divisor)
{
	return (value + divisor - 1) / divisor;
}

HTJ2K_INLINE int64_t
htj2k_ceil_shift(int64_t value, int shift)
{
	return (value + ((int64_t) 1 << shift) - 1) >> shift;
}

HTJ2K_INLINE int64_t
htj2k_rect_width(Htj2kRect rect)
{
	return rect.x1 - rect.x0;
}

HTJ2K_INLINE int64_t
htj2k_rect_height(Htj2kRect rect)
{
	return rect.y1 - rect.y0;
}

HTJ2K_INLINE bool
htj2k_rect_is_empty(Htj2kRect rect)
{
	return rect.x1 <= rect.x0 || rect.y1 <= rect.y0;
}

HTJ2K_INLINE int64_t
htj2k_rect_area(Htj2kRect rect)
{
	return htj2k_rect_is_empty(rect) ? 0 : htj2k_rect_width(rect) * htj2k_rect_height(rect);
}

HTJ2K_INLINE bool
htj2k_rect_contains(Htj2kRect outer, Htj2kRect inner)
{
	return outer.x0 <= inner.x0 && outer.y0 <= inner.y0 && outer.x1 >= inner.x1 &&
		outer.y1 >= inner.y1;
}

/* Never has a negative width or height. */
HTJ2K_INLINE Htj2kRect
htj2k_rect_intersect(Htj2kRect a, Htj2kRect b)
{
	Htj2kRect both = { htj2k_max(a.x0, b.x0), htj2k_max(a.y0, b.y0), 0, 0 };

	both.x1 = htj2k_max(both.x0, htj2k_min(a.x1, b.x1));
	both.y1 = htj2k_max(both.y0, htj2k_min(a.y1, b.y1));
	return both;
}

/* The smallest rectangle that holds both; an empty one counts for nothing. */
HTJ2K_INLINE Htj2kRect
htj2k_rect_enclose(Htj2kRect a, Htj2kRect b)
{
	Htj2kRect both = { htj2k_min(a.x0, b.x0), htj2k_min(a.y0, b.y0), htj2k_max(a.x1, b.x1),
		htj2k_max(a.y1, b.y1) };

	return htj2k_rect_is_empty(a) ? b : htj2k_rect_is_empty(b) ? a : both;
}

/* The same area, `levels` resolutions lower. */
HTJ2K_INLINE Htj2kRect
htj2k_rect_reduce(Htj2kRect rect, int levels)
{
	Htj2kRect reduced = { htj2k_ceil_shift(rect.x0, levels), htj2k_ceil_shift(rect.y0, levels),
		htj2k_ceil_shift(rect.x1, levels), htj2k_ceil_shift(rect.y1, levels) };

	return reduced;
}

/* The samples of a subband that interleave into `rect`: low-pass ones lie at even coordinates. */
HTJ2K_INLINE Htj2kRect
htj2k_rect_subband(Htj2kRect rect, int orientation)
{
	int low_x = ~orientation & 1, low_y = (~orientation >> 1) & 1;
	Htj2kRect band = { (rect.x0 + low_x) >> 1, (rect.y0 + low_y) >> 1, (rect.x1 + low_x) >> 1,
		(rect.y1 + low_y) >> 1 };

	return band;
}

/* The interleaved coefficients that the synthesis of `area` depends on, within a resolution's
 * `bounds`. Whatever is assumed beyond an edge of the support cannot reach `area`, unless that is
 * an edge of `bounds` too, where the signal is mirrored.
 */
HTJ2K_INLINE Htj2kRect
htj2k_rect_support(Htj2kRect area, Htj2kRect bounds, bool reversible)
{
	/* An even sample reaches this far and an odd one a step further: both end on an odd one. */
	int reach = reversible ? 1 : 3;
	Htj2kRect grown = { (area.x0 - reach - 1) | 1, (area.y0 - reach - 1) | 1,
		((area.x1 - 1 + reach) | 1) + 1, ((area.y1 - 1 + reach) | 1) + 1 };
	Htj2kRect nothing = { 0, 0, 0, 0 };

	return htj2k_rect_is_empty(area) ? nothing : htj2k_rect_intersect(grown, bounds);
}
