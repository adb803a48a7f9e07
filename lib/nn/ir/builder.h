/* Makes graphs. Every function checks its operands and works out the result's shape.
 *
 * Errors stick: after the first, which gs_graph_finish() reports, every function does nothing and
 * returns NULL. So calls may be nested, and only code that looks into a node need check it.
 * Functions may return an existing node, where the operator would change nothing. If graph->fold is
 * set, an operator on constants gives a constant, unless that would cost far more than they did. */
#pragma once

#include "nn/ir/graph.h"

GsGraph *gs_graph_new (void);

/* Names the nodes that are made from now on. */
void gs_graph_set_layer (GsGraph *graph, const char *name);

/* Keeps the first error. Returns NULL, for `return gs_graph_fail (...)`. */
GsNode *gs_graph_fail (GsGraph *graph, GsError code, const char *format, ...) G_GNUC_PRINTF (3, 4);

GsNode *gs_graph_add_input (GsGraph *graph, const char *name, GsType type, GsShape shape);
void gs_graph_add_output (GsGraph *graph, const char *name, GsType type, GsNode *node);

/* An input node alone, for a graph pass that makes the port itself. */
GsNode *gs_build_input (GsGraph *graph, GsType type, GsShape shape);

/* Drops unused nodes, numbers the rest and counts their uses; or reports the first error. */
gboolean gs_graph_finish (GsGraph *graph, GError **error);

/* Copies @data, which is dense and of @type. NULL gives zeros. */
GsNode *gs_build_constant (GsGraph *graph, GsType type, GsShape shape, gconstpointer data);
GsNode *gs_build_scalar (GsGraph *graph, double value);

/* Takes @values, which are g_malloc()ed floats. */
GsNode *gs_build_constant_take (GsGraph *graph, GsShape shape, float *values);

/* Returns room for the elements of @shape, zeroed, or fails the graph. */
gpointer gs_graph_allocate (GsGraph *graph, const GsShape *shape, gsize element_size);

/* A constant's element, unrounded. */
double gs_node_get_element (const GsNode *constant, gsize index);

/* @node, of any graph, on other operands. It is no input. */
GsNode *gs_build_like (GsGraph *graph, const GsNode *node, GsNode *const *inputs);

/* Any operator. @shape is the result's for RESHAPE, COPY and PAD, and is otherwise not read. */
GsNode *gs_build_node (GsGraph *graph, GsOp op, const GsParams *params, GsNode *const *inputs,
    guint n_inputs, const GsShape *shape);

/* A square window with the same padding all round. */
GsWindow gs_window_square (int kernel, int stride, int dilation, int pad);

/* @op is CONV or DECONV. The kernel's size is taken from @weights. @bias may be NULL. */
GsNode *gs_build_conv (
    GsGraph *graph, GsOp op, GsNode *x, GsNode *weights, GsNode *bias, GsWindow window, int groups);
GsNode *gs_build_pool (GsGraph *graph, GsPool pool, GsNode *x, GsWindow window);
GsNode *gs_build_unpool (GsGraph *graph, GsNode *values, GsNode *positions, int height, int width);

typedef enum { GS_FILTER_NEAREST, GS_FILTER_LINEAR, GS_FILTER_CUBIC } GsResizeFilter;

/* One axis of a resize: output position p samples the input at p * scale + offset. */
typedef struct {
  int size;
  double scale, offset;
  GsResizeFilter filter;    /* nearest takes the floor */
  double cubic_a;           /* such as -0.75 */
  double support;           /* above 1, widens the filter by this factor */
  gboolean exclude_outside; /* taps outside the input are dropped, rather than clamped */
} GsResizeAxis;

GsNode *gs_build_resize (GsGraph *graph, GsNode *x, GsResizeAxis rows, GsResizeAxis columns);

/* With half-pixel centres. */
GsNode *gs_build_bilinear (GsGraph *graph, GsNode *x, int height, int width);

GsNode *gs_build_unary (GsGraph *graph, GsUnary kind, GsNode *x, float alpha, float beta);

/* A clip with a step, or with none if that is 0. */
GsNode *gs_build_clip (GsGraph *graph, GsNode *x, float low, float high, float step);

/* These two broadcast as NumPy does, adding leading axes where ranks differ. */
GsNode *gs_build_binary (GsGraph *graph, GsBinary kind, GsNode *a, GsNode *b);
GsNode *gs_build_select (GsGraph *graph, GsNode *condition, GsNode *a, GsNode *b);

GsNode *gs_build_reduce (GsGraph *graph, GsReduce kind, GsNode *x, int axis, int n_axes);
GsNode *gs_build_softmax (GsGraph *graph, GsNode *x, int axis, int n_axes);

/* @scale and @bias may be NULL. */
GsNode *gs_build_normalize (
    GsGraph *graph, GsNode *x, int axis, int n_axes, float epsilon, GsNode *scale, GsNode *bias);

/* NumPy's matmul, at any ranks. */
GsNode *gs_build_matmul (GsGraph *graph, GsNode *a, GsNode *b);

/* See GS_OP_ATTENTION. @bias may be NULL. */
GsNode *gs_build_attention (GsGraph *graph, GsNode *queries, GsNode *keys, GsNode *values,
    GsNode *bias, float scale, gboolean zeroes_nan);

/* The walk that changes nothing. */
GsWalk gs_walk_identity (int rank);

/* Whether @node is a COPY that only permutes axes. */
gboolean gs_node_is_transpose (const GsNode *node);

/* Whether @node is a RESHAPE, or a transposition that moves only axes of size 1. */
gboolean gs_node_keeps_order (const GsNode *node);

/* Adds leading axes of size 1. */
GsNode *gs_build_rank (GsGraph *graph, GsNode *x, int rank);

/* The result's axis a is x's axis @axes[a]. */
GsNode *gs_build_transpose (GsGraph *graph, GsNode *x, const int *axes);
GsNode *gs_build_slice (GsGraph *graph, GsNode *x, int axis, int start, int count, int step);
GsNode *gs_build_expand (GsGraph *graph, GsNode *x, GsShape shape);
GsNode *gs_build_reshape (GsGraph *graph, GsNode *x, GsShape shape);
GsNode *gs_build_concat (GsGraph *graph, GsNode *const *inputs, guint n_inputs, int axis);
GsNode *gs_build_pad (GsGraph *graph, GsNode *x, const int *before, const int *after, float value);

/* @indices may have any rank; their axes replace @axis. */
GsNode *gs_build_gather (GsGraph *graph, GsNode *x, GsNode *indices, int axis);

/* The int32 positions along @axis of the @k greatest, or @smallest, elements of each line, in
 * order; see GS_OP_TOP_K. @values, if it is not NULL, is set to those elements. */
GsNode *gs_build_top_k (
    GsGraph *graph, GsNode *x, int axis, int k, gboolean smallest, GsNode **values);

/* The same numbers under another type. It rounds nothing. */
GsNode *gs_build_retype (GsGraph *graph, GsNode *x, GsType type);
