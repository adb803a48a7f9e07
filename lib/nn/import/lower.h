/* Operators that ONNX and TFLite both have, expressed in the IR. All follow builder.h's rules, but
 * unless it says otherwise the first tensor must not be NULL. */
#pragma once

#include "nn/import/import.h"

/* ---- Short lists of numbers: shapes, axes, pads ---- */

#define GS_LIST_LIMIT ((1 << 30) - 1) /* so that the sum of two values is an int */

typedef struct {
  int n;
  int v[2 * GS_MAX_RANK]; /* clamped to the limit */
  double real[2 * GS_MAX_RANK];
} GsList;

/* The elements of @node, which must be a constant. NULL gives an empty list, as does failure. */
GsList gs_list_from_node (GsImport *import, const GsNode *node, const char *what);

/* Whether @list has @n values; else fails the build. An empty list is filled with @fill. */
gboolean gs_list_complete (GsGraph *graph, GsList *list, int n, int fill, const char *what);

GsShape gs_list_to_shape (GsGraph *graph, const GsList *list);

/* Counts a negative @axis from the end. Fails the build, and gives 0, if it is out of range. */
int gs_wrap_axis (GsGraph *graph, int axis, int rank);

/* A bit for each of the wrapped @axes. */
guint gs_axes_mask (GsGraph *graph, const GsList *axes, int rank);

/* The first element of a constant; or @fallback for NULL and on failure. */
double gs_scalar_from_node (
    GsImport *import, const GsNode *node, double fallback, const char *what);

/* ---- Arithmetic ---- */

typedef enum {
  GS_MATH_RELU,
  GS_MATH_NEGATE,
  GS_MATH_CEIL,
  GS_MATH_SIGN,
  GS_MATH_RECIPROCAL,
  GS_MATH_RSQRT,
  GS_MATH_SQUARE,
  GS_MATH_TAN,
  GS_MATH_SINH,
  GS_MATH_COSH,
  GS_MATH_SOFTSIGN,
  GS_MATH_MISH,
  GS_MATH_GELU_TANH,
  GS_MATH_NOT,
  GS_MATH_IS_NAN,
  GS_MATH_GREATER,
  GS_MATH_GREATER_EQUAL,
  GS_MATH_NOT_EQUAL,
  GS_MATH_FLOOR_DIV,
  GS_MATH_FLOOR_MOD,
  GS_MATH_SQUARED_DIFFERENCE,
  GS_MATH_UNARY = 1 << 8,  /* with a GsUnary that has no parameters */
  GS_MATH_BINARY = 1 << 9, /* with a GsBinary; DIV truncates integers */
} GsMath;

#define GS_MATH_OF_UNARY(name) (GS_MATH_UNARY | GS_UNARY_##name)
#define GS_MATH_OF_BINARY(name) (GS_MATH_BINARY | GS_BINARY_##name)

/* @a may be NULL. */
GsNode *gs_lower_math (GsGraph *graph, GsMath kind, GsNode *a, GsNode *b);

/* @x @kind @value, where the scalar has the type of @x, which may be NULL. */
GsNode *gs_lower_with_scalar (GsGraph *graph, GsMath kind, GsNode *x, double value);

/* @x may be NULL. */
GsNode *gs_lower_cast (GsGraph *graph, GsNode *x, GsType type);

/* Over the axes in @mask. @x may be NULL. */
GsNode *gs_lower_reduce (GsGraph *graph, GsReduce kind, GsNode *x, guint mask, gboolean keep_axes);

GsNode *gs_lower_arg_extreme (
    GsGraph *graph, GsNode *x, int axis, gboolean least, gboolean last, gboolean keep_axis);

/* Returns the @count greatest or least along @axis, and sets @indices, which have @type. */
GsNode *gs_lower_top_k (GsGraph *graph, GsNode *x, int axis, const GsList *count, gboolean least,
    GsType type, GsNode **indices);

GsNode *gs_lower_log_softmax (GsGraph *graph, GsNode *x, int axis, int n_axes);
GsNode *gs_lower_cumulative_sum (
    GsGraph *graph, GsNode *x, int axis, gboolean exclusive, gboolean reverse);

/* The stored integers, of @type, nearest to @x; and the reverse. */
GsNode *gs_lower_quantise (
    GsGraph *graph, GsNode *x, GsNode *scale, GsNode *zero_point, GsType type);
GsNode *gs_lower_dequantise (GsGraph *graph, GsNode *x, GsNode *scale, GsNode *zero_point);

/* Quantising and dequantising as one clip with a step. */
GsNode *gs_lower_quantised_range (
    GsGraph *graph, GsNode *x, double scale, double zero_point, GsType type);

/* ---- Moving data ---- */

/* Both accept NULL. */
GsNode *gs_lower_to_nhwc (GsGraph *graph, GsNode *x);
GsNode *gs_lower_to_nchw (GsGraph *graph, GsNode *x);

GsNode *gs_lower_swap_last_axes (GsGraph *graph, GsNode *x);

/* start, start + step, and so on: @count of them. */
GsNode *gs_lower_sequence (GsGraph *graph, GsType type, double start, double step, double count);

/* From the scalars start, limit and step. */
GsNode *gs_lower_range (GsImport *import, GsNode *const *inputs);

/* A vector, or a scalar, shaped to broadcast along @axis of a tensor of @rank. Accepts NULL. */
GsNode *gs_lower_along (GsGraph *graph, GsNode *vector, int axis, int rank);

/* One size may be -1. */
GsNode *gs_lower_reshape (GsGraph *graph, GsNode *x, GsList sizes);

/* @mask names axes of @x, and of the result, respectively. Both accept NULL. */
GsNode *gs_lower_squeeze (GsGraph *graph, GsNode *x, guint mask);
GsNode *gs_lower_unsqueeze (GsGraph *graph, GsNode *x, guint mask);

/* The axes that are 1. */
guint gs_unit_axes (const GsShape *shape);

/* The sizes of @x's axes as an integer vector. */
GsNode *gs_lower_shape (GsGraph *graph, const GsNode *x, GsType type);

/* Python's x[start:end:step] on @axis. Accepts NULL. */
GsNode *gs_lower_slice (GsGraph *graph, GsNode *x, int axis, int start, int end, int step);

/* Fills @parts with consecutive slices, whose lengths are @sizes (one may be -1) or else equal. */
void gs_lower_split (
    GsImport *import, GsNode *x, int axis, const GsNode *sizes, GsNode **parts, guint n_parts);

GsNode *gs_lower_concat (GsImport *import, GsNode **parts, guint n_parts, int axis);
GsNode *gs_lower_tile (GsGraph *graph, GsNode *x, GsList repeats);

typedef enum {
  GS_PAD_CONSTANT,
  GS_PAD_REFLECT,
  GS_PAD_EDGE,
  GS_PAD_WRAP,
  GS_PAD_SYMMETRIC
} GsPadMode;

/* Negative amounts crop. */
GsNode *gs_lower_pad (
    GsGraph *graph, GsNode *x, const int *before, const int *after, GsPadMode mode, float value);

/* On NHWC. With @channels_first the block is the innermost part of the channel index. */
GsNode *gs_lower_depth_to_space (GsGraph *graph, GsNode *x, int block, gboolean channels_first);
GsNode *gs_lower_space_to_depth (GsGraph *graph, GsNode *x, int block, gboolean channels_first);

/* Negative indices count from the end, in all three. */
GsNode *gs_lower_gather (GsGraph *graph, GsNode *x, GsNode *indices, int axis);
GsNode *gs_lower_gather_elements (GsGraph *graph, GsNode *x, GsNode *indices, int axis);
GsNode *gs_lower_gather_nd (GsGraph *graph, GsNode *x, GsNode *indices, int batch_axes);

/* The NHWC @x at the pixel positions @rows and @columns, which are [N, any, any, 1]: bilinear
 * unless
 * @nearest, with zeros outside. All three may be NULL. */
GsNode *gs_lower_sample (
    GsGraph *graph, GsNode *x, GsNode *rows, GsNode *columns, gboolean nearest);

/* Indices outside 0 .. @depth - 1 match nothing. */
GsNode *gs_lower_one_hot (
    GsGraph *graph, GsNode *indices, int depth, int axis, GsNode *on, GsNode *off);

/* ---- Windows ---- */

/* Pads axis @i of @window so that @size gives ceil (size / stride). The odd one goes at the end,
 * unless @odd_first. */
void gs_window_pad_same (GsWindow *window, int i, int size, gboolean odd_first);

/* A transposed convolution whose padding may be negative on either side. */
GsNode *gs_lower_deconv (
    GsGraph *graph, GsNode *x, GsNode *weights, GsNode *bias, GsWindow window, int groups);

/* Fails the build unless kernel, stride and dilation are positive and of a sane size. */
gboolean gs_window_check (GsGraph *graph, const GsWindow *window);
