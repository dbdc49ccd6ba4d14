/* An HTJ2K encoder for tests. It shares only the standard's tables with the decoder, and also works
 * out what its streams must decode to. Options that make no valid stream fail an assertion.
 *
 *     EncoderOptions options = { .width = 300, .n_components = 3, .style = { .levels = 4 } };
 *     g_autoptr(Encoded) encoded = encoder_encode(&options);
 *     g_autoptr(EncodedPage) expected = encoded_page(encoded, 0);
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define ENCODER_ALL (-1)
#define ENCODER_MAX_FORMATS 5
#define ENCODER_MAX_OVERRIDES 4
#define ENCODER_MAX_CHANGES 4

typedef enum {
	ENCODER_LRCP,
	ENCODER_RLCP,
	ENCODER_RPCL,
	ENCODER_PCRL,
	ENCODER_CPRL,
} EncoderProgression;

typedef struct {
	int depth; /* 1 to 32; 0 means 8 */
	bool is_signed;
	int dx, dy; /* Subsampling; 0 means 1 */
} EncoderFormat;

typedef enum {
	ENCODER_HT,
	ENCODER_CLASSIC,
	ENCODER_MIXED, /* Each block is one or the other, at random */
} EncoderCoder;

/* Style bits that only classic blocks obey. Bypass and terminate-all do not go with mixed. */
enum {
	ENCODER_BYPASS = 0x01,
	ENCODER_RESET = 0x02,
	ENCODER_TERMINATE_ALL = 0x04,
	ENCODER_SEGMENTATION = 0x20,
};

/* What COD, QCD and RGN say. */
typedef struct {
	int levels;
	int block_width_log2, block_height_log2; /* 0 means 6 */
	bool causal;
	EncoderCoder coder;
	int modes;

	/* Of the highest resolution; 0 means no precincts. Each lower one has `precinct_taper` less. */
	int precinct_width_log2, precinct_height_log2, precinct_taper;

	bool irreversible; /* 9/7 and ICT */
	int step_log2; /* The step is about 2^-step_log2 of a component's range; 0 means 8 */
	bool derived_steps;
	int spare_planes; /* Raises K by up to this much beyond the need */
	int roi_shift;

	/* These two belong to a whole tile, so an override of one component ignores them. */
	EncoderProgression progression;
	int layers; /* 0 means 1 */
} EncoderStyle;

typedef struct {
	int tile, component; /* One of them may be ENCODER_ALL */
	EncoderStyle style;
} EncoderOverride;

/* One entry of POC. The ends are exclusive. */
typedef struct {
	int first_resolution, first_component;
	int layer_end, resolution_end, component_end;
	EncoderProgression progression;
} EncoderChange;

/* The HT sets of a block, as far as its bit-planes leave room. Passes go to layers at random. */
typedef struct {
	/* In the set that is decoded; 0 means 1. If the stream is otherwise lossless, a block that
	 * refinement cannot code exactly gets a lone cleanup pass instead.
	 */
	int passes;
	int dropped_planes; /* Low planes left out: lossy even with 5/3 */
	int placeholders;
	int superseded_sets, empty_sets; /* Before and after that set; they need two layers or more */

	/* Each block draws its own counts, with those above as the most. Some also code all zeros,
	 * signal refinement passes without bytes, or have wider length fields than they need.
	 */
	bool varied;
} EncoderBlocks;

typedef enum {
	ENCODER_HEADERS_IN_PACKETS,
	ENCODER_HEADERS_PPM,
	ENCODER_HEADERS_PPT,
} EncoderHeaders;

typedef struct {
	int tile_parts; /* For each tile, empty if packets run short; 0 means 1 */
	bool part_per_resolution; /* Instead, a new tile-part wherever the resolution changes */
	bool interleaved; /* Every tile's first part, then every tile's second */
	bool reversed; /* The last tile first */
	bool uncounted; /* TNsot is 0 */
	bool open_ended; /* The last Psot is 0 */

	bool sop, eph, tlm, plt;
	EncoderHeaders headers;
	int segment_bytes; /* Cuts PPM, PPT, TLM and PLT into segments this short; 0 means longest */

	GBytes *main_extra, *part_extra; /* Added to the main header and to every tile-part's */
	const char *brand; /* "jph " or "jp2 " for a file with boxes; NULL for a bare codestream */
} EncoderLayout;

typedef enum {
	ENCODER_PICTURE_SCENE, /* Slopes, edges, noise and flat areas */
	ENCODER_PICTURE_NOISE, /* Over the whole range */
	ENCODER_PICTURE_EXTREMES, /* Only the lowest and the highest value */
	ENCODER_PICTURE_SPARSE, /* Mid-grey with a few dots, so most blocks are empty */
	ENCODER_PICTURE_FLAT, /* Mid-grey, so all are */
} EncoderPicture;

/* All zeros is a lossless 64x64 8-bit grey image of one tile, with no wavelet levels. */
typedef struct {
	int64_t width, height; /* On the reference grid; 0 means 64 */
	int64_t x0, y0;
	int64_t tile_width, tile_height; /* 0 means one tile on that axis */
	int64_t tile_x0, tile_y0;

	int n_components; /* 0 means 1 */
	EncoderFormat formats[ENCODER_MAX_FORMATS];
	int n_formats; /* Component c has format c mod n_formats; 0 means 1 */
	bool transform; /* RCT or ICT: the first three must share their subsampling and wavelet */
	bool complement; /* NLT type 3 */

	EncoderStyle style;
	EncoderOverride overrides[ENCODER_MAX_OVERRIDES];
	int n_overrides;

	/* POC. A last entry is added for the packets that these leave. */
	EncoderChange changes[ENCODER_MAX_CHANGES];
	int n_changes;
	bool changes_in_tiles;

	EncoderBlocks blocks;
	EncoderLayout layout;

	uint32_t seed; /* For the picture and for every choice left to chance */
	EncoderPicture picture;

	/* If set, the picture instead: a true sample value, in the component's own coordinates. */
	int64_t (*sample)(const void *data, int component, int64_t x, int64_t y);
	const void *sample_data;
} EncoderOptions;

/* Small images with every kind of geometry and coding. Lossless unless `may_be_lossy`. */
EncoderOptions encoder_random_options(uint32_t seed, bool may_be_lossy);

/* A component's format, with the defaults filled in. */
EncoderFormat encoder_format(const EncoderOptions *options, int component);

/* The picture's true sample value at a place in the component's own coordinates. */
int64_t encoder_sample(const EncoderOptions *options, int component, int64_t x, int64_t y);

typedef struct {
	uint8_t
		*data; /* Exactly `length` bytes, so that a sanitizer sees an overrun. Yours to damage */
	size_t length;
	int levels; /* The fewest of any tile-component: the last page */
	bool irreversible; /* In some tile-component */
	struct Encoder *encoder;
} Encoded;

Encoded *encoder_encode(const EncoderOptions *options);
void encoded_free(Encoded *encoded);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Encoded, encoded_free)

/* Writes an image of any size cheaply, with no picture: all blocks of a shape are the same noise of
 * `bits` bits. Returns false if writing fails.
 */
bool encoder_write_repeated(const EncoderOptions *options, int bits, FILE *file);

/* What an engine must make of a page: true sample values, interleaved, with subsampled components
 * repeated and NLT not yet undone. Exact with 5/3; with 9/7, worked out in double precision.
 */
typedef struct {
	int64_t x0, y0, width, height; /* In page coordinates */
	int n_components;
	int64_t samples[];
} EncodedPage;

/* NULL if some component has no samples at that page. */
EncodedPage *encoded_page(const Encoded *encoded, int page);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EncodedPage, g_free)
