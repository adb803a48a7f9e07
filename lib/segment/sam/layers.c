#include "segment/sam/layers.h"

#include "nn/eval/eval.h"

#include <math.h>

const char *
gs_sam_name (GsSamBuilder *b, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_autofree char *name = g_strdup_vprintf (format, arguments);
  va_end (arguments);
  return g_string_chunk_insert (b->names, name);
}

GsNode *
gs_sam_add_features (GsSamBuilder *b, const char *name, guint output)
{
  return gs_graph_add_input (
      b->graph, name, GS_TYPE_F32, gs_graph_output (b->encoder, output)->shape);
}

GsNode *
gs_sam_add_prompt (GsSamBuilder *b)
{
  return gs_graph_add_input (
      b->graph, "prompt", GS_TYPE_I32, GS_SHAPE (1, 1, 1, sizeof (GsSamPrompt) / sizeof (int)));
}

GsNode *
gs_sam_read_field (GsSamBuilder *b, GsNode *prompt, gsize offset, gsize size)
{
  const int count = (int) (size / sizeof (int));
  GsNode *field = gs_build_slice (b->graph, prompt, 3, (int) (offset / sizeof (int)), count, 1);

  return gs_build_reshape (b->graph, field, GS_SHAPE (1, 1, count, 1));
}

GsNode *
gs_sam_tokens (GsSamBuilder *b, const char *name)
{
  GsNode *x = gs_weights_build (b->file, b->graph, name);
  const int width = x && x->shape.rank ? x->shape.dims[x->shape.rank - 1] : 1;

  return gs_build_reshape (
      b->graph, x, GS_SHAPE (1, 1, x ? (int) gs_shape_count (&x->shape) / width : 1, width));
}

static GsNode *
load_part (GsSamBuilder *b, const char *name, const char *part)
{
  if (!b->graph->error)
    gs_graph_set_layer (b->graph, name);
  return gs_weights_build (b->file, b->graph, gs_sam_name (b, "%s.%s", name, part));
}

GsSamLayer
gs_sam_layer (GsSamBuilder *b, const char *name)
{
  GsNode *weights = load_part (b, name, "weight");

  weights = gs_build_reshape (b->graph, weights,
      GS_SHAPE (gs_sam_dim (weights, 0), gs_sam_dim (weights, 1), gs_sam_dim (weights, 2),
          gs_sam_dim (weights, 3)));
  weights = gs_build_transpose (b->graph, weights, (int[]){ 0, 2, 3, 1 });
  return (GsSamLayer){ weights, load_part (b, name, "bias") };
}

GsSamLayer
gs_sam_compose (GsSamBuilder *b, GsSamLayer first, GsSamLayer second)
{
  GsGraph *graph = b->graph;
  static const int exchange[] = { 3, 1, 2, 0 };

  /* The second layer is applied to the first one's bias, and without its own to each column. */
  GsNode *columns = gs_build_transpose (graph, first.weights, exchange);
  GsNode *weights =
      gs_sam_evaluate (b, gs_sam_apply (b, columns, (GsSamLayer){ second.weights, NULL }));
  GsNode *bias = gs_sam_apply (b, gs_build_rank (graph, first.bias, 4), second);

  return (GsSamLayer){ gs_build_transpose (graph, weights, exchange),
    gs_build_reshape (graph, bias, GS_SHAPE (gs_sam_channels (bias))) };
}

GsNode *
gs_sam_convolve (GsSamBuilder *b, GsNode *x, GsSamLayer layer, GsWindow window, int groups)
{
  return gs_build_conv (b->graph, GS_OP_CONV, x, layer.weights, layer.bias, window, groups);
}

GsNode *
gs_sam_apply (GsSamBuilder *b, GsNode *x, GsSamLayer pointwise)
{
  return gs_sam_convolve (b, x, pointwise, gs_window_square (1, 1, 1, 0), 1);
}

GsNode *
gs_sam_linear (GsSamBuilder *b, GsNode *x, const char *scope, const char *part)
{
  return gs_sam_apply (b, x, gs_sam_layer (b, gs_sam_name (b, "%s.%s", scope, part)));
}

GsNode *
gs_sam_norm (GsSamBuilder *b, GsNode *x, const char *scope, const char *part, double epsilon)
{
  const char *name = gs_sam_name (b, "%s.%s", scope, part);
  GsNode *scale = load_part (b, name, "weight"), *bias = load_part (b, name, "bias");

  return gs_build_normalize (b->graph, x, 3, 1, (float) epsilon, scale, bias);
}

GsNode *
gs_sam_perceptron (GsSamBuilder *b, GsNode *x, const char *name, GsActivation activation)
{
  x = gs_sam_activate (b, gs_sam_linear (b, x, name, "proj_in"), activation);
  for (int i = 0; gs_weights_contain (b->file, gs_sam_name (b, "%s.layers.%d.weight", name, i));
       i++)
    x = gs_sam_activate (
        b, gs_sam_linear (b, x, name, gs_sam_name (b, "layers.%d", i)), activation);
  return gs_sam_linear (b, x, name, "proj_out");
}

GsNode *
gs_sam_activate (GsSamBuilder *b, GsNode *x, GsActivation activation)
{
  return gs_build_unary (b->graph, activation.kind, x, activation.alpha, activation.beta);
}

GsNode *
gs_sam_add (GsSamBuilder *b, GsNode *x, GsNode *y)
{
  return gs_build_binary (b->graph, GS_BINARY_ADD, x, y);
}

GsNode *
gs_sam_multiply (GsSamBuilder *b, GsNode *x, GsNode *y)
{
  return gs_build_binary (b->graph, GS_BINARY_MUL, x, y);
}

GsNode *
gs_sam_exceeds (GsSamBuilder *b, GsNode *x, double bar)
{
  return gs_build_binary (b->graph, GS_BINARY_LESS, gs_build_scalar (b->graph, bar), x);
}

static const int heads_and_tokens[] = { 0, 2, 1, 3 };

/* To [batch * heads, tokens, channels / heads]. */
static GsNode *
split_heads (GsSamBuilder *b, GsNode *x, int heads)
{
  const int batch = gs_sam_dim (x, 0), tokens = gs_sam_dim (x, 1) * gs_sam_dim (x, 2);
  const int depth = gs_sam_channels (x) / heads;

  x = gs_build_reshape (b->graph, x, GS_SHAPE (batch, tokens, heads, depth));
  x = gs_build_transpose (b->graph, x, heads_and_tokens);
  return gs_build_reshape (b->graph, x, GS_SHAPE (x ? batch * heads : 1, tokens, depth));
}

GsNode *
gs_sam_attend (
    GsSamBuilder *b, GsNode *queries, GsNode *keys, GsNode *values, int heads, GsNode *is_key)
{
  GsGraph *graph = b->graph;
  const int batch = gs_sam_dim (queries, 0), width = gs_sam_channels (values);
  const GsShape shape = GS_SHAPE (batch, gs_sam_dim (queries, 1), gs_sam_dim (queries, 2), width);
  GsNode *bias = NULL;

  queries = split_heads (b, queries, heads);
  keys = split_heads (b, keys, heads);
  if (is_key) {
    bias = gs_build_select (
        graph, is_key, gs_build_scalar (graph, 0), gs_build_scalar (graph, -INFINITY));
    bias = gs_build_reshape (graph, bias, GS_SHAPE (1, 1, gs_sam_dim (keys, 1)));
  }

  GsNode *x = gs_build_attention (graph, queries, keys, split_heads (b, values, heads), bias,
      1 / sqrtf (gs_sam_dim (queries, 2)), FALSE);
  x = gs_build_reshape (graph, x, GS_SHAPE (batch, heads, gs_sam_dim (x, 1), width / heads));
  return gs_build_reshape (graph, gs_build_transpose (graph, x, heads_and_tokens), shape);
}

GsNode *
gs_sam_waves (GsSamBuilder *b, GsNode *angles)
{
  GsGraph *graph = b->graph;
  GsNode *halves[] = { gs_build_unary (graph, GS_UNARY_SIN, angles, 0, 0),
    gs_build_unary (graph, GS_UNARY_COS, angles, 0, 0) };

  /* The clip tells the graph passes that what follows need not be as precise as the angles. */
  return gs_build_unary (graph, GS_UNARY_CLIP, gs_build_concat (graph, halves, 2, 3), -1, 1);
}

GsNode *
gs_sam_evaluate (GsSamBuilder *b, GsNode *x)
{
  if (!x || x->op == GS_OP_CONSTANT)
    return x;
  for (guint i = 0; i < x->n_inputs; i++) {
    if (x->inputs[i] && x->inputs[i]->op != GS_OP_CONSTANT)
      return gs_graph_fail (b->graph, GS_ERROR_UNSUPPORTED, "it is too large");
  }

  GsNode folded = *x;
  if (!gs_eval_fold (&folded))
    return gs_graph_fail (b->graph, GS_ERROR_NO_MEMORY, "there is no memory for it");

  g_autoptr (GBytes) data = folded.data;
  return gs_build_constant (b->graph, GS_TYPE_F32, x->shape, g_bytes_get_data (data, NULL));
}

GsNode *
gs_sam_tabulate (GsSamBuilder *b, GsShape shape, GsSamTableFunc func, gconstpointer data)
{
  float *values = b->graph->error ? NULL : gs_graph_allocate (b->graph, &shape, sizeof (float));
  float *next = values;

  for (int y = 0; values && y < shape.dims[1]; y++) {
    for (int x = 0; x < shape.dims[2]; x++) {
      for (int channel = 0; channel < shape.dims[3]; channel++)
        *next++ = (float) func (y, x, channel, &shape, data);
    }
  }
  return gs_build_constant_take (b->graph, shape, values);
}
