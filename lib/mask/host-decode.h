/* The CPU's form of decode.cl and mosaic.cl. It goes down a strip of columns, so that each row of
 * scores is turned into planes, and enlarged across, only once for all the rows that read it. */
#pragma once

#include "mask/host-strips.h"
#include "mask/matte.h"

/* So many rows of a strip are done before the next strip's, which finds them in the cache. */
#define BLOCK_ROWS 32

typedef float Plane[STRIP];

typedef struct {
  float share[STRIP];
  int label[STRIP], selected[STRIP], other[STRIP];
} Readings;

/* The scores of one strip of one view. */
typedef struct {
  const GsDecodeParams *p;
  const float *tensor;
  int n_channels[2], channels[2][GS_MATTE_MAX_CLASSES]; /* the others, and the selected */
  Taps across;
  int held[2]; /* the tensor's rows in planes, by their parity */
  Plane planes[2][GS_MATTE_MAX_CLASSES];

  /* The row being read. */
  Plane *above, *below;
  float t;
} Reader;

FUNCTION void
set_reading (Readings *to, int i, Reading r)
{
  to->share[i] = r.share;
  to->label[i] = r.label;
  to->selected[i] = r.selected;
  to->other[i] = r.other;
}

FUNCTION Tap
tap_of_scores (const GsDecodeParams *p, GsAxis axis, int size, float at)
{
  const int whole = min ((int) at, size - 1);
  Tap tap = p->scores.resampled ? tap_at (axis, at) : (Tap){ whole, whole, 0.0f };

  /* Class ids cannot be interpolated. */
  if (p->mosaic.count && p->scores.kind == GS_SCORES_CLASS_IDS)
    tap.t = tap.t > 0.5f;
  return tap;
}

FUNCTION void
start_strip (Reader *self, const float *tensor, const float at[STRIP])
{
  const GsDecodeParams *p = self->p;

  self->tensor = tensor + p->scores.tensor.offset;
  self->held[0] = self->held[1] = -1;
  FOR_STRIP (i) {
    Tap tap = tap_of_scores (p, p->scores.from_mask.x, p->items.width, at[i]);
    tap.low *= p->scores.tensor.x_stride;
    tap.high *= p->scores.tensor.x_stride;
    set_tap (&self->across, i, tap);
  }
}

static Plane *
get_planes (Reader *self, int y)
{
  const GsScores *s = &self->p->scores;
  const Taps across = self->across;
  Plane *planes = self->planes[y & 1];

  for (int c = 0; self->held[y & 1] != y && c < s->channels; c++) {
    const float *restrict row =
        self->tensor + (gssize) y * s->tensor.y_stride + (gssize) c * s->tensor.channel_stride;
    float *restrict plane = planes[c];

    if (s->resampled) {
      FOR_STRIP (i)
        plane[i] = lerp_to (row[across.low[i]], row[across.high[i]], across.t[i]);
    } else {
      FOR_STRIP (i)
        plane[i] = row[across.low[i]];
    }
  }
  self->held[y & 1] = y;
  return planes;
}

/* An infinite score becomes no number, which is as bad. */
FUNCTION float
strip_score (const Reader *self, int channel, int i)
{
  return lerp_to (self->above[channel][i], self->below[channel][i], self->t);
}

/* The barrier keeps GCC from joining two classes' loops into one that it cannot vectorise. */
FUNCTION int
get_channel (const Reader *self, int chosen, int n)
{
  __asm__ volatile("");
  return self->channels[chosen][n];
}

/* The best of some classes. */
typedef struct {
  float score[STRIP];
  int label[STRIP];
} Leader;

typedef struct {
  Leader selected, other;
  float sum[STRIP]; /* of the selected scores; no number if any score is none */
} Ranking;

/* Ranks the classes that are @chosen, or the others, and adds their scores by @weight to @sum. */
FUNCTION Leader
rank_side (const Reader *self, int chosen, float bar, float weight, float *restrict sum)
{
  const int first_label = self->p->scores.independent;
  Leader best;

  FOR_STRIP (i) {
    best.score[i] = bar;
    best.label[i] = first_label - 1;
  }
  for (int n = 0; n < self->n_channels[chosen]; n++) {
    const int c = get_channel (self, chosen, n);

    FOR_STRIP (i) {
      const float score = strip_score (self, c, i);

      /* Labels only rise, and so a maximum does the work of a choice. */
      best.label[i] = max (best.label[i], (c + first_label) | -!(score > best.score[i]));
      best.score[i] = fmax (best.score[i], score);
      sum[i] += weight * score;
    }
  }
  return best;
}

FUNCTION void
rank_classes (const Reader *self, Ranking *restrict ranking)
{
  const GsScores *s = &self->p->scores;

  clear_strip (ranking->sum);
  ranking->selected = rank_side (
      self, TRUE, LOWEST, s->kind == GS_SCORES_PROBABILITIES && !s->independent, ranking->sum);
  ranking->other = rank_side (self, FALSE, s->independent ? s->bar : LOWEST, 0.0f, ranking->sum);
}

FUNCTION void
weigh_side (const Reader *self, int chosen, const float *largest, float *restrict sum)
{
  clear_strip (sum);
  for (int n = 0; n < self->n_channels[chosen]; n++) {
    const int c = get_channel (self, chosen, n);

    FOR_STRIP (i) {
      const float lead = largest[i] - strip_score (self, c, i);
      sum[i] += as_float (as_uint (exp_in_range (-lead)) & -(uint) (lead < DECISIVE_LEAD));
    }
  }
}

FUNCTION void
share_by_softmax (const Reader *self, const Ranking *ranking, float *restrict share)
{
  float leads[STRIP], largest[STRIP], selected[STRIP], other[STRIP];
  int close = 0;

  FOR_STRIP (i) {
    leads[i] = ranking->selected.score[i] - ranking->other.score[i];
    largest[i] = fmax (ranking->selected.score[i], ranking->other.score[i]);
    share[i] = leads[i] > 0.0f ? 1.0f : 0.0f;
    close |= fabs (leads[i]) <= DECISIVE_LEAD;
  }
  if (!close)
    return;

  /* A side that is behind by a decisive lead weighs nothing. */
  weigh_side (self, TRUE, largest, selected);
  weigh_side (self, FALSE, largest, other);
  FOR_STRIP (i)
    share[i] = selected[i] / (selected[i] + other[i]);
}

FUNCTION void
read_classes (const Reader *self, Readings *restrict out)
{
  const GsScores *s = &self->p->scores;
  Ranking ranking;
  const Leader *selected = &ranking.selected, *other = &ranking.other;

  rank_classes (self, &ranking);
  if (s->independent) {
    FOR_STRIP (i) {
      const int in = selected->label[i], rest = other->label[i];
      set_reading (
          out, i, (Reading){ 0.0f, selected->score[i] > other->score[i] ? in : rest, in, rest });
    }
  } else {
    FOR_STRIP (i) {
      const Reading found = { 0.0f, 0, selected->label[i], other->label[i] };
      set_reading (out, i, name_winner (found, selected->score[i], other->score[i]));
    }
  }

  if (s->kind == GS_SCORES_PROBABILITIES) {
    const float *from = s->independent ? selected->score : ranking.sum;
    FOR_STRIP (i)
      out->share[i] = unit (from[i]);
  } else if (s->kind == GS_SCORES_SIGMOID || s->independent) {
    FOR_STRIP (i)
      out->share[i] = sigmoid (selected->score[i]);
  } else {
    share_by_softmax (self, &ranking, out->share);
  }
  FOR_STRIP (i)
    out->share[i] += poison_of (ranking.sum[i]);
}

FUNCTION void
read_one_class (const Reader *self, Readings *restrict out)
{
  const int selected = self->p->selected[0];
  float scores[STRIP];

  FOR_STRIP (i)
    scores[i] = strip_score (self, 0, i);
  if (self->p->scores.kind == GS_SCORES_PROBABILITIES) {
    FOR_STRIP (i)
      set_reading (out, i, read_odds (selected, scores[i], unit (scores[i]), 0.5f));
  } else {
    FOR_STRIP (i)
      set_reading (out, i, read_odds (selected, scores[i], sigmoid (scores[i]), 0.0f));
  }
}

static void
read_strip (Reader *self, float at_y, Readings *restrict out)
{
  const GsDecodeParams *p = self->p;
  const Tap down = tap_of_scores (p, p->scores.from_mask.y, p->items.height, at_y);

  self->above = get_planes (self, down.low);
  self->below = get_planes (self, down.high);
  self->t = down.t;
  if (p->scores.kind == GS_SCORES_CLASS_IDS) {
    FOR_STRIP (i)
      set_reading (out, i, read_class_id (p, strip_score (self, 0, i)));
  } else if (p->scores.channels == 1) {
    read_one_class (self, out);
  } else {
    read_classes (self, out);
  }
}

/* The stage's buffers, in their order. */
typedef struct {
  const float *tensor;
  const float4 *cells;
  float *history, *matte;
  uint *labels;
  uchar *labels_out, *matte_out;
  int *notices;
  const GsView *views;
} DecodeBuffers;

/* As enter_reading(). */
static void
enter_strip (const GsDecodeParams *p, const DecodeBuffers *buffers, Smoother *smoother, int x,
    int y, const Readings *restrict r)
{
  const int count = min (STRIP, p->items.width - x), invert = p->invert;
  const gsize at = (gsize) y * p->items.width + x, byte_at = (gsize) y * p->byte_stride + x;
  const float threshold = p->threshold, midpoint = p->scores.independent ? threshold : 0.5f;
  float past[STRIP], shares[STRIP], values[STRIP];
  int own[STRIP], levels[STRIP], spoilt[STRIP], any_spoilt = 0;
  uint packed[STRIP];

  load_strip (past, buffers->history + at, p->is_first ? 0 : count);
  smooth_strip (smoother, x, y, past, r->share, shares);
  FOR_STRIP (i) {
    const int usable = -is_finite (r->share[i]), above = shares[i] > midpoint;
    const int selected = r->selected[i] & usable, other = r->other[i] & usable;
    const int label = r->label[i] & usable;
    const float value = recentre (shares[i], threshold), before = past[i];

    own[i] = above == (r->share[i] > midpoint) ? label : above ? selected : other;
    packed[i] = PACK_LABELS (own[i], invert ? other : selected, invert ? selected : other);
    values[i] = as_float (as_uint (invert ? 1.0f - value : value) & usable);
    levels[i] = (int) (values[i] * 255.0f + 0.5f);
    shares[i] = usable ? shares[i] : before;
    spoilt[i] = ~usable;
  }
  FOR_STRIP (i)
    any_spoilt |= spoilt[i] & -(i < count);
  if (any_spoilt)
    atomic_max (buffers->notices + GS_NOTICE_NO_NUMBER, 1);

  copy_strip (buffers->history + at, shares, count, sizeof *shares);
  copy_strip (buffers->matte + at, values, count, sizeof *values);
  copy_strip (buffers->labels + at, packed, count, sizeof *packed);
  store_bytes (buffers->labels_out + byte_at, own, count);
  store_bytes (buffers->matte_out + byte_at, levels, count);
}

/* Reads @rows rows of the strip that starts at (x, y). */
typedef void BlockReader (
    Reader *reader, const DecodeBuffers *buffers, int x, int y, int rows, Readings *out);

static void
read_block (Reader *reader, const DecodeBuffers *buffers, int x, int y, int rows, Readings *out)
{
  float at[STRIP];

  FOR_STRIP (i)
    at[i] = x + i;
  start_strip (reader, buffers->tensor, at);
  for (int j = 0; j < rows; j++)
    read_strip (reader, y + j, out + j);
}

static void
add_view_to_block (Reader *reader, const DecodeBuffers *buffers, int index, int x, int y, int rows,
    Blend (*blends)[STRIP])
{
  const GsMosaic *mosaic = &reader->p->mosaic;
  const GsView view = buffers->views[index];
  float at[STRIP], across[STRIP];
  int seen = 0;

  FOR_STRIP (i) {
    const float at_x = (x + i + 0.5f) * mosaic->pixel_x;
    across[i] = fmin (at_x - view.source.left, view.source.right - at_x);
    at[i] = (at_x - view.offset_x) / view.scale_x * mosaic->to_own_x - 0.5f;
    seen |= across[i] >= 0.0f;
  }
  if (seen)
    start_strip (reader, buffers->tensor + (gssize) index * mosaic->stride, at);
  for (int j = 0; seen && j < rows; j++) {
    const float at_y = (y + j + 0.5f) * mosaic->pixel_y;
    const float down = fmin (at_y - view.source.top, view.source.bottom - at_y);
    Readings r;

    if (down < 0.0f)
      continue;
    read_strip (reader, (at_y - view.offset_y) / view.scale_y * mosaic->to_own_y - 0.5f, &r);
    FOR_STRIP (i) {
      if (across[i] >= 0.0f)
        blend_view (&blends[j][i], index, across[i], down,
            (Reading){ r.share[i], r.label[i], r.selected[i], r.other[i] });
    }
  }
}

static void
read_mosaic_block (
    Reader *reader, const DecodeBuffers *buffers, int x, int y, int rows, Readings *out)
{
  Blend blends[BLOCK_ROWS][STRIP];

  for (int j = 0; j < rows; j++) {
    FOR_STRIP (i)
      blends[j][i] = empty_blend (reader->p->mosaic.outside);
  }
  for (int index = 0; index < reader->p->mosaic.count; index++)
    add_view_to_block (reader, buffers, index, x, y, rows, blends);
  for (int j = 0; j < rows; j++) {
    FOR_STRIP (i)
      set_reading (out + j, i, read_blend (blends[j][i]));
  }
}

static void
decode_blocks (BlockReader *read, const GsDecodeParams *p, void *const *own, int first, int end)
{
  const DecodeBuffers buffers = { own[0], own[1], own[2], own[3], own[4], own[5], own[6], own[7],
    own[8] };
  Smoother smoother = smoother_of (&p->smoothing, buffers.cells);
  Readings readings[BLOCK_ROWS];
  Reader reader;

  reader.p = p;
  reader.n_channels[0] = reader.n_channels[1] = 0;
  for (int c = 0; c < p->scores.channels; c++) {
    const int chosen = is_selected (p, c + p->scores.independent);
    reader.channels[chosen][reader.n_channels[chosen]++] = c;
  }
  for (int y = first; y < end; y += BLOCK_ROWS) {
    const int rows = min (BLOCK_ROWS, end - y);

    for (int x = 0; x < p->items.width; x += STRIP) {
      read (&reader, &buffers, x, y, rows, readings);
      for (int j = 0; j < rows; j++)
        enter_strip (p, &buffers, &smoother, x, y + j, readings + j);
    }
  }
}

static void
decode_rows (gconstpointer params, void *const *buffers, int first, int end)
{
  decode_blocks (read_block, params, buffers, first, end);
}

static void
decode_mosaic_rows (gconstpointer params, void *const *buffers, int first, int end)
{
  decode_blocks (read_mosaic_block, params, buffers, first, end);
}
