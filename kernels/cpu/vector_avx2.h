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
apply_sign16(U16 magnitude, U16 sign, U16 length)
{
	return (U16) _mm256_sign_epi16((Native) magnitude, (Native) (sign << 15 | length));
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

typedef union {
	U32 all;
	uint32_t each[LANES];
} Indices;

/* Reading indices back from memory is cheaper than extracting them. */
#define KEEP_IN_MEMORY(indices) __asm__("" : "+m"(indices))

/* By separate loads, which cost a few percent on Zen 5. The gather instruction is far slower on the
 * Intel processors that have the microcode against Downfall, and QEMU 7.2 emulates it wrongly.
 */
HTJ2K_INLINE U32
gather(const uint8_t *base, U32 index, size_t scale)
{
	Indices indices = { index };
	Native words[LANES];

	KEEP_IN_MEMORY(indices);
	UNROLL
	for (int i = 0; i < LANES; i++)
		words[i] = _mm256_set1_epi32(LOAD(int, base + indices.each[i] * scale));
	UNROLL
	for (int i = 0; i < LANES; i += 2)
		words[i] = _mm256_blend_epi32(words[i], words[i + 1], 0xaa);
	return (U32) _mm256_blend_epi32(_mm256_blend_epi32(words[0], words[2], 0xcc),
		_mm256_blend_epi32(words[4], words[6], 0xcc), 0xf0);
}

HTJ2K_INLINE U32
gather_two_words(const uint8_t *bytes, U32 index, U32 *next)
{
	Indices indices = { index };
	Native pairs[LANES];
	__m256 halves[2];

	KEEP_IN_MEMORY(indices);
	UNROLL
	for (int i = 0; i < LANES; i++)
		pairs[i] = _mm256_set1_epi64x(LOAD(int64_t, bytes + (size_t) indices.each[i] * 4));
	UNROLL
	for (int i = 0; i < 2; i++)
		halves[i] =
			(__m256) _mm256_blend_epi32(_mm256_blend_epi32(pairs[2 * i], pairs[2 * i + 1], 0xcc),
				_mm256_blend_epi32(pairs[2 * i + 4], pairs[2 * i + 5], 0xcc), 0xf0);
	*next = (U32) _mm256_shuffle_ps(halves[0], halves[1], 0xdd);
	return (U32) _mm256_shuffle_ps(halves[0], halves[1], 0x88);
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
	return short_log2(value & ~(value >> 1));
}

HTJ2K_INLINE U16
power_of_two16(U16 exponent)
{
	const ByteTable powers = { 1, 2, 4, 8, 16, 32, 64, 128 };

	/* The low byte looks up exponent + 0x70, and the high one exponent - 8. */
	return (U16) lookup_bytes(powers,
		(U32) (SHUFFLE(VECTOR_BYTES, (U8) exponent, (U8) exponent, EVEN_TWICE) +
			(U8) splat16(0xf870)));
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

/* Only this level has the next four. Its eight RGB pixels make a store that fits badly, and a
 * shuffle across its halves is slow, so it pays to pack a whole vector of bytes at once.
 */
#define HAS_BYTE_TRIPLES

/* These two saturate as signed numbers. */
HTJ2K_INLINE U8
shorts_to_bytes(const I16 parts[2])
{
	return (U8) _mm256_permute4x64_epi64(
		_mm256_packs_epi16((Native) parts[0], (Native) parts[1]), 0xd8);
}

HTJ2K_INLINE U8
words_to_bytes(const I32 parts[4])
{
	Native bytes = _mm256_packs_epi16(_mm256_packs_epi32((Native) parts[0], (Native) parts[1]),
		_mm256_packs_epi32((Native) parts[2], (Native) parts[3]));

	return (U8) permute((U32) bytes, (U32){ 0, 4, 1, 5, 2, 6, 3, 7 });
}

/* Interleaves three vectors of bytes. */
HTJ2K_INLINE void
store_byte_triples(uint8_t *to, const U8 planes[3])
{
	/* Each half makes 48 bytes, of which sample k of plane c is number 3k + c. Modulo 16, those
	 * places differ for every k, and 11 is the inverse of 3.
	 */
#define SAMPLE_AT(i, n) (uint8_t)((i) *11 % 16)
#define THIRD(i, n) (uint8_t)((i) % 16 % 3)
	const U8 thirds = { EACH_LANE(VECTOR_BYTES, THIRD) };
	Native placed[3], out[3];

	UNROLL
	for (int c = 0; c < 3; c++)
		placed[c] = (Native) shuffle_bytes(
			planes[c], ((U8){ EACH_LANE(VECTOR_BYTES, SAMPLE_AT) } + (uint8_t) (5 * c)) % 16);
	UNROLL
	for (int i = 0; i < 3; i++)
		out[i] = _mm256_blendv_epi8(
			_mm256_blendv_epi8(placed[i], placed[(i + 1) % 3], (Native) (thirds == 1)),
			placed[(i + 2) % 3], (Native) (thirds == 2));

	STORE(to, _mm256_permute2x128_si256(out[0], out[1], 0x20));
	STORE(to + VECTOR_BYTES, _mm256_blend_epi32(out[2], out[0], 0xf0));
	STORE(to + 2 * VECTOR_BYTES, _mm256_permute2x128_si256(out[1], out[2], 0x31));
}

/* To the nearest, ties to even. What is too large saturates, and not-a-number is the lowest. */
HTJ2K_INLINE I32
round_to_words(F32 value)
{
	return (I32) _mm256_cvtps_epi32(_mm256_min_ps((F32){ 0 } + 0x1p30f, value));
}
