/* gpusegment: its caps and properties, around lib/segment. */
#include "elements/gpusegment.h"

#include "elements/segment/cues.h"
#include "elements/segment/film.h"
#include "elements/segment/metas.h"
#include "elements/segment/properties.h"
#include "elements/segment/reel.h"
#include "elements/tags.h"
#include "segment/switcher.h"

G_DECLARE_FINAL_TYPE (GstGpuSegment, gst_gpu_segment, GST, GPU_SEGMENT, GstGpusegBase)

struct _GstGpuSegment {
  GstGpusegBase parent;
  GsCues *cues;

  /* Under the object lock. */
  GsSettings *wanted;
  GsRenderKind render; /* what the caps offer; it follows the property if downstream agrees */
  gboolean negotiated;

  /* The streaming thread's. */
  GsSettings *settings; /* this frame's */
  GsOrientation orientation;
  GsSwitcher *switcher;
  GsSegmenter *segmenter; /* the switcher's */
  GstGpusegMetas *metas;
  GsFilm *film;
};

G_DEFINE_TYPE (GstGpuSegment, gst_gpu_segment, GST_TYPE_GPUSEG_BASE)
GST_ELEMENT_REGISTER_DEFINE (gpusegment, "gpusegment", GST_RANK_NONE, gst_gpu_segment_get_type ())

#define PARENT GST_BASE_TRANSFORM_CLASS (gst_gpu_segment_parent_class)

static GsSettings *
ref_wanted (GstGpuSegment *self)
{
  GST_OBJECT_LOCK (self);
  GsSettings *settings = gs_settings_ref (self->wanted);
  GST_OBJECT_UNLOCK (self);
  return settings;
}

static GsRenderKind
get_render (GstGpuSegment *self)
{
  GST_OBJECT_LOCK (self);
  GsRenderKind render = self->render;
  GST_OBJECT_UNLOCK (self);
  return render;
}

/* ---- Caps ---- */

/* Takes @caps, which are for the source pad. */
static GstCaps *
limit_to_render (GstCaps *caps, GsRenderKind render)
{
  const char *text = render == GS_RENDER_ALPHA ? "video/x-raw(ANY),format={RGBA,BGRA}"
      : gs_render_is_grey (render)             ? "video/x-raw(ANY),format=GRAY8"
                                               : NULL;
  if (!text)
    return caps;

  g_autoptr (GstCaps) all = caps;
  g_autoptr (GstCaps) limit = gst_caps_from_string (text);
  return gst_caps_intersect_full (all, limit, GST_CAPS_INTERSECT_FIRST);
}

static GstCaps *
transform_caps (
    GstBaseTransform *transform, GstPadDirection direction, GstCaps *caps, GstCaps *filter)
{
  GsRenderKind render = get_render (GST_GPU_SEGMENT (transform));

  if (direction == GST_PAD_SINK)
    return limit_to_render (PARENT->transform_caps (transform, direction, caps, filter), render);

  g_autoptr (GstCaps) outputs = limit_to_render (gst_caps_copy (caps), render);
  return PARENT->transform_caps (transform, direction, outputs, filter);
}

static gboolean
draws_mask (GstGpusegBase *base)
{
  return gs_render_is_grey (get_render (GST_GPU_SEGMENT (base)));
}

static gboolean
downstream_takes (GstGpuSegment *self, GsRenderKind render)
{
  GstBaseTransform *transform = GST_BASE_TRANSFORM (self);
  g_autoptr (GstCaps) in = gst_pad_get_current_caps (transform->sinkpad);
  g_autoptr (GstCaps) formats = gst_pad_get_pad_template_caps (transform->srcpad);

  if (!in)
    return TRUE;
  g_autoptr (GstCaps) offer =
      limit_to_render (PARENT->transform_caps (transform, GST_PAD_SINK, in, formats), render);
  g_autoptr (GstCaps) taken = gst_pad_peer_query_caps (transform->srcpad, offer);
  return !gst_caps_is_empty (taken);
}

/* Runs before GstBaseTransform looks for a pending renegotiation. */
static void
before_transform (GstBaseTransform *transform, GstBuffer *buffer)
{
  GstGpuSegment *self = GST_GPU_SEGMENT (transform);

  PARENT->before_transform (transform, buffer);
  g_autoptr (GsSettings) wanted = ref_wanted (self);
  GsRenderKind render = get_render (self);
  if (wanted->render == render || gs_switcher_delays_render (self->switcher, wanted, render))
    return;

  if (!downstream_takes (self, wanted->render)) {
    g_autoptr (GError) warning = g_error_new (GS_ERROR, GS_ERROR_INVALID,
        "downstream refuses the format of render=%s, so render=%s stays",
        gs_render_kind_name (wanted->render), gs_render_kind_name (render));
    g_object_set (self, "render", render, NULL);
    gst_gpuseg_base_post_warning (&self->parent, warning);
    return;
  }
  GST_OBJECT_LOCK (self);
  self->render = wanted->render;
  GST_OBJECT_UNLOCK (self);
  gst_base_transform_reconfigure_src (transform);
  gst_gpuseg_base_invalidate (&self->parent);
}

/* ---- Frames ---- */

static gboolean
begin_frame (GstGpusegBase *base, GstBuffer *buffer, GError **error)
{
  GstGpuSegment *self = GST_GPU_SEGMENT (base);
  g_autoptr (GsSettings) wanted = ref_wanted (self);

  gs_settings_set (&self->settings, wanted);
  if (gs_switcher_follow (self->switcher, wanted, gst_gpuseg_base_get_n_threads (base)))
    gst_gpuseg_base_invalidate (base);
  return TRUE;
}

static gboolean
configure (GstGpusegBase *base, GError **error)
{
  GstGpuSegment *self = GST_GPU_SEGMENT (base);
  const GstVideoInfo *info = &base->in_info;
  const GsStreamDesc stream = {
    .in = base->in_desc,
    .out = base->out_desc,
    .pixel_aspect = info->par_n > 0 ? (double) info->par_n / info->par_d : 1,
    .orientation = self->orientation,
    .copies = gst_gpuseg_base_has_foreign_memory (base),
  };

  GST_OBJECT_LOCK (self);
  const gboolean is_first = !self->negotiated;
  const GsRenderKind render = self->render;
  self->negotiated = TRUE;
  GST_OBJECT_UNLOCK (self);

  if ((gs_render_is_grey (render) &&
          GST_VIDEO_INFO_FORMAT (&base->out_info) != GST_VIDEO_FORMAT_GRAY8) ||
      (render == GS_RENDER_ALPHA && !gs_format_has_alpha (stream.out.format)))
    return gs_fail (error, GS_ERROR_INVALID, "render=%s cannot be drawn in %s",
        gs_render_kind_name (render), stream.out.format->name);

  /* Properties that were set since the start count from the first frame. */
  if (is_first)
    begin_frame (base, NULL, NULL);
  gst_gpuseg_metas_drop_pools (self->metas);
  self->segmenter = gs_switcher_configure (
      self->switcher, &stream, render, gst_gpuseg_base_get_n_threads (base), error);
  if (!self->segmenter)
    return FALSE;
  gs_film_follow (&self->film, base, gs_segmenter_get_background (self->segmenter), &stream);

  const gboolean untouched =
      render == GS_RENDER_NONE && !stream.copies && gst_gpuseg_base_is_same_picture (base);
  gst_gpuseg_base_set_mode (base, untouched ? GST_GPUSEG_MODE_ANNOTATE : GST_GPUSEG_MODE_RENDER);
  return TRUE;
}

static gboolean
process (GstGpusegBase *base, const GstGpusegWork *work, GError **error)
{
  GstGpuSegment *self = GST_GPU_SEGMENT (base);
  const GstSegment *segment = &GST_BASE_TRANSFORM (base)->segment;
  const GstClockTime time = segment->format == GST_FORMAT_TIME
      ? gst_segment_to_running_time (segment, GST_FORMAT_TIME, GST_BUFFER_PTS (work->in_buffer))
      : GST_CLOCK_TIME_NONE;
  g_autoptr (GError) warning = NULL;
  GsSegmentJob job = { .stamp = gs_cues_deliver (self->cues, self->segmenter, time, &warning) };

  if (warning)
    gst_gpuseg_base_post_warning (base, warning);
  return (!self->film || gs_film_show (self->film, work, time, &job.backdrop, error)) &&
      gst_gpuseg_metas_process (self->metas, self->segmenter, self->settings, work, job, error);
}

static GstFlowReturn
transform_frame (GstBaseTransform *transform, GstBuffer *in, GstBuffer *out)
{
  GstGpuSegment *self = GST_GPU_SEGMENT (transform);
  GstFlowReturn flow = PARENT->transform (transform, in, out);

  flow = gst_gpuseg_metas_end_frame (self->metas, out, flow);
  gs_switcher_pass_on_notices (self->switcher);
  gs_cues_note_push (self->cues);
  return flow;
}

/* Every frame's messages and warnings come before the end of the stream. */
static void
drain (GstGpuSegment *self)
{
  g_autoptr (GError) error = NULL;
  GsEvent *fetched =
      gs_notices_fetch (gs_segmenter_get_notices (self->segmenter), self->parent.queue, &error);

  if (fetched && gst_gpuseg_base_wait (&self->parent, fetched, &error))
    gs_switcher_pass_on_notices (self->switcher);
  else if (error->code != GS_ERROR_CANCELLED)
    gst_gpuseg_base_post_error (&self->parent, error);
  gst_gpuseg_metas_drain (self->metas);
}

static gboolean
sink_event (GstBaseTransform *transform, GstEvent *event)
{
  GstGpuSegment *self = GST_GPU_SEGMENT (transform);
  const GstEventType type = GST_EVENT_TYPE (event);

  if (gst_gpuseg_orientation_follow (&self->orientation, transform->sinkpad, event))
    gst_gpuseg_base_invalidate (&self->parent);
  if ((type == GST_EVENT_FLUSH_STOP || type == GST_EVENT_STREAM_START ||
          type == GST_EVENT_SEGMENT) &&
      self->segmenter) {
    (type == GST_EVENT_STREAM_START ? gs_segmenter_reset : gs_segmenter_seek) (self->segmenter);
    gst_gpuseg_metas_forget_tracks (self->metas);
    gs_cues_flush (self->cues, FALSE);
  }
  if (type == GST_EVENT_EOS && self->segmenter) {
    gs_segmenter_end (self->segmenter);
    drain (self);
  }
  return PARENT->sink_event (
      transform, type == GST_EVENT_TAG ? gst_gpuseg_tags_drop_pictures (event) : event);
}

/* ---- Prompts ---- */

static gboolean
src_event (GstBaseTransform *transform, GstEvent *event)
{
  GstGpuSegment *self = GST_GPU_SEGMENT (transform);

  GST_OBJECT_LOCK (self);
  const gboolean takes_clicks = self->wanted->interactive && self->negotiated;
  const gboolean is_playing = GST_STATE (self) == GST_STATE_PLAYING;
  GST_OBJECT_UNLOCK (self);

  if (takes_clicks)
    gs_cues_watch (self->cues, event, is_playing);
  return PARENT->src_event (transform, event);
}

static void
add_point (GstGpuSegment *self, int id, double x, double y, gboolean positive)
{
  gs_cues_add (
      self->cues, &(GsCue){ GS_CUE_ADD, .prompt = { id, .n_points = 1, { { x, y, positive } } } });
}

static void
add_box (GstGpuSegment *self, int id, double x, double y, double width, double height)
{
  gs_cues_add (
      self->cues, &(GsCue){ GS_CUE_ADD, .prompt = { id, .has_box = TRUE, x, y, width, height } });
}

static void
remove_object (GstGpuSegment *self, int id)
{
  gs_cues_add (self->cues, &(GsCue){ GS_CUE_REMOVE, .prompt.id = id });
}

static void
install_signals (GType type)
{
  const GSignalFlags flags = G_SIGNAL_RUN_LAST | G_SIGNAL_ACTION;

  g_signal_new_class_handler ("add-point", type, flags, G_CALLBACK (add_point), NULL, NULL, NULL,
      G_TYPE_NONE, 4, G_TYPE_INT, G_TYPE_DOUBLE, G_TYPE_DOUBLE, G_TYPE_BOOLEAN);
  g_signal_new_class_handler ("add-box", type, flags, G_CALLBACK (add_box), NULL, NULL, NULL,
      G_TYPE_NONE, 5, G_TYPE_INT, G_TYPE_DOUBLE, G_TYPE_DOUBLE, G_TYPE_DOUBLE, G_TYPE_DOUBLE);
  g_signal_new_class_handler ("remove-object", type, flags, G_CALLBACK (remove_object), NULL, NULL,
      NULL, G_TYPE_NONE, 1, G_TYPE_INT);
}

/* ---- States and properties ---- */

static void
release (GstGpusegBase *base)
{
  GstGpuSegment *self = GST_GPU_SEGMENT (base);

  g_clear_pointer (&self->film, gs_film_free);
  g_clear_pointer (&self->metas, gst_gpuseg_metas_free);
  g_clear_pointer (&self->switcher, gs_switcher_free);
  gs_settings_set (&self->settings, NULL);
  gs_cues_flush (self->cues, TRUE);
  self->segmenter = NULL;
  self->orientation = (GsOrientation){ 0 };

  GST_OBJECT_LOCK (self);
  self->negotiated = FALSE;
  self->render = self->wanted->render;
  GST_OBJECT_UNLOCK (self);
}

static void
post_warning (const GError *warning, gpointer element)
{
  gst_gpuseg_base_post_warning (element, warning);
}

/* A missing or broken file fails the change of state, before a camera is even started. */
static gboolean
start (GstBaseTransform *transform)
{
  GstGpuSegment *self = GST_GPU_SEGMENT (transform);
  g_autoptr (GError) error = NULL;

  if (!PARENT->start (transform))
    return FALSE;
  self->settings = ref_wanted (self);
  self->metas = gst_gpuseg_metas_new (&self->parent);
  self->switcher = gs_switcher_new (
      self->parent.device, self->settings, gs_reel_load_first_frame, post_warning, self, &error);
  if (self->switcher)
    return TRUE;
  gst_gpuseg_base_post_error (&self->parent, error);
  PARENT->stop (transform);
  return FALSE;
}

static void
set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstGpuSegment *self = GST_GPU_SEGMENT (object);

  GST_OBJECT_LOCK (self);
  g_autoptr (GsSettings) old = self->wanted;
  self->wanted = gst_gpuseg_properties_with (old, id, value);
  if (!self->negotiated)
    self->render = self->wanted->render;
  GST_OBJECT_UNLOCK (self);
}

static void
get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  g_autoptr (GsSettings) settings = ref_wanted (GST_GPU_SEGMENT (object));
  gst_gpuseg_properties_get (settings, id, value);
}

static void
finalize (GObject *object)
{
  gs_cues_free (GST_GPU_SEGMENT (object)->cues);
  gs_settings_unref (GST_GPU_SEGMENT (object)->wanted);
  G_OBJECT_CLASS (gst_gpu_segment_parent_class)->finalize (object);
}

static void
gst_gpu_segment_class_init (GstGpuSegmentClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GstBaseTransformClass *transform_class = GST_BASE_TRANSFORM_CLASS (klass);
  GstGpusegBaseClass *base_class = GST_GPUSEG_BASE_CLASS (klass);

  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  gst_gpuseg_properties_install (object_class);
  install_signals (G_TYPE_FROM_CLASS (klass));

  gst_element_class_set_static_metadata (GST_ELEMENT_CLASS (klass), "GPU segmenter",
      "Filter/Effect/Analyzer/Video",
      "Segments video with an ONNX or TFLite model, and draws by the mask",
      "The gst-gpuseg authors");

  transform_class->start = start;
  transform_class->transform_caps = transform_caps;
  transform_class->before_transform = before_transform;
  transform_class->transform = transform_frame;
  transform_class->sink_event = sink_event;
  transform_class->src_event = src_event;

  base_class->draws_mask = draws_mask;
  base_class->configure = configure;
  base_class->release = release;
  base_class->begin_frame = begin_frame;
  base_class->process = process;
}

static void
gst_gpu_segment_init (GstGpuSegment *self)
{
  self->cues = gs_cues_new ();
  self->wanted = gs_settings_new ();
  self->render = self->wanted->render;
}
