#include "image/frame.h"

#define ROW_ALIGNMENT 16

GsBuffer *
gs_frame_allocate (GsDevice *device, const GsFrameDesc *desc, GsFrame *frame, GError **error)
{
  gsize size = 0;

  *frame = (GsFrame){ 0 };
  for (guint i = 0; i < desc->format->n_planes; i++) {
    gsize row = gs_format_row_bytes (desc->format, i, desc->width);
    frame->planes[i].offset = size;
    frame->planes[i].stride = (row + ROW_ALIGNMENT - 1) / ROW_ALIGNMENT * ROW_ALIGNMENT;
    size += frame->planes[i].stride * gs_format_plane_rows (desc->format, i, desc->height);
  }
  GsBuffer *buffer = gs_buffer_new (device, size + GS_FRAME_PADDING, error);
  for (guint i = 0; i < desc->format->n_planes; i++)
    frame->planes[i].buffer = buffer;
  return buffer;
}
