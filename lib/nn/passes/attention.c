/* Attention as one operator, and spelt out again. */
#include "nn/passes/rules.h"

#include <math.h>
#include <string.h>

/* Between the first product and the softmax; it bounds the search. */
#define MAX_SCORE_NODES 10

/* A fill this low hides its key. Added to any score, the second leaves only itself. */
#define HIDING_FILL (-1e9F)
#define SWALLOWING_FILL (-1e15F)

/* Of queries in fp16, and of sums in fp32, which count twice. */
#define MAX_HELD_CHANNELS 640

static const int swap_last_two[] = { 0, 2, 1 };

/* A tensor as scale * product + bias. A shift of every score changes no softmax, and is dropped. */
typedef struct {
  const GsNode *product;
  double scale;
  GsNode *bias; /* NULL, or as GS_ATTENTION_BIAS */
} Scores;

/* Whether @node is the matrices of @shape, under any leading axes. */
static gboolean
holds_matrices (const GsNode *node, const GsShape *shape)
{
  const int rank = node->shape.rank;

  return rank >= 2 && gs_shape_count (&node->shape) == gs_shape_count (shape) &&
      node->shape.dims[rank - 2] == shape->dims[1] && node->shape.dims[rank - 1] == shape->dims[2];
}

/* A mask's numbers are far outside fp16's range. */
static GsNode *
keep_wide (GsNode *node)
{
  if (node)
    node->precise = TRUE;
  return node;
}

/* Adds @term, which broadcasts to @node, to the bias. A selection's fill replaces the bias. */
static void
add_bias (GsGraph *graph, Scores *scores, const GsNode *node, GsNode *term)
{
  const int rank = node->shape.rank;
  GsShape spread = node->shape;

  if (!term)
    return;
  if (gs_shape_span (&term->shape, 0, rank - 2) == 1)
    spread = term->shape;
  spread.dims[rank - 2] = term->shape.dims[rank - 2];
  spread.dims[rank - 1] = node->shape.dims[rank - 1];
  term = gs_build_reshape (graph, gs_build_expand (graph, term, spread),
      GS_SHAPE ((int) gs_shape_span (&spread, 0, rank - 2), spread.dims[rank - 2],
          spread.dims[rank - 1]));
  if (scores->bias)
    term = keep_wide (node->op == GS_OP_SELECT
            ? gs_build_select (graph, term, term, scores->bias)
            : gs_build_binary (graph, GS_BINARY_ADD, scores->bias, term));
  scores->bias = term;
}

static gboolean
apply_activation (GsGraph *graph, Scores *scores, const GsActivation *f)
{
  if (f->kind != GS_UNARY_AFFINE)
    return f->kind == GS_UNARY_NONE;
  scores->scale *= f->alpha;
  if (scores->bias)
    scores->bias = keep_wide (gs_build_unary (graph, GS_UNARY_AFFINE, scores->bias, f->alpha, 0));
  return fabsf (f->beta) < 1e3F;
}

/* What @node adds to its operand @index, if that is all it does before its activation; or NULL. */
static GsNode *
find_term (GsGraph *graph, const GsNode *node, guint index)
{
  float fill;

  if (node->op == GS_OP_BINARY && node->params.binary == GS_BINARY_ADD)
    return node->inputs[1 - index];
  if (node->op != GS_OP_SELECT || index == 0 ||
      !gs_node_is_uniform (node->inputs[3 - index], &fill) || !(fill <= HIDING_FILL))
    return NULL;
  fill = MIN (fill, SWALLOWING_FILL);
  return keep_wide (
      gs_build_select (graph, node->inputs[0], gs_build_scalar (graph, index == 1 ? 0 : fill),
          gs_build_scalar (graph, index == 1 ? fill : 0)));
}

static gboolean
match_scores (GsGraph *graph, const GsNode *node, const GsShape *shape, int depth, Scores *scores)
{
  if (!gs_node_is_private (node) || !holds_matrices (node, shape) || depth == 0)
    return FALSE;
  if (node->op == GS_OP_MATMUL) {
    *scores = (Scores){ node, 1, NULL };
    return TRUE;
  }
  if (node->op != GS_OP_RESHAPE && !gs_op_traits (node->op)->elementwise)
    return FALSE;
  for (guint i = 0; i < node->n_inputs; i++) {
    if (!match_scores (graph, node->inputs[i], shape, depth - 1, scores))
      continue;

    GsNode *term = find_term (graph, node, i);

    add_bias (graph, scores, node, term);
    if (term || node->n_inputs == 1)
      return apply_activation (graph, scores, &node->params.activation);
  }
  return FALSE;
}

static gboolean
is_zero (const GsNode *node)
{
  float value;
  return gs_node_is_uniform (node, &value) && value == 0;
}

/* The x for which @node is isnan (x) ? 0 : x, as PyTorch writes after a mask of booleans; or NULL.
 */
static const GsNode *
behind_nan_guard (const GsNode *node)
{
  if (node->op != GS_OP_SELECT || !gs_node_is_private (node) || !is_zero (node->inputs[1]))
    return NULL;

  const GsNode *x = node->inputs[2], *is_nan = node->inputs[0];

  if (!gs_node_is_binary (is_nan, GS_BINARY_EQUAL) || !is_zero (is_nan->inputs[1]))
    return NULL;

  const GsNode *same = is_nan->inputs[0];

  return gs_node_is_binary (same, GS_BINARY_EQUAL) && same->inputs[0] == x && same->inputs[1] == x
      ? x
      : NULL;
}

static const GsNode *
behind_reshape (const GsNode *node)
{
  return node->op == GS_OP_RESHAPE && gs_node_is_private (node) ? node->inputs[0] : node;
}

/* Whether @weights is a softmax of scores. */
static gboolean
match_weights (GsGraph *graph, const GsNode *weights, Scores *scores, gboolean *guarded)
{
  const GsNode *inner = behind_reshape (weights), *unguarded = behind_nan_guard (inner);
  const GsNode *softmax = unguarded ? behind_reshape (unguarded) : inner;

  *guarded = unguarded != NULL;
  return softmax->op == GS_OP_SOFTMAX && softmax->n_uses <= (unguarded ? 3U : 1U) &&
      softmax->params.axis == softmax->shape.rank - 1 &&
      match_scores (graph, softmax->inputs[0], &weights->shape, MAX_SCORE_NODES, scores);
}

/* @x without the factor that it was given before it was split into heads. */
static GsNode *
take_factor (GsGraph *graph, GsNode *x, int depth, double *scale)
{
  const GsActivation *f = &x->params.activation;

  if (gs_node_is_unary (x, GS_UNARY_AFFINE) && f->beta == 0 && !gs_node_needs_fp32 (x)) {
    *scale *= f->alpha;
    return x->inputs[0];
  }
  if (depth == 0 || (x->op != GS_OP_RESHAPE && x->op != GS_OP_COPY))
    return x;

  GsNode *operand = take_factor (graph, x->inputs[0], depth - 1, scale);

  return operand == x->inputs[0] ? x : gs_build_on (graph, x, operand);
}

/* @x as @batches matrices, whose rows were its columns if it is @turned. */
static GsNode *
as_rows (GsGraph *graph, GsNode *x, int batches, gboolean turned)
{
  return gs_build_expand (
      graph, turned ? gs_build_transpose (graph, x, swap_last_two) : x, GS_SHAPE (batches, 1, 1));
}

static GsNode *
build_fused (GsGraph *graph, const GsNode *weights, GsNode *values, gboolean turned)
{
  const int batches = weights->shape.dims[0];
  Scores scores;
  gboolean guarded;

  if (values->shape.dims[0] > batches || !match_weights (graph, weights, &scores, &guarded))
    return NULL;

  const GsNode *product = scores.product;

  if (MAX (product->inputs[0]->shape.dims[2], values->shape.dims[turned ? 1 : 2]) >
      GS_MAX_HEAD_CHANNELS)
    return NULL;

  GsNode *queries = take_factor (graph, product->inputs[0], MAX_SCORE_NODES, &scores.scale);
  GsNode *keys = take_factor (graph, product->inputs[1], MAX_SCORE_NODES, &scores.scale);

  return gs_build_attention (graph, as_rows (graph, queries, batches, FALSE),
      as_rows (graph, keys, batches, !product->params.transpose_b),
      as_rows (graph, values, batches, turned), scores.bias, (float) scores.scale, guarded);
}

/* Networks that keep channels first multiply the values by the transposed weights. */
GsNode *
gs_rule_fuse_attention (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (node->op != GS_OP_MATMUL)
    return NULL;

  GsNode *result = build_fused (graph, node->inputs[0], node->inputs[1], node->params.transpose_b);

  if (result || !node->params.transpose_b)
    return result;
  result = build_fused (graph, node->inputs[1], node->inputs[0], TRUE);
  return result ? gs_build_transpose (graph, result, swap_last_two) : NULL;
}

GsNode *
gs_rule_spell_attention (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (node->op != GS_OP_ATTENTION)
    return NULL;

  GsNode *bias = node->inputs[GS_ATTENTION_BIAS];
  GsNode *factors[] = { gs_build_unary (graph, GS_UNARY_AFFINE, node->inputs[GS_ATTENTION_QUERIES],
                            node->params.attention.scale, 0),
    node->inputs[GS_ATTENTION_KEYS] };
  GsNode *x =
      gs_build_node (graph, GS_OP_MATMUL, &(GsParams){ .transpose_b = TRUE }, factors, 2, NULL);

  if (bias && (x = gs_build_binary (graph, GS_BINARY_ADD, x, bias)))
    x->precise = bias->precise;
  x = gs_build_softmax (graph, x, 2, 1);
  if (node->params.attention.zeroes_nan) {
    x = gs_build_select (
        graph, gs_build_binary (graph, GS_BINARY_EQUAL, x, x), x, gs_build_scalar (graph, 0));
  }
  return gs_build_matmul (graph, x, node->inputs[GS_ATTENTION_VALUES]);
}

GsNode *
gs_rule_halve_wide_attention (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (node->op != GS_OP_ATTENTION)
    return NULL;

  const int depth = node->inputs[GS_ATTENTION_QUERIES]->shape.dims[2], width = node->shape.dims[2];
  const int first = (width + 31) / 32 * 16;
  GsNode *inputs[GS_ATTENTION_N_OPERANDS], *halves[2];

  if (depth + 2 * width <= MAX_HELD_CHANNELS || first >= width)
    return NULL;
  memcpy (inputs, node->inputs, sizeof inputs);
  for (int i = 0; i < 2; i++) {
    inputs[GS_ATTENTION_VALUES] = gs_build_slice (
        graph, node->inputs[GS_ATTENTION_VALUES], 2, i * first, i ? width - first : first, 1);
    if ((halves[i] = gs_build_like (graph, node, inputs)))
      halves[i]->precise = node->precise;
  }
  return gs_build_concat (graph, halves, 2, 2);
}
