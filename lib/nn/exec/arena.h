/* Places blocks with known lifetimes in one stretch of memory. */
#pragma once

#include "nn/ir/graph.h"

typedef struct {
  gsize size;
  guint first, last; /* the steps that write it first and read it last; last may be G_MAXUINT */
  gsize offset;      /* the result */
} GsArenaBlock;

/* Sets the offsets, to multiples of @alignment, so that blocks whose steps overlap (ends included)
 * share no byte. Takes near-linear time. Fails if @total would pass GS_MAX_ARENA_BYTES. */
gboolean gs_arena_place (
    GsArenaBlock *blocks, guint n_blocks, gsize alignment, gsize *total, GError **error);

/* A block for each node, by id, as if the nodes ran one by one on dense fp32 tensors. Constants get
 * no bytes, and inputs last for ever. Free with g_free(). */
GsArenaBlock *gs_arena_blocks_for_nodes (const GsGraph *graph);
