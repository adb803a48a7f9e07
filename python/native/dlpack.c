/* CUDA tensors of other libraries, by DLPack's unversioned capsules, which all of them know. */
#include "native.h"

#include "device/cuda/foreign.h"
#include "device/source.h"

#define UNUSED_CAPSULE "dltensor"
#define GATHER_GROUP 128

enum { DEVICE_CUDA = 2 };
enum { TYPE_UNSIGNED = 1 };

/* DLManagedTensor. */
typedef struct Tensor {
  void *data;
  gint32 device_type, device_id;
  gint32 rank;
  guint8 type, bits;
  guint16 lanes;
  gint64 *shape, *strides; /* in elements; no strides means packed */
  guint64 byte_offset;
  void *context;
  void (*deleter) (struct Tensor *self);
} Tensor;

/* ---- Taking. The package keeps the capsule unused, so its own destructor ends the loan. ---- */

static int
to_tensor (PyObject *capsule, void *result)
{
  return (*(Tensor **) result = PyCapsule_GetPointer (capsule, UNUSED_CAPSULE)) != NULL;
}

PyObject *
gs_py_describe_tensor (PyObject *module, PyObject *arguments)
{
  const Tensor *tensor;

  if (!PyArg_ParseTuple (arguments, "O&", to_tensor, &tensor))
    return NULL;

  PyObject *shape = PyList_New (0);
  for (int i = 0; i < tensor->rank; i++)
    gs_py_append (&shape, PyLong_FromLongLong (tensor->shape[i]));
  return Py_BuildValue ("NN", shape,
      PyBool_FromLong (tensor->type == TYPE_UNSIGNED && tensor->bits == 8 && tensor->lanes == 1));
}

static GsPyArray
read_tensor (const Tensor *tensor)
{
  GsPyArray array = { (guint8 *) tensor->data + tensor->byte_offset, { 1, 1, 1 }, { 0 } };
  gint64 packed = 1;

  /* The stride of an axis of one element may be anything. */
  for (int i = 2; i >= 0; packed *= array.shape[i--]) {
    array.shape[i] = i < tensor->rank ? tensor->shape[i] : 1;
    array.strides[i] = tensor->strides && array.shape[i] > 1 ? tensor->strides[i] : packed;
  }
  return array;
}

/* Succeeds if the tensor meets GsFrame's terms where it lies. */
static gboolean
use_in_place (GsPyPicture *self, const GsPyArray *array)
{
  const guintptr address = (guintptr) array->data, offset = address % GS_BUFFER_ALIGNMENT;
  const gint64 row = array->shape[1] * array->shape[2];
  const gint64 span = (array->shape[0] - 1) * array->strides[0] + row + GS_FRAME_PADDING;

  if (array->strides[2] != 1 || array->strides[1] != array->shape[2] || array->strides[0] < row ||
      offset + span > G_MAXUINT32 || !gs_cuda_is_allocated (self->lane->device, address, span))
    return FALSE;
  self->foreign = gs_cuda_wrap (self->lane->device, address - offset, offset + span);
  self->frame.planes[0] = (GsPlane){ &self->foreign, offset, array->strides[0] };
  return TRUE;
}

static gboolean
build_gather (GsPyLane *lane, GError **error)
{
  g_autoptr (GString) source = g_string_new (NULL);

  gs_source_define_int (source, "GROUP", GATHER_GROUP);
  gs_source_include (source, "image/gather.cl");
  return (lane->gather_program ||
             (lane->gather_program =
                     gs_program_acquire (lane->device, "gather", source->str, error))) &&
      (lane->gather = gs_kernel_new (lane->gather_program, "gather", GATHER_GROUP, 1, error));
}

static gboolean
gather (const GsPyPicture *self, const GsPyArray *array, GError **error)
{
  GsPyLane *lane = self->lane;
  const gint64 offset = (guintptr) array->data % GS_BUFFER_ALIGNMENT;
  const GsBuffer from = gs_cuda_wrap (lane->device, (guintptr) array->data - offset, offset + 1);
  const int width = array->shape[1], channels = array->shape[2];
  const GsArg args[] = { GS_ARG_BUFFER (&from), GS_ARG_VALUE (offset),
    GS_ARG_VALUE (array->strides[0]), GS_ARG_VALUE (array->strides[1]),
    GS_ARG_VALUE (array->strides[2]), GS_ARG_VALUE (width), GS_ARG_VALUE (channels),
    GS_ARG_BUFFER (self->memory) };
  const GsGrid grid = { (width - 1) / GATHER_GROUP + 1, array->shape[0], 1 };

  return (lane->gather || build_gather (lane, error)) &&
      gs_queue_launch (lane->queue, lane->gather, grid, args, G_N_ELEMENTS (args), error);
}

PyObject *
gs_py_take_tensor (PyObject *module, PyObject *arguments)
{
  GError *error = NULL;
  GsPyLane *lane;
  const Tensor *tensor;
  GsPyStream stream;

  if (!PyArg_ParseTuple (arguments, "O&O&L", gs_py_to_lane, &lane, to_tensor, &tensor, &stream))
    return NULL;

  const GsPyArray array = read_tensor (tensor);
  const GsFrameDesc desc = gs_py_describe (array.shape[1], array.shape[0], array.shape[2]);
  PyThreadState *thread = gs_py_lane_enter (lane);
  GsPyPicture *self = gs_py_picture_new (lane, &desc, FALSE, NULL);

  if (gs_py_lane_follow (lane, stream, &error) && !use_in_place (self, &array)) {
    gs_py_picture_unref (self);
    if ((self = gs_py_picture_new (lane, &desc, TRUE, &error)))
      gather (self, &array, &error);
  }
  /* The caller may fail before its next step, and free the tensor. */
  return gs_py_picture_deliver (
      lane, thread, self && self->memory ? stream : GS_PY_NOBODY, self, error);
}

/* ---- Giving ---- */

typedef struct {
  Tensor tensor;
  gint64 shape[3], strides[3];
} Loan;

/* From any thread, with the GIL or without. */
static void
end_loan (Tensor *tensor)
{
  if (!gs_py_is_forked ())
    gs_py_picture_unref (tensor->context);
  g_free (tensor);
}

/* A consumer renames the capsule, and then calls the deleter itself. */
static void
free_capsule (PyObject *capsule)
{
  if (PyCapsule_IsValid (capsule, UNUSED_CAPSULE))
    end_loan (PyCapsule_GetPointer (capsule, UNUSED_CAPSULE));
}

PyObject *
gs_py_give_tensor (PyObject *module, PyObject *arguments)
{
  GError *error = NULL;
  GsPyPicture *self;
  GsPyStream stream;

  if (!PyArg_ParseTuple (arguments, "O&L", gs_py_to_picture, &self, &stream))
    return NULL;

  PyThreadState *thread = gs_py_lane_enter (self->lane);
  const gboolean ok = gs_py_lane_lead (self->lane, stream, TRUE, &error);
  self->was_lent = TRUE;
  gs_py_lane_leave (self->lane, thread);
  if (!ok)
    return gs_py_raise (error);

  const gint64 channels = gs_py_count_channels (self->desc.format);
  Loan *loan = g_new (Loan, 1);
  *loan = (Loan){
    { self->memory->handle, DEVICE_CUDA, gs_device_get_info (self->lane->device)->id,
        channels == 1 ? 2 : 3, TYPE_UNSIGNED, 8, 1, loan->shape, loan->strides, 0,
        gs_py_picture_ref (self), end_loan },
    { self->desc.height, self->desc.width, channels },
    { self->desc.width * channels, channels, 1 },
  };
  PyObject *capsule = PyCapsule_New (loan, UNUSED_CAPSULE, free_capsule);
  if (!capsule)
    end_loan (&loan->tensor);
  return capsule;
}
