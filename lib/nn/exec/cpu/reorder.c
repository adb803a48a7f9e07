/* Rewrites that trade a little rounding for less work on a CPU. */
#include "nn/exec/cpu/optimisations.h"
#include "nn/passes/rules.h"

#include <math.h>
#include <string.h>

static const int swap_last_two[] = { 0, 2, 1 };

/* Whether @node, of rank 3, only swaps its operand's last two axes. */
static gboolean
transposes_matrices (const GsNode *node)
{
  return gs_node_is_transpose (node) &&
      memcmp (node->params.walk.axes, swap_last_two, sizeof swap_last_two) == 0;
}

/* A product streams the rows of its first operand, and packs the second whole. So a b' becomes
 * (b a')' where b is much the larger, as the scores of channels-first attention are. */
static GsNode *
stream_the_larger_matrix (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (node->op != GS_OP_MATMUL || node->shape.dims[2] < 4 * node->shape.dims[1])
    return NULL;
  GsNode *a = node->inputs[0], *b = node->inputs[1];
  if (!node->params.transpose_b && !transposes_matrices (b))
    return NULL;
  GsNode *operands[] = { node->params.transpose_b ? b : b->inputs[0], a };
  GsNode *product =
      gs_build_node (graph, GS_OP_MATMUL, &(GsParams){ .transpose_b = TRUE }, operands, 2, NULL);
  return gs_build_transpose (graph, product, swap_last_two);
}

static gboolean
is_picture_mean (const GsNode *node)
{
  return node->op == GS_OP_REDUCE && node->params.reduce == GS_REDUCE_MEAN &&
      node->shape.rank == 4 && node->params.axis == 1 && node->params.n_axes == 2;
}

/* Whether every input along a resize's @axis counts the same, over all the outputs. */
static gboolean
spreads_evenly (const GsNode *resize, int axis)
{
  const GsNode *taps = resize->inputs[axis == 0 ? GS_RESIZE_ROWS : GS_RESIZE_COLUMNS];
  const GsNode *weights =
      resize->inputs[axis == 0 ? GS_RESIZE_ROW_WEIGHTS : GS_RESIZE_COLUMN_WEIGHTS];
  int size = resize->inputs[GS_RESIZE_INPUT]->shape.dims[1 + axis];
  g_autofree double *totals = g_try_new0 (double, size);
  for (gsize i = gs_shape_count (&taps->shape); totals && i-- > 0;)
    totals[(int) gs_node_floats (taps)[i]] += gs_node_floats (weights)[i];
  for (int i = 0; totals && i < size; i++) {
    if (fabs (totals[i] * size / taps->shape.dims[0] - 1) > 1e-6)
      return FALSE;
  }
  return totals != NULL;
}

static GsNode *
build_picture_mean (GsGraph *graph, GsNode *x)
{
  if (x->op == GS_OP_RESIZE && spreads_evenly (x, 0) && spreads_evenly (x, 1))
    x = x->inputs[GS_RESIZE_INPUT];
  return gs_build_reduce (graph, GS_REDUCE_MEAN, x, 1, 2);
}

/* The mean of a sum is the sum of the means, and an even enlargement keeps the mean. Each is then
 * taken where its tensor is made, and nothing is computed, or read back, only to be averaged. */
static GsNode *
take_means_early (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (!is_picture_mean (node))
    return NULL;
  GsNode *x = node->inputs[0];
  if (!gs_node_is_binary (x, GS_BINARY_ADD) || !gs_node_is_private (x) ||
      !gs_shape_equal (&x->inputs[0]->shape, &x->inputs[1]->shape))
    return build_picture_mean (graph, x);
  GsNode *first = build_picture_mean (graph, x->inputs[0]);
  return gs_build_binary (graph, GS_BINARY_ADD, first, build_picture_mean (graph, x->inputs[1]));
}

static gboolean
is_one_pixel_repeated (const GsNode *node)
{
  static const int in_order[] = { 0, 1, 2, 3 };
  const GsShape *shape = node->op == GS_OP_COPY ? &node->inputs[0]->shape : NULL;
  return shape && memcmp (node->params.walk.axes, in_order, sizeof in_order) == 0 &&
      node->params.walk.step[3] == 1 && (shape->dims[0] == 1 || node->params.walk.step[0] == 1) &&
      gs_shape_equal (shape,
          &GS_SHAPE (shape->dims[0] == 1 ? 1 : node->shape.dims[0], 1, 1, node->shape.dims[3]));
}

/* @node's weights without the @count input channels from @first, or with only those. */
static GsNode *
split_weights (GsGraph *graph, const GsNode *node, int first, int count, gboolean only)
{
  GsNode *weights = node->inputs[GS_CONV_WEIGHTS];
  int after = weights->shape.dims[3] - first - count;
  if (only)
    return gs_build_slice (graph, weights, 3, first, count, 1);
  GsNode *parts[2];
  guint n_parts = 0;
  if (first > 0)
    parts[n_parts++] = gs_build_slice (graph, weights, 3, 0, first, 1);
  if (after > 0)
    parts[n_parts++] = gs_build_slice (graph, weights, 3, first + count, after, 1);
  return gs_build_concat (graph, parts, n_parts, 3);
}

/* A pointwise convolution makes the same of every copy of one pixel, such as the image-level branch
 * of a pooling pyramid. So that part of a join is convolved once, and added to the rest. */
static GsNode *
convolve_repeated_pixel_once (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  const GsNode *join = gs_node_is_pointwise_conv (node) ? node->inputs[GS_CONV_INPUT] : NULL;
  if (!join || join->op != GS_OP_CONCAT || join->params.axis != 3 || !gs_node_is_private (join) ||
      node->inputs[GS_CONV_RESIDUAL] || node->inputs[GS_CONV_SLOPES])
    return NULL;
  guint index = 0;
  int first = 0;
  for (; index < join->n_inputs && !is_one_pixel_repeated (join->inputs[index]); index++)
    first += join->inputs[index]->shape.dims[3];
  if (index == join->n_inputs)
    return NULL;

  g_autoptr (GPtrArray) others = g_ptr_array_new ();
  for (guint i = 0; i < join->n_inputs; i++) {
    if (i != index)
      g_ptr_array_add (others, join->inputs[i]);
  }
  GsNode *pixel = join->inputs[index]->inputs[0];
  int count = pixel->shape.dims[3];
  GsNode *once =
      gs_build_conv (graph, GS_OP_CONV, pixel, split_weights (graph, node, first, count, TRUE),
          node->inputs[GS_CONV_BIAS], node->params.window, 1);
  GsNode *rest = gs_build_concat (graph, (GsNode **) others->pdata, others->len, 3);
  rest = gs_build_conv (graph, GS_OP_CONV, rest, split_weights (graph, node, first, count, FALSE),
      NULL, node->params.window, 1);
  GsParams sum = {
    .binary = GS_BINARY_ADD, .activation = node->params.activation, .step = node->params.step
  };
  return gs_build_node (graph, GS_OP_BINARY, &sum, (GsNode *[]){ rest, once }, 2, NULL);
}

/* Replaces *@graph with @next, which is unfinished. */
static gboolean
advance (GsGraph **graph, GsGraph *next, GError **error)
{
  gs_graph_unref (*graph);
  *graph = next;
  return gs_graph_finish (next, error);
}

static gboolean
apply (GsGraph **graph, GsRule rule, GError **error)
{
  return advance (graph, gs_graph_rewrite (*graph, (GsRule[]){ rule, NULL }), error);
}

static gboolean
reorder (GsGraph **graph, GError **error)
{
  static const GsRule own[] = { stream_the_larger_matrix, take_means_early,
    convolve_repeated_pixel_once, NULL };

  return advance (graph, gs_graph_rewrite (*graph, own), error) &&
      apply (graph, gs_rule_merge_transposes, error) &&
      apply (graph, gs_rule_convolve_parts_first, error) &&
      apply (graph, gs_rule_merge_convolutions, error);
}

/* oneDNN has primitives for attention's parts only. */
GsGraph *
gs_cpu_rewrite (const GsExecutorSetup *setup, const GsCpuTuning *tuning, GError **error)
{
  g_autoptr (GsGraph) graph = gs_graph_ref ((GsGraph *) setup->graph);
  const gboolean attends =
      !(tuning->skip & GS_CPU_OPTIMISE_ATTENTION) && setup->engine != GS_ENGINE_ONEDNN;

  if (!apply (&graph, attends ? gs_rule_fuse_attention : gs_rule_spell_attention, error) ||
      (!(tuning->skip & GS_CPU_OPTIMISE_REORDER) && !reorder (&graph, error)))
    return NULL;
  return g_steal_pointer (&graph);
}
