#include "segment/background.h"

#include "image/pass.h"

#include <math.h>

#define VIDEO_OPTION "gpuseg::video"

GdkPixbuf *
gs_background_load (const char *path, GsVideoLoadFunc load_video, GError **error)
{
  const gboolean is_video = gs_picture_is_other_file (path);
  GdkPixbuf *picture = (is_video ? load_video : gs_picture_load) (path, error);

  if (picture && is_video)
    gdk_pixbuf_set_option (picture, VIDEO_OPTION, path);
  else if (is_video)
    g_prefix_error (error,
        "%s: it is neither a PNG nor a JPEG, WebP or TIFF file, and does not play as a video: ",
        path);
  if (!picture)
    g_prefix_error (error, "background-file ");
  return picture;
}

const char *
gs_background_get_video (GdkPixbuf *background)
{
  return gdk_pixbuf_get_option (background, VIDEO_OPTION);
}

GsRect
gs_background_crop (GsExtent size, double aspect)
{
  int width = CLAMP (lround (size.height * aspect), 1, size.width);
  int height = CLAMP (lround (size.width / aspect), 1, size.height);
  return (GsRect){ (size.width - width) / 2, (size.height - height) / 2, width, height };
}

static void
replace_picture (GdkPixbuf **slot, GdkPixbuf *taken)
{
  g_object_unref (*slot);
  *slot = taken;
}

/* Returns NULL if there is no memory for it. */
static GdkPixbuf *
lay_picture (GdkPixbuf *upright, GsOrientation orientation)
{
  GdkPixbuf *picture = g_object_ref (upright);

  /* Transposing is a mirror and a quarter turn. */
  if (orientation.mirrored_x != orientation.transposed)
    replace_picture (&picture, gdk_pixbuf_flip (picture, TRUE));
  if (picture && orientation.mirrored_y)
    replace_picture (&picture, gdk_pixbuf_flip (picture, FALSE));
  if (picture && orientation.transposed)
    replace_picture (
        &picture, gdk_pixbuf_rotate_simple (picture, GDK_PIXBUF_ROTATE_COUNTERCLOCKWISE));
  return picture;
}

GsBuffer *
gs_background_cover (GdkPixbuf *upright, GsDevice *device, const GsStreamDesc *stream,
    GsFrame *frame, GError **error)
{
  g_autoptr (GdkPixbuf) picture = lay_picture (upright, stream->orientation);
  if (!picture) {
    g_set_error_literal (error, GS_ERROR, GS_ERROR_NO_MEMORY, "no memory to turn the background");
    return NULL;
  }

  const GsFrameDesc *desc = &stream->out;
  const GsPassConfig config = {
    .in = { gs_format_find (gdk_pixbuf_get_has_alpha (picture) ? "RGBA" : "RGB"),
        gdk_pixbuf_get_width (picture), gdk_pixbuf_get_height (picture), { .full_range = TRUE } },
    .out = *desc,
    .map = GS_MAP_RESIZE,
    .method = GS_METHOD_BILINEAR2,
  };
  const gsize size = gdk_pixbuf_get_byte_length (picture);
  GsGeometry geometry = gs_geometry_default (&config);
  geometry.source = gs_background_crop ((GsExtent){ config.in.width, config.in.height },
      desc->width * stream->pixel_aspect / desc->height);

  /* The queue is declared last, so that it is drained before the rest is freed. */
  g_autoptr (GsBuffer) result = gs_frame_allocate (device, desc, frame, error);
  g_autoptr (GsBuffer) source =
      result ? gs_buffer_new (device, size + GS_FRAME_PADDING, error) : NULL;
  g_autoptr (GsPass) pass = source ? gs_pass_new (device, &config, error) : NULL;
  g_autoptr (GsQueue) queue = pass ? gs_queue_new (device, error) : NULL;
  const GsFrame in = { { { source, 0, gdk_pixbuf_get_rowstride (picture) } } };

  if (!queue ||
      !gs_queue_upload (queue, source, 0, gdk_pixbuf_read_pixels (picture), size, error) ||
      !gs_pass_enqueue (pass, queue, &in, frame, &geometry, 0, error) ||
      !gs_queue_finish (queue, error))
    return NULL;
  return g_steal_pointer (&result);
}
