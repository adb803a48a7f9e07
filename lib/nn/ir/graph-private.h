/* Shared by the files of ir/. */
#pragma once

#include "nn/ir/builder.h"

/* Appends a copy of @node, with its own operand list and references to its data. */
GsNode *gs_graph_append (GsGraph *graph, const GsNode *node);

/* Checks @node's operands and parameters, and sets its shape and type; or fails the graph. */
gboolean gs_node_infer (GsGraph *graph, GsNode *node);

gboolean gs_graph_check_shape (GsGraph *graph, const GsShape *shape);
