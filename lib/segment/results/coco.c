#include "segment/results/coco.h"

/* ---- The outline ---- */

/* Run i has the sides 2i, which the outline follows upwards, and 2i + 1, downwards. Each leads to
 * the next along a line between two rows. */

static inline gboolean
is_right (guint side)
{
  return side % 2;
}

static inline int
x_of (const GsSilhouette *self, guint side)
{
  return is_right (side) ? self->runs[side / 2].end : self->runs[side / 2].first;
}

static inline int
y_at_end_of (const GsSilhouette *self, guint side)
{
  return self->runs[side / 2].y + is_right (side);
}

/* Sides of one row. */
typedef struct {
  guint first, end;
} Sides;

/* Takes the leftmost side from two neighbouring rows, and says whether it ends between them. A
 * right side wins a tie, so pixels that only share a corner are not connected. */
static guint
take_side (const GsSilhouette *self, Sides *above, Sides *below, gboolean *ends)
{
  const gboolean from_above = below->first == below->end ||
      (above->first < above->end &&
          x_of (self, above->first) < x_of (self, below->first) + is_right (above->first));
  const guint side = from_above ? above->first++ : below->first++;

  *ends = from_above == is_right (side);
  return side;
}

/* From left to right, the sides pair up around the stretches in which the two rows differ. */
static void
join_rows (const GsSilhouette *self, Sides above, Sides below, guint *next)
{
  while (above.first < above.end || below.first < below.end) {
    gboolean a_ends, b_ends;
    const guint a = take_side (self, &above, &below, &a_ends);
    const guint b = take_side (self, &above, &below, &b_ends);

    next[a_ends ? a : b] = a_ends ? b : a;
  }
}

/* Returns the side that follows each. */
static guint *
link_sides (const GsSilhouette *self)
{
  guint *next = g_new0 (guint, 2 * (gsize) self->n_runs + 1);
  Sides above = { 0, 0 };

  for (int y = self->rect.y; y <= self->rect.y + self->rect.height; y++) {
    Sides below = { above.end, above.end };
    while (below.end < 2 * self->n_runs && self->runs[below.end / 2].y == y)
      below.end += 2;
    join_rows (self, above, below, next);
    above = below;
  }
  return next;
}

/* ---- RLE ---- */

static int
compare_positions (gconstpointer first, gconstpointer second)
{
  const guint a = *(const guint *) first, b = *(const guint *) second;
  return (a > b) - (a < b);
}

/* Where the mask changes, counting down each column in turn. A run that goes on from the bottom of
 * one column to the top of the next leaves the same position twice. */
static GArray *
find_changes (const GsSilhouette *self, int height)
{
  g_autofree guint *next = link_sides (self);
  GArray *changes = g_array_new (FALSE, FALSE, sizeof (guint));

  for (guint side = 0; side < 2 * self->n_runs; side++) {
    const int from = x_of (self, side), to = x_of (self, next[side]);
    for (int x = MIN (from, to); x < MAX (from, to); x++)
      g_array_append_vals (changes, &(guint){ (guint) x * height + y_at_end_of (self, side) }, 1);
  }
  g_array_sort (changes, compare_positions);
  return changes;
}

/* Five bits to a character, lowest first and in two's complement. The sixth says that more follow.
 */
static void
append_number (GString *text, int number)
{
  for (gboolean more = TRUE; more;) {
    const int bits = number & 31;

    number = (number - bits) / 32;
    more = number != (bits < 16 ? 0 : -1);
    g_string_append_c (text, '0' + bits + (more ? 32 : 0));
  }
}

char *
gs_silhouette_to_rle (const GsSilhouette *self, GsExtent frame)
{
  g_autoptr (GArray) changes = find_changes (self, frame.height);
  const guint total = gs_extent_area (frame);
  GString *text = g_string_new (NULL);
  int earlier[2] = { 0, 0 };

  for (guint i = 0, n_lengths = 0, start = 0; start < total; i++) {
    const guint end = i < changes->len ? g_array_index (changes, guint, i) : total;
    const int length = end - start;

    if (i + 1 < changes->len && g_array_index (changes, guint, i + 1) == end) {
      i++;
      continue;
    }
    /* From the fourth on, a length is written as the difference from the last of its kind. */
    append_number (text, n_lengths > 2 ? length - earlier[n_lengths % 2] : length);
    earlier[n_lengths++ % 2] = length;
    start = end;
  }
  return g_string_free (text, FALSE);
}

/* ---- Polygons ---- */

/* Returns the first side of each piece, once its holes are part of its outline. A loop that starts,
 * in reading order, with a right side is a hole, and the left side of that run is on the outline.
 */
static GArray *
open_holes (const GsSilhouette *self, guint *next)
{
  g_autofree guint8 *seen = g_malloc0 (2 * (gsize) self->n_runs + 1);
  GArray *pieces = g_array_new (FALSE, FALSE, sizeof (guint));

  for (guint start = 0; start < 2 * self->n_runs; start++) {
    guint last = start;

    if (seen[start])
      continue;
    for (guint side = start; !seen[side]; side = next[side]) {
      seen[side] = TRUE;
      last = side;
    }
    if (is_right (start)) {
      next[last] = next[start - 1];
      next[start - 1] = start;
    } else {
      g_array_append_val (pieces, start);
    }
  }
  return pieces;
}

GPtrArray *
gs_silhouette_to_polygons (const GsSilhouette *self)
{
  g_autofree guint *next = link_sides (self);
  g_autoptr (GArray) pieces = open_holes (self, next);
  GPtrArray *polygons = g_ptr_array_new_with_free_func ((GDestroyNotify) g_array_unref);

  for (guint i = 0; i < pieces->len; i++) {
    const guint start = g_array_index (pieces, guint, i);
    GArray *corners = g_array_new (FALSE, FALSE, sizeof (int));
    guint side = start;

    do {
      const int y = y_at_end_of (self, side);
      const int step[4] = { x_of (self, side), y, x_of (self, next[side]), y };
      if (step[0] != step[2])
        g_array_append_vals (corners, step, 4);
      side = next[side];
    } while (side != start);
    g_ptr_array_add (polygons, corners);
  }
  return polygons;
}
