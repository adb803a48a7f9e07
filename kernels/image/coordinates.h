/* A warp's arithmetic on coordinates, in the subset of C that the kernels and the CPU both compile.
 * It avoids branches and library calls, so that the CPU's loops over it vectorise. */

/* GsMapKind, GsEdges. */
enum { MAP_PERSPECTIVE = 1, MAP_PINHOLE, MAP_FISHEYE };
enum { EDGES_BORDER, EDGES_CLAMP, EDGES_WRAP, EDGES_MIRROR };

typedef struct {
  float x, y;
} Point;

typedef struct {
  float fx, fy, cx, cy, skew;
  float k[8];
} Lens;

/* One axis of the input's samples on one lattice: pixel p is at sample `p * scale + offset`. */
typedef struct {
  float scale, offset;
  float slack; /* how far outside the samples still counts as on their edge */
  int count;
} SampleAxis;

/* Coordinates are clamped to this, which floats still count in whole numbers. */
#define FAR 1e6f

/* NaN becomes @low. */
FUNCTION float
limit (float x, float low, float high)
{
  x = x > low ? x : low;
  return x < high ? x : high;
}

/* atan (r) / r, by Abramowitz and Stegun's polynomial 4.4.49, which is good to 2e-8. */
FUNCTION float
atan_over_argument (float r)
{
  float inverse = 1.0f / (r > 1.0f ? r : 1.0f);
  float t = r > 1.0f ? inverse * inverse : r * r;
  float p = (0.0028662257f * t - 0.0161657367f) * t + 0.0429096138f;

  p = ((p * t - 0.0752896400f) * t + 0.1065626393f) * t - 0.1420889944f;
  p = ((p * t + 0.1999355085f) * t - 0.3333314528f) * t + 1.0f;
  return r > 1.0f ? (1.57079632679f - p * inverse) * inverse : p;
}

FUNCTION Point
through_lens (int map, const Lens *lens, Point ray)
{
  const float *k = lens->k;
  float x = ray.x, y = ray.y, r2 = x * x + y * y;

  if (map == MAP_PINHOLE) {
    float radial = (1.0f + r2 * (k[0] + r2 * (k[1] + r2 * k[4]))) /
        (1.0f + r2 * (k[5] + r2 * (k[6] + r2 * k[7])));
    ray.x = x * radial + 2.0f * k[2] * x * y + k[3] * (r2 + 2.0f * x * x);
    ray.y = y * radial + 2.0f * k[3] * x * y + k[2] * (r2 + 2.0f * y * y);
  } else {
    float scale = atan_over_argument (sqrt (r2));
    float angle2 = scale * scale * r2;
    scale *= 1.0f + angle2 * (k[0] + angle2 * (k[1] + angle2 * (k[2] + angle2 * k[3])));
    ray.x = x * scale;
    ray.y = y * scale;
  }
  Point pixel = { lens->fx * ray.x + lens->skew * ray.y + lens->cx, lens->fy * ray.y + lens->cy };
  return pixel;
}

/* Brings a pixel coordinate into a wrapped or mirrored picture. Planes of different sizes would
 * drift apart if each folded only its own taps. The margin leaves alone the chroma samples that
 * overhang a picture of odd size. */
FUNCTION float
fold_pixel (int edges, float p, float size)
{
  float folded = p;

  if (edges == EDGES_WRAP) {
    folded = p - size * floor ((p + 0.5f) / size);
  } else if (edges == EDGES_MIRROR) {
    float period = size > 1.0f ? 2.0f * size - 2.0f : 1.0f;
    folded = fabs (p - period * floor (p / period + 0.5f));
  }
  return ((p < -0.75f) | (p > size - 0.25f)) ? folded : p;
}

FUNCTION float
take_up_slack (float sample, SampleAxis axis)
{
  float outside = sample - limit (sample, 0.0f, (float) (axis.count - 1));

  return sample - limit (outside, -axis.slack, axis.slack);
}

/* The sample that tap @index reads, or -1 for the border. */
FUNCTION int
fold_tap (int edges, int index, int count)
{
  if ((unsigned) index < (unsigned) count)
    return index;
  if (edges == EDGES_BORDER)
    return -1;
  if (edges == EDGES_CLAMP || count == 1)
    return index < 0 ? 0 : count - 1;

  int period = edges == EDGES_WRAP ? count : 2 * count - 2;
  index = (index % period + period) % period;
  return index < count ? index : period - index;
}

/* Keys's cubic with a = -0.75: tap @tap of 4, for a point @f past the second. */
FUNCTION float
cubic_weight (int tap, float f)
{
  float near = tap < 2 ? f : 1.0f - f, far = 1.0f - near;

  return tap == 0 || tap == 3 ? -0.75f * near * far * far
                              : (1.25f * near - 2.25f) * near * near + 1.0f;
}
