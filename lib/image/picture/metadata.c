/* What a picture's EXIF and XMP data say of how it is shown. */
#include "image/picture/raster.h"

#include <libexif/exif-data.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC (ExifData, exif_data_unref)

static ExifData *
parse_exif (const GsRaster *raster)
{
  ExifData *exif = raster->exif ? exif_data_new () : NULL;

  if (!exif)
    return NULL;
  g_autoptr (GByteArray) data = g_byte_array_new ();
  g_byte_array_append (data, (const guint8 *) GS_EXIF_PREFIX, sizeof GS_EXIF_PREFIX);
  g_byte_array_append (
      data, g_bytes_get_data (raster->exif, NULL), g_bytes_get_size (raster->exif));
  exif_data_unset_option (exif, EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  exif_data_load_data (exif, data->data, data->len);
  return exif;
}

/* Returns -1 if there is no such number. */
static gint64
exif_number (ExifData *exif, ExifIfd directory, ExifTag tag)
{
  const ExifEntry *entry = exif ? exif_content_get_entry (exif->ifd[directory], tag) : NULL;

  if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2)
    return exif_get_short (entry->data, exif_data_get_byte_order (exif));
  if (entry && entry->format == EXIF_FORMAT_LONG && entry->size >= 4)
    return exif_get_long (entry->data, exif_data_get_byte_order (exif));
  return -1;
}

static int
xmp_orientation (GBytes *xmp)
{
  g_autofree char *text = g_strndup (g_bytes_get_data (xmp, NULL), g_bytes_get_size (xmp));
  const char *name = "tiff:Orientation", *found = text ? strstr (text, name) : NULL;

  if (!found)
    return -1;
  /* It is an attribute or an element. */
  found += strlen (name);
  return g_ascii_digit_value (found[strspn (found, "=\"'> \t\r\n")]);
}

int
gs_raster_orientation (const GsRaster *raster)
{
  g_autoptr (ExifData) exif = parse_exif (raster);
  gint64 orientation = raster->orientation ? raster->orientation
                                           : exif_number (exif, EXIF_IFD_0, EXIF_TAG_ORIENTATION);

  if (orientation < 0 && raster->xmp)
    orientation = xmp_orientation (raster->xmp);
  return orientation >= 1 && orientation <= 8 ? (int) orientation : 1;
}

/* DCF 2.0's "option file": an uncalibrated colour space, and the index R03. */
gboolean
gs_raster_is_adobe_rgb (const GsRaster *raster)
{
  g_autoptr (ExifData) exif = parse_exif (raster);

  if (exif_number (exif, EXIF_IFD_EXIF, EXIF_TAG_COLOR_SPACE) != 0xffff)
    return FALSE;
  const ExifEntry *index = exif_content_get_entry (
      exif->ifd[EXIF_IFD_INTEROPERABILITY], EXIF_TAG_INTEROPERABILITY_INDEX);
  return index && index->size >= 3 && memcmp (index->data, "R03", 3) == 0;
}
