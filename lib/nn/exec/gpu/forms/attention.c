#include "nn/exec/gpu/forms/attention.h"

#include "nn/exec/gpu/expression.h"

GsAttention
gs_attention_describe (const GsNode *node)
{
  const int *keys = node->inputs[GS_ATTENTION_KEYS]->shape.dims;

  return (GsAttention){ keys[0], node->shape.dims[1], keys[1], keys[2], node->shape.dims[2] };
}

gboolean
gs_attention_rounds (const GsTarget *target, const GsNode *node)
{
  for (int i = 0; i < GS_ATTENTION_BIAS; i++) {
    if (!gs_target_rounds (target, node->inputs[i]))
      return FALSE;
  }
  return target->matrix && target->staged && gs_target_rounds (target, node);
}

void
gs_attention_cover (GsTiling *tiling, const GsAttention *attention, int parts)
{
  tiling->items = 1;
  gs_tiling_cover (tiling, attention->queries, tiling->quads, attention->batches * parts);
}

void
gs_write_attention (GsWriter *writer, const GsStep *step, GsHooks *hooks)
{
  const GsNode *node = step->core, *bias = node->inputs[GS_ATTENTION_BIAS];
  const GsAttention attention = gs_attention_describe (node);
  const float scale = node->params.attention.scale;

  /* A step that only merges reads no operand, and must not keep any alive. */
  gs_hooks_add (hooks, "QUERY",
      step->resumes ? gs_writer_function (writer, GS_RETURNS_QUAD, "return splat (0.0f);")
                    : gs_write_quad (writer, node->inputs[GS_ATTENTION_QUERIES]));
  if (bias && !step->resumes)
    gs_hooks_add_operand (hooks, writer, "BIAS", bias);
  if (step->root)
    gs_hooks_add (hooks, "STORE", gs_write_store (writer, node));
  gs_writer_define (writer, hooks->macros);
  GS_DEFINE (writer, GS_NUMBER ("BATCHES", attention.batches),
      GS_NUMBER ("QUERIES", attention.queries), GS_NUMBER ("KEYS", attention.keys),
      GS_NUMBER ("DEPTH", attention.depth), GS_NUMBER ("VALUE_CHANNELS", attention.width),
      GS_NUMBER ("TILE_ROWS", step->tiling.rows), GS_NUMBER ("ROW_BLOCKS", step->tiling.row_blocks),
      GS_TEXT ("SCALE", gs_writer_float (writer, scale)),
      GS_NUMBER ("SCALES_LATE", !bias && scale > 0),
      GS_NUMBER ("BIAS_BATCHED", bias && bias->shape.dims[0] > 1),
      GS_NUMBER ("BIAS_ROWS", bias ? bias->shape.dims[1] : 1),
      GS_NUMBER ("ZEROES_NAN", node->params.attention.zeroes_nan));
  gs_writer_include (writer, "nn/attention.cl");
}
