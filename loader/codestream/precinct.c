#include <string.h>

#include "loader/codestream/precinct_state.h"

/* Room is made at once for at most this many blocks, so a usual precinct is one allocation. */
#define BLOCKS_RESERVED 16

Htj2kPrecinct *
htj2k_precinct_new(const Htj2kRect *blocks, int n_bands, int style, size_t *account, GError **error)
{
	uint64_t expected = 0;

	for (int b = 0; b < n_bands; b++)
		expected += htj2k_rect_area(blocks[b]);
	expected = MIN(expected, BLOCKS_RESERVED);

	uint32_t n_nodes = n_bands + (expected > 3 ? expected : 0);
	size_t size = sizeof(Htj2kPrecinct) + n_nodes * sizeof(Node) +
		expected * (sizeof(Htj2kContribution) + sizeof(Htj2kCodedBlock));
	Htj2kPrecinct *p = g_try_malloc(size);
	if (!p) {
		htj2k_fail(error, HTJ2K_ERROR_MEMORY, "out of memory");
		return NULL;
	}

	/* Field by field, since clearing the whole first would cost as much again. */
	p->n_bands = p->n_nodes = n_bands;
	p->style = style;
	p->in_order = true;
	p->size = p->bytes = size;
	p->account = account;
	p->n_blocks = p->n_contributions = p->n_placed = 0;
	p->node_capacity = n_nodes;
	p->block_capacity = p->contribution_capacity = expected;
	*account += size;
	p->contributions = (Htj2kContribution *) (p + 1);
	p->blocks = (Htj2kCodedBlock *) (p->contributions + expected);
	p->nodes = (Node *) (p->blocks + expected);
	for (int b = 0; b < n_bands; b++) {
		uint32_t columns = htj2k_rect_width(blocks[b]), rows = htj2k_rect_height(blocks[b]);
		uint32_t longer = MAX(columns, rows);

		p->bands[b] = (Band){ blocks[b].x0, blocks[b].y0, columns, rows,
			longer > 1 ? (int) g_bit_storage(longer - 1) : 0 };
		p->nodes[b] = (Node){ 0 };
	}
	return p;
}

static bool
is_inline(const Htj2kPrecinct *precinct, const void *array)
{
	return (uintptr_t) array - (uintptr_t) precinct < precinct->size;
}

void
htj2k_precinct_free(Htj2kPrecinct *precinct)
{
	void *arrays[] = { precinct->nodes, precinct->blocks, precinct->contributions };

	*precinct->account -= precinct->bytes;
	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		if (!is_inline(precinct, arrays[i]))
			g_free(arrays[i]);
	g_free(precinct);
}

gboolean
htj2k_precinct_grow(Htj2kPrecinct *precinct, void *items, uint32_t *capacity, uint64_t count,
	size_t size, GError **error)
{
	void *old, *moved;
	uint32_t old_capacity = *capacity;

	memcpy(&old, items, sizeof old);

	bool was_inline = is_inline(precinct, old);

	moved = was_inline ? NULL : old;
	if (!htj2k_grow(&moved, capacity, count, size, error))
		return FALSE;
	if (was_inline)
		memcpy(moved, old, old_capacity * size);
	memcpy(items, &moved, sizeof moved);

	size_t added = (*capacity - (was_inline ? 0 : old_capacity)) * size;

	precinct->bytes += added;
	*precinct->account += added;
	return TRUE;
}

void
htj2k_precinct_place_body(Htj2kPrecinct *precinct, uint64_t offset)
{
	for (; precinct->n_placed < precinct->n_contributions; precinct->n_placed++)
		precinct->contributions[precinct->n_placed].offset += offset;
}

static const Htj2kCodedBlock *
descend_to(const Htj2kPrecinct *precinct, int band, uint32_t x, uint32_t y)
{
	const Node *node = &precinct->nodes[band];

	for (int level = precinct->bands[band].top - 1; level >= 0 && node->state != NODE_EXCLUDED;
		 level--)
		node = &precinct->nodes[child_towards(node, level, x, y)];
	return node->state != NODE_EXCLUDED ? &precinct->blocks[node->child] : NULL;
}

/* The first block whose cell is no earlier, or the end of them. */
static const Htj2kCodedBlock *
search_from(const Htj2kPrecinct *precinct, uint32_t cell)
{
	const Htj2kCodedBlock *block = precinct->blocks;

	for (uint32_t count = precinct->n_blocks; count > 0; count /= 2)
		block += block[count / 2].cell < cell ? count - count / 2 : 0;
	return block;
}

const Htj2kCodedBlock *
htj2k_precinct_next_block(
	const Htj2kPrecinct *precinct, int band, Htj2kRect *row, const Htj2kCodedBlock *before)
{
	uint32_t x = row->x0 - precinct->bands[band].first_column;
	uint32_t y = row->y0 - precinct->bands[band].first_row, cell = cell_number(band, x, y);
	const Htj2kCodedBlock *block = NULL;

	if (!precinct->in_order) {
		while (row->x0 < row->x1 && !(block = descend_to(precinct, band, x++, y)))
			row->x0++;
		return block;
	}

	block = before ? before + 1 : search_from(precinct, cell);
	if (block == precinct->blocks + precinct->n_blocks)
		return NULL;
	row->x0 += block->cell - cell;
	return row->x0 < row->x1 ? block : NULL;
}

const Htj2kContribution *
htj2k_precinct_contributions(const Htj2kPrecinct *precinct)
{
	return precinct->contributions;
}
