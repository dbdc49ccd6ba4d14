/* Our engines, below libvips. Every run opens the codestream afresh. */
#include <string.h>

#include "loader/codestream/boxes.h"
#include "loader/engine.h"
#include "tests/bench/contender.h"

static Htj2kCodestream *
open_codestream(Htj2kInput *input, GError **error)
{
	uint64_t offset;

	if (!htj2k_boxes_find_codestream(input, &offset)) {
		bench_fail(error, "no codestream");
		return NULL;
	}
	return htj2k_codestream_open(input, offset, input->length, error);
}

static void
describe(Subject *subject, const Htj2kImage *image)
{
	Htj2kRect page = htj2k_image_to_page(image, image->bounds, subject->page);

	subject->width = htj2k_rect_width(page);
	subject->height = htj2k_rect_height(page);
	subject->components = image->n_components;
	subject->tiles = image->tiles_across * image->tiles_down;
	for (uint32_t i = 0; i < image->n_components; i++) {
		const Htj2kComponent *component = &image->components[i];

		subject->depth = MAX(subject->depth, component->depth);
		subject->is_signed |= component->is_signed;
		subject->is_subsampled |= component->dx > 1 || component->dy > 1;
	}
	subject->sample_bytes = subject->depth <= 8 ? 1 : subject->depth <= 16 ? 2 : 4;
}

static gboolean
decode_page(Htj2kDecode *decode, const Subject *subject, Htj2kCodestream *codestream, int threads,
	Htj2kPixels *pixels, GError **error)
{
	const Htj2kImage *image = htj2k_codestream_image(codestream);
	Htj2kRequest request = {
		.codestream = codestream,
		.view = { .page = subject->page, .packing.sample_bytes = subject->sample_bytes },
		.area = htj2k_image_to_page(image, image->bounds, subject->page),
		.threads = threads,
	};

	return decode(&request, pixels, error);
}

Subject *
subject_new(const uint8_t *bytes, size_t length, int page, GError **error)
{
	Htj2kInput input = { .length = length, .memory = bytes };
	g_autoptr(Htj2kCodestream) codestream = open_codestream(&input, error);
	Subject subject = { .bytes = bytes, .length = length, .page = page };
	g_auto(Htj2kPixels) pixels = { 0 };

	if (!codestream)
		return NULL;
	describe(&subject, htj2k_codestream_image(codestream));
	if (!decode_page(
			htj2k_cpu_decode, &subject, codestream, (int) g_get_num_processors(), &pixels, error))
		return NULL;
	subject.pixels = g_memdup2(pixels.data, subject_size(&subject));
	return g_memdup2(&subject, sizeof(subject));
}

void
subject_free(Subject *subject)
{
	g_free((void *) subject->pixels);
	g_free(subject);
}

size_t
subject_size(const Subject *subject)
{
	return subject->width * subject->height * subject->components * subject->sample_bytes;
}

int64_t
subject_sample(const Subject *subject, const uint8_t *pixels, size_t index)
{
	int64_t value = subject->sample_bytes == 1 ? pixels[index]
		: subject->sample_bytes == 2		   ? ((const uint16_t *) pixels)[index]
											   : ((const uint32_t *) pixels)[index];
	int64_t sign = subject->is_signed ? (int64_t) 1 << (8 * subject->sample_bytes - 1) : 0;

	return (value ^ sign) - sign;
}

gboolean
subject_agrees(const Subject *subject, size_t index, int64_t sample, GError **error)
{
	int64_t ours = subject_sample(subject, subject->pixels, index);
	int64_t tolerance = (int64_t) 2 << MAX(subject->depth - 8, 0);

	return ABS(sample - ours) <= tolerance ||
		bench_fail(
			error, "sample %zu is %lld, not %lld", index, (long long) sample, (long long) ours);
}

static gboolean
engine_run(Caller *caller, GError **error)
{
	const Subject *subject = caller->subject;
	Htj2kDecode *decode =
		g_str_equal(caller->variant, "cuda") ? htj2k_cuda_decode : htj2k_cpu_decode;
	Htj2kInput input = { .length = subject->length, .memory = subject->bytes };
	g_autoptr(Htj2kCodestream) codestream = open_codestream(&input, error);
	g_auto(Htj2kPixels) pixels = { 0 };

	if (!codestream || !decode_page(decode, subject, codestream, caller->threads, &pixels, error))
		return FALSE;
	if (caller->checking && memcmp(pixels.data, subject->pixels, subject_size(subject)) != 0)
		return bench_fail(error, "not the same bytes as the CPU engine's");
	return TRUE;
}

/* Variants: cpu and cuda. */
const Contender engine_contender = { .name = "engine", .run = engine_run };
