/* The cpu and cuda engines come to the same verdict, message and pixels on damaged files.
 * HTJ2K_SEEDS says how many files, and HTJ2K_FIRST_SEED where they start.
 */
#include "tests/conformance/sample.h"
#include "tests/support/harness.h"

/* Encoding costs more than decoding, so each stream is damaged in several ways. */
#define FILES_A_STREAM 8

/* A damaged header can describe any size. */
#define MAX_SIDE 256
#define MAX_COMPONENTS 300

typedef enum {
	REFUSED, /* No engine saw it */
	DECODED,
	FAILED,
	SALVAGED,
	N_OUTCOMES,
} Outcome;

static guint first_seed, end_seed;
static int outcomes[N_OUTCOMES];
static GAsyncQueue *disagreements;

/* Overwrites bytes anywhere, wipes a run, or cuts the file short. */
static void
damage(GRand *random, uint8_t *data, size_t *length)
{
	for (int n = g_rand_int_range(random, 1, 5); n > 0; n--) {
		size_t at = g_rand_int_range(random, 0, (int) *length);
		size_t run = g_rand_int_range(random, 1, 40);
		int kind = g_rand_int_range(random, 0, 16);

		if (kind == 0)
			*length = at + 1;
		else if (kind <= 3)
			memset(data + at, kind == 1 ? 0 : 0xFF, MIN(run, *length - at));
		else if (kind <= 9)
			data[at] ^= 1 << run % 8;
		else
			data[at] = g_rand_int(random);
	}
}

typedef struct {
	Htj2kPixels pixels;
	GError *error;
	char *words;
} Result;

static void
result_clear(Result *result)
{
	htj2k_pixels_clear(&result->pixels);
	g_clear_error(&result->error);
	g_free(result->words);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Result, result_clear)

/* Each engine opens the file afresh, so that neither sees what the other has indexed. */
static Result
run(Htj2kDecode *engine, const uint8_t *data, size_t length, Htj2kRequest request)
{
	g_autoptr(Sample) sample = sample_open(data, length, length % 2, NULL);
	Result result = { 0 };

	request.codestream = sample->codestream;
	if (engine(&request, &result.pixels, &result.error))
		result.words = g_strdup_printf(
			"pixels (%s)", result.pixels.damage ? result.pixels.damage->message : "no damage");
	else
		result.words = g_strdup_printf("error %d (%s)", result.error->code, result.error->message);
	return result;
}

static Outcome
compare_engines(guint seed, const uint8_t *data, size_t length, const Htj2kRequest *request)
{
	g_auto(Result) cpu = run(htj2k_cpu_decode, data, length, *request);
	g_auto(Result) cuda = run(htj2k_cuda_decode, data, length, *request);

	if (!g_str_equal(cpu.words, cuda.words) ||
		(!cpu.error && memcmp(cpu.pixels.data, cuda.pixels.data, sample_bytes(request)) != 0))
		g_async_queue_push(disagreements,
			g_strdup_printf("seed %u, salvage %d: cpu gives %s, and cuda other %s", seed,
				request->view.salvage, cpu.words, cuda.words));
	return cpu.error ? FAILED : cpu.pixels.damage ? SALVAGED : DECODED;
}

static void
try_file(guint seed, const Encoded *encoded)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autofree uint8_t *data = g_memdup2(encoded->data, encoded->length);
	size_t length = encoded->length;

	damage(random, data, &length);

	g_autoptr(Sample) sample = sample_open(data, length, true, NULL);
	Htj2kRequest request = { 0 };
	if (sample && sample->image->n_components <= MAX_COMPONENTS)
		request = sample_request(sample, seed % 4 == 0 && sample->image->levels > 0);
	if (htj2k_rect_is_empty(request.area)) {
		g_atomic_int_inc(&outcomes[REFUSED]);
		return;
	}

	request.area.x1 = MIN(request.area.x1, request.area.x0 + MAX_SIDE);
	request.area.y1 = MIN(request.area.y1, request.area.y0 + MAX_SIDE);
	if (seed % 5 == 0)
		request.area = sample_random_window(random, request.area, MAX_SIDE);
	for (int salvage = 0; salvage < 2; salvage++) {
		request.view.salvage = salvage;

		Outcome outcome = compare_engines(seed, data, length, &request);
		if (salvage == (outcome == SALVAGED))
			g_atomic_int_inc(&outcomes[outcome]);
	}
}

static void
try_stream(void *number, void *unused)
{
	guint stream = GPOINTER_TO_UINT(number) - 1;
	EncoderOptions options = encoder_random_options(stream, true);
	g_autoptr(Encoded) encoded = encoder_encode(&options);

	for (guint seed = MAX(stream * FILES_A_STREAM, first_seed);
		 seed < MIN((stream + 1) * FILES_A_STREAM, end_seed); seed++)
		try_file(seed, encoded);
}

START_TEST(engines_agree_on_damaged_files)
{
	GThreadPool *pool =
		g_thread_pool_new(try_stream, NULL, (int) g_get_num_processors(), TRUE, NULL);

	disagreements = g_async_queue_new_full(g_free);
	for (guint stream = first_seed / FILES_A_STREAM; stream * FILES_A_STREAM < end_seed; stream++)
		g_thread_pool_push(pool, GUINT_TO_POINTER(stream + 1), NULL);
	g_thread_pool_free(pool, FALSE, TRUE);

	int n_disagreements = g_async_queue_length(disagreements);
	printf("%u files: %d refused on opening, %d decoded, %d failed, %d of those salvaged\n",
		end_seed - first_seed, outcomes[REFUSED], outcomes[DECODED], outcomes[FAILED],
		outcomes[SALVAGED]);
	for (int i = 0; i < MIN(n_disagreements, 20); i++) {
		g_autofree char *disagreement = g_async_queue_pop(disagreements);

		puts(disagreement);
	}
	ck_assert_int_eq(n_disagreements, 0);
	if (end_seed - first_seed >= 50)
		ck_assert_msg(outcomes[DECODED] && outcomes[SALVAGED], "the damage tests too little");
}
END_TEST

Suite *
test_suite(void)
{
	const char *obstacle = sample_why_no_cuda();

	if (obstacle)
		test_skip(obstacle);
	g_setenv("CK_FORK", "no", TRUE);
	first_seed = test_setting("HTJ2K_FIRST_SEED", 0);
	end_seed = first_seed + test_setting("HTJ2K_SEEDS", 10000);

	Suite *suite = suite_create("damaged files");
	tcase_add_test(test_case(suite, "cpu against cuda"), engines_agree_on_damaged_files);
	return suite;
}
