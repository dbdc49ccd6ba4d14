/* Reads a packet header into its precinct: the tag trees, and each block's passes and lengths. */
#include "loader/codestream/precinct_state.h"

/* Far more than any valid block has; they keep the counters from wrapping. */
#define MAX_PASSES 1024
#define MAX_ZERO_PLANES 254
#define MAX_LENGTH_BITS 32

typedef struct {
	Htj2kPrecinct *precinct;
	Htj2kHeaderBits *in;
	int layer;
	uint64_t body_length;
	GError **error;
} Packet;

static inline gboolean
reserve(Packet *packet, void *items, uint32_t *capacity, uint64_t count, size_t size)
{
	return G_LIKELY(count <= *capacity) ||
		htj2k_precinct_grow(packet->precinct, items, capacity, count, size, packet->error);
}

static gboolean
invalid(Packet *packet, const char *cause)
{
	return htj2k_fail(packet->error, HTJ2K_ERROR_DAMAGED, "invalid packet header: %s", cause);
}

static inline uint32_t
read_bits(Packet *packet, int count)
{
	return htj2k_header_bits_read(packet->in, count);
}

static inline int
floor_log2(int value)
{
	return 31 - __builtin_clz((unsigned) value);
}

/* The length of a piece that covers `passes` passes. */
static inline gboolean
read_length(Packet *packet, const Htj2kCodedBlock *block, int passes, uint32_t *length)
{
	int width = block->lblock + floor_log2(passes);

	*length = read_bits(packet, MIN(width, MAX_LENGTH_BITS));
	return width <= MAX_LENGTH_BITS || invalid(packet, "a length field is too long");
}

static inline gboolean
contribute(Packet *packet, Htj2kCodedBlock *block, uint32_t length, int passes)
{
	Htj2kPrecinct *p = packet->precinct;

	if (!reserve(packet, &p->contributions, &p->contribution_capacity, p->n_contributions + 1ULL,
			sizeof *p->contributions))
		return FALSE;

	Htj2kContribution *added = &p->contributions[p->n_contributions];

	added->offset = packet->body_length;
	added->length = length;
	added->previous = block->last_contribution;
	added->passes = passes;
	block->last_contribution = p->n_contributions++;
	block->n_contributions++;
	packet->body_length += length;
	return TRUE;
}

/* How many more passes the codeword segment that holds `pass` can take (T.800 Tables D.8, D.9). */
static int
classic_segment_room(int style, int pass)
{
	enum {
		PASSES_BEFORE_BYPASS = 10
	};

	if (style & HTJ2K_STYLE_TERMINATE_ALL)
		return 1;
	if (!(style & HTJ2K_STYLE_BYPASS))
		return MAX_PASSES;
	if (pass < PASSES_BEFORE_BYPASS)
		return PASSES_BEFORE_BYPASS - pass;
	return (pass - PASSES_BEFORE_BYPASS) % 3 == 0 ? 2 : 1;
}

/* Each of the three reads the lengths of passes `pass` up to `end`. */
static gboolean
read_classic_lengths(Packet *packet, Htj2kCodedBlock *block, int pass, int end)
{
	while (pass < end) {
		int room = classic_segment_room(packet->precinct->style, pass);
		int passes = MIN(end - pass, room);
		uint32_t length;

		if (!read_length(packet, block, passes, &length) ||
			!contribute(packet, block, length, passes))
			return FALSE;
		pass += passes;
	}
	return TRUE;
}

static gboolean
read_ht_lengths(Packet *packet, Htj2kCodedBlock *block, int pass, int end)
{
	while (pass < end) {
		bool is_cleanup = pass % 3 == 0;
		int passes = is_cleanup ? 1 : MIN(end - pass, 3 - pass % 3);
		uint32_t length;

		if (!read_length(packet, block, passes, &length))
			return FALSE;
		if (is_cleanup && length > 0) {
			block->set = pass / 3;
			block->n_contributions = 0;
		}

		bool set_is_empty = block->set != pass / 3;
		if (set_is_empty && length > 0)
			return invalid(packet, "an empty HT set has refinement bytes");
		if (!set_is_empty && !contribute(packet, block, length, passes))
			return FALSE;
		pass += passes;
	}
	return TRUE;
}

/* Until a block has bytes, its passes may be placeholders and, if mixed, its coder is unknown. */
static gboolean
read_undecided_lengths(Packet *packet, Htj2kCodedBlock *block, int pass, int end)
{
	bool mixed = packet->precinct->style & HTJ2K_STYLE_MIXED;
	int last_cleanup = end - 1 - (end - 1) % 3, up_to_cleanup = last_cleanup + 1 - pass;
	int passes_covered = up_to_cleanup >= 1 ? up_to_cleanup : end - pass;
	uint32_t length;

	if (!read_length(packet, block, passes_covered, &length))
		return FALSE;

	int top_bit = block->lblock + floor_log2(passes_covered) - 1;
	if (up_to_cleanup >= 1 &&
		(mixed ? length >= 2 && block->lblock > 3 && length >> top_bit == 0 : length != 0)) {
		block->coder = HTJ2K_CODER_HT;
		block->set = last_cleanup / 3;
		return contribute(packet, block, length, 1) &&
			read_ht_lengths(packet, block, last_cleanup + 1, end);
	}

	/* What was read is the top of one field for all the passes. */
	int missing = floor_log2(end - pass) - floor_log2(passes_covered);
	uint64_t whole = (uint64_t) length << missing | read_bits(packet, missing);
	if (whole == 0)
		return TRUE;
	if (!mixed || whole > G_MAXUINT32)
		return invalid(packet, "placeholder passes have bytes");

	block->coder = HTJ2K_CODER_CLASSIC;
	return contribute(packet, block, (uint32_t) whole, end);
}

/* T.800 Table B.4. */
static inline int
read_pass_count(Packet *packet)
{
	uint32_t more;

	if (!read_bits(packet, 1))
		return 1;
	if (!read_bits(packet, 1))
		return 2;
	more = read_bits(packet, 2);
	if (more < 3)
		return 3 + (int) more;
	more = read_bits(packet, 5);
	return (int) (more < 31 ? 6 + more : 37 + read_bits(packet, 7));
}

static inline gboolean
read_lengths(Packet *packet, Htj2kCodedBlock *block, int pass, int end)
{
	block->passes = end;
	if (block->coder == HTJ2K_CODER_NONE)
		return read_undecided_lengths(packet, block, pass, end);
	if (block->coder == HTJ2K_CODER_HT)
		return read_ht_lengths(packet, block, pass, end);
	return read_classic_lengths(packet, block, pass, end);
}

static inline gboolean
read_passes(Packet *packet, Htj2kCodedBlock *block)
{
	int pass = block->passes, end = pass + read_pass_count(packet);

	if (end > MAX_PASSES)
		return invalid(packet, "too many coding passes");
	block->lblock += htj2k_header_bits_run(packet->in, 1, MAX_LENGTH_BITS);

	/* A lone cleanup pass is so usual that the compiler should fold its constants in. */
	return G_LIKELY(end == 1) ? read_lengths(packet, block, 0, 1)
							  : read_lengths(packet, block, pass, end);
}

/* Reads the part of a block that is included for the first time. `path` holds its leaf and the
 * leaf's ancestors.
 */
static inline gboolean
start_block(Packet *packet, const uint32_t *path, int top, uint32_t cell)
{
	Htj2kPrecinct *p = packet->precinct;
	int level = 1;

	while (level <= top && p->nodes[path[level]].state != NODE_MEASURED)
		level++;

	int zero_planes = level <= top ? p->nodes[path[level]].zero_planes : 0;
	do {
		Node *node = &p->nodes[path[--level]];

		zero_planes += htj2k_header_bits_run(packet->in, 0, MAX_ZERO_PLANES);
		node->zero_planes = zero_planes;
		node->state = NODE_MEASURED;
	} while (level > 0);
	if (zero_planes > MAX_ZERO_PLANES)
		return invalid(packet, "too many zero bit-planes");

	if (!reserve(packet, &p->blocks, &p->block_capacity, p->n_blocks + 1ULL, sizeof *p->blocks))
		return FALSE;

	Htj2kCodedBlock *block = &p->blocks[p->n_blocks];

	if (packet->layer > 0 && p->n_blocks > 0 && block[-1].cell > cell)
		p->in_order = false;
	p->nodes[path[0]].child = p->n_blocks++;
	*block = (Htj2kCodedBlock){ .cell = cell,
		.zero_planes = zero_planes,
		.lblock = 3,
		.coder = p->style & HTJ2K_STYLE_HT ? HTJ2K_CODER_NONE : HTJ2K_CODER_CLASSIC };
	return read_passes(packet, block);
}

static inline gboolean
add_children(Packet *packet, uint32_t parent)
{
	Htj2kPrecinct *p = packet->precinct;
	uint32_t first = p->n_nodes;

	if (!reserve(packet, &p->nodes, &p->node_capacity, first + 4ULL, sizeof(Node)))
		return FALSE;

	Node *nodes = p->nodes, child = { .first_layer = nodes[parent].first_layer };
	nodes[parent].child = first;
	nodes[first] = nodes[first + 1] = nodes[first + 2] = nodes[first + 3] = child;
	p->n_nodes = first + 4;
	return TRUE;
}

/* Reads as much of the inclusion tree as this layer says about a node. */
static inline bool
read_inclusion(Packet *packet, Node *node)
{
	int first_layer = node->first_layer;

	for (; first_layer <= packet->layer; first_layer++)
		if (read_bits(packet, 1)) {
			node->state = NODE_INCLUDED;
			break;
		}
	node->first_layer = first_layer;
	return first_layer <= packet->layer;
}

/* Goes down from `*level` towards a cell, reading its block's part of the header. Leaves in
 * `*level` where it stopped: at the leaf, or at a node under which nothing is included.
 */
static inline gboolean
read_cell(Packet *packet, uint32_t *path, int top, int *level, uint32_t x, uint32_t y)
{
	Htj2kPrecinct *p = packet->precinct;

	for (;; --*level) {
		if (*level < top)
			path[*level] = child_towards(&p->nodes[path[*level + 1]], *level, x, y);
		if (*level == 0)
			break;
		if (p->nodes[path[*level]].state != NODE_EXCLUDED)
			continue;
		if (!read_inclusion(packet, &p->nodes[path[*level]]))
			return TRUE;
		if (!add_children(packet, path[*level]))
			return FALSE;
	}

	Node *leaf = &p->nodes[path[0]];
	if (leaf->state != NODE_EXCLUDED)
		return !read_bits(packet, 1) || read_passes(packet, &p->blocks[leaf->child]);
	return !read_inclusion(packet, leaf) ||
		start_block(packet, path, top, cell_number(path[top], x, y));
}

static gboolean
read_band(Packet *packet, int index)
{
	const Band band = packet->precinct->bands[index];
	uint32_t path[MAX_TREE_LEVELS + 1];

	path[band.top] = index;
	for (uint32_t y = 0, next_y; y < band.rows && !packet->in->bytes->overrun; y = next_y) {
		next_y = band.rows;
		for (uint32_t x = 0; x < band.columns;) {
			/* The nodes above this level are those of the cell before. */
			int level = x ? __builtin_ctz(x) : band.top;

			htj2k_header_bits_top_up(packet->in);
			if (!read_cell(packet, path, band.top, &level, x, y))
				return FALSE;

			uint32_t covered = (1U << level) - 1;
			x = (x | covered) + 1;
			next_y = MIN(next_y, (y | covered) + 1);
		}
	}
	return TRUE;
}

/* With all of it inlined, the reader and the packet live in registers. */
__attribute__((flatten)) gboolean
htj2k_precinct_read_header(Htj2kPrecinct *precinct, Htj2kHeaderBytes *bytes, int layer,
	uint64_t *body_length, GError **error)
{
	Htj2kHeaderBits bits = { .bytes = bytes, .next = bytes->next };
	Packet packet = { precinct, &bits, layer, 0, error };
	gboolean ok = TRUE;

	htj2k_header_bits_top_up(&bits);
	read_bits(&packet, 1); /* It says that the packet is not empty */
	for (int band = 0; ok && band < precinct->n_bands; band++)
		ok = read_band(&packet, band);
	htj2k_header_bits_finish(&bits);
	*body_length = packet.body_length;
	return ok;
}
