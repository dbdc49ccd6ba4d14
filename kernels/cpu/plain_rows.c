/* Dequantisation, lifting, colour and packing, one sample at a time. */
#include <string.h>

#include "kernels/cpu/plain.h"
#include "kernels/cpu/rows.h"

static Value
stored_value(const void *row, size_t i, int bytes)
{
	if (bytes == 2)
		return (Value) ((const int16_t *) row)[i];
	return bytes == 4 ? (Value) ((const int32_t *) row)[i] : (Value) ((const int64_t *) row)[i];
}

static void
load(void *to, const Htj2kSpan *spans, size_t n_spans, size_t y, const Htj2kBand *band)
{
	Value *values = to;
	int bytes = htj2k_stored_bytes(band);

	for (const Htj2kSpan *span = spans; span < spans + n_spans; span++)
		for (size_t i = 0; i < span->count; i++)
			values[span->start + i] =
				CONVERT(stored_value(span->first_row + y * span->stride, i, bytes), band);
}

static void
load_rows(void *to, size_t pitch, const Htj2kSpan *span, size_t n_rows, const Htj2kBand *band)
{
	for (size_t y = 0; y < n_rows; y++)
		load((uint8_t *) to + y * pitch, span, 1, y, band);
}

static void
lift_across(void *to, const void *low, const void *high, size_t pairs)
{
	Value *samples = (Value *) to + STEPS - 1;

	for (size_t k = 0; k < pairs; k++) {
		samples[2 * k] = ((const Value *) low)[k];
		samples[2 * k + 1] = ((const Value *) high)[k];
	}
	for (int step = 0; step < STEPS; step++)
		for (size_t i = step + 2; i + 1 < 2 * pairs; i += 2)
			samples[i] = (Value) LIFT(step, samples[i], samples[i - 1], samples[i + 1]);
}

static void
lift_down(void *row, const void *before, const void *after, size_t count, int step)
{
	Value *samples = row;
	const Value *above = before, *below = after;

	for (size_t i = 0; i < count; i++)
		samples[i] = (Value) LIFT(step, samples[i], above[i], below[i]);
}

static void
lift_both_ways(void *const *rows, const void *const *subbands, size_t pairs)
{
	lift_across(rows[STEPS], subbands[HTJ2K_LL], subbands[HTJ2K_HL], pairs);
	if (subbands[HTJ2K_LH])
		lift_across(rows[STEPS + 1], subbands[HTJ2K_LH], subbands[HTJ2K_HH], pairs);
	else
		memset(rows[STEPS + 1], 0, 2 * pairs * sizeof(Value));
	for (int row = STEPS; row > 0; row--)
		lift_down(rows[row], rows[row - 1], rows[row + 1], 2 * pairs, STEPS - row);
}

static void
pack(uint8_t *to, size_t stride, const void *const *rows, size_t count,
	const Htj2kPixelFormat *shared)
{
	/* A copy, which the stores cannot alias. */
	const Htj2kPixelFormat format = *shared;

	for (size_t i = 0; i < count; i++)
		pack_pixel(to, rows, i, &format);
}

const Htj2kRowKernels FOR_KIND(
	htj2k_plain_rows) = { load, load_rows, lift_across, lift_down, lift_both_ways, pack };
