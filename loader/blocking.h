/* Keeps the module off where an operator has closed JPEG 2000, even without knowing of the module.
 */
#pragma once

#include <glib-object.h>

/* libvips applies a block only to the classes that exist at the time. Call this once ours do. */
void htj2k_inherit_untrusted_block(void);

/* Whether one of our three loader types must not be used. */
gboolean htj2k_is_blocked(GType type);

/* The stock class that does the same job as one of ours, or 0 if libvips has none. */
GType htj2k_stock_type(GType type);
