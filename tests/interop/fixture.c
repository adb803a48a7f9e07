#include "interop/fixture.h"

#include "core/element/base.h"

#include <dlfcn.h>

#define PATIENCE_MS 60000

static gboolean has_gpu;

/* ---- copyframes ---- */

typedef GstGpusegBase GsCopyFrames;
typedef GstGpusegBaseClass GsCopyFramesClass;

GType gs_copy_frames_get_type (void);
G_DEFINE_TYPE (GsCopyFrames, gs_copy_frames, GST_TYPE_GPUSEG_BASE)

static gboolean
configure (GstGpusegBase *base, GError **error)
{
  g_assert_true (base->in_desc.format == base->out_desc.format);
  return TRUE;
}

static void
release (GstGpusegBase *base)
{
}

static gboolean
process (GstGpusegBase *base, const GstGpusegWork *work, GError **error)
{
  const GsFrameDesc *desc = &base->in_desc;

  for (guint p = 0; p < desc->format->n_planes; p++) {
    const GsPlane *from = &work->in.planes[p], *to = &work->out.planes[p];
    const gsize bytes = gs_format_row_bytes (desc->format, p, desc->width);
    const int rows = gs_format_plane_rows (desc->format, p, desc->height);

    /* What kernels rely on. */
    g_assert_true (from->buffer == work->in.planes[0].buffer);
    g_assert_cmpuint (from->offset + (rows - 1) * from->stride + bytes + GS_FRAME_PADDING, <=,
        from->buffer->size);
    for (int y = 0; y < rows; y++) {
      if (!gs_queue_copy (base->queue, to->buffer, to->offset + y * to->stride, from->buffer,
              from->offset + y * from->stride, bytes, error))
        return FALSE;
    }
  }
  return TRUE;
}

static void
gs_copy_frames_class_init (GsCopyFramesClass *klass)
{
  gst_element_class_set_static_metadata (
      GST_ELEMENT_CLASS (klass), "Copy", "Filter/Video", "Copies frames on the device", "Tests");
  klass->configure = configure;
  klass->release = release;
  klass->process = process;
}

static void
gs_copy_frames_init (GsCopyFrames *self)
{
}

/* ---- Running ---- */

void
gs_interop_init (int *argc, char ***argv)
{
  g_autoptr (GArray) devices = gs_backend_list_devices (GS_BACKEND_CUDA, NULL);

  gs_rig_init (argc, argv);
  gst_element_register (NULL, "copyframes", GST_RANK_NONE, gs_copy_frames_get_type ());
  has_gpu = devices != NULL;
  if (!has_gpu) {
    /* Once loaded, it is what everybody gets who asks for that name. */
    g_autofree char *path = gs_test_built_path ("interop/driver/libcuda.so.1");
    g_assert_nonnull (dlopen (path, RTLD_NOW));
  }
}

gboolean
gs_interop_kernels_run (const GsDevice *device)
{
  return has_gpu || gs_device_get_info (device)->backend != GS_BACKEND_CUDA;
}

void
gs_interop_add_on_cuda (const char *path, GsTestDeviceFunc func, gconstpointer data)
{
  gs_test_add_on_backend (path, GS_BACKEND_CUDA, has_gpu ? NULL : "stand-in", func, data);
}

void
gs_interop_add_per_gpu (const char *path, GsTestDeviceFunc func, gconstpointer data)
{
  gs_interop_add_on_cuda (path, func, data);
  gs_test_add_on_backend (path, GS_BACKEND_OPENCL, NULL, func, data);
}

/* ---- Frames ---- */

static int
paint (int component, int x, int y, gconstpointer number)
{
  return 16 + (x * 3 + y * 7 + component * 50 + GPOINTER_TO_INT (number) * 11) % 220;
}

GstSample *
gs_interop_frame (const char *fields, int number)
{
  return gs_sample_paint (fields, paint, GINT_TO_POINTER (number));
}

void
gs_interop_expect_frame (GstSample *sample, const char *fields, int number)
{
  g_autoptr (GstSample) expected = gs_interop_frame (fields, number);

  g_assert_nonnull (sample);
  g_assert_cmpint (gs_sample_difference (sample, expected), ==, 0);
  gst_sample_unref (sample);
}

gboolean
gs_interop_has_feature (GsRig *rig, const char *element, const char *pad_name, const char *feature)
{
  g_autoptr (GstPad) pad = gst_element_get_static_pad (gs_rig_element (rig, element), pad_name);
  g_autoptr (GstCaps) caps = gst_pad_get_current_caps (pad);

  g_assert_nonnull (caps);
  return gst_caps_features_contains (gst_caps_get_features (caps, 0), feature);
}

void
gs_interop_await (const int *flag)
{
  for (int i = 0; i < PATIENCE_MS && !g_atomic_int_get (flag); i++)
    g_usleep (1000);
  g_assert_true (g_atomic_int_get (flag));
}

void
gs_interop_raise (gpointer flag)
{
  g_atomic_int_set ((int *) flag, TRUE);
}
