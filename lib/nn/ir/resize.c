/* Turns a description of resampling into the tap tables of GS_OP_RESIZE. */
#include "nn/ir/graph-private.h"

#include <math.h>

#define MAX_TABLE_ENTRIES (1 << 22)

/* Positions that are whole in exact arithmetic must not fall just short. */
#define POSITION_TOLERANCE 1e-9

static double
filter_weight (const GsResizeAxis *axis, double distance)
{
  double x = fabs (distance), a = axis->cubic_a;

  if (axis->filter == GS_FILTER_LINEAR)
    return MAX (1 - x, 0);
  /* Keys' cubic convolution. */
  if (x <= 1)
    return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

static gboolean
is_identity (const GsResizeAxis *axis, int size)
{
  return axis->size == size && axis->scale == 1 && axis->offset == 0 && axis->support <= 1;
}

static double
count_taps (const GsResizeAxis *axis, int size)
{
  if (axis->filter == GS_FILTER_NEAREST || is_identity (axis, size))
    return 1;
  return 2 * ceil ((axis->filter == GS_FILTER_CUBIC ? 2 : 1) * MAX (axis->support, 1));
}

static void
fill_taps (
    const GsResizeAxis *axis, int size, double position, int n_taps, float *indices, float *weights)
{
  double first = floor (position + POSITION_TOLERANCE) - (n_taps - 1) / 2, sum = 0;

  for (int tap = 0; tap < n_taps; tap++) {
    double index = first + tap, inside = CLAMP (index, 0, size - 1);
    double weight =
        n_taps == 1 ? 1 : filter_weight (axis, (index - position) / MAX (axis->support, 1));

    if (axis->exclude_outside && index != inside && n_taps > 1)
      weight = 0;
    indices[tap] = (float) inside;
    weights[tap] = (float) weight;
    sum += weight;
  }
  for (int tap = 0; tap < n_taps; tap++)
    weights[tap] = sum != 0 ? (float) (weights[tap] / sum) : tap == 0;
}

/* Sets @tables to the indices and the weights. */
static void
build_tables (GsGraph *graph, const GsResizeAxis *axis, int size, GsNode **tables)
{
  double n_taps = count_taps (axis, size);

  if (axis->size < 1 || size < 1 || size > 1 << 24 || !isfinite (axis->scale * axis->size) ||
      !isfinite (axis->offset) || !(n_taps * axis->size <= MAX_TABLE_ENTRIES)) {
    gs_graph_fail (
        graph, GS_ERROR_INVALID, "cannot resize an axis from %d to %d", size, axis->size);
    return;
  }

  GsShape shape = GS_SHAPE (axis->size, (int) n_taps);
  float *indices = gs_graph_allocate (graph, &shape, sizeof (float));
  float *weights = gs_graph_allocate (graph, &shape, sizeof (float));
  for (int p = 0; indices && weights && p < axis->size; p++)
    fill_taps (axis, size, p * axis->scale + axis->offset, shape.dims[1],
        indices + p * shape.dims[1], weights + p * shape.dims[1]);
  tables[0] = gs_build_retype (graph, gs_build_constant_take (graph, shape, indices), GS_TYPE_I32);
  tables[1] = gs_build_constant_take (graph, shape, weights);
}

GsNode *
gs_build_resize (GsGraph *graph, GsNode *x, GsResizeAxis rows, GsResizeAxis columns)
{
  GsNode *inputs[GS_RESIZE_N_OPERANDS] = { x };
  GsParams params = { .resize.bilinear = TRUE };

  if (!x || x->shape.rank != 4)
    return gs_graph_fail (graph, GS_ERROR_INVALID, "a resized tensor must have four axes");
  if (is_identity (&rows, x->shape.dims[1]) && is_identity (&columns, x->shape.dims[2]))
    return x;
  for (int i = 0; i < 2; i++) {
    const GsResizeAxis *axis = i == 0 ? &rows : &columns;

    build_tables (graph, axis, x->shape.dims[1 + i], &inputs[1 + 2 * i]);
    params.resize.bilinear &= axis->filter == GS_FILTER_LINEAR && axis->support <= 1;
    params.resize.scale[i] = (float) axis->scale;
    params.resize.offset[i] = (float) axis->offset;
  }
  return gs_build_node (graph, GS_OP_RESIZE, &params, inputs, GS_RESIZE_N_OPERANDS, NULL);
}

GsNode *
gs_build_bilinear (GsGraph *graph, GsNode *x, int height, int width)
{
  GsResizeAxis axes[2] = { { .size = height }, { .size = width } };

  for (int i = 0; x && i < 2; i++) {
    axes[i].filter = GS_FILTER_LINEAR;
    axes[i].scale = (double) x->shape.dims[1 + i] / axes[i].size;
    axes[i].offset = (axes[i].scale - 1) / 2;
  }
  return gs_build_resize (graph, x, axes[0], axes[1]);
}
