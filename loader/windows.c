#include "loader/windows.h"

#include <pthread.h>
#include <stdatomic.h>

#include "loader/cuda_engine.h"
#include "loader/fallback/workers.h"

#define USUAL_WINDOWS 64
#define USUAL_BYTES ((size_t) 16 << 20)
#define IDLE_BYTES ((size_t) 2 << 20)

/* Some of libvips' workers lag far behind, so besides the newest window one is always kept, and two
 * unless they come to more than this.
 */
#define KEPT_PAIR_BYTES ((size_t) 80 << 20)

/* The cache grows, this far at most, whenever a window that it pushed out is wanted again. */
#define MOST_WINDOWS 512
#define MOST_BYTES ((size_t) 256 << 20)
#define EVICTIONS_REMEMBERED 128

/* The carry's bound: per sample of the page's longer side, room for some rows of blocks at every
 * level. Only what a sweep needs is ever used.
 */
#define CARRY_BYTES_PER_SAMPLE 2048
#define LEAST_CARRY_BYTES ((int64_t) 16 << 20)
#define MOST_CARRY_BYTES ((int64_t) 256 << 20)

struct Htj2kWindows {
	Htj2kSourceInput *input;
	Htj2kRequest request; /* What all windows have in common; its area is the page */
	Htj2kEngine engine;

	const char *_Atomic reason_told;
	_Atomic bool damage_told;
	_Atomic bool cautious; /* Reading ahead has failed, so do no more of it */
	Htj2kWorkersJob *_Atomic head_start;

	pthread_mutex_t lock; /* Guards the rest */
	pthread_cond_t decoded;
	GQueue cache; /* The latest used first */
	size_t cached_bytes, bytes_allowed, windows_allowed;
	Htj2kRect evicted[EVICTIONS_REMEMBERED]; /* A ring */
	size_t n_evicted;
	GSList *in_flight; /* Htj2kRect */
};

/* What to decode, and the state of the cache from which that was worked out. */
typedef struct {
	Htj2kRect missing;
	Htj2kRect recent[USUAL_WINDOWS];
	size_t n_recent;

	Htj2kChoice choice;
	Htj2kStep step;
} Job;

static void
forget_growth(Htj2kWindows *windows)
{
	windows->bytes_allowed = USUAL_BYTES;
	windows->windows_allowed = USUAL_WINDOWS;
	windows->n_evicted = 0;
}

Htj2kWindows *
htj2k_windows_new(
	Htj2kCodestream *codestream, Htj2kSourceInput *input, Htj2kView view, Htj2kEngine engine)
{
	const Htj2kImage *image = htj2k_codestream_image(codestream);
	Htj2kRect page = htj2k_image_to_page(image, image->bounds, view.page);
	int64_t carry_bytes = MAX(htj2k_rect_width(page), htj2k_rect_height(page)) *
		image->n_components * CARRY_BYTES_PER_SAMPLE;
	Htj2kWindows *windows = g_new0(Htj2kWindows, 1);

	windows->input = input;
	windows->engine = engine;
	windows->request = (Htj2kRequest){ .codestream = codestream,
		.view = view,
		.area = page,
		.may_fall_back = engine == HTJ2K_ENGINE_AUTO,
		.carry = htj2k_carry_new(CLAMP(carry_bytes, LEAST_CARRY_BYTES, MOST_CARRY_BYTES)) };
	forget_growth(windows);
	pthread_mutex_init(&windows->lock, NULL);
	pthread_cond_init(&windows->decoded, NULL);
	return windows;
}

void
htj2k_window_unref(Htj2kWindow *window)
{
	if (--window->n_references > 0)
		return;
	htj2k_pixels_clear(&window->pixels);
	g_free(window);
}

static void
evict(Htj2kWindows *windows, GList *link)
{
	Htj2kWindow *window = link->data;

	windows->cached_bytes -= window->bytes;
	g_queue_delete_link(&windows->cache, link);
	htj2k_window_unref(window);
}

void
htj2k_windows_free(Htj2kWindows *windows)
{
	if (!windows)
		return;
	while (windows->cache.head)
		evict(windows, windows->cache.head);
	htj2k_carry_free(windows->request.carry);
	pthread_mutex_destroy(&windows->lock);
	pthread_cond_destroy(&windows->decoded);
	g_free(windows);
}

void
htj2k_windows_minimise(Htj2kWindows *windows)
{
	size_t kept_bytes = 0;

	pthread_mutex_lock(&windows->lock);
	for (GList *link = windows->cache.head, *next; link; link = next) {
		Htj2kWindow *window = link->data;

		next = link->next;
		window->is_stale = true;
		if (window->pixels.pinned || kept_bytes + window->bytes > IDLE_BYTES)
			evict(windows, link);
		else
			kept_bytes += window->bytes;
	}
	forget_growth(windows);
	pthread_mutex_unlock(&windows->lock);

	if (windows->request.carry)
		htj2k_carry_empty(windows->request.carry);
	htj2k_codestream_trim(windows->request.codestream);
	windows->cautious = false;
}

static Htj2kWindow *
find(Htj2kWindows *windows, Htj2kRect wanted)
{
	GList *best = NULL;

	for (GList *link = windows->cache.head; link; link = link->next) {
		const Htj2kWindow *window = link->data;

		if (htj2k_rect_contains(window->area, wanted)) {
			best = link;
			break;
		}
		if (!best && htj2k_rect_holds_corner(window->area, wanted))
			best = link;
	}
	if (!best)
		return NULL;

	Htj2kWindow *window = best->data;
	g_queue_unlink(&windows->cache, best);
	g_queue_push_head_link(&windows->cache, best);
	window->n_references++;
	return window;
}

/* Steps of one sweep are taken in turn, so that each finds what the last one carried over. */
static bool
must_wait(const Htj2kWindows *windows, Htj2kRect wanted)
{
	for (const GSList *link = windows->in_flight; link; link = link->next)
		if (htj2k_sweep_is_near(*(const Htj2kRect *) link->data, wanted))
			return true;
	return false;
}

static Htj2kStep
shape(const Htj2kWindows *windows, const Htj2kRequest *request, const Job *job, Htj2kEngine engine)
{
	Htj2kSweepRules rules = htj2k_engine_rules(engine, request);

	if (windows->cautious)
		rules.usual_pixels = rules.least_thickness = 1;
	return htj2k_sweep_step(&rules, job->missing, job->recent, job->n_recent);
}

static void
prepare_job(const Htj2kWindows *windows, const Htj2kRequest *request, Htj2kRect wanted, Job *job)
{
	job->n_recent = 0;
	for (const GList *link = windows->cache.head; link; link = link->next) {
		const Htj2kWindow *window = link->data;
		Htj2kRect held = htj2k_rect_intersect(window->area, wanted);

		/* A backward sweep already has the bottom or the right of what is wanted. */
		if (!htj2k_rect_is_empty(held) && held.x0 == wanted.x0 && held.x1 == wanted.x1)
			wanted.y1 = held.y0;
		else if (!htj2k_rect_is_empty(held) && held.y0 == wanted.y0 && held.y1 == wanted.y1)
			wanted.x1 = held.x0;
		if (!window->is_stale && job->n_recent < USUAL_WINDOWS)
			job->recent[job->n_recent++] = window->area;
	}
	job->missing = wanted;

	job->choice = (Htj2kChoice){ windows->engine,
		htj2k_codestream_image(request->codestream)->is_ht ? "it was asked for"
														   : "the codestream is Part 1" };
	if (windows->engine == HTJ2K_ENGINE_AUTO)
		job->choice = htj2k_choose_engine(request, shape(windows, request, job, HTJ2K_ENGINE_CPU));
	job->step = shape(windows, request, job, job->choice.engine);
}

/* Gives up the device, and then the read-ahead, before it gives up. */
static gboolean
decode(Htj2kWindows *windows, Htj2kRequest request, const Job *job, Htj2kWindow *window,
	GError **error)
{
	Htj2kChoice choice = job->choice;
	Htj2kStep step = job->step;

	for (;;) {
		g_autoptr(GError) cause = NULL;

		if (windows->reason_told != choice.reason)
			g_info("htj2kload: engine %s, because %s", htj2k_engine_name(choice.engine),
				choice.reason);
		windows->reason_told = choice.reason;

		window->area = request.area = step.area;
		request.next_sides = step.next_sides;
		if (htj2k_engine_function(choice.engine)(&request, &window->pixels, &cause))
			return TRUE;
		htj2k_pixels_clear(&window->pixels);

		if (cause->code == HTJ2K_ERROR_DEVICE && request.may_fall_back &&
			choice.engine == HTJ2K_ENGINE_CUDA) {
			g_info("htj2kload: %s", cause->message);
			choice = (Htj2kChoice){ HTJ2K_ENGINE_CPU, "the GPU failed" };
			step = shape(windows, &request, job, choice.engine);
		}
		else if (cause->code != HTJ2K_ERROR_DEVICE && cause->code != HTJ2K_ERROR_IO &&
			!htj2k_rect_contains(job->missing, step.area)) {
			windows->cautious = true;
			step.area = htj2k_rect_intersect(step.area, job->missing);
		}
		else {
			g_propagate_error(error, g_steal_pointer(&cause));
			return FALSE;
		}
	}
}

static size_t
bytes_of(const Htj2kWindows *windows, Htj2kRect area)
{
	Htj2kRequest request = windows->request;

	request.area = area;
	return htj2k_request_bytes(&request);
}

static Htj2kWindow *
make_window(Htj2kWindows *windows, const Htj2kRequest *request, const Job *job, GError **error)
{
	if (!htj2k_source_input_hold(windows->input, error))
		return NULL;

	Htj2kWindow *window = g_new0(Htj2kWindow, 1);
	g_autoptr(GError) cause = NULL;
	window->n_references = 1;
	decode(windows, *request, job, window, &cause);

	/* A file that changed explains any damage, and spoils a window that seemed good. */
	if (!htj2k_source_input_release(windows->input, error) || cause) {
		if (!*error)
			*error = g_steal_pointer(&cause);
		htj2k_window_unref(window);
		return NULL;
	}

	if (window->pixels.damage && !atomic_exchange(&windows->damage_told, true))
		g_warning("htj2kload: salvaged a damaged file: %s", window->pixels.damage->message);
	window->bytes = bytes_of(windows, window->area);
	return window;
}

/* Before a decode, so that it can reuse the buffer of a window that it pushes out. */
static void
make_room(Htj2kWindows *windows)
{
	while (windows->cache.length >= windows->windows_allowed ||
		(windows->cached_bytes > windows->bytes_allowed &&
			windows->cache.length > (windows->cached_bytes > KEPT_PAIR_BYTES ? 1 : 2))) {
		const Htj2kWindow *oldest = windows->cache.tail->data;

		windows->evicted[windows->n_evicted++ % EVICTIONS_REMEMBERED] = oldest->area;
		evict(windows, windows->cache.tail);
	}
}

/* Without this, the strips of a very wide page or the slanting ones of a rotation would each push
 * out the windows that the next one needs.
 */
static void
grow_if_evicted(Htj2kWindows *windows, Htj2kRect wanted)
{
	for (size_t i = 0; i < MIN(windows->n_evicted, EVICTIONS_REMEMBERED); i++)
		if (htj2k_rect_holds_corner(windows->evicted[i], wanted)) {
			size_t bytes = MAX(windows->bytes_allowed, windows->cached_bytes) +
				bytes_of(windows, windows->evicted[i]);

			windows->bytes_allowed = MIN(bytes, MOST_BYTES);
			windows->windows_allowed = MIN(windows->windows_allowed + 1, MOST_WINDOWS);
			windows->evicted[i] = (Htj2kRect){ 0 };
			return;
		}
}

/* Called with the lock held, which it lets go of meanwhile. */
static Htj2kWindow *
add_window(Htj2kWindows *windows, Htj2kRect wanted, GError **error)
{
	Htj2kRequest request = windows->request;
	Job job;

	request.threads = vips_concurrency_get();
	prepare_job(windows, &request, wanted, &job);
	grow_if_evicted(windows, wanted);
	make_room(windows);
	windows->in_flight = g_slist_prepend(windows->in_flight, &job.step.area);
	pthread_mutex_unlock(&windows->lock);

	Htj2kWindow *window = make_window(windows, &request, &job, error);

	pthread_mutex_lock(&windows->lock);
	windows->in_flight = g_slist_remove(windows->in_flight, &job.step.area);
	pthread_cond_broadcast(&windows->decoded);
	if (window) {
		make_room(windows);
		window->n_references++;
		windows->cached_bytes += window->bytes;
		g_queue_push_head(&windows->cache, window);
	}
	return window;
}

static Htj2kWindow *
find_or_add(Htj2kWindows *windows, Htj2kRect wanted, GError **error)
{
	pthread_mutex_lock(&windows->lock);

	Htj2kWindow *window = find(windows, wanted);
	while (!window && must_wait(windows, wanted)) {
		pthread_cond_wait(&windows->decoded, &windows->lock);
		window = find(windows, wanted);
	}
	if (!window)
		window = add_window(windows, wanted, error);
	pthread_mutex_unlock(&windows->lock);
	return window;
}

/* A fault is left for whoever asks for the pixels to meet again. */
static void
decode_page(void *data, size_t index)
{
	Htj2kWindows *windows = data;
	g_autoptr(GError) error = NULL;
	Htj2kWindow *window = find_or_add(windows, windows->request.area, &error);

	g_clear_pointer(&window, htj2k_window_unref);
}

bool
htj2k_windows_start_early(Htj2kWindows *windows)
{
	int threads = vips_concurrency_get();
	bool on_cpu = windows->engine == HTJ2K_ENGINE_CPU ||
		(windows->engine == HTJ2K_ENGINE_AUTO && htj2k_cuda_state() != HTJ2K_CUDA_READY);

	if (threads < 2 || !on_cpu || htj2k_source_input_get(windows->input)->may_stall ||
		htj2k_request_bytes(&windows->request) > IDLE_BYTES)
		return false;
	windows->head_start = htj2k_workers_start(threads, decode_page, windows);
	return true;
}

void
htj2k_windows_catch_up(Htj2kWindows *windows)
{
	Htj2kWorkersJob *job = atomic_exchange(&windows->head_start, NULL);

	if (job)
		htj2k_workers_finish(job);
}

Htj2kWindow *
htj2k_windows_get(Htj2kWindows *windows, Htj2kRect wanted, GError **error)
{
	htj2k_windows_catch_up(windows);
	return find_or_add(windows, wanted, error);
}
