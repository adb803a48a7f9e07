/* gpusegment: its caps, and which engine serves the properties as they change. */
#include "elements/gpusegment.h"

#include "elements/segment/loader.h"
#include "elements/segment/reporter.h"
#include "interop/analytics.h"

G_DECLARE_FINAL_TYPE (GstGpuSegment, gst_gpu_segment, GST, GPU_SEGMENT, GstGpusegBase)

struct _GstGpuSegment {
  GstGpusegBase parent;

  /* Under the object lock. */
  GsSegmentSettings *wanted;
  GsRenderKind render; /* what the caps offer; it follows the property if downstream agrees */
  gboolean negotiated;

  /* The streaming thread's. */
  GsSegmentSettings *settings;  /* this frame's */
  GsSegmentSettings *attempted; /* whose model and background were last loaded, or tried */
  GsModel *model;               /* until there is an inference */
  GsInference *inference;
  GdkPixbuf *background;
  GsSegmentEngine *engine;
  GsSegmentEngine *prebuilt; /* the loader's, for configure() to take */
  char *classes;             /* the last list that made sense */
  GsLoader *loader;
  GsReporter *reporter;
  gboolean warned_of_analytics;
};

G_DEFINE_TYPE (GstGpuSegment, gst_gpu_segment, GST_TYPE_GPUSEG_BASE)
GST_ELEMENT_REGISTER_DEFINE (gpusegment, "gpusegment", GST_RANK_NONE, gst_gpu_segment_get_type ())

#define PARENT GST_BASE_TRANSFORM_CLASS (gst_gpu_segment_parent_class)

static void G_GNUC_PRINTF (2, 3) warn (GstGpuSegment *self, const char *format, ...)
{
  va_list arguments;
  va_start (arguments, format);
  g_autoptr (GError) error = g_error_new_valist (GS_ERROR, GS_ERROR_INVALID, format, arguments);
  va_end (arguments);
  gst_gpuseg_base_post_warning (&self->parent, error);
}

static void
replace_settings (GsSegmentSettings **slot, GsSegmentSettings *taken)
{
  g_clear_pointer (slot, gs_segment_settings_unref);
  *slot = taken;
}

static GsSegmentSettings *
ref_wanted (GstGpuSegment *self)
{
  GST_OBJECT_LOCK (self);
  GsSegmentSettings *settings = gs_segment_settings_ref (self->wanted);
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

static gboolean
is_grey (GsRenderKind render)
{
  return render == GS_RENDER_MASK || render == GS_RENDER_LABELS;
}

/* Takes @caps, which are for the source pad. */
static GstCaps *
limit_to_render (GstCaps *caps, GsRenderKind render)
{
  const char *text = render == GS_RENDER_ALPHA ? "video/x-raw(ANY),format={RGBA,BGRA}"
      : is_grey (render)                       ? "video/x-raw(ANY),format=GRAY8"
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
  return is_grey (get_render (GST_GPU_SEGMENT (base)));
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
  g_autoptr (GsSegmentSettings) wanted = ref_wanted (self);
  GsRenderKind render = get_render (self);
  if (wanted->render == render)
    return;

  if (!downstream_takes (self, wanted->render)) {
    g_object_set (self, "render", render, NULL);
    warn (self, "downstream refuses the format of render=%s, so render=%s stays",
        gs_render_kind_name (wanted->render), gs_render_kind_name (render));
    return;
  }
  GST_OBJECT_LOCK (self);
  self->render = wanted->render;
  GST_OBJECT_UNLOCK (self);
  gst_base_transform_reconfigure_src (transform);
  gst_gpuseg_base_invalidate (&self->parent);
}

/* ---- Engines ---- */

static GsEngineSpec
describe_engine (GstGpuSegment *self)
{
  GstGpusegBase *base = &self->parent;

  return (GsEngineSpec){
    .context = gst_gpuseg_base_get_context (base),
    .alarm = base->alarm,
    .settings = self->settings,
    .inference = self->inference,
    .background = self->background,
    .render = get_render (self),
    .copies = gst_gpuseg_base_has_foreign_memory (base),
    .in = base->in_desc,
    .out = base->out_desc,
    .pixel_aspect =
        base->in_info.par_n > 0 ? (double) base->in_info.par_n / base->in_info.par_d : 1,
  };
}

static void
set_classes (GstGpuSegment *self, const char *classes)
{
  g_free (self->classes);
  self->classes = g_strdup (classes);
}

static void
adopt_inference (GstGpuSegment *self, GsInference *taken)
{
  if (taken->network->warning && (!self->inference || self->inference->model != taken->model))
    warn (self, "%s", taken->network->warning);
  g_clear_pointer (&self->inference, gs_inference_unref);
  self->inference = taken;
}

/* Reads the files that the first frame needs, unless that has been done. */
static gboolean
open_files (GstGpuSegment *self, GError **error)
{
  const GsSegmentSettings *settings = self->settings, *opened = self->attempted;

  if (!opened || gs_segment_settings_differ (opened, settings, GS_SETTINGS_MODEL))
    g_clear_pointer (&self->model, gs_model_unref);
  if (!opened || gs_segment_settings_differ (opened, settings, GS_SETTINGS_BACKGROUND))
    g_clear_object (&self->background);
  replace_settings (&self->attempted, gs_segment_settings_ref (self->settings));

  return (self->model || (self->model = gs_model_open (settings->model_file, error))) &&
      (self->background || !settings->background_file ||
          (self->background = gs_background_load (settings->background_file, error)));
}

static gboolean
fit_inference (GstGpuSegment *self, GError **error)
{
  GstGpusegBase *base = &self->parent;
  const GsExtent frame = { base->in_desc.width, base->in_desc.height };
  const guint n_threads = gst_gpuseg_base_get_n_threads (base);
  GsInference *inference = NULL;

  if (self->inference) {
    inference = gs_inference_refit (self->inference, base->device, frame, n_threads, error);
  } else {
    replace_settings (&self->settings, ref_wanted (self));
    set_classes (self, self->settings->classes);
    if (open_files (self, error))
      inference =
          gs_inference_new (base->device, self->settings, self->model, frame, n_threads, error);
  }
  if (!inference)
    return FALSE;
  adopt_inference (self, inference);
  g_clear_pointer (&self->model, gs_model_unref);
  return TRUE;
}

static gboolean
configure (GstGpusegBase *base, GError **error)
{
  GstGpuSegment *self = GST_GPU_SEGMENT (base);

  GST_OBJECT_LOCK (self);
  self->negotiated = TRUE;
  GST_OBJECT_UNLOCK (self);
  if (!fit_inference (self, error))
    return FALSE;

  const GsEngineSpec spec = describe_engine (self);
  if ((is_grey (spec.render) &&
          GST_VIDEO_INFO_FORMAT (&base->out_info) != GST_VIDEO_FORMAT_GRAY8) ||
      (spec.render == GS_RENDER_ALPHA && !gs_format_has_alpha (spec.out.format)))
    return gs_fail (error, GS_ERROR_INVALID, "render=%s cannot be drawn in %s",
        gs_render_kind_name (spec.render), spec.out.format->name);

  if (self->prebuilt) {
    g_clear_pointer (&self->engine, gs_segment_engine_free);
    self->engine = g_steal_pointer (&self->prebuilt);
  }
  if (self->engine && !gs_segment_engine_matches (self->engine, &spec))
    g_clear_pointer (&self->engine, gs_segment_engine_free);
  if (!self->engine && !(self->engine = gs_segment_engine_new (&spec, error)))
    return FALSE;

  gboolean untouched =
      spec.render == GS_RENDER_NONE && !spec.copies && gst_gpuseg_base_is_same_picture (base);
  gst_gpuseg_base_set_mode (base, untouched ? GST_GPUSEG_MODE_ANNOTATE : GST_GPUSEG_MODE_RENDER);
  return gs_segment_engine_select (self->engine, self->classes, error);
}

static void
collect_load (GstGpuSegment *self, GsLoaded *loaded)
{
  for (guint i = 0; i < loaded->errors->len; i++)
    warn (self, "%s; the previous one stays", ((GError *) loaded->errors->pdata[i])->message);

  if (loaded->engine) {
    if (loaded->inference->model != self->inference->model)
      set_classes (self, loaded->inference->settings->classes);
    adopt_inference (self, g_steal_pointer (&loaded->inference));
    g_set_object (&self->background, loaded->background);
    g_clear_pointer (&self->prebuilt, gs_segment_engine_free);
    self->prebuilt = g_steal_pointer (&loaded->engine);
    gst_gpuseg_base_invalidate (&self->parent);
  }
  g_clear_pointer (&self->loader, gs_loader_free);
}

static void
follow_classes (GstGpuSegment *self)
{
  guint32 selected[GS_MATTE_MAX_CLASSES / 32];
  g_autoptr (GError) error = NULL;

  if (gs_select_classes (
          &self->inference->network->masks[0], self->settings->classes, selected, &error)) {
    set_classes (self, self->settings->classes);
    gst_gpuseg_base_invalidate (&self->parent);
  } else {
    warn (self, "%s; the previous classes stay", error->message);
  }
}

/* Acts on what has changed in the model, background and classes since the last attempt. Classes
 * that come with a new model are meant for it, and may be what it was refused for. */
static void
follow_slow_settings (GstGpuSegment *self)
{
  const GsSegmentSettings *now = self->settings, *before = self->attempted;
  const gboolean classes = gs_segment_settings_differ (before, now, GS_SETTINGS_CLASSES);
  const gboolean background = gs_segment_settings_differ (before, now, GS_SETTINGS_BACKGROUND);
  const gboolean is_new = gs_segment_settings_differ (before, now, GS_SETTINGS_MODEL);
  const gboolean model = is_new ||
      (classes && gs_segment_settings_differ (self->inference->settings, now, GS_SETTINGS_MODEL));

  if (classes && !is_new)
    follow_classes (self);
  if (model || background) {
    const GsEngineSpec spec = describe_engine (self);
    self->loader =
        gs_loader_start (&spec, model, background, gst_gpuseg_base_get_n_threads (&self->parent));
  }
  replace_settings (&self->attempted, gs_segment_settings_ref (self->settings));
}

static gboolean
begin_frame (GstGpusegBase *base, GstBuffer *buffer, GError **error)
{
  GstGpuSegment *self = GST_GPU_SEGMENT (base);
  GsSegmentSettings *now = ref_wanted (self);

  if (gs_segment_settings_differ (self->settings, now, GS_SETTINGS_INPUT))
    gst_gpuseg_base_invalidate (base);
  replace_settings (&self->settings, now);
  if (!self->inference)
    return TRUE;

  GsLoaded *loaded = self->loader ? gs_loader_poll (self->loader) : NULL;
  if (loaded)
    collect_load (self, loaded);
  if (!self->loader && self->attempted != now)
    follow_slow_settings (self);
  if (gs_device_is_cpu (base->device) &&
      self->inference->n_threads != gst_gpuseg_base_get_n_threads (base))
    gst_gpuseg_base_invalidate (base);
  return TRUE;
}

/* ---- Frames ---- */

static gboolean
attach_analytics (GstGpuSegment *self, guint mask, const GstGpusegWork *work, GError **error)
{
  if (!gst_gpuseg_analytics_available ()) {
    if (!self->warned_of_analytics)
      warn (self, "analytics-meta needs the plugin to be built with GStreamer 1.26 or later");
    self->warned_of_analytics = TRUE;
    return TRUE;
  }

  GstBuffer *labels =
      gs_segment_engine_pack_labels (self->engine, mask, self->parent.queue, work, error);
  if (labels)
    gst_gpuseg_analytics_attach (work->out_buffer, work->source.width, work->source.height, labels,
        (const char *const *) self->inference->network->masks[mask].class_names);
  return labels != NULL;
}

static gboolean
report (GstGpuSegment *self, guint mask, const GstGpusegWork *work, GError **error)
{
  if (!self->reporter && !(self->reporter = gs_reporter_new (GST_BASE_TRANSFORM (self), error)))
    return FALSE;

  GstBuffer *tallies =
      gs_segment_engine_measure (self->engine, mask, self->parent.queue, work, error);
  if (tallies)
    gs_reporter_add (self->reporter, work->in_buffer,
        (GsExtent){ work->source.width, work->source.height },
        &self->inference->network->masks[mask], gs_segment_engine_get_matte (self->engine, mask),
        tallies);
  return tallies != NULL;
}

static gboolean
process (GstGpusegBase *base, const GstGpusegWork *work, GError **error)
{
  GstGpuSegment *self = GST_GPU_SEGMENT (base);

  if (!gs_segment_engine_process (self->engine, base->queue, self->settings, work, error))
    return FALSE;
  for (guint i = 0; i < self->inference->network->n_masks; i++) {
    if ((self->settings->analytics_meta && !attach_analytics (self, i, work, error)) ||
        (self->settings->post_messages && !report (self, i, work, error)))
      return FALSE;
  }
  return TRUE;
}

static GstFlowReturn
transform_frame (GstBaseTransform *transform, GstBuffer *in, GstBuffer *out)
{
  GstGpuSegment *self = GST_GPU_SEGMENT (transform);
  GstFlowReturn flow = PARENT->transform (transform, in, out);

  if (self->reporter)
    gs_reporter_release (self->reporter, flow == GST_FLOW_OK);
  return flow;
}

static gboolean
sink_event (GstBaseTransform *transform, GstEvent *event)
{
  GstGpuSegment *self = GST_GPU_SEGMENT (transform);
  const GstEventType type = GST_EVENT_TYPE (event);

  if (self->engine &&
      (type == GST_EVENT_FLUSH_STOP || type == GST_EVENT_STREAM_START || type == GST_EVENT_SEGMENT))
    gs_segment_engine_reset (self->engine);
  /* Every frame's message comes before the end of the stream. */
  if (type == GST_EVENT_EOS)
    g_clear_pointer (&self->reporter, gs_reporter_free);
  return PARENT->sink_event (transform, event);
}

/* ---- States and properties ---- */

static void
release (GstGpusegBase *base)
{
  GstGpuSegment *self = GST_GPU_SEGMENT (base);

  g_clear_pointer (&self->reporter, gs_reporter_free);
  g_clear_pointer (&self->loader, gs_loader_free);
  g_clear_pointer (&self->prebuilt, gs_segment_engine_free);
  g_clear_pointer (&self->engine, gs_segment_engine_free);
  g_clear_pointer (&self->inference, gs_inference_unref);
  g_clear_pointer (&self->model, gs_model_unref);
  g_clear_pointer (&self->classes, g_free);
  g_clear_object (&self->background);
  replace_settings (&self->attempted, NULL);
  replace_settings (&self->settings, NULL);
  self->warned_of_analytics = FALSE;

  GST_OBJECT_LOCK (self);
  self->negotiated = FALSE;
  self->render = self->wanted->render;
  GST_OBJECT_UNLOCK (self);
}

/* A missing or broken file fails the change of state, before a camera is even started. */
static gboolean
start (GstBaseTransform *transform)
{
  GstGpuSegment *self = GST_GPU_SEGMENT (transform);
  g_autoptr (GError) error = NULL;

  if (!PARENT->start (transform))
    return FALSE;
  replace_settings (&self->settings, ref_wanted (self));
  if (open_files (self, &error))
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
  replace_settings (&self->wanted, gs_segment_settings_with (self->wanted, id, value));
  if (!self->negotiated)
    self->render = self->wanted->render;
  GST_OBJECT_UNLOCK (self);
}

static void
get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  g_autoptr (GsSegmentSettings) settings = ref_wanted (GST_GPU_SEGMENT (object));
  gs_segment_settings_get (settings, id, value);
}

static void
finalize (GObject *object)
{
  gs_segment_settings_unref (GST_GPU_SEGMENT (object)->wanted);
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
  gs_segment_settings_install (object_class);

  gst_element_class_set_static_metadata (GST_ELEMENT_CLASS (klass), "GPU segmenter",
      "Filter/Effect/Analyzer/Video",
      "Segments video with an ONNX or TFLite model, and draws by the mask",
      "The gst-gpuseg authors");

  transform_class->start = start;
  transform_class->transform_caps = transform_caps;
  transform_class->before_transform = before_transform;
  transform_class->transform = transform_frame;
  transform_class->sink_event = sink_event;

  base_class->draws_mask = draws_mask;
  base_class->configure = configure;
  base_class->release = release;
  base_class->begin_frame = begin_frame;
  base_class->process = process;
}

static void
gst_gpu_segment_init (GstGpuSegment *self)
{
  self->wanted = gs_segment_settings_new (G_OBJECT_GET_CLASS (self));
  self->render = self->wanted->render;
}
