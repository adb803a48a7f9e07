#include "elements/segment/reel.h"

#include "base/cancel.h"
#include "colour-labels.h"
#include "decoding.h"
#include "elements/geometry.h"
#include "elements/tags.h"
#include "segment/background.h"

#include <string.h>

#define POLL (20 * GST_MSECOND)
/* Enough for the kernels to compile. */
#define PATIENCE_SECONDS 90

#define PIPELINE \
  "filesrc name=file ! decodebin name=decoder ! videoconvert name=first ! deinterlace ! " \
  "gpuwarp name=turn expand=true matrix-direction=input-to-output qos=false ! " \
  "gpuresize name=cover method=bilinear2 add-borders=false qos=false ! " \
  "appsink name=sink sync=false max-buffers=1 enable-last-sample=false"

struct GsReel {
  GstElement *pipeline, *turn, *cover, *sink;
  GsOrientation own, laid; /* the video's, and that of the frames that it covers */
  double aspect;           /* of those frames as they lie; 0 takes the whole picture */
  atomic_bool lacks_video, lacks_plugin, is_playlist;
};

/* From a frame to the upright picture. */
static void
turn_matrix (GsOrientation orientation, int matrix[2][2])
{
  matrix[0][orientation.transposed] = orientation.mirrored_x ? -1 : 1;
  matrix[1][!orientation.transposed] = orientation.mirrored_y ? -1 : 1;
}

static void
set_numbers (GstElement *element, const char *property, GsNumberList numbers, GType type)
{
  g_auto (GValue) list = G_VALUE_INIT;

  gst_gpuseg_numbers_to_value (&numbers, type, g_value_init (&list, GST_TYPE_ARRAY));
  g_object_set_property (G_OBJECT (element), property, &list);
}

static void
set_turn (GsReel *self)
{
  int own[2][2] = { 0 }, laid[2][2] = { 0 };
  GsNumberList matrix = { .count = 6 };

  turn_matrix (self->own, own);
  turn_matrix (self->laid, laid);
  for (int row = 0; row < 2; row++) {
    for (int column = 0; column < 2; column++)
      matrix.values[3 * row + column] =
          laid[0][row] * own[0][column] + laid[1][row] * own[1][column];
  }
  set_numbers (self->turn, "matrix", matrix, G_TYPE_DOUBLE);
}

static GstPadProbeReturn
follow_tags (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GsReel *self = data;

  if (gst_gpuseg_orientation_follow (&self->own, pad, GST_PAD_PROBE_INFO_EVENT (info)))
    set_turn (self);
  return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn
follow_caps (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GsReel *self = data;
  GstVideoInfo video;
  GstCaps *caps;

  if (GST_EVENT_TYPE (GST_PAD_PROBE_INFO_EVENT (info)) != GST_EVENT_CAPS)
    return GST_PAD_PROBE_OK;
  gst_event_parse_caps (GST_PAD_PROBE_INFO_EVENT (info), &caps);
  if (self->aspect > 0 && gst_video_info_from_caps (&video, caps)) {
    const GsRect crop = gs_background_crop (
        (GsExtent){ video.width, video.height }, self->aspect * video.par_d / MAX (video.par_n, 1));
    set_numbers (self->cover, "crop",
        (GsNumberList){ 4, { crop.x, crop.y, crop.width, crop.height } }, G_TYPE_INT);
  }
  return GST_PAD_PROBE_OK;
}

static void
watch_events (GsReel *self, GstElement *element, GstPadProbeCallback callback)
{
  gst_pad_add_probe (GST_BASE_TRANSFORM_SINK_PAD (element), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
      callback, self, NULL);
}

/* Nothing else reads the bus, so the rest would pile up. */
static GstBusSyncReply
keep_errors (GstBus *bus, GstMessage *message, gpointer data)
{
  GsReel *self = data;

  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR)
    return GST_BUS_PASS;
  if (gst_message_has_name (message, "missing-plugin"))
    self->lacks_plugin = TRUE;
  gst_message_unref (message);
  return GST_BUS_DROP;
}

/* Sound is left as it is; decodebin's own way to drop it refuses a WebM with alpha too. A playlist
 * or a session description would have other files read, or other machines asked. */
static int
select_element (
    GstElement *decoder, GstPad *pad, GstCaps *caps, GstElementFactory *factory, gpointer data)
{
  GsReel *self = data;
  const char *kind = gst_element_factory_get_metadata (factory, GST_ELEMENT_METADATA_KLASS);

  if (strstr (kind, "Decoder") && strstr (kind, "Audio"))
    return GS_AUTOPLUG_EXPOSE;
  if (!strstr (kind, "Adaptive") && !strstr (kind, "Network"))
    return GS_AUTOPLUG_TRY;
  self->is_playlist = TRUE;
  return GS_AUTOPLUG_SKIP;
}

/* jpegdec takes the wrong chroma from 4:4:4 as ffmpeg writes it. libav's decoder needs the parser,
 * which would tear a frame's two fields apart. */
static GValueArray *
prefer_libav_for_jpeg (
    GstElement *decoder, GstPad *pad, GstCaps *caps, GValueArray *factories, gpointer data)
{
  const GstStructure *coded = gst_caps_get_structure (caps, 0);
  const char *scan = gst_structure_get_string (coded, "interlace-mode");

  if (!gst_structure_has_name (coded, "image/jpeg") || (scan && !g_str_equal (scan, "progressive")))
    return NULL;
  g_autoptr (GstElementFactory) parser = gst_element_factory_find ("jpegparse");
  g_autoptr (GstElementFactory) libav = gst_element_factory_find ("avdec_mjpeg");
  g_auto (GValue) first = G_VALUE_INIT;
  if (!parser || !libav)
    return NULL;
  g_value_set_object (g_value_init (&first, G_TYPE_OBJECT),
      gst_structure_has_field (coded, "parsed") ? libav : parser);
  G_GNUC_BEGIN_IGNORE_DEPRECATIONS
  return g_value_array_prepend (g_value_array_copy (factories), &first);
  G_GNUC_END_IGNORE_DEPRECATIONS
}

/* A seek in a transport stream may land after the key frame. */
static void
drop_corrupt_frames (GstBin *decoder, GstBin *parent, GstElement *element, gpointer data)
{
  if (g_object_class_find_property (G_OBJECT_GET_CLASS (element), "output-corrupt"))
    g_object_set (element, "output-corrupt", FALSE, NULL);
}

static void
look_for_video (GstElement *decoder, GsReel *self)
{
  g_autoptr (GstElement) first = gst_bin_get_by_name (GST_BIN (self->pipeline), "first");
  self->lacks_video = !gst_pad_is_linked (first->sinkpads->data);
}

static GsReel *
open_reel (const char *path, const GsReelFit *fit, const GstCaps *caps, GError **error)
{
  GstElement *pipeline = gst_parse_launch_full (PIPELINE, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);
  if (!pipeline)
    return NULL;

  GsReel *self = g_new0 (GsReel, 1);
  GstBin *bin = GST_BIN (pipeline);
  g_autoptr (GstElement) decoder = gst_bin_get_by_name (bin, "decoder");
  g_autoptr (GstContext) context = gst_gpuseg_context_pack (fit->context, TRUE);

  self->pipeline = gst_object_ref_sink (pipeline);
  self->turn = gst_bin_get_by_name (bin, "turn");
  self->cover = gst_bin_get_by_name (bin, "cover");
  self->sink = gst_bin_get_by_name (bin, "sink");
  self->laid = fit->orientation;
  if (fit->info.width)
    self->aspect =
        (double) fit->info.width * MAX (fit->info.par_n, 1) / fit->info.par_d / fit->info.height;

  gst_child_proxy_set (GST_CHILD_PROXY (bin), "file::location", path, "turn::n-threads",
      fit->n_threads, "cover::n-threads", fit->n_threads, "sink::caps", caps, NULL);
  gs_decodebin_mend (decoder);
  gs_decodebin_keep_range (decoder);
  gs_pad_hide_preferred_colours (self->turn->sinkpads->data);
  g_signal_connect (decoder, "autoplug-sort", G_CALLBACK (prefer_libav_for_jpeg), NULL);
  g_signal_connect (decoder, "autoplug-select", G_CALLBACK (select_element), self);
  g_signal_connect (decoder, "no-more-pads", G_CALLBACK (look_for_video), self);
  g_signal_connect (decoder, "deep-element-added", G_CALLBACK (drop_corrupt_frames), NULL);
  set_turn (self);
  watch_events (self, self->turn, follow_tags);
  watch_events (self, self->cover, follow_caps);
  gst_gpuseg_pad_keep_on_device (self->sink->sinkpads->data);
  gst_bus_set_sync_handler (GST_ELEMENT_BUS (pipeline), keep_errors, self, NULL);
  gst_element_set_context (pipeline, context);
  gst_element_set_state (pipeline, GST_STATE_PLAYING);
  return self;
}

GsReel *
gs_reel_new (const char *path, const GsReelFit *fit, GError **error)
{
  g_autoptr (GstCaps) caps = gst_video_info_to_caps (&fit->info);

  gst_structure_remove_fields (gst_caps_get_structure (caps, 0), "framerate", "max-framerate",
      "multiview-mode", "multiview-flags", "views", NULL);
  return open_reel (path, fit, caps, error);
}

void
gs_reel_free (GsReel *self)
{
  gst_element_set_state (self->pipeline, GST_STATE_NULL);
  gst_object_unref (self->turn);
  gst_object_unref (self->cover);
  gst_object_unref (self->sink);
  gst_object_unref (self->pipeline);
  g_free (self);
}

static gboolean
check_bus (GsReel *self, GError **error)
{
  const gboolean is_stuck = gs_decodebin_has_given_up (self->pipeline);
  g_autoptr (GstMessage) message = gst_bus_pop (GST_ELEMENT_BUS (self->pipeline));
  g_autoptr (GError) cause = NULL;

  if (!message)
    return !is_stuck || gs_fail (error, GS_ERROR_INVALID, "it is cut short or damaged");
  gst_message_parse_error (message, &cause, NULL);
  if (self->is_playlist)
    return gs_fail (error, GS_ERROR_UNSUPPORTED, "it only names other files or streams");
  if (self->lacks_video)
    return gs_fail (error, GS_ERROR_INVALID,
        self->lacks_plugin ? "it holds no video that GStreamer has a plugin for"
                           : "it holds no video");
  return gs_fail (error, GS_ERROR_INVALID, "%s", cause->message);
}

GstSample *
gs_reel_next (GsReel *self, GError **error)
{
  const gint64 deadline = g_get_monotonic_time () + PATIENCE_SECONDS * G_TIME_SPAN_SECOND;
  GstSample *sample = NULL;
  gboolean has_ended = FALSE;

  while (!has_ended && gs_cancel_check (error)) {
    g_signal_emit_by_name (self->sink, "try-pull-sample", POLL, &sample);
    /* appsink writes to its own sample after a seek. */
    if (sample)
      return gst_sample_make_writable (sample);
    g_object_get (self->sink, "eos", &has_ended, NULL);
    if (!check_bus (self, error))
      break;
    if (g_get_monotonic_time () > deadline) {
      g_set_error (
          error, GS_ERROR, GS_ERROR_INVALID, "it gave no frame in %d seconds", PATIENCE_SECONDS);
      break;
    }
  }
  return NULL;
}

gboolean
gs_reel_seek (GsReel *self, GstClockTime time)
{
  gint64 duration;

  if (gst_element_query_duration (self->sink, GST_FORMAT_TIME, &duration) && duration > 0)
    time = MIN (time, (GstClockTime) duration - 1);
  /* Sent to the sink alone, a flush could overtake the pipeline's change to PLAYING. */
  return gst_element_seek_simple (self->pipeline, GST_FORMAT_TIME,
      GST_SEEK_FLAG_FLUSH | (time ? GST_SEEK_FLAG_KEY_UNIT | GST_SEEK_FLAG_SNAP_BEFORE : 0), time);
}

static GdkPixbuf *
copy_picture (GstSample *sample, GError **error)
{
  GstVideoInfo info;
  GstVideoFrame frame;

  if (!gst_video_info_from_caps (&info, gst_sample_get_caps (sample)) ||
      !gst_video_frame_map (&frame, &info, gst_sample_get_buffer (sample), GST_MAP_READ)) {
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID, "its first frame cannot be read");
    return NULL;
  }
  g_autoptr (GdkPixbuf) view = gdk_pixbuf_new_from_data (frame.data[0], GDK_COLORSPACE_RGB, TRUE, 8,
      info.width, info.height, frame.info.stride[0], NULL, NULL);
  GdkPixbuf *picture = gdk_pixbuf_copy (view);

  gst_video_frame_unmap (&frame);
  if (!picture)
    g_set_error (error, GS_ERROR, GS_ERROR_NO_MEMORY, "there is no memory for its first frame");
  return picture;
}

GdkPixbuf *
gs_reel_load_first_frame (const char *path, GError **error)
{
  g_autoptr (GstGpusegContext) cpu = gst_gpuseg_context_new ("cpu", -1, error);
  g_autoptr (GstCaps) caps = gst_caps_from_string ("video/x-raw,format=RGBA,colorimetry=sRGB");
  g_autoptr (GsReel) self =
      cpu ? open_reel (path, &(GsReelFit){ .context = cpu, .n_threads = 1 }, caps, error) : NULL;
  g_autoptr (GError) cause = NULL;
  g_autoptr (GstSample) sample = self ? gs_reel_next (self, &cause) : NULL;

  if (cause)
    g_propagate_error (error, g_steal_pointer (&cause));
  else if (self && !sample)
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID, "it has no frames");
  return sample ? copy_picture (sample, error) : NULL;
}
