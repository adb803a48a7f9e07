/* WebP files, through libwebp. */
#include "image/picture/raster.h"

#include <string.h>
#include <webp/decode.h>
#include <webp/demux.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC (WebPDemuxer, WebPDemuxDelete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (WebPIterator, WebPDemuxReleaseIterator)

/* Some writers start the EXIF data as JPEG does. */
static GBytes *
read_chunk (const WebPDemuxer *demuxer, const char *name)
{
  WebPChunkIterator found;

  if (!WebPDemuxGetChunk (demuxer, name, 1, &found))
    return NULL;
  const gsize skip = found.chunk.size >= sizeof GS_EXIF_PREFIX &&
          memcmp (found.chunk.bytes, GS_EXIF_PREFIX, sizeof GS_EXIF_PREFIX) == 0
      ? sizeof GS_EXIF_PREFIX
      : 0;
  GBytes *bytes = g_bytes_new (found.chunk.bytes + skip, found.chunk.size - skip);
  WebPDemuxReleaseChunkIterator (&found);
  return bytes;
}

/* An animation's first frame may cover only a part of it, and the rest is then transparent. */
static gboolean
read_first_frame (GsRaster *raster, const WebPDemuxer *demuxer, GError **error)
{
  g_auto (WebPIterator) frame = { 0 };

  if (!WebPDemuxGetFrame (demuxer, 1, &frame))
    return gs_fail (error, GS_ERROR_INVALID, "it has no frame");
  raster->width = WebPDemuxGetI (demuxer, WEBP_FF_CANVAS_WIDTH);
  raster->height = WebPDemuxGetI (demuxer, WEBP_FF_CANVAS_HEIGHT);
  raster->n_colours = 3;
  raster->has_alpha =
      frame.has_alpha || frame.width < raster->width || frame.height < raster->height;
  raster->is_animated = frame.num_frames > 1;
  if (!gs_raster_allocate (raster, error))
    return FALSE;

  const gsize stride = gs_raster_row_bytes (raster), size = stride * raster->height;
  const gsize start = frame.y_offset * stride + (gsize) frame.x_offset * (3 + raster->has_alpha);
  return (start < size &&
             (raster->has_alpha ? WebPDecodeRGBAInto : WebPDecodeRGBInto) (frame.fragment.bytes,
                 frame.fragment.size, raster->pixels + start, size - start, stride)) ||
      gs_fail (error, GS_ERROR_INVALID, "it is cut short or damaged");
}

gboolean
gs_raster_read_webp (GsRaster *raster, FILE *file, GError **error)
{
  g_autoptr (GByteArray) bytes = g_byte_array_new ();
  guint8 block[1 << 16];

  for (gsize count; (count = fread (block, 1, sizeof block, file));)
    g_byte_array_append (bytes, block, count);

  g_autoptr (WebPDemuxer) demuxer = WebPDemux (&(WebPData){ bytes->data, bytes->len });
  if (!demuxer)
    return gs_fail (error, GS_ERROR_INVALID, "it is cut short or damaged");
  raster->profile = read_chunk (demuxer, "ICCP");
  raster->exif = read_chunk (demuxer, "EXIF");
  raster->xmp = read_chunk (demuxer, "XMP ");
  return read_first_frame (raster, demuxer, error);
}
