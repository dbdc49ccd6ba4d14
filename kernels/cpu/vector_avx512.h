/* The operations of vector_masks.h and vector_baseline.h, for AVX-512 as of Ice Lake and Zen 4. */
#pragma once

#include <immintrin.h>

typedef __m512i Native;
typedef __m256i HalfNative;
#define INTRINSIC(name) _mm512_##name

#include "kernels/cpu/vector_x86.h"

typedef __mmask16 Mask;
typedef __mmask32 Mask16;

#define WINDOW_BITS 1024

HTJ2K_INLINE Mask
less(U32 a, U32 b)
{
	return _mm512_cmplt_epi32_mask((Native) a, (Native) b);
}

HTJ2K_INLINE Mask
equal(U32 a, U32 b)
{
	return _mm512_cmpeq_epi32_mask((Native) a, (Native) b);
}

HTJ2K_INLINE Mask
has_bits(U32 value, U32 bits)
{
	return equal(value & bits, bits);
}

HTJ2K_INLINE Mask16
has_bits16(U16 value, U16 bits)
{
	return _mm512_testn_epi16_mask((Native) ~value, (Native) bits);
}

HTJ2K_INLINE Mask
both(Mask a, Mask b)
{
	return _kand_mask16(a, b);
}

HTJ2K_INLINE Mask
unless(Mask a, Mask b)
{
	return _kandn_mask16(b, a);
}

HTJ2K_INLINE unsigned
lane_bits(Mask mask)
{
	return mask;
}

HTJ2K_INLINE U32
choose(Mask mask, U32 yes, U32 no)
{
	return (U32) _mm512_mask_mov_epi32((Native) no, mask, (Native) yes);
}

HTJ2K_INLINE U32
keep(Mask mask, U32 value)
{
	return (U32) _mm512_maskz_mov_epi32(mask, (Native) value);
}

HTJ2K_INLINE U16
keep16(Mask16 mask, U16 value)
{
	return (U16) _mm512_maskz_mov_epi16(mask, (Native) value);
}

HTJ2K_INLINE U32
add_where(Mask mask, U32 a, U32 b)
{
	return (U32) _mm512_mask_add_epi32((Native) a, mask, (Native) a, (Native) b);
}

HTJ2K_INLINE U16
apply_sign16(U16 magnitude, U16 sign, U16 length)
{
	Native kept =
		(Native) keep16(_mm512_test_epi16_mask((Native) length, (Native) length), magnitude);
	Mask16 odd = _mm512_test_epi16_mask((Native) sign, _mm512_set1_epi16(1));

	return (U16) _mm512_mask_sub_epi16(kept, odd, _mm512_setzero_si512(), kept);
}

HTJ2K_INLINE void
store_part(void *to, U32 value, size_t bytes)
{
	_mm512_mask_storeu_epi8(to, _bzhi_u64(~0ULL, (unsigned) bytes), (Native) value);
}

HTJ2K_INLINE U32
load_part(const void *from, size_t bytes)
{
	return (U32) _mm512_maskz_loadu_epi8(_bzhi_u64(~0ULL, (unsigned) bytes), from);
}

HTJ2K_INLINE HalfI16
narrow(I32 value)
{
	return (HalfI16) _mm512_cvtepi32_epi16((Native) value);
}

HTJ2K_INLINE U32
lookup_bytes(ByteTable table, U32 index)
{
	return (U32) shuffle_bytes((U8) _mm512_broadcast_i32x4((__m128i) table), (U8) index);
}

HTJ2K_INLINE U32
permute(U32 value, U32 index)
{
	return (U32) _mm512_permutexvar_epi32((Native) index, (Native) value);
}

HTJ2K_INLINE uint64_t
bytes_equal(U8 a, U8 b)
{
	return _mm512_cmpeq_epi8_mask((Native) a, (Native) b);
}

HTJ2K_INLINE uint64_t
bytes_above(U8 a, U8 b)
{
	return _mm512_cmpgt_epu8_mask((Native) a, (Native) b);
}

HTJ2K_INLINE U32
gather_words(Mask mask, const uint32_t *table, U32 index)
{
	return (U32) _mm512_mask_i32gather_epi32(
		_mm512_setzero_si512(), mask, (Native) index, table, 4);
}

HTJ2K_INLINE U32
gather_bytes(const uint8_t *bytes, U32 offset)
{
	return (U32) _mm512_i32gather_epi32((Native) offset, bytes, 1);
}

HTJ2K_INLINE U32
floor_log2(U32 value)
{
	return (U32) _mm512_lzcnt_epi32((Native) value) ^ 31;
}

HTJ2K_INLINE U16
power_of_two16(U16 exponent)
{
	return (U16) _mm512_sllv_epi16(_mm512_set1_epi16(1), (Native) exponent);
}

HTJ2K_INLINE U32
funnel(U32 low, U32 high, U32 count)
{
	return (U32) _mm512_shrdv_epi32((Native) low, (Native) high, (Native) count);
}

HTJ2K_INLINE U32
window_words(const uint8_t *window, U32 index)
{
	return (U32) _mm512_permutex2var_epi32(
		LOAD(Native, window), (Native) index, LOAD(Native, window + 64));
}

HTJ2K_INLINE U32
running_sum(U32 value)
{
	Native zero = _mm512_setzero_si512();

	value += (U32) _mm512_alignr_epi32((Native) value, zero, 15);
	value += (U32) _mm512_alignr_epi32((Native) value, zero, 14);
	value += (U32) _mm512_alignr_epi32((Native) value, zero, 12);
	return value + (U32) _mm512_alignr_epi32((Native) value, zero, 8);
}
