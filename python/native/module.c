/* The module: its errors, its capsules, and devices. */
#include "native.h"

#include "device/exit.h"
#include "segment/model/known.h"

#include <pthread.h>

static gboolean has_opened, is_forked;

PyObject *
gs_py_text (const char *text)
{
  return PyUnicode_DecodeUTF8 (text, strlen (text), "replace");
}

void
gs_py_append (PyObject **list, PyObject *item)
{
  if (*list && (!item || PyList_Append (*list, item) < 0))
    Py_CLEAR (*list);
  Py_XDECREF (item);
}

static PyObject *
choose_exception (const GError *error)
{
  if (error->domain == G_FILE_ERROR)
    return error->code == G_FILE_ERROR_NOENT ? PyExc_FileNotFoundError : PyExc_OSError;
  if (error->domain != GS_ERROR)
    return PyExc_ValueError;
  switch (error->code) {
    case GS_ERROR_INVALID:
    case GS_ERROR_UNSUPPORTED:
      return PyExc_ValueError;
    case GS_ERROR_NOT_FOUND:
      return PyExc_FileNotFoundError;
    case GS_ERROR_NO_MEMORY:
      return PyExc_MemoryError;
    default:
      return PyExc_RuntimeError;
  }
}

/* An interrupt has been raised already. */
PyObject *
gs_py_raise (GError *error)
{
  if (!PyErr_Occurred ())
    PyErr_Format (choose_exception (error), "%s", error->message);
  g_error_free (error);
  return NULL;
}

/* ---- Capsules ---- */

static void
note_fork (void)
{
  is_forked = has_opened;
}

gboolean
gs_py_is_forked (void)
{
  return is_forked;
}

static gboolean
check_process (void)
{
  if (is_forked)
    PyErr_SetString (PyExc_RuntimeError,
        "gpuseg cannot be used in a process that was forked after its parent had used it, since "
        "threads and drivers do not survive a fork; start processes with "
        "multiprocessing.get_context(\"spawn\"), or fork before the first use");
  return !is_forked;
}

static void
release (const GsPyKind *kind, gpointer data)
{
  PyThreadState *thread = PyEval_SaveThread ();

  kind->free (data);
  PyEval_RestoreThread (thread);
}

static void
free_capsule (PyObject *capsule)
{
  const GsPyKind *kind = PyCapsule_GetContext (capsule);

  if (!is_forked)
    release (kind, PyCapsule_GetPointer (capsule, kind->name));
}

PyObject *
gs_py_wrap (const GsPyKind *kind, gpointer data, GError *error)
{
  if (!data)
    return gs_py_raise (error);

  PyObject *capsule = PyCapsule_New (data, kind->name, free_capsule);
  if (capsule)
    PyCapsule_SetContext (capsule, (gpointer) kind);
  else
    release (kind, data);
  return capsule;
}

gpointer
gs_py_unwrap (const GsPyKind *kind, PyObject *capsule)
{
  return check_process () ? PyCapsule_GetPointer (capsule, kind->name) : NULL;
}

/* ---- Devices and models ---- */

GS_PY_DEFINE_KIND (device, gs_device_unref)

PyObject *
gs_py_open_device (PyObject *module, PyObject *arguments)
{
  GError *error = NULL;
  GsBackend backend;
  const char *name;
  int id;

  if (!PyArg_ParseTuple (arguments, "si", &name, &id) || !check_process ())
    return NULL;
  if (!gs_backend_parse (name, &backend, &error) ||
      !gs_backend_apply_environment (&backend, &error))
    return gs_py_raise (error);
  has_opened = TRUE;

  PyThreadState *thread = PyEval_SaveThread ();
  GsDevice *device = gs_device_open (backend, id, &error);
  PyEval_RestoreThread (thread);
  if (!device) {
    error->code = GS_ERROR_DEVICE;
    return gs_py_raise (error);
  }

  const GsDeviceInfo *info = gs_device_get_info (device);
  const char *reason = gs_device_get_fallback_reason (device);
  return Py_BuildValue ("NsiNN", gs_py_wrap (&gs_py_device_kind, device, NULL),
      gs_backend_name (info->backend), info->id, gs_py_text (info->name),
      gs_py_text (reason ? reason : ""));
}

static PyObject *
describe_model (const GsKnownModel *model)
{
  g_autofree char *path = gs_known_model_install_path (model);
  PyObject *sums = PyList_New (0), *sources = PyList_New (0);

  for (const char *const *sum = model->sha256; *sum; sum++)
    gs_py_append (&sums, gs_py_text (*sum));
  for (const GsModelSource *source = model->sources; source->url; source++)
    gs_py_append (&sources, Py_BuildValue ("sz", source->url, source->member));
  return Py_BuildValue ("syNNz", model->name, path, sums, sources, model->config_sha256);
}

PyObject *
gs_py_known_models (PyObject *module, PyObject *arguments)
{
  guint count;
  const GsKnownModel *models = gs_known_models (&count);
  PyObject *list = PyList_New (0);

  for (guint i = 0; i < count; i++)
    gs_py_append (&list, describe_model (&models[i]));
  return list;
}

/* NOLINTNEXTLINE(readability-identifier-naming): Python's name for it */
PyMODINIT_FUNC PyInit__native (void);

PyMODINIT_FUNC
PyInit__native (void)
{
#define X(name) { #name, gs_py_##name, METH_VARARGS, NULL },
  static PyMethodDef functions[] = { GS_PY_FUNCTIONS (X){ 0 } };
#undef X
  static PyModuleDef definition = { PyModuleDef_HEAD_INIT, .m_name = "gpuseg._native", .m_size = -1,
    .m_methods = functions };
  PyObject *module = PyModule_Create (&definition);

  pthread_atfork (NULL, NULL, note_fork);
  /* This is usually the thread that will exit, whichever opens the device. */
  gs_exit_come_first ();
  if (module &&
      (PyModule_AddStringConstant (module, "VERSION", GS_VERSION) < 0 ||
          PyModule_AddIntConstant (module, "MAX_SIZE", GS_MAX_FRAME_SIZE) < 0))
    Py_CLEAR (module);
  return module;
}
