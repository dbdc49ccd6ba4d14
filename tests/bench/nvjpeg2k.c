/* nvJPEG2000 from pageable bytes to interleaved pixels in pinned memory, with every handle and
 * buffer reused; and the bus alone, which bounds any GPU decoder.
 *
 * The variant "image" makes one call for the whole image. In "tiles", each of the caller's threads
 * deals its share of the tiles to several streams, each of which downloads what it decodes.
 */
#include <nvjpeg2k.h>

#include "loader/fallback/workers.h"
#include "tests/bench/contender.h"

#define MAX_COMPONENTS 4
#define STREAMS_PER_THREAD 4

typedef struct {
	cudaStream_t stream;
	nvjpeg2kDecodeState_t state;
	nvjpeg2kDecodeParams_t params;
} Lane;

typedef struct {
	nvjpeg2kStream_t parsed;
	Lane lanes[STREAMS_PER_THREAD];
	GError *error;
} Worker;

typedef struct {
	const Subject *subject;
	gboolean by_tiles;
	nvjpeg2kHandle_t handle;
	Worker *workers;
	int n_workers, n_lanes;
	uint8_t *d_pixels, *pixels;
} Decoder;

static gboolean
cuda_ok(cudaError_t status, const char *call, GError **error)
{
	return status == cudaSuccess || bench_fail(error, "%s: %s", call, cudaGetErrorString(status));
}

static gboolean
library_ok(nvjpeg2kStatus_t status, const char *call, GError **error)
{
	return status == NVJPEG2K_STATUS_SUCCESS || bench_fail(error, "%s: status %d", call, status);
}

#define CUDA(error, call, ...) cuda_ok(call(__VA_ARGS__), #call, error)
#define LIBRARY(error, call, ...) library_ok(call(__VA_ARGS__), #call, error)

static gboolean
lane_open(const Decoder *decoder, Lane *lane, GError **error)
{
	const Subject *subject = decoder->subject;

	return CUDA(error, cudaStreamCreateWithFlags, &lane->stream, cudaStreamNonBlocking) &&
		LIBRARY(error, nvjpeg2kDecodeStateCreate, decoder->handle, &lane->state) &&
		LIBRARY(error, nvjpeg2kDecodeParamsCreate, &lane->params) &&
		LIBRARY(error, nvjpeg2kDecodeParamsSetRGBOutput, lane->params, subject->is_subsampled) &&
		LIBRARY(error, nvjpeg2kDecodeParamsSetOutputFormat, lane->params,
			subject->components > 1 ? NVJPEG2K_FORMAT_INTERLEAVED : NVJPEG2K_FORMAT_PLANAR);
}

static gboolean
decoder_open(Caller *caller, GError **error)
{
	const Subject *subject = caller->subject;
	Decoder *decoder = caller->state = g_new0(Decoder, 1);

	decoder->subject = subject;
	decoder->by_tiles = g_str_equal(caller->variant, "tiles");
	if (decoder->by_tiles && subject->tiles == 1)
		return bench_fail(error, "not tiled");
	if (subject->page > 0 && subject->tiles > 1)
		return bench_fail(error, "pages of tiled files are not timed");
	if (subject->components > MAX_COMPONENTS || subject->sample_bytes > 2)
		return bench_fail(error, "too many components or bits");

	decoder->n_workers = decoder->by_tiles ? MIN(caller->threads, (int) subject->tiles) : 1;
	decoder->n_lanes = decoder->by_tiles ? STREAMS_PER_THREAD : 1;
	decoder->workers = g_new0(Worker, decoder->n_workers);

	gboolean ok = CUDA(error, cudaMalloc, (void **) &decoder->d_pixels, subject_size(subject)) &&
		CUDA(error, cudaMallocHost, (void **) &decoder->pixels, subject_size(subject)) &&
		LIBRARY(error, nvjpeg2kCreateSimple, &decoder->handle);
	for (int i = 0; ok && i < decoder->n_workers; i++) {
		ok = LIBRARY(error, nvjpeg2kStreamCreate, &decoder->workers[i].parsed);
		for (int j = 0; ok && j < decoder->n_lanes; j++)
			ok = lane_open(decoder, &decoder->workers[i].lanes[j], error);
	}
	return ok;
}

static void
decoder_close(Caller *caller)
{
	Decoder *decoder = caller->state;

	for (int i = 0; i < decoder->n_workers; i++) {
		Worker *worker = &decoder->workers[i];

		for (Lane *lane = worker->lanes; lane < worker->lanes + decoder->n_lanes; lane++) {
			g_clear_pointer(&lane->params, nvjpeg2kDecodeParamsDestroy);
			g_clear_pointer(&lane->state, nvjpeg2kDecodeStateDestroy);
			g_clear_pointer(&lane->stream, cudaStreamDestroy);
		}
		g_clear_pointer(&worker->parsed, nvjpeg2kStreamDestroy);
	}
	g_clear_pointer(&decoder->handle, nvjpeg2kDestroy);
	g_clear_pointer(&decoder->d_pixels, cudaFree);
	g_clear_pointer(&decoder->pixels, cudaFreeHost);
	g_free(decoder->workers);
	g_free(decoder);
}

/* Only the call for a tile can leave out resolutions. */
static gboolean
decode_whole(const Decoder *decoder, Worker *worker, const Lane *lane, nvjpeg2kImage_t *output)
{
	GError **error = &worker->error;
	uint32_t resolutions;

	if (decoder->subject->page == 0)
		return LIBRARY(error, nvjpeg2kDecodeImage, decoder->handle, lane->state, worker->parsed,
			lane->params, output, lane->stream);
	return LIBRARY(error, nvjpeg2kStreamGetResolutionsInTile, worker->parsed, 0, &resolutions) &&
		LIBRARY(error, nvjpeg2kDecodeTile, decoder->handle, lane->state, worker->parsed,
			lane->params, 0, resolutions - decoder->subject->page, output, lane->stream);
}

/* Queues the decode and the download of one tile, or of the whole image. */
static gboolean
queue(const Decoder *decoder, Worker *worker, const Lane *lane, const nvjpeg2kImageInfo_t *info,
	uint32_t tile)
{
	const Subject *subject = decoder->subject;
	GError **error = &worker->error;
	size_t pixel_bytes = subject->components * subject->sample_bytes;
	size_t pitch = subject->width * pixel_bytes;
	size_t x = (size_t) (tile % info->num_tiles_x) * info->tile_width;
	size_t y = (size_t) (tile / info->num_tiles_x) * info->tile_height;
	size_t offset = y * pitch + x * pixel_bytes;
	void *planes[MAX_COMPONENTS] = { decoder->d_pixels + offset };
	size_t pitches[MAX_COMPONENTS] = { pitch };
	nvjpeg2kImageType_t wide = subject->is_signed ? NVJPEG2K_INT16 : NVJPEG2K_UINT16;
	nvjpeg2kImage_t output = { planes, pitches, subject->sample_bytes == 1 ? NVJPEG2K_UINT8 : wide,
		subject->components };

	if (!decoder->by_tiles)
		return decode_whole(decoder, worker, lane, &output) &&
			CUDA(error, cudaMemcpyAsync, decoder->pixels, decoder->d_pixels, subject_size(subject),
				cudaMemcpyDeviceToHost, lane->stream);

	if (x >= subject->width || y >= subject->height)
		return bench_fail(error, "the tile grid is offset");

	size_t width = MIN(info->tile_width, subject->width - x);
	size_t height = MIN(info->tile_height, subject->height - y);

	/* A state may be reused only once its last decode has finished. */
	return CUDA(error, cudaStreamSynchronize, lane->stream) &&
		LIBRARY(
			error, nvjpeg2kDecodeParamsSetDecodeArea, lane->params, x, x + width, y, y + height) &&
		LIBRARY(error, nvjpeg2kDecodeTile, decoder->handle, lane->state, worker->parsed,
			lane->params, tile, 0, &output, lane->stream) &&
		CUDA(error, cudaMemcpy2DAsync, decoder->pixels + offset, pitch, decoder->d_pixels + offset,
			pitch, width * pixel_bytes, height, cudaMemcpyDeviceToHost, lane->stream);
}

/* A parsed bitstream is not documented as safe to share, so each worker has its own. */
static void
work(void *data, size_t index)
{
	const Decoder *decoder = data;
	const Subject *subject = decoder->subject;
	Worker *worker = &decoder->workers[index];
	uint32_t tiles = decoder->by_tiles ? subject->tiles : 1;
	nvjpeg2kImageInfo_t info;

	gboolean ok = LIBRARY(&worker->error, nvjpeg2kStreamParse, decoder->handle, subject->bytes,
					  subject->length, 0, 0, worker->parsed) &&
		LIBRARY(&worker->error, nvjpeg2kStreamGetImageInfo, worker->parsed, &info);
	if (ok && subject->page == 0 &&
		(info.image_width != subject->width || info.image_height != subject->height))
		ok = bench_fail(
			&worker->error, "it makes the size %ux%u", info.image_width, info.image_height);

	for (uint32_t tile = index, turn = 0; ok && tile < tiles; tile += decoder->n_workers, turn++)
		ok = queue(decoder, worker, &worker->lanes[turn % decoder->n_lanes], &info, tile);
	for (int i = 0; i < decoder->n_lanes; i++)
		CUDA(worker->error ? NULL : &worker->error, cudaStreamSynchronize, worker->lanes[i].stream);
}

static gboolean
decoder_run(Caller *caller, GError **error)
{
	Decoder *decoder = caller->state;
	const Subject *subject = caller->subject;
	GError *first = NULL;

	htj2k_workers_run(decoder->n_workers, decoder->n_workers, work, decoder);
	for (int i = 0; i < decoder->n_workers; i++)
		if (first)
			g_clear_error(&decoder->workers[i].error);
		else
			first = g_steal_pointer(&decoder->workers[i].error);
	if (first) {
		g_propagate_error(error, first);
		return FALSE;
	}

	/* Its subsampled output is RGB, where ours is the components as coded. A prime stride meets
	 * every row, column and component in a fraction of the time.
	 */
	if (caller->checking && !subject->is_subsampled && !g_getenv("NVJPEG2K_UNCHECKED"))
		for (size_t i = 0; i < subject_size(subject) / subject->sample_bytes; i += 101)
			if (!subject_agrees(subject, i, subject_sample(subject, decoder->pixels, i), error))
				return FALSE;
	return TRUE;
}

const Contender nvjpeg2k_contender = { "nvjpeg2k", decoder_open, NULL, decoder_run, decoder_close };

typedef struct {
	cudaStream_t stream;
	void *d_buffer, *buffer;
} Bus;

static gboolean
bus_open(Caller *caller, GError **error)
{
	Bus *bus = caller->state = g_new0(Bus, 1);
	size_t size = MAX(caller->subject->length, subject_size(caller->subject));

	return CUDA(error, cudaStreamCreateWithFlags, &bus->stream, cudaStreamNonBlocking) &&
		CUDA(error, cudaMalloc, &bus->d_buffer, size) &&
		CUDA(error, cudaMallocHost, &bus->buffer, size);
}

/* The file up and the pixels down, pinned at both ends. Several callers keep both directions busy.
 */
static gboolean
bus_run(Caller *caller, GError **error)
{
	Bus *bus = caller->state;

	return CUDA(error, cudaMemcpyAsync, bus->d_buffer, bus->buffer, caller->subject->length,
			   cudaMemcpyHostToDevice, bus->stream) &&
		CUDA(error, cudaMemcpyAsync, bus->buffer, bus->d_buffer, subject_size(caller->subject),
			cudaMemcpyDeviceToHost, bus->stream) &&
		CUDA(error, cudaStreamSynchronize, bus->stream);
}

static void
bus_close(Caller *caller)
{
	Bus *bus = caller->state;

	g_clear_pointer(&bus->stream, cudaStreamDestroy);
	g_clear_pointer(&bus->d_buffer, cudaFree);
	g_clear_pointer(&bus->buffer, cudaFreeHost);
	g_free(bus);
}

const Contender bus_contender = { "bus", bus_open, NULL, bus_run, bus_close };
