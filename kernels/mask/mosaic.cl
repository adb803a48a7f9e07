/* One dense mask from a region of the frame, and from its tiles. */

/* What the views that see a pixel have said so far. */
typedef struct {
  Reading whole, tile; /* the tile is the one that weighs most */
  float shares, weights, heaviest;
} Blend;

FUNCTION Blend
empty_blend (int outside)
{
  const Blend blend = { { 0.0f, outside, outside, outside }, { 0.0f, outside, outside, outside },
    0.0f, 0.0f, 0.0f };
  return blend;
}

/* Tiles fade into one another where they overlap, by the pixel's distances from their sides. */
FUNCTION void
blend_view (Blend *blend, int view, float across, float down, Reading r)
{
  const float weight = view ? (across + 1.0f) * (down + 1.0f) : 0.0f;

  if (view == 0)
    blend->whole = r;
  if (weight > blend->heaviest)
    blend->tile = r;
  blend->heaviest = fmax (blend->heaviest, weight);
  blend->shares += r.share * weight;
  blend->weights += weight;
}

/* The whole view, which is coarser but sees what is larger than a tile, adds the foreground that it
 * is sure of. */
FUNCTION Reading
read_blend (Blend blend)
{
  const Reading whole = blend.whole;
  Reading tile = blend.tile;

  if (blend.weights == 0.0f)
    return whole;

  const float own = tile.share, sure = 2.0f * whole.share - 1.0f;
  tile.share = blend.shares / blend.weights;
  if ((tile.share > 0.5f) != (own > 0.5f))
    tile.label = tile.share > 0.5f ? tile.selected : tile.other;
  if (sure > tile.share) {
    tile.label = sure > 0.5f && tile.share <= 0.5f ? whole.label : tile.label;
    tile.selected = tile.share > 0.5f ? tile.selected : whole.selected;
    tile.share = sure;
  }
  return tile;
}

#if GS_CUDA || GS_OPENCL
FUNCTION Reading
read_views (
    int x, int y, const GsDecodeParams *p, GLOBAL const void *tensor, GLOBAL const GsView *views)
{
  const GsMosaic *mosaic = &p->mosaic;
  const float at_x = (x + 0.5f) * mosaic->pixel_x, at_y = (y + 0.5f) * mosaic->pixel_y;
  Blend blend = empty_blend (mosaic->outside);

  for (int i = 0; i < mosaic->count; i++) {
    const GsView view = views[i];
    const float across = fmin (at_x - view.source.left, view.source.right - at_x);
    const float down = fmin (at_y - view.source.top, view.source.bottom - at_y);
    if (across < 0.0f || down < 0.0f)
      continue;

    Site site =
        site_of (&p->scores, (at_x - view.offset_x) / view.scale_x * mosaic->to_own_x - 0.5f,
            (at_y - view.offset_y) / view.scale_y * mosaic->to_own_y - 0.5f);
    /* Class ids cannot be interpolated. */
    if (p->scores.kind == GS_SCORES_CLASS_IDS) {
      site.tx = site.tx > 0.5f;
      site.ty = site.ty > 0.5f;
    }
    site.index += i * mosaic->stride;
    blend_view (&blend, i, across, down, read_site (p, tensor, site));
  }
  return read_blend (blend);
}

FUNCTION void
decode_mosaic (int x, int y, const GsDecodeParams *p, GLOBAL const void *RESTRICT tensor,
    GLOBAL const float4 *RESTRICT cells, GLOBAL float *RESTRICT history,
    GLOBAL float *RESTRICT matte, GLOBAL uint *RESTRICT labels, GLOBAL uchar *RESTRICT labels_out,
    GLOBAL uchar *RESTRICT matte_out, GLOBAL int *RESTRICT notices,
    GLOBAL const GsView *RESTRICT views)
{
  enter_reading (x, y, p, read_views (x, y, p, tensor, views), cells, history, matte, labels,
      labels_out, matte_out, notices);
}
STAGE (decode_mosaic, GsDecodeParams,
    (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3), BUFFER (4), BUFFER (5), BUFFER (6),
        BUFFER (7), BUFFER (8)))
#endif
