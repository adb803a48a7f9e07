/* What a segmenter has to know of a stream's frames. */
#pragma once

#include "mask/orientation.h"

typedef struct {
  GsFrameDesc in, out;
  double pixel_aspect; /* how many times as wide as high a pixel is */
  GsOrientation orientation;
  gboolean copies; /* GS_RENDER_NONE fills the output even if it is described as the input is */
} GsStreamDesc;

static inline gboolean
gs_stream_desc_equal (const GsStreamDesc *a, const GsStreamDesc *b)
{
  return gs_frame_desc_equal (&a->in, &b->in) && gs_frame_desc_equal (&a->out, &b->out) &&
      a->pixel_aspect == b->pixel_aspect && a->copies == b->copies &&
      memcmp (&a->orientation, &b->orientation, sizeof a->orientation) == 0;
}
