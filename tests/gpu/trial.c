#include "tests/gpu/trial.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILD_SECONDS 60

static Trial *
open_trial(void *data, size_t length)
{
	Trial *trial = g_new0(Trial, 1);
	GError *error = NULL;

	/* GLib makes a lock with its first error, in a way that ThreadSanitizer takes for a race. */
	htj2k_fail(NULL, HTJ2K_ERROR_IO, "the first error");

	trial->data = data;
	trial->length = length;
	trial->sample = sample_open(data, length, true, &error);
	assert_no_error(error);
	trial->request = sample_request(trial->sample, 0);
	return trial;
}

Trial *
trial_new(const EncoderOptions *options)
{
	g_autoptr(Encoded) encoded = encoder_encode(options);

	return open_trial(g_memdup2(encoded->data, encoded->length), encoded->length);
}

Trial *
trial_new_repeated(const EncoderOptions *options, int bits)
{
	char *data = NULL;
	size_t length = 0;
	FILE *file = open_memstream(&data, &length);

	ck_assert(encoder_write_repeated(options, bits, file) && fclose(file) == 0);
	return open_trial(data, length);
}

Trial *
trial_new_small(uint32_t seed)
{
	return trial_new(&(EncoderOptions){ .width = 70,
		.height = 50,
		.n_components = 3,
		.transform = true,
		.style = { .levels = 2, .irreversible = seed % 2 },
		.seed = seed });
}

Trial *
trial_new_preloaded(int64_t tile_side, int layers)
{
	Trial *trial = trial_new(&(EncoderOptions){ .width = 700,
		.height = 500,
		.tile_width = tile_side,
		.tile_height = tile_side,
		.n_components = 2,
		.style = { .levels = 2, .layers = layers },
		.blocks = { .passes = layers > 1 ? 3 : 1, .dropped_planes = layers > 1 },
		.picture = ENCODER_PICTURE_NOISE });

	trial->request.threads = 4;
	return trial;
}

void
trial_free(Trial *trial)
{
	sample_free(trial->sample);
	g_free(trial->data);
	g_free(trial);
}

void
trial_corrupt(Trial *trial, double place)
{
	const Htj2kRequest *request = &trial->request;
	g_autoptr(Htj2kPlan) plan =
		htj2k_plan_new(request->codestream, &request->view, request->area, NULL, NULL);

	for (uint32_t i = (uint32_t) (place * (plan->n_blocks - 1)); i < plan->n_blocks; i++) {
		const Htj2kBlock *block = &plan->blocks[i];

		if (block->coder == HTJ2K_CODER_HT && block->n_pieces == 0) {
			uint8_t *end = trial->data + block->offset + block->cleanup_length;

			end[-1] = 0;
			end[-2] &= 0xF0;
			return;
		}
	}
	ck_abort_msg("no block to corrupt");
}

void
outcome_clear(Outcome *outcome)
{
	htj2k_pixels_clear(&outcome->pixels);
	g_clear_error(&outcome->error);
}

void *
caller_decode(void *data)
{
	Caller *caller = data;

	htj2k_cuda_decode(&caller->trial->request, &caller->outcome.pixels, &caller->outcome.error);
	caller->is_done = true;
	return NULL;
}

/* Check's assertions write to a file even when they hold, which is too slow for a soak. */
static void
compare_errors(const GError *cuda, const GError *cpu)
{
	const char *ours = cuda ? cuda->message : "none", *theirs = cpu ? cpu->message : "none";

	if (strcmp(ours, theirs) != 0 ||
		(cuda && cpu && !g_error_matches(cuda, cpu->domain, cpu->code)))
		ck_abort_msg("the GPU found: %s; the CPU found: %s", ours, theirs);
}

void
assert_same_outcome(const Htj2kRequest *request, const Outcome *cuda, const Outcome *cpu)
{
	compare_errors(cuda->error, cpu->error);
	if (cpu->error)
		return;
	compare_errors(cuda->pixels.damage, cpu->pixels.damage);
	if (memcmp(cuda->pixels.data, cpu->pixels.data, sample_bytes(request)) != 0)
		ck_abort_msg("the GPU's pixels are not the CPU's");
}

void
assert_engines_agree(const Htj2kRequest *request)
{
	g_auto(Outcome) cuda = { 0 };
	g_auto(Outcome) cpu = { 0 };

	htj2k_cuda_decode(request, &cuda.pixels, &cuda.error);
	htj2k_cpu_decode(request, &cpu.pixels, &cpu.error);
	assert_same_outcome(request, &cuda, &cpu);
}

void
assert_device_fails(const Htj2kRequest *request, const char *words)
{
	g_auto(Outcome) outcome = { 0 };

	ck_assert(!htj2k_cuda_decode(request, &outcome.pixels, &outcome.error));
	assert_contains(outcome.error->message, words);
	ck_assert(g_error_matches(outcome.error, HTJ2K_ERROR, HTJ2K_ERROR_DEVICE));
}

Counters
counters_now(void)
{
	Counters now;

	for (int i = 0; i < HTJ2K_N_GPU_COUNTERS; i++)
		now.values[i] = htj2k_gpu_counter_get(i);
	return now;
}

int64_t
counted_since(const Counters *before, Htj2kGpuCounter counter)
{
	return htj2k_gpu_counter_get(counter) - before->values[counter];
}

void
assert_all_returned(void)
{
	ck_assert_int_eq(htj2k_gpu_counter_get(HTJ2K_GPU_LENT_BYTES), 0);
	ck_assert_int_eq(htj2k_gpu_counter_get(HTJ2K_GPU_EVENTS_CACHED),
		htj2k_gpu_counter_get(HTJ2K_GPU_EVENTS_CREATED));
}

static int
run_child(void (*body)(void *data), void *data)
{
	int status = -1;

	(void) fflush(NULL);
	pid_t child = fork();

	if (child == 0) {
		(void) signal(SIGALRM, SIG_DFL);
		alarm(CHILD_SECONDS);
		body(data);
		_exit(EXIT_SUCCESS);
	}
	waitpid(child, &status, 0);
	return status;
}

void
assert_child_succeeds(void (*body)(void *data), void *data)
{
	ck_assert_int_eq(run_child(body, data), 0);
}

static void
probe(void *unused)
{
	const char *reason = sample_why_no_cuda();

	if (reason)
		test_skip(reason);
}

void
skip_without_device(void)
{
	int status = run_child(probe, NULL);

	if (status != 0)
		exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
}

size_t
resident_bytes(void)
{
	g_autofree char *text = NULL;

	ck_assert(g_file_get_contents("/proc/self/statm", &text, NULL, NULL));
	return g_ascii_strtoull(strchr(text, ' '), NULL, 10) * sysconf(_SC_PAGESIZE);
}
