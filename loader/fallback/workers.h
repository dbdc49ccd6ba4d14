/* The process's one pool of threads. The caller always works too, so a job finishes even when the
 * pool is busy with other loads or, in a forked child, gone.
 */
#pragma once

#include <stddef.h>

typedef void Htj2kTask(void *data, size_t index);

/* Calls work(data, index) for each index below `count`, starting them in rising order on at most
 * `threads` threads, and returns when all are done.
 */
void htj2k_workers_run(int threads, size_t count, Htj2kTask *work, void *data);

typedef struct Htj2kWorkersJob Htj2kWorkersJob;

/* Offers work(data, 0) to the pool, while the caller, one of the `threads`, does something else.
 * Some thread that is in no job must then finish it: that does the work, or helps with it, and
 * frees the job.
 */
Htj2kWorkersJob *htj2k_workers_start(int threads, Htj2kTask *work, void *data);
void htj2k_workers_finish(Htj2kWorkersJob *job);
