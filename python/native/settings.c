/* The table of lib/segment/settings.c, and the sampling methods, for Python. */
#include "native.h"

#include "image/methods.h"

GS_PY_DEFINE_KIND (settings, gs_settings_unref)

static PyObject *
list_choices (GType type)
{
  g_autoptr (GEnumClass) choices = g_type_class_ref (type);
  PyObject *list = PyList_New (0);

  for (guint i = 0; i < choices->n_values; i++)
    gs_py_append (
        &list, Py_BuildValue ("si", choices->values[i].value_nick, choices->values[i].value));
  return list;
}

/* Its kind, its default, and its range or choices. */
static PyObject *
describe_values (GParamSpec *spec)
{
  if (G_IS_PARAM_SPEC_ENUM (spec))
    return Py_BuildValue (
        "siN", "choice", G_PARAM_SPEC_ENUM (spec)->default_value, list_choices (spec->value_type));
  if (G_IS_PARAM_SPEC_BOOLEAN (spec))
    return Py_BuildValue (
        "sN()", "flag", PyBool_FromLong (G_PARAM_SPEC_BOOLEAN (spec)->default_value));
  if (G_IS_PARAM_SPEC_INT (spec)) {
    const GParamSpecInt *own = G_PARAM_SPEC_INT (spec);
    return Py_BuildValue ("si(ii)", "integer", own->default_value, own->minimum, own->maximum);
  }
  if (G_IS_PARAM_SPEC_UINT (spec)) {
    const GParamSpecUInt *own = G_PARAM_SPEC_UINT (spec);
    return Py_BuildValue ("sI(II)", "integer", own->default_value, own->minimum, own->maximum);
  }
  if (G_IS_PARAM_SPEC_DOUBLE (spec)) {
    const GParamSpecDouble *own = G_PARAM_SPEC_DOUBLE (spec);
    return Py_BuildValue ("sd(dd)", "real", own->default_value, own->minimum, own->maximum);
  }
  return Py_BuildValue ("sO()", G_IS_PARAM_SPEC_POINTER (spec) ? "numbers" : "text", Py_None);
}

static GParamSpec *
describe (guint index)
{
  GParamSpec *spec = gs_setting_describe (index, 0);
  return spec ? g_param_spec_ref_sink (spec) : NULL;
}

PyObject *
gs_py_describe_settings (PyObject *module, PyObject *arguments)
{
  PyObject *list = PyList_New (0);
  GParamSpec *spec;

  for (guint i = 0; (spec = describe (i)); i++) {
    gs_py_append (&list,
        Py_BuildValue ("ssNN", spec->name, g_param_spec_get_blurb (spec),
            PyBool_FromLong (gs_setting_get_group (i) == GS_SETTINGS_MODEL),
            describe_values (spec)));
    g_param_spec_unref (spec);
  }
  return list;
}

static void
read_value (PyObject *object, GValue *value, GsNumbers *numbers)
{
  if (G_VALUE_HOLDS_ENUM (value)) {
    g_value_set_enum (value, PyLong_AsLong (object));
  } else if (G_VALUE_HOLDS_BOOLEAN (value)) {
    g_value_set_boolean (value, PyObject_IsTrue (object));
  } else if (G_VALUE_HOLDS_INT (value)) {
    g_value_set_int (value, PyLong_AsLong (object));
  } else if (G_VALUE_HOLDS_UINT (value)) {
    g_value_set_uint (value, PyLong_AsUnsignedLong (object));
  } else if (G_VALUE_HOLDS_DOUBLE (value)) {
    g_value_set_double (value, PyFloat_AsDouble (object));
  } else if (G_VALUE_HOLDS_STRING (value)) {
    g_value_set_string (value, PyBytes_AsString (object));
  } else {
    numbers->count = MAX (PyTuple_Size (object), 0);
    for (guint i = 0; i < MIN (numbers->count, G_N_ELEMENTS (numbers->values)); i++)
      numbers->values[i] = PyFloat_AsDouble (PyTuple_GetItem (object, i));
    g_value_set_pointer (value, numbers);
  }
}

PyObject *
gs_py_make_settings (PyObject *module, PyObject *arguments)
{
  g_autoptr (GsSettings) settings = NULL;
  PyObject *base, *changes, *index, *object;

  if (!PyArg_ParseTuple (arguments, "OO!", &base, &PyDict_Type, &changes) ||
      (base != Py_None && !gs_py_to_settings (base, &settings)))
    return NULL;
  settings = settings ? gs_settings_ref (settings) : gs_settings_new ();
  for (Py_ssize_t place = 0; PyDict_Next (changes, &place, &index, &object);) {
    g_autoptr (GParamSpec) spec = describe (PyLong_AsLong (index));
    g_auto (GValue) value = G_VALUE_INIT;
    GsNumbers numbers = { 0 };

    read_value (object, g_value_init (&value, spec->value_type), &numbers);
    if (PyErr_Occurred ())
      return NULL;
    g_autoptr (GsSettings) before = settings;
    settings = gs_settings_with (before, PyLong_AsLong (index), &value);
  }
  return gs_py_wrap (&gs_py_settings_kind, g_steal_pointer (&settings), NULL);
}

PyObject *
gs_py_list_methods (PyObject *module, PyObject *arguments)
{
  return Py_BuildValue (
      "NN", list_choices (GS_TYPE_RESIZE_METHOD), list_choices (GS_TYPE_WARP_METHOD));
}
