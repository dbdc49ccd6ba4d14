/* The serial part of SigProp and MagRef, a thread to a block. It finds which samples SigProp makes
 * significant and where each group's bits lie; the MagSgn kernel applies them. A mask covers a
 * group, or a run of them, in scan order: four bits a column, from the top.
 */
#pragma once

#include "kernels/cuda/bit_reader.cuh"
#include "kernels/cuda/block.cuh"

constexpr uint64_t TOP_ROW = 0x1111111111111111, BOTTOM_ROW = TOP_ROW << 3;

using RunGroups = Vector<uint32_t, 2 * HTJ2K_RUN_GROUPS>; /* Each an Htj2kRefinedGroup */

/* What is known of a run before its turn, as loaded. What does not exist is loaded from nearby. */
struct RunInput {
	RunRecords upper, lower, below;
	RunGroups above;
};

/* The significance of a run of quads, as the upper half of a stripe. */
DEVICE uint64_t
mask_of_quads(const RunRecords &records)
{
	uint64_t mask = 0;

	UNROLL
	for (int i = 0; i < 4; i += 2) {
		uint32_t low_bytes = pick_bytes(records.at[i], records.at[i + 1], 0x6420);
		uint32_t rho = (low_bytes | low_bytes >> 4) & 0x0F0F0F0F;

		mask |= (uint64_t) ((rho | rho << 2) & 0x33333333) << 16 * i;
	}
	return mask;
}

/* The samples that are significant after SigProp. */
DEVICE uint64_t
mask_of_groups(const RunGroups &groups)
{
	const uint32_t *at = groups.at;

	return pick_bytes(at[0] | at[1], at[2] | at[3], 0x5410) |
		(uint64_t) pick_bytes(at[4] | at[5], at[6] | at[7], 0x5410) << 32;
}

struct Run {
	uint64_t significant;
	uint64_t reach; /* Samples that are significant, or above or below one that is */
};

struct Stripe {
	uint32_t index;
	uint64_t rows, below; /* Which of its own rows exist, and which of the next stripe count */

	DEVICE
	Stripe(const Block &block, uint32_t number)
		: index(number), rows(low_bits(15U, lesser(block.height - 4 * number, 4U)) * TOP_ROW),
		  below(4 * number + 4 < block.height && !block.band_job.causal ? TOP_ROW : 0)
	{
	}

	DEVICE Run
	survey(const RunInput &input) const
	{
		uint64_t significant =
			(mask_of_quads(input.upper) | mask_of_quads(input.lower) << 2) & rows;

		return { significant,
			significant | (significant & ~BOTTOM_ROW) << 1 | (significant & ~TOP_ROW) >> 1 |
				(mask_of_groups(input.above) & BOTTOM_ROW) >> 3 |
				(mask_of_quads(input.below) & below) << 3 };
	}
};

struct RefinementDecoder {
	const Htj2kSigPropTable &s_table;
	const Block &block;
	BitReader sigprop, magref;
	uint32_t runs_across;
	uint32_t last_entry = 0; /* Of the column to the left */

	DEVICE
	RefinementDecoder(
		Htj2kRefinementShared &s_all, const Block &job, const Htj2kBlockHeader &header)
		: s_table(s_all.table), block(job),
		  sigprop(job.sigprop_stream(), header.sigprop_bits, 0, s_all.sigprop),
		  magref(job.magref_stream(), header.magref_bits, 0, s_all.magref),
		  runs_across(htj2k_runs_across(job.width))
	{
	}

	DEVICE RunGroups &
	groups(uint32_t stripe, uint32_t run) const
	{
		return block.groups<RunGroups>()[stripe * runs_across + run];
	}

	DEVICE RunInput
	load(uint32_t stripe, uint32_t run) const
	{
		uint32_t last_row = (block.height - 1U) / 2, column = lesser(run, runs_across - 1);
		const RunRecords *records = block.records<RunRecords>() + column;

		return { records[2 * stripe * runs_across],
			records[lesser(2 * stripe + 1, last_row) * runs_across],
			records[lesser(2 * stripe + 2, last_row) * runs_across],
			stripe > 0 ? groups(stripe - 1, column) : RunGroups() };
	}

	/* Returns the samples that become significant, under their signs. */
	DEVICE uint32_t
	propagate(uint32_t vacant, uint32_t candidates)
	{
		uint32_t bits = sigprop.bits, propagated = 0, used = 0;

		UNROLL
		for (int shift = 0; shift < 16; shift += 4) {
			uint32_t known = (vacant >> shift & 15) << 9 | (candidates >> shift & 15) << 5;
			uint32_t offset = known | (last_entry & 15 << 5) | (bits << 1 & 15 << 1);

			last_entry = look_up(s_table.columns, offset);
			bits = funnel_right(bits, 0, last_entry);
			propagated |= last_entry >> 12 << shift;
			used += last_entry;
		}
		sigprop.skip(used % 32 + count_ones(propagated));
		return propagated | bits << 16;
	}

	DEVICE RunGroups
	decode_run(uint64_t significant, uint64_t vacant, uint64_t candidates)
	{
		RunGroups decoded;

		sigprop.refill();
		magref.refill();
		UNROLL
		for (int i = 0; i < HTJ2K_RUN_GROUPS; i++) {
			uint32_t refined = (uint16_t) (significant >> 16 * i);

			decoded.at[2 * i] = refined | magref.bits << 16;
			magref.skip(count_ones(refined));
			decoded.at[2 * i + 1] =
				propagate((uint32_t) (vacant >> 16 * i), (uint32_t) (candidates >> 16 * i));
		}
		return decoded;
	}

	DEVICE void
	decode_stripe(const Stripe &stripe)
	{
		RunInput ahead = load(stripe.index, 1);
		Run here = stripe.survey(load(stripe.index, 0));
		uint64_t left_reach = 0;

		last_entry = 0;
		NO_UNROLL
		for (uint32_t run = 0; run < runs_across; run++) {
			Run right = stripe.survey(ahead);
			uint32_t columns = block.width - 2 * HTJ2K_RUN_QUADS * run;
			uint64_t inside =
				columns < 2 * HTJ2K_RUN_QUADS ? low_bits(stripe.rows, 4 * columns) : stripe.rows;
			uint64_t candidates = here.reach | here.reach << 4 | here.reach >> 4 |
				left_reach >> 60 | (run + 1 < runs_across ? right.reach << 60 : 0);

			ahead = load(stripe.index, run + 2);
			groups(stripe.index, run) =
				decode_run(here.significant, inside & ~here.significant, candidates);
			left_reach = here.reach;
			here = right;
		}
	}
};

KERNEL(refinement, 4)(Htj2kBlockLaunch launch)
{
	share_table(global<Htj2kConstants>(launch.constants)->sigprop);

	uint32_t index = block_of_thread(launch);
	if (index >= launch.n_blocks)
		return;

	Block block(launch, index);
	Htj2kBlockHeader header = block.header();
	if (block.passes == 1 || header.status != HTJ2K_STATUS_OK)
		return;

	RefinementDecoder decoder(
		*reinterpret_cast<Htj2kRefinementShared *>(shared_memory()), block, header);
	for (uint32_t stripe = 0; 4 * stripe < block.height; stripe++)
		decoder.decode_stripe(Stripe(block, stripe));
}
