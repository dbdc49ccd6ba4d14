/* Our Part 1 block decoder, on streams from OpenJPEG's encoder in each of its 64 block styles. */
#include <glib/gstdio.h>
#include <openjpeg.h>

#include "tests/conformance/file.h"

static opj_image_t *
make_image(const EncoderOptions *options)
{
	opj_image_cmptparm_t component = { 1, 1, options->width, options->height,
		.prec = options->formats[0].depth };
	opj_image_t *image = opj_image_create(1, &component, OPJ_CLRSPC_GRAY);

	image->x1 = component.w;
	image->y1 = component.h;
	for (int64_t i = 0; i < options->width * options->height; i++)
		image->comps[0].data[i] =
			(int) encoder_sample(options, 0, i % options->width, i / options->width);
	return image;
}

/* Two lossy layers, which cut segments, and then the rest. */
static GByteArray *
encode_with_openjpeg(const EncoderOptions *options, int style)
{
	opj_cparameters_t parameters;
	g_autofree char *path = NULL;
	char *contents;
	gsize length;

	opj_set_default_encoder_parameters(&parameters);
	parameters.mode = style;
	parameters.numresolution = options->style.levels + 1;
	parameters.cblockw_init = 64 >> style % 5 % 3;
	parameters.cblockh_init = 64 >> style % 3;
	parameters.cp_disto_alloc = 1;
	parameters.tcp_numlayers = 3;
	parameters.tcp_rates[0] = 20;
	parameters.tcp_rates[1] = 3;

	ck_assert(g_close(g_file_open_tmp(NULL, &path, NULL), NULL));
	opj_image_t *image = make_image(options);
	opj_codec_t *codec = opj_create_compress(OPJ_CODEC_J2K);
	opj_stream_t *stream = opj_stream_create_default_file_stream(path, OPJ_FALSE);
	ck_assert(opj_setup_encoder(codec, &parameters, image) &&
		opj_start_compress(codec, image, stream) && opj_encode(codec, stream) &&
		opj_end_compress(codec, stream));
	opj_stream_destroy(stream);
	opj_destroy_codec(codec);
	opj_image_destroy(image);

	ck_assert(g_file_get_contents(path, &contents, &length, NULL));
	g_unlink(path);
	return g_byte_array_new_take((uint8_t *) contents, length);
}

START_TEST(every_style_decodes_exactly)
{
	EncoderOptions options = { 131, 77, .formats = { { 12 } }, .style.levels = 2, .seed = _i };
	g_autoptr(File) file = file_new(&options);

	g_byte_array_unref(file->bytes);
	file->bytes = encode_with_openjpeg(&options, _i);
	ck_assert_uint_eq(file_get(file, file_find(file, COD, 0) + 12, 1), _i);
	assert_clean(file, 0);
	assert_clean(file, 1);
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("classic");

	tcase_add_loop_test(test_case(suite, "OpenJPEG"), every_style_decodes_exactly, 0, 64);
	return suite;
}
