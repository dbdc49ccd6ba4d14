/* Removes the stuffing bits from a block's streams, a warp to a stream, so that later kernels can
 * find a bit by its position. MEL is expanded alongside.
 */
#pragma once

#include "kernels/cuda/mel.cuh"

constexpr uint32_t MAX_SCUP = 4079;

/* A lane takes four bytes. A word can draw on three lanes, so the last two only lend theirs. */
constexpr uint32_t WRITING_LANES = HTJ2K_LANES - 2;

enum Stream {
	MAGSGN,
	VLC,
	SIGPROP,
	MAGREF,
};

/* Four bytes of a stream, after the one before them. */
struct StreamBytes {
	uint32_t at[5];
};

template <Stream S> struct StuffedStream {
	static constexpr bool backward = S == VLC || S == MAGREF;

	const uint8_t *first;
	int32_t length;

	/* MagSgn ends with an implied FF. */
	DEVICE int32_t
	counted_length() const
	{
		return length + (S == MAGSGN);
	}

	DEVICE StreamBytes
	load(int32_t index) const
	{
		const uint8_t *from = backward ? first - index : first + index;
		StreamBytes bytes;

		bytes.at[0] = backward ? 0xFF : 0;
		if (index > 0 && index <= length)
			bytes.at[0] = load_input(backward ? from + 1 : from - 1);
		UNROLL
		for (int i = 0; i < 4; i++) {
			bytes.at[i + 1] = S == MAGSGN ? 0xFF : 0;
			if (i < length - index)
				bytes.at[i + 1] = load_input(backward ? from - i : from + i);
		}
		return bytes;
	}

	/* Bit 7 of each byte that has only seven bits. Padding is never stuffed. */
	DEVICE uint32_t
	stuffing(uint32_t bits, uint32_t byte_before, int32_t index) const
	{
		uint32_t previous = bits << 8 | byte_before;
		uint32_t marks = previous & 0x80808080;
		int32_t counted = counted_length() - index;

		if (backward)
			marks &= ((previous & 0x70707070) + 0x70707070) & ((bits & 0x7F7F7F7F) + 0x01010101);
		else
			marks &= (previous & 0x7F7F7F7F) + 0x01010101;
		return counted < 4 ? low_bits(marks, 8 * (uint32_t) greater(counted, 0)) : marks;
	}
};

DEVICE uint32_t
remove_bits(uint32_t bits, uint32_t marks)
{
	while (marks) {
		uint32_t below = low_bits(~0U, bit_length(marks) - 1);

		bits = (bits & below) | (bits >> 1 & ~below);
		marks &= below;
	}
	return bits;
}

/* A lane's `count` bits, followed by those of the lanes above it. */
DEVICE uint64_t
join_lanes(uint32_t bits, uint32_t count)
{
	auto word = (uint32_t) (bits | (uint64_t) shuffle_down(bits, 1) << count);

	return bits | (uint64_t) shuffle_down(word, 1) << count;
}

/* Writes the stream and its padding to `words`, and returns how many bits the stream has. */
template <Stream S>
DEVICE uint32_t
unstuff(const uint8_t *first, uint32_t length, uint32_t *words)
{
	StuffedStream<S> stream = { first, (int32_t) length };
	int32_t end = stream.length + HTJ2K_STREAM_PADDING;
	uint32_t removed = 0;
	StreamBytes next = stream.load(4 * (int32_t) lane());

	for (int32_t start = 0; start < end; start += 4 * WRITING_LANES) {
		int32_t index = start + 4 * (int32_t) lane();
		uint32_t bits = next.at[1] | next.at[2] << 8 | next.at[3] << 16 | next.at[4] << 24;

		/* The half byte that belongs to Scup reads as ones. */
		if (S == VLC && index == 0)
			bits |= 0x0F;

		uint32_t marks = stream.stuffing(bits, next.at[0], index);
		uint32_t position = 8 * (uint32_t) index - removed, count = 32 - count_ones(marks);
		uint64_t joined = bits;

		next = stream.load(index + 4 * (int32_t) WRITING_LANES);
		if (any_lane(marks)) {
			uint32_t sum = prefix_sum(32 - count);

			position -= sum - (32 - count);
			removed += shuffle(sum, WRITING_LANES - 1);
			joined = join_lanes(remove_bits(bits, marks), count);
		}
		else
			joined |= (uint64_t) shuffle_down(bits, 1) << 32;

		/* Each lane writes the word that begins among its bits. */
		uint32_t skip = -position % 32;
		if (lane() < WRITING_LANES && index < end && skip < count)
			words[(position + skip) / 32] = (uint32_t) (joined >> skip);
	}
	return 8 * (uint32_t) stream.counted_length() - removed;
}

/* Returns whether Scup is valid. */
DEVICE bool
find_pcup(const Block &block, uint32_t &pcup)
{
	const uint8_t *end = block.input<uint8_t>() + block.cleanup_length;
	uint32_t scup = 16U * end[-1] + end[-2] % 16U;

	pcup = block.cleanup_length - scup;
	return scup >= 2 && scup <= block.cleanup_length && scup <= MAX_SCUP;
}

DEVICE void
unstuff_cleanup(const Block &block, Stream which)
{
	const uint8_t *bytes = block.input<uint8_t>();
	uint32_t length = block.cleanup_length, pcup;
	Htj2kBlockHeader &header = block.header();

	if (!find_pcup(block, pcup)) {
		if (which == VLC && lane() == 0)
			header.status = HTJ2K_STATUS_SCUP;
	}
	else if (which == MAGSGN) {
		uint32_t n_bits = unstuff<MAGSGN>(bytes, pcup, block.magsgn_stream());

		if (lane() == 0)
			header.magsgn_bits = n_bits;
	}
	else {
		uint32_t n_bits =
			unstuff<VLC>(bytes + length - 2, length - pcup - 1, block.vlc_stream(pcup));

		if (lane() == 0) {
			header.vlc_bits = (uint16_t) n_bits;
			header.pcup = (uint16_t) pcup;
			header.status = HTJ2K_STATUS_OK;
		}
	}
}

DEVICE void
unstuff_refinement(const Block &block)
{
	const uint8_t *bytes = block.input<uint8_t>() + block.cleanup_length;
	uint32_t length = block.refinement_length;
	uint32_t sigprop_bits = unstuff<SIGPROP>(bytes, length, block.sigprop_stream());
	uint32_t magref_bits = unstuff<MAGREF>(bytes + length - 1, length, block.magref_stream());

	if (lane() == 0) {
		block.header().sigprop_bits = (uint16_t) sigprop_bits;
		block.header().magref_bits = (uint16_t) magref_bits;
	}
}

/* This row of the grid needs only its first CTAs. */
DEVICE void
expand_mel_of_blocks(const Htj2kBlockLaunch &launch)
{
	if (cta_column() * HTJ2K_CTA_WARPS * launch.blocks_per_warp >= launch.n_blocks)
		return;

	const Htj2kMelTable &s_table = share_table(global<Htj2kConstants>(launch.constants)->mel);
	uint32_t index = block_of_thread(launch), pcup;
	if (index >= launch.n_blocks)
		return;

	Block block(launch, index);
	if (find_pcup(block, pcup))
		expand_mel(s_table, block, pcup);
}

KERNEL(unstuff, 12)(Htj2kBlockLaunch launch)
{
	if (cta_row() == HTJ2K_ROW_MEL) {
		expand_mel_of_blocks(launch);
		return;
	}

	uint32_t index = warp_in_grid();
	if (index >= launch.n_blocks)
		return;

	Block block(launch, index);
	if (cta_row() != HTJ2K_ROW_REFINEMENT)
		unstuff_cleanup(block, cta_row() == HTJ2K_ROW_VLC ? VLC : MAGSGN);
	else if (block.passes > 1)
		unstuff_refinement(block);
}
