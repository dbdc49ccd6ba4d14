/* The jobs and launches of block decoding. Blocks stay in plan order, in which neighbours are
 * alike, so the threads of a warp finish together without any sorting.
 */
#include "cuda_runtime/batch_builder.h"

/* The 32-bit MagSgn kernel holds half steps and a sign up to this K. */
#define NARROW_MAX_PLANES 30

/* A warp is as slow as its slowest block, so blocks are spread over about as many warps as a large
 * device runs at once without their competing. The minimum leaves room for other groups.
 */
#define SERIAL_WARPS 512
#define MIN_BLOCKS_PER_WARP 4

uint64_t
htj2k_block_workspace_bytes(const Htj2kPlan *plan)
{
	uint64_t units = 0;

	for (uint32_t i = 0; i < plan->n_bands; i++) {
		const Htj2kBand *band = &plan->bands[i];
		int64_t width = htj2k_min(1 << band->block_width_log2, htj2k_rect_width(band->cover));
		int64_t height = htj2k_min(1 << band->block_height_log2, htj2k_rect_height(band->cover));

		units += (uint64_t) band->columns * band->rows *
			(htj2k_workspace_units((uint32_t) width, (uint32_t) height, true, 0) + 1);
	}
	return units * HTJ2K_WORKSPACE_UNIT + 2 * plan->coded_bytes;
}

static void
write_block_job(
	Htj2kBlockJob *job, const Htj2kBlock *block, uint32_t band, uint32_t data, uint32_t workspace)
{
	*job = (Htj2kBlockJob){
		.band = band,
		.data = data,
		.workspace = workspace,
		.x = block->x,
		.y = block->y,
		.width = block->width,
		.height = block->height,
		.cleanup_length = block->cleanup_length,
		.refinement_length = (uint16_t) (block->length - block->cleanup_length),
		.coder = block->coder,
		.passes = block->passes,
		.skipped = block->skipped,
	};
}

void
htj2k_block_jobs_add_band(Htj2kBlockJobs *jobs, const Htj2kWork *works, uint32_t work,
	const Htj2kBand *band, Htj2kPlane plane, Htj2kStorage storage, Htj2kSpace *scratch)
{
	const Htj2kBlock *blocks = works[work].plan->blocks;
	const uint32_t *offsets = works[work].block_offsets;
	uint32_t end = band->first_block + band->columns * band->rows;
	uint32_t index = jobs->n_bands++, n_ht = jobs->n_ht_blocks, units = 0;
	uint32_t widest = jobs->argument.widest;

	for (uint32_t i = band->first_block; i < end; i++) {
		const Htj2kBlock *block = &blocks[i];

		if (block->coder != HTJ2K_CODER_HT) {
			write_block_job(&jobs->blocks[--jobs->first_other_block], block, index,
				block->coder == HTJ2K_CODER_NONE ? 0 : offsets[i], 0);
			continue;
		}
		write_block_job(&jobs->blocks[n_ht], block, index, offsets[i], units);
		jobs->owners[n_ht++] = (Htj2kStatusOwner){ work, i };
		units +=
			htj2k_workspace_units(block->width, block->height, block->passes > 1, block->length);
		widest = MAX(widest, block->width);
		if (block->passes > 1)
			jobs->any_refined = true;
	}

	jobs->n_ht_blocks = n_ht;
	jobs->argument.widest = widest;
	jobs->most_planes = MAX(jobs->most_planes, band->planes);
	jobs->bands[index] = (Htj2kBandJob){
		.plane = plane,
		.data = works[work].data,
		.workspace = htj2k_space_take(scratch, (uint64_t) units * HTJ2K_WORKSPACE_UNIT),
		.storage = (uint8_t) storage,
		.planes = band->planes,
		.roi_shift = band->roi_shift,
		.causal = band->style & HTJ2K_STYLE_CAUSAL,
	};
	/* The kind may be wide for the sake of a band that this page leaves out. */
	if (storage == HTJ2K_STORE_INT64)
		jobs->most_planes = HTJ2K_MAX_PLANES;
}

/* The launches that only HT blocks need. */
static void
launch_streams(const Htj2kBlockJobs *jobs, Htj2kBatch *batch)
{
	Htj2kBlockLaunch argument = jobs->argument;
	uint32_t share = htj2k_count_units(jobs->n_ht_blocks, SERIAL_WARPS);

	argument.n_blocks = jobs->n_ht_blocks;
	argument.blocks_per_warp = CLAMP(share, MIN_BLOCKS_PER_WARP, HTJ2K_LANES);

	uint32_t warps = htj2k_count_units(argument.n_blocks, argument.blocks_per_warp);
	Htj2kLaunch *launch = htj2k_batch_add_launch(batch, HTJ2K_KERNEL_unstuff, HTJ2K_STAGE_VLC,
		argument.n_blocks, &argument, sizeof argument);
	launch->grid[1] = HTJ2K_ROW_REFINEMENT + jobs->any_refined;
	launch->shared_bytes = sizeof(Htj2kMelTable);

	launch = htj2k_batch_add_launch(
		batch, HTJ2K_KERNEL_vlc, HTJ2K_STAGE_VLC, warps, &argument, sizeof argument);
	launch->shared_bytes = htj2k_vlc_shared_bytes(argument.widest);

	if (jobs->any_refined) {
		launch = htj2k_batch_add_launch(batch, HTJ2K_KERNEL_refinement, HTJ2K_STAGE_REFINEMENT,
			warps, &argument, sizeof argument);
		launch->shared_bytes = sizeof(Htj2kRefinementShared);
	}
}

void
htj2k_block_jobs_launch(const Htj2kBlockJobs *jobs, Htj2kBatch *batch)
{
	const Htj2kBlockLaunch *argument = &jobs->argument;
	Htj2kKernel kernel =
		jobs->most_planes > NARROW_MAX_PLANES ? HTJ2K_KERNEL_magsgn_64 : HTJ2K_KERNEL_magsgn_32;

	if (argument->n_blocks == 0)
		return;
	if (jobs->n_ht_blocks)
		launch_streams(jobs, batch);

	Htj2kLaunch *launch = htj2k_batch_add_launch(
		batch, kernel, HTJ2K_STAGE_MAGSGN, argument->n_blocks, argument, sizeof *argument);
	launch->shared_bytes = HTJ2K_CTA_WARPS * 2 * htj2k_exponent_row_bytes(argument->widest);
	launch->n_statuses = jobs->n_ht_blocks;
}
