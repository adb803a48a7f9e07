#include "run/feed.h"

#define SOURCE "appsrc format=time max-bytes=0"
#define WAITING_FRAMES 16
#define POLL_MICROSECONDS 5000

/* A step in the source's times that is this much longer than it took is its clock being set. */
#define JUMP (5 * GST_SECOND)

/* As in GS_RUN_FEED_SOUND. */
#define SOUND_RATE 48000
#define SAMPLE_BYTES 4
#define SOUND_JITTER (100 * GST_MSECOND)
/* The muxer waits for sound, so that is never let fall further behind. */
#define SOUND_LAG GST_SECOND
/* How long frames that can wait do so for their sound, which is decoded on another thread. */
#define SOUND_PATIENCE_MICROSECONDS (10 * G_USEC_PER_SEC)
/* Encoding a longer one would hold the video up. */
#define LONGEST_SILENCE (60 * GST_SECOND)

struct GsRunFeed {
  GsRunJob *job;
  GstBuffer *silence; /* a second of it */

  GMutex lock;
  GstElement *video, *sound; /* appsrcs, or NULL */
  GstCaps *caps;             /* as the last frame came */
  int frames, seconds;       /* the first frame's rate */
  gboolean is_open, is_ended, has_frames;
  gboolean is_mute; /* sound was waited for, and has not come since */
  gboolean has_offset;
  GstClockTimeDiff offset;        /* from the connection's running time to ours */
  GstClockTimeDiff origin;        /* the monotonic time of the first frame */
  GstClockTimeDiff last, arrival; /* the last frame's time, and when it came */
  guint64 samples;                /* the time at which the sound has got to */
};

GsRunFeed *
gs_run_feed_new (GsRunJob *job)
{
  GsRunFeed *feed = g_new0 (GsRunFeed, 1);
  const gsize size = (gsize) SOUND_RATE * SAMPLE_BYTES;

  feed->job = job;
  feed->silence = gst_buffer_new_wrapped (g_malloc0 (size), size);
  g_mutex_init (&feed->lock);
  return feed;
}

void
gs_run_feed_free (GsRunFeed *feed)
{
  gst_buffer_unref (feed->silence);
  gst_clear_caps (&feed->caps);
  g_mutex_clear (&feed->lock);
  g_free (feed);
}

/* A file has one frame rate, whatever a camera comes back with. */
static void
follow_caps (GsRunFeed *feed, GstPad *pad)
{
  g_autoptr (GstCaps) caps = gst_pad_get_current_caps (pad);

  if (!gst_caps_replace (&feed->caps, caps))
    return;
  g_autoptr (GstCaps) steady = gst_caps_copy (caps);
  gst_caps_set_simple (steady, "framerate", GST_TYPE_FRACTION, feed->frames, feed->seconds, NULL);
  g_object_set (feed->video, "caps", steady, NULL);
}

static gboolean
pass_tags (GstPad *pad, GstEvent **event, gpointer source)
{
  if (GST_EVENT_TYPE (*event) == GST_EVENT_TAG)
    gst_element_send_event (source, gst_event_ref (*event));
  return TRUE;
}

gboolean
gs_run_feed_build (GsRunFeed *feed, GstPad *pad, gboolean has_sound, GError **error)
{
  GsRunJob *job = feed->job;
  g_autoptr (GstCaps) caps = gst_pad_get_current_caps (pad);
  g_autoptr (GstCaps) sound_caps = gst_caps_from_string (GS_RUN_FEED_SOUND);
  GstElement *video = gs_run_add (job, SOURCE, error), *sound = NULL;

  if (!video || !gs_run_link_video (job, video->srcpads->data, caps, error))
    return FALSE;
  if (has_sound) {
    if (!(sound = gs_run_add (job, SOURCE, error)) ||
        !gs_run_link_audio (job, sound->srcpads->data, sound_caps, error))
      return FALSE;
    g_object_set (sound, "caps", sound_caps, NULL);
    gst_element_sync_state_with_parent (sound);
  }

  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&feed->lock);
  feed->video = video;
  feed->sound = sound;
  feed->seconds = 1;
  gst_structure_get_fraction (
      gst_caps_get_structure (caps, 0), "framerate", &feed->frames, &feed->seconds);
  follow_caps (feed, pad);
  gst_element_sync_state_with_parent (video);
  gst_pad_sticky_events_foreach (pad, pass_tags, video);
  return TRUE;
}

/* Takes @buffer. */
static void
push (GstElement *source, GstBuffer *buffer, GstClockTime time)
{
  GstFlowReturn flow;

  buffer = gst_buffer_make_writable (buffer);
  GST_BUFFER_PTS (buffer) = time;
  GST_BUFFER_DTS (buffer) = GST_CLOCK_TIME_NONE;
  g_signal_emit_by_name (source, "push-buffer", buffer, &flow);
  gst_buffer_unref (buffer);
}

static GstClockTime
running_time_of (GstPad *pad, GstBuffer *buffer)
{
  g_autoptr (GstEvent) event = gst_pad_get_sticky_event (pad, GST_EVENT_SEGMENT, 0);
  const GstSegment *segment = NULL;

  if (event)
    gst_event_parse_segment (event, &segment);
  return segment && segment->format == GST_FORMAT_TIME
      ? gst_segment_to_running_time (segment, GST_FORMAT_TIME, GST_BUFFER_PTS (buffer))
      : GST_CLOCK_TIME_NONE;
}

static void
pause_unlocked (GsRunFeed *feed)
{
  g_mutex_unlock (&feed->lock);
  g_usleep (POLL_MICROSECONDS);
  g_mutex_lock (&feed->lock);
}

static gboolean
is_taking (const GsRunFeed *feed)
{
  return feed->is_open && !feed->is_ended;
}

/* ---- Sound ---- */

static GstClockTimeDiff
sound_end (const GsRunFeed *feed)
{
  return gst_util_uint64_scale (feed->samples, GST_SECOND, SOUND_RATE);
}

static void
append_sound (GsRunFeed *feed, GstBuffer *sound)
{
  const GstClockTime start = sound_end (feed);

  feed->samples += gst_buffer_get_size (sound) / SAMPLE_BYTES;
  sound = gst_buffer_make_writable (sound);
  GST_BUFFER_DURATION (sound) = sound_end (feed) - start;
  push (feed->sound, sound, start);
}

static void
keep_silent_until (GsRunFeed *feed, GstClockTimeDiff time)
{
  const guint64 end = gst_util_uint64_scale (MAX (time, 0), SOUND_RATE, GST_SECOND);

  if (time - sound_end (feed) > LONGEST_SILENCE)
    feed->samples = end;
  while (feed->sound && feed->samples < end)
    append_sound (feed,
        gst_buffer_copy_region (feed->silence, GST_BUFFER_COPY_MEMORY, 0,
            MIN (end - feed->samples, SOUND_RATE) * SAMPLE_BYTES));
}

static void
await_sound (GsRunFeed *feed, GstClockTimeDiff time)
{
  const gint64 deadline = g_get_monotonic_time () + SOUND_PATIENCE_MICROSECONDS;

  while (is_taking (feed) && feed->sound && !feed->is_mute && sound_end (feed) < time) {
    pause_unlocked (feed);
    feed->is_mute = g_get_monotonic_time () > deadline;
  }
}

void
gs_run_feed_sound (GsRunFeed *feed, GstPad *pad, GstBuffer *sound)
{
  const GstClockTime own = running_time_of (pad, sound);

  g_mutex_lock (&feed->lock);
  while (is_taking (feed) && !feed->has_offset)
    pause_unlocked (feed);
  if (is_taking (feed) && feed->sound) {
    const GstClockTimeDiff time =
        GST_CLOCK_TIME_IS_VALID (own) ? (GstClockTimeDiff) own + feed->offset : sound_end (feed);

    feed->is_mute = FALSE;
    if (time > sound_end (feed) + SOUND_JITTER && time < feed->last + LONGEST_SILENCE)
      keep_silent_until (feed, time);
    if (ABS (time - sound_end (feed)) <= SOUND_JITTER)
      append_sound (feed, g_steal_pointer (&sound));
  }
  g_mutex_unlock (&feed->lock);
  gst_clear_buffer (&sound);
}

/* ---- Video ---- */

/* Frames keep their distances as the source has them, while those make sense. */
static GstClockTimeDiff
place (GsRunFeed *feed, GstClockTime own, gboolean is_paced)
{
  const GstClockTimeDiff clock = g_get_monotonic_time () * GST_USECOND;

  if (!feed->has_frames)
    feed->origin = clock;
  const GstClockTimeDiff now = clock - feed->origin, waited = now - feed->arrival;
  const GstClockTimeDiff by_clock = feed->has_frames ? feed->last + waited : 0;
  GstClockTimeDiff time =
      GST_CLOCK_TIME_IS_VALID (own) ? (GstClockTimeDiff) own + feed->offset : by_clock;

  if (!feed->has_offset || time < feed->last - GST_SECOND || (is_paced && time > by_clock + JUMP)) {
    feed->offset += by_clock - time;
    time = by_clock;
  }
  /* Matroska counts in milliseconds. */
  feed->last = feed->has_frames ? MAX (time, feed->last + 2 * GST_MSECOND) : time;
  feed->arrival = now;
  feed->has_frames = feed->has_offset = TRUE;
  return feed->last;
}

/* A hardware decoder has few frames to lend. */
static gboolean
is_full (const GsRunFeed *feed)
{
  guint64 waiting;

  g_object_get (feed->video, "current-level-buffers", &waiting, NULL);
  return waiting >= (gs_run_is_in_memory (feed->caps) ? WAITING_FRAMES : 1);
}

/* Those that go while the kernels are being compiled are no sign of a slow machine. */
static void
count_dropped (GsRunJob *job)
{
  if (gs_run_count_frames (job) > 0 && g_atomic_int_add (&job->dropped, 1) == 0)
    gs_run_say (job->request->report, "note",
        "Frames are being dropped, since they come faster than they are done.");
}

void
gs_run_feed_video (GsRunFeed *feed, GstPad *pad, GstBuffer *frame, gboolean is_paced)
{
  const GstClockTime own = running_time_of (pad, frame);
  gboolean is_dropped = FALSE;

  g_mutex_lock (&feed->lock);
  if (is_taking (feed))
    follow_caps (feed, pad);
  while (is_taking (feed) && !is_paced && is_full (feed))
    pause_unlocked (feed);
  if (is_taking (feed)) {
    const GstClockTimeDiff time = place (feed, own, is_paced);

    if (!(is_dropped = is_full (feed)))
      push (feed->video, g_steal_pointer (&frame), time);
    if (!is_paced)
      await_sound (feed, time - SOUND_LAG);
    if (is_taking (feed))
      keep_silent_until (feed, time - SOUND_LAG);
  }
  g_mutex_unlock (&feed->lock);
  gst_clear_buffer (&frame);
  if (is_dropped)
    count_dropped (feed->job);
}

/* ---- Connections ---- */

void
gs_run_feed_open (GsRunFeed *feed)
{
  g_mutex_lock (&feed->lock);
  feed->is_open = TRUE;
  feed->has_offset = FALSE;
  g_mutex_unlock (&feed->lock);
}

/* The muxer then has the sound that it needs to write the last frames. */
void
gs_run_feed_close (GsRunFeed *feed)
{
  g_mutex_lock (&feed->lock);
  if (is_taking (feed) && feed->has_frames)
    keep_silent_until (feed, feed->last + SOUND_JITTER);
  feed->is_open = FALSE;
  g_mutex_unlock (&feed->lock);
}

gboolean
gs_run_feed_end (GsRunFeed *feed)
{
  GstFlowReturn flow;

  gs_run_feed_close (feed);
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&feed->lock);
  if (feed->has_frames && !feed->is_ended) {
    g_signal_emit_by_name (feed->video, "end-of-stream", &flow);
    if (feed->sound)
      g_signal_emit_by_name (feed->sound, "end-of-stream", &flow);
  }
  feed->is_ended = TRUE;
  return feed->has_frames;
}
