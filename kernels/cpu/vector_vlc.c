/* MEL, CxtVLC and U-VLC, with one block in each lane. All lanes step through the pairs of quads of
 * the largest block; a lane rests while that is outside its own.
 */
#include "kernels/cpu/codewords.h"
#include "kernels/cpu/mel.h"
#include "kernels/cpu/vector_blocks.h"
#include "kernels/cxtvlc.h"

/* A pair takes at most 30 bits, since the later stages reject a u that has an
 * extension. That bounds the bytes that matter, stuffed or not.
 */
#define VLC_BYTES 2240
#define VLC_STRIDE (VLC_BYTES + UNSTUFF_SLACK)

/* A pair takes at most 3 MEL codewords of 6 bits. */
#define MEL_BITS_PER_PAIR 18
#define MEL_STRIDE 1216
#define MEL_RESERVE 16

#define BELOW_FIELDS (0x00070007U << HTJ2K_CODEWORD_BELOW)

/* MEL's bytes are unstuffed only as needed, since nothing marks their end. They are stored at
 * falling addresses, so that a word holds them with the first bit highest.
 */
typedef struct {
	uint8_t bytes[VLC_BLOCKS * MEL_STRIDE];
	Htj2kMelBits readers[VLC_BLOCKS];
	uint32_t lowest[VLC_BLOCKS]; /* Offset in `bytes` of the last one written */
} MelStreams;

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
	MelStreams mel;
	Prefetcher prefetcher;
} Scratch;

_Static_assert(sizeof(Scratch) <= STAGE_SCRATCH_BYTES, "the scratch memory is too small");

typedef struct {
	U32 state;
	U32 run; /* Twice the symbols left of this codeword, less 1 if the last is a one */
	U32 bits; /* The next is highest */
	U32 place; /* How many bits of MelStreams.bytes lie below the last one read */
	U32 dry_place; /* `bits` may not last another pair once `place` is below this */
} Mel;

typedef struct {
	U32 across, down; /* In quads */
	U32 width; /* `across`, or 0 below the block */
	U32 place; /* In bits of Scratch.vlc */
	Mel mel;
	U32 left_entry, above_left;
} Lanes;

/* One pair of quads on its way. */
typedef struct {
	U32 bits, used;
	U32 contexts; /* What the row above gives each quad, in BELOW_FIELDS */
	U32 entries[2];
} Pair;

/* The next 64 bits. Most often none of their bytes is special. */
HTJ2K_INLINE uint64_t
read_mel_word(Htj2kMelBits *reader)
{
	const uint64_t ones = 0x0101010101010101;
	uint64_t word = reader->left >= 10 ? __builtin_bswap64(LOAD(uint64_t, reader->next)) : ~0ULL;

	if (reader->after_ff || ((~word - ones) & word & ones << 7)) {
		for (int i = 0; i < 8; i++)
			word = word << 8 | htj2k_mel_read(reader, 8);
		return word;
	}

	uint64_t unread = reader->bits;

	reader->bits = (uint32_t) word;
	reader->next += 8;
	reader->left -= 8;
	return unread << 1 << (63 - reader->count) | word >> reader->count;
}

/* Tops up every lane that is near its end, so that this is seldom needed. */
static void
top_up_mel(MelStreams *streams, int first_block, U32 offsets)
{
	Mask low = less(offsets, LOAD(U32, &streams->lowest[first_block]) + MEL_RESERVE);

	for (uint64_t lanes = lane_bits(low); lanes; lanes &= lanes - 1) {
		int block = first_block + __builtin_ctzll(lanes);

		streams->lowest[block] -= 8;
		STORE(&streams->bytes[streams->lowest[block]], read_mel_word(&streams->readers[block]));
	}
}

HTJ2K_INLINE void
refill_mel(Mel *mel, MelStreams *streams, int group, int bits_per_pair)
{
	U32 offsets = (mel->place - 25) >> 3;

	if (any(less(offsets, LOAD(U32, &streams->lowest[group * LANES]))))
		top_up_mel(streams, group * LANES, offsets);
	mel->bits = shift_left(gather_bytes(streams->bytes, offsets), -mel->place & 7);
	mel->dry_place = 8 * offsets + bits_per_pair;
}

/* Reads a codeword in the lanes that have no symbol left. */
HTJ2K_INLINE void
read_mel_run(Mel *mel)
{
#define EXPONENT(state, n) (uint8_t) htj2k_mel_exponent(state)
	const ByteTable exponents = { EACH_LANE(16, EXPONENT) };
	U32 exponent = lookup_bytes(exponents, mel->state);
	Mask spent = less(mel->run, splat(1));
	Mask full = less(mel->bits, splat(0));
	U32 run =
		choose(full, shift_left(splat(2), exponent), shift_right(mel->bits, 30 - exponent) | 1);
	U32 length = keep(spent, choose(full, splat(1), exponent + 1));
	U32 state = add_where(spent, mel->state, (U32) ((I32) ~mel->bits >> 31) | 1);

	mel->run = choose(spent, run, mel->run);
	mel->state = min32(max32(state, splat(0)), splat(HTJ2K_MEL_LAST_STATE));
	mel->bits = shift_left(mel->bits, length);
	mel->place -= length;
}

/* Takes a symbol in the lanes that want one, and returns those in which it is zero. */
HTJ2K_INLINE Mask
take_mel_zero(Mel *mel, Mask wanted)
{
	Mask zero = both(wanted, less(splat(1), mel->run));

	mel->run = add_where(wanted, mel->run, splat(-2));
	read_mel_run(mel);
	return zero;
}

HTJ2K_INLINE U32
peek_vlc(const Scratch *scratch, U32 place)
{
	return shift_right(gather_bytes(scratch->vlc, place >> 3), place & 7);
}

HTJ2K_INLINE U32
contexts_from_above(Lanes *lanes, U32 above, U32 above_right)
{
	U32 left = lanes->above_left >> 18 | above << 14, right = above >> 14 | above_right << 18;

	lanes->above_left = above;
	return above | left | right;
}

HTJ2K_INLINE void
read_codeword(Lanes *lanes, Pair *pair, const uint32_t *table, int x, int which)
{
	U32 context = (pair->contexts >> (HTJ2K_CODEWORD_BELOW + 16 * which) |
					  lanes->left_entry >> HTJ2K_CODEWORD_NEXT) &
		7;
	Mask inside = less(splat(x + which), lanes->width);
	Mask silent = take_mel_zero(&lanes->mel, both(inside, equal(context, splat(0))));
	U32 bits = which ? shift_right(pair->bits, pair->used) : pair->bits;
	U32 entry = gather_words(
		unless(inside, silent), table, (bits << 3 & ((8 << HTJ2K_CODEWORD_BITS) - 8)) | context);

	pair->used += entry >> HTJ2K_CODEWORD_LENGTH;
	pair->entries[which] = lanes->left_entry = entry;
}

/* The look-up index of a quad's U-VLC prefix: the next 3 bits, and then u_off. */
HTJ2K_INLINE U32
prefix_index(const Pair *pair, int which)
{
	return (shift_right(pair->bits, pair->used) & 7) |
		(pair->entries[which] >> (HTJ2K_CODEWORD_U_OFF - 3) & 8);
}

/* Returns u of both quads, one in each half of a lane. */
HTJ2K_INLINE U32
read_offsets(Lanes *lanes, Pair *pair, const Scratch *scratch, bool first_row)
{
	const ByteTable prefix_lengths = { 0, 0, 0, 0, 0, 0, 0, 0, 3, 1, 2, 1, 3, 1, 2, 1 };
	const ByteTable bases = { 0, 0, 0, 0, 0, 0, 0, 0, 5, 1, 2, 1, 3, 1, 2, 1 };
	const ByteTable suffix_lengths = { 0, 0, 0, 0, 0, 0, 0, 0, 5, 0, 0, 0, 1, 0, 0, 0 };
	const ByteTable suffix_masks = { 0, 0, 0, 0, 0, 0, 0, 0, 31, 0, 0, 0, 1, 0, 0, 0 };
	U32 first = prefix_index(pair, 0);

	pair->used += lookup_bytes(prefix_lengths, first);

	U32 second = prefix_index(pair, 1);
	U32 second_length = lookup_bytes(prefix_lengths, second);
	U32 raised = { 0 };

	if (first_row) {
		Mask two = has_bits(first & second, splat(8));
		Mask low = take_mel_zero(&lanes->mel, two);
		Mask lone_bit = both(low, equal(first & 3, splat(0)));

		raised = keep(unless(two, low), splat(0x00020002));
		second = choose(lone_bit, 9 + (second & 1), second);
		second_length = choose(lone_bit, splat(1), second_length);
	}
	pair->used += second_length;

	U32 indices = first | second << 16;
	U32 lengths = lookup_bytes(suffix_lengths, indices);
	U32 first_suffix = shift_right(pair->bits, pair->used);
	U32 second_start = pair->used + (lengths & 0xffff);
	U32 second_suffix = shift_right(pair->bits, second_start);

	pair->used = second_start + (lengths >> 16);
	/* A peek gives 25 bits or more, which only the last suffix can outrun. */
	if (__builtin_expect(any(less(splat(32), pair->used + (lanes->place & 7))), 0))
		second_suffix = peek_vlc(scratch, lanes->place + second_start);
	lanes->place += pair->used;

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
		Mel *mel = &lanes[g].mel;

		if (first_row || x == 0 || any(less(mel->place, mel->dry_place)))
			refill_mel(mel, &scratch->mel, g, 2 * MEL_BITS_PER_PAIR / 3);
		pairs[g] = (Pair){ .bits = peek_vlc(scratch, lanes[g].place) };
		if (!first_row)
			pairs[g].contexts = contexts_from_above(&lanes[g], above[0][g], above[1][g]);
	}
	UNROLL
	for (int g = 0; g < n_groups; g++)
		read_codeword(&lanes[g], &pairs[g], table, x, 0);
	UNROLL
	for (int g = 0; g < n_groups; g++)
		read_codeword(&lanes[g], &pairs[g], table, x, 1);
	UNROLL
	for (int g = 0; g < n_groups; g++) {
		U32 entries = join_halves(pairs[g].entries[0], pairs[g].entries[1] << 16);
		U32 offsets = read_offsets(&lanes[g], &pairs[g], scratch, first_row);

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
read_row(Lanes *lanes, int n_groups, Scratch *scratch, const uint32_t *table, int across, int y,
	bool first_row)
{
	UNROLL
	for (int g = 0; g < n_groups; g++) {
		lanes[g].width = keep(less(splat(y), lanes[g].down), lanes[g].across);
		lanes[g].left_entry = lanes[g].above_left = splat(0);
	}
	for (unsigned x = 0, done = y * across / 2; x < (unsigned) across; x += 2) {
		read_pair(lanes, n_groups, scratch, table, (int) x, (int) (done % LANES), first_row);
		prefetch_some(&scratch->prefetcher, (n_groups * LANES + 7) / 8);
		if (++done % LANES == 0)
			transpose_recent(scratch, n_groups, (int) done - LANES);
	}
}

HTJ2K_INLINE void
start_lanes(Lanes *lanes, const VectorBlock *blocks, int n_blocks, Scratch *scratch, int group)
{
	uint32_t across[LANES] = { 0 }, down[LANES] = { 0 };
	U32 numbers = lane_numbers() + group * LANES;

	for (int lane = 0; lane < LANES && group * LANES + lane < n_blocks; lane++) {
		across[lane] = blocks[group * LANES + lane].across;
		down[lane] = blocks[group * LANES + lane].down;
	}
	/* VLC's first four bits belong to Scup. */
	*lanes = (Lanes){ .across = LOAD(U32, across),
		.down = LOAD(U32, down),
		.place = numbers * (8 * VLC_STRIDE) + 4,
		.mel.place = (numbers + 1) * (8 * MEL_STRIDE) };
	refill_mel(&lanes->mel, &scratch->mel, group, 0);
	read_mel_run(&lanes->mel);
}

HTJ2K_INLINE void
read_rows(VectorBlock *blocks, int n_blocks, int n_groups, Scratch *scratch, int across, int down)
{
	const Htj2kCodewords *codewords = htj2k_codewords();
	Lanes lanes[VLC_GROUPS];
	uint32_t places[VLC_BLOCKS] = { 0 };
	int n_pairs = down * across / 2;

	UNROLL
	for (int g = 0; g < n_groups; g++) {
		start_lanes(&lanes[g], blocks, n_blocks, scratch, g);
		scratch->above[across / 2][g] = splat(0);
	}

	read_row(lanes, n_groups, scratch, codewords->entries[0], across, 0, true);
	for (int y = 1; y < down; y++)
		read_row(lanes, n_groups, scratch, codewords->entries[1], across, y, false);
	if (n_pairs % LANES)
		transpose_recent(scratch, n_groups, n_pairs - n_pairs % LANES);

	UNROLL
	for (int g = 0; g < n_groups; g++)
		STORE(&places[g * LANES], lanes[g].place);
	for (int i = 0; i < n_blocks; i++)
		blocks[i].bad = places[i] > scratch->vlc_end[i];
}

static void
open_streams(const VectorBlock *block, Scratch *scratch, int index)
{
	const uint8_t *suffix = block->job->bytes + block->pcup;
	int length = block->scup - 1 < VLC_BYTES ? block->scup - 1 : VLC_BYTES;

	scratch->vlc_end[index] = 8 * VLC_STRIDE * index +
		unstuff_backward(&scratch->vlc[(size_t) VLC_STRIDE * index], scratch->spare,
			suffix + block->scup - 1 - length, length, 0x0f, 0);
	scratch->mel.readers[index] = (Htj2kMelBits){ .next = suffix, .left = block->scup };
	scratch->mel.lowest[index] = MEL_STRIDE * (index + 1);
}

void
read_quads(VectorBlock *blocks, int n_blocks, int available, void *memory)
{
	Scratch *scratch = memory;
	int across = 0, down = 0;

	scratch->prefetcher = (Prefetcher){ .blocks = blocks,
		.n_own = n_blocks,
		.n_blocks = (int) htj2k_min(available, n_blocks + VLC_BLOCKS) };

	/* Lanes without a block are never topped up. */
	memset(scratch->mel.lowest, 0, sizeof scratch->mel.lowest);
	for (int i = 0; i < n_blocks; i++) {
		open_streams(&blocks[i], scratch, i);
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
