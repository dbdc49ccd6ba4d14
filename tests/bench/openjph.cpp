/* OpenJPH on its one thread, with its codestream object reused. It ends in unpacked lines. */
#include <algorithm>
#include <exception>
#include <vector>

#include <openjph/ojph_codestream.h>
#include <openjph/ojph_file.h>
#include <openjph/ojph_mem.h>
#include <openjph/ojph_params.h>

#include "tests/bench/contender.h"

static gboolean
line_agrees(
	const Subject *subject, const ojph::line_buf *line, size_t y, size_t component, GError **error)
{
	int64_t low = subject->is_signed ? -(int64_t{ 1 } << (subject->depth - 1)) : 0;
	int64_t high = low + (int64_t{ 1 } << subject->depth) - 1;

	for (size_t x = 0; x < subject->width; x++)
		if (!subject_agrees(subject, (y * subject->width + x) * subject->components + component,
				std::clamp<int64_t>(line->i32[x], low, high), error))
			return FALSE;
	return TRUE;
}

static gboolean
decode(const Caller *caller, ojph::codestream *codestream, GError **error)
{
	const Subject *subject = caller->subject;
	ojph::mem_infile file;

	file.open(subject->bytes, subject->length);
	codestream->restart();
	codestream->read_headers(&file);
	codestream->restrict_input_resolution(subject->page, subject->page);
	codestream->create();

	size_t lines = 0;
	for (size_t component = 0; component < subject->components; component++)
		lines += codestream->access_siz().get_recon_height(component);

	std::vector<size_t> rows(subject->components);
	while (lines--) {
		ojph::ui32 component;
		const ojph::line_buf *line = codestream->pull(component);

		if (caller->checking && !subject->is_subsampled &&
			!line_agrees(subject, line, rows[component]++, component, error))
			return FALSE;
	}
	return TRUE;
}

static gboolean
openjph_open(Caller *caller, GError **)
{
	caller->state = new ojph::codestream;
	return TRUE;
}

static gboolean
openjph_run(Caller *caller, GError **error)
{
	try {
		return decode(caller, static_cast<ojph::codestream *>(caller->state), error);
	} catch (const std::exception &exception) {
		return bench_fail(error, "%s", exception.what());
	}
}

static void
openjph_close(Caller *caller)
{
	delete static_cast<ojph::codestream *>(caller->state);
}

const Contender openjph_contender = { "openjph", openjph_open, nullptr, openjph_run,
	openjph_close };
