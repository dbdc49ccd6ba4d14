/* What the packet headers of one precinct say about its code blocks (T.800 B.10, T.814).
 * Memory follows the header bits read, not the number of blocks that the precinct could hold.
 */
#pragma once

#include "kernels/plan.h"
#include "loader/codestream/header_bits.h"

typedef struct {
	uint64_t offset;
	uint32_t length;
	uint32_t previous; /* The block's piece before this one */
	uint16_t passes;
} Htj2kContribution;

typedef struct {
	uint32_t cell; /* Its subband, row and column in the precinct */

	/* For an HT block only the pieces of the last non-empty set count, its cleanup pass first. */
	uint32_t last_contribution;
	uint16_t n_contributions;

	uint16_t passes; /* All that were signalled, placeholders too */
	uint16_t set; /* HT: the last non-empty one */
	uint8_t zero_planes, lblock;
	uint8_t coder; /* HTJ2K_CODER_NONE while undecided */
} Htj2kCodedBlock;

typedef struct Htj2kPrecinct Htj2kPrecinct;

/* `blocks` holds, for each of its subbands, the cells of the block grid that the precinct covers.
 * Until it is freed, its bytes are included in `*account`.
 */
Htj2kPrecinct *htj2k_precinct_new(
	const Htj2kRect *blocks, int n_bands, int style, size_t *account, GError **error);
void htj2k_precinct_free(Htj2kPrecinct *precinct);

/* Reads the header of a packet that is not empty, and adds up the length of its body. After a
 * failure or an overrun the precinct can only be freed.
 */
gboolean htj2k_precinct_read_header(Htj2kPrecinct *precinct, Htj2kHeaderBytes *bytes, int layer,
	uint64_t *body_length, GError **error);

/* Says where the body of the packet just read begins. */
void htj2k_precinct_place_body(Htj2kPrecinct *precinct, uint64_t offset);

/* The next block that a packet included in one row of a subband's cells, or NULL. The row's x0
 * moves on to it. `before` is the block that the last call found in this row, if any.
 */
const Htj2kCodedBlock *htj2k_precinct_next_block(
	const Htj2kPrecinct *precinct, int band, Htj2kRect *row, const Htj2kCodedBlock *before);

const Htj2kContribution *htj2k_precinct_contributions(const Htj2kPrecinct *precinct);
