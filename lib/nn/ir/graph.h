/* The one intermediate form of a network: a list of nodes in running order, each making one tensor
 * of static shape. Tensors are row-major, and pictures are NHWC.
 *
 * Numbers. Every tensor holds real numbers, whatever its type: integers and booleans (0 and 1) are
 * whole numbers, exact up to 2^24. So an executor needs only floating-point operators. It may hold
 * a tensor in fp16 or bf16 unless gs_node_needs_fp32() forbids that.
 *
 * A finished graph is read-only, and any threads may share it. It has no unused node but inputs,
 * and no empty tensor. Any operand may be a constant, and those called constant below always are.
 * Each output is a different node, and is neither an input nor a constant. */
#pragma once

#include "nn/ir/shape.h"

typedef enum {
  GS_OP_INPUT,
  GS_OP_CONSTANT,

  /* Operands: see GsConvOperand. Uses window, groups, activation and residual_first.
   *   sum[n,y,x,o] = bias[o] + SUM weights[o,ky,kx,i] * in[n, Y, X, g * I/groups + i]
   * where Y = y * stride + ky * dilation - pad_begin, X likewise, g = o / (O/groups), and taps
   * outside the input are zero. The result is activation (sum + residual) if residual_first, and
   * else activation (sum) + residual. */
  GS_OP_CONV,

  /* Transposed convolution, with CONV's operands, weight layout and ending. Each in[n,y,x,..] adds
   * its product with weights[o,ky,kx,i] to sum[n,Y,X,o], for the same Y and X, if that is inside.
   * The size is (in - 1) * stride + (kernel - 1) * dilation + 1 - pad_begin - pad_end. Only here
   * may pad_end be negative. */
  GS_OP_DECONV,

  /* (NHWC). Uses window and pool. Taps outside the input do not count; at least one is inside. */
  GS_OP_POOL,

  /* (values, positions), NHWC of one shape. Uses window.kernel, which equals its stride; there is
   * no padding. out[n,Y,X,c] is values[n,Y/KH,X/KW,c] where positions there is
   * (Y % KH) * KW + X % KW, and otherwise 0. */
  GS_OP_UNPOOL,

  /* Operands: see GsResizeOperand. Uses resize.
   *   out[n,y,x,c] = SUM row_weights[y,j] * column_weights[x,i] * in[n, rows[y,j], columns[x,i], c]
   * Every index is inside the input. */
  GS_OP_RESIZE,

  /* (x): activation (x). */
  GS_OP_UNARY,

  /* (a, b): activation (a binary b). Both have the result's rank, and each of their dims is the
   * result's or 1. */
  GS_OP_BINARY,

  /* (condition, a, b): condition != 0 ? a : b, broadcast as in BINARY. */
  GS_OP_SELECT,

  /* (x). These three see x as [outer, n, inner], where n spans n_axes axes from axis (see
   * gs_node_get_extents), and work along n. REDUCE leaves those dims as 1. */
  GS_OP_REDUCE,
  GS_OP_SOFTMAX,

  /* (x, scale, bias): (x - mean) / sqrt (variance + epsilon) * scale + bias, with the population
   * variance. Scale and bias are constants of rank 1 that run along x's last axis. */
  GS_OP_NORMALIZE,

  /* (a [B,M,K], b [B,K,N], or [B,N,K] if transpose_b) gives [B,M,N]. Either B may be 1. A product
   * with one constant matrix is a CONV instead. */
  GS_OP_MATMUL,

  /* Operands: see GsAttentionOperand. Uses attention, and works along axis 2.
   *   softmax (attention.scale * queries keys' + bias) values
   * gives [B,M,E], with the softmax along N. A row whose softmax is NaN, as it is where the bias
   * hides every key, gives zeros if attention.zeroes_nan. */
  GS_OP_ATTENTION,

  /* (x): transposes, slices and repeats. Uses walk; see also gs_node_get_view(). */
  GS_OP_COPY,

  /* (x): the same elements in the same row-major order. */
  GS_OP_RESHAPE,

  /* (two or more), joined along axis. */
  GS_OP_CONCAT,

  /* (x): out[i] = x[i - pad.before] where that is inside, and else pad.value. */
  GS_OP_PAD,

  /* (x, indices [m]): x as [outer, n, inner] about axis gives [outer, m, inner], of x's rank. Each
   * index is clamped to 0 .. n - 1. Indices [lists, m] cut outer into that many equal parts, each
   * with a list of its own. */
  GS_OP_GATHER,

  /* (x): for each line along the last axis, the positions of its top_k.k greatest elements, the
   * greatest first; or of its least, if top_k.smallest. Equal elements keep their order. A NaN is
   * greater than any number. */
  GS_OP_TOP_K,

  GS_N_OPS
} GsOp;

typedef enum {
  GS_CONV_INPUT,    /* [N, H, W, I] */
  GS_CONV_WEIGHTS,  /* constant [O, KH, KW, I/groups] */
  GS_CONV_BIAS,     /* constant [O] */
  GS_CONV_RESIDUAL, /* NULL, or of the result's shape */
  GS_CONV_SLOPES,   /* NULL, or constant [O]: replaces the alpha of a GS_UNARY_LEAKY_RELU */
  GS_CONV_N_OPERANDS
} GsConvOperand;

typedef enum {
  GS_RESIZE_INPUT,          /* [N, H, W, C] */
  GS_RESIZE_ROWS,           /* constant [OH, vertical taps] */
  GS_RESIZE_ROW_WEIGHTS,    /* the same shape */
  GS_RESIZE_COLUMNS,        /* constant [OW, horizontal taps] */
  GS_RESIZE_COLUMN_WEIGHTS, /* the same shape */
  GS_RESIZE_N_OPERANDS
} GsResizeOperand;

typedef enum {
  GS_ATTENTION_QUERIES, /* [B, M, D] */
  GS_ATTENTION_KEYS,    /* [B, N, D] */
  GS_ATTENTION_VALUES,  /* [B, N, E] */
  GS_ATTENTION_BIAS,    /* NULL, or [B, M, N], where B and M may be 1 */
  GS_ATTENTION_N_OPERANDS
} GsAttentionOperand;

typedef enum {
  GS_UNARY_NONE,         /* x */
  GS_UNARY_CLIP,         /* min (max (x, alpha), beta); either may be infinite, as for ReLU */
  GS_UNARY_LEAKY_RELU,   /* x < 0 ? alpha * x : x */
  GS_UNARY_AFFINE,       /* alpha * x + beta */
  GS_UNARY_HARD_SIGMOID, /* min (max (alpha * x + beta, 0), 1) */
  GS_UNARY_HARD_SWISH,   /* x * min (max (x / 6 + 0.5, 0), 1) */
  GS_UNARY_SIGMOID,      /* 1 / (1 + exp (-x)) */
  GS_UNARY_SILU,         /* x / (1 + exp (-x)) */
  GS_UNARY_TANH,
  GS_UNARY_GELU,     /* x / 2 * (1 + erf (x / sqrt (2))) */
  GS_UNARY_ELU,      /* x < 0 ? alpha * (exp (x) - 1) : x */
  GS_UNARY_SOFTPLUS, /* log (1 + exp (x)), without overflow */
  GS_UNARY_ABS,
  GS_UNARY_SQRT,
  GS_UNARY_EXP,
  GS_UNARY_LOG,
  GS_UNARY_ERF,
  GS_UNARY_SIN,
  GS_UNARY_COS,
  GS_UNARY_FLOOR,
  GS_UNARY_TRUNC,
  GS_UNARY_ROUND, /* halves go to even */
  GS_N_UNARIES
} GsUnary;

typedef struct {
  GsUnary kind;
  float alpha, beta;
} GsActivation;

typedef enum {
  GS_BINARY_ADD,
  GS_BINARY_SUB,
  GS_BINARY_MUL,
  GS_BINARY_DIV,
  GS_BINARY_MIN,
  GS_BINARY_MAX,
  GS_BINARY_POW,   /* C's pow(): a negative base works with a whole exponent */
  GS_BINARY_FMOD,  /* C's fmod() */
  GS_BINARY_PRELU, /* a < 0 ? a * b : a */
  GS_BINARY_EQUAL, /* these three give 0 or 1 */
  GS_BINARY_LESS,
  GS_BINARY_LESS_EQUAL,
  GS_N_BINARIES
} GsBinary;

typedef enum {
  GS_POOL_MAX,
  GS_POOL_AVERAGE,
  GS_POOL_ARGMAX, /* ky * KW + kx of the first greatest tap, in row-major order */
  GS_N_POOLS
} GsPool;

typedef enum {
  GS_REDUCE_SUM,
  GS_REDUCE_MEAN,
  GS_REDUCE_MAX,
  GS_REDUCE_MIN,
  GS_REDUCE_PRODUCT,
  GS_REDUCE_ARGMAX, /* the index of the first greatest */
  GS_N_REDUCES
} GsReduce;

/* ---- Traits. Code asks these, and never relies on the order of an enum. ---- */

typedef struct {
  const char *name;     /* a lower-case identifier */
  gboolean leaf;        /* it has no operands, and computes nothing */
  gboolean convolves;   /* its operands are those of GsConvOperand */
  gboolean elementwise; /* it works place by place, and its operands broadcast */
  gboolean moves;       /* it only moves elements */
  gboolean has_axis;    /* it works along params.axis */
  gboolean any_order;   /* its axes may be permuted, if its parameters are too */
} GsOpTraits;

typedef struct {
  const char *name;
  gboolean fusable;    /* it may be another operator's activation */
  gboolean keeps_type; /* whole numbers stay whole */
  gboolean rounds;
} GsUnaryTraits;

typedef struct {
  const char *name;
  gboolean compares;
  gboolean linear; /* in its first operand: it scales or shifts that by the second */
} GsBinaryTraits;

const GsOpTraits *gs_op_traits (GsOp op);
const GsUnaryTraits *gs_unary_traits (GsUnary unary);
const GsBinaryTraits *gs_binary_traits (GsBinary binary);

/* ---- Nodes ---- */

/* Each pair is vertical, then horizontal. A dilation of 1 is dense. Except for DECONV the result's
 * size is (in + pad_begin + pad_end - (kernel - 1) * dilation - 1) / stride + 1. */
typedef struct {
  int kernel[2], stride[2], dilation[2], pad_begin[2], pad_end[2];
} GsWindow;

/* A summary of the tap tables, which alone define the result. If bilinear, output position p
 * interpolates the input at p * scale + offset, clamped to it, with at most two taps an axis. */
typedef struct {
  gboolean bilinear;
  float scale[2], offset[2]; /* vertical, horizontal */
} GsResize;

/* Index i on the result's axis a is index start[a] + i * step[a] on the operand's axis axes[a].
 * axes is a permutation. A step may be negative, or 0 to repeat. */
typedef struct {
  int axes[GS_MAX_RANK], start[GS_MAX_RANK], step[GS_MAX_RANK];
} GsWalk;

/* What an operator does not use is zero. */
typedef struct {
  GsActivation activation;
  /* If positive, a quantised model rounds what the activation, a clip, gives to the nearest
   * multiple of this. The CPU and the reference do so; a GPU leaves it unrounded. See levels.h. */
  float step;
  GsWindow window;
  int groups;
  gboolean residual_first;
  GsPool pool;
  GsResize resize;
  GsBinary binary;
  GsReduce reduce;
  int axis, n_axes;
  float epsilon;
  gboolean transpose_b;
  GsType type; /* the result of a UNARY with no activation, which only changes the type */
  GsWalk walk;
  struct {
    int before[GS_MAX_RANK]; /* never negative, and neither is what follows x */
    float value;
  } pad;
  struct {
    int k;
    gboolean smallest;
  } top_k;
  struct {
    float scale;
    gboolean zeroes_nan;
  } attention;
} GsParams;

typedef struct GsNode GsNode;

struct GsNode {
  GsOp op;
  guint id;         /* its index in the graph's nodes, for side tables */
  const char *name; /* of the model's layer, for messages; never NULL, not unique, printable */
  GsShape shape;
  GsType type;      /* GS_TYPE_F32 for every real tensor, or else an integer type or bool */
  gboolean precise; /* 16 bits would overflow or spoil this tensor, or its weights */
  gboolean
      keep; /* a hint from the last rewrite: store it, rather than compute it where it is read */
  guint n_uses; /* in a finished graph: as an operand (each time) and as an output */
  guint n_inputs;
  GsNode **inputs;
  GsParams params;
  GBytes *data; /* a constant's elements as floats */
  GBytes *wide; /* an integer constant's elements as doubles too, where floats would round them */
};

/* A tensor that the graph's user writes or reads. */
typedef struct {
  const char *name;
  GsType type;           /* as the model has it */
  GsShape shape;         /* as the model has it */
  GsNode *node;          /* the same tensor, perhaps transposed */
  int axes[GS_MAX_RANK]; /* the port's axis a is the node's axis axes[a] */
  float low, high;       /* the range of an input's values; both 0 where it is unknown */
} GsPort;

/* An output that is an input of the next run. Their nodes have the same shape, axes and precision.
 */
typedef struct {
  guint input, output;
} GsState;

/* Read-only except while it is built or edited. */
typedef struct GsGraph GsGraph;

struct GsGraph {
  GPtrArray *nodes; /* of GsNode, operands first */
  GArray *inputs;   /* of GsPort */
  GArray *outputs;  /* of GsPort */
  GArray *states;   /* of GsState */
  char *key;        /* equal only between graphs with equal nodes and weights; or NULL */
  gboolean optimised;
  /* At least 1. Every tensor that depends on an input is this many equal runs of whole lines along
   * its last axis, and each run is computed from just the same run of such operands. */
  guint batch;

  /* While building; see builder.h. */
  GError *error;
  const char *layer;
  gboolean (*fold) (GsNode *node);
  guint64 constant_bytes;
  gint64 fold_budget; /* elements that may still be computed at build time */
  GStringChunk *names;
};

GsGraph *gs_graph_ref (GsGraph *graph);
void gs_graph_unref (GsGraph *graph);

/* A finished copy without a key, which shares the constants' data. The copy may be edited, and then
 * finished again. */
GsGraph *gs_graph_copy (const GsGraph *graph);

static inline GsNode *
gs_graph_node (const GsGraph *graph, guint id)
{
  return g_ptr_array_index (graph->nodes, id);
}

static inline GsPort *
gs_graph_input (const GsGraph *graph, guint index)
{
  return &g_array_index (graph->inputs, GsPort, index);
}

static inline GsPort *
gs_graph_output (const GsGraph *graph, guint index)
{
  return &g_array_index (graph->outputs, GsPort, index);
}

static inline const float *
gs_node_floats (const GsNode *constant)
{
  return g_bytes_get_data (constant->data, NULL);
}

static inline gboolean
gs_node_is_conv (const GsNode *node)
{
  return gs_op_traits (node->op)->convolves;
}

/* Whether each pixel reads just itself; and whether @node is such a CONV, of one group. */
gboolean gs_window_is_pointwise (const GsWindow *window);
gboolean gs_node_is_pointwise_conv (const GsNode *node);

/* Whether @node must be held in fp32 and computed from unrounded weights. */
static inline gboolean
gs_node_needs_fp32 (const GsNode *node)
{
  return node->precise || !gs_type_traits (node->type)->fits_half;
}

/* A CONCAT's result, or the first operand of another operator that has an axis, about that axis. */
typedef struct {
  gsize outer, n, inner;
} GsExtents;

GsExtents gs_node_get_extents (const GsNode *node);

/* For a COPY whose operand has @input_strides: sets the stride in the operand of each of the
 * result's axes, and returns the offset of the first element. */
gssize gs_node_get_view (const GsNode *node, const gssize *input_strides, gssize *strides);

/* Multiply-adds of convolutions, matrix products and attention. */
guint64 gs_node_count_macs (const GsNode *node);
guint64 gs_graph_count_macs (const GsGraph *graph);

/* Roughly how many elements plain code would visit to compute @node. */
double gs_node_estimate_work (const GsNode *node);

/* Lower-case identifiers: "conv", "hard_swish", "add", "mean". */
const char *gs_op_name (GsOp op);
const char *gs_unary_name (GsUnary unary);
const char *gs_binary_name (GsBinary binary);
const char *gs_pool_name (GsPool pool);
const char *gs_reduce_name (GsReduce reduce);

/* One line without a newline, such as "conv 3x3/2 clip -> 1x128x128x16". */
char *gs_node_describe (const GsNode *node);

/* A line for each node and port. */
char *gs_graph_print (const GsGraph *graph);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsGraph, gs_graph_unref)
