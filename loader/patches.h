/* Every change that the module makes to libvips' own classes. */
#pragma once

#include <glib.h>

/* If VIPS_HTJ2K_AS_JP2KLOAD or Node calls for it, makes the stock loaders hand HTJ2K to us. */
void htj2k_patch_jp2kload(void);
gboolean htj2k_jp2kload_is_patched(void);

/* Makes thumbnail choose the right page of our images, and cheaply. Call it before one is returned;
 * only the first call does anything.
 */
void htj2k_patch_thumbnail(void);
