#include "segment/input.h"

#include "segment/views.h"

#include <math.h>

/* Where @source lies in @part of an upright picture, with its shape as shown. */
static GsRect
letterbox (const GsStreamDesc *stream, GsRect source, GsRect part)
{
  const double across = source.width * stream->pixel_aspect, down = source.height;
  const double width = stream->orientation.transposed ? down : across;
  const double height = stream->orientation.transposed ? across : down;
  const double scale = MIN (part.width / width, part.height / height);
  const int columns = CLAMP (lrint (width * scale), 1, part.width);
  const int rows = CLAMP (lrint (height * scale), 1, part.height);

  return (GsRect){ part.x + (part.width - columns) / 2, part.y + (part.height - rows) / 2, columns,
    rows };
}

static GsView
describe_view (GsRect source, GsRect target)
{
  const double x = (double) source.width / target.width, y = (double) source.height / target.height;

  return (GsView){ { source.x, source.y, source.x + source.width, source.y + source.height }, x,
    source.x - target.x * x, y, source.y - target.y * y };
}

static gboolean
place_views (GsInput *self, const GsRunner *runner, const GsStreamDesc *stream,
    const GsSettings *settings, GError **error)
{
  const GsPictureInput *picture = &runner->network->picture;
  const GsExtent upright = { picture->width, picture->height },
                 frame = { stream->in.width, stream->in.height };
  const gboolean keeps_shape =
      settings->fit == GS_FIT_AUTO ? picture->letterboxed : settings->fit == GS_FIT_LETTERBOX;
  const GsRect seen = { picture->seen.x, picture->seen.y, picture->seen.width,
    picture->seen.height };
  GsRect region;

  if (!gs_views_find_region (settings, frame, &region, error))
    return FALSE;
  self->n_views = runner->n_views;
  self->is_whole = gs_views_are_whole (settings, self->n_views, frame);
  for (guint i = 0; i < self->n_views; i++) {
    const GsRect source = gs_views_get (runner->settings, region, i);
    const GsRect target = gs_orientation_lay_rect (
        stream->orientation, keeps_shape ? letterbox (stream, source, seen) : seen, upright);

    self->placements[i] =
        (GsGeometry){ .source = source, .target = target, .border = 0xff000000 | picture->padding };
    self->views[i] = describe_view (source, target);
  }
  return TRUE;
}

static GsMethod
choose_method (const GsPictureInput *picture, const GsSettings *settings)
{
  if (settings->input_method != GS_INPUT_METHOD_AUTO)
    return settings->input_method;
  return picture->antialiased ? GS_METHOD_BILINEAR2 : GS_METHOD_BILINEAR;
}

GsInput *
gs_input_new (GsDevice *device, const GsRunner *runner, const GsStreamDesc *stream,
    const GsSettings *settings, GError **error)
{
  const GsPictureInput *picture = &runner->network->picture;
  const GsBinding *binding = gs_plan_get_input (runner->plan, 0);
  const GsExtent upright = { picture->width, picture->height };
  g_autoptr (GsInput) self = g_new0 (GsInput, 1);

  self->buffer = binding->buffer;
  self->tensor = gs_orientation_lay_tensor (stream->orientation, gs_binding_map (binding), upright);
  self->view_stride = binding->strides[0];
  self->size = gs_orientation_turn_size (stream->orientation, upright);
  self->takes_matte = picture->channels == 4;

  GsPassConfig config = {
    .in = stream->in,
    .tensor = {
      .width = self->size.width,
      .height = self->size.height,
      .half = self->tensor.is_half,
      .channels = picture->channels == 1 ? GS_TENSOR_GRAY : picture->bgr ? GS_TENSOR_BGR : GS_TENSOR_RGB,
      .x_stride = self->tensor.x_stride,
      .y_stride = self->tensor.y_stride,
      .channel_stride = self->tensor.channel_stride,
    },
    .map = GS_MAP_RESIZE,
    .method = choose_method (picture, settings),
  };
  memcpy (config.tensor.mean, picture->mean, sizeof picture->mean);
  memcpy (config.tensor.std, picture->std, sizeof picture->std);

  if (!place_views (self, runner, stream, settings, error) ||
      !(self->device_views =
              gs_buffer_new_filled (device, self->views, sizeof self->views, error)) ||
      !(self->pass = gs_pass_new (device, &config, error)))
    return NULL;
  return g_steal_pointer (&self);
}

void
gs_input_free (GsInput *self)
{
  g_clear_pointer (&self->pass, gs_pass_free);
  gs_buffer_free (self->device_views);
  g_free (self);
}

gboolean
gs_input_fill (
    GsInput *self, const GsMaskRun *run, const GsFrame *frame, const GsMatte *last, GError **error)
{
  GsTensorMap map = self->tensor;

  for (guint i = 0; i < self->n_views; i++, map.offset += self->view_stride) {
    const GsFrame tensor = { { { self->buffer, (gsize) map.offset * (map.is_half ? 2 : 4), 0 } } };
    GsTensorMap fourth = map;

    fourth.offset += 3 * fourth.channel_stride;
    if (!gs_pass_enqueue (
            self->pass, run->queue, frame, &tensor, &self->placements[i], run->n_threads, error) ||
        (self->takes_matte &&
            !gs_matte_feed_back (
                last, run, self->buffer, fourth, self->size, &self->views[i], error)))
      return FALSE;
  }
  return TRUE;
}
