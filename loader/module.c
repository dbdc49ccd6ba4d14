/* The module's one exported symbol. Every libvips program runs it, so it only registers types. */
#include <gmodule.h>

#include "loader/blocking.h"
#include "loader/operations.h"
#include "loader/patches.h"

__attribute__((visibility("default"))) const char *g_module_check_init(GModule *module);

const char *
g_module_check_init(GModule *module)
{
	/* A program may load a second copy, such as its own beside an installed one. */
	if (g_type_from_name("VipsForeignLoadJp2kHt"))
		return NULL;

	g_module_make_resident(module);
	g_type_ensure(vips_foreign_load_jp2k_ht_file_get_type());
	g_type_ensure(vips_foreign_load_jp2k_ht_buffer_get_type());
	g_type_ensure(vips_foreign_load_jp2k_ht_source_get_type());
	g_type_ensure(vips_htj2k_stats_get_type());
	htj2k_inherit_untrusted_block();
	htj2k_patch_jp2kload();
	return NULL;
}
