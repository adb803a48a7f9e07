#include "elements/segment/film.h"

#include "base/cancel.h"
#include "core/element/delivery.h"
#include "core/memory/pool.h"
#include "elements/segment/reel.h"

#define FRAMES_AHEAD 3
/* A longer step forwards is made by seeking. */
#define LEAP (2 * GST_SECOND)
/* Containers round times to the millisecond. */
#define ROUNDING (2 * GST_MSECOND)
#define USUAL_DURATION (40 * GST_MSECOND)
#define POLL (10 * G_TIME_SPAN_MILLISECOND)

typedef struct {
  GstBuffer *buffer;
  GstClockTime start; /* running time */
} Frame;

struct GsFilm {
  GstGpusegBase *element;
  GdkPixbuf *background;
  const char *path; /* the background's */
  GsStreamDesc stream;
  GsReelFit fit;
  GThread *thread;
  atomic_bool stopping;

  GMutex lock;
  GCond changed;
  GQueue ready;
  GstClockTime wanted; /* the running time of the stream's latest frame */
  gboolean has_leapt;  /* and the thread has yet to follow */
  gboolean has_ended;
  GError *failure;

  /* The streaming thread's. */
  gboolean is_live;
  GstBuffer *shown;
  GstClockTime shown_since;
  guint64 serial;
};

static void
frame_free (gpointer data)
{
  Frame *frame = data;
  gst_clear_buffer (&frame->buffer);
  g_free (frame);
}

/* ---- The decoding thread ---- */

/* Places count from the video's first frame. */
typedef struct {
  GsFilm *film;
  GsReel *reel;
  GstBufferPool *pool;
  gboolean has_rewound, cannot_seek;
  GstClockTime origin;     /* the timestamp of place 0; none until its frame has come */
  GstClockTime lead_in;    /* its stream time */
  GstClockTime length;     /* none until the end has been seen */
  GstClockTime lap;        /* the running time of place 0 */
  GstClockTime sought;     /* the place, until a frame has come from the seek; else none */
  GstClockTime start, end; /* of the latest frame */
} Projector;

/* The origin is taken anew, since a fragmented MP4 has other timestamps after a seek. */
static gboolean
go_to_start (Projector *self, GError **error)
{
  self->origin = GST_CLOCK_TIME_NONE;
  self->sought = self->start = self->end = 0;
  self->has_rewound = TRUE;
  self->cannot_seek = self->cannot_seek || !gs_reel_seek (self->reel, 0);
  if (self->cannot_seek) {
    gs_reel_free (self->reel);
    self->reel = gs_reel_new (self->film->path, &self->film->fit, error);
  }
  return self->reel != NULL;
}

static gboolean
go_to (Projector *self, GstClockTime place, GError **error)
{
  if (!place || self->cannot_seek || !gs_reel_seek (self->reel, self->lead_in + place))
    return go_to_start (self, error);
  self->sought = place;
  self->start = self->end = 0;
  return TRUE;
}

static gboolean
aim (Projector *self, GstClockTime time, GError **error)
{
  self->lap = GST_CLOCK_TIME_IS_VALID (self->length) ? time - time % self->length : 0;
  return go_to (self, time - self->lap, error);
}

/* Sets the latest frame's places. The end is a whole number of frames where it is nearly so, or
 * the laps would drift. */
static void
place_frame (Projector *self, GstSample *sample)
{
  const GstBuffer *buffer = gst_sample_get_buffer (sample);
  const gboolean is_first = GST_CLOCK_TIME_IS_VALID (self->sought);
  const GstClockTime before = self->start, duration = GST_BUFFER_DURATION (buffer);
  const GstClockTime time = GST_BUFFER_PTS (buffer);
  int n = 0, d = 1;

  if (!GST_CLOCK_TIME_IS_VALID (self->origin)) {
    const GstClockTime shown =
        gst_segment_to_stream_time (gst_sample_get_segment (sample), GST_FORMAT_TIME, time);
    self->origin = GST_CLOCK_TIME_IS_VALID (time) ? time : 0;
    self->lead_in = GST_CLOCK_TIME_IS_VALID (shown) ? shown : 0;
  }
  self->start =
      GST_CLOCK_TIME_IS_VALID (time) ? MAX (time, self->origin) - self->origin : self->end;
  /* A duration of next to nothing is a parser's guess, unless a seek has cut the frame short. */
  if (GST_CLOCK_TIME_IS_VALID (duration) && (duration > ROUNDING || (is_first && self->sought)))
    self->end = self->start + duration;
  else
    self->end =
        self->start + (!is_first && self->start > before ? self->start - before : USUAL_DURATION);

  gst_structure_get_fraction (
      gst_caps_get_structure (gst_sample_get_caps (sample), 0), "framerate", &n, &d);
  if (n > 0) {
    const guint64 count = gst_util_uint64_scale_round (self->end, n, d * GST_SECOND);
    const GstClockTime whole = gst_util_uint64_scale (MAX (count, 1), d * GST_SECOND, n);
    if (ABS (GST_CLOCK_DIFF (whole, self->end)) < (gint64) ROUNDING)
      self->end = whole;
  }
}

/* A video that needs no conversion comes in its decoder's buffers. */
static GstBuffer *
own_buffer (Projector *self, GstBuffer *buffer, GError **error)
{
  const GsReelFit *fit = &self->film->fit;

  if (gst_gpuseg_buffer_peek_block (buffer, fit->context))
    return gst_buffer_ref (buffer);
  g_autoptr (GstBuffer) copy = gst_gpuseg_pool_take (self->pool, error);
  return copy && gst_gpuseg_delivery_copy (copy, buffer, &fit->info, error)
      ? g_steal_pointer (&copy)
      : NULL;
}

static gboolean
take_frame (Projector *self, GstSample *sample, GError **error)
{
  GsFilm *film = self->film;

  place_frame (self, sample);
  if (self->sought && self->start > self->sought)
    return go_to_start (self, error);
  self->sought = GST_CLOCK_TIME_NONE;

  Frame frame = { own_buffer (self, gst_sample_get_buffer (sample), error),
    self->lap + self->start };
  if (!frame.buffer)
    return FALSE;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&film->lock);
  if (film->has_leapt)
    gst_buffer_unref (frame.buffer);
  else
    g_queue_push_tail (&film->ready, g_memdup2 (&frame, sizeof frame));
  g_cond_broadcast (&film->changed);
  return TRUE;
}

/* Returns FALSE with no error for a video of one frame. */
static gboolean
start_next_lap (Projector *self, GError **error)
{
  if (self->sought == 0)
    return gs_fail (error, GS_ERROR_INVALID, "it has no frames any more");
  if (GST_CLOCK_TIME_IS_VALID (self->sought))
    return go_to_start (self, error);
  if (!GST_CLOCK_TIME_IS_VALID (self->length)) {
    if (self->start == 0)
      return FALSE;
    self->length = self->end;
  }

  g_mutex_lock (&self->film->lock);
  const GstClockTime wanted = self->film->wanted, next = self->lap + self->length;
  g_mutex_unlock (&self->film->lock);
  return aim (self, wanted > next + LEAP ? wanted : next, error);
}

static gboolean
advance (Projector *self, GError **error)
{
  GsFilm *film = self->film;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&film->lock);

  while (!film->stopping && film->ready.length >= FRAMES_AHEAD)
    g_cond_wait (&film->changed, &film->lock);
  const GstClockTime wanted = film->wanted;
  const gboolean leaps = film->has_leapt && GST_CLOCK_TIME_IS_VALID (self->origin);
  film->has_leapt &= !(leaps && self->has_rewound);
  g_clear_pointer (&locker, g_mutex_locker_free);

  if (leaps && !(self->has_rewound ? aim (self, wanted, error) : go_to_start (self, error)))
    return FALSE;
  g_autoptr (GstSample) sample = gs_reel_next (self->reel, error);
  if (sample)
    return take_frame (self, sample, error);

  /* Some demuxers accept a seek, and then fail or end. */
  if (self->has_rewound && !self->cannot_seek && !film->stopping &&
      (*error ? GST_CLOCK_TIME_IS_VALID (self->sought) : self->sought == 0)) {
    g_clear_error (error);
    self->cannot_seek = TRUE;
    return go_to_start (self, error);
  }
  return !*error && start_next_lap (self, error);
}

static gpointer
project (gpointer data)
{
  GsFilm *film = data;
  GError *error = NULL;

  gs_cancel_swap (&film->stopping);
  Projector projector = {
    .film = film,
    .reel = gs_reel_new (film->path, &film->fit, &error),
    .pool = gst_gpuseg_pool_new (film->fit.context, NULL, NULL, &film->fit.info, 0),
    .origin = GST_CLOCK_TIME_NONE,
    .length = GST_CLOCK_TIME_NONE,
  };
  while (projector.reel && advance (&projector, &error))
    continue;
  g_clear_pointer (&projector.reel, gs_reel_free);
  gst_gpuseg_pool_clear (&projector.pool);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&film->lock);
  film->failure = error;
  film->has_ended = TRUE;
  g_cond_broadcast (&film->changed);
  return NULL;
}

/* ---- The streaming thread ---- */

static gboolean
is_live (GstPad *sink)
{
  g_autoptr (GstQuery) query = gst_query_new_latency ();
  gboolean live = FALSE;

  if (gst_pad_peer_query (sink, query))
    gst_query_parse_latency (query, &live, NULL, NULL);
  return live;
}

static GsFilm *
film_new (GstGpusegBase *element, GdkPixbuf *background, const GsStreamDesc *stream)
{
  GsFilm *self = g_new0 (GsFilm, 1);
  GError *error = NULL;

  self->element = element;
  self->background = g_object_ref (background);
  self->path = gs_background_get_video (background);
  self->stream = *stream;
  self->fit = (GsReelFit){ gst_gpuseg_base_get_context (element), element->out_info,
    stream->orientation, gst_gpuseg_base_get_n_threads (element) };
  self->is_live = is_live (GST_BASE_TRANSFORM_SINK_PAD (element));
  g_mutex_init (&self->lock);
  g_cond_init (&self->changed);
  if (!(self->thread = g_thread_try_new ("gpuseg-film", project, self, &error))) {
    self->failure = error;
    self->has_ended = TRUE;
  }
  return self;
}

void
gs_film_free (GsFilm *self)
{
  g_mutex_lock (&self->lock);
  self->stopping = TRUE;
  g_cond_broadcast (&self->changed);
  g_mutex_unlock (&self->lock);
  if (self->thread)
    g_thread_join (self->thread);

  g_queue_clear_full (&self->ready, frame_free);
  gst_clear_buffer (&self->shown);
  g_clear_error (&self->failure);
  g_cond_clear (&self->changed);
  g_mutex_clear (&self->lock);
  g_object_unref (self->background);
  g_free (self);
}

void
gs_film_follow (
    GsFilm **film, GstGpusegBase *element, GdkPixbuf *background, const GsStreamDesc *stream)
{
  if (*film &&
      ((*film)->background != background || !gs_stream_desc_equal (&(*film)->stream, stream)))
    g_clear_pointer (film, gs_film_free);
  if (!*film && background && gs_background_get_video (background))
    *film = film_new (element, background, stream);
}

/* Under the lock. Returns whether no frame that is still to come is due. */
static gboolean
skip_to_wanted (GsFilm *self)
{
  for (Frame *next; (next = g_queue_peek_head (&self->ready));) {
    if (next->start > self->wanted)
      return TRUE;
    gst_buffer_replace (&self->shown, next->buffer);
    self->shown_since = next->start;
    self->serial++;
    frame_free (g_queue_pop_head (&self->ready));
    g_cond_broadcast (&self->changed);
  }
  return self->has_ended;
}

/* Fails at a flush. Gives the video's failure once its last frame has been reached. */
static gboolean
wind (GsFilm *self, GstClockTime time, GError **failure)
{
  GstPad *sink = GST_BASE_TRANSFORM_SINK_PAD (self->element);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (time < self->shown_since || time > self->wanted + LEAP) {
    g_queue_clear_full (&self->ready, frame_free);
    self->has_leapt = TRUE;
    self->shown_since = time;
    g_cond_broadcast (&self->changed);
  }
  self->wanted = time;
  while (!skip_to_wanted (self) && !self->is_live) {
    GST_OBJECT_LOCK (sink);
    const gboolean is_flushing = GST_PAD_IS_FLUSHING (sink);
    GST_OBJECT_UNLOCK (sink);
    if (is_flushing)
      return FALSE;
    g_cond_wait_until (&self->changed, &self->lock, g_get_monotonic_time () + POLL);
  }
  if (!self->ready.length)
    *failure = g_steal_pointer (&self->failure);
  return TRUE;
}

gboolean
gs_film_show (GsFilm *self, const GstGpusegWork *work, GstClockTime running_time,
    GsBackdrop *backdrop, GError **error)
{
  g_autoptr (GError) failure = NULL;

  if (!wind (self, GST_CLOCK_TIME_IS_VALID (running_time) ? running_time + ROUNDING : self->wanted,
          &failure))
    return gs_fail (error, GS_ERROR_CANCELLED, "flushing");
  if (failure) {
    g_prefix_error (
        &failure, "background-file %s has failed, so its last frame stays: ", self->path);
    gst_gpuseg_base_post_warning (self->element, failure);
  }
  if (!self->shown)
    return TRUE;
  backdrop->serial = self->serial;
  return gst_gpuseg_frames_read (work->frames, self->shown, &self->fit.info,
      &self->element->out_desc, work->n_threads, &backdrop->frame, error);
}
