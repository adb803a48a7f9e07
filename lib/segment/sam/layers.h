/* What SAM 2's graphs are built with. As in builder.h, errors stick and any node may be NULL.
 * Tensors are [batch, rows, columns, channels], and a list of tokens is one row. */
#pragma once

#include "nn/import/safetensors.h"
#include "segment/sam/sam.h"

#define GS_SAM_GRID_STRIDE 16

/* PyTorch's default for a layer norm, and what the model has for those in convolutional parts. */
#define GS_SAM_TOKEN_EPSILON 1e-5
#define GS_SAM_PIXEL_EPSILON 1e-6

typedef struct {
  GsGraph *graph;
  const GsModelFile *file;
  const GsSamConfig *config;
  int size, grid;
  GStringChunk *names;
  const GsGraph *encoder; /* once that is built */
} GsSamBuilder;

/* Each adds all of one graph's nodes and ports. */
void gs_sam_build_encoder (GsSamBuilder *b);
void gs_sam_build_recall (GsSamBuilder *b);
void gs_sam_build_decode (GsSamBuilder *b);
void gs_sam_build_refine (GsSamBuilder *b);

/* The part of the attention to memory that no object has a say in. */
GsNode *gs_sam_make_queries (GsSamBuilder *b, GsNode *features);

/* A memory of the logits @mask. The last two are conditions. */
GsNode *gs_sam_memorise (
    GsSamBuilder *b, GsNode *features, GsNode *mask, GsNode *shows, GsNode *is_prompted);

/* Lasts as long as the builder. */
const char *gs_sam_name (GsSamBuilder *b, const char *format, ...) G_GNUC_PRINTF (2, 3);

static inline int
gs_sam_dim (const GsNode *x, int axis)
{
  return x && axis < x->shape.rank ? x->shape.dims[axis] : 1;
}

static inline int
gs_sam_channels (const GsNode *x)
{
  return gs_sam_dim (x, 3);
}

/* An input that is shaped as the encoder's @output. */
GsNode *gs_sam_add_features (GsSamBuilder *b, const char *name, guint output);

/* An input that holds a GsSamPrompt, and one of its fields as a list of tokens with one channel. */
GsNode *gs_sam_add_prompt (GsSamBuilder *b);
GsNode *gs_sam_read_field (GsSamBuilder *b, GsNode *prompt, gsize offset, gsize size);

#define GS_SAM_FIELD(b, prompt, name) \
  gs_sam_read_field (b, prompt, offsetof (GsSamPrompt, name), sizeof ((GsSamPrompt){ 0 }).name)

/* The tensor @name, as a list of tokens along its last axis. */
GsNode *gs_sam_tokens (GsSamBuilder *b, const char *name);

/* Weights of [outputs, rows, columns, inputs], and a bias. */
typedef struct {
  GsNode *weights, *bias;
} GsSamLayer;

/* PyTorch's Linear or Conv2d called @name. */
GsSamLayer gs_sam_layer (GsSamBuilder *b, const char *name);

/* One pointwise layer that does the work of two. */
GsSamLayer gs_sam_compose (GsSamBuilder *b, GsSamLayer first, GsSamLayer second);

GsNode *gs_sam_convolve (GsSamBuilder *b, GsNode *x, GsSamLayer layer, GsWindow window, int groups);
GsNode *gs_sam_apply (GsSamBuilder *b, GsNode *x, GsSamLayer pointwise);

/* These take the layer @part of the module @scope. */
GsNode *gs_sam_linear (GsSamBuilder *b, GsNode *x, const char *scope, const char *part);
GsNode *gs_sam_norm (
    GsSamBuilder *b, GsNode *x, const char *scope, const char *part, double epsilon);

/* The module @name: proj_in, any layers, and proj_out. */
GsNode *gs_sam_perceptron (GsSamBuilder *b, GsNode *x, const char *name, GsActivation activation);

GsNode *gs_sam_activate (GsSamBuilder *b, GsNode *x, GsActivation activation);
GsNode *gs_sam_add (GsSamBuilder *b, GsNode *x, GsNode *y);
GsNode *gs_sam_multiply (GsSamBuilder *b, GsNode *x, GsNode *y);

/* The condition x > @bar. */
GsNode *gs_sam_exceeds (GsSamBuilder *b, GsNode *x, double bar);

/* Within each item of the batch. The result has the queries' rows and columns. @is_key, unless it
 * is NULL, is a condition for each key. */
GsNode *gs_sam_attend (
    GsSamBuilder *b, GsNode *queries, GsNode *keys, GsNode *values, int heads, GsNode *is_key);

/* The sines of @angles, and then their cosines. */
GsNode *gs_sam_waves (GsSamBuilder *b, GsNode *angles);

/* @x, whose operands are constants, as a constant, even where the builder would think it too large.
 */
GsNode *gs_sam_evaluate (GsSamBuilder *b, GsNode *x);

/* A constant of [1, rows, columns, channels]. */
typedef double (*GsSamTableFunc) (
    int y, int x, int channel, const GsShape *shape, gconstpointer data);
GsNode *gs_sam_tabulate (GsSamBuilder *b, GsShape shape, GsSamTableFunc func, gconstpointer data);
