/* The operations of vector_baseline.h, for AVX2 with BMI2. */
#pragma once

#include <immintrin.h>

typedef __m256i Native;
typedef __m128i HalfNative;
#define INTRINSIC(name) _mm256_##name

#include "kernels/cpu/vector_x86.h"

#define WINDOW_BITS 256

HTJ2K_INLINE unsigned
lane_bits(Mask mask)
{
	return _mm256_movemask_ps((__m256) mask);
}

HTJ2K_INLINE U16
negate_odd16(U16 test, U16 value)
{
	return (U16) _mm256_sign_epi16((Native) value, (Native) (test << 15 | 1));
}

HTJ2K_INLINE HalfI16
narrow(I32 value)
{
	return (HalfI16) _mm_packs_epi32(
		_mm256_castsi256_si128((Native) value), _mm256_extracti128_si256((Native) value, 1));
}

HTJ2K_INLINE U32
lookup_bytes(ByteTable table, U32 index)
{
	return (U32) shuffle_bytes((U8) _mm256_broadcastsi128_si256((__m128i) table), (U8) index);
}

HTJ2K_INLINE U32
permute(U32 value, U32 index)
{
	return (U32) _mm256_permutevar8x32_epi32((Native) value, (Native) index);
}

HTJ2K_INLINE uint64_t
bytes_equal(U8 a, U8 b)
{
	return (uint32_t) _mm256_movemask_epi8((Native) (a == b));
}

HTJ2K_INLINE uint64_t
bytes_above(U8 a, U8 b)
{
	return (uint32_t) _mm256_movemask_epi8((Native) (a > b));
}

/* By separate loads, which cost a few percent on Zen 5. The gather instruction is far slower on the
 * Intel processors that have the microcode against Downfall, and QEMU 7.2 emulates it wrongly.
 */
HTJ2K_INLINE U32
gather(const uint8_t *base, U32 index, size_t scale)
{
	uint32_t each[LANES];
	Native words[LANES];

	STORE(each, index);
	/* Reading the indices back from memory is cheaper than extracting them. */
	__asm__("" : "+m"(each));
	UNROLL
	for (int i = 0; i < LANES; i++)
		words[i] = _mm256_set1_epi32(LOAD(int, base + each[i] * scale));
	UNROLL
	for (int i = 0; i < LANES; i += 2)
		words[i] = _mm256_blend_epi32(words[i], words[i + 1], 0xaa);
	return (U32) _mm256_blend_epi32(_mm256_blend_epi32(words[0], words[2], 0xcc),
		_mm256_blend_epi32(words[4], words[6], 0xcc), 0xf0);
}

HTJ2K_INLINE U32
gather_words(Mask mask, const uint32_t *table, U32 index)
{
	return keep(mask, gather((const uint8_t *) table, index, sizeof *table));
}

HTJ2K_INLINE U32
gather_bytes(const uint8_t *bytes, U32 offset)
{
	return gather(bytes, offset, 1);
}

HTJ2K_INLINE U32
floor_log2(U32 value)
{
	/* Clearing the second bit stops the conversion from rounding up. */
	return ((U32) _mm256_cvtepi32_ps((Native) (value & ~(value >> 1))) >> 23) - 127;
}

HTJ2K_INLINE U16
power_of_two16(U16 exponent)
{
	const ByteTable powers = { 1, 2, 4, 8, 16, 32, 64, 128 };

	/* The low byte looks up exponent + 0x70, and the high one exponent - 8. */
	return (U16) lookup_bytes(powers, (U32) ((exponent | exponent << 8) + 0xf870));
}

HTJ2K_INLINE U32
funnel(U32 low, U32 high, U32 count)
{
	return shift_right(low, count & 31) | shift_left(high, 32 - (count & 31));
}

HTJ2K_INLINE U32
window_words(const uint8_t *window, U32 index)
{
	return permute(LOAD(U32, window), index);
}

HTJ2K_INLINE U32
running_sum(U32 value)
{
	value += (U32) _mm256_slli_si256((Native) value, 4);
	value += (U32) _mm256_slli_si256((Native) value, 8);

	Native totals = _mm256_shuffle_epi32((Native) value, 0xff);

	return value + (U32) _mm256_permute2x128_si256(totals, totals, 0x08);
}
