#include "run-pipeline.h"

#include "base/error.h"
#include "image/mask/picture.h"
#include "image/mask/render.h"

#include <gst/video/video.h>
#include <string.h>

/* Each list holds descriptions, best first; the first whose elements are installed is taken. */
/* With B-frames, mp4mux cuts off the end of video whose rate varies. */
#define H264 \
  "x264enc speed-preset=faster pass=qual quantizer=20 bitrate=100000 bframes=0 ! h264parse", \
      "openh264enc bitrate=10000000 ! h264parse"
/* VP8 cannot signal any other colorimetry. */
#define VP8 \
  "capsfilter caps=video/x-raw,colorimetry=bt601 ! " \
  "vp8enc deadline=1 end-usage=cq cq-level=8 target-bitrate=20000000 threads=4"
#define AAC "avenc_aac bitrate=192000 ! aacparse", "voaacenc bitrate=192000 ! aacparse"
#define XIPH "opusenc bitrate=128000", "vorbisenc"

typedef struct {
  const char *extension;
  const char *muxer; /* NULL for a picture */
  const char *video[4], *audio[3];
} FileKind;

static const FileKind kinds[] = {
  { ".mp4", "mp4mux", { H264 }, { AAC } },
  { ".m4v", "mp4mux", { H264 }, { AAC } },
  { ".mov", "qtmux", { H264 }, { AAC } },
  { ".mkv", "matroskamux", { H264, VP8 }, { XIPH } },
  { ".webm", "webmmux", { VP8 }, { XIPH } },
  { ".png", NULL, { "pngenc" }, { NULL } },
  { ".jpg", NULL, { "jpegenc quality=92" }, { NULL } },
  { ".jpeg", NULL, { "jpegenc quality=92" }, { NULL } },
};

/* The network needs people upright, so rotation is applied to the pixels. */
#define BEFORE_VIDEO "videoconvert ! deinterlace ! videoflip name=flip video-direction=auto ! queue"
/* Players expect 4:2:0, which has no odd sizes. */
#define AFTER_VIDEO \
  "queue ! gpuresize name=resize qos=false add-borders=false ! " \
  "video/x-raw,format=I420,width=[2,16384,2],height=[2,16384,2] ! "
/* Sound has to wait for as long as the video encoder looks ahead. */
#define AUDIO_QUEUE "queue max-size-time=0 max-size-buffers=0 max-size-bytes=0"

/* What the decoder's signals need. The pipeline owns it and the elements. */
typedef struct {
  const FileKind *kind;
  GstElement *pipeline, *video, *muxer;
  gboolean has_video;
} Links;

static const FileKind *
find_kind (const char *output, GError **error)
{
  const char *extension = strrchr (output, '.');
  g_autoptr (GString) known = g_string_new (NULL);

  for (guint i = 0; i < G_N_ELEMENTS (kinds); i++) {
    if (extension && g_ascii_strcasecmp (extension, kinds[i].extension) == 0)
      return &kinds[i];
    g_string_append_printf (known, " %s", kinds[i].extension);
  }
  g_set_error (
      error, GS_ERROR, GS_ERROR_UNSUPPORTED, "%s must end in one of%s", output, known->str);
  return NULL;
}

/* Adds a bin of @prefix and the first of @choices that is installed. Returns it, borrowed. */
static GstElement *
add_part (GstElement *pipeline, const char *prefix, const char *const *choices, GError **error)
{
  g_autoptr (GError) first = NULL;

  for (; *choices; choices++) {
    g_autofree char *description = g_strconcat (prefix, *choices, NULL);
    gboolean is_bin = strchr (description, '!') != NULL;
    GstElement *part = gst_parse_bin_from_description_full (description, is_bin, NULL,
        GST_PARSE_FLAG_FATAL_ERRORS | GST_PARSE_FLAG_NO_SINGLE_ELEMENT_BINS, first ? NULL : &first);
    if (part) {
      gst_bin_add (GST_BIN (pipeline), part);
      return part;
    }
  }
  g_set_error (error, GS_ERROR, GS_ERROR_NOT_FOUND, "a GStreamer plugin is missing: %s",
      first ? first->message : "no encoder");
  return NULL;
}

static GstElement *
add_one (GstElement *pipeline, const char *description, GError **error)
{
  return add_part (pipeline, "", (const char *[]){ description, NULL }, error);
}

static gboolean
muxer_takes (const Links *links, GstCaps *caps)
{
  g_autoptr (GstCaps) taken =
      gst_pad_template_get_caps (gst_element_get_pad_template (links->muxer, "audio_%u"));
  return gst_caps_is_subset (caps, taken);
}

/* Sound that the container takes as it is, is copied. */
static gboolean
should_decode (GstElement *decoder, GstPad *pad, GstCaps *caps, Links *links)
{
  return !muxer_takes (links, caps);
}

static void
post_failure (Links *links, const GError *error)
{
  gst_element_post_message (links->pipeline,
      gst_message_new_error (GST_OBJECT (links->pipeline), (GError *) error, NULL));
}

/* Demuxers end a stream that is cut short as they end a whole one. One stream may also be shorter
 * than another by design, so this is only a warning. */
static GstPadProbeReturn
warn_if_short (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GstClockTime *reached = data;
  gint64 duration;

  if (GST_IS_BUFFER (info->data)) {
    GstBuffer *buffer = info->data;
    if (GST_BUFFER_PTS_IS_VALID (buffer))
      *reached = GST_BUFFER_PTS (buffer) +
          (GST_BUFFER_DURATION_IS_VALID (buffer) ? GST_BUFFER_DURATION (buffer) : 0);
    return GST_PAD_PROBE_OK;
  }
  if (GST_EVENT_TYPE (info->data) != GST_EVENT_EOS ||
      !gst_pad_query_duration (pad, GST_FORMAT_TIME, &duration))
    return GST_PAD_PROBE_OK;

  g_autoptr (GstEvent) event = gst_pad_get_sticky_event (pad, GST_EVENT_SEGMENT, 0);
  GstSegment segment = { 0 };
  if (event)
    gst_event_copy_segment (event, &segment);
  const double end =
      ((double) *reached - (double) segment.start + (double) segment.time) / GST_SECOND;
  if (end < (double) duration / GST_SECOND - 0.5)
    g_printerr ("A stream ends at %.1f s of the file's %.1f s: the input may be cut short.\n", end,
        (double) duration / GST_SECOND);
  return GST_PAD_PROBE_OK;
}

static void
link_audio (Links *links, GstPad *pad, gboolean is_raw)
{
  g_autoptr (GError) error = NULL;
  GstElement *part = is_raw
      ? add_part (links->pipeline, AUDIO_QUEUE " ! audioconvert ! audioresample ! ",
            links->kind->audio, &error)
      : add_one (links->pipeline, AUDIO_QUEUE, &error);
  g_autoptr (GstPad) sink = part ? gst_element_get_static_pad (part, "sink") : NULL;

  if (part &&
      (!gst_element_link_pads (part, "src", links->muxer, "audio_%u") ||
          !gst_element_sync_state_with_parent (part) ||
          gst_pad_link (pad, sink) != GST_PAD_LINK_OK))
    g_set_error (&error, GS_ERROR, GS_ERROR_UNSUPPORTED, "the sound cannot go into a %s file",
        links->kind->extension);
  if (error)
    post_failure (links, error);
}

static void
link_stream (GstElement *decoder, GstPad *pad, Links *links)
{
  g_autoptr (GstCaps) caps = gst_pad_query_caps (pad, NULL);
  g_autoptr (GstPad) video = gst_element_get_static_pad (links->video, "sink");
  const char *name =
      gst_caps_get_size (caps) ? gst_structure_get_name (gst_caps_get_structure (caps, 0)) : "";

  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
      warn_if_short, g_new0 (GstClockTime, 1), g_free);
  if (g_str_has_prefix (name, "audio/"))
    link_audio (links, pad, g_str_equal (name, "audio/x-raw"));
  else if (g_str_equal (name, "video/x-raw") && !links->has_video)
    links->has_video = gst_pad_link (pad, video) == GST_PAD_LINK_OK;
}

static void
check_for_video (GstElement *decoder, Links *links)
{
  g_autoptr (GError) error = g_error_new_literal (
      GS_ERROR, GS_ERROR_INVALID, "the input has no video that can be decoded");
  if (!links->has_video)
    post_failure (links, error);
}

/* The pixels have been turned, so a player must not turn them again. */
static GstPadProbeReturn
drop_orientation (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GstEvent *event = GST_PAD_PROBE_INFO_EVENT (info);
  GstTagList *tags;

  if (GST_EVENT_TYPE (event) == GST_EVENT_TAG) {
    gst_event_parse_tag (event, &tags);
    tags = gst_tag_list_copy (tags);
    gst_tag_list_remove_tag (tags, GST_TAG_IMAGE_ORIENTATION);
    info->data = gst_event_new_tag (tags);
    gst_event_unref (event);
  }
  return GST_PAD_PROBE_OK;
}

static void
use_same_device (GstElement *from, GstElement *bin)
{
  g_autoptr (GstElement) resize = gst_bin_get_by_name (GST_BIN (bin), "resize");
  g_object_bind_property (from, "backend", resize, "backend", G_BINDING_SYNC_CREATE);
  g_object_bind_property (from, "device-id", resize, "device-id", G_BINDING_SYNC_CREATE);
}

static gboolean
build_for_video (GstElement *pipeline, const char *input, GstElement *segment, const FileKind *kind,
    GstElement *sink, GError **error)
{
  Links *links = g_new0 (Links, 1);
  GstElement *source, *decoder, *encoder;

  g_object_set_data_full (G_OBJECT (pipeline), "links", links, g_free);
  *links = (Links){ .kind = kind, .pipeline = pipeline };
  if (!(source = add_one (pipeline, "filesrc", error)) ||
      !(decoder = add_one (pipeline, "decodebin", error)) ||
      !(links->video = add_one (pipeline, BEFORE_VIDEO, error)) ||
      !(encoder = add_part (pipeline, AFTER_VIDEO, kind->video, error)) ||
      !(links->muxer = add_one (pipeline, kind->muxer, error)))
    return FALSE;

  g_autoptr (GstPad) upright = gst_element_get_static_pad (links->video, "src");
  gst_pad_add_probe (upright, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, drop_orientation, NULL, NULL);
  use_same_device (segment, encoder);
  g_object_set (source, "location", input, NULL);
  g_signal_connect (decoder, "autoplug-continue", G_CALLBACK (should_decode), links);
  g_signal_connect (decoder, "pad-added", G_CALLBACK (link_stream), links);
  g_signal_connect (decoder, "no-more-pads", G_CALLBACK (check_for_video), links);
  return (gst_element_link (source, decoder) &&
             gst_element_link_many (links->video, segment, encoder, links->muxer, sink, NULL)) ||
      gs_fail (
          error, GS_ERROR_UNSUPPORTED, "the elements for a %s file do not link", kind->extension);
}

static void
push_picture (GstElement *source, guint wanted, GdkPixbuf *picture)
{
  const int width = gdk_pixbuf_get_width (picture), height = gdk_pixbuf_get_height (picture);
  GstVideoInfo info;
  GstFlowReturn flow;

  gst_video_info_set_format (&info,
      gdk_pixbuf_get_has_alpha (picture) ? GST_VIDEO_FORMAT_RGBA : GST_VIDEO_FORMAT_RGB, width,
      height);
  g_autoptr (GstCaps) caps = gst_video_info_to_caps (&info);
  g_autoptr (GstBuffer) buffer = gst_buffer_new_allocate (NULL, info.size, NULL);
  for (int y = 0; y < height; y++)
    gst_buffer_fill (buffer, (gsize) y * info.stride[0],
        gdk_pixbuf_read_pixels (picture) + (gsize) y * gdk_pixbuf_get_rowstride (picture),
        (gsize) width * gdk_pixbuf_get_n_channels (picture));
  GST_BUFFER_PTS (buffer) = 0;

  g_object_set (source, "caps", caps, NULL);
  g_signal_emit_by_name (source, "push-buffer", buffer, &flow);
  g_signal_emit_by_name (source, "end-of-stream", &flow);
}

static gboolean
build_for_picture (GstElement *pipeline, const char *input, GstElement *segment,
    const FileKind *kind, GstElement *sink, GError **error)
{
  g_autoptr (GdkPixbuf) picture = gs_picture_load (input, error);
  GstElement *source = picture ? add_one (pipeline, "appsrc format=time", error) : NULL;
  GstElement *encoder = source ? add_part (pipeline, "", kind->video, error) : NULL;

  if (!encoder)
    return FALSE;
  g_signal_connect_data (source, "need-data", G_CALLBACK (push_picture), g_steal_pointer (&picture),
      (GClosureNotify) (GCallback) g_object_unref, 0);
  return gst_element_link_many (source, segment, encoder, sink, NULL) ||
      gs_fail (
          error, GS_ERROR_UNSUPPORTED, "the elements for a %s file do not link", kind->extension);
}

GstElement *
gs_run_pipeline_new (
    const char *input, GstElement *segment, const char *output, int fd, GError **error)
{
  const FileKind *kind = find_kind (output, error);
  g_autoptr (GstElement) pipeline = gst_object_ref_sink (gst_pipeline_new (NULL));
  GstElement *sink = kind ? add_one (pipeline, "fdsink sync=false", error) : NULL;
  int render;

  if (!sink)
    return NULL;
  g_object_get (segment, "render", &render, NULL);
  if (render == GS_RENDER_ALPHA && !g_str_equal (kind->extension, ".png")) {
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID,
        "a %s file would lose the transparency of render=alpha; write a .png, or use "
        "render=replace",
        kind->extension);
    return NULL;
  }
  g_object_set (sink, "fd", fd, NULL);
  gst_bin_add (GST_BIN (pipeline), segment);
  if (!(kind->muxer ? build_for_video : build_for_picture) (
          pipeline, input, segment, kind, sink, error))
    return NULL;
  return g_steal_pointer (&pipeline);
}
