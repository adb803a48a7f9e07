/* A tensor's tail is the arithmetic between it and the last layers with weights. Training never
 * changes it, so it tells what the tensor means, however an exporter has spelt it. */
#pragma once

#include "nn/ir/graph.h"

#define GS_RESTING_PROBABILITY 0.5f

gboolean gs_node_has_weights (const GsNode *node);

/* The nodes of @node's tail, with @node and those layers, each after its operands. It may hold the
 * sketches of a cut. */
GPtrArray *gs_tail_list (const GsNode *node);

typedef struct {
  guint n_layers;       /* with weights */
  gboolean has_sigmoid; /* or a softmax */
  gboolean has_exp;
  gboolean has_choice;    /* it takes the best of something */
  gboolean has_argmax;    /* that is the single best, as of classes */
  gsize largest_constant; /* in elements */
} GsTail;

GsTail gs_tail_survey (const GsNode *node);

/* The elements of @node at rest: when every layer gives 0, every sigmoid GS_RESTING_PROBABILITY and
 * nothing saturates, and each list of choices runs evenly from the first option to the last. NULL
 * if that is too much to compute. */
GBytes *gs_tail_rest (const GsNode *node);
