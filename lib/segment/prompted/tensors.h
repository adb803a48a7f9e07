/* Moves tensors of rows, columns and channels between plans, whatever their layouts and types. */
#pragma once

#include "segment/runner.h"

typedef struct {
  const GsBuffer *buffer;
  GsTensorMap map;
  GsExtent size;
  int channels;
  gboolean lasts; /* from frame to frame */
} GsTensor;

GsTensor gs_tensor_of_input (const GsPlan *plan, guint index);
GsTensor gs_tensor_of_output (const GsPlan *plan, guint index);

/* Returns a new buffer for a lasting @tensor, of the shape and type of @like. */
GsBuffer *gs_tensor_allocate (GsDevice *device, GsTensor like, GsTensor *tensor, GError **error);

/* Enqueues a copy of all of @from. In a tensor that lasts, what is not finite becomes 0. */
gboolean gs_tensor_copy (const GsMaskRun *run, GsTensor to, GsTensor from, GError **error);

/* The same, but only if the one number of @gate is positive. */
gboolean gs_tensor_copy_if (
    const GsMaskRun *run, GsTensor to, GsTensor from, GsTensor gate, GError **error);

/* Enqueues the writing of a tensor of one pixel, with at most GS_MAX_NUMBERS channels. */
gboolean gs_tensor_fill (const GsMaskRun *run, GsTensor to, const int *numbers, GError **error);
