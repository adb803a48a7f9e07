/* A switcher and its segmenter, which take pictures of any size. */
#include "native.h"

#include "base/cancel.h"
#include "segment/switcher.h"

#define SIGNAL_CHECK_US (20 * G_TIME_SPAN_MILLISECOND)

typedef struct {
  GsPyLane *lane;
  GsSwitcher *switcher;
  GsSettings *settings;   /* the last that the switcher has accepted */
  GsSegmenter *segmenter; /* the switcher's, or NULL if it has to be configured */
  GsPyLook *look;
  GPtrArray *warnings; /* of strings */
} Engine;

static void
free_engine (Engine *self)
{
  g_mutex_lock (&self->lane->lock);
  gs_py_lane_finish (self->lane, NULL);
  g_mutex_unlock (&self->lane->lock);
  g_clear_pointer (&self->switcher, gs_switcher_free);
  g_clear_pointer (&self->look, gs_py_look_unref);
  g_ptr_array_unref (self->warnings);
  gs_settings_unref (self->settings);
  gs_py_lane_unref (self->lane);
  g_free (self);
}

GS_PY_DEFINE_KIND (engine, free_engine)

static void
keep_warning (const GError *warning, gpointer engine)
{
  g_ptr_array_add (((Engine *) engine)->warnings, g_strdup (warning->message));
}

PyObject *
gs_py_new_engine (PyObject *module, PyObject *arguments)
{
  GError *error = NULL;
  GsPyLane *lane;
  GsSettings *settings;

  if (!PyArg_ParseTuple (arguments, "O&O&", gs_py_to_lane, &lane, gs_py_to_settings, &settings))
    return NULL;

  Engine *self = g_new (Engine, 1);
  *self = (Engine){ .lane = gs_py_lane_ref (lane),
    .settings = gs_settings_ref (settings),
    .warnings = g_ptr_array_new_with_free_func (g_free) };
  PyThreadState *thread = PyEval_SaveThread ();
  /* The package keeps the background to itself, so no video is ever loaded here. */
  self->switcher = gs_switcher_new (lane->device, settings, NULL, keep_warning, self, &error);
  if (!self->switcher)
    g_clear_pointer (&self, free_engine);
  PyEval_RestoreThread (thread);
  return gs_py_wrap (&gs_py_engine_kind, self, error);
}

/* ---- Configuring ---- */

typedef struct {
  Engine *engine;
  const GsStreamDesc *stream;
  atomic_bool is_cancelled;
  GAsyncQueue *done;
  GError **error;
} Build;

static gpointer
build (gpointer data)
{
  Build *work = data;
  Engine *self = work->engine;

  gs_cancel_swap (&work->is_cancelled);
  self->segmenter = gs_switcher_configure (
      self->switcher, work->stream, GS_RENDER_NONE, self->lane->n_threads, work->error);
  g_async_queue_push (work->done, work);
  return NULL;
}

/* Compiling may take long, so another thread does it, while @thread heeds Ctrl-C. */
static gboolean
configure (Engine *self, const GsStreamDesc *stream, PyThreadState *thread, GError **error)
{
  g_autoptr (GAsyncQueue) done = g_async_queue_new ();
  Build work = { self, stream, FALSE, done, error };
  GThread *builder;

  self->segmenter = NULL;
  if (!gs_py_lane_finish (self->lane, error) ||
      !(builder = g_thread_try_new ("gpuseg-build", build, &work, error)))
    return FALSE;
  while (!work.is_cancelled && !g_async_queue_timeout_pop (done, SIGNAL_CHECK_US)) {
    PyEval_RestoreThread (thread);
    work.is_cancelled = PyErr_CheckSignals () < 0;
    PyEval_SaveThread ();
  }
  g_thread_join (builder);
  if (!self->segmenter)
    return FALSE;
  g_clear_pointer (&self->look, gs_py_look_unref);
  self->look = gs_py_look_new (self->segmenter);
  return !work.is_cancelled || gs_fail (error, GS_ERROR_CANCELLED, "interrupted");
}

/* What a pipeline is only warned of, since its frames must go on, is an error here. */
static gboolean
follow (Engine *self, GsSettings *settings, GError **error)
{
  const guint n_before = self->warnings->len;

  if (settings != self->settings) {
    g_autoptr (GArray) prompts = gs_prompts_parse (settings->prompts, error);
    if (!prompts)
      return FALSE;
  }
  if (gs_switcher_follow (self->switcher, settings, self->lane->n_threads))
    self->segmenter = NULL;
  if (self->warnings->len == n_before) {
    gs_settings_set (&self->settings, settings);
    return TRUE;
  }

  /* Its last clause says what the switcher does instead. */
  char *flaw = self->warnings->pdata[n_before], *remedy = strrchr (flaw, ';');
  if (remedy)
    *remedy = '\0';
  g_set_error_literal (error, GS_ERROR, GS_ERROR_INVALID, flaw);
  gs_switcher_follow (self->switcher, self->settings, self->lane->n_threads);
  g_ptr_array_set_size (self->warnings, n_before);
  self->segmenter = NULL;
  return FALSE;
}

static gboolean
prepare (Engine *self, GsSettings *settings, const GsStreamDesc *stream, PyThreadState *thread,
    GError **error)
{
  if (!self->segmenter || !gs_stream_desc_equal (stream, &self->look->stream)) {
    self->segmenter = NULL;
    /* The switcher judges a new region by the size that it has been configured for. */
    if (settings != self->settings && settings->roi.count) {
      g_autoptr (GsSettings) whole = gs_settings_copy (settings);

      whole->roi.count = 0;
      if (!follow (self, whole, error) || !configure (self, stream, thread, error))
        return FALSE;
    }
  }
  return follow (self, settings, error) &&
      (self->segmenter || configure (self, stream, thread, error));
}

/* ---- Frames ---- */

static PyObject *
list_warnings (const GPtrArray *warnings)
{
  PyObject *list = PyList_New (0);

  for (guint i = 0; warnings && i < warnings->len; i++)
    gs_py_append (&list, gs_py_text (warnings->pdata[i]));
  return list;
}

static GsPySnapshot *
process (Engine *self, GsSegmentJob *job, GsPyStream caller, GError **error)
{
  GsPyLane *lane = self->lane;
  g_autoptr (GsPySnapshot) snapshot =
      gs_py_snapshot_take (lane, self->look, self->segmenter, job, error);
  /* A caller that waits anyway hears of this very frame's notices. */
  const gboolean ok = snapshot &&
      (caller != GS_PY_HOST || gs_device_is_cpu (lane->device) ||
          gs_notices_fetch (gs_segmenter_get_notices (self->segmenter), lane->queue, error));

  if (!gs_py_lane_lead (lane, caller, ok, error))
    return NULL;
  gs_switcher_pass_on_notices (self->switcher);
  return g_steal_pointer (&snapshot);
}

PyObject *
gs_py_segment (PyObject *module, PyObject *arguments)
{
  g_autoptr (GPtrArray) warnings = NULL;
  GError *error = NULL;
  Engine *self;
  GsPyPicture *picture;
  GsSettings *settings;
  GsStreamDesc stream = { 0 };
  GsOrientation *turn = &stream.orientation;
  GsSegmentJob job = { 0 };
  GsPySnapshot *snapshot = NULL;
  GsPyStream caller;
  long long frame;

  if (!PyArg_ParseTuple (arguments, "O&O&O&(ppp)dLddpL", gs_py_to_engine, &self, gs_py_to_picture,
          &picture, gs_py_to_settings, &settings, &turn->transposed, &turn->mirrored_x,
          &turn->mirrored_y, &stream.pixel_aspect, &frame, &job.time, &job.frame_rate,
          &job.is_discontinuous, &caller))
    return NULL;
  stream.in = stream.out = picture->desc;
  job.queue = self->lane->queue;
  job.n_threads = self->lane->n_threads;
  job.settings = settings;
  job.stamp = frame;
  job.has_time = !isnan (job.time);
  job.in = &picture->frame;

  PyThreadState *thread = gs_py_lane_enter (self->lane);
  if (prepare (self, settings, &stream, thread, &error)) {
    if (frame == 0)
      gs_segmenter_reset (self->segmenter);
    snapshot = process (self, &job, caller, &error);
  }
  if (snapshot && self->warnings->len) {
    warnings = self->warnings;
    self->warnings = g_ptr_array_new_with_free_func (g_free);
  }
  gs_py_lane_leave (self->lane, thread);
  if (!snapshot)
    return gs_py_raise (error);
  return Py_BuildValue (
      "NN", gs_py_wrap (&gs_py_snapshot_kind, snapshot, NULL), list_warnings (warnings));
}
