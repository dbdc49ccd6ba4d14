/* Another program takes all of the card's memory, before or after we have started on it. */
#include <sys/wait.h>
#include <unistd.h>

#include "cuda_runtime/devices.h"
#include "tests/gpu/auto_loads.h"
#include "tests/gpu/trial.h"

typedef struct {
	pid_t process;
	int orders, replies;
} Neighbour;

static void
be_neighbour(int orders, int replies)
{
	Htj2kEntry entry = { 0 };
	CUdeviceptr address;
	char byte;

	if (read(orders, &byte, 1) != 1 ||
		!htj2k_context_enter(htj2k_devices_acquire(NULL), &entry, NULL))
		_exit(1);
	for (size_t size = (size_t) 16 << 30; size >= 1 << 20;)
		if (HTJ2K_DRIVER(cuMemAlloc, &address, size) != CUDA_SUCCESS)
			size /= 2;
	_exit(write(replies, &byte, 1) != 1 || read(orders, &byte, 1) != 1);
}

/* It is forked before this process has touched CUDA, and waits for its orders. */
static Neighbour
neighbour_new(void)
{
	int orders[2], replies[2];

	ck_assert(pipe(orders) == 0 && pipe(replies) == 0);

	pid_t process = fork();

	if (process == 0)
		be_neighbour(orders[0], replies[1]);
	close(orders[0]);
	close(replies[1]);
	return (Neighbour){ process, orders[1], replies[0] };
}

static void
neighbour_fill_card(const Neighbour *neighbour)
{
	char byte = 0;

	ck_assert(write(neighbour->orders, &byte, 1) == 1 && read(neighbour->replies, &byte, 1) == 1);
}

static void
neighbour_end(const Neighbour *neighbour)
{
	ck_assert(write(neighbour->orders, "", 1) == 1);
	waitpid(neighbour->process, NULL, 0);
}

START_TEST(loads_succeed_and_return_to_the_gpu)
{
	g_setenv("CUDA_VISIBLE_DEVICES", "0", FALSE);

	Neighbour neighbour = neighbour_new();
	g_autoptr(Encoded) small = auto_loads_encode(64);
	g_autoptr(Encoded) large = auto_loads_encode(3000);
	bool has_started = _i;

	module_start();
	if (has_started)
		ck_assert(auto_loads_try(small, "engine=cuda"));
	neighbour_fill_card(&neighbour);

	assert_vips_fails(!auto_loads_try(large, "engine=cuda"), "out of memory");
	assert_vips_ok(!auto_loads_try(large, "engine=auto"));
	ck_assert_uint_eq(module_counter("fallbacks_out_of_memory") > 0, has_started);

	neighbour_end(&neighbour);
	assert_vips_ok(!auto_loads_try(large, "engine=cuda"));
}
END_TEST

Suite *
test_suite(void)
{
	Suite *suite = suite_create("full card");

	skip_without_device();
	if (!test_setting("HTJ2K_FILL_CARD", 0))
		test_skip("set HTJ2K_FILL_CARD=1 if nothing else needs this GPU");
	tcase_add_loop_test(test_case(suite, "full card"), loads_succeed_and_return_to_the_gpu, 0, 2);
	return suite;
}
