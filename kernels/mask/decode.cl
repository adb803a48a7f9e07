/* From a network's output to labels and a matte, and from those back into the network. */

#if GS_CUDA || GS_OPENCL
FUNCTION void
decode (int x, int y, const GsDecodeParams *p, GLOBAL const void *RESTRICT tensor,
    GLOBAL const float4 *RESTRICT cells, GLOBAL float *RESTRICT history,
    GLOBAL float *RESTRICT matte, GLOBAL uint *RESTRICT labels, GLOBAL uchar *RESTRICT labels_out,
    GLOBAL uchar *RESTRICT matte_out, GLOBAL int *RESTRICT notices)
{
  enter_reading (x, y, p, read_site (p, tensor, site_of (&p->scores, x, y)), cells, history, matte,
      labels, labels_out, matte_out, notices);
}
STAGE (decode, GsDecodeParams,
    (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3), BUFFER (4), BUFFER (5), BUFFER (6),
        BUFFER (7)))
#endif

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
