/* The operations that the module adds to libvips. */
#pragma once

#include <glib-object.h>

GType vips_foreign_load_jp2k_ht_get_type(void);
GType vips_foreign_load_jp2k_ht_file_get_type(void);
GType vips_foreign_load_jp2k_ht_buffer_get_type(void);
GType vips_foreign_load_jp2k_ht_source_get_type(void);
GType vips_htj2k_stats_get_type(void);
