/* The public interface of libgstgpuseg-1.0. */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

#define GST_GPUSEG_API extern __attribute__ ((visibility ("default")))

/**
 * gst_gpuseg_register:
 * @plugin: (nullable): the plugin, or %NULL in an application that links the library
 *
 * Registers the elements and the mask meta. It touches no device.
 *
 * Returns: whether all were registered
 */
GST_GPUSEG_API gboolean gst_gpuseg_register (GstPlugin *plugin);

/* ---- The shared device context ---- */

/**
 * GST_GPUSEG_CONTEXT_TYPE:
 *
 * The type of the #GstContext that carries a #GstGpusegContext.
 */
#define GST_GPUSEG_CONTEXT_TYPE "gst.gpuseg.context"

#define GST_TYPE_GPUSEG_CONTEXT (gst_gpuseg_context_get_type ())
GST_GPUSEG_API
G_DECLARE_FINAL_TYPE (GstGpusegContext, gst_gpuseg_context, GST, GPUSEG_CONTEXT, GstObject)

/**
 * gst_gpuseg_context_new:
 * @backend: "auto", "cuda", "opencl" or "cpu", as the elements' property
 * @device_id: the index that `gpuseg devices` prints, or -1 for the first
 * @error: why the device cannot be used
 *
 * Opens a device for any number of elements and pipelines to share.
 *
 * Returns: (transfer full) (nullable): the context
 */
GST_GPUSEG_API GstGpusegContext *gst_gpuseg_context_new (
    const char *backend, int device_id, GError **error);

/**
 * gst_gpuseg_context_get_backend:
 * @context: a context
 *
 * Returns: "cuda", "opencl" or "cpu"
 */
GST_GPUSEG_API const char *gst_gpuseg_context_get_backend (GstGpusegContext *context);

/**
 * gst_gpuseg_context_get_device_name:
 * @context: a context
 *
 * Returns: the name that the driver gives the device
 */
GST_GPUSEG_API const char *gst_gpuseg_context_get_device_name (GstGpusegContext *context);

/**
 * gst_gpuseg_context_pack:
 * @context: a context
 * @persistent: whether a pipeline keeps it through the NULL state
 *
 * Returns: (transfer full): a #GstContext for gst_element_set_context()
 */
GST_GPUSEG_API GstContext *gst_gpuseg_context_pack (GstGpusegContext *context, gboolean persistent);

/**
 * gst_gpuseg_context_unpack:
 * @carrier: a #GstContext, such as a have-context message brings
 *
 * Returns: (transfer full) (nullable): the context in it, if it has our type
 */
GST_GPUSEG_API GstGpusegContext *gst_gpuseg_context_unpack (GstContext *carrier);

/* ---- The mask meta ---- */

/**
 * GST_GPUSEG_MASK_META_NAME:
 *
 * The name of the #GstCustomMeta that gpusegment adds for each of the model's outputs.
 */
#define GST_GPUSEG_MASK_META_NAME "GpusegMaskMeta"

/**
 * gst_gpuseg_mask_meta_find:
 * @buffer: a frame
 * @name: (nullable): the name of the model's output, or %NULL for the first mask
 *
 * Returns: (transfer none) (nullable): the meta
 */
GST_GPUSEG_API GstCustomMeta *gst_gpuseg_mask_meta_find (GstBuffer *buffer, const char *name);

/**
 * gst_gpuseg_mask_meta_get_labels:
 * @meta: a mask meta
 *
 * Mapping the result waits for the device and downloads it.
 *
 * Returns: (transfer none): class ids, as a GRAY8 buffer with a #GstVideoMeta
 */
GST_GPUSEG_API GstBuffer *gst_gpuseg_mask_meta_get_labels (GstCustomMeta *meta);

/**
 * gst_gpuseg_mask_meta_get_matte:
 * @meta: a mask meta
 *
 * Returns: (transfer none): the foreground from 0 to 255, in the same form as the labels
 */
GST_GPUSEG_API GstBuffer *gst_gpuseg_mask_meta_get_matte (GstCustomMeta *meta);

/**
 * gst_gpuseg_mask_meta_get_class_names:
 * @meta: a mask meta
 *
 * Returns: (transfer none) (array zero-terminated=1): the name of each class id
 */
GST_GPUSEG_API const char *const *gst_gpuseg_mask_meta_get_class_names (GstCustomMeta *meta);

/**
 * gst_gpuseg_mask_meta_get_matrix:
 * @meta: a mask meta
 * @matrix: (out caller-allocates) (array fixed-size=9): row-major, from a pixel index of the frame
 *   to a pixel index of the mask
 */
GST_GPUSEG_API void gst_gpuseg_mask_meta_get_matrix (GstCustomMeta *meta, double *matrix);

G_END_DECLS
