#include "segment/results/results.h"

#include <math.h>

static GsResults *
results_new (const GsResultsKey *key, guint most)
{
  GsResults *self = g_new0 (GsResults, 1);

  self->legend = gs_legend_ref (key->legend);
  self->objects = g_new0 (GsResult, most);
  return self;
}

void
gs_results_free (GsResults *self)
{
  for (guint i = 0; i < self->count; i++)
    gs_silhouette_clear (&self->objects[i].mask);
  g_free (self->objects);
  gs_legend_unref (self->legend);
  g_free (self);
}

GsRect
gs_result_round_box (const GsResult *self)
{
  const GsBox box = self->box;
  const int x = MIN (lroundf (box.left), (int) ceilf (box.right) - 1);
  const int y = MIN (lroundf (box.top), (int) ceilf (box.bottom) - 1);

  return (GsRect){ x, y, MAX (lroundf (box.right) - x, 1), MAX (lroundf (box.bottom) - y, 1) };
}

/* A side that is no number leaves an empty box. */
static GsBox
clip_box (GsBox box, GsExtent frame)
{
  if (isnan (box.left) || isnan (box.top) || isnan (box.right) || isnan (box.bottom))
    return (GsBox){ 0 };
  return (GsBox){ MAX (box.left, 0), MAX (box.top, 0), MIN (box.right, frame.width),
    MIN (box.bottom, frame.height) };
}

/* Returns the new object, whose box is its mask's, or NULL if nothing of @patch shows. */
static GsResult *
add (GsResults *self, int class_id, float score, const GsPatch *patch, const GsViewport *viewport)
{
  const GsSilhouette mask = gs_patch_draw (patch, viewport);
  const GsRect rect = mask.rect;

  if (!mask.area)
    return NULL;
  self->objects[self->count] = (GsResult){ 0, class_id, self->legend->class_names[class_id], score,
    { rect.x, rect.y, rect.x + rect.width, rect.y + rect.height }, mask };
  return &self->objects[self->count++];
}

/* ---- Scenes ---- */

/* Whether all that @map reads lies within a patch. */
static gboolean
fits (const GsGridMap *map, int patch_size)
{
  return map->x.first == 0 && map->y.first == 0 && map->x.last >= 0 && map->y.last >= 0 &&
      map->x.last < map->stride && map->stride * (map->y.last + 1.0) <= patch_size;
}

static float *
unpack_logits (const guint16 *halves, const GsGridMap *map)
{
  const gsize count = map->stride * ((gsize) map->y.last + 1);
  float *logits = g_new (float, count);

  for (gsize i = 0; i < count; i++)
    memcpy (&logits[i], &(guint32){ (guint32) halves[i] << 16 }, sizeof (float));
  return logits;
}

GsResults *
gs_results_read_scene (const GsResultsKey *key, const void *scene, const GsViewport *viewport)
{
  const GsSceneTable *table = scene;
  const GsObject *objects = (const GsObject *) (table + 1);
  const guint16 *patches = (const guint16 *) (objects + key->max_objects);
  const int count = CLAMP (table->n_reported, 0, key->max_objects);
  GsResults *self = results_new (key, count);

  for (int i = 0; i < count; i++) {
    const GsObject *object = &objects[i];
    const GsGridMap *map = &object->to_patch;

    if ((guint) object->class_id >= key->legend->n_classes ||
        (map->stride && !fits (map, key->patch_size)))
      continue;

    g_autofree float *logits =
        map->stride ? unpack_logits (patches + (gsize) i * key->patch_size, map) : NULL;
    const GsPatch patch = { clip_box (object->bounds, key->frame), *map, logits };
    GsResult *result = add (self, object->class_id, object->score, &patch, viewport);
    if (!result)
      continue;
    result->id = object->id;
    /* A query's mask may show where its box does not. */
    gs_viewport_place_box (viewport, clip_box (object->box, key->frame), &result->box);
  }
  return self;
}

/* ---- Dense masks ---- */

#define EVEN_MATTE 127.5f

/* A pixel that lies exactly between two classes goes to the first. */
#define TIE_BREAK (1 + 1.0f / 1024)

typedef struct {
  const guint8 *labels, *matte;
  gsize stride;
  gboolean is_inverted;
  gboolean is_foreground[GS_MATTE_MAX_CLASSES];
  /* The label that gets the pixels of each. `threshold` may draw the matte around more than the
   * labels of the foreground, and if there is only one of those, the rest is its own too. */
  guint8 owners[GS_MATTE_MAX_CLASSES];
} Dense;

/* Of the mask's pixels. */
typedef struct {
  int left, top, right, bottom; /* inclusive */
  guint count;
  double depths;
} Tally;

static void
find_owners (Dense *dense, const GsResultsKey *key)
{
  guint count = 0, last = 0;

  for (guint label = key->first_class; label < key->first_class + key->legend->n_classes; label++) {
    dense->is_foreground[label] = key->options.selected[label / 32] >> label % 32 & 1;
    count += dense->is_foreground[label];
    last = dense->is_foreground[label] ? label : last;
  }
  for (guint label = 0; label < GS_MATTE_MAX_CLASSES; label++)
    dense->owners[label] = count == 1 ? last : label;
}

/* How far a pixel's matte is on the side of the foreground. */
static inline float
depth_at (const Dense *dense, gsize i)
{
  const float depth =
      dense->is_inverted ? EVEN_MATTE - dense->matte[i] : dense->matte[i] - EVEN_MATTE;
  const gboolean is_foreground = dense->is_foreground[dense->labels[i]];

  /* The label knows better where rounding decides, and where a pixel has been withheld, which
   * leaves a matte of 0 even if it is inverted. */
  if (fabsf (depth) < 1)
    return is_foreground ? 0.5f : -0.5f;
  return !dense->matte[i] && !is_foreground ? -EVEN_MATTE : depth;
}

static void
count_classes (const Dense *dense, const GsGridMap *map, Tally *tallies)
{
  for (int y = map->y.first; y <= (int) map->y.last; y++) {
    for (int x = map->x.first; x <= (int) map->x.last; x++) {
      const gsize i = y * dense->stride + x;
      const float depth = depth_at (dense, i);
      Tally *tally = &tallies[dense->owners[dense->labels[i]]];

      if (depth < 0)
        continue;
      if (!tally->count++) {
        tally->left = x;
        tally->top = y;
      }
      tally->left = MIN (tally->left, x);
      tally->right = MAX (tally->right, x);
      tally->bottom = y;
      tally->depths += depth;
    }
  }
}

/* Narrows @axis to the mask's pixels from @low to @high and one more on each side, and gives the
 * frame's edges around those. Returns the first of them. */
static int
narrow_axis (GsAxis *axis, int low, int high, int frame_size, float *start, float *end)
{
  const int first = MAX (low - 1, (int) axis->first), last = MIN (high + 1, (int) axis->last);

  *start = first == low ? 0 : (first - axis->offset) / axis->scale;
  *end = last == high ? frame_size : (last - axis->offset) / axis->scale + 1;
  *axis = (GsAxis){ axis->scale, axis->offset - first, 0, last - first };
  return first;
}

/* Returns the scores of @patch, in which the other classes count against @label. */
static float *
cut_patch (
    const Dense *dense, const GsResultsKey *key, guint label, const Tally *tally, GsPatch *patch)
{
  GsGridMap map = key->to_mask;
  GsBox bounds;
  const int left = narrow_axis (
      &map.x, tally->left, tally->right, key->frame.width, &bounds.left, &bounds.right);
  const int top = narrow_axis (
      &map.y, tally->top, tally->bottom, key->frame.height, &bounds.top, &bounds.bottom);
  const int width = map.stride = map.x.last + 1, height = map.y.last + 1;
  float *scores = g_new (float, (gsize) width *height);

  for (int y = 0; y < height; y++) {
    for (int x = 0; x < width; x++) {
      const gsize i = (top + y) * dense->stride + left + x;
      const guint owner = dense->owners[dense->labels[i]];
      const float depth = depth_at (dense, i);

      scores[(gsize) y * width + x] = depth < 0 || owner == label ? depth
          : owner < label                                         ? -depth * TIE_BREAK
                                                                  : -depth / TIE_BREAK;
    }
  }
  *patch = (GsPatch){ clip_box (bounds, key->frame), map, scores };
  return scores;
}

GsResults *
gs_results_read_dense (const GsResultsKey *key, const guint8 *labels, const guint8 *matte,
    gsize stride, const GsViewport *viewport)
{
  Dense dense = {
    .labels = labels, .matte = matte, .stride = stride, .is_inverted = key->options.invert
  };
  Tally tallies[GS_MATTE_MAX_CLASSES] = { 0 };
  GsResults *self = results_new (key, key->legend->n_classes);

  find_owners (&dense, key);
  count_classes (&dense, &key->to_mask, tallies);
  for (guint label = 0; label < GS_MATTE_MAX_CLASSES; label++) {
    const Tally *tally = &tallies[label];
    GsPatch patch;

    if (!tally->count || !dense.is_foreground[label])
      continue;
    float *scores = cut_patch (&dense, key, label, tally, &patch);
    add (self, label - key->first_class, (tally->depths / tally->count + EVEN_MATTE) / 255, &patch,
        viewport);
    g_free (scores);
  }
  return self;
}
