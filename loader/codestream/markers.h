/* Walking the marker segments of a header (T.800 Annex A). */
#pragma once

#include "loader/codestream/peek.h"
#include "loader/codestream/reader.h"

enum {
	MARKER_SOC = 0xff4f,
	MARKER_CAP = 0xff50,
	MARKER_SIZ = 0xff51,
	MARKER_COD = 0xff52,
	MARKER_COC = 0xff53,
	MARKER_TLM = 0xff55,
	MARKER_PLT = 0xff58,
	MARKER_QCD = 0xff5c,
	MARKER_QCC = 0xff5d,
	MARKER_RGN = 0xff5e,
	MARKER_POC = 0xff5f,
	MARKER_PPM = 0xff60,
	MARKER_PPT = 0xff61,
	MARKER_NLT = 0xff76,
	MARKER_SOT = 0xff90,
	MARKER_SOP = 0xff91,
	MARKER_EPH = 0xff92,
	MARKER_SOD = 0xff93,
	MARKER_EOC = 0xffd9,
};

typedef struct {
	uint64_t offset; /* Of the parameters, which follow the length field */
	uint16_t length; /* Of the parameters */
	uint16_t marker;
	uint8_t index; /* In a series: Ztlm, Zplt, Zppm or Zppt */
} Htj2kSegment;

/* Reads the marker at `*offset` and steps over its segment. SOT counts as a bare marker. */
gboolean htj2k_segment_next(
	Htj2kPeek *peek, uint64_t *offset, Htj2kSegment *segment, GError **error);

/* The reader is valid until the next use of `peek`. */
gboolean htj2k_segment_open(
	Htj2kPeek *peek, const Htj2kSegment *segment, Htj2kReader *reader, GError **error);

/* Fails, naming the feature, if the marker brings one that must not be ignored. */
gboolean htj2k_marker_check_supported(int marker, GError **error);

/* The segments of one kind in one header. They are not read until needed,
 * since they can be far larger than the rest of the header.
 */
typedef struct {
	Htj2kSegment *segments;
	uint32_t count, capacity;
} Htj2kSeries;

typedef struct {
	uint8_t *data;
	uint32_t length, capacity;
} Htj2kBytes;

/* Both keep the series sorted by index; the second first takes that off the segment's front. */
gboolean htj2k_series_append(Htj2kSeries *series, Htj2kSegment segment, GError **error);
gboolean htj2k_series_add(
	Htj2kSeries *series, Htj2kPeek *peek, Htj2kSegment segment, GError **error);

/* Appends the contents of all the segments to `bytes`. */
gboolean htj2k_series_join(
	const Htj2kSeries *series, Htj2kInput *input, Htj2kBytes *bytes, GError **error);

void htj2k_series_clear(Htj2kSeries *series);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Htj2kSeries, htj2k_series_clear)
