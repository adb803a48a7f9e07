/* Ending a long build early. The flag belongs to a thread, and to the workers while they run that
 * thread's tasks, so the layers in between need no argument for it. */
#pragma once

#include <glib.h>
#include <stdatomic.h>

/* Makes @flag, which may be NULL, the calling thread's. Returns the one before, to be put back. */
const atomic_bool *gs_cancel_swap (const atomic_bool *flag);

const atomic_bool *gs_cancel_get (void);

/* Fails with GS_ERROR_CANCELLED if the calling thread's flag is set. */
gboolean gs_cancel_check (GError **error);
