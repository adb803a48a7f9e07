#include "core/meta/mask-meta.h"

#include "core/meta/placed-meta.h"
#include "image/matrix.h"

GstBuffer *
gst_gpuseg_mask_meta_get_labels (GstCustomMeta *meta)
{
  return gst_gpuseg_placed_meta_get_boxed (meta, "labels", GST_TYPE_BUFFER);
}

GstBuffer *
gst_gpuseg_mask_meta_get_matte (GstCustomMeta *meta)
{
  return gst_gpuseg_placed_meta_get_boxed (meta, "matte", GST_TYPE_BUFFER);
}

const char *const *
gst_gpuseg_mask_meta_get_class_names (GstCustomMeta *meta)
{
  return gst_gpuseg_placed_meta_get_boxed (meta, "class-names", G_TYPE_STRV);
}

/* What the field lacks is taken from the identity. */
void
gst_gpuseg_mask_meta_get_matrix (GstCustomMeta *meta, double *matrix)
{
  g_return_if_fail (meta != NULL && matrix != NULL);

  const GValue *array = gst_structure_get_value (gst_custom_meta_get_structure (meta), "matrix");
  const guint count = array && GST_VALUE_HOLDS_ARRAY (array) ? gst_value_array_get_size (array) : 0;

  for (guint i = 0; i < 9; i++) {
    const GValue *number = i < count ? gst_value_array_get_value (array, i) : NULL;
    matrix[i] = number && G_VALUE_HOLDS_DOUBLE (number) ? g_value_get_double (number) : i % 4 == 0;
  }
}

double *
gst_gpuseg_mask_meta_dup_matrix (GstCustomMeta *meta)
{
  double *matrix = g_new0 (double, 9);

  gst_gpuseg_mask_meta_get_matrix (meta, matrix);
  return matrix;
}

static void
set_matrix (GstCustomMeta *meta, const double matrix[9])
{
  GValue array = G_VALUE_INIT;

  gst_value_array_init (&array, 9);
  for (guint i = 0; i < 9; i++) {
    GValue number = G_VALUE_INIT;
    g_value_init (&number, G_TYPE_DOUBLE);
    g_value_set_double (&number, matrix[i]);
    gst_value_array_append_and_take_value (&array, &number);
  }
  gst_structure_take_value (gst_custom_meta_get_structure (meta), "matrix", &array);
}

static void
follow_move (GstCustomMeta *copy, const GsMove *move)
{
  double matrix[9];

  gst_gpuseg_mask_meta_get_matrix (copy, matrix);
  gs_matrix_multiply (matrix, move->new_to_old, matrix);
  set_matrix (copy, matrix);
}

const GstMetaInfo *
gst_gpuseg_mask_meta_get_info (void)
{
  static const GstMetaInfo *info;

  if (g_once_init_enter (&info))
    g_once_init_leave (
        &info, gst_gpuseg_placed_meta_register (GST_GPUSEG_MASK_META_NAME, follow_move));
  return info;
}

GstCustomMeta *
gst_gpuseg_mask_meta_find (GstBuffer *buffer, const char *name)
{
  return gst_gpuseg_placed_meta_find (buffer, gst_gpuseg_mask_meta_get_info (), name);
}

GstCustomMeta *
gst_gpuseg_mask_meta_nth (GstBuffer *buffer, guint index)
{
  return gst_gpuseg_placed_meta_nth (buffer, gst_gpuseg_mask_meta_get_info (), index);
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
  set_matrix (meta, matrix);
}
