/* What one object remembers: a ring of frames' memories and one of their pointers, on the device.
 * Time is in ticks, which count the frames that the model is given. */
#pragma once

#include "segment/runner.h"

typedef struct GsMemory GsMemory;

/* It suits every runner whose graphs have the same key. */
GsMemory *gs_memory_new (GsDevice *device, const GsRunner *runner, GError **error);
void gs_memory_free (GsMemory *memory);

/* Comes before an object's first frame. */
gboolean gs_memory_clear (GsMemory *memory, const GsMaskRun *run, GError **error);

/* Keeps only the prompted frames. */
void gs_memory_forget_recent (GsMemory *memory);

/* Enqueues the filling of the recalling plan's inputs, but for its queries. */
gboolean gs_memory_present (const GsMemory *memory, const GsMaskRun *run, const GsRunner *runner,
    gint64 now, GError **error);

/* Enqueues the keeping of what the decoding plan has just made. */
gboolean gs_memory_keep (GsMemory *memory, const GsMaskRun *run, const GsRunner *runner,
    gint64 tick, gboolean is_prompted, GError **error);

/* The same for a correction. It replaces all else, which would soon bring the old mask back. But if
 * it leaves nothing of the object, the first prompted frame stays to tell what that is. */
gboolean gs_memory_correct (
    GsMemory *memory, const GsMaskRun *run, const GsRunner *runner, gint64 tick, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsMemory, gs_memory_free)
