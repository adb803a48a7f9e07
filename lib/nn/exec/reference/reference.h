/* The operators written straight from graph.h, in double precision. They judge the fast executors,
 * and compute constants at build time. */
#pragma once

#include "base/workers.h"
#include "nn/ir/graph.h"

/* Dense elements. Where there are doubles, they are the unrounded form of the floats. */
typedef struct {
  float *floats;
  double *doubles;
} GsTensorData;

/* @operands is parallel to node->inputs. @workers may be NULL. */
void gs_reference_compute (const GsNode *node, const GsTensorData *operands, GsTensorData result,
    GsWorkers *workers, guint n_threads);

GsTensorData gs_reference_constant_data (const GsNode *constant);

/* For GsGraph.fold: sets the data of @node, whose operands are constants. FALSE: out of memory. */
gboolean gs_reference_fold (GsNode *node);
