/* A picture's description, which negotiation fixes, and its memory, which each frame brings. */
#pragma once

#include "device/device.h"
#include "image/colour.h"

#include <string.h>

typedef struct {
  const GsFormat *format;
  int width, height; /* 1 to GS_MAX_FRAME_SIZE */
  GsColour colour;
} GsFrameDesc;

static inline gboolean
gs_frame_desc_equal (const GsFrameDesc *a, const GsFrameDesc *b)
{
  return a->format == b->format && a->width == b->width && a->height == b->height &&
      memcmp (&a->colour, &b->colour, sizeof a->colour) == 0;
}

/* Offset and stride are in bytes, at any alignment; the stride is at least the row's bytes. */
typedef struct {
  const GsBuffer *buffer;
  gsize offset;
  gsize stride;
} GsPlane;

/* On a GPU, all planes lie in one buffer of under 4 GiB, which goes on for GS_FRAME_PADDING bytes
 * past the last sample. On the CPU each plane may have a buffer of its own, and needs no padding.
 * Offsets and strides that are multiples of 4 are fastest. */
typedef struct {
  GsPlane planes[GS_MAX_PLANES];
} GsFrame;

#define GS_FRAME_PADDING 64

typedef struct {
  int x, y, width, height;
} GsRect;

/* Returns a new buffer for a frame of @desc, and gives its planes in @frame. */
GsBuffer *gs_frame_allocate (
    GsDevice *device, const GsFrameDesc *desc, GsFrame *frame, GError **error);

/* Only for buffers on the host. */
static inline guint8 *
gs_plane_row (const GsPlane *plane, int y)
{
  return plane->buffer->data + plane->offset + y * plane->stride;
}
