/* The cost model, with which forms price their tilings. It counts cycles of a typical
 * multiprocessor, and knows of a device only what GsTarget holds.
 *
 * Each form's pace, and the constants that are marked as fitted, minimise the error in the
 * logarithms of some 5,000 steps' times on an H200, taken within their networks. The median error
 * is an eighth. */
#pragma once

#include "nn/exec/gpu/step.h"

#define GS_RESIDENT_THREADS 1536
#define GS_LOAD_INSTRUCTIONS 14.0

/* What one group asks of its multiprocessor. */
typedef struct {
  double instructions; /* of each warp */
  double trips;        /* to memory, one after another */
  double memory_bytes, local_bytes, matrix_macs;
  double results, ending_loads; /* the quads that it stores, and those that it reads for them */
  int registers;
} GsDemand;

/* How a form's kernels measure up to its demands. */
typedef struct {
  double start;       /* cycles, beyond those of any launch */
  double instruction; /* those that count, for each that it demands */
  double trip;        /* cycles */
} GsPace;

/* Sets the blocks and groups with which @tiling covers @layers of @rows x @quads, for each item. */
void gs_tiling_cover (GsTiling *tiling, gint64 rows, gint64 quads, int layers);

/* Adds the vectors that each group computes first, for an expression of @cost. */
void gs_demand_add_vectors (GsDemand *demand, const GsTiling *tiling, GsCost cost);

/* Adds the ending of a tile. Returns what its channel sums, if it is @pooled, cost later steps. */
double gs_demand_add_ending (
    GsDemand *demand, const GsTiling *tiling, GsCost cost, gboolean pooled);

/* Returns the cycles of a launch whose groups each make @demand, and sets tiling->resident. */
double gs_demand_estimate (
    const GsPace *pace, const GsDemand *demand, const GsTarget *target, GsTiling *tiling);

/* The time for @loads loads, with the arithmetic that goes with them, spread over the device. */
double gs_load_cycles (const GsTarget *target, double loads);
