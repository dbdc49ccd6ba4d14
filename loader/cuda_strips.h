/* Where the GPU engine cuts a window into strips, each of which is planned and run by itself. */
#pragma once

#include "loader/engine.h"

#define HTJ2K_SHORTEST_STRIP 512

typedef struct {
	const Htj2kRequest *request;
	int64_t count;
	int64_t tile_rows; /* In a strip; 0 if strips cut through tiles */
} Htj2kStrips;

/* A window `is_alone` if the device has no other, and `is_preloaded` if its bytes go ahead. */
Htj2kStrips htj2k_strips_cut(const Htj2kRequest *request, bool is_alone, bool is_preloaded);

/* May be empty. */
Htj2kRect htj2k_strips_area(const Htj2kStrips *strips, int64_t strip);
