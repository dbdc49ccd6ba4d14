/* Walks a file's boxes, and hands those that matter to their parsers. */
#include "loader/codestream/boxes.h"

#include <string.h>

#include "loader/codestream/box_contents.h"

#define FOURCC(a, b, c, d) ((uint32_t) (a) << 24 | (b) << 16 | (c) << 8 | (d))
#define CODESTREAM_BOX FOURCC('j', 'p', '2', 'c')

#define SIGNATURE "\0\0\0\x0cjP  \r\n\x87\n"
#define SOC_AND_SIZ "\xff\x4f\xff\x51"

#define XMP_UUID "\xbe\x7a\xcf\xcb\x97\xa9\x42\xe8\x9c\x71\x99\x94\x91\xe3\xaf\xac"
#define EXIF_UUID "JpgTiffExif->JP2"
#define ADOBE_EXIF_UUID "\x05\x37\xcd\xab\x9d\x0c\x44\x31\xa7\x2a\xfa\x56\x1f\x2a\x11\x3e"
#define UUID_BYTES 16

/* One read of this size covers all the boxes of most files. */
#define WINDOW_BYTES 1024
#define XML_SNIFF_BYTES 256

/* These bound the time and the memory that a header can cost. */
#define MAX_BOXES 10000
#define MAX_CONTENTS_BYTES (64 << 20)

typedef struct {
	uint32_t type;
	uint64_t start, end; /* Of the contents, cut to what encloses them */
	bool is_cut;
} Box;

/* The boxes of which only the first counts. */
enum {
	ONCE_HEADER = 1 << 0,
	ONCE_CODESTREAM_HEADER = 1 << 1,
	ONCE_LAYER_HEADER = 1 << 2,
	ONCE_COLOUR_GROUP = 1 << 3,
	ONCE_RESOLUTION = 1 << 4,
	ONCE_PALETTE = 1 << 5,
	ONCE_MAPPINGS = 1 << 6,
	ONCE_DEFINITIONS = 1 << 7,
	ONCE_CAPTURE = 1 << 8,
	ONCE_DISPLAY = 1 << 9,
	ONCE_XMP = 1 << 10,
	ONCE_EXIF = 1 << 11,
};

typedef struct {
	uint32_t type;
	unsigned once;
	Htj2kBoxParser *parse; /* NULL for a box of boxes */
	const char *name; /* Set if the colours depend on it */
	const char *uuid; /* What the contents begin with */
} Kind;

static const Kind kinds[] = {
	{ FOURCC('j', 'p', '2', 'h'), ONCE_HEADER, NULL, "header", NULL },
	{ FOURCC('j', 'p', 'c', 'h'), ONCE_CODESTREAM_HEADER, NULL, "codestream header", NULL },
	{ FOURCC('j', 'p', 'l', 'h'), ONCE_LAYER_HEADER, NULL, "layer header", NULL },
	{ FOURCC('c', 'g', 'r', 'p'), ONCE_COLOUR_GROUP, NULL, "colour group", NULL },
	{ FOURCC('c', 'o', 'l', 'r'), 0, htj2k_parse_specification, "colour specification", NULL },
	{ FOURCC('p', 'c', 'l', 'r'), ONCE_PALETTE, htj2k_parse_palette, "palette", NULL },
	{ FOURCC('c', 'm', 'a', 'p'), ONCE_MAPPINGS, htj2k_parse_mappings, "component mapping", NULL },
	{ FOURCC('c', 'd', 'e', 'f'), ONCE_DEFINITIONS, htj2k_parse_definitions, "channel definition",
		NULL },
	{ FOURCC('r', 'e', 's', ' '), ONCE_RESOLUTION, NULL, NULL, NULL },
	{ FOURCC('r', 'e', 's', 'c'), ONCE_CAPTURE, htj2k_parse_capture_density, NULL, NULL },
	{ FOURCC('r', 'e', 's', 'd'), ONCE_DISPLAY, htj2k_parse_display_density, NULL, NULL },
	{ FOURCC('x', 'm', 'l', ' '), ONCE_XMP, htj2k_parse_xmp, NULL, NULL },
	{ FOURCC('u', 'u', 'i', 'd'), ONCE_XMP, htj2k_parse_xmp, NULL, XMP_UUID },
	{ FOURCC('u', 'u', 'i', 'd'), ONCE_EXIF, htj2k_parse_exif, NULL, EXIF_UUID },
	{ FOURCC('u', 'u', 'i', 'd'), ONCE_EXIF, htj2k_parse_exif, NULL, ADOBE_EXIF_UUID },
	{ FOURCC('E', 'x', 'i', 'f'), ONCE_EXIF, htj2k_parse_exif, NULL, NULL },
};

typedef struct {
	Htj2kInput *input;
	GError *error; /* Ends the walk */

	uint8_t window[WINDOW_BYTES];
	uint64_t window_start, window_end;

	unsigned n_boxes, seen;
	uint64_t contents_bytes;
	bool has_fragments;
} Walk;

/* The bytes from `start` to `end`, at most a window of them; none once a read has failed. */
static Htj2kReader
peek(Walk *walk, uint64_t start, uint64_t end)
{
	if (!walk->error && (start < walk->window_start || end > walk->window_end)) {
		walk->window_start = start;
		walk->window_end = MIN(start + WINDOW_BYTES, walk->input->length);
		htj2k_input_read(walk->input, start, walk->window, walk->window_end - start, &walk->error);
	}
	if (walk->error)
		return (Htj2kReader){ walk->window, 0, false };
	return (Htj2kReader){ walk->window + (start - walk->window_start), end - start, false };
}

static bool
has_bytes(Walk *walk, uint64_t start, uint64_t end, const char *bytes, size_t size)
{
	Htj2kReader reader = peek(walk, start, MIN(start + size, end));

	return reader.left == size && memcmp(reader.bytes, bytes, size) == 0;
}

/* Reads the header at `start`. False if what is left before `end` is not a box. */
static bool
next_box(Walk *walk, uint64_t start, uint64_t end, Box *box)
{
	if (end - start < 8 || ++walk->n_boxes > MAX_BOXES)
		return false;

	Htj2kReader header = peek(walk, start, MIN(start + 16, end));
	uint64_t length = htj2k_read(&header, 4), header_bytes = 8;

	box->type = htj2k_read(&header, 4);
	if (length == 1) {
		length = (uint64_t) htj2k_read(&header, 4) << 32;
		length |= htj2k_read(&header, 4);
		header_bytes = 16;
	}
	if (length == 0)
		length = end - start;
	if (header.overrun || length < header_bytes)
		return false;

	box->is_cut = length > end - start;
	box->start = start + header_bytes;
	box->end = box->is_cut ? end : start + length;
	return true;
}

static bool
is_xmp(Walk *walk, const Box *box)
{
	static const char *const marks[] = { "<?xpacket", "adobe:ns:meta/" };
	Htj2kReader text = peek(walk, box->start, MIN(box->start + XML_SNIFF_BYTES, box->end));

	for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
		if (memmem(text.bytes, text.left, marks[i], strlen(marks[i])))
			return true;
	return false;
}

/* NULL if the box is of no use. */
static const Kind *
find_kind(Walk *walk, const Box *box)
{
	if (box->type == FOURCC('x', 'm', 'l', ' ') && !is_xmp(walk, box))
		return NULL;

	for (const Kind *kind = kinds; kind < kinds + G_N_ELEMENTS(kinds); kind++)
		if (kind->type == box->type && !(walk->seen & kind->once) &&
			(!kind->uuid || has_bytes(walk, box->start, box->end, kind->uuid, UUID_BYTES)))
			return kind;
	return NULL;
}

static void
note_colour_error(Htj2kBoxes *boxes, const Kind *kind, Htj2kError code, const char *fault)
{
	if (kind->name && !boxes->colour_error)
		htj2k_fail(&boxes->colour_error, code, "the %s box is %s", kind->name, fault);
}

static void
parse_contents(Walk *walk, Htj2kBoxes *boxes, const Kind *kind, uint64_t start, uint64_t end)
{
	g_autofree uint8_t *copy = NULL;
	g_autoptr(GError) error = NULL;
	Htj2kReader contents;

	if (end - start > MAX_CONTENTS_BYTES - walk->contents_bytes) {
		note_colour_error(boxes, kind, HTJ2K_ERROR_UNSUPPORTED, "too large");
		return;
	}
	walk->contents_bytes += end - start;

	if (end - start <= WINDOW_BYTES)
		contents = peek(walk, start, end);
	else {
		copy = htj2k_allocate(end - start, 1, &walk->error);
		if (copy)
			htj2k_input_read(walk->input, start, copy, end - start, &walk->error);
		contents = (Htj2kReader){ copy, end - start, false };
	}
	if (walk->error || kind->parse(boxes, contents, &error))
		return;

	if (error->code == HTJ2K_ERROR_MEMORY)
		walk->error = g_steal_pointer(&error);
	else if (!boxes->colour_error)
		boxes->colour_error = g_steal_pointer(&error);
}

/* Takes any box at any level, since writers misplace them. Each kind of superbox is entered only
 * once, which bounds the recursion.
 */
static void
read_box(Walk *walk, Htj2kBoxes *boxes, const Box *box)
{
	const Kind *kind = find_kind(walk, box);

	if (!kind)
		return;
	walk->seen |= kind->once;

	if (box->is_cut)
		note_colour_error(boxes, kind, HTJ2K_ERROR_DAMAGED, "truncated");
	else if (kind->parse)
		parse_contents(walk, boxes, kind, box->start + (kind->uuid ? UUID_BYTES : 0), box->end);
	else {
		Box inner = { .end = box->start };

		while (next_box(walk, inner.end, box->end, &inner))
			read_box(walk, boxes, &inner);
		/* A broken length may hide a box that the colours need. */
		if (box->end - inner.end >= 8)
			note_colour_error(boxes, kind, HTJ2K_ERROR_DAMAGED, "malformed");
	}
}

static void
explain_no_codestream(Walk *walk)
{
	if (walk->n_boxes > MAX_BOXES)
		htj2k_fail(&walk->error, HTJ2K_ERROR_UNSUPPORTED,
			"more than %d boxes come before the codestream", MAX_BOXES);
	else if (walk->has_fragments)
		htj2k_fail(
			&walk->error, HTJ2K_ERROR_UNSUPPORTED, "Part 2 fragment tables are not supported");
	else
		htj2k_fail(&walk->error, HTJ2K_ERROR_DAMAGED,
			"the file is truncated or damaged: it has no codestream box");
}

/* Finds the first codestream, and reads the boxes before it into `boxes` unless that is NULL. */
static bool
walk_to_codestream(Walk *walk, Htj2kBoxes *boxes, Box *box)
{
	uint64_t length = walk->input->length;

	*box = (Box){ .end = length };
	if (has_bytes(walk, 0, length, SOC_AND_SIZ, sizeof SOC_AND_SIZ - 1))
		return true;
	if (!has_bytes(walk, 0, length, SIGNATURE, sizeof SIGNATURE - 1)) {
		if (!walk->error)
			htj2k_fail(&walk->error, HTJ2K_ERROR_DAMAGED, "not a JPEG 2000 file");
		return false;
	}

	for (box->end = 0; next_box(walk, box->end, length, box);) {
		if (box->type == CODESTREAM_BOX)
			return true;
		walk->has_fragments |= box->type == FOURCC('f', 't', 'b', 'l');
		if (boxes)
			read_box(walk, boxes, box);
	}
	if (!walk->error)
		explain_no_codestream(walk);
	return false;
}

gboolean
htj2k_boxes_find_codestream(Htj2kInput *input, uint64_t *offset)
{
	Walk walk = { .input = input };
	Box box;
	bool found = walk_to_codestream(&walk, NULL, &box);

	g_clear_error(&walk.error);
	*offset = box.start;
	return found;
}

Htj2kBoxes *
htj2k_boxes_read(Htj2kInput *input, GError **error)
{
	g_autoptr(Htj2kBoxes) boxes = htj2k_allocate(1, sizeof(Htj2kBoxes), error);
	Walk walk = { .input = input };
	Box box;

	if (!boxes)
		return NULL;

	if (walk_to_codestream(&walk, boxes, &box)) {
		boxes->codestream_offset = box.start;
		boxes->codestream_end = box.end;
		while (next_box(&walk, box.end, input->length, &box))
			read_box(&walk, boxes, &box);
	}
	if (walk.error) {
		g_propagate_error(error, walk.error);
		return NULL;
	}
	return g_steal_pointer(&boxes);
}

void
htj2k_boxes_free(Htj2kBoxes *boxes)
{
	if (!boxes)
		return;

	g_free(boxes->specification.profile.data);
	g_free(boxes->palette.precisions);
	g_free(boxes->palette.values);
	g_free(boxes->mappings);
	g_free(boxes->definitions);
	g_clear_error(&boxes->colour_error);
	g_free(boxes->xmp.data);
	g_free(boxes->exif.data);
	g_free(boxes);
}
