/* Dequantisation, lifting, colour and packing, a vector at a time. */
#include "kernels/cpu/plain.h"
#include "kernels/cpu/rows.h"
#include "kernels/cpu/vector.h"

#define PLAIN FOR_KIND(htj2k_plain_rows)

#if KIND_BITS == 16
#define VALUES SHORT_LANES
#else
#define VALUES LANES
#endif

typedef VECTOR_OF(Value, VECTOR_BYTES) Values;

/* Samples of LANES pixels. */
typedef VECTOR_OF(Value, LANES * sizeof(Value)) Samples;

/* Adding this to a float of up to 22 bits leaves the nearest integer in its low bits. */
#define ROUNDER 0x1.8p23f
#define DEEPEST_ROUNDED 22

HTJ2K_INLINE Values
convert(U32 stored, const Htj2kBand *band, size_t stored_bytes)
{
#if KIND_BITS == 16
	return (Values) stored;
#else
	I32 integers = stored_bytes == 2 ? widen(LOAD(HalfI16, &stored)) : (I32) stored;

	return CONVERT(__builtin_convertvector(integers, Values), band);
#endif
}

HTJ2K_INLINE void
load_vector(
	Value *to, const uint8_t *from, size_t stride, const Htj2kBand *band, size_t stored_bytes)
{
	U32 stored;

	__builtin_prefetch(from + stride);
	memcpy(&stored, from, VALUES * stored_bytes);
	STORE(to, convert(stored, band, stored_bytes));
}

HTJ2K_INLINE void
load_spans(Value *row, const Htj2kSpan *spans, size_t n_spans, size_t y, Htj2kBand band,
	size_t stored_bytes)
{
	for (size_t s = 0; s < n_spans; s++) {
		size_t count = spans[s].count, stride = spans[s].stride;
		const uint8_t *from = spans[s].first_row + y * stride;
		Value *to = row + spans[s].start;

		if (count < VALUES) {
			__builtin_prefetch(from + 2 * stride);
			store_part(to,
				(U32) convert(load_part(from, count * stored_bytes), &band, stored_bytes),
				count * sizeof(Value));
			continue;
		}
		/* The first and the last vector overlap the others, whose stores are aligned. */
		load_vector(to, from, stride, &band, stored_bytes);
		for (size_t i = VALUES - (uintptr_t) to % VECTOR_BYTES / sizeof(Value); i < count - VALUES;
			 i += VALUES)
			load_vector(to + i, from + i * stored_bytes, stride, &band, stored_bytes);
		load_vector(to + count - VALUES, from + (count - VALUES) * stored_bytes, stride, &band,
			stored_bytes);
	}
}

static void
load(void *to, const Htj2kSpan *spans, size_t n_spans, size_t y, const Htj2kBand *band)
{
	if (htj2k_stored_bytes(band) == 2)
		load_spans(to, spans, n_spans, y, *band, 2);
	else if (htj2k_stored_bytes(band) == 4 && KIND_BITS != 16)
		load_spans(to, spans, n_spans, y, *band, 4);
	else
		PLAIN.load(to, spans, n_spans, y, band);
}

/* Each lane's predecessor, the first of them from the vector that came before. */
HTJ2K_INLINE Values
predecessors(Values *earlier, Values values)
{
	Values shifted = SHUFFLE(VALUES, *earlier, values, LAST_THEN_NEXT);

	*earlier = values;
	return shifted;
}

/* A row on its way through the steps across. */
typedef struct {
	Values earlier[STEPS];
	Values lifted, after; /* What the next step changes, and its later neighbours */
	Values samples[2];
} Across;

/* Each step looks only backwards, at the price of falling one sample behind. */
HTJ2K_INLINE void
step_across(Across *row, int step)
{
	Values before = predecessors(&row->earlier[step], row->after);

	row->after = LIFT(step, row->lifted, before, row->after);
	row->lifted = before;
}

HTJ2K_INLINE void
begin_pairs(Across *row, const Value *low, const Value *high)
{
	row->lifted = LOAD(Values, low);
	row->after = LOAD(Values, high);
	UNROLL
	for (int step = 0; step < STEPS / 2; step++)
		step_across(row, step);
}

HTJ2K_INLINE void
finish_pairs(Across *row)
{
	UNROLL
	for (int step = STEPS / 2; step < STEPS; step++)
		step_across(row, step);

	/* The last step's later neighbours were the even samples. */
	row->samples[0] = SHUFFLE(VALUES, row->after, row->earlier[STEPS - 1], ZIP_LOW);
	row->samples[1] = SHUFFLE(VALUES, row->after, row->earlier[STEPS - 1], ZIP_HIGH);
}

static void
lift_across(void *to, const void *low, const void *high, size_t pairs)
{
	Across row = { 0 };

	for (size_t k = 0; k < pairs; k += VALUES) {
		begin_pairs(&row, (const Value *) low + k, (const Value *) high + k);
		finish_pairs(&row);
		STORE((Value *) to + 2 * k, row.samples[0]);
		STORE((Value *) to + 2 * k + VALUES, row.samples[1]);
	}
}

static void
lift_down(void *row, const void *before, const void *after, size_t count, int step)
{
	for (size_t i = 0; i < count; i += VALUES) {
		Values values = LOAD(Values, (Value *) row + i);
		Values above = LOAD(Values, (const Value *) before + i);
		Values below = LOAD(Values, (const Value *) after + i);

		STORE((Value *) row + i, LIFT(step, values, above, below));
	}
}

HTJ2K_INLINE void
lift_columns(Value *const rows[STEPS + 2], size_t i, Values even, Values odd)
{
	Values lifted = even, after = odd;

	STORE(rows[STEPS + 1] + i, odd);
	UNROLL
	for (int row = STEPS; row > 0; row--) {
		Values before = LOAD(Values, rows[row - 1] + i);

		after = LIFT(STEPS - row, lifted, before, after);
		STORE(rows[row] + i, after);
		lifted = before;
	}
}

/* Three vectors of pairs are under way at once, each a third of the steps behind the next. That
 * keeps the chains of dependent operations short enough for a processor to overlap.
 */
HTJ2K_INLINE void
lift_subbands(void *const *rows, const void *const *subbands, size_t pairs, int n_rows)
{
	const Value *inputs[] = { subbands[0], subbands[1], subbands[2], subbands[3] };
	Across across[2] = { 0 };
	Value *lines[STEPS + 2];

	UNROLL
	for (int i = 0; i < STEPS + 2; i++)
		lines[i] = rows[i];
	UNROLL
	for (int i = 0; i < n_rows; i++) {
		begin_pairs(&across[i], inputs[2 * i], inputs[2 * i + 1]);
		finish_pairs(&across[i]);
		begin_pairs(&across[i], inputs[2 * i] + VALUES, inputs[2 * i + 1] + VALUES);
	}

	for (size_t k = 0;; k += VALUES) {
		lift_columns(lines, 2 * k, across[0].samples[0], across[1].samples[0]);
		lift_columns(lines, 2 * k + VALUES, across[0].samples[1], across[1].samples[1]);
		if (k + VALUES >= pairs)
			return;

		UNROLL
		for (int i = 0; i < n_rows; i++) {
			finish_pairs(&across[i]);
			begin_pairs(
				&across[i], inputs[2 * i] + k + 2 * VALUES, inputs[2 * i + 1] + k + 2 * VALUES);
		}
	}
}

static void
lift_both_ways(void *const *rows, const void *const *subbands, size_t pairs)
{
	if (subbands[HTJ2K_LH])
		lift_subbands(rows, subbands, pairs, 2);
	else
		lift_subbands(rows, subbands, pairs, 1);
}

static void
double_up(void *to, const void *from, size_t count)
{
	for (size_t i = 0; i < count; i += VALUES) {
		Values values = LOAD(Values, (const Value *) from + i);

		STORE((Value *) to + 2 * i, SHUFFLE(VALUES, values, values, ZIP_LOW));
		STORE((Value *) to + 2 * i + VALUES, SHUFFLE(VALUES, values, values, ZIP_HIGH));
	}
}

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

/* A store's bytes beyond its pixels are overwritten by the next. */
HTJ2K_INLINE void
pack_as(uint8_t *to, size_t stride, const void *const *rows, size_t count,
	const Htj2kPixelFormat *shared, int n_components, int sample_bytes)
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
			samples[c] = LOAD(Samples, lines[c] + i);
		if (n_components >= 3 && format.transformed) {
			Samples y = samples[0], cb = samples[1], cr = samples[2];

			samples[0] = RED(y, cb, cr);
			samples[1] = GREEN(y, cb, cr);
			samples[2] = BLUE(y, cb, cr);
		}
		UNROLL
		for (int c = 0; c < n_components; c++) {
			int place = 8 * (c * sample_bytes % 4);

			words[c * sample_bytes / 4] |=
				(to_range(samples[c], format.ranges[c]) << (format.packing.shift + place)) &
				sample_mask << place;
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
	if (format->packing.sample_bytes == 1)
		pack_as(to, stride, rows, count, format, n_components, 1);
	else
		pack_as(to, stride, rows, count, format, n_components, 2);
}

static void
pack(uint8_t *to, size_t stride, const void *const *rows, size_t count,
	const Htj2kPixelFormat *format)
{
	bool deep = format->packing.sample_bytes > 2;

	for (int c = 0; c < format->n_components; c++)
		deep |= format->ranges[c].high >= 1 << DEEPEST_ROUNDED;

	if (deep)
		PLAIN.pack(to, stride, rows, count, format);
	else if (format->n_components == 1)
		pack_components(to, stride, rows, count, format, 1);
	else if (format->n_components == 2)
		pack_components(to, stride, rows, count, format, 2);
	else if (format->n_components == 3)
		pack_components(to, stride, rows, count, format, 3);
	else
		pack_components(to, stride, rows, count, format, 4);
}

const Htj2kRowKernels FOR_KIND(
	AT_LEVEL(htj2k_rows)) = { load, lift_across, lift_down, lift_both_ways, double_up, pack };
