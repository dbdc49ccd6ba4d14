#include <pthread.h>

#include "loader/codestream/planner.h"

struct Htj2kCodestream {
	Htj2kInput *input;
	uint64_t offset, end;
	Htj2kMainHeader header;

	pthread_rwlock_t lock; /* Plans share it; emptying the cache needs it alone */
	Htj2kPeek peek;
	Htj2kTileCache tiles;
};

Htj2kCodestream *
htj2k_codestream_open(Htj2kInput *input, uint64_t offset, uint64_t end, GError **error)
{
	g_autoptr(Htj2kCodestream) codestream = htj2k_allocate(1, sizeof *codestream, error);

	if (!codestream)
		return NULL;
	pthread_rwlock_init(&codestream->lock, NULL);
	pthread_mutex_init(&codestream->tiles.lock, NULL);
	pthread_cond_init(&codestream->tiles.returned, NULL);
	codestream->input = input;
	codestream->offset = offset;
	codestream->end = MIN(end, input->length);
	codestream->peek = (Htj2kPeek){ .input = input, .end = codestream->end };
	codestream->tiles.source = (Htj2kTileSource){
		.header = &codestream->header, .peek = &codestream->peek, .use_pointers = true
	};

	if (!htj2k_main_header_read(&codestream->header, &codestream->peek, offset, error))
		return NULL;
	return g_steal_pointer(&codestream);
}

void
htj2k_codestream_free(Htj2kCodestream *codestream)
{
	if (!codestream)
		return;
	htj2k_tile_cache_clear(&codestream->tiles);
	htj2k_peek_clear(&codestream->peek);
	htj2k_main_header_clear(&codestream->header);
	pthread_cond_destroy(&codestream->tiles.returned);
	pthread_mutex_destroy(&codestream->tiles.lock);
	pthread_rwlock_destroy(&codestream->lock);
	g_free(codestream);
}

const Htj2kImage *
htj2k_codestream_image(const Htj2kCodestream *codestream)
{
	return &codestream->header.image;
}

Htj2kInput *
htj2k_codestream_input(const Htj2kCodestream *codestream)
{
	return codestream->input;
}

void
htj2k_codestream_extent(const Htj2kCodestream *codestream, uint64_t *offset, uint64_t *end)
{
	*offset = codestream->offset;
	*end = codestream->end;
}

void
htj2k_codestream_trim(Htj2kCodestream *codestream)
{
	pthread_rwlock_wrlock(&codestream->lock);
	htj2k_tile_cache_rest(&codestream->tiles);
	htj2k_peek_clear(&codestream->peek);
	pthread_rwlock_unlock(&codestream->lock);
}

static Htj2kPlan *
try_plan(Htj2kCodestream *codestream, const Htj2kView *view, Htj2kRect area, int threads,
	GError **damage, GError **error)
{
	g_autoptr(Htj2kPlan) plan = htj2k_allocate(1, sizeof *plan, error);
	g_auto(Htj2kPeek) peek = { .input = codestream->input, .end = codestream->end };
	Htj2kPlanner planner = { .tiles = &codestream->tiles,
		.number = htj2k_tile_cache_begin_plan(&codestream->tiles),
		.peek = &peek,
		.image = &codestream->header.image,
		.view = view,
		.damage = damage,
		.threads = threads,
		.plan = plan };

	if (!plan)
		return NULL;
	plan->area = area;
	plan->packing = view->packing;
	plan->n_components = planner.image->n_components;

	gboolean ok = htj2k_planner_run(&planner, error);
	htj2k_tile_cache_end_plan(&codestream->tiles, planner.number);
	return ok ? g_steal_pointer(&plan) : NULL;
}

static void
distrust_pointers(Htj2kCodestream *codestream)
{
	pthread_rwlock_wrlock(&codestream->lock);
	if (codestream->tiles.source.use_pointers)
		htj2k_tile_cache_clear(&codestream->tiles);
	codestream->tiles.source.use_pointers = false;
	pthread_rwlock_unlock(&codestream->lock);
}

/* TLM and PLT are only short cuts. If they lead to damage, the codestream gets to speak alone. */
Htj2kPlan *
htj2k_plan_new_on_threads(Htj2kCodestream *codestream, const Htj2kView *view, Htj2kRect area,
	int threads, GError **damage, GError **error)
{
	const Htj2kTileSource *source = &codestream->tiles.source;

	for (;;) {
		Htj2kView attempt = *view;
		GError *cause = NULL;

		pthread_rwlock_rdlock(&codestream->lock);

		bool trusting = source->use_pointers;
		attempt.salvage &= !trusting;

		Htj2kPlan *plan = try_plan(codestream, &attempt, area, threads, damage, &cause);
		pthread_rwlock_unlock(&codestream->lock);
		if (plan)
			return plan;
		if (!trusting || cause->code != HTJ2K_ERROR_DAMAGED ||
			!(view->salvage || source->met_plt || codestream->header.tlm.count > 0)) {
			g_propagate_error(error, cause);
			return NULL;
		}
		g_error_free(cause);
		distrust_pointers(codestream);
	}
}

void
htj2k_plan_free(Htj2kPlan *plan)
{
	if (!plan)
		return;
	g_free(plan->components);
	g_free(plan->resolutions);
	g_free(plan->bands);
	g_free(plan->blocks);
	g_free(plan->pieces);
	g_free(plan);
}
