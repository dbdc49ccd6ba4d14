/* Starts devices as they are needed, and chooses among them. Any thread may call these. */
#pragma once

#include "cuda_runtime/context.h"

typedef enum {
	HTJ2K_DEVICES_UNTRIED,
	HTJ2K_DEVICES_STARTING,
	HTJ2K_DEVICES_READY,
	HTJ2K_DEVICES_OFF,
} Htj2kDevicesState;

/* Neither of these blocks or calls the driver on this thread. After a start that failed for lack of
 * memory, the state is OFF only for a while.
 */
Htj2kDevicesState htj2k_devices_state(void);
void htj2k_devices_start_in_background(void);

/* The least loaded device in use, after starting the first if need be. It counts one more request
 * until released.
 */
Htj2kContext *htj2k_devices_acquire(GError **error);
void htj2k_devices_release(Htj2kContext *context);
