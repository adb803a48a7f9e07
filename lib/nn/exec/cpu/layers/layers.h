/* Turns nodes into layers. Each function appends layers for program->node, and returns the value
 * that the last one makes. */
#pragma once

#include "nn/exec/cpu/program.h"

typedef GsCpuValue *GsCpuLowerFunc (GsCpuProgram *program, const GsNode *node);

/* These stop at the bias; gs_cpu_end_conv() does the rest. The last two return NULL where they do
 * not apply or pay. */
GsCpuLowerFunc gs_cpu_lower_conv, gs_cpu_lower_winograd, gs_cpu_lower_integer;
GsCpuValue *gs_cpu_end_conv (GsCpuProgram *program, const GsNode *node, GsCpuValue *sum);

/* About how many times as fast @node is in integers; 1 if its input rules them out. */
double gs_cpu_integer_gain (const GsCpuProgram *program, const GsNode *node);

/* Makes @node straight from an earlier quantised tensor, or returns NULL. */
GsCpuLowerFunc gs_cpu_lower_table;

GsCpuLowerFunc gs_cpu_lower_matmul, gs_cpu_lower_attention;
GsCpuLowerFunc gs_cpu_lower_pool, gs_cpu_lower_unpool, gs_cpu_lower_resize;
GsCpuLowerFunc gs_cpu_lower_unary, gs_cpu_lower_binary, gs_cpu_lower_select, gs_cpu_lower_concat;
GsCpuLowerFunc gs_cpu_lower_reduce, gs_cpu_lower_softmax, gs_cpu_lower_normalize,
    gs_cpu_lower_top_k;
GsCpuLowerFunc gs_cpu_lower_copy, gs_cpu_lower_pad, gs_cpu_lower_gather;

/* ---- Parts that several operators use. Unless they take a shape, @x has program->node's. ---- */

GsCpuValue *gs_cpu_add_activation (GsCpuProgram *program, GsCpuValue *x, GsActivation activation);

/* Whether such an activation can be applied while a result is in registers. */
gboolean gs_cpu_is_step (GsUnary kind);

/* program->node's own activation, with its step. */
GsCpuValue *gs_cpu_add_own_activation (GsCpuProgram *program, GsCpuValue *x);

/* x @kind @b, where @b has at most x's rank and is broadcast to it. */
GsCpuValue *gs_cpu_add_binary (
    GsCpuProgram *program, GsBinary kind, GsCpuValue *x, const GsNode *b);

/* Channels @first to @first + @channels - 1 of each of @x's pixels, which are @stride long. */
GsCpuValue *gs_cpu_add_slice (
    GsCpuProgram *program, GsCpuValue *x, int stride, int first, int channels);

/* @node's value, repeated to fill @shape. */
GsCpuValue *gs_cpu_add_broadcast (GsCpuProgram *program, const GsNode *node, const GsShape *shape);

/* The floats in a row, for a layer that treats each of @guide's alone. */
gsize gs_cpu_pick_flat_row (const GsCpuProgram *program, const GsCpuValue *guide);

/* How many of @x's outer items make a row, for a layer that works along an axis. */
gsize gs_cpu_pick_lines (const GsCpuProgram *program, const GsCpuValue *x, GsExtents extents);

/* The layer behind @value if it only applies steps to its operand 0; else NULL. */
GsCpuLayer *gs_cpu_get_plain_map (const GsCpuValue *value);

/* If @value only slices or joins pixels, into ones of @channels: a part for each of its maker's
 * operands. Else NULL. */
const GsCpuPart *gs_cpu_get_parts (const GsCpuValue *value, int channels);

/* Appends @step. Its operand, if it has one, is @value or else the constants in step.own. */
void gs_cpu_layer_add_step (
    GsCpuProgram *program, GsCpuLayer *layer, GsCpuLayerStep step, const GsCpuOperand *operand);

/* ---- Weights for the dense kernel ---- */

/* Element (k, channel) is data[k * depth_stride + channel * channel_stride]. */
typedef struct {
  const float *data;
  gsize depth, channels, depth_stride, channel_stride;
} GsCpuMatrix;

gsize gs_cpu_packed_size (const GsCpuKernels *kernels, gsize depth, gsize channels);
void gs_cpu_pack (const GsCpuKernels *kernels, float *to, const GsCpuMatrix *from);

/* About the cycles that the dense kernel takes for one pixel. */
double gs_cpu_dense_cycles (const GsCpuKernels *kernels, gsize depth, gsize channels);

/* Whether a dense layer has so many weights that it should read them once for a block of rows. */
gboolean gs_cpu_wants_blocks (const GsCpuProgram *program, const GsCpuLayer *layer);

/* The rows in such a block, for pictures of @height. It changes no result. */
int gs_cpu_pick_block (const GsCpuProgram *program, const GsCpuLayer *layer, int height);

/* Makes the block at row @y. Its window, if it has one, is @source's rows for each of its own. */
void gs_cpu_run_block (const GsCpuLayer *layer, const GsCpuBand *band, int y, GsCpuSource source,
    const float *weights, const float *bias);

/* Each of @width pixels of @channels at @row, as its own window. */
static inline GsCpuSource
gs_cpu_pointwise_source (const float *const *row, int width, int channels)
{
  return (GsCpuSource){ row, 1, width, channels, channels, 1, 0, 1, 1, NULL, NULL };
}
