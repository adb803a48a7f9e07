/* A warp's geometry, as one job of its scheme sees it. */
#pragma once

#include <tgmath.h>

#include "image/scheme.h"

#define FUNCTION static inline __attribute__ ((always_inline, unused))
#include "coordinates.h"

typedef struct {
  double matrix[9]; /* from the job's sample indices to a pixel of the source, or to a ray */
  Lens lens;
  SampleAxis axes[GS_N_LATTICES][2];
  gsize origins[GS_MAX_COMPONENTS];   /* of each source's first texel, in bytes into its buffer */
  guint32 borders[GS_MAX_COMPONENTS]; /* each source's border texel */
} GsMapping;

void gs_mapping_init (GsMapping *mapping, const GsScheme *scheme, const GsJob *job,
    const GsFrame *in, const GsGeometry *geometry);

Lens gs_lens_to_floats (const GsLens *lens);

/* The taps on each axis. */
static inline int
gs_warp_taps (GsMethod method)
{
  return method == GS_METHOD_NEAREST ? 1 : method == GS_METHOD_BILINEAR ? 2 : 4;
}

/* Whether @job reads @lattice at other places than its own, and so needs SampleAxis.slack. */
gboolean gs_mapping_has_slack (const GsScheme *scheme, const GsJob *job, int lattice);
