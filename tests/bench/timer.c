/* Times contenders on files, in interleaved rounds, and prints a line of JSON for each file.
 *
 *   timer SECONDS NAME:VARIANT:CALLERS:THREADS,... FILE...
 *
 * Each contender first makes a checking run, which is all it does if SECONDS is 0. The exit status
 * is 1 if any failed. BENCH_PAGE chooses a page other than 0.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "loader/codestream/error.h"
#include "loader/counters.h"
#include "tests/bench/contender.h"

#define ROUNDS 3

/* A contender so slow that it has had this many times its share sits out the other rounds. */
#define OVERRUN 4

/* Callers start in lockstep, so each runs at least twice unless once takes this many seconds. */
#define SLOW_RUN 1.0

static const Contender *const contenders[] = {
	&engine_contender,
	&pixels_contender,
	&window_contender,
	&thumbnail_contender,
	&jpeg_contender,
	&resize_contender,
#ifdef HAVE_NVJPEG2K
	&nvjpeg2k_contender,
	&bus_contender,
#endif
#ifdef HAVE_OPENJPH
	&openjph_contender,
#endif
};

typedef struct Entry Entry;

typedef struct {
	Caller caller;
	Entry *entry;
	GThread *thread;
	double start, end;
	int runs;
	GError *error;
} Runner;

struct Entry {
	const char *label;
	GStrv fields;
	const Contender *contender;
	Runner *runners;
	int n_runners;

	pthread_barrier_t barrier;
	double slice; /* How long this round lasts, or 0 for a single run */

	GArray *times; /* Seconds an image: one for each run, or with several callers for each round */
	double first, spent;
	int runs;
	GError *error;
};

gboolean
bench_fail(GError **error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_propagate_error(error, g_error_new_valist(HTJ2K_ERROR, HTJ2K_ERROR_IO, format, arguments));
	va_end(arguments);
	return FALSE;
}

static double
now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double) time.tv_sec + (double) time.tv_nsec * 1e-9;
}

static gboolean
wants_more(const Runner *runner)
{
	const Entry *entry = runner->entry;
	double elapsed = runner->end - runner->start;

	return elapsed < entry->slice ||
		(entry->slice > 0 && entry->n_runners > 1 && runner->runs < 2 && elapsed < SLOW_RUN);
}

static void *
runner_main(void *data)
{
	Runner *runner = data;
	Entry *entry = runner->entry;

	pthread_barrier_wait(&entry->barrier);
	runner->runs = 0;
	runner->start = runner->end = now();
	while (entry->contender->run(&runner->caller, &runner->error)) {
		double time = now() - runner->end;

		runner->end += time;
		runner->runs++;
		if (entry->n_runners == 1)
			g_array_append_val(entry->times, time);
		if (!wants_more(runner))
			break;
	}
	return NULL;
}

/* Returns how long the round took. */
static double
run_round(Entry *entry, double slice)
{
	double start = G_MAXDOUBLE, end = 0;
	int runs = 0;

	entry->slice = slice;
	if (entry->contender->begin_round)
		entry->contender->begin_round(&entry->runners[0].caller, entry->n_runners);

	pthread_barrier_init(&entry->barrier, NULL, entry->n_runners);
	for (int i = 1; i < entry->n_runners; i++)
		entry->runners[i].thread = g_thread_new("caller", runner_main, &entry->runners[i]);
	runner_main(&entry->runners[0]);

	for (Runner *runner = entry->runners; runner < entry->runners + entry->n_runners; runner++) {
		g_clear_pointer(&runner->thread, g_thread_join);
		start = MIN(start, runner->start);
		end = MAX(end, runner->end);
		runs += runner->runs;
		if (!entry->error)
			entry->error = g_steal_pointer(&runner->error);
		g_clear_error(&runner->error);
	}
	pthread_barrier_destroy(&entry->barrier);

	if (entry->n_runners > 1 && runs) {
		double time = (end - start) / runs;

		g_array_append_val(entry->times, time);
	}
	entry->runs += runs;
	return end - start;
}

static void
entry_open(Entry *entry, const char *label, const Subject *subject)
{
	entry->label = label;
	entry->fields = g_strsplit(label, ":", -1);
	entry->times = g_array_new(FALSE, FALSE, sizeof(double));

	gboolean complete = g_strv_length(entry->fields) == 4;
	int callers = complete ? atoi(entry->fields[2]) : 0;
	for (size_t i = 0; callers > 0 && i < G_N_ELEMENTS(contenders); i++)
		if (g_str_equal(entry->fields[0], contenders[i]->name))
			entry->contender = contenders[i];
	if (!entry->contender) {
		bench_fail(&entry->error, "no such contender in this build");
		return;
	}

	entry->runners = g_new0(Runner, callers);
	while (entry->n_runners < callers) {
		Runner *runner = &entry->runners[entry->n_runners++];

		runner->entry = entry;
		runner->caller = (Caller){ .subject = subject,
			.variant = entry->fields[1],
			.threads = MAX(atoi(entry->fields[3]), 1) };
		if (entry->contender->open && !entry->contender->open(&runner->caller, &entry->error))
			return;
	}
}

/* The checking run is also the warm-up, and does not count. */
static void
entry_check(Entry *entry)
{
	entry->runners[0].caller.checking = TRUE;
	entry->first = run_round(entry, 0);
	entry->runners[0].caller.checking = FALSE;
	entry->runs = 0;
	g_array_set_size(entry->times, 0);
}

static void
entry_close(Entry *entry)
{
	for (int i = 0; i < entry->n_runners && entry->contender->close; i++)
		entry->contender->close(&entry->runners[i].caller);
	g_free(entry->runners);
	g_strfreev(entry->fields);
	g_array_unref(entry->times);
	g_clear_error(&entry->error);
}

static void
print_error(const GError *error)
{
	g_autofree char *text = g_str_to_ascii(error->message, "C");

	printf("\"error\": \"%s\"", g_strdelimit(text, "\"\\\n\t", ' '));
}

static void
entry_print(const Entry *entry)
{
	printf("\"%s\": {", entry->label);
	if (entry->error)
		print_error(entry->error);
	else {
		printf("\"first\": %g, \"deviation\": %g, \"runs\": %d, \"times\": [", entry->first,
			entry->runners[0].caller.deviation, entry->runs);
		for (guint i = 0; i < entry->times->len; i++)
			printf("%s%g", i ? ", " : "", g_array_index(entry->times, double, i));
		printf("]");
	}
	printf("}");
}

/* The counters are those of the engines linked in here, before and after the timed rounds. */
static gboolean
time_subject(const Subject *subject, GStrv labels, double seconds)
{
	guint count = g_strv_length(labels);
	g_autofree Entry *entries = g_new0(Entry, count);
	gboolean ok = TRUE;

	for (guint i = 0; i < count; i++) {
		entry_open(&entries[i], labels[i], subject);
		if (!entries[i].error)
			entry_check(&entries[i]);
	}

	g_autofree char *before = htj2k_counters_json();
	for (int round = 0; round < ROUNDS; round++)
		for (Entry *entry = entries; entry < entries + count; entry++)
			if (!entry->error && entry->spent < OVERRUN * seconds)
				entry->spent += run_round(entry, seconds / ROUNDS);
	g_autofree char *after = htj2k_counters_json();

	printf("\"pixels\": %zu, \"samples\": %zu, \"bytes\": %zu, \"before\": %s, \"after\": %s, "
		   "\"contenders\": {",
		subject->width * subject->height, subject_size(subject) / subject->sample_bytes,
		subject->length, before, after);
	for (guint i = 0; i < count; i++) {
		printf("%s", i ? ", " : "");
		entry_print(&entries[i]);
		ok &= !entries[i].error;
		entry_close(&entries[i]);
	}
	printf("}");
	return ok;
}

static gboolean
time_file(const char *path, GStrv labels, double seconds)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *bytes = NULL;
	g_autoptr(Subject) subject = NULL;
	const char *page = g_getenv("BENCH_PAGE");
	gsize length;

	if (g_file_get_contents(path, &bytes, &length, &error))
		subject = subject_new((const uint8_t *) bytes, length, page ? atoi(page) : 0, &error);

	printf("{");
	gboolean ok = subject && time_subject(subject, labels, seconds);
	if (error)
		print_error(error);
	printf("}\n");
	fflush(stdout);
	return ok;
}

int
main(int argc, char **argv)
{
	if (argc < 4) {
		fprintf(stderr, "usage: timer SECONDS NAME:VARIANT:CALLERS:THREADS,... FILE...\n");
		return 2;
	}

	g_auto(GStrv) labels = g_strsplit(argv[2], ",", -1);
	gboolean ok = TRUE;

	for (int i = 3; i < argc; i++)
		ok &= time_file(argv[i], labels, g_ascii_strtod(argv[1], NULL));
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
