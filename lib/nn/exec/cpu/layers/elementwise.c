/* Element-wise operators: as steps where they can be, so that they may be fused, and else flat. */
#include "nn/exec/cpu/layers/layers.h"
#include "nn/exec/cpu/onednn/gpu.h"
#include "nn/ir/levels.h"

#include <math.h>

/* Steps keep a constant for each channel, so tensors with a longer last axis are left flat. */
#define MAX_STEP_CHANNELS 8192
#define CYCLES_PER_TRANSCENDENTAL 12

static int
node_channels (const GsCpuProgram *program)
{
  const GsShape *shape = &program->node->shape;
  return shape->rank ? shape->dims[shape->rank - 1] : 1;
}

/* ---- Steps ---- */

/* With @widen, takes enough narrow pixels as one to fill whole vectors, if the rows allow that. */
static GsCpuLayer *
add_map (GsCpuProgram *program, GsCpuValue *x, gboolean widen)
{
  int channels = node_channels (program), lanes = program->kernels->lanes, repeat = 1;
  GsCpuLayer *layer = gs_cpu_add_slice (program, x, channels, 0, channels)->maker;
  while (widen && (channels * repeat % lanes != 0 || channels * repeat == lanes) &&
      layer->width % (2 * repeat) == 0 && x->size / channels % (2 * repeat) == 0)
    repeat *= 2;
  layer->kernels = program->kernels;
  gs_cpu_layer_set_pixels (program, layer, channels, repeat);
  return layer;
}

/* @constants has one number for each channel if @step is 1, or one for all if it is 0. */
static GsCpuValue *
add_constant_step (GsCpuProgram *program, GsCpuValue *x, GsCpuStepKind kind, const float *constants,
    int step, int sign)
{
  GsCpuLayer *layer = add_map (program, x, TRUE);
  float *own = gs_cpu_new (program, float, layer->channels);
  for (int i = 0; i < layer->channels; i++)
    own[i] = sign * constants[i * step];
  gs_cpu_layer_add_step (program, layer, (GsCpuLayerStep){ .step.kind = kind, .own = own }, NULL);
  return layer->output;
}

static GsCpuValue *
add_plain_step (GsCpuProgram *program, GsCpuValue *x, GsCpuStepKind kind, float low, float high)
{
  GsCpuLayer *layer = add_map (program, x, TRUE);
  GsCpuLayerStep step = { .step = { .kind = kind, .low = low, .high = high } };
  gs_cpu_layer_add_step (program, layer, step, NULL);
  return layer->output;
}

static GsCpuValue *
add_affine_steps (GsCpuProgram *program, GsCpuValue *x, GsActivation activation)
{
  if (activation.alpha != 1 || activation.beta == 0)
    x = add_constant_step (program, x, GS_CPU_STEP_MUL, &activation.alpha, 0, 1);
  if (activation.beta != 0)
    x = add_constant_step (program, x, GS_CPU_STEP_ADD, &activation.beta, 0, 1);
  return x;
}

gboolean
gs_cpu_is_step (GsUnary kind)
{
  return kind == GS_UNARY_NONE || kind == GS_UNARY_CLIP || kind == GS_UNARY_HARD_SWISH ||
      kind == GS_UNARY_LEAKY_RELU || kind == GS_UNARY_AFFINE || kind == GS_UNARY_HARD_SIGMOID;
}

/* These two return NULL for what cannot be a step. */
static GsCpuValue *
add_activation_steps (GsCpuProgram *program, GsCpuValue *x, GsActivation activation)
{
  switch (activation.kind) {
    case GS_UNARY_CLIP:
      if (activation.alpha == 0 && activation.beta == INFINITY)
        return add_plain_step (program, x, GS_CPU_STEP_RELU, 0, 0);
      return add_plain_step (program, x, GS_CPU_STEP_CLIP, activation.alpha, activation.beta);
    case GS_UNARY_HARD_SWISH:
      return add_plain_step (program, x, GS_CPU_STEP_HARD_SWISH, 0, 0);
    case GS_UNARY_LEAKY_RELU:
      return add_constant_step (program, x, GS_CPU_STEP_PRELU, &activation.alpha, 0, 1);
    case GS_UNARY_AFFINE:
      return add_affine_steps (program, x, activation);
    case GS_UNARY_HARD_SIGMOID:
      return add_plain_step (
          program, add_affine_steps (program, x, activation), GS_CPU_STEP_CLIP, 0, 1);
    default:
      return NULL;
  }
}

/* If @b has one pixel for each of several pictures, as a gate does, the rows in each; or else 0. */
static int
find_spread (const GsCpuProgram *program, const GsCpuValue *x, const GsNode *b)
{
  const GsShape *shape = &program->node->shape;
  gsize channels = node_channels (program);
  if (shape->rank < 3 || b->shape.rank != shape->rank || b->shape.dims[0] != shape->dims[0] ||
      gs_shape_span (&b->shape, 1, shape->rank - 1) != 1 ||
      (gsize) b->shape.dims[shape->rank - 1] != channels)
    return 0;
  gsize pixels = gs_shape_span (shape, 1, shape->rank - 1);
  gsize width = gs_cpu_pick_width (program, x, channels, channels);
  return pixels > 1 && pixels % width == 0 ? pixels / width : 0;
}

static GsCpuValue *
add_binary_step (GsCpuProgram *program, GsBinary binary, GsCpuValue *x, const GsNode *b)
{
  gsize count = gs_shape_count (&b->shape), channels = node_channels (program);
  gboolean per_channel = count == 1
      ? channels == 1
      : count == channels && count == (gsize) b->shape.dims[b->shape.rank - 1];
  gboolean small_constant = b->op == GS_OP_CONSTANT && (count == 1 || per_channel);
  GsCpuStepKind kind = binary == GS_BINARY_MUL ? GS_CPU_STEP_MUL
      : binary == GS_BINARY_PRELU              ? GS_CPU_STEP_PRELU
                                               : GS_CPU_STEP_ADD;
  if (kind == GS_CPU_STEP_ADD && binary != GS_BINARY_ADD &&
      !(binary == GS_BINARY_SUB && small_constant))
    return NULL;
  if (small_constant)
    return add_constant_step (
        program, x, kind, gs_node_floats (b), count > 1, binary == GS_BINARY_SUB ? -1 : 1);
  if (count == 1 && !per_channel)
    return NULL; /* a flat layer takes it without spreading it out */

  int spread = per_channel ? G_MAXINT : find_spread (program, x, b);
  GsCpuOperand operand = { .read = spread ? GS_CPU_READ_SPREAD : GS_CPU_READ_ROW,
    .spread = spread };
  operand.value =
      spread ? gs_cpu_value (program, b) : gs_cpu_add_broadcast (program, b, &program->node->shape);
  GsCpuLayer *layer = add_map (program, x, !spread);
  gs_cpu_layer_add_step (program, layer, (GsCpuLayerStep){ .step.kind = kind }, &operand);
  return layer->output;
}

/* ---- Flat layers ---- */

typedef struct {
  GsCpuLayer layer;
  GsActivation activation;
  GsBinary binary;
} Flat;

gsize
gs_cpu_pick_flat_row (const GsCpuProgram *program, const GsCpuValue *guide)
{
  const gsize channels = node_channels (program) <= MAX_STEP_CHANNELS ? node_channels (program) : 1;
  return gs_cpu_pick_width (program, guide, channels, channels) * channels;
}

/* Operands are of the result's size, or single numbers. */
static Flat *
add_flat (GsCpuProgram *program, const GsCpuLayerClass *klass, GsCpuValue *const *operands, int n)
{
  gsize size = gs_shape_count (&program->node->shape);
  const GsCpuValue *guide = &(GsCpuValue){ .size = size };
  for (int i = n - 1; i >= 0; i--)
    guide = operands[i]->size == size && operands[i]->maker ? operands[i] : guide;
  gsize row_size = gs_cpu_pick_flat_row (program, guide);

  Flat *self = gs_cpu_add_layer (program, Flat, klass, size, row_size);
  for (int i = 0; i < n; i++)
    gs_cpu_layer_read (program, &self->layer, operands[i],
        operands[i]->size == size ? GS_CPU_READ_ROW : GS_CPU_READ_SPREAD, row_size);
  return self;
}

static int
operand_step (const GsCpuLayer *layer, int operand)
{
  return layer->operands[operand].read == GS_CPU_READ_ROW;
}

static void
run_unary (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  layer->kernels->flat->unary (&((const Flat *) layer)->activation,
      gs_cpu_get_output (layer, band, y), gs_cpu_get_input (layer, band, 0, y),
      gs_cpu_row_size (layer->output, y));
}

static void
run_binary (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  layer->kernels->flat->binary (((const Flat *) layer)->binary, gs_cpu_get_output (layer, band, y),
      gs_cpu_get_input (layer, band, 0, y), operand_step (layer, 0),
      gs_cpu_get_input (layer, band, 1, y), operand_step (layer, 1),
      gs_cpu_row_size (layer->output, y));
}

static void
run_select (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const float *in[3];
  gsize steps[3], size = gs_cpu_row_size (layer->output, y);
  for (int i = 0; i < 3; i++) {
    in[i] = gs_cpu_get_input (layer, band, i, y);
    steps[i] = operand_step (layer, i);
  }
  float *out = gs_cpu_get_output (layer, band, y);
  for (gsize i = 0; i < size; i++) {
    int chosen = in[0][i * steps[0]] != 0 ? 1 : 2;
    out[i] = in[chosen][i * steps[chosen]];
  }
}

static GsCpuValue *
flat_operand (GsCpuProgram *program, const GsNode *node)
{
  return gs_shape_count (&node->shape) == 1
      ? gs_cpu_value (program, node)
      : gs_cpu_add_broadcast (program, node, &program->node->shape);
}

/* ---- Operators ---- */

GsCpuValue *
gs_cpu_add_activation (GsCpuProgram *program, GsCpuValue *x, GsActivation activation)
{
  static const GsCpuLayerClass klass = { .name = "unary", .run = run_unary };
  if (activation.kind == GS_UNARY_NONE)
    return x;
  GsCpuValue *result = gs_dnnl_gpu_add_activation (program, x, activation);
  if (!result && node_channels (program) <= MAX_STEP_CHANNELS)
    result = add_activation_steps (program, x, activation);
  if (result)
    return result;
  Flat *self = add_flat (program, &klass, &x, 1);
  self->activation = activation;
  self->layer.row_cycles *= CYCLES_PER_TRANSCENDENTAL / 2.0;
  return self->layer.output;
}

GsCpuValue *
gs_cpu_add_own_activation (GsCpuProgram *program, GsCpuValue *x)
{
  const GsParams *params = &program->node->params;
  const GsActivation f = params->activation;
  if (f.kind != GS_UNARY_CLIP || params->step == 0 || !gs_device_is_cpu (program->setup.device))
    return gs_cpu_add_activation (program, x, f);

  GsCpuLayer *layer = add_map (program, x, TRUE);
  GsCpuLayerStep step = { .step = { .kind = GS_CPU_STEP_QUANTISE,
                              .low = f.alpha,
                              .high = f.beta,
                              .unit = params->step,
                              .per_unit = 1 / params->step } };
  gs_cpu_layer_add_step (program, layer, step, NULL);
  return layer->output;
}

GsCpuValue *
gs_cpu_add_binary (GsCpuProgram *program, GsBinary kind, GsCpuValue *x, const GsNode *b)
{
  static const GsCpuLayerClass klass = { .name = "binary", .run = run_binary };
  gboolean full = x->size == gs_shape_count (&program->node->shape);
  GsCpuValue *result = gs_dnnl_gpu_add_binary (program, kind, x, b);
  if (!result && full && node_channels (program) <= MAX_STEP_CHANNELS)
    result = add_binary_step (program, kind, x, b);
  if (result)
    return result;
  Flat *self = add_flat (program, &klass, (GsCpuValue *[]){ x, flat_operand (program, b) }, 2);
  self->binary = kind;
  return self->layer.output;
}

/* Quantisers repeat a tensor's rounding after each slice or pool of it. */
static gboolean
rounds_again (const GsCpuProgram *program, const GsNode *node)
{
  GsLevels own, given;
  return node->params.step > 0 && gs_device_is_cpu (program->setup.device) &&
      gs_node_find_levels (node, &own) && gs_node_find_levels (node->inputs[0], &given) &&
      own.step == given.step && own.low <= given.low && own.high >= given.high &&
      node->params.activation.alpha <= 0 && node->params.activation.beta >= 0;
}

GsCpuValue *
gs_cpu_lower_unary (GsCpuProgram *program, const GsNode *node)
{
  GsCpuValue *x = gs_cpu_value (program, node->inputs[0]);
  return rounds_again (program, node) ? x : gs_cpu_add_own_activation (program, x);
}

GsCpuValue *
gs_cpu_lower_binary (GsCpuProgram *program, const GsNode *node)
{
  const GsNode *a = node->inputs[0], *b = node->inputs[1];
  GsBinary kind = node->params.binary;

  /* A step can be fused into the maker of its first operand: the larger, or else the later. */
  gsize a_count = gs_shape_count (&a->shape), b_count = gs_shape_count (&b->shape);
  gboolean swap = (kind == GS_BINARY_ADD || kind == GS_BINARY_MUL) &&
      (a_count != b_count
              ? b_count > a_count
              : b->n_uses == 1 && b->op != GS_OP_CONSTANT && (a->n_uses > 1 || b->id > a->id));
  GsCpuValue *result =
      gs_cpu_add_binary (program, kind, flat_operand (program, swap ? b : a), swap ? a : b);
  return gs_cpu_add_own_activation (program, result);
}

GsCpuValue *
gs_cpu_lower_select (GsCpuProgram *program, const GsNode *node)
{
  static const GsCpuLayerClass klass = { .name = "select", .run = run_select };
  GsCpuValue *operands[3];
  for (int i = 0; i < 3; i++)
    operands[i] = flat_operand (program, node->inputs[i]);
  GsCpuLayer *layer = &add_flat (program, &klass, operands, 3)->layer;
  layer->row_cycles *= layer->kernels->lanes;
  return layer->output;
}
