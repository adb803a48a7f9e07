#include "core/meta/mask-meta.h"

#include "core/meta/placed-meta.h"

/* Applications can add this meta and edit its fields, so no field is taken for granted. */
static gpointer
get_boxed (GstCustomMeta *meta, const char *name, GType type)
{
  g_return_val_if_fail (meta != NULL, NULL);

  const GValue *value = gst_structure_get_value (gst_custom_meta_get_structure (meta), name);
  return value && G_VALUE_HOLDS (value, type) ? g_value_get_boxed (value) : NULL;
}

GstBuffer *
gst_gpuseg_mask_meta_get_labels (GstCustomMeta *meta)
{
  return get_boxed (meta, "labels", GST_TYPE_BUFFER);
}

GstBuffer *
gst_gpuseg_mask_meta_get_matte (GstCustomMeta *meta)
{
  return get_boxed (meta, "matte", GST_TYPE_BUFFER);
}

const char *const *
gst_gpuseg_mask_meta_get_class_names (GstCustomMeta *meta)
{
  return get_boxed (meta, "class-names", G_TYPE_STRV);
}

void
gst_gpuseg_mask_meta_get_matrix (GstCustomMeta *meta, double *matrix)
{
  g_return_if_fail (meta != NULL && matrix != NULL);
  gst_gpuseg_placed_meta_get_matrix (meta, matrix);
}

const GstMetaInfo *
gst_gpuseg_mask_meta_get_info (void)
{
  static const GstMetaInfo *info;

  if (g_once_init_enter (&info))
    g_once_init_leave (&info, gst_gpuseg_placed_meta_register (GST_GPUSEG_MASK_META_NAME));
  return info;
}

static GstCustomMeta *
next_mask (GstBuffer *buffer, gpointer *state)
{
  return (GstCustomMeta *) gst_buffer_iterate_meta_filtered (
      buffer, state, gst_gpuseg_mask_meta_get_info ()->api);
}

GstCustomMeta *
gst_gpuseg_mask_meta_find (GstBuffer *buffer, const char *name)
{
  gpointer state = NULL;
  GstCustomMeta *meta;

  g_return_val_if_fail (GST_IS_BUFFER (buffer), NULL);
  while ((meta = next_mask (buffer, &state))) {
    if (!name || g_strcmp0 (name, gst_gpuseg_mask_meta_get_name (meta)) == 0)
      break;
  }
  return meta;
}

GstCustomMeta *
gst_gpuseg_mask_meta_nth (GstBuffer *buffer, guint index)
{
  gpointer state = NULL;
  GstCustomMeta *meta;

  g_return_val_if_fail (GST_IS_BUFFER (buffer), NULL);
  while ((meta = next_mask (buffer, &state)) && index > 0)
    index--;
  return meta;
}

const char *
gst_gpuseg_mask_meta_get_name (GstCustomMeta *meta)
{
  g_return_val_if_fail (meta != NULL, NULL);
  return gst_structure_get_string (gst_custom_meta_get_structure (meta), "name");
}

void
gst_gpuseg_mask_meta_add (GstBuffer *buffer, const char *name, GstBuffer *labels, GstBuffer *matte,
    const char *const *class_names, const double matrix[9])
{
  GstCustomMeta *meta = gst_buffer_add_custom_meta (buffer, GST_GPUSEG_MASK_META_NAME);

  gst_structure_set (gst_custom_meta_get_structure (meta), "name", G_TYPE_STRING, name, "labels",
      GST_TYPE_BUFFER, labels, "matte", GST_TYPE_BUFFER, matte, "class-names", G_TYPE_STRV,
      class_names, NULL);
  gst_gpuseg_placed_meta_set_matrix (meta, matrix);
}
