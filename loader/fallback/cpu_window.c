#include "loader/fallback/cpu_window.h"

#include "loader/fallback/buffers.h"

void
htj2k_window_fail(Htj2kWindow *window, GError *error)
{
	pthread_mutex_lock(&window->lock);
	if (window->error)
		g_error_free(error);
	else
		window->error = error;
	window->failed = true;
	pthread_mutex_unlock(&window->lock);
}

void
htj2k_window_report_block(Htj2kWindow *window, const Htj2kBlock *block, Htj2kStatus status)
{
	uint32_t index = (uint32_t) (block - window->plan->blocks);

	pthread_mutex_lock(&window->lock);
	if (window->verdict.status == HTJ2K_STATUS_OK || index < window->verdict.block)
		window->verdict = (Htj2kVerdict){ status, index };
	pthread_mutex_unlock(&window->lock);
}

uint8_t *
htj2k_scratch_reserve(Htj2kWindow *window, Htj2kScratch *scratch, size_t size)
{
	if (scratch->bytes && scratch->size >= size)
		return scratch->bytes;

	GError *error = NULL;

	htj2k_buffer_give_back(scratch->bytes);
	scratch->size = MAX(size, 2 * scratch->size);
	scratch->bytes = htj2k_buffer_take(scratch->size, &error);
	if (!scratch->bytes)
		htj2k_window_fail(window, error);
	return scratch->bytes;
}

void
htj2k_needs_of_samples(Htj2kNeeds *needs, const Htj2kPlan *plan,
	const Htj2kTileComponent *component, Htj2kRect samples)
{
	const Htj2kResolution *resolutions = &plan->resolutions[component->first_resolution];

	needs->component = component;
	for (int r = component->levels; r > 0; r--) {
		needs->areas[r] = samples;
		needs->supports[r] =
			htj2k_rect_support(samples, resolutions[r].bounds, component->kind != HTJ2K_KIND_FLOAT);
		samples = htj2k_rect_subband(needs->supports[r], HTJ2K_LL);
	}
	needs->areas[0] = needs->supports[0] = samples;
}

static int64_t
sample_shown(int64_t pixel, int repeat, int64_t first, int64_t end)
{
	return CLAMP(repeat == 1 ? pixel : pixel / repeat, first, end - 1);
}

void
htj2k_needs_of_pixels(
	Htj2kNeeds *needs, const Htj2kPlan *plan, const Htj2kTileComponent *component, Htj2kRect pixels)
{
	Htj2kRect area = plan->resolutions[component->first_resolution + component->levels].area;
	Htj2kRect samples = { 0 };

	pixels = htj2k_rect_intersect(pixels, component->pixels);
	if (!htj2k_rect_is_empty(pixels) && !htj2k_rect_is_empty(area))
		samples = (Htj2kRect){ sample_shown(pixels.x0, component->repeat_x, area.x0, area.x1),
			sample_shown(pixels.y0, component->repeat_y, area.y0, area.y1),
			sample_shown(pixels.x1 - 1, component->repeat_x, area.x0, area.x1) + 1,
			sample_shown(pixels.y1 - 1, component->repeat_y, area.y0, area.y1) + 1 };
	htj2k_needs_of_samples(needs, plan, component, samples);
}
