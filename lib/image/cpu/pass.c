#include <string.h>

#include "image/cpu/cpu.h"

GS_ISA_DECLARE (const GsRowsFunc, gs_cpu_resize_rows);
GS_ISA_DECLARE (const GsRowsFunc, gs_cpu_warp_rows);

/* Output rows in a task. A warp works in tiles of this height, which keeps a turned picture's
 * input in the cache. */
#define BAND_ROWS 32

/* Less work than this many samples is not worth waking a thread for. */
#define SAMPLES_PER_THREAD 16384

/* Rounds to the nearest, and ties to even. */
static guint16
float_to_half (float value)
{
  guint16 sign = signbit (value) ? 0x8000 : 0;
  int exponent;

  if (!(fabs (value) < 65520))
    return sign | (isnan (value) ? 0x7E00 : 0x7C00);
  frexp (MAX (fabs (value), 0x1p-14F), &exponent);
  return sign | (((exponent + 13) << 10) + lrint (ldexp (fabs (value), 11 - exponent)));
}

static void
fill_tensor_values (GsCpuPass *pass, const GsTensorDesc *tensor)
{
  for (int c = 0; c < gs_tensor_channels (tensor); c++) {
    for (int level = 0; level < 256; level++) {
      float value = (level - tensor->mean[c]) / tensor->std[c];
      if (tensor->half)
        pass->tensor_values[c][level] = float_to_half (value);
      else
        memcpy (&pass->tensor_values[c][level], &value, sizeof value);
    }
  }
}

static gboolean
is_direct (const GsScheme *scheme, const GsJob *job)
{
  if (scheme->to_tensor || job->converts || gs_job_sources_kept (scheme, job) != job->n_sinks)
    return FALSE;
  for (int s = 0; s < job->n_sinks; s++) {
    const GsTexel *source = &job->sources[s], *sink = &job->sinks[s];
    if (!sink->whole || source->bytes != sink->bytes ||
        memcmp (source->position, sink->position, sizeof sink->position) != 0)
      return FALSE;
  }
  return TRUE;
}

static gsize
scratch_row (gsize bytes)
{
  return (bytes + GS_CPU_OVERHANG + 63) / 64 * 64;
}

static gboolean
make_scratch (GsCpuPass *pass, GError **error)
{
  const GsPassConfig *config = &pass->base.scheme.config;
  guint slots = gs_workers_count (gs_device_get_workers (pass->base.device), 0);
  gsize sampled = scratch_row (4 * config->out.width), pairs = scratch_row (8 * config->out.width);
  gsize sums = scratch_row (4 * sizeof (float) * config->in.width);

  pass->scratch = g_new (GsScratch, slots);
  pass->scratch_memory =
      g_try_malloc0 (slots * (GS_MAX_COMPONENTS * sampled + 2 * pairs + sums) + 64);
  if (!pass->scratch_memory)
    return gs_fail (error, GS_ERROR_NO_MEMORY, "there is no memory for resizing");

  guint8 *next = pass->scratch_memory + (-(guintptr) pass->scratch_memory & 63);
  for (GsScratch *scratch = pass->scratch; scratch < pass->scratch + slots; scratch++) {
    for (int s = 0; s < GS_MAX_COMPONENTS; s++, next += sampled)
      scratch->sampled[s] = next;
    for (int row = 0; row < 2; row++, next += pairs)
      scratch->pairs[row] = next;
    scratch->sums = (float *) next;
    next += sums;
  }
  return TRUE;
}

static void
prepare_resize (GsCpuPass *pass, const GsGeometry *geometry)
{
  const GsScheme *scheme = &pass->base.scheme;
  const GsFrameDesc *in = &scheme->config.in;

  for (int j = 0; j < scheme->n_jobs; j++) {
    const GsJob *job = &scheme->jobs[j];
    GsCpuJob *state = &pass->jobs[j];
    gs_job_taps_update (state->taps, scheme, job, geometry);
    for (int s = 0; s < job->n_sources; s++) {
      const GsTexel *source = &job->sources[s];
      gs_sampler_update (&state->samplers[s], source, state->taps[source->lattice],
          gs_format_row_bytes (in->format, source->plane, in->width));
    }
  }
  pass->prepared = *geometry;
}

static gboolean
cpu_init (GsPass *base, GError **error)
{
  GsCpuPass *pass = (GsCpuPass *) base;
  const GsScheme *scheme = &base->scheme;
  GsIsa isa = gs_isa_best ();

  pass->opaque_row = memset (g_malloc (GS_MAX_FRAME_SIZE), 255, GS_MAX_FRAME_SIZE);
  for (int j = 0; j < scheme->n_jobs; j++)
    pass->jobs[j].direct = is_direct (scheme, &scheme->jobs[j]);
  if (scheme->config.map != GS_MAP_RESIZE) {
    pass->make_rows = *GS_ISA_SELECT (gs_cpu_warp_rows, isa);
    return TRUE;
  }
  pass->make_rows = *GS_ISA_SELECT (gs_cpu_resize_rows, isa);
  for (int j = 0; j < scheme->n_jobs; j++) {
    const GsJob *job = &scheme->jobs[j];
    gs_job_taps_init (pass->jobs[j].taps, scheme, job);
    for (int s = 0; s < job->n_sources; s++)
      gs_sampler_init (&pass->jobs[j].samplers[s], job, &job->sources[s]);
  }
  if (scheme->to_tensor)
    fill_tensor_values (pass, &scheme->config.tensor);
  return make_scratch (pass, error);
}

static void
cpu_clear (GsPass *base)
{
  GsCpuPass *pass = (GsCpuPass *) base;

  for (int j = 0; j < GS_N_LATTICES; j++) {
    gs_job_taps_clear (pass->jobs[j].taps);
    for (int s = 0; s < GS_MAX_COMPONENTS; s++)
      gs_sampler_clear (&pass->jobs[j].samplers[s]);
  }
  g_free (pass->opaque_row);
  g_free (pass->scratch);
  g_free (pass->scratch_memory);
}

/* One task makes all of a band's jobs, in order, since YUY2's two share their rows. */
static void
make_band (guint task, guint slot, gpointer data)
{
  const GsCpuPass *pass = data;
  const GsScheme *scheme = &pass->base.scheme;

  for (int j = 0; j < scheme->n_jobs; j++) {
    int rows = pass->band_rows >> scheme->out[scheme->jobs[j].lattice][1].shift;
    int first = task * rows;
    pass->make_rows (pass, j, first, MIN (first + rows, scheme->jobs[j].size[1]),
        pass->scratch ? &pass->scratch[slot] : NULL);
  }
}

static gboolean
alpha_is_unset (const GsCpuPass *pass)
{
  const GsScheme *scheme = &pass->base.scheme;

  for (int i = 0; i < GS_ALPHA_PROBES * GS_ALPHA_PROBES; i++) {
    int x = (i % GS_ALPHA_PROBES * 2 + 1) * scheme->config.in.width / (2 * GS_ALPHA_PROBES);
    int y = (i / GS_ALPHA_PROBES * 2 + 1) * scheme->config.in.height / (2 * GS_ALPHA_PROBES);
    if (gs_cpu_alpha_texel (pass, x, y)[scheme->alpha.position[GS_ALPHA] / 8])
      return FALSE;
  }
  return TRUE;
}

/* A warp reads a plane of alpha through first, since that costs less than sampling it. */
static gboolean
is_known_opaque (const GsCpuPass *pass)
{
  const GsScheme *scheme = &pass->base.scheme;

  if (!gs_scheme_has_alpha_plane (scheme) || scheme->config.map == GS_MAP_RESIZE)
    return !scheme->alpha.depth || (scheme->to_tensor && alpha_is_unset (pass));
  for (int y = 0; y < scheme->config.in.height; y++) {
    if (memcmp (gs_cpu_alpha_texel (pass, 0, y), pass->opaque_row, scheme->config.in.width) != 0)
      return FALSE;
  }
  return TRUE;
}

static gboolean
cpu_enqueue (GsPass *base, const GsPassCall *call, GError **error)
{
  GsCpuPass *pass = (GsCpuPass *) base;
  const GsScheme *scheme = &base->scheme;
  const GsFrameDesc *in = &scheme->config.in, *out = &scheme->config.out;
  GsWorkers *workers = gs_device_get_workers (base->device);
  guint work = MAX (in->width * in->height, out->width * out->height);
  guint threads = MIN (gs_workers_count (workers, call->n_threads), work / SAMPLES_PER_THREAD + 1);

  if (scheme->config.map != GS_MAP_RESIZE) {
    for (int j = 0; j < scheme->n_jobs; j++)
      gs_mapping_init (&pass->jobs[j].mapping, scheme, &scheme->jobs[j], call->in, call->geometry);
  } else if (!gs_taps_same_geometry (&pass->prepared, call->geometry)) {
    prepare_resize (pass, call->geometry);
  }
  gs_output_border (scheme, call->geometry->border, pass->border);
  if (scheme->weighs || scheme->flattens)
    gs_input_border (scheme, call->geometry->border, pass->backdrop);
  pass->call = call;
  pass->band_rows = CLAMP (out->height / (8 * (int) threads) * 2, 2, BAND_ROWS);
  gs_queue_begin_host_work (call->queue, scheme->config.map == GS_MAP_RESIZE ? "resize" : "warp");
  pass->is_opaque = is_known_opaque (pass);
  gs_workers_run (
      workers, threads, (out->height + pass->band_rows - 1) / pass->band_rows, make_band, pass);
  gs_queue_end_host_work (call->queue);
  pass->call = NULL;
  return TRUE;
}

const GsPassForm gs_cpu_pass_form = { sizeof (GsCpuPass), cpu_init, cpu_clear, cpu_enqueue };
