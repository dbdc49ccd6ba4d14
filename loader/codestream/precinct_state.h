/* What precinct.c, which keeps a precinct, shares with packet_header.c, which adds to it. */
#pragma once

#include "loader/codestream/precinct.h"

/* A precinct is at most 2^15 samples wide, and holds at most 2^13 blocks across. */
#define MAX_TREE_LEVELS 14

enum {
	NODE_EXCLUDED,
	NODE_INCLUDED,
	NODE_MEASURED, /* Its `zero_planes` is known too */
};

/* A node of both tag trees, which have the same shape. Its children exist once it is included. */
typedef struct {
	uint32_t child; /* The first of four; in a leaf, the block */
	uint16_t first_layer; /* A lower bound until it is included */
	uint8_t zero_planes;
	uint8_t state;
} Node;

typedef struct {
	int64_t first_column, first_row;
	uint32_t columns, rows;
	int top; /* The root's level; leaves are level 0 */
} Band;

struct Htj2kPrecinct {
	Band bands[3];
	int n_bands, style;
	bool in_order; /* Its blocks are, by their cells */
	size_t size; /* Of its allocation, in which the three arrays start out */
	size_t bytes, *account;

	Node *nodes; /* The bands' roots come first */
	Htj2kCodedBlock *blocks;
	Htj2kContribution *contributions;
	uint32_t n_nodes, n_blocks, n_contributions, n_placed;
	uint32_t node_capacity, block_capacity, contribution_capacity;
};

static inline uint32_t
cell_number(uint32_t band, uint32_t x, uint32_t y)
{
	return (band << MAX_TREE_LEVELS | y) << MAX_TREE_LEVELS | x;
}

/* The child, at `level`, through which the way to cell (x, y) leads. */
static inline uint32_t
child_towards(const Node *parent, int level, uint32_t x, uint32_t y)
{
	return parent->child + (x >> level & 1) + 2 * (y >> level & 1);
}

/* As htj2k_grow(), for an array that may still be in the precinct's own allocation. */
gboolean htj2k_precinct_grow(Htj2kPrecinct *precinct, void *items, uint32_t *capacity,
	uint64_t count, size_t size, GError **error);
