/* The change to libvips' thumbnail classes, which makes them choose the right page of our images,
 * and cheaply.
 */
#pragma once

#include <vips/vips.h>

/* Call it for each load of ours that has read its header. The first call makes the change. */
void htj2k_thumbnail_notice(VipsForeignLoad *operation);
