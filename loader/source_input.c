#include "loader/source_input.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A custom source may be a network, or a callback in a slow language: ask it for large pieces. */
#define CHUNK_BYTES 65536

struct Htj2kSourceInput {
	Htj2kInput input;
	VipsSource *source;
	pthread_mutex_t lock;

	/* A regular file. Without a path the descriptor is the source's, and stays open. */
	char *path;
	int descriptor, n_holds;
	struct stat original;

	/* Any other seekable source. */
	uint8_t *chunk;
	uint64_t chunk_offset;
	size_t chunk_length;
};

static gboolean
changed(GError **error)
{
	return htj2k_fail(
		error, HTJ2K_ERROR_IO, "the file was truncated, changed or replaced while open");
}

static gboolean
read_file(Htj2kInput *base, uint64_t offset, void *to, size_t length, GError **error)
{
	const Htj2kSourceInput *input = (Htj2kSourceInput *) base;

	for (size_t done = 0; done < length;) {
		ssize_t got =
			pread(input->descriptor, (uint8_t *) to + done, length - done, (off_t) (offset + done));

		if (got == 0)
			return changed(error);
		if (got < 0 && errno != EINTR)
			return htj2k_fail(error, HTJ2K_ERROR_IO, "cannot read the file: %s", g_strerror(errno));
		done += MAX(got, 0);
	}
	return TRUE;
}

static gboolean
seek_and_read(VipsSource *source, uint64_t offset, uint8_t *to, size_t length, GError **error)
{
	gint64 got = vips_source_seek(source, (gint64) offset, SEEK_SET) < 0 ? -1 : 1;

	for (size_t done = 0; done < length && got > 0; done += got)
		got = vips_source_read(source, to + done, length - done);
	return got > 0 ||
		htj2k_fail(error, HTJ2K_ERROR_IO,
			got ? "cannot read the source" : "the source was truncated while open");
}

static gboolean
read_through_chunk(
	Htj2kSourceInput *input, uint64_t offset, void *to, size_t length, GError **error)
{
	if (offset < input->chunk_offset ||
		offset + length > input->chunk_offset + input->chunk_length) {
		size_t size = MIN(CHUNK_BYTES, input->input.length - offset);

		input->chunk_length = 0;
		if (!seek_and_read(input->source, offset, input->chunk, size, error))
			return FALSE;
		input->chunk_offset = offset;
		input->chunk_length = size;
	}
	memcpy(to, input->chunk + (offset - input->chunk_offset), length);
	return TRUE;
}

static gboolean
read_source(Htj2kInput *base, uint64_t offset, void *to, size_t length, GError **error)
{
	Htj2kSourceInput *input = (Htj2kSourceInput *) base;

	/* A thumbnail opens one source several times, and each load reads it when it pleases. */
	pthread_mutex_t *lock = g_object_get_data(G_OBJECT(input->source), "htj2k-lock");
	pthread_mutex_lock(lock);

	gboolean ok = length > CHUNK_BYTES / 4 ? seek_and_read(input->source, offset, to, length, error)
										   : read_through_chunk(input, offset, to, length, error);
	pthread_mutex_unlock(lock);
	return ok;
}

static gboolean
is_unchanged(const Htj2kSourceInput *input)
{
	const struct stat *was = &input->original;
	struct stat now;

	return fstat(input->descriptor, &now) == 0 && now.st_dev == was->st_dev &&
		now.st_ino == was->st_ino && now.st_size == was->st_size &&
		now.st_mtim.tv_sec == was->st_mtim.tv_sec && now.st_mtim.tv_nsec == was->st_mtim.tv_nsec;
}

static void
close_file(Htj2kSourceInput *input)
{
	if (input->path && input->descriptor >= 0) {
		close(input->descriptor);
		input->descriptor = -1;
	}
}

/* Non-blocking, in case the name has since been given to a FIFO. */
static gboolean
open_file(Htj2kSourceInput *input, GError **error)
{
	input->descriptor = open(input->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (input->descriptor < 0)
		return htj2k_fail(error, HTJ2K_ERROR_IO, "cannot reopen the file: %s", g_strerror(errno));
	if (is_unchanged(input))
		return TRUE;

	close_file(input);
	return changed(error);
}

gboolean
htj2k_source_input_hold(Htj2kSourceInput *input, GError **error)
{
	pthread_mutex_lock(&input->lock);

	gboolean ok = !input->path || input->n_holds > 0 || open_file(input, error);
	input->n_holds += ok;
	pthread_mutex_unlock(&input->lock);
	return ok;
}

gboolean
htj2k_source_input_release(Htj2kSourceInput *input, GError **error)
{
	gboolean ok = input->descriptor < 0 || is_unchanged(input) || changed(error);

	pthread_mutex_lock(&input->lock);
	if (--input->n_holds == 0)
		close_file(input);
	pthread_mutex_unlock(&input->lock);
	return ok;
}

static int
use_file(Htj2kSourceInput *input, int descriptor, const char *filename)
{
	input->input = (Htj2kInput){ .length = input->original.st_size, .read = read_file };
	if (!filename || input->original.st_nlink == 0) {
		input->descriptor = descriptor;
		return 0;
	}

	/* libvips closes the source's own descriptor whenever it likes, and the program may chdir(). */
	g_autofree char *folder = g_get_current_dir();
	input->path = g_path_is_absolute(filename) ? g_strdup(filename)
											   : g_build_filename(folder, filename, NULL);
	input->descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
	if (input->descriptor < 0) {
		vips_error_system(errno, filename, "%s", "cannot open");
		return -1;
	}
	return 0;
}

static int
use_seekable(Htj2kSourceInput *input)
{
	gint64 length = vips_source_length(input->source);
	pthread_mutex_t *lock = g_new(pthread_mutex_t, 1);

	pthread_mutex_init(lock, NULL);
	if (!g_object_replace_data(G_OBJECT(input->source), "htj2k-lock", NULL, lock, g_free, NULL))
		g_free(lock);

	input->input = (Htj2kInput){ .length = length, .read = read_source, .may_stall = true };
	input->chunk = g_malloc(CHUNK_BYTES);
	return length < 0 ? -1 : 0;
}

static int
use_source(Htj2kSourceInput *input, VipsSource *source)
{
	/* Rewinding also finds out whether it can seek. */
	if (vips_source_unminimise(source) || vips_source_rewind(source))
		return -1;

	const VipsConnection *connection = VIPS_CONNECTION(source);
	if (!source->is_pipe && fstat(connection->descriptor, &input->original) == 0 &&
		S_ISREG(input->original.st_mode))
		return use_file(input, connection->descriptor, connection->filename);
	if (!source->is_pipe && !source->data)
		return use_seekable(input);

	size_t length = 0;
	input->input.memory = vips_source_map(source, &length);
	input->input.length = length;
	return input->input.memory ? 0 : -1;
}

Htj2kSourceInput *
htj2k_source_input_new(VipsSource *source)
{
	g_autoptr(Htj2kSourceInput) input = g_new0(Htj2kSourceInput, 1);

	input->source = g_object_ref(source);
	input->descriptor = -1;
	input->n_holds = 1;
	pthread_mutex_init(&input->lock, NULL);
	return use_source(input, source) ? NULL : g_steal_pointer(&input);
}

void
htj2k_source_input_free(Htj2kSourceInput *input)
{
	if (!input)
		return;
	close_file(input);
	pthread_mutex_destroy(&input->lock);
	g_object_unref(input->source);
	g_free(input->path);
	g_free(input->chunk);
	g_free(input);
}

void
htj2k_source_input_take_over(Htj2kSourceInput *input)
{
	if (input->path)
		vips_source_minimise(input->source);
}

Htj2kInput *
htj2k_source_input_get(Htj2kSourceInput *input)
{
	return &input->input;
}
