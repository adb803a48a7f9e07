#include "image/scheme.h"

#include <math.h>

static int
lattice_of (const GsComponent *component)
{
  return component->shift_x || component->shift_y ? GS_LATTICE_CHROMA : GS_LATTICE_FULL;
}

static void
find_spacings (const GsFrameDesc *desc, GsSpacing spacings[GS_N_LATTICES][2])
{
  const GsComponent *u = &desc->format->components[1];

  spacings[GS_LATTICE_CHROMA][0] =
      (GsSpacing){ u->shift_x, gs_siting_offset (u->shift_x, desc->colour.cosited_x) };
  spacings[GS_LATTICE_CHROMA][1] =
      (GsSpacing){ u->shift_y, gs_siting_offset (u->shift_y, desc->colour.cosited_y) };
}

/* Lists the texels that hold any of the components in the bit set @wanted. */
static int
find_texels (const GsFormat *format, guint wanted, GsTexel *texels)
{
  int count = 0;

  for (int c = 0; c < GS_MAX_COMPONENTS; c++) {
    const GsComponent *component = &format->components[c];
    if (!component->depth || !(wanted & 1 << c))
      continue;
    GsTexel texel = { component->plane, component->step, component->depth, lattice_of (component),
      TRUE, { -1, -1, -1, -1 } };
    for (int k = 0; k < GS_MAX_COMPONENTS; k++) {
      const GsComponent *other = &format->components[k];
      if (!other->depth || other->plane != texel.plane)
        continue;
      if (lattice_of (other) != texel.lattice) {
        texel.whole = FALSE;
      } else if (wanted & 1 << k) {
        texel.position[k] = 8 * other->offset + other->bit_shift;
        wanted &= ~(1U << k);
      }
    }
    texels[count++] = texel;
  }
  return count;
}

static void
add_alpha_source (const GsPassConfig *config, GsJob *job)
{
  gboolean shows_border = config->map != GS_MAP_RESIZE;

  if (shows_border && gs_format_has_alpha (config->out.format)) {
    job->sources[job->n_sources++] =
        (GsTexel){ GS_PLANE_OPAQUE, 1, 8, GS_LATTICE_FULL, TRUE, { -1, -1, -1, 0 } };
  }
}

/* The input's colour components that those in the bit set @written are made of. */
static guint
find_read (const GsScheme *scheme, guint written, gboolean *converts)
{
  const GsColourMap *map = scheme->changes_light ? &scheme->to_signals : &scheme->conversion;
  guint read = 0;

  *converts = scheme->changes_light;
  for (int c = 0; c < 3; c++) {
    for (int k = 0; k < 4 && (scheme->changes_light || (written & 1 << c)); k++) {
      *converts |= map->m[c][k] != (c == k);
      read |= (k < 3 && map->m[c][k] != 0) << k;
    }
  }
  return read;
}

/* The bit set of @format's components on @lattice. */
static guint
components_on (const GsFormat *format, int lattice)
{
  guint set = 0;

  for (int c = 0; c < GS_MAX_COMPONENTS; c++) {
    if (format->components[c].depth && lattice_of (&format->components[c]) == lattice)
      set |= 1 << c;
  }
  return set;
}

static void
add_job (GsScheme *scheme, int lattice)
{
  const GsFormat *in = scheme->config.in.format, *out = scheme->config.out.format;
  GsJob job = { .lattice = lattice, .alpha_source = -1 };
  guint written = components_on (out, lattice);

  if (!written)
    return;
  guint read = find_read (scheme, written, &job.converts);
  gboolean writes_alpha = (written & 1 << GS_ALPHA) && !scheme->to_tensor;
  gboolean weighs_pixels = scheme->weighs && (read & components_on (in, GS_LATTICE_FULL));
  gboolean reads_alpha = gs_format_has_alpha (in)
      ? writes_alpha || weighs_pixels || scheme->flattens
      : writes_alpha && in->alpha_is_padding && out->alpha_is_padding;

  job.n_sinks = find_texels (out, written, job.sinks);
  job.n_sources = find_texels (in, read | reads_alpha << GS_ALPHA, job.sources);
  if (writes_alpha && !reads_alpha)
    add_alpha_source (&scheme->config, &job);
  if (job.n_sources && job.sources[job.n_sources - 1].position[GS_ALPHA] >= 0)
    job.alpha_source = job.n_sources - 1;
  job.size[0] = gs_subsampled (scheme->config.out.width, scheme->out[lattice][0].shift);
  job.size[1] = gs_subsampled (scheme->config.out.height, scheme->out[lattice][1].shift);
  scheme->jobs[scheme->n_jobs++] = job;
}

static void
derive_colour (GsScheme *scheme)
{
  static const GsColourMap swap_red_and_blue = { { { 0, 0, 1 }, { 0, 1, 0 }, { 1, 0, 0 } } };
  const GsFrameDesc *in = &scheme->config.in, *out = &scheme->config.out;

  scheme->to_signals = gs_colour_to_rgb (in->format, &in->colour);
  scheme->conversion = gs_colour_from_rgb (out->format, &out->colour);
  if (scheme->to_tensor && scheme->config.tensor.channels == GS_TENSOR_BGR)
    scheme->conversion = gs_colour_map_then (&swap_red_and_blue, &scheme->conversion);
  scheme->changes_light = gs_light_differs (&in->colour, &out->colour);
  if (scheme->changes_light)
    scheme->light = gs_light_map (&in->colour, &out->colour);
  else
    scheme->conversion = gs_colour_map_then (&scheme->to_signals, &scheme->conversion);
}

static void
derive_alpha (GsScheme *scheme)
{
  const GsPassConfig *config = &scheme->config;
  gboolean in = gs_format_has_alpha (config->in.format);
  gboolean out = gs_format_has_alpha (config->out.format);

  if (in)
    find_texels (config->in.format, 1 << GS_ALPHA, &scheme->alpha);
  scheme->weighs = config->method != GS_METHOD_NEAREST &&
      (in || (out && config->map != GS_MAP_RESIZE && config->edges == GS_EDGES_BORDER));
  scheme->flattens = in && !out;
}

void
gs_scheme_init (GsScheme *scheme, const GsPassConfig *config)
{
  const GsTensorDesc *tensor = &config->tensor;

  *scheme = (GsScheme){ .config = *config, .to_tensor = !config->out.format };
  if (scheme->to_tensor) {
    scheme->config.out =
        (GsFrameDesc){ gs_format_find (tensor->channels == GS_TENSOR_GRAY ? "GRAY8" : "RGBx"),
          tensor->width, tensor->height, { .matrix = GS_MATRIX_BT601, .full_range = TRUE } };
  }
  find_spacings (&scheme->config.in, scheme->in);
  find_spacings (&scheme->config.out, scheme->out);
  derive_colour (scheme);
  derive_alpha (scheme);
  for (int lattice = 0; lattice < GS_N_LATTICES; lattice++)
    add_job (scheme, lattice);
}

gboolean
gs_job_reads (const GsJob *job, int lattice)
{
  for (int s = 0; s < job->n_sources; s++) {
    if (job->sources[s].lattice == lattice)
      return TRUE;
  }
  return FALSE;
}

GsSampleRange
gs_spacing_cover (const GsSpacing *spacing, const GsRect *rect, int axis)
{
  int start = axis ? rect->y : rect->x, length = axis ? rect->height : rect->width;
  int first = start >> spacing->shift;

  return (GsSampleRange){ first, gs_subsampled (start + length, spacing->shift) - first };
}

static void
find_border (
    const GsScheme *scheme, const GsFrameDesc *desc, guint32 argb, int codes[GS_MAX_COMPONENTS])
{
  const GsFrameDesc *out = &scheme->config.out;
  double exact[GS_MAX_COMPONENTS];

  gs_colour_encode_before (desc->format, &desc->colour, &out->colour, argb, exact);
  for (int c = 0; c < 3; c++)
    codes[c] = CLAMP (lround (exact[c]), 0, gs_component_max (&desc->format->components[0]));
  codes[GS_ALPHA] = gs_format_has_alpha (out->format) ? argb >> 24 : 255;
}

void
gs_output_border (const GsScheme *scheme, guint32 argb, int codes[GS_MAX_COMPONENTS])
{
  find_border (scheme, &scheme->config.out, argb, codes);
  if (scheme->to_tensor && scheme->config.tensor.channels == GS_TENSOR_BGR) {
    int red = codes[0];
    codes[0] = codes[2];
    codes[2] = red;
  }
}

void
gs_input_border (const GsScheme *scheme, guint32 argb, int codes[GS_MAX_COMPONENTS])
{
  find_border (scheme, &scheme->config.in, argb, codes);
}

guint32
gs_texel_pack (const GsTexel *texel, const int codes[GS_MAX_COMPONENTS])
{
  guint32 word = 0;

  for (int c = 0; c < GS_MAX_COMPONENTS; c++) {
    if (texel->position[c] >= 0)
      word |= (guint32) codes[c] << texel->position[c];
  }
  return word;
}
