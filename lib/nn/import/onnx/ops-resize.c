/* ONNX's Resize and Upsample, with all their coordinate conventions, and GridSample. */
#include "nn/import/onnx/onnx.h"

#include <math.h>

/* Far above rounding in a position, and far below the gap between two different positions. */
#define NUDGE 1e-7

typedef enum {
  HALF_PIXEL,
  HALF_PIXEL_SYMMETRIC,
  PYTORCH_HALF_PIXEL,
  ALIGN_CORNERS,
  ASYMMETRIC,
  TF_HALF_PIXEL_FOR_NN,
  TF_CROP_AND_RESIZE,
} Convention;

typedef struct {
  gboolean changes;
  int in, out;
  double factor;   /* out over in, before out was rounded */
  double from, to; /* the region to crop, from 0 to 1 */
} Axis;

static GsResizeAxis
map_axis (const Axis *a, Convention convention)
{
  GsResizeAxis map = { .size = a->out, .scale = 1 / a->factor };
  double centred = (map.scale - 1) / 2;

  switch (convention) {
    case HALF_PIXEL:
      map.offset = centred;
      break;
    case HALF_PIXEL_SYMMETRIC:
      map.offset = centred + a->in / 2.0 * (1 - a->out / (a->factor * a->in));
      break;
    case PYTORCH_HALF_PIXEL:
      map.offset = a->out > 1 ? centred : 0;
      break;
    case ALIGN_CORNERS:
    case TF_CROP_AND_RESIZE:
      map.scale = a->out > 1 ? (a->to - a->from) * (a->in - 1) / (a->out - 1) : 0;
      map.offset = a->from * (a->in - 1);
      if (a->out == 1 && convention == TF_CROP_AND_RESIZE)
        map.offset = (a->from + a->to) / 2 * (a->in - 1);
      break;
    case TF_HALF_PIXEL_FOR_NN:
      map.offset = map.scale / 2;
      break;
    case ASYMMETRIC:
      break;
  }
  return map;
}

static GsResizeAxis
add_filter (const GsOnnxOp *op, const Axis *axis, GsResizeAxis map)
{
  static const double roundings[] = { 0.5 - NUDGE, 0.5, 0, 1 - NUDGE };
  static const GsResizeFilter filters[] = { GS_FILTER_NEAREST, GS_FILTER_LINEAR, GS_FILTER_LINEAR,
    GS_FILTER_CUBIC };
  int rounding = GS_ONNX_CHOICE (
      op, "nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil");

  /* Before opset 11 the rounding was unspecified; this is ONNX Runtime's. */
  if (op->opset < 11)
    rounding = axis->factor < 1 ? 3 : 2;
  map.filter = filters[GS_ONNX_CHOICE (op, "mode", "nearest", "linear", "bilinear", "cubic")];
  map.cubic_a = gs_onnx_float (op, "cubic_coeff_a", -0.75f);
  map.exclude_outside = gs_onnx_int (op, "exclude_outside", 0);
  if (map.filter == GS_FILTER_NEAREST)
    map.offset += roundings[rounding];
  else if (gs_onnx_int (op, "antialias", 0))
    map.support = 1 / axis->factor;
  return map;
}

/* A float cannot hold a third, and its error would move nearest neighbours. This is the fraction
 * that @factor stands for: over @size, or else over a small number. */
static double
intended_factor (double factor, int size)
{
  for (int i = 0; i <= 100; i++) {
    double denominator = i == 0 ? size : i, numerator = round (factor * denominator);
    if (fabs (factor * denominator - numerator) < 1e-7 * numerator)
      return numerator / denominator;
  }
  return factor;
}

static void
set_factor (Axis *axis, double factor, double size)
{
  axis->out = (int) fmin (fmax (size, -1), GS_LIST_LIMIT);
  axis->factor = intended_factor (factor, axis->in);
  axis->changes |= axis->out != axis->in || axis->factor != 1;
}

static void
read_sizes (const GsOnnxOp *op, const GsList *sizes, Axis *const *listed)
{
  int policy =
      GS_ONNX_CHOICE (op, "keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller");
  double common = policy == 1 ? INFINITY : 0;

  for (int i = 0; i < sizes->n; i++)
    common = (policy == 1 ? fmin : fmax) (common, sizes->real[i] / listed[i]->in);
  for (int i = 0; i < sizes->n; i++) {
    double factor = policy ? common : sizes->real[i] / listed[i]->in;
    set_factor (listed[i], factor, floor (factor * listed[i]->in + 0.5));
  }
}

static gboolean
read_axes (const GsOnnxOp *op, Convention convention, Axis *axes)
{
  GsGraph *graph = op->graph;
  GsList scales = gs_onnx_list (op, op->opset < 11 || op->variant ? 1 : 2, "scales");
  GsList sizes = gs_onnx_list (op, 3, "sizes"), chosen = gs_onnx_list (op, -1, "axes");
  GsList region = gs_onnx_list (op, convention == TF_CROP_AND_RESIZE ? 1 : -1, "roi");
  int rank = op->x->shape.rank, n = chosen.n ? chosen.n : rank;
  Axis *listed[G_N_ELEMENTS (chosen.v)];

  if ((sizes.n ? sizes.n : scales.n) != n || (region.n && region.n != 2 * n))
    gs_graph_fail (graph, GS_ERROR_INVALID, "it needs a scale or a size for each of %d axes", n);
  for (int axis = 0; axis < GS_MAX_RANK; axis++)
    axes[axis] = (Axis){ FALSE, op->x->shape.dims[axis], op->x->shape.dims[axis], 1, 0, 1 };
  for (int i = 0; i < n && !graph->error; i++) {
    Axis *axis = listed[i] = &axes[gs_wrap_axis (graph, chosen.n ? chosen.v[i] : i, rank)];

    if (region.n) {
      axis->from = region.real[i];
      axis->to = region.real[n + i];
      axis->changes = axis->from != 0 || axis->to != 1;
    }
    if (!sizes.n)
      set_factor (axis, scales.real[i], floorf ((float) scales.real[i] * (float) axis->in));
  }
  if (!graph->error)
    read_sizes (op, &sizes, listed);
  return !graph->error;
}

/* Resizes axes @axis and @axis + 1 (if there is one) as the rows and columns of a picture. */
static GsNode *
resize_pair (GsGraph *graph, GsNode *x, int axis, const GsResizeAxis *maps)
{
  GsShape shape = x->shape;
  gboolean pair = axis + 1 < shape.rank;
  GsResizeAxis columns = pair ? maps[axis + 1] : (GsResizeAxis){ .size = 1, .scale = 1 };

  if (shape.rank == 4 && axis == 2)
    return gs_lower_to_nchw (
        graph, gs_build_resize (graph, gs_lower_to_nhwc (graph, x), maps[2], maps[3]));
  x = gs_build_reshape (graph, x,
      GS_SHAPE ((int) gs_shape_span (&shape, 0, axis), shape.dims[axis],
          pair ? shape.dims[axis + 1] : 1, (int) gs_shape_span (&shape, axis + 2, shape.rank)));
  for (int i = axis; i <= axis + pair; i++)
    shape.dims[i] = maps[i].size;
  return gs_build_reshape (graph, gs_build_resize (graph, x, maps[axis], columns), shape);
}

/* Puts the extrapolation value wherever @map leaves the input on @axis. */
static GsNode *
extrapolate (const GsOnnxOp *op, GsNode *y, int axis, GsResizeAxis map)
{
  GsGraph *graph = op->graph;
  double half = (op->x->shape.dims[axis] - 1) / 2.0;
  GsNode *from_centre =
      gs_lower_sequence (graph, GS_TYPE_F32, map.offset - half, map.scale, map.size);
  GsNode *outside = gs_lower_with_scalar (
      graph, GS_MATH_GREATER, gs_build_unary (graph, GS_UNARY_ABS, from_centre, 0, 0), half);

  return gs_build_select (graph, gs_lower_along (graph, outside, axis, op->x->shape.rank),
      gs_build_scalar (graph, gs_onnx_float (op, "extrapolation_value", 0)), y);
}

static GsNode *
resize (GsOnnxOp *op)
{
  Convention convention = GS_ONNX_CHOICE (op, "coordinate_transformation_mode", "half_pixel",
      "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
      "tf_half_pixel_for_nn", "tf_crop_and_resize");
  int rank = op->x->shape.rank;
  GsResizeAxis maps[GS_MAX_RANK];
  Axis axes[GS_MAX_RANK];
  GsNode *y = op->x;

  if (op->opset < 11 || op->variant)
    convention = ASYMMETRIC;
  if (!read_axes (op, convention, axes))
    return NULL;
  for (int axis = 0; axis < rank; axis++)
    maps[axis] = axes[axis].changes
        ? add_filter (op, &axes[axis], map_axis (&axes[axis], convention))
        : (GsResizeAxis){ .size = axes[axis].in, .scale = 1, .filter = GS_FILTER_LINEAR };
  for (int axis = 0; y && axis < rank; axis++)
    if (axes[axis].changes || (rank == 4 && axis == 2))
      y = resize_pair (op->graph, y, axis++, maps);
  for (int axis = 0; convention == TF_CROP_AND_RESIZE && axis < rank; axis++)
    if (axes[axis].changes)
      y = extrapolate (op, y, axis, map_axis (&axes[axis], convention));
  return gs_build_retype (op->graph,
      op->x->type == GS_TYPE_F32 ? y : gs_build_unary (op->graph, GS_UNARY_ROUND, y, 0, 0),
      op->x->type);
}

/* ---- GridSample ---- */

typedef enum { OUTSIDE_ZEROS, OUTSIDE_BORDER, OUTSIDE_REFLECTION } Outside;

static GsNode *
affine (GsGraph *graph, GsNode *x, double scale, double shift)
{
  return gs_build_unary (graph, GS_UNARY_AFFINE, x, (float) scale, (float) shift);
}

/* Grid coordinate @which (0 for x) as a position on an axis of @size pixels. */
static GsNode *
sample_position (const GsOnnxOp *op, int which, int size, Outside outside)
{
  GsGraph *graph = op->graph;
  GsNode *unit = gs_build_slice (graph, op->in[1], 3, which, 1, 1);

  if (outside == OUTSIDE_REFLECTION) {
    /* A triangle wave of period 4 that is the identity from -1 to 1. */
    unit = gs_lower_with_scalar (graph, GS_MATH_FLOOR_MOD, affine (graph, unit, 1, -1), 4);
    unit = affine (
        graph, gs_build_unary (graph, GS_UNARY_ABS, affine (graph, unit, 1, -2), 0, 0), 1, -1);
  }

  double span = gs_onnx_int (op, "align_corners", 0) ? size - 1 : size;
  GsNode *position = affine (graph, unit, span / 2, (size - 1) / 2.0);
  if (position)
    position->precise = TRUE;
  return outside == OUTSIDE_ZEROS ? position
                                  : gs_build_clip (graph, position, 0, (float) size - 1, 0);
}

static GsNode *
grid_sample (GsOnnxOp *op)
{
  GsGraph *graph = op->graph;
  const GsShape *grid = &op->in[1]->shape;

  if (op->x->shape.rank != 4 || grid->rank != 4 || grid->dims[3] != 2)
    return gs_graph_fail (graph, GS_ERROR_UNSUPPORTED, "only two spatial axes are supported");

  const gboolean nearest = GS_ONNX_CHOICE (op, "mode", "linear", "bilinear", "nearest") == 2;
  const Outside outside = GS_ONNX_CHOICE (op, "padding_mode", "zeros", "border", "reflection");
  GsNode *x = gs_lower_to_nhwc (graph, op->x);
  GsNode *rows = sample_position (op, 1, op->x->shape.dims[2], outside);
  GsNode *columns = sample_position (op, 0, op->x->shape.dims[3], outside);

  return gs_lower_to_nchw (graph, gs_lower_sample (graph, x, rows, columns, nearest));
}

const GsOnnxOperator gs_onnx_resize_operators[] = {
  { "GridSample", grid_sample, 2, 0 },
  { "Resize", resize, 1, FALSE },
  { "Upsample", resize, 1, TRUE },
  { 0 },
};
