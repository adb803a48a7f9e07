#include "graphs.h"

#include <float.h>
#include <math.h>

static const int swap_middle[] = { 0, 2, 1, 3 }, swap_last[] = { 0, 1, 3, 2 };

static GsNode *
add (Maker *maker, GsNode *a, GsNode *b)
{
  return gs_build_binary (maker->graph, GS_BINARY_ADD, a, b);
}

static GsNode *
scale (Maker *maker, GsNode *x, double factor)
{
  return gs_build_binary (maker->graph, GS_BINARY_MUL, x, gs_build_scalar (maker->graph, factor));
}

static GsNode *
linear (Maker *maker, GsNode *x, int outputs)
{
  return make_conv (maker, x, outputs, 1, 1, 1);
}

static GsNode *
layer_norm (Maker *maker, GsNode *x)
{
  const int last = x->shape.rank - 1;
  GsNode *gains = make_constant (maker, GS_SHAPE (x->shape.dims[last]), 1.5);

  return gs_build_normalize (maker->graph, x, last, 1, 1e-5F, gains,
      make_constant (maker, GS_SHAPE (x->shape.dims[last]), 0.5));
}

/* Of [batch, heads, tokens, channels]. */
static GsNode *
multiply_keys (Maker *maker, GsNode *queries, GsNode *keys)
{
  return gs_build_matmul (
      maker->graph, queries, gs_build_transpose (maker->graph, keys, swap_last));
}

static GsNode *
weigh (Maker *maker, GsNode *scores, GsNode *values)
{
  return gs_build_matmul (maker->graph, gs_build_softmax (maker->graph, scores, 3, 1), values);
}

/* Attention within two windows, each of every other token, and then a perceptron. The tokens have
 * a mean well off zero. */
void
make_transformer_block (Maker *maker)
{
  GsGraph *graph = maker->graph;
  GsNode *x = add (maker, make_input (maker, GS_SHAPE (1, 37, 2, 48)), gs_build_scalar (graph, 1));
  GsNode *windows = gs_build_transpose (graph, layer_norm (maker, x), swap_middle);
  GsNode *all = gs_build_reshape (graph, linear (maker, windows, 144), GS_SHAPE (2, 37, 6, 24));
  GsNode *heads[3];

  for (int i = 0; i < 3; i++)
    heads[i] = gs_build_transpose (graph, gs_build_slice (graph, all, 2, 2 * i, 2, 1), swap_middle);

  GsNode *y = weigh (maker,
      multiply_keys (maker, scale (maker, heads[0], 0.45), scale (maker, heads[1], 0.45)),
      heads[2]);

  y = gs_build_reshape (graph, gs_build_transpose (graph, y, swap_middle), GS_SHAPE (1, 2, 37, 48));
  x = add (maker, x, gs_build_transpose (graph, linear (maker, y, 48), swap_middle));
  y = gs_build_unary (graph, GS_UNARY_GELU, linear (maker, layer_norm (maker, x), 72), 0, 0);
  make_output (maker, add (maker, x, linear (maker, y, 48)));
}

/* Each mask hides every key from some queries. */
void
make_masked_attention (Maker *maker)
{
  GsGraph *graph = maker->graph;
  GsNode *queries = make_input (maker, GS_SHAPE (2, 2, 19, 10));
  GsNode *keys = make_input (maker, GS_SHAPE (2, 2, 21, 10));
  GsNode *values = make_input (maker, GS_SHAPE (2, 2, 21, 7));
  GsNode *zero = gs_build_scalar (graph, 0);
  GsNode *hidden =
      gs_build_binary (graph, GS_BINARY_LESS, make_input (maker, GS_SHAPE (2, 1, 1, 21)),
          scale (maker, make_input (maker, GS_SHAPE (19, 1)), 2));

  /* PyTorch's guard against the NaN of such a row. */
  GsNode *weights = gs_build_softmax (graph,
      add (maker, multiply_keys (maker, queries, keys),
          gs_build_select (graph, hidden, gs_build_scalar (graph, -INFINITY), zero)),
      3, 1);
  GsNode *is_nan = gs_build_binary (
      graph, GS_BINARY_EQUAL, gs_build_binary (graph, GS_BINARY_EQUAL, weights, weights), zero);

  make_output (
      maker, gs_build_matmul (graph, gs_build_select (graph, is_nan, zero, weights), values));

  /* A bias for each head, and a finite fill that leaves such a row's keys equal. */
  GsNode *scores = add (maker, make_constant (maker, GS_SHAPE (2, 19, 21), 2),
      scale (maker, multiply_keys (maker, scale (maker, queries, -1), keys), 0.7));

  make_output (maker,
      weigh (maker, gs_build_select (graph, hidden, gs_build_scalar (graph, -FLT_MAX), scores),
          values));
}

/* Few queries and many keys; and the same with channels first, as in a convolutional network. */
void
make_long_attention (Maker *maker)
{
  GsGraph *graph = maker->graph;
  GsNode *queries = make_input (maker, GS_SHAPE (1, 1, 70, 64));
  GsNode *keys = make_input (maker, GS_SHAPE (1, 1, 270, 64));
  GsNode *values = make_input (maker, GS_SHAPE (1, 1, 270, 32));
  GsNode *planes = make_input (maker, GS_SHAPE (1, 2, 40, 18));

  make_output (maker, weigh (maker, multiply_keys (maker, queries, keys), values));

  GsNode *weights = gs_build_softmax (graph,
      gs_build_matmul (graph,
          gs_build_transpose (graph, gs_build_slice (graph, planes, 2, 0, 8, 1), swap_last),
          gs_build_slice (graph, planes, 2, 8, 8, 1)),
      3, 1);

  make_output (maker, multiply_keys (maker, gs_build_slice (graph, planes, 2, 16, 24, 1), weights));
}

/* Linear layers at three sizes, enlarged, joined and mixed. It is large, since only then does it
 * pay to rearrange it. */
void
make_pyramid_head (Maker *maker)
{
  GsNode *parts[3];

  for (int i = 0; i < 3; i++) {
    parts[i] = linear (maker, make_input (maker, GS_SHAPE (1, 16 << i, 32 << i, 8)), 384);
    if (i < 2)
      parts[i] = gs_build_bilinear (maker->graph, parts[i], 64, 128);
  }

  GsNode *mixed = make_conv (maker, gs_build_concat (maker->graph, parts, 3, 3), 384, 1, 1, 1);

  make_output (maker, gs_build_unary (maker->graph, GS_UNARY_CLIP, mixed, 0, INFINITY));
}
