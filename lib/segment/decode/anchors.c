#include "segment/decode/anchors.h"

#include <math.h>

#define MAX_STRIDE 128

/* The share of the picture's longer side by which 8 bits may have moved the centres in all. */
#define TOLERANCE 0.03

typedef struct {
  double x, y, width;
} Box;

static Box
read_box (
    const GsPictureInput *picture, const GsTable *table, GBytes *rest, int row, GsAnchors anchors)
{
  double v[4];

  for (int i = 0; i < 4; i++)
    v[i] = (double) gs_table_get (table, rest, row, i) *
        (!anchors.in_fractions ? 1
                : i % 2        ? picture->height
                               : picture->width);
  return anchors.form == GS_BOXES_CORNERS
      ? (Box){ (v[0] + v[2]) / 2, (v[1] + v[3]) / 2, v[2] - v[0] }
      : (Box){ v[0], v[1], v[2] };
}

/* How far a point, measured from a corner of the picture, is from the centre of a cell there. */
static double
misfit (double x, double y)
{
  double least = INFINITY;

  for (int stride = 2; stride <= MAX_STRIDE; stride *= 2)
    least = fmin (least, fabs (x - stride / 2.0) + fabs (y - stride / 2.0));
  return least;
}

gboolean
gs_anchors_find (
    const GsPictureInput *picture, const GsTable *table, GBytes *rest, GsAnchors *anchors)
{
  const double none = TOLERANCE * MAX (picture->width, picture->height);
  double best = none;

  /* A box without a size is the same in both forms only if it is written as corners. */
  for (int reading = 0; reading < 4; reading++) {
    GsAnchors tried = { reading < 2 ? GS_BOXES_CORNERS : GS_BOXES_CENTRES, reading % 2, FALSE };
    const Box first = read_box (picture, table, rest, 0, tried);
    const Box last = read_box (picture, table, rest, table->rows - 1, tried);
    const double error = (table->rows > 1 ? misfit (first.x, first.y) : 0) +
        misfit (picture->width - last.x, picture->height - last.y);

    /* YOLOX counts from the cells' corners, and shares none of the family's other ways. */
    if (!(error < best) || first.width < 0 || (first.x <= 0 && first.width > 0))
      continue;
    for (int row = 1; row < table->rows && first.width > 0; row++) {
      const Box other = read_box (picture, table, rest, row, tried);
      tried.has_shapes |= other.x == first.x && other.y == first.y;
    }
    *anchors = tried;
    best = error;
  }
  return best < none;
}

int
gs_anchors_count_per_cell (const GsPictureInput *picture, int rows)
{
  for (int finest = 4; finest <= 8; finest *= 2) {
    int cells = 0;

    for (int stride = finest; stride <= 64; stride *= 2) {
      cells += (picture->width / stride) * (picture->height / stride);
      if (stride >= 32 && (rows == cells || rows == 3 * cells))
        return rows / cells;
    }
  }
  return 0;
}
