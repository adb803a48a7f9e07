/* Attention without tensor cores, and any that the other form does not take. */
#include "nn/exec/gpu/forms/attention.h"

extern const GsForm gs_attention_portable_form;

/* Far slower than tensor cores, whatever the sizes. */
#define PENALTY 100

static void
offer_tile (const GsTask *task, int threads, int thread_quads, GArray *tilings)
{
  const GsAttention attention = gs_attention_describe (task->core);
  const double turns = GS_DIVIDE_UP (attention.keys, 32),
               slices = GS_DIVIDE_UP (attention.depth, 32);
  const double loads = slices * (4 + 256.0 / threads) + 256.0 / threads * thread_quads;
  const double reads = slices * 64 + 32 * (1 + thread_quads);
  GsTiling tiling = { .threads = threads,
    .rows = threads / 2,
    .quads = 8 * thread_quads,
    .thread_quads = thread_quads,
    .scratch_quads = 9 * threads / 2 + 256 * thread_quads + 32 + threads };
  const GsDemand demand = {
    .instructions =
        turns * (200 + loads * GS_LOAD_INSTRUCTIONS + reads + 512 * (slices + thread_quads)),
    .trips = turns * (slices + 1),
    .memory_bytes = turns * loads * threads * 4,
    .local_bytes = turns * (reads + 2 * loads) * threads * 8,
    .registers = 96 + 16 * thread_quads,
  };

  if (tiling.scratch_quads > task->target->local_quads)
    return;
  gs_attention_cover (&tiling, &attention, GS_DIVIDE_UP (attention.width, 4 * tiling.quads));
  tiling.cycles =
      gs_demand_estimate (&gs_attention_portable_form.pace, &demand, task->target, &tiling) *
      (gs_attention_rounds (task->target, task->core) ? PENALTY : 1);
  g_array_append_val (tilings, tiling);
}

static void
propose (const GsForm *form, const GsTask *task, GArray *tilings)
{
  if (task->role != GS_ROLE_ATTENTION || task->before)
    return;
  for (int threads = 32; threads <= task->target->threads; threads *= 2) {
    for (int quads = 1; quads <= MIN (GS_DIVIDE_UP (gs_node_channels (task->core), 32), 4); quads++)
      offer_tile (task, threads, quads, tilings);
  }
}

static void
write_portable (GsWriter *writer, const GsStep *step)
{
  GsHooks hooks = { 0 };

  gs_hooks_add_operand (&hooks, writer, "KEY", step->core->inputs[GS_ATTENTION_KEYS]);
  gs_hooks_add_operand (&hooks, writer, "VALUE", step->core->inputs[GS_ATTENTION_VALUES]);
  gs_write_attention (writer, step, &hooks);
  GS_DEFINE (writer, GS_NUMBER ("THREAD_QUADS", step->tiling.thread_quads));
  gs_writer_include (writer, "nn/attention-portable.cl");
}

const GsForm gs_attention_portable_form = {
  .name = "portable-attention",
  .propose = propose,
  .write = write_portable,
  .pace = { 0, 1, 450 },
};
