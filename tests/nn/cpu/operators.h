/* Random operators, in the sizes where the CPU executor changes its tiles, rows and vectors. */
#pragma once

#include "nn/ir/builder.h"

typedef struct {
  const char *name;
  /* Builds on @x, an NHWC picture, and returns another. */
  GsNode *(*build) (GsGraph *graph, GsNode *x);
  gboolean smooth; /* rounding in its input stays small in its result, so it may be in a chain */
  gboolean onednn; /* oneDNN has a primitive for at least its usual forms */
} Operator;

/* A plain convolution of a quantised @x. Its steps are powers of 2, so that all its sums are exact.
 */
GsNode *add_quantised_conv (GsGraph *graph, GsNode *x);

/* Element-wise operators from a quantised @x to multiples of @step. Some read a second input, and
 * some give NaN. */
GsNode *add_quantised_function (GsGraph *graph, GsNode *x, float step);

extern const Operator operators[];
extern const guint n_operators;

GsNode *add_random_picture (GsGraph *graph);

/* Of about the size that keeps a sum of @fan_in products near 1. */
GsNode *random_constant (GsGraph *graph, GsShape shape, gsize fan_in);
