/* An OUT such as frames/%05d.png, which is a picture for each frame. They count from 0, as the
 * lines of the results do. */
#include "run/job.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>

/* The pipeline owns it. */
typedef struct {
  GsRunJob *job;
  guint64 next;
} Series;

/* Returns NULL unless the file's own name has one %d or %0Nd. Any other % is just that. */
static char *
name_picture (const char *pattern, guint64 number)
{
  g_auto (GStrv) parts = g_regex_split_simple ("%((?:0[1-9])?)d(?!.*/)", pattern, G_REGEX_RAW, 0);

  return g_strv_length (parts) == 3
      ? g_strdup_printf ("%s%0*" G_GUINT64_FORMAT "%s", parts[0],
            *parts[1] ? g_ascii_digit_value (parts[1][1]) : 1, number, parts[2])
      : NULL;
}

gboolean
gs_run_is_numbered (const char *output, const GsRunKind *kind)
{
  g_autofree char *first = kind && !kind->muxer ? name_picture (output, 0) : NULL;
  return first != NULL;
}

static gboolean
write_next (Series *series, GstSample *picture, GError **error)
{
  const GsRunRequest *request = series->job->request;
  g_autofree char *path = name_picture (request->output, series->next++);
  g_autofree char *folder = g_path_get_dirname (path);

  if (!gs_run_guard_check (request->guard, path, error) ||
      (series->job->source->uri && !gs_run_check_unused (path, error)))
    return FALSE;
  if (g_mkdir_with_parents (folder, 0777) != 0)
    return gs_fail (error, GS_ERROR_INVALID, "cannot make %s: %s", folder, g_strerror (errno));
  g_autoptr (GsRunFile) file = gs_run_file_new (path, error);
  return file && gs_run_write_sample (file, picture, error) && gs_run_file_publish (file, error);
}

static GstFlowReturn
take_picture (GstElement *sink, Series *series)
{
  g_autoptr (GstSample) picture = NULL;
  g_autoptr (GError) error = NULL;

  g_signal_emit_by_name (sink, "pull-sample", &picture);
  if (!picture || write_next (series, picture, &error))
    return GST_FLOW_OK;
  gs_run_fail (series->job, error);
  return GST_FLOW_ERROR;
}

/* A program that reads the series would go on into them. */
static void
note_leftovers (GstElement *sink, Series *series)
{
  g_autofree char *path = name_picture (series->job->request->output, series->next);

  if (g_file_test (path, G_FILE_TEST_EXISTS))
    gs_run_note (series->job, "The pictures from %s on are from an earlier run.", path);
}

gboolean
gs_run_add_numbered (GsRunJob *job, GError **error)
{
  Series *series = g_memdup2 (&(Series){ job, 0 }, sizeof (Series));

  g_object_set_data_full (G_OBJECT (job->pipeline), "series", series, g_free);
  if (!(job->output = gs_run_add (job, GS_RUN_APPSINK, error)))
    return FALSE;
  g_signal_connect (job->output, "new-sample", G_CALLBACK (take_picture), series);
  g_signal_connect (job->output, "eos", G_CALLBACK (note_leftovers), series);
  return TRUE;
}
