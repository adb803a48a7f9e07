#include "segment/model/coverage.h"

#include <math.h>

static const GsReach unknown = { NAN, NAN };

/* The rows, or the columns, of all nodes. */
typedef struct {
  const GsAxes *axes;
  GsAxisKind kind;
  int whole;        /* the picture's */
  GsReach *reaches; /* by id */
} Side;

static gboolean
has_side (const Side *side, const GsNode *node)
{
  const GsAxes *axes = &side->axes[node->id];
  return (side->kind == GS_AXIS_ROWS ? axes->rows : axes->columns) > 1;
}

/* @count cells of @step each, from @first; all in cells of a tensor that has @size over @reach. */
static GsReach
take (GsReach reach, int size, double first, double step, int count)
{
  const double cell = reach.length / size;
  return (GsReach){ reach.start + first * cell, count * step * cell };
}

/* A window that keeps the size, but for its stride, is taken to stay in place: training makes up
 * for padding that is uneven. */
static GsReach
follow_window (const Side *side, const GsNode *node, int axis)
{
  const GsWindow *window = &node->params.window;
  const GsNode *x = node->inputs[0];
  const int to = node->shape.dims[axis];
  const double stride = window->stride[axis - 1];
  const double margin =
      ((window->kernel[axis - 1] - 1.0) * window->dilation[axis - 1] + 1 - stride) / 2.0;
  double before = window->pad_begin[axis - 1];

  if (node->op == GS_OP_DECONV) {
    const int from = x->shape.dims[axis];
    return take (side->reaches[x->id], from, to == from * stride ? 0 : (before - margin) / stride,
        1.0 / stride, to);
  }
  if (x->op == GS_OP_PAD) {
    before += x->params.pad.before[axis];
    x = x->inputs[0];
  }

  const int from = x->shape.dims[axis];
  return take (side->reaches[x->id], from, fabs (to * stride - from) < stride ? 0 : margin - before,
      stride, to);
}

/* A resize by a whole factor is a step of a decoder. Any other fits a part onto something else. */
static GsReach
follow_resize (const Side *side, GsReach reach, int from, int to)
{
  return to % from == 0 || (reach.start == 0 && reach.length == side->whole) ? reach : unknown;
}

static GsReach
follow_axis (const Side *side, const GsNode *node, int axis, GsReach reach)
{
  const GsNode *x = node->inputs[0];
  const GsWalk *walk = &node->params.walk;
  const int own = node->op == GS_OP_COPY ? walk->axes[axis] : axis;
  const int from = x->shape.dims[own], to = node->shape.dims[axis];
  const GsAxisKind kind = side->axes[x->id].kinds[own];

  if (kind != side->kind)
    return from != to && (kind == GS_AXIS_PIXELS || kind == GS_AXIS_PLACES) ? unknown : reach;
  switch (node->op) {
    case GS_OP_CONV:
    case GS_OP_DECONV:
    case GS_OP_POOL:
      return axis == 1 || axis == 2 ? follow_window (side, node, axis) : reach;
    case GS_OP_RESIZE:
      return follow_resize (side, reach, from, to);
    case GS_OP_PAD:
      return take (reach, from, -node->params.pad.before[axis], 1, to);
    case GS_OP_COPY:
      return walk->step[axis] < 1
          ? unknown
          : take (reach, from, walk->start[axis] - walk->start[axis] % walk->step[axis],
                walk->step[axis], to);
    default:
      return reach;
  }
}

/* Operands that meet must be equally long. */
static GsReach
join_operands (const Side *side, const GsNode *node)
{
  const GsReach *first = NULL;

  for (guint i = 0; i < node->n_inputs; i++) {
    if (!node->inputs[i] || !has_side (side, node->inputs[i]))
      continue;

    const GsReach *reach = &side->reaches[node->inputs[i]->id];
    first = first ? first : reach;
    if (!(fabs (reach->length - first->length) < 0.5))
      return unknown;
  }
  return first ? *first : unknown;
}

static GsReach
follow (const Side *side, const GsNode *node)
{
  GsReach reach = join_operands (side, node);
  const gboolean has_window = gs_node_is_conv (node) || node->op == GS_OP_POOL;

  if (gs_op_traits (node->op)->moves && gs_op_traits (node->op)->has_axis)
    return side->axes[node->id].kinds[node->params.axis] == GS_AXIS_OTHER ? reach : unknown;
  if (node->op == GS_OP_RESHAPE ||
      !(has_window || node->op == GS_OP_RESIZE || gs_op_traits (node->op)->moves))
    return reach;
  for (int axis = 0; axis < node->shape.rank && !isnan (reach.length); axis++)
    reach = follow_axis (side, node, axis, reach);
  return reach;
}

GsCoverage *
gs_graph_find_coverage (const GsGraph *graph, const GsAxes *axes)
{
  const GsNode *picture = gs_graph_input (graph, 0)->node;
  GsCoverage *coverage = g_new0 (GsCoverage, graph->nodes->len);
  g_autofree GsReach *reaches = g_new0 (GsReach, graph->nodes->len);

  for (int axis = 1; axis <= 2; axis++) {
    const Side side = { axes, axis == 1 ? GS_AXIS_ROWS : GS_AXIS_COLUMNS, picture->shape.dims[axis],
      reaches };

    for (guint id = 0; id < graph->nodes->len; id++) {
      const GsNode *node = gs_graph_node (graph, id);

      reaches[id] = node == picture ? (GsReach){ 0, side.whole } : follow (&side, node);
      *(axis == 1 ? &coverage[id].rows : &coverage[id].columns) = reaches[id];
    }
  }
  return coverage;
}
