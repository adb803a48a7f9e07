#include "base/json.h"
#include "core/caps.h"
#include "worker.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define PIPE_BYTES (1 << 20)
#define PATIENCE_MS 1000

/* A reader may rest for as long as it likes, and that is no stall of the input. */
static gboolean
send_bytes (GsRunJob *job, const guint8 *bytes, gsize size, GError **error)
{
  struct pollfd reader = { .fd = STDOUT_FILENO, .events = POLLOUT };

  while (size > 0) {
    const gssize count = write (reader.fd, bytes, size);

    if (count >= 0) {
      bytes += count;
      size -= count;
    } else if (errno == EAGAIN || errno == EINTR) {
      g_atomic_int_inc (&job->activity);
      poll (&reader, 1, PATIENCE_MS);
    } else {
      return gs_fail (error, GS_ERROR_CANCELLED, "the reader has gone");
    }
  }
  return TRUE;
}

static void
describe_picture (cJSON *head, GstBuffer *buffer, const GstVideoInfo *info, const GsFrameDesc *desc)
{
  const GstVideoMeta *meta = gst_buffer_get_video_meta (buffer);
  const GsColour *colour = &desc->colour;
  const int colours[] = { colour->matrix, colour->full_range, colour->cosited_x, colour->cosited_y,
    colour->transfer, colour->primaries };
  cJSON *list = gs_json_add_array (head, "colour");

  for (guint i = 0; i < G_N_ELEMENTS (colours); i++)
    gs_json_add_integer (list, NULL, colours[i]);
  gs_json_add_text (head, "format", desc->format->name);
  gs_json_add_integer (head, "width", desc->width);
  gs_json_add_integer (head, "height", desc->height);
  gs_json_add_integer (head, "size", gst_buffer_get_size (buffer));
  list = gs_json_add_array (head, "planes");
  for (guint i = 0; i < GS_MAX_PLANES; i++) {
    gs_json_add_integer (list, NULL, meta ? meta->offset[i] : info->offset[i]);
    gs_json_add_integer (list, NULL, meta ? meta->stride[i] : info->stride[i]);
  }
}

static void
add_ratio (cJSON *head, const char *key, gint64 numerator, gint64 denominator)
{
  cJSON *ratio = gs_json_add_array (head, key);

  gs_json_add_integer (ratio, NULL, numerator);
  gs_json_add_integer (ratio, NULL, denominator);
}

static void
describe_time (cJSON *head, GstSample *sample, const GstVideoInfo *info)
{
  GstBuffer *buffer = gst_sample_get_buffer (sample);
  const GstSegment *segment = gst_sample_get_segment (sample);
  const GstClockTime duration = GST_BUFFER_DURATION (buffer);
  guint64 time = GST_BUFFER_PTS (buffer);
  const int sign = segment->format == GST_FORMAT_TIME
      ? gst_segment_to_stream_time_full (segment, GST_FORMAT_TIME, time, &time)
      : 1;

  gs_json_add_real (head, "pts", sign ? sign * ((double) time / GST_SECOND) : NAN, 9);
  if (!info->fps_n && duration && GST_CLOCK_TIME_IS_VALID (duration))
    add_ratio (head, "rate", GST_SECOND, duration);
  else
    add_ratio (head, "rate", info->fps_n, MAX (info->fps_d, 1));
  cJSON_AddBoolToObject (head, "discontinuous", GST_BUFFER_IS_DISCONT (buffer));
}

static gboolean
send_sample (GsRunJob *job, GstSample *sample, GError **error)
{
  GstBuffer *buffer = gst_sample_get_buffer (sample);
  g_autoptr (cJSON) head = cJSON_CreateObject ();
  g_autoptr (GString) line = g_string_new (NULL);
  GstVideoInfo info;
  GsFrameDesc desc;
  GstMapInfo map;

  if (!gst_gpuseg_caps_read (gst_sample_get_caps (sample), &info, &desc, error))
    return FALSE;
  describe_picture (head, buffer, &info, &desc);
  describe_time (head, sample, &info);
  add_ratio (head, "aspect", MAX (info.par_n, 1), info.par_d);
  gs_json_append (line, head);
  g_string_append_c (line, '\n');
  if (!gst_buffer_map (buffer, &map, GST_MAP_READ))
    return gs_fail (error, GS_ERROR_DEVICE, "a decoded frame cannot be read");

  const gboolean ok = send_bytes (job, (const guint8 *) line->str, line->len, error) &&
      send_bytes (job, map.data, map.size, error);
  gst_buffer_unmap (buffer, &map);
  return ok;
}

static GstFlowReturn
take_sample (GstElement *sink, GsRunJob *job)
{
  g_autoptr (GstSample) sample = NULL;
  g_autoptr (GError) error = NULL;

  g_signal_emit_by_name (sink, "pull-sample", &sample);
  if (!sample || send_sample (job, sample, &error))
    return GST_FLOW_OK;
  gs_run_fail (job, error);
  return GST_FLOW_ERROR;
}

static gboolean
play (const GsRunRequest *request, GError **error)
{
  g_autoptr (GsRunJob) job = gs_run_job_new (request, NULL);

  if (request->source->is_folder)
    return gs_fail (error, GS_ERROR_INVALID, "%s is a folder", request->source->name);
  if (!(job->results = gs_run_add (job, GS_RUN_APPSINK, error)))
    return FALSE;
  g_signal_connect (job->results, "new-sample", G_CALLBACK (take_sample), job);
  return (request->source->uri || gs_run_add_input (job, error)) && gs_run_play (job, error) &&
      gs_run_check_whole (job, error);
}

int
gs_worker_send_frames (const char *input, int events)
{
  /* With nothing to do, it takes the frames that gpusegment takes, and passes them on. */
  g_autoptr (GstElement) idler = gst_object_ref_sink (gst_element_factory_make ("gpuwarp", NULL));
  GsRunReport report = { .events.fd = events, .is_quiet = TRUE };
  const GsRunHost host = { .lifeline = STDIN_FILENO };
  g_autoptr (GError) error = NULL;
  g_autoptr (GsRunSource) source = gs_run_source_open (input, NULL, &error);
  const GsRunRequest request = {
    .source = source, .segment = idler, .report = &report, .host = &host
  };

  gst_util_set_object_arg (G_OBJECT (idler), "backend", "cpu");
  g_object_set (idler, "qos", FALSE, NULL);
  fcntl (STDOUT_FILENO, F_SETPIPE_SZ, PIPE_BYTES);
  fcntl (STDOUT_FILENO, F_SETFL, O_NONBLOCK);
  if (source)
    play (&request, &error);
  gs_run_close_events (&report, error);
  return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
