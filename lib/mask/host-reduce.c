/* Takes a frame's cells, on the CPU. */
#include "mask/host-rows.h"

typedef struct {
  const GsFrameDesc *picture;
  guint32 *sums; /* of a cell's rows, for each element of a plane's row */
  float *levels[GS_MAX_COMPONENTS];
} Work;

static gsize
lay_out (Work *w, const GsFrameDesc *picture, gpointer memory)
{
  Scratch scratch = { memory, 0 };

  w->picture = picture;
  w->sums = take_row (&scratch, (gsize) GS_MAX_COMPONENTS * (picture->width + 1));
  for (int k = 0; k < GS_MAX_COMPONENTS; k++)
    w->levels[k] = take_row (&scratch, picture->width);
  return scratch.used;
}

static gsize
scratch_size (const GsFrameDesc *picture)
{
  Work w;
  return lay_out (&w, picture, NULL);
}

/* Adds @n_rows rows, or with @first, starts with them. */
FUNCTION void
add_rows (guint32 *restrict sums, const guint8 *restrict row, gsize stride, const PlaneShape shape,
    gboolean first, int bytes, int n_rows)
{
  for (int i = 0; i < shape.n_elements; i++) {
    guint32 sum = 0;
    for (int j = 0; j < n_rows; j++)
      sum += read_element (row + j * stride, i, bytes == 2, shape.bit_shift);
    sums[i] = (first ? 0 : sums[i]) + (bytes == 2 ? sum : (guint16) sum);
  }
}

FUNCTION void
average_cells (float *restrict means, const guint32 *restrict sums, int n_samples, int step,
    float scale, int across)
{
  int whole = n_samples / across;

  for (int x = 0; x < whole; x++) {
    guint32 sum = 0;
    for (int i = 0; i < across; i++)
      sum += sums[(x * across + i) * step];
    means[x] = (float) sum * (scale / across);
  }
  guint32 rest = 0;
  for (int i = whole * across; i < n_samples; i++)
    rest += sums[i * step];
  if (whole * across < n_samples)
    means[whole] = (float) rest * scale / (n_samples - whole * across);
}

static void
reduce_plane (Work *w, const GsReduceParams *p, const GsFrame *in, guint index, int y)
{
  const GsFormat *format = w->picture->format;
  const PlaneShape shape = shape_of (w->picture, index);
  const int down = p->cell >> shape.shift_y;
  const int rows = min (down, gs_format_plane_rows (format, index, p->size.height) - y * down);
  guint32 *sums = w->sums;

  for (int j = 0, n; j < rows; j += n) {
    const guint8 *row = gs_plane_row (&in->planes[index], y * down + j);
    const gsize stride = in->planes[index].stride;

    n = shape.deep ? 1 : rows - j >= 4 ? 4 : min (rows - j, 2);
    if (shape.deep)
      add_rows (sums, row, stride, shape, j == 0, 2, 1);
    else
      WITH_CONSTANT (n, add_rows, sums, row, stride, shape, j == 0, 1);
  }
  for (int k = 0; k < 3 + gs_format_has_alpha (format); k++) {
    const GsComponent *c = &format->components[k];
    if (!c->depth || c->plane != index)
      continue;

    const guint32 *own = sums + c->offset / gs_component_bytes (c);
    const int across = p->cell >> c->shift_x, step = c->step / gs_component_bytes (c);
    const int n_samples = gs_subsampled (p->size.width, c->shift_x);
    const float scale = 1 / (rows * shape.maximum);
    if (across == 8)
      average_cells (w->levels[k], own, n_samples, step, scale, 8);
    else
      WITH_CONSTANT (across, average_cells, w->levels[k], own, n_samples, step, scale);
  }
}

/* The mean of a component over a cell, weighted by alpha. */
static float
weighted_mean (const Work *w, const GsReduceParams *p, const GsFrame *in, int k, int x, int y)
{
  const GsComponent c = w->picture->format->components[k];
  const GsComponent a = w->picture->format->components[GS_ALPHA];
  guint32 sum = 0, weights = 0;

  for (int j = y * p->cell; j < min ((y + 1) * p->cell, p->size.height); j += 1 << c.shift_y) {
    const guint8 *row = gs_plane_row (&in->planes[c.plane], j >> c.shift_y) + c.offset;
    const guint8 *alphas = gs_plane_row (&in->planes[a.plane], j) + a.offset;
    for (int i = x * p->cell; i < min ((x + 1) * p->cell, p->size.width); i += 1 << c.shift_x) {
      sum += alphas[i * a.step] * row[(i >> c.shift_x) * c.step];
      weights += alphas[i * a.step];
    }
  }
  return sum / (MAX (weights, 1) * 255.0f);
}

static void
weigh_by_alpha (Work *w, const GsReduceParams *p, const GsFrame *in, float *alphas, int y)
{
  memcpy (alphas, w->levels[GS_ALPHA], p->items.width * sizeof (float));
  for (int x = 0; x < p->items.width; x++) {
    for (int k = 0; k < 3 && alphas[x] < 0.9999f; k++)
      w->levels[k][x] = alphas[x] > 0 ? weighted_mean (w, p, in, k, x, y) : 0;
  }
}

static void
reduce (const GsFrameDesc *picture, const GsReduceParams *p, const GsFrame *in, gpointer cells,
    gpointer scratch, int first, int end)
{
  Work w;

  lay_out (&w, picture, scratch);
  for (int k = 0; k < 3; k++)
    memset (w.levels[k], 0, p->items.width * sizeof (float));
  for (int y = first; y < end; y++) {
    float4 *row = (float4 *) cells + y * p->items.width;
    for (guint i = 0; i < picture->format->n_planes; i++)
      reduce_plane (&w, p, in, i, y);
    if (gs_format_has_alpha (picture->format))
      weigh_by_alpha (&w, p, in, CELL_ALPHAS ((float4 *) cells, p->items) + y * p->items.width, y);
    for (int x = 0; x < p->items.width; x++)
      row[x] = update_cell (row[x], w.levels[0][x], w.levels[1][x], w.levels[2][x], p->keep_motion);
  }
}

const GsHostReducer GS_ISA_NAME (gs_host_reducer) = { scratch_size, reduce };
