/* Which engine decodes a window, and what shape of window suits it. */
#pragma once

#include "loader/sweep.h"

typedef enum {
	HTJ2K_ENGINE_AUTO,
	HTJ2K_ENGINE_CUDA,
	HTJ2K_ENGINE_CPU,
	HTJ2K_ENGINE_OPENJPEG,
	HTJ2K_N_ENGINES,
} Htj2kEngine;

typedef struct {
	Htj2kEngine engine; /* Never auto */
	const char *reason; /* A constant */
} Htj2kChoice;

const char *htj2k_engine_name(Htj2kEngine engine);
Htj2kDecode *htj2k_engine_function(Htj2kEngine engine);

Htj2kSweepRules htj2k_engine_rules(Htj2kEngine engine, const Htj2kRequest *request);

/* What `auto` does with a step that was shaped for the CPU. It may start the device meanwhile. */
Htj2kChoice htj2k_choose_engine(const Htj2kRequest *request, Htj2kStep step);
