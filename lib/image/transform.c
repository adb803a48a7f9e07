#include "image/transform.h"

#include <math.h>
#include <string.h>

#include "image/matrix.h"

static gboolean
are_finite (const double *values, guint count)
{
  for (guint i = 0; i < count; i++) {
    if (!isfinite (values[i]))
      return FALSE;
  }
  return TRUE;
}

/* Corner @index, clockwise from the top left, of the pixels' outer edges. */
static void
outer_corner (const int size[2], int index, double point[2])
{
  point[0] = (index == 1 || index == 2 ? size[0] : 0) - 0.5;
  point[1] = (index >= 2 ? size[1] : 0) - 0.5;
}

static gboolean
is_convex (const double p[8])
{
  int left = 0, right = 0;

  for (int i = 0; i < 8; i += 2) {
    const double *a = &p[i], *b = &p[(i + 2) % 8], *c = &p[(i + 4) % 8];
    double turn = (b[0] - a[0]) * (c[1] - b[1]) - (b[1] - a[1]) * (c[0] - b[0]);
    left += turn < 0;
    right += turn > 0;
  }
  return left == 4 || right == 4;
}

/* From the corner pixels of a frame of @size to the corners, by way of the unit square. */
static gboolean
solve_corners (const GsNumberList *corners, const int size[2], double m[9], GError **error)
{
  const double *p = corners->values;

  if (corners->count != 8 || !are_finite (p, 8))
    return gs_fail (error, GS_ERROR_INVALID, "corners must be 8 finite numbers");
  if (!is_convex (p)) {
    return gs_fail (error, GS_ERROR_INVALID,
        "the corners are crossed, or do not make a convex quadrilateral: give them clockwise from "
        "the top left");
  }
  double sx = p[0] - p[2] + p[4] - p[6], sy = p[1] - p[3] + p[5] - p[7];
  double ux = p[2] - p[4], uy = p[3] - p[5], vx = p[6] - p[4], vy = p[7] - p[5];
  double g = (sx * vy - sy * vx) / (ux * vy - uy * vx),
         h = (ux * sy - uy * sx) / (ux * vy - uy * vx);
  double square[9] = { p[2] - p[0] + g * p[2], p[6] - p[0] + h * p[6], p[0], p[3] - p[1] + g * p[3],
    p[7] - p[1] + h * p[7], p[1], g, h, 1 };

  for (int i = 0; i < 9; i++)
    m[i] = i % 3 == 2 ? square[i] : square[i] / MAX (size[i % 3] - 1, 1);
  return TRUE;
}

/* A matrix and its negative move points alike, but disagree on which side of the horizon shows. It
 * is the side that all of the frame is on, or else the side that is not mirrored. */
static void
choose_side (double m[9], const int size[2])
{
  int in_front = 0;
  double largest = 0, point[2];

  for (int i = 0; i < 4; i++) {
    outer_corner (size, i, point);
    in_front += gs_matrix_apply (m, point, point);
  }
  gboolean negates = in_front == 0 || (in_front < 4 && gs_matrix_determinant (m) < 0);
  for (int i = 6; i < 9; i++)
    largest = fmax (largest, fabs (m[i]));
  for (int i = 0; i < 9; i++)
    m[i] /= negates ? -largest : largest;
}

/* The matrix property, in the direction asked for. */
static gboolean
read_matrix (
    const GsTransform *transform, gboolean forward, const int size[2], double m[9], GError **error)
{
  static const double identity[9] = GS_MATRIX_IDENTITY;
  const GsNumberList *given = &transform->matrix;
  double inverse[9];

  if (given->count != 0 && given->count != 6 && given->count != 9)
    return gs_fail (error, GS_ERROR_INVALID, "matrix has %u numbers, not 6 or 9", given->count);
  memcpy (m, identity, sizeof identity);
  memcpy (m, given->values, given->count * sizeof (double));
  if (!are_finite (m, 9))
    return gs_fail (error, GS_ERROR_INVALID, "matrix has a value that is not a finite number");
  if (!gs_matrix_invert (m, inverse))
    return gs_fail (error, GS_ERROR_INVALID, "matrix is singular");
  if (forward != transform->matrix_is_forward)
    memcpy (m, inverse, sizeof inverse);
  choose_side (m, size);
  return TRUE;
}

static gboolean
swaps_aspect (const GsTransform *transform)
{
  return transform->expand && !transform->any_angle && fabs (fmod (transform->rotation, 180)) == 90;
}

/* Zooms and turns by @degrees about the origin, from input to output. */
static void
turn (const GsTransform *transform, double degrees, double aspect, double m[9])
{
  double angle = fmod (degrees, 360) * G_PI / 180, c = cos (angle), s = sin (angle);
  double zoom = transform->zoom;

  if (fmod (degrees, 90) == 0) {
    c = round (c);
    s = round (s);
  }
  aspect = swaps_aspect (transform) ? 1 : aspect;
  double result[9] = { zoom * c, zoom * s / aspect, 0, -zoom * s * aspect, zoom * c, 0, 0, 0, 1 };
  memcpy (m, result, sizeof result);
}

static gboolean
check_motion (const GsTransform *transform, GError **error)
{
  if (!(transform->zoom > 0))
    return gs_fail (error, GS_ERROR_INVALID, "zoom must be above 0");
  return (isfinite (transform->zoom) && isfinite (transform->rotation) &&
             are_finite (transform->translation, 2)) ||
      gs_fail (error, GS_ERROR_INVALID, "zoom, rotation and translation must be finite");
}

/* Gives the matrix, zoom and a turn by @degrees as @forward, and where they take the corners. */
static gboolean
move_corners (const GsTransform *transform, const GsPictureSize *in, double degrees,
    double forward[9], double corners[4][2], GError **error)
{
  int size[2] = { in->width, in->height };
  double turned[9];

  if (!check_motion (transform, error) || !read_matrix (transform, TRUE, size, forward, error))
    return FALSE;
  turn (transform, degrees, in->pixel_aspect, turned);
  gs_matrix_multiply (turned, forward, forward);
  for (int i = 0; i < 4; i++) {
    outer_corner (size, i, corners[i]);
    if (!gs_matrix_apply (forward, corners[i], corners[i])) {
      return gs_fail (error, GS_ERROR_INVALID,
          "expand is unbounded: the matrix takes part of the frame past the horizon");
    }
  }
  return TRUE;
}

static void
bound (double corners[4][2], int axis, double *low, double *high)
{
  *low = *high = corners[0][axis];
  for (int i = 1; i < 4; i++) {
    *low = fmin (*low, corners[i][axis]);
    *high = fmax (*high, corners[i][axis]);
  }
}

/* In pixel heights. */
static double
diameter (double corners[4][2], double aspect)
{
  double longest = 0;

  for (int i = 0; i < 16; i++) {
    const double *a = corners[i / 4], *b = corners[i % 4];
    longest = fmax (longest, hypot ((a[0] - b[0]) * aspect, a[1] - b[1]));
  }
  return longest;
}

gboolean
gs_transform_expand (
    const GsTransform *transform, const GsPictureSize *in, GsExpansion *expansion, GError **error)
{
  double m[9], corners[4][2], low, high;

  if (!move_corners (
          transform, in, transform->any_angle ? 0 : transform->rotation, m, corners, error))
    return FALSE;
  for (int axis = 0; axis < 2; axis++) {
    bound (corners, axis, &low, &high);
    double extent = transform->any_angle
        ? diameter (corners, in->pixel_aspect) / (axis ? 1 : in->pixel_aspect)
        : high - low;
    if (!(extent - 1e-6 <= GS_MAX_FRAME_SIZE)) {
      return gs_fail (error, GS_ERROR_UNSUPPORTED,
          "expand makes the frame %.0f pixels %s, over the limit of %d", ceil (extent),
          axis ? "high" : "wide", GS_MAX_FRAME_SIZE);
    }
    expansion->size[axis] = MAX (ceil (extent - 1e-6), 1);
  }
  m[2] = m[5] = 0;
  expansion->exact =
      !transform->any_angle && (gs_matrix_is_identity (m) || gs_matrix_turns_or_flips (m));
  expansion->swaps_aspect = swaps_aspect (transform);
  return TRUE;
}

static void
translate (double x, double y, double m[9])
{
  gs_matrix_multiply ((double[]){ 1, 0, x, 0, 1, y, 0, 0, 1 }, m, m);
}

static gboolean
invert (double m[9], GError **error)
{
  return gs_matrix_invert (m, m) ||
      gs_fail (error, GS_ERROR_INVALID, "the matrix and zoom together are singular");
}

static gboolean
solve_expanded (const GsTransform *transform, const GsPictureSize *in, const int out[2],
    double m[9], GError **error)
{
  double corners[4][2], low[2], high[2];

  if (!move_corners (transform, in, transform->rotation, m, corners, error))
    return FALSE;
  for (int axis = 0; axis < 2; axis++)
    bound (corners, axis, &low[axis], &high[axis]);
  translate ((out[0] - 1 - low[0] - high[0]) / 2, (out[1] - 1 - low[1] - high[1]) / 2, m);
  return invert (m, error);
}

static gboolean
solve_in_place (const GsTransform *transform, const GsPictureSize *in, const int out[2],
    double m[9], GError **error)
{
  double cx = (out[0] - 1) / 2.0, cy = (out[1] - 1) / 2.0, motion[9];

  if (!check_motion (transform, error) || !read_matrix (transform, FALSE, out, m, error))
    return FALSE;
  turn (transform, transform->rotation, in->pixel_aspect, motion);
  gs_matrix_multiply (motion, (double[]){ 1, 0, -cx, 0, 1, -cy, 0, 0, 1 }, motion);
  translate (cx + transform->translation[0], cy + transform->translation[1], motion);
  if (!invert (motion, error))
    return FALSE;
  gs_matrix_multiply (m, motion, m);
  return TRUE;
}

gboolean
gs_transform_solve (const GsTransform *transform, const GsPictureSize *in, const int out[2],
    double matrix[9], GError **error)
{
  const int *filled = transform->expand ? (int[]){ in->width, in->height } : out;
  double corners[9] = GS_MATRIX_IDENTITY;

  if ((transform->corners.count && !solve_corners (&transform->corners, filled, corners, error)) ||
      !(transform->expand ? solve_expanded : solve_in_place) (transform, in, out, matrix, error))
    return FALSE;
  gs_matrix_multiply (corners, matrix, matrix);

  /* Rounding noise would keep a quarter turn or a flip from being seen as one. */
  for (int i = 0; i < 6; i++) {
    if (fabs (matrix[i] - round (matrix[i])) < (i % 3 == 2 ? 1e-9 : 1e-13))
      matrix[i] = round (matrix[i]);
  }
  return TRUE;
}
