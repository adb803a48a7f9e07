/* The cost model, which divides each step's work among groups and threads. It counts cycles of a
 * typical multiprocessor, and knows of a device only what GsTarget holds. */
#pragma once

#include "nn/exec/gpu/product.h"

/* The price of getting one quad of a tensor. */
typedef struct {
  float work;       /* in loads */
  int size;         /* of the code, in loads and operators */
  int vector_quads; /* local memory for the vectors that it reads */
  int vector_bytes; /* read by each group to compute those */
} GsCost;

typedef enum {
  GS_FORM_MAP,
  GS_FORM_DIRECT,
  GS_FORM_TILED_MATRIX,
  GS_FORM_TILED_PORTABLE,
  GS_FORM_LINE,
  GS_FORM_VECTOR,
  GS_FORM_RANK,
} GsForm;

/* A group of threads makes rows x quads of the result. The .cl file of each form has the terms. */
typedef struct {
  GsForm form;
  int threads, rows, quads;
  int row_blocks, column_blocks;
  int items; /* if above 1, all else but groups describes one item of the batch */
  gint64 groups;
  int resident; /* groups that a multiprocessor should hold at once */
  int scratch_quads;
  double cycles;

  /* Products. */
  gboolean matrix;
  int thread_rows, thread_quads;
  int unit, span;        /* channels are taken in units, span of them for each tap */
  int steps, step_depth; /* padded depth = steps * step_depth */
  int depth_warps, unroll, slots, splits;

  int team; /* lines */

  /* Rankings: each line leaves this many sorted lists, each made of fan lists of run entries. */
  int lists, length, fan, run;
} GsTiling;

/* What a step does besides its core. */
typedef struct {
  GsCost input, ending;
  gboolean input_stored;
  gboolean pooled; /* its result's channel sums are wanted */
  int items;       /* the batch, if each group must keep to one item; else 1 */
} GsDuties;

GsTiling gs_tile_product (const GsTarget *target, const GsProduct *product, const GsDuties *duties);
GsTiling gs_tile_map (
    const GsTarget *target, const GsNode *node, GsCost cost, gboolean pooled, int items);

/* For @lines lines in all, of @length quads, which run @across channels or down rows. */
GsTiling gs_tile_lines (
    const GsTarget *target, gint64 lines, int length, gboolean across, int items);

/* For a step that makes, for each item, one row of @length quads, each a sum of @terms. */
GsTiling gs_tile_vector (const GsTarget *target, int length, int terms, int items);

/* For the step of the TOP_K @node that follows the one with the tiling @before; or for its first.
 */
GsTiling gs_tile_ranking (const GsTarget *target, const GsNode *node, const GsTiling *before);

/* Whether the form can add up its result's channels; a split product's second step can. */
static inline gboolean
gs_tiling_pools (const GsTiling *tiling)
{
  return tiling->form == GS_FORM_MAP || tiling->form == GS_FORM_DIRECT || tiling->splits > 1;
}

/* The time for @loads loads, with the arithmetic that goes with them, spread over the device. */
double gs_load_cycles (const GsTarget *target, double loads);
