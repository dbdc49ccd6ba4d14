/* Answers libvips' requests for regions from a load's windows, without a copy where it can. */
#pragma once

#include "loader/load.h"

/* Makes `image`, whose header is set, generate the load's page. */
int htj2k_regions_attach(VipsImage *image, Htj2kLoad *load);
