/* Holds up a real CUDA stream or OpenCL queue, as a long kernel would. */
#pragma once

#include "device/device.h"

typedef struct GsGate GsGate;

/* Nothing that is enqueued on @queue from now on starts. Drivers may wait for the whole device to
 * allocate or free, so whatever runs meanwhile must have been warmed up. */
GsGate *gs_gate_close (GsQueue *queue);

/* Lets the work start, and frees @gate. A gate opens by itself after 50 seconds, so that a test
 * cannot hang on it; this then fails the test. */
void gs_gate_open (GsGate *gate);
