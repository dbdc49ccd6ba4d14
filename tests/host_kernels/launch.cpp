#include "tests/host_kernels/launch.h"

#include "tests/host_kernels/simt.h"

#include "kernels/cuda/kernels.cu" // NOLINT(bugprone-suspicious-include)

/* Shared memory starts with whatever the last CTA left there. */
constexpr int DIRT = 0xA5;

struct HostKernel {
	const char *name;
	void (*body)(const void *argument);
	size_t argument_bytes;
};

#define HOST_KERNEL(name, Argument) \
	{ "htj2k_" #name, \
		[](const void *argument) { htj2k_##name(*static_cast<const Argument *>(argument)); }, \
		sizeof(Argument) },

static const HostKernel *
find_kernel(const char *name)
{
	static constexpr HostKernel kernels[] = { HTJ2K_KERNELS(HOST_KERNEL) };

	for (const HostKernel &kernel : kernels)
		if (strcmp(kernel.name, name) == 0)
			return &kernel;
	return nullptr;
}

bool
host_kernel_exists(const char *name)
{
	return find_kernel(name) != nullptr;
}

size_t
host_kernel_argument_bytes(const char *name)
{
	const HostKernel *kernel = find_kernel(name);

	return kernel ? kernel->argument_bytes : 0;
}

void
host_kernel_launch(const char *name, const uint32_t grid[3], const uint32_t threads[3],
	uint32_t shared_bytes, const void *argument)
{
	const HostKernel *kernel = find_kernel(name);

	if (!kernel || threads[0] != HTJ2K_CTA_THREADS || threads[1] * threads[2] * grid[2] != 1 ||
		grid[0] == 0 || grid[1] == 0)
		g_error("%s: no such kernel, or a shape of launch that it cannot have", name);

	running_cta.shared = static_cast<uint8_t *>(g_malloc(shared_bytes));
	for (running_cta.row = 0; running_cta.row < grid[1]; running_cta.row++)
		for (running_cta.column = 0; running_cta.column < grid[0]; running_cta.column++) {
			if (shared_bytes)
				memset(running_cta.shared, DIRT, shared_bytes);
			fibers_run(kernel->body, argument);
		}
	g_free(running_cta.shared);
}
