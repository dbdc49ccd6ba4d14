/* CxtVLC and U-VLC: the serial part of the cleanup pass, a thread to a block. It leaves a record
 * for each quad. Its time is that of one chain of dependent steps, so a run of quads has no branch.
 */
#pragma once

#include "kernels/cuda/bit_reader.cuh"
#include "kernels/cuda/block.cuh"

/* A suffix from this up is followed by an extension. */
constexpr uint32_t EXTENDED_SUFFIX = 28;

/* Lends MEL's symbols to a run. A word is loaded at least a run before it is needed. */
struct MelSymbols {
	const uint32_t *next_word;
	uint32_t offset = 0; /* Of the next symbol in `low` */
	uint32_t low, high;

	DEVICE explicit MelSymbols(const Block &block)
		: next_word(block.mel_symbols() + 2), low(load_input(next_word - 2)),
		  high(load_input(next_word - 1))
	{
	}

	/* The next 16, under a mark that shows how far they have been shifted. */
	DEVICE uint32_t
	lend()
	{
		auto symbols = (uint32_t) (((uint64_t) high << 32 | low) >> offset);

		if (offset >= 32) {
			offset -= 32;
			low = high;
			high = load_input(next_word++);
		}
		return low_bits(symbols, 16) | 1U << 16;
	}

	DEVICE void
	take_back(uint32_t rest)
	{
		offset += 17 - bit_length(rest);
	}
};

/* Stores two runs at once. They fill a sector, and half of one would make the cache fetch it. */
struct RecordWriter {
	RunRecords *runs;
	uint32_t n_runs = 0;
	RunRecords last = {};

	DEVICE void
	add(const RunRecords &run)
	{
		if (n_runs % 2) {
			runs[n_runs - 1] = last;
			runs[n_runs] = run;
		}
		last = run;
		n_runs++;
	}

	DEVICE void
	flush() const
	{
		if (n_runs % 2)
			runs[n_runs - 1] = last;
	}
};

/* `Rare` code also handles the first row and U-VLC extensions. */
struct VlcDecoder {
	static constexpr uint32_t LAG = HTJ2K_VLC_LAG;
	static constexpr uint32_t SCUP_BITS = 4;

	const Htj2kVlcTables &s_tables;
	BitReader vlc;
	MelSymbols mel;
	RecordWriter records;
	uint32_t symbols = 0; /* On loan from `mel` */
	uint32_t left = 0; /* The entry of the quad to the left */
	uint32_t all_pairs = 0; /* The OR of their records, where extensions were not looked for */

	DEVICE
	VlcDecoder(Htj2kVlcShared &s_all, const Block &block, const Htj2kBlockHeader &header)
		: s_tables(s_all.tables),
		  vlc(block.vlc_stream(header.pcup), header.vlc_bits, SCUP_BITS - LAG, s_all.vlc),
		  mel(block), records{ block.records<RunRecords>() }
	{
	}

	/* Returns the quad's CxtVLC entry, which is 0 if it has no codeword. */
	DEVICE uint32_t
	decode_quad(uint32_t &bits, bool first_row, uint32_t surroundings)
	{
		constexpr uint32_t table_bytes = sizeof s_tables.cxtvlc[0];
		uint32_t context = (left | surroundings) & 15 << HTJ2K_VLC_CONTEXT_SHIFT;
		uint32_t offset = context | (bits & 127 << LAG);

		if (first_row && offset < table_bytes)
			offset += HTJ2K_VLC_FIRST_ROW * table_bytes;

		uint32_t entry = look_up(s_tables.cxtvlc[0][0], offset);
		left = context | (symbols & 1) ? entry : 0;
		symbols = context ? symbols : symbols >> 1;
		bits = funnel_right(bits, 0, left);
		return left;
	}

	/* What the extension adds to u, if the suffix at `shift` has one. */
	DEVICE uint32_t
	decode_extension(uint32_t suffixes, uint32_t shift)
	{
		if (low_bits(suffixes >> shift, 5) < EXTENDED_SUFFIX)
			return 0;

		uint32_t extension = low_bits(vlc.bits >> LAG, 4);
		vlc.skip(4);
		return 4 * extension << shift;
	}

	/* Returns the pair's records, and moves past it. */
	template <bool Rare>
	DEVICE uint32_t
	finish_pair(uint32_t bits, bool first_row, uint32_t a, uint32_t b)
	{
		uint32_t mode = (a & HTJ2K_VLC_U_OFF) | (b & HTJ2K_VLC_U_OFF) << 1;

		if (first_row && mode == HTJ2K_UVLC_BOTH * HTJ2K_VLC_U_OFF) {
			mode = (HTJ2K_UVLC_MEL_0 + (symbols & 1)) * HTJ2K_VLC_U_OFF;
			symbols >>= 1;
		}

		uint32_t offset = mode | (bits & 63 << LAG);
		uint32_t prefixes = look_up(s_tables.uvlc_prefixes[0], offset);
		uint32_t masks = look_up(s_tables.uvlc_suffixes[0], offset);
		vlc.skip(a + b + prefixes);

		uint32_t turned_a = funnel_right(bits, bits, prefixes >> HTJ2K_UVLC_TURN_SHIFT);
		uint32_t suffixes = pick_bytes(turned_a, funnel_right(bits, bits, masks), 0x7610) & masks;
		uint32_t u = prefixes + suffixes;
		if (Rare) {
			u += decode_extension(suffixes, HTJ2K_UVLC_A_SHIFT);
			u += decode_extension(suffixes, HTJ2K_UVLC_B_SHIFT);
		}
		else
			all_pairs |= u;
		return pick_bytes(pick_bytes(a, b, 0x0602), u, 0x7250);
	}

	/* An extension needs a u above 32. */
	DEVICE bool
	may_have_missed_extensions() const
	{
		return all_pairs & (32 << HTJ2K_UVLC_A_SHIFT | 32 << HTJ2K_UVLC_B_SHIFT);
	}

	/* `surroundings` has four bits for each quad, from the top: what the row above adds to its
	 * context, under a bit that marks padding. Returns the significance of the run's lower samples,
	 * in the even bits from the top.
	 */
	template <bool Rare>
	DEVICE uint32_t
	decode_run(bool first_row, uint32_t surroundings)
	{
		RunRecords pairs;
		uint32_t lower = 0;

		symbols = mel.lend();
		UNROLL
		for (int pair = 0; pair < HTJ2K_RUN_QUADS / 2; pair++) {
			uint32_t bits = vlc.bits, entries[2];

			/* A pair takes at most 30 bits, or 38 with extensions. */
			if (pair == 0 || (Rare && pair == 2))
				vlc.refill();
			UNROLL
			for (int i = 0; i < 2; i++) {
				uint32_t turn = 28 - 4 * (2 * pair + i) - HTJ2K_VLC_CONTEXT_SHIFT;

				entries[i] =
					decode_quad(bits, first_row, funnel_right(surroundings, surroundings, turn));
				lower = funnel_right(entries[i], lower, HTJ2K_VLC_LOWER_SHIFT);
			}
			pairs.at[pair] = finish_pair<Rare>(bits, first_row, entries[0], entries[1]);
		}
		mel.take_back(symbols);
		records.add(pairs);
		return lower;
	}

	/* The even bits of a word fold into 16. */
	static DEVICE uint32_t
	unfold(uint32_t folded)
	{
		return (folded | folded << 15) & 0x55555555;
	}

	/* `s_row` has the significance of the row above, a run at a time, and gets this row's. */
	template <bool Rare>
	DEVICE void
	decode_row(bool first_row, int32_t n_quads, uint16_t *s_row)
	{
		uint32_t before = 0, here = unfold(*s_row);

		left = 0;
		NO_UNROLL
		for (; n_quads > 0; n_quads -= HTJ2K_RUN_QUADS, s_row += HTJ2K_CTA_THREADS) {
			uint32_t after = unfold(s_row[HTJ2K_CTA_THREADS]);
			uint32_t padding = n_quads < HTJ2K_RUN_QUADS ? 0x88888888 >> 4 * n_quads : 0;
			uint32_t outer = (funnel_right(here, before, 2) & 0x44444444) |
				(funnel_right(after, here, 30) & 0x11111111);
			uint32_t lower = decode_run<Rare>(first_row, here | outer | padding);

			*s_row = (uint16_t) (lower | lower >> 15);
			before = here;
			here = after;
		}
	}

	DEVICE void
	decode_block(const Block &block, bool with_extensions)
	{
		auto *s_row =
			reinterpret_cast<uint16_t *>(shared_memory() + sizeof(Htj2kVlcShared)) + thread_index();
		auto n_quads = (int32_t) htj2k_count_units(block.width, 2);

		for (size_t run = 0; run <= htj2k_runs_across(block.width); run++)
			s_row[run * HTJ2K_CTA_THREADS] = 0;
		for (uint32_t y = 0; y < block.height; y += 2)
			if (y == 0 || with_extensions)
				decode_row<true>(y == 0, n_quads, s_row);
			else
				decode_row<false>(false, n_quads, s_row);
		records.flush();
	}
};

KERNEL(vlc, 4)(Htj2kBlockLaunch launch)
{
	share_table(global<Htj2kConstants>(launch.constants)->vlc);

	uint32_t index = block_of_thread(launch);
	if (index >= launch.n_blocks)
		return;

	Block block(launch, index);
	Htj2kBlockHeader header = block.header();
	if (header.status != HTJ2K_STATUS_OK)
		return;

	/* Only samples of over 32 bits, and damage, have extensions. They cost a second attempt. */
	for (bool with_extensions = false;; with_extensions = true) {
		VlcDecoder decoder(*reinterpret_cast<Htj2kVlcShared *>(shared_memory()), block, header);

		decoder.decode_block(block, with_extensions);
		if (decoder.may_have_missed_extensions())
			continue;
		if (decoder.vlc.position + VlcDecoder::LAG > header.vlc_bits)
			block.header().status = HTJ2K_STATUS_VLC_OVERRUN;
		return;
	}
}
