#include "core/context.h"

#include "core/foreign/foreign.h"
#include "device/native.h"

#include <stdatomic.h>

GST_DEBUG_CATEGORY (gst_gpuseg_debug);

struct _GstGpusegContext {
  GstObject parent;
  GsDevice *device;
  GMutex transfer_lock;
  GsQueue *transfer;
  atomic_bool described; /* to an application that left the choice to us */
};

G_STATIC_ASSERT ((int) GST_GPUSEG_ERROR_INVALID == GS_ERROR_INVALID &&
    (int) GST_GPUSEG_ERROR_UNSUPPORTED == GS_ERROR_UNSUPPORTED &&
    (int) GST_GPUSEG_ERROR_NOT_FOUND == GS_ERROR_NOT_FOUND &&
    (int) GST_GPUSEG_ERROR_NO_MEMORY == GS_ERROR_NO_MEMORY &&
    (int) GST_GPUSEG_ERROR_BUILD == GS_ERROR_BUILD &&
    (int) GST_GPUSEG_ERROR_DEVICE == GS_ERROR_DEVICE);

GQuark
gst_gpuseg_error_quark (void)
{
  return GS_ERROR;
}

G_DEFINE_TYPE (GstGpusegContext, gst_gpuseg_context, GST_TYPE_OBJECT)

static void
gst_gpuseg_context_finalize (GObject *object)
{
  GstGpusegContext *self = GST_GPUSEG_CONTEXT (object);

  g_clear_pointer (&self->transfer, gs_queue_free);
  g_clear_pointer (&self->device, gs_device_unref);
  g_mutex_clear (&self->transfer_lock);
  G_OBJECT_CLASS (gst_gpuseg_context_parent_class)->finalize (object);
}

static void
gst_gpuseg_context_class_init (GstGpusegContextClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = gst_gpuseg_context_finalize;
}

static void
gst_gpuseg_context_init (GstGpusegContext *self)
{
  g_mutex_init (&self->transfer_lock);
}

/* A compiler adds exit handlers in its first call. Made here, that call is over before the pipeline
 * plays, and they cannot run ahead of ours (device/exit.h), whichever thread exits. */
static void
warm_up_compiler (GsDevice *device)
{
  static atomic_bool is_warm[GS_BACKEND_CPU + 1];

  if (!atomic_exchange (&is_warm[gs_device_get_info (device)->backend], TRUE))
    gs_device_check_compiler (device, NULL);
}

/* Takes @device, which may be NULL. */
static GstGpusegContext *
context_new (GsDevice *device, GError **error)
{
  g_autoptr (GstGpusegContext) self =
      gst_object_ref_sink (g_object_new (GST_TYPE_GPUSEG_CONTEXT, NULL));

  self->device = device;
  self->transfer = device ? gs_queue_new (device, error) : NULL;
  if (!self->transfer)
    return NULL;
  warm_up_compiler (device);
  gs_queue_set_name (self->transfer, "late downloads");
  return g_steal_pointer (&self);
}

static GstGpusegContext *
open_context (GsBackend backend, int id, GError **error)
{
  return context_new (gs_device_open (backend, id, error), error);
}

GstGpusegContext *
gst_gpuseg_context_new_wrapped_cuda (
    gpointer cu_context, gpointer user_data, GDestroyNotify notify, GError **error)
{
  g_return_val_if_fail (cu_context != NULL, NULL);

  const GsNativeDevice native = { .backend = GS_BACKEND_CUDA, .context = cu_context };
  GstGpusegContext *self = context_new (gs_device_adopt (&native, error), error);
  if (self && notify)
    gs_device_notify_on_close (self->device, notify, user_data);
  return self;
}

GstGpusegContext *
gst_gpuseg_context_new_wrapped_opencl (gpointer cl_context, gpointer cl_device, GError **error)
{
  g_return_val_if_fail (cl_context != NULL && cl_device != NULL, NULL);

  const GsNativeDevice native = { GS_BACKEND_OPENCL, cl_context, cl_device };
  return context_new (gs_device_adopt (&native, error), error);
}

gpointer
gst_gpuseg_context_get_handle (GstGpusegContext *self)
{
  g_return_val_if_fail (GST_IS_GPUSEG_CONTEXT (self) && self->device, NULL);
  return gs_device_get_native (self->device)->context;
}

GstGpusegContext *
gst_gpuseg_context_new (const char *backend, int device_id, GError **error)
{
  GsBackend parsed;

  g_return_val_if_fail (backend != NULL, NULL);
  if (device_id < -1) {
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID, "a device id is -1 or more, not %d", device_id);
    return NULL;
  }
  if (!gs_backend_parse (backend, &parsed, error) || !gs_backend_apply_environment (&parsed, error))
    return NULL;
  return open_context (parsed, device_id, error);
}

const char *
gst_gpuseg_context_get_backend (GstGpusegContext *self)
{
  g_return_val_if_fail (GST_IS_GPUSEG_CONTEXT (self) && self->device, NULL);
  return gs_backend_name (gs_device_get_info (self->device)->backend);
}

const char *
gst_gpuseg_context_get_device_name (GstGpusegContext *self)
{
  g_return_val_if_fail (GST_IS_GPUSEG_CONTEXT (self) && self->device, NULL);
  return gs_device_get_info (self->device)->name;
}

gboolean
gst_gpuseg_context_is_given_up (GstGpusegContext *self)
{
  g_return_val_if_fail (GST_IS_GPUSEG_CONTEXT (self) && self->device, FALSE);
  return gs_device_is_abandoned (self->device);
}

GsDevice *
gst_gpuseg_context_get_device (GstGpusegContext *self)
{
  return self->device;
}

GsEvent *
gst_gpuseg_context_download (
    GstGpusegContext *self, const GsBuffer *to, const GsBuffer *from, gsize size, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->transfer_lock);

  if (!gs_queue_download (self->transfer, to->data, from, 0, size, error))
    return NULL;
  return gs_queue_signal (self->transfer, error);
}

GstContext *
gst_gpuseg_context_pack (GstGpusegContext *self, gboolean persistent)
{
  g_return_val_if_fail (GST_IS_GPUSEG_CONTEXT (self) && self->device, NULL);

  GstContext *carrier = gst_context_new (GST_GPUSEG_CONTEXT_TYPE, persistent);
  gst_structure_set (gst_context_writable_structure (carrier), "context", GST_TYPE_GPUSEG_CONTEXT,
      self, "backend", G_TYPE_STRING, gst_gpuseg_context_get_backend (self), "device",
      G_TYPE_STRING, gst_gpuseg_context_get_device_name (self), NULL);
  return carrier;
}

GstGpusegContext *
gst_gpuseg_context_unpack (GstContext *carrier)
{
  GstGpusegContext *self = NULL;

  g_return_val_if_fail (GST_IS_CONTEXT (carrier), NULL);
  if (gst_context_has_context_type (carrier, GST_GPUSEG_CONTEXT_TYPE))
    gst_structure_get (
        gst_context_get_structure (carrier), "context", GST_TYPE_GPUSEG_CONTEXT, &self, NULL);
  if (self && !self->device)
    gst_clear_object (&self);
  return self;
}

static gboolean
suits (GstGpusegContext *self, GsBackend backend, int id)
{
  const GsDeviceInfo *info = gs_device_get_info (self->device);
  return (backend == GS_BACKEND_AUTO || backend == info->backend) && (id < 0 || id == info->id);
}

static GstGpusegContext *
unpack_if_suited (GstContext *carrier, GsBackend backend, int id)
{
  g_autoptr (GstGpusegContext) self = carrier ? gst_gpuseg_context_unpack (carrier) : NULL;
  return self && suits (self, backend, id) ? g_steal_pointer (&self) : NULL;
}

static GstGpusegContext *
take_from_element (GstElement *element, GsBackend backend, int id)
{
  g_autoptr (GstContext) carrier = gst_element_get_context (element, GST_GPUSEG_CONTEXT_TYPE);
  return unpack_if_suited (carrier, backend, id);
}

static GstGpusegContext *
ask_neighbours (GstElement *element, const char *pad_name, GsBackend backend, int id)
{
  g_autoptr (GstPad) pad = gst_element_get_static_pad (element, pad_name);
  g_autoptr (GstQuery) query = gst_query_new_context (GST_GPUSEG_CONTEXT_TYPE);
  GstContext *carrier = NULL;

  /* A neighbour on another device passes the query on, instead of giving a useless answer. */
  gst_structure_set (gst_query_writable_structure (query), "backend", G_TYPE_INT, backend,
      "device-id", G_TYPE_INT, id, NULL);
  if (gst_pad_peer_query (pad, query))
    gst_query_parse_context (query, &carrier);
  return unpack_if_suited (carrier, backend, id);
}

gboolean
gst_gpuseg_context_answer (GstGpusegContext *self, GstQuery *query)
{
  const char *type;
  int backend = GS_BACKEND_AUTO, id = -1;

  if (!self || !gst_query_parse_context_type (query, &type))
    return FALSE;
  if (!g_str_equal (type, GST_GPUSEG_CONTEXT_TYPE))
    return gst_gpuseg_foreign_answer_context (self, type, query);
  gst_structure_get_int (gst_query_get_structure (query), "backend", &backend);
  gst_structure_get_int (gst_query_get_structure (query), "device-id", &id);
  if (!suits (self, backend, id))
    return FALSE;

  g_autoptr (GstContext) carrier = gst_gpuseg_context_pack (self, FALSE);
  gst_query_set_context (query, carrier);
  return TRUE;
}

static void
describe (GstGpusegContext *self, GstElement *element, gboolean was_automatic)
{
  const char *reason = gs_device_get_fallback_reason (self->device);
  g_autofree char *text = g_strdup_printf ("Using %s: %s%s%s%s",
      gst_gpuseg_context_get_backend (self), gst_gpuseg_context_get_device_name (self),
      reason ? " (" : "", reason ? reason : "", reason ? ")" : "");

  GST_INFO_OBJECT (element, "%s", text);
  if (was_automatic && !atomic_exchange (&self->described, TRUE)) {
    /* gst-launch-1.0 prints only the debug text of an info message. */
    g_autoptr (GError) info =
        g_error_new_literal (GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_SETTINGS, text);
    gst_element_post_message (element, gst_message_new_info (GST_OBJECT (element), info, text));
  }
}

static void
announce (GstGpusegContext *self, GstElement *element)
{
  gst_element_post_message (element,
      gst_message_new_have_context (GST_OBJECT (element), gst_gpuseg_context_pack (self, FALSE)));
}

static GstGpusegContext *
find_or_open (GstElement *element, GsBackend backend, int id, GError **error)
{
  GstGpusegContext *self;

  if ((self = take_from_element (element, backend, id)) ||
      (self = ask_neighbours (element, "src", backend, id)) ||
      (self = ask_neighbours (element, "sink", backend, id)))
    return self;

  gst_element_post_message (
      element, gst_message_new_need_context (GST_OBJECT (element), GST_GPUSEG_CONTEXT_TYPE));
  if ((self = take_from_element (element, backend, id)))
    return self;

  if ((backend == GS_BACKEND_AUTO || backend == GS_BACKEND_CUDA) &&
      (self = gst_gpuseg_foreign_adopt_context (element, id))) {
    announce (self, element);
  } else if ((self = open_context (backend, id, error))) {
    announce (self, element);
    gst_gpuseg_foreign_announce_context (self, element);
  }
  return self;
}

GstGpusegContext *
gst_gpuseg_context_find (GstElement *element, GsBackend backend, int id, GError **error)
{
  GstGpusegContext *self = find_or_open (element, backend, id, error);

  if (self)
    describe (self, element, backend == GS_BACKEND_AUTO);
  return self;
}
