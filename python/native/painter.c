/* Draws a snapshot as a segmenter would have, had it been built for that render. */
#include "native.h"

struct GsPyPainter {
  guint look; /* its serial */
  GsStreamDesc stream;
  GsMatte matte; /* the snapshot's, in the place where the render looks for it */

  GsPass *convert;
  GsBuffer *converted_buffer, *background_buffer;
  GsFrame converted, background;
  guint64 background_serial; /* or 0 */

  GsStages *stages;
  GsGuide *guide;
  GsRender *render;
};

void
gs_py_painter_free (GsPyPainter *self)
{
  gs_render_free (self->render);
  gs_guide_free (self->guide);
  gs_stages_free (self->stages);
  gs_buffer_free (self->background_buffer);
  gs_buffer_free (self->converted_buffer);
  g_clear_pointer (&self->convert, gs_pass_free);
  g_free (self);
}

static GsFrameDesc
choose_output (const GsFrameDesc *in, GsRenderKind kind)
{
  const int channels = gs_render_is_grey (kind) ? 1
      : kind == GS_RENDER_ALPHA                 ? 4
                                                : MAX (gs_py_count_channels (in->format), 3);
  return gs_py_describe (in->width, in->height, channels);
}

static gboolean
build_render (GsPyPainter *self, const GsPySnapshot *snapshot, GsRenderKind kind, GError **error)
{
  const GsFrameDesc *picture = gs_render_is_grey (kind) ? &self->stream.in : &self->stream.out;
  const GsStageExtras extras =
      (snapshot->scene ? GS_STAGES_SCENE : 0) | gs_render_get_extras (kind);

  if (!(self->stages = gs_stages_new (snapshot->lane->device, picture, extras, error)) ||
      !(self->guide = gs_guide_new (self->stages, &self->matte.from_frame, error)))
    return FALSE;

  const GsRenderConfig config = { kind, &self->matte, self->guide, self->stream.orientation,
    (const char *const *) snapshot->keys->legend->class_names, snapshot->look->max_objects };
  return (self->render = gs_render_new (self->stages, &config, error)) != NULL;
}

static GsPyPainter *
painter_new (const GsPySnapshot *snapshot, GsRenderKind kind, GError **error)
{
  GsDevice *device = snapshot->lane->device;
  g_autoptr (GsPyPainter) self = g_new0 (GsPyPainter, 1);
  GsStreamDesc *stream = &self->stream;

  self->look = snapshot->look->serial;
  self->matte = snapshot->matte;
  *stream = snapshot->look->stream;
  stream->out = choose_output (&stream->in, kind);

  const GsPassConfig conversion = { stream->in, stream->out, .method = GS_METHOD_BILINEAR };
  const gboolean converts = kind == GS_RENDER_NONE ||
      (!gs_render_is_grey (kind) && !gs_frame_desc_equal (&stream->in, &stream->out));
  if (converts && !(self->convert = gs_pass_new (device, &conversion, error)))
    return NULL;
  if (kind != GS_RENDER_NONE &&
      (!build_render (self, snapshot, kind, error) ||
          (converts &&
              !(self->converted_buffer =
                      gs_frame_allocate (device, &stream->out, &self->converted, error)))))
    return NULL;
  return g_steal_pointer (&self);
}

/* The old one is freed last, so that an unchanged program stays loaded. */
static GsPyPainter *
find_painter (const GsPySnapshot *snapshot, GsRenderKind kind, GError **error)
{
  GsPyPainter **slot = &snapshot->lane->painters[kind], *fresh;

  if (snapshot->look->refusals[kind]) {
    g_propagate_error (error, g_error_copy (snapshot->look->refusals[kind]));
    return NULL;
  }
  if (*slot && (*slot)->look == snapshot->look->serial)
    return *slot;
  if (!gs_py_lane_finish (snapshot->lane, error) || !(fresh = painter_new (snapshot, kind, error)))
    return NULL;
  g_clear_pointer (slot, gs_py_painter_free);
  return *slot = fresh;
}

static gboolean
lay_background (
    GsPyPainter *self, GsPyLane *lane, const GsPyArray *array, guint64 serial, GError **error)
{
  if (serial == self->background_serial)
    return TRUE;
  if (!gs_py_lane_finish (lane, error))
    return FALSE;
  g_clear_pointer (&self->background_buffer, gs_buffer_free);
  self->background_serial = 0;
  if (!serial)
    return TRUE;

  g_autoptr (GdkPixbuf) picture = gdk_pixbuf_new_from_data (array->data, GDK_COLORSPACE_RGB,
      array->shape[2] == 4, 8, array->shape[1], array->shape[0], array->strides[0], NULL, NULL);
  self->background_buffer =
      gs_background_cover (picture, lane->device, &self->stream, &self->background, error);
  self->background_serial = self->background_buffer ? serial : 0;
  return self->background_buffer != NULL;
}

static gboolean
paint (GsPyPainter *self, const GsPySnapshot *snapshot, const GsSettings *settings,
    const GsFrame *in, const GsFrame *out, GError **error)
{
  const GsMaskRun run = { self->stages, snapshot->lane->queue, snapshot->lane->n_threads };
  const GsRect whole = { 0, 0, self->stream.in.width, self->stream.in.height };
  const GsGeometry geometry = { .source = whole, .target = whole };
  const GsRenderOptions options = { { settings->refine, settings->mask_grow, settings->feather },
    settings->blur_radius, settings->opacity, settings->light_wrap, settings->background_color,
    self->background_buffer ? &self->background : NULL, 1 + self->background_serial };

  self->matte = snapshot->matte;
  if (self->convert) {
    const GsFrame *to = self->render ? &self->converted : out;

    if (!gs_pass_enqueue (self->convert, run.queue, in, to, &geometry, run.n_threads, error))
      return FALSE;
    in = to;
  }
  return !self->render ||
      ((!gs_render_needs_guide (self->render, &options) ||
           gs_guide_update (self->guide, &run, in, FALSE, error)) &&
          gs_render_enqueue (self->render, &run, &options, in, out, error));
}

PyObject *
gs_py_draw (PyObject *module, PyObject *arguments)
{
  GError *error = NULL;
  GsPySnapshot *snapshot;
  GsPyPicture *in, *out = NULL;
  GsSettings *settings;
  GsPyStream caller;
  GsPyArray background = { 0 };
  unsigned long long serial = 0;
  int kind;

  if (!PyArg_ParseTuple (arguments, "O&O&O&iL|O&K", gs_py_to_snapshot, &snapshot, gs_py_to_picture,
          &in, gs_py_to_settings, &settings, &kind, &caller, gs_py_to_array, &background, &serial))
    return NULL;

  GsPyLane *lane = snapshot->lane;
  PyThreadState *thread = gs_py_lane_enter (lane);
  GsPyPainter *self = find_painter (snapshot, kind, &error);
  if (self && lay_background (self, lane, &background, serial, &error) &&
      gs_py_lane_follow (lane, caller, &error) &&
      (out = gs_py_picture_new (lane, &self->stream.out, TRUE, &error)))
    paint (self, snapshot, settings, &in->frame, &out->frame, &error);
  return gs_py_picture_deliver (lane, thread, caller, out, error);
}
