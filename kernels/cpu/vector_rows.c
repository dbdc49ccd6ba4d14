/* Dequantisation and lifting, a vector at a time. */
#include "kernels/cpu/plain.h"
#include "kernels/cpu/rows.h"
#include "kernels/cpu/vector.h"
#include "kernels/cpu/vector_pack.h"

#if KIND_BITS == 16
#define VALUES SHORT_LANES
#elif KIND_BITS == 64
#define VALUES LONG_LANES
#else
#define VALUES LANES
#endif

typedef VECTOR_OF(Value, VECTOR_BYTES) Values;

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
	size_t stored_bytes = htj2k_stored_bytes(band);

	if (stored_bytes == sizeof(Value))
		load_spans(to, spans, n_spans, y, *band, sizeof(Value));
	else if (stored_bytes == 2 && sizeof(Value) == 4)
		load_spans(to, spans, n_spans, y, *band, 2);
	else
		FOR_KIND(htj2k_plain_rows).load(to, spans, n_spans, y, band);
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

const Htj2kRowKernels FOR_KIND(AT_LEVEL(htj2k_rows)) = { load, lift_across, lift_down,
	lift_both_ways, double_up, pack_pixels };
