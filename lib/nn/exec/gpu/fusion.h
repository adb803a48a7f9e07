/* Decides which tensors are stored. Each stored tensor is one step; every other node is computed
 * inside the steps that need it. */
#pragma once

#include "nn/exec/gpu/forms/form.h"

/* Returns a value for each node, by id. */
GsValue *gs_fuse (const GsGraph *graph, const GsTarget *target);

/* What is left to do for the stored tensor @root, once its operands are where @values put them. */
GsTask gs_task_describe (const GsTarget *target, const GsValue *values, const GsNode *root);
