#include "loader/choice.h"

#include <stdatomic.h>

#include "loader/cuda_engine.h"

/* The cost model, in nanoseconds. `tests/bench/bench` measures each of these. */
#define CUDA_START 300e6
#define CUDA_PER_WINDOW 160e3
#define CUDA_PER_SAMPLE 0.04
#define CUDA_PER_BYTE 0.05
#define CPU_PER_SAMPLE 1.0
#define CPU_PER_BYTE 0.6

/* Threads beyond the first each add about this much of one. */
#define THREAD_YIELD 0.6

#define MIB ((int64_t) 1 << 20)

/* What a running GPU would have saved this process so far. */
static _Atomic uint64_t forgone_ns;

const char *
htj2k_engine_name(Htj2kEngine engine)
{
	static const char *const names[] = { "auto", "cuda", "cpu", "openjpeg" };

	return names[engine];
}

Htj2kDecode *
htj2k_engine_function(Htj2kEngine engine)
{
	if (engine == HTJ2K_ENGINE_OPENJPEG)
		return htj2k_openjpeg_decode;
	return engine == HTJ2K_ENGINE_CUDA ? htj2k_cuda_decode : htj2k_cpu_decode;
}

/* The pixels whose plan stays near 20 MB, however small the tiles and blocks. */
static int64_t
plannable_pixels(const Htj2kImage *image, int page)
{
	enum {
		BANDS = 1 << 16,
		BLOCKS = 1 << 18
	};
	double tile = (double) MAX(image->tile_width / image->finest_dx >> page, 1) *
		(double) MAX(image->tile_height / image->finest_dy >> page, 1);
	double by_bands = tile * BANDS / (3 * (image->levels - page) + 1);
	double by_blocks = (double) BLOCKS * image->block_width * image->block_height;

	return (int64_t) (MIN(by_bands, by_blocks) / image->n_components) + 1;
}

Htj2kSweepRules
htj2k_engine_rules(Htj2kEngine engine, const Htj2kRequest *request)
{
	const Htj2kImage *image = htj2k_codestream_image(request->codestream);
	int64_t pixel_bytes = (int64_t) image->n_components * request->view.packing.sample_bytes;
	int64_t plannable = plannable_pixels(image, request->view.page);

	/* The CPU carries blocks over, so its windows need only keep the threads busy. The GPU decodes
	 * a row of blocks again at every level, which only a thick window makes small.
	 */
	bool on_gpu = engine == HTJ2K_ENGINE_CUDA;
	int64_t usual_bytes = on_gpu ? 64 * MIB : CLAMP(request->threads, 5, 12) * 2 * MIB;
	int64_t most_bytes = on_gpu ? 128 * MIB : 32 * MIB;

	return (Htj2kSweepRules){ .image = image,
		.page = request->view.page,
		.usual_pixels = MIN(usual_bytes / pixel_bytes + 1, plannable),
		.least_thickness = on_gpu ? 1024 : 64,
		.most_pixels = MIN(most_bytes / pixel_bytes + 1, plannable),
		.growth = on_gpu ? 4 : 2,
		.whole_tiles = engine == HTJ2K_ENGINE_OPENJPEG };
}

typedef struct {
	double samples, bytes;
} Work;

static Work
work_for(const Htj2kRequest *request, int64_t pixels)
{
	const Htj2kImage *image = htj2k_codestream_image(request->codestream);
	Htj2kRect full = htj2k_image_to_page(image, image->bounds, 0);
	uint64_t offset, end;

	htj2k_codestream_extent(request->codestream, &offset, &end);

	double share =
		(double) pixels / (double) htj2k_rect_width(full) / (double) htj2k_rect_height(full);
	return (Work){ (double) pixels * image->n_components, share * (double) (end - offset) };
}

/* How much sooner a running GPU would finish; negative if it would be later. */
static double
gpu_gain(Work work, int threads)
{
	double cpu = (work.samples * CPU_PER_SAMPLE + work.bytes * CPU_PER_BYTE) /
		(1 + (threads - 1) * THREAD_YIELD);

	return cpu - (CUDA_PER_WINDOW + work.samples * CUDA_PER_SAMPLE + work.bytes * CUDA_PER_BYTE);
}

Htj2kChoice
htj2k_choose_engine(const Htj2kRequest *request, Htj2kStep step)
{
	Htj2kCudaState state = htj2k_cuda_state();
	int64_t pixels = htj2k_rect_area(step.area);
	Work in_sight = work_for(request, MAX(step.pixels_in_sight, pixels));

	if (state == HTJ2K_CUDA_OFF)
		return (Htj2kChoice){ HTJ2K_ENGINE_CPU, "there is no usable GPU" };

	/* Against one thread, since the GPU also frees the others. */
	if (state == HTJ2K_CUDA_READY)
		return gpu_gain(in_sight, 1) > 0
			? (Htj2kChoice){ HTJ2K_ENGINE_CUDA, "the GPU is running" }
			: (Htj2kChoice){ HTJ2K_ENGINE_CPU, "the window is too small for the GPU" };

	if (state == HTJ2K_CUDA_UNTRIED) {
		double gain = gpu_gain(in_sight, request->threads);
		double share = (double) pixels / (double) MAX(step.pixels_in_sight, pixels);
		uint64_t forgone = atomic_fetch_add(&forgone_ns, (uint64_t) (MAX(gain, 0) * share));

		if ((double) forgone + gain < CUDA_START)
			return (
				Htj2kChoice){ HTJ2K_ENGINE_CPU, "the work so far would not repay starting a GPU" };
		htj2k_cuda_start_in_background();
	}
	return (Htj2kChoice){ HTJ2K_ENGINE_CPU, "any GPU is still starting" };
}
