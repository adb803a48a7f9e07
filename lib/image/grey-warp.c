/* A warp mixes its border with the picture in the input's code values, and grey has none for a
 * colour. So this form first brings the picture to the output's format. */
#include "image/pass-private.h"

typedef struct {
  GsPass base;
  GsPass *convert, *warp;
  GsBuffer *buffer;
  GsFrame converted;
} GreyWarp;

static gboolean
init (GsPass *base, GError **error)
{
  GreyWarp *self = (GreyWarp *) base;
  const GsFrameDesc *in = &base->scheme.config.in;
  GsPassConfig warp = base->scheme.config;

  warp.in = (GsFrameDesc){ warp.out.format, in->width, in->height, warp.out.colour };
  warp.colours_border = FALSE;

  const GsPassConfig convert = { *in, warp.in, .map = GS_MAP_RESIZE, .method = GS_METHOD_BILINEAR };
  return (self->buffer = gs_frame_allocate (base->device, &warp.in, &self->converted, error)) &&
      (self->convert = gs_pass_new (base->device, &convert, error)) &&
      (self->warp = gs_pass_new (base->device, &warp, error));
}

static void
clear (GsPass *base)
{
  GreyWarp *self = (GreyWarp *) base;

  gs_pass_free (self->warp);
  gs_pass_free (self->convert);
  gs_buffer_free (self->buffer);
}

static gboolean
enqueue (GsPass *base, const GsPassCall *call, GError **error)
{
  GreyWarp *self = (GreyWarp *) base;
  const GsGeometry whole = gs_geometry_default (&self->convert->scheme.config);

  return gs_pass_enqueue (self->convert, call->queue, call->in, &self->converted, &whole,
             call->n_threads, error) &&
      gs_pass_enqueue (self->warp, call->queue, &self->converted, call->out, call->geometry,
          call->n_threads, error);
}

const GsPassForm gs_grey_warp_form = { sizeof (GreyWarp), init, clear, enqueue };

gboolean
gs_pass_greys_border (const GsPassConfig *config, guint32 border)
{
  return config->map != GS_MAP_RESIZE && config->in.format->model == GS_MODEL_GRAY &&
      config->out.format->model != GS_MODEL_GRAY && ((border ^ border >> 8) & 0xFFFF) != 0;
}
