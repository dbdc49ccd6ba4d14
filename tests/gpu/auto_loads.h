/* Loads through libvips of an image large enough for `auto` to prefer a running GPU. */
#pragma once

#include "tests/support/module.h"

/* Mostly empty blocks, which are quick on the double. */
Encoded *auto_loads_encode(int64_t side);

/* Reads the whole image in one window. Returns whether that worked, and if so asserts that the
 * pixels are the CPU engine's.
 */
bool auto_loads_try(const Encoded *encoded, const char *options);
