#include "loader/sweep.h"

/* A window that ends this far before a row of blocks needs none of it, nor of a row that starts
 * there in the level below.
 */
#define MARGIN 12

/* libvips' workers run out of order, so a request can land this far ahead of the sweep. */
#define LONGEST_JUMP 512

/* A rectangle as seen along one axis, mirrored if need be so that the sweep runs forwards. */
typedef struct {
	int64_t start, end; /* Along the sweep */
	int64_t low, high; /* Across it */
} Span;

typedef struct {
	int axis;
	bool backwards;
} Direction;

/* Reading order comes first. */
static const Direction directions[] = { { 1, false }, { 0, false }, { 1, true }, { 0, true } };

static Span
to_span(Htj2kRect rect, Direction direction)
{
	Span span = direction.axis ? (Span){ rect.y0, rect.y1, rect.x0, rect.x1 }
							   : (Span){ rect.x0, rect.x1, rect.y0, rect.y1 };

	return direction.backwards ? (Span){ -span.end, -span.start, span.low, span.high } : span;
}

static Htj2kRect
to_rect(Span span, Direction direction)
{
	if (direction.backwards)
		span = (Span){ -span.end, -span.start, span.low, span.high };
	return direction.axis ? (Htj2kRect){ span.low, span.start, span.high, span.end }
						  : (Htj2kRect){ span.start, span.low, span.end, span.high };
}

static unsigned
side_ahead(Direction direction)
{
	if (direction.axis)
		return direction.backwards ? HTJ2K_SIDE_TOP : HTJ2K_SIDE_BOTTOM;
	return direction.backwards ? HTJ2K_SIDE_LEFT : HTJ2K_SIDE_RIGHT;
}

static Htj2kRect
page_bounds(const Htj2kSweepRules *rules)
{
	return htj2k_image_to_page(rules->image, rules->image->bounds, rules->page);
}

/* The far edge of the tile that holds the pixel before `edge`. */
static int64_t
tile_edge(const Htj2kSweepRules *rules, Direction direction, int64_t edge)
{
	const Htj2kImage *image = rules->image;
	int64_t step = (int64_t) (direction.axis ? image->finest_dy : image->finest_dx) << rules->page;
	int64_t origin = direction.axis ? image->tile_y0 : image->tile_x0;
	int64_t size = direction.axis ? image->tile_height : image->tile_width;
	int64_t pixel = direction.backwards ? -edge : edge - 1;
	int64_t tile_start = origin + (pixel * step - origin) / size * size;

	return direction.backwards ? -htj2k_ceil_div(tile_start, step)
							   : htj2k_ceil_div(tile_start + size, step);
}

/* Moves the leading edge of a window on, for as long as that takes in no more blocks. */
static int64_t
round_edge(const Htj2kSweepRules *rules, Direction direction, int64_t edge)
{
	int64_t page_end = to_span(page_bounds(rules), direction).end;
	int64_t block = direction.axis ? rules->image->block_height : rules->image->block_width;
	int64_t pitch = MAX(2 * block, 64);

	if (edge >= page_end)
		return page_end;

	int64_t tile_end = tile_edge(rules, direction, edge);
	int64_t rounded = ((edge + MARGIN + pitch - 1) & -pitch) - MARGIN;
	return MIN(page_end, rules->whole_tiles || rounded + MARGIN >= tile_end ? tile_end : rounded);
}

static Htj2kRect
round_out(const Htj2kSweepRules *rules, Htj2kRect rect)
{
	for (size_t i = 0; i < G_N_ELEMENTS(directions); i++) {
		Span span = to_span(rect, directions[i]);

		span.end = round_edge(rules, directions[i], span.end);
		rect = to_rect(span, directions[i]);
	}
	return rect;
}

/* Widens `front` over the windows that stand beside it, level with its leading edge. */
static Span
widen_front(Span front, Direction direction, const Htj2kRect *recent, size_t n_recent)
{
	for (bool grew = true; grew;) {
		grew = false;
		for (size_t i = 0; i < n_recent; i++) {
			Span other = to_span(recent[i], direction);

			if (other.end == front.end && other.low <= front.high && other.high >= front.low &&
				(other.low < front.low || other.high > front.high)) {
				front.low = MIN(front.low, other.low);
				front.high = MAX(front.high, other.high);
				grew = true;
			}
		}
	}
	return front;
}

static int64_t
usual_thickness(const Htj2kSweepRules *rules, Span span)
{
	return MAX(rules->usual_pixels / (span.high - span.low), rules->least_thickness);
}

/* Ends `span` about `thickness` on. It must keep the start of `missing`, from its low corner. */
static Htj2kStep
finish_step(
	const Htj2kSweepRules *rules, Direction direction, Span span, int64_t thickness, Span missing)
{
	int64_t page_end = to_span(page_bounds(rules), direction).end;
	int64_t needed = direction.backwards ? missing.end : missing.start + 1;
	int64_t end = MAX(span.start + thickness - MARGIN, needed);
	int64_t tile_end = tile_edge(rules, direction, MIN(end, page_end));

	/* Leave no sliver of a tile or of the page: the next window would need the same blocks. */
	if (page_end - end <= thickness / 4)
		end = page_end;
	else if (tile_end - end <= thickness / 2)
		end = tile_end;
	span.end = round_edge(rules, direction, end);

	Htj2kStep step = { .pixels_in_sight = (page_end - span.start) * (span.high - span.low) };
	int64_t longest = MAX(rules->most_pixels / (span.end - span.start), 1);
	if (span.high - span.low > longest) {
		span.low = MAX(span.low, MIN(missing.low, span.high - longest));
		span.high = round_edge(rules, (Direction){ !direction.axis, false }, span.low + longest);
	}

	step.area =
		rules->whole_tiles ? round_out(rules, to_rect(span, direction)) : to_rect(span, direction);
	step.next_sides = ~side_ahead((Direction){ direction.axis, !direction.backwards }) & 15;
	return step;
}

static Htj2kStep
first_step(const Htj2kSweepRules *rules, Htj2kRect missing)
{
	Direction down = directions[0];
	Htj2kRect page = page_bounds(rules);
	Span span = to_span(round_out(rules, missing), down);
	int64_t thickness = usual_thickness(rules, span);

	/* Whoever asks for whole rows at the top almost always reads on. */
	bool reads_all = missing.x0 == page.x0 && missing.x1 == page.x1 && span.start == page.y0;
	if (reads_all || span.end - span.start > thickness ||
		(span.end - span.start) * (span.high - span.low) > rules->most_pixels)
		return finish_step(rules, down, span,
			reads_all ? thickness : MIN(thickness, span.end - span.start), to_span(missing, down));
	return (Htj2kStep){ to_rect(span, down), 15, htj2k_rect_area(missing) };
}

Htj2kStep
htj2k_sweep_step(
	const Htj2kSweepRules *rules, Htj2kRect missing, const Htj2kRect *recent, size_t n_recent)
{
	Htj2kRect page = page_bounds(rules);

	if (htj2k_rect_area(page) <= rules->usual_pixels / 16)
		return (Htj2kStep){ page, 0, htj2k_rect_area(page) };

	for (size_t i = 0; i < n_recent; i++)
		for (size_t d = 0; d < G_N_ELEMENTS(directions); d++) {
			Direction direction = directions[d];
			Span last = to_span(recent[i], direction), wanted = to_span(missing, direction);
			int64_t jump = wanted.start - last.end;

			if (jump < 0 || jump > LONGEST_JUMP || wanted.low >= last.high ||
				wanted.high <= last.low ||
				(direction.backwards && wanted.end - wanted.start > LONGEST_JUMP))
				continue;

			Span front = widen_front(last, direction, recent, n_recent);
			Span span = { last.end, wanted.end, MIN(front.low, wanted.low),
				MAX(front.high, wanted.high) };
			int64_t thickness = MAX((last.end - last.start) * rules->growth, span.end - span.start);
			return finish_step(
				rules, direction, span, MIN(thickness, usual_thickness(rules, span)), wanted);
		}
	return first_step(rules, missing);
}

bool
htj2k_sweep_is_near(Htj2kRect a, Htj2kRect b)
{
	Htj2kRect around = { a.x0 - LONGEST_JUMP, a.y0 - LONGEST_JUMP, a.x1 + LONGEST_JUMP,
		a.y1 + LONGEST_JUMP };

	return !htj2k_rect_is_empty(htj2k_rect_intersect(around, b));
}
