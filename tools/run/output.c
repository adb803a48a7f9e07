/* The muxer, the sinks, and the chapters. */
#include "run/job.h"

/* A sink takes nothing until the pipeline plays. If that waited for the muxer's first bytes, the
 * results would hold up the frames that the encoder needs for them. */
#define SINK "fdsink sync=false async=false"

#define FRAGMENT_MS 500

static GPtrArray *
chapters_of (const GsRunJob *job)
{
  return job->mp4 && job->mp4->chapters->len ? job->mp4->chapters : job->chapters;
}

static GstToc *
make_toc (const GPtrArray *chapters, GstClockTime duration)
{
  GstToc *toc = gst_toc_new (GST_TOC_SCOPE_GLOBAL);
  GstTocEntry *edition = gst_toc_entry_new (GST_TOC_ENTRY_TYPE_EDITION, "edition");

  for (guint i = 0; i < chapters->len; i++) {
    const GsChapter *chapter = chapters->pdata[i];
    const GsChapter *next = i + 1 < chapters->len ? chapters->pdata[i + 1] : NULL;
    g_autofree char *id = g_strdup_printf ("%u", i + 1);
    GstTocEntry *entry = gst_toc_entry_new (GST_TOC_ENTRY_TYPE_CHAPTER, id);

    gst_toc_entry_set_start_stop_times (
        entry, chapter->start, MAX (chapter->start, next ? next->start : duration));
    if (*chapter->title)
      gst_toc_entry_set_tags (entry, gst_tag_list_new (GST_TAG_TITLE, chapter->title, NULL));
    gst_toc_entry_append_sub_entry (edition, entry);
  }
  gst_toc_append_entry (toc, edition);
  return toc;
}

/* A demuxer has sent its chapters by the time of its first buffer. */
static GstPadProbeReturn
set_chapters (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GsRunJob *job = data;

  GST_OBJECT_LOCK (job->pipeline);
  GstToc *toc = chapters_of (job)->len ? make_toc (chapters_of (job), job->duration) : NULL;
  GST_OBJECT_UNLOCK (job->pipeline);
  if (toc) {
    gst_toc_setter_set_toc (GST_TOC_SETTER (job->output), toc);
    gst_toc_unref (toc);
  }
  return GST_PAD_PROBE_REMOVE;
}

gboolean
gs_run_add_output (GsRunJob *job, int fd, GError **error)
{
  GstElement *sink = gs_run_add (job, SINK, error);

  if (!sink)
    return FALSE;
  g_object_set (sink, "fd", fd, NULL);
  job->output = job->kind->muxer ? gs_run_add (job, job->kind->muxer, error) : sink;
  if (!job->output)
    return FALSE;
  /* Matroska needs nothing of the kind to play however it ends. */
  if (job->kind->is_mp4 && job->source->uri)
    g_object_set (job->output, "fragment-duration", FRAGMENT_MS, NULL);
  if (job->kind->muxer && !job->kind->is_mp4)
    gs_run_mend_matroska (job);
  if (GST_IS_TOC_SETTER (job->output))
    gst_pad_add_probe (
        job->segment->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, set_chapters, job, NULL);
  return job->output == sink ||
      gs_run_link (job, job->output->srcpads->data, sink->sinkpads->data, error);
}

gboolean
gs_run_write_sample (GsRunFile *file, GstSample *sample, GError **error)
{
  GstBuffer *buffer = gst_sample_get_buffer (sample);
  g_autofree gpointer bytes = NULL;
  gsize size;

  gst_buffer_extract_dup (buffer, 0, gst_buffer_get_size (buffer), &bytes, &size);
  return gs_run_file_write (file, bytes, size, error);
}

/* fdsink would go back to the start of a file that the standard output is in the middle of. */
static GstFlowReturn
write_line (GstElement *sink, GsRunFile *file)
{
  g_autoptr (GstSample) line = NULL;
  g_autoptr (GError) error = NULL;

  g_signal_emit_by_name (sink, "pull-sample", &line);
  if (!line || gs_run_write_sample (file, line, &error))
    return GST_FLOW_OK;
  gst_element_post_message (sink, gst_message_new_error (GST_OBJECT (sink), error, NULL));
  return GST_FLOW_ERROR;
}

gboolean
gs_run_add_results (GsRunJob *job, GsRunFile *file, GError **error)
{
  GstElement *sink = gs_run_add (job, GS_RUN_APPSINK, error), *describer = job->request->describer;

  if (!sink || !(job->results = gs_run_add (job, "queue", error)))
    return FALSE;
  g_signal_connect (sink, "new-sample", G_CALLBACK (write_line), file);
  gst_bin_add (GST_BIN (job->pipeline), describer);
  return gs_run_link (job, job->results->srcpads->data, describer->sinkpads->data, error) &&
      gs_run_link (job, describer->srcpads->data, sink->sinkpads->data, error);
}

gboolean
gs_run_finish_output (GsRunJob *job, int fd, GError **error)
{
  const GPtrArray *chapters = chapters_of (job);

  if (!job->kind->is_mp4 || !chapters->len)
    return TRUE;
  if (chapters->len > GS_MP4_MAX_CHAPTERS)
    gs_run_say (job->request->report, "note", "Left out: the chapters after the first %d.",
        GS_MP4_MAX_CHAPTERS);
  return gs_mp4_add_chapters (fd, chapters, error);
}
