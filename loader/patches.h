/* The change to libvips' jp2kload classes. */
#pragma once

#include <glib.h>

/* If VIPS_HTJ2K_AS_JP2KLOAD or Node calls for it, makes the stock loaders hand HTJ2K to us. */
void htj2k_patch_jp2kload(void);
gboolean htj2k_jp2kload_is_patched(void);
