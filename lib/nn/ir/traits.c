/* What each operator is called, and what kind it is. */
#include "nn/ir/graph.h"

static const GsOpTraits ops[GS_N_OPS] = {
  [GS_OP_INPUT] = { .name = "input", .leaf = TRUE },
  [GS_OP_CONSTANT] = { .name = "constant", .leaf = TRUE },
  [GS_OP_CONV] = { .name = "conv", .convolves = TRUE },
  [GS_OP_DECONV] = { .name = "deconv", .convolves = TRUE },
  [GS_OP_POOL] = { .name = "pool" },
  [GS_OP_UNPOOL] = { .name = "unpool" },
  [GS_OP_RESIZE] = { .name = "resize" },
  [GS_OP_UNARY] = { .name = "unary", .elementwise = TRUE, .any_order = TRUE },
  [GS_OP_BINARY] = { .name = "binary", .elementwise = TRUE, .any_order = TRUE },
  [GS_OP_SELECT] = { .name = "select", .elementwise = TRUE, .any_order = TRUE },
  [GS_OP_REDUCE] = { .name = "reduce", .has_axis = TRUE, .any_order = TRUE },
  [GS_OP_SOFTMAX] = { .name = "softmax", .has_axis = TRUE, .any_order = TRUE },
  [GS_OP_NORMALIZE] = { .name = "normalize", .has_axis = TRUE, .any_order = TRUE },
  [GS_OP_MATMUL] = { .name = "matmul" },
  [GS_OP_ATTENTION] = { .name = "attention" },
  [GS_OP_COPY] = { .name = "copy", .moves = TRUE, .any_order = TRUE },
  [GS_OP_RESHAPE] = { .name = "reshape", .moves = TRUE },
  [GS_OP_CONCAT] = { .name = "concat", .moves = TRUE, .has_axis = TRUE, .any_order = TRUE },
  [GS_OP_PAD] = { .name = "pad", .moves = TRUE, .any_order = TRUE },
  [GS_OP_GATHER] = { .name = "gather", .moves = TRUE, .has_axis = TRUE, .any_order = TRUE },
  [GS_OP_TOP_K] = { .name = "top_k", .has_axis = TRUE },
};

static const GsUnaryTraits unaries[GS_N_UNARIES] = {
  [GS_UNARY_NONE] = { .name = "none" },
  [GS_UNARY_CLIP] = { .name = "clip", .fusable = TRUE, .keeps_type = TRUE },
  [GS_UNARY_LEAKY_RELU] = { .name = "leaky_relu", .fusable = TRUE },
  [GS_UNARY_AFFINE] = { .name = "affine", .fusable = TRUE },
  [GS_UNARY_HARD_SIGMOID] = { .name = "hard_sigmoid", .fusable = TRUE },
  [GS_UNARY_HARD_SWISH] = { .name = "hard_swish", .fusable = TRUE },
  [GS_UNARY_SIGMOID] = { .name = "sigmoid", .fusable = TRUE },
  [GS_UNARY_SILU] = { .name = "silu", .fusable = TRUE },
  [GS_UNARY_TANH] = { .name = "tanh", .fusable = TRUE },
  [GS_UNARY_GELU] = { .name = "gelu", .fusable = TRUE },
  [GS_UNARY_ELU] = { .name = "elu", .fusable = TRUE },
  [GS_UNARY_SOFTPLUS] = { .name = "softplus", .fusable = TRUE },
  [GS_UNARY_ABS] = { .name = "abs", .keeps_type = TRUE },
  [GS_UNARY_SQRT] = { .name = "sqrt" },
  [GS_UNARY_EXP] = { .name = "exp" },
  [GS_UNARY_LOG] = { .name = "log" },
  [GS_UNARY_ERF] = { .name = "erf" },
  [GS_UNARY_SIN] = { .name = "sin" },
  [GS_UNARY_COS] = { .name = "cos" },
  [GS_UNARY_FLOOR] = { .name = "floor", .keeps_type = TRUE, .rounds = TRUE },
  [GS_UNARY_TRUNC] = { .name = "trunc", .keeps_type = TRUE, .rounds = TRUE },
  [GS_UNARY_ROUND] = { .name = "round", .keeps_type = TRUE, .rounds = TRUE },
};

static const GsBinaryTraits binaries[GS_N_BINARIES] = {
  [GS_BINARY_ADD] = { .name = "add", .linear = TRUE },
  [GS_BINARY_SUB] = { .name = "sub", .linear = TRUE },
  [GS_BINARY_MUL] = { .name = "mul", .linear = TRUE },
  [GS_BINARY_DIV] = { .name = "div", .linear = TRUE },
  [GS_BINARY_MIN] = { .name = "min" },
  [GS_BINARY_MAX] = { .name = "max" },
  [GS_BINARY_POW] = { .name = "pow" },
  [GS_BINARY_FMOD] = { .name = "fmod" },
  [GS_BINARY_PRELU] = { .name = "prelu" },
  [GS_BINARY_EQUAL] = { .name = "equal", .compares = TRUE },
  [GS_BINARY_LESS] = { .name = "less", .compares = TRUE },
  [GS_BINARY_LESS_EQUAL] = { .name = "less_equal", .compares = TRUE },
};

const GsOpTraits *
gs_op_traits (GsOp op)
{
  return &ops[op];
}

const GsUnaryTraits *
gs_unary_traits (GsUnary unary)
{
  return &unaries[unary];
}

const GsBinaryTraits *
gs_binary_traits (GsBinary binary)
{
  return &binaries[binary];
}

const char *
gs_op_name (GsOp op)
{
  return ops[op].name;
}

const char *
gs_unary_name (GsUnary unary)
{
  return unaries[unary].name;
}

const char *
gs_binary_name (GsBinary binary)
{
  return binaries[binary].name;
}

const char *
gs_pool_name (GsPool pool)
{
  static const char *const names[GS_N_POOLS] = {
    [GS_POOL_MAX] = "max",
    [GS_POOL_AVERAGE] = "average",
    [GS_POOL_ARGMAX] = "argmax",
  };
  return names[pool];
}

const char *
gs_reduce_name (GsReduce reduce)
{
  static const char *const names[GS_N_REDUCES] = {
    [GS_REDUCE_SUM] = "sum",
    [GS_REDUCE_MEAN] = "mean",
    [GS_REDUCE_MAX] = "max",
    [GS_REDUCE_MIN] = "min",
    [GS_REDUCE_PRODUCT] = "product",
    [GS_REDUCE_ARGMAX] = "argmax",
  };
  return names[reduce];
}
