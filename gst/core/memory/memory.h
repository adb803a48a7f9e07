/* Our GstMemory and its allocator. Any element may map it, and the map waits for the device. */
#pragma once

#include "core/alarm.h"
#include "core/memory/block.h"

#include <stdatomic.h>

/* An element's counts of transfers. It is a g_atomic_rc_box, since a memory may be downloaded after
 * its element has gone. */
typedef struct {
  _Atomic guint64 uploads;
  _Atomic guint64 downloads;
} GstGpusegTransfers;

/* The allocator recycles a few freed blocks, so it suits memories of one size. Downloads by a map
 * are counted in @transfers, and a map that fails raises @alarm; either may be NULL. */
GstAllocator *gst_gpuseg_allocator_new (
    GstGpusegContext *context, GstGpusegTransfers *transfers, GstGpusegAlarm *alarm);

/* Returns NULL unless @buffer is a single memory of ours, on @context. */
GstGpusegBlock *gst_gpuseg_buffer_peek_block (GstBuffer *buffer, GstGpusegContext *context);

/* @memory must be ours. */
GstGpusegBlock *gst_gpuseg_memory_peek_block (GstMemory *memory);

/* A meta API that is never on a buffer. In an allocation answer it says that the reader takes
 * frames on the device; it survives tee, which strips pools and allocators. Only a hint. */
GType gst_gpuseg_device_marker_get_type (void);
