/* A JPEG 2000 codestream: its main header, and plans for windows of it. Opening reads the main
 * header alone; tile-parts and packets are indexed as plans need them.
 */
#pragma once

#include "kernels/plan.h"
#include "loader/codestream/input.h"

typedef struct {
	uint8_t depth; /* 1 to 32 */
	bool is_signed;
	uint8_t dx, dy; /* Subsampling */
	bool complemented; /* NLT type 3 applies; engines leave that to their caller */
} Htj2kComponent;

typedef struct {
	Htj2kRect bounds; /* On the reference grid */
	int64_t tile_x0, tile_y0, tile_width, tile_height;
	uint32_t tiles_across, tiles_down;

	uint32_t n_components;
	Htj2kComponent *components;
	int finest_dx, finest_dy; /* Greatest common divisors of the subsampling factors */

	int levels; /* The fewest decomposition levels of any component */
	int block_width, block_height; /* Nominal, of the first component */
	bool is_ht;
} Htj2kImage;

/* What one load decodes, and how it stores it. */
typedef struct {
	int page; /* Resolution levels to discard, at most the image's `levels` */
	Htj2kPacking packing;
	bool salvage;
} Htj2kView;

/* Any thread may use it at any time. */
typedef struct Htj2kCodestream Htj2kCodestream;

/* Whether the codestream at `offset` is HT by its main header. It may still be refused. */
gboolean htj2k_codestream_is_ht(Htj2kInput *input, uint64_t offset);

/* Opens the codestream from `offset` up to `end`. The input must outlive it. */
Htj2kCodestream *htj2k_codestream_open(
	Htj2kInput *input, uint64_t offset, uint64_t end, GError **error);
void htj2k_codestream_free(Htj2kCodestream *codestream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Htj2kCodestream, htj2k_codestream_free)

const Htj2kImage *htj2k_codestream_image(const Htj2kCodestream *codestream);
Htj2kInput *htj2k_codestream_input(const Htj2kCodestream *codestream);

/* Where it lies in the input. */
void htj2k_codestream_extent(const Htj2kCodestream *codestream, uint64_t *offset, uint64_t *end);

/* For when it goes idle: forgets the packets read so far, unless they are few. */
void htj2k_codestream_trim(Htj2kCodestream *codestream);

/* A tile's part of the reference grid. */
Htj2kRect htj2k_image_tile_bounds(const Htj2kImage *image, uint32_t tile);

/* The columns and rows of the tiles that hold some samples of a page, subsampled by dx and dy. */
Htj2kRect htj2k_image_tiles_holding(
	const Htj2kImage *image, Htj2kRect samples, int dx, int dy, int page);

/* Those that hold a sample shown in some pixels of a page, or the first tile if none does. */
Htj2kRect htj2k_image_tiles_shown(const Htj2kImage *image, Htj2kRect pixels, int page);

/* An area of the reference grid, on a component's own grid at `page`. */
Htj2kRect htj2k_component_area(const Htj2kComponent *component, Htj2kRect area, int page);

/* An area of the reference grid in page coordinates, those of the finest component at `page`. */
Htj2kRect htj2k_image_to_page(const Htj2kImage *image, Htj2kRect area, int page);

/* Plans a non-empty `area` of the page. Damage to packets that it needs is an error; with
 * `salvage` the blocks affected are empty instead, and `*damage`, if still NULL, says why.
 */
Htj2kPlan *htj2k_plan_new_on_threads(Htj2kCodestream *codestream, const Htj2kView *view,
	Htj2kRect area, int threads, GError **damage, GError **error);

static inline Htj2kPlan *
htj2k_plan_new(Htj2kCodestream *codestream, const Htj2kView *view, Htj2kRect area, GError **damage,
	GError **error)
{
	return htj2k_plan_new_on_threads(codestream, view, area, 1, damage, error);
}

void htj2k_plan_free(Htj2kPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Htj2kPlan, htj2k_plan_free)

/* Turns a bad status into a message that names the block and the cause. That is an error, or with
 * `salvage` goes to `*damage` if that is still NULL. Returns whether decoding may go on.
 */
gboolean htj2k_plan_judge(const Htj2kPlan *plan, const Htj2kView *view, Htj2kVerdict verdict,
	GError **damage, GError **error);
