/* The decoded windows of one load: a bounded cache that decodes what it lacks. Any thread may use
 * it at any time.
 */
#pragma once

#include "loader/choice.h"
#include "loader/source_input.h"

/* Counted references keep it alive after it leaves the cache. */
typedef struct {
	Htj2kRect area;
	Htj2kPixels pixels;
	size_t bytes;

	_Atomic int n_references;
	bool is_stale; /* From a pipeline that has ended, so no sign of a sweep */
} Htj2kWindow;

typedef struct Htj2kWindows Htj2kWindows;

/* The codestream and its input must outlive it. */
Htj2kWindows *htj2k_windows_new(
	Htj2kCodestream *codestream, Htj2kSourceInput *input, Htj2kView view, Htj2kEngine engine);
void htj2k_windows_free(Htj2kWindows *windows);

/* A reference to a window that holds the top left pixel of `wanted`, and usually all of it. */
Htj2kWindow *htj2k_windows_get(Htj2kWindows *windows, Htj2kRect wanted, GError **error);
void htj2k_window_unref(Htj2kWindow *window);

/* Starts to decode the page on other threads, if it is small enough to keep while idle and that is
 * likely to help. If so, catch up before the windows are freed or their input's bytes may go.
 */
bool htj2k_windows_start_early(Htj2kWindows *windows);
void htj2k_windows_catch_up(Htj2kWindows *windows);

/* For when the load goes idle: keeps a few small windows, and nothing pinned. */
void htj2k_windows_minimise(Htj2kWindows *windows);

static inline bool
htj2k_rect_holds_corner(Htj2kRect area, Htj2kRect wanted)
{
	return htj2k_rect_contains(
		area, (Htj2kRect){ wanted.x0, wanted.y0, wanted.x0 + 1, wanted.y0 + 1 });
}
