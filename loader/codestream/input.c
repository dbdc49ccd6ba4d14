#include "loader/codestream/input.h"

#include <string.h>

gboolean
htj2k_input_read(Htj2kInput *input, uint64_t offset, void *to, size_t length, GError **error)
{
	if (offset > input->length || length > input->length - offset)
		return htj2k_fail(error, HTJ2K_ERROR_DAMAGED, "the file is truncated");
	if (length == 0)
		return TRUE;
	if (!input->memory)
		return input->read(input, offset, to, length, error);

	memcpy(to, input->memory + offset, length);
	return TRUE;
}
