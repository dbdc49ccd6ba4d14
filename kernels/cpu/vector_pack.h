/* Colour and packing, LANES pixels at a time. A part of vector_rows.c. */
#pragma once

#include "kernels/cpu/plain.h"
#include "kernels/cpu/rows.h"
#include "kernels/cpu/vector.h"

#if KIND_BITS == 16
#define VALUES SHORT_LANES
#elif KIND_BITS == 64
#define VALUES LONG_LANES
#else
#define VALUES LANES
#endif

typedef VECTOR_OF(Value, VECTOR_BYTES) Values;

#if KIND_BITS == 64
static void
pack_pixels(uint8_t *to, size_t stride, const void *const *rows, size_t count,
	const Htj2kPixelFormat *format)
{
	htj2k_plain_rows_int64.pack(to, stride, rows, count, format);
}
#else

/* Samples of LANES pixels. */
typedef VECTOR_OF(Value, LANES * sizeof(Value)) Samples;

/* Adding this to a float of up to 22 bits leaves the nearest integer in its low bits. */
#define ROUNDER 0x1.8p23f
#define DEEPEST_ROUNDED 22

/* Only the low 16 bits are meant. */
HTJ2K_INLINE U32
to_range(Samples samples, Htj2kRange range)
{
#if KIND_BITS == 0
	F32 clamped = clamp_float(samples, (F32){ 0 } + range.low_float, (F32){ 0 } + range.high_float);

	return (U32) (clamped + ROUNDER) + range.level_shift;
#else
#if KIND_BITS == 16
	U32 values = (U32) widen(samples);
#else
	U32 values = (U32) samples;
#endif
	return min32(max32(values, splat(range.low)), splat(range.high)) + range.level_shift;
#endif
}

#define UNDO_TRANSFORM(samples) \
	do { \
		__auto_type y = (samples)[0]; \
		__auto_type cb = (samples)[1]; \
		__auto_type cr = (samples)[2]; \
\
		(samples)[0] = RED(y, cb, cr); \
		(samples)[1] = GREEN(y, cb, cr); \
		(samples)[2] = BLUE(y, cb, cr); \
	} while (0)

/* A store's bytes beyond its pixels are overwritten by the next. */
HTJ2K_INLINE void
pack_as(uint8_t *to, size_t stride, const void *const *rows, size_t count,
	const Htj2kPixelFormat *shared, int n_components, int sample_bytes, unsigned halved)
{
	const Htj2kPixelFormat format = *shared;
	const int size = n_components * sample_bytes;
	const uint32_t sample_mask = (1U << 8 * sample_bytes) - 1;
	const Value *lines[HTJ2K_PACKED_COMPONENTS] = { rows[0], rows[1 % n_components],
		rows[2 % n_components], rows[3 % n_components] };
	const uint8_t *end = to + count * size;

	for (size_t i = 0; i < count; i += LANES) {
		Samples samples[HTJ2K_PACKED_COMPONENTS];
		U32 words[2] = { 0 };
		uint8_t *at = to + i * size;

		for (int line = 0; line < LANES * size; line += 64)
			__builtin_prefetch(at + stride + line, 1);

		UNROLL
		for (int c = 0; c < n_components; c++)
			samples[c] = LOAD(Samples, lines[c] + (i >> (halved >> c & 1)));
		if (n_components >= 3 && format.transformed)
			UNDO_TRANSFORM(samples);
		UNROLL
		for (int c = 0; c < n_components; c++) {
			int place = 8 * (c * sample_bytes % 4);
			U32 values = to_range(samples[c], format.ranges[c]);

			if (halved >> c & 1)
				values = SHUFFLE(LANES, values, values, EACH_TWICE);
			words[c * sample_bytes / 4] |=
				(values << (format.packing.shift + place)) & sample_mask << place;
		}

		if (size <= 4)
			store_up_to(at, close_gaps(words[0], size, 4), end - at);
		else {
			store_up_to(
				at, close_gaps(SHUFFLE(LANES, words[0], words[1], ZIP_LOW), size, 8), end - at);
			if (end - at > LANES / 2 * size)
				store_up_to(at + LANES / 2 * size,
					close_gaps(SHUFFLE(LANES, words[0], words[1], ZIP_HIGH), size, 8),
					end - at - LANES / 2 * size);
		}
	}
}

HTJ2K_INLINE void
pack_components(uint8_t *to, size_t stride, const void *const *rows, size_t count,
	const Htj2kPixelFormat *format, int n_components)
{
	bool is_bytes = format->packing.sample_bytes == 1;

	/* Most images have no halved row, so let the compiler leave that out. */
	if (!format->halved && is_bytes)
		pack_as(to, stride, rows, count, format, n_components, 1, 0);
	else if (!format->halved)
		pack_as(to, stride, rows, count, format, n_components, 2, 0);
	else if (is_bytes)
		pack_as(to, stride, rows, count, format, n_components, 1, format->halved);
	else
		pack_as(to, stride, rows, count, format, n_components, 2, format->halved);
}

#ifdef HAS_BYTE_TRIPLES
#if KIND_BITS == 16
typedef I16 Integers;
#define TO_BYTES shorts_to_bytes
#else
typedef I32 Integers;
#define TO_BYTES words_to_bytes
#endif
#if KIND_BITS == 0
#define TO_INTEGERS round_to_words
#else
#define TO_INTEGERS
#endif

#define HALVED_CHROMA 6

static bool
is_plain_rgb(const Htj2kPixelFormat *format)
{
	return format->n_components == 3 && format->packing.sample_bytes == 1 &&
		format->packing.shift == 0 && format->ranges[0].level_shift == 128 &&
		format->ranges[1].level_shift == 128 && format->ranges[2].level_shift == 128 &&
		(!format->halved || format->halved == HALVED_CHROMA);
}

/* For at least VECTOR_BYTES pixels, and an even number if `halved`. The last vector overlaps the
 * one before. */
HTJ2K_INLINE void
pack_plain_rgb(uint8_t *to, size_t stride, const void *const *rows, size_t count, bool transformed,
	bool halved)
{
	const Value *lines[3] = { rows[0], rows[1], rows[2] };

	for (size_t next = 0; next < count; next += VECTOR_BYTES) {
		size_t i = htj2k_min(next, count - VECTOR_BYTES);
		Integers parts[3][sizeof(Value)];
		U8 planes[3];

		__builtin_prefetch(to + stride + 3 * i, 1);
		__builtin_prefetch(to + stride + 3 * i + 64, 1);
		UNROLL
		for (size_t part = 0; part < sizeof(Value); part++) {
			Values samples[3];

			UNROLL
			for (int c = 0; c < 3; c++)
				samples[c] = LOAD(Values,
					lines[c] +
						(halved && c > 0 ? i / 2 + part % (sizeof(Value) / 2) * VALUES
										 : i + part * VALUES));
			if (transformed)
				UNDO_TRANSFORM(samples);
			UNROLL
			for (int c = 0; c < 3; c++)
				parts[c][part] = TO_INTEGERS(samples[c]);
		}
		UNROLL
		for (int c = 0; c < 3; c++) {
			planes[c] = TO_BYTES(parts[c]) + 128;

			/* Both halves of the vector hold all its samples. */
			if (halved && c > 0)
				planes[c] = shuffle_bytes(planes[c], (U8){ EACH_LANE(VECTOR_BYTES, EACH_TWICE) });
		}
		store_byte_triples(to + 3 * i, planes);
	}
}
#endif

static __attribute__((noinline)) void
pack_vectors(uint8_t *to, size_t stride, const void *const *rows, size_t count,
	const Htj2kPixelFormat *format)
{
#ifdef HAS_BYTE_TRIPLES
	if (count >= VECTOR_BYTES && is_plain_rgb(format)) {
		if (format->halved) {
			pack_plain_rgb(to, stride, rows, count & ~(size_t) 1, false, true);
			if (count % 2)
				pack_pixel(to, rows, count - 1, format);
		}
		else if (format->transformed)
			pack_plain_rgb(to, stride, rows, count, true, false);
		else
			pack_plain_rgb(to, stride, rows, count, false, false);
		return;
	}
#endif
	bool deep = format->packing.sample_bytes > 2;

	for (int c = 0; c < format->n_components; c++)
		deep |= format->ranges[c].high >= 1 << DEEPEST_ROUNDED;

	if (deep)
		FOR_KIND(htj2k_plain_rows).pack(to, stride, rows, count, format);
	else if (format->n_components == 1)
		pack_components(to, stride, rows, count, format, 1);
	else if (format->n_components == 2)
		pack_components(to, stride, rows, count, format, 2);
	else if (format->n_components == 3)
		pack_components(to, stride, rows, count, format, 3);
	else
		pack_components(to, stride, rows, count, format, 4);
}

/* Lone pixels are usual at the edges of tiles with subsampled components. */
static void
pack_pixels(uint8_t *to, size_t stride, const void *const *rows, size_t count,
	const Htj2kPixelFormat *format)
{
	if (count == 1)
		pack_pixel(to, rows, 0, format);
	else
		pack_vectors(to, stride, rows, count, format);
}

#endif
