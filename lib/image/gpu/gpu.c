#include "image/gpu/gpu.h"

#include <string.h>

#include "device/source.h"

/* Each row of a group is one warp, so that its accesses coalesce. */
static void
choose_group (GsGpuPass *pass)
{
  guint most = gs_device_get_info (pass->base.device)->max_group_size;

  pass->group[0] = CLAMP (most, 1, 32);
  pass->group[1] = CLAMP (most / 32, 1, 4);
}

/* Unused entries repeat the first, so that dead code never divides by zero or shifts too far. */
static void
append_texels (GString *text, const GsTexel *texels, int count, int slots)
{
  g_string_append (text, "{");
  for (int i = 0; i < slots; i++) {
    const GsTexel *t = &texels[i < count ? i : 0];
    g_string_append_printf (text, "{%d,%d,%d,%d,{%d,%d,%d,%d}},",
        t->plane == GS_PLANE_OPAQUE ? 0 : t->bytes, t->depth, t->lattice, t->whole, t->position[0],
        t->position[1], t->position[2], t->position[3]);
  }
  g_string_append (text, "},");
}

static void
define_jobs (GString *source, const GsGpuPass *pass)
{
  const GsScheme *scheme = &pass->base.scheme;
  const GsJob *last = &scheme->jobs[scheme->n_jobs - 1];
  int max_sources = MAX (scheme->jobs[0].n_sources, last->n_sources);
  int max_sinks = MAX (scheme->jobs[0].n_sinks, last->n_sinks);
  g_autoptr (GString) table = g_string_new ("{");

  for (int j = 0; j < scheme->n_jobs; j++) {
    const GsJob *job = &scheme->jobs[j];
    g_string_append_printf (table, "{%d,%d,%d,%d,%d,%d,", job->converts, job->n_sources,
        job->n_sinks, job->alpha_source, pass->block[j][0], pass->block[j][1]);
    append_texels (table, job->sources, job->n_sources, max_sources);
    append_texels (table, job->sinks, job->n_sinks, max_sinks);
    g_string_append (table, "},");
  }
  gs_source_define (source, "JOBS", g_string_append (table, "}")->str);
  gs_source_define_int (source, "N_JOBS", scheme->n_jobs);
  gs_source_define_int (source, "MAX_SOURCES", max_sources);
  gs_source_define_int (source, "MAX_SINKS", max_sinks);
}

static void
define_colour (GString *source, const GsScheme *scheme)
{
  gs_source_define_int (source, "INPUT_HAS_ALPHA", scheme->alpha.depth > 0);
  gs_source_define_int (source, "ALPHA_PROBES", GS_ALPHA_PROBES);
  gs_source_define_int (source, "WEIGHS", scheme->weighs);
  gs_source_define_int (source, "FLATTENS", scheme->flattens);
  gs_source_define_int (source, "CHANGES_LIGHT", scheme->changes_light);
  gs_source_define_int (source, "FROM_CURVE", scheme->light.from.curve);
  gs_source_define_int (source, "TO_CURVE", scheme->light.to.curve);
  gs_source_define_int (source, "TONE_MAPS", scheme->light.tone_maps);
}

gboolean
gs_gpu_pass_build (
    GsGpuPass *pass, const char *name, GString *source, int across, int down, GError **error)
{
  const GsScheme *scheme = &pass->base.scheme;
  const GsTensorDesc *tensor = &scheme->config.tensor;
  g_autofree char *file = g_strdup_printf ("image/%s.cl", name);
  g_autofree char *unaligned = g_strdup_printf ("%s_unaligned", name);

  for (int j = 0; j < scheme->n_jobs; j++) {
    const GsSpacing *spacings = scheme->out[scheme->jobs[j].lattice];
    pass->block[j][0] = MAX (across >> spacings[0].shift, 1);
    pass->block[j][1] = MAX (down >> spacings[1].shift, 1);
  }
  choose_group (pass);
  define_jobs (source, pass);
  define_colour (source, scheme);
  gs_source_define_int (source, "MAX_ACROSS", across);
  gs_source_define_int (source, "MAX_DOWN", down);
  gs_source_define_int (source, "GROUP_X", pass->group[0]);
  gs_source_define_int (source, "GROUP_Y", pass->group[1]);
  gs_source_define_int (
      source, "TENSOR_CHANNELS", scheme->to_tensor ? gs_tensor_channels (tensor) : 0);
  gs_source_define_int (source, "TENSOR_HALF", scheme->to_tensor && tensor->half);
  gs_source_include (source, "image/coordinates.h");
  gs_source_include (source, "image/curves.h");
  gs_source_include (source, "image/arguments.h");
  gs_source_include (source, "image/texel.cl");
  gs_source_include (source, "image/alpha.cl");
  gs_source_include (source, file);

  pass->program = gs_program_acquire (pass->base.device, name, source->str, error);
  for (int aligned = 0; aligned < 2 && pass->program; aligned++) {
    pass->kernels[aligned] = gs_kernel_new (
        pass->program, aligned ? name : unaligned, pass->group[0], pass->group[1], error);
    if (!pass->kernels[aligned])
      return FALSE;
  }
  return pass->program != NULL;
}

void
gs_gpu_pass_clear (GsGpuPass *pass)
{
  for (int aligned = 0; aligned < 2; aligned++)
    g_clear_pointer (&pass->kernels[aligned], gs_kernel_free);
  g_clear_pointer (&pass->program, gs_program_release);
}

static void
describe_planes (Plane *planes, const GsTexel *texels, int count, const GsFrame *frame)
{
  for (int i = 0; i < count; i++) {
    if (texels[i].plane != GS_PLANE_OPAQUE) {
      const GsPlane *plane = &frame->planes[texels[i].plane];
      planes[i] = (Plane){ plane->offset, plane->stride };
    }
  }
}

static void
describe_tensor (Frames *frames, const GsTensorDesc *tensor)
{
  int bytes = gs_tensor_element_bytes (tensor);

  frames->jobs[0].sinks[0].stride = tensor->y_stride * bytes;
  frames->tensor_x_stride = tensor->x_stride * bytes;
  frames->tensor_channel_stride = tensor->channel_stride * bytes;
  memcpy (frames->mean, tensor->mean, sizeof frames->mean);
  memcpy (frames->std, tensor->std, sizeof frames->std);
}

static void
describe_alpha (Frames *frames, const GsScheme *scheme, const GsPassCall *call)
{
  int border[GS_MAX_COMPONENTS];

  gs_input_border (scheme, call->geometry->border, border);
  for (int c = 0; c < GS_MAX_COMPONENTS; c++)
    frames->border[c] = border[c];
  if (gs_scheme_has_alpha_plane (scheme))
    describe_planes (&frames->alpha, &scheme->alpha, 1, call->in);
  frames->alpha_last[0] = scheme->config.in.width - 1;
  frames->alpha_last[1] = scheme->config.in.height - 1;
}

static guint
count_groups (const GsGpuPass *pass, int job, int axis)
{
  guint samples = pass->group[axis] * pass->block[job][axis];

  return (pass->base.scheme.jobs[job].size[axis] + samples - 1) / samples;
}

void
gs_gpu_pass_describe (const GsGpuPass *pass, const GsPassCall *call, Frames *frames)
{
  const GsScheme *scheme = &pass->base.scheme;

  *frames = (Frames){ .light = pass->base.light };
  for (int j = 0; j < scheme->n_jobs; j++) {
    const GsJob *job = &scheme->jobs[j];
    describe_planes (frames->jobs[j].sources, job->sources, job->n_sources, call->in);
    describe_planes (frames->jobs[j].sinks, job->sinks, job->n_sinks, call->out);
    frames->jobs[j].width = job->size[0];
    frames->jobs[j].height = job->size[1];
    frames->jobs[j].first_group = j ? count_groups (pass, 0, 0) : 0;
  }
  for (int i = 0; i < 12; i++)
    frames->conversion[i / 4][i % 4] = scheme->conversion.m[i / 4][i % 4];
  if (scheme->to_tensor)
    describe_tensor (frames, &scheme->config.tensor);
  if (scheme->weighs || scheme->flattens)
    describe_alpha (frames, scheme, call);
}

/* Whether each run of @across texels that is 2 or 4 bytes long can be moved as one word. */
static gboolean
are_aligned (const Plane *planes, const GsTexel *texels, int count, int across)
{
  for (int i = 0; i < count; i++) {
    int word = texels[i].bytes == 3 ? 1 : MIN (texels[i].bytes * across, 4);
    if ((planes[i].offset | planes[i].stride) % word)
      return FALSE;
  }
  return TRUE;
}

gboolean
gs_gpu_pass_launch (GsGpuPass *pass, const GsPassCall *call, const Frames *frames,
    const GsArg *extra, guint n_extra, GError **error)
{
  const GsScheme *scheme = &pass->base.scheme;
  GsArg args[GS_MAX_ARGS] = { GS_ARG_BUFFER (call->in->planes[0].buffer),
    GS_ARG_BUFFER (call->out->planes[0].buffer), GS_ARG_VALUE (*frames) };
  GsGrid grid = { 0, 0, 1 };
  gboolean aligned = (frames->alpha.offset | frames->alpha.stride) % 2 == 0;

  for (int j = 0; j < scheme->n_jobs; j++) {
    const GsJob *job = &scheme->jobs[j];
    grid.x += count_groups (pass, j, 0);
    grid.y = MAX (grid.y, count_groups (pass, j, 1));
    aligned = aligned && are_aligned (frames->jobs[j].sources, job->sources, job->n_sources, 1) &&
        (scheme->to_tensor ||
            are_aligned (frames->jobs[j].sinks, job->sinks, job->n_sinks, pass->block[j][0]));
  }
  memcpy (&args[3], extra, n_extra * sizeof *extra);
  return gs_queue_launch (call->queue, pass->kernels[aligned], grid, args, 3 + n_extra, error);
}
