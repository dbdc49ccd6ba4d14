/* What the encoder's stages share: picture, wavelet, blocks, packets, markers. */
#pragma once

#include "tests/encoder/encoder.h"

typedef struct {
	int64_t x0, y0, x1, y1;
} Box;

/* Doubles hold every integer that 5/3 makes of 32-bit samples, so both wavelets use them. */
typedef struct {
	Box box;
	double *values;
} Plane;

typedef struct {
	const uint8_t *bytes;
	uint32_t length;
	int layer;
	bool ends_segment;
} Pass;

typedef struct {
	int zero_planes;
	int least_lblock, spare_length_bits; /* Wherever a length is not 0 */
	int n_passes;
	Pass passes[];
} CodedBlock;

typedef struct {
	int exponent, mantissa;
	int planes; /* K */
	double step;
} Quantiser;

/* Its subbands are numbered as in QCD: LL, then HL, LH and HH of each resolution. */
typedef struct {
	const EncoderStyle *style;
	Box box;
	Plane *bands; /* After coding, they hold what a decoder reconstructs */
} TileComponent;

/* The blocks of one subband within a precinct, in raster order; NULL where there is no data. */
typedef struct {
	int columns, rows;
	const CodedBlock **blocks;
} BlockGrid;

typedef struct {
	int component, resolution;
	int64_t x, y; /* Where a progression by position meets it, on the reference grid */
	int n_grids;
	BlockGrid grids[3];
} Precinct;

typedef struct {
	int resolution;
	guint header_start, header_length; /* In the tile's `headers` */
	guint first_pass, n_passes; /* In the tile's `passes` */
	uint32_t body_length;
} Packet;

typedef struct {
	int index;
	Box box;
	TileComponent *components;

	GArray *packets; /* Packet, in the order of the stream */
	GByteArray *headers;
	GPtrArray *passes;
	guint change_starts[ENCODER_MAX_CHANGES + 1]; /* The first packet of each POC entry */
} Tile;

typedef struct Encoder {
	EncoderOptions options; /* With the defaults filled in */
	Box box;
	int n_tiles, tiles_across;
	Tile *tiles;
	GRand *random;
	GPtrArray *allocations; /* The coded blocks and their bytes */

	int repeated_bits; /* For encoder_write_repeated(), else 0 */
	GHashTable *repeated_blocks;
} Encoder;

/* A block's signed quantisation indices, row after row. */
typedef struct {
	int width, height, orientation;
	bool causal;
	int64_t values[4096];
} BlockSamples;

static inline int64_t
divide_up(int64_t value, int64_t divisor)
{
	return value / divisor + (value % divisor > 0);
}

static inline Box
box_divide(Box box, int64_t dx, int64_t dy)
{
	return (Box){ divide_up(box.x0, dx), divide_up(box.y0, dy), divide_up(box.x1, dx),
		divide_up(box.y1, dy) };
}

static inline Box
box_reduce(Box box, int levels)
{
	return box_divide(box, (int64_t) 1 << levels, (int64_t) 1 << levels);
}

static inline Box
box_clip(Box box, Box to)
{
	return (Box){ MAX(box.x0, to.x0), MAX(box.y0, to.y0), MIN(box.x1, to.x1), MIN(box.y1, to.y1) };
}

static inline int64_t
box_area(Box box)
{
	return MAX(box.x1 - box.x0, 0) * MAX(box.y1 - box.y0, 0);
}

#define FOR_BOX(box, x, y) \
	for (int64_t y = (box).y0; y < (box).y1; y++) \
		for (int64_t x = (box).x0; x < (box).x1; x++)

static inline double *
plane_at(const Plane *plane, int64_t x, int64_t y)
{
	return plane->values + (y - plane->box.y0) * (plane->box.x1 - plane->box.x0) +
		(x - plane->box.x0);
}

static inline int
bit_length(uint64_t value)
{
	return value ? 64 - __builtin_clzll(value) : 0;
}

/* Both ends are included. */
static inline int
draw(GRand *random, int low, int high)
{
	return g_rand_int_range(random, low, high + 1);
}

/* style.c */
const EncoderStyle *style_of(const EncoderOptions *options, int tile, int component);
EncoderChange style_change(const EncoderOptions *options, int tile, int index);
int style_precinct_log2(const EncoderStyle *style, int resolution, bool vertical);
int style_guard_bits(const EncoderOptions *options, const EncoderStyle *style, int component);
Quantiser style_quantiser(
	const EncoderOptions *options, const EncoderStyle *style, int component, int band);

/* transform.c */
int band_orientation(int band);
Box band_box(const TileComponent *component, int band);
Plane plane_new(Box box);
void transform_tile(const Encoder *encoder, Tile *tile);

/* ht_block.c: each appends a pass's bytes. `plane` is that of the set's cleanup pass. */
void ht_cleanup(const BlockSamples *block, int plane, GByteArray *out);
void ht_sigprop(const BlockSamples *block, int plane, bool is_last, bool *refined, GByteArray *out);
void ht_magref(const BlockSamples *block, int plane, bool *refined, GByteArray *out);

/* classic_block.c: also says how many planes of each sample stay `unknown`. */
void classic_passes(const BlockSamples *block, int top_plane, int modes, int n_passes, Pass *passes,
	uint8_t *unknown, GByteArray *out);

/* blocks.c */
const CodedBlock *block_code(Encoder *encoder, Tile *tile, int component, int band, Box box);

/* packets.c: codes the tile's blocks and fills in its packets. */
void packets_make(Encoder *encoder, Tile *tile);

/* markers.c */
enum {
	MARKER_SOC = 0xFF4F,
	MARKER_CAP = 0xFF50,
	MARKER_SIZ = 0xFF51,
	MARKER_COD = 0xFF52,
	MARKER_COC = 0xFF53,
	MARKER_TLM = 0xFF55,
	MARKER_PLT = 0xFF58,
	MARKER_QCD = 0xFF5C,
	MARKER_QCC = 0xFF5D,
	MARKER_RGN = 0xFF5E,
	MARKER_POC = 0xFF5F,
	MARKER_PPM = 0xFF60,
	MARKER_PPT = 0xFF61,
	MARKER_NLT = 0xFF76,
	MARKER_SOT = 0xFF90,
	MARKER_SOP = 0xFF91,
	MARKER_EPH = 0xFF92,
	MARKER_SOD = 0xFF93,
	MARKER_EOC = 0xFFD9,
};

void put(GByteArray *out, uint64_t value, int n_bytes);
guint segment_begin(GByteArray *out, int marker);
void segment_end(GByteArray *out, guint start);
void markers_main(const Encoder *encoder, GByteArray *out);
void markers_styles(const EncoderOptions *options, int tile, GByteArray *out);
void markers_changes(const EncoderOptions *options, int first, int end, GByteArray *out);
void markers_boxes(const Encoder *encoder, uint64_t codestream_length, GByteArray *out);

/* stream.c */
void stream_write(const Encoder *encoder, FILE *file);
