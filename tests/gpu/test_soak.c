/* A long life in a server: mixed loads through libvips from many threads, some of corrupt files and
 * some given up midway. HTJ2K_SOAK_LOADS sets how many.
 */
#include <malloc.h>
#include <stdatomic.h>

#include "tests/gpu/trial.h"
#include "tests/support/module.h"

#define N_FILES 16
#define N_PAGES 2
#define N_THREADS (ON_DEVICE ? 64 : 6)
#define N_LAPS 5
#define KIB 1024L

typedef struct {
	Trial *trial;
	VipsImage *pages[N_PAGES]; /* By the CPU; NULL where that failed */
} Subject;

typedef struct {
	Subject subjects[N_FILES];
	atomic_int loads_left;
	atomic_uint next_seed;
	atomic_int good, corrupt, abandoned;
} Soak;

static VipsImage *
load(const Trial *trial, const char *engine, int page)
{
	g_autofree char *options = g_strdup_printf("engine=%s,page=%d", engine, page);
	VipsImage *image = vips_image_new_from_buffer(trial->data, trial->length, options, NULL);

	if (!image)
		ck_abort_msg("%s", vips_error_buffer());
	return image;
}

static void
prepare_subject(Subject *subject, int index)
{
	int64_t side = (ON_DEVICE ? 64 : 20) + (ON_DEVICE ? 3 * index * index : 2 * index);
	EncoderOptions options = { .width = side + side / 2,
		.height = side,
		.tile_width = index % 5 == 4 ? side / 2 : 0,
		.n_components = index % 3 ? 3 : 1,
		.transform = index % 3 != 0,
		.formats[0].depth = index % 4 == 1 ? 12 : 8,
		.style = { .levels = 2 + index % 3,
			.irreversible = index % 2,
			.coder = index == 2 ? ENCODER_MIXED : ENCODER_HT },
		.blocks.passes = 1 + index % 3,
		.seed = index };

	subject->trial = trial_new(&options);
	if (index % 7 == 6)
		trial_corrupt(subject->trial, 0);
	for (int page = 0; page < N_PAGES; page++) {
		g_autoptr(VipsImage) image = load(subject->trial, "cpu", page);

		subject->pages[page] = vips_image_copy_memory(image);
		ck_assert_int_eq(!subject->pages[page], index % 7 == 6);
	}
}

static bool
has_pixels_of(VipsRegion *region, VipsImage *expected)
{
	for (int y = 0; y < region->valid.height; y++)
		if (memcmp(VIPS_REGION_ADDR(region, 0, y), VIPS_IMAGE_ADDR(expected, 0, y),
				VIPS_IMAGE_SIZEOF_LINE(expected)) != 0)
			return false;
	return true;
}

static void
make_one_load(Soak *soak, GRand *random)
{
	const Subject *subject = &soak->subjects[g_rand_int_range(random, 0, N_FILES)];
	int page = g_rand_int_range(random, 0, N_PAGES);
	VipsImage *expected = subject->pages[page];
	bool abandon = expected && g_rand_int_range(random, 0, 8) == 0;
	g_autoptr(VipsImage) image = load(subject->trial, "cuda", page);
	g_autoptr(VipsRegion) region = vips_region_new(image);
	VipsRect area = { 0, 0, image->Xsize, abandon ? image->Ysize / 3 : image->Ysize };
	bool failed = vips_region_prepare(region, &area) != 0;

	if (failed != !expected || (expected && !has_pixels_of(region, expected)))
		ck_abort_msg("file %d, page %d: not as on the CPU. %s", (int) (subject - soak->subjects),
			page, vips_error_buffer());
	if (failed)
		vips_error_clear();
	++*(failed ? &soak->corrupt : abandon ? &soak->abandoned : &soak->good);
}

static void *
make_loads(void *data)
{
	Soak *soak = data;
	g_autoptr(GRand) random = g_rand_new_with_seed(soak->next_seed++);

	while (soak->loads_left-- > 0)
		make_one_load(soak, random);
	vips_thread_shutdown();
	return NULL;
}

/* In KiB. What malloc keeps for reuse is given back first, and the pools are counted apart. */
typedef struct {
	long heap, resident, pinned, device;
} Footprint;

static Footprint
measure_footprint(void)
{
	malloc_trim(0);

	struct mallinfo2 heap = mallinfo2();
	long pinned = (long) module_counter("pinned_live_bytes") / KIB;

	return (Footprint){ (long) (heap.uordblks + heap.hblkhd) / KIB,
		(long) resident_bytes() / KIB - pinned, pinned,
		(long) module_counter("device_live_bytes") / KIB };
}

static Footprint
run_lap(Soak *soak, int n_loads)
{
	GThread *threads[N_THREADS];

	soak->loads_left = n_loads;
	for (int i = 0; i < N_THREADS; i++)
		threads[i] = g_thread_new("caller", make_loads, soak);
	for (int i = 0; i < N_THREADS; i++)
		g_thread_join(threads[i]);

	Footprint now = measure_footprint();

	printf(
		"%d good, %d corrupt, %d abandoned; KiB: %ld heap, %ld resident, %ld pinned, %ld device\n",
		soak->good, soak->corrupt, soak->abandoned, now.heap, now.resident, now.pinned, now.device);
	(void) fflush(stdout);
	ck_assert_uint_eq(module_counter("lent_bytes"), 0);
	ck_assert_uint_eq(module_counter("events_cached"), module_counter("events_created"));
	ck_assert_uint_le(module_counter("device_peak_bytes") + module_counter("pinned_peak_bytes"),
		module_counter("budget_bytes"));
	return now;
}

START_TEST(results_stay_right_and_memory_flat)
{
	int n_loads = (int) test_setting("HTJ2K_SOAK_LOADS", ON_DEVICE ? 100000 : 150);
	Soak soak = { 0 };

	/* Otherwise glibc raises this by itself, and each thread's arena keeps its high-water mark. */
	mallopt(M_TRIM_THRESHOLD, 128 * KIB);
	for (int i = 0; i < N_FILES; i++)
		prepare_subject(&soak.subjects[i], i);

	Footprint warm = run_lap(&soak, n_loads / N_LAPS);
	for (int lap = 2; lap < N_LAPS; lap++)
		run_lap(&soak, n_loads / N_LAPS);

	Footprint last = run_lap(&soak, n_loads / N_LAPS);

	/* The double's device memory is on the heap, and a sanitizer's quarantine is resident. */
	ck_assert_int_lt(last.heap - warm.heap, 2 * KIB + (ON_DEVICE ? 0 : last.device - warm.device));
	ck_assert_int_lt(last.resident - warm.resident, ON_DEVICE ? 16 * KIB : G_MAXLONG);
	ck_assert(soak.good > 0 && soak.corrupt > 0 && soak.abandoned > 0);

	for (Subject *subject = soak.subjects; subject < soak.subjects + N_FILES; subject++) {
		for (int page = 0; page < N_PAGES; page++)
			g_clear_object(&subject->pages[page]);
		trial_free(subject->trial);
	}
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("soak");

	skip_without_device();
	tcase_add_test(module_test_case(suite, "soak"), results_stay_right_and_memory_flat);
	return suite;
}
