/* The base class: properties, states and errors. */
#include "core/caps.h"
#include "core/element/base-private.h"
#include "core/memory/pool.h"

#define EARLIEST_REFUSAL (50 * G_TIME_SPAN_MILLISECOND)

enum { PROP_BACKEND = 1, PROP_DEVICE_ID, PROP_N_THREADS, PROP_STATS, PROP_QOS };

G_DEFINE_ABSTRACT_TYPE_WITH_PRIVATE (GstGpusegBase, gst_gpuseg_base, GST_TYPE_BASE_TRANSFORM)

GstGpusegBasePrivate *
gst_gpuseg_base_private (gpointer base)
{
  return gst_gpuseg_base_get_instance_private (base);
}

GstBaseTransformClass *
gst_gpuseg_base_parent (void)
{
  return gst_gpuseg_base_parent_class;
}

static GType
backend_get_type (void)
{
  static const GEnumValue values[] = {
    { GS_BACKEND_AUTO, "The first that works of CUDA, an OpenCL GPU and the CPU", "auto" },
    { GS_BACKEND_CUDA, "CUDA", "cuda" },
    { GS_BACKEND_OPENCL, "OpenCL", "opencl" },
    { GS_BACKEND_CPU, "The CPU", "cpu" },
    { 0 },
  };
  static GType type;

  if (g_once_init_enter (&type))
    g_once_init_leave (&type, g_enum_register_static ("GstGpusegBackend", values));
  return type;
}

static GstGpusegAlarm *
ref_alarm (GstGpusegBase *self)
{
  GST_OBJECT_LOCK (self);
  GstGpusegAlarm *alarm = gst_gpuseg_alarm_ref (self->alarm);
  GST_OBJECT_UNLOCK (self);
  return alarm;
}

static void
replace_alarm (GstGpusegBase *self)
{
  GST_OBJECT_LOCK (self);
  GstGpusegAlarm *old = self->alarm;
  self->alarm = gst_gpuseg_alarm_new (GST_ELEMENT (self));
  GST_OBJECT_UNLOCK (self);
  gst_gpuseg_alarm_retire (old);
}

/* gst-launch-1.0 hangs after an error that comes between the start and its main loop's. A small
 * model or a bad property is refused that quickly. */
static void
let_application_listen (GstGpusegBase *self, const GError *error)
{
  const GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);
  const gint64 early = priv->started + EARLIEST_REFUSAL - g_get_monotonic_time ();

  if (early > 0 && !priv->stopped && error->domain == GS_ERROR &&
      (error->code == GS_ERROR_INVALID || error->code == GS_ERROR_UNSUPPORTED ||
          error->code == GS_ERROR_NOT_FOUND))
    g_usleep (early);
}

void
gst_gpuseg_base_post_error (GstGpusegBase *self, const GError *error)
{
  g_autoptr (GstGpusegAlarm) alarm = ref_alarm (self);

  GST_WARNING_OBJECT (self, "error: %s", error->message);
  let_application_listen (self, error);
  gst_gpuseg_alarm_raise (alarm, error);
}

void
gst_gpuseg_base_post_warning (GstGpusegBase *self, const GError *error)
{
  g_autoptr (GError) posted = gst_gpuseg_error_translate (error);

  GST_WARNING_OBJECT (self, "warning: %s", error->message);
  gst_element_post_message (
      GST_ELEMENT (self), gst_message_new_warning (GST_OBJECT (self), posted, NULL));
}

gboolean
gst_gpuseg_base_wait (GstGpusegBase *self, GsEvent *event, GError **error)
{
  return gst_gpuseg_frames_wait (gst_gpuseg_base_private (self)->frames, event, error);
}

guint
gst_gpuseg_base_get_n_threads (GstGpusegBase *self)
{
  GST_OBJECT_LOCK (self);
  guint n_threads = gst_gpuseg_base_private (self)->n_threads;
  GST_OBJECT_UNLOCK (self);
  return n_threads;
}

GstGpusegContext *
gst_gpuseg_base_get_context (GstGpusegBase *self)
{
  return gst_gpuseg_base_private (self)->context;
}

void
gst_gpuseg_base_invalidate (GstGpusegBase *self)
{
  gst_gpuseg_base_private (self)->stale = TRUE;
}

static gboolean
take_context (GstGpusegBase *self)
{
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);
  GstGpusegContext *context = NULL;
  g_autoptr (GError) error = NULL;

  GST_OBJECT_LOCK (self);
  GsBackend backend = priv->backend;
  int id = priv->device_id;
  GST_OBJECT_UNLOCK (self);

  gst_gpuseg_alarm_reset (self->alarm);
  if (gs_backend_apply_environment (&backend, &error))
    context = gst_gpuseg_context_find (GST_ELEMENT (self), backend, id, &error);
  if (!context) {
    gst_gpuseg_base_post_error (self, error);
    return FALSE;
  }

  const guint usable_kinds = gst_gpuseg_foreign_find_usable (context);
  GST_OBJECT_LOCK (self);
  priv->context = context;
  priv->usable_kinds = usable_kinds;
  priv->backend_name = gst_gpuseg_context_get_backend (context);
  g_free (priv->device_name);
  priv->device_name = g_strdup (gst_gpuseg_context_get_device_name (context));
  GST_OBJECT_UNLOCK (self);
  self->device = gst_gpuseg_context_get_device (context);
  return TRUE;
}

static void
drop_context (GstGpusegBase *self)
{
  GST_OBJECT_LOCK (self);
  g_autoptr (GstGpusegContext) context = g_steal_pointer (&gst_gpuseg_base_private (self)->context);
  GST_OBJECT_UNLOCK (self);
  self->device = NULL;
}

void
gst_gpuseg_base_set_flushing (GstGpusegBase *self, gboolean flushing)
{
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);

  GST_OBJECT_LOCK (self);
  if (priv->frames)
    gst_gpuseg_frames_set_flushing (priv->frames, flushing);
  GST_OBJECT_UNLOCK (self);
}

static gboolean
gst_gpuseg_base_start (GstBaseTransform *transform)
{
  GstGpusegBase *self = GST_GPUSEG_BASE (transform);
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);
  g_autoptr (GError) error = NULL;

  /* GstHarness and some applications activate the pads of an element that is still at NULL. */
  if (!priv->context && !take_context (self))
    return FALSE;

  gst_gpuseg_alarm_reset (self->alarm);
  priv->n_frames = 0;
  priv->peer_holds = 0;
  priv->peer_reads_on_device = priv->peer_reads_video_meta = FALSE;
  GstGpusegTransfers *transfers = g_atomic_rc_box_new0 (GstGpusegTransfers);
  GstGpusegFrames *frames = gst_gpuseg_frames_new (priv->context, transfers, &error);

  GST_OBJECT_LOCK (self);
  g_atomic_rc_box_release (priv->transfers);
  priv->transfers = transfers;
  priv->frames = frames;
  GST_OBJECT_UNLOCK (self);

  if (!frames) {
    gst_gpuseg_base_post_error (self, error);
    return FALSE;
  }
  gst_gpuseg_frames_set_name (frames, GST_OBJECT_NAME (self));
  self->queue = gst_gpuseg_frames_get_queue (frames);
  priv->started = g_get_monotonic_time ();
  priv->stopped = FALSE;
  return TRUE;
}

static gboolean
gst_gpuseg_base_stop (GstBaseTransform *transform)
{
  GstGpusegBase *self = GST_GPUSEG_BASE (transform);
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);

  priv->stopped = TRUE;
  GST_OBJECT_LOCK (self);
  GstGpusegFrames *frames = g_steal_pointer (&priv->frames);
  GST_OBJECT_UNLOCK (self);
  if (!frames)
    return TRUE;

  g_autoptr (GError) error = NULL;
  if (!gs_queue_finish (self->queue, &error))
    gst_gpuseg_base_post_error (self, error);
  GST_GPUSEG_BASE_GET_CLASS (self)->release (self);
  gst_gpuseg_pool_clear (&priv->pool);
  gst_gpuseg_pool_clear (&priv->delivery);
  gst_clear_object (&priv->offered);
  g_clear_pointer (&priv->bridge, gst_gpuseg_bridge_free);
  priv->in_kind = priv->out_kind = NULL;
  gst_clear_caps (&priv->in_caps);
  gst_clear_caps (&priv->out_caps);
  priv->memory_colour = (GstVideoColorimetry){ 0 };
  gst_gpuseg_pacer_reset (priv->pacer);
  gst_gpuseg_frames_free (frames);
  self->queue = NULL;
  replace_alarm (self);
  return TRUE;
}

static GstStateChangeReturn
gst_gpuseg_base_change_state (GstElement *element, GstStateChange transition)
{
  GstGpusegBase *self = GST_GPUSEG_BASE (element);

  if (transition == GST_STATE_CHANGE_NULL_TO_READY && !gst_gpuseg_base_get_context (self) &&
      !take_context (self))
    return GST_STATE_CHANGE_FAILURE;
  if (transition == GST_STATE_CHANGE_PLAYING_TO_PAUSED)
    gst_gpuseg_pacer_suspend (gst_gpuseg_base_private (self)->pacer);
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY) {
    gst_gpuseg_base_private (self)->stopped = TRUE;
    gst_gpuseg_base_set_flushing (self, TRUE);
  }

  GstStateChangeReturn result =
      GST_ELEMENT_CLASS (gst_gpuseg_base_parent_class)->change_state (element, transition);

  /* A start that failed half-way gets no stop from GstBaseTransform. */
  if (transition == GST_STATE_CHANGE_READY_TO_PAUSED && result == GST_STATE_CHANGE_FAILURE)
    gst_gpuseg_base_stop (GST_BASE_TRANSFORM (self));
  if (transition == GST_STATE_CHANGE_READY_TO_NULL)
    drop_context (self);
  return result;
}

static void
add_latency (GstQuery *query, GstClockTime ours)
{
  gboolean live;
  GstClockTime least, most;

  gst_query_parse_latency (query, &live, &least, &most);
  gst_query_set_latency (
      query, live, least + ours, GST_CLOCK_TIME_IS_VALID (most) ? most + ours : most);
}

static gboolean
gst_gpuseg_base_query (GstBaseTransform *transform, GstPadDirection direction, GstQuery *query)
{
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (transform);

  /* Unlike buffers and events, these reach a pad that has been deactivated. An allocation query
   * would negotiate while the element is being taken apart. */
  if (GST_QUERY_IS_SERIALIZED (query) && priv->stopped)
    return FALSE;
  if (GST_QUERY_TYPE (query) == GST_QUERY_CAPS && direction == GST_PAD_SINK)
    return gst_gpuseg_base_query_sink_caps (transform, query);
  if (GST_QUERY_TYPE (query) == GST_QUERY_DRAIN && priv->bridge)
    gst_gpuseg_bridge_drain (priv->bridge);
  if (GST_QUERY_TYPE (query) == GST_QUERY_CONTEXT) {
    GST_OBJECT_LOCK (transform);
    g_autoptr (GstGpusegContext) context = priv->context ? gst_object_ref (priv->context) : NULL;
    GST_OBJECT_UNLOCK (transform);
    if (gst_gpuseg_context_answer (context, query))
      return TRUE;
  }
  if (!gst_gpuseg_base_parent ()->query (transform, direction, query))
    return FALSE;
  if (GST_QUERY_TYPE (query) == GST_QUERY_LATENCY && direction == GST_PAD_SRC)
    add_latency (query, gst_gpuseg_pacer_get_latency (priv->pacer));
  return TRUE;
}

static void
gst_gpuseg_base_set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (object);

  if (id == PROP_QOS) {
    gst_base_transform_set_qos_enabled (GST_BASE_TRANSFORM (object), g_value_get_boolean (value));
    return;
  }
  GST_OBJECT_LOCK (object);
  if (id == PROP_BACKEND)
    priv->backend = g_value_get_enum (value);
  else if (id == PROP_DEVICE_ID)
    priv->device_id = g_value_get_int (value);
  else
    priv->n_threads = g_value_get_uint (value);
  GST_OBJECT_UNLOCK (object);
}

static GstStructure *
make_stats (const GstGpusegBasePrivate *priv)
{
  return gst_structure_new ("application/x-gpuseg-stats", "backend", G_TYPE_STRING,
      priv->backend_name ? priv->backend_name : "", "device", G_TYPE_STRING,
      priv->device_name ? priv->device_name : "", "frames", G_TYPE_UINT64, (guint64) priv->n_frames,
      "uploads", G_TYPE_UINT64, (guint64) priv->transfers->uploads, "downloads", G_TYPE_UINT64,
      (guint64) priv->transfers->downloads, NULL);
}

static void
gst_gpuseg_base_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  const GstGpusegBasePrivate *priv = gst_gpuseg_base_private (object);

  if (id == PROP_QOS) {
    g_value_set_boolean (value, gst_base_transform_is_qos_enabled (GST_BASE_TRANSFORM (object)));
    return;
  }
  GST_OBJECT_LOCK (object);
  if (id == PROP_BACKEND)
    g_value_set_enum (value, priv->backend);
  else if (id == PROP_DEVICE_ID)
    g_value_set_int (value, priv->device_id);
  else if (id == PROP_N_THREADS)
    g_value_set_uint (value, priv->n_threads);
  else
    g_value_take_boxed (value, make_stats (priv));
  GST_OBJECT_UNLOCK (object);
}

static void
gst_gpuseg_base_finalize (GObject *object)
{
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (object);

  gst_clear_object (&priv->context);
  g_atomic_rc_box_release (priv->transfers);
  g_free (priv->device_name);
  gst_gpuseg_pacer_free (priv->pacer);
  gst_gpuseg_alarm_retire (GST_GPUSEG_BASE (object)->alarm);
  G_OBJECT_CLASS (gst_gpuseg_base_parent_class)->finalize (object);
}

static void
install_properties (GObjectClass *klass)
{
  const GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS;

  klass->set_property = gst_gpuseg_base_set_property;
  klass->get_property = gst_gpuseg_base_get_property;
  g_object_class_install_property (klass, PROP_BACKEND,
      g_param_spec_enum ("backend", "Back end",
          "Where to run; the environment's GPUSEG_BACKEND replaces auto", backend_get_type (),
          GS_BACKEND_AUTO, flags));
  g_object_class_install_property (klass, PROP_DEVICE_ID,
      g_param_spec_int ("device-id", "Device",
          "The index that `gpuseg devices` prints (-1: a shared context's device, else the first)",
          -1, G_MAXINT, -1, flags));
  g_object_class_install_property (klass, PROP_N_THREADS,
      g_param_spec_uint ("n-threads", "Threads",
          "The most threads taken from the context's pool (0: automatic)", 0, G_MAXINT, 0,
          flags | GST_PARAM_MUTABLE_PLAYING));
  g_object_class_install_property (klass, PROP_STATS,
      g_param_spec_boxed ("stats", "Statistics",
          "The backend and device, and the frames, uploads and downloads since the last start",
          GST_TYPE_STRUCTURE, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS));
  /* Redeclared for its default. */
  g_object_class_install_property (klass, PROP_QOS,
      g_param_spec_boolean ("qos", "QoS", "Drop late frames, so that a live pipeline stays current",
          TRUE, flags | GST_PARAM_MUTABLE_PLAYING));
}

static void
gst_gpuseg_base_class_init (GstGpusegBaseClass *klass)
{
  GstElementClass *element_class = GST_ELEMENT_CLASS (klass);
  GstBaseTransformClass *transform_class = GST_BASE_TRANSFORM_CLASS (klass);
  g_autoptr (GstCaps) plain = gst_gpuseg_caps_new_template ();
  g_autoptr (GstCaps) caps = gst_gpuseg_foreign_caps_from_plain (plain, GST_GPUSEG_FOREIGN_ALL);

  G_OBJECT_CLASS (klass)->finalize = gst_gpuseg_base_finalize;
  install_properties (G_OBJECT_CLASS (klass));

  GST_MINI_OBJECT_FLAG_SET (caps, GST_MINI_OBJECT_FLAG_MAY_BE_LEAKED);
  gst_element_class_add_pad_template (
      element_class, gst_pad_template_new ("sink", GST_PAD_SINK, GST_PAD_ALWAYS, caps));
  gst_element_class_add_pad_template (
      element_class, gst_pad_template_new ("src", GST_PAD_SRC, GST_PAD_ALWAYS, caps));
  element_class->change_state = gst_gpuseg_base_change_state;

  transform_class->start = gst_gpuseg_base_start;
  transform_class->stop = gst_gpuseg_base_stop;
  transform_class->query = gst_gpuseg_base_query;
  gst_gpuseg_base_install_negotiation (transform_class);
  gst_gpuseg_base_install_streaming (transform_class);
  gst_gpuseg_base_install_qos (transform_class);

  gst_type_mark_as_plugin_api (GST_TYPE_GPUSEG_BASE, 0);
  gst_type_mark_as_plugin_api (backend_get_type (), 0);
}

static void
gst_gpuseg_base_init (GstGpusegBase *self)
{
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);

  self->alarm = gst_gpuseg_alarm_new (GST_ELEMENT (self));
  priv->device_id = -1;
  priv->stopped = TRUE;
  priv->transfers = g_atomic_rc_box_new0 (GstGpusegTransfers);
  gst_gpuseg_base_init_qos (self);
}
