/* Rules that make data's movements fewer or plainer. */
#include "nn/ir/view.h"
#include "nn/passes/rules.h"

/* Of a chain of moves that is followed. */
#define MAX_MOVES 12

static int
channels_of (const GsNode *node)
{
  return node->shape.rank > 0 ? node->shape.dims[node->shape.rank - 1] : 1;
}

gboolean
gs_node_moves_rows (const GsNode *node)
{
  const GsWalk *walk = &node->params.walk;
  const int last = node->shape.rank - 1;

  return last >= 0 &&
      (node->op == GS_OP_RESHAPE ||
          (node->op == GS_OP_COPY && walk->axes[last] == last && walk->step[last] == 1)) &&
      channels_of (node->inputs[0]) == channels_of (node);
}

GsNode *
gs_node_behind_row_moves (GsNode *node, gboolean alone)
{
  for (int i = 0; i < MAX_MOVES && gs_node_moves_rows (node); i++) {
    if (alone && !gs_node_is_private (node))
      break;
    node = node->inputs[0];
  }
  return node;
}

GsNode *
gs_build_row_moves (GsGraph *graph, const GsNode *start, const GsNode *end, GsNode *x)
{
  if (end == start || !x)
    return x;

  GsNode move = *end;

  move.shape.dims[move.shape.rank - 1] = channels_of (x);
  return gs_build_on (graph, &move, gs_build_row_moves (graph, start, end->inputs[0], x));
}

/* ---- */

/* The transposition of @x that @view of it stands for. */
static GsNode *
build_transposition (GsGraph *graph, GsNode *x, const GsView *view)
{
  GsShape apart = { .rank = view->n_runs };
  int axes[GS_MAX_RANK] = { 0 };

  for (int i = 0; i < view->n_runs; i++) {
    for (int j = 0; j < view->n_runs; j++)
      axes[i] += view->runs[j].stride > view->runs[i].stride;
    apart.dims[axes[i]] = (int) view->runs[i].size;
  }
  return gs_build_transpose (graph, gs_build_reshape (graph, x, apart), axes);
}

GsNode *
gs_rule_merge_transposes (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (!gs_node_is_transpose (node) || node->inputs[0]->op != GS_OP_RESHAPE)
    return NULL;

  const GsNode *first = node->inputs[0]->inputs[0];
  const gsize count = gs_shape_count (&node->shape);
  GsView view = gs_view_of_rows (1, count, count);

  if (!gs_node_is_transpose (first) || !gs_view_apply_copy (&view, first) ||
      !gs_view_apply_copy (&view, node) || view.n_runs > GS_MAX_RANK)
    return NULL;

  GsNode *x = first->inputs[0];

  return gs_build_reshape (
      graph, view.n_runs > 1 ? build_transposition (graph, x, &view) : x, node->shape);
}

/* ---- */

/* How often @resize repeats each position along @axis; or 0 if it does anything else. */
static int
count_repeats (const GsNode *resize, int axis)
{
  const GsNode *taps = resize->inputs[axis == 0 ? GS_RESIZE_ROWS : GS_RESIZE_COLUMNS];
  const GsNode *weights =
      resize->inputs[axis == 0 ? GS_RESIZE_ROW_WEIGHTS : GS_RESIZE_COLUMN_WEIGHTS];
  const int from = resize->inputs[0]->shape.dims[1 + axis], to = resize->shape.dims[1 + axis];
  float weight;

  if (taps->shape.dims[1] != 1 || to % from != 0 || !gs_node_is_uniform (weights, &weight) ||
      weight != 1)
    return 0;
  for (int i = 0; i < to; i++) {
    if ((int) gs_node_floats (taps)[i] != i / (to / from))
      return 0;
  }
  return to / from;
}

GsNode *
gs_rule_repeat_pixels (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (node->op != GS_OP_RESIZE || node->inputs[0]->type != node->type)
    return NULL;

  const int down = count_repeats (node, 0), across = count_repeats (node, 1);
  const int *dims = node->inputs[0]->shape.dims;

  if (down == 0 || across == 0)
    return NULL;

  GsNode *x = gs_build_reshape (
      graph, node->inputs[0], GS_SHAPE (dims[0] * dims[1], 1, dims[2], 1, dims[3]));

  return gs_build_reshape (
      graph, gs_build_expand (graph, x, GS_SHAPE (1, down, 1, across, 1)), node->shape);
}

/* ---- */

GsNode *
gs_rule_move_rows_first (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  for (int i = 0; i < 2 && gs_node_is_binary (node, GS_BINARY_ADD) && node->shape.rank == 4; i++) {
    GsNode *moved = node->inputs[i], *other = node->inputs[1 - i];
    const GsNode *conv = gs_node_behind_row_moves (moved, TRUE);

    if (conv == moved || !gs_node_is_pointwise_conv (conv) || !gs_node_is_private (conv) ||
        conv->inputs[GS_CONV_RESIDUAL] || !gs_shape_equal (&moved->shape, &other->shape) ||
        gs_shape_count (&moved->shape) > gs_shape_count (&conv->shape) ||
        gs_node_needs_fp32 (conv->inputs[0]))
      continue;

    GsNode *inputs[GS_CONV_N_OPERANDS] = { gs_build_row_moves (graph, conv, moved, conv->inputs[0]),
      conv->inputs[GS_CONV_WEIGHTS], conv->inputs[GS_CONV_BIAS], other,
      conv->inputs[GS_CONV_SLOPES] };

    graph->layer = conv->name;
    return gs_build_like (graph, conv, inputs);
  }
  return NULL;
}
