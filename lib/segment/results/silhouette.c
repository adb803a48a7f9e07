#include "segment/results/silhouette.h"

#include <string.h>

void
gs_silhouette_clear (GsSilhouette *self)
{
  g_free (self->runs);
  *self = (GsSilhouette){ 0 };
}

static void
add_run (GsSilhouette *self, GsPixelRun run)
{
  const GsRect old = self->n_runs ? self->rect : (GsRect){ run.first, run.y, 0, 0 };
  const int left = MIN (old.x, run.first);

  if (self->n_runs == self->capacity) {
    self->capacity = MAX (2 * self->capacity, 64);
    self->runs = g_renew (GsPixelRun, self->runs, self->capacity);
  }
  self->runs[self->n_runs++] = run;
  self->area += run.end - run.first;
  self->rect = (GsRect){ left, old.y, MAX (old.x + old.width, run.end) - left, run.y + 1 - old.y };
}

void
gs_silhouette_add_row (GsSilhouette *self, int x, int y, const guint8 *pixels, int count)
{
  const guint8 *limit = pixels + count;

  for (const guint8 *first, *end = pixels; (first = memchr (end, 1, limit - end));) {
    if (!(end = memchr (first, 0, limit - first)))
      end = limit;
    add_run (self, (GsPixelRun){ y, x + (first - pixels), x + (end - pixels) });
  }
}

static int
compare_runs (gconstpointer first, gconstpointer second)
{
  const GsPixelRun *a = first, *b = second;
  return a->y != b->y ? a->y - b->y : a->first - b->first;
}

GsSilhouette
gs_silhouette_unite (const GsSilhouette *const *parts, guint count)
{
  g_autoptr (GArray) all = g_array_new (FALSE, FALSE, sizeof (GsPixelRun));
  GsSilhouette united = { 0 };

  for (guint i = 0; i < count; i++)
    g_array_append_vals (all, parts[i]->runs, parts[i]->n_runs);
  g_array_sort (all, compare_runs);

  const GsPixelRun *runs = (const GsPixelRun *) all->data;
  for (guint i = 0; i < all->len;) {
    GsPixelRun run = runs[i++];
    for (; i < all->len && runs[i].y == run.y && runs[i].first <= run.end; i++)
      run.end = MAX (run.end, runs[i].end);
    add_run (&united, run);
  }
  return united;
}

void
gs_silhouette_paint (const GsSilhouette *self, guint8 *pixels, GsRect window, guint8 value)
{
  for (guint i = 0; i < self->n_runs; i++) {
    const GsPixelRun *run = &self->runs[i];
    memset (pixels + (gsize) (run->y - window.y) * window.width + (run->first - window.x), value,
        run->end - run->first);
  }
}
