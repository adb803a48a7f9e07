#include "core/mask-meta.h"

#include <gst/video/video.h>

static void
set_matrix (GstStructure *fields, const double matrix[9])
{
  GValue array = G_VALUE_INIT;

  gst_value_array_init (&array, 9);
  for (guint i = 0; i < 9; i++) {
    GValue number = G_VALUE_INIT;
    g_value_init (&number, G_TYPE_DOUBLE);
    g_value_set_double (&number, matrix[i]);
    gst_value_array_append_and_take_value (&array, &number);
  }
  gst_structure_take_value (fields, "matrix", &array);
}

/* Applications can add this meta and edit its fields, so no field is taken for granted. */
static const GValue *
get_field (GstCustomMeta *meta, const char *name, GType type)
{
  const GValue *value = gst_structure_get_value (gst_custom_meta_get_structure (meta), name);
  return value && G_VALUE_HOLDS (value, type) ? value : NULL;
}

static gpointer
get_boxed (GstCustomMeta *meta, const char *name, GType type)
{
  g_return_val_if_fail (meta != NULL, NULL);

  const GValue *value = get_field (meta, name, type);
  return value ? g_value_get_boxed (value) : NULL;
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

  const GValue *array = get_field (meta, "matrix", GST_TYPE_ARRAY);
  for (guint i = 0; i < 9; i++) {
    const GValue *number =
        array && i < gst_value_array_get_size (array) ? gst_value_array_get_value (array, i) : NULL;
    matrix[i] = number && G_VALUE_HOLDS_DOUBLE (number) ? g_value_get_double (number) : i % 4 == 0;
  }
}

static void
remap (GstCustomMeta *meta, const double new_to_old[9])
{
  double old[9], product[9] = { 0 };

  gst_gpuseg_mask_meta_get_matrix (meta, old);
  for (guint i = 0; i < 9; i++) {
    for (guint k = 0; k < 3; k++)
      product[i] += old[i / 3 * 3 + k] * new_to_old[k * 3 + i % 3];
  }
  set_matrix (gst_custom_meta_get_structure (meta), product);
}

static gboolean
transform (GstBuffer *to, GstCustomMeta *meta, GstBuffer *from, GQuark type, gpointer data,
    gpointer user_data)
{
  gboolean scales = GST_VIDEO_META_TRANSFORM_IS_SCALE (type);
  if (!scales && !GST_META_TRANSFORM_IS_COPY (type))
    return FALSE;

  const GstStructure *fields = gst_custom_meta_get_structure (meta);
  GstCustomMeta *copy = gst_buffer_add_custom_meta (to, GST_GPUSEG_MASK_META_NAME);
  for (int i = 0; i < gst_structure_n_fields (fields); i++) {
    const char *name = gst_structure_nth_field_name (fields, i);
    gst_structure_set_value (
        gst_custom_meta_get_structure (copy), name, gst_structure_get_value (fields, name));
  }

  if (scales) {
    const GstVideoMetaTransform *scale = data;
    double x = (double) scale->in_info->width / scale->out_info->width;
    double y = (double) scale->in_info->height / scale->out_info->height;
    remap (copy, (const double[]){ x, 0, (x - 1) / 2, 0, y, (y - 1) / 2, 0, 0, 1 });
  }
  return TRUE;
}

const GstMetaInfo *
gst_gpuseg_mask_meta_get_info (void)
{
  static const char *tags[] = { GST_META_TAG_VIDEO_STR, GST_META_TAG_VIDEO_SIZE_STR,
    GST_META_TAG_VIDEO_ORIENTATION_STR, NULL };
  static const GstMetaInfo *info;

  if (g_once_init_enter (&info))
    g_once_init_leave (
        &info, gst_meta_register_custom (GST_GPUSEG_MASK_META_NAME, tags, transform, NULL, NULL));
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
  GstStructure *fields = gst_custom_meta_get_structure (
      gst_buffer_add_custom_meta (buffer, GST_GPUSEG_MASK_META_NAME));

  gst_structure_set (fields, "name", G_TYPE_STRING, name, "labels", GST_TYPE_BUFFER, labels,
      "matte", GST_TYPE_BUFFER, matte, "class-names", G_TYPE_STRV, class_names, NULL);
  set_matrix (fields, matrix);
}

void
gst_gpuseg_mask_meta_remap (GstBuffer *buffer, const double new_to_old[9])
{
  gpointer state = NULL;
  for (GstCustomMeta *meta; (meta = next_mask (buffer, &state));)
    remap (meta, new_to_old);
}

void
gst_gpuseg_mask_meta_remove_all (GstBuffer *buffer)
{
  for (GstCustomMeta *meta; (meta = gst_gpuseg_mask_meta_find (buffer, NULL));) {
    if (!gst_buffer_remove_meta (buffer, (GstMeta *) meta))
      break;
  }
}
