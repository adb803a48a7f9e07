/* PNG files, through libpng. */
#include "image/picture/raster.h"

#include <png.h>
#include <string.h>

typedef struct {
  FILE *file;
  gboolean has_pixels;
  GError **error;
} Reader;

static G_NORETURN void
give_up (png_structp png, const char *text)
{
  const Reader *reader = png_get_error_ptr (png);

  if (!reader->has_pixels && feof (reader->file))
    g_set_error_literal (reader->error, GS_ERROR, GS_ERROR_INVALID, "it is cut short");
  else if (!reader->has_pixels)
    g_set_error (reader->error, GS_ERROR, GS_ERROR_INVALID, "it is damaged (%s)", text);
  png_longjmp (png, 1);
}

static void
ignore_warning (png_structp png, const char *text)
{
}

/* Only the latest libpng knows these, so it is told to hand them over as they are. */
static const png_byte new_chunks[] = "cICP\0acTL";

static void
read_new_chunks (png_structp png, png_infop info, GsRaster *raster)
{
  png_unknown_chunkp chunks;
  const int count = png_get_unknown_chunks (png, info, &chunks);

  for (int i = 0; i < count; i++) {
    const png_unknown_chunk *chunk = &chunks[i];
    if (g_str_equal (chunk->name, "cICP") && chunk->size == sizeof raster->code_points)
      memcpy (&raster->code_points, chunk->data, chunk->size);
    if (g_str_equal (chunk->name, "acTL") && chunk->size >= 4)
      raster->is_animated = png_get_uint_32 (chunk->data) > 1;
  }
}

static void
read_colours (png_structp png, png_infop info, GsRaster *raster)
{
  cmsCIExyYTRIPLE *rgb = &raster->primaries;
  png_charp name;
  png_bytep profile;
  png_uint_32 size;
  int compression;
  double gamma;

  if (png_get_iCCP (png, info, &name, &compression, &profile, &size))
    raster->profile = g_bytes_new (profile, size);
  if (png_get_valid (png, info, PNG_INFO_sRGB))
    return;
  if (png_get_gAMA (png, info, &gamma) && gamma > 0)
    raster->gamma = 1 / gamma;
  if (png_get_cHRM (png, info, &raster->white.x, &raster->white.y, &rgb->Red.x, &rgb->Red.y,
          &rgb->Green.x, &rgb->Green.y, &rgb->Blue.x, &rgb->Blue.y))
    raster->white.Y = rgb->Red.Y = rgb->Green.Y = rgb->Blue.Y = 1;
}

/* ImageMagick and Exiv2 write three lines of heading, and then the bytes in hexadecimal. */
static GBytes *
parse_raw_profile (const char *text)
{
  g_auto (GStrv) lines = g_strsplit (text, "\n", 4);
  GByteArray *bytes = g_byte_array_new ();

  for (const char *at = g_strv_length (lines) == 4 ? lines[3] : ""; *at; at++) {
    if (g_ascii_isxdigit (at[0]) && g_ascii_isxdigit (at[1])) {
      const guint8 byte = g_ascii_xdigit_value (at[0]) << 4 | g_ascii_xdigit_value (at[1]);
      g_byte_array_append (bytes, &byte, 1);
      at++;
    }
  }
  if (bytes->len >= sizeof GS_EXIF_PREFIX &&
      memcmp (bytes->data, GS_EXIF_PREFIX, sizeof GS_EXIF_PREFIX) == 0)
    g_byte_array_remove_range (bytes, 0, sizeof GS_EXIF_PREFIX);
  return g_byte_array_free_to_bytes (bytes);
}

static void
read_metadata (png_structp png, png_infop info, GsRaster *raster)
{
  png_textp texts;
  png_bytep exif;
  png_uint_32 size;
  const int count = png_get_text (png, info, &texts, NULL);

  if (png_get_eXIf_1 (png, info, &size, &exif))
    raster->exif = g_bytes_new (exif, size);
  for (int i = 0; i < count; i++) {
    if (!raster->exif && g_str_equal (texts[i].key, "Raw profile type exif"))
      raster->exif = parse_raw_profile (texts[i].text);
    if (!raster->xmp && g_str_equal (texts[i].key, "XML:com.adobe.xmp"))
      raster->xmp = g_bytes_new (texts[i].text, strlen (texts[i].text));
  }
}

static gboolean
read_pixels (png_structp png, png_infop info, GsRaster *raster, GError **error)
{
  const int passes = png_set_interlace_handling (png);

  raster->was_deep = png_get_bit_depth (png, info) == 16;
  png_set_expand (png);
  if (raster->code_points.primaries) {
    png_set_expand_16 (png);
    png_set_gray_to_rgb (png);
  }
  png_read_update_info (png, info);
  raster->width = png_get_image_width (png, info);
  raster->height = png_get_image_height (png, info);
  raster->n_colours = png_get_color_type (png, info) & PNG_COLOR_MASK_COLOR ? 3 : 1;
  raster->has_alpha = png_get_channels (png, info) > raster->n_colours;
  raster->is_deep = png_get_bit_depth (png, info) == 16;
  if (!gs_raster_allocate (raster, error))
    return FALSE;

  const gsize stride = gs_raster_row_bytes (raster);
  for (int i = 0; i < passes * raster->height; i++)
    png_read_row (png, raster->pixels + i % raster->height * stride, NULL);
  guint16 *samples = (guint16 *) raster->pixels;
  for (gsize i = 0; raster->is_deep && i < raster->height * stride / 2; i++)
    samples[i] = GUINT16_FROM_BE (samples[i]);
  return TRUE;
}

static void
read_picture (png_structp png, png_infop info, Reader *reader, GsRaster *raster)
{
  if (setjmp (png_jmpbuf (png)))
    return;
  png_init_io (png, reader->file);
  png_set_keep_unknown_chunks (png, PNG_HANDLE_CHUNK_ALWAYS, new_chunks, 2);
  png_read_info (png, info);
  read_new_chunks (png, info, raster);
  read_colours (png, info, raster);
  reader->has_pixels = read_pixels (png, info, raster, reader->error);
  /* Metadata may follow the pixels, but the picture can do without. */
  if (reader->has_pixels)
    png_read_end (png, info);
}

gboolean
gs_raster_read_png (GsRaster *raster, FILE *file, GError **error)
{
  Reader reader = { file, FALSE, error };
  png_structp png =
      png_create_read_struct (PNG_LIBPNG_VER_STRING, &reader, give_up, ignore_warning);
  png_infop info = png_create_info_struct (png);

  if (info)
    read_picture (png, info, &reader, raster);
  else
    g_set_error_literal (error, GS_ERROR, GS_ERROR_NO_MEMORY, "libpng cannot start");
  if (reader.has_pixels)
    read_metadata (png, info, raster);
  png_destroy_read_struct (&png, &info, NULL);
  return reader.has_pixels;
}
