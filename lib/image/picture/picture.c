#include "image/picture/picture.h"

#include "image/format.h"
#include "image/picture/raster.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

/* The largest picture's RGBA pixels, uncompressed. */
#define MAX_FILE_GIB 1

gboolean
gs_raster_allocate (GsRaster *raster, GError **error)
{
  if (raster->width > GS_MAX_FRAME_SIZE || raster->height > GS_MAX_FRAME_SIZE)
    return gs_fail (error, GS_ERROR_UNSUPPORTED, "it is over the limit of %dx%d", GS_MAX_FRAME_SIZE,
        GS_MAX_FRAME_SIZE);
  raster->pixels = g_try_malloc0_n (raster->height, gs_raster_row_bytes (raster));
  return raster->pixels || gs_fail (error, GS_ERROR_NO_MEMORY, "there is no memory for its pixels");
}

static void
clear_raster (GsRaster *raster)
{
  g_free (raster->pixels);
  g_bytes_unref (raster->profile);
  g_bytes_unref (raster->exif);
  g_bytes_unref (raster->xmp);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (GsRaster, clear_raster)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FILE, fclose)

typedef gboolean (*Decoder) (GsRaster *raster, FILE *file, GError **error);

static Decoder
find_decoder (const char head[12])
{
  if (memcmp (head, "\x89PNG\r\n\x1a\n", 8) == 0)
    return gs_raster_read_png;
  if (memcmp (head, "\xff\xd8\xff", 3) == 0)
    return gs_raster_read_jpeg;
  if (memcmp (head, "RIFF", 4) == 0 && memcmp (head + 8, "WEBP", 4) == 0)
    return gs_raster_read_webp;
  /* In either byte order, and as BigTIFF. */
  if (memcmp (head, "II*", 4) == 0 || memcmp (head, "MM\0*", 4) == 0 ||
      memcmp (head, "II+", 4) == 0 || memcmp (head, "MM\0+", 4) == 0)
    return gs_raster_read_tiff;
  return NULL;
}

static FILE *
open_file (const char *path, struct stat *status, Decoder *decoder, GError **error)
{
  char head[12] = { 0 };

  /* Reading a pipe or a device might never end. */
  const gboolean exists = stat (path, status) == 0;
  if (!exists || !S_ISREG (status->st_mode)) {
    g_set_error_literal (error, GS_ERROR, GS_ERROR_NOT_FOUND,
        exists ? "it is a folder, a pipe or a device, not a file" : "there is no such file");
    return NULL;
  }
  g_autoptr (FILE) file = fopen (path, "rbe");
  if (!file || pread (fileno (file), head, sizeof head, 0) < 0) {
    g_set_error_literal (error, GS_ERROR, GS_ERROR_INVALID, g_strerror (errno));
    return NULL;
  }
  *decoder = find_decoder (head);
  return g_steal_pointer (&file);
}

gboolean
gs_picture_is_other_file (const char *path)
{
  struct stat status;
  Decoder decoder;
  g_autoptr (FILE) file = open_file (path, &status, &decoder, NULL);

  return file && !decoder;
}

static gboolean
decode (GsRaster *raster, const char *path, GError **error)
{
  struct stat status;
  Decoder decoder;
  g_autoptr (FILE) file = open_file (path, &status, &decoder, error);

  if (!file)
    return FALSE;
  if (!decoder)
    return gs_fail (error, GS_ERROR_INVALID, "it is neither a PNG nor a JPEG, WebP or TIFF file");
  if (status.st_size > (gint64) MAX_FILE_GIB << 30)
    return gs_fail (
        error, GS_ERROR_UNSUPPORTED, "it is over a picture's limit of %d GiB", MAX_FILE_GIB);
  return decoder (raster, file, error);
}

/* Editors keep what they cut away under the transparency. */
static void
blacken_transparent (GdkPixbuf *picture)
{
  const gsize size = gdk_pixbuf_get_byte_length (picture);
  guint8 *pixels = gdk_pixbuf_get_pixels (picture);

  for (gsize i = 0; i < size; i += 4) {
    if (pixels[i + 3] == 0)
      memset (pixels + i, 0, 3);
  }
}

static GdkPixbuf *
load (const char *path, GError **error)
{
  g_auto (GsRaster) raster = { 0 };
  g_autoptr (GdkPixbuf) stored =
      decode (&raster, path, error) ? gs_raster_to_srgb (&raster, error) : NULL;

  if (!stored)
    return NULL;
  g_clear_pointer (&raster.pixels, g_free);
  if (raster.has_alpha)
    blacken_transparent (stored);

  const char orientation[] = { '0' + gs_raster_orientation (&raster), 0 };
  gdk_pixbuf_set_option (stored, "orientation", orientation);
  GdkPixbuf *upright = gdk_pixbuf_apply_embedded_orientation (stored);
  if (!upright)
    g_set_error_literal (error, GS_ERROR, GS_ERROR_NO_MEMORY, "there is no memory to turn it");
  if (upright && raster.is_animated)
    gdk_pixbuf_set_option (upright, GS_PICTURE_ANIMATED, "yes");
  if (upright && raster.was_deep)
    gdk_pixbuf_set_option (upright, GS_PICTURE_DEEP, "yes");
  return upright;
}

GdkPixbuf *
gs_picture_load (const char *path, GError **error)
{
  GdkPixbuf *picture = load (path, error);

  if (!picture)
    g_prefix_error (error, "%s: ", path);
  return picture;
}
