/* The CPU engine's work on one window.
 *
 * The output is cut into cells, which threads share out. A cell synthesises every level from its
 * own support, so cells wait for nothing but coefficients. Those lie in patches:
 * rectangles of whole blocks of one subband. The first thread to need a patch decodes it, and the
 * last to use it recycles it.
 */
#pragma once

#include <pthread.h>

#include "kernels/cpu/kernels.h"
#include "loader/codestream/gather.h"
#include "loader/engine.h"
#include "loader/fallback/cpu_arena.h"

#define HTJ2K_MOST_LEVELS 32

typedef enum {
	HTJ2K_PATCH_UNCLAIMED,
	HTJ2K_PATCH_CLAIMED,
	HTJ2K_PATCH_READY,
} Htj2kPatchState;

typedef struct {
	atomic_int state;
	atomic_uint uses; /* Cells that have finished with it */

	/* In a band's first row and first column of patches: how many columns and rows of cells use
	 * that column or row of patches.
	 */
	uint32_t cell_columns, cell_rows;

	uint32_t unfinished; /* What its claimer still has to decode */
	uint32_t stride, size; /* In bytes */
	uint8_t *coefficients; /* NULL if all are zero */
	Htj2kArena *arena;
} Htj2kPatch;

/* A band's patches: the cells of a grid anchored at 0, cut to the band's cover. */
typedef struct {
	Htj2kPatch *patches; /* NULL, with the rest unset, if no block has data */
	int64_t first_column, first_row;
	uint32_t columns, rows;
	uint8_t width_log2, height_log2;

	/* No window on any side needs what lies in `interior`, and no next one what is `unshared`. Both
	 * are the cover if there is no carry.
	 */
	Htj2kRect interior, unshared;
} Htj2kPatchGrid;

typedef struct {
	const Htj2kRequest *request;
	const Htj2kPlan *plan;
	const Htj2kCpuKernels *kernels;
	uint8_t *pixels; /* The top left of the plan's area */
	size_t stride;

	Htj2kPatchGrid *grids; /* One for each band */
	Htj2kPatch *patches;

	pthread_mutex_t lock;
	pthread_cond_t patch_ready;
	atomic_int sleepers;
	atomic_bool failed;
	GError *error;
	Htj2kVerdict verdict;
} Htj2kWindow;

/* What one tile-component needs for part of the output. */
typedef struct {
	const Htj2kTileComponent *component;
	Htj2kRect areas[HTJ2K_MOST_LEVELS + 1]; /* To synthesise, at each resolution */
	Htj2kRect supports[HTJ2K_MOST_LEVELS + 1]; /* At resolution 0 the same as the area */
} Htj2kNeeds;

/* Memory from the pool that grows on demand, losing its contents. */
typedef struct {
	uint8_t *bytes;
	size_t size;
} Htj2kScratch;

/* What belongs to one thread. */
typedef struct {
	_Alignas(64) Htj2kWindow *window;
	Htj2kArena arena;
	Htj2kScratch block_scratch, coded_bytes, row_scratch, cell_scratch;
	size_t float_bytes; /* How much of `row_scratch` holds nothing but floats */
	Htj2kGather gather;

	/* Blocks that wait to be decoded together. */
	Htj2kBlockJob jobs[HTJ2K_BATCH_BLOCKS];
	Htj2kPatch *job_patches[HTJ2K_BATCH_BLOCKS];
	int n_jobs;
	uint64_t blocks_decoded;
} Htj2kWorker;

/* cpu_window.c */

/* Stops the decode. Takes the error, and keeps the first. */
void htj2k_window_fail(Htj2kWindow *window, GError *error);
void htj2k_window_report_block(Htj2kWindow *window, const Htj2kBlock *block, Htj2kStatus status);

/* Returns NULL after failing the window. */
uint8_t *htj2k_scratch_reserve(Htj2kWindow *window, Htj2kScratch *scratch, size_t size);

void htj2k_needs_of_samples(Htj2kNeeds *needs, const Htj2kPlan *plan,
	const Htj2kTileComponent *component, Htj2kRect samples);

/* For those of `pixels` that the component supplies. */
void htj2k_needs_of_pixels(Htj2kNeeds *needs, const Htj2kPlan *plan,
	const Htj2kTileComponent *component, Htj2kRect pixels);

static inline int
htj2k_needs_n_bands(const Htj2kNeeds *needs)
{
	return 1 + 3 * needs->component->levels;
}

/* What is needed of one of the component's bands, counted from its LL. */
static inline Htj2kRect
htj2k_needs_band(const Htj2kNeeds *needs, int band)
{
	return band == 0 ? needs->areas[0]
					 : htj2k_rect_subband(needs->supports[(band + 2) / 3], 1 + (band + 2) % 3);
}

/* cpu_schedule.c */

/* Decodes a plan, and judges its blocks' statuses as htj2k_plan_judge() does. */
gboolean htj2k_schedule_run(const Htj2kRequest *request, const Htj2kPlan *plan, uint8_t *pixels,
	size_t stride, GError **damage, GError **error);

/* cpu_patches.c */

gboolean htj2k_patches_lay_out(Htj2kWindow *window, GError **error);

/* Records the needs of a whole column, or else a whole row, of a tile's cells. A tile of one cell
 * need not be announced.
 */
void htj2k_patches_expect(Htj2kWindow *window, const Htj2kNeeds *needs, bool is_column);

/* Claims the patches of some components of a cell, except those that other threads have. They are
 * decoded by the next flush of blocks.
 */
void htj2k_patches_claim(Htj2kWorker *worker, const Htj2kNeeds *needs, int n_components);

/* Whether those are ready too. With `wait` they will be; a thread has no claims left by then, so
 * waits cannot form a cycle.
 */
bool htj2k_patches_ready(Htj2kWindow *window, const Htj2kNeeds *needs, int n_components, bool wait);

void htj2k_patches_release(Htj2kWindow *window, const Htj2kNeeds *needs);

/* Counts off one unfinished part of a patch, and publishes it after the last. */
void htj2k_patch_progress(Htj2kWindow *window, Htj2kPatch *patch);

/* The most spans that `width` columns of a band can have. */
size_t htj2k_patches_most_spans(size_t width);

/* Describes the top of `area` of a band, as far down as one row of ready patches goes, and cuts
 * `area` there. Returns how many spans that took: columns of zeros have none, and are gaps.
 */
size_t htj2k_patches_spans(
	const Htj2kWindow *window, uint32_t band, Htj2kRect *area, Htj2kSpan *spans, bool *has_gaps);

/* cpu_blocks.c */

/* Fills a block's part of a patch, now or by the next flush. */
void htj2k_blocks_add(Htj2kWorker *worker, Htj2kBlockJob job, Htj2kPatch *patch);
void htj2k_blocks_flush(Htj2kWorker *worker);

/* cpu_cell.c */

/* These two are for the patches of the components that a cell does first. */
void htj2k_cell_claim(Htj2kWorker *worker, uint32_t tile, Htj2kRect cell);
bool htj2k_cell_is_ready(Htj2kWindow *window, uint32_t tile, Htj2kRect cell);

/* The cell has been claimed. It is `alone` if no other thread works on its tile. */
void htj2k_cell_decode(Htj2kWorker *worker, uint32_t tile, Htj2kRect cell, bool alone);
