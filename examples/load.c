/* Loads an HTJ2K file with libvips' C API. The module has no header and is not linked in.
 *
 *   cc load.c $(pkg-config --cflags --libs vips) -o load && ./load FILE
 */
#include <stdio.h>
#include <vips/vips.h>

/* Takes the image. Pixels are decoded on demand, so damage shows here rather than at the load. */
static void
describe(const char *label, VipsImage *image)
{
	const char *loader;
	double mean;

	if (!image || vips_avg(image, &mean, NULL) ||
		vips_image_get_string(image, VIPS_META_LOADER, &loader)) {
		printf("error: %s", vips_error_buffer());
		vips_error_clear();
	}
	else
		printf("%s: %dx%d, mean %.0f, by %s\n", label, image->Xsize, image->Ysize, mean, loader);
	VIPS_UNREF(image);
}

int
main(int argc, char **argv)
{
	g_autofree char *data = NULL;
	gsize length;

	if (VIPS_INIT(argv[0]) || argc != 2 || !g_file_get_contents(argv[1], &data, &length, NULL))
		vips_error_exit("usage: load FILE");

	describe("file", vips_image_new_from_file(argv[1], NULL));
	describe("buffer", vips_image_new_from_buffer(data, length, "", NULL));

	VipsSource *source = vips_source_new_from_file(argv[1]);
	describe("stream", vips_image_new_from_source(source, "", NULL));
	VIPS_UNREF(source);

	/* The module's enumerations go by name, in an option string. */
	g_autofree char *with_engine = g_strconcat(argv[1], "[engine=cpu]", NULL);
	describe("options", vips_image_new_from_file(with_engine, "page", 2, NULL));

	g_autofree char *stats = NULL;
	if (vips_call("htj2kstats", &stats, NULL))
		vips_error_exit(NULL);
	printf("stats: %s\n", stats);

	describe("half", vips_image_new_from_buffer(data, length / 2, "", NULL));
	return 0;
}
