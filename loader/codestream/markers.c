#include "loader/codestream/markers.h"

static bool
has_segment(int marker)
{
	return marker != MARKER_SOC && marker != MARKER_SOT && marker != MARKER_EPH &&
		marker != MARKER_SOD && marker != MARKER_EOC && (marker & 0xfff0) != 0xff30;
}

static gboolean
read_word(Htj2kPeek *peek, uint64_t *offset, uint16_t *word, GError **error)
{
	const uint8_t *bytes = htj2k_peek(peek, *offset, 2, NULL, error);

	if (!bytes)
		return FALSE;
	*word = (uint16_t) (bytes[0] << 8 | bytes[1]);
	*offset += 2;
	return TRUE;
}

gboolean
htj2k_segment_next(Htj2kPeek *peek, uint64_t *offset, Htj2kSegment *segment, GError **error)
{
	uint16_t marker, length = 2;

	if (!read_word(peek, offset, &marker, error))
		return FALSE;
	if (marker <= 0xff00)
		return htj2k_fail(error, HTJ2K_ERROR_DAMAGED,
			"expected a marker at byte %" G_GUINT64_FORMAT, *offset - 2);
	if (has_segment(marker) && !read_word(peek, offset, &length, error))
		return FALSE;
	if (length < 2)
		return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "marker %04X has an invalid length", marker);

	*segment = (Htj2kSegment){ .offset = *offset, .length = length - 2, .marker = marker };
	*offset += segment->length;
	return TRUE;
}

gboolean
htj2k_segment_open(
	Htj2kPeek *peek, const Htj2kSegment *segment, Htj2kReader *reader, GError **error)
{
	*reader = (Htj2kReader){ .left = segment->length };
	if (segment->length == 0)
		return TRUE;

	reader->bytes = htj2k_peek(peek, segment->offset, segment->length, NULL, error);
	return reader->bytes != NULL;
}

gboolean
htj2k_marker_check_supported(int marker, GError **error)
{
	static const struct {
		int marker;
		const char *feature;
	} refused[] = {
		{ 0xff54, "Part 10 NSI (volumetric coding)" },
		{ 0xff5a, "Part 2 QPD (precinct-dependent quantisation)" },
		{ 0xff5b, "Part 2 QPC (precinct-dependent quantisation)" },
		{ 0xff70, "Part 2 DCO (variable DC offset)" },
		{ 0xff71, "Part 2 VMS (visual masking)" },
		{ 0xff72, "Part 2 DFS (downsampling factor styles)" },
		{ 0xff73, "Part 2 ADS (arbitrary decomposition styles)" },
		{ 0xff74, "Part 2 MCT (multiple component transform)" },
		{ 0xff75, "Part 2 MCC (multiple component transform)" },
		{ MARKER_NLT, "Part 2 NLT in a tile-part header" },
		{ 0xff77, "Part 2 MCO (multiple component transform)" },
		{ 0xff78, "Part 2 CBD (component bit depths)" },
		{ 0xff79, "Part 2 ATK (arbitrary wavelet kernels)" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
		if (refused[i].marker == marker)
			return htj2k_fail(
				error, HTJ2K_ERROR_UNSUPPORTED, "%s is not supported", refused[i].feature);
	return TRUE;
}

gboolean
htj2k_series_append(Htj2kSeries *series, Htj2kSegment segment, GError **error)
{
	if (!htj2k_reserve(
			&series->segments, &series->capacity, series->count + 1ULL, sizeof segment, error))
		return FALSE;

	/* After 256 segments the index wraps, and only the order in the file is left to go by. */
	uint32_t place = series->count++;
	for (; place > 0 && place < 256 && series->segments[place - 1].index > segment.index; place--)
		series->segments[place] = series->segments[place - 1];
	series->segments[place] = segment;
	return TRUE;
}

gboolean
htj2k_series_add(Htj2kSeries *series, Htj2kPeek *peek, Htj2kSegment segment, GError **error)
{
	if (segment.length == 0)
		return TRUE;

	const uint8_t *index = htj2k_peek(peek, segment.offset, 1, NULL, error);
	if (!index)
		return FALSE;

	segment.index = *index;
	segment.offset++;
	segment.length--;
	return htj2k_series_append(series, segment, error);
}

gboolean
htj2k_series_join(const Htj2kSeries *series, Htj2kInput *input, Htj2kBytes *bytes, GError **error)
{
	for (uint32_t i = 0; i < series->count; i++) {
		const Htj2kSegment *segment = &series->segments[i];

		if (!htj2k_reserve(&bytes->data, &bytes->capacity,
				(uint64_t) bytes->length + segment->length + 1, 1, error) ||
			!htj2k_input_read(
				input, segment->offset, bytes->data + bytes->length, segment->length, error))
			return FALSE;
		bytes->length += segment->length;
	}
	return TRUE;
}

void
htj2k_series_clear(Htj2kSeries *series)
{
	g_free(series->segments);
	*series = (Htj2kSeries){ 0 };
}
