/* Pictures on the device, and their ways from and to the host. */
#include "native.h"

/* Less than this is not worth another thread's waking. */
#define BAND_BYTES (256 << 10)

GS_PY_DEFINE_KIND (picture, gs_py_picture_unref)

GsFrameDesc
gs_py_describe (int width, int height, int channels)
{
  const char *name = channels == 1 ? "GRAY8" : channels == 3 ? "RGB" : "RGBA";
  return (GsFrameDesc){ gs_format_find (name), width, height, { .full_range = TRUE } };
}

int
gs_py_count_channels (const GsFormat *format)
{
  return format->model == GS_MODEL_GRAY ? 1 : gs_format_has_alpha (format) ? 4 : 3;
}

GsPyPicture *
gs_py_picture_new (GsPyLane *lane, const GsFrameDesc *desc, gboolean is_allocated, GError **error)
{
  g_autoptr (GsPyPicture) self = g_atomic_rc_box_new0 (GsPyPicture);
  const gsize stride = gs_format_row_bytes (desc->format, 0, desc->width);

  self->lane = gs_py_lane_ref (lane);
  self->desc = *desc;
  if (is_allocated &&
      !(self->memory = gs_py_lane_take (lane, stride * desc->height + GS_FRAME_PADDING, error)))
    return NULL;
  self->frame.planes[0] = (GsPlane){ self->memory, 0, stride };
  return g_steal_pointer (&self);
}

GsPyPicture *
gs_py_picture_ref (GsPyPicture *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear (gpointer data)
{
  GsPyPicture *self = data;

  gs_py_lane_give (self->lane, self->memory, self->was_lent);
  gs_py_lane_unref (self->lane);
}

void
gs_py_picture_unref (GsPyPicture *self)
{
  g_atomic_rc_box_release_full (self, clear);
}

PyObject *
gs_py_picture_deliver (
    GsPyLane *lane, PyThreadState *thread, GsPyStream stream, GsPyPicture *picture, GError *error)
{
  if (!gs_py_lane_lead (lane, stream, !error, &error))
    g_clear_pointer (&picture, gs_py_picture_unref);
  gs_py_lane_leave (lane, thread);
  return gs_py_wrap (&gs_py_picture_kind, picture, error);
}

/* ---- Arrays ---- */

/* The start of what NumPy's __array_struct__ points at. */
typedef struct {
  int two, rank;
  char kind;
  int item_size, flags;
  const Py_intptr_t *shape, *strides;
  void *data;
} ArrayInterface;

int
gs_py_to_array (PyObject *array, void *result)
{
  PyObject *capsule = PyObject_GetAttrString (array, "__array_struct__");
  const ArrayInterface *given = capsule ? PyCapsule_GetPointer (capsule, NULL) : NULL;
  const gboolean ok = given && given->rank == 3 && given->item_size == 1;

  if (ok)
    *(GsPyArray *) result =
        (GsPyArray){ given->data, { given->shape[0], given->shape[1], given->shape[2] },
          { given->strides[0], given->strides[1], given->strides[2] } };
  else if (given)
    PyErr_SetString (PyExc_TypeError, "an array of bytes with three axes is needed");
  Py_XDECREF (capsule);
  return ok;
}

typedef struct {
  GsPyArray from;
  guint8 *to;
  gint64 band_rows;
} Packing;

static void
pack_band (guint band, guint slot, gpointer data)
{
  const Packing *packing = data;
  const GsPyArray from = packing->from;
  const gint64 width = from.shape[1], channels = from.shape[2];
  const gint64 end = MIN ((band + 1) * packing->band_rows, from.shape[0]);

  for (gint64 y = band * packing->band_rows; y < end; y++) {
    const guint8 *row = from.data + y * from.strides[0];
    guint8 *to = packing->to + y * width * channels;

    if (from.strides[1] == channels && (channels == 1 || from.strides[2] == 1)) {
      memcpy (to, row, width * channels);
      continue;
    }
    for (gint64 c = 0; c < channels; c++) {
      for (gint64 x = 0; x < width; x++)
        to[x * channels + c] = row[x * from.strides[1] + c * from.strides[2]];
    }
  }
}

static guint8 *
reserve_staging (GsPyLane *lane, gsize size, GError **error)
{
  if (lane->is_staging_busy && !gs_py_lane_finish (lane, error))
    return NULL;
  if (!lane->staging || lane->staging->size < size) {
    gs_buffer_free (lane->staging);
    lane->staging = gs_buffer_new_pinned (lane->device, size, error);
  }
  lane->is_staging_busy = TRUE;
  return lane->staging ? lane->staging->data : NULL;
}

const guint8 *
gs_py_lane_read (GsPyLane *lane, const GsBuffer *buffer, gsize size, GError **error)
{
  if (gs_device_is_cpu (lane->device))
    return buffer->data;

  /* A copy to ordinary memory would wait within the driver, where no time limit holds. */
  guint8 *staging = reserve_staging (lane, size, error);
  const gboolean ok = staging && gs_queue_download (lane->queue, staging, buffer, 0, size, error);
  return gs_py_lane_lead (lane, GS_PY_HOST, ok, error) ? staging : NULL;
}

/* A result may be drawn long after its caller has changed the array, so even the CPU has a copy. */
static gboolean
upload (GsPyLane *lane, const GsPyArray *array, const GsBuffer *to, GError **error)
{
  const gboolean is_direct = gs_device_is_cpu (lane->device);
  const gint64 rows = array->shape[0], row_bytes = array->shape[1] * array->shape[2];
  Packing packing = { *array,
    is_direct ? to->data : reserve_staging (lane, rows * row_bytes, error),
    BAND_BYTES / row_bytes + 1 };

  if (!packing.to)
    return FALSE;
  gs_workers_run (gs_device_get_workers (lane->device), lane->n_threads,
      (rows - 1) / packing.band_rows + 1, pack_band, &packing);
  return is_direct || gs_queue_upload (lane->queue, to, 0, packing.to, rows * row_bytes, error);
}

PyObject *
gs_py_take_array (PyObject *module, PyObject *arguments)
{
  GError *error = NULL;
  GsPyLane *lane;
  GsPyArray array;

  if (!PyArg_ParseTuple (arguments, "O&O&", gs_py_to_lane, &lane, gs_py_to_array, &array))
    return NULL;

  GsFrameDesc desc = gs_py_describe (array.shape[1], array.shape[0], array.shape[2]);
  /* OpenCV's pictures come as bgr[..., ::-1], and their rows can be taken as they lie. */
  if (array.shape[2] == 3 && array.strides[1] == 3 && array.strides[2] == -1) {
    desc.format = gs_format_find ("BGR");
    array.data -= 2;
    array.strides[2] = 1;
  }
  PyThreadState *thread = gs_py_lane_enter (lane);
  GsPyPicture *self = gs_py_picture_new (lane, &desc, TRUE, &error);
  if (self)
    upload (lane, &array, self->memory, &error);
  return gs_py_picture_deliver (lane, thread, GS_PY_NOBODY, self, error);
}

PyObject *
gs_py_take_frame (PyObject *module, PyObject *arguments)
{
  GError *error = NULL;
  GsPyLane *lane;
  GsPyArray bytes;
  GsFrameDesc desc = { 0 };
  GsColour *colour = &desc.colour;
  const char *format;
  Py_ssize_t at[GS_MAX_PLANES], strides[GS_MAX_PLANES];

  if (!PyArg_ParseTuple (arguments, "O&O&sii(iiiiii)(nnnnnnnn)", gs_py_to_lane, &lane,
          gs_py_to_array, &bytes, &format, &desc.width, &desc.height, &colour->matrix,
          &colour->full_range, &colour->cosited_x, &colour->cosited_y, &colour->transfer,
          &colour->primaries, &at[0], &strides[0], &at[1], &strides[1], &at[2], &strides[2], &at[3],
          &strides[3]))
    return NULL;
  desc.format = gs_format_find (format);

  PyThreadState *thread = gs_py_lane_enter (lane);
  GsPyPicture *self = gs_py_picture_new (lane, &desc, FALSE, NULL);
  if ((self->memory = gs_py_lane_take (lane, bytes.shape[1] + GS_FRAME_PADDING, &error)))
    upload (lane, &bytes, self->memory, &error);
  for (guint i = 0; i < desc.format->n_planes; i++)
    self->frame.planes[i] = (GsPlane){ self->memory, at[i], strides[i] };
  return gs_py_picture_deliver (lane, thread, GS_PY_NOBODY, self, error);
}

PyObject *
gs_py_load_picture (PyObject *module, PyObject *arguments)
{
  GError *error = NULL;
  const char *path;

  if (!PyArg_ParseTuple (arguments, "y", &path))
    return NULL;

  PyThreadState *thread = PyEval_SaveThread ();
  g_autoptr (GdkPixbuf) picture = gs_picture_load (path, &error);
  PyEval_RestoreThread (thread);
  if (!picture)
    return gs_py_raise (error);
  return Py_BuildValue ("N(iii)i",
      PyBytes_FromStringAndSize (
          (const char *) gdk_pixbuf_read_pixels (picture), gdk_pixbuf_get_byte_length (picture)),
      gdk_pixbuf_get_height (picture), gdk_pixbuf_get_width (picture),
      gdk_pixbuf_get_n_channels (picture), gdk_pixbuf_get_rowstride (picture));
}

PyObject *
gs_py_is_other_file (PyObject *module, PyObject *arguments)
{
  const char *path;

  return PyArg_ParseTuple (arguments, "y", &path)
      ? PyBool_FromLong (gs_picture_is_other_file (path))
      : NULL;
}

PyObject *
gs_py_describe_picture (PyObject *module, PyObject *arguments)
{
  GsPyPicture *self;

  if (!PyArg_ParseTuple (arguments, "O&", gs_py_to_picture, &self))
    return NULL;

  const GsPlane *plane = &self->frame.planes[0];
  const guint8 *start = plane->buffer->data ? plane->buffer->data : plane->buffer->handle;
  return Py_BuildValue ("iiiN", self->desc.height, self->desc.width,
      gs_py_count_channels (self->desc.format),
      PyLong_FromVoidPtr ((gpointer) (start + plane->offset)));
}

PyObject *
gs_py_download (PyObject *module, PyObject *arguments)
{
  GError *error = NULL;
  GsPyPicture *self;
  GsPyArray to;

  if (!PyArg_ParseTuple (arguments, "O&O&", gs_py_to_picture, &self, gs_py_to_array, &to))
    return NULL;

  GsPyLane *lane = self->lane;
  const gsize size = to.shape[0] * to.shape[1] * to.shape[2];
  PyThreadState *thread = gs_py_lane_enter (lane);
  const guint8 *from = gs_py_lane_read (lane, self->memory, size, &error);

  if (from)
    gs_workers_copy (gs_device_get_workers (lane->device), lane->n_threads, to.data, from, size);
  gs_py_lane_leave (lane, thread);
  return from ? Py_NewRef (Py_None) : gs_py_raise (error);
}
