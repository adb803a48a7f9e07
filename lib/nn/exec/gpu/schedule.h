/* A graph as a list of kernel launches over one arena and one buffer of weights. Making it touches
 * no device, and equal graphs and targets give equal schedules. */
#pragma once

#include "nn/exec/arena.h"
#include "nn/exec/gpu/fusion.h"

/* A kernel's arguments are the arena, the weights, and offsets into both. */
#define GS_MAX_OFFSETS (GS_MAX_ARGS - 3)

typedef struct {
  GsTiling tiling;
  const GsNode *root; /* the tensor that it completes, or NULL */
  const GsNode *core; /* the product or line that it runs, or whose split sums it adds; or NULL */
  const GsNode *mean; /* whose partial sums it makes, or NULL */
  guint lists_block;  /* where a ranking that is not complete goes */

  guint kernel;
  gsize weights_offset;
  guint n_blocks, blocks[GS_MAX_OFFSETS];
} GsStep;

typedef enum {
  GS_PACK_TENSOR,    /* a constant, in fp32 at its pitch */
  GS_PACK_DEPTHWISE, /* [tap][channel], in fp32 */
  GS_PACK_MATRIX,    /* a product's weights, in the order that its tiling reads */
  GS_PACK_OFFSET,    /* the offset of an arena block that no argument was left for */
} GsPackKind;

/* A piece of the weights buffer. */
typedef struct {
  GsPackKind kind;
  const GsNode *node;
  GsTiling tiling; /* of a matrix */
  gboolean half;   /* of a matrix */
  guint block;     /* of an offset */
  gsize offset;
} GsPack;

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

GsSchedule *gs_schedule_new (const GsGraph *graph, const GsTarget *target, GError **error);
void gs_schedule_free (GsSchedule *schedule);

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

/* A REDUCE, SOFTMAX or NORMALIZE as count lines of length quads. */
typedef struct {
  gboolean across; /* the channels, rather than down rows */
  gint64 count;
  int length, inner_rows;
} GsLines;

GsLines gs_lines_describe (const GsNode *node);

/* How many terms make each quad of a mean or a dense layer. */
int gs_schedule_count_terms (const GsSchedule *schedule, const GsNode *vector);

/* One line, such as "conv 1x1 -> 1x16x16x32 [direct 16x32, 16 groups of 256]". */
char *gs_step_describe (const GsStep *step);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsSchedule, gs_schedule_free)
