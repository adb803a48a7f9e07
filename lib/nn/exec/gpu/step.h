/* A schedule's data: a graph as a list of kernel launches over one arena and one buffer of weights.
 * schedule.c makes it, and everything below that only fills it in. */
#pragma once

#include "nn/exec/arena.h"
#include "nn/exec/gpu/values.h"

/* A kernel's arguments are the arena, the weights, and offsets into both. */
#define GS_MAX_OFFSETS (GS_MAX_ARGS - 3)

/* See forms/form.h. */
typedef struct GsForm GsForm;

/* One way to divide a step's work: a group of threads makes rows x quads of the result. The form's
 * template explains the terms. */
typedef struct {
  const GsForm *form;
  int threads, rows, quads;
  int row_blocks, column_blocks;
  int items; /* if above 1, the fields above describe one item of the batch */
  gint64 groups;
  int resident; /* groups that a multiprocessor should hold at once */
  int scratch_quads;
  double cycles;

  /* If this is not 0, the step leaves so many bytes of partial results, and the next step is a task
   * of that role which takes them up. */
  gsize partial_bytes;
  GsRole next_role;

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

typedef struct {
  GsTiling tiling;
  const GsNode *root;  /* the tensor that it completes, or NULL */
  const GsNode *core;  /* the product, line or ranking that it works on, or NULL */
  const GsNode *mean;  /* whose partial sums it makes, or NULL */
  gboolean resumes;    /* it takes up the partial results of the step before */
  guint partial_block; /* where its own go */

  guint kernel;
  gsize weights_offset;
  guint n_blocks, blocks[GS_MAX_OFFSETS];
} GsStep;

/* A piece of the weights buffer. */
typedef struct GsPack GsPack;

/* Writes the pack over zeros. It may run on any thread. */
typedef void (*GsPackFunc) (const GsPack *pack, gpointer to);

struct GsPack {
  gsize size;
  GsPackFunc fill; /* NULL: it is the offset of a block that no argument was left for */
  const GsNode *node;
  GsTiling tiling; /* of a matrix */
  gboolean half;   /* of a matrix */
  guint block;     /* of an offset */
  gsize offset;
};

typedef struct {
  const GsGraph *graph;
  GsTarget target;
  GsValue *values;
  GArray *steps;      /* of GsStep */
  GArray *blocks;     /* of GsArenaBlock */
  GArray *packs;      /* of GsPack */
  GPtrArray *kernels; /* the text of each, without its name */
  gsize arena_bytes, weight_bytes;
} GsSchedule;

static inline GsStep *
gs_schedule_step (const GsSchedule *schedule, guint index)
{
  return &g_array_index (schedule->steps, GsStep, index);
}

static inline GsArenaBlock *
gs_schedule_block (const GsSchedule *schedule, guint index)
{
  return &g_array_index (schedule->blocks, GsArenaBlock, index);
}

/* The step whose partial results @step takes up, or NULL. */
static inline const GsStep *
gs_step_before (const GsStep *step)
{
  return step->resumes ? step - 1 : NULL;
}
