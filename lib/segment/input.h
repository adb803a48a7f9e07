/* Places views of a frame in a network's input: upright, scaled and normalised. */
#pragma once

#include "segment/runner.h"
#include "segment/stream.h"

/* Read-only outside input.c. Sizes and places are as the frame lies, not as it is shown. */
typedef struct {
  GsPass *pass;
  const GsBuffer *buffer;
  GsTensorMap tensor;
  int view_stride;
  GsExtent size;        /* of the network's picture */
  gboolean takes_matte; /* as a fourth channel */

  guint n_views;
  gboolean is_whole; /* the one view is the frame */
  GsGeometry placements[GS_MAX_VIEWS];
  GsView views[GS_MAX_VIEWS];
  GsBuffer *device_views;
} GsInput;

/* @runner must outlive the result. */
GsInput *gs_input_new (GsDevice *device, const GsRunner *runner, const GsStreamDesc *stream,
    const GsSettings *settings, GError **error);
void gs_input_free (GsInput *input);

/* @last is the matte of the frame before. */
gboolean gs_input_fill (GsInput *input, const GsMaskRun *run, const GsFrame *frame,
    const GsMatte *last, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsInput, gs_input_free)
