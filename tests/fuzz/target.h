/* The fuzz target: boxes, codestream, the CPU engine and colour, on any bytes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length);
