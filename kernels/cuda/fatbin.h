/* The compiled kernels, for cuModuleLoadData(). */
#pragma once

extern const unsigned char htj2k_fatbin[] __attribute__((aligned(16)));
