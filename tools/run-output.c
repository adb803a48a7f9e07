/* The muxer, the sinks, and the chapters. */
#include "mask/render.h"
#include "run-job.h"

/* A sink takes nothing until the pipeline plays. If that waited for the muxer's first bytes, the
 * results would hold up the frames that the encoder needs for them. */
#define SINK "fdsink sync=false async=false"

static gboolean
check_render (GsRunJob *job, GError **error)
{
  int render;

  g_object_get (job->segment, "render", &render, NULL);
  if (render == GS_RENDER_LABELS && job->kind->is_always_lossy)
    return gs_fail (error, GS_ERROR_INVALID,
        "a %s file would change the ids of render=labels; write a .png or a video",
        job->kind->extension);
  return render != GS_RENDER_ALPHA || job->kind->has_alpha ||
      gs_fail (error, GS_ERROR_INVALID,
          "a %s file would lose the transparency of render=alpha; write a .png, or use "
          "render=replace or render=mask",
          job->kind->extension);
}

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
  GstElement *sink = check_render (job, error) ? gs_run_add (job, SINK, error) : NULL;

  if (!sink)
    return FALSE;
  g_object_set (sink, "fd", fd, NULL);
  job->output = job->kind->muxer ? gs_run_add (job, job->kind->muxer, error) : sink;
  if (!job->output)
    return FALSE;
  if (GST_IS_TOC_SETTER (job->output))
    gst_pad_add_probe (
        job->segment->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, set_chapters, job, NULL);
  return job->output == sink ||
      gs_run_link (job, job->output->srcpads->data, sink->sinkpads->data, error);
}

gboolean
gs_run_add_results (GsRunJob *job, GstElement *describer, int fd, GError **error)
{
  GstElement *sink = gs_run_add (job, SINK, error);

  if (!sink || !(job->results = gs_run_add (job, "queue", error)))
    return FALSE;
  g_object_set (sink, "fd", fd, NULL);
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
    g_printerr ("Left out: the chapters after the first %d.\n", GS_MP4_MAX_CHAPTERS);
  return gs_mp4_add_chapters (fd, chapters, error);
}
