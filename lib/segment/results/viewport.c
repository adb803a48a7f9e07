#include "segment/results/viewport.h"

#include "image/matrix.h"

#include <math.h>

/* A cut at most doubles them, even where rounding has left the shape not quite convex. */
#define MAX_CORNERS (4 << 4)

/* In homogeneous coordinates, so that a corner may lie behind the horizon. */
typedef struct {
  int count;
  double corners[MAX_CORNERS][3];
} Shape;

/* Keeps the part of @shape where `sign * (coordinate - limit)` is not negative. */
static void
cut (Shape *shape, int axis, double limit, int sign)
{
  const Shape whole = *shape;

  shape->count = 0;
  for (int i = 0; i < whole.count; i++) {
    const double *a = whole.corners[i], *b = whole.corners[(i + 1) % whole.count];
    const double depth_a = sign * (a[axis] - limit * a[2]),
                 depth_b = sign * (b[axis] - limit * b[2]);

    if (depth_a >= 0)
      memcpy (shape->corners[shape->count++], a, sizeof whole.corners[i]);
    if (depth_a * depth_b < 0) {
      double *crossing = shape->corners[shape->count++];
      for (int k = 0; k < 3; k++)
        crossing[k] = a[k] + (b[k] - a[k]) * depth_a / (depth_a - depth_b);
    }
  }
}

static gboolean
place (const double new_to_old[9], GsBox box, GsRect within, GsBox *placed)
{
  double m[9];
  Shape shape = { .count = 4 };

  if (!(box.left < box.right && box.top < box.bottom) || within.width <= 0 || within.height <= 0 ||
      !gs_matrix_invert (new_to_old, m))
    return FALSE;
  gs_matrix_multiply (m, (double[]){ 1, 0, -0.5, 0, 1, -0.5, 0, 0, 1 }, m);
  gs_matrix_multiply ((double[]){ 1, 0, 0.5, 0, 1, 0.5, 0, 0, 1 }, m, m);
  for (int i = 0; i < 4; i++) {
    const double x = i == 0 || i == 3 ? box.left : box.right, y = i < 2 ? box.top : box.bottom;
    for (int k = 0; k < 3; k++)
      shape.corners[i][k] = m[3 * k] * x + m[3 * k + 1] * y + m[3 * k + 2];
  }

  const int right = within.x + within.width, bottom = within.y + within.height;
  cut (&shape, 0, within.x, 1);
  cut (&shape, 0, right, -1);
  cut (&shape, 1, within.y, 1);
  cut (&shape, 1, bottom, -1);

  GsBox around = { right, bottom, within.x, within.y };
  for (int i = 0; i < shape.count; i++) {
    const double *corner = shape.corners[i];
    const float x = fmin (fmax (corner[0] / corner[2], within.x), right);
    const float y = fmin (fmax (corner[1] / corner[2], within.y), bottom);
    around = (GsBox){ MIN (around.left, x), MIN (around.top, y), MAX (around.right, x),
      MAX (around.bottom, y) };
  }
  if (around.left >= around.right || around.top >= around.bottom)
    return FALSE;
  *placed = around;
  return TRUE;
}

static GsRect
common_part (GsRect a, GsRect b)
{
  const int x = MAX (a.x, b.x), y = MAX (a.y, b.y);
  return (GsRect){ x, y, MIN (a.x + a.width, b.x + b.width) - x,
    MIN (a.y + a.height, b.y + b.height) - y };
}

GsViewport
gs_viewport_whole (GsExtent size)
{
  return (GsViewport){ size, { 0, 0, size.width, size.height }, GS_MATRIX_IDENTITY };
}

GsViewport
gs_viewport_move (const GsViewport *self, const GsMove *move)
{
  const GsRect used = common_part (self->visible, move->source);
  const GsRect room = common_part (move->target, gs_viewport_whole (move->size).visible);
  GsViewport moved = { .size = move->size };
  GsBox box;

  gs_matrix_multiply (self->matrix, move->new_to_old, moved.matrix);
  if (place (move->new_to_old, (GsBox){ used.x, used.y, used.x + used.width, used.y + used.height },
          room, &box)) {
    const int x = lroundf (box.left), y = lroundf (box.top);
    moved.visible = (GsRect){ x, y, lroundf (box.right) - x, lroundf (box.bottom) - y };
  }
  return moved;
}

gboolean
gs_viewport_place_box (const GsViewport *self, GsBox box, GsBox *placed)
{
  return place (self->matrix, box, self->visible, placed);
}
