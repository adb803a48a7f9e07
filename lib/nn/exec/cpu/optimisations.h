/* What GsCpuOptimisations switches: one graph pass, and two rewrites of the layers. */
#pragma once

#include "nn/exec/cpu/program.h"

/* Returns a finished graph with the same ports, in the same order. */
GsGraph *gs_cpu_rewrite (const GsExecutorSetup *setup, const GsCpuTuning *tuning, GError **error);

/* Drops the moves that their readers have looked through. */
void gs_cpu_drop_unread_layers (GsCpuProgram *program);

void gs_cpu_fuse_steps (GsCpuProgram *program);
void gs_cpu_order_layers (GsCpuProgram *program);
