#include "loader/cuda_staging.h"

#include "kernels/cpu/classic.h"
#include "loader/fallback/workers.h"
#include "loader/streaming_copy.h"

#define CHUNK_BYTES ((size_t) 128 << 10)
#define SMALLEST_SHARED_COPY (4 * CHUNK_BYTES)

/* Below this a driver call costs more than the transfer that it would hide. */
#define SMALLEST_EARLY_UPLOAD ((size_t) 1 << 20)

#define CLASSIC_BLOCKS_PER_TASK 8

/* One filling of a staging buffer, shared among threads. */
typedef struct {
	Htj2kStaging *staging;
	Htj2kJob *job;
	Htj2kInput *input;

	size_t n_chunks;
	atomic_bool *copied; /* For each chunk */
	pthread_mutex_t uploading;
	size_t n_leading; /* Chunks known to be copied, under `uploading` */

	_Atomic(GError *) error;
	_Atomic uint64_t classic_verdict; /* The block above its status, so that the least is first */
} Filling;

static gboolean
place_classic_blocks(Htj2kStaging *staging, GError **error)
{
	const Htj2kPlan *plan = staging->plan;

	if (!(staging->classic_sources = htj2k_allocate(plan->n_blocks, sizeof(uint32_t), error)))
		return FALSE;

	staging->size += -staging->size % sizeof(int64_t);
	for (uint32_t i = 0; i < plan->n_blocks; i++)
		if (plan->blocks[i].coder == HTJ2K_CODER_CLASSIC) {
			staging->classic_sources[i] = staging->offsets[i];
			staging->offsets[i] = (uint32_t) staging->size;
			staging->size += sizeof(int64_t) * plan->blocks[i].width * plan->blocks[i].height;
		}
	return TRUE;
}

gboolean
htj2k_staging_lay_out(Htj2kStaging *staging, const Htj2kPlan *plan, GError **error)
{
	bool has_classic = false;

	staging->plan = plan;
	staging->verdict.status = HTJ2K_STATUS_OK;
	if (!(staging->offsets = htj2k_allocate(plan->n_blocks, sizeof(uint32_t), error)))
		return FALSE;

	for (uint32_t i = 0; i < plan->n_blocks; i++) {
		const Htj2kBlock *block = &plan->blocks[i];
		size_t offset = 0;

		if (block->coder != HTJ2K_CODER_NONE &&
			!htj2k_gather_add(&staging->gather, plan, block, &offset, error))
			return FALSE;
		staging->offsets[i] = (uint32_t) offset;
		has_classic |= block->coder == HTJ2K_CODER_CLASSIC;
	}
	staging->size = staging->gather.size;
	return !has_classic || place_classic_blocks(staging, error);
}

typedef struct {
	Htj2kInput input;
	const uint8_t *memory;
} StreamedInput;

static gboolean
read_streamed(Htj2kInput *input, uint64_t offset, void *to, size_t length, GError **error)
{
	htj2k_streaming_copy(to, ((StreamedInput *) input)->memory + offset, length);
	return TRUE;
}

static gboolean
copy_range(const Filling *filling, size_t start, size_t end, GError **error)
{
	Htj2kInput *input = filling->input;
	StreamedInput streamed = { { .length = input->length, .read = read_streamed }, input->memory };
	gboolean copied = htj2k_gather_read(&filling->staging->gather,
		input->memory ? &streamed.input : input, filling->job->data, start, end, error);

	if (!input->memory)
		htj2k_streaming_demote(filling->job->data + start, end - start);
	htj2k_streaming_fence();
	return copied;
}

/* Whichever thread gets here first sends the chunks that are complete so far. */
static void
upload_leading_chunks(Filling *filling, GError **error)
{
	if (pthread_mutex_trylock(&filling->uploading) != 0)
		return;
	while (filling->n_leading < filling->n_chunks && filling->copied[filling->n_leading])
		filling->n_leading++;

	/* The end of the data goes with the tables. */
	size_t end = filling->n_leading * CHUNK_BYTES;

	if (filling->n_leading < filling->n_chunks &&
		end - filling->job->uploaded >= SMALLEST_EARLY_UPLOAD)
		htj2k_job_upload(filling->job, end, error);
	pthread_mutex_unlock(&filling->uploading);
}

static void
copy_chunk(Filling *filling, size_t chunk, GError **error)
{
	size_t start = chunk * CHUNK_BYTES;

	if (!copy_range(filling, start, MIN(start + CHUNK_BYTES, filling->staging->gather.size), error))
		return;
	filling->copied[chunk] = true;
	upload_leading_chunks(filling, error);
}

/* The first task builds the tables, and the others copy a chunk each. */
static void
do_task(void *data, size_t task)
{
	Filling *filling = data;
	GError *error = NULL, *none = NULL;

	if (filling->error)
		return;
	if (task == 0)
		htj2k_job_build(filling->job, &error);
	else
		copy_chunk(filling, task - 1, &error);
	if (error && !atomic_compare_exchange_strong(&filling->error, &none, error))
		g_error_free(error);
}

static gboolean
copy_in_parallel(Filling *filling, int threads, GError **error)
{
	filling->n_chunks = (filling->staging->gather.size + CHUNK_BYTES - 1) / CHUNK_BYTES;
	if (!htj2k_job_take_device(filling->job, error) ||
		!(filling->copied = htj2k_allocate(filling->n_chunks, sizeof(atomic_bool), error)))
		return FALSE;

	htj2k_workers_run(threads, filling->n_chunks + 1, do_task, filling);
	g_free((void *) filling->copied);
	if (!filling->error)
		return TRUE;
	g_propagate_error(error, filling->error);
	return FALSE;
}

static void
decode_classic_blocks(void *data, size_t task)
{
	Filling *filling = data;
	const Htj2kStaging *staging = filling->staging;
	const Htj2kPlan *plan = staging->plan;
	uint8_t *buffer = filling->job->data;
	size_t end = MIN((task + 1) * CLASSIC_BLOCKS_PER_TASK, plan->n_blocks);

	for (uint64_t i = task * CLASSIC_BLOCKS_PER_TASK; i < end; i++) {
		if (plan->blocks[i].coder != HTJ2K_CODER_CLASSIC)
			continue;

		Htj2kStatus status = htj2k_classic_decode(plan, &plan->blocks[i],
			buffer + staging->classic_sources[i], (int64_t *) (buffer + staging->offsets[i]));
		uint64_t verdict = i << 32 | status, known = filling->classic_verdict;

		while (status != HTJ2K_STATUS_OK && verdict < known &&
			!atomic_compare_exchange_weak(&filling->classic_verdict, &known, verdict))
			continue;
	}
}

gboolean
htj2k_staging_fill(
	Htj2kStaging *staging, Htj2kJob *job, Htj2kInput *input, int threads, GError **error)
{
	Filling filling = { .staging = staging,
		.job = job,
		.input = input,
		.uploading = PTHREAD_MUTEX_INITIALIZER,
		.classic_verdict = (uint64_t) G_MAXUINT32 << 32 | HTJ2K_STATUS_OK };
	size_t size = staging->gather.size;
	gboolean copied = threads > 1 && size >= SMALLEST_SHARED_COPY
		? copy_in_parallel(&filling, threads, error)
		: copy_range(&filling, 0, size, error);

	if (copied && staging->classic_sources) {
		htj2k_workers_run(threads,
			(size_t) htj2k_ceil_div(staging->plan->n_blocks, CLASSIC_BLOCKS_PER_TASK),
			decode_classic_blocks, &filling);
		staging->verdict = (Htj2kVerdict){ (uint32_t) filling.classic_verdict,
			(uint32_t) (filling.classic_verdict >> 32) };
	}
	pthread_mutex_destroy(&filling.uploading);
	return copied;
}

void
htj2k_staging_clear(Htj2kStaging *staging)
{
	htj2k_gather_clear(&staging->gather);
	g_free(staging->offsets);
	g_free(staging->classic_sources);
	*staging = (Htj2kStaging){ 0 };
}
