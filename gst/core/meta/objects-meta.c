#include "core/meta/objects-meta.h"

#include "core/meta/placed-meta.h"

#define FIELD "objects"

struct GstGpusegObjects {
  GsResultsKey key;
  GstBuffer *found, *matte;
  GsViewport viewport;

  GMutex lock;
  GsResults *results;
};

GType gst_gpuseg_objects_get_type (void);
G_DEFINE_BOXED_TYPE (
    GstGpusegObjects, gst_gpuseg_objects, gst_gpuseg_objects_ref, gst_gpuseg_objects_unref)

GstGpusegObjects *
gst_gpuseg_objects_new (const GsResultsKey *key, GstBuffer *found, GstBuffer *matte)
{
  GstGpusegObjects *self = g_atomic_rc_box_new0 (GstGpusegObjects);

  self->key = *key;
  gs_legend_ref (key->legend);
  self->found = gst_buffer_ref (found);
  self->matte = matte ? gst_buffer_ref (matte) : NULL;
  self->viewport = gs_viewport_whole (key->frame);
  g_mutex_init (&self->lock);
  return self;
}

GstGpusegObjects *
gst_gpuseg_objects_ref (GstGpusegObjects *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear (gpointer data)
{
  GstGpusegObjects *self = data;

  g_clear_pointer (&self->results, gs_results_free);
  g_mutex_clear (&self->lock);
  gst_clear_buffer (&self->matte);
  gst_buffer_unref (self->found);
  gs_legend_unref (self->key.legend);
}

void
gst_gpuseg_objects_unref (GstGpusegObjects *self)
{
  g_atomic_rc_box_release_full (self, clear);
}

GsExtent
gst_gpuseg_objects_get_size (const GstGpusegObjects *self)
{
  return self->viewport.size;
}

static GsResults *
read_buffers (const GstGpusegObjects *self)
{
  GsResults *results = NULL;
  GstMapInfo found, matte;

  if (!gst_buffer_map (self->found, &found, GST_MAP_READ))
    return NULL;
  if (!self->matte) {
    results = gs_results_read_scene (&self->key, found.data, &self->viewport);
  } else if (gst_buffer_map (self->matte, &matte, GST_MAP_READ)) {
    results = gs_results_read_dense (&self->key, found.data, matte.data,
        gst_buffer_get_video_meta (self->matte)->stride[0], &self->viewport);
    gst_buffer_unmap (self->matte, &matte);
  }
  gst_buffer_unmap (self->found, &found);
  return results;
}

static const GsResults *
keep_first (GstGpusegObjects *self, GsResults *results)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (!self->results)
    self->results = results;
  else if (results)
    gs_results_free (results);
  return self->results;
}

/* No lock is held while it waits: a map that fails posts a message, whose handler may read too. */
const GsResults *
gst_gpuseg_objects_read (GstGpusegObjects *self, GError **error)
{
  const GsResults *results = keep_first (self, NULL);

  if (!results && !(results = keep_first (self, read_buffers (self))))
    g_set_error (error, GS_ERROR, GS_ERROR_DEVICE, "the device did not deliver a frame's objects");
  return results;
}

GstBuffer *
gst_gpuseg_silhouette_to_buffer (const GsSilhouette *silhouette, GsRect window, guint8 value)
{
  const gsize size = (gsize) window.width * window.height;
  guint8 *pixels = g_malloc0 (size);

  gs_silhouette_paint (silhouette, pixels, window, value);
  GstBuffer *buffer = gst_buffer_new_wrapped (pixels, size);
  gst_buffer_add_video_meta_full (buffer, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_GRAY8,
      window.width, window.height, 1, (gsize[GST_VIDEO_MAX_PLANES]){ 0 },
      (int[GST_VIDEO_MAX_PLANES]){ window.width });
  return buffer;
}

/* ---- The meta ---- */

GstGpusegObjects *
gst_gpuseg_objects_meta_peek (GstCustomMeta *meta, GError **error)
{
  GstGpusegObjects *objects =
      gst_gpuseg_placed_meta_get_boxed (meta, FIELD, gst_gpuseg_objects_get_type ());

  if (!objects)
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID, "a meta holds none of gpusegment's objects");
  return objects;
}

static void
set_objects (GstCustomMeta *meta, GstGpusegObjects *objects)
{
  gst_structure_set (gst_custom_meta_get_structure (meta), "name", G_TYPE_STRING,
      objects->key.legend->name, FIELD, gst_gpuseg_objects_get_type (), objects, NULL);
}

static void
follow_move (GstCustomMeta *copy, const GsMove *move)
{
  const GstGpusegObjects *old = gst_gpuseg_objects_meta_peek (copy, NULL);

  if (!old)
    return;
  g_autoptr (GstGpusegObjects) moved = gst_gpuseg_objects_new (&old->key, old->found, old->matte);
  moved->viewport = gs_viewport_move (&old->viewport, move);
  set_objects (copy, moved);
}

const GstMetaInfo *
gst_gpuseg_objects_meta_get_info (void)
{
  static const GstMetaInfo *info;

  if (g_once_init_enter (&info))
    g_once_init_leave (
        &info, gst_gpuseg_placed_meta_register (GST_GPUSEG_OBJECTS_META_NAME, follow_move));
  return info;
}

void
gst_gpuseg_objects_meta_add (GstBuffer *buffer, GstGpusegObjects *objects)
{
  set_objects (gst_buffer_add_custom_meta (buffer, GST_GPUSEG_OBJECTS_META_NAME), objects);
}

GstCustomMeta *
gst_gpuseg_objects_meta_find (GstBuffer *buffer, const char *name)
{
  return gst_gpuseg_placed_meta_find (buffer, gst_gpuseg_objects_meta_get_info (), name);
}

GstCustomMeta *
gst_gpuseg_objects_meta_nth (GstBuffer *buffer, guint index)
{
  return gst_gpuseg_placed_meta_nth (buffer, gst_gpuseg_objects_meta_get_info (), index);
}

const char *
gst_gpuseg_objects_meta_get_output (GstCustomMeta *meta)
{
  g_return_val_if_fail (meta != NULL, NULL);
  return gst_structure_get_string (gst_custom_meta_get_structure (meta), "name");
}

static const GsResults *
read_meta (GstCustomMeta *meta, GError **error)
{
  g_return_val_if_fail (meta != NULL, NULL);

  GstGpusegObjects *objects = gst_gpuseg_objects_meta_peek (meta, error);
  return objects ? gst_gpuseg_objects_read (objects, error) : NULL;
}

gboolean
gst_gpuseg_objects_meta_read (GstCustomMeta *meta, GError **error)
{
  return read_meta (meta, error) != NULL;
}

guint
gst_gpuseg_objects_meta_get_count (GstCustomMeta *meta)
{
  const GsResults *results = read_meta (meta, NULL);
  return results ? results->count : 0;
}

static const GsResult *
object_at (GstCustomMeta *meta, guint index)
{
  static const GsResult nothing;
  const GsResults *results = read_meta (meta, NULL);

  g_return_val_if_fail (results && index < results->count, &nothing);
  return &results->objects[index];
}

guint
gst_gpuseg_objects_meta_get_id (GstCustomMeta *meta, guint index)
{
  return object_at (meta, index)->id;
}

guint
gst_gpuseg_objects_meta_get_class (GstCustomMeta *meta, guint index)
{
  return object_at (meta, index)->class_id;
}

const char *
gst_gpuseg_objects_meta_get_name (GstCustomMeta *meta, guint index)
{
  return object_at (meta, index)->name;
}

double
gst_gpuseg_objects_meta_get_score (GstCustomMeta *meta, guint index)
{
  return object_at (meta, index)->score;
}

void
gst_gpuseg_objects_meta_get_box (
    GstCustomMeta *meta, guint index, double *x, double *y, double *width, double *height)
{
  g_return_if_fail (x && y && width && height);

  const GsBox box = object_at (meta, index)->box;
  *x = box.left;
  *y = box.top;
  *width = (double) box.right - box.left;
  *height = (double) box.bottom - box.top;
}

guint
gst_gpuseg_objects_meta_get_area (GstCustomMeta *meta, guint index)
{
  return object_at (meta, index)->mask.area;
}

GstBuffer *
gst_gpuseg_objects_meta_get_mask (GstCustomMeta *meta, guint index)
{
  const GsSilhouette *mask = &object_at (meta, index)->mask;

  if (!mask->area)
    return NULL;
  const GsExtent size = gst_gpuseg_objects_get_size (gst_gpuseg_objects_meta_peek (meta, NULL));
  return gst_gpuseg_silhouette_to_buffer (mask, (GsRect){ 0, 0, size.width, size.height }, 255);
}
