/* Attention as ONNX and ONNX Runtime's optimiser write it. It is spelt out as other exports have
 * it, and each executor fuses it again where that pays. */
#include "nn/import/onnx/onnx.h"

#include <math.h>

enum { QUERIES, KEYS, VALUES, N_OPERANDS };

typedef struct {
  GsNode *in[N_OPERANDS]; /* [batch, heads, rows, channels] */
  GsNode *mask;           /* NULL, booleans that tell which keys count, or a bias */
  int before, after;      /* how far from its own place a query sees; negative for no limit */
} Attention;

static const int swap_rows_and_heads[] = { 0, 2, 1, 3 };

/* From [batch, rows, heads * channels]. A tensor of four axes has its heads already. */
static GsNode *
split_heads (GsGraph *graph, GsNode *x, int heads)
{
  if (!x || x->shape.rank == 4)
    return x;

  const int *dims = x->shape.dims;
  if (x->shape.rank != 3 || heads < 1 || dims[2] % heads)
    return gs_graph_fail (graph, GS_ERROR_INVALID, "a tensor of %s does not hold %d heads",
        gs_shape_text (&x->shape).text, heads);
  return gs_build_transpose (graph,
      gs_build_reshape (graph, x, GS_SHAPE (dims[0], dims[1], heads, dims[2] / heads)),
      swap_rows_and_heads);
}

/* The reverse, if the operator's input needed splitting. */
static GsNode *
join_heads (const GsOnnxOp *op, GsNode *y)
{
  if (!y || y->shape.rank != 4 || op->x->shape.rank == 4)
    return y;

  const int *dims = y->shape.dims;
  return gs_build_reshape (op->graph, gs_build_transpose (op->graph, y, swap_rows_and_heads),
      GS_SHAPE (dims[0], dims[2], dims[1] * dims[3]));
}

/* Neighbouring heads of the queries may share one of the keys or values. */
static GsNode *
repeat_heads (GsGraph *graph, GsNode *x, int heads)
{
  const int *dims = x->shape.dims;

  if (dims[1] == 0 || heads % dims[1])
    return gs_graph_fail (graph, GS_ERROR_INVALID, "%d heads cannot share %d", heads, dims[1]);
  x = gs_build_expand (
      graph, gs_lower_unsqueeze (graph, x, 1 << 2), GS_SHAPE (heads / dims[1], 1, 1));
  return gs_build_reshape (graph, x, GS_SHAPE (dims[0], heads, dims[2], dims[3]));
}

static GsNode *
apply_mask (GsGraph *graph, GsNode *scores, GsNode *mask)
{
  if (mask && mask->type == GS_TYPE_BOOL)
    mask = gs_build_select (
        graph, mask, gs_build_scalar (graph, 0), gs_build_scalar (graph, -INFINITY));
  return mask ? gs_build_binary (graph, GS_BINARY_ADD, scores, mask) : scores;
}

/* The mask of the keys that are at most @reach from their query, in @direction; or NULL. */
static GsNode *
mask_by_distance (GsGraph *graph, const Attention *self, int direction, int reach)
{
  if (reach < 0)
    return NULL;

  GsNode *limits =
      gs_lower_sequence (graph, GS_TYPE_I32, reach, direction, self->in[QUERIES]->shape.dims[2]);
  return gs_build_binary (graph, GS_BINARY_LESS_EQUAL,
      gs_lower_sequence (graph, GS_TYPE_I32, 0, direction, self->in[KEYS]->shape.dims[2]),
      gs_lower_along (graph, limits, 0, 2));
}

static GsNode *
scale (GsGraph *graph, GsNode *x, float factor)
{
  return gs_build_unary (graph, GS_UNARY_AFFINE, x, factor, 0);
}

static GsNode *
attend (const GsOnnxOp *op, const Attention *self)
{
  GsGraph *graph = op->graph;

  if (!self->in[QUERIES] || !self->in[KEYS] || !self->in[VALUES])
    return NULL;

  const int *dims = self->in[QUERIES]->shape.dims;
  const float cap = gs_onnx_float (op, "softcap", 0);
  GsNode *keys = gs_build_transpose (
      graph, repeat_heads (graph, self->in[KEYS], dims[1]), (int[]){ 0, 1, 3, 2 });
  GsNode *x = scale (graph, gs_build_matmul (graph, self->in[QUERIES], keys),
      gs_onnx_float (op, "scale", 1 / sqrtf ((float) dims[3])));

  if (cap > 0)
    x = scale (graph, gs_build_unary (graph, GS_UNARY_TANH, scale (graph, x, 1 / cap), 0, 0), cap);
  x = apply_mask (graph, x, self->mask);
  x = apply_mask (graph, x, mask_by_distance (graph, self, -1, self->before));
  x = apply_mask (graph, x, mask_by_distance (graph, self, 1, self->after));
  x = gs_build_softmax (graph, x, 3, 1);
  /* A query that sees no key gives zeros. */
  if (self->mask || self->before >= 0)
    x = gs_build_select (
        graph, gs_lower_math (graph, GS_MATH_IS_NAN, x, NULL), gs_build_scalar (graph, 0), x);
  return join_heads (
      op, gs_build_matmul (graph, x, repeat_heads (graph, self->in[VALUES], dims[1])));
}

/* Fails if @op has any input from @first on but @allowed. */
static void
refuse_caches (const GsOnnxOp *op, guint first, guint allowed)
{
  for (guint i = first; i < op->n_in; i++)
    if (op->in[i] && i != allowed)
      gs_graph_fail (op->graph, GS_ERROR_UNSUPPORTED, "cached and padded keys are unsupported");
}

static GsNode *
attention (GsOnnxOp *op)
{
  Attention self = {
    .mask = op->in[3],
    .before = gs_onnx_int (op, "left_window_size", -1),
    .after = gs_onnx_int (op, "is_causal", 0) ? 0 : gs_onnx_int (op, "right_window_size", -1),
  };

  refuse_caches (op, 3, 3);
  for (int i = 0; i < N_OPERANDS; i++)
    self.in[i] = split_heads (
        op->graph, op->in[i], gs_onnx_int (op, i == QUERIES ? "q_num_heads" : "kv_num_heads", 0));
  return attend (op, &self);
}

/* ---- ONNX Runtime's. In both, input 5 is a bias of the scores. ---- */

static GsNode *
attend_as_runtime (const GsOnnxOp *op, GsNode *const operands[N_OPERANDS])
{
  Attention self = {
    .mask = op->in[5],
    .before = -1,
    .after = gs_onnx_int (op, "unidirectional", 0) ? 0 : -1,
  };

  for (int i = 0; i < N_OPERANDS; i++)
    self.in[i] = split_heads (op->graph, operands[i], gs_onnx_int (op, "num_heads", 0));
  return attend (op, &self);
}

/* One product makes the queries, keys and values. */
static GsNode *
projected_attention (GsOnnxOp *op)
{
  GsNode *x = gs_build_matmul (op->graph, op->x, op->in[1]), *operands[N_OPERANDS] = { NULL };

  refuse_caches (op, 3, 5);
  if (gs_onnx_int (op, "do_rotary", 0))
    return gs_graph_fail (op->graph, GS_ERROR_UNSUPPORTED, "do_rotary is unsupported");
  if (op->in[2])
    x = gs_build_binary (op->graph, GS_BINARY_ADD, x, op->in[2]);
  if (x)
    gs_lower_split (op->import, x, gs_wrap_axis (op->graph, 2, x->shape.rank),
        gs_onnx_operand (op, -1, "qkv_hidden_sizes"), operands, N_OPERANDS);
  return attend_as_runtime (op, operands);
}

/* Input 3 holds the biases of the three projections. Operands with heads have had theirs. */
static GsNode *
multi_head_attention (GsOnnxOp *op)
{
  GsNode *operands[] = { op->in[QUERIES], op->in[KEYS], op->in[VALUES] };

  refuse_caches (op, 4, 5);
  for (int i = 0; op->in[3] && i < N_OPERANDS; i++) {
    if (operands[i]->shape.rank == 3)
      operands[i] = gs_build_binary (op->graph, GS_BINARY_ADD, operands[i],
          gs_build_slice (
              op->graph, op->in[3], 0, i * op->x->shape.dims[2], operands[i]->shape.dims[2], 1));
  }
  return attend_as_runtime (op, operands);
}

/* ---- RotaryEmbedding ---- */

/* The cosines or sines in @input, for each row and all heads. */
static GsNode *
read_angles (const GsOnnxOp *op, int input)
{
  GsNode *table = op->in[input];

  if (op->in[3])
    table = gs_lower_gather (op->graph, table, op->in[3], 0);
  return gs_lower_unsqueeze (op->graph, table, 1 << 1);
}

/* Turns pairs of channels, which are neighbours or else lie in two halves. */
static GsNode *
rotary_embedding (GsOnnxOp *op)
{
  GsGraph *graph = op->graph;
  GsNode *x = split_heads (graph, op->x, gs_onnx_int (op, "num_heads", 0));

  if (!x)
    return NULL;

  const int *dims = x->shape.dims, given = gs_onnx_int (op, "rotary_embedding_dim", 0);
  const int pairs = (given > 0 ? given : dims[3]) / 2;
  const gboolean neighbours = gs_onnx_int (op, "interleaved", 0) != 0;
  GsNode *cosines = read_angles (op, 1), *sines = read_angles (op, 2), *halves[2], *turned[2];

  for (int i = 0; i < 2; i++)
    halves[i] = gs_build_slice (graph, x, 3, neighbours ? i : i * pairs, pairs, 1 + neighbours);
  for (int i = 0; i < 2; i++) {
    GsNode *sum = gs_build_binary (graph, i ? GS_BINARY_ADD : GS_BINARY_SUB,
        gs_build_binary (graph, GS_BINARY_MUL, halves[i], cosines),
        gs_build_binary (graph, GS_BINARY_MUL, halves[1 - i], sines));
    turned[i] = gs_lower_unsqueeze (graph, sum, neighbours ? 1 << 4 : 0);
  }

  GsNode *parts[] = { gs_build_reshape (graph, gs_build_concat (graph, turned, 2, 3 + neighbours),
                          GS_SHAPE (dims[0], dims[1], dims[2], 2 * pairs)),
    gs_lower_slice (graph, x, 3, 2 * pairs, dims[3], 1) };
  return join_heads (op, gs_build_concat (graph, parts, 2, 3));
}

const GsOnnxOperator gs_onnx_attention_operators[] = {
  { "Attention", attention, 3, 0 },
  { "RotaryEmbedding", rotary_embedding, 3, 0 },
  { GS_ONNX_RUNTIME "Attention", projected_attention, 2, 0 },
  { GS_ONNX_RUNTIME "MultiHeadAttention", multi_head_attention, 3, 0 },
  { 0 },
};
