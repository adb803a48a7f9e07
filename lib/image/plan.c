#include "image/plan.h"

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

static void
add_job (GsImagePlan *plan, int lattice)
{
  const GsFormat *in = plan->config.in.format, *out = plan->config.out.format;
  GsJob job = { .lattice = lattice };
  guint written = 0, read = 0;

  for (int c = 0; c < GS_MAX_COMPONENTS; c++) {
    if (out->components[c].depth && lattice_of (&out->components[c]) == lattice)
      written |= 1 << c;
  }
  if (!written)
    return;
  for (int c = 0; c < 3; c++) {
    for (int k = 0; k < 4 && (written & 1 << c); k++) {
      job.converts |= plan->conversion.m[c][k] != (c == k);
      read |= (k < 3 && plan->conversion.m[c][k] != 0) << k;
    }
  }
  gboolean writes_alpha = (written & 1 << GS_ALPHA) && !plan->to_tensor;
  gboolean reads_alpha =
      writes_alpha && (gs_format_has_alpha (in) || (in->alpha_is_padding && out->alpha_is_padding));

  job.n_sinks = find_texels (out, written, job.sinks);
  job.n_sources = find_texels (in, read | reads_alpha << GS_ALPHA, job.sources);
  if (writes_alpha && !reads_alpha)
    add_alpha_source (&plan->config, &job);
  job.size[0] = gs_subsampled (plan->config.out.width, plan->out[lattice][0].shift);
  job.size[1] = gs_subsampled (plan->config.out.height, plan->out[lattice][1].shift);
  plan->jobs[plan->n_jobs++] = job;
}

void
gs_image_plan_init (GsImagePlan *plan, const GsPassConfig *config)
{
  static const GsColourMap swap_red_and_blue = { { { 0, 0, 1 }, { 0, 1, 0 }, { 1, 0, 0 } } };
  const GsTensorDesc *tensor = &config->tensor;
  const GsFrameDesc *in = &plan->config.in, *out = &plan->config.out;

  *plan = (GsImagePlan){ .config = *config, .to_tensor = !config->out.format };
  if (plan->to_tensor) {
    plan->config.out =
        (GsFrameDesc){ gs_format_find (tensor->channels == GS_TENSOR_GRAY ? "GRAY8" : "RGBx"),
          tensor->width, tensor->height, { .matrix = GS_MATRIX_BT601, .full_range = TRUE } };
  }
  find_spacings (in, plan->in);
  find_spacings (out, plan->out);

  GsColourMap to_rgb = gs_colour_to_rgb (in->format, &in->colour);
  GsColourMap from_rgb = gs_colour_from_rgb (out->format, &out->colour);
  if (plan->to_tensor && tensor->channels == GS_TENSOR_BGR)
    to_rgb = gs_colour_map_then (&to_rgb, &swap_red_and_blue);
  plan->conversion = gs_colour_map_then (&to_rgb, &from_rgb);

  for (int lattice = 0; lattice < GS_N_LATTICES; lattice++)
    add_job (plan, lattice);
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

GsSpan
gs_spacing_cover (const GsSpacing *spacing, const GsRect *rect, int axis)
{
  int start = axis ? rect->y : rect->x, length = axis ? rect->height : rect->width;
  int first = start >> spacing->shift;

  return (GsSpan){ first, gs_subsampled (start + length, spacing->shift) - first };
}

void
gs_border_codes (const GsFrameDesc *desc, guint32 argb, int codes[GS_MAX_COMPONENTS])
{
  double exact[GS_MAX_COMPONENTS];

  gs_colour_encode (desc->format, &desc->colour, argb, exact);
  for (int c = 0; c < GS_MAX_COMPONENTS; c++) {
    int max = c == GS_ALPHA ? 255 : gs_component_max (&desc->format->components[0]);
    codes[c] = CLAMP (lround (exact[c]), 0, max);
  }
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
