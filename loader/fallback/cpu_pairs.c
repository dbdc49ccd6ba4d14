#include "loader/fallback/cpu_pairs.h"

/* Samples `x` up to `end`, counted from the first pair and all of one half, are to copy their
 * mirror images among `first` to `last`.
 */
HTJ2K_INLINE int
add_mirrors(Htj2kHalf *half, int count, int x, int end, int first, int last, int value_bytes)
{
	for (; x < end; x += 2, count++) {
		int image = x;

		do
			image = image < first ? 2 * first - image : 2 * last - image;
		while (image < first || image > last);
		half->mirrored[count] = (x >> 1) * value_bytes;
		half->images[count] = (image >> 1) * value_bytes;
	}
	return count;
}

/* The support is narrower than the pairs only where the bounds cut it. */
void
htj2k_pairs_lay_out(
	Htj2kPairs *pairs, const Htj2kRect *area, const Htj2kRect *support, Htj2kKind kind)
{
	int steps = htj2k_lifting_steps(kind), value_bytes = htj2k_kind_bytes(kind);
	int64_t origin = (area->x0 - steps) & ~(int64_t) 1;
	int first = (int) (support->x0 - origin), last = (int) (support->x1 - 1 - origin);

	pairs->count = htj2k_pairs_count(*area, steps);
	pairs->area_start = (area->x0 - origin + steps - 1) * value_bytes;
	for (int high = 0; high < 2; high++) {
		Htj2kHalf *half = &pairs->halves[high];
		int count = 0;

		if (first < last) {
			count = add_mirrors(half, 0, 2 - high, first, first, last, value_bytes);
			count = add_mirrors(half, count, last + 1 + ((last + 1 + high) & 1),
				2 * (int) pairs->count, first, last, value_bytes);
		}
		half->start = ((first + 1 - high) >> 1) * value_bytes;
		half->n_mirrored = count;
	}
}
