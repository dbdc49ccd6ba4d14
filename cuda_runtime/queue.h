/* Shares a device's lanes among concurrent jobs. The runtime has no thread of its own for this: a
 * caller that finds a lane free runs its job at once, and one that had to wait for a lane takes the
 * small jobs waiting behind it along in its group.
 */
#pragma once

#include "cuda_runtime/job.h"

/* Takes a job whose data is staged through the device. It is off the device afterwards, and has its
 * pixels and verdict unless there was an error.
 */
gboolean htj2k_queue_run(Htj2kJob *job, GError **error);
