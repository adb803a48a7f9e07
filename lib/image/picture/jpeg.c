/* JPEG files, through libjpeg. */
#include "image/picture/raster.h"

#include <jpeglib.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <jerror.h>

#define XMP_PREFIX "http://ns.adobe.com/xap/1.0/"

/* Encoders write about ten. Each costs a pass over the picture, however few bytes it has. */
#define MAX_SCANS 200

typedef struct {
  struct jpeg_decompress_struct jpeg;
  struct jpeg_error_mgr errors;
  struct jpeg_progress_mgr progress;
  jmp_buf escape;
  gboolean needs_end; /* only the end marker shows that the picture is whole */
  GError **error;
} Reader;

static G_NORETURN void
give_up (j_common_ptr jpeg)
{
  Reader *reader = jpeg->client_data;
  char text[JMSG_LENGTH_MAX];

  jpeg->err->format_message (jpeg, text);
  g_set_error (reader->error, GS_ERROR, GS_ERROR_INVALID, "it is cut short or damaged (%s)", text);
  longjmp (reader->escape, 1);
}

/* libjpeg only warns where it goes on to make pixels up. */
static void
judge_message (j_common_ptr jpeg, int level)
{
  const Reader *reader = jpeg->client_data;
  const int code = jpeg->err->msg_code;

  if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC ||
      (code == JWRN_JPEG_EOF && reader->needs_end))
    give_up (jpeg);
}

static void
limit_scans (j_common_ptr jpeg)
{
  Reader *reader = jpeg->client_data;

  if (reader->jpeg.input_scan_number <= MAX_SCANS)
    return;
  g_set_error (
      reader->error, GS_ERROR, GS_ERROR_UNSUPPORTED, "it is over the limit of %d scans", MAX_SCANS);
  longjmp (reader->escape, 1);
}

/* The rest of the first APP1 segment that starts with the @size bytes of @prefix. */
static GBytes *
find_segment (j_decompress_ptr jpeg, const char *prefix, gsize size)
{
  for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next) {
    if (marker->marker == JPEG_APP0 + 1 && marker->data_length > size &&
        memcmp (marker->data, prefix, size) == 0)
      return g_bytes_new (marker->data + size, marker->data_length - size);
  }
  return NULL;
}

static void
read_header (j_decompress_ptr jpeg, GsRaster *raster)
{
  JOCTET *profile;
  unsigned int size;

  jpeg_save_markers (jpeg, JPEG_APP0 + 1, G_MAXUINT16);
  jpeg_save_markers (jpeg, JPEG_APP0 + 2, G_MAXUINT16);
  jpeg_read_header (jpeg, TRUE);
  raster->width = jpeg->image_width;
  raster->height = jpeg->image_height;
  raster->n_colours = jpeg->num_components;
  raster->exif = find_segment (jpeg, GS_EXIF_PREFIX, sizeof GS_EXIF_PREFIX);
  raster->xmp = find_segment (jpeg, XMP_PREFIX, sizeof XMP_PREFIX);
  if (jpeg_read_icc_profile (jpeg, &profile, &size))
    raster->profile = g_bytes_new_with_free_func (profile, size, free, profile);
}

static gboolean
read_picture (Reader *reader, GsRaster *raster, FILE *file)
{
  j_decompress_ptr jpeg = &reader->jpeg;

  if (setjmp (reader->escape))
    return FALSE;
  jpeg_create_decompress (jpeg);
  jpeg->progress = &reader->progress;
  jpeg_stdio_src (jpeg, file);
  read_header (jpeg, raster);
  if (jpeg->out_color_space == JCS_UNKNOWN)
    return gs_fail (reader->error, GS_ERROR_UNSUPPORTED, "it is not grey, RGB or CMYK");
  if (!gs_raster_allocate (raster, reader->error))
    return FALSE;

  /* Some cameras leave the end marker out. */
  reader->needs_end = jpeg_has_multiple_scans (jpeg) || jpeg->arith_code;
  jpeg_start_decompress (jpeg);
  while (jpeg->output_scanline < jpeg->output_height) {
    JSAMPROW row = raster->pixels + jpeg->output_scanline * gs_raster_row_bytes (raster);
    jpeg_read_scanlines (jpeg, &row, 1);
  }
  return TRUE;
}

gboolean
gs_raster_read_jpeg (GsRaster *raster, FILE *file, GError **error)
{
  Reader reader = { .progress.progress_monitor = limit_scans, .needs_end = TRUE, .error = error };

  reader.jpeg.client_data = &reader;
  reader.jpeg.err = jpeg_std_error (&reader.errors);
  reader.errors.error_exit = give_up;
  reader.errors.emit_message = judge_message;
  const gboolean ok = read_picture (&reader, raster, file);
  jpeg_destroy_decompress (&reader.jpeg);
  return ok;
}
