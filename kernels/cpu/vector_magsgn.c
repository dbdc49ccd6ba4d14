/* MagSgn, along a row of quads with one quad in each lane.
 *
 * The work on a vector of quads is one long chain of dependent steps, and a row must wait for the
 * exponents of the one above. So several blocks advance together, and each of their rows is taken
 * in two short passes, which a processor can overlap: one places the fields, the other reads them.
 */
#include "kernels/cpu/vector_blocks.h"

/* 4096 samples of 31 bits, were every byte stuffed. */
#define MAGSGN_BYTES 18176

/* A vector of bad quads can ask for 4 * 68 bits each. */
#define OVERREAD (LANES * 34 + 2 * WINDOW_BITS / 8)

/* Blocks are added until they have this many columns. */
#define ENOUGH_COLUMNS 16
#define MOST_COLUMNS (ENOUGH_COLUMNS + HTJ2K_BLOCK_SIDE / 2 / LANES)

typedef struct {
	U32 largest_bound, largest_value;
	U32 scale, least; /* A stored magnitude is least + scale * (v / 2), in each half if short */
	const uint8_t *bits;
	uint32_t place, end; /* In bits */
} Stream;

/* The values v of a row's bottom samples, with a vector of zeros around each block's. Short ones
 * share a quad's lane in `left`.
 */
typedef struct {
	U32 left[MOST_COLUMNS + MAGSGN_BLOCKS + 1], right[MOST_COLUMNS + MAGSGN_BLOCKS + 1];
} Line;

/* LANES quads of each row of a block. */
typedef struct {
	U32 inside; /* All bits are set in the lanes that the block reaches */
	Stream *stream;
	const uint16_t *records;
	uint8_t *to;
	size_t stride;
	int room; /* Bytes up to the block's right edge */
	int height; /* In samples */
	int slot; /* In a Line */
} Column;

/* What the first pass hands to the second. */
typedef struct {
	U32 quads;
	U32 lengths[4]; /* Of each sample, or of the top and of the bottom pair of short ones */
	U32 starts, ends; /* Of the quads, in bits from the first */
	const Column *column;
} Fields;

/* How a vector's fields are fetched. */
typedef enum {
	REACH_WORD, /* No quad has over 32 bits */
	REACH_WINDOW, /* All begin within WINDOW_BITS */
	REACH_ANY,
} Reach;

typedef struct {
	Stream streams[MAGSGN_BLOCKS];
	Column columns[MOST_COLUMNS];
	Fields fields[MOST_COLUMNS];
	Line lines[2];
	uint8_t bits[MAGSGN_BLOCKS * (MAGSGN_BYTES + UNSTUFF_SLACK) + OVERREAD];
	_Alignas(64) uint8_t spare[UNSTUFF_SPARE(MAGSGN_BYTES)];

	int n_columns, n_slots;
	size_t n_bytes;
} Scratch;

_Static_assert(sizeof(Scratch) <= STAGE_SCRATCH_BYTES, "the scratch memory is too small");

/* A sample's two bits in a record, for each byte of a lane, and for the halves of a lane. */
#define EACH_SAMPLE ((U8) splat(0x88442211))
#define TOP_SAMPLES ((U16) splat(0x00440011))
#define BOTTOM_SAMPLES ((U16) splat(0x00880022))

/* U, from the largest exponent of the four values above each quad. */
HTJ2K_INLINE U32
exponent_bounds(Stream *stream, U32 quads, U32 above_log2)
{
	const ByteTable several = { 0, 0, 0, 31, 0, 31, 31, 31, 0, 31, 31, 31, 31, 31, 31, 31 };
	U32 kappa = above_log2 & lookup_bytes(several, (quads | quads >> 4) & 15);
	U32 bounds = max32(kappa, splat(1)) + (quads >> 8);

	stream->largest_bound = max32(stream->largest_bound, bounds);
	return bounds;
}

/* These two return the length of each quad. A lane's halves are for the left and the right sample,
 * as those are stored.
 */
HTJ2K_INLINE U32
measure_short(Fields *fields, const Column *column, U32 quads, const Line *line)
{
	const uint8_t *above = (const uint8_t *) &line->left[column->slot];
	U32 around = LOAD(U32, above - 2) | LOAD(U32, above + 2) | 1;
	U8 bounds = low_byte_throughout(
		exponent_bounds(column->stream, quads, short_log2((around & 0xffff) | around >> 16)));
	U8 marks = low_byte_throughout(quads) & EACH_SAMPLE;
	U8 with_e_k = (U8) ((marks & 0xf0) == (EACH_SAMPLE & 0xf0));
	U16 lengths = (U16) ((bounds & ~(U8) (marks == 0)) + with_e_k);

	fields->quads = (U32) low_half_twice(quads);
	fields->lengths[0] = (U32) (lengths & 0xff);
	fields->lengths[1] = (U32) (lengths >> 8);
	return sum_halves((lengths & 0xff) + (lengths >> 8));
}

HTJ2K_INLINE U32
measure_long(Fields *fields, const Column *column, U32 quads, const Line *line)
{
	const uint32_t *left = (const uint32_t *) &line->left[column->slot];
	const uint32_t *right = (const uint32_t *) &line->right[column->slot];
	U32 around = LOAD(U32, right - 1) | LOAD(U32, left) | LOAD(U32, right) | LOAD(U32, left + 1);
	U32 bounds = exponent_bounds(column->stream, quads, floor_log2(around | 1));
	U32 total = { 0 };

	UNROLL
	for (int i = 0; i < 4; i++) {
		fields->lengths[i] =
			keep(has_bits(quads | quads >> 4, splat(1 << i)), bounds) - (quads >> (4 + i) & 1);
		total += fields->lengths[i];
	}
	fields->quads = quads;
	return total;
}

/* 32 bits from each of the `places`. */
HTJ2K_INLINE U32
fetch(const uint8_t *window, U32 places, Reach reach)
{
	U32 words = places >> 5;

	if (reach != REACH_ANY)
		return funnel(window_words(window, words), window_words(window + 4, words), places);

	U32 high, low = gather_two_words(window, words, &high);

	return funnel(low, high, places);
}

HTJ2K_INLINE U16
short_values(U32 bits, U16 lengths, U16 records, U16 samples)
{
	U16 top_bit = power_of_two16(lengths);

	return ((U16) bits & (top_bit - 1)) | keep16(has_bits16(records, samples), top_bit);
}

/* A sample is significant if it has a length: e_k comes only with u_off, so with U of 2 or more. */
HTJ2K_INLINE U32
short_coefficients(const Stream *stream, U16 values, U16 lengths)
{
	return (U32) apply_sign16(
		(values >> 1) * (U16) stream->scale + (U16) stream->least, values, lengths);
}

HTJ2K_INLINE void
read_short(const Fields *fields, const uint8_t *window, U32 places, Reach reach, Line *line,
	U32 rows[2][2])
{
	Stream *stream = fields->column->stream;
	U16 records = (U16) fields->quads;
	U32 top = fields->lengths[0], bottom = fields->lengths[1];
	U32 left = fetch(window, places, reach), left_length = (top + bottom) & 0xffff;
	U32 right = reach == REACH_WORD ? shift_right(left, left_length)
									: fetch(window, places + left_length, reach);
	U16 upper = short_values(join_halves(left, right << 16), (U16) top, records, TOP_SAMPLES);
	U16 lower = short_values(
		join_halves(shift_right(left, top & 0xffff), shift_right(right, top >> 16) << 16),
		(U16) bottom, records, BOTTOM_SAMPLES);

	rows[0][0] = short_coefficients(stream, upper, (U16) top);
	rows[1][0] = short_coefficients(stream, lower, (U16) bottom);
	line->left[fields->column->slot] = (U32) lower;
	stream->largest_value = (U32) max16((U16) stream->largest_value, max16(upper, lower));
}

HTJ2K_INLINE void
read_long(const Fields *fields, const uint8_t *window, U32 places, Reach reach, Line *line,
	U32 rows[2][2])
{
	Stream *stream = fields->column->stream;
	U32 quads = fields->quads, largest = stream->largest_value;
	U32 bits = fetch(window, places, reach), values[4], samples[4];
	const U32 *lengths = fields->lengths;
	bool pairs_fit = reach == REACH_WORD ||
		!any(less(splat(32), max32(lengths[0] + lengths[1], lengths[2] + lengths[3])));

	UNROLL
	for (int i = 0; i < 4; i++) {
		U32 length = lengths[i], top_bit = shift_left(splat(1), length);
		U32 v = (bits & (top_bit - 1)) | keep(has_bits(quads, splat(0x11 << i)), top_bit);
		U32 magnitudes = (v >> 1) * stream->scale + stream->least;

		values[i] = v;
		samples[i] = (keep(less(splat(0), length), magnitudes) ^ -(v & 1)) + (v & 1);
		largest = max32(largest, v);
		places += length;
		if (i == 1 ? reach == REACH_WORD : pairs_fit)
			bits = shift_right(bits, length);
		else if (i < 3)
			bits = fetch(window, places, reach);
	}
	stream->largest_value = largest;
	line->left[fields->column->slot] = values[1];
	line->right[fields->column->slot] = values[3];
	UNROLL
	for (int row = 0; row < 2; row++) {
		rows[row][0] = SHUFFLE(LANES, samples[row], samples[row + 2], ZIP_LOW);
		rows[row][1] = SHUFFLE(LANES, samples[row], samples[row + 2], ZIP_HIGH);
	}
}

HTJ2K_INLINE void
store_rows(const Column *column, int y, U32 rows[2][2], int stored_bytes)
{
	size_t stride = column->stride;
	uint8_t *to = column->to + 2 * stride * y;
	bool has_bottom = 2 * y + 1 < column->height;
	int room = column->room;

	UNROLL
	for (int i = 0; i < stored_bytes / 2; i++, to += VECTOR_BYTES, room -= VECTOR_BYTES) {
		__builtin_prefetch(to + 4 * stride, 1);
		__builtin_prefetch(to + 5 * stride, 1);
		store_up_to(to, rows[0][i], room);
		if (has_bottom)
			store_up_to(to + stride, rows[1][i], room);
	}
}

/* Returns the end of the fields that it has placed. Quads with no significant sample need none. */
HTJ2K_INLINE Fields *
place_row(Scratch *scratch, int y, ptrdiff_t first_record, int stored_bytes, U32 *longest)
{
	const Column *end = scratch->columns + scratch->n_columns;
	Fields *fields = scratch->fields;

	for (const Column *column = scratch->columns; column < end; column++) {
		if (2 * y >= column->height)
			continue;

		U32 quads = widen_unsigned(LOAD(HalfI16, column->records + first_record)) & column->inside;

		if (any(less(splat(0), quads))) {
			const Line *line = &scratch->lines[y & 1];
			U32 lengths = stored_bytes == 2 ? measure_short(fields, column, quads, line)
											: measure_long(fields, column, quads, line);

			fields->ends = running_sum(lengths);
			fields->starts = fields->ends - lengths;
			fields++->column = column;
			*longest = max32(*longest, lengths);
			continue;
		}

		U32 zeros[2][2] = { 0 };

		scratch->lines[~y & 1].left[column->slot] = splat(0);
		if (stored_bytes > 2)
			scratch->lines[~y & 1].right[column->slot] = splat(0);
		store_rows(column, y, zeros, stored_bytes);
	}
	return fields;
}

HTJ2K_INLINE void
read_fields(const Fields *fields, Line *line, int y, int stored_bytes, Reach reach)
{
	Stream *stream = fields->column->stream;
	uint32_t place = stream->place, end = place + fields->ends[LANES - 1];
	const uint8_t *window = stream->bits + place / 8;
	U32 rows[2][2];

	/* Just beyond the end is as bad as far beyond it. */
	stream->place = end > stream->end ? stream->end + 1 : end;
	if (stored_bytes == 2)
		read_short(fields, window, fields->starts + place % 8, reach, line, rows);
	else
		read_long(fields, window, fields->starts + place % 8, reach, line, rows);
	store_rows(fields->column, y, rows, stored_bytes);
}

HTJ2K_INLINE void
decode_rows(Scratch *scratch, int down, int quad_stride, int stored_bytes)
{
	for (int y = 0; y < down; y++) {
		U32 longest = { 0 };
		const Fields *end =
			place_row(scratch, y, (ptrdiff_t) y * quad_stride, stored_bytes, &longest);
		Line *line = &scratch->lines[~y & 1];

		if (!any(less(splat(32), longest)))
			for (const Fields *fields = scratch->fields; fields < end; fields++)
				read_fields(fields, line, y, stored_bytes, REACH_WORD);
		else
			for (const Fields *fields = scratch->fields; fields < end; fields++)
				if (fields->ends[LANES - 1] + 7 < WINDOW_BITS)
					read_fields(fields, line, y, stored_bytes, REACH_WINDOW);
				else
					read_fields(fields, line, y, stored_bytes, REACH_ANY);
	}
}

static int
add_slot(Scratch *scratch)
{
	for (Line *line = scratch->lines; line < scratch->lines + 2; line++)
		line->left[scratch->n_slots] = line->right[scratch->n_slots] = splat(0);
	return scratch->n_slots++;
}

static void
add_block(Scratch *scratch, Stream *stream, const VectorBlock *block, int stored_bytes)
{
	const Htj2kBlockJob *job = block->job;
	uint8_t *bits = scratch->bits + scratch->n_bytes;
	int plane = htj2k_cleanup_plane(job), whole_steps = job->band->kind != HTJ2K_KIND_FLOAT;
	uint32_t least = HTJ2K_HALF_STEPS(1U, plane) >> whole_steps;
	uint32_t copies = stored_bytes == 2 ? 0x00010001 : 1;

	*stream = (Stream){ .bits = bits,
		.end = unstuff_forward(
			bits, scratch->spare, job->bytes, htj2k_min(block->pcup, MAGSGN_BYTES), 0xff, 1),
		.scale = splat((2U << plane >> whole_steps) * copies),
		.least = splat(least * copies) };
	scratch->n_bytes += stream->end / 8 + 1;

	for (int x = 0; x < block->across; x += LANES)
		scratch->columns[scratch->n_columns++] =
			(Column){ .inside = keep(less(lane_numbers(), splat(block->across - x)), splat(~0U)),
				.stream = stream,
				.records = block->quads + x,
				.to = job->to + 2 * x * stored_bytes,
				.stride = job->stride,
				.room = (job->block->width - 2 * x) * stored_bytes,
				.height = job->block->height,
				.slot = add_slot(scratch) };
	add_slot(scratch);
}

static bool
broke_a_limit(const Stream *stream, const Htj2kBlock *block, int stored_bytes)
{
	uint32_t bound = block->skipped + 2;
	U32 values = stream->largest_value;

	if (stored_bytes == 2)
		values = max32(values & 0xffff, values >> 16);

	/* mu < 2^(S + 1) means v < 2^(S + 2) - 2. */
	return stream->place > stream->end || any(less(splat(bound), stream->largest_bound)) ||
		any(less(splat((1U << bound) - 3), values));
}

int
read_magnitudes(VectorBlock *blocks, int available, void *memory)
{
	Scratch *scratch = memory;
	int stored_bytes = htj2k_stored_bytes(blocks->job->band);
	int count = 0, down = 0;

	scratch->n_columns = scratch->n_slots = 0;
	scratch->n_bytes = 0;
	add_slot(scratch);
	for (; count < htj2k_min(available, MAGSGN_BLOCKS) && scratch->n_columns < ENOUGH_COLUMNS &&
		 htj2k_stored_bytes(blocks[count].job->band) == stored_bytes;
		 count++) {
		add_block(scratch, &scratch->streams[count], &blocks[count], stored_bytes);
		down = (int) htj2k_max(down, blocks[count].down);
	}

	if (stored_bytes == 2)
		decode_rows(scratch, down, blocks->quad_stride, 2);
	else
		decode_rows(scratch, down, blocks->quad_stride, 4);

	for (int i = 0; i < count; i++)
		blocks[i].bad |= broke_a_limit(&scratch->streams[i], blocks[i].job->block, stored_bytes);
	return count;
}
