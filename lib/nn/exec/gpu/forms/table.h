/* Chooses among all the forms. */
#pragma once

#include "nn/exec/gpu/forms/form.h"

/* Returns every GsTiling that can do @task, the cheapest first. There is at least one, unless
 * the task normalises. */
GArray *gs_forms_propose (const GsTask *task);

/* The one of those that the target asks for, which is the first but in tests. */
GsTiling gs_forms_choose (const GsTask *task);

/* Checks the target's switch `form`. */
gboolean gs_forms_check_target (const GsTarget *target, GError **error);
