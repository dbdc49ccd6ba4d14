/* The stages of the vector block decoder.
 *
 * MEL and VLC are serial within a block, so they run for many blocks at once, one in each lane, and
 * leave a record of each quad. MagSgn then runs along rows of quads. The stages only notice that a
 * block is bad, or beyond them; the plain decoder then takes it over.
 */
#pragma once

#include "kernels/cpu/plain.h"
#include "kernels/cpu/vector.h"

/* Two vectors of blocks are interleaved, since each waits long for its look-ups. */
#define VLC_GROUPS 2
#define VLC_BLOCKS (VLC_GROUPS * LANES)

/* The most pairs of quads in a block, and in the smallest shape that holds all of a batch. */
#define MOST_PAIRS 512

#define MAGSGN_BLOCKS 8

/* A quad's record has the low 8 bits of its CxtVLC entry (see codewords.h), and then u. */
typedef struct {
	Htj2kBlockJob *job;
	int pcup, scup;
	int across, down; /* In quads */
	const uint16_t *quads;
	int quad_stride; /* Even. Beyond `across`, a row's records are 0 up to this */
	bool bad;
} VectorBlock;

#define read_quads AT_LEVEL(htj2k_read_quads)
#define read_magnitudes AT_LEVEL(htj2k_read_magnitudes)
#define read_deep_magnitudes AT_LEVEL(htj2k_read_deep_magnitudes)
#define refine AT_LEVEL(htj2k_refine)
#define unstuff_forward AT_LEVEL(htj2k_unstuff_forward)
#define unstuff_backward AT_LEVEL(htj2k_unstuff_backward)

/* Each stage has this much scratch memory, aligned to 64. */
#define STAGE_SCRATCH_BYTES ((size_t) 256 << 10)

/* Decodes MEL and VLC of up to VLC_BLOCKS blocks, the first of those `available`. The records stay
 * in `scratch`.
 */
void read_quads(VectorBlock *blocks, int n_blocks, int available, void *scratch);

/* Decodes MagSgn of the first few of a batch's blocks, stores their coefficients, and returns how
 * many it took.
 */
int read_magnitudes(VectorBlock *blocks, int available, void *scratch);

/* The same for one block whose coefficients take 8 bytes. */
void read_deep_magnitudes(VectorBlock *block, void *scratch);

/* Applies SigProp and MagRef to the stored coefficients. */
void refine(const VectorBlock *block, void *scratch);

/* An unstuffing may write this many bytes more than the stream has, and needs spare memory. */
#define UNSTUFF_SLACK 128
#define UNSTUFF_SPARE(length) ((length) + (length) / 8 + 320)

/* These write a stream's bits without the stuffing, and return how many there are. `n_padding`
 * bytes, up to 16, are added after the `length`. A backward stream's first byte is ORed with
 * `first`.
 */
uint32_t unstuff_forward(uint8_t *to, uint8_t *spare, const uint8_t *from, size_t length,
	uint8_t padding, size_t n_padding);
uint32_t unstuff_backward(uint8_t *to, uint8_t *spare, const uint8_t *from, size_t length,
	uint8_t first, size_t n_padding);
