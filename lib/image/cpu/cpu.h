/* The pass on the CPU. Threads take bands of output rows. For each run of a row, every source is
 * sampled into texels of its own layout, which are then converted and packed; when that would
 * change nothing, the sampler writes straight into the output.
 *
 * All but pass.c and sampler.c are templates, built once for each instruction set. */
#pragma once

#include "base/isa.h"
#include "image/mapping.h"
#include "image/pass-private.h"
#include "image/taps.h"

G_STATIC_ASSERT (G_BYTE_ORDER == G_LITTLE_ENDIAN);

/* Rows in scratch memory and tables go on for this many bytes, for whole vectors at their ends. */
#define GS_CPU_OVERHANG 256

/* The samples that are converted at a time. */
#define GS_CPU_CHUNK 256

/* How a resize samples one source. */
typedef enum {
  GS_ROUTE_IN_PLACE, /* the input's row is the result */
  GS_ROUTE_PICK,     /* one tap on each axis */
  GS_ROUTE_BLEND,    /* 8 bits and two taps, close enough together to be shuffled from the row */
  GS_ROUTE_GATHER,   /* the same, after copying each pair of taps next to the last */
  GS_ROUTE_FILTER,   /* anything, in floats */
} GsRoute;

typedef struct {
  GsRoute route;
  /* For blending, which makes each 8 bytes of the result from a window of 16 bytes of a row. */
  guint32 *windows; /* their offsets */
  guint16 *picks;   /* for each byte, the left tap's place in the window << 8 | 0x80 */
  guint16 *weights; /* and the right tap's weight, in 65535ths */
} GsSampler;

typedef struct {
  GsTaps taps[GS_N_LATTICES][2];
  GsSampler samplers[GS_MAX_COMPONENTS];
  GsMapping mapping;
  gboolean direct; /* sampling source i makes sink i, if there is one */
} GsCpuJob;

/* A thread's memory for resizing. */
typedef struct {
  guint8 *sampled[GS_MAX_COMPONENTS];
  guint8 *pairs[2];
  float *sums;
} GsScratch;

typedef struct GsCpuPass GsCpuPass;

/* Makes rows @first to @end - 1 of job number @job. */
typedef void (*GsRowsFunc) (
    const GsCpuPass *pass, int job, int first, int end, const GsScratch *scratch);

struct GsCpuPass {
  GsPass base;
  GsRowsFunc make_rows;
  GsCpuJob jobs[GS_N_LATTICES];
  GsScratch *scratch;
  guint8 *scratch_memory;
  guint8 *opaque_row;            /* every row of GS_PLANE_OPAQUE */
  guint32 tensor_values[3][256]; /* the bits of each channel's element for each level */
  GsGeometry prepared;           /* what the taps and samplers were made for */

  /* The frame in progress. */
  const GsPassCall *call;
  int border[GS_MAX_COMPONENTS];   /* in the output's codes */
  int backdrop[GS_MAX_COMPONENTS]; /* and in the input's, if the scheme weighs or flattens */
  gboolean is_opaque;              /* known of the whole input */
  int band_rows;
};

/* One source's part in one output row of a resize. */
typedef struct {
  const GsTexel *texel;
  const GsSampler *sampler;
  const GsTaps *across;
  int y;             /* the first of the input's rows */
  const guint8 *top; /* and where it is */
  gsize stride;
  gsize ahead; /* from there to the next output row's */
  int n_rows;
  const float *row_weights;
} GsCpuRow;

/* A run of sampled texels. */
typedef struct {
  const guint8 *texels;
  int step;
} GsRun;

/* Blending makes texels of 3 bytes into 4, since 3 does not divide a vector. */
static inline int
gs_blend_step (int bytes)
{
  return bytes == 3 ? 4 : bytes;
}

/* The number of @job's sources that reach its sinks. A plane of alpha may be read only to weigh or
 * flatten the others. */
static inline int
gs_job_sources_kept (const GsScheme *scheme, const GsJob *job)
{
  gboolean writes_alpha = !scheme->flattens && job->lattice == GS_LATTICE_FULL;

  return job->n_sources -
      (gs_scheme_has_alpha_plane (scheme) && job->alpha_source >= 0 && !writes_alpha);
}

/* Where @sink's texel (@x, @y) goes. */
static inline guint8 *
gs_cpu_target (const GsCpuPass *pass, const GsTexel *sink, int x, int y)
{
  return gs_plane_row (&pass->call->out->planes[sink->plane], y) + (gsize) x * sink->bytes;
}

/* The texel that holds the alpha of the input's pixel (@x, @y). */
static inline const guint8 *
gs_cpu_alpha_texel (const GsCpuPass *pass, int x, int y)
{
  const GsTexel *texel = &pass->base.scheme.alpha;

  return gs_plane_row (&pass->call->in->planes[texel->plane], y) + (gsize) x * texel->bytes;
}

/* The input's pixels that a rectangle of its samples on @lattice covers. */
static inline GsRect
gs_cpu_pixels_under (const GsCpuPass *pass, int lattice, GsRect samples)
{
  const GsScheme *scheme = &pass->base.scheme;
  int across = scheme->in[lattice][0].shift, down = scheme->in[lattice][1].shift;
  int x = samples.x << across, y = samples.y << down;

  return (GsRect){ x, y, MIN (samples.width << across, scheme->config.in.width - x),
    MIN (samples.height << down, scheme->config.in.height - y) };
}

/* Those under the taps of @count of @row's samples, from number @first. */
static inline GsRect
gs_cpu_row_pixels (const GsCpuPass *pass, const GsCpuRow *row, int first, int count)
{
  int left = row->across->starts[first];
  int width = row->across->starts[first + count - 1] + row->across->n_taps - left;

  return gs_cpu_pixels_under (
      pass, row->texel->lattice, (GsRect){ left, row->y, width, row->n_rows });
}

/* The mean alpha of the pixels that the input's chroma sample (@x, @y) covers. */
static inline float
gs_cpu_alpha_under (const GsCpuPass *pass, int x, int y)
{
  const GsFrameDesc *in = &pass->base.scheme.config.in;
  const guint8 *top = gs_cpu_alpha_texel (pass, 2 * x, 2 * y);
  const guint8 *bottom = gs_cpu_alpha_texel (pass, 2 * x, MIN (2 * y + 1, in->height - 1));
  int right = 2 * x + 1 < in->width;

  return 0.25F * (float) (top[0] + top[right] + bottom[0] + bottom[right]);
}

void gs_sampler_init (GsSampler *sampler, const GsJob *job, const GsTexel *source);
void gs_sampler_clear (GsSampler *sampler);

/* @row_bytes is how much of each input row may be read. */
void gs_sampler_update (
    GsSampler *sampler, const GsTexel *source, const GsTaps taps[2], gsize row_bytes);

#ifdef GS_ISA_SUFFIX
#define gs_cpu_store GS_ISA_NAME (gs_cpu_store)
#define gs_cpu_fill GS_ISA_NAME (gs_cpu_fill)
#define gs_cpu_change_light GS_ISA_NAME (gs_cpu_change_light)
#define gs_cpu_is_opaque GS_ISA_NAME (gs_cpu_is_opaque)
#define gs_cpu_is_uneven GS_ISA_NAME (gs_cpu_is_uneven)
#define gs_cpu_weigh_row GS_ISA_NAME (gs_cpu_weigh_row)
#define gs_cpu_flatten GS_ISA_NAME (gs_cpu_flatten)

/* Converts and writes @count samples from (@x, @y), given a run for each of @job's sources. */
void gs_cpu_store (
    const GsCpuPass *pass, const GsJob *job, const GsRun *runs, int x, int y, int count);

/* Writes the border there. */
void gs_cpu_fill (const GsCpuPass *pass, const GsJob *job, int x, int y, int count);

/* Takes the input's code values to the output's RGB, in place. */
void gs_cpu_change_light (const GsPass *pass, float values[3][GS_CPU_CHUNK], int count);

/* Whether each of @count texels, of a kind that holds alpha, has an alpha of 255. */
gboolean gs_cpu_is_opaque (const guint8 *texels, const GsTexel *texel, int count);

/* Whether the input's pixels in @rect differ in alpha. */
gboolean gs_cpu_is_uneven (const GsCpuPass *pass, GsRect rect);

/* Makes the colour of @row's sampled @texels again wherever alpha is uneven. @sums is scratch. */
void gs_cpu_weigh_row (guint8 *texels, const GsCpuPass *pass, const GsCpuRow *row, float *sums);

/* Puts each source's sampled @texels in front of the backdrop. */
void gs_cpu_flatten (const GsCpuPass *pass, const GsJob *job, guint8 *const *texels, int count);
#endif
