/* A wrapper on every back end's vtable. The linker puts it between the device layer and the back
 * ends (--wrap), so the product has no hook for it. It does nothing until it is told to. */
#pragma once

#include "device/device.h"

/* Call first. */
void gs_wrapper_install (void);

/* Makes the @nth call from now that can fail do so. Polling an event counts once it has ended, and
 * then says that its work failed. If @lasting, every later call fails too, as on a lost device. */
void gs_wrapper_fail (guint nth, gboolean lasting);

/* Ends the failures, and returns the name of the first call that failed, or NULL if none did. */
const char *gs_wrapper_heal (void);

/* While set, no cached program loads, and every source gets a line that does not compile. */
void gs_wrapper_break_kernels (gboolean broken);

/* Makes a GPU seem to take @microseconds, on average, for each kernel launch, one after another,
 * and the CPU for each frame; 0 ends it. */
void gs_wrapper_slow_down (gint64 microseconds);
