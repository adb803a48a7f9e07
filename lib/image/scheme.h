/* An image pass's scheme: its work, derived from the format table. The CPU and GPU forms both
 * follow it. */
#pragma once

#include "image/light.h"
#include "image/pass.h"

/* Where a component's samples lie. A format has one lattice for each size of plane. */
enum { GS_LATTICE_FULL, GS_LATTICE_CHROMA, GS_N_LATTICES };

/* One axis of a lattice: sample i is at pixel index `(i << shift) + offset`. */
typedef struct {
  int shift;
  double offset;
} GsSpacing;

/* The components that one step along a plane holds, on one lattice: RGBA's four, NV12's U and V, or
 * YUY2's Y (in a texel of 2 bytes) or U and V (in one of 4). It is read as a little-endian word. */
typedef struct {
  int plane; /* GS_PLANE_OPAQUE stands in for the alpha of a format that has none */
  int bytes;
  int depth;
  int lattice;
  gboolean whole;                  /* no other texel shares its bytes */
  int position[GS_MAX_COMPONENTS]; /* of each component's lowest bit, or -1 */
} GsTexel;

#define GS_PLANE_OPAQUE (-1)

/* Makes the output's samples on one lattice. */
typedef struct {
  int lattice;
  int size[2]; /* in samples */
  int n_sources, n_sinks;
  GsTexel sources[GS_MAX_COMPONENTS];
  GsTexel sinks[GS_MAX_COMPONENTS];
  int alpha_source;  /* the last source if that holds alpha, else -1 */
  gboolean converts; /* else each component keeps its value */
} GsJob;

typedef struct {
  GsPassConfig config; /* for a tensor, config.out describes its levels, as RGBx or GRAY8 */
  gboolean to_tensor;
  GsSpacing in[GS_N_LATTICES][2], out[GS_N_LATTICES][2];
  GsTexel alpha;     /* that holds the input's; its depth is 0 if there is none */
  gboolean weighs;   /* each tap's colour counts by its alpha, or by the border's */
  gboolean flattens; /* the output has no alpha, so the border's colour shows through */
  /* Between code values. If the light changes, @to_signals and @light come first, and this starts
   * from the output's RGB. */
  GsColourMap conversion;
  gboolean changes_light;
  GsColourMap to_signals;
  GsLightMap light;
  int n_jobs;
  GsJob jobs[GS_N_LATTICES];
} GsScheme;

/* A run of samples on one axis. */
typedef struct {
  int first, count;
} GsSampleRange;

void gs_scheme_init (GsScheme *scheme, const GsPassConfig *config);

/* Whether the input's alpha has a plane of its own. Its chroma is then 4:2:0. */
static inline gboolean
gs_scheme_has_alpha_plane (const GsScheme *scheme)
{
  return scheme->alpha.bytes == 1;
}

/* Whether any of @job's sources lies on @lattice. */
gboolean gs_job_reads (const GsJob *job, int lattice);

/* The samples that cover @rect on @axis (0 is x). */
GsSampleRange gs_spacing_cover (const GsSpacing *spacing, const GsRect *rect, int axis);

/* The colour 0xAARRGGBB as whole code values of the output, or as those of the input that become
 * them. It is opaque unless the output has alpha. */
void gs_output_border (const GsScheme *scheme, guint32 argb, int codes[GS_MAX_COMPONENTS]);
void gs_input_border (const GsScheme *scheme, guint32 argb, int codes[GS_MAX_COMPONENTS]);

static inline gboolean
gs_texel_has_colour (const GsTexel *texel)
{
  return texel->position[0] >= 0 || texel->position[1] >= 0 || texel->position[2] >= 0;
}

guint32 gs_texel_pack (const GsTexel *texel, const int codes[GS_MAX_COMPONENTS]);
