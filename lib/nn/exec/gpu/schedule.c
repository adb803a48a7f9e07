#include "nn/exec/gpu/schedule.h"

#include "nn/exec/gpu/kernel.h"

/* More partial sums than this are added once, by a step, rather than by every reading group. */
#define MAX_LOCAL_PARTIAL_QUADS 2048

/* Writing the kernels narrows a block's lifetime to the steps that touch it. */
static guint
add_block (GsSchedule *schedule, gsize size)
{
  const GsArenaBlock block = { .size = size, .first = G_MAXUINT };

  g_array_append_val (schedule->blocks, block);
  return schedule->blocks->len - 1;
}

static void
add_sums (GsSchedule *schedule, const GsNode *node, int parts)
{
  GsValue *value = &schedule->values[node->id];

  value->parts = parts;
  value->sums_block = add_block (schedule, (gsize) parts * (gsize) gs_node_quads (node) * 16);
}

static void
add_step (GsSchedule *schedule, GsStep step)
{
  if (step.mean)
    add_sums (schedule, step.mean, step.tiling.row_blocks);
  g_array_append_val (schedule->steps, step);
}

GsLines
gs_lines_describe (const GsNode *node)
{
  const GsExtents extents = gs_node_get_extents (node);
  const gsize channels = gs_node_channels (node->inputs[0]);
  const int quads = gs_node_row_quads (node->inputs[0]);

  if (extents.inner == 1 && extents.n % channels == 0)
    return (GsLines){ TRUE, (gint64) extents.outer, (int) (extents.n / channels) * quads, 1 };
  return (GsLines){ FALSE, (gint64) (extents.outer * (extents.inner / channels)) * quads,
    (int) extents.n, (int) (extents.inner / channels) };
}

int
gs_schedule_count_terms (const GsSchedule *schedule, const GsNode *vector)
{
  const GsValue *value = &schedule->values[vector->id];

  return value->role == GS_ROLE_MEAN ? value->parts : gs_node_row_quads (vector->inputs[0]);
}

static gboolean
schedule_product (GsSchedule *schedule, const GsNode *core, const GsNode *root, GError **error)
{
  const GsProduct product = gs_product_describe (core);
  const GsDuties duties = gs_values_get_duties (schedule->values, core, root);
  GsStep step = { .root = root, .core = core };

  if (!gs_product_fits (&product))
    return gs_fail (error, GS_ERROR_UNSUPPORTED, "layer %s is too large for a GPU", core->name);
  step.tiling = gs_tile_product (&schedule->target, &product, &duties);
  if (step.tiling.splits > 1) {
    GsCost cost = duties.ending;

    add_sums (schedule, core, step.tiling.splits);
    add_step (schedule, (GsStep){ .tiling = step.tiling, .core = core });
    cost.work += (float) step.tiling.splits;
    cost.size += step.tiling.splits;
    step.tiling = gs_tile_map (&schedule->target, root, cost, duties.pooled, duties.items);
  }
  if (gs_tiling_pools (&step.tiling))
    step.mean = schedule->values[root->id].mean;
  add_step (schedule, step);
  return TRUE;
}

static void
schedule_ranking (GsSchedule *schedule, const GsNode *node)
{
  GsTiling tiling = gs_tile_ranking (&schedule->target, node, NULL);

  for (; tiling.lists > 1; tiling = gs_tile_ranking (&schedule->target, node, &tiling)) {
    const gsize entries = (gsize) gs_node_rows (node) * tiling.lists * tiling.length;

    add_step (schedule,
        (GsStep){
            .tiling = tiling, .core = node, .lists_block = add_block (schedule, 8 * entries) });
  }
  add_step (schedule, (GsStep){ .tiling = tiling, .root = node, .core = node });
}

/* Sees that some step makes the partial sums of @mean. */
static void
schedule_mean (GsSchedule *schedule, const GsNode *mean)
{
  GsValue *value = &schedule->values[mean->id];
  const GsNode *input = mean->inputs[0];

  if (value->parts == 0) {
    const GsCost cost = gs_values_read_cost (schedule->values, input);

    add_step (schedule,
        (GsStep){ .tiling = gs_tile_map (&schedule->target, input, cost, TRUE, value->items),
            .mean = mean });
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
  GsStep step = { .root = node, .core = value->core };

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
  if (value->role == GS_ROLE_RANKING) {
    schedule_ranking (schedule, node);
    return TRUE;
  }
  if (value->core && schedule->values[value->core->id].role == GS_ROLE_PRODUCT)
    return schedule_product (schedule, value->core, node, error);

  const GsDuties duties = gs_values_get_duties (schedule->values, value->core, node);

  if (value->core) {
    const GsLines lines = gs_lines_describe (value->core);

    step.tiling = gs_tile_lines (target, lines.count, lines.length, lines.across, duties.items);
  } else if (value->role == GS_ROLE_EXPRESSION) {
    step.tiling = gs_tile_map (target, node, value->cost, duties.pooled, duties.items);
    step.mean = value->mean;
  } else {
    step.tiling = gs_tile_vector (
        target, gs_node_row_quads (node), gs_schedule_count_terms (schedule, node), value->items);
  }
  add_step (schedule, step);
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

/* Ports share their bytes with nothing, so that their padding stays zero. */
static void
keep_ports (GsSchedule *schedule, const GArray *ports)
{
  for (guint i = 0; i < ports->len; i++) {
    const GsNode *node = g_array_index (ports, GsPort, i).node;
    GsArenaBlock *block = gs_schedule_block (schedule, schedule->values[node->id].block);

    block->first = 0;
    block->last = G_MAXUINT;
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
    .packs = g_array_new (FALSE, FALSE, sizeof (GsPack)),
    .kernels = g_ptr_array_new_with_free_func (g_free),
  };
  for (guint id = 0; id < graph->nodes->len; id++) {
    if (!schedule_node (schedule, gs_graph_node (graph, id), error))
      return NULL;
  }
  write_kernels (schedule);
  keep_ports (schedule, graph->inputs);
  keep_ports (schedule, graph->outputs);
  if (!gs_arena_place (gs_schedule_block (schedule, 0), schedule->blocks->len, GS_BUFFER_ALIGNMENT,
          &schedule->arena_bytes, error))
    return NULL;
  return g_steal_pointer (&schedule);
}

void
gs_schedule_free (GsSchedule *schedule)
{
  if (!schedule)
    return;
  gs_values_free (schedule->values, schedule->graph->nodes->len);
  g_array_unref (schedule->steps);
  g_array_unref (schedule->blocks);
  g_array_unref (schedule->packs);
  g_ptr_array_unref (schedule->kernels);
  g_free (schedule);
}

char *
gs_step_describe (const GsStep *step)
{
  static const char *const forms[] = { "map", "direct", "tiled", "portable", "line", "vector",
    "rank" };
  const GsTiling *tiling = &step->tiling;
  const GsNode *node = step->core ? step->core : step->root ? step->root : step->mean;
  g_autofree char *work = gs_node_describe (node);
  GString *text = g_string_new (work);

  g_string_append_printf (text, " [%s", forms[tiling->form]);
  if (tiling->rows)
    g_string_append_printf (text, " %dx%d", tiling->rows, 4 * tiling->quads);
  if (tiling->steps) {
    g_string_append_printf (text, "x%d/%d", tiling->steps * tiling->step_depth,
        MAX (tiling->splits, tiling->depth_warps));
  }
  g_string_append_printf (text, ", %" G_GINT64_FORMAT " groups of %d%s]", tiling->groups,
      tiling->threads, step->mean ? ", pooled" : "");
  return g_string_free (text, FALSE);
}
