/* Attention on tensor cores. Where there are few queries, the keys are divided among a group's
 * teams, and among groups, whose shares a second step merges. */
#include "nn/exec/gpu/expression.h"
#include "nn/exec/gpu/forms/attention.h"
#include "nn/exec/gpu/forms/tiles.h"
#include "nn/ir/view.h"

#include <math.h>

extern const GsForm gs_attention_matrix_form;

#define MAX_SPLITS 16
#define MAX_REGISTERS 240
#define MAX_COLUMNS 256

/* A row of a tile, in octets: whole steps of the instruction. */
static int
count_octets (int channels)
{
  return 2 * GS_DIVIDE_UP (channels, 16);
}

static int
find_block_width (int octets)
{
  return octets % 8 == 0 ? 8 : octets % 4 == 0 ? 4 : 2;
}

/* Two more quads than the values hold the statistics, and keep the stores in different banks. */
static int
share_pitch (const GsNode *node)
{
  return gs_node_row_quads (node) + 2;
}

/* ---- Tilings ---- */

static GsTiling
plan_merging (const GsTask *task, int splits)
{
  const GsAttention attention = gs_attention_describe (task->core);
  GsTiling tiling = { .threads = MIN (task->target->threads, 128),
    .quads = gs_node_row_quads (task->core),
    .scratch_quads = 1 };

  tiling.rows = MAX (tiling.threads / tiling.quads, 1);
  gs_attention_cover (&tiling, &attention, 1);
  tiling.cycles = gs_demand_estimate (&gs_attention_matrix_form.pace,
      &(GsDemand){ .instructions = 60 + 24 * splits,
          .trips = 2,
          .memory_bytes = 16 * splits * tiling.threads },
      task->target, &tiling);
  return tiling;
}

static GsDemand
find_demand (const GsTiling *tiling, const GsAttention *attention, gboolean biased)
{
  const double turns = GS_DIVIDE_UP (tiling->steps, tiling->splits);
  const int teams = tiling->depth_warps, keys = tiling->step_depth / teams;
  const int tiles = tiling->thread_rows / 2, warps = tiling->threads / 32;
  const int octets = count_octets (attention->depth) + count_octets (attention->width);
  const double fetched = 16.0 * tiling->step_depth * octets;
  const double products = keys * octets / 32.0 * (tiling->warpgroups ? 0.5 * tiles : 1 + 2 * tiles);

  return (GsDemand){
    .instructions = 200 + tiles * octets * 16 +
        turns *
            (30 + fetched / 16 / tiling->threads * 5 + products +
                tiles * (40 + keys / 2.0 * (biased ? 11 : 8) + attention->width / 2.0)),
    .trips = 2 + turns * (biased ? 1 : 0.5) / MIN (tiling->ahead, 2),
    .memory_bytes = turns * fetched * 0.75 + tiling->rows * octets * 16,
    .local_bytes =
        turns * fetched * (1 + (tiling->warpgroups ? warps / 4.0 * tiles : warps) / teams),
    .matrix_macs = turns * tiling->rows * tiling->step_depth * octets * 8,
    .registers = 44 +
        tiles *
            (2 * count_octets (attention->depth) + 4 * count_octets (attention->width) +
                keys * (biased ? 4 : 3) / 4 + 6),
  };
}

static void
offer_splits (const GsTask *task, GsTiling tiling, GArray *tilings)
{
  const GsTarget *target = task->target;
  const GsAttention attention = gs_attention_describe (task->core);
  const int octets = count_octets (attention.depth) + count_octets (attention.width);
  const int exchange = gs_tiles_exchange_quads (target, tiling.threads);
  const int shares = tiling.depth_warps * tiling.rows * share_pitch (task->core);

  tiling.steps = GS_DIVIDE_UP (attention.keys, tiling.step_depth);
  for (tiling.splits = 1; tiling.splits <= MAX_SPLITS; tiling.splits *= 2) {
    tiling.slots = MIN (tiling.ahead + 1, GS_DIVIDE_UP (tiling.steps, tiling.splits));
    tiling.scratch_quads = MAX (tiling.slots * tiling.step_depth * octets, shares) + exchange;
    gs_attention_cover (&tiling, &attention, tiling.splits);

    const GsDemand demand =
        find_demand (&tiling, &attention, task->core->inputs[GS_ATTENTION_BIAS] != NULL);

    if (tiling.scratch_quads + 8 > target->large_quads || demand.registers > MAX_REGISTERS ||
        (tiling.splits > 1 &&
            (!target->splitting || tiling.steps < 2 * tiling.splits ||
                tiling.groups > 4 * target->units)))
      return;
    tiling.cycles = gs_demand_estimate (&gs_attention_matrix_form.pace, &demand, target, &tiling);
    if (tiling.splits > 1) {
      tiling.cycles += plan_merging (task, tiling.splits).cycles;
      tiling.next_role = GS_ROLE_ATTENTION;
      tiling.partial_bytes =
          (gsize) 16 * tiling.splits * gs_node_rows (task->core) * share_pitch (task->core);
    }
    g_array_append_val (tilings, tiling);
  }
}

static void
offer_team (const GsTask *task, int warps, int teams, int tiles, GArray *tilings)
{
  const GsAttention attention = gs_attention_describe (task->core);
  GsTiling tiling = { .threads = 32 * warps * teams,
    .rows = 16 * warps * tiles,
    .quads = gs_node_row_quads (task->core),
    .matrix = TRUE,
    .thread_rows = 2 * tiles,
    .depth_warps = teams };

  if (tiling.threads > task->target->threads ||
      (tiling.rows > 16 && tiling.rows >= 2 * attention.queries))
    return;
  for (int keys = 16; keys <= 128; keys *= 2) {
    tiling.step_depth = keys * teams;
    tiling.warpgroups = task->target->warpgroups && warps >= 4 && keys >= 32;
    if ((tiling.step_depth > 16 && tiling.step_depth >= 2 * attention.keys) ||
        (tiling.warpgroups && tiles > 1))
      continue;
    for (tiling.ahead = attention.keys > tiling.step_depth ? 1 : 2; tiling.ahead <= 2;
         tiling.ahead++)
      offer_splits (task, tiling, tilings);
  }
}

static void
propose (const GsForm *form, const GsTask *task, GArray *tilings)
{
  if (task->role != GS_ROLE_ATTENTION || !gs_attention_rounds (task->target, task->core) ||
      gs_node_channels (task->core) > MAX_COLUMNS)
    return;
  if (task->before) {
    const GsTiling merging = plan_merging (task, task->before->splits);

    g_array_append_val (tilings, merging);
    return;
  }
  for (int warps = 1; warps <= 8; warps *= 2) {
    for (int teams = 1; teams <= 4; teams *= 2) {
      for (int tiles = 1; tiles <= 2; tiles++)
        offer_team (task, warps, teams, tiles, tilings);
    }
  }
}

/* ---- The kernel ---- */

static gboolean
find_view (const GsWriter *writer, const GsNode *node, GsView *view)
{
  if (gs_writer_value (writer, node)->place == GS_PLACE_ARENA) {
    *view = gs_view_of_rows (gs_node_rows (node), gs_node_channels (node), gs_node_pitch (node));
    return TRUE;
  }
  return (node->op == GS_OP_RESHAPE || node->op == GS_OP_COPY) &&
      find_view (writer, node->inputs[0], view) &&
      (node->op == GS_OP_RESHAPE || gs_view_apply_copy (view, node));
}

/* A head's keys mostly lie evenly spaced, however many moves have made the heads. The loop over
 * them then has no division in it. */
static const char *
write_head_address (GsWriter *writer, const GsNode *node)
{
  const char *address = gs_write_address (writer, node);
  const int keys = node->shape.dims[1];
  GsView view, along;

  if (!find_view (writer, node, &view) || !gs_view_get_axis (&view, &node->shape, 1, &along) ||
      along.n_runs != 1)
    return address;

  const GsTiling *tiling = &gs_schedule_step (writer->schedule, writer->step)->tiling;

  return gs_writer_function (writer, GS_RETURNS_ADDRESS,
      "const uint first = GROUP / %d %% %d * %d;\n  return %s (ARGS, first, c) + (row - first) * "
      "%d;",
      tiling->row_blocks, node->shape.dims[0], keys, address, (int) (along.runs[0].stride / 8));
}

static void
add_staged_operand (
    GsHooks *hooks, GsWriter *writer, const GsNode *node, const char *quad, const char *address)
{
  if (gs_values_has_addresses (&writer->schedule->target, writer->schedule->values, node))
    gs_hooks_add (hooks, address, write_head_address (writer, node));
  else
    gs_hooks_add_operand (hooks, writer, quad, node);
}

static void
write_merge (GsWriter *writer, const GsStep *step, GsHooks *hooks, int shares)
{
  gs_write_attention (writer, step, hooks);
  GS_DEFINE (writer, GS_NUMBER ("VALUE_QUADS", gs_node_row_quads (step->core)),
      GS_NUMBER ("SHARE_PITCH", share_pitch (step->core)), GS_NUMBER ("SHARES", shares));
  gs_writer_include (writer, "nn/attention-merge.cl");
}

static void
write_matrix (GsWriter *writer, const GsStep *step)
{
  const GsTiling *tiling = &step->tiling;
  const GsStep *before = gs_step_before (step);
  GsHooks hooks = { 0 };

  if (before) {
    gs_hooks_add (&hooks, "EARLIER_SHARES", gs_writer_block (writer, before->partial_block));
    write_merge (writer, step, &hooks, before->tiling.splits);
    return;
  }

  const GsNode *keys = step->core->inputs[GS_ATTENTION_KEYS];
  const GsNode *values = step->core->inputs[GS_ATTENTION_VALUES];
  const int key_octets = count_octets (gs_node_channels (keys));
  const int value_octets = count_octets (gs_node_channels (values));
  const int team_keys = tiling->step_depth / tiling->depth_warps;

  add_staged_operand (&hooks, writer, keys, "KEY", "KEY_ADDRESS");
  add_staged_operand (&hooks, writer, values, "VALUE", "VALUE_ADDRESS");
  if (tiling->partial_bytes)
    gs_hooks_add (&hooks, "LATER_SHARES", gs_writer_block (writer, step->partial_block));
  if (tiling->warpgroups) {
    gs_hooks_add (&hooks, "WIDE_SCORES", gs_write_wide_multiply (writer, team_keys, GS_WIDE_HELD));
    gs_hooks_add (&hooks, "WIDE_VALUES",
        gs_write_wide_multiply (writer, 8 * value_octets, GS_WIDE_HELD_BY_DOWN));
  }
  write_merge (writer, step, &hooks, tiling->depth_warps);
  GS_DEFINE (writer, GS_NUMBER ("TEAM_KEYS", team_keys), GS_NUMBER ("STEPS", tiling->steps),
      GS_NUMBER ("SPLITS", tiling->splits), GS_NUMBER ("SLOTS", tiling->slots),
      GS_NUMBER ("AHEAD", tiling->ahead), GS_NUMBER ("KEY_OCTETS", key_octets),
      GS_NUMBER ("KEY_WIDTH", find_block_width (key_octets)),
      GS_NUMBER ("VALUE_OCTETS", value_octets),
      GS_NUMBER ("VALUE_WIDTH", find_block_width (value_octets)));
  gs_writer_include (writer, "nn/attention-matrix.cl");
}

const GsForm gs_attention_matrix_form = {
  .name = "attention",
  .propose = propose,
  .write = write_matrix,
  .pace = { .start = -100, .instruction = 1.7, .trip = 330 },
};
