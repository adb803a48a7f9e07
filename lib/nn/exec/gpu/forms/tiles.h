/* What the forms share that are built on nn/tiles.cl. */
#pragma once

#include "nn/exec/gpu/writer.h"

/* How Hopper's instruction for four warps takes its operands. */
typedef enum {
  GS_WIDE_TILES,        /* two tiles, each with the depth along its rows */
  GS_WIDE_HELD,         /* the left in registers instead */
  GS_WIDE_HELD_BY_DOWN, /* that, and the right with the depth down its columns */
} GsWideOperands;

/* Writes a function of (sums, left, right, add) that starts a product of 64 x 16 by 16 x @columns.
 * Returns its name. */
const char *gs_write_wide_multiply (GsWriter *writer, int columns, GsWideOperands operands);

/* The scratch that the primitives take from the end of a group's. */
static inline int
gs_tiles_exchange_quads (const GsTarget *target, int threads)
{
  return target->emulate ? 2 * threads : 0;
}
