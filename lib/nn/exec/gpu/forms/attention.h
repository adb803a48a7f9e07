/* What the forms of attention share. */
#pragma once

#include "nn/exec/gpu/forms/form.h"
#include "nn/exec/gpu/forms/hooks.h"

typedef struct {
  int batches, queries, keys;
  int depth, width; /* the channels of a key, and of a value */
} GsAttention;

GsAttention gs_attention_describe (const GsNode *node);

/* Whether @node may be computed on tensor cores. */
gboolean gs_attention_rounds (const GsTarget *target, const GsNode *node);

/* Sets the blocks and groups of @tiling, which has its rows, for so many @parts of the work. */
void gs_attention_cover (GsTiling *tiling, const GsAttention *attention, int parts);

/* Adds the queries, the bias and the store to @hooks, defines them, and includes nn/attention.cl.
 */
void gs_write_attention (GsWriter *writer, const GsStep *step, GsHooks *hooks);
