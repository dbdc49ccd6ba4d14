#include "tests/conformance/sample.h"

#include <stdlib.h>
#include <string.h>

static gboolean
read_range(Htj2kInput *input, uint64_t offset, void *to, size_t length, GError **error)
{
	memcpy(to, ((Sample *) input)->data + offset, length);
	return TRUE;
}

Sample *
sample_open(const uint8_t *data, size_t length, bool in_place, GError **error)
{
	g_autoptr(Sample) sample = g_new0(Sample, 1);

	sample->input =
		(Htj2kInput){ .length = length, .memory = in_place ? data : NULL, .read = read_range };
	sample->data = data;

	const Htj2kBoxes *boxes = sample->boxes = htj2k_boxes_read(&sample->input, error);
	if (!boxes)
		return NULL;
	sample->codestream = htj2k_codestream_open(
		&sample->input, boxes->codestream_offset, boxes->codestream_end, error);
	if (!sample->codestream)
		return NULL;
	sample->image = htj2k_codestream_image(sample->codestream);
	return g_steal_pointer(&sample);
}

void
sample_free(Sample *sample)
{
	g_clear_pointer(&sample->codestream, htj2k_codestream_free);
	g_clear_pointer(&sample->boxes, htj2k_boxes_free);
	g_free(sample);
}

Htj2kRequest
sample_request(const Sample *sample, int page)
{
	const Htj2kImage *image = sample->image;
	int depth = 0;

	for (uint32_t c = 0; c < image->n_components; c++)
		depth = MAX(depth, image->components[c].depth);

	Htj2kView view = { page, .packing.sample_bytes = depth <= 8 ? 1 : depth <= 16 ? 2 : 4 };
	return (Htj2kRequest){ sample->codestream, view,
		htj2k_image_to_page(image, image->bounds, page), .threads = 1 };
}

size_t
sample_bytes(const Htj2kRequest *request)
{
	return htj2k_rect_area(request->area) * request->view.packing.sample_bytes *
		htj2k_codestream_image(request->codestream)->n_components;
}

static void
narrow(GRand *random, int64_t *start, int64_t *end, int longest)
{
	int64_t size = *end - *start;
	int length = g_rand_int_range(random, 1, (int) MIN(size, longest) + 1);

	*start += g_rand_int(random) % (size - length + 1);
	*end = *start + length;
}

Htj2kRect
sample_random_window(GRand *random, Htj2kRect area, int longest)
{
	narrow(random, &area.x0, &area.x1, longest);
	narrow(random, &area.y0, &area.y1, longest);
	return area;
}

static int64_t
stored_value(const uint8_t *pixels, size_t index, int sample_bytes, bool is_signed)
{
	if (sample_bytes == 1)
		return is_signed ? (int8_t) pixels[index] : pixels[index];
	if (sample_bytes == 2)
		return is_signed ? ((const int16_t *) pixels)[index] : ((const uint16_t *) pixels)[index];

	uint32_t word = ((const uint32_t *) pixels)[index];
	return is_signed ? (int64_t) (int32_t) word : word;
}

char *
sample_compare(const Htj2kRequest *request, const Htj2kPixels *pixels, const EncodedPage *expected,
	bool is_float)
{
	const Htj2kImage *image = htj2k_codestream_image(request->codestream);
	Htj2kPacking packing = request->view.packing;
	Htj2kRect area = request->area;
	int n = expected->n_components;

	for (size_t i = 0; i < (size_t) htj2k_rect_area(area) * n; i++) {
		int c = (int) (i % n);
		int64_t x = area.x0 + (int64_t) (i / n) % htj2k_rect_width(area) - expected->x0;
		int64_t y = area.y0 + (int64_t) (i / n) / htj2k_rect_width(area) - expected->y0;
		int64_t want = expected->samples[(y * expected->width + x) * n + c];
		int64_t got =
			stored_value(pixels->data, i, packing.sample_bytes, image->components[c].is_signed);
		int64_t tolerance = is_float ? 1 << MAX(image->components[c].depth - 17, 0) : 0;

		if (llabs(got - want * (1LL << packing.shift)) > tolerance << packing.shift)
			return g_strdup_printf("page %d, component %d at %ld, %ld: %lld, not %lld << %d",
				request->view.page, c, (long) x, (long) y, (long long) got, (long long) want,
				packing.shift);
	}
	return NULL;
}

const char *
sample_why_no_cuda(void)
{
	g_autoptr(Encoded) encoded = encoder_encode(&(EncoderOptions){ 0 });
	g_autoptr(Sample) sample = sample_open(encoded->data, encoded->length, true, NULL);
	g_auto(Htj2kPixels) pixels = { 0 };
	g_autoptr(GError) error = NULL;
	Htj2kRequest request = sample_request(sample, 0);

	if (htj2k_cuda_decode(&request, &pixels, &error))
		return NULL;

	/* A device that is there and fails is for the tests to report. */
	bool is_absent = strstr(error->message, "no CUDA") || strstr(error->message, "without CUDA");
	return is_absent ? g_intern_string(error->message) : NULL;
}
