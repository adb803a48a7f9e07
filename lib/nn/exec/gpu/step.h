/* A schedule's data: a graph as a list of kernel launches over one arena and one buffer of weights.
 * schedule.c makes it, and everything below that only fills it in. */
#pragma once

#include "nn/exec/arena.h"
#include "nn/exec/gpu/values.h"

/* A kernel's arguments are the arena, the weights, and offsets into both. */
#define GS_MAX_OFFSETS (GS_MAX_ARGS - 3)

/* The most local memory that a CUDA kernel may declare. */
#define GS_MAX_DECLARED_QUADS 3072

/* Of the tiles of nn/tiles.cl, in quads. */
#define GS_TILE_ALIGNMENT 64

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
  int cluster;     /* if above 1, so many groups add up the splits among themselves */
  int patch_width; /* if not 0, a tile is a rectangle of pixels, and a step has all the taps */
  int ahead;       /* steps in flight */
  gboolean warpgroups;
  gboolean normalises; /* each row of its input */
  gboolean copies;     /* its input has addresses */

  int cell[2]; /* strips: a thread's pixels */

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
  int grown_quads; /* local memory that comes with the launch */
  gboolean joins;  /* the wave of the step before: see waves.h */
  gsize weights_offset, weights_size;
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

/* That a step reads or writes an arena block. */
typedef struct {
  guint step, block;
} GsUse;

typedef struct {
  const GsGraph *graph;
  GsTarget target;
  GsValue *values;
  GArray *steps;      /* of GsStep */
  GArray *blocks;     /* of GsArenaBlock */
  GArray *uses;       /* of GsUse, in the order in which the steps were made */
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

/* The step whose partial results @step takes up, or NULL. Not once the steps are in waves. */
static inline const GsStep *
gs_step_before (const GsStep *step)
{
  return step->resumes ? step - 1 : NULL;
}
