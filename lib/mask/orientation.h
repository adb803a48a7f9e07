/* How a frame is turned to be shown. The network sees it upright, but nothing moves its pixels:
 * tensors are written and read with their strides turned. */
#pragma once

#include "image/frame.h"
#include "mask/params.h"

/* The frame is transposed, and then mirrored. All zeros is upright. */
typedef struct {
  gboolean transposed, mirrored_x, mirrored_y;
} GsOrientation;

/* From the frame's size to the upright one, or back. */
static inline GsExtent
gs_orientation_turn_size (GsOrientation orientation, GsExtent size)
{
  return orientation.transposed ? (GsExtent){ size.height, size.width } : size;
}

/* These take something that lies in an upright grid of @size, and give it as the frame lies. */

GsRect gs_orientation_lay_rect (GsOrientation orientation, GsRect rect, GsExtent size);
GsTensorMap gs_orientation_lay_tensor (
    GsOrientation orientation, GsTensorMap tensor, GsExtent size);

/* @map leads from that grid onto the whole of another, which is laid too. */
GsGridMap gs_orientation_lay_map (GsOrientation orientation, GsGridMap map, GsExtent size);
