/* TIFF files, through libtiff. */
#include "image/picture/raster.h"

#include <fcntl.h>
#include <tiffio.h>
#include <unistd.h>

#define TIFFLIB_4_5 20221213
/* A strip or tile is held whole. This is the largest picture at 16 bits. */
#define MAX_PIECE ((gint64) 2 << 30)

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TIFF, TIFFClose)

typedef struct {
  guint16 bits, n_samples, photometric, format, planar;
  guint16 extra; /* the kind of the first sample after the colours */
} Layout;

/* ---- Opening ---- */

#if TIFFLIB_VERSION >= TIFFLIB_4_5
static int
stay_silent (TIFF *tiff, void *data, const char *module, const char *format, va_list arguments)
{
  return TRUE;
}

/* libjpeg only warns where it goes on to make pixels up. */
static int
judge_warning (TIFF *tiff, void *data, const char *module, const char *format, va_list arguments)
{
  *(gboolean *) data |= g_strcmp0 (module, "JPEGLib") == 0;
  return TRUE;
}
#endif

/* Before 4.5 libtiff's messages have one handler, which is the application's. "m" keeps the file
 * from being mapped. */
static TIFF *
open_tiff (int fd, gboolean *is_damaged)
{
#if TIFFLIB_VERSION >= TIFFLIB_4_5
  TIFFOpenOptions *options = TIFFOpenOptionsAlloc ();

  TIFFOpenOptionsSetErrorHandlerExtR (options, stay_silent, NULL);
  TIFFOpenOptionsSetWarningHandlerExtR (options, judge_warning, is_damaged);
  TIFF *tiff = TIFFFdOpenExt (fd, "TIFF", "rm", options);
  TIFFOpenOptionsFree (options);
  return tiff;
#else
  return TIFFFdOpen (fd, "TIFF", "rm");
#endif
}

static Layout
read_layout (TIFF *tiff)
{
  Layout layout = { .photometric = G_MAXUINT16 };
  guint16 n_extras = 0, *extras;

  TIFFGetFieldDefaulted (tiff, TIFFTAG_BITSPERSAMPLE, &layout.bits);
  TIFFGetFieldDefaulted (tiff, TIFFTAG_SAMPLESPERPIXEL, &layout.n_samples);
  TIFFGetFieldDefaulted (tiff, TIFFTAG_SAMPLEFORMAT, &layout.format);
  TIFFGetFieldDefaulted (tiff, TIFFTAG_PLANARCONFIG, &layout.planar);
  TIFFGetField (tiff, TIFFTAG_PHOTOMETRIC, &layout.photometric);
  if (TIFFGetField (tiff, TIFFTAG_EXTRASAMPLES, &n_extras, &extras) && n_extras)
    layout.extra = extras[0];
  return layout;
}

static GBytes *
read_bytes (TIFF *tiff, guint32 tag)
{
  guint32 size;
  gpointer data;

  return TIFFGetField (tiff, tag, &size, &data) ? g_bytes_new (data, size) : NULL;
}

static gboolean
is_reduced (TIFF *tiff)
{
  guint32 kind = 0;
  return TIFFGetField (tiff, TIFFTAG_SUBFILETYPE, &kind) && kind & FILETYPE_REDUCEDIMAGE;
}

/* ---- Samples that a raster can hold as they are ---- */

/* Returns 0 for any others. */
static int
count_colours (const Layout *layout)
{
  const int count = layout->photometric <= PHOTOMETRIC_MINISBLACK ? 1
      : layout->photometric == PHOTOMETRIC_RGB                    ? 3
      : layout->photometric == PHOTOMETRIC_SEPARATED              ? 4
                                                                  : 0;

  return (layout->bits == 8 || layout->bits == 16) && layout->n_samples >= count ? count : 0;
}

typedef struct {
  guint32 x, y, width, height;
  int first, count; /* of the samples that it holds of each pixel */
  guint8 *bytes;
} Piece;

/* In a raster, 0 is black, or full ink. */
static void
place_piece (GsRaster *raster, const Layout *layout, const Piece *piece)
{
  const int channels = raster->n_colours + raster->has_alpha;
  const gboolean is_inverse =
      layout->photometric == PHOTOMETRIC_MINISWHITE || raster->n_colours == 4;

  for (gsize y = 0; y < MIN (piece->height, raster->height - piece->y); y++) {
    for (gsize x = 0; x < MIN (piece->width, raster->width - piece->x); x++) {
      for (int c = piece->first; c < MIN (piece->first + piece->count, channels); c++) {
        const gsize from = (y * piece->width + x) * piece->count + c - piece->first;
        const gsize to = ((piece->y + y) * raster->width + piece->x + x) * channels + c;
        const guint16 sample =
            (layout->bits == 16 ? ((guint16 *) piece->bytes)[from] : piece->bytes[from] * 257) ^
            (is_inverse && c < raster->n_colours ? G_MAXUINT16 : 0);

        if (raster->is_deep)
          ((guint16 *) raster->pixels)[to] = sample;
        else
          raster->pixels[to] = (sample + 128) / 257;
      }
    }
  }
}

static gboolean
read_piece (TIFF *tiff, const GsRaster *raster, const Layout *layout, const Piece *piece)
{
  const guint32 rows =
      TIFFIsTiled (tiff) ? piece->height : MIN (piece->height, raster->height - piece->y);
  const tmsize_t size = (tmsize_t) rows * piece->width * piece->count * (layout->bits / 8);

  return size ==
      (TIFFIsTiled (tiff)
              ? TIFFReadEncodedTile (tiff,
                    TIFFComputeTile (tiff, piece->x, piece->y, 0, piece->first), piece->bytes, size)
              : TIFFReadEncodedStrip (
                    tiff, TIFFComputeStrip (tiff, piece->y, piece->first), piece->bytes, size));
}

static gboolean
read_pieces (TIFF *tiff, GsRaster *raster, const Layout *layout, gsize size)
{
  g_autofree guint8 *bytes = g_try_malloc0 (size);
  Piece piece = { .width = raster->width,
    .bytes = bytes,
    .count = layout->planar == PLANARCONFIG_SEPARATE ? 1 : layout->n_samples };

  TIFFGetFieldDefaulted (
      tiff, TIFFIsTiled (tiff) ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, &piece.height);
  if (TIFFIsTiled (tiff))
    TIFFGetField (tiff, TIFFTAG_TILEWIDTH, &piece.width);
  else
    piece.height = MIN (piece.height, (guint32) raster->height);
  if (!bytes || !piece.width || !piece.height)
    return FALSE;

  for (; piece.first < raster->n_colours + raster->has_alpha; piece.first += piece.count) {
    for (piece.y = 0; piece.y < (guint32) raster->height; piece.y += piece.height) {
      for (piece.x = 0; piece.x < (guint32) raster->width; piece.x += piece.width) {
        if (!read_piece (tiff, raster, layout, &piece))
          return FALSE;
        place_piece (raster, layout, &piece);
      }
    }
  }
  return TRUE;
}

static void
divide_by_alpha (GsRaster *raster)
{
  const int colours = raster->n_colours;

  for (gsize i = 0; i < (gsize) raster->width * raster->height; i++) {
    guint8 *narrow = raster->pixels + (i * (colours + 1) << raster->is_deep);
    guint16 *wide = (guint16 *) narrow;

    for (int c = 0; c < colours; c++) {
      if (raster->is_deep && wide[colours])
        wide[c] = MIN (
            ((guint32) wide[c] * G_MAXUINT16 + wide[colours] / 2) / wide[colours], G_MAXUINT16);
      else if (!raster->is_deep && narrow[colours])
        narrow[c] = MIN ((narrow[c] * 255 + narrow[colours] / 2) / narrow[colours], 255);
    }
  }
}

/* ---- Palettes, YCbCr, Lab and few bits, which libtiff turns into RGB ---- */

static gboolean
read_converted (TIFF *tiff, GsRaster *raster)
{
  const gsize count = (gsize) raster->width * raster->height;
  const int channels = 3 + raster->has_alpha;
  g_autofree guint32 *packed = g_try_new (guint32, count);

  /* Asked for its own orientation, it turns nothing. */
  if (!packed ||
      !TIFFReadRGBAImageOriented (
          tiff, raster->width, raster->height, packed, raster->orientation, TRUE))
    return FALSE;
  for (gsize i = 0; i < count; i++) {
    for (int c = 0; c < channels; c++)
      raster->pixels[i * channels + c] = packed[i] >> 8 * c;
  }
  return TRUE;
}

/* ---- The picture ---- */

static gboolean
describe (TIFF *tiff, GsRaster *raster, const Layout *layout, GError **error)
{
  const int colours = count_colours (layout);
  guint32 width = 0, height = 0;
  guint16 orientation = ORIENTATION_TOPLEFT;
  char cause[1024];

  if (is_reduced (tiff))
    return gs_fail (
        error, GS_ERROR_UNSUPPORTED, "it starts with a preview, as a camera's raw file does");
  if (layout->format != SAMPLEFORMAT_UINT && layout->format != SAMPLEFORMAT_VOID)
    return gs_fail (error, GS_ERROR_UNSUPPORTED, "its samples are signed or floating-point");
  if (!colours && !TIFFRGBAImageOK (tiff, cause))
    return gs_fail (
        error, GS_ERROR_UNSUPPORTED, "it is a kind of TIFF that cannot be read (%s)", cause);

  TIFFGetField (tiff, TIFFTAG_IMAGEWIDTH, &width);
  TIFFGetField (tiff, TIFFTAG_IMAGELENGTH, &height);
  TIFFGetField (tiff, TIFFTAG_ORIENTATION, &orientation);
  raster->width = MIN (width, G_MAXINT);
  raster->height = MIN (height, G_MAXINT);
  raster->orientation = orientation;
  raster->n_colours = colours ? colours : 3;
  raster->has_alpha = layout->extra != EXTRASAMPLE_UNSPECIFIED && layout->n_samples > colours;
  raster->was_deep = layout->bits > 8;
  raster->is_deep = raster->was_deep && colours && colours != 4;
  raster->profile = read_bytes (tiff, TIFFTAG_ICCPROFILE);
  if (raster->has_alpha && (colours == 4 || layout->photometric == PHOTOMETRIC_PALETTE))
    return gs_fail (
        error, GS_ERROR_UNSUPPORTED, "it has transparency, but is neither grey nor RGB");
  return gs_raster_allocate (raster, error);
}

static gboolean
has_further_page (TIFF *tiff)
{
  for (int i = 0; i < 32 && TIFFReadDirectory (tiff); i++) {
    if (!is_reduced (tiff))
      return TRUE;
  }
  return FALSE;
}

gboolean
gs_raster_read_tiff (GsRaster *raster, FILE *file, GError **error)
{
  const int fd = fcntl (fileno (file), F_DUPFD_CLOEXEC, 0);
  gboolean is_damaged = FALSE;
  g_autoptr (TIFF) tiff = open_tiff (fd, &is_damaged);

  if (!tiff) {
    close (fd);
    return gs_fail (error, GS_ERROR_INVALID, "it is cut short or damaged");
  }
  const Layout layout = read_layout (tiff);
  if (!describe (tiff, raster, &layout, error))
    return FALSE;

  const gint64 piece = TIFFIsTiled (tiff) ? TIFFTileSize (tiff) : TIFFStripSize (tiff);
  const gboolean is_plain = count_colours (&layout) > 0;
  if (piece <= 0 || piece > MAX_PIECE ||
      !(is_plain ? read_pieces (tiff, raster, &layout, piece) : read_converted (tiff, raster)) ||
      is_damaged)
    return gs_fail (error, GS_ERROR_INVALID, "it is cut short or damaged");
  if (raster->has_alpha && (layout.extra == EXTRASAMPLE_ASSOCALPHA || !is_plain))
    divide_by_alpha (raster);
  raster->is_animated = has_further_page (tiff);
  return TRUE;
}
