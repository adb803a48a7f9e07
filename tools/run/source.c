#include "run/source.h"

#include "run/job.h"

#include <errno.h>
#include <glib/gstdio.h>

/* Playlists, and a camera's Motion JPEG. */
#define STREAM_TYPES "^multipart/|hls|dash|sstr|sdp"

gboolean
gs_run_is_broadcast (const char *uri)
{
  return g_regex_match_simple (
      "^(rtsp\\w*|rtmp\\w*|rtp|rist|srt|udp|v4l2)://", uri, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

char *
gs_run_hide_secrets (const char *text)
{
  g_autoptr (GRegex) secrets =
      g_regex_new ("(://)(?:\\S*@)?([^\\s?]*)(?:\\?\\S*)?", G_REGEX_RAW, 0, NULL);

  return g_regex_replace (secrets, text, -1, 0, "\\1\\2", 0, NULL);
}

/* ---- Fetching ---- */

typedef struct {
  GsRunSource *source;
  GstElement *reader;
  gint64 size; /* 0 if it is not stated */
} Fetch;

static void
judge_type (GstElement *finder, guint probability, GstCaps *caps, Fetch *fetch)
{
  const char *type = gst_structure_get_name (gst_caps_get_structure (caps, 0));
  GsRunSource *source = fetch->source;

  gst_element_query_duration (fetch->reader, GST_FORMAT_BYTES, &fetch->size);
  /* By its first bytes, a picture cannot be told from a stream of Motion JPEG. */
  source->is_picture = g_regex_match_simple ("^image/(png|jpeg|webp|tiff)$", type, 0, 0) &&
      !g_regex_match_simple ("\\.mjpe?g$", source->name, G_REGEX_CASELESS | G_REGEX_RAW, 0);
  if (g_regex_match_simple (STREAM_TYPES, type, 0, 0) ||
      (fetch->size <= 0 && !gs_run_names_picture (source->name) &&
          g_ascii_strncasecmp (source->name, "http", 4) == 0))
    gst_element_post_message (
        finder, gst_message_new_application (NULL, gst_structure_new_empty ("stream")));
}

/* Sets @is_stream instead if there is no telling where it ends. */
static gboolean
run_fetch (Fetch *fetch, GstElement *pipeline, gboolean *is_stream, GError **error)
{
  g_autoptr (GstBus) bus = gst_element_get_bus (pipeline);
  g_autoptr (GstMessage) end = NULL;

  if (gst_element_set_state (pipeline, GST_STATE_PLAYING) != GST_STATE_CHANGE_NO_PREROLL)
    end = gst_bus_timed_pop_filtered (
        bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR | GST_MESSAGE_APPLICATION);
  gst_element_set_state (pipeline, GST_STATE_NULL);
  *is_stream = !end || GST_MESSAGE_TYPE (end) == GST_MESSAGE_APPLICATION;
  if (*is_stream)
    return TRUE;
  if (GST_MESSAGE_TYPE (end) == GST_MESSAGE_ERROR) {
    g_propagate_error (error, gs_run_read_error (end));
    return FALSE;
  }
  return lseek (fetch->source->copy->fd, 0, SEEK_END) >= fetch->size ||
      gs_fail (error, GS_ERROR_INVALID, "the connection ended before the file did");
}

static gboolean
fetch_copy (GsRunSource *source, const char *uri, gboolean *is_stream, GError **error)
{
  g_autoptr (GstElement) pipeline = gst_object_ref_sink (gst_pipeline_new (NULL));
  Fetch fetch = { source, gst_element_make_from_uri (GST_URI_SRC, uri, NULL, NULL), 0 };
  GstElement *writer;

  if (!fetch.reader)
    return gs_fail (error, GS_ERROR_NOT_FOUND, "no GStreamer plugin takes such a URI");
  gst_bin_add (GST_BIN (pipeline), fetch.reader);
  if (!(writer = gs_run_make ("typefind name=finder ! fdsink name=sink sync=false", error)))
    return FALSE;
  gst_bin_add (GST_BIN (pipeline), writer);
  g_object_set (gs_run_find (writer, "sink"), "fd", source->copy->fd, NULL);
  g_signal_connect (gs_run_find (writer, "finder"), "have-type", G_CALLBACK (judge_type), &fetch);
  *is_stream = !gst_element_link (fetch.reader, writer);
  return *is_stream || run_fetch (&fetch, pipeline, is_stream, error);
}

/* ---- Kinds of IN ---- */

static gboolean
open_uri (GsRunSource *source, const char *uri, const char *beside, GError **error)
{
  g_autofree char *temporary = g_build_filename (g_get_tmp_dir (), "gpuseg", NULL);
  gboolean is_stream = gs_run_is_broadcast (uri);

  if (!is_stream &&
      (!(source->copy = gs_run_file_new (beside ? beside : temporary, error)) ||
          !fetch_copy (source, uri, &is_stream, error)))
    return FALSE;
  if (is_stream) {
    g_clear_pointer (&source->copy, gs_run_file_free);
    source->uri = g_strdup (uri);
    source->is_picture = FALSE;
  } else {
    source->path = g_strdup_printf ("/proc/self/fd/%d", source->copy->fd);
  }
  return TRUE;
}

static gboolean
open_path (GsRunSource *source, const char *path, GError **error)
{
  GStatBuf status;

  if (g_stat (path, &status) != 0)
    return gs_fail (error, GS_ERROR_NOT_FOUND, "%s", g_strerror (errno));
  if (S_ISCHR (status.st_mode)) {
    g_autofree char *absolute = g_canonicalize_filename (path, NULL);
    source->uri = g_strconcat ("v4l2://", absolute, NULL);
    return TRUE;
  }
  source->path = g_strdup (path);
  source->is_folder = S_ISDIR (status.st_mode);
  source->is_picture = gs_run_names_picture (path);
  return source->is_folder || S_ISREG (status.st_mode) ||
      gs_fail (error, GS_ERROR_INVALID, "it is no regular file, folder or camera");
}

static gboolean
open_input (GsRunSource *source, const char *input, const char *beside, GError **error)
{
  if (g_file_test (input, G_FILE_TEST_EXISTS) ||
      !g_regex_match_simple ("^[a-z][a-z0-9+.-]*://", input, G_REGEX_CASELESS | G_REGEX_RAW, 0)) {
    source->name = g_strdup (input);
    return open_path (source, input, error);
  }
  source->name = gs_run_hide_secrets (input);
  return open_uri (source, input, beside, error);
}

GsRunSource *
gs_run_source_open (const char *input, const char *beside, GError **error)
{
  g_autoptr (GsRunSource) source = g_new0 (GsRunSource, 1);

  if (open_input (source, input, beside, error))
    return g_steal_pointer (&source);
  g_prefix_error (error, "cannot read %s: ", source->name);
  return NULL;
}

void
gs_run_source_free (GsRunSource *source)
{
  g_clear_pointer (&source->copy, gs_run_file_free);
  g_free (source->name);
  g_free (source->path);
  g_free (source->uri);
  g_free (source);
}
