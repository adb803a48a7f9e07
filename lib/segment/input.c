#include "segment/input.h"

#include <math.h>

/* Where the frame lies in an upright picture of @size, with its shape as shown. */
static GsRect
letterbox (const GsStreamDesc *stream, GsExtent size)
{
  const double across = stream->in.width * stream->pixel_aspect, down = stream->in.height;
  const double width = stream->orientation.transposed ? down : across;
  const double height = stream->orientation.transposed ? across : down;
  const double scale = MIN (size.width / width, size.height / height);
  const int columns = CLAMP (lround (width * scale), 1, size.width);
  const int rows = CLAMP (lround (height * scale), 1, size.height);

  return (GsRect){ (size.width - columns) / 2, (size.height - rows) / 2, columns, rows };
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
    .method = settings->input_method,
  };
  memcpy (config.tensor.mean, picture->mean, sizeof picture->mean);
  memcpy (config.tensor.std, picture->std, sizeof picture->std);

  self->placement = gs_geometry_default (&config);
  if (settings->fit == GS_FIT_LETTERBOX)
    self->placement.target =
        gs_orientation_lay_rect (stream->orientation, letterbox (stream, upright), upright);
  return (self->pass = gs_pass_new (device, &config, error)) ? g_steal_pointer (&self) : NULL;
}

void
gs_input_free (GsInput *self)
{
  g_clear_pointer (&self->pass, gs_pass_free);
  g_free (self);
}

gboolean
gs_input_fill (
    GsInput *self, const GsMaskRun *run, const GsFrame *frame, const GsMatte *last, GError **error)
{
  const gsize offset = (gsize) self->tensor.offset * (self->tensor.is_half ? 2 : 4);
  const GsFrame tensor = { { { self->buffer, offset, 0 } } };
  GsTensorMap fourth = self->tensor;

  fourth.offset += 3 * fourth.channel_stride;
  return gs_pass_enqueue (
             self->pass, run->queue, frame, &tensor, &self->placement, run->n_threads, error) &&
      (!self->takes_matte ||
          gs_matte_feed_back (last, run, self->buffer, fourth, self->size, error));
}
