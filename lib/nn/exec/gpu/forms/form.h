/* A form is one way to do a step: a kernel template, with the code that prices it and fills it in.
 * Each has a file here and a row in table.c. docs/extending.md shows how to add one. */
#pragma once

#include "nn/exec/gpu/cost.h"
#include "nn/exec/gpu/writer.h"

/* What a step must do. */
typedef struct {
  const GsTarget *target;
  const GsValue *values;
  GsRole role;
  const GsNode *root;     /* the tensor whose elements it works towards */
  const GsNode *core;     /* the product, line or ranking behind that, perhaps itself; or NULL */
  const GsTiling *before; /* of the step whose partial results it takes up, or NULL */

  GsCost input;             /* of reading the core's first operand */
  gboolean input_addressed; /* see gs_values_has_addresses() */
  gboolean normalises;      /* each row of that operand is still to be normalised */
  GsCost ending;            /* of the root, from the core's result or from nothing */
  gboolean pooled;          /* the root's channel sums are wanted */
  int items;                /* the batch, if each group must keep to one item; else 1 */
} GsTask;

struct GsForm {
  const char *name; /* in steps' names, and for the switch `form` */

  /* Appends to @tilings each GsTiling with which it can do @task, priced in cycles; or none. It
   * must fit the target's threads and local memory, and keep to task->items. The table sets its
   * form. */
  void (*propose) (const GsForm *form, const GsTask *task, GArray *tilings);

  /* Writes the function NAME (core), which every thread of @step runs. */
  void (*write) (GsWriter *writer, const GsStep *step);

  /* Lays a product's weights out in the order that its kernel reads them; NULL for other forms. */
  GsPackFunc pack;

  GsPace pace; /* for gs_demand_estimate() */

  gboolean pools;      /* it can add up its result's channels */
  gboolean normalises; /* it can take a task that does */

  /* Its groups must spread evenly, which they cannot while another kernel's still hold some
   * multiprocessors. That costs more than starting early would save. */
  gboolean starts_late;
};
