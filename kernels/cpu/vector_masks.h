/* Conditions on lanes, where a mask is a vector with all bits set in the lanes that meet it. */
#pragma once

typedef U32 Mask;
typedef U16 Mask16;

/* As signed numbers. */
HTJ2K_INLINE Mask
less(U32 a, U32 b)
{
	return (Mask) ((I32) a < (I32) b);
}

HTJ2K_INLINE Mask
equal(U32 a, U32 b)
{
	return (Mask) (a == b);
}

/* All of them. */
HTJ2K_INLINE Mask
has_bits(U32 value, U32 bits)
{
	return equal(value & bits, bits);
}

HTJ2K_INLINE Mask16
has_bits16(U16 value, U16 bits)
{
	return (Mask16) ((value & bits) == bits);
}

HTJ2K_INLINE Mask
both(Mask a, Mask b)
{
	return a & b;
}

HTJ2K_INLINE Mask
unless(Mask a, Mask b)
{
	return a & ~b;
}

HTJ2K_INLINE U32
choose(Mask mask, U32 yes, U32 no)
{
	return (yes & mask) | (no & ~mask);
}

/* The other lanes become 0. */
HTJ2K_INLINE U32
keep(Mask mask, U32 value)
{
	return value & mask;
}

HTJ2K_INLINE U16
keep16(Mask16 mask, U16 value)
{
	return value & mask;
}

HTJ2K_INLINE U32
add_where(Mask mask, U32 a, U32 b)
{
	return a + (b & mask);
}

/* Up to a vector, without a call. */
HTJ2K_INLINE void
copy_part(uint8_t *to, const uint8_t *from, size_t bytes)
{
	UNROLL
	for (size_t size = VECTOR_BYTES; size > 0; size /= 2)
		if (bytes >= size) {
			memcpy(to, from, size);
			memcpy(to + bytes - size, from + bytes - size, size);
			return;
		}
}

HTJ2K_INLINE void
store_part(void *to, U32 value, size_t bytes)
{
	copy_part(to, (const uint8_t *) &value, bytes);
}

HTJ2K_INLINE U32
load_part(const void *from, size_t bytes)
{
	U32 value = { 0 };

	copy_part((uint8_t *) &value, from, bytes);
	return value;
}
