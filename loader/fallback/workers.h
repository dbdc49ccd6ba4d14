/* The process's one pool of threads. The caller always works too, so a job finishes even when the
 * pool is busy with other loads or, in a forked child, gone.
 */
#pragma once

#include <stddef.h>

/* Calls work(data, index) for each index below `count`, starting them in rising order on at most
 * `threads` threads, and returns when all are done.
 */
void htj2k_workers_run(
	int threads, size_t count, void (*work)(void *data, size_t index), void *data);
