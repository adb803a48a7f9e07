#include "mask/orientation.h"

GsRect
gs_orientation_lay_rect (GsOrientation orientation, GsRect rect, GsExtent size)
{
  if (orientation.mirrored_x)
    rect.x = size.width - rect.x - rect.width;
  if (orientation.mirrored_y)
    rect.y = size.height - rect.y - rect.height;
  return orientation.transposed ? (GsRect){ rect.y, rect.x, rect.height, rect.width } : rect;
}

GsTensorMap
gs_orientation_lay_tensor (GsOrientation orientation, GsTensorMap tensor, GsExtent size)
{
  const int across = orientation.mirrored_x ? -tensor.x_stride : tensor.x_stride;
  const int down = orientation.mirrored_y ? -tensor.y_stride : tensor.y_stride;

  tensor.offset += orientation.mirrored_x * (size.width - 1) * tensor.x_stride +
      orientation.mirrored_y * (size.height - 1) * tensor.y_stride;
  tensor.x_stride = orientation.transposed ? down : across;
  tensor.y_stride = orientation.transposed ? across : down;
  return tensor;
}

static GsAxis
mirror_axis (GsAxis axis, int length)
{
  axis.offset = axis.last - (length - 1) * axis.scale - axis.offset;
  return axis;
}

GsGridMap
gs_orientation_lay_map (GsOrientation orientation, GsGridMap map, GsExtent size)
{
  const GsAxis x = orientation.mirrored_x ? mirror_axis (map.x, size.width) : map.x;
  const GsAxis y = orientation.mirrored_y ? mirror_axis (map.y, size.height) : map.y;

  return orientation.transposed ? (GsGridMap){ y, x, y.last + 1 } : (GsGridMap){ x, y, x.last + 1 };
}
