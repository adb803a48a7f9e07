/* A mean or a dense layer that is too large for each of its readers' groups to compute. */
#include "nn/exec/gpu/expression.h"
#include "nn/exec/gpu/forms/form.h"

static void
propose (const GsForm *form, const GsTask *task, GArray *tilings)
{
  if (task->role != GS_ROLE_MEAN && task->role != GS_ROLE_DENSE)
    return;

  const GsTarget *target = task->target;
  const int length = gs_node_row_quads (task->root), items = task->values[task->root->id].items;
  const int terms = gs_values_count_terms (task->values, task->root);
  GsTiling tiling = { .threads = target->threads,
    .rows = 1,
    .quads = MIN (length, 4),
    .items = items,
    .scratch_quads = target->threads };

  while (tiling.quads < MIN (length, tiling.threads) &&
      (tiling.threads / tiling.quads >= 2 * terms ||
          items * length / tiling.quads > 2 * target->units))
    tiling.quads = MIN (2 * tiling.quads, MIN (length, tiling.threads));
  gs_tiling_cover (&tiling, 1, length, 1);
  g_array_append_val (tilings, tiling);
}

static void
write_vector (GsWriter *writer, const GsStep *step)
{
  const char *name = gs_write_vector (writer, step->root, &step->tiling, 0);

  g_string_append_printf (
      writer->text, "FUNCTION void NAME (core) (PARAMS) { %s (ARGS); }\n", name);
}

const GsForm gs_vector_form = { .name = "vector", .propose = propose, .write = write_vector };
