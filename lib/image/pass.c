#include "image/matrix.h"
#include "image/pass-private.h"

G_STATIC_ASSERT ((int) CURVE_SRGB == GS_CURVE_SRGB && (int) CURVE_LOG == GS_CURVE_LOG);

GsGeometry
gs_geometry_default (const GsPassConfig *config)
{
  return (GsGeometry){
    .source = { 0, 0, config->in.width, config->in.height },
    .target = { 0, 0, config->out.format ? config->out.width : config->tensor.width,
        config->out.format ? config->out.height : config->tensor.height },
    .matrix = GS_MATRIX_IDENTITY,
    .border = 0xFF000000,
  };
}

GsRect
gs_geometry_get_window (const GsGeometry *geometry)
{
  const GsRect *all = &geometry->source;

  return geometry->window.width ? geometry->window
                                : (GsRect){ all->x * GS_SUBPIXELS, all->y * GS_SUBPIXELS,
                                    all->width * GS_SUBPIXELS, all->height * GS_SUBPIXELS };
}

static gboolean
check_size (const char *what, const GsRect *size, GError **error)
{
  if (MIN (size->width, size->height) >= 1 && MAX (size->width, size->height) <= GS_MAX_FRAME_SIZE)
    return TRUE;
  return gs_fail (error, GS_ERROR_UNSUPPORTED, "the %s is %dx%d, but sizes go from 1x1 to %dx%d",
      what, size->width, size->height, GS_MAX_FRAME_SIZE, GS_MAX_FRAME_SIZE);
}

static gboolean
check_config (const GsPassConfig *config, GError **error)
{
  GsGeometry whole = gs_geometry_default (config);
  gboolean warp_method = config->method == GS_METHOD_NEAREST ||
      config->method == GS_METHOD_BILINEAR || config->method == GS_METHOD_BICUBIC;

  if (config->map != GS_MAP_RESIZE && !(warp_method && config->out.format)) {
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "a warp writes only frames, by nearest neighbour, bilinear or bicubic sampling");
  }
  return check_size ("input", &whole.source, error) && check_size ("output", &whole.target, error);
}

static double
find_exponent (const GsLightSide *side)
{
  return side->curve == GS_CURVE_LOG ? side->exponent * G_LN10 / G_LN2 : MAX (side->exponent, 1);
}

static Light
light_to_floats (const GsScheme *scheme)
{
  const double *from = scheme->light.from.luminance, *to = scheme->light.to.luminance;
  Light light = { .luminances = { { from[0], from[1], from[2] }, { to[0], to[1], to[2] } },
    .exponents = { find_exponent (&scheme->light.from), 1 / find_exponent (&scheme->light.to) } };

  for (int i = 0; i < 12; i++)
    light.to_signals[i / 4][i % 4] = scheme->to_signals.m[i / 4][i % 4];
  for (int i = 0; i < 9; i++)
    light.primaries[i / 3][i % 3] = scheme->light.primaries.m[i / 3][i % 3];
  return light;
}

GsPass *
gs_pass_new (GsDevice *device, const GsPassConfig *config, GError **error)
{
  const GsPassForm *gpu = config->map == GS_MAP_RESIZE ? &gs_gpu_resize_form : &gs_gpu_warp_form;
  const GsPassForm *form = gs_device_is_cpu (device) ? &gs_cpu_pass_form : gpu;

  if (!check_config (config, error))
    return NULL;
  if (config->colours_border)
    form = &gs_grey_warp_form;
  g_autoptr (GsPass) pass = g_malloc0 (form->size);
  pass->form = form;
  pass->device = gs_device_ref (device);
  gs_scheme_init (&pass->scheme, config);
  pass->light = light_to_floats (&pass->scheme);
  return form->init (pass, error) ? g_steal_pointer (&pass) : NULL;
}

void
gs_pass_free (GsPass *pass)
{
  if (!pass)
    return;
  pass->form->clear (pass);
  gs_device_unref (pass->device);
  g_free (pass);
}

static gboolean
check_rect (const char *what, const GsRect *rect, const GsFrameDesc *desc, GError **error)
{
  if (rect->x >= 0 && rect->y >= 0 && rect->width > 0 && rect->height > 0 &&
      rect->width <= desc->width - rect->x && rect->height <= desc->height - rect->y)
    return TRUE;
  return gs_fail (error, GS_ERROR_INVALID, "the %s, %dx%d at %d,%d, is not inside the %dx%d frame",
      what, rect->width, rect->height, rect->x, rect->y, desc->width, desc->height);
}

/* Offsets within a plane, and on a GPU within a buffer, are 32-bit numbers. */
static gboolean
fits (const GsPlane *plane, guint64 extent)
{
  return plane->buffer && plane->offset <= plane->buffer->size &&
      extent <= plane->buffer->size - plane->offset && plane->offset + extent < G_MAXUINT32;
}

static gboolean
check_frame (const char *what, const GsFrame *frame, const GsFrameDesc *desc, GError **error)
{
  for (guint p = 0; p < desc->format->n_planes; p++) {
    const GsPlane *plane = &frame->planes[p];
    gsize row = gs_format_row_bytes (desc->format, p, desc->width);
    guint64 rows = gs_format_plane_rows (desc->format, p, desc->height);
    if (plane->stride < row || plane->stride > G_MAXINT32 ||
        !fits (plane, (rows - 1) * plane->stride + row)) {
      return gs_fail (error, GS_ERROR_INVALID,
          "the %s buffer is too short for plane %u of a %dx%d %s frame", what, p, desc->width,
          desc->height, desc->format->name);
    }
  }
  return TRUE;
}

static gboolean
check_tensor (const GsFrame *frame, const GsTensorDesc *tensor, GError **error)
{
  gint64 across = (gint64) (tensor->width - 1) * tensor->x_stride;
  gint64 down = (gint64) (tensor->height - 1) * tensor->y_stride;
  guint64 before = -(MIN (across, 0) + MIN (down, 0));
  guint64 after =
      MAX (across, 0) + MAX (down, 0) + (gs_tensor_channels (tensor) - 1) * tensor->channel_stride;
  int bytes = gs_tensor_element_bytes (tensor);

  return (before * bytes <= frame->planes[0].offset &&
             fits (&frame->planes[0], (after + 1) * bytes)) ||
      gs_fail (error, GS_ERROR_INVALID, "the network's input does not fit its buffer");
}

gboolean
gs_pass_enqueue (GsPass *pass, GsQueue *queue, const GsFrame *in, const GsFrame *out,
    const GsGeometry *geometry, guint n_threads, GError **error)
{
  const GsPassConfig *config = &pass->scheme.config;
  GsPassCall call = { queue, in, out, geometry, n_threads };

  return check_rect ("crop", &geometry->source, &config->in, error) &&
      (config->map != GS_MAP_RESIZE ||
          check_rect ("picture", &geometry->target, &config->out, error)) &&
      check_frame ("input", in, &config->in, error) &&
      (pass->scheme.to_tensor ? check_tensor (out, &config->tensor, error)
                              : check_frame ("output", out, &config->out, error)) &&
      pass->form->enqueue (pass, &call, error);
}
