/* The three loader classes. Their type names begin with jp2kload's, which is what makes thumbnail
 * shrink on load.
 */
#include "loader/blocking.h"
#include "loader/load.h"
#include "loader/operations.h"
#include "loader/patches.h"

typedef struct {
	VipsForeignLoad parent;
	Htj2kOptions options;
	gboolean oneshot;

	/* Each subclass has one of these as its argument. */
	char *filename;
	VipsBlob *buffer;
	VipsSource *source;
} VipsForeignLoadJp2kHt;

typedef VipsForeignLoadJp2kHt VipsForeignLoadJp2kHtFile, VipsForeignLoadJp2kHtBuffer,
	VipsForeignLoadJp2kHtSource;
typedef VipsForeignLoadClass VipsForeignLoadJp2kHtClass, VipsForeignLoadJp2kHtFileClass,
	VipsForeignLoadJp2kHtBufferClass, VipsForeignLoadJp2kHtSourceClass;

G_DEFINE_ABSTRACT_TYPE(VipsForeignLoadJp2kHt, vips_foreign_load_jp2k_ht, VIPS_TYPE_FOREIGN_LOAD)
G_DEFINE_TYPE(
	VipsForeignLoadJp2kHtFile, vips_foreign_load_jp2k_ht_file, vips_foreign_load_jp2k_ht_get_type())
G_DEFINE_TYPE(VipsForeignLoadJp2kHtBuffer, vips_foreign_load_jp2k_ht_buffer,
	vips_foreign_load_jp2k_ht_get_type())
G_DEFINE_TYPE(VipsForeignLoadJp2kHtSource, vips_foreign_load_jp2k_ht_source,
	vips_foreign_load_jp2k_ht_get_type())

#define OFFSET(member) G_STRUCT_OFFSET(VipsForeignLoadJp2kHt, member)

static GType
register_engine_type(void)
{
	static GEnumValue values[] = {
		{ HTJ2K_ENGINE_AUTO, "VIPS_FOREIGN_HTJ2K_ENGINE_AUTO", "auto" },
		{ HTJ2K_ENGINE_CUDA, "VIPS_FOREIGN_HTJ2K_ENGINE_CUDA", "cuda" },
		{ HTJ2K_ENGINE_CPU, "VIPS_FOREIGN_HTJ2K_ENGINE_CPU", "cpu" },
		{ HTJ2K_ENGINE_OPENJPEG, "VIPS_FOREIGN_HTJ2K_ENGINE_OPENJPEG", "openjpeg" },
		{ HTJ2K_N_ENGINES, "VIPS_FOREIGN_HTJ2K_ENGINE_LAST", "last" },
		{ 0, NULL, NULL },
	};

	/* Before 8.18, libvips and its bindings hide an enumeration's last value as an end mark. */
	if (vips_version(0) > 8 || vips_version(1) >= 18)
		values[HTJ2K_N_ENGINES] = (GEnumValue){ 0 };
	return g_enum_register_static("VipsForeignHtj2kEngine", values);
}

static VipsForeignFlags
get_flags(VipsForeignLoad *operation)
{
	return VIPS_FOREIGN_PARTIAL;
}

static VipsForeignFlags
get_flags_filename(const char *filename)
{
	return VIPS_FOREIGN_PARTIAL;
}

static int
header(VipsForeignLoad *operation)
{
	Htj2kOptions options = ((VipsForeignLoadJp2kHt *) operation)->options;

	if (htj2k_is_blocked(G_OBJECT_TYPE(operation))) {
		vips_error(VIPS_OBJECT_GET_CLASS(operation)->nickname, "%s", "operation is blocked");
		return -1;
	}
	options.has_engine = vips_object_argument_isset(VIPS_OBJECT(operation), "engine");
	return htj2k_load_header(operation, &options);
}

static void
describe_class(VipsForeignLoadClass *class, const char *nickname, const char *description)
{
	G_OBJECT_CLASS(class)->set_property = vips_object_set_property;
	G_OBJECT_CLASS(class)->get_property = vips_object_get_property;
	VIPS_OBJECT_CLASS(class)->nickname = nickname;
	VIPS_OBJECT_CLASS(class)->description = description;
}

static void
add_flag(VipsForeignLoadClass *class, const char *name, int priority, const char *label,
	const char *help, size_t offset)
{
	VIPS_ARG_BOOL(class, name, priority, label, help, VIPS_ARGUMENT_OPTIONAL_INPUT, offset, FALSE);
}

static void
vips_foreign_load_jp2k_ht_class_init(VipsForeignLoadJp2kHtClass *class)
{
	describe_class(class, "htj2kload_base", "load HTJ2K image");
	VIPS_OPERATION_CLASS(class)->flags |= VIPS_OPERATION_UNTRUSTED;
	VIPS_FOREIGN_CLASS(class)->priority = 1;
	class->get_flags = get_flags;
	class->header = header;
	class->load = htj2k_load_pixels;

	VIPS_ARG_INT(class, "page", 20, "Page", "Load this page; each halves the size",
		VIPS_ARGUMENT_OPTIONAL_INPUT, OFFSET(options.page), 0, 100000, 0);
	VIPS_ARG_ENUM(class, "engine", 21, "Engine", "Decode with this engine",
		VIPS_ARGUMENT_OPTIONAL_INPUT, OFFSET(options.engine), register_engine_type(),
		HTJ2K_ENGINE_AUTO);
	add_flag(class, "raw", 22, "Raw", "Load the components as they are coded", OFFSET(options.raw));
	add_flag(
		class, "unlimited", 23, "Unlimited", "Lift the size limits", OFFSET(options.unlimited));
	add_flag(class, "salvage", 24, "Salvage", "Warn of damage and load what can be decoded",
		OFFSET(options.salvage));
	add_flag(class, "oneshot", 25, "One-shot", "Has no effect", OFFSET(oneshot));
}

/* When we decline, the stock loader is asked next. */
static gboolean
may_claim(GType type)
{
	return !htj2k_jp2kload_is_patched() && !htj2k_is_blocked(type);
}

/* Takes the source, which may be NULL. */
static gboolean
sniff_and_unref(VipsSource *source)
{
	g_autoptr(GObject) owner = (GObject *) source;

	return owner && htj2k_source_is_ht(source);
}

static gboolean
is_a_file(const char *filename)
{
	return may_claim(vips_foreign_load_jp2k_ht_file_get_type()) &&
		sniff_and_unref(vips_source_new_from_file(filename));
}

static gboolean
is_a_buffer(const void *data, size_t length)
{
	return may_claim(vips_foreign_load_jp2k_ht_buffer_get_type()) &&
		sniff_and_unref(vips_source_new_from_memory(data, length));
}

static gboolean
is_a_source(VipsSource *source)
{
	return may_claim(vips_foreign_load_jp2k_ht_source_get_type()) && htj2k_source_is_ht(source);
}

static void
vips_foreign_load_jp2k_ht_file_class_init(VipsForeignLoadJp2kHtFileClass *class)
{
	static const char *suffixes[] = { ".jph", ".jhc", ".j2c", ".j2k", ".jp2", NULL };

	describe_class(class, "htj2kload", "load HTJ2K image");
	VIPS_FOREIGN_CLASS(class)->suffs = suffixes;
	class->is_a = is_a_file;
	class->get_flags_filename = get_flags_filename;
	VIPS_ARG_STRING(class, "filename", 1, "Filename", "Filename to load from",
		VIPS_ARGUMENT_REQUIRED_INPUT, OFFSET(filename), NULL);
}

static void
vips_foreign_load_jp2k_ht_buffer_class_init(VipsForeignLoadJp2kHtBufferClass *class)
{
	describe_class(class, "htj2kload_buffer", "load HTJ2K image from buffer");
	class->is_a_buffer = is_a_buffer;
	VIPS_ARG_BOXED(class, "buffer", 1, "Buffer", "Buffer to load from",
		VIPS_ARGUMENT_REQUIRED_INPUT, OFFSET(buffer), VIPS_TYPE_BLOB);
}

static void
vips_foreign_load_jp2k_ht_source_class_init(VipsForeignLoadJp2kHtSourceClass *class)
{
	describe_class(class, "htj2kload_source", "load HTJ2K image from source");
	VIPS_OPERATION_CLASS(class)->flags |= VIPS_OPERATION_NOCACHE;
	class->is_a_source = is_a_source;
	VIPS_ARG_OBJECT(class, "source", 1, "Source", "Source to load from",
		VIPS_ARGUMENT_REQUIRED_INPUT, OFFSET(source), VIPS_TYPE_SOURCE);
}

static void
vips_foreign_load_jp2k_ht_init(VipsForeignLoadJp2kHt *load)
{
}

static void
vips_foreign_load_jp2k_ht_file_init(VipsForeignLoadJp2kHtFile *load)
{
}

static void
vips_foreign_load_jp2k_ht_buffer_init(VipsForeignLoadJp2kHtBuffer *load)
{
}

static void
vips_foreign_load_jp2k_ht_source_init(VipsForeignLoadJp2kHtSource *load)
{
}
