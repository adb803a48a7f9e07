/* The video's way from the decoder to the muxer: upright, through gpusegment, and encoded. */
#include "colour-labels.h"
#include "mask/render.h"
#include "run/job.h"

#define PROGRESSIVE "videoconvert ! deinterlace ! "
#define UPRIGHT "queue ! gpuwarp name=ours qos=false expand=true ! queue"
#define FITTED "queue ! gpuresize name=ours qos=false ! capsfilter name=filter"

#define LEAST_MUXED_SIZE 16
#define DEFAULT_FRAME_TIME (GST_SECOND / 25)
#define LEAST_FRAME_TIME GST_MSECOND /* Matroska's unit */

/* From a shown pixel to a stored one, for each value of the orientation tag. */
static const char *const turns[][2] = {
  { "rotate-0", "<1,0,0,0,1,0>" },
  { "rotate-90", "<0,1,0,-1,0,0>" },
  { "rotate-180", "<-1,0,0,0,-1,0>" },
  { "rotate-270", "<0,-1,0,1,0,0>" },
  { "flip-rotate-0", "<-1,0,0,0,1,0>" },
  { "flip-rotate-90", "<0,-1,0,-1,0,0>" },
  { "flip-rotate-180", "<1,0,0,0,-1,0>" },
  { "flip-rotate-270", "<0,1,0,1,0,0>" },
};

/* The pipeline owns it. */
typedef struct {
  GsRunJob *job;
  GstElement *warp, *resize, *filter;
  const GstVideoFormatInfo *format; /* the encoder's */
  gboolean has_size;
  gboolean is_transposed; /* by the warp */
  GstClockTime next_time;
  GstClockTime last_time; /* NONE at the start of a segment */
  gboolean was_moved;     /* the last frame */
} Video;

static void
turn (Video *video, const char *orientation)
{
  for (guint i = 0; orientation && i < G_N_ELEMENTS (turns); i++) {
    if (!g_str_equal (orientation, turns[i][0]))
      continue;
    g_atomic_int_set (&video->is_transposed, i % 2);
    gst_util_set_object_arg (G_OBJECT (video->warp), "matrix", turns[i][1]);
  }
}

/* The warp moves pixels, but leaves their shape as it was. */
static GstPadProbeReturn
turn_pixel_shape (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GstCaps *caps = NULL;
  int across, down;

  if (GST_EVENT_TYPE (info->data) == GST_EVENT_CAPS)
    gst_event_parse_caps (info->data, &caps);
  if (caps && g_atomic_int_get (&((Video *) data)->is_transposed) &&
      gst_structure_get_fraction (
          gst_caps_get_structure (caps, 0), "pixel-aspect-ratio", &across, &down) &&
      across != down && across > 0) {
    g_autoptr (GstCaps) turned = gst_caps_copy (caps);
    gst_caps_set_simple (turned, "pixel-aspect-ratio", GST_TYPE_FRACTION, down, across, NULL);
    gst_event_unref (info->data);
    info->data = gst_event_new_caps (turned);
  }
  return GST_PAD_PROBE_OK;
}

/* The tag itself goes no further, so nothing turns the picture again. */
static GstPadProbeReturn
follow_orientation (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  Video *video = data;
  const GsMp4 *mp4 = video->job->mp4;
  const char *orientation = NULL;
  GstTagList *tags;

  if (GST_EVENT_TYPE (info->data) == GST_EVENT_TAG && !(mp4 && mp4->orientation)) {
    gst_event_parse_tag (info->data, &tags);
    gst_tag_list_peek_string_index (tags, GST_TAG_IMAGE_ORIENTATION, 0, &orientation);
    turn (video, orientation);
  }
  return GST_PAD_PROBE_OK;
}

/* Muxers would drop or refuse a frame that has no time, as in raw Motion JPEG, or one that is not
 * after the last, as with DivX's packed B-frames. It follows the last; but the next ones close up,
 * unless they are far behind, so that the video does not drift from its sound. */
static GstClockTime
choose_time (const Video *video, GstClockTime own)
{
  const GstClockTime last = video->last_time;

  if (!GST_CLOCK_TIME_IS_VALID (own))
    return video->next_time;
  if (!GST_CLOCK_TIME_IS_VALID (last) || own > last)
    return own;
  return MAX (last + LEAST_FRAME_TIME,
      last + (video->next_time - last) / (video->was_moved && own + GST_SECOND > last ? 4 : 1));
}

static GstPadProbeReturn
take_frame (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  Video *video = data;

  if (GST_IS_EVENT (info->data)) {
    if (GST_EVENT_TYPE (info->data) == GST_EVENT_SEGMENT)
      video->last_time = GST_CLOCK_TIME_NONE;
    return GST_PAD_PROBE_OK;
  }

  const GstClockTime own = GST_BUFFER_PTS (info->data), time = choose_time (video, own);
  const GstClockTime duration =
      GST_CLOCK_TIME_IS_VALID (own) && GST_BUFFER_DURATION_IS_VALID (info->data)
      ? GST_BUFFER_DURATION (info->data)
      : DEFAULT_FRAME_TIME;

  g_atomic_int_set (&video->job->has_started, TRUE);
  if ((video->was_moved = time != own)) {
    info->data = gst_buffer_make_writable (info->data);
    GST_BUFFER_PTS (info->data) = time;
    GST_BUFFER_DURATION (info->data) = duration;
  }
  video->last_time = time;
  video->next_time = time + duration;
  return GST_PAD_PROBE_OK;
}

/* Without a frame rate, h264parse gives frames two nanoseconds, and mp4mux then hides the last. */
static GstPadProbeReturn
give_duration (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  if (!GST_BUFFER_DURATION_IS_VALID (info->data) ||
      GST_BUFFER_DURATION (info->data) < LEAST_FRAME_TIME) {
    info->data = gst_buffer_make_writable (info->data);
    GST_BUFFER_DURATION (info->data) = DEFAULT_FRAME_TIME;
  }
  return GST_PAD_PROBE_OK;
}

static void
narrow_filter (const Video *video, const GstStructure *from, const char *field)
{
  g_autoptr (GstCaps) caps = NULL;

  if (!gst_structure_has_field (from, field))
    return;
  g_object_get (video->filter, "caps", &caps, NULL);
  caps = gst_caps_make_writable (caps);
  gst_caps_set_value (caps, field, gst_structure_get_value (from, field));
  g_object_set (video->filter, "caps", caps, NULL);
}

/* 4:2:0 has no odd sizes, and losing a row is better than resampling the rest. A file has one size,
 * so frames of another are fitted into the first's. */
static GstPadProbeReturn
fit_size (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  Video *video = data;
  GstVideoInfo frame;
  GstCaps *caps = NULL;

  if (GST_EVENT_TYPE (info->data) == GST_EVENT_CAPS)
    gst_event_parse_caps (info->data, &caps);
  if (!caps || !gst_video_info_from_caps (&frame, caps))
    return GST_PAD_PROBE_OK;

  const int across = 1 << video->format->w_sub[1], down = 1 << video->format->h_sub[1];
  const int width = MAX (frame.width & -across, across), height = MAX (frame.height & -down, down);
  g_autofree char *crop =
      g_strdup_printf ("<0,0,%d,%d>", MIN (width, frame.width), MIN (height, frame.height));
  g_autoptr (GstStructure) size = gst_structure_new ("size", "width", G_TYPE_INT, width, "height",
      G_TYPE_INT, height, "pixel-aspect-ratio", GST_TYPE_FRACTION, frame.par_n, frame.par_d, NULL);

  /* A picture's pixels are square, but the results must fit it. */
  if (!video->job->kind->muxer && video->job->results && frame.par_n != frame.par_d)
    gs_run_note (video->job,
        "The pictures keep the video's pixels, which are not square, so that the results fit "
        "them.");
  else if (!video->job->kind->muxer)
    gst_structure_set (size, "width", G_TYPE_INT,
        (int) MAX (gst_util_uint64_scale_int_round (width, frame.par_n, frame.par_d), 1),
        "pixel-aspect-ratio", GST_TYPE_FRACTION, 1, 1, NULL);
  gst_util_set_object_arg (G_OBJECT (video->resize), "crop", crop);
  for (int i = 0; !video->has_size && i < gst_structure_n_fields (size); i++)
    narrow_filter (video, size, gst_structure_nth_field_name (size, i));
  return GST_PAD_PROBE_OK;
}

/* The first frame also settles the colours. */
static GstPadProbeReturn
settle (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  Video *video = data;
  g_autoptr (GstCaps) caps = gst_pad_get_current_caps (pad);

  video->has_size = TRUE;
  narrow_filter (video, gst_caps_get_structure (caps, 0), "colorimetry");
  narrow_filter (video, gst_caps_get_structure (caps, 0), "chroma-site");
  return GST_PAD_PROBE_REMOVE;
}

GstElement *
gs_run_find_ours (GstElement *segment, GstElement *bin)
{
  GstElement *element = gs_run_find (bin, "ours");

  g_object_bind_property (segment, "backend", element, "backend", G_BINDING_SYNC_CREATE);
  g_object_bind_property (segment, "device-id", element, "device-id", G_BINDING_SYNC_CREATE);
  g_object_bind_property (segment, "n-threads", element, "n-threads", G_BINDING_SYNC_CREATE);
  return element;
}

/* Left to itself, videoconvert would rather give up the depth than change the layout. */
static char *
describe_front (GsRunJob *job, GstCaps *caps, const GstVideoInfo *frame)
{
  const int chroma = gs_run_chroma_of (frame->finfo);

  if (job->is_picture || !gs_run_is_in_memory (caps))
    return g_strdup (UPRIGHT);
  if (GST_VIDEO_INFO_COMP_DEPTH (frame, 0) <= 8 || GST_VIDEO_INFO_HAS_ALPHA (frame))
    return g_strdup (PROGRESSIVE UPRIGHT);
  if (GST_VIDEO_INFO_IS_INTERLACED (frame) && !GST_CHECK_VERSION (1, 24, 0))
    gs_run_note (job, "The video passes through 8 bits, to be deinterlaced.");
  return g_strdup_printf (PROGRESSIVE "videoconvert ! video/x-raw,format=%s ! " UPRIGHT,
      chroma == 444       ? "Y444_10LE"
          : chroma == 422 ? "I422_10LE"
          : chroma == 400 ? "GRAY16_LE"
                          : "{I420_10LE,P010_10LE}");
}

static Video *
steer_front (GsRunJob *job, GstPad *pad, GstElement *front)
{
  Video *video = g_new (Video, 1);

  *video = (Video){
    .job = job, .warp = gs_run_find_ours (job->segment, front), .last_time = GST_CLOCK_TIME_NONE
  };
  g_object_set_data_full (G_OBJECT (job->pipeline), "video", video, g_free);
  turn (video, job->mp4 ? job->mp4->orientation : NULL);
  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, follow_orientation, video, NULL);
  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
      take_frame, video, NULL);
  gst_pad_add_probe (video->warp->srcpads->data, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
      turn_pixel_shape, video, NULL);
  gs_pad_hide_preferred_colours (video->warp->sinkpads->data);
  return video;
}

static void
steer_back (Video *video, GstElement *back, GstCaps *encoder_input)
{
  const int render = gs_run_get_render (video->job->request);

  video->resize = gs_run_find_ours (video->job->segment, back);
  video->filter = gs_run_find (back, "filter");
  g_object_set (video->filter, "caps", encoder_input, NULL);
  gst_util_set_object_arg (G_OBJECT (video->resize), "method",
      render == GS_RENDER_LABELS ? "nearest-neighbour" : "bilinear2");
  if (video->job->is_picture && !video->job->kind->muxer)
    return;
  video->format = gst_video_format_get_info (gst_video_format_from_string (
      gst_structure_get_string (gst_caps_get_structure (encoder_input, 0), "format")));
  gst_pad_add_probe (
      video->resize->sinkpads->data, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, fit_size, video, NULL);
  gst_pad_add_probe (video->filter->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, settle, video, NULL);
}

/* Returns the sink pad of @front. The results are those of the frames before they are fitted. */
static GstPad *
lead_to_output (Video *video, GstElement *front, const GstVideoInfo *frame, GError **error)
{
  GsRunJob *job = video->job;
  g_autoptr (GstCaps) input = NULL;
  GstElement *back, *encoder, *tee;

  if (!(back = gs_run_add (job, FITTED, error)) ||
      !(encoder = gs_run_add_encoder (job, frame, &input, error)))
    return NULL;
  steer_back (video, back, input);
  if (job->kind->is_mp4)
    gst_pad_add_probe (
        encoder->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, give_duration, NULL, NULL);
  if (!job->results)
    return gs_run_add_branch (
        job, (GstElement *[]){ front, job->segment, back, encoder, NULL }, "video_%u", error);

  if (!(tee = gs_run_add (job, "tee", error)) ||
      !gs_run_add_results_branch (job, (GstElement *[]){ tee, NULL }, error))
    return NULL;
  return gs_run_add_branch (
      job, (GstElement *[]){ front, job->segment, tee, back, encoder, NULL }, "video_%u", error);
}

/* gst_video_info_from_caps() forgets the range where no matrix is named, as in a webcam's file. */
static gboolean
read_frame (GstVideoInfo *frame, GstCaps *caps)
{
  GstVideoColorimetry given = { 0 };

  if (!gst_caps_is_fixed (caps) || !gst_video_info_from_caps (frame, caps))
    return FALSE;
  gst_video_colorimetry_from_string (
      &given, gst_structure_get_string (gst_caps_get_structure (caps, 0), "colorimetry"));
  if (given.range != GST_VIDEO_COLOR_RANGE_UNKNOWN)
    frame->colorimetry.range = given.range;
  return TRUE;
}

gboolean
gs_run_link_video (GsRunJob *job, GstPad *pad, GstCaps *caps, GError **error)
{
  GstElement *front;
  GstVideoInfo frame;

  if (!read_frame (&frame, caps))
    return gs_fail (error, GS_ERROR_INVALID, "the input has no frame");
  if (frame.width > GS_MAX_FRAME_SIZE || frame.height > GS_MAX_FRAME_SIZE)
    return gs_fail (error, GS_ERROR_UNSUPPORTED, "the video is over the limit of %dx%d",
        GS_MAX_FRAME_SIZE, GS_MAX_FRAME_SIZE);
  if (job->kind && job->kind->muxer && MIN (frame.width, frame.height) < LEAST_MUXED_SIZE)
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "a %s file takes no video under %dx%d; write pictures, with an OUT such as %%05d.png",
        job->kind->extension, LEAST_MUXED_SIZE, LEAST_MUXED_SIZE);
  if (frame.interlace_mode == GST_VIDEO_INTERLACE_MODE_ALTERNATE)
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "the video is stored as separate fields; deinterlace it first");
  g_autofree char *description = describe_front (job, caps, &frame);
  if (!(front = gs_run_add (job, description, error)))
    return FALSE;

  Video *video = steer_front (job, pad, front);
  GstPad *sink = job->kind
      ? lead_to_output (video, front, &frame, error)
      : gs_run_add_results_branch (job, (GstElement *[]){ front, job->segment, NULL }, error);
  return sink && gs_run_link (job, pad, sink, error);
}
