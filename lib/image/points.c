#include "image/points.h"

#include "image/mapping.h"
#include "image/matrix.h"

/* A box is followed by this many points on each side, since a lens bends its sides. */
#define SIDE_POINTS 16

gboolean
gs_geometry_as_matrix (GsMapKind map, const GsGeometry *geometry, double matrix[9])
{
  const GsRect from = gs_geometry_get_window (geometry), *to = &geometry->target;
  const double pixel = 1.0 / GS_SUBPIXELS;
  double sx = from.width * pixel / to->width, sy = from.height * pixel / to->height;
  double scale[9] = { sx, 0, (0.5 - to->x) * sx - 0.5, 0, sy, (0.5 - to->y) * sy - 0.5, 0, 0, 1 };
  double corner[9] = { 1, 0, from.x * pixel, 0, 1, from.y * pixel, 0, 0, 1 };

  gs_matrix_multiply (corner, map == GS_MAP_RESIZE ? scale : geometry->matrix, matrix);
  return map == GS_MAP_RESIZE || map == GS_MAP_PERSPECTIVE;
}

static void
distort (GsMapKind map, const GsGeometry *geometry, const double ray[2], double pixel[2])
{
  Lens lens = gs_lens_to_floats (&geometry->lens);
  Point point = through_lens (map, &lens, (Point){ ray[0], ray[1] });

  pixel[0] = point.x + geometry->source.x;
  pixel[1] = point.y + geometry->source.y;
}

/* Newton's method, outwards from the axis, which finds the innermost ray if the model folds back.
 */
static gboolean
undistort (GsMapKind map, const GsGeometry *geometry, const double pixel[2], double ray[2])
{
  ray[0] = ray[1] = 0;
  for (int round = 0; round < 40; round++) {
    double h = 1e-3 * (1 + hypot (ray[0], ray[1])), at[2], right[2], below[2];
    distort (map, geometry, ray, at);
    distort (map, geometry, (double[]){ ray[0] + h, ray[1] }, right);
    distort (map, geometry, (double[]){ ray[0], ray[1] + h }, below);

    double ex = pixel[0] - at[0], ey = pixel[1] - at[1];
    double a = right[0] - at[0], b = below[0] - at[0], c = right[1] - at[1], d = below[1] - at[1];
    if (hypot (ex, ey) < 0.01)
      return TRUE;
    if (!(a * d - b * c > 0))
      return FALSE;
    ray[0] += h * (d * ex - b * ey) / (a * d - b * c);
    ray[1] += h * (a * ey - c * ex) / (a * d - b * c);
  }
  return FALSE;
}

gboolean
gs_geometry_to_input (GsMapKind map, const GsGeometry *geometry, const double out[2], double in[2])
{
  double matrix[9], ray[2];

  if (gs_geometry_as_matrix (map, geometry, matrix))
    return gs_matrix_apply (matrix, out, in);
  if (!gs_matrix_apply (geometry->matrix, out, ray))
    return FALSE;
  distort (map, geometry, ray, in);
  return TRUE;
}

gboolean
gs_geometry_to_output (GsMapKind map, const GsGeometry *geometry, const double in[2], double out[2])
{
  double matrix[9], ray[2];

  if (gs_geometry_as_matrix (map, geometry, matrix))
    return gs_matrix_invert (matrix, matrix) && gs_matrix_apply (matrix, in, out);
  return undistort (map, geometry, in, ray) && gs_matrix_invert (geometry->matrix, matrix) &&
      gs_matrix_apply (matrix, ray, out);
}

/* Pixel edges, which are half a pixel off the indices. */
typedef struct {
  double low[2], high[2];
} Bounds;

static Bounds
bounds_of (const GsRect *rect)
{
  return (Bounds){ { rect->x - 0.5, rect->y - 0.5 },
    { rect->x - 0.5 + rect->width, rect->y - 0.5 + rect->height } };
}

static gboolean
clip (Bounds *bounds, const GsRect *rect)
{
  Bounds limits = bounds_of (rect);

  for (int axis = 0; axis < 2; axis++) {
    bounds->low[axis] = fmax (bounds->low[axis], limits.low[axis]);
    bounds->high[axis] = fmin (bounds->high[axis], limits.high[axis]);
  }
  return bounds->low[0] < bounds->high[0] && bounds->low[1] < bounds->high[1];
}

static void
point_on_outline (const Bounds *bounds, int index, double point[2])
{
  int side = index / (SIDE_POINTS + 1), along = side % 2, across = 1 - along;
  double part = (double) (index % (SIDE_POINTS + 1)) / SIDE_POINTS;

  point[along] = bounds->low[along] + part * (bounds->high[along] - bounds->low[along]);
  point[across] = side < 2 ? bounds->low[across] : bounds->high[across];
}

static void
include (Bounds *bounds, const double point[2])
{
  for (int axis = 0; axis < 2; axis++) {
    bounds->low[axis] = fmin (bounds->low[axis], point[axis]);
    bounds->high[axis] = fmax (bounds->high[axis], point[axis]);
  }
}

gboolean
gs_geometry_move_box (GsMapKind map, const GsGeometry *geometry, const GsRect *box, GsRect *moved)
{
  Bounds from = bounds_of (box), frame = bounds_of (&geometry->target);
  Bounds to = { { INFINITY, INFINITY }, { -INFINITY, -INFINITY } };

  if (!clip (&from, &geometry->source))
    return FALSE;
  for (int i = 0; i < 4 * (SIDE_POINTS + 1); i++) {
    double in[2], out[2];
    point_on_outline (&from, i, in);
    if (gs_geometry_to_output (map, geometry, in, out))
      include (&to, out);
    /* A box that crosses a horizon or a fisheye's rim has lost part of its outline. */
    point_on_outline (&frame, i, out);
    if (gs_geometry_to_input (map, geometry, out, in) && in[0] > from.low[0] &&
        in[0] < from.high[0] && in[1] > from.low[1] && in[1] < from.high[1])
      include (&to, out);
  }
  if (!clip (&to, &geometry->target))
    return FALSE;
  moved->x = floor (to.low[0] + 0.5 + 1e-6);
  moved->y = floor (to.low[1] + 0.5 + 1e-6);
  moved->width = (int) ceil (to.high[0] + 0.5 - 1e-6) - moved->x;
  moved->height = (int) ceil (to.high[1] + 0.5 - 1e-6) - moved->y;
  return moved->width > 0 && moved->height > 0;
}
