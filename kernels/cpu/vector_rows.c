/* Dequantisation and lifting, a vector at a time. */
#include "kernels/cpu/plain.h"
#include "kernels/cpu/rows.h"
#include "kernels/cpu/vector.h"
#include "kernels/cpu/vector_pack.h"

HTJ2K_INLINE Values
convert(U32 stored, const Htj2kBand *band, size_t stored_bytes)
{
#if KIND_BITS == 16 || KIND_BITS == 64
	return (Values) stored;
#else
	I32 integers = stored_bytes == 2 ? widen(LOAD(HalfI16, &stored)) : (I32) stored;

	return CONVERT(__builtin_convertvector(integers, Values), band);
#endif
}

HTJ2K_INLINE Values
load_converted(const uint8_t *from, const Htj2kBand *band, size_t stored_bytes)
{
	U32 stored;

	memcpy(&stored, from, VALUES * stored_bytes);
	return convert(stored, band, stored_bytes);
}

HTJ2K_INLINE void
load_vector(
	Value *to, const uint8_t *from, size_t stride, const Htj2kBand *band, size_t stored_bytes)
{
	__builtin_prefetch(from + stride);
	STORE(to, load_converted(from, band, stored_bytes));
}

/* Fewer than a vector. */
HTJ2K_INLINE void
load_few(void *to, const uint8_t *from, size_t count, const Htj2kBand *band, size_t stored_bytes)
{
	store_part(to, (U32) convert(load_part(from, count * stored_bytes), band, stored_bytes),
		count * sizeof(Value));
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
			load_few(to, from, count, &band, stored_bytes);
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
	size_t stored_bytes = htj2k_stored_bytes(band);

	if (stored_bytes == sizeof(Value))
		load_spans(to, spans, n_spans, y, *band, sizeof(Value));
	else if (stored_bytes == 2 && sizeof(Value) == 4)
		load_spans(to, spans, n_spans, y, *band, 2);
	else
		FOR_KIND(htj2k_plain_rows).load(to, spans, n_spans, y, band);
}

/* A column of vectors at a time, since the rows are short. The last overlaps the one before. */
HTJ2K_INLINE void
load_columns(
	uint8_t *rows, size_t pitch, Htj2kSpan span, size_t n_rows, Htj2kBand band, size_t stored_bytes)
{
	for (size_t next = 0; next < span.count; next += VALUES) {
		size_t i = span.count < VALUES ? 0 : htj2k_min(next, span.count - VALUES);
		const uint8_t *from = span.first_row + i * stored_bytes;
		uint8_t *to = rows + (span.start + i) * sizeof(Value);

		for (size_t y = 0; y < n_rows; y++, from += span.stride, to += pitch)
			if (span.count >= VALUES)
				STORE(to, load_converted(from, &band, stored_bytes));
			else
				load_few(to, from, span.count, &band, stored_bytes);
	}
}

static void
load_rows(void *to, size_t pitch, const Htj2kSpan *span, size_t n_rows, const Htj2kBand *band)
{
	size_t stored_bytes = htj2k_stored_bytes(band);

	if (stored_bytes == sizeof(Value))
		load_columns(to, pitch, *span, n_rows, *band, sizeof(Value));
	else if (stored_bytes == 2 && sizeof(Value) == 4)
		load_columns(to, pitch, *span, n_rows, *band, 2);
	else
		FOR_KIND(htj2k_plain_rows).load_rows(to, pitch, span, n_rows, band);
}

/* Each lane's predecessor, the first of them from the vector that came before. */
HTJ2K_INLINE Values
predecessors(Values *earlier, Values values)
{
	Values shifted = SHUFFLE(VALUES, *earlier, values, LAST_THEN_NEXT);

	*earlier = values;
	return shifted;
}

/* Lifting is done two steps to a pass, since longer chains of dependent operations fill a
 * processor's scheduler. The passes go over a piece of a row at a time, which stays in the cache.
 */
#define PIECE_PAIRS (1024 / sizeof(Value))

/* A row on its way through the steps across. Each step looks only backwards, at the price of
 * falling one sample behind.
 */
typedef struct {
	Values earlier[STEPS / 2];
	Value halfway_low[PIECE_PAIRS], halfway_high[VALUES + PIECE_PAIRS];
} Across;

HTJ2K_INLINE void
start_across(Across *row)
{
	memset(row->earlier, 0, sizeof row->earlier);
	STORE(row->halfway_high, (Values){ 0 });
}

/* Pass 0 of two takes `low` and `high` halfway, and pass 1 ignores them. */
HTJ2K_INLINE void
pass_across(Across *row, int pass, Value *to, const Value *low, const Value *high, size_t pairs)
{
	Values earlier = row->earlier[pass];
	Value *halfway_high = row->halfway_high + VALUES;

	if (pass == 1) {
		low = row->halfway_low;
		high = halfway_high;
	}
	for (size_t k = 0; k < pairs; k += VALUES) {
		Values odd = LOAD(Values, high + k - 1);
		Values even = LIFT(2 * pass, LOAD(Values, low + k), odd, LOAD(Values, high + k));
		Values before = predecessors(&earlier, even);

		odd = LIFT(2 * pass + 1, odd, before, even);
		if (2 * pass + 2 < STEPS) {
			STORE(row->halfway_low + k, before);
			STORE(halfway_high + k, odd);
		}
		else {
			STORE(to + 2 * k, SHUFFLE(VALUES, odd, even, ZIP_LOW));
			STORE(to + 2 * k + VALUES, SHUFFLE(VALUES, odd, even, ZIP_HIGH));
		}
	}
	row->earlier[pass] = earlier;
	if (pass == 1 && pairs == PIECE_PAIRS)
		row->halfway_high[VALUES - 1] = halfway_high[PIECE_PAIRS - 1];
}

/* Steps 2 * pass and the next. With `zeros`, the newest row is first made so. */
HTJ2K_INLINE void
pass_down(void *const *rows, int pass, size_t start, size_t count, bool zeros)
{
	rows += STEPS - 2 - 2 * pass;

	Value *oldest = (Value *) rows[0] + start, *odd = (Value *) rows[1] + start;
	Value *even = (Value *) rows[2] + start, *newest = (Value *) rows[3] + start;

	for (size_t i = 0; i < count; i += VALUES) {
		Values between = LOAD(Values, odd + i);
		Values after = zeros ? (Values){ 0 } : LOAD(Values, newest + i);

		if (zeros)
			STORE(newest + i, after);
		after = LIFT(2 * pass, LOAD(Values, even + i), between, after);
		STORE(even + i, after);
		STORE(odd + i, LIFT(2 * pass + 1, between, LOAD(Values, oldest + i), after));
	}
}

/* Lifts `n_rows` across from two subbands each, and then perhaps down the rows before them. */
HTJ2K_INLINE void
lift_rows(void *const *rows, const void *const *subbands, size_t pairs, int n_rows, bool down)
{
	Across across[2];

	UNROLL
	for (int i = 0; i < n_rows; i++)
		start_across(&across[i]);
	for (size_t k = 0; k < pairs; k += PIECE_PAIRS) {
		size_t count = pairs - k < PIECE_PAIRS ? pairs - k : PIECE_PAIRS;

		UNROLL
		for (int pass = 0; pass < STEPS / 2; pass++) {
			UNROLL
			for (int i = 0; i < n_rows; i++)
				pass_across(&across[i], pass, (Value *) rows[i] + 2 * k,
					(const Value *) subbands[2 * i] + k, (const Value *) subbands[2 * i + 1] + k,
					count);
		}
		UNROLL
		for (int pass = 0; pass < STEPS / 2; pass++)
			if (down)
				pass_down(rows - STEPS, pass, 2 * k, 2 * count, n_rows == 1 && pass == 0);
	}
}

static void
lift_across(void *to, const void *low, const void *high, size_t pairs)
{
	lift_rows(&to, (const void *[]){ low, high }, pairs, 1, false);
}

static void
lift_both_ways(void *const *rows, const void *const *subbands, size_t pairs)
{
	if (subbands[HTJ2K_LH])
		lift_rows(rows + STEPS, subbands, pairs, 2, true);
	else
		lift_rows(rows + STEPS, subbands, pairs, 1, true);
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

const Htj2kRowKernels FOR_KIND(AT_LEVEL(htj2k_rows)) = { load, load_rows, lift_across, lift_down,
	lift_both_ways, pack_pixels };
