/* What the GPU executor's decisions depend on: the device's limits, and switches for tests. */
#pragma once

#include "nn/exec/executor.h"

#define GS_DIVIDE_UP(a, b) (((a) + (b) -1) / (b))
#define GS_ROUND_UP(a, b) (GS_DIVIDE_UP (a, b) * (b))

#define GS_MIN_THREADS 32

/* $GPUSEG_GPU_TUNING overrides the fields from units on, as in "epilogues=0,form=direct". */
typedef struct {
  gboolean half;
  guint batch;       /* the graph's */
  int units;         /* multiprocessors */
  int threads;       /* the most in a group: 32 to 256, a power of two */
  int local_quads;   /* local memory of a group, in 16 bytes */
  int large_quads;   /* the same, for forms that ask for more at launch */
  int unit_quads;    /* local memory of a multiprocessor */
  int launch_cycles; /* what one more kernel costs */

  /* Whether a group's threads work together. On a CPU, barriers are slow to run and slower to
   * compile. Unrolling does not pay there either. */
  int teams, unrolling;

  int matrix;     /* use tensor cores */
  int emulate;    /* with their slow portable form */
  int warpgroups; /* four warps multiply together, as Hopper's can */
  int clusters;   /* groups add up a split product among themselves */
  int overlap;    /* start each kernel while the one before runs */

  int guard; /* keep in fp32 what fp16 would spoil; see precision.h */

  /* Optimisations that can be left out. */
  int lowering, epilogues, inlining, vectors, pooling, splitting;
  int algebra, moves, absorbing, in_place, staged, strips, waves, prefetch;
  int moments;   /* instance normalisation takes one pass over its tensor, but more launches */
  int attention; /* 1 fuses it where that pays, and 2 everywhere */

  char form[32]; /* the name of the only form to consider for the tasks that it takes; or empty */
  int rank;      /* take a product's best tiling (0), its second best (1), and so on, in a ring */
} GsTarget;

gboolean gs_target_init (GsTarget *target, const GsExecutorSetup *setup, GError **error);

/* Text that differs between targets that differ, for keys. */
char *gs_target_print (const GsTarget *target);

/* Tensors are rows of channels (the last axis), which kernels take in quads of four. */

static inline int
gs_node_channels (const GsNode *node)
{
  return node->shape.rank ? node->shape.dims[node->shape.rank - 1] : 1;
}

static inline int
gs_node_rows (const GsNode *node)
{
  return (int) (gs_shape_count (&node->shape) / gs_node_channels (node));
}

static inline int
gs_node_row_quads (const GsNode *node)
{
  return GS_DIVIDE_UP (gs_node_channels (node), 4);
}

static inline double
gs_node_quads (const GsNode *node)
{
  return (double) gs_node_rows (node) * gs_node_row_quads (node);
}

/* Elements from row to row in memory. Padding keeps every quad, and in wide rows every 16 bytes,
 * one aligned access. */
static inline int
gs_node_pitch (const GsNode *node)
{
  int channels = gs_node_channels (node);
  return channels <= 2 ? channels : GS_ROUND_UP (channels, channels > 16 ? 8 : 4);
}

/* Whether @node may be computed from fp16 operands and weights. */
static inline gboolean
gs_target_rounds (const GsTarget *target, const GsNode *node)
{
  return target->half && !gs_node_needs_fp32 (node);
}

/* A single row for each item gains nothing from fp16. */
static inline gboolean
gs_target_stores_half (const GsTarget *target, const GsNode *node)
{
  return gs_target_rounds (target, node) && (guint) gs_node_rows (node) > target->batch;
}

/* Whether, if @node is stored, each eight of its channels are 16 aligned bytes. */
static inline gboolean
gs_target_stores_octets (const GsTarget *target, const GsNode *node)
{
  return gs_target_stores_half (target, node) && gs_node_pitch (node) % 8 == 0;
}
