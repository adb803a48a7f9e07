/* Rising order, for qsort() and g_array_sort(). */
#pragma once

#include <glib.h>

static inline int
gs_compare_int64 (const void *a, const void *b)
{
  return (*(const gint64 *) a > *(const gint64 *) b) - (*(const gint64 *) a < *(const gint64 *) b);
}

static inline int
gs_compare_doubles (const void *a, const void *b)
{
  return (*(const double *) a > *(const double *) b) - (*(const double *) a < *(const double *) b);
}
