#include "nn/ir/levels.h"

#include <math.h>

#define MAX_VISITS 256
#define MAX_LEVEL (1 << 17)
#define MAX_WEIGHT_LEVELS 256

/* Whether @x is a whole number, but for the rounding of a few products in fp32. */
static gboolean
is_whole (double x)
{
  return fabs (x - rint (x)) <= 5e-7 * fabs (x);
}

static gboolean
set_levels (GsLevels *levels, double step, double low, double high)
{
  if (!(step > 0 && isfinite (step) && fabs (low) <= MAX_LEVEL && fabs (high) <= MAX_LEVEL))
    return FALSE;
  *levels = (GsLevels){ step, (int) rint (MIN (low, 0)), (int) rint (MAX (high, 0)) };
  return TRUE;
}

static gboolean
scale_and_shift (GsLevels *levels, double scale, double shift)
{
  const double step = levels->step * scale, moved = shift / step;
  return is_whole (moved) && set_levels (levels, step, levels->low + moved, levels->high + moved);
}

static gboolean find (const GsNode *node, GsLevels *levels, int *visits);

static gboolean
find_for_binary (const GsNode *node, GsLevels *levels, int *visits)
{
  const GsNode *b = node->inputs[1];
  const GsBinary kind = node->params.binary;
  GsLevels other;

  if ((kind != GS_BINARY_SUB && kind != GS_BINARY_MUL) || !find (node->inputs[0], levels, visits))
    return FALSE;
  if (b->op == GS_OP_CONSTANT && gs_shape_count (&b->shape) == 1) {
    const double k = gs_node_floats (b)[0];
    return kind == GS_BINARY_SUB ? scale_and_shift (levels, 1, -k) : scale_and_shift (levels, k, 0);
  }
  return kind == GS_BINARY_SUB && find (b, &other, visits) && other.step == levels->step &&
      set_levels (levels, other.step, levels->low - other.high, levels->high - other.low);
}

static gboolean
find_for_concat (const GsNode *node, GsLevels *levels, int *visits)
{
  gboolean found = find (node->inputs[0], levels, visits);

  for (guint i = 1; found && i < node->n_inputs; i++) {
    GsLevels other;
    found = find (node->inputs[i], &other, visits) && other.step == levels->step &&
        set_levels (
            levels, other.step, MIN (levels->low, other.low), MAX (levels->high, other.high));
  }
  return found;
}

/* Whether each of @node's elements is one of its first operand's, or zero. */
static gboolean
only_picks (const GsNode *node)
{
  switch (node->op) {
    case GS_OP_COPY:
    case GS_OP_RESHAPE:
    case GS_OP_GATHER:
    case GS_OP_UNARY:
      return TRUE;
    case GS_OP_PAD:
      return node->params.pad.value == 0;
    case GS_OP_POOL:
      return node->params.pool == GS_POOL_MAX;
    case GS_OP_RESIZE:
      return node->inputs[GS_RESIZE_ROWS]->shape.dims[1] == 1 &&
          node->inputs[GS_RESIZE_COLUMNS]->shape.dims[1] == 1;
    default:
      return FALSE;
  }
}

static gboolean
find (const GsNode *node, GsLevels *levels, int *visits)
{
  const GsParams *params = &node->params;
  const GsActivation *f = &params->activation;
  double low, high;

  if (++*visits > MAX_VISITS ||
      (gs_node_is_conv (node) && node->inputs[GS_CONV_RESIDUAL] && !params->residual_first))
    return FALSE;
  if ((node->type == GS_TYPE_U8 || node->type == GS_TYPE_I8) &&
      (node->op == GS_OP_INPUT || (node->op == GS_OP_UNARY && f->kind == GS_UNARY_NONE))) {
    gs_type_get_range (node->type, &low, &high);
    return set_levels (levels, 1, low, high);
  }
  if (f->kind == GS_UNARY_CLIP && params->step > 0)
    return set_levels (levels, params->step, f->alpha / params->step, f->beta / params->step);
  if (f->kind == GS_UNARY_AFFINE && node->op == GS_OP_UNARY)
    return find (node->inputs[0], levels, visits) && scale_and_shift (levels, f->alpha, f->beta);
  if (f->kind != GS_UNARY_NONE)
    return FALSE;
  if (node->op == GS_OP_BINARY)
    return find_for_binary (node, levels, visits);
  if (node->op == GS_OP_CONCAT)
    return find_for_concat (node, levels, visits);
  return only_picks (node) && find (node->inputs[0], levels, visits);
}

gboolean
gs_node_find_levels (const GsNode *node, GsLevels *levels)
{
  return find (node, levels, &(int){ 0 });
}

gboolean
gs_values_find_levels (const float *values, gsize count, GsLevels *levels)
{
  float low = 0, high = 0;

  for (gsize i = 0; i < count; i++) {
    if (!isfinite (values[i]))
      return FALSE;
    low = MIN (low, values[i]);
    high = MAX (high, values[i]);
  }
  if (low == high)
    return set_levels (levels, 1, 0, 0);
  for (int steps = 1; steps < MAX_WEIGHT_LEVELS; steps++) {
    const double per_step = steps / ((double) high - low);
    gsize fitting = 0;

    while (fitting < count && is_whole (values[fitting] * per_step))
      fitting++;
    if (fitting == count)
      return set_levels (levels, 1 / per_step, low * per_step, high * per_step);
  }
  return FALSE;
}
