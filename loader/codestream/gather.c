#include "loader/codestream/gather.h"

/* Long enough to step over a small packet's header, and to bound the waste for tiny blocks. */
#define LONGEST_COPIED_GAP 128

static gboolean
add_range(Htj2kGather *gather, uint64_t from, size_t length, uint64_t longest_gap, GError **error)
{
	Htj2kRun *last = gather->n_runs ? &gather->runs[gather->n_runs - 1] : NULL;
	/* Wraps to a huge value if the range lies before the last run's end. */
	uint64_t gap = last ? from - (last->from + last->length) : G_MAXUINT64;

	if (last && gap <= longest_gap) {
		last->length += gap + length;
		gather->size += gap + length;
		return TRUE;
	}
	if (!htj2k_reserve(
			&gather->runs, &gather->capacity, gather->n_runs + 1ULL, sizeof(Htj2kRun), error))
		return FALSE;

	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): what has capacity is not NULL */
	gather->runs[gather->n_runs++] = (Htj2kRun){ from, gather->size, length };
	gather->size += length;
	return TRUE;
}

gboolean
htj2k_gather_add(Htj2kGather *gather, const Htj2kPlan *plan, const Htj2kBlock *block,
	size_t *offset, GError **error)
{
	if (block->n_pieces == 0 &&
		!add_range(gather, block->offset, block->length, LONGEST_COPIED_GAP, error))
		return FALSE;

	for (int i = 0; i < block->n_pieces; i++) {
		const Htj2kPiece *piece = &plan->pieces[block->offset + i];

		if (!add_range(gather, piece->offset, piece->length, i ? 0 : LONGEST_COPIED_GAP, error))
			return FALSE;
	}
	*offset = gather->size - block->length;
	return TRUE;
}

gboolean
htj2k_gather_read(const Htj2kGather *gather, Htj2kInput *input, uint8_t *buffer, size_t start,
	size_t end, GError **error)
{
	uint32_t first = 0;

	for (uint32_t beyond = gather->n_runs; beyond - first > 1;) {
		uint32_t middle = first + (beyond - first) / 2;

		*(gather->runs[middle].to <= start ? &first : &beyond) = middle;
	}
	for (uint32_t i = first; i < gather->n_runs && gather->runs[i].to < end; i++) {
		const Htj2kRun *run = &gather->runs[i];
		size_t from = MAX(start, run->to), to = MIN(end, run->to + run->length);

		if (from < to &&
			!htj2k_input_read(input, run->from + (from - run->to), buffer + from, to - from, error))
			return FALSE;
	}
	return TRUE;
}

void
htj2k_gather_clear(Htj2kGather *gather)
{
	g_free(gather->runs);
	*gather = (Htj2kGather){ 0 };
}
