/* MagSgn for blocks whose values need 64 bits, such as those of 32-bit samples. They still share
 * the vector MEL and VLC stage and its unstuffing, but their fields are read one at a time.
 */
#include "kernels/cpu/vector_blocks.h"

/* What one unaligned load is sure to hold. */
#define LONGEST_FIELD 56

/* From here on U-VLC may have an extension, which read_quads does not read. */
#define EXTENDED_U 33

/* 4096 of the longest fields, were every byte stuffed. */
#define MAGSGN_BYTES 32768

typedef struct {
	uint64_t lines[2][HTJ2K_BLOCK_SIDE + 2]; /* The values v of a row's bottom samples */
	int64_t discarded[HTJ2K_BLOCK_SIDE];
	uint8_t bits[MAGSGN_BYTES + UNSTUFF_SLACK];
	uint8_t spare[UNSTUFF_SPARE(MAGSGN_BYTES)];
} Scratch;

_Static_assert(sizeof(Scratch) <= STAGE_SCRATCH_BYTES, "the scratch memory is too small");

typedef struct {
	const uint8_t *bits;
	uint32_t place, end;
	uint32_t largest_bound; /* That is allowed */
	int plane, whole_steps;
	uint64_t all_magnitudes;
} Stream;

/* Returns the coefficient, and leaves v in `value`. */
HTJ2K_INLINE int64_t
read_sample(Stream *stream, unsigned record, uint32_t bound, int sample, uint64_t *value)
{
	uint64_t low = record >> sample & 1, e_k = record >> (4 + sample) & 1;
	uint64_t significant = -(low | e_k);
	uint32_t length = (uint32_t) ((bound - e_k) & significant);
	uint64_t bits = LOAD(uint64_t, stream->bits + stream->place / 8) >> stream->place % 8;
	uint64_t v = (bits & (((uint64_t) 1 << length) - 1)) | (low & e_k) << length;
	uint64_t mu = v / 2 + 1;

	stream->place += length;
	stream->all_magnitudes |= mu;
	*value = v;
	return htj2k_negate_if(v & 1,
		(int64_t) ((HTJ2K_HALF_STEPS(mu, stream->plane) >> stream->whole_steps) & significant));
}

HTJ2K_INLINE bool
read_row(Stream *stream, const uint16_t *records, int width, int64_t *const rows[2],
	const uint64_t *above, uint64_t *below)
{
	for (int x = 0; x < width; x += 2) {
		unsigned record = records[x / 2], rho = (record | record >> 4) & 15, u = record >> 8;
		uint64_t around = above[x] | above[x + 1] | above[x + 2] | above[x + 3];
		uint32_t bound = u + 63 - __builtin_clzll((rho & (rho - 1) ? around : 0) | 2);
		uint64_t unused;

		if (u >= EXTENDED_U || bound > stream->largest_bound || stream->place > stream->end)
			return false;

		rows[0][x] = read_sample(stream, record, bound, 0, &unused);
		rows[1][x] = read_sample(stream, record, bound, 1, &below[x + 1]);
		if (x + 1 < width) {
			rows[0][x + 1] = read_sample(stream, record, bound, 2, &unused);
			rows[1][x + 1] = read_sample(stream, record, bound, 3, &below[x + 2]);
		}
	}
	return true;
}

void
read_deep_magnitudes(VectorBlock *block, void *memory)
{
	Scratch *scratch = memory;
	const Htj2kBlockJob *job = block->job;
	int width = job->block->width, skipped = job->block->skipped;
	Stream stream = { .bits = scratch->bits,
		.end = unstuff_forward(scratch->bits, scratch->spare, job->bytes,
			htj2k_min(block->pcup, MAGSGN_BYTES), 0xff, 1),
		.largest_bound = (uint32_t) htj2k_min(skipped + 2, LONGEST_FIELD),
		.plane = htj2k_cleanup_plane(job),
		.whole_steps = job->band->kind != HTJ2K_KIND_FLOAT };

	for (int i = 0; i < 2; i++)
		memset(scratch->lines[i], 0, (2 * block->across + 2) * sizeof(uint64_t));
	for (int y = 0; y < block->down && !block->bad; y++) {
		uint8_t *top = job->to + 2 * job->stride * y;
		int64_t *rows[2] = { (int64_t *) top,
			2 * y + 1 < job->block->height ? (int64_t *) (top + job->stride) : scratch->discarded };

		block->bad = !read_row(&stream, block->quads + (ptrdiff_t) y * block->quad_stride, width,
			rows, scratch->lines[y & 1], scratch->lines[~y & 1]);
	}
	block->bad |= stream.place > stream.end || stream.all_magnitudes >> (skipped + 1) != 0;
}
