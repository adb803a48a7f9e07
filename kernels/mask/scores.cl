/* What a pixel's scores mean, and how that enters the matte. */

/* Past this lead, the other classes' share of a softmax is under half a level of the matte. */
#define DECISIVE_LEAD 12.0f

/* Where a mask pixel's scores lie in the tensor. */
typedef struct {
  int index, right, down;
  float tx, ty;
} Site;

FUNCTION Site
site_of (const GsScores *s, float at_x, float at_y)
{
  int x = (int) at_x, y = (int) at_y;
  Site site = { 0, 0, 0, 0.0f, 0.0f };
  if (s->resampled) {
    Tap across = tap_at (s->from_mask.x, at_x), down = tap_at (s->from_mask.y, at_y);
    x = across.low;
    y = down.low;
    site.right = (across.high - x) * s->tensor.x_stride;
    site.down = (down.high - y) * s->tensor.y_stride;
    site.tx = across.t;
    site.ty = down.t;
  }
  site.index = s->tensor.offset + y * s->tensor.y_stride + x * s->tensor.x_stride;
  return site;
}

FUNCTION float
score_at (const GsScores *s, GLOBAL const void *tensor, Site site, int channel)
{
  int i = site.index + channel * s->tensor.channel_stride, h = s->tensor.is_half;
  float first = read_tensor (tensor, h, i);
  if (!s->resampled)
    return first;
  float below = lerp_to (read_tensor (tensor, h, i + site.down),
      read_tensor (tensor, h, i + site.down + site.right), site.tx);
  return lerp_to (
      lerp_to (first, read_tensor (tensor, h, i + site.right), site.tx), below, site.ty);
}

/* The score of a single channel above which the label is 1. */
FUNCTION float
even_odds (const GsScores *s)
{
  return s->kind == GS_SCORES_PROBABILITIES ? 0.5f : 0.0f;
}

typedef struct {
  float share; /* the probability of the selected classes; not finite if a score is not */
  int label;
  int selected, other; /* the likeliest of the selected classes, and of the rest */
} Reading;

FUNCTION int
is_selected (const GsDecodeParams *p, int label)
{
  return (p->selected[label >> 5] >> (label & 31)) & 1;
}

FUNCTION Reading
read_class_id (const GsDecodeParams *p, float score)
{
  Reading r;
  r.label = is_finite (score) ? (int) clamp (score + 0.5f, 0.0f, p->scores.n_classes - 1.0f) : 0;
  r.selected = r.other = r.label;
  r.share = is_selected (p, r.label) + poison_of (score);
  return r;
}

/* @one is the probability of label 1, and @selected has a bit for each of the two labels. */
FUNCTION Reading
read_odds (int selected, float score, float one, float even)
{
  const int has_zero = selected & 1, has_one = selected >> 1 & 1, same = has_zero ^ has_one ^ 1;
  Reading r;
  r.share = has_zero * (1.0f - one) + has_one * one + poison_of (score);
  r.label = score > even;
  r.selected = (same & r.label) | (~same & has_one);
  r.other = (same & r.label) | (~same & has_zero);
  return r;
}

FUNCTION Reading
read_one_score (const GsDecodeParams *p, float score)
{
  return read_odds (p->selected[0], score,
      p->scores.kind == GS_SCORES_PROBABILITIES ? unit (score) : sigmoid (score),
      even_odds (&p->scores));
}

FUNCTION float
softmax_share (const GsDecodeParams *p, GLOBAL const void *tensor, Site site, float largest)
{
  float selected = 0.0f, all = 0.0f;
  for (int c = 0; c < p->scores.channels; c++) {
    float lead = largest - score_at (&p->scores, tensor, site, c);
    float weight = lead < DECISIVE_LEAD ? fast_exp (-lead) : 0.0f;
    selected += is_selected (p, c) ? weight : 0.0f;
    all += weight;
  }
  return selected / all;
}

FUNCTION Reading
read_independent_scores (const GsDecodeParams *p, GLOBAL const void *tensor, Site site)
{
  float best_selected = LOWEST, best_other = p->scores.bar, poison = 0.0f;
  Reading r = { 0.0f, 0, 0, 0 };

  for (int label = 1; label <= p->scores.channels; label++) {
    float score = score_at (&p->scores, tensor, site, label - 1);
    poison += poison_of (score);
    if (is_selected (p, label)) {
      r.selected = score > best_selected ? label : r.selected;
      best_selected = fmax (best_selected, score);
    } else if (score > best_other) {
      r.other = label;
      best_other = score;
    }
  }
  r.label = best_selected > best_other ? r.selected : r.other;
  r.share = poison +
      (p->scores.kind == GS_SCORES_PROBABILITIES ? unit (best_selected) : sigmoid (best_selected));
  return r;
}

/* Sets the label. A side that has no class, and so -1, takes the other's. */
FUNCTION Reading
name_winner (Reading r, float best_selected, float best_other)
{
  r.selected = r.selected < 0 ? max (r.other, 0) : r.selected;
  r.other = r.other < 0 ? r.selected : r.other;
  r.label = best_selected > best_other ? r.selected
      : best_other > best_selected     ? r.other
                                       : min (r.selected, r.other);
  return r;
}

FUNCTION Reading
read_many_scores (const GsDecodeParams *p, GLOBAL const void *tensor, Site site)
{
  float best_selected = LOWEST, best_other = LOWEST, sum = 0.0f, poison = 0.0f;
  Reading r = { 0.0f, 0, -1, -1 };

  for (int c = 0; c < p->scores.channels; c++) {
    float score = score_at (&p->scores, tensor, site, c);
    poison += poison_of (score);
    if (is_selected (p, c)) {
      sum += score;
      r.selected = score > best_selected ? c : r.selected;
      best_selected = fmax (best_selected, score);
    } else if (score > best_other) {
      r.other = c;
      best_other = score;
    }
  }
  r = name_winner (r, best_selected, best_other);

  if (p->scores.kind == GS_SCORES_PROBABILITIES)
    r.share = unit (sum);
  else if (p->scores.kind == GS_SCORES_SIGMOID)
    r.share = sigmoid (best_selected);
  else if (fabs (best_selected - best_other) > DECISIVE_LEAD)
    r.share = best_selected > best_other;
  else
    r.share = softmax_share (p, tensor, site, fmax (best_selected, best_other));
  r.share += poison;
  return r;
}

/* Moves the probability @threshold to the midpoint, and keeps 0 and 1. */
FUNCTION float
recentre (float share, float threshold)
{
  if (threshold == 0.5f)
    return share;
  return share < threshold ? 0.5f * share / threshold
                           : 1.0f - 0.5f * (1.0f - share) / fmax (1.0f - threshold, 1e-6f);
}

FUNCTION Reading
read_site (const GsDecodeParams *p, GLOBAL const void *tensor, Site site)
{
  if (p->scores.kind == GS_SCORES_CLASS_IDS)
    return read_class_id (p, score_at (&p->scores, tensor, site, 0));
  if (p->scores.channels == 1)
    return read_one_score (p, score_at (&p->scores, tensor, site, 0));
  return p->scores.independent ? read_independent_scores (p, tensor, site)
                               : read_many_scores (p, tensor, site);
}

FUNCTION void
enter_reading (int x, int y, const GsDecodeParams *p, Reading r,
    GLOBAL const float4 *RESTRICT cells, GLOBAL float *RESTRICT history,
    GLOBAL float *RESTRICT matte, GLOBAL uint *RESTRICT labels, GLOBAL uchar *RESTRICT labels_out,
    GLOBAL uchar *RESTRICT matte_out, GLOBAL int *RESTRICT notices)
{
  const int i = y * p->items.width + x;

  /* A pixel with no usable score is on the side that renders hide, and leaves the past alone. */
  float value = 0.0f;
  if (is_finite (r.share)) {
    float share = p->smoothing.weight > 0.0f
        ? smooth (&p->smoothing, cells, x, y, history[i], r.share)
        : r.share;
    const float midpoint = p->scores.independent ? p->threshold : 0.5f;
    if ((share > midpoint) != (r.share > midpoint))
      r.label = share > midpoint ? r.selected : r.other;
    history[i] = share;
    value = p->invert ? 1.0f - recentre (share, p->threshold) : recentre (share, p->threshold);
  } else {
    r.label = r.selected = r.other = 0;
    atomic_max (notices + GS_NOTICE_NO_NUMBER, 1);
    if (p->is_first)
      history[i] = 0.0f;
  }

  matte[i] = value;
  labels[i] = p->invert ? PACK_LABELS (r.label, r.other, r.selected)
                        : PACK_LABELS (r.label, r.selected, r.other);
  labels_out[y * p->byte_stride + x] = (uchar) r.label;
  matte_out[y * p->byte_stride + x] = (uchar) (value * 255.0f + 0.5f);
}
