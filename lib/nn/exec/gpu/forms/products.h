/* What the forms of convolutions and matrix products share. */
#pragma once

#include "nn/exec/gpu/forms/form.h"
#include "nn/exec/gpu/forms/hooks.h"

/* One form's search for the tilings of a product. */
typedef struct {
  const GsForm *form;
  const GsTask *task;
  const GsTarget *target;
  GsProduct product; /* of one item, if the task says so */
  gboolean matrix;   /* it may use tensor cores */
  int room;          /* for scratch, in quads */
  GArray *found;
} GsSearch;

/* Returns FALSE if @task is no product. */
gboolean gs_search_init (GsSearch *search, const GsForm *form, const GsTask *task, GArray *tilings);

/* Completes @tiling, which has its rows, quads and splits, for a kernel that takes @unit channels
 * and @step_depth of the depth at a time. */
void gs_search_shape (const GsSearch *search, GsTiling *tiling, int unit, int step_depth);

/* Proposes @tiling if it fits. @demand is that of the product alone; this adds the rest. */
void gs_search_offer (GsSearch *search, GsTiling tiling, GsDemand demand);

/* The step's ending, INPUT, and MATRIX or else RIGHT_QUAD and RIGHT_ELEMENT. */
void gs_hooks_add_product (GsHooks *hooks, GsWriter *writer, const GsStep *step);

/* Defines @hooks and the step's geometry, and includes nn/place.cl and nn/product.cl. */
void gs_write_product (GsWriter *writer, const GsStep *step, const GsHooks *hooks);

/* Includes nn/finish-registers.cl, for this arrangement of a thread's sums. */
void gs_write_register_ending (
    GsWriter *writer, int row_run, int row_stride, int column_run, int column_stride);
