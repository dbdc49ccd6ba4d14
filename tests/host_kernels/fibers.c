#include "tests/host_kernels/fibers.h"

#include <glib.h>
#include <ucontext.h>

#include "kernels/cuda/jobs.h"

/* Not a multiple of a page, so that the stacks' tops do not share cache sets. */
#define STACK_BYTES (64 * 1024 + 320)

#ifdef __x86_64__

/* swapcontext() makes a system call, which would be most of a test's time. */
typedef struct {
	void *stack_pointer;
} Context;

void fiber_switch(Context *from, const Context *to);
__asm__(".pushsection .text\n"
		".globl fiber_switch\n"
		".hidden fiber_switch\n"
		"fiber_switch:\n"
		"push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
		"mov %rsp, (%rdi); mov (%rsi), %rsp\n"
		"pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
		"ret\n"
		".popsection\n");

static void
context_init(Context *context, uint8_t *stack, void (*entry)(void))
{
	struct {
		uintptr_t registers[6];
		void (*entry)(void);
		uintptr_t caller;
	} frame = { .entry = entry };

	context->stack_pointer = memcpy(stack + STACK_BYTES - sizeof frame, &frame, sizeof frame);
}

#else

typedef ucontext_t Context;

static void
fiber_switch(Context *from, const Context *to)
{
	swapcontext(from, to);
}

static void
context_init(Context *context, uint8_t *stack, void (*entry)(void))
{
	getcontext(context);
	context->uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_BYTES };
	makecontext(context, entry, 0);
}

#endif

typedef enum {
	RUNNING,
	AT_BARRIER,
	ENDED,
} State;

typedef struct {
	Context scheduler, contexts[HTJ2K_CTA_THREADS];
	State states[HTJ2K_CTA_THREADS];
	uint32_t current;
	void (*body)(const void *argument);
	const void *argument;

	/* A lane may be one exchange ahead of those after it, so two are kept. */
	uint64_t values[2][HTJ2K_LANES];
	uint32_t n_exchanged; /* By all the lanes of the running warp */

	uint8_t stacks[HTJ2K_CTA_THREADS][STACK_BYTES] __attribute__((aligned(16)));
} Fibers;

static GPrivate owner = G_PRIVATE_INIT(g_free);
static _Thread_local Fibers *fibers;

/* Passes on to the warp's next lane, or back to the scheduler once that has stopped. */
static inline __attribute__((always_inline)) void
pass(Fibers *all)
{
	uint32_t from = all->current;

	all->current = from - from % HTJ2K_LANES + (from + 1) % HTJ2K_LANES;
	fiber_switch(&all->contexts[from],
		all->states[all->current] == RUNNING ? &all->contexts[all->current] : &all->scheduler);
}

/* It never returns, so it must not enter ThreadSanitizer's record of calls. */
__attribute__((no_sanitize("thread"))) static void
fiber_main(void)
{
	for (Fibers *all = fibers;; pass(all)) {
		all->body(all->argument);
		all->states[all->current] = ENDED;
	}
}

uint32_t
fiber_index(void)
{
	return fibers->current;
}

/* Only its own thread sees a set of fibers, and checks here would double the tests' time. */
__attribute__((no_sanitize("address", "thread", "undefined"))) const uint64_t *
fiber_exchange(uint64_t value)
{
	Fibers *all = fibers;
	uint32_t round = all->n_exchanged++ / HTJ2K_LANES;

	all->values[round % 2][all->current % HTJ2K_LANES] = value;
	pass(all);
	if (all->n_exchanged / HTJ2K_LANES == round)
		g_error("a warp operation is missing a lane");
	return all->values[round % 2];
}

void
fiber_barrier(void)
{
	fibers->states[fibers->current] = AT_BARRIER;
	pass(fibers);
}

/* Runs every thread to its next barrier or its end. Returns whether any has more to do. */
static bool
run_phase(Fibers *all)
{
	bool unfinished = false;

	for (uint32_t i = 0; i < HTJ2K_CTA_THREADS; i++)
		while (all->states[i] == RUNNING) {
			all->current = i;
			fiber_switch(&all->scheduler, &all->contexts[i]);
		}
	for (uint32_t i = 0; i < HTJ2K_CTA_THREADS; i++)
		if (all->states[i] == AT_BARRIER) {
			all->states[i] = RUNNING;
			unfinished = true;
		}
	return unfinished;
}

void
fibers_run(void (*body)(const void *argument), const void *argument)
{
	if (!fibers) {
		fibers = g_new0(Fibers, 1);
		g_private_set(&owner, fibers);
		for (int i = 0; i < HTJ2K_CTA_THREADS; i++)
			context_init(&fibers->contexts[i], fibers->stacks[i], fiber_main);
	}

	fibers->body = body;
	fibers->argument = argument;
	fibers->n_exchanged = 0;
	for (int i = 0; i < HTJ2K_CTA_THREADS; i++)
		fibers->states[i] = RUNNING;
	while (run_phase(fibers))
		continue;
}
