/* The way into gs_cpu_executor for tests, which choose what it otherwise detects. */
#pragma once

#include "nn/exec/cpu/program.h"

/* For this processor, with the optimisations that $GPUSEG_CPU_SKIP names left out. */
GsCpuTuning gs_cpu_tuning_detect (void);

/* GsExecutor.create, with @tuning. */
gpointer gs_cpu_executor_new (
    const GsExecutorSetup *setup, const GsCpuTuning *tuning, GsPlanInfo *info, GError **error);
