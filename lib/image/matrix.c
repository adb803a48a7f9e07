#include "image/matrix.h"

#include <math.h>
#include <string.h>

void
gs_matrix_multiply (const double a[9], const double b[9], double product[9])
{
  double m[9];

  for (int row = 0; row < 9; row += 3) {
    for (int column = 0; column < 3; column++)
      m[row + column] =
          a[row] * b[column] + a[row + 1] * b[3 + column] + a[row + 2] * b[6 + column];
  }
  memcpy (product, m, sizeof m);
}

/* With @sign -1, a cofactor; with 1, the same two products added. */
static double
cross (const double m[9], int row, int column, double sign)
{
  int r1 = 3 * ((row + 1) % 3), r2 = 3 * ((row + 2) % 3);
  int c1 = (column + 1) % 3, c2 = (column + 2) % 3;

  return m[r1 + c1] * m[r2 + c2] + sign * m[r1 + c2] * m[r2 + c1];
}

static double
expand_first_row (const double m[9], double sign)
{
  return m[0] * cross (m, 0, 0, sign) + m[1] * cross (m, 0, 1, sign) + m[2] * cross (m, 0, 2, sign);
}

double
gs_matrix_determinant (const double m[9])
{
  return expand_first_row (m, -1);
}

gboolean
gs_matrix_invert (const double m[9], double inverse[9])
{
  double determinant = gs_matrix_determinant (m), result[9];

  /* Judged against its own terms, so that the units of the rows and columns do not matter. */
  for (int i = 0; i < 9; i++)
    result[i] = fabs (m[i]);
  if (!(fabs (determinant) > 1e-12 * expand_first_row (result, 1)))
    return FALSE;
  for (int i = 0; i < 9; i++) {
    result[i] = cross (m, i % 3, i / 3, -1) / determinant;
    if (!isfinite (result[i]))
      return FALSE;
  }
  memcpy (inverse, result, sizeof result);
  return TRUE;
}

gboolean
gs_matrix_apply (const double m[9], const double point[2], double result[2])
{
  double x = point[0], y = point[1], w = m[6] * x + m[7] * y + m[8];

  result[0] = (m[0] * x + m[1] * y + m[2]) / w;
  result[1] = (m[3] * x + m[4] * y + m[5]) / w;
  return w > 0;
}

gboolean
gs_matrix_is_identity (const double m[9])
{
  for (int i = 0; i < 9; i++) {
    if (m[i] != (i % 4 == 0))
      return FALSE;
  }
  return TRUE;
}

gboolean
gs_matrix_turns_or_flips (const double m[9])
{
  gboolean straight = fabs (m[0]) == 1 && fabs (m[4]) == 1 && m[1] == 0 && m[3] == 0;
  gboolean swapped = fabs (m[1]) == 1 && fabs (m[3]) == 1 && m[0] == 0 && m[4] == 0;
  gboolean whole = m[2] == rint (m[2]) && m[5] == rint (m[5]) && fabs (m[2]) + fabs (m[5]) < 1e6;

  return (swapped || (straight && (m[0] < 0 || m[4] < 0))) && whole && m[6] == 0 && m[7] == 0 &&
      m[8] == 1;
}
