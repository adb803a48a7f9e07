/* Attention. It reads its operands through the moves that split them into heads and windows. */
#include "nn/exec/cpu/layers/layers.h"
#include "nn/ir/view.h"

#define MAX_MOVES 12
#define CYCLES_PER_WEIGHT_VECTOR 8

/* Row i of matrix b starts at matrices[b] + rows[i]. */
typedef struct {
  const int *matrices, *rows;
} Places;

typedef struct {
  GsCpuLayer layer;
  Places places[GS_ATTENTION_BIAS];
} Attention;

static GsCpuRows
get_rows (const Attention *self, int operand, int matrix, int first, int count)
{
  const Places *places = &self->places[operand];
  return (GsCpuRows){ self->layer.operands[operand].value->data + places->matrices[matrix],
    places->rows + first, count };
}

static void
run_attention (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const Attention *self = (const Attention *) layer;
  const GsNode *node = layer->node, *bias = node->inputs[GS_ATTENTION_BIAS];
  const int *keys = node->inputs[GS_ATTENTION_KEYS]->shape.dims;
  const int queries = node->shape.dims[1], width = node->shape.dims[2];
  const int start = y * (layer->output->row_size / width);
  const int end = start + gs_cpu_row_size (layer->output, y) / width;
  GsCpuAttention job = { .depth = keys[2],
    .width = width,
    .scale = node->params.attention.scale,
    .zeroes_nan = node->params.attention.zeroes_nan };

  /* A row may hold queries of several matrices. */
  for (int at = start; at < end; at += job.queries.count) {
    const int matrix = at / queries, first = at % queries;
    job.queries = get_rows (self, GS_ATTENTION_QUERIES, matrix, first,
        MIN (MIN (end - at, queries - first), GS_CPU_ATTENTION_QUERIES));
    job.keys = get_rows (self, GS_ATTENTION_KEYS, matrix, 0, keys[1]);
    job.values = get_rows (self, GS_ATTENTION_VALUES, matrix, 0, keys[1]);
    if (bias) {
      const int *dims = bias->shape.dims;
      job.bias_stride = dims[1] > 1 ? keys[1] : 0;
      job.bias = layer->operands[GS_ATTENTION_BIAS].value->data +
          (gssize) (matrix % dims[0]) * dims[1] * dims[2] + first * job.bias_stride;
    }
    layer->kernels->attend (
        &job, gs_cpu_get_output (layer, band, y) + (gssize) (at - start) * width, band->scratch);
  }
}

/* Sets @view to @node's elements in the tensor that is @moves back from it, and returns that. */
static const GsNode *
look_behind (const GsNode *node, int moves, GsView *view)
{
  if (moves == 0) {
    *view = gs_view_of_rows (1, gs_shape_count (&node->shape), gs_shape_count (&node->shape));
    return node;
  }
  if (node->op != GS_OP_RESHAPE && node->op != GS_OP_COPY)
    return NULL;
  const GsNode *source = look_behind (node->inputs[0], moves - 1, view);
  return source && (node->op == GS_OP_RESHAPE || gs_view_apply_copy (view, node)) ? source : NULL;
}

static const int *
list_offsets (GsCpuProgram *program, const GsView *axis, int count, gssize start)
{
  int *offsets = gs_cpu_new (program, int, count);
  for (int i = 0; i < count; i++) {
    gssize offset = start, left = i;
    for (int run = axis->n_runs - 1; run >= 0; left /= axis->runs[run--].size)
      offset += left % axis->runs[run].size * axis->runs[run].stride;
    offsets[i] = offset;
  }
  return offsets;
}

/* Goes back as far as the channels stay side by side. */
static void
read_in_place (GsCpuProgram *program, Attention *self, int operand)
{
  const GsNode *node = self->layer.node->inputs[operand];
  for (int moves = MAX_MOVES; moves >= 0; moves--) {
    GsView view, axes[3];
    const GsNode *source = look_behind (node, moves, &view);
    gboolean fits = source != NULL;
    for (int axis = 0; fits && axis < 3; axis++)
      fits = gs_view_get_axis (&view, &node->shape, axis, &axes[axis]);
    if (!fits || axes[2].n_runs > 1 || (axes[2].n_runs == 1 && axes[2].runs[0].stride != 1))
      continue;
    self->places[operand] =
        (Places){ list_offsets (program, &axes[0], node->shape.dims[0], view.offset),
          list_offsets (program, &axes[1], node->shape.dims[1], 0) };
    gs_cpu_layer_read (program, &self->layer, gs_cpu_value (program, source), GS_CPU_READ_WHOLE, 0);
    return;
  }
  g_assert_not_reached ();
}

/* The queries in a row: whole panels, or whole matrices where those are small and many. */
static int
pick_queries (const GsCpuKernels *kernels, const GsShape *shape)
{
  const int panel = kernels->panel_vectors * kernels->lanes, queries = shape->dims[1];
  const int most = GS_CPU_ATTENTION_QUERIES / panel * panel;
  if (shape->dims[0] >= 8 && queries <= 2 * most)
    return MAX (most / queries, 1) * queries;
  return CLAMP (gs_shape_span (shape, 0, 2) / 16 / panel * panel, (gsize) panel, (gsize) most);
}

GsCpuValue *
gs_cpu_lower_attention (GsCpuProgram *program, const GsNode *node)
{
  static const GsCpuLayerClass klass = { .name = "attention", .run = run_attention };
  const GsCpuKernels *kernels = program->kernels;
  const int *keys = node->inputs[GS_ATTENTION_KEYS]->shape.dims, width = node->shape.dims[2];
  const gsize queries = pick_queries (kernels, &node->shape);
  Attention *self =
      gs_cpu_add_layer (program, Attention, &klass, gs_shape_count (&node->shape), queries * width);
  GsCpuLayer *layer = &self->layer;

  if (!gs_cpu_check_limit (program, "queries, keys and heads",
          (guint64) keys[0] + keys[1] + node->shape.dims[1], GS_CPU_MAX_TABLE))
    return layer->output;
  for (int operand = 0; operand < GS_ATTENTION_BIAS; operand++)
    read_in_place (program, self, operand);
  if (node->inputs[GS_ATTENTION_BIAS])
    gs_cpu_layer_read (program, layer, gs_cpu_value (program, node->inputs[GS_ATTENTION_BIAS]),
        GS_CPU_READ_WHOLE, 0);
  layer->temporary = gs_cpu_attention_scratch (kernels, keys[2], width);
  layer->row_cycles = (double) queries / kernels->lanes * keys[1] *
      (0.5 * (keys[2] + width) + CYCLES_PER_WEIGHT_VECTOR);
  return layer->output;
}
