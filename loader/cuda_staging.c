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
	Htj2kStaging *staging; /* NULL for a preload */
	const Htj2kGather *gather;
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
htj2k_staging_lay_out(
	Htj2kStaging *staging, const Htj2kPlan *plan, Htj2kPreload *preload, GError **error)
{
	bool has_classic = false;

	staging->plan = plan;
	staging->verdict.status = HTJ2K_STATUS_OK;
	if (!(staging->offsets = htj2k_allocate(plan->n_blocks, sizeof(uint32_t), error)))
		return FALSE;

	/* A block in pieces has to be joined, and a classic one always is in pieces. */
	if (preload && preload->is_open && plan->n_pieces == 0) {
		staging->preload = preload;
		for (uint32_t i = 0; i < plan->n_blocks; i++)
			staging->offsets[i] = (uint32_t) (plan->blocks[i].offset - preload->offset);
		return TRUE;
	}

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
	gboolean copied = htj2k_gather_read(filling->gather, input->memory ? &streamed.input : input,
		filling->job->data, start, end, error);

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

	if (!copy_range(filling, start, MIN(start + CHUNK_BYTES, filling->gather->size), error))
		return;
	filling->copied[chunk] = true;
	if (filling->job->device)
		upload_leading_chunks(filling, error);
}

/* The first task builds any tables, if they have their address. The others copy a chunk each. */
static void
do_task(void *data, size_t task)
{
	Filling *filling = data;
	GError *error = NULL, *none = NULL;

	if (filling->error)
		return;
	if (task > 0)
		copy_chunk(filling, task - 1, &error);
	else if (filling->staging && filling->job->device)
		htj2k_job_build(filling->job, &error);
	if (error && !atomic_compare_exchange_strong(&filling->error, &none, error))
		g_error_free(error);
}

static gboolean
copy_in_parallel(Filling *filling, int threads, GError **error)
{
	filling->n_chunks = (filling->gather->size + CHUNK_BYTES - 1) / CHUNK_BYTES;
	if (!(filling->copied = htj2k_allocate(filling->n_chunks, sizeof(atomic_bool), error)))
		return FALSE;

	htj2k_workers_run(threads, filling->n_chunks + 1, do_task, filling);
	g_free((void *) filling->copied);
	if (!filling->error)
		return TRUE;
	g_propagate_error(error, filling->error);
	return FALSE;
}

void
htj2k_preload_open(Htj2kPreload *preload, Htj2kContext *context, const Htj2kCodestream *codestream)
{
	uint64_t end = 0;

	*preload = (Htj2kPreload){ .input = htj2k_codestream_input(codestream),
		.job.context = context,
		.sending = PTHREAD_MUTEX_INITIALIZER };
	htj2k_codestream_extent(codestream, &preload->offset, &end);
	preload->job.data_bytes = end - preload->offset;
	preload->is_open = preload->input->memory && htj2k_codestream_image(codestream)->is_ht &&
		preload->job.data_bytes >= SMALLEST_SHARED_COPY &&
		htj2k_job_take_for_preload(&preload->job);
}

static void
send_codestream(Htj2kPreload *preload, int threads)
{
	size_t size = preload->job.data_bytes;
	Htj2kRun whole = { preload->offset, 0, size };
	Filling filling = { .gather = &(Htj2kGather){ .runs = &whole, .n_runs = 1, .size = size },
		.job = &preload->job,
		.input = preload->input,
		.uploading = PTHREAD_MUTEX_INITIALIZER };

	if (copy_in_parallel(&filling, threads, &preload->error))
		htj2k_job_upload(&preload->job, size, &preload->error);
	pthread_mutex_destroy(&filling.uploading);
}

gboolean
htj2k_preload_send(Htj2kPreload *preload, int threads, GError **error)
{
	gint64 deadline = 0;

	while (pthread_mutex_trylock(&preload->sending) != 0)
		if (!htj2k_keep_polling(preload->job.context, &deadline)) {
			pthread_mutex_lock(&preload->sending);
			break;
		}
	if (!preload->is_sent)
		send_codestream(preload, threads);
	preload->is_sent = true;
	pthread_mutex_unlock(&preload->sending);

	if (preload->error)
		g_propagate_error(error, g_error_copy(preload->error));
	return !preload->error;
}

void
htj2k_preload_clear(Htj2kPreload *preload)
{
	if (preload->is_open) {
		preload->job.is_uploading &= !preload->has_arrived;
		htj2k_job_clear(&preload->job);
		pthread_mutex_destroy(&preload->sending);
		g_clear_error(&preload->error);
	}
	preload->is_open = false;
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
	if (staging->preload)
		return htj2k_job_take_device(job, error) && htj2k_job_build(job, error) &&
			htj2k_preload_send(staging->preload, threads, error);

	Filling filling = { .staging = staging,
		.gather = &staging->gather,
		.job = job,
		.input = input,
		.uploading = PTHREAD_MUTEX_INITIALIZER,
		.classic_verdict = (uint64_t) G_MAXUINT32 << 32 | HTJ2K_STATUS_OK };
	size_t size = staging->gather.size;

	/* Uploading meanwhile holds device memory for longer, which other windows could be using. */
	bool uploads_early = job->context->requests == 1;
	gboolean copied = threads > 1 && size >= SMALLEST_SHARED_COPY
		? (!uploads_early || htj2k_job_take_device(job, error)) &&
			copy_in_parallel(&filling, threads, error)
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
