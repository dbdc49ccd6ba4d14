#include "cuda_runtime/batch_builder.h"

#include "kernels/status.h"

#define KERNEL_NAME(name, Argument) "htj2k_" #name,
const char *const htj2k_kernel_names[] = { HTJ2K_KERNELS(KERNEL_NAME) NULL };

size_t
htj2k_batch_scratch_bytes(const Htj2kPlan *plan)
{
	Htj2kSpace scratch = { 0 };
	Htj2kLayout layout;

	for (uint32_t tile = 0; tile < plan->n_tiles; tile++) {
		Htj2kRoute route = htj2k_route(plan, tile);

		for (uint32_t i = 0; i < plan->n_components; i++)
			htj2k_layout_component(&layout, &route, &route.components[i], &scratch);
	}
	return scratch.next + htj2k_block_workspace_bytes(plan);
}

size_t
htj2k_batch_table_bytes(const Htj2kPlan *plan)
{
	/* A tile-component has a job for each resolution but its lowest, and two more at most. */
	size_t n_jobs = plan->n_resolutions + (size_t) plan->n_tiles * plan->n_components;
	size_t job_bytes = MAX(sizeof(Htj2kLevelJob), sizeof(Htj2kPackJob)) + sizeof(uint32_t);
	size_t n_tables = 3 + 2 * MIN(n_jobs, HTJ2K_N_QUEUES);

	return plan->n_blocks * (sizeof(Htj2kBlockJob) + 1) + plan->n_bands * sizeof(Htj2kBandJob) +
		n_jobs * job_bytes + n_tables * HTJ2K_SECTOR;
}

static Htj2kBlockJobs
place_block_jobs(Htj2kTables *tables, const Htj2kWork *works, size_t n_works, uint64_t constants)
{
	Htj2kBlockJobs jobs = { .argument.constants = constants };
	Htj2kBlockLaunch *argument = &jobs.argument;
	size_t n_bands = 0;

	for (size_t i = 0; i < n_works; i++) {
		argument->n_blocks += works[i].plan->n_blocks;
		n_bands += works[i].plan->n_bands;
	}
	argument->blocks = htj2k_space_take(&tables->space, argument->n_blocks * sizeof *jobs.blocks);
	argument->bands = htj2k_space_take(&tables->space, n_bands * sizeof *jobs.bands);
	argument->statuses = htj2k_space_take(&tables->space, argument->n_blocks);
	jobs.blocks = htj2k_tables_at(tables, argument->blocks);
	jobs.bands = htj2k_tables_at(tables, argument->bands);
	jobs.first_other_block = argument->n_blocks;
	return jobs;
}

static void
add_work(Htj2kBlockJobs *blocks, Htj2kStripJobs *strips, const Htj2kWork *works, uint32_t work)
{
	const Htj2kPlan *plan = works[work].plan;
	Htj2kSpace scratch = { works[work].scratch };
	Htj2kLayout layout;

	for (uint32_t tile = 0; tile < plan->n_tiles; tile++) {
		Htj2kRoute route = htj2k_route(plan, tile);

		for (uint32_t i = 0; i < plan->n_components; i++) {
			const Htj2kTileComponent *component = &route.components[i];
			const Htj2kBand *bands = &plan->bands[component->first_band];

			htj2k_layout_component(&layout, &route, component, &scratch);
			for (int b = 0; b <= 3 * component->levels; b++)
				htj2k_block_jobs_add_band(blocks, works, work, &bands[b], layout.bands[b].plane,
					htj2k_route_storage(&route, component, bands[b].resolution), &scratch);
			htj2k_strip_jobs_add(strips, &works[work], &route, i, &layout);
		}
	}
}

gboolean
htj2k_batch_build(Htj2kBatch *batch, const Htj2kWork *works, size_t n_works, void *tables,
	uint64_t device_tables, uint64_t device_constants)
{
	Htj2kTables all = { tables, device_tables, { device_tables } };
	Htj2kBlockJobs blocks = place_block_jobs(&all, works, n_works, device_constants);
	Htj2kStripJobs strips = { .tables = &all };

	htj2k_strip_jobs_place(&strips, works, n_works);
	*batch = (Htj2kBatch){
		.launches = g_try_new(Htj2kLaunch, HTJ2K_MAX_BLOCK_LAUNCHES + strips.n_launches),
		.owners = g_try_new(Htj2kStatusOwner, MAX(blocks.argument.n_blocks, 1)),
		.arena_offset = blocks.argument.statuses - device_tables,
		.table_bytes = all.space.next - device_tables,
	};
	if (!batch->launches || !batch->owners)
		return FALSE;

	blocks.owners = batch->owners;
	for (uint32_t work = 0; work < n_works; work++)
		add_work(&blocks, &strips, works, work);

	batch->n_statuses = blocks.n_ht_blocks;
	if (batch->n_statuses)
		memset(all.host + batch->arena_offset, HTJ2K_STATUS_UNWRITTEN, batch->n_statuses);
	htj2k_block_jobs_launch(&blocks, batch);
	htj2k_strip_jobs_launch(&strips, batch);
	return TRUE;
}

void
htj2k_batch_clear(Htj2kBatch *batch)
{
	g_free(batch->launches);
	g_free(batch->owners);
	*batch = (Htj2kBatch){ 0 };
}
