#include "segment/views.h"

#include <math.h>

#define MAX_TILES 8 /* on each axis */
#define OVERLAP 0.2 /* of a tile's side */

G_STATIC_ASSERT (1 + MAX_TILES * MAX_TILES == GS_MAX_VIEWS);

gboolean
gs_views_find_region (const GsSettings *settings, GsExtent size, GsRect *region, GError **error)
{
  const double *v = settings->roi.values;

  *region = (GsRect){ 0, 0, size.width, size.height };
  if (!settings->roi.count)
    return TRUE;
  if (settings->roi.count != 4 || !(v[2] >= 1 && v[3] >= 1))
    return gs_fail (error, GS_ERROR_INVALID,
        "roi takes <x,y,width,height> in pixels, with a width and a height of at least 1");

  const int left = lround (CLAMP (v[0], 0, size.width)),
            top = lround (CLAMP (v[1], 0, size.height));
  const int right = lround (CLAMP (v[0] + v[2], 0, size.width));
  const int bottom = lround (CLAMP (v[1] + v[3], 0, size.height));
  if (right <= left || bottom <= top)
    return gs_fail (
        error, GS_ERROR_INVALID, "roi lies outside the frame of %dx%d", size.width, size.height);
  *region = (GsRect){ left, top, right - left, bottom - top };
  return TRUE;
}

guint
gs_views_count (const GsSettings *settings, GError **error)
{
  const double *v = settings->tiles.values;
  gboolean valid = settings->tiles.count == 2;

  if (!settings->tiles.count)
    return 1;
  for (int i = 0; i < 2; i++)
    valid &= v[i] >= 1 && v[i] <= MAX_TILES && v[i] == floor (v[i]);
  if (!valid)
    return gs_fail (error, GS_ERROR_INVALID,
        "tiles takes <columns,rows>, each a whole number from 1 to %d", MAX_TILES);
  return v[0] * v[1] == 1 ? 1 : 1 + v[0] * v[1];
}

static void
cut_axis (int *start, int *length, int count, int index)
{
  const int side = ceil (*length / (count - OVERLAP * (count - 1)));

  *start += count > 1 ? (*length - side) * index / (count - 1) : 0;
  *length = side;
}

GsRect
gs_views_get (const GsSettings *settings, GsRect region, guint index)
{
  const int columns = settings->tiles.values[0], rows = settings->tiles.values[1];

  if (index > 0) {
    cut_axis (&region.x, &region.width, columns, (index - 1) % columns);
    cut_axis (&region.y, &region.height, rows, (index - 1) / columns);
  }
  return region;
}

gboolean
gs_views_are_whole (const GsSettings *settings, guint n_views, GsExtent size)
{
  GsRect region;

  return n_views == 1 && gs_views_find_region (settings, size, &region, NULL) &&
      region.width == size.width && region.height == size.height;
}
