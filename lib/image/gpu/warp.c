#include <string.h>

#include "device/source.h"
#include "image/gpu/gpu.h"

static gboolean
warp_init (GsPass *base, GError **error)
{
  GsGpuPass *pass = (GsGpuPass *) base;
  const GsPassConfig *config = &base->scheme.config;
  g_autoptr (GString) source = g_string_new (NULL);
  int taps = gs_warp_taps (config->method);
  gboolean is_light = taps < 4 && base->scheme.jobs[0].n_sources == 1;
  int down = (is_light ? 4 : 2) << gs_gpu_pass_unrolls (pass);

  gs_source_define_int (source, "MAP", config->map);
  gs_source_define_int (source, "EDGES", config->edges);
  gs_source_define_int (source, "TAPS", taps);
  gs_source_define_int (source, "INSIDE_BATCH", is_light ? down : 1);
  gs_source_define_int (source, "EDGE_BATCH", is_light && gs_gpu_pass_unrolls (pass) ? 4 : 1);
  return gs_gpu_pass_build (pass, "warp", source, 1, down, error);
}

static void
warp_clear (GsPass *base)
{
  gs_gpu_pass_clear ((GsGpuPass *) base);
}

/* Splits each row so that the coarse part gives multiples of one quantum, below 2^24 of them. */
static void
split_matrix (WarpJob *warp, const double matrix[9], const int size[2])
{
  for (int row = 0; row < 3; row++) {
    const double *m = &matrix[3 * row];
    int exponent;
    frexp (fabs (m[0]) * size[0] + fabs (m[1]) * size[1] + fabs (m[2]), &exponent);
    for (int column = 0; column < 3; column++) {
      double coarse = ldexp (rint (ldexp (m[column], 23 - exponent)), exponent - 23);
      warp->coarse[3 * row + column] = coarse;
      warp->fine[3 * row + column] = m[column] - coarse;
      if (column < 2)
        warp->steps[column][row] = m[column];
    }
  }
}

/* The kernel counts chroma samples from the one that covers @source's corner. */
static void
move_alpha (Frames *frames, const GsRect *source)
{
  int x = source->x & ~1, y = source->y & ~1;

  frames->alpha.offset += y * frames->alpha.stride + x;
  frames->alpha_last[0] -= x;
  frames->alpha_last[1] -= y;
}

static gboolean
warp_enqueue (GsPass *base, const GsPassCall *call, GError **error)
{
  GsGpuPass *pass = (GsGpuPass *) base;
  const GsScheme *scheme = &base->scheme;
  Frames frames;
  Warp warp = { 0 };

  gs_gpu_pass_describe (pass, call, &frames);
  move_alpha (&frames, &call->geometry->source);
  for (int j = 0; j < scheme->n_jobs; j++) {
    GsMapping mapping;
    gs_mapping_init (&mapping, scheme, &scheme->jobs[j], call->in, call->geometry);
    split_matrix (&warp.jobs[j], mapping.matrix, scheme->jobs[j].size);
    memcpy (warp.jobs[j].axes, mapping.axes, sizeof mapping.axes);
    for (int s = 0; s < scheme->jobs[j].n_sources; s++) {
      frames.jobs[j].sources[s].offset = mapping.origins[s];
      warp.jobs[j].borders[s] = mapping.borders[s];
    }
    warp.lens = mapping.lens;
  }
  return gs_gpu_pass_launch (pass, call, &frames, &GS_ARG_VALUE (warp), 1, error);
}

const GsPassForm gs_gpu_warp_form = { sizeof (GsGpuPass), warp_init, warp_clear, warp_enqueue };
