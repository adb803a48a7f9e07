#include "soak/stream.h"

#include "core/element/base.h"
#include "promises/card.h"
#include "soak/history.h"

#include <stdio.h>

#define N_LOOKS 64 /* more than the frames that the queues hold */
#define MAX_RUN_FRAMES 150
#define FRAMES_A_CHANGE 12
#define SETTLING_FRAMES 12
#define MIN_SIZE 64
#define STALL_SECONDS 180 /* a cold start compiles every kernel */

#define PICK(random, array) (array)[g_rand_int_range (random, 0, G_N_ELEMENTS (array))]

/* The properties that a frame is made with. They are set on its own streaming thread just before
 * it, so that the judge knows what to expect. */
typedef struct {
  GsCardLook card;
  const char *render;
  double smoothing;
} Look;

#define RESTING_INPUT "video/x-raw,format=NV12,width=80,height=80"
#define RESTING_OUTPUT "video/x-raw,width=64,height=64"
static const Look resting_look = { { .turned = TRUE }, "blur", 0 };

struct GsStream {
  GsSoak *soak;
  guint index;
  GsStreamKind kind;
  GRand *random;
  GstElement *pipeline;
  GsSoakHistory *history;
  GRecMutex filters_lock; /* see query_filter() */
  GstPadQueryFunction filter_query;

  /* The source thread's. */
  GRand *look_random;
  Look look, looks[N_LOOKS];
  gint64 due;

  atomic_bool settling;
  atomic_uint sent, judged;
};

void
gs_soak_report (GsSoak *soak, const char *format, ...)
{
  va_list arguments;
  va_start (arguments, format);
  g_autofree char *text = g_strdup_vprintf (format, arguments);
  va_end (arguments);

  if (soak->findings++ < 20)
    printf ("FINDING: %s\n", text);
}

G_GNUC_PRINTF (2, 3)
static void
report (GsStream *self, const char *format, ...)
{
  va_list arguments;
  va_start (arguments, format);
  g_autofree char *text = g_strdup_vprintf (format, arguments);
  va_end (arguments);

  g_autofree char *history = gs_soak_history_take (self->history);
  gs_soak_report (self->soak, "stream %u: %s%s", self->index, text, history);
}

static gboolean
one_in (GRand *random, int count)
{
  return g_rand_int_range (random, 0, count) == 0;
}

/* ---- Frames, on the streaming threads ---- */

static Look
invent_look (GRand *random)
{
  static const char *const renders[] = { "replace", "blur", "none", "mask" };
  Look look = { .render = PICK (random, renders) };

  /* With neither, the warp passes frames through. */
  look.card.turned = g_rand_boolean (random);
  look.card.zoom = one_in (random, 3) ? g_rand_double_range (random, 1, 1.2) : 1;
  look.card.is_matte = g_str_equal (look.render, "mask");
  if (g_str_equal (look.render, "replace"))
    look.card.backdrop = g_rand_int (random) | 0xff000000;
  look.smoothing = g_rand_boolean (random) ? 0.5 : 0;
  return look;
}

static GstPadProbeReturn
on_source (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GsStream *self = data;

  if (self->settling) {
    self->look = resting_look;
  } else if (one_in (self->look_random, FRAMES_A_CHANGE)) {
    self->look = invent_look (self->look_random);
    self->soak->property_changes++;
  }
  self->looks[gs_card_number (info->data) % N_LOOKS] = self->look;
  self->sent++;

  /* Frames come in bursts, so that several are in flight even at a slow pace. */
  const gint64 now = g_get_monotonic_time ();
  if (self->soak->fps > 0)
    self->due = MAX (self->due, now - G_USEC_PER_SEC) + G_USEC_PER_SEC / self->soak->fps;
  if (self->due > now && one_in (self->look_random, 4))
    g_usleep (MIN (self->due - now, 2 * G_USEC_PER_SEC));
  return GST_PAD_PROBE_OK;
}

static const Look *
look_of (const GsStream *self, GstBuffer *buffer)
{
  return &self->looks[gs_card_number (buffer) % N_LOOKS];
}

/* The elements refuse only a frame that is smaller than its caps, since a larger may be padded. */
static GstPadProbeReturn
check_size (GstPad *pad, GstPadProbeInfo *info, gpointer self)
{
  const GstVideoMeta *meta = gst_buffer_get_video_meta (info->data);
  g_autoptr (GstCaps) caps = gst_pad_get_current_caps (pad);
  GstVideoInfo video;

  if (meta && caps && gst_video_info_from_caps (&video, caps) &&
      ((int) meta->width != video.width || (int) meta->height != video.height))
    report (self, "card %u reached %s at %ux%u, under caps of %dx%d", gs_card_number (info->data),
        GST_OBJECT_NAME (GST_PAD_PARENT (pad)), meta->width, meta->height, video.width,
        video.height);
  return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn
on_warp (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  const GsCardLook *look = &look_of (data, info->data)->card;

  g_object_set (GST_PAD_PARENT (pad), "rotation", look->turned ? 180.0 : 0.0, "zoom",
      MAX (look->zoom, 1.0), NULL);
  return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn
on_segment (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  const Look *look = look_of (data, info->data);

  gst_util_set_object_arg (G_OBJECT (GST_PAD_PARENT (pad)), "render", look->render);
  g_object_set (GST_PAD_PARENT (pad), "background-color", look->card.backdrop, "smoothing",
      look->smoothing, NULL);
  return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn
on_sink (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GsStream *self = data;
  const guint number = gs_card_number (info->data);
  const Look *look = look_of (self, info->data);
  g_autoptr (GstCaps) caps = gst_pad_get_current_caps (pad);
  g_autofree char *fault = gs_card_judge (info->data, caps, number, &look->card);

  if (number != self->judged)
    report (self, "card %u came in place of %u", number, self->judged);
  if (!gst_gpuseg_mask_meta_find (info->data, NULL))
    report (self, "card %u has no mask", number);
  if (fault)
    report (self, "render=%s: %s", look->render, fault);
  self->judged = number + 1;
  self->soak->frames++;
  return GST_PAD_PROBE_OK;
}

/* ---- Changes, from the stream's own thread ---- */

static void
set (GsStream *self, const char *name, const char *property, const char *value)
{
  g_autoptr (GstElement) element = gst_bin_get_by_name (GST_BIN (self->pipeline), name);

  gs_soak_history_add (self->history, "%s is set to %s=%s", name, property, value);
  gst_util_set_object_arg (G_OBJECT (element), property, value);
}

/* A caps filter reads its caps twice for one query. If they change in between, and another thread
 * has already brought the new ones through, it answers that nothing will do. */
static gboolean
query_filter (GstPad *pad, GstObject *filter, GstQuery *query)
{
  GsStream *self = pad->querydata;
  g_autoptr (GRecMutexLocker) locker = GST_QUERY_TYPE (query) == GST_QUERY_CAPS
      ? g_rec_mutex_locker_new (&self->filters_lock)
      : NULL;

  return self->filter_query (pad, filter, query);
}

static void
guard_filter (GsStream *self, const char *name)
{
  g_autoptr (GstElement) filter = gst_bin_get_by_name (GST_BIN (self->pipeline), name);
  GstPad *pad = GST_BASE_TRANSFORM_SINK_PAD (filter);

  self->filter_query = GST_PAD_QUERYFUNC (pad);
  gst_pad_set_query_function_full (pad, query_filter, self, NULL);
}

static void
set_filter (GsStream *self, const char *name, const char *caps)
{
  g_autoptr (GRecMutexLocker) locker = g_rec_mutex_locker_new (&self->filters_lock);
  set (self, name, "caps", caps);
}

static void
change_size (GsStream *self, gboolean input)
{
  static const char *const formats[] = { ",format=RGBA", ",format=NV12", ",format=I420" };
  const int width = g_rand_int_range (self->random, MIN_SIZE, self->soak->max_size + 1);
  const int height = g_rand_int_range (self->random, MIN_SIZE, self->soak->max_size + 1);
  g_autofree char *caps = g_strdup_printf (
      "video/x-raw,width=%d,height=%d%s", width, height, input ? PICK (self->random, formats) : "");

  /* With no size asked of it, the resize passes frames through. */
  set_filter (
      self, input ? "input" : "output", !input && one_in (self->random, 4) ? "video/x-raw" : caps);
  self->soak->size_changes++;
}

/* Properties that leave a card's flat parts as they are, so any frame may have either value. The
 * first value is the one at rest. */
static const struct {
  const char *element, *property, *values[2];
} harmless[] = {
  { "warp", "method", { "bilinear", "bicubic" } },
  { "warp", "n-threads", { "0", "1" } },
  { "resize", "method", { "bilinear", "area" } },
  { "segment", "refine", { "true", "false" } },
  { "segment", "blur-radius", { "0", "9" } },
  { "segment", "n-threads", { "0", "1" } },
  { "segment", "post-messages", { "true", "false" } },
};

static void
change_something (GsStream *self)
{
  const guint row = g_rand_int_range (self->random, 0, G_N_ELEMENTS (harmless));

  if (one_in (self->random, 2)) {
    change_size (self, g_rand_boolean (self->random));
    return;
  }
  /* A model loads in the background, and might not be in place when a lasting stream rests. */
  if (self->kind != GS_STREAM_LASTING && one_in (self->random, 6))
    set (self, "segment", "model-file", gs_card_model ());
  else
    set (self, harmless[row].element, harmless[row].property,
        PICK (self->random, harmless[row].values));
  self->soak->property_changes++;
}

/* ---- Pipelines ---- */

static void
probe (GsStream *self, const char *name, const char *pad_name, GstPadProbeCallback callback)
{
  g_autoptr (GstElement) element = gst_bin_get_by_name (GST_BIN (self->pipeline), name);
  g_autoptr (GstPad) pad = gst_element_get_static_pad (element, pad_name);
  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_BUFFER, callback, self, NULL);
}

/* A lasting stream has no queues, which would leave its pools at a different size at each rest. */
static const char *
choose_joint (GsStream *self)
{
  static const char *const joints[] = { "!", "! queue max-size-buffers=3 !", "! tee !" };
  return self->kind == GS_STREAM_LASTING ? "!" : PICK (self->random, joints);
}

static void
build (GsStream *self)
{
  static const char *const memories[] = { "offered", "offered", "ordinary", "dmabuf" };
  static const char *const elements[] = { "warp", "resize", "segment" };
  const char *joints[] = { choose_joint (self), choose_joint (self), choose_joint (self) };
  g_autoptr (GError) error = NULL;
  g_autofree char *description = g_strdup_printf (
      "cardsrc name=source memory=%s ! capsfilter name=input caps-change-mode=delayed ! "
      "gpuwarp name=warp off-edge-pixels=clamp %s gpuresize name=resize add-borders=false ! "
      "capsfilter name=output caps-change-mode=delayed %s " GS_CARD_SEGMENTER
      " name=segment %s fakesink name=sink enable-last-sample=false",
      PICK (self->random, memories), joints[0], joints[1], gs_card_model (), joints[2]);

  self->pipeline = gst_parse_launch (description, &error);
  g_assert_no_error (error);
  for (guint i = 0; i < G_N_ELEMENTS (elements); i++) {
    set (self, elements[i], "backend", self->soak->backend);
    set (self, elements[i], "qos", "false");
    probe (self, elements[i], "sink", check_size);
  }
  guard_filter (self, "input");
  guard_filter (self, "output");
  gs_soak_history_follow (self->history, self->pipeline);
  if (self->kind != GS_STREAM_PRIVATE)
    gst_element_set_context (self->pipeline, self->soak->context);
  probe (self, "source", "src", on_source);
  probe (self, "warp", "sink", on_warp);
  probe (self, "segment", "sink", on_segment);
  probe (self, "sink", "sink", on_sink);
  change_size (self, TRUE);
  change_size (self, FALSE);
}

static void
destroy (GsStream *self)
{
  if (self->pipeline)
    gst_element_set_state (self->pipeline, GST_STATE_NULL);
  gst_clear_object (&self->pipeline);
}

static void
start (GsStream *self, guint frames)
{
  g_autofree char *count = g_strdup_printf ("%u", frames);

  if (!self->pipeline)
    build (self);
  set (self, "source", "frames", count);
  self->sent = self->judged = 0;
  self->soak->starts++;
  gs_soak_history_add (self->history, "start");
  gst_element_set_state (self->pipeline, GST_STATE_PLAYING);
}

static void
report_message (GsStream *self, GstMessage *message)
{
  g_autoptr (GError) error = NULL;
  g_autofree char *debug = NULL;

  gst_structure_get (gst_message_get_structure (message), "gerror", G_TYPE_ERROR, &error, "debug",
      G_TYPE_STRING, &debug, NULL);
  report (self, "%s: %s %s", GST_MESSAGE_SRC_NAME (message), error->message, debug ? debug : "");
}

/* Empties the bus for up to @wait. Returns whether the stream has ended, well or badly. */
static gboolean
has_ended (GsStream *self, GstClockTime wait)
{
  g_autoptr (GstBus) bus = gst_element_get_bus (self->pipeline);
  g_autoptr (GstMessage) message = gst_bus_timed_pop_filtered (
      bus, wait, GST_MESSAGE_EOS | GST_MESSAGE_ERROR | GST_MESSAGE_WARNING);

  if (!message)
    return FALSE;
  if (GST_MESSAGE_TYPE (message) != GST_MESSAGE_EOS)
    report_message (self, message);
  else if (self->judged != self->sent)
    report (self, "only %u of %u frames came before the EOS", self->judged, self->sent);
  self->soak->endings++;
  return TRUE;
}

/* A stop that cuts off the first events makes GStreamer's own elements complain now and then, with
 * or without ours in the pipeline. Ours must not. */
static void
stop (GsStream *self)
{
  g_autoptr (GstBus) bus = gst_element_get_bus (self->pipeline);

  gs_soak_history_add (self->history, "stop");
  gst_element_set_state (self->pipeline, GST_STATE_READY);
  for (GstMessage *message; (message = gst_bus_pop_filtered (bus, GST_MESSAGE_ERROR));) {
    if (G_TYPE_CHECK_INSTANCE_TYPE (GST_MESSAGE_SRC (message), GST_TYPE_GPUSEG_BASE))
      report_message (self, message);
    gst_message_unref (message);
  }
}

/* Plays until card @last or the time @end. Returns whether the stream has ended before either. */
static gboolean
play (GsStream *self, guint last, gint64 end)
{
  gint64 last_seen = g_get_monotonic_time ();

  for (guint seen = self->judged; seen < last && g_get_monotonic_time () < end;) {
    const double frame_time = GST_SECOND / (self->soak->fps > 0 ? self->soak->fps : 1000);
    if (has_ended (self, g_rand_double_range (self->random, 0, 4) * frame_time))
      return TRUE;
    if (self->judged != seen) {
      if (!self->settling && one_in (self->random, FRAMES_A_CHANGE / 4))
        change_something (self);
      seen = self->judged;
      last_seen = g_get_monotonic_time ();
    } else if (g_get_monotonic_time () - last_seen > STALL_SECONDS * G_TIME_SPAN_SECOND) {
      report (self, "stalled after %u frames", seen);
      return TRUE;
    }
  }
  return FALSE;
}

/* Half of the runs reach their EOS, and the rest are cut off, some of them while they start. */
static void
run_once (GsStream *self, gint64 end)
{
  const guint frames = g_rand_int_range (self->random, 1, MAX_RUN_FRAMES);

  start (self, frames);
  if (one_in (self->random, 2))
    play (self, G_MAXUINT, end);
  else if (one_in (self->random, 3))
    g_usleep (g_rand_int_range (self->random, 0, 20000));
  else
    play (self, g_rand_int_range (self->random, 0, frames), end);

  stop (self);
  if (one_in (self->random, 3))
    destroy (self);
  else if (one_in (self->random, 2))
    gst_element_set_state (self->pipeline, GST_STATE_NULL);
}

/* A caps filter in the delayed mode keeps some of its earlier caps for good, which would count as
 * growth. Setting caps in the other mode drops them. */
static void
forget_old_caps (GsStream *self, const char *filter, const char *caps)
{
  set (self, filter, "caps-change-mode", "immediate");
  set_filter (self, filter, caps);
  set (self, filter, "caps-change-mode", "delayed");
}

static void
run_lasting (GsStream *self, gint64 end)
{
  if (self->pipeline)
    gst_element_set_state (self->pipeline, GST_STATE_PLAYING);
  else
    start (self, 0);
  gboolean broken = play (self, G_MAXUINT, end);

  self->settling = TRUE;
  set_filter (self, "input", RESTING_INPUT);
  set_filter (self, "output", RESTING_OUTPUT);
  for (guint i = 0; i < G_N_ELEMENTS (harmless); i++)
    set (self, harmless[i].element, harmless[i].property, harmless[i].values[0]);
  if (broken || play (self, self->judged + SETTLING_FRAMES, G_MAXINT64)) {
    destroy (self);
  } else {
    gst_element_set_state (self->pipeline, GST_STATE_PAUSED);
    gst_element_get_state (self->pipeline, NULL, NULL, STALL_SECONDS * GST_SECOND);
    forget_old_caps (self, "input", RESTING_INPUT);
    forget_old_caps (self, "output", RESTING_OUTPUT);
  }
  self->settling = FALSE;
}

void
gs_stream_run (GsStream *self, gint64 end)
{
  if (self->kind == GS_STREAM_LASTING) {
    run_lasting (self, end);
    return;
  }
  while (g_get_monotonic_time () < end)
    run_once (self, end);
  destroy (self);
}

GsStream *
gs_stream_new (GsSoak *soak, guint index, GsStreamKind kind, guint32 seed)
{
  GsStream *self = g_new0 (GsStream, 1);

  self->soak = soak;
  self->index = index;
  self->kind = kind;
  self->random = g_rand_new_with_seed_array ((guint32[]){ seed, index }, 2);
  self->look_random = g_rand_new_with_seed (g_rand_int (self->random));
  self->look = resting_look;
  self->history = gs_soak_history_new ();
  g_rec_mutex_init (&self->filters_lock);
  return self;
}

void
gs_stream_free (GsStream *self)
{
  if (self->pipeline) {
    self->settling = TRUE;
    gst_element_set_state (self->pipeline, GST_STATE_PLAYING);
    gst_element_send_event (self->pipeline, gst_event_new_eos ());
    play (self, G_MAXUINT, G_MAXINT64);
  }
  destroy (self);
  g_rec_mutex_clear (&self->filters_lock);
  gs_soak_history_free (self->history);
  g_rand_free (self->look_random);
  g_rand_free (self->random);
  g_free (self);
}
