/* A snapshot's objects, on the host. */
#include "native.h"

#include "segment/results/line.h"

#define PAGE_BYTES 4096

/* A GsResults for each mask. */
GS_PY_DEFINE_KIND (results, g_ptr_array_unref)

/* Most of the block is room for patches that a frame does not have. */
static GsResults *
read_scene (const GsPySnapshot *self, const GsViewport *viewport, GError **error)
{
  const GsResultsKey *key = self->keys;
  const gsize bare = gs_scene_layout_get_size ((GsSceneLayout){ key->max_objects, 0 });
  const GsSceneTable *table =
      (gconstpointer) gs_py_lane_read (self->lane, self->scene, sizeof *table, error);

  if (!table)
    return NULL;
  const gsize count = CLAMP (table->n_reported, 0, key->max_objects);
  const guint8 *scene = gs_py_lane_read (
      self->lane, self->scene, bare + count * key->patch_size * sizeof (guint16), error);
  return scene ? gs_results_read_scene (key, scene, viewport) : NULL;
}

static GsResults *
read_dense (const GsPySnapshot *self, guint index, const GsViewport *viewport, GError **error)
{
  const GsResultsKey *key = &self->keys[index];
  const GsMaskPlanes *planes = &self->planes[index];
  const gsize stride = planes->labels.stride, size = stride * (gsize) (key->to_mask.y.last + 1);
  g_autofree guint8 *labels =
      g_memdup2 (gs_py_lane_read (self->lane, planes->labels.buffer, size, error), size);
  const guint8 *matte =
      labels ? gs_py_lane_read (self->lane, planes->matte.buffer, size, error) : NULL;

  return matte ? gs_results_read_dense (key, labels, matte, stride, viewport) : NULL;
}

static GPtrArray *
read_all (const GsPySnapshot *self, GError **error)
{
  g_autoptr (GPtrArray) all = g_ptr_array_new_with_free_func ((GDestroyNotify) gs_results_free);
  const GsViewport viewport = gs_viewport_whole (self->keys->frame);

  for (guint i = 0; i < self->n_masks; i++) {
    GsResults *results =
        self->scene ? read_scene (self, &viewport, error) : read_dense (self, i, &viewport, error);
    if (!results)
      return NULL;
    g_ptr_array_add (all, results);
  }
  return g_steal_pointer (&all);
}

static PyObject *
list_objects (const GPtrArray *all)
{
  PyObject *list = PyList_New (0);

  for (guint i = 0; i < all->len; i++) {
    const GsResults *results = all->pdata[i];

    for (guint k = 0; k < results->count; k++) {
      const GsResult *object = &results->objects[k];
      const GsBox box = object->box;

      gs_py_append (&list,
          Py_BuildValue ("(II)NiiNf(ffff)I", i, k, gs_py_text (results->legend->name), object->id,
              object->class_id, gs_py_text (object->name), object->score, box.left, box.top,
              (double) box.right - box.left, (double) box.bottom - box.top, object->mask.area));
    }
  }
  return list;
}

PyObject *
gs_py_read_results (PyObject *module, PyObject *arguments)
{
  GError *error = NULL;
  GsPySnapshot *self;

  if (!PyArg_ParseTuple (arguments, "O&", gs_py_to_snapshot, &self))
    return NULL;

  PyThreadState *thread = gs_py_lane_enter (self->lane);
  GPtrArray *all = read_all (self, &error);
  gs_py_lane_leave (self->lane, thread);
  if (!all)
    return gs_py_raise (error);
  PyObject *objects = list_objects (all);
  return Py_BuildValue ("NN", gs_py_wrap (&gs_py_results_kind, all, NULL), objects);
}

PyObject *
gs_py_class_names (PyObject *module, PyObject *arguments)
{
  GsPySnapshot *self;

  if (!PyArg_ParseTuple (arguments, "O&", gs_py_to_snapshot, &self))
    return NULL;

  const GsLegend *legend = self->keys->legend;
  PyObject *list = PyList_New (0);
  for (guint i = 0; i < legend->n_classes; i++)
    gs_py_append (&list, gs_py_text (legend->class_names[i]));
  return list;
}

/* A borrower may have written anywhere. Pages that hold only zeros are not written to, so those
 * that were never touched go on taking no memory. */
static void
wipe_array (guint index, guint slot, gpointer arrays)
{
  static const guint8 zeros[PAGE_BYTES];
  const GsPyArray *array = (const GsPyArray *) arrays + index;
  const guint8 *end = array->data + array->shape[0] * array->shape[1] * array->shape[2];

  for (guint8 *at = array->data; at < end;) {
    const gsize size = MIN (PAGE_BYTES - (guintptr) at % PAGE_BYTES, (gsize) (end - at));

    if (memcmp (at, zeros, size) != 0)
      memset (at, 0, size);
    at += size;
  }
}

PyObject *
gs_py_wipe (PyObject *module, PyObject *arguments)
{
  GsPyLane *lane;
  PyObject *list;

  if (!PyArg_ParseTuple (arguments, "O&O!", gs_py_to_lane, &lane, &PyList_Type, &list))
    return NULL;

  const guint count = PyList_Size (list);
  g_autofree GsPyArray *arrays = g_new (GsPyArray, count);
  for (guint i = 0; i < count; i++) {
    if (!gs_py_to_array (PyList_GetItem (list, i), &arrays[i]))
      return NULL;
  }

  PyThreadState *thread = PyEval_SaveThread ();
  gs_workers_run (gs_device_get_workers (lane->device), lane->n_threads, count, wipe_array, arrays);
  PyEval_RestoreThread (thread);
  return Py_NewRef (Py_None);
}

PyObject *
gs_py_paint_mask (PyObject *module, PyObject *arguments)
{
  const GPtrArray *all;
  guint output, index;
  GsPyArray to;

  if (!PyArg_ParseTuple (
          arguments, "O&(II)O&", gs_py_to_results, &all, &output, &index, gs_py_to_array, &to))
    return NULL;

  const GsResults *results = all->pdata[output];
  PyThreadState *thread = PyEval_SaveThread ();
  gs_silhouette_paint (
      &results->objects[index].mask, to.data, (GsRect){ 0, 0, to.shape[1], to.shape[0] }, 1);
  PyEval_RestoreThread (thread);
  return Py_NewRef (Py_None);
}

PyObject *
gs_py_write_line (PyObject *module, PyObject *arguments)
{
  g_autoptr (GString) text = g_string_new (NULL);
  const GPtrArray *all;
  unsigned long long frame;
  GsLineHead head = { 0 };

  if (!PyArg_ParseTuple (arguments, "O&Kd(ii)i", gs_py_to_results, &all, &frame, &head.pts,
          &head.size.width, &head.size.height, &head.masks))
    return NULL;
  head.frame = frame;

  PyThreadState *thread = PyEval_SaveThread ();
  gs_line_append (text, &head, (const GsResults *const *) all->pdata, all->len);
  PyEval_RestoreThread (thread);
  return gs_py_text (text->str);
}
