/* Loads an HTJ2K file with libvips' C++ API. The module has no header and is not linked in.
 *
 *   c++ load.cpp $(pkg-config --cflags --libs vips-cpp) -o load && ./load FILE
 */
#include <cmath>
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>

#include <vips/vips8>

using vips::VImage;

static void
describe(const char *label, const VImage &image)
{
	long mean = std::lround(image.avg());

	std::cout << label << ": " << image.width() << "x" << image.height() << ", mean " << mean
			  << ", by " << image.get_string(VIPS_META_LOADER) << "\n";
}

static void
load(const char *path)
{
	std::ifstream file(path, std::ios::binary);
	std::string data(std::istreambuf_iterator<char>(file), {});

	describe("file", VImage::new_from_file(path));
	describe("buffer", VImage::new_from_buffer(data, ""));
	describe("stream", VImage::new_from_source(vips::VSource::new_from_file(path), ""));
	describe("options",
		VImage::new_from_file(path, VImage::option()->set("page", 2)->set("engine", "cpu")));

	/* VOption has no string output, so this takes the C call. */
	g_autofree char *stats = nullptr;
	if (vips_call("htj2kstats", &stats, nullptr))
		throw vips::VError();
	std::cout << "stats: " << stats << "\n";

	/* Pixels are decoded on demand, so damage shows when they are used. */
	try {
		VImage::new_from_buffer(data.data(), data.size() / 2, "").avg();
	} catch (const vips::VError &error) {
		std::cout << "error: " << error.what();
	}
}

int
main(int argc, char **argv)
{
	if (VIPS_INIT(argv[0]) || argc != 2)
		vips_error_exit("usage: load FILE");
	try {
		load(argv[1]);
	} catch (const std::exception &error) {
		std::cerr << error.what();
		return 1;
	}
	return 0;
}
