/* The input: a picture, which is read as a background is, or whatever decodebin takes. */
#include "image/picture/picture.h"
#include "mask/render.h"
#include "run/job.h"

#include <string.h>

static GstBuffer *
copy_pixels (GdkPixbuf *picture, const GstVideoInfo *info)
{
  GstBuffer *buffer = gst_buffer_new_allocate (NULL, info->size, NULL);

  for (int y = 0; y < info->height; y++)
    gst_buffer_fill (buffer, (gsize) y * info->stride[0],
        gdk_pixbuf_read_pixels (picture) + (gsize) y * gdk_pixbuf_get_rowstride (picture),
        (gsize) info->width * gdk_pixbuf_get_n_channels (picture));
  GST_BUFFER_PTS (buffer) = 0;
  GST_BUFFER_DURATION (buffer) = GST_SECOND;
  return buffer;
}

static void
push_last (GstElement *source, guint wanted, GstBuffer *buffer)
{
  GstFlowReturn flow;

  g_signal_emit_by_name (source, "push-buffer", buffer, &flow);
  g_signal_emit_by_name (source, "end-of-stream", &flow);
}

GstSample *
gs_run_load_picture (const char *path, GsRunPictureLoss *loss, GError **error)
{
  g_autoptr (GdkPixbuf) picture = gs_picture_load (path, error);
  GstVideoInfo info;

  if (!picture)
    return NULL;
  loss->is_deep = gdk_pixbuf_get_option (picture, GS_PICTURE_DEEP) != NULL;
  loss->is_animated = gdk_pixbuf_get_option (picture, GS_PICTURE_ANIMATED) != NULL;
  gst_video_info_set_format (&info,
      gdk_pixbuf_get_has_alpha (picture) ? GST_VIDEO_FORMAT_RGBA : GST_VIDEO_FORMAT_RGB,
      gdk_pixbuf_get_width (picture), gdk_pixbuf_get_height (picture));
  info.fps_n = 1;
  g_autoptr (GstCaps) caps = gst_video_info_to_caps (&info);
  g_autoptr (GstBuffer) pixels = copy_pixels (picture, &info);
  return gst_sample_new (pixels, caps, NULL, NULL);
}

/* A fetched file is known by its URI, and a video may have been meant for one picture. */
static void
reword (const GsRunJob *job, GError **error)
{
  g_autofree char *cause = g_strdup ((*error)->message + strlen (job->source->path));

  g_clear_error (error);
  g_set_error (error, GS_ERROR, GS_ERROR_INVALID, "%s%s%s", job->source->name, cause,
      job->source->is_picture ? "" : "; for a video's frames, write an OUT such as %05d.png");
}

static gboolean
add_picture (GsRunJob *job, GError **error)
{
  GsRunPictureLoss loss;
  g_autoptr (GstSample) picture = gs_run_load_picture (job->source->path, &loss, error);
  GstElement *source = picture ? gs_run_add (job, "appsrc format=time", error) : NULL;

  if (!picture)
    reword (job, error);
  if (!source)
    return FALSE;
  if (loss.is_animated)
    gs_run_note (job, "Left out: all but the first page, or frame of the animation.");
  if (loss.is_deep && job->kind && !gs_render_is_grey (gs_run_get_render (job->request)))
    gs_run_note (job, "The picture becomes 8-bit.");
  g_object_set (source, "caps", gst_sample_get_caps (picture), NULL);
  g_signal_connect_data (source, "need-data", G_CALLBACK (push_last),
      gst_buffer_ref (gst_sample_get_buffer (picture)),
      (GClosureNotify) (GCallback) gst_mini_object_unref, 0);
  return gs_run_link_video (job, source->srcpads->data, gst_sample_get_caps (picture), error);
}

static GstPadProbeReturn
patch_mp4 (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GstMapInfo map;

  info->data = gst_buffer_make_writable (info->data);
  if (gst_buffer_map (info->data, &map, GST_MAP_READWRITE)) {
    gs_mp4_patch (data, GST_BUFFER_OFFSET (info->data), map.data, map.size);
    gst_buffer_unmap (info->data, &map);
  }
  return GST_PAD_PROBE_OK;
}

GstElement *
gs_run_add_source (GsRunJob *job, GstElement *reader, GError **error)
{
  GstElement *source = gs_run_add (job, "filesrc", error);

  if (!source || !gs_run_link (job, source->srcpads->data, reader->sinkpads->data, error))
    return NULL;
  g_object_set (source, "location", job->source->path, NULL);
  if (job->mp4 && job->mp4->patches->len)
    gst_pad_add_probe (source->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, patch_mp4, job->mp4, NULL);
  return source;
}

static gboolean
add_decoder (GsRunJob *job, GError **error)
{
  GstElement *decoder = gs_run_add (job, "decodebin", error);

  if (!decoder)
    return FALSE;
  /* Its own limit is in bytes, which may be an hour of small frames. */
  g_object_set (decoder, "max-size-time", (guint64) 60 * GST_SECOND, NULL);
  job->mp4 = gs_mp4_open (job->source->path);
  gs_run_choose_decoders (job, decoder);
  gs_run_route_streams (job, decoder);
  return gs_run_add_source (job, decoder, error) != NULL;
}

gboolean
gs_run_add_input (GsRunJob *job, GError **error)
{
  return (job->is_picture ? add_picture : add_decoder) (job, error);
}
