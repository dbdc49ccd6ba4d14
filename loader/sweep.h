/* Chooses the window to decode for pixels that are missing. libvips never says how much it will
 * want in the end, so a window grows only as earlier ones show a sweep, and in its direction.
 */
#pragma once

#include "loader/engine.h"

/* The windows that suit one engine on one page. Axis 0 is x. */
typedef struct {
	const Htj2kImage *image;
	int page;

	int64_t usual_pixels; /* What a sweep grows to */
	int64_t least_thickness; /* Unless that is thinner than this, in the sweep's direction */
	int64_t most_pixels; /* Beyond this, a window is shortened across the sweep */
	int growth; /* From one window to the next */
	bool whole_tiles;
} Htj2kSweepRules;

typedef struct {
	Htj2kRect area; /* Holds at least the top left missing pixel */
	unsigned next_sides;
	int64_t pixels_in_sight; /* What the sweep would cover if it ran to the page's edge */
} Htj2kStep;

/* `recent` holds the areas of earlier windows, the latest first. */
Htj2kStep htj2k_sweep_step(
	const Htj2kSweepRules *rules, Htj2kRect missing, const Htj2kRect *recent, size_t n_recent);

/* Whether the windows would be near enough to be steps of one sweep. */
bool htj2k_sweep_is_near(Htj2kRect a, Htj2kRect b);
