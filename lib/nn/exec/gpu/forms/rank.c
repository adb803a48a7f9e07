/* TopK: one step sorts short runs of each line, and the next ones merge them. */
#include "nn/exec/gpu/expression.h"
#include "nn/exec/gpu/forms/form.h"

#include <math.h>

#define ENTRY_BYTES 8

/* A thread searches all the lists of a merge at once, with two registers for each. */
#define MAX_FAN 40

static void
propose (const GsForm *form, const GsTask *task, GArray *tilings)
{
  if (task->role != GS_ROLE_RANKING)
    return;

  const GsNode *node = task->core;
  const GsTiling *before = task->before;
  const int n = gs_node_channels (node->inputs[0]);
  GsTiling tiling = { .threads = task->target->threads,
    .next_role = GS_ROLE_RANKING,
    .scratch_quads = 1,
    .fan = 1,
    .items = 1 };
  int entries; /* of a group */

  if (before) {
    const double merges = ceil (log (before->lists) / log (MAX_FAN));

    tiling.fan = (int) ceil (pow (before->lists, 1 / merges));
    tiling.run = before->length;
    tiling.lists = GS_DIVIDE_UP (before->lists, tiling.fan);
    entries = tiling.threads = MIN (tiling.threads, 128);
  } else {
    tiling.run = MIN (GS_ROUND_UP (n, 4), tiling.threads);
    tiling.lists = GS_DIVIDE_UP (n, tiling.run);
    tiling.scratch_quads = tiling.threads / 4;
    entries = tiling.threads / tiling.run * tiling.run;
  }
  tiling.length = MIN (tiling.fan * tiling.run, gs_node_channels (node));
  tiling.groups =
      GS_DIVIDE_UP ((gint64) gs_node_rows (node) * tiling.lists * tiling.fan * tiling.run, entries);
  if (tiling.lists > 1)
    tiling.partial_bytes = (gsize) ENTRY_BYTES * gs_node_rows (node) * tiling.lists * tiling.length;
  g_array_append_val (tilings, tiling);
}

static void
write_ranking (GsWriter *writer, const GsStep *step)
{
  const GsNode *node = step->core;
  const GsTiling *tiling = &step->tiling;
  const GsStep *before = gs_step_before (step);

  if (before) {
    GS_DEFINE (writer, GS_TEXT ("FROM", gs_writer_block (writer, before->partial_block)),
        GS_NUMBER ("FROM_LISTS", before->tiling.lists), GS_NUMBER ("FAN", tiling->fan),
        GS_NUMBER ("FIRST_LEAP", 1 << (g_bit_storage (tiling->run) - 1)));
  } else {
    GS_DEFINE (writer, GS_TEXT ("INPUT", gs_write_element (writer, node->inputs[0])),
        GS_NUMBER ("ELEMENTS", gs_node_channels (node->inputs[0])),
        GS_NUMBER ("SMALLEST", node->params.top_k.smallest));
  }
  GS_DEFINE (writer, GS_NUMBER ("LINES", gs_node_rows (node)), GS_NUMBER ("LISTS", tiling->lists),
      GS_NUMBER ("LENGTH", tiling->length), GS_NUMBER ("RUN", tiling->run),
      GS_NUMBER ("PITCH", gs_node_pitch (node)),
      GS_TEXT ("TO",
          gs_writer_block (
              writer, step->root ? gs_writer_value (writer, node)->block : step->partial_block)));
  gs_writer_include (writer, "nn/rank.cl");
}

const GsForm gs_rank_form = { .name = "rank", .propose = propose, .write = write_ranking };
