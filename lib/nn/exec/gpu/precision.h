/* Finds the tensors that fp16 would spoil, by measuring them on a test picture. */
#pragma once

#include "nn/exec/gpu/launcher.h"

/* Returns a launcher for @graph in fp16, but with those tensors in fp32. It marks them in @graph,
 * which nothing else may be using. */
GsLauncher *gs_launcher_new_guarded (
    const GsExecutorSetup *setup, GsGraph *graph, const GsTarget *target, GError **error);
