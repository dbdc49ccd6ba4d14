/* Turns the plans of one group into the tables that the kernels read and the launches that run
 * them. It makes no driver call and touches no device memory.
 */
#pragma once

#include <glib.h>

#include "kernels/plan.h"

/* Device addresses given to a batch are multiples of this. */
#define HTJ2K_DEVICE_ALIGNMENT 256

/* Kernels may load, but never use, this many bytes past the end of a work's data. */
#define HTJ2K_DATA_PADDING 256

/* One plan, and the device memory set aside for it. None of it needs clearing first. */
typedef struct {
	const Htj2kPlan *plan;

	/* For each coded block of the plan, where its bytes begin in `data`. A classic block has been
	 * decoded already: its data is what htj2k_classic_decode() wrote, aligned to 8 bytes.
	 */
	const uint32_t *block_offsets;
	uint64_t data;

	uint64_t scratch; /* htj2k_batch_scratch_bytes() long */
	uint64_t pixels; /* The plan's area, with no gap between rows */
} Htj2kWork;

typedef enum {
	HTJ2K_STAGE_VLC,
	HTJ2K_STAGE_MAGSGN,
	HTJ2K_STAGE_REFINEMENT,
	HTJ2K_STAGE_WAVELET,
	HTJ2K_N_KERNEL_STAGES,
} Htj2kKernelStage;

/* Launches run in order on one stream. Every kernel takes one structure by value. */
typedef struct {
	int kernel; /* Index in htj2k_kernel_names */
	Htj2kKernelStage stage;
	uint32_t grid[3], threads[3];
	uint32_t shared_bytes; /* At most 48 KiB */
	uint64_t argument[16];

	/* The span of the arena that this launch writes. May be empty. */
	uint32_t first_status, n_statuses;

	/* If not 0, this many leading bytes of the first work's pixels are final after this launch, so
	 * their download can overlap the launches that follow.
	 */
	size_t pixel_bytes_done;
} Htj2kLaunch;

/* Whose block a status in the arena is about. */
typedef struct {
	uint32_t work, block;
} Htj2kStatusOwner;

typedef struct {
	Htj2kLaunch *launches;
	uint32_t n_launches;

	/* The arena is one Htj2kStatus byte for each HT block, at this offset in the tables, where it
	 * is written as HTJ2K_STATUS_UNWRITTEN. Its order is the launches', not the plans'.
	 */
	size_t arena_offset;
	Htj2kStatusOwner *owners;
	uint32_t n_statuses;

	size_t table_bytes; /* How much of the tables must be uploaded */
} Htj2kBatch;

/* The kernels' entry points, ending with NULL. */
extern const char *const htj2k_kernel_names[];

/* Look-up tables that are the same for every image; upload them once for each device. */
size_t htj2k_batch_constant_bytes(void);
void htj2k_batch_write_constants(void *constants);

size_t htj2k_batch_scratch_bytes(const Htj2kPlan *plan);

/* A bound on what one plan adds to the tables of any batch. */
size_t htj2k_batch_table_bytes(const Htj2kPlan *plan);

/* Fills `batch`, and writes to `tables` what must be at `device_tables` before the first launch.
 * Returns FALSE if host memory runs out. Clear the batch either way.
 */
gboolean htj2k_batch_build(Htj2kBatch *batch, const Htj2kWork *works, size_t n_works, void *tables,
	uint64_t device_tables, uint64_t device_constants);

void htj2k_batch_clear(Htj2kBatch *batch);
