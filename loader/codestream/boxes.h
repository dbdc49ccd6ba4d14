/* The boxes of a JPH or JP2 file (T.800 Annex I), or their absence around a bare codestream. */
#pragma once

#include "loader/codestream/input.h"

typedef struct {
	uint64_t codestream_offset, codestream_end; /* The end is cut to the input's length */
} Htj2kBoxes;

/* For sniffing: finds the first codestream with the fewest reads, and judges nothing else. */
gboolean htj2k_boxes_find_codestream(Htj2kInput *input, uint64_t *offset);

Htj2kBoxes *htj2k_boxes_read(Htj2kInput *input, GError **error);
void htj2k_boxes_free(Htj2kBoxes *boxes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Htj2kBoxes, htj2k_boxes_free)
