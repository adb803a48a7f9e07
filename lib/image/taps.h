/* A resize's filter along one axis, as a table of weights. */
#pragma once

#include "image/scheme.h"

/* Output sample `target.first + i` is the sum over t < n_taps of `weights[i * n_taps + t]` times
 * input sample `starts[i] + t`. Every such sample lies in the source, and starts never decrease. */
typedef struct {
  GsSampleRange target;
  int n_taps;
  int *starts;
  float *weights;
  /* What no geometry exceeds: target.count, and target.count * n_taps. */
  gsize max_count, max_weights;
} GsTaps;

/* A job has taps for both axes of each lattice that it reads. Only init allocates. */
void gs_job_taps_init (GsTaps taps[GS_N_LATTICES][2], const GsScheme *scheme, const GsJob *job);
void gs_job_taps_update (GsTaps taps[GS_N_LATTICES][2], const GsScheme *scheme, const GsJob *job,
    const GsGeometry *geometry);
void gs_job_taps_clear (GsTaps taps[GS_N_LATTICES][2]);

/* The most taps across in any of @scheme's jobs, or 0 if that grows with the reduction. */
int gs_scheme_fixed_taps (const GsScheme *scheme);

/* Whether two geometries give the same taps. */
gboolean gs_taps_same_geometry (const GsGeometry *a, const GsGeometry *b);
