#include "loader/colour_recipe.h"

#include <string.h>

#include "kernels/cpu/kernels.h"

/* Each step runs over this many pixels at a time, so that the next finds them in the cache. */
#define CHUNK_PIXELS 1024

/* Tables are made at every header read, so they are kept small and few. */
#define MAX_TABLE_DEPTH 12
#define MAX_TABLE_BANDS 8

/* The loops take sample sizes as arguments, and are inlined where those are constants. */
HTJ2K_INLINE uint32_t
load(const void *samples, size_t index, int bytes)
{
	if (bytes == 1)
		return ((const uint8_t *) samples)[index];
	return bytes == 2 ? ((const uint16_t *) samples)[index] : ((const uint32_t *) samples)[index];
}

HTJ2K_INLINE void
store(void *samples, size_t index, int bytes, int64_t value)
{
	if (bytes == 1)
		((uint8_t *) samples)[index] = (uint8_t) value;
	else if (bytes == 2)
		((uint16_t *) samples)[index] = (uint16_t) value;
	else if (bytes == 4)
		((uint32_t *) samples)[index] = (uint32_t) value;
	else
		((double *) samples)[index] = (double) value;
}

HTJ2K_INLINE uint32_t
all_ones(int depth)
{
	return UINT32_MAX >> (32 - depth);
}

HTJ2K_INLINE uint32_t
sign_bit(Htj2kPrecision precision)
{
	return (uint32_t) precision.is_signed << (precision.depth - 1);
}

HTJ2K_INLINE int64_t
nearest(double not_negative)
{
	return (int64_t) (not_negative + 0.5); /* NOLINT(bugprone-incorrect-roundings) */
}

/* Black and white lie at 16 and 235, in 8-bit terms. */
static uint32_t
expand_video_range(uint32_t level, int depth)
{
	double unit = ((double) all_ones(depth) + 1) / 256;
	double fraction = (level - 16 * unit) / (219 * unit);

	return (uint32_t) nearest(CLAMP(fraction, 0, 1) * all_ones(depth));
}

/* NLT type 3: a negative value has the bits of its magnitude inverted. */
HTJ2K_INLINE uint32_t
complement(uint32_t bits, uint32_t sign, uint32_t magnitude)
{
	return bits ^ (magnitude & -(uint32_t) ((bits & sign) != 0));
}

/* The first step for one sample, given as the `coded.depth` bits of its value. */
HTJ2K_INLINE int64_t
band_result(const Htj2kBandRecipe *band, uint32_t bits)
{
	uint32_t sign = sign_bit(band->coded), top = all_ones(band->precision.depth);

	if (band->complemented)
		bits = complement(bits, sign, sign - 1);
	if (band->palette)
		bits = band->palette[bits & sign ? 0 : MIN(bits, band->palette_size - 1)] & top;

	uint32_t level = bits ^ sign_bit(band->precision);

	if (band->is_inverted)
		level = top - level;
	if (band->has_video_range)
		level = expand_video_range(level, band->precision.depth);
	return nearest(level * band->scale) + band->bias;
}

HTJ2K_INLINE void
make_band(const Htj2kRecipe *recipe, size_t index, const void *in, int in_bytes, void *out,
	int out_bytes, size_t n_pixels)
{
	const Htj2kBandRecipe band = recipe->bands[index];
	size_t in_step = recipe->n_components, out_step = recipe->n_bands;
	size_t from = band.component, end = index + n_pixels * out_step;
	int shift = recipe->packing.shift;
	uint32_t mask = all_ones(band.coded.depth), sign = sign_bit(band.coded);

	if (band.is_copy && band.complemented)
		for (size_t to = index; to < end; to += out_step, from += in_step)
			store(out, to, out_bytes,
				complement(load(in, from, in_bytes), sign << shift, (sign - 1) << shift));
	else if (band.is_copy) {
#pragma GCC unroll 4
		for (size_t to = index; to < end; to += out_step, from += in_step)
			store(out, to, out_bytes, load(in, from, in_bytes));
	}
	else if (band.table)
		for (size_t to = index; to < end; to += out_step, from += in_step)
			store(out, to, out_bytes, band.table[load(in, from, in_bytes) >> shift & mask]);
	else
		for (size_t to = index; to < end; to += out_step, from += in_step)
			store(out, to, out_bytes, band_result(&band, load(in, from, in_bytes) >> shift & mask));
}

static bool
is_in_place(const Htj2kRecipe *recipe, size_t index)
{
	return recipe->n_bands == recipe->n_components && recipe->bands[index].is_copy &&
		!recipe->bands[index].complemented && recipe->bands[index].component == index;
}

static void
make_bands(const Htj2kRecipe *recipe, const void *in, void *out, size_t n_pixels)
{
	int in_bytes = recipe->packing.sample_bytes, out_bytes = recipe->band_bytes;

	if (recipe->starts_as_copy)
		memcpy(out, in, n_pixels * recipe->n_bands * (size_t) out_bytes);

	for (size_t index = 0; index < recipe->n_bands; index++) {
		if (is_in_place(recipe, index))
			continue;
		if (in_bytes == 1 && out_bytes == 1)
			make_band(recipe, index, in, 1, out, 1, n_pixels);
		else if (in_bytes == 2 && out_bytes == 2)
			make_band(recipe, index, in, 2, out, 2, n_pixels);
		else if (in_bytes == 4 && out_bytes == 4)
			make_band(recipe, index, in, 4, out, 4, n_pixels);
		else
			make_band(recipe, index, in, in_bytes, out, out_bytes, n_pixels);
	}
}

/* `Wide` holds any sum of products. The narrower it is, the better the loop vectorises. */
#define DEFINE_MATRIX_LOOP(name, Sample, Wide) \
	HTJ2K_INLINE void name( \
		Htj2kMatrix matrix, bool truncating, void *pixels, size_t step, size_t n_pixels) \
	{ \
		int shift = 8 * (int) sizeof(Sample) - matrix.depth; \
		Wide top = (Wide) all_ones(matrix.depth), centre = top / 2 + 1; \
\
		for (size_t i = 0; i < n_pixels; i++) { \
			Sample *pixel = (Sample *) pixels + i * step; \
			Wide luma = (Wide) (pixel[0] >> shift); \
			double cb = (double) ((Wide) (pixel[1] >> shift) - centre); \
			double cr = (double) ((Wide) (pixel[2] >> shift) - centre); \
			double base = ((double) luma - matrix.black) * matrix.luma_gain + 0.5; \
			double terms[3] = { matrix.red_cr * cr, matrix.green_cb * cb + matrix.green_cr * cr, \
				matrix.blue_cb * cb }; \
\
			for (int c = 0; c < 3; c++) { \
				Wide value = truncating ? luma + (Wide) terms[c] : (Wide) (base + terms[c]); \
\
				value = MAX(value, 0); \
				pixel[c] = (Sample) (MIN(value, top) << shift); \
			} \
		} \
	}

DEFINE_MATRIX_LOOP(matrix_8, uint8_t, int32_t)
DEFINE_MATRIX_LOOP(matrix_16, uint16_t, int32_t)
DEFINE_MATRIX_LOOP(matrix_32, uint32_t, int64_t)

HTJ2K_INLINE void
matrix_by_size(
	const Htj2kRecipe *recipe, bool truncating, void *pixels, size_t step, size_t n_pixels)
{
	if (recipe->band_bytes == 1)
		matrix_8(recipe->matrix, truncating, pixels, step, n_pixels);
	else if (recipe->band_bytes == 2)
		matrix_16(recipe->matrix, truncating, pixels, step, n_pixels);
	else
		matrix_32(recipe->matrix, truncating, pixels, step, n_pixels);
}

/* The compiler vectorises the layouts that are named here. */
HTJ2K_INLINE void
matrix_by_layout(const Htj2kRecipe *recipe, void *pixels, size_t n_pixels)
{
	bool truncating = recipe->matrix.kind == HTJ2K_MATRIX_TRUNCATING;

	if (recipe->n_bands == 3 && truncating)
		matrix_by_size(recipe, true, pixels, 3, n_pixels);
	else if (recipe->n_bands == 3)
		matrix_by_size(recipe, false, pixels, 3, n_pixels);
	else if (recipe->n_bands == 4 && truncating)
		matrix_by_size(recipe, true, pixels, 4, n_pixels);
	else
		matrix_by_size(recipe, truncating, pixels, recipe->n_bands, n_pixels);
}

#ifdef __x86_64__
/* The baseline cannot shuffle bytes, and so leaves those loops scalar. */
__attribute__((target("avx2"))) static void
apply_matrix_avx2(const Htj2kRecipe *recipe, void *pixels, size_t n_pixels)
{
	matrix_by_layout(recipe, pixels, n_pixels);
}
#endif

static void
apply_matrix(const Htj2kRecipe *recipe, void *pixels, size_t n_pixels)
{
#ifdef __x86_64__
	const Htj2kCpuKernels *allowed = htj2k_cpu_kernels();

	if (allowed == htj2k_cpu_kernels_at(HTJ2K_LEVEL_AVX2) ||
		allowed == htj2k_cpu_kernels_at(HTJ2K_LEVEL_AVX512)) {
		apply_matrix_avx2(recipe, pixels, n_pixels);
		return;
	}
#endif
	matrix_by_layout(recipe, pixels, n_pixels);
}

HTJ2K_INLINE void
unpremultiply(const Htj2kRecipe *recipe, size_t colour, void *pixels, int bytes, size_t n_pixels)
{
	const Htj2kBandRecipe *band = &recipe->bands[colour];
	int depth = recipe->matrix.depth;
	int64_t white = recipe->matrix.kind ? (int64_t) all_ones(depth) << (8 * bytes - depth)
										: nearest(all_ones(band->precision.depth) * band->scale);
	size_t step = recipe->n_bands, opacity_band = recipe->premultiplier[colour];
	uint32_t opaque = all_ones(8 * bytes);

	for (size_t at = 0; at < n_pixels * step; at += step) {
		uint32_t opacity = load(pixels, at + opacity_band, bytes);

		if (opacity == opaque)
			continue;

		double value = load(pixels, at + colour, bytes);
		double straight = opacity ? value * opaque / opacity : 0;
		store(pixels, at + colour, bytes, nearest(MIN(straight, (double) white)));
	}
}

static void
apply_steps(const Htj2kRecipe *recipe, const void *in, void *out, size_t n_pixels)
{
	make_bands(recipe, in, out, n_pixels);
	if (recipe->matrix.kind)
		apply_matrix(recipe, out, n_pixels);

	for (size_t colour = 0; colour < HTJ2K_MAX_COLOURS; colour++) {
		if (!recipe->premultiplier[colour])
			continue;
		if (recipe->band_bytes == 1)
			unpremultiply(recipe, colour, out, 1, n_pixels);
		else if (recipe->band_bytes == 2)
			unpremultiply(recipe, colour, out, 2, n_pixels);
		else
			unpremultiply(recipe, colour, out, 4, n_pixels);
	}
}

HTJ2K_INLINE void
look_up_pixels(
	const Htj2kRecipe *recipe, const void *in, int in_bytes, uint8_t *out, size_t n_pixels)
{
	const uint64_t *table = recipe->pixel_table;
	size_t size = recipe->n_bands * (size_t) recipe->band_bytes, i = 0;
	int shift = recipe->packing.shift;
	uint32_t mask = all_ones(recipe->bands[0].coded.depth);

	/* A whole entry is one store, and the next pixel overwrites its excess. */
#pragma GCC unroll 4
	for (; i + sizeof *table < n_pixels; i++, out += size)
		memcpy(out, &table[load(in, i, in_bytes) >> shift & mask], sizeof *table);
	for (; i < n_pixels; i++, out += size)
		memcpy(out, &table[load(in, i, in_bytes) >> shift & mask], size);
}

void
htj2k_recipe_apply(const Htj2kRecipe *recipe, const void *in, void *out, size_t n_pixels)
{
	size_t in_size = recipe->n_components * (size_t) recipe->packing.sample_bytes;
	size_t out_size = recipe->n_bands * (size_t) recipe->band_bytes;

	if (recipe->pixel_table && in_size == 1)
		look_up_pixels(recipe, in, 1, out, n_pixels);
	else if (recipe->pixel_table)
		look_up_pixels(recipe, in, 2, out, n_pixels);
	else
		for (size_t done = 0; done < n_pixels; done += CHUNK_PIXELS)
			apply_steps(recipe, (const uint8_t *) in + done * in_size,
				(uint8_t *) out + done * out_size, MIN(n_pixels - done, CHUNK_PIXELS));
}

static bool
is_copy(const Htj2kRecipe *recipe, const Htj2kBandRecipe *band)
{
	int64_t packed_scale = (int64_t) 1 << recipe->packing.shift;

	return recipe->band_bytes == recipe->packing.sample_bytes && !band->palette &&
		!band->is_inverted && !band->has_video_range && band->scale == (double) packed_scale &&
		band->bias == -packed_scale * sign_bit(band->coded);
}

/* Tables only save time, so it does not matter if there is no memory for one. */
static void
make_band_table(Htj2kBandRecipe *band)
{
	uint32_t size = 1U << band->coded.depth;

	band->table = g_try_new(uint32_t, size);
	for (uint32_t bits = 0; band->table && bits < size; bits++)
		band->table[bits] = (uint32_t) band_result(band, bits);
}

static void
make_pixel_table(Htj2kRecipe *recipe)
{
	uint32_t size = 1U << recipe->bands[0].coded.depth;

	recipe->pixel_table = g_try_new0(uint64_t, size);
	for (uint32_t bits = 0; recipe->pixel_table && bits < size; bits++) {
		union {
			uint8_t narrow;
			uint16_t wide;
		} sample;

		store(&sample, 0, recipe->packing.sample_bytes == 1 ? 1 : 2, bits << recipe->packing.shift);
		apply_steps(recipe, &sample, &recipe->pixel_table[bits], 1);
	}
}

bool
htj2k_recipe_prepare(Htj2kRecipe *recipe)
{
	bool is_identity = recipe->matrix.kind == HTJ2K_MATRIX_NONE;

	for (size_t index = 0; index < recipe->n_bands; index++) {
		Htj2kBandRecipe *band = &recipe->bands[index];

		band->is_copy = is_copy(recipe, band);
		recipe->starts_as_copy |= is_in_place(recipe, index);
		is_identity &= is_in_place(recipe, index);
		if (!band->is_copy && band->coded.depth <= MAX_TABLE_DEPTH && index < MAX_TABLE_BANDS &&
			recipe->band_bytes <= 4)
			make_band_table(band);
	}
	for (size_t colour = 0; colour < HTJ2K_MAX_COLOURS; colour++)
		is_identity &= !recipe->premultiplier[colour];

	if (!is_identity && recipe->n_components == 1 &&
		recipe->bands[0].coded.depth <= MAX_TABLE_DEPTH &&
		recipe->n_bands * (size_t) recipe->band_bytes <= sizeof *recipe->pixel_table)
		make_pixel_table(recipe);
	return is_identity;
}

void
htj2k_recipe_clear(Htj2kRecipe *recipe)
{
	for (size_t index = 0; index < recipe->n_bands; index++)
		g_free(recipe->bands[index].table);
	g_free(recipe->bands);
	g_free(recipe->pixel_table);
	*recipe = (Htj2kRecipe){ 0 };
}
