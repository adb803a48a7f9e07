/* gpuseg._native. Its objects are capsules, which the package wraps in classes, and _native.pyi
 * describes its functions. They take only what the package has checked. */
#pragma once

#include <Python.h>

#include "segment/segmenter.h"

/* ---- module.c ---- */

/* Raises the exception that suits @error, which it frees, and returns NULL. */
PyObject *gs_py_raise (GError *error);

/* Text for Python, from bytes that need not be UTF-8. */
PyObject *gs_py_text (const char *text);

/* Appends @item to @list and drops it. Either may be NULL, and after a failure @list is. */
void gs_py_append (PyObject **list, PyObject *item);

/* What a capsule holds. */
typedef struct {
  const char *name;
  GDestroyNotify free; /* called without the GIL, and never in a forked child */
} GsPyKind;

/* Takes @data. If that is NULL, it raises @error instead. */
PyObject *gs_py_wrap (const GsPyKind *kind, gpointer data, GError *error);

/* Raises, and returns NULL, in a forked child too. */
gpointer gs_py_unwrap (const GsPyKind *kind, PyObject *capsule);

gboolean gs_py_is_forked (void);

/* Defines gs_py_NAME_kind, and gs_py_to_NAME() for PyArg_ParseTuple's "O&". */
#define GS_PY_DEFINE_KIND(name, free) \
  const GsPyKind gs_py_##name##_kind = { "gpuseg." #name, (GDestroyNotify) (free) }; \
  int gs_py_to_##name (PyObject *capsule, void *result) \
  { \
    return (*(gpointer *) result = gs_py_unwrap (&gs_py_##name##_kind, capsule)) != NULL; \
  }
#define GS_PY_DECLARE_KIND(name) \
  extern const GsPyKind gs_py_##name##_kind; \
  int gs_py_to_##name (PyObject *capsule, void *result)

GS_PY_DECLARE_KIND (device);
GS_PY_DECLARE_KIND (settings);
GS_PY_DECLARE_KIND (lane);
GS_PY_DECLARE_KIND (picture);
GS_PY_DECLARE_KIND (engine);
GS_PY_DECLARE_KIND (snapshot);
GS_PY_DECLARE_KIND (results);

/* X (name) for each gs_py_NAME (module, arguments). */
#define GS_PY_FUNCTIONS(X) \
  X (open_device) \
  X (known_models) \
  X (describe_settings) \
  X (make_settings) \
  X (new_lane) \
  X (load_picture) \
  X (is_other_file) \
  X (take_array) \
  X (take_frame) \
  X (describe_picture) \
  X (download) \
  X (describe_tensor) \
  X (take_tensor) \
  X (give_tensor) \
  X (new_engine) \
  X (segment) \
  X (draw) \
  X (class_names) \
  X (read_results) \
  X (wipe) \
  X (paint_mask) \
  X (write_line) \
  X (list_methods) \
  X (resize) \
  X (warp)

#define X(name) PyObject *gs_py_##name (PyObject *module, PyObject *arguments);
GS_PY_FUNCTIONS (X)
#undef X

/* ---- lane.c ---- */

typedef struct GsPyPainter GsPyPainter;

/* A queue, with the memory that its work uses again and again. One thread at a time is in it. */
typedef struct {
  GsDevice *device;
  GsQueue *queue;
  guint n_threads;
  GMutex lock;

  GsBuffer *staging; /* pinned */
  gboolean is_staging_busy;
  GsProgram *gather_program;
  GsKernel *gather;
  GsPyPainter *painters[GS_RENDER_NONE + 1];
  GsPass *pass; /* of the last warp or resize */
  GsPassConfig pass_config;

  GMutex pool_lock;
  GQueue spare; /* buffers, the latest first */
  GQueue lent;  /* those that other libraries have dropped, whose work on them may go on */
} GsPyLane;

GsPyLane *gs_py_lane_ref (GsPyLane *lane);
void gs_py_lane_unref (GsPyLane *lane);

/* Gives up the GIL for the lane, and back. */
PyThreadState *gs_py_lane_enter (GsPyLane *lane);
void gs_py_lane_leave (GsPyLane *lane, PyThreadState *thread);

/* Within the lane: a buffer of at least @size, for work in its queue. */
GsBuffer *gs_py_lane_take (GsPyLane *lane, gsize size, GError **error);

/* From any thread, even while work in the queue uses @buffer, which may be NULL. */
void gs_py_lane_give (GsPyLane *lane, GsBuffer *buffer, gboolean was_lent);

gboolean gs_py_lane_finish (GsPyLane *lane, GError **error);

/* A caller's CUstream, or one of these. */
typedef long long GsPyStream;
#define GS_PY_HOST (-1)
#define GS_PY_NOBODY (-2)

/* Puts the lane's later work after what is in @stream now, if that is a CUstream. */
gboolean gs_py_lane_follow (GsPyLane *lane, GsPyStream stream, GError **error);

/* Has @stream wait for the lane's work so far. Unless that is @ok, the host waits. */
gboolean gs_py_lane_lead (GsPyLane *lane, GsPyStream stream, gboolean ok, GError **error);

/* ---- picture.c ---- */

/* It never changes once its work is queued. */
typedef struct {
  GsPyLane *lane;
  GsFrameDesc desc;
  GsFrame frame;
  GsBuffer *memory; /* the lane's, or NULL */
  GsBuffer foreign; /* or else a tensor's, which the package keeps alive */
  gboolean was_lent;
} GsPyPicture;

/* Bytes by row, column and channel. */
typedef struct {
  guint8 *data;
  gint64 shape[3], strides[3];
} GsPyArray;

/* Within the lane: the first @size bytes of @buffer on the host, until the lane's next transfer. */
const guint8 *gs_py_lane_read (GsPyLane *lane, const GsBuffer *buffer, gsize size, GError **error);

/* For "O&": a NumPy array of three axes. */
int gs_py_to_array (PyObject *array, void *result);

/* Grey, RGB or RGBA, by the number of channels. */
GsFrameDesc gs_py_describe (int width, int height, int channels);

/* How many channels show a frame of @format. */
int gs_py_count_channels (const GsFormat *format);

/* Within the lane. With @is_allocated, it has packed rows of one plane. */
GsPyPicture *gs_py_picture_new (
    GsPyLane *lane, const GsFrameDesc *desc, gboolean is_allocated, GError **error);
GsPyPicture *gs_py_picture_ref (GsPyPicture *picture);
void gs_py_picture_unref (GsPyPicture *picture);

/* Ends the work that makes @picture, as gs_py_lane_lead() and gs_py_lane_leave() do, and wraps it.
 * It takes @picture and @error, either of which may be NULL; it has failed if there is an error. */
PyObject *gs_py_picture_deliver (
    GsPyLane *lane, PyThreadState *thread, GsPyStream stream, GsPyPicture *picture, GError *error);

/* ---- snapshot.c ---- */

/* What the frames of one segmenter have in common. */
typedef struct {
  guint serial;
  GsStreamDesc stream;
  guint max_objects;
  GError *refusals[GS_RENDER_NONE + 1]; /* why a render cannot be drawn */
} GsPyLook;

GsPyLook *gs_py_look_new (const GsSegmenter *segmenter);
void gs_py_look_unref (GsPyLook *look);

/* All that a segmenter has found in a frame, to be read or drawn at any later time. */
typedef struct {
  GsPyLane *lane;
  GsPyLook *look;
  GPtrArray *buffers; /* the lane's: those below */
  guint n_masks;
  GsResultsKey *keys;
  GsMaskPlanes *planes;
  const GsBuffer *scene; /* NULL for a dense mask */
  GsMatte matte;
} GsPySnapshot;

/* Within the lane: processes @job, whose planes and scene it provides. */
GsPySnapshot *gs_py_snapshot_take (
    GsPyLane *lane, GsPyLook *look, GsSegmenter *segmenter, GsSegmentJob *job, GError **error);
void gs_py_snapshot_free (GsPySnapshot *snapshot);

/* ---- painter.c ---- */

/* With the queue idle. */
void gs_py_painter_free (GsPyPainter *painter);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsPyPicture, gs_py_picture_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsPySnapshot, gs_py_snapshot_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsPyPainter, gs_py_painter_free)
