#include "tests/host_kernels/trial.h"

#include <stdlib.h>

#include "kernels/cpu/classic.h"
#include "loader/codestream/boxes.h"
#include "loader/codestream/gather.h"
#include "tests/host_kernels/launch.h"
#include "tests/support/harness.h"

#define DIRT 0xA5

Trial *
trial_new(const uint8_t *bytes, size_t length)
{
	Trial *trial = g_new0(Trial, 1);
	g_autoptr(GError) error = NULL;
	uint64_t offset;
	int depth = 0;

	trial->input = (Htj2kInput){ .length = length, .memory = bytes };
	ck_assert(htj2k_boxes_find_codestream(&trial->input, &offset));
	trial->request.codestream = htj2k_codestream_open(&trial->input, offset, length, &error);
	assert_no_error(error);

	const Htj2kImage *image = htj2k_codestream_image(trial->request.codestream);
	for (uint32_t i = 0; i < image->n_components; i++)
		depth = MAX(depth, image->components[i].depth);
	trial->request.view.packing.sample_bytes = depth > 16 ? 4 : depth > 8 ? 2 : 1;
	trial->request.view.salvage = true;
	trial->request.threads = 1;
	trial_set_page(trial, 0);
	return trial;
}

void
trial_free(Trial *trial)
{
	g_clear_pointer(&trial->plan, htj2k_plan_free);
	htj2k_codestream_free(trial->request.codestream);
	g_free(trial);
}

bool
trial_set_page(Trial *trial, int page)
{
	const Htj2kImage *image = htj2k_codestream_image(trial->request.codestream);

	trial->request.view.page = page;
	trial->request.area = htj2k_image_to_page(image, image->bounds, page);
	return !htj2k_rect_is_empty(trial->request.area);
}

bool
trial_plan(Trial *trial)
{
	const Htj2kRequest *request = &trial->request;
	g_autoptr(GError) damage = NULL;
	g_autoptr(GError) error = NULL;

	g_clear_pointer(&trial->plan, htj2k_plan_free);
	trial->plan =
		htj2k_plan_new(request->codestream, &request->view, request->area, &damage, &error);
	assert_no_error(damage);
	return trial->plan != NULL;
}

static void *
device_buffer(GPtrArray *buffers, size_t size)
{
	void *buffer;

	if (posix_memalign(&buffer, HTJ2K_DEVICE_ALIGNMENT, MAX(size, 1)) != 0)
		g_error("out of memory");
	g_ptr_array_add(buffers, buffer);
	return memset(buffer, DIRT, size);
}

static void
note_status(Trial *trial, uint32_t block, unsigned status)
{
	if (status != HTJ2K_STATUS_OK &&
		(trial->verdict.status == HTJ2K_STATUS_OK || block < trial->verdict.block))
		trial->verdict = (Htj2kVerdict){ status, block };
}

static size_t
pixels_size(const Htj2kPlan *plan)
{
	return (size_t) htj2k_rect_area(plan->area) * htj2k_plan_pixel_bytes(plan);
}

/* Puts the blocks' bytes first, and after them the classic blocks, decoded. */
static uint8_t *
stage_data(Trial *trial, uint32_t *offsets, GPtrArray *buffers)
{
	const Htj2kPlan *plan = trial->plan;
	Htj2kGather gather = { 0 };
	size_t classic_samples = 0, offset;

	for (uint32_t i = 0; i < plan->n_blocks; i++)
		if (plan->blocks[i].coder != HTJ2K_CODER_NONE) {
			if (!htj2k_gather_add(&gather, plan, &plan->blocks[i], &offset, NULL))
				ck_abort_msg("cannot gather a block");
			offsets[i] = (uint32_t) offset;
			if (plan->blocks[i].coder == HTJ2K_CODER_CLASSIC)
				classic_samples += (size_t) plan->blocks[i].width * plan->blocks[i].height;
		}

	offset = classic_samples ? (gather.size + 7) & ~(size_t) 7 : gather.size;
	uint8_t *data = device_buffer(buffers, offset + classic_samples * sizeof(int64_t));
	ck_assert(htj2k_gather_read(&gather, &trial->input, data, 0, gather.size, NULL));
	htj2k_gather_clear(&gather);

	for (uint32_t i = 0; i < plan->n_blocks; i++)
		if (plan->blocks[i].coder == HTJ2K_CODER_CLASSIC) {
			const Htj2kBlock *block = &plan->blocks[i];

			note_status(trial, i,
				htj2k_classic_decode(plan, block, data + offsets[i], (int64_t *) (data + offset)));
			offsets[i] = (uint32_t) offset;
			offset += sizeof(int64_t) * block->width * block->height;
		}
	return data;
}

static Htj2kWork
stage_work(Trial *trial, GPtrArray *buffers)
{
	const Htj2kPlan *plan = trial->plan;
	uint32_t *offsets = device_buffer(buffers, plan->n_blocks * sizeof(uint32_t));

	trial->verdict = (Htj2kVerdict){ HTJ2K_STATUS_OK, 0 };
	trial->has_head = false;
	return (Htj2kWork){
		.plan = plan,
		.block_offsets = offsets,
		.data = (uintptr_t) stage_data(trial, offsets, buffers),
		.scratch = (uintptr_t) device_buffer(buffers, htj2k_batch_scratch_bytes(plan)),
		.pixels = (uintptr_t) device_buffer(buffers, pixels_size(plan)),
	};
}

static void
compare_pixels(const Htj2kWork *work, const Htj2kPixels *expected, size_t size, const char *what)
{
	const uint8_t *pixels = (const uint8_t *) (uintptr_t) work->pixels;
	size_t width = (size_t) htj2k_rect_width(work->plan->area);
	size_t pixel_bytes = htj2k_plan_pixel_bytes(work->plan), at = 0;

	if (memcmp(pixels, expected->data, size) == 0)
		return;
	while (pixels[at] == expected->data[at])
		at++;
	ck_abort_msg("%s: byte %zu of pixel (%zu, %zu) is %d, not %d", what, at % pixel_bytes,
		at / pixel_bytes % width, at / pixel_bytes / width, pixels[at], expected->data[at]);
}

static void
compare_verdict(const Trial *trial, const Htj2kPixels *expected, const char *what)
{
	g_autoptr(GError) damage = NULL;

	ck_assert(htj2k_plan_judge(trial->plan, &trial->request.view, trial->verdict, &damage, NULL));

	const char *found = damage ? damage->message : "no damage";
	const char *wanted = expected->damage ? expected->damage->message : "no damage";
	ck_assert_msg(g_str_equal(found, wanted), "%s: \"%s\", not \"%s\"", what, found, wanted);
}

static void
run_launches(const Htj2kBatch *batch, Trial *first, const Htj2kWork *work,
	const Htj2kPixels *expected, const char *what)
{
	for (uint32_t i = 0; i < batch->n_launches; i++) {
		const Htj2kLaunch *launch = &batch->launches[i];

		ck_assert_uint_le(launch->shared_bytes, 48 << 10);
		host_kernel_launch(htj2k_kernel_names[launch->kernel], launch->grid, launch->threads,
			launch->shared_bytes, launch->argument);
		if (launch->pixel_bytes_done) {
			compare_pixels(work, expected, launch->pixel_bytes_done, what);
			first->has_head = true;
		}
	}
}

void
trials_run(Trial *const *trials, size_t n_trials, const char *what)
{
	g_autoptr(GPtrArray) buffers = g_ptr_array_new_with_free_func(free);
	g_autofree Htj2kWork *works = g_new(Htj2kWork, n_trials);
	g_autofree Htj2kPixels *expected = g_new0(Htj2kPixels, n_trials);
	void *constants = device_buffer(buffers, htj2k_batch_constant_bytes());
	size_t table_bytes = 0;
	Htj2kBatch batch;

	htj2k_batch_write_constants(constants);
	for (size_t i = 0; i < n_trials; i++) {
		g_autoptr(GError) error = NULL;

		htj2k_cpu_decode(&trials[i]->request, &expected[i], &error);
		assert_no_error(error);
		works[i] = stage_work(trials[i], buffers);
		table_bytes += htj2k_batch_table_bytes(trials[i]->plan);
	}

	uint8_t *tables = device_buffer(buffers, table_bytes);
	ck_assert(htj2k_batch_build(
		&batch, works, n_trials, tables, (uintptr_t) tables, (uintptr_t) constants));
	ck_assert_uint_le(batch.table_bytes, table_bytes);
	run_launches(&batch, trials[0], works, expected, what);

	for (uint32_t i = 0; i < batch.n_statuses; i++)
		note_status(
			trials[batch.owners[i].work], batch.owners[i].block, tables[batch.arena_offset + i]);
	for (size_t i = 0; i < n_trials; i++) {
		compare_verdict(trials[i], &expected[i], what);
		compare_pixels(&works[i], &expected[i], pixels_size(works[i].plan), what);
		htj2k_pixels_clear(&expected[i]);
	}
	htj2k_batch_clear(&batch);
}
