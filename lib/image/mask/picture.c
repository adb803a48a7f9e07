#include "image/mask/picture.h"

#include "image/frame.h"

#include <string.h>

static const char *
type_of (const char *data, gsize size)
{
  if (size >= 8 && memcmp (data, "\x89PNG\r\n\x1a\n", 8) == 0)
    return "png";
  return size >= 3 && memcmp (data, "\xff\xd8\xff", 3) == 0 ? "jpeg" : NULL;
}

/* A size of zero stops the loader before it allocates. */
static void
refuse_if_huge (GdkPixbufLoader *loader, int width, int height, gboolean *is_huge)
{
  *is_huge = width > GS_MAX_FRAME_SIZE || height > GS_MAX_FRAME_SIZE;
  if (*is_huge)
    gdk_pixbuf_loader_set_size (loader, 0, 0);
}

static GdkPixbuf *
decode (const char *data, gsize size, GError **error)
{
  const char *type = type_of (data, size);
  gboolean is_huge = FALSE;
  g_autoptr (GError) failure = NULL;

  if (!type) {
    g_set_error_literal (error, GS_ERROR, GS_ERROR_INVALID, "it is neither a PNG nor a JPEG file");
    return NULL;
  }
  g_autoptr (GdkPixbufLoader) loader = gdk_pixbuf_loader_new_with_type (type, error);
  if (!loader)
    return NULL;
  g_signal_connect (loader, "size-prepared", G_CALLBACK (refuse_if_huge), &is_huge);
  if (gdk_pixbuf_loader_write (loader, (const guchar *) data, size, &failure))
    gdk_pixbuf_loader_close (loader, &failure);

  GdkPixbuf *picture = failure || is_huge ? NULL : gdk_pixbuf_loader_get_pixbuf (loader);
  if (picture)
    return gdk_pixbuf_apply_embedded_orientation (picture);
  if (is_huge)
    g_set_error (error, GS_ERROR, GS_ERROR_UNSUPPORTED, "it is over the limit of %dx%d",
        GS_MAX_FRAME_SIZE, GS_MAX_FRAME_SIZE);
  else
    g_set_error_literal (
        error, GS_ERROR, GS_ERROR_INVALID, failure ? failure->message : "it is damaged");
  return NULL;
}

GdkPixbuf *
gs_picture_load (const char *path, GError **error)
{
  g_autofree char *data = NULL;
  gsize size;
  GdkPixbuf *picture = NULL;

  /* Reading a pipe or a device might never end. */
  if (!g_file_test (path, G_FILE_TEST_IS_REGULAR))
    g_set_error_literal (error, GS_ERROR, GS_ERROR_NOT_FOUND, "there is no such file");
  else if (g_file_get_contents (path, &data, &size, error))
    picture = decode (data, size, error);
  if (!picture)
    g_prefix_error (error, "%s: ", path);
  return picture;
}
