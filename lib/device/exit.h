/* Ending the process with exit() while other threads are at work.
 *
 * exit() runs the handlers of the drivers, their compilers and oneDNN, which pull those apart under
 * any thread that is inside them. So every call into them is made under a hold, and our one exit
 * handler comes first. It refuses new holds, waits for those that were taken and for the work that
 * is queued, and releases nothing. */
#pragma once

#include "base/error.h"

/* Keeps exit() waiting until gs_exit_let_go(). Holds nest, and an inner one never fails.
 *
 * Once exit() has begun, this sleeps, and the process normally ends meanwhile. Else it fails with
 * GS_ERROR_CANCELLED, so that the application's own handlers can still stop a pipeline. A holder
 * must therefore never wait for a thread that needs a hold of its own. */
gboolean gs_exit_hold (GError **error);
void gs_exit_let_go (void);

/* Puts the handler ahead of all that are registered so far, and, should the calling thread be the
 * one to exit, ahead of later ones too. Call it after a library may have added some. */
void gs_exit_come_first (void);
