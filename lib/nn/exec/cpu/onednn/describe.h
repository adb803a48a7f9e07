/* Says which oneDNN operation makes some rows of a node. Nothing here depends on the runtime. */
#pragma once

#include "nn/exec/cpu/onednn/compat.h"
#include "nn/exec/cpu/program.h"

typedef struct {
  GsDnnlOperation operation; /* in fp32, on dense tensors and the graph's own weights */
  gsize source_offset, second_offset;
} GsDnnlPart;

/* A node's rows, and its blocks as GsCpuLayer has them. */
typedef struct {
  gsize row_size;
  int rows, block, height;
} GsDnnlCut;

GsDnnlCut gs_dnnl_cut (const GsNode *node, int n_bands);

/* @rows are a block, or all. Returns FALSE if oneDNN has no word for it. A convolution stops at its
 * bias, and a binary operator before its activation. */
gboolean gs_dnnl_describe_part (const GsNode *node, GsCpuSpan rows, GsDnnlPart *part);

/* The same for all of @node, which may also be a bilinear enlargement or the mean of a picture. */
gboolean gs_dnnl_describe_whole (const GsNode *node, GsDnnlOperation *operation);
