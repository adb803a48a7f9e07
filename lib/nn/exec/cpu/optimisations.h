/* What GsCpuOptimisations switches: one graph pass, and two rewrites of the layers. */
#pragma once

#include "nn/exec/cpu/program.h"

/* Returns a finished graph with the same ports, in the same order. */
GsGraph *gs_cpu_reorder (const GsGraph *graph, GError **error);

void gs_cpu_fuse_steps (GsCpuProgram *program);
void gs_cpu_order_layers (GsCpuProgram *program);
