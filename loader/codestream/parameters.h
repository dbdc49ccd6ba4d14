/* The coding parameters of one header: COD, COC, QCD, QCC, RGN and POC (T.800 A.6). */
#pragma once

#include "loader/codestream/markers.h"

#define HTJ2K_MAX_LEVELS 32

typedef struct {
	bool is_set, reversible;
	uint8_t levels;
	uint8_t block_width_log2, block_height_log2, block_style;
	uint8_t precinct_sizes[HTJ2K_MAX_LEVELS + 1]; /* PPx in the low four bits, PPy above */
} Htj2kCodingStyle;

typedef struct {
	bool is_set;
	bool derived; /* From the first step */
	uint8_t guard_bits, n_steps;
	uint16_t steps[3 * HTJ2K_MAX_LEVELS + 1]; /* An exponent above an 11-bit mantissa */
} Htj2kQuantisation;

typedef struct {
	Htj2kCodingStyle style;
	Htj2kQuantisation quantisation;
	bool has_roi;
	uint8_t roi_shift;
} Htj2kComponentParameters;

typedef enum {
	HTJ2K_LRCP,
	HTJ2K_RLCP,
	HTJ2K_RPCL,
	HTJ2K_PCRL,
	HTJ2K_CPRL,
} Htj2kOrder;

/* A progression order volume. Its ends may lie beyond what exists. */
typedef struct {
	uint16_t first_component, end_component, end_layer;
	uint8_t first_resolution, end_resolution, order;
} Htj2kVolume;

/* Starts zeroed. */
typedef struct {
	/* From COD, so valid if common.style is set. */
	uint16_t layers;
	uint8_t order;
	bool has_transform;

	Htj2kComponentParameters common;
	Htj2kComponentParameters *components; /* NULL until a segment names one */

	Htj2kVolume *volumes;
	uint32_t n_volumes, volume_capacity;
} Htj2kParameters;

/* What holds for one tile-component. */
typedef struct {
	const Htj2kCodingStyle *style;
	const Htj2kQuantisation *quantisation;
	int roi_shift;
} Htj2kCoding;

/* Takes in a segment if it is one of the six. A repeat replaces what came before. */
gboolean htj2k_parameters_read(Htj2kParameters *parameters, Htj2kPeek *peek,
	const Htj2kSegment *segment, uint32_t n_components, GError **error);

/* A tile's header overrides the main one, and within each a component's own segment overrides the
 * common one. `tile` may be NULL.
 */
Htj2kCoding htj2k_parameters_resolve(
	const Htj2kParameters *main_header, const Htj2kParameters *tile, uint32_t component);

void htj2k_parameters_clear(Htj2kParameters *parameters);

/* The size of a component's index in COC, QCC, RGN and POC. */
static inline size_t
htj2k_component_index_bytes(uint32_t n_components)
{
	return n_components < 257 ? 1 : 2;
}
