/* The pass on the CPU. Threads take bands of output rows. For each run of a row, every source is
 * sampled into texels of its own layout, which are then converted and packed; when that would
 * change nothing, the sampler writes straight into the output.
 *
 * store.c, resize.c and warp.c are templates, built once for each instruction set. */
#pragma once

#include "base/isa.h"
#include "image/mapping.h"
#include "image/pass-private.h"
#include "image/taps.h"

G_STATIC_ASSERT (G_BYTE_ORDER == G_LITTLE_ENDIAN);

/* Rows in scratch memory and tables go on for this many bytes, for whole vectors at their ends. */
#define GS_CPU_OVERHANG 256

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
  gboolean direct; /* sampling source i makes sink i */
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
  int border[GS_MAX_COMPONENTS]; /* in the output's codes */
  int band_rows;
};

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

/* Where @sink's texel (@x, @y) goes. */
static inline guint8 *
gs_cpu_target (const GsCpuPass *pass, const GsTexel *sink, int x, int y)
{
  return gs_plane_row (&pass->call->out->planes[sink->plane], y) + (gsize) x * sink->bytes;
}

void gs_sampler_init (GsSampler *sampler, const GsJob *job, const GsTexel *source);
void gs_sampler_clear (GsSampler *sampler);

/* @row_bytes is how much of each input row may be read. */
void gs_sampler_update (
    GsSampler *sampler, const GsTexel *source, const GsTaps taps[2], gsize row_bytes);

#ifdef GS_ISA_SUFFIX
#define gs_cpu_store GS_ISA_NAME (gs_cpu_store)
#define gs_cpu_fill GS_ISA_NAME (gs_cpu_fill)

/* Converts and writes @count samples from (@x, @y), given a run for each of @job's sources. */
void gs_cpu_store (
    const GsCpuPass *pass, const GsJob *job, const GsRun *runs, int x, int y, int count);

/* Writes the border there. */
void gs_cpu_fill (const GsCpuPass *pass, const GsJob *job, int x, int y, int count);
#endif
