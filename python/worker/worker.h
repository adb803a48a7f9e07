/* The program behind the Python package's videos. It holds the elements and `gpuseg run`, and uses
 * the system's GStreamer, which a process of its own keeps apart from the package's libraries.
 * Both parts return its status. */
#pragma once

#include "run/job.h"

/* Writes the frames that `gpuseg run` would segment to the standard output: for each, a line of
 * JSON and then its bytes. Events go to the file @events. The end of the standard input stops it.
 */
int gs_worker_send_frames (const char *input, int events);

/* Runs a job for each connection to the socket that is the standard input, all on one context, and
 * returns once there has been none for a while. A client sends the arguments of `gpuseg run`, each
 * with a NUL after it, and one more NUL. It then reads the events, and stops the job by shutting
 * down its side. */
int gs_worker_serve (const char *backend, int device_id);
