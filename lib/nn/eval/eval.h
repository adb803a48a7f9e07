/* The evaluator: the operators written straight from graph.h, in double precision. Importers and
 * graph passes compute constants with it. The reference executor is a loop around it, and judges
 * the fast executors, so they must share none of its arithmetic. */
#pragma once

#include "base/workers.h"
#include "nn/ir/graph.h"

/* Dense elements. Where there are doubles, they are the unrounded form of the floats. */
typedef struct {
  float *floats;
  double *doubles;
} GsTensorData;

/* @operands is parallel to node->inputs. @workers may be NULL. */
void gs_eval_node (const GsNode *node, const GsTensorData *operands, GsTensorData result,
    GsWorkers *workers, guint n_threads);

GsTensorData gs_eval_constant (const GsNode *constant);

/* For GsGraph.fold: sets the data of @node, whose operands are constants. FALSE: out of memory. */
gboolean gs_eval_fold (GsNode *node);
