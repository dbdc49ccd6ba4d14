/* The operations that differ between instruction levels, in a form that any processor runs. */
#pragma once

/* One bit for each lane. */
static inline unsigned
lane_bits(Mask mask)
{
	U64 bits = (U64) (mask & (U32){ 1, 2, 4, 8 });
	uint64_t all = bits[0] | bits[1];

	return (unsigned) (all | all >> 32);
}

/* Negates `magnitude` where `sign` is odd. Gives 0 where the small `length` is 0, and `sign` too.
 */
static inline U16
apply_sign16(U16 magnitude, U16 sign, U16 length)
{
	return (keep16((Mask16) (length != 0), magnitude) ^ -(sign & 1)) + (sign & 1);
}

/* Not-a-number becomes `low`. */
static inline F32
clamp_float(F32 value, F32 low, F32 high)
{
	value = (F32) choose((Mask) (value > low), (U32) value, (U32) low);
	return (F32) choose((Mask) (value < high), (U32) value, (U32) high);
}

/* A count over 31 gives some value. */
static inline U32
shift_left(U32 value, U32 count)
{
	return value << (count & 31);
}

static inline U32
shift_right(U32 value, U32 count)
{
	return value >> (count & 31);
}

/* 32 of the 64 bits, from bit `count` modulo 32. */
static inline U32
funnel(U32 low, U32 high, U32 count)
{
	return shift_right(low, count) | shift_left(high << 1, ~count);
}

static inline I32
widen(HalfI16 value)
{
	return __builtin_convertvector(value, I32);
}

static inline U32
widen_unsigned(HalfI16 value)
{
	return (U32) widen(value) & 0xffff;
}

/* For values that fit. */
static inline HalfI16
narrow(I32 value)
{
	return __builtin_convertvector(value, HalfI16);
}

/* Brings together pixels of `size` bytes that begin every `pitch` bytes, 4 or 8, with zeros
 * between. */
static inline U32
close_gaps(U32 pixels, int size, int pitch)
{
	U64 halves = (U64) pixels;
	int bits = 8 * size * 8 / pitch; /* In use, of each half */

	if (size == pitch)
		return pixels;
	if (pitch == 4)
		halves = (halves & 0xffffffff) | halves >> 32 << 8 * size;
	return (U32) (U64){ halves[0] | halves[1] << bits, halves[1] >> (64 - bits) };
}

/* One bit for each byte. */
static inline uint64_t
bytes_equal(U8 a, U8 b)
{
	U64 flags = (U64) (a == b) & 0x0101010101010101;

	return flags[0] * 0x0102040810204080 >> 56 | flags[1] * 0x0102040810204080 >> 56 << 8;
}

static inline uint64_t
bytes_above(U8 a, U8 b)
{
	U64 flags = (U64) (a > b) & 0x0101010101010101;

	return flags[0] * 0x0102040810204080 >> 56 | flags[1] * 0x0102040810204080 >> 56 << 8;
}

/* Every index must be valid, masked or not. */
static inline U32
gather_words(Mask mask, const uint32_t *table, U32 index)
{
	U32 result;

	for (int i = 0; i < LANES; i++)
		result[i] = table[index[i]];
	return keep(mask, result);
}

static inline U32
gather_bytes(const uint8_t *bytes, U32 offset)
{
	U32 result;

	for (int i = 0; i < LANES; i++)
		result[i] = LOAD(uint32_t, bytes + offset[i]);
	return result;
}

/* Each lane becomes the sum of itself and those before it. */
static inline U32
running_sum(U32 value)
{
	value += (U32){ 0, value[0], value[1], value[2] };
	return value + (U32){ 0, 0, value[0], value[1] };
}

/* Moves the low bits, in order, to the set bits of `places`. */
static inline uint64_t
deposit_bits(uint64_t bits, uint64_t places)
{
	uint64_t result = 0;

	for (; places; places &= places - 1, bits >>= 1)
		result |= places & -places & -(bits & 1);
	return result;
}

#ifdef __aarch64__
#include "kernels/cpu/vector_neon.h"
#else

/* How far window_words reaches. */
#define WINDOW_BITS 1024

/* As signed numbers. */
static inline U32
max32(U32 a, U32 b)
{
	return choose(less(a, b), b, a);
}

static inline U32
min32(U32 a, U32 b)
{
	return choose(less(a, b), a, b);
}

/* As unsigned numbers. */
static inline U16
max16(U16 a, U16 b)
{
	return a + keep16((Mask16) (b > a), b - a);
}

static inline U32
sum_halves(U16 value)
{
	return ((U32) value & 0xffff) + ((U32) value >> 16);
}

/* Looks up both halves of each lane. Entry 0 must be 0. */
static inline U32
lookup_bytes(ByteTable table, U32 index)
{
	U32 result;

	for (int i = 0; i < LANES; i++)
		result[i] = table[index[i] & 15] | table[index[i] >> 16 & 15] << 16;
	return result;
}

static inline U32
window_words(const uint8_t *window, U32 index)
{
	return gather_bytes(window, index * 4);
}

/* For values from 1 to 2^31 - 1. */
static inline U32
floor_log2(U32 value)
{
	/* Clearing the second bit stops the conversion from rounding up. */
	return short_log2(value & ~(value >> 1));
}

/* For exponents up to 16, which gives 0. */
static inline U16
power_of_two16(U16 exponent)
{
	U32 low = (U32) __builtin_convertvector((F32) ((((U32) exponent & 15) + 127) << 23), I32);
	U32 high =
		(U32) __builtin_convertvector((F32) ((((U32) exponent >> 16 & 15) + 127) << 23), I32);

	return keep16((Mask16) (exponent != 16), (U16) (low | high << 16));
}

#endif
