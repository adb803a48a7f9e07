/* The public interface of libgstgpuseg-1.0. */
#pragma once

#include <gst/gst.h>
#include <gst/video/video.h>

G_BEGIN_DECLS

#define GST_GPUSEG_API extern __attribute__ ((visibility ("default")))

/**
 * gst_gpuseg_register:
 * @plugin: (nullable): the plugin, or %NULL in an application that links the library
 *
 * Registers the elements and the metas. It touches no device.
 *
 * Returns: whether all were registered
 */
GST_GPUSEG_API gboolean gst_gpuseg_register (GstPlugin *plugin);

/**
 * GstGpusegError:
 * @GST_GPUSEG_ERROR_INVALID: an argument is wrong
 * @GST_GPUSEG_ERROR_UNSUPPORTED: it is valid, but not implemented or past a limit
 * @GST_GPUSEG_ERROR_NOT_FOUND: a driver or device is missing
 * @GST_GPUSEG_ERROR_NO_MEMORY: host or device memory ran out
 * @GST_GPUSEG_ERROR_BUILD: a kernel did not compile
 * @GST_GPUSEG_ERROR_DEVICE: a driver call or queued work failed, or timed out
 *
 * The errors of this library's functions. Elements post GStreamer's own domains.
 */
typedef enum {
  GST_GPUSEG_ERROR_INVALID,
  GST_GPUSEG_ERROR_UNSUPPORTED,
  GST_GPUSEG_ERROR_NOT_FOUND,
  GST_GPUSEG_ERROR_NO_MEMORY,
  GST_GPUSEG_ERROR_BUILD,
  GST_GPUSEG_ERROR_DEVICE,
} GstGpusegError;

#define GST_GPUSEG_ERROR (gst_gpuseg_error_quark ())

/**
 * gst_gpuseg_error_quark:
 *
 * Returns: the domain of #GstGpusegError
 */
GST_GPUSEG_API GQuark gst_gpuseg_error_quark (void);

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
 * Opens a device for any number of elements and pipelines to share. `GPUSEG_BACKEND` in the
 * environment replaces "auto". An object from g_object_new() has no device, and is refused.
 *
 * Returns: (transfer full) (nullable): the context
 */
GST_GPUSEG_API GstGpusegContext *gst_gpuseg_context_new (
    const char *backend, int device_id, GError **error);

/**
 * gst_gpuseg_context_new_wrapped_cuda: (skip)
 * @cu_context: the application's `CUcontext`
 * @user_data: for @notify
 * @notify: (nullable): called, from any thread, once nothing uses @cu_context any more
 * @error: why the context cannot be used
 *
 * Makes elements work in the application's own CUDA context, which must last until @notify is
 * called. Every buffer holds a reference to the result, so that may be after the pipeline has gone.
 * After a failure @notify is not called, nor ever for a context that was given up: its work may
 * still be running.
 *
 * Returns: (transfer full) (nullable): the context
 */
GST_GPUSEG_API GstGpusegContext *gst_gpuseg_context_new_wrapped_cuda (
    gpointer cu_context, gpointer user_data, GDestroyNotify notify, GError **error);

/**
 * gst_gpuseg_context_new_wrapped_opencl: (skip)
 * @cl_context: the application's `cl_context`, which is retained
 * @cl_device: the `cl_device_id` to use, one of that context's
 * @error: why the context cannot be used
 *
 * Makes elements work in the application's own OpenCL context.
 *
 * Returns: (transfer full) (nullable): the context
 */
GST_GPUSEG_API GstGpusegContext *gst_gpuseg_context_new_wrapped_opencl (
    gpointer cl_context, gpointer cl_device, GError **error);

/**
 * gst_gpuseg_context_get_handle: (skip)
 * @context: a context
 *
 * Returns: (transfer none) (nullable): its `CUcontext` or `cl_context`; %NULL on the CPU
 */
GST_GPUSEG_API gpointer gst_gpuseg_context_get_handle (GstGpusegContext *context);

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
 * gst_gpuseg_context_is_given_up:
 * @context: a context
 *
 * A context whose work does not end in time refuses all further work. An application that keeps one
 * should ask this after an error, and replace it.
 *
 * Returns: whether that has happened
 */
GST_GPUSEG_API gboolean gst_gpuseg_context_is_given_up (GstGpusegContext *context);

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

/* ---- Frames and masks on the device ---- */

/**
 * gst_gpuseg_pad_keep_on_device:
 * @pad: a sink pad, such as an appsink's
 *
 * Says that whoever is behind @pad reads frames on the device, so that the element before it starts
 * no downloads. Mapping a frame still works. Call it before caps are negotiated; it lasts as long
 * as the pad.
 */
GST_GPUSEG_API void gst_gpuseg_pad_keep_on_device (GstPad *pad);

/**
 * gst_gpuseg_memory_get_context:
 * @memory: any memory
 *
 * An element that has nothing to do passes its input on, so check every frame.
 *
 * Returns: (transfer none) (nullable): the context that @memory lies in, or %NULL if it is not ours
 */
GST_GPUSEG_API GstGpusegContext *gst_gpuseg_memory_get_context (GstMemory *memory);

/**
 * gst_gpuseg_memory_begin_access: (skip)
 * @memory: a memory of ours, on a GPU
 * @flags: %GST_MAP_READ; with %GST_MAP_WRITE, the memory must be writable
 * @queue: the application's `CUstream` or in-order `cl_command_queue`, in the memory's context
 * @error: why there is no access
 *
 * Makes later work in @queue wait, on the device, for the memory's fence. It does not wait itself,
 * and copies only if the host has written the memory since the device last read it.
 *
 * A plane starts at the memory's offset (gst_memory_get_sizes()) plus the #GstVideoMeta's.
 *
 * Returns: (transfer none) (nullable): the `cl_mem`, or the `CUdeviceptr` as a pointer, for work
 *   that is enqueued on @queue before gst_gpuseg_memory_end_access()
 */
GST_GPUSEG_API gpointer gst_gpuseg_memory_begin_access (
    GstMemory *memory, GstMapFlags flags, gpointer queue, GError **error);

/**
 * gst_gpuseg_memory_end_access: (skip)
 * @memory: the memory, as given to a successful gst_gpuseg_memory_begin_access()
 * @flags: the same flags
 * @queue: the same queue
 * @error: why the work could not be fenced
 *
 * Fences the memory with all that is in @queue, without waiting. The buffer may be pushed or
 * dropped at once: the memory is not reused, nor read after a write, until that work has ended.
 *
 * Returns: whether it is fenced. If not, finish @queue before dropping the buffer.
 */
GST_GPUSEG_API gboolean gst_gpuseg_memory_end_access (
    GstMemory *memory, GstMapFlags flags, gpointer queue, GError **error);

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
 * gst_gpuseg_mask_meta_nth:
 * @buffer: a frame
 * @index: counts from 0, in the order of `output-name`
 *
 * Each gpusegment adds its masks after those that the frame already has.
 *
 * Returns: (transfer none) (nullable): the meta, or %NULL past the last
 */
GST_GPUSEG_API GstCustomMeta *gst_gpuseg_mask_meta_nth (GstBuffer *buffer, guint index);

/**
 * gst_gpuseg_mask_meta_get_name:
 * @meta: a mask meta
 *
 * Returns: the name of the model's output
 */
GST_GPUSEG_API const char *gst_gpuseg_mask_meta_get_name (GstCustomMeta *meta);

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
 * gst_gpuseg_mask_meta_get_matrix: (skip)
 * @meta: a mask meta
 * @matrix: (out caller-allocates) (array fixed-size=9): row-major, from a pixel index of the frame
 *   to a pixel index of the mask
 */
GST_GPUSEG_API void gst_gpuseg_mask_meta_get_matrix (GstCustomMeta *meta, double *matrix);

/**
 * gst_gpuseg_mask_meta_dup_matrix: (rename-to gst_gpuseg_mask_meta_get_matrix)
 * @meta: a mask meta
 *
 * For bindings: PyGObject 3.50 crashes on an array that the caller allocates.
 *
 * Returns: (transfer full) (array fixed-size=9): the same matrix
 */
GST_GPUSEG_API double *gst_gpuseg_mask_meta_dup_matrix (GstCustomMeta *meta);

/* ---- The objects meta ---- */

/**
 * GST_GPUSEG_OBJECTS_META_NAME:
 *
 * The name of the #GstCustomMeta that gpusegment adds beside each mask meta. A dense model's holds
 * one object for each class of the foreground that is present.
 *
 * The objects stay on the device until a function reads them, which waits for the frame's work.
 * Any threads may read at once, and after the pipeline has gone. All is in the pixels of the frame
 * that carries the meta, and an object none of whose mask shows there is left out.
 */
#define GST_GPUSEG_OBJECTS_META_NAME "GpusegObjectsMeta"

/**
 * gst_gpuseg_objects_meta_find:
 * @buffer: a frame
 * @name: (nullable): the name of the model's output, or %NULL for the first meta
 *
 * Returns: (transfer none) (nullable): the meta
 */
GST_GPUSEG_API GstCustomMeta *gst_gpuseg_objects_meta_find (GstBuffer *buffer, const char *name);

/**
 * gst_gpuseg_objects_meta_nth:
 * @buffer: a frame
 * @index: as for gst_gpuseg_mask_meta_nth()
 *
 * Returns: (transfer none) (nullable): the meta, or %NULL past the last
 */
GST_GPUSEG_API GstCustomMeta *gst_gpuseg_objects_meta_nth (GstBuffer *buffer, guint index);

/**
 * gst_gpuseg_objects_meta_get_output:
 * @meta: an objects meta
 *
 * Returns: the name of the model's output
 */
GST_GPUSEG_API const char *gst_gpuseg_objects_meta_get_output (GstCustomMeta *meta);

/**
 * gst_gpuseg_objects_meta_read:
 * @meta: an objects meta
 * @error: why the objects cannot be had
 *
 * Waits for the objects and downloads them, once. The functions below do that themselves, so this
 * is only for telling a failed device from a frame with no objects.
 *
 * Returns: whether they have been read
 */
GST_GPUSEG_API gboolean gst_gpuseg_objects_meta_read (GstCustomMeta *meta, GError **error);

/**
 * gst_gpuseg_objects_meta_get_count:
 * @meta: an objects meta
 *
 * Objects come best first; a dense model's come in the order of their classes.
 *
 * Returns: the number of objects; 0 if they cannot be read
 */
GST_GPUSEG_API guint gst_gpuseg_objects_meta_get_count (GstCustomMeta *meta);

/**
 * gst_gpuseg_objects_meta_get_id:
 * @meta: an objects meta
 * @index: less than the count
 *
 * Returns: the id of the object's track, from 1; or 0 if it has none
 */
GST_GPUSEG_API guint gst_gpuseg_objects_meta_get_id (GstCustomMeta *meta, guint index);

/**
 * gst_gpuseg_objects_meta_get_class:
 * @meta: an objects meta
 * @index: less than the count
 *
 * Returns: the model's own id of the object's class
 */
GST_GPUSEG_API guint gst_gpuseg_objects_meta_get_class (GstCustomMeta *meta, guint index);

/**
 * gst_gpuseg_objects_meta_get_name:
 * @meta: an objects meta
 * @index: less than the count
 *
 * Returns: the name of the object's class
 */
GST_GPUSEG_API const char *gst_gpuseg_objects_meta_get_name (GstCustomMeta *meta, guint index);

/**
 * gst_gpuseg_objects_meta_get_score:
 * @meta: an objects meta
 * @index: less than the count
 *
 * Returns: from 0 to 1
 */
GST_GPUSEG_API double gst_gpuseg_objects_meta_get_score (GstCustomMeta *meta, guint index);

/**
 * gst_gpuseg_objects_meta_get_box:
 * @meta: an objects meta
 * @index: less than the count
 * @x: (out): the left edge, where the frame's first pixel spans 0 to 1
 * @y: (out): the top edge
 * @width: (out): its width
 * @height: (out): its height
 *
 * The box is upright, and lies within the frame.
 */
GST_GPUSEG_API void gst_gpuseg_objects_meta_get_box (
    GstCustomMeta *meta, guint index, double *x, double *y, double *width, double *height);

/**
 * gst_gpuseg_objects_meta_get_area:
 * @meta: an objects meta
 * @index: less than the count
 *
 * Returns: the number of pixels in the object's mask
 */
GST_GPUSEG_API guint gst_gpuseg_objects_meta_get_area (GstCustomMeta *meta, guint index);

/**
 * gst_gpuseg_objects_meta_get_mask:
 * @meta: an objects meta
 * @index: less than the count
 *
 * Returns: (transfer full): a GRAY8 buffer of the frame's size, with a #GstVideoMeta and no
 *   padding: 255 on the object, and 0 elsewhere
 */
GST_GPUSEG_API GstBuffer *gst_gpuseg_objects_meta_get_mask (GstCustomMeta *meta, guint index);

G_END_DECLS
