/* What has changed under a mask that is kept between inferences. */

/* A colour this far from all that was near is something new, which reaches this many cells. */
#define NEW_COLOUR (16.0f / 255)
#define NEW_REACH 3

/* Whether @colour lies outside the range that the cells within @reach of (x, y) had. Motion only
 * mixes those colours. */
FUNCTION int
is_new (float4 colour, GLOBAL const float4 *before, GsExtent size, int x, int y, int reach)
{
  float low[3] = { 1.0f, 1.0f, 1.0f }, high[3] = { -1.0f, -1.0f, -1.0f };

  for (int row = max (y - reach, 0); row <= min (y + reach, size.height - 1); row++) {
    for (int column = max (x - reach, 0); column <= min (x + reach, size.width - 1); column++) {
      const float4 step = before[row * size.width + column] - colour;
      const float steps[3] = { X (step), Y (step), Z (step) };
      UNROLL
      for (int c = 0; c < 3; c++) {
        low[c] = fmin (low[c], steps[c]);
        high[c] = fmax (high[c], steps[c]);
      }
    }
  }
  return fmax (fmax (low[0], low[1]), low[2]) > NEW_COLOUR ||
      fmin (fmin (high[0], high[1]), high[2]) < -NEW_COLOUR;
}

/* Marks the cells near anything that is new since the cells were @before. @marks starts as zeros.
 * Its first element tells of a cut, and the cells follow. */
FUNCTION void
find_changes (int x, int y, const GsChangeParams *p, GLOBAL const float4 *RESTRICT cells,
    GLOBAL const float4 *RESTRICT before, GLOBAL int *RESTRICT marks)
{
  const GsExtent size = p->items;
  const float4 colour = cells[y * size.width + x];

  if (x == 0 && y == 0)
    marks[0] = is_cut (cells, size.width, size.height);
  if (!is_new (colour, before, size, x, y, 0) || !is_new (colour, before, size, x, y, p->slack))
    return;
  for (int row = max (y - NEW_REACH, 0); row <= min (y + NEW_REACH, size.height - 1); row++) {
    for (int column = max (x - NEW_REACH, 0); column <= min (x + NEW_REACH, size.width - 1);
         column++)
      atomic_max (marks + 1 + row * size.width + column, 1);
  }
}
STAGE (find_changes, GsChangeParams, (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2)))

/* Puts what has changed on the side that renders hide, with the label 0. */
FUNCTION void
withhold (int x, int y, const GsWithholdParams *p, GLOBAL const int *RESTRICT marks,
    GLOBAL float *RESTRICT matte, GLOBAL uint *RESTRICT labels, GLOBAL uchar *RESTRICT labels_out,
    GLOBAL uchar *RESTRICT matte_out)
{
  const int i = y * p->items.width + x;
  const int cell =
      nearest_at (p->to_cells.y, y) * p->to_cells.stride + nearest_at (p->to_cells.x, x);

  if (marks[0] || (!p->only_cuts && marks[1 + cell])) {
    matte[i] = 0.0f;
    labels[i] = 0;
  }
  labels_out[y * p->byte_stride + x] = (uchar) UNPACK_LABEL (labels[i], LABEL_OWN);
  matte_out[y * p->byte_stride + x] = (uchar) (matte[i] * 255.0f + 0.5f);
}
STAGE (withhold, GsWithholdParams,
    (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3), BUFFER (4)))
