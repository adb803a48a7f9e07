/* Row-major 3x3 matrices that act on the column (x, y, 1). Results may overwrite arguments. */
#pragma once

#include <glib.h>

/* clang-format off */
#define GS_MATRIX_IDENTITY { 1, 0, 0, 0, 1, 0, 0, 0, 1 }
/* clang-format on */

/* @b, then @a. */
void gs_matrix_multiply (const double a[9], const double b[9], double product[9]);

double gs_matrix_determinant (const double m[9]);

/* Fails if @m is singular, as far as rounding can tell, or not finite. */
gboolean gs_matrix_invert (const double m[9], double inverse[9]);

/* Fails if the point lies on or behind the horizon. */
gboolean gs_matrix_apply (const double m[9], const double point[2], double result[2]);

gboolean gs_matrix_is_identity (const double m[9]);

/* Whether @m is a quarter turn, half turn or flip that takes pixels onto pixels. */
gboolean gs_matrix_turns_or_flips (const double m[9]);
