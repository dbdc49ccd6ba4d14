/* One load, apart from the libvips class that asked for it: ours, or a patched jp2kload. Functions
 * that return an int or a pointer report failure as libvips does.
 */
#pragma once

#include "loader/colour.h"
#include "loader/windows.h"

/* thumbnail gives up on a pyramid with more. */
#define HTJ2K_MOST_COUNTED_PAGES 29

typedef struct {
	int page;
	Htj2kEngine engine;
	gboolean has_engine; /* If not, VIPS_HTJ2K_ENGINE decides */
	gboolean raw, unlimited, salvage;
} Htj2kOptions;

/* It belongs to its operation; one of another page belongs to its image. */
typedef struct {
	VipsForeignLoad *operation;
	VipsImage *out;
	Htj2kSourceInput *input;
	Htj2kBoxes *boxes;
	Htj2kCodestream *codestream;
	Htj2kColour *colour;

	Htj2kView view;
	Htj2kRect page; /* Its top left is libvips' 0,0 */
	Htj2kEngine engine;
	Htj2kWindows *windows; /* Once pixels are wanted */
} Htj2kLoad;

/* Whether the source holds HTJ2K. */
gboolean htj2k_source_is_ht(VipsSource *source);

/* A new reference to the source for an operation's `filename`, `buffer` or `source` argument. */
VipsSource *htj2k_operation_source(VipsForeignLoad *operation);

/* The `header` and `load` methods of a VipsForeignLoad. */
int htj2k_load_header(VipsForeignLoad *operation, const Htj2kOptions *options);
int htj2k_load_pixels(VipsForeignLoad *operation);

/* Any page that the load's `n-pages` counts, without opening the file again. The image shares the
 * load's headers and options, and keeps it alive.
 */
VipsImage *htj2k_load_other_page(const Htj2kLoad *first, int page);

/* The load that an image came straight from, or NULL if that was not ours. */
const Htj2kLoad *htj2k_load_of(VipsImage *image);

/* Takes `error` and makes it libvips'. Returns -1. */
int htj2k_load_fail(const Htj2kLoad *load, GError *error);
