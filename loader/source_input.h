/* An input that reads a VipsSource in the cheapest safe way: a caller's buffer in place, a file
 * with pread(), any other seekable source under a lock, and a pipe from a copy.
 */
#pragma once

#include <vips/vips.h>

#include "loader/codestream/input.h"

typedef struct Htj2kSourceInput Htj2kSourceInput;

/* Starts held. A failure is a libvips error. */
Htj2kSourceInput *htj2k_source_input_new(VipsSource *source);
void htj2k_source_input_free(Htj2kSourceInput *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Htj2kSourceInput, htj2k_source_input_free)

/* No other loader will read the source, so a named file's own descriptor can be closed. */
void htj2k_source_input_take_over(Htj2kSourceInput *input);

Htj2kInput *htj2k_source_input_get(Htj2kSourceInput *input);

/* Reads must lie between a hold and its release; a named file is open only then. Both fail if the
 * file is no longer what it was at first. Any thread may call them.
 */
gboolean htj2k_source_input_hold(Htj2kSourceInput *input, GError **error);
gboolean htj2k_source_input_release(Htj2kSourceInput *input, GError **error);
