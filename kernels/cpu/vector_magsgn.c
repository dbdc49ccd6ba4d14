/* MagSgn, along a row of quads with one quad in each lane. A row must wait for the exponents of the
 * one above, so the rows of several blocks take turns.
 */
#include "kernels/cpu/vector_blocks.h"

/* 4096 samples of 31 bits, were every byte stuffed. */
#define MAGSGN_BYTES 18176

/* A vector of bad quads can ask for 4 * 68 bits each. */
#define OVERREAD (LANES * 34 + 2 * WINDOW_BITS / 8)

#define LINE_LEAD 16
#define LINE_WORDS (LINE_LEAD + HTJ2K_BLOCK_SIDE / 2 + 2 * LANES)

/* The values v of a row's bottom samples. Short ones share a quad's word in `left`. */
typedef struct {
	_Alignas(64) uint32_t left[LINE_WORDS];
	uint32_t right[LINE_WORDS];
} Line;

typedef struct {
	U32 largest_bound, largest_value;
	Line lines[2];
	uint8_t bits[MAGSGN_BYTES + UNSTUFF_SLACK + OVERREAD];

	VectorBlock *block;
	uint32_t place, end; /* In bits */
	int plane;
	int whole_steps; /* 1 or 0: a shift */
} Stream;

typedef struct {
	Stream streams[MAGSGN_BLOCKS];
	_Alignas(64) uint8_t spare[MAGSGN_BYTES + UNSTUFF_SLACK];
} Scratch;

_Static_assert(sizeof(Scratch) <= STAGE_SCRATCH_BYTES, "the scratch memory is too small");

/* Where the fields of a vector of quads lie. */
typedef struct {
	const uint8_t *window;
	U32 starts; /* In bits from `window` */
	bool near; /* All begin within WINDOW_BITS */
} Fields;

/* U, from the OR of the four values above each quad. */
HTJ2K_INLINE U32
exponent_bounds(Stream *stream, U32 quads, U32 above)
{
	const ByteTable several = { 0, 0, 0, 31, 0, 31, 31, 31, 0, 31, 31, 31, 31, 31, 31, 31 };
	U32 kappa = floor_log2(above | 1) & lookup_bytes(several, (quads | quads >> 4) & 15);
	U32 bounds = max32(kappa, splat(1)) + (quads >> 8);

	stream->largest_bound = max32(stream->largest_bound, bounds);
	return bounds;
}

HTJ2K_INLINE Fields
locate_fields(Stream *stream, U32 lengths)
{
	uint32_t place = stream->place;
	U32 ends = running_sum(lengths);
	uint32_t total = ends[LANES - 1];

	/* Just beyond the end is as bad as far beyond it. */
	stream->place = place + total > stream->end ? stream->end + 1 : place + total;
	return (Fields){ stream->bits + place / 8, ends - lengths + place % 8,
		total + place % 8 < WINDOW_BITS };
}

/* 32 bits, from `offsets` after the start of each quad's fields. */
HTJ2K_INLINE U32
fetch(const Fields *fields, U32 offsets)
{
	U32 places = fields->starts + offsets;
	U32 words = places >> 5;

	if (__builtin_expect(fields->near, 1))
		return funnel(
			window_words(fields->window, words), window_words(fields->window + 4, words), places);
	return funnel(gather_bytes(fields->window, words * 4),
		gather_bytes(fields->window + 4, words * 4), places);
}

HTJ2K_INLINE void
store_up_to(uint8_t *to, U32 value, ptrdiff_t room)
{
	if (room >= VECTOR_BYTES)
		STORE(to, value);
	else if (room > 0)
		store_part(to, value, room);
}

/* One of a quad row's two rows of short samples. */
typedef struct {
	Mask16 significant, top_bit_set;
	U16 lengths;
} ShortRow;

/* `records` has each quad's record in both halves, and `bit` picks the sample for each half. */
HTJ2K_INLINE ShortRow
describe_short(U16 records, U16 bounds, U16 bit)
{
	Mask16 significant = has_bit16(records | records >> 4, bit);

	return (ShortRow){ significant, has_bits16(records, bit | bit << 4),
		decrement_where16(has_bit16(records, bit << 4), keep16(significant, bounds)) };
}

HTJ2K_INLINE U16
short_values(ShortRow row, U32 bits)
{
	U16 top_bit = power_of_two16(row.lengths);

	return ((U16) bits & (top_bit - 1)) | keep16(row.top_bit_set, top_bit);
}

/* With mu = v / 2 + 1, the odd number 2 mu + 1 is (v | 1) + 2. */
HTJ2K_INLINE U32
short_coefficients(const Stream *stream, ShortRow row, U16 values)
{
	U16 magnitudes = (((values | 1) + 2) << stream->plane) >> stream->whole_steps;

	return (U32) negate_where16(has_bit16(values, splat16(1)), keep16(row.significant, magnitudes));
}

/* A lane's two halves hold the left and the right sample, as they are stored. */
HTJ2K_INLINE void
decode_short(Stream *stream, U32 quads, int x, int y, U32 rows[2][2])
{
	const uint8_t *above = (const uint8_t *) &stream->lines[y & 1].left[LINE_LEAD + x];
	U32 around = LOAD(U32, above - 2) | LOAD(U32, above + 2);
	U32 bounds = exponent_bounds(stream, quads, (around & 0xffff) | around >> 16);
	U16 records = (U16) (quads | quads << 16), both_bounds = (U16) (bounds | bounds << 16);
	ShortRow top = describe_short(records, both_bounds, (U16) splat(0x00040001));
	ShortRow bottom = describe_short(records, both_bounds, (U16) splat(0x00080002));
	U16 columns = top.lengths + bottom.lengths;
	Fields fields = locate_fields(stream, sum_halves(columns));
	U32 left = fetch(&fields, splat(0)), right = fetch(&fields, (U32) columns & 0xffff);
	U16 upper = short_values(top, join_halves(left, right << 16));
	U16 lower = short_values(bottom,
		join_halves(shift_right(left, (U32) top.lengths & 0xffff),
			shift_right(right, (U32) top.lengths >> 16) << 16));

	STORE(&stream->lines[~y & 1].left[LINE_LEAD + x], lower);
	stream->largest_value = (U32) max16((U16) stream->largest_value, max16(upper, lower));
	rows[0][0] = short_coefficients(stream, top, upper);
	rows[1][0] = short_coefficients(stream, bottom, lower);
}

HTJ2K_INLINE void
decode_long(Stream *stream, U32 quads, int x, int y, U32 rows[2][2])
{
	const Line *above = &stream->lines[y & 1];
	Line *below = &stream->lines[~y & 1];
	int at = LINE_LEAD + x;
	U32 bounds = exponent_bounds(stream, quads,
		LOAD(U32, &above->right[at - 1]) | LOAD(U32, &above->left[at]) |
			LOAD(U32, &above->right[at]) | LOAD(U32, &above->left[at + 1]));
	U32 lengths[4], offsets[5] = { 0 }, values[4], samples[4];
	Mask significant[4];

	UNROLL
	for (int i = 0; i < 4; i++) {
		significant[i] = has_bits(quads | quads >> 4, splat(1 << i));
		lengths[i] = keep(significant[i], bounds) - (quads >> (4 + i) & 1);
		offsets[i + 1] = offsets[i] + lengths[i];
	}

	Fields fields = locate_fields(stream, offsets[4]);

	UNROLL
	for (int i = 0; i < 4; i++) {
		U32 top_bit = shift_left(splat(1), lengths[i]);
		U32 v = (fetch(&fields, offsets[i]) & (top_bit - 1)) |
			keep(has_bits(quads, splat(0x11 << i)), top_bit);
		U32 magnitudes = (((v | 1) + 2) << stream->plane) >> stream->whole_steps;

		values[i] = v;
		samples[i] = (keep(significant[i], magnitudes) ^ -(v & 1)) + (v & 1);
		stream->largest_value = max32(stream->largest_value, v);
	}
	STORE(&below->left[at], values[1]);
	STORE(&below->right[at], values[3]);
	UNROLL
	for (int row = 0; row < 2; row++) {
		rows[row][0] = SHUFFLE(LANES, samples[row], samples[row + 2], ZIP_LOW);
		rows[row][1] = SHUFFLE(LANES, samples[row], samples[row + 2], ZIP_HIGH);
	}
}

HTJ2K_INLINE void
decode_row(Stream *stream, int y, int stored_bytes)
{
	const VectorBlock *block = stream->block;
	const Htj2kBlockJob *job = block->job;
	const uint16_t *records = block->quads + (ptrdiff_t) y * block->quad_stride;
	size_t stride = job->stride;
	uint8_t *to = job->to + 2 * stride * y;
	int across = block->across;
	bool has_bottom = 2 * y + 1 < job->block->height;
	ptrdiff_t room = (ptrdiff_t) job->block->width * stored_bytes;

	for (int x = 0; x < across; x += LANES) {
		U32 quads = widen_unsigned(LOAD(HalfI16, records + x));
		U32 rows[2][2];

		if (x + LANES > across)
			quads = keep(less(lane_numbers(), splat(across - x)), quads);
		if (stored_bytes == 2)
			decode_short(stream, quads, x, y, rows);
		else
			decode_long(stream, quads, x, y, rows);

		UNROLL
		for (int i = 0; i < stored_bytes / 2; i++, to += VECTOR_BYTES, room -= VECTOR_BYTES) {
			store_up_to(to, rows[0][i], room);
			if (has_bottom)
				store_up_to(to + stride, rows[1][i], room);
		}
	}
}

static void
open_stream(Stream *stream, VectorBlock *block, uint8_t *spare)
{
	const Htj2kBlockJob *job = block->job;

	stream->block = block;
	stream->place = 0;
	stream->end = unstuff_forward(
		stream->bits, spare, job->bytes, htj2k_min(block->pcup, MAGSGN_BYTES), 0xff, 1);
	stream->plane = htj2k_cleanup_plane(job);
	stream->whole_steps = job->band->kind != HTJ2K_KIND_FLOAT;
	stream->largest_bound = stream->largest_value = splat(0);

	for (int x = LINE_LEAD - LANES; x < LINE_LEAD + block->across + LANES; x += LANES)
		for (Line *line = stream->lines; line < stream->lines + 2; line++) {
			STORE(&line->left[x], splat(0));
			STORE(&line->right[x], splat(0));
		}
}

static bool
broke_a_limit(const Stream *stream)
{
	const Htj2kBlockJob *job = stream->block->job;
	uint32_t bound = job->block->skipped + 2;
	U32 values = stream->largest_value;

	if (htj2k_stored_bytes(job->band) == 2)
		values = max32(values & 0xffff, values >> 16);

	/* mu < 2^(S + 1) means v < 2^(S + 2) - 2. */
	return stream->place > stream->end || any(less(splat(bound), stream->largest_bound)) ||
		any(less(splat((1U << bound) - 3), values));
}

void
read_magnitudes(VectorBlock *blocks, int n_blocks, void *memory)
{
	Scratch *scratch = memory;
	int rows[2][MAGSGN_BLOCKS] = { 0 }; /* For short and for long samples */
	int down = 0;

	for (int i = 0; i < n_blocks; i++) {
		open_stream(&scratch->streams[i], &blocks[i], scratch->spare);
		rows[htj2k_stored_bytes(blocks[i].job->band) > 2][i] = blocks[i].down;
		down = (int) htj2k_max(down, blocks[i].down);
	}
	for (int y = 0; y < down; y++)
		for (int i = 0; i < n_blocks; i++)
			if (y < rows[0][i])
				decode_row(&scratch->streams[i], y, 2);
			else if (y < rows[1][i])
				decode_row(&scratch->streams[i], y, 4);
	for (int i = 0; i < n_blocks; i++)
		blocks[i].bad |= broke_a_limit(&scratch->streams[i]);
}
