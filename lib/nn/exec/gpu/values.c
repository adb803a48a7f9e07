#include "nn/exec/gpu/values.h"

void
gs_values_free (GsValue *values, guint n_values)
{
  for (guint i = 0; i < n_values; i++)
    g_slist_free (values[i].users);
  g_free (values);
}

GsCost
gs_values_read_cost (const GsValue *values, const GsNode *node)
{
  const GsValue *value = &values[node->id];

  if (value->place == GS_PLACE_INLINE)
    return value->cost;
  if (value->place == GS_PLACE_LOCAL)
    return (GsCost){ 0.5F, 1, value->cost.vector_quads, value->cost.vector_bytes };
  if (value->place == GS_PLACE_WEIGHTS && gs_shape_count (&node->shape) == 1)
    return (GsCost){ 0 };
  return (GsCost){ .work = 1, .size = 1 };
}

static gboolean
moves_octets (const GsNode *node)
{
  const int last = MAX (node->shape.rank - 1, 0);

  if (gs_node_is_aligned (node, node->inputs[0]))
    return TRUE;
  for (guint i = 0; i < node->n_inputs; i++) {
    if (gs_node_channels (node->inputs[i]) % 8 != 0)
      return FALSE;
  }
  return node->op != GS_OP_GATHER && !gs_node_mixes_lanes (node) &&
      gs_node_channels (node) % 8 == 0 && node->params.walk.start[last] % 8 == 0 &&
      node->params.pad.before[last] % 8 == 0 && node->params.pad.value == 0;
}

gboolean
gs_values_has_addresses (const GsTarget *target, const GsValue *values, const GsNode *node)
{
  const GsValue *value = &values[node->id];

  if (value->place == GS_PLACE_ARENA)
    return gs_target_stores_octets (target, node);
  if (value->absorbed)
    return gs_values_has_addresses (target, values, node->inputs[0]);
  if (value->place != GS_PLACE_INLINE || !target->in_place || !gs_op_traits (node->op)->moves ||
      !moves_octets (node))
    return FALSE;
  for (guint i = 0; i < node->n_inputs; i++) {
    if (!gs_values_has_addresses (target, values, node->inputs[i]))
      return FALSE;
  }
  return TRUE;
}

void
gs_cost_add (GsCost *total, GsCost part, float times)
{
  total->work += part.work * times;
  total->size += (int) ((float) part.size * MIN (times, GS_UNROLLED_TAPS));
  total->vector_quads += part.vector_quads;
  total->vector_bytes += part.vector_bytes;
}

int
gs_values_count_terms (const GsValue *values, const GsNode *vector)
{
  const GsValue *value = &values[vector->id];

  return value->role == GS_ROLE_MEAN ? value->parts : gs_node_row_quads (vector->inputs[0]);
}

gboolean
gs_node_is_aligned (const GsNode *node, const GsNode *operand)
{
  return (gs_op_traits (node->op)->elementwise || node->op == GS_OP_RESHAPE) &&
      gs_node_rows (node) == gs_node_rows (operand) &&
      gs_node_channels (node) == gs_node_channels (operand);
}

gboolean
gs_node_mixes_lanes (const GsNode *node)
{
  if (!gs_op_traits (node->op)->moves)
    return FALSE;

  const GsParams *params = &node->params;
  const int last = MAX (node->shape.rank - 1, 0);
  const int from = gs_node_channels (node->inputs[0]), to = gs_node_channels (node);

  switch (node->op) {
    case GS_OP_COPY:
      return params->walk.axes[last] != last || params->walk.step[last] != 1 ||
          params->walk.start[last] % 4 != 0;
    case GS_OP_RESHAPE:
      return from != to && (from % 4 != 0 || to % 4 != 0);
    case GS_OP_PAD:
      return from != to && (from % 4 != 0 || params->pad.before[last] % 4 != 0);
    case GS_OP_CONCAT:
      for (guint i = 0; i + 1 < node->n_inputs && params->axis == last; i++) {
        if (gs_node_channels (node->inputs[i]) % 4 != 0)
          return TRUE;
      }
      return FALSE;
    default:
      return params->axis == last;
  }
}
