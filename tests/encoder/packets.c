/* A tile's precincts, the order of their packets, and the packet headers (T.800 B.6 to B.12). */
#include "tests/encoder/internal.h"

#include <stdlib.h>

#define NEVER G_MAXINT

/* The cells of a grid anchored at 0 that `box` touches. */
static Box
cells_of(Box box, int width_log2, int height_log2)
{
	if (box_area(box) == 0)
		return (Box){ 0 };
	return (Box){ box.x0 >> width_log2, box.y0 >> height_log2, ((box.x1 - 1) >> width_log2) + 1,
		((box.y1 - 1) >> height_log2) + 1 };
}

static Box
cell_at(int64_t x, int64_t y, int width_log2, int height_log2)
{
	return (
		Box){ x << width_log2, y << height_log2, (x + 1) << width_log2, (y + 1) << height_log2 };
}

static BlockGrid
code_grid(Encoder *encoder, Tile *tile, int component, int band, Box precinct)
{
	const EncoderStyle *style = tile->components[component].style;
	Box box = box_clip(band_box(&tile->components[component], band), precinct);
	Box cells = cells_of(box, style->block_width_log2, style->block_height_log2);
	BlockGrid grid = { (int) (cells.x1 - cells.x0), (int) (cells.y1 - cells.y0),
		g_new(const CodedBlock *, box_area(cells) + 1) };
	int i = 0;

	FOR_BOX (cells, x, y) {
		Box cell = cell_at(x, y, style->block_width_log2, style->block_height_log2);

		grid.blocks[i++] = block_code(encoder, tile, component, band, box_clip(cell, box));
	}
	return grid;
}

static void
add_precincts(Encoder *encoder, Tile *tile, int component, int resolution, GArray *precincts)
{
	const TileComponent *source = &tile->components[component];
	EncoderFormat format = encoder_format(&encoder->options, component);
	int levels_below = source->style->levels - resolution;
	int width_log2 = style_precinct_log2(source->style, resolution, false);
	int height_log2 = style_precinct_log2(source->style, resolution, true);
	Box cells = cells_of(box_reduce(source->box, levels_below), width_log2, height_log2);

	FOR_BOX (cells, x, y) {
		Box cell = cell_at(x, y, width_log2, height_log2);
		Precinct precinct = { component, resolution,
			MAX((cell.x0 << levels_below) * format.dx, tile->box.x0),
			MAX((cell.y0 << levels_below) * format.dy, tile->box.y0),
			.n_grids = resolution ? 3 : 1 };

		for (int i = 0; i < precinct.n_grids; i++)
			precinct.grids[i] = code_grid(encoder, tile, component,
				resolution ? 3 * resolution - 2 + i : 0, box_reduce(cell, resolution > 0));
		g_array_append_val(precincts, precinct);
	}
}

typedef struct {
	GByteArray *out;
	unsigned byte;
	int room;
} HeaderWriter;

static void
put_header_bits(HeaderWriter *writer, uint32_t value, int n)
{
	while (n--) {
		writer->byte = writer->byte << 1 | (value >> n & 1);
		if (--writer->room == 0) {
			put(writer->out, writer->byte, 1);
			writer->room = writer->byte == 0xFF ? 7 : 8;
			writer->byte = 0;
		}
	}
}

typedef struct {
	int value;
	int told; /* The decoder knows that the value is at least this */
	bool known;
} TagNode;

/* Level 0 holds the leaves, and the last level the root. */
typedef struct {
	int n_levels, columns;
	TagNode *levels[16];
} TagTree;

static TagNode *
tag_node(const TagTree *tree, int level, int x, int y)
{
	return &tree->levels[level][(y >> level) * (((tree->columns - 1) >> level) + 1) + (x >> level)];
}

static TagTree
tag_tree_new(const BlockGrid *grid, bool of_inclusion)
{
	TagTree tree = { bit_length(MAX(grid->columns, grid->rows) - 1) + 1, grid->columns, { 0 } };

	for (int level = 0; level < tree.n_levels; level++) {
		int64_t n = box_area(box_reduce((Box){ 0, 0, grid->columns, grid->rows }, level));

		tree.levels[level] = g_new0(TagNode, n);
		for (int i = 0; i < n; i++)
			tree.levels[level][i].value = NEVER;

		for (int i = 0; i < grid->columns * grid->rows; i++) {
			const CodedBlock *block = grid->blocks[i];
			TagNode *node = tag_node(&tree, level, i % grid->columns, i / grid->columns);

			if (block)
				node->value =
					MIN(node->value, of_inclusion ? block->passes[0].layer : block->zero_planes);
		}
	}
	return tree;
}

static void
tag_tree_clear(TagTree *tree)
{
	for (int level = 0; level < tree->n_levels; level++)
		g_free(tree->levels[level]);
}

/* Tells a leaf's value if it is under `limit`, or else that it is not. */
static void
put_tag(HeaderWriter *writer, const TagTree *tree, int leaf, int limit)
{
	int told = 0;

	g_assert_true(tree->n_levels > 0 && tree->n_levels <= 16);
	for (int level = tree->n_levels - 1; level >= 0; level--) {
		TagNode *node = tag_node(tree, level, leaf % tree->columns, leaf / tree->columns);

		node->told = MAX(node->told, told);
		while (!node->known && node->told < limit) {
			node->known = node->told == node->value;
			node->told += !node->known;
			put_header_bits(writer, node->known, 1);
		}
		told = node->told;
	}
}

typedef struct {
	int passes, lblock;
} BlockProgress;

/* What a precinct's earlier packets said of one grid. */
typedef struct {
	TagTree inclusion, zero_planes;
	BlockProgress *blocks;
} GridProgress;

typedef struct {
	int layers;
	GridProgress grids[3];
} PrecinctProgress;

/* Table B.4. */
static void
put_pass_count(HeaderWriter *writer, int n)
{
	g_assert_cmpint(n, <=, 164);
	if (n == 1)
		put_header_bits(writer, 0, 1);
	else if (n == 2)
		put_header_bits(writer, 2, 2);
	else if (n <= 5)
		put_header_bits(writer, 0xC + n - 3, 4);
	else if (n <= 36)
		put_header_bits(writer, 0x1E0 + n - 6, 9);
	else
		put_header_bits(writer, 0xFF80 + n - 37, 16);
}

/* One length for each run of passes within a segment. */
static void
put_lengths(HeaderWriter *writer, const CodedBlock *block, BlockProgress *progress, int end)
{
	uint32_t lengths[164] = { 0 };
	int counts[164] = { 0 };
	int n_runs = 0;
	int lblock = MAX(progress->lblock, 3);

	for (int i = progress->passes; i < end; i++) {
		lengths[n_runs] += block->passes[i].length;
		counts[n_runs]++;
		n_runs += block->passes[i].ends_segment || i == end - 1;
	}
	for (int i = 0; i < n_runs; i++)
		if (lengths[i])
			lblock = MAX(MAX(lblock, block->least_lblock),
				bit_length(lengths[i]) + block->spare_length_bits - (bit_length(counts[i]) - 1));

	for (int i = MAX(progress->lblock, 3); i < lblock; i++)
		put_header_bits(writer, 1, 1);
	put_header_bits(writer, 0, 1);
	for (int i = 0; i < n_runs; i++)
		put_header_bits(writer, lengths[i], lblock + bit_length(counts[i]) - 1);
	progress->lblock = lblock;
}

static int
passes_through(const CodedBlock *block, int layer)
{
	int n = 0;

	while (block && n < block->n_passes && block->passes[n].layer <= layer)
		n++;
	return n;
}

static void
put_grid(HeaderWriter *writer, Tile *tile, const BlockGrid *grid, GridProgress *said, int layer)
{
	if (!said->blocks)
		*said = (GridProgress){ tag_tree_new(grid, true), tag_tree_new(grid, false),
			g_new0(BlockProgress, (size_t) grid->columns * grid->rows) };

	for (int i = 0; i < grid->columns * grid->rows; i++) {
		const CodedBlock *block = grid->blocks[i];
		BlockProgress *progress = &said->blocks[i];
		int end = passes_through(block, layer);

		if (progress->passes)
			put_header_bits(writer, end > progress->passes, 1);
		else
			put_tag(writer, &said->inclusion, i, layer + 1);
		if (end == progress->passes)
			continue;

		if (!progress->passes)
			put_tag(writer, &said->zero_planes, i, NEVER);
		put_pass_count(writer, end - progress->passes);
		put_lengths(writer, block, progress, end);
		while (progress->passes < end)
			g_ptr_array_add(tile->passes, (void *) &block->passes[progress->passes++]);
	}
}

static bool
has_passes_in(const Precinct *precinct, int layer)
{
	for (const BlockGrid *grid = precinct->grids; grid < precinct->grids + precinct->n_grids;
		 grid++)
		for (int i = 0; i < grid->columns * grid->rows; i++)
			if (passes_through(grid->blocks[i], layer) > passes_through(grid->blocks[i], layer - 1))
				return true;
	return false;
}

static void
add_packet(Encoder *encoder, Tile *tile, const Precinct *precinct, PrecinctProgress *progress)
{
	Packet packet = { precinct->resolution, .header_start = tile->headers->len,
		.first_pass = tile->passes->len };
	HeaderWriter writer = { tile->headers, 0, 8 };
	int layer = progress->layers++;

	/* A packet without data may still be spelt out block by block. */
	bool is_spelt = has_passes_in(precinct, layer) ||
		(encoder->options.blocks.varied && g_rand_boolean(encoder->random));
	put_header_bits(&writer, is_spelt, 1);
	for (int i = 0; is_spelt && i < precinct->n_grids; i++)
		if (precinct->grids[i].columns)
			put_grid(&writer, tile, &precinct->grids[i], &progress->grids[i], layer);
	put_header_bits(&writer, 0, writer.room % 8);
	if (encoder->options.layout.eph)
		put(tile->headers, MARKER_EPH, 2);

	packet.header_length = tile->headers->len - packet.header_start;
	packet.n_passes = tile->passes->len - packet.first_pass;
	for (guint i = packet.first_pass; i < tile->passes->len; i++)
		packet.body_length += ((const Pass *) tile->passes->pdata[i])->length;
	g_array_append_val(tile->packets, packet);
}

/* A packet's place in a progression, the slowest loop first. */
typedef struct {
	int64_t keys[5];
	guint precinct;
} Turn;

static Turn
turn_of(const Precinct *precinct, guint index, int l, EncoderProgression progression)
{
	int r = precinct->resolution;
	int c = precinct->component;
	int64_t x = precinct->x;
	int64_t y = precinct->y;

	switch (progression) {
	case ENCODER_LRCP:
		return (Turn){ { l, r, c, y, x }, index };
	case ENCODER_RLCP:
		return (Turn){ { r, l, c, y, x }, index };
	case ENCODER_RPCL:
		return (Turn){ { r, y, x, c, l }, index };
	case ENCODER_PCRL:
		return (Turn){ { y, x, c, r, l }, index };
	default:
		return (Turn){ { c, y, x, r, l }, index };
	}
}

static int
compare_turns(const void *one, const void *other)
{
	const Turn *a = one;
	const Turn *b = other;

	for (size_t i = 0; i < G_N_ELEMENTS(a->keys); i++)
		if (a->keys[i] != b->keys[i])
			return a->keys[i] < b->keys[i] ? -1 : 1;
	return 0;
}

static void
add_progression(Encoder *encoder, Tile *tile, EncoderChange change, const GArray *precincts,
	PrecinctProgress *progress)
{
	int layers = style_of(&encoder->options, tile->index, ENCODER_ALL)->layers;
	g_autoptr(GArray) turns = g_array_new(FALSE, FALSE, sizeof(Turn));

	for (guint i = 0; i < precincts->len; i++) {
		const Precinct *precinct = &g_array_index(precincts, Precinct, i);

		if (precinct->resolution < change.first_resolution ||
			precinct->resolution >= change.resolution_end ||
			precinct->component < change.first_component ||
			precinct->component >= change.component_end)
			continue;
		for (int layer = progress[i].layers; layer < MIN(change.layer_end, layers); layer++) {
			Turn turn = turn_of(precinct, i, layer, change.progression);

			g_array_append_val(turns, turn);
		}
	}

	g_array_sort(turns, compare_turns);
	for (guint i = 0; i < turns->len; i++) {
		guint index = g_array_index(turns, Turn, i).precinct;

		add_packet(encoder, tile, &g_array_index(precincts, Precinct, index), &progress[index]);
	}
}

void
packets_make(Encoder *encoder, Tile *tile)
{
	const EncoderOptions *options = &encoder->options;
	g_autoptr(GArray) precincts = g_array_new(FALSE, FALSE, sizeof(Precinct));

	for (int c = 0; c < options->n_components; c++)
		for (int resolution = 0; resolution <= tile->components[c].style->levels; resolution++)
			add_precincts(encoder, tile, c, resolution, precincts);

	PrecinctProgress *progress = g_new0(PrecinctProgress, precincts->len + 1);
	tile->packets = g_array_new(FALSE, FALSE, sizeof(Packet));
	tile->headers = g_byte_array_new();
	tile->passes = g_ptr_array_new();
	for (int i = 0; i <= options->n_changes; i++) {
		tile->change_starts[i] = tile->packets->len;
		add_progression(encoder, tile, style_change(options, tile->index, i), precincts, progress);
	}

	for (guint i = 0; i < precincts->len; i++)
		for (int grid = 0; grid < 3; grid++) {
			g_free(g_array_index(precincts, Precinct, i).grids[grid].blocks);
			tag_tree_clear(&progress[i].grids[grid].inclusion);
			tag_tree_clear(&progress[i].grids[grid].zero_planes);
			g_free(progress[i].grids[grid].blocks);
		}
	g_free(progress);
}
