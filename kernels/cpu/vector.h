/* The vector kernels are written once, on the compiler's vector types, and built for each
 * instruction level: LEVEL names it, and the compiler's flags choose what follows. The headers
 * included at the end supply the few operations that the types cannot express well.
 */
#pragma once

#include <string.h>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/paste.h"

#define AT_LEVEL(name) PASTE(PASTE(name, _), LEVEL)

#if defined(LEVEL_avx512)
#define VECTOR_BYTES 64
#define SHORT_LANES 32
#define LANES 16
#define LONG_LANES 8
#elif defined(LEVEL_avx2)
#define VECTOR_BYTES 32
#define SHORT_LANES 16
#define LANES 8
#define LONG_LANES 4
#else
#define VECTOR_BYTES 16
#define SHORT_LANES 8
#define LANES 4
#define LONG_LANES 2
#endif

#define VECTOR_OF(type, bytes) type __attribute__((vector_size(bytes)))

typedef VECTOR_OF(uint8_t, VECTOR_BYTES) U8;
typedef VECTOR_OF(uint16_t, VECTOR_BYTES) U16;
typedef VECTOR_OF(int16_t, VECTOR_BYTES) I16;
typedef VECTOR_OF(uint32_t, VECTOR_BYTES) U32;
typedef VECTOR_OF(int32_t, VECTOR_BYTES) I32;
typedef VECTOR_OF(uint64_t, VECTOR_BYTES) U64;
typedef VECTOR_OF(float, VECTOR_BYTES) F32;
typedef VECTOR_OF(int16_t, VECTOR_BYTES / 2) HalfI16; /* As many lanes as I32 */

/* At any alignment. Not by memcpy(), which GCC may take through general registers in halves. */
#define UNALIGNED(Type) \
	struct __attribute__((packed, may_alias)) { \
		Type value; \
	}
#define LOAD(Type, from) (((const UNALIGNED(Type) *) (from))->value)
#define STORE(to, vector) (((UNALIGNED(__typeof__((void) 0, (vector))) *) (to))->value = (vector))

/* f(0, n), f(1, n) ... f(n - 1, n) */
#define EACH_LANE(n, f) PASTE(EACH_OF_, n)(f, 0, n)
#define EACH_OF_2(f, i, n) f(i, n), f((i) + 1, n)
#define EACH_OF_4(f, i, n) EACH_OF_2(f, i, n), EACH_OF_2(f, (i) + 2, n)
#define EACH_OF_8(f, i, n) EACH_OF_4(f, i, n), EACH_OF_4(f, (i) + 4, n)
#define EACH_OF_16(f, i, n) EACH_OF_8(f, i, n), EACH_OF_8(f, (i) + 8, n)
#define EACH_OF_32(f, i, n) EACH_OF_16(f, i, n), EACH_OF_16(f, (i) + 16, n)
#define EACH_OF_64(f, i, n) EACH_OF_32(f, i, n), EACH_OF_32(f, (i) + 32, n)

/* Lane i of the result is lane source(i, n) of `a` followed by `b`, which have n lanes each. */
#ifdef __clang__
#define SHUFFLE(n, a, b, source) __builtin_shufflevector(a, b, EACH_LANE(n, source))
#else
#define TYPE_IF(condition, Yes, No) \
	__typeof__(__builtin_choose_expr(condition, (Yes){ 0 }, (No){ 0 }))
#define INDEX_TYPE(n) \
	TYPE_IF((n) <= LANES, TYPE_IF((n) == LANES, U32, U64), TYPE_IF((n) == SHORT_LANES, U16, U8))
#define SHUFFLE(n, a, b, source) __builtin_shuffle(a, b, (INDEX_TYPE(n)){ EACH_LANE(n, source) })
#endif

#define IN_ORDER(i, n) (i)
#define REVERSED(i, n) ((n) -1 - (i))
#define LAST_THEN_NEXT(i, n) ((n) -1 + (i))
#define ZIP_LOW(i, n) ((i) / 2 + (i) % 2 * (n))
#define ZIP_HIGH(i, n) (ZIP_LOW(i, n) + (n) / 2)
#define EACH_TWICE(i, n) ((i) / 2)
#define EVEN_TWICE(i, n) ((i) / 2 * 2)
#define FIRST_OF_FOUR(i, n) ((i) / 4 * 4)
#define EVEN_THEN_ODD(i, n) ((i) + (i) % 2 * (n))

#define UNROLL _Pragma("GCC unroll 16")

HTJ2K_INLINE U32
splat(uint32_t value)
{
	return (U32){ 0 } + value;
}

HTJ2K_INLINE U16
splat16(uint16_t value)
{
	return (U16){ 0 } + value;
}

HTJ2K_INLINE U32
lane_numbers(void)
{
	return (U32){ EACH_LANE(LANES, IN_ORDER) };
}

/* The low half of each lane of `low`, below the high half of that of `high`. */
HTJ2K_INLINE U32
join_halves(U32 low, U32 high)
{
#if defined(LEVEL_avx2)
	return (U32) SHUFFLE(SHORT_LANES, (U16) low, (U16) high, EVEN_THEN_ODD);
#else
	return (low & 0xffff) | (high & 0xffff0000);
#endif
}

/* For values that fit 16 bits. */
HTJ2K_INLINE U16
low_half_twice(U32 value)
{
#if defined(LEVEL_avx2) || defined(LEVEL_avx512)
	return SHUFFLE(SHORT_LANES, (U16) value, (U16) value, EVEN_TWICE);
#else
	return (U16) (value | value << 16);
#endif
}

HTJ2K_INLINE U8
low_byte_throughout(U32 value)
{
#if defined(LEVEL_avx2) || defined(LEVEL_avx512)
	return SHUFFLE(VECTOR_BYTES, (U8) value, (U8) value, FIRST_OF_FOUR);
#else
	return (U8) ((value & 0xff) * 0x01010101);
#endif
}

/* floor(log2), for values from 1 to 2^24. */
HTJ2K_INLINE U32
short_log2(U32 value)
{
	return ((U32) __builtin_convertvector((I32) value, F32) >> 23) - 127;
}

/* A table for lookup_bytes. */
typedef VECTOR_OF(uint8_t, 16) ByteTable;

#if defined(LEVEL_avx512)
#include "kernels/cpu/vector_avx512.h"
#else
#include "kernels/cpu/vector_masks.h"
#if defined(LEVEL_avx2)
#include "kernels/cpu/vector_avx2.h"
#else
#include "kernels/cpu/vector_baseline.h"
#endif
#endif

#ifndef LEVEL_avx2
/* The words at `index`, and in `next` those after them. */
HTJ2K_INLINE U32
gather_two_words(const uint8_t *bytes, U32 index, U32 *next)
{
	*next = gather_bytes(bytes + 4, index * 4);
	return gather_bytes(bytes, index * 4);
}
#endif

HTJ2K_INLINE bool
any(Mask mask)
{
	return lane_bits(mask) != 0;
}

HTJ2K_INLINE void
store_up_to(uint8_t *to, U32 value, ptrdiff_t room)
{
	if (__builtin_expect(room >= VECTOR_BYTES, 1))
		STORE(to, value);
	else if (room > 0)
		store_part(to, value, room);
}
