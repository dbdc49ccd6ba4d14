/* MEL and VLC: the serial part of the cleanup pass, a thread to a block. It leaves a record for
 * each quad. Its time is that of one chain of dependent steps, so a run of quads has no branch.
 */
#pragma once

#include "kernels/cuda/block.cuh"

/* A suffix from this up is followed by an extension. */
constexpr uint32_t EXTENDED_SUFFIX = 28;

/* Expands MEL into a queue of symbols ahead of their use. */
struct MelReader {
	const uint8_t *bytes;
	uint32_t index, last; /* The last byte reads as FF, and so do all after it */
	uint32_t ahead; /* bytes[index] */
	bool after_ff = false;
	uint32_t bits = 0, n_bits = 0; /* The next is bit n_bits - 1 */
	uint32_t state = 0;
	uint64_t symbols = 0; /* The next is bit 0 */
	uint32_t n_symbols = 0;

	DEVICE
	MelReader(const Block &block, uint32_t pcup)
		: bytes(block.input<uint8_t>()), index(pcup), last(block.cleanup_length - 1U),
		  ahead(load_input(bytes + pcup))
	{
	}

	DEVICE void
	take_byte()
	{
		uint32_t byte = ahead | (index == last ? 0xFF : index + 1 == last ? 0x0F : 0);
		uint32_t count = after_ff ? 7 : 8;

		bits = bits << count | low_bits(byte, count);
		n_bits += count;
		after_ff = byte == 0xFF;
		index = lesser(index + 1, last);
		ahead = load_input(bytes + index);
	}

	DEVICE void
	expand(const Htj2kVlcTables &s_tables, uint32_t wanted)
	{
		while (n_symbols < wanted) {
			if (n_bits < HTJ2K_MEL_BITS)
				take_byte();

			Htj2kMelStep step =
				s_tables.mel[state][low_bits(bits >> (n_bits - HTJ2K_MEL_BITS), HTJ2K_MEL_BITS)];
			symbols |= (uint64_t) step.symbols << n_symbols;
			n_symbols += step.n_symbols;
			n_bits -= step.n_bits;
			state = step.state;
		}
	}

	/* Lends the next 16 symbols, under a mark that shows how far they have been shifted. */
	DEVICE uint32_t
	lend() const
	{
		return low_bits((uint32_t) symbols, 16) | 1U << 16;
	}

	DEVICE void
	take_back(uint32_t rest)
	{
		uint32_t used = 17 - bit_length(rest);

		symbols >>= used;
		n_symbols -= used;
	}
};

/* `Rare` code also handles the first row and U-VLC extensions. */
struct VlcDecoder {
	/* The reader stays this many bits behind, so that bits become a table offset with one mask. */
	static constexpr uint32_t LAG = 2;
	static constexpr uint32_t SCUP_BITS = 4;

	const Htj2kVlcTables &s_tables;
	BitReader vlc;
	MelReader mel;
	uint32_t symbols = 0; /* On loan from `mel` */
	uint32_t left = 0; /* The entry of the quad to the left */
	uint32_t extensions = 0; /* Not 0 once a suffix has called for one */

	DEVICE
	VlcDecoder(const Htj2kVlcTables &s_all, const Block &block, const Htj2kBlockHeader &header)
		: s_tables(s_all), vlc(block.vlc_stream(header.pcup), header.vlc_bits, SCUP_BITS - LAG),
		  mel(block, header.pcup)
	{
	}

	static DEVICE uint32_t
	look_up(const uint32_t *s_table, uint32_t byte_offset)
	{
		return *reinterpret_cast<const uint32_t *>(
			reinterpret_cast<const uint8_t *>(s_table) + byte_offset);
	}

	/* Returns the quad's CxtVLC entry, which is 0 if it has no codeword. */
	DEVICE uint32_t
	decode_quad(uint32_t &bits, bool first_row, uint32_t from_above, bool exists)
	{
		uint32_t context =
			(left & 7 << HTJ2K_VLC_CONTEXT_SHIFT) | (from_above & 5) << HTJ2K_VLC_CONTEXT_SHIFT;
		uint32_t entry = look_up(s_tables.cxtvlc[!first_row][0], context | (bits & 127 << LAG));
		bool coded = exists & ((context != 0) | (symbols & 1));

		symbols >>= exists & (context == 0);
		left = coded ? entry : 0;
		bits = funnel_right(bits, 0, left);
		return left;
	}

	DEVICE uint32_t
	decode_extension(uint32_t suffix)
	{
		if (suffix < EXTENDED_SUFFIX)
			return 0;

		uint32_t extension = low_bits(vlc.peek() >> LAG, 4);
		vlc.skip(4);
		return 4 * extension;
	}

	/* Returns both quads' u, each where its record has it, and moves past the pair. */
	template <bool Rare>
	DEVICE uint32_t
	decode_u(uint32_t bits, bool first_row, uint32_t a, uint32_t b)
	{
		uint32_t mode = (a & HTJ2K_VLC_U_OFF) | (b & HTJ2K_VLC_U_OFF) << 1;

		if (first_row && mode == HTJ2K_UVLC_BOTH * HTJ2K_VLC_U_OFF) {
			mode = (HTJ2K_UVLC_MEL_0 + (symbols & 1)) * HTJ2K_VLC_U_OFF;
			symbols >>= 1;
		}

		uint32_t entry = look_up(s_tables.uvlc[0], mode | (bits & 63 << LAG));
		vlc.skip((a + b + entry) % 32);

		uint32_t length_a = entry >> HTJ2K_UVLC_SUFFIX_A_SHIFT & 7;
		uint32_t both = bits >> LAG >> (entry >> HTJ2K_UVLC_PREFIXES_SHIFT & 7);
		uint32_t suffix_a = low_bits(both, length_a);
		uint32_t suffix_b = low_bits(both >> length_a, entry >> HTJ2K_UVLC_SUFFIX_B_SHIFT & 7);
		if (Rare) {
			suffix_a += decode_extension(suffix_a);
			suffix_b += decode_extension(suffix_b);
		}

		uint32_t suffixes = suffix_a << 8 | suffix_b << 24;
		if (!Rare)
			extensions |= (suffixes + (32 - EXTENDED_SUFFIX) * 0x01000100) & 32 * 0x01000100;
		return (entry & 0xFF00FF00) + suffixes;
	}

	/* Bit 0 of `above` is the sample above and to the left of the run. Returns the significance of
	 * the run's lower samples.
	 */
	template <bool Rare>
	DEVICE uint32_t
	decode_run(bool first_row, uint32_t above, int32_t n_quads, Vector<uint32_t, 4> *records)
	{
		uint32_t from_above = above | above >> 1, lower = 0;
		Vector<uint32_t, 4> pairs;

		mel.expand(s_tables, first_row ? HTJ2K_RUN_QUADS * 3 / 2 : HTJ2K_RUN_QUADS);
		symbols = mel.lend();
		UNROLL
		for (int quad = 0; quad < HTJ2K_RUN_QUADS; quad += 2) {
			uint32_t bits = vlc.peek();
			uint32_t a = decode_quad(bits, first_row, from_above >> 2 * quad, quad < n_quads);
			uint32_t b =
				decode_quad(bits, first_row, from_above >> 2 * (quad + 1), quad + 1 < n_quads);

			pairs.at[quad / 2] = decode_u<Rare>(bits, first_row, a, b) |
				(a >> HTJ2K_VLC_RECORD_SHIFT & 0xFF) | (b & 0xFF << HTJ2K_VLC_RECORD_SHIFT);
			lower += ((a >> HTJ2K_VLC_LOWER_SHIFT) + 4 * (b >> HTJ2K_VLC_LOWER_SHIFT)) << 2 * quad;
		}
		mel.take_back(symbols);
		*records = pairs;
		return lower;
	}

	/* `s_row` has the significance of the row above, a run at a time, and gets this row's. */
	template <bool Rare>
	DEVICE void
	decode_row(bool first_row, int32_t n_quads, uint16_t *s_row, Vector<uint32_t, 4> *&records)
	{
		uint32_t before = 0, here = *s_row;

		left = 0;
		NO_UNROLL
		for (; n_quads > 0; n_quads -= HTJ2K_RUN_QUADS, s_row += HTJ2K_CTA_THREADS) {
			uint32_t after = s_row[HTJ2K_CTA_THREADS];
			uint32_t above = before >> 15 | here << 1 | after << 17;

			*s_row = (uint16_t) decode_run<Rare>(first_row, above, n_quads, records++);
			before = here;
			here = after;
		}
	}

	DEVICE void
	decode_block(const Block &block, bool with_extensions)
	{
		auto *s_row =
			reinterpret_cast<uint16_t *>(shared_memory() + sizeof s_tables) + thread_index();
		auto *records = block.records<Vector<uint32_t, 4>>();
		auto n_quads = (int32_t) htj2k_count_units(block.width, 2);

		for (size_t run = 0; run <= htj2k_runs_across(block.width); run++)
			s_row[run * HTJ2K_CTA_THREADS] = 0;
		for (uint32_t y = 0; y < block.height; y += 2)
			if (y == 0 || with_extensions)
				decode_row<true>(y == 0, n_quads, s_row, records);
			else
				decode_row<false>(false, n_quads, s_row, records);
	}
};

KERNEL(vlc, 4)(Htj2kBlockLaunch launch)
{
	const Htj2kVlcTables &s_tables = share_table(global<Htj2kConstants>(launch.constants)->vlc);
	uint32_t index = block_of_thread(launch);
	if (index >= launch.n_blocks)
		return;

	Block block(launch, index);
	Htj2kBlockHeader header = block.header();
	if (header.status != HTJ2K_STATUS_OK)
		return;

	/* Only samples of over 32 bits, and damage, have extensions. They cost a second attempt. */
	for (bool with_extensions = false;; with_extensions = true) {
		VlcDecoder decoder(s_tables, block, header);

		decoder.decode_block(block, with_extensions);
		if (decoder.extensions)
			continue;
		if (decoder.vlc.position + VlcDecoder::LAG > header.vlc_bits)
			block.header().status = HTJ2K_STATUS_VLC_OVERRUN;
		return;
	}
}
