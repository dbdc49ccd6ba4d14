/* The serial part of SigProp and MagRef, a thread to a block. It finds which samples SigProp makes
 * significant and where each group's bits lie; the MagSgn kernel applies them. A mask covers a
 * group in scan order: four bits a column, from the top.
 */
#pragma once

#include "kernels/cuda/block.cuh"

constexpr uint32_t TOP_ROW = 0x1111, BOTTOM_ROW = 0x8888;

/* What is known of a group before its turn, as loaded. */
struct GroupInput {
	uint32_t upper, lower, below; /* Records of pairs of quads */
	Vector<uint32_t, 2> above; /* The Htj2kRefinedGroup of the stripe before */
};

/* The mask of a pair of quads in the upper half of a group. */
DEVICE uint32_t
mask_of_pair(uint32_t records)
{
	uint32_t rho = (records | records >> 4) & 0x000F000F;
	uint32_t columns = (rho | rho << 2) & 0x00330033;

	return (columns | columns >> 8) & 0xFFFF;
}

struct Group {
	uint32_t significant;
	uint32_t reach; /* Samples that are significant, or above or below one that is */

	DEVICE explicit Group(const GroupInput &input)
		: significant(mask_of_pair(input.upper) | mask_of_pair(input.lower) << 2),
		  reach(significant | (significant & ~BOTTOM_ROW) << 1 | (significant & ~TOP_ROW) >> 1 |
			  ((input.above.at[0] | input.above.at[1]) & BOTTOM_ROW) >> 3 |
			  (mask_of_pair(input.below) & TOP_ROW) << 3)
	{
	}
};

struct RefinementDecoder {
	const Htj2kSigPropTable &s_table;
	const Block &block;
	BitReader sigprop, magref;
	uint32_t groups_across, pairs_across;

	DEVICE
	RefinementDecoder(
		const Htj2kSigPropTable &s_columns, const Block &job, const Htj2kBlockHeader &header)
		: s_table(s_columns), block(job), sigprop(job.sigprop_stream(), header.sigprop_bits, 0),
		  magref(job.magref_stream(), header.magref_bits, 0),
		  groups_across(htj2k_count_units(job.width, 4)),
		  pairs_across(htj2k_runs_across(job.width) * HTJ2K_RUN_QUADS / 2)
	{
	}

	DEVICE GroupInput
	load(uint32_t stripe, uint32_t column) const
	{
		const uint32_t *pairs = block.records<uint32_t>() + (2 * stripe * pairs_across + column);
		const auto *groups = reinterpret_cast<const Vector<uint32_t, 2> *>(block.groups());
		bool exists = column < groups_across;
		GroupInput input = {};

		if (exists)
			input.upper = load_input(pairs);
		if (exists && 4 * stripe + 2 < block.height)
			input.lower = load_input(pairs + pairs_across);
		if (exists && 4 * stripe + 4 < block.height && !block.band_job.causal)
			input.below = load_input(pairs + pairs_across + pairs_across);
		if (exists && stripe > 0)
			input.above = groups[(stripe - 1) * groups_across + column];
		return input;
	}

	/* `carried` marks the neighbours, in the next column, of the samples just found. */
	DEVICE Htj2kRefinedGroup
	decode_group(uint32_t significant, uint32_t inside, uint32_t candidates, uint32_t &carried)
	{
		uint32_t bits = sigprop.peek(), vacant = inside & ~significant;
		uint32_t propagated = 0, used = 0;

		UNROLL
		for (int shift = 0; shift < 16; shift += 4) {
			uint32_t entry = s_table.columns[(bits & 15) << 8 | (vacant >> shift & 15) << 4 |
				(candidates >> shift & 15) | carried];

			bits = funnel_right(bits, 0, entry);
			carried = entry >> 12;
			propagated |= (entry >> 8 & 15) << shift;
			used += entry;
		}

		Htj2kRefinedGroup group = { (uint16_t) significant, (uint16_t) magref.peek(),
			(uint16_t) propagated, (uint16_t) bits };
		sigprop.skip(used % 32 + count_ones(propagated));
		magref.skip(count_ones(significant));
		return group;
	}

	DEVICE void
	decode_stripe(uint32_t stripe)
	{
		uint32_t rows = low_bits(15U, lesser(block.height - 4 * stripe, 4U)) * TOP_ROW;
		uint32_t left_reach = 0, carried = 0;
		GroupInput ahead = load(stripe, 1);
		Group here(load(stripe, 0));

		for (uint32_t column = 0; column < groups_across; column++) {
			Group right(ahead);
			uint32_t inside = low_bits(rows, 4 * lesser(block.width - 4 * column, 4U));
			uint32_t candidates = here.reach | here.reach << 4 | here.reach >> 4 |
				left_reach >> 12 | right.reach << 12;

			ahead = load(stripe, column + 2);
			block.groups()[stripe * groups_across + column] =
				decode_group(here.significant, inside, candidates, carried);
			left_reach = here.reach;
			here = right;
		}
	}
};

KERNEL(refinement, 4)(Htj2kBlockLaunch launch)
{
	const Htj2kSigPropTable &s_table =
		share_table(global<Htj2kConstants>(launch.constants)->sigprop);
	uint32_t index = block_of_thread(launch);
	if (index >= launch.n_blocks)
		return;

	Block block(launch, index);
	Htj2kBlockHeader header = block.header();
	if (block.passes == 1 || header.status != HTJ2K_STATUS_OK)
		return;

	RefinementDecoder decoder(s_table, block, header);
	for (uint32_t stripe = 0; 4 * stripe < block.height; stripe++)
		decoder.decode_stripe(stripe);
}
