/* Transparency, for the warp and resize kernels.
 *
 * Both first make their samples as if the input were opaque, and only note the alpha that passes
 * by. That costs less than filtering it. A work-item that has seen any transparency then makes its
 * samples again, with each tap weighed by its alpha. */

#define TAKES_AS_OPAQUE (INPUT_HAS_ALPHA && (WEIGHS || FLATTENS))

/* The bits that all of a work-item's taps have had set. */
typedef struct {
  uint texels; /* of the source that holds alpha */
  uint pairs;  /* of alpha under chroma, two bytes at a time */
} Seen;

FUNCTION Seen
nothing_seen (void)
{
  Seen seen = { 0xFFFFFFFF, 0xFFFF };
  return seen;
}

FUNCTION int
saw_only_opaque (int job, Seen seen)
{
  int source = jobs[job].alpha_source;
  uint mask = source < 0 ? 0 : 255u << max (jobs[job].sources[max (source, 0)].position[3], 0);

  return !TAKES_AS_OPAQUE || ((seen.texels & mask) == mask && seen.pairs == 0xFFFF);
}

/* Whether @source is the first of subsampled chroma, whose alpha lies in a larger plane. */
FUNCTION int
has_alpha_under (int job, int source)
{
  return INPUT_HAS_ALPHA && WEIGHS && jobs[job].sources[source].lattice &&
      (source == 0 || !jobs[job].sources[max (source - 1, 0)].lattice);
}

/* The alpha of the two pixels in @row that chroma column @x covers. One may be padding. */
FUNCTION uint
load_alpha_pair (GLOBAL const uchar *in, const Frames *frames, int x, int row, int aligned)
{
  Plane plane = frames->alpha;

  return load_texel (
      in + (plane.offset + min (row, frames->alpha_last[1]) * plane.stride + 2 * x), 2, aligned);
}

/* The mean alpha of the pixels that chroma sample (@x, @y) covers. */
FUNCTION float
alpha_under (GLOBAL const uchar *in, const Frames *frames, int x, int y)
{
  uint top = load_alpha_pair (in, frames, x, 2 * y, 0);
  uint bottom = load_alpha_pair (in, frames, x, 2 * y + 1, 0);
  int right = 2 * x < frames->alpha_last[0] ? 8 : 0;

  return 0.25f *
      (float) ((top & 255) + (bottom & 255) + (top >> right & 255) + (bottom >> right & 255));
}

/* Whether a tensor's frame counts as opaque: see GsTensorDesc. */
FUNCTION int
alpha_is_unset (int job, const Frames *frames, GLOBAL const uchar *in)
{
  int source = max (jobs[job].alpha_source, 0);
  Texel texel = jobs[job].sources[source];
  Plane plane = frames->jobs[job].sources[source];
  uint width = frames->alpha_last[0] + 1, height = frames->alpha_last[1] + 1, any = 0;

  plane.offset += texel.position[3] / 8;
#pragma unroll 1
  for (int j = 0; j < ALPHA_PROBES && !any; j++) {
    uint row = plane.offset + (2 * j + 1) * height / (2 * ALPHA_PROBES) * plane.stride;
#pragma unroll 4
    for (int i = 0; i < ALPHA_PROBES; i++)
      any |= in[row + (2 * i + 1) * width / (2 * ALPHA_PROBES) * texel.bytes];
  }
  return !any;
}

/* Adds a tap's colour to @sums, times @weight. The weights add up in its alpha. */
FUNCTION void
add_colour (Value *sums, uint word, Texel texel, float weight)
{
  FOR (c, 3) {
    if (texel.position[c] >= 0)
      sums->c[c] += weight * component_of (word, texel, c);
  }
  sums->c[3] += weight;
}

/* Gives @value the colour of @sums, which are weighed by alpha, unless nothing of it would show. */
FUNCTION void
take_weighed_colour (Value *value, Value sums, Texel texel)
{
  float inverse = fast_divide (1.0f, fmax (sums.c[3], 0.5f));

  FOR (c, 3) {
    if (texel.position[c] >= 0 && sums.c[3] >= 0.5f)
      value->c[c] = clamp_code (sums.c[c] * inverse + TIE_BREAK, texel.depth);
  }
}

/* For an output without alpha, puts @value in front of the border's colour. */
FUNCTION Value
flatten (const Frames *frames, Value value)
{
  if (FLATTENS) {
    float clear = (255.0f - rint (value.c[3])) * (1.0f / 255);
    FOR (c, 3)
      value.c[c] += clear * (frames->border[c] - value.c[c]);
    value.c[3] = 255.0f;
  }
  return value;
}
