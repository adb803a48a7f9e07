/* Warping and resizing. */
#include "native.h"

#include "image/lens/calibration.h"
#include "image/matrix.h"
#include "image/transform.h"

static gboolean
fit_pass (GsPyLane *lane, const GsPassConfig *config, GError **error)
{
  const GsPassConfig *last = &lane->pass_config;
  GsPass *fresh;

  if (lane->pass && gs_frame_desc_equal (&last->in, &config->in) &&
      gs_frame_desc_equal (&last->out, &config->out) && last->map == config->map &&
      last->method == config->method && last->edges == config->edges)
    return TRUE;
  if (!gs_py_lane_finish (lane, error) || !(fresh = gs_pass_new (lane->device, config, error)))
    return FALSE;
  g_clear_pointer (&lane->pass, gs_pass_free);
  lane->pass = fresh;
  lane->pass_config = *config;
  return TRUE;
}

static PyObject *
run (const GsPyPicture *in, GsPassConfig *config, const int size[2], const GsGeometry *geometry,
    GsPyStream caller)
{
  GError *error = NULL;
  GsPyLane *lane = in->lane;
  GsPyPicture *out = NULL;

  config->in = in->desc;
  config->out = gs_py_describe (size[0], size[1], gs_py_count_channels (in->desc.format));
  PyThreadState *thread = gs_py_lane_enter (lane);
  if (fit_pass (lane, config, &error) &&
      (out = gs_py_picture_new (lane, &config->out, TRUE, &error)))
    gs_pass_enqueue (
        lane->pass, lane->queue, &in->frame, &out->frame, geometry, lane->n_threads, &error);
  return gs_py_picture_deliver (lane, thread, caller, out, error);
}

PyObject *
gs_py_resize (PyObject *module, PyObject *arguments)
{
  GsPyPicture *in;
  GsPassConfig config = { .map = GS_MAP_RESIZE };
  GsGeometry geometry = { .matrix = GS_MATRIX_IDENTITY };
  GsRect *from = &geometry.source, *to = &geometry.target;
  GsPyStream caller;
  int size[2];

  if (!PyArg_ParseTuple (arguments, "O&(ii)i(iiii)(iiii)IL", gs_py_to_picture, &in, &size[0],
          &size[1], &config.method, &from->x, &from->y, &from->width, &from->height, &to->x, &to->y,
          &to->width, &to->height, &geometry.border, &caller))
    return NULL;
  return run (in, &config, size, &geometry, caller);
}

static int
to_numbers (PyObject *tuple, void *result)
{
  GsNumberList *numbers = result;

  numbers->count = MAX (PyTuple_Size (tuple), 0);
  for (guint i = 0; i < MIN (numbers->count, G_N_ELEMENTS (numbers->values)); i++)
    numbers->values[i] = PyFloat_AsDouble (PyTuple_GetItem (tuple, i));
  return !PyErr_Occurred ();
}

/* Sets @size, unless it is given. */
static gboolean
choose_size (const GsTransform *transform, const GsPictureSize *in, int size[2], GError **error)
{
  GsExpansion expansion = { .size = { in->width, in->height } };

  if (size[0])
    return TRUE;
  if (transform->expand && !gs_transform_expand (transform, in, &expansion, error))
    return FALSE;
  memcpy (size, expansion.size, sizeof expansion.size);
  return MAX (size[0], size[1]) <= GS_MAX_FRAME_SIZE ||
      gs_fail (error, GS_ERROR_UNSUPPORTED, "a result of %dx%d is over the limit of %d a side",
          size[0], size[1], GS_MAX_FRAME_SIZE);
}

PyObject *
gs_py_warp (PyObject *module, PyObject *arguments)
{
  GError *error = NULL;
  GsPyPicture *in;
  GsPassConfig config = { .map = GS_MAP_PERSPECTIVE };
  GsGeometry geometry = { 0 };
  GsTransform transform = { 0 };
  GsCalibration calibration;
  GsPyStream caller;
  const char *lens_file;
  int size[2], lens_model;
  double fov, camera[9], to_rays[9];

  if (!PyArg_ParseTuple (arguments, "O&(ii)iiO&O&pdd(dd)p(yid)IL", gs_py_to_picture, &in, &size[0],
          &size[1], &config.method, &config.edges, to_numbers, &transform.corners, to_numbers,
          &transform.matrix, &transform.matrix_is_forward, &transform.zoom, &transform.rotation,
          &transform.translation[0], &transform.translation[1], &transform.expand, &lens_file,
          &lens_model, &fov, &geometry.border, &caller))
    return NULL;

  const GsPictureSize shape = { in->desc.width, in->desc.height, 1 };
  if (!choose_size (&transform, &shape, size, &error) ||
      !gs_transform_solve (&transform, &shape, size, geometry.matrix, &error) ||
      (*lens_file && !gs_calibration_load (&calibration, lens_file, lens_model, &error)))
    return gs_py_raise (error);
  if (*lens_file) {
    config.map = calibration.map;
    gs_calibration_fit (
        &calibration, shape.width, shape.height, fov, &geometry.lens, camera, to_rays);
    gs_matrix_multiply (to_rays, geometry.matrix, geometry.matrix);
  }
  geometry.source = (GsRect){ 0, 0, shape.width, shape.height };
  geometry.target = (GsRect){ 0, 0, size[0], size[1] };
  return run (in, &config, size, &geometry, caller);
}
