/* CxtVLC and U-VLC, with one block in each lane. All lanes step through the pairs of quads of the
 * widest block that reaches a row; a lane rests while that is outside its own.
 */
#include "kernels/cpu/codewords.h"
#include "kernels/cpu/vector_mel.h"
#include "kernels/cxtvlc.h"

/* A pair takes at most 30 bits, since the later stages reject a u that has an
 * extension. That bounds the bytes that matter, stuffed or not.
 */
#define VLC_BYTES 2240
#define VLC_STRIDE (VLC_BYTES + UNSTUFF_SLACK)

#define BELOW_FIELDS (0x00070007U << HTJ2K_CODEWORD_BELOW)

/* This stage leaves the memory system idle, so it fetches what comes next a little at a time: its
 * own blocks' MagSgn, and then the later blocks' MEL and VLC.
 */
typedef struct {
	const VectorBlock *blocks;
	int next_block, n_own, n_blocks;
	const uint8_t *bytes;
	int left;
} Prefetcher;

typedef struct {
	U32 recent[VLC_GROUPS][LANES]; /* The records of the last pairs */
	U32 above[MOST_PAIRS / 2 + 1][VLC_GROUPS]; /* BELOW_FIELDS of the previous row's pairs */
	uint32_t pairs[VLC_BLOCKS][MOST_PAIRS + LANES];
	uint8_t vlc[VLC_BLOCKS * VLC_STRIDE];
	uint8_t spare[UNSTUFF_SPARE(VLC_BYTES)];
	uint32_t vlc_end[VLC_BLOCKS];
	Mel mel[VLC_GROUPS];
	Prefetcher prefetcher;
} Scratch;

_Static_assert(sizeof(Scratch) <= STAGE_SCRATCH_BYTES, "the scratch memory is too small");

typedef struct {
	U32 across, down; /* In quads */
	U32 room; /* Quads from this pair to the end of its row, or 0 below the block */
	U32 offset, used; /* A byte of Scratch.vlc, and the bits read from there on */
	U32 cursor; /* See Mel */
	U32 left_entry, above_left;
} Lanes;

/* One pair of quads on its way. */
typedef struct {
	U32 word; /* From `offset` */
	U32 contexts; /* What the row above gives each quad, where an entry has HTJ2K_CODEWORD_NEXT */
	U32 entries[2];
} Pair;

/* Where the lanes have got to together. */
typedef struct {
	unsigned pairs_done;
	int across, until; /* The widest block of those that go on, and the row where it ends */
	int symbols_at_hand; /* Of MEL, at least, in every lane */
	int symbols_to_come; /* At most, after those */
} Progress;

HTJ2K_INLINE U32
contexts_from_above(Lanes *lanes, U32 above, U32 above_right)
{
	U32 left = lanes->above_left >> 21 | above << 11, right = above >> 17 | above_right << 15;

	lanes->above_left = above;
	return above >> 3 | left | right;
}

HTJ2K_INLINE U32
unread_bits(const Lanes *lanes, const Pair *pair)
{
	return shift_right(pair->word, lanes->used);
}

HTJ2K_INLINE void
read_codeword(Lanes *lanes, Pair *pair, const Mel *mel, const uint32_t *table, int which)
{
	U32 context = (pair->contexts >> 16 * which | lanes->left_entry) & 7 << HTJ2K_CODEWORD_NEXT;
	Mask inside = less(splat(which), lanes->room);
	Mask silent = take_mel_zero(mel, &lanes->cursor, both(inside, equal(context, splat(0))));
	U32 entry = gather_words(unless(inside, silent), table,
		(unread_bits(lanes, pair) & ((1 << HTJ2K_CODEWORD_BITS) - 1)) | context);

	lanes->used += entry >> HTJ2K_CODEWORD_LENGTH;
	pair->entries[which] = lanes->left_entry = entry;
}

/* The look-up index of a quad's U-VLC prefix: the next 3 bits, and then u_off. */
HTJ2K_INLINE U32
prefix_index(const Lanes *lanes, const Pair *pair, int which)
{
	return (unread_bits(lanes, pair) & 7) |
		(pair->entries[which] >> (HTJ2K_CODEWORD_U_OFF - 3) & 8);
}

HTJ2K_INLINE void
move_on_whole_bytes(Lanes *lanes)
{
	lanes->offset += lanes->used >> 3;
	lanes->used &= 7;
}

/* Returns u of both quads, one in each half of a lane. */
HTJ2K_INLINE U32
read_offsets(Lanes *lanes, Pair *pair, const Mel *mel, const uint8_t *vlc, bool first_row)
{
	const ByteTable prefix_lengths = { 0, 0, 0, 0, 0, 0, 0, 0, 3, 1, 2, 1, 3, 1, 2, 1 };
	const ByteTable bases = { 0, 0, 0, 0, 0, 0, 0, 0, 5, 1, 2, 1, 3, 1, 2, 1 };
	const ByteTable suffix_lengths = { 0, 0, 0, 0, 0, 0, 0, 0, 5, 0, 0, 0, 1, 0, 0, 0 };
	const ByteTable suffix_masks = { 0, 0, 0, 0, 0, 0, 0, 0, 31, 0, 0, 0, 1, 0, 0, 0 };
	U32 first = prefix_index(lanes, pair, 0);

	lanes->used += lookup_bytes(prefix_lengths, first);

	U32 second = prefix_index(lanes, pair, 1);
	U32 second_length = lookup_bytes(prefix_lengths, second);
	U32 raised = { 0 };

	if (first_row) {
		Mask two = has_bits(first & second, splat(8));
		Mask low = take_mel_zero(mel, &lanes->cursor, two);
		Mask lone_bit = both(low, equal(first & 3, splat(0)));

		raised = keep(unless(two, low), splat(0x00020002));
		second = choose(lone_bit, 9 + (second & 1), second);
		second_length = choose(lone_bit, splat(1), second_length);
	}
	lanes->used += second_length;

	U32 indices = first | second << 16;
	U32 lengths = lookup_bytes(suffix_lengths, indices);
	U32 first_suffix = unread_bits(lanes, pair);
	U32 second_start = lanes->used + (lengths & 0xffff);
	U32 second_suffix = shift_right(pair->word, second_start);

	lanes->used = second_start + (lengths >> 16);
	/* The word had 25 bits or more to read, which only the last suffix can outrun. */
	if (__builtin_expect(any(less(splat(32), lanes->used)), 0))
		second_suffix =
			shift_right(gather_bytes(vlc, lanes->offset + (second_start >> 3)), second_start & 7);
	move_on_whole_bytes(lanes);

	return raised + lookup_bytes(bases, indices) +
		(join_halves(first_suffix, second_suffix << 16) & lookup_bytes(suffix_masks, indices));
}

HTJ2K_INLINE void
prefetch_some(Prefetcher *ahead, int lines)
{
	if (ahead->left <= 0) {
		if (ahead->next_block == ahead->n_blocks)
			return;

		const VectorBlock *block = &ahead->blocks[ahead->next_block];
		bool own = ahead->next_block++ < ahead->n_own;

		ahead->bytes = block->job->bytes + (own ? 0 : block->pcup);
		ahead->left = own ? block->pcup : block->scup;
	}
	UNROLL
	for (int i = 0; i < lines; i++)
		__builtin_prefetch(ahead->bytes + 64 * i, 0, 2);
	ahead->bytes += 64 * lines;
	ahead->left -= 64 * lines;
}

/* Each step is taken for all groups before the next, so that their look-ups overlap. */
HTJ2K_INLINE void
read_pair(Lanes *lanes, int n_groups, Scratch *scratch, const uint32_t *table, int x, int slot,
	bool first_row)
{
	Pair pairs[VLC_GROUPS];
	U32(*above)[VLC_GROUPS] = &scratch->above[x / 2];

	UNROLL
	for (int g = 0; g < n_groups; g++) {
		pairs[g] = (Pair){ .word = gather_bytes(scratch->vlc, lanes[g].offset) };
		if (!first_row)
			pairs[g].contexts = contexts_from_above(&lanes[g], above[0][g], above[1][g]);
	}
	UNROLL
	for (int g = 0; g < n_groups; g++)
		read_codeword(&lanes[g], &pairs[g], &scratch->mel[g], table, 0);
	UNROLL
	for (int g = 0; g < n_groups; g++)
		read_codeword(&lanes[g], &pairs[g], &scratch->mel[g], table, 1);
	UNROLL
	for (int g = 0; g < n_groups; g++) {
		U32 entries = join_halves(pairs[g].entries[0], pairs[g].entries[1] << 16);
		U32 offsets = read_offsets(&lanes[g], &pairs[g], &scratch->mel[g], scratch->vlc, first_row);

		lanes[g].room -= 2;
		above[0][g] = entries & BELOW_FIELDS;
		scratch->recent[g][slot] = (entries & 0x00ff00ff) | offsets << 8;
	}
}

/* Turns the recent records, which have a block in each lane, into a run for each block. */
static void
transpose_recent(Scratch *scratch, int n_groups, int first_pair)
{
	for (int g = 0; g < n_groups; g++) {
		U32 rows[LANES], zipped[LANES];

		UNROLL
		for (int i = 0; i < LANES; i++)
			rows[i] = scratch->recent[g][i];
		UNROLL
		for (int round = 1; round < LANES; round *= 2) {
			UNROLL
			for (int i = 0; i < LANES / 2; i++) {
				zipped[2 * i] = SHUFFLE(LANES, rows[i], rows[i + LANES / 2], ZIP_LOW);
				zipped[2 * i + 1] = SHUFFLE(LANES, rows[i], rows[i + LANES / 2], ZIP_HIGH);
			}
			UNROLL
			for (int i = 0; i < LANES; i++)
				rows[i] = zipped[i];
		}
		UNROLL
		for (int i = 0; i < LANES; i++)
			STORE(&scratch->pairs[g * LANES + i][first_pair], rows[i]);
	}
}

HTJ2K_INLINE void
provide_symbols(Lanes *lanes, int n_groups, Scratch *scratch, Progress *progress, int wanted)
{
	if (__builtin_expect(progress->symbols_at_hand < wanted, 0)) {
		int all = progress->symbols_at_hand + progress->symbols_to_come;

		progress->symbols_at_hand = (int) htj2k_min(all, MEL_SPAN);
		progress->symbols_to_come = all - progress->symbols_at_hand;
		UNROLL
		for (int g = 0; g < n_groups; g++) {
			decode_mel_ahead(&scratch->mel[g], lanes[g].cursor, progress->symbols_at_hand);
			lanes[g].cursor = splat(MEL_FIRST_CURSOR);
		}
	}
	progress->symbols_at_hand -= wanted;
}

HTJ2K_INLINE void
finish_pair(int n_groups, Scratch *scratch, Progress *progress)
{
	if (++progress->pairs_done % LANES == 0)
		transpose_recent(scratch, n_groups, (int) progress->pairs_done - LANES);
}

HTJ2K_INLINE void
narrow_to_row(Progress *progress, const VectorBlock *blocks, int n_blocks, int y)
{
	int widest = 0;

	for (int i = 0; i < n_blocks; i++)
		if (blocks[i].down > y)
			widest = (int) htj2k_max(widest, blocks[i].across << 16 | blocks[i].down);
	progress->across = widest >> 16;
	progress->until = widest & 0xffff;
}

HTJ2K_INLINE void
read_row(Lanes *lanes, int n_groups, Scratch *scratch, Progress *progress, const uint32_t *table,
	int across, int y, bool first_row)
{
	UNROLL
	for (int g = 0; g < n_groups; g++) {
		lanes[g].room = keep(less(splat(y), lanes[g].down), lanes[g].across);
		lanes[g].left_entry = lanes[g].above_left = splat(0);
	}

	int x = 0;

	for (; x < progress->across; x += 2) {
		provide_symbols(lanes, n_groups, scratch, progress, 2 + first_row);
		read_pair(lanes, n_groups, scratch, table, x, progress->pairs_done % LANES, first_row);
		prefetch_some(&scratch->prefetcher, (n_groups * LANES + 7) / 8);
		finish_pair(n_groups, scratch, progress);
	}
	for (; x < across; x += 2) {
		UNROLL
		for (int g = 0; g < n_groups; g++)
			scratch->recent[g][progress->pairs_done % LANES] = splat(0);
		finish_pair(n_groups, scratch, progress);
	}
}

HTJ2K_INLINE void
start_lanes(Lanes *lanes, const VectorBlock *blocks, int n_blocks, Scratch *scratch, int group)
{
	uint32_t across[LANES] = { 0 }, down[LANES] = { 0 };
	int count = (int) htj2k_min(n_blocks - group * LANES, LANES);

	blocks += group * LANES;
	for (int lane = 0; lane < count; lane++) {
		across[lane] = blocks[lane].across;
		down[lane] = blocks[lane].down;
	}
	start_mel(&scratch->mel[group], blocks, count);

	/* VLC's first four bits belong to Scup. */
	*lanes = (Lanes){ .across = LOAD(U32, across),
		.down = LOAD(U32, down),
		.offset = (lane_numbers() + group * LANES) * VLC_STRIDE,
		.used = splat(4),
		.cursor = splat(MEL_FIRST_CURSOR) };
}

HTJ2K_INLINE void
read_rows(VectorBlock *blocks, int n_blocks, int n_groups, Scratch *scratch, int across, int down)
{
	const Htj2kCodewords *codewords = htj2k_codewords();
	Lanes lanes[VLC_GROUPS];
	uint32_t places[VLC_BLOCKS] = { 0 };
	int n_pairs = down * across / 2;
	Progress progress = {
		.across = across, .until = 1, .symbols_to_come = 2 * n_pairs + across / 2
	};

	UNROLL
	for (int g = 0; g < n_groups; g++) {
		start_lanes(&lanes[g], blocks, n_blocks, scratch, g);
		scratch->above[across / 2][g] = splat(0);
	}

	read_row(lanes, n_groups, scratch, &progress, codewords->entries, across, 0, true);
	for (int y = 1; y < down; y++) {
		if (y == progress.until)
			narrow_to_row(&progress, blocks, n_blocks, y);
		read_row(lanes, n_groups, scratch, &progress,
			codewords->entries + HTJ2K_CODEWORD_LATER_ROWS, across, y, false);
	}
	if (n_pairs % LANES)
		transpose_recent(scratch, n_groups, n_pairs - n_pairs % LANES);

	UNROLL
	for (int g = 0; g < n_groups; g++)
		STORE(&places[g * LANES], 8 * lanes[g].offset + lanes[g].used);
	for (int i = 0; i < n_blocks; i++)
		blocks[i].bad = places[i] > scratch->vlc_end[i];
}

static void
open_stream(const VectorBlock *block, Scratch *scratch, int index)
{
	const uint8_t *suffix = block->job->bytes + block->pcup;
	int length = block->scup - 1 < VLC_BYTES ? block->scup - 1 : VLC_BYTES;

	scratch->vlc_end[index] = 8 * VLC_STRIDE * index +
		unstuff_backward(&scratch->vlc[(size_t) VLC_STRIDE * index], scratch->spare,
			suffix + block->scup - 1 - length, length, 0x0f, 0);
}

void
read_quads(VectorBlock *blocks, int n_blocks, int available, void *memory)
{
	Scratch *scratch = memory;
	int across = 0, down = 0;

	scratch->prefetcher = (Prefetcher){ .blocks = blocks,
		.n_own = n_blocks,
		.n_blocks = (int) htj2k_min(available, n_blocks + VLC_BLOCKS) };

	for (int i = 0; i < n_blocks; i++) {
		open_stream(&blocks[i], scratch, i);
		across = (int) htj2k_max(across, (blocks[i].across + 1) & ~1);
		down = (int) htj2k_max(down, blocks[i].down);
	}

	if (n_blocks > LANES)
		read_rows(blocks, n_blocks, VLC_GROUPS, scratch, across, down);
	else
		read_rows(blocks, n_blocks, 1, scratch, across, down);

	for (int i = 0; i < n_blocks; i++) {
		blocks[i].quads = (const uint16_t *) scratch->pairs[i];
		blocks[i].quad_stride = across;
	}
}
