#include "core/meta/placed-meta.h"

#include "image/matrix.h"

#include <gst/video/video.h>
#include <math.h>

/* A decoder's video meta may count the padding up to a whole block. */
#define MAX_PADDING 64

static GQuark
placed_quark (void)
{
  return g_quark_from_static_string ("gpuseg-placed-meta");
}

gboolean
gst_gpuseg_meta_is_placed (const GstMeta *meta)
{
  return g_type_get_qdata (meta->info->api, placed_quark ()) != NULL;
}

GstCustomMeta *
gst_gpuseg_placed_meta_nth (GstBuffer *buffer, const GstMetaInfo *info, guint index)
{
  gpointer state = NULL;
  GstMeta *meta;

  g_return_val_if_fail (GST_IS_BUFFER (buffer), NULL);
  while ((meta = gst_buffer_iterate_meta_filtered (buffer, &state, info->api)) && index > 0)
    index--;
  return (GstCustomMeta *) meta;
}

GstCustomMeta *
gst_gpuseg_placed_meta_find (GstBuffer *buffer, const GstMetaInfo *info, const char *name)
{
  GstCustomMeta *meta;

  for (guint i = 0; (meta = gst_gpuseg_placed_meta_nth (buffer, info, i)); i++) {
    const char *own = gst_structure_get_string (gst_custom_meta_get_structure (meta), "name");
    if (!name || g_strcmp0 (name, own) == 0)
      break;
  }
  return meta;
}

gpointer
gst_gpuseg_placed_meta_get_boxed (GstCustomMeta *meta, const char *field, GType type)
{
  g_return_val_if_fail (meta != NULL, NULL);

  const GValue *value = gst_structure_get_value (gst_custom_meta_get_structure (meta), field);
  return value && G_VALUE_HOLDS (value, type) ? g_value_get_boxed (value) : NULL;
}

void
gst_gpuseg_placed_meta_copy (GstBuffer *buffer, GstCustomMeta *meta, const GsMove *move)
{
  const GstStructure *fields = gst_custom_meta_get_structure (meta);
  GstCustomMeta *copy = gst_buffer_add_custom_meta (buffer, g_type_name (meta->meta.info->type));
  const GstGpusegFollowMove follow = g_type_get_qdata (meta->meta.info->api, placed_quark ());

  for (int i = 0; i < gst_structure_n_fields (fields); i++) {
    const char *name = gst_structure_nth_field_name (fields, i);
    gst_structure_set_value (
        gst_custom_meta_get_structure (copy), name, gst_structure_get_value (fields, name));
  }
  if (move)
    follow (copy, move);
}

/* ---- Other parties' elements ---- */

/* Some copy every meta, whatever they do to the picture. */
static gboolean
has_other_size (GstBuffer *from, GstBuffer *to)
{
  const GstVideoMeta *old = gst_buffer_get_video_meta (from), *new = gst_buffer_get_video_meta (to);

  return old && new &&
      (new->width > old->width || new->height > old->height ||
          old->width - new->width >= MAX_PADDING || old->height - new->height >= MAX_PADDING);
}

/* Makes @row take the @out pixels along @axis onto @in pixels, from edge to edge. */
static void
span (double row[3], int axis, int out, int in, gboolean reversed)
{
  const double step = (double) in / out;

  row[axis] = reversed ? -step : step;
  row[!axis] = 0;
  row[2] = reversed ? in - (step + 1) / 2 : (step - 1) / 2;
}

static double
shape_of (const GstVideoInfo *info)
{
  return (double) info->width * MAX (info->par_n, 1) / info->par_d / info->height;
}

/* A picture that changes its shape has been given borders, stretched or turned: nothing says which.
 */
static gboolean
read_scale (const GstVideoMetaTransform *scale, GsMove *move)
{
  const GstVideoInfo *in = scale->in_info, *out = scale->out_info;
  const double widening = shape_of (out) / shape_of (in);
  const double border =
      widening > 1 ? out->width * (1 - 1 / widening) : out->height * (1 - widening);

  *move = (GsMove){ GS_MATRIX_IDENTITY, { out->width, out->height },
    { 0, 0, in->width, in->height }, { 0, 0, out->width, out->height } };
  span (move->new_to_old, 0, out->width, in->width, FALSE);
  span (move->new_to_old + 3, 1, out->height, in->height, FALSE);
  return border <= 1;
}

#if GST_CHECK_VERSION(1, 28, 0)
/* Whether @m takes the whole of one rectangle onto the other, upright, turned or mirrored. */
static gboolean
fills (const double m[9], const int in[2], const int out[2])
{
  const int swaps = m[0] == 0;

  return m[6] == 0 && m[7] == 0 && m[!swaps] == 0 && m[3 + swaps] == 0 &&
      fabs (fabs (m[swaps]) * in[swaps] - out[0]) < 1 &&
      fabs (fabs (m[3 + !swaps]) * in[!swaps] - out[1]) < 1;
}

/* videoflip's matrix counts from the centre of the first pixel, and videoscale's from its corner.
 * So where the rectangles settle the move, the matrix gives only its directions. */
static gboolean
read_matrix (const GstVideoMetaTransformMatrix *told, GsMove *move)
{
  const GstVideoRectangle *from = &told->in_rectangle, *to = &told->out_rectangle;
  const int in[2] = { from->w, from->h }, out[2] = { to->w, to->h };
  double m[9], *new_to_old = move->new_to_old;

  *move = (GsMove){ GS_MATRIX_IDENTITY, { told->out_info->width, told->out_info->height },
    { from->x, from->y, from->w, from->h }, { to->x, to->y, to->w, to->h } };
  for (int i = 0; i < 9; i++)
    m[i] = told->matrix[i / 3][i % 3];
  if (MIN (in[0], in[1]) <= 0 || MIN (out[0], out[1]) <= 0)
    return FALSE;
  if (fills (m, in, out)) {
    for (int axis = 0; axis < 2; axis++) {
      const int along = m[0] == 0 ? !axis : axis;
      span (new_to_old + 3 * axis, along, out[along], in[axis], m[3 * along + axis] < 0);
    }
  } else if (!gs_matrix_invert (m, new_to_old)) {
    return FALSE;
  }
  gs_matrix_multiply (new_to_old, (double[]){ 1, 0, -to->x, 0, 1, -to->y, 0, 0, 1 }, new_to_old);
  gs_matrix_multiply ((double[]){ 1, 0, from->x, 0, 1, from->y, 0, 0, 1 }, new_to_old, new_to_old);
  return TRUE;
}
#endif

static gboolean
read_move (GQuark type, gconstpointer data, GsMove *move)
{
#if GST_CHECK_VERSION(1, 28, 0)
  if (GST_VIDEO_META_TRANSFORM_IS_MATRIX (type))
    return read_matrix (data, move);
#endif
  return GST_VIDEO_META_TRANSFORM_IS_SCALE (type) && read_scale (data, move);
}

static gboolean
transform (GstBuffer *to, GstCustomMeta *meta, GstBuffer *from, GQuark type, gpointer data,
    gpointer user_data)
{
  const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta (from);
  GsMove move;

  if (GST_META_TRANSFORM_IS_COPY (type)) {
    if (has_other_size (from, to))
      return FALSE;
    gst_gpuseg_placed_meta_copy (to, meta, NULL);
    return TRUE;
  }
  if (!read_move (type, data, &move))
    return FALSE;
  /* The element's input was the crop, and the meta is for the whole buffer. */
  if (crop) {
    gs_matrix_multiply (
        (double[]){ 1, 0, crop->x, 0, 1, crop->y, 0, 0, 1 }, move.new_to_old, move.new_to_old);
    move.source.x += crop->x;
    move.source.y += crop->y;
  }
  gst_gpuseg_placed_meta_copy (to, meta, &move);
  /* 1.20's videoscale would take success as leave to copy the meta once more, unmoved. */
  return GST_CHECK_VERSION (1, 22, 0);
}

const GstMetaInfo *
gst_gpuseg_placed_meta_register (const char *name, GstGpusegFollowMove follow)
{
  static const char *tags[] = { GST_META_TAG_VIDEO_STR, GST_META_TAG_VIDEO_SIZE_STR,
    GST_META_TAG_VIDEO_ORIENTATION_STR, NULL };
  const GstMetaInfo *info = gst_meta_register_custom (name, tags, transform, NULL, NULL);

  if (info)
    g_type_set_qdata (info->api, placed_quark (), follow);
  return info;
}
