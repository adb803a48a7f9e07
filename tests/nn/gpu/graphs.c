#include "graphs.h"

#include <math.h>

GsGraph *
make_graph (MakeFunc make)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (GError) error = NULL;
  Maker maker = { gs_graph_new (), random };

  make (&maker);
  gs_graph_finish (maker.graph, &error);
  g_assert_no_error (error);
  return maker.graph;
}

GsNode *
make_input (Maker *maker, GsShape shape)
{
  g_autofree char *name = g_strdup_printf ("in%u", maker->graph->inputs->len);
  return gs_graph_add_input (maker->graph, name, GS_TYPE_F32, shape);
}

void
make_output (Maker *maker, GsNode *node)
{
  g_autofree char *name = g_strdup_printf ("out%u", maker->graph->outputs->len);

  g_assert_no_error (maker->graph->error);
  gs_graph_add_output (maker->graph, name, node->type, node);
}

GsNode *
make_constant (Maker *maker, GsShape shape, double reach)
{
  g_autofree float *values = g_new (float, gs_shape_count (&shape));

  for (gsize i = 0; i < gs_shape_count (&shape); i++)
    values[i] = (float) g_rand_double_range (maker->random, -reach, reach);
  return gs_build_constant (maker->graph, GS_TYPE_F32, shape, values);
}

static GsNode *
make_layer (Maker *maker, GsOp op, GsNode *x, int outputs, GsWindow window, int groups)
{
  const GsShape shape =
      GS_SHAPE (outputs, window.kernel[0], window.kernel[1], x->shape.dims[3] / groups);
  GsNode *weights =
      make_constant (maker, shape, sqrt (3.0 / (double) gs_shape_span (&shape, 1, 4)));

  return gs_build_conv (
      maker->graph, op, x, weights, make_constant (maker, GS_SHAPE (outputs), 0.2), window, groups);
}

GsNode *
make_conv (Maker *maker, GsNode *x, int outputs, int kernel, int stride, int groups)
{
  return make_layer (
      maker, GS_OP_CONV, x, outputs, gs_window_square (kernel, stride, 1, kernel / 2), groups);
}

static GsNode *
unary (Maker *maker, GsUnary kind, GsNode *x)
{
  return gs_build_unary (maker->graph, kind, x, kind == GS_UNARY_CLIP ? -0.1F : 0.25F, 0.5F);
}

static GsNode *
binary (Maker *maker, GsBinary kind, GsNode *a, GsNode *b)
{
  return gs_build_binary (maker->graph, kind, a, b);
}

static const GsWindow uneven = { { 3, 2 }, { 2, 1 }, { 1, 3 }, { 0, 2 }, { 1, 1 } };

void
make_convolutions (Maker *maker)
{
  const GsWindow cropped = { { 3, 4 }, { 3, 2 }, { 2, 1 }, { 4, 1 }, { -1, 0 } };
  GsNode *picture = make_input (maker, GS_SHAPE (2, 9, 7, 3));
  GsNode *x = make_input (maker, GS_SHAPE (1, 5, 7, 18));
  GsNode *prelu = binary (maker, GS_BINARY_PRELU, make_conv (maker, x, 18, 1, 1, 1),
      make_constant (maker, GS_SHAPE (18), 1));

  make_output (maker, make_layer (maker, GS_OP_CONV, picture, 21, uneven, 1));
  make_output (maker, binary (maker, GS_BINARY_ADD, prelu, x));
  make_output (maker, make_conv (maker, x, 42, 3, 2, 6));
  make_output (maker, make_layer (maker, GS_OP_DECONV, picture, 6, cropped, 1));
  make_output (maker, make_layer (maker, GS_OP_DECONV, x, 18, gs_window_square (4, 2, 1, 1), 18));
  make_output (maker,
      gs_build_reshape (
          maker->graph, make_layer (maker, GS_OP_DECONV, x, 1, uneven, 1), GS_SHAPE (35, 2)));
}

/* Deep enough to split, with dilation that leaves whole rows of taps outside. */
void
make_wide_convolutions (Maker *maker)
{
  GsNode *x = make_input (maker, GS_SHAPE (1, 12, 13, 35));
  GsNode *y = make_layer (maker, GS_OP_CONV, x, 35, gs_window_square (3, 1, 10, 10), 1);

  y = unary (maker, GS_UNARY_CLIP, binary (maker, GS_BINARY_ADD, y, x));
  make_output (maker, y);
  make_output (maker, gs_build_reduce (maker->graph, GS_REDUCE_MEAN, y, 1, 2));
  make_output (maker, make_conv (maker, y, 140, 1, 2, 5));
  make_output (maker, make_layer (maker, GS_OP_DECONV, x, 5, gs_window_square (2, 2, 1, 0), 1));
}

void
make_matrix_products (Maker *maker)
{
  GsGraph *graph = maker->graph;
  GsNode *queries = make_input (maker, GS_SHAPE (2, 19, 10));
  GsNode *keys = make_input (maker, GS_SHAPE (2, 21, 10));
  GsNode *values = make_input (maker, GS_SHAPE (1, 21, 7));
  GsNode *scores =
      gs_build_matmul (graph, queries, gs_build_transpose (graph, keys, (int[]){ 0, 2, 1 }));

  scores = gs_build_softmax (graph, unary (maker, GS_UNARY_AFFINE, scores), 2, 1);
  make_output (maker, gs_build_matmul (graph, scores, values));
  make_output (maker, gs_build_matmul (graph, make_constant (maker, GS_SHAPE (3, 21), 1), keys));
}

void
make_windows (Maker *maker)
{
  GsGraph *graph = maker->graph;
  const GsWindow halve = gs_window_square (2, 2, 1, 0);
  const GsResizeAxis cubic = { 11, 0.7, -0.2, GS_FILTER_CUBIC, -0.75, 1, FALSE };
  const GsResizeAxis nearest = { 4, 1.5, 0, GS_FILTER_NEAREST, 0, 1, FALSE };
  GsNode *x = make_input (maker, GS_SHAPE (2, 8, 6, 7));

  make_output (maker, make_layer (maker, GS_OP_CONV, x, 7, uneven, 7));
  make_output (maker, make_conv (maker, x, 7, 9, 1, 7));
  make_output (maker, gs_build_pool (graph, GS_POOL_AVERAGE, x, uneven));
  make_output (maker,
      gs_build_unpool (graph, gs_build_pool (graph, GS_POOL_MAX, x, halve),
          gs_build_pool (graph, GS_POOL_ARGMAX, x, halve), 2, 2));
  make_output (maker, gs_build_bilinear (graph, x, 13, 5));
  make_output (maker, gs_build_resize (graph, x, cubic, nearest));
}

void
make_lines (Maker *maker)
{
  GsGraph *graph = maker->graph;
  GsNode *x = make_input (maker, GS_SHAPE (2, 5, 3, 22));
  GsNode *tall = make_input (maker, GS_SHAPE (1, 70, 33, 6));
  GsNode *scale = make_constant (maker, GS_SHAPE (22), 1);

  make_output (maker, gs_build_reduce (graph, GS_REDUCE_ARGMAX, x, 2, 2));
  make_output (maker, gs_build_reduce (graph, GS_REDUCE_ARGMAX, x, 1, 1));
  make_output (maker, gs_build_reduce (graph, GS_REDUCE_MEAN, x, 1, 2));
  make_output (maker, gs_build_reduce (graph, GS_REDUCE_MAX, tall, 0, 4));
  make_output (maker, gs_build_reduce (graph, GS_REDUCE_MIN, x, 3, 1));
  make_output (maker, gs_build_reduce (graph, GS_REDUCE_PRODUCT, x, 0, 1));
  make_output (maker, gs_build_reduce (graph, GS_REDUCE_SUM, tall, 0, 3));
  make_output (maker, unary (maker, GS_UNARY_SQRT, gs_build_softmax (graph, x, 1, 1)));
  make_output (maker, gs_build_normalize (graph, x, 3, 1, 1e-3F, scale, scale));
  make_output (maker, gs_build_normalize (graph, tall, 1, 2, 1e-3F, NULL, NULL));
}

static void
make_ranking (Maker *maker, GsNode *x, int axis, int k, gboolean smallest)
{
  GsNode *values;

  make_output (maker, gs_build_top_k (maker->graph, x, axis, k, smallest, &values));
  make_output (maker, values);
}

/* In groups of 32: several lines in a group, one merge, and two with a short last one. */
void
make_rankings (Maker *maker)
{
  GsNode *x = make_input (maker, GS_SHAPE (2, 70, 9));

  make_ranking (maker, x, 2, 5, FALSE);
  make_ranking (maker, unary (maker, GS_UNARY_ABS, x), 1, 70, TRUE);
  make_ranking (maker, make_input (maker, GS_SHAPE (1, 1370)), 1, 45, FALSE);
}

void
make_moves (Maker *maker)
{
  GsGraph *graph = maker->graph;
  const gint32 indices[] = { 2, 0, 9, 2, 1 };
  GsNode *x = make_input (maker, GS_SHAPE (3, 4, 5, 12));
  GsNode *odd = make_input (maker, GS_SHAPE (3, 4, 5, 2));
  GsNode *index = gs_build_constant (graph, GS_TYPE_I32, GS_SHAPE (5), indices);
  GsNode *turned = gs_build_transpose (graph, x, (int[]){ 3, 0, 2, 1 });
  GsNode *many[30];

  make_output (maker,
      gs_build_slice (graph, gs_build_reshape (graph, turned, GS_SHAPE (16, 45)), 1, 40, 9, -3));
  make_output (
      maker, gs_build_reshape (graph, gs_build_slice (graph, x, 3, 4, 8, 1), GS_SHAPE (30, 16)));
  make_output (maker, gs_build_concat (graph, (GsNode *[]){ x, odd, x }, 3, 3));
  make_output (maker, gs_build_concat (graph, (GsNode *[]){ x, odd }, 2, 3));
  make_output (maker, gs_build_pad (graph, x, (int[]){ 0, 1, 2, 4 }, (int[]){ 1, 0, 1, 3 }, 2));
  make_output (maker, gs_build_pad (graph, odd, (int[]){ 1, 0, 0, 1 }, (int[]){ 0, 0, 2, 2 }, -1));
  make_output (maker, gs_build_gather (graph, gs_build_gather (graph, x, index, 1), index, 3));

  /* More tensors than a kernel has arguments. */
  for (guint i = 0; i < G_N_ELEMENTS (many); i++)
    many[i] = make_input (maker, GS_SHAPE (2, 1 + i % 3, 5));
  make_output (maker, gs_build_concat (graph, many, G_N_ELEMENTS (many), 1));
}

void
make_elementwise (Maker *maker)
{
  GsGraph *graph = maker->graph;
  GsNode *x = make_input (maker, GS_SHAPE (3, 5, 6)),
         *column = make_input (maker, GS_SHAPE (3, 1, 1));
  GsNode *positive = unary (maker, GS_UNARY_AFFINE, x);
  GsNode *unaries[GS_N_UNARIES - 1], *binaries[GS_N_BINARIES];

  for (GsUnary kind = 1; kind < GS_N_UNARIES; kind++) {
    unaries[kind - 1] =
        unary (maker, kind, kind == GS_UNARY_SQRT || kind == GS_UNARY_LOG ? positive : x);
  }
  for (GsBinary kind = 0; kind < GS_N_BINARIES; kind++) {
    binaries[kind] = kind == GS_BINARY_POW ? binary (maker, kind, positive, column)
                                           : binary (maker, kind, column, positive);
  }
  make_output (maker, gs_build_concat (graph, unaries, G_N_ELEMENTS (unaries), 0));
  make_output (maker, gs_build_concat (graph, binaries, G_N_ELEMENTS (binaries), 1));
  make_output (maker,
      gs_build_select (graph, binary (maker, GS_BINARY_LESS, x, column),
          make_constant (maker, GS_SHAPE (5, 1), 1), gs_build_scalar (graph, 0.3)));
}

static GsNode *
make_gate (Maker *maker, GsNode *x, int hidden)
{
  GsNode *mean = gs_build_reduce (maker->graph, GS_REDUCE_MEAN, x, 1, 2);
  GsNode *squeezed = unary (maker, GS_UNARY_CLIP, make_conv (maker, mean, hidden, 1, 1, 1));

  return unary (maker, GS_UNARY_SIGMOID, make_conv (maker, squeezed, x->shape.dims[3], 1, 1, 1));
}

/* Inverted residuals, squeeze-and-excite small and large, and a gated decoder stage. */
void
make_mobile_blocks (Maker *maker)
{
  GsNode *skip = make_input (maker, GS_SHAPE (1, 10, 14, 12));
  GsNode *x = unary (maker, GS_UNARY_HARD_SWISH, make_conv (maker, skip, 38, 1, 1, 1));

  x = make_conv (maker, make_conv (maker, x, 38, 3, 2, 38), 260, 1, 1, 1);
  x = make_conv (maker, x, 260, 5, 1, 260);
  x = binary (maker, GS_BINARY_MUL, x, make_gate (maker, x, 130));
  x = gs_build_bilinear (maker->graph, make_conv (maker, x, 20, 1, 1, 1), 10, 14);
  x = make_conv (maker, x, 12, 1, 1, 1);

  GsNode *gate = make_gate (maker, binary (maker, GS_BINARY_ADD, skip, x), 5);

  x = binary (maker, GS_BINARY_ADD, binary (maker, GS_BINARY_MUL, skip, gate), x);
  make_output (maker, make_conv (maker, x, 2, 1, 1, 1));
}

/* Every kind of step reads a vector, which in a batch must be that of its own item. */
void
make_gated_layers (Maker *maker)
{
  GsGraph *graph = maker->graph;
  GsNode *x = make_input (maker, GS_SHAPE (1, 7, 9, 24));
  GsNode *gate = make_gate (maker, x, 4);
  GsNode *wide = make_layer (maker, GS_OP_CONV, x, 24, gs_window_square (3, 1, 4, 4), 1);
  GsNode *doubled = make_layer (maker, GS_OP_DECONV, x, 24, gs_window_square (2, 2, 1, 0), 1);
  GsNode *tokens =
      gs_build_reshape (graph, binary (maker, GS_BINARY_MUL, x, gate), GS_SHAPE (7, 9, 24));

  wide = binary (maker, GS_BINARY_MUL, wide, gate);
  make_output (maker, wide);
  make_output (maker, gs_build_reduce (graph, GS_REDUCE_MEAN, wide, 1, 2));
  make_output (maker, binary (maker, GS_BINARY_ADD, doubled, gate));
  make_output (maker, make_layer (maker, GS_OP_CONV, x, 24, gs_window_square (3, 1, 5, 5), 1));
  make_output (maker, gs_build_softmax (graph, binary (maker, GS_BINARY_SUB, x, gate), 2, 1));
  make_output (maker,
      gs_build_matmul (graph, tokens, gs_build_transpose (graph, tokens, (int[]){ 0, 2, 1 })));
  make_output (maker,
      gs_build_normalize (
          graph, make_input (maker, GS_SHAPE (1, 64, 33, 3)), 1, 2, 1e-3F, NULL, NULL));
}

/* Windows that a patch serves: of inputs that are copied, and that are computed. */
void
make_patch_convolutions (Maker *maker)
{
  GsGraph *graph = maker->graph;
  const GsWindow lopsided = { { 2, 3 }, { 1, 2 }, { 3, 1 }, { 2, 0 }, { 0, 2 } };
  GsNode *x = make_input (maker, GS_SHAPE (2, 9, 11, 20));
  GsNode *parts[] = { gs_build_bilinear (graph, make_input (maker, GS_SHAPE (1, 5, 6, 16)), 10, 11),
    make_input (maker, GS_SHAPE (1, 10, 11, 3)) };

  make_output (maker, make_conv (maker, x, 32, 3, 1, 1));
  make_output (maker, make_layer (maker, GS_OP_CONV, x, 7, lopsided, 1));
  make_output (maker, make_conv (maker, gs_build_concat (graph, parts, 2, 3), 24, 3, 1, 1));
}

/* Convolutions that read joins, slices, repeats and padding where they lie. */
void
make_moved_inputs (Maker *maker)
{
  GsGraph *graph = maker->graph;
  const GsResizeAxis rows = { 8, 0.5, 0, GS_FILTER_NEAREST, 0, 1, FALSE };
  const GsResizeAxis columns = { 9, 1 / 3.0, 0.1, GS_FILTER_NEAREST, 0, 1, FALSE };
  GsNode *x = make_input (maker, GS_SHAPE (1, 8, 9, 40));
  GsNode *parts[] = { gs_build_slice (graph, x, 3, 16, 24, 1),
    gs_build_resize (graph, make_input (maker, GS_SHAPE (1, 4, 3, 8)), rows, columns) };
  GsNode *padded = gs_build_pad (graph, x, (int[]){ 0, 1, 0, 0 }, (int[]){ 0, 1, 2, 0 }, 0);

  make_output (maker, make_conv (maker, gs_build_concat (graph, parts, 2, 3), 20, 3, 1, 1));
  make_output (maker,
      make_conv (maker, gs_build_transpose (graph, padded, (int[]){ 0, 2, 1, 3 }), 32, 1, 1, 1));
}

void
make_depthwise_layers (Maker *maker)
{
  GsNode *x = make_input (maker, GS_SHAPE (2, 9, 7, 70));
  GsNode *y = unary (maker, GS_UNARY_GELU, make_conv (maker, x, 70, 3, 1, 70));

  make_output (maker, gs_build_reshape (maker->graph, y, GS_SHAPE (126, 70)));
  make_output (maker, make_conv (maker, x, 70, 5, 2, 70));
  make_output (maker,
      binary (maker, GS_BINARY_ADD, x,
          make_layer (maker, GS_OP_CONV, x, 70, gs_window_square (3, 1, 2, 2), 70)));
}
