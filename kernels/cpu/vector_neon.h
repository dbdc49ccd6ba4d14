/* The operations of vector_baseline.h for which 64-bit Arm has instructions of its own. */
#pragma once

#include <arm_neon.h>

#define WINDOW_BITS 512

HTJ2K_INLINE U32
max32(U32 a, U32 b)
{
	return (U32) vmaxq_s32((int32x4_t) a, (int32x4_t) b);
}

HTJ2K_INLINE U32
min32(U32 a, U32 b)
{
	return (U32) vminq_s32((int32x4_t) a, (int32x4_t) b);
}

HTJ2K_INLINE U16
max16(U16 a, U16 b)
{
	return (U16) vmaxq_u16((uint16x8_t) a, (uint16x8_t) b);
}

HTJ2K_INLINE U32
sum_halves(U16 value)
{
	return (U32) vpaddlq_u16((uint16x8_t) value);
}

HTJ2K_INLINE U32
lookup_bytes(ByteTable table, U32 index)
{
	return (U32) vqtbl1q_u8((uint8x16_t) table, (uint8x16_t) index);
}

HTJ2K_INLINE uint8x16_t
bytes_of_words(U32 index)
{
	return (uint8x16_t) (index * 0x04040404 + 0x03020100);
}

HTJ2K_INLINE U32
window_words(const uint8_t *window, U32 index)
{
	return (U32) vqtbl4q_u8(vld1q_u8_x4(window), bytes_of_words(index));
}

HTJ2K_INLINE U32
floor_log2(U32 value)
{
	return (U32) vclzq_u32((uint32x4_t) value) ^ 31;
}

HTJ2K_INLINE U16
power_of_two16(U16 exponent)
{
	return (U16) vshlq_u16(vdupq_n_u16(1), (int16x8_t) exponent);
}
