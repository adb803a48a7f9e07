#include "nn/exec/gpu/schedule.h"

#include "nn/exec/gpu/forms/table.h"
#include "nn/exec/gpu/fusion.h"
#include "nn/exec/gpu/kernel.h"
#include "nn/exec/gpu/waves.h"

/* More partial sums than this are added once, by a step, rather than by every reading group. */
#define MAX_LOCAL_PARTIAL_QUADS 2048

static guint
add_block (GsSchedule *schedule, gsize size)
{
  const GsArenaBlock block = { .size = size };

  g_array_append_val (schedule->blocks, block);
  return schedule->blocks->len - 1;
}

/* Adds the steps that do @task. The last completes @root, and may make the partial sums of @mean.
 */
static void
add_steps (GsSchedule *schedule, GsTask task, const GsNode *root, const GsNode *mean)
{
  GsStep step = { .tiling = gs_forms_choose (&task), .core = task.core };

  while (step.tiling.partial_bytes) {
    const GsTiling before = step.tiling;

    step.partial_block = add_block (schedule, before.partial_bytes);
    g_array_append_val (schedule->steps, step);
    task.role = before.next_role;
    task.before = &before;
    step = (GsStep){ .tiling = gs_forms_choose (&task), .core = task.core, .resumes = TRUE };
  }
  step.root = root;
  if (mean && step.tiling.form->pools) {
    GsValue *value = &schedule->values[mean->id];

    step.mean = mean;
    value->parts = step.tiling.row_blocks;
    value->sums_block =
        add_block (schedule, (gsize) value->parts * (gsize) gs_node_quads (mean) * 16);
  }
  g_array_append_val (schedule->steps, step);
}

/* Sees that some step makes the partial sums of @mean. */
static void
schedule_mean (GsSchedule *schedule, const GsNode *mean)
{
  GsValue *value = &schedule->values[mean->id];
  const GsNode *input = mean->inputs[0];

  if (value->parts == 0) {
    const GsTask task = { &schedule->target, schedule->values, GS_ROLE_EXPRESSION, input,
      .ending = gs_values_read_cost (schedule->values, input), .pooled = TRUE,
      .items = value->items };

    add_steps (schedule, task, NULL, mean);
  }
  if ((gint64) value->parts * gs_node_row_quads (mean) > MAX_LOCAL_PARTIAL_QUADS)
    value->place = GS_PLACE_ARENA;
}

/* A reshape between unpadded tensors can take over its operand's bytes. */
static gboolean
is_view (const GsSchedule *schedule, const GsNode *node)
{
  const GsNode *from = node->op == GS_OP_RESHAPE ? node->inputs[0] : NULL;

  return from && from->op != GS_OP_INPUT && from->n_uses == 1 &&
      schedule->values[from->id].place == GS_PLACE_ARENA &&
      gs_node_pitch (from) == gs_node_channels (from) &&
      gs_node_pitch (node) == gs_node_channels (node) &&
      gs_target_stores_half (&schedule->target, from) ==
      gs_target_stores_half (&schedule->target, node);
}

static gboolean
schedule_node (GsSchedule *schedule, const GsNode *node, GError **error)
{
  const GsTarget *target = &schedule->target;
  GsValue *value = &schedule->values[node->id];

  if (value->role == GS_ROLE_MEAN)
    schedule_mean (schedule, node);
  if (value->place != GS_PLACE_ARENA)
    return TRUE;
  if (is_view (schedule, node)) {
    value->block = schedule->values[node->inputs[0]->id].block;
    return TRUE;
  }
  value->block = add_block (schedule,
      (gsize) gs_node_rows (node) * gs_node_pitch (node) *
          (gs_target_stores_half (target, node) ? 2 : 4));
  if (value->role == GS_ROLE_LEAF)
    return TRUE;

  const GsTask task = gs_task_describe (target, schedule->values, node);

  if (task.role == GS_ROLE_PRODUCT && !gs_product_fits (task.core))
    return gs_fail (
        error, GS_ERROR_UNSUPPORTED, "layer %s is too large for a GPU", task.core->name);
  add_steps (schedule, task, node, value->mean);
  return TRUE;
}

static void
write_kernels (GsSchedule *schedule)
{
  g_autoptr (GHashTable) numbers = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; i < schedule->steps->len; i++) {
    char *text = gs_kernel_write (schedule, i);
    gpointer number;

    if (g_hash_table_lookup_extended (numbers, text, NULL, &number)) {
      g_free (text);
    } else {
      number = GUINT_TO_POINTER (schedule->kernels->len);
      g_hash_table_insert (numbers, text, number);
      g_ptr_array_add (schedule->kernels, text);
    }
    gs_schedule_step (schedule, i)->kernel = GPOINTER_TO_UINT (number);
  }
}

GsSchedule *
gs_schedule_new (const GsGraph *graph, const GsTarget *target, GError **error)
{
  g_autoptr (GsSchedule) schedule = g_new (GsSchedule, 1);

  *schedule = (GsSchedule){
    .graph = graph,
    .target = *target,
    .values = gs_fuse (graph, target),
    .steps = g_array_new (FALSE, FALSE, sizeof (GsStep)),
    .blocks = g_array_new (FALSE, FALSE, sizeof (GsArenaBlock)),
    .uses = g_array_new (FALSE, FALSE, sizeof (GsUse)),
    .packs = g_array_new (FALSE, FALSE, sizeof (GsPack)),
    .kernels = g_ptr_array_new_with_free_func (g_free),
  };
  for (guint id = 0; id < graph->nodes->len; id++) {
    if (!schedule_node (schedule, gs_graph_node (graph, id), error))
      return NULL;
  }
  write_kernels (schedule);
  return gs_schedule_arrange (schedule, error) ? g_steal_pointer (&schedule) : NULL;
}

void
gs_schedule_free (GsSchedule *schedule)
{
  if (!schedule)
    return;
  gs_values_free (schedule->values, schedule->graph->nodes->len);
  g_array_unref (schedule->steps);
  g_array_unref (schedule->blocks);
  g_array_unref (schedule->uses);
  g_array_unref (schedule->packs);
  g_ptr_array_unref (schedule->kernels);
  g_free (schedule);
}

char *
gs_step_describe (const GsStep *step)
{
  const GsTiling *tiling = &step->tiling;
  const GsNode *node = step->core ? step->core : step->root ? step->root : step->mean;
  g_autofree char *work = gs_node_describe (node);
  GString *text = g_string_new (work);

  g_string_append_printf (text, " [%s", tiling->form->name);
  if (tiling->rows)
    g_string_append_printf (text, " %dx%d", tiling->rows, 4 * tiling->quads);
  if (tiling->steps) {
    g_string_append_printf (text, "x%d/%d", tiling->steps * tiling->step_depth,
        MAX (tiling->splits, tiling->depth_warps));
  }
  if (tiling->slots)
    g_string_append_printf (text, ", %d slots of %d", tiling->slots, tiling->step_depth);
  g_string_append_printf (text, ", %" G_GINT64_FORMAT " groups of %d%s%s%s%s%s]", tiling->groups,
      tiling->threads, tiling->patch_width ? ", patches" : "", tiling->warpgroups ? ", wgmma" : "",
      tiling->cluster > 1 ? ", clustered" : "", tiling->normalises ? ", normalising" : "",
      step->mean ? ", pooled" : "");
  return g_string_free (text, FALSE);
}
