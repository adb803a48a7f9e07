#include "image/mapping.h"

#include "image/matrix.h"

G_STATIC_ASSERT (
    (int) MAP_PERSPECTIVE == GS_MAP_PERSPECTIVE && (int) MAP_FISHEYE == GS_MAP_FISHEYE);
G_STATIC_ASSERT ((int) EDGES_WRAP == GS_EDGES_WRAP && (int) EDGES_MIRROR == GS_EDGES_MIRROR);

static gboolean
same_lattice (const GsSpacing a[2], const GsSpacing b[2])
{
  return a[0].shift == b[0].shift && a[0].offset == b[0].offset && a[1].shift == b[1].shift &&
      a[1].offset == b[1].offset;
}

gboolean
gs_mapping_has_slack (const GsScheme *scheme, const GsJob *job, int lattice)
{
  return scheme->config.edges == GS_EDGES_BORDER &&
      !same_lattice (scheme->in[lattice], scheme->out[job->lattice]);
}

/* A quarter turn or flip moves chroma samples off their siting, and interpolating them back would
 * blur. They are moved whole instead, by under a pixel from where they belong. */
static void
snap_chroma (GsMapping *mapping, const GsSpacing spacings[2], const GsGeometry *geometry)
{
  const double *m = geometry->matrix;
  gboolean swaps = m[0] == 0;

  if (!gs_matrix_turns_or_flips (m) || (swaps && spacings[0].shift != spacings[1].shift))
    return;
  for (int axis = 0; axis < 2; axis++) {
    SampleAxis *samples = &mapping->axes[GS_LATTICE_CHROMA][axis];
    int corner = axis ? geometry->source.y : geometry->source.x;
    int pixel = corner + (int) m[3 * axis + 2];
    int whole = (pixel >> spacings[axis].shift) - (corner >> spacings[axis].shift);
    samples->offset = whole - mapping->matrix[3 * axis + 2] * samples->scale;
  }
}

static void
find_axes (GsMapping *mapping, const GsScheme *scheme, const GsJob *job, const GsRect *source)
{
  for (int lattice = 0; lattice < GS_N_LATTICES; lattice++) {
    for (int axis = 0; axis < 2; axis++) {
      const GsSpacing *spacing = &scheme->in[lattice][axis];
      GsSampleRange span = gs_spacing_cover (spacing, source, axis);
      double scale = 1.0 / (1 << spacing->shift);
      mapping->axes[lattice][axis] = (SampleAxis){
        .scale = scale,
        .offset = ((axis ? source->y : source->x) - spacing->offset) * scale - span.first,
        .slack = gs_mapping_has_slack (scheme, job, lattice) ? 0.5F : 0,
        .count = span.count,
      };
    }
  }
}

static void
find_sources (GsMapping *mapping, const GsScheme *scheme, const GsJob *job, const GsFrame *in,
    const GsGeometry *geometry)
{
  int border[GS_MAX_COMPONENTS];

  gs_input_border (scheme, geometry->border, border);
  for (int s = 0; s < job->n_sources; s++) {
    const GsTexel *texel = &job->sources[s];
    const GsSpacing *spacings = scheme->in[texel->lattice];
    mapping->borders[s] = gs_texel_pack (texel, border);
    if (texel->plane == GS_PLANE_OPAQUE)
      continue;
    const GsPlane *plane = &in->planes[texel->plane];
    mapping->origins[s] = plane->offset +
        (geometry->source.y >> spacings[1].shift) * plane->stride +
        (gsize) (geometry->source.x >> spacings[0].shift) * texel->bytes;
  }
}

Lens
gs_lens_to_floats (const GsLens *lens)
{
  Lens result = { lens->fx, lens->fy, lens->cx, lens->cy, lens->skew, { 0 } };

  for (guint i = 0; i < G_N_ELEMENTS (lens->k); i++)
    result.k[i] = lens->k[i];
  return result;
}

void
gs_mapping_init (GsMapping *mapping, const GsScheme *scheme, const GsJob *job, const GsFrame *in,
    const GsGeometry *geometry)
{
  const GsSpacing *out = scheme->out[job->lattice];
  double to_pixels[9] = { 1 << out[0].shift, 0, out[0].offset, 0, 1 << out[1].shift, out[1].offset,
    0, 0, 1 };

  *mapping = (GsMapping){ .lens = gs_lens_to_floats (&geometry->lens) };
  gs_matrix_multiply (geometry->matrix, to_pixels, mapping->matrix);
  find_axes (mapping, scheme, job, &geometry->source);
  find_sources (mapping, scheme, job, in, geometry);
  if (scheme->config.map == GS_MAP_PERSPECTIVE && job->lattice == GS_LATTICE_CHROMA &&
      same_lattice (scheme->in[GS_LATTICE_CHROMA], out))
    snap_chroma (mapping, out, geometry);
}
