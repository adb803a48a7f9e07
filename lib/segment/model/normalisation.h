/* The usual ways in which a network's input is normalised. */
#pragma once

#include "segment/model/network.h"

typedef struct {
  const char *name;
  guint n_mean, n_std;
  double mean[3], std[3]; /* for red, green and blue, on the scale of 0 to 255 */
  gboolean bgr;           /* the order that it usually comes with */
} GsConvention;

/* Commonest first. */
const GsConvention *gs_conventions (guint *n_conventions);

/* gpusegment's properties for @convention in either order of colours, with spaces between. */
char *gs_convention_print (const GsConvention *convention, gboolean bgr);
