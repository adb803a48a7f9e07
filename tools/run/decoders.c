/* Where decodebin's own choice of a decoder would be wrong. */
#include "colour-labels.h"
#include "decoding.h"
#include "run/job.h"

#include <string.h>

static gboolean
is_named (GstElementFactory *factory, const char *name)
{
  return factory && g_str_equal (GST_OBJECT_NAME (factory), name);
}

/* ---- Motion JPEG ---- */

/* jpegdec takes the wrong chroma from 4:4:4 as ffmpeg writes it, and gives only 4:2:0. libav's
 * decoder needs a parser, which decodebin does not use by itself. */
static void
prefer_libav_for_jpeg (void)
{
  g_autoptr (GstElementFactory) decoder = gst_element_factory_find ("avdec_mjpeg");
  g_autoptr (GstElementFactory) parser = gst_element_factory_find ("jpegparse");

  if (decoder)
    gst_plugin_feature_set_rank (GST_PLUGIN_FEATURE (decoder), GST_RANK_PRIMARY + 1);
  if (decoder && parser)
    gst_plugin_feature_set_rank (GST_PLUGIN_FEATURE (parser), GST_RANK_PRIMARY + 1);
}

/* The parser would tear a frame's two fields apart. Cameras' frames, which jpegdec has always
 * taken, are spared its strictness. */
static gboolean
should_parse_jpeg (const GsRunJob *job, GstCaps *caps)
{
  const GstStructure *coded = gst_caps_get_structure (caps, 0);
  const char *scan = gst_structure_get_string (coded, "interlace-mode");

  return (job->source->path || job->demuxer) && !gst_structure_has_field (coded, "parsed") &&
      (!scan || g_str_equal (scan, "progressive"));
}

/* Whether the frame's header gives luma and chroma alike one sample across and two down. */
static gboolean
has_tall_blocks (const guint8 *jpeg, gsize size)
{
  static const guint8 start[] = { 0xff, 0xc0, 0, 17 };
  const guint8 *header = memmem (jpeg, size, start, sizeof start);

  return header && jpeg + size - header >= 19 && header[11] == 0x12 && header[14] == 0x12;
}

static GstPadProbeReturn
check_sampling (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  guint8 head[4096];

  if (has_tall_blocks (head, gst_buffer_extract (info->data, 0, head, sizeof head))) {
    g_autoptr (GError) error = g_error_new_literal (GS_ERROR, GS_ERROR_NOT_FOUND,
        "this 4:4:4 Motion JPEG needs the plugins gstreamer1.0-libav and gstreamer1.0-plugins-bad");
    gs_run_fail (data, error);
  }
  return GST_PAD_PROBE_REMOVE;
}

static void
watch_element (GstBin *decoder, GstBin *parent, GstElement *element, GsRunJob *job)
{
  /* Else decodebin waits for further streams until it holds megabytes of a camera's frames. */
  if (is_named (gst_element_get_factory (element), "multipartdemux"))
    g_object_set (element, "single-stream", TRUE, NULL);
  if (is_named (gst_element_get_factory (element), "jpegdec"))
    gst_pad_add_probe (
        element->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, check_sampling, job, NULL);
}

/* ---- The choice ---- */

/* A Jetson's decoder gives only NVMM. Where the elements cannot read that, a software decoder is
 * taken, since nvvidconv would bring the frames out with neither their colorimetry nor their depth.
 */
static gboolean
can_use (const GsRunJob *job, GstElementFactory *decoder, GstCaps *coded)
{
  g_autoptr (GstCaps) plain = gst_caps_new_empty_simple ("video/x-raw");

  if (gst_element_factory_can_src_any_caps (decoder, plain))
    return TRUE;
  g_autoptr (GstCaps) taken = gst_pad_query_caps (job->segment->sinkpads->data, NULL);
  const char *scan = gst_structure_get_string (gst_caps_get_structure (coded, 0), "interlace-mode");
  return gst_element_factory_can_src_any_caps (decoder, taken) &&
      (!scan || g_str_equal (scan, "progressive"));
}

static int
select_element (
    GstElement *decoder, GstPad *pad, GstCaps *caps, GstElementFactory *factory, GsRunJob *job)
{
  if (gst_element_factory_list_is_type (factory, GST_ELEMENT_FACTORY_TYPE_DEMUXER))
    job->demuxer = factory;
  if (is_named (factory, "jpegparse") && !should_parse_jpeg (job, caps))
    return GS_AUTOPLUG_SKIP;
  if (gst_element_factory_list_is_type (factory,
          GST_ELEMENT_FACTORY_TYPE_DECODER | GST_ELEMENT_FACTORY_TYPE_MEDIA_VIDEO |
              GST_ELEMENT_FACTORY_TYPE_MEDIA_IMAGE) &&
      !can_use (job, factory, caps))
    return GS_AUTOPLUG_SKIP;
  return GS_AUTOPLUG_TRY;
}

void
gs_run_choose_decoders (GsRunJob *job, GstElement *decoder)
{
  prefer_libav_for_jpeg ();
  gs_decodebin_mend (decoder);
  gs_decodebin_keep_range (decoder);
  g_signal_connect (decoder, "autoplug-select", G_CALLBACK (select_element), job);
  g_signal_connect (decoder, "deep-element-added", G_CALLBACK (watch_element), job);
}
