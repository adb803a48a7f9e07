/* From a network's output to labels and a matte, and from those back into the network. */

#define LOWEST (-3.4028235e38f)

/* Past this lead, the other classes' share of a softmax is under half a level of the matte. */
#define DECISIVE_LEAD 12.0f

FUNCTION float
read_tensor (GLOBAL const void *tensor, int is_half, int index)
{
  return is_half ? half_to_float (((GLOBAL const ushort *) tensor)[index])
                 : ((GLOBAL const float *) tensor)[index];
}

FUNCTION void
write_tensor (GLOBAL void *tensor, int is_half, int index, float value)
{
  if (is_half)
    ((GLOBAL ushort *) tensor)[index] = float_to_half (value);
  else
    ((GLOBAL float *) tensor)[index] = value;
}

FUNCTION int
is_finite (float value)
{
  return (as_uint (value) & 0x7f800000) != 0x7f800000;
}

/* Where a mask pixel's scores lie in the tensor. */
typedef struct {
  int index, right, down;
  float tx, ty;
} Site;

FUNCTION Site
site_of (const GsScores *s, int x, int y)
{
  Site site = { 0, 0, 0, 0.0f, 0.0f };
  if (s->resampled) {
    Tap across = tap_at (s->from_mask.x, x), down = tap_at (s->from_mask.y, y);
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

FUNCTION float
sigmoid (float x)
{
  return 1.0f / (1.0f + fast_exp (-clamp (x, -30.0f, 30.0f)));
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
  r.share = is_selected (p, r.label) + score * 0.0f;
  return r;
}

FUNCTION Reading
read_one_score (const GsDecodeParams *p, float score)
{
  float one = p->scores.kind == GS_SCORES_PROBABILITIES ? unit (score) : sigmoid (score);
  int has_zero = p->selected[0] & 1, has_one = p->selected[0] >> 1 & 1;
  Reading r;
  r.share = (has_zero ? 1.0f - one : 0.0f) + (has_one ? one : 0.0f) + score * 0.0f;
  r.label = score > even_odds (&p->scores);
  r.selected = has_zero == has_one ? r.label : has_one;
  r.other = has_zero == has_one ? r.label : has_zero;
  return r;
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
    poison += score * 0.0f;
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

FUNCTION Reading
read_many_scores (const GsDecodeParams *p, GLOBAL const void *tensor, Site site)
{
  float best_selected = LOWEST, best_other = LOWEST, sum = 0.0f, poison = 0.0f;
  Reading r = { 0.0f, 0, -1, -1 };

  for (int c = 0; c < p->scores.channels; c++) {
    float score = score_at (&p->scores, tensor, site, c);
    poison += score * 0.0f;
    if (is_selected (p, c)) {
      sum += score;
      r.selected = score > best_selected ? c : r.selected;
      best_selected = fmax (best_selected, score);
    } else if (score > best_other) {
      r.other = c;
      best_other = score;
    }
  }
  r.selected = r.selected < 0 ? max (r.other, 0) : r.selected;
  r.other = r.other < 0 ? r.selected : r.other;
  r.label = best_selected > best_other ? r.selected
      : best_other > best_selected     ? r.other
                                       : min (r.selected, r.other);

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

FUNCTION void
decode (int x, int y, const GsDecodeParams *p, GLOBAL const void *RESTRICT tensor,
    GLOBAL const float4 *RESTRICT cells, GLOBAL float *RESTRICT history,
    GLOBAL float *RESTRICT matte, GLOBAL uint *RESTRICT labels, GLOBAL uchar *RESTRICT labels_out,
    GLOBAL uchar *RESTRICT matte_out, GLOBAL int *RESTRICT saw_no_number)
{
  const int i = y * p->items.width + x;
  const Site site = site_of (&p->scores, x, y);
  Reading r;

  if (p->scores.kind == GS_SCORES_CLASS_IDS)
    r = read_class_id (p, score_at (&p->scores, tensor, site, 0));
  else if (p->scores.channels == 1)
    r = read_one_score (p, score_at (&p->scores, tensor, site, 0));
  else if (p->scores.independent)
    r = read_independent_scores (p, tensor, site);
  else
    r = read_many_scores (p, tensor, site);

  /* A pixel with no usable score is on the side that renders hide, and leaves the past alone. */
  float value = 0.0f;
  if (is_finite (r.share)) {
    float share = p->smoothing > 0.0f ? smooth (p, cells, x, y, history[i], r.share) : r.share;
    const float midpoint = p->scores.independent ? p->threshold : 0.5f;
    if ((share > midpoint) != (r.share > midpoint))
      r.label = share > midpoint ? r.selected : r.other;
    history[i] = share;
    value = p->invert ? 1.0f - recentre (share, p->threshold) : recentre (share, p->threshold);
  } else {
    r.label = r.selected = r.other = 0;
    atomic_max (saw_no_number, 1);
    if (p->is_first)
      history[i] = 0.0f;
  }

  matte[i] = value;
  labels[i] = p->invert ? PACK_LABELS (r.label, r.other, r.selected)
                        : PACK_LABELS (r.label, r.selected, r.other);
  labels_out[y * p->byte_stride + x] = (uchar) r.label;
  matte_out[y * p->byte_stride + x] = (uchar) (value * 255.0f + 0.5f);
}
STAGE (decode, GsDecodeParams,
    (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3), BUFFER (4), BUFFER (5), BUFFER (6),
        BUFFER (7)))

FUNCTION int
label_by_scores (const GsScores *s, GLOBAL const void *tensor, Tap x, Tap y)
{
  const Site a = site_of (s, x.low, y.low), b = site_of (s, x.high, y.low);
  const Site c = site_of (s, x.low, y.high), d = site_of (s, x.high, y.high);
  float best = s->independent ? s->bar : LOWEST;
  int label = 0;

  for (int k = 0; k < s->channels; k++) {
    float score = lerp_to (lerp_to (score_at (s, tensor, a, k), score_at (s, tensor, b, k), x.t),
        lerp_to (score_at (s, tensor, c, k), score_at (s, tensor, d, k), x.t), y.t);
    label = score > best ? k + s->independent : label;
    best = fmax (best, score);
  }
  return s->channels == 1 ? best > even_odds (s) : label;
}

FUNCTION int
label_by_votes (const int corners[4], Tap x, Tap y)
{
  const float weights[4] = { (1.0f - x.t) * (1.0f - y.t), x.t * (1.0f - y.t), (1.0f - x.t) * y.t,
    x.t * y.t };
  float most = -1.0f;
  int label = 0;

  UNROLL
  for (int i = 0; i < 4; i++) {
    float votes = 0.0f;
    UNROLL
    for (int j = 0; j < 4; j++)
      votes += corners[j] == corners[i] ? weights[j] : 0.0f;
    label = votes > most ? corners[i] : label;
    most = fmax (most, votes);
  }
  return label;
}

/* The label of a frame's pixel. Among four mask pixels that agree, interpolation can give no other
 * label, so scores are read only along the boundaries. */
FUNCTION void
spread_labels (int x, int y, const GsLabelsParams *p, GLOBAL const void *RESTRICT tensor,
    GLOBAL const uint *RESTRICT labels, GLOBAL uchar *RESTRICT frame)
{
  GLOBAL uchar *out = frame + p->out.offset + (ulong) y * p->out.stride + x;
  const int which = p->from_scores ? LABEL_OWN : *out > 127 ? LABEL_INSIDE : LABEL_OUTSIDE;
  const Tap across = tap_at (p->to_mask.x, x), down = tap_at (p->to_mask.y, y);
  GLOBAL const uint *top = labels + down.low * p->to_mask.stride;
  GLOBAL const uint *bottom = labels + down.high * p->to_mask.stride;
  const int corners[4] = { UNPACK_LABEL (top[across.low], which),
    UNPACK_LABEL (top[across.high], which), UNPACK_LABEL (bottom[across.low], which),
    UNPACK_LABEL (bottom[across.high], which) };

  if (corners[0] == corners[1] && corners[0] == corners[2] && corners[0] == corners[3])
    *out = (uchar) corners[0];
  else if (p->from_scores && p->scores.kind != GS_SCORES_CLASS_IDS)
    *out = (uchar) label_by_scores (&p->scores, tensor, across, down);
  else
    *out = (uchar) label_by_votes (corners, across, down);
}
STAGE (spread_labels, GsLabelsParams, (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2)))

FUNCTION void
feed_back (int x, int y, const GsFeedBackParams *p, GLOBAL const float *RESTRICT history,
    GLOBAL void *RESTRICT tensor)
{
  write_tensor (tensor, p->tensor.is_half,
      p->tensor.offset + y * p->tensor.y_stride + x * p->tensor.x_stride,
      sample_float (
          history, p->to_mask.stride, tap_at (p->to_mask.x, x), tap_at (p->to_mask.y, y)));
}
STAGE (feed_back, GsFeedBackParams, (x, y, &p, BUFFER (0), BUFFER (1)))

FUNCTION void
scrub (int x, int y, const GsScrubParams *p, GLOBAL void *tensor)
{
  uint i = y * p->items.width + x;
  if (i < p->count && !is_finite (read_tensor (tensor, p->is_half, p->offset + i)))
    write_tensor (tensor, p->is_half, p->offset + i, 0.0f);
}
STAGE (scrub, GsScrubParams, (x, y, &p, BUFFER (0)))

/* Each item takes a row, and adds it to the tallies run by run. */
FUNCTION void
measure (int y, const GsMeasureParams *p, GLOBAL const uint *labels, GLOBAL GsClassTally *tallies)
{
  GLOBAL const uint *row = labels + (p->first_y + y) * p->mask.width;

  for (int start = p->first_x, end = start; start <= p->last_x; start = end) {
    const int label = UNPACK_LABEL (row[start], LABEL_OWN);
    while (end <= p->last_x && UNPACK_LABEL (row[end], LABEL_OWN) == label)
      end++;
    atomic_add (&tallies[label].area, end - start);
    atomic_max (&tallies[label].from_left, p->mask.width - start);
    atomic_max (&tallies[label].from_top, p->mask.height - (p->first_y + y));
    atomic_max (&tallies[label].right, end);
    atomic_max (&tallies[label].bottom, p->first_y + y + 1);
  }
}
STAGE (measure, GsMeasureParams, (y, &p, BUFFER (0), BUFFER (1)))
