#include "run/job.h"

#include <string.h>

GsRunJob *
gs_run_job_new (const GsRunRequest *request, const GsRunKind *kind)
{
  GsRunJob *job = g_new (GsRunJob, 1);

  *job = (GsRunJob){
    .request = request,
    .source = request->source,
    /* By its first bytes, a picture cannot be told from a stream of Motion JPEG. */
    .is_picture = request->source->is_picture ||
        (kind && !kind->muxer && !gs_run_is_numbered (request->output, kind)),
    .kind = kind,
    .pipeline = gst_object_ref_sink (gst_pipeline_new (NULL)),
    .segment = request->segment,
    .chapters = g_ptr_array_new_with_free_func (gs_chapter_free),
    .notes = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL),
  };
  if (request->host && request->host->context)
    gst_element_set_context (job->pipeline, request->host->context);
  gst_bin_add (GST_BIN (job->pipeline), job->segment);
  return job;
}

void
gs_run_job_free (GsRunJob *job)
{
  gst_element_set_state (job->pipeline, GST_STATE_NULL);
  gst_object_unref (job->pipeline);
  g_clear_pointer (&job->mp4, gs_mp4_free);
  g_ptr_array_unref (job->chapters);
  g_hash_table_unref (job->notes);
  g_free (job);
}

GstElement *
gs_run_make (const char *description, GError **error)
{
  GstElement *part =
      gst_parse_bin_from_description_full (description, strchr (description, '!') != NULL, NULL,
          GST_PARSE_FLAG_FATAL_ERRORS | GST_PARSE_FLAG_NO_SINGLE_ELEMENT_BINS, error);

  if (!part)
    g_prefix_error (error, "a GStreamer plugin is missing: ");
  return part;
}

GstElement *
gs_run_add (GsRunJob *job, const char *description, GError **error)
{
  GstElement *part = gs_run_make (description, error);

  if (part)
    gst_bin_add (GST_BIN (job->pipeline), part);
  return part;
}

GstElement *
gs_run_find (GstElement *bin, const char *name)
{
  g_autoptr (GstElement) element = gst_bin_get_by_name (GST_BIN (bin), name);
  return element;
}

gboolean
gs_run_is_of (GstCaps *caps, const char *prefix)
{
  return gst_caps_get_size (caps) &&
      g_str_has_prefix (gst_structure_get_name (gst_caps_get_structure (caps, 0)), prefix);
}

GstCaps *
gs_run_caps_of (GstPad *pad)
{
  GstCaps *caps = gst_pad_get_current_caps (pad);
  return caps ? caps : gst_pad_query_caps (pad, NULL);
}

gboolean
gs_run_is_in_memory (GstCaps *caps)
{
  return gst_caps_features_contains (
      gst_caps_get_features (caps, 0), GST_CAPS_FEATURE_MEMORY_SYSTEM_MEMORY);
}

guint64
gs_run_count_frames (const GsRunJob *job)
{
  g_autoptr (GstStructure) stats = NULL;
  guint64 frames = 0;

  g_object_get (job->segment, "stats", &stats, NULL);
  gst_structure_get_uint64 (stats, "frames", &frames);
  return frames;
}

static gboolean
fail_to_link (const GsRunJob *job, GError **error)
{
  return gs_fail (error, GS_ERROR_UNSUPPORTED, "the elements for a %s file do not link",
      job->kind ? job->kind->extension : "results");
}

static GstPad *
add_branch (
    GsRunJob *job, GstElement *const *parts, GstElement *end, const char *template, GError **error)
{
  guint count = 1;
  gboolean ok = TRUE;

  for (; parts[count]; count++)
    ok = ok && gst_element_link (parts[count - 1], parts[count]);
  ok = ok && gst_element_link_pads (parts[count - 1], NULL, end, template);
  for (guint i = count; ok && i > 0; i--)
    ok = gst_element_sync_state_with_parent (parts[i - 1]);
  if (!ok) {
    (void) fail_to_link (job, error);
    return NULL;
  }
  gs_run_watch (job, parts[count - 1]->srcpads->data);
  return parts[0]->sinkpads->data;
}

GstPad *
gs_run_add_branch (GsRunJob *job, GstElement *const *parts, const char *template, GError **error)
{
  GstPad *sink = add_branch (job, parts, job->output, job->kind->muxer ? template : NULL, error);

  if (sink)
    gs_run_filter_metadata (job, sink);
  return sink;
}

GstPad *
gs_run_add_results_branch (GsRunJob *job, GstElement *const *parts, GError **error)
{
  return add_branch (job, parts, job->results, NULL, error);
}

gboolean
gs_run_link (GsRunJob *job, GstPad *source, GstPad *sink, GError **error)
{
  return gst_pad_link (source, sink) == GST_PAD_LINK_OK || fail_to_link (job, error);
}

static GstPadProbeReturn
count_activity (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  g_atomic_int_inc (&((GsRunJob *) data)->activity);
  return GST_PAD_PROBE_OK;
}

void
gs_run_watch (GsRunJob *job, GstPad *pad)
{
  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM, count_activity, job, NULL);
}

void
gs_run_note (GsRunJob *job, const char *format, ...)
{
  va_list arguments;

  if (!job->kind)
    return;
  va_start (arguments, format);
  g_autoptr (GError) note = g_error_new_valist (GS_ERROR, GS_ERROR_UNSUPPORTED, format, arguments);
  va_end (arguments);

  GST_OBJECT_LOCK (job->pipeline);
  const gboolean is_new = g_hash_table_add (job->notes, g_strdup (note->message));
  GST_OBJECT_UNLOCK (job->pipeline);
  if (is_new)
    gst_element_post_message (
        job->pipeline, gst_message_new_warning (GST_OBJECT (job->pipeline), note, NULL));
}

void
gs_run_fail (GsRunJob *job, const GError *error)
{
  gst_element_post_message (
      job->pipeline, gst_message_new_error (GST_OBJECT (job->pipeline), (GError *) error, NULL));
}
