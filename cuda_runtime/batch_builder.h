/* What the parts of htj2k_batch_build() share. */
#pragma once

#include "cuda_runtime/batch.h"
#include "kernels/cuda/jobs.h"

#define HTJ2K_MAX_LEVELS 32

/* Hands out consecutive pieces of device memory. From address 0 it measures instead. */
typedef struct {
	uint64_t next;
} Htj2kSpace;

/* Every piece begins a sector of the device's cache. */
#define HTJ2K_SECTOR 32

static inline uint64_t
htj2k_space_take(Htj2kSpace *space, uint64_t bytes)
{
	uint64_t address = space->next;

	space->next += (bytes + HTJ2K_SECTOR - 1) / HTJ2K_SECTOR * HTJ2K_SECTOR;
	return address;
}

/* The tables of a batch, at both of their addresses. */
typedef struct {
	uint8_t *host;
	uint64_t device;
	Htj2kSpace space;
} Htj2kTables;

static inline void *
htj2k_tables_at(const Htj2kTables *tables, uint64_t address)
{
	return tables->host + (address - tables->device);
}

/* batch_layout.c: the way a tile takes through the kernels, and its planes in scratch. */

typedef struct {
	const Htj2kPlan *plan;
	const Htj2kTileComponent *components;

	/* What does the last level and writes the pixels; HTJ2K_KERNEL_pack does only the latter. */
	Htj2kKernel finisher;

	/* Bit n: the irreversible bands n levels below the last do not all fit 16 bits. */
	uint32_t wide_levels;
} Htj2kRoute;

/* A plane, and the coordinates of its origin. */
typedef struct {
	Htj2kPlane plane;
	int64_t x, y;
	uint32_t sample_bytes;
} Htj2kPlacement;

Htj2kRoute htj2k_route(const Htj2kPlan *plan, uint32_t tile);

static inline const Htj2kResolution *
htj2k_component_resolution(const Htj2kPlan *plan, const Htj2kTileComponent *component, int level)
{
	return &plan->resolutions[component->first_resolution + (uint32_t) level];
}

/* Whether a level goes straight to pixels, and so has no plane. */
static inline bool
htj2k_route_fuses(const Htj2kRoute *route, const Htj2kTileComponent *component, int level)
{
	return level == component->levels && route->finisher != HTJ2K_KERNEL_pack;
}

Htj2kStorage htj2k_route_storage(
	const Htj2kRoute *route, const Htj2kTileComponent *component, int level);

/* Where a tile-component's bands and synthesised levels lie. Level 0 is the LL band. */
typedef struct {
	Htj2kPlacement bands[1 + 3 * HTJ2K_MAX_LEVELS];
	Htj2kPlacement levels[1 + HTJ2K_MAX_LEVELS];
} Htj2kLayout;

void htj2k_layout_component(Htj2kLayout *layout, const Htj2kRoute *route,
	const Htj2kTileComponent *component, Htj2kSpace *scratch);

/* batch_blocks.c: the jobs and launches of block decoding. */

typedef struct {
	Htj2kBlockLaunch argument;
	Htj2kBandJob *bands;
	Htj2kBlockJob *blocks;
	Htj2kStatusOwner *owners;
	uint32_t n_bands, n_ht_blocks, first_other_block;
	uint32_t most_planes;
	bool any_refined;
} Htj2kBlockJobs;

#define HTJ2K_MAX_BLOCK_LAUNCHES 4

/* A bound on the workspaces of a plan's blocks. */
uint64_t htj2k_block_workspace_bytes(const Htj2kPlan *plan);

void htj2k_block_jobs_add_band(Htj2kBlockJobs *jobs, const Htj2kWork *works, uint32_t work,
	const Htj2kBand *band, Htj2kPlane plane, Htj2kStorage storage, Htj2kSpace *scratch);
void htj2k_block_jobs_launch(const Htj2kBlockJobs *jobs, Htj2kBatch *batch);

/* batch_strips.c: the jobs and launches of synthesis and packing. */

/* The jobs of one kernel at one level. */
typedef struct {
	Htj2kStripLaunch argument;
	uint32_t n_expected; /* Jobs */
	uint64_t lines; /* Rows of strips */
} Htj2kStripQueue;

enum {
	HTJ2K_N_KINDS = HTJ2K_KIND_FLOAT + 1,
	HTJ2K_N_LEVEL_QUEUES = HTJ2K_MAX_LEVELS * HTJ2K_N_KINDS,
	HTJ2K_N_FINISHERS = HTJ2K_N_KERNELS - HTJ2K_KERNEL_pixels_int16_1,

	/* The first rows of a large lone work are finished first, to start the download. */
	HTJ2K_N_PARTS = 2,
	HTJ2K_N_QUEUES = HTJ2K_N_LEVEL_QUEUES + HTJ2K_N_PARTS * HTJ2K_N_FINISHERS,
};

typedef struct {
	Htj2kTables *tables;
	Htj2kStripQueue queues[HTJ2K_N_QUEUES]; /* In the order of their launches */
	uint32_t n_launches;

	int64_t head_end; /* The page row at which the second part begins */
	size_t head_bytes;
} Htj2kStripJobs;

/* `jobs` starts zeroed but for `tables`. */
void htj2k_strip_jobs_place(Htj2kStripJobs *jobs, const Htj2kWork *works, size_t n_works);
void htj2k_strip_jobs_add(Htj2kStripJobs *jobs, const Htj2kWork *work, const Htj2kRoute *route,
	uint32_t index, const Htj2kLayout *layout);
void htj2k_strip_jobs_launch(const Htj2kStripJobs *jobs, Htj2kBatch *batch);

/* Appends a launch of at least `warps` warps. */
static inline Htj2kLaunch *
htj2k_batch_add_launch(Htj2kBatch *batch, Htj2kKernel kernel, Htj2kKernelStage stage,
	uint32_t warps, const void *argument, size_t argument_bytes)
{
	Htj2kLaunch *launch = &batch->launches[batch->n_launches++];

	*launch = (Htj2kLaunch){
		.kernel = (int) kernel,
		.stage = stage,
		.grid = { htj2k_count_units(warps, HTJ2K_CTA_WARPS), 1, 1 },
		.threads = { HTJ2K_CTA_THREADS, 1, 1 },
	};
	memcpy(launch->argument, argument, argument_bytes);
	return launch;
}
