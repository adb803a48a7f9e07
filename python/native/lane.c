#include "native.h"

#include "device/cuda/foreign.h"
#include "device/native.h"

#define MOST_SPARES 64
#define MOST_SPARE_BYTES (256 << 20)

/* Lent buffers come back in lots of half that, since it takes a wait for the whole device. */
#define LOT_SHARE 2

GS_PY_DEFINE_KIND (lane, gs_py_lane_unref)

GsPyLane *
gs_py_lane_ref (GsPyLane *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear (gpointer data)
{
  GsPyLane *self = data;

  gs_queue_free (self->queue);
  if (self->lent.length)
    gs_cuda_finish_all (self->device, NULL);
  for (guint i = 0; i < G_N_ELEMENTS (self->painters); i++)
    g_clear_pointer (&self->painters[i], gs_py_painter_free);
  g_clear_pointer (&self->pass, gs_pass_free);
  g_clear_pointer (&self->gather, gs_kernel_free);
  g_clear_pointer (&self->gather_program, gs_program_release);
  gs_buffer_free (self->staging);
  g_queue_clear_full (&self->spare, (GDestroyNotify) gs_buffer_free);
  g_queue_clear_full (&self->lent, (GDestroyNotify) gs_buffer_free);
  g_mutex_clear (&self->pool_lock);
  g_mutex_clear (&self->lock);
  gs_device_unref (self->device);
}

void
gs_py_lane_unref (GsPyLane *self)
{
  g_atomic_rc_box_release_full (self, clear);
}

PyObject *
gs_py_new_lane (PyObject *module, PyObject *arguments)
{
  GError *error = NULL;
  GsDevice *device;
  guint n_threads;

  if (!PyArg_ParseTuple (arguments, "O&I", gs_py_to_device, &device, &n_threads))
    return NULL;

  GsQueue *queue = gs_queue_new (device, &error);
  if (!queue)
    return gs_py_raise (error);
  GsPyLane *self = g_atomic_rc_box_new0 (GsPyLane);
  self->device = gs_device_ref (device);
  self->queue = queue;
  self->n_threads = n_threads;
  g_mutex_init (&self->lock);
  g_mutex_init (&self->pool_lock);
  gs_queue_set_name (queue, "python");
  return Py_BuildValue ("NN", gs_py_wrap (&gs_py_lane_kind, self, NULL),
      PyLong_FromVoidPtr (gs_queue_get_native (queue)));
}

PyThreadState *
gs_py_lane_enter (GsPyLane *self)
{
  PyThreadState *thread = PyEval_SaveThread ();

  g_mutex_lock (&self->lock);
  return thread;
}

void
gs_py_lane_leave (GsPyLane *self, PyThreadState *thread)
{
  g_mutex_unlock (&self->lock);
  PyEval_RestoreThread (thread);
}

/* ---- Order ---- */

gboolean
gs_py_lane_finish (GsPyLane *self, GError **error)
{
  self->is_staging_busy = FALSE;
  return gs_device_is_cpu (self->device) || gs_queue_finish (self->queue, error);
}

gboolean
gs_py_lane_follow (GsPyLane *self, GsPyStream stream, GError **error)
{
  if (stream < 0)
    return TRUE;

  g_autoptr (GsQueue) theirs = gs_queue_adopt (self->device, GSIZE_TO_POINTER (stream), error);
  return theirs && gs_queue_follow (self->queue, theirs, error);
}

gboolean
gs_py_lane_lead (GsPyLane *self, GsPyStream stream, gboolean ok, GError **error)
{
  if (ok && stream == GS_PY_HOST)
    return gs_py_lane_finish (self, error);
  if (ok && stream == GS_PY_NOBODY)
    return TRUE;

  g_autoptr (GsQueue) theirs =
      ok ? gs_queue_adopt (self->device, GSIZE_TO_POINTER (stream), error) : NULL;
  if (theirs && gs_queue_follow (theirs, self->queue, error))
    return TRUE;
  gs_py_lane_finish (self, NULL);
  return FALSE;
}

/* ---- Memory ---- */

static gboolean
exceeds (const GQueue *buffers, guint share)
{
  gsize bytes = 0;

  for (const GList *link = buffers->head; link && bytes <= MOST_SPARE_BYTES; link = link->next)
    bytes += ((const GsBuffer *) link->data)->size;
  return buffers->length > MOST_SPARES / share || bytes > MOST_SPARE_BYTES / share;
}

/* Within the lane. It waits without the pool's lock, which a holder of the GIL may want. */
static void
tidy (GsPyLane *self)
{
  GQueue lot = G_QUEUE_INIT, surplus = G_QUEUE_INIT;

  g_mutex_lock (&self->pool_lock);
  if (exceeds (&self->lent, LOT_SHARE)) {
    lot = self->lent;
    g_queue_init (&self->lent);
  }
  g_mutex_unlock (&self->pool_lock);
  if (lot.length)
    gs_cuda_finish_all (self->device, NULL);

  g_mutex_lock (&self->pool_lock);
  while (lot.length)
    g_queue_push_head (&self->spare, g_queue_pop_tail (&lot));
  while (exceeds (&self->spare, 1))
    g_queue_push_tail (&surplus, g_queue_pop_tail (&self->spare));
  g_mutex_unlock (&self->pool_lock);
  if (surplus.length)
    gs_py_lane_finish (self, NULL);
  g_queue_clear_full (&surplus, (GDestroyNotify) gs_buffer_free);
}

static GsBuffer *
find_spare (GsPyLane *self, gsize size)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->pool_lock);

  for (GList *link = self->spare.head; link; link = link->next) {
    GsBuffer *buffer = link->data;

    if (buffer->size >= size && buffer->size - size <= size / 4) {
      g_queue_delete_link (&self->spare, link);
      return buffer;
    }
  }
  return NULL;
}

GsBuffer *
gs_py_lane_take (GsPyLane *self, gsize size, GError **error)
{
  GsBuffer *buffer = find_spare (self, size);

  if (buffer)
    return buffer;
  tidy (self);
  return (buffer = find_spare (self, size)) ? buffer : gs_buffer_new (self->device, size, error);
}

void
gs_py_lane_give (GsPyLane *self, GsBuffer *buffer, gboolean was_lent)
{
  if (!buffer)
    return;
  g_mutex_lock (&self->pool_lock);
  g_queue_push_head (was_lent ? &self->lent : &self->spare, buffer);
  const gboolean is_glutted = self->spare.length + self->lent.length > 2 * MOST_SPARES;
  g_mutex_unlock (&self->pool_lock);

  /* Many results have gone at once, and there may never be another call. */
  if (is_glutted && g_mutex_trylock (&self->lock)) {
    tidy (self);
    g_mutex_unlock (&self->lock);
  }
}
