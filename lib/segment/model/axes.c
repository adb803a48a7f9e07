#include "segment/model/axes.h"

#define MAX_FACTORS 12

/* A tensor's elements, in row-major order, count through a list of factors as through digits. A
 * reshape leaves the list alone, so it survives patches, windows and flattening. */
typedef struct {
  int n;
  struct {
    int size;        /* above 1 */
    GsAxisKind kind; /* never PIXELS, and never its neighbour's */
  } at[MAX_FACTORS];
} Factors;

/* The same, cut at the edges of the axes. */
typedef struct {
  Factors axes[GS_MAX_RANK];
} Cut;

static void
append (Factors *list, int size, GsAxisKind kind)
{
  if (size <= 1)
    return;
  if (list->n == 0 || (list->at[list->n - 1].kind != kind && list->n < MAX_FACTORS)) {
    list->at[list->n].size = size;
    list->at[list->n++].kind = kind;
    return;
  }
  list->at[list->n - 1].size *= size;
  if (list->at[list->n - 1].kind != kind)
    list->at[list->n - 1].kind = GS_AXIS_PLACES;
}

static Factors
single (int size, GsAxisKind kind)
{
  Factors list = { 0 };

  append (&list, size, kind);
  return list;
}

static GsAxisKind
kind_of (const Factors *axis)
{
  if (axis->n <= 1)
    return axis->n ? axis->at[0].kind : GS_AXIS_OTHER;
  return axis->n == 2 && axis->at[0].kind == GS_AXIS_ROWS && axis->at[1].kind == GS_AXIS_COLUMNS
      ? GS_AXIS_PIXELS
      : GS_AXIS_PLACES;
}

static gboolean
is_side (GsAxisKind kind)
{
  return kind == GS_AXIS_ROWS || kind == GS_AXIS_COLUMNS;
}

/* An edge that does not divide a factor scrambles it with the next. */
static Cut
cut (Factors list, const GsShape *shape)
{
  Cut result = { 0 };

  for (int axis = 0, i = 0; axis < shape->rank; axis++) {
    for (int left = shape->dims[axis]; left > 1 && i < list.n;) {
      int taken = MIN (left, list.at[i].size);

      if (left % taken == 0 && list.at[i].size % taken == 0) {
        append (&result.axes[axis], taken, list.at[i].kind);
        left /= taken;
        list.at[i].size /= taken;
        i += list.at[i].size == 1;
      } else if (++i < list.n) {
        list.at[i].size *= list.at[i - 1].size;
        list.at[i].kind = GS_AXIS_PLACES;
      }
    }
  }
  return result;
}

static Factors
join (const Cut *parts, int rank)
{
  Factors list = { 0 };

  for (int axis = 0; axis < rank; axis++)
    for (int i = 0; i < parts->axes[axis].n; i++)
      append (&list, parts->axes[axis].at[i].size, parts->axes[axis].at[i].kind);
  return list;
}

/* @axis after an operator has made it @size long. */
static Factors
resized (const Factors *axis, int size)
{
  GsAxisKind kind = kind_of (axis);
  int old_size = 1;

  for (int i = 0; i < axis->n; i++)
    old_size *= axis->at[i].size;
  return old_size == size ? *axis : single (size, kind == GS_AXIS_PIXELS ? GS_AXIS_PLACES : kind);
}

/* Where operands meet, the one that knows most about an axis decides. */
static void
keep_clearer (Factors *axis, const Factors *other)
{
  int clarity[2];

  for (int side = 0; side < 2; side++) {
    const Factors *list = side ? other : axis;

    clarity[side] = kind_of (list) == GS_AXIS_OTHER ? 0 : 2;
    for (int i = 0; i < list->n; i++)
      clarity[side] = list->at[i].kind == GS_AXIS_PLACES ? 1 : clarity[side];
  }
  if (clarity[1] > clarity[0])
    *axis = *other;
}

/* Weights mix an axis into new channels, unless it is one side alone: that is a resampling. */
static Factors
mixed (const Factors *axis, int size)
{
  return single (size, is_side (kind_of (axis)) ? kind_of (axis) : GS_AXIS_OTHER);
}

/* ---- Operators ---- */

static Cut
operand (const Factors *lists, const GsNode *node, guint index)
{
  return cut (lists[node->inputs[index]->id], &node->inputs[index]->shape);
}

/* Depth to space leaves a block of former channels inside each row and each column. */
static void
absorb_blocks (Cut *parts, const GsShape *shape)
{
  for (int axis = 0; axis + 1 < shape->rank; axis++) {
    Factors *sides = &parts->axes[axis];
    gboolean has_blocks = TRUE;

    for (int i = 0; i < 2; i++)
      has_blocks &= sides[i].n == 2 &&
          sides[i].at[0].kind == (i ? GS_AXIS_COLUMNS : GS_AXIS_ROWS) &&
          sides[i].at[1].kind == GS_AXIS_OTHER;
    for (int i = 0; has_blocks && i < 2; i++)
      sides[i] = single (shape->dims[axis + i], sides[i].at[0].kind);
  }
}

/* An operator that works in two dimensions shows which they are, where the trail was lost. */
static void
restore_sides (Cut *parts, const GsNode *node, const GsShape *picture)
{
  const int *from = node->inputs[0]->shape.dims + 1, *to = node->shape.dims + 1;
  const int *kernel = node->params.window.kernel;
  Factors *sides = parts->axes + 1;
  gboolean intact = is_side (kind_of (&sides[0])) && is_side (kind_of (&sides[1]));
  gboolean shown = node->op == GS_OP_RESIZE
      ? kind_of (&sides[0]) != GS_AXIS_OTHER && kind_of (&sides[1]) != GS_AXIS_OTHER
      : MIN (kernel[0], kernel[1]) > 1 && MIN (from[0], from[1]) > 1;

  for (int i = 0; i < 2 && !intact; i++)
    if (shown || (from[i] == 1 && picture->dims[1 + i] <= GS_VANISHING_SIDE))
      sides[i] = single (to[i], i ? GS_AXIS_COLUMNS : GS_AXIS_ROWS);
}

static void
follow_product (Cut *parts, const Cut *a, const Cut *b, const GsNode *node)
{
  const int inner = node->params.transpose_b ? 2 : 1, outer = 3 - inner;
  const int *dims = node->shape.dims;

  keep_clearer (&parts->axes[0], &b->axes[0]);
  parts->axes[1] =
      node->inputs[0]->op == GS_OP_CONSTANT ? mixed (&b->axes[inner], dims[1]) : a->axes[1];
  parts->axes[2] =
      node->inputs[1]->op == GS_OP_CONSTANT ? mixed (&a->axes[2], dims[2]) : b->axes[outer];
}

static Cut
follow (const GsNode *node, const Factors *lists, const GsShape *picture)
{
  const GsShape *shape = &node->shape;
  const Cut first = operand (lists, node, 0);
  const gboolean joins =
      node->op == GS_OP_BINARY || node->op == GS_OP_SELECT || node->op == GS_OP_CONCAT;
  Cut parts = { 0 }, other;

  for (int axis = 0; axis < shape->rank; axis++)
    parts.axes[axis] =
        resized (&first.axes[node->op == GS_OP_COPY ? node->params.walk.axes[axis] : axis],
            shape->dims[axis]);
  for (guint i = 1; joins && i < node->n_inputs; i++) {
    other = operand (lists, node, i);
    for (int axis = 0; axis < shape->rank; axis++) {
      Factors stretched = resized (&other.axes[axis], shape->dims[axis]);
      keep_clearer (&parts.axes[axis], &stretched);
    }
  }
  switch (node->op) {
    case GS_OP_CONV:
    case GS_OP_DECONV:
      parts.axes[3] = mixed (&first.axes[3], shape->dims[3]);
      G_GNUC_FALLTHROUGH;
    case GS_OP_POOL:
    case GS_OP_UNPOOL:
    case GS_OP_RESIZE:
      restore_sides (&parts, node, picture);
      break;
    case GS_OP_MATMUL:
      other = operand (lists, node, 1);
      follow_product (&parts, &first, &other, node);
      break;
    case GS_OP_GATHER:
      other = operand (lists, node, 1);
      if (node->inputs[1]->op != GS_OP_CONSTANT)
        parts.axes[node->params.axis] = other.axes[node->inputs[1]->shape.rank - 1];
      break;
    case GS_OP_TOP_K:
      parts.axes[shape->rank - 1] = single (shape->dims[shape->rank - 1], GS_AXIS_OTHER);
      break;
    default:
      break;
  }
  return parts;
}

static Factors
find_factors (const GsNode *node, const Factors *lists, const GsNode *picture)
{
  const int *dims = node->shape.dims;
  Cut parts;

  if (node == picture) {
    parts = (Cut){ { single (dims[1], GS_AXIS_ROWS), single (dims[2], GS_AXIS_COLUMNS),
        single (dims[3], GS_AXIS_OTHER) } };
  } else if (node->n_inputs == 0 || gs_shape_count (&node->shape) == 0) {
    return single ((int) gs_shape_count (&node->shape), GS_AXIS_OTHER);
  } else if (node->op == GS_OP_RESHAPE) {
    parts = cut (lists[node->inputs[0]->id], &node->shape);
    absorb_blocks (&parts, &node->shape);
  } else {
    parts = follow (node, lists, &picture->shape);
  }
  return join (&parts, node->shape.rank);
}

static GsAxes
summarise (const Factors *list, const GsShape *shape)
{
  const Cut parts = cut (*list, shape);
  GsAxes axes = { .rows = 1, .columns = 1 };

  for (int axis = 0; axis < shape->rank; axis++) {
    const Factors *part = &parts.axes[axis];

    axes.kinds[axis] = kind_of (part);
    for (int i = 0; i < part->n && axes.kinds[axis] != GS_AXIS_PLACES; i++) {
      axes.rows *= part->at[i].kind == GS_AXIS_ROWS ? part->at[i].size : 1;
      axes.columns *= part->at[i].kind == GS_AXIS_COLUMNS ? part->at[i].size : 1;
    }
  }
  return axes;
}

GsAxes *
gs_graph_find_axes (const GsGraph *graph)
{
  g_autofree Factors *lists = g_new0 (Factors, graph->nodes->len);
  GsAxes *axes = g_new0 (GsAxes, graph->nodes->len);

  for (guint id = 0; id < graph->nodes->len; id++) {
    const GsNode *node = gs_graph_node (graph, id);

    lists[id] = find_factors (node, lists, gs_graph_input (graph, 0)->node);
    axes[id] = summarise (&lists[id], &node->shape);
  }
  return axes;
}
