#include "tests/gpu/auto_loads.h"

Encoded *
auto_loads_encode(int64_t side)
{
	return encoder_encode(&(EncoderOptions){
		.width = side, .height = side, .style.levels = 1, .picture = ENCODER_PICTURE_SPARSE });
}

static VipsRegion *
read_whole(const Encoded *encoded, const char *options)
{
	g_autoptr(VipsImage) image = module_open(encoded, options);
	g_autoptr(VipsRegion) region = vips_region_new(image);
	VipsRect all = { 0, 0, image->Xsize, image->Ysize };

	return vips_region_prepare(region, &all) == 0 ? g_steal_pointer(&region) : NULL;
}

bool
auto_loads_try(const Encoded *encoded, const char *options)
{
	g_autoptr(VipsRegion) cpu = read_whole(encoded, "engine=cpu");

	vips_error_clear();

	g_autoptr(VipsRegion) region = read_whole(encoded, options);

	for (int y = 0; region && y < region->valid.height; y++)
		if (memcmp(VIPS_REGION_ADDR(region, 0, y), VIPS_REGION_ADDR(cpu, 0, y),
				VIPS_REGION_SIZEOF_LINE(region)) != 0)
			ck_abort_msg("row %d is not the CPU's", y);
	return region != NULL;
}
