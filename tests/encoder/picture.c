/* The test pictures: pure functions of the seed and the place. */
#include "tests/encoder/encoder.h"

static uint32_t
hash(uint32_t seed, int component, int64_t x, int64_t y)
{
	const uint64_t words[] = { seed, component, x, y, 0 };
	uint64_t state = 1;

	for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
		state = (state + words[i]) * 0x9E3779B97F4A7C15U;
		state ^= state >> 29;
	}
	return (uint32_t) (state >> 32);
}

/* Patches that line up with no block, each of its own kind. */
static uint32_t
scene(uint32_t seed, int component, int64_t x, int64_t y)
{
	uint32_t patch = hash(seed, -1, x / 23, y / 19);
	uint32_t noise = hash(seed, component, x, y);
	uint32_t slope = (uint32_t) (x * (3 + component % 4) + y * 2) * 0x00612345U;

	switch (patch % 8) {
	case 0:
		return hash(patch, component, 0, 0);
	case 1:
		return (x / 3 + y / 2) % 2 ? UINT32_MAX : 0;
	case 2:
		return noise;
	default:
		return slope / 2 + (noise >> (2 + patch / 8 % 6));
	}
}

/* As a fraction of 2^32. */
static uint32_t
brightness(const EncoderOptions *options, int component, int64_t x, int64_t y)
{
	const uint32_t grey = 1U << 31;
	uint32_t noise = hash(options->seed, component, x, y);

	switch (options->picture) {
	case ENCODER_PICTURE_SCENE:
		return scene(options->seed, component, x, y);
	case ENCODER_PICTURE_NOISE:
		return noise;
	case ENCODER_PICTURE_EXTREMES:
		return noise & grey ? UINT32_MAX : 0;
	case ENCODER_PICTURE_SPARSE:
		return noise % 251 == 0 ? noise : grey;
	default:
		return grey;
	}
}

int64_t
encoder_sample(const EncoderOptions *options, int component, int64_t x, int64_t y)
{
	if (options->sample)
		return options->sample(options->sample_data, component, x, y);

	EncoderFormat format = encoder_format(options, component);
	int64_t value = brightness(options, component, x, y) >> (32 - format.depth);
	return format.is_signed ? value - ((int64_t) 1 << (format.depth - 1)) : value;
}
