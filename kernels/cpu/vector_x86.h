/* The operations of vector_baseline.h that AVX2 and AVX-512 spell alike. */
#pragma once

HTJ2K_INLINE U32
max32(U32 a, U32 b)
{
	return (U32) INTRINSIC(max_epi32)((Native) a, (Native) b);
}

HTJ2K_INLINE U32
min32(U32 a, U32 b)
{
	return (U32) INTRINSIC(min_epi32)((Native) a, (Native) b);
}

HTJ2K_INLINE U16
max16(U16 a, U16 b)
{
	return (U16) INTRINSIC(max_epu16)((Native) a, (Native) b);
}

HTJ2K_INLINE F32
clamp_float(F32 value, F32 low, F32 high)
{
	return INTRINSIC(min_ps)(INTRINSIC(max_ps)(value, low), high);
}

HTJ2K_INLINE U32
shift_left(U32 value, U32 count)
{
	return (U32) INTRINSIC(sllv_epi32)((Native) value, (Native) count);
}

HTJ2K_INLINE U32
shift_right(U32 value, U32 count)
{
	return (U32) INTRINSIC(srlv_epi32)((Native) value, (Native) count);
}

HTJ2K_INLINE U32
sum_halves(U16 value)
{
	return (U32) INTRINSIC(madd_epi16)((Native) value, INTRINSIC(set1_epi16)(1));
}

HTJ2K_INLINE U8
shuffle_bytes(U8 bytes, U8 index)
{
	return (U8) INTRINSIC(shuffle_epi8)((Native) bytes, (Native) index);
}

HTJ2K_INLINE I32
widen(HalfI16 value)
{
	return (I32) INTRINSIC(cvtepi16_epi32)((HalfNative) value);
}

HTJ2K_INLINE U32
widen_unsigned(HalfI16 value)
{
	return (U32) INTRINSIC(cvtepu16_epi32)((HalfNative) value);
}

HTJ2K_INLINE uint64_t
deposit_bits(uint64_t bits, uint64_t places)
{
	return _pdep_u64(bits, places);
}

HTJ2K_INLINE U32 permute(U32 value, U32 index);

HTJ2K_INLINE U32
close_gaps(U32 pixels, int size, int pitch)
{
	int words = 16 / pitch * size / 4; /* In use, of each four */

	if (size == pitch)
		return pixels;

#define BYTE_SOURCE(i, n) (uint8_t)(((i) % 16 / size * pitch + (i) % 16 % size) % 16)
#define WORD_SOURCE(i, n) (uint32_t)(((i) / words * 4 + (i) % words) % (n))
	return permute((U32) shuffle_bytes((U8) pixels, (U8){ EACH_LANE(VECTOR_BYTES, BYTE_SOURCE) }),
		(U32){ EACH_LANE(LANES, WORD_SOURCE) });
}
