/* Reductions, softmax and normalisation: a team of threads works along each line. */
#include "nn/exec/gpu/expression.h"
#include "nn/exec/gpu/forms/form.h"
#include "nn/exec/gpu/forms/hooks.h"

#define MAX_HELD_QUADS 8 /* by a thread */

/* A REDUCE, SOFTMAX or NORMALIZE as count lines of length quads. */
typedef struct {
  gboolean across; /* the channels, rather than down rows */
  gint64 count;
  int length, inner_rows;
} Lines;

static Lines
describe_lines (const GsNode *node)
{
  const GsExtents extents = gs_node_get_extents (node);
  const gsize channels = gs_node_channels (node->inputs[0]);
  const int quads = gs_node_row_quads (node->inputs[0]);

  if (extents.inner == 1 && extents.n % channels == 0)
    return (Lines){ TRUE, (gint64) extents.outer, (int) (extents.n / channels) * quads, 1 };
  return (Lines){ FALSE, (gint64) (extents.outer * (extents.inner / channels)) * quads,
    (int) extents.n, (int) (extents.inner / channels) };
}

/* A warp exchanges its results without a barrier, so a team keeps within one while it can hold its
 * line. Smaller groups spread a few lines over more multiprocessors. */
static void
fit_team_to_warp (const GsTarget *target, const Lines *lines, GsTiling *tiling)
{
  const gint64 enough = (gint64) target->units * GS_RESIDENT_THREADS / 2;

  while (tiling->team < 32 && tiling->team < lines->length &&
      (4 * tiling->team < lines->length || lines->count * tiling->team < enough))
    tiling->team *= 2;
  while (tiling->threads > 64 && lines->count * tiling->team < 2 * target->units * tiling->threads)
    tiling->threads /= 2;
}

static gboolean
is_held_by_a_warp (const GsTarget *target, const Lines *lines)
{
  return target->teams && lines->across && lines->length <= 32 * MAX_HELD_QUADS;
}

static void
propose (const GsForm *form, const GsTask *task, GArray *tilings)
{
  if (task->role != GS_ROLE_LINE)
    return;

  const GsTarget *target = task->target;
  const Lines lines = describe_lines (task->core);
  GsTiling tiling = { .threads = target->threads,
    .items = task->items,
    .resident = 4,
    .scratch_quads = target->threads,
    .team = 1 };

  if (is_held_by_a_warp (target, &lines))
    fit_team_to_warp (target, &lines, &tiling);

  /* A team grows until the device is full, and across channels until its loads coalesce. */
  while (!is_held_by_a_warp (target, &lines) && target->teams && tiling.team < tiling.threads &&
      2 * tiling.team < lines.length &&
      (lines.count * tiling.team < (gint64) target->units * GS_RESIDENT_THREADS ||
          (lines.across && tiling.team < 16)))
    tiling.team *= 2;
  tiling.groups =
      task->items * GS_DIVIDE_UP (lines.count / task->items, tiling.threads / tiling.team);
  g_array_append_val (tilings, tiling);
}

static const char *
line_kind (const GsNode *node)
{
  static const char *const reductions[GS_N_REDUCES] = { [GS_REDUCE_SUM] = "LINE_SUM",
    [GS_REDUCE_MEAN] = "LINE_MEAN",
    [GS_REDUCE_MAX] = "LINE_MAX",
    [GS_REDUCE_MIN] = "LINE_MIN",
    [GS_REDUCE_PRODUCT] = "LINE_PRODUCT",
    [GS_REDUCE_ARGMAX] = "LINE_ARGMAX" };

  if (node->op == GS_OP_REDUCE)
    return reductions[node->params.reduce];
  return node->op == GS_OP_SOFTMAX ? "LINE_SOFTMAX" : "LINE_NORMALIZE";
}

static void
write_lines (GsWriter *writer, const GsStep *step)
{
  const GsNode *node = step->core, *input = node->inputs[0];
  const Lines lines = describe_lines (node);
  const gboolean held = is_held_by_a_warp (&writer->schedule->target, &lines);
  GsHooks hooks = { 0 };

  gs_hooks_add_ending (&hooks, writer, step);
  gs_hooks_add_operand (&hooks, writer, "INPUT", input);
  if (node->op == GS_OP_NORMALIZE) {
    gs_hooks_add (&hooks, "SCALE", gs_write_quad (writer, node->inputs[1]));
    gs_hooks_add (&hooks, "BIAS", gs_write_quad (writer, node->inputs[2]));
  }
  gs_writer_define (writer, hooks.macros);
  GS_DEFINE (writer, GS_NUMBER (line_kind (node), 1), GS_NUMBER ("ACROSS", lines.across),
      GS_NUMBER ("LINES", lines.count / step->tiling.items), GS_NUMBER ("LENGTH", lines.length),
      GS_NUMBER ("INNER_ROWS", lines.inner_rows), GS_NUMBER ("TEAM", step->tiling.team),
      GS_NUMBER ("HELD", held ? GS_DIVIDE_UP (lines.length, step->tiling.team) : 0),
      GS_NUMBER ("CHANNELS", gs_node_channels (input)),
      GS_NUMBER ("QUADS", gs_node_row_quads (input)),
      GS_NUMBER ("ELEMENTS", (gint64) gs_node_get_extents (node).n),
      GS_TEXT ("EPSILON", gs_writer_float (writer, node->params.epsilon)));
  gs_writer_include (writer, "nn/line.cl");
}

const GsForm gs_line_form = { .name = "line", .propose = propose, .write = write_lines };
