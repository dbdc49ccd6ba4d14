/* One plan on its way through a device, and the memory that it holds meanwhile:
 *
 *     staging   |      | data | tables |
 *               |    pixels   |            unless they go straight to a window
 *     device           | data | tables | scratch | pixels |
 *
 * so that a job which runs alone needs one upload. Call the functions in the order given. None
 * needs the context to be entered.
 */
#pragma once

#include "cuda_runtime/batch.h"
#include "cuda_runtime/events.h"
#include "cuda_runtime/pools.h"

/* Starts zeroed; clear it after use, whatever became of it. */
typedef struct Htj2kJob {
	/* Set by the caller, as are the plan and the block offsets of `work`. */
	Htj2kContext *context;
	size_t data_bytes;
	const struct Htj2kJob *preload; /* If not NULL, it has sent the data, and this job has none */
	const Htj2kBuffer *window; /* Where the pixels go; or NULL, and they go to staging */
	size_t window_offset;
	bool timed;
	Htj2kWork work;

	size_t table_bytes, pixel_bytes;
	size_t tables_offset, tables_end, pixels_offset; /* From the data; the last on the device */
	Htj2kBuffer *staging, *device;
	uint8_t *data, *pixels; /* Pinned */
	CUdeviceptr device_data;

	size_t uploaded; /* How much of the data has been sent ahead on the context's upload stream */
	bool is_uploading; /* That is not known to have ended */

	Htj2kBatch batch; /* Of this job alone, if `has_batch` */
	bool has_batch;

	/* Of its HT blocks. A status that no kernel wrote comes before any other. */
	Htj2kVerdict verdict;
} Htj2kJob;

/* Lays it out, and says whether it is small enough for the budget and for 32-bit offsets. */
bool htj2k_job_lay_out(Htj2kJob *job);

/* Then fill `data`. */
gboolean htj2k_job_take_staging(Htj2kJob *job, GError **error);

/* Device memory is the scarcer, so leave this as late as may be. Does nothing a second time. */
gboolean htj2k_job_take_device(Htj2kJob *job, GError **error);

/* Instead of the three above, for a job with no plan that only sends data for others. It waits for
 * nothing, and says whether there was room.
 */
bool htj2k_job_take_for_preload(Htj2kJob *job);

/* Two optional ways to start early, which two threads may take at once: send the data up to `end`,
 * and build the tables. A job with tables of its own shares no group.
 */
gboolean htj2k_job_upload(Htj2kJob *job, size_t end, GError **error);
gboolean htj2k_job_build(Htj2kJob *job, GError **error);

/* Gives back all but the staging buffer, after waiting for any upload that was abandoned. */
void htj2k_job_leave_device(Htj2kJob *job);

void htj2k_job_clear(Htj2kJob *job);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Htj2kJob, htj2k_job_clear)
