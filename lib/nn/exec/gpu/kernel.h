/* Turns steps into kernels, and kernels into a program's source. */
#pragma once

#include "nn/exec/gpu/step.h"

/* Returns the text of step @index, and adds its weights, its arguments and the lifetimes of its
 * tensors to @schedule. Call it for each step in order. */
char *gs_kernel_write (GsSchedule *schedule, guint index);

/* The source of kernels @first, @first + @stride and so on, each under its name below. */
char *gs_kernel_join (const GsSchedule *schedule, guint first, guint stride);
char *gs_kernel_name (guint kernel);
