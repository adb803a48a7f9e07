/* The warp. A work-item makes a small block of samples. If all their taps lie inside the picture,
 * it runs straight-line code that has every load in flight at once. */

/* Weights across are whole multiples of 1 / WEIGHT_UNIT, which leaves a row's sum under 2^22. */
#define WEIGHT_UNIT 8192.0f

/* The most that rounding can move a point off the line between its neighbours, in samples. */
#define MARGIN (1.0f / 32)

typedef struct {
  float x, y, w;
} Homogeneous;

typedef struct {
  Point at;
  int visible; /* in front of the horizon */
} Pixel;

/* On one axis: the first tap, and how far the point is past the nearest tap before it. */
typedef struct {
  int tap;
  float fraction;
} Place;

FUNCTION float
reciprocal (float x)
{
#if GS_PTX_ARCH
  float result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
#else
  return 1.0f / x;
#endif
}

/* Adds two bytes of @bytes, the low or the @high pair, times the two signed halves of @weights. */
FUNCTION int
add_weighted_pair (int sum, uint weights, uint bytes, int high)
{
#if GS_PTX_ARCH >= 61
  if (high)
    asm("dp2a.hi.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(bytes));
  else
    asm("dp2a.lo.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(bytes));
  return sum;
#else
  bytes >>= 16 * high;
  return sum + (short) weights * (int) (bytes & 255) +
      (short) (weights >> 16) * (int) (bytes >> 8 & 255);
#endif
}

FUNCTION float
apply_row (const WarpJob *warp, int row, float x, float y)
{
  const float *coarse = warp->coarse + 3 * row, *fine = warp->fine + 3 * row;

  return fma (fine[0], x, fma (fine[1], y, fine[2])) +
      fma (coarse[0], x, fma (coarse[1], y, coarse[2]));
}

FUNCTION Homogeneous
apply_matrix (const WarpJob *warp, int x, int y)
{
  float fx = (float) x, fy = (float) y;
  Homogeneous p = { apply_row (warp, 0, fx, fy), apply_row (warp, 1, fx, fy),
    apply_row (warp, 2, fx, fy) };
  return p;
}

FUNCTION Homogeneous
move (Homogeneous p, const WarpJob *warp, int axis, int samples)
{
  if (samples) {
    p.x = fma (warp->steps[axis][0], (float) samples, p.x);
    p.y = fma (warp->steps[axis][1], (float) samples, p.y);
    p.w = fma (warp->steps[axis][2], (float) samples, p.w);
  }
  return p;
}

/* The input pixel of the sample @i across and @j down from @origin. */
FUNCTION Pixel
find_pixel (int job, const Warp *warp, Homogeneous origin, int i, int j)
{
  const WarpJob *ours = &warp->jobs[job];
  Homogeneous p = move (move (origin, ours, 0, i), ours, 1, j);
  float inverse = reciprocal (p.w);
  Pixel pixel = { { p.x * inverse, p.y * inverse }, p.w > 0.0f };

  if (MAP != MAP_PERSPECTIVE)
    pixel.at = through_lens (MAP, &warp->lens, pixel.at);
  if (EDGES == EDGES_WRAP || EDGES == EDGES_MIRROR) {
    pixel.at.x = fold_pixel (EDGES, pixel.at.x, (float) ours->axes[0][0].count);
    pixel.at.y = fold_pixel (EDGES, pixel.at.y, (float) ours->axes[0][1].count);
  }
  return pixel;
}

/* Where @pixel is among a lattice's samples, less what makes rounding it find the first tap. */
FUNCTION float
find_sample (int job, const Warp *warp, int lattice, int axis, Pixel pixel, int at_edge)
{
  SampleAxis samples = warp->jobs[job].axes[lattice][axis];
  float sample = axis ? pixel.at.y : pixel.at.x;

  if (lattice)
    sample = sample * samples.scale + samples.offset;
  if (at_edge)
    sample = limit (sample, -FAR, FAR);
  if (at_edge && EDGES == EDGES_BORDER)
    sample = take_up_slack (sample, samples);
  return TAPS == 1 ? sample + TIE_BREAK : sample - 0.5f * (TAPS - 1);
}

FUNCTION Place
find_place (float sample)
{
  float rounded = sample + ROUNDER;
  Place place = { as_int (rounded) - ROUNDER_BITS, sample - (rounded - ROUNDER) + 0.5f };
  return place;
}

FUNCTION float
tap_weight (int tap, float fraction)
{
  return TAPS == 4 ? cubic_weight (tap, fraction) : tap ? fraction : 1.0f - fraction;
}

/* The weights of taps @tap and @tap + 1, for add_weighted_pair(). */
FUNCTION uint
weight_pair (int tap, float fraction)
{
  uint second = as_uint (fma (tap_weight (tap + 1, fraction), WEIGHT_UNIT, ROUNDER));

  if (TAPS == 2)
    return (second - ROUNDER_BITS) * 0xFFFF + (uint) WEIGHT_UNIT;
  return permute (as_uint (fma (tap_weight (tap, fraction), WEIGHT_UNIT, ROUNDER)), second, 0x5410);
}

/* Across in integers, two taps an instruction, into the bits of a float; then down in floats. */
FUNCTION float
filter_byte (uint taps[TAPS][TAPS], int byte, Place x, Place y)
{
  float sum = TIE_BREAK - ROUNDER / WEIGHT_UNIT;

  FOR (r, TAPS) {
    int row = ROUNDER_BITS;
    FOR (pair, TAPS / 2) {
      uint bytes = permute (taps[r][2 * pair], taps[r][2 * pair + 1], byte < 2 ? 0x5140 : 0x7362);
      row = add_weighted_pair (row, weight_pair (2 * pair, x.fraction), bytes, byte & 1);
    }
    sum = fma (as_float ((uint) row), tap_weight (r, y.fraction) * (1.0f / WEIGHT_UNIT), sum);
  }
  return sum;
}

FUNCTION float
filter_deep (uint taps[TAPS][TAPS], Texel texel, int c, Place x, Place y)
{
  float sum = TIE_BREAK;

  FOR (r, TAPS) {
    float row = 0.0f;
    FOR (t, TAPS)
      row += tap_weight (t, x.fraction) * component_of (taps[r][t], texel, c);
    sum += tap_weight (r, y.fraction) * row;
  }
  return sum;
}

FUNCTION void
filter (Value *value, uint taps[TAPS][TAPS], Texel texel, Place x, Place y)
{
  FOR (c, 4) {
    if (texel.position[c] < 0)
      continue;
    if (TAPS == 1)
      value->c[c] = component_of (taps[0][0], texel, c);
    else if (texel.depth == 8)
      value->c[c] = filter_byte (taps, texel.position[c] / 8, x, y);
    else
      value->c[c] = filter_deep (taps, texel, c, x, y);
    if (TAPS == 4)
      value->c[c] = clamp_code (value->c[c], texel.depth);
  }
}

FUNCTION void
load_inside (
    uint taps[TAPS][TAPS], GLOBAL const uchar *in, Plane plane, int bytes, Place x, Place y)
{
  GLOBAL const uchar *row = in + (plane.offset + y.tap * plane.stride + x.tap * bytes);

  FOR (r, TAPS) {
    FOR (t, TAPS)
      taps[r][t] = load_texel (row + t * bytes, bytes, 1);
    row += plane.stride;
  }
}

/* Border taps load some texel too, since that is cheaper than a branch. */
FUNCTION void
load_at_edge (uint taps[TAPS][TAPS], GLOBAL const uchar *in, Plane plane, int bytes, Place x,
    Place y, const SampleAxis *axes, uint border, int visible, int aligned)
{
  FOR (r, TAPS) {
    int row = visible ? fold_tap (EDGES, y.tap + r, axes[1].count) : -1;
    FOR (t, TAPS) {
      int column = fold_tap (EDGES, x.tap + t, axes[0].count);
      uint offset = plane.offset + max (row, 0) * plane.stride + max (column, 0) * bytes;
      uint texel = load_texel (in + offset, bytes, aligned);
      taps[r][t] = (row | column) < 0 ? border : texel;
    }
  }
}

FUNCTION Value
sample_sources (int job, const Frames *frames, GLOBAL const uchar *in, const Warp *warp,
    Pixel pixel, int at_edge, int aligned)
{
  Value value = blank_value ();

  FOR (s, MAX_SOURCES) {
    Texel texel = jobs[job].sources[s];
    if (s >= jobs[job].n_sources || (!at_edge && texel.bytes == 0))
      continue;
    Plane plane = frames->jobs[job].sources[s];
    Place x = find_place (find_sample (job, warp, texel.lattice, 0, pixel, at_edge));
    Place y = find_place (find_sample (job, warp, texel.lattice, 1, pixel, at_edge));
    uint taps[TAPS][TAPS];
    if (at_edge) {
      load_at_edge (taps, in, plane, texel.bytes, x, y, warp->jobs[job].axes[texel.lattice],
          warp->jobs[job].borders[s], pixel.visible, aligned);
    } else {
      load_inside (taps, in, plane, texel.bytes, x, y);
    }
    filter (&value, taps, texel, x, y);
  }
  return value;
}

FUNCTION int
is_inside (int job, const Warp *warp, Pixel pixel)
{
  int inside = pixel.visible;

  FOR (s, MAX_SOURCES) {
    int lattice = jobs[job].sources[s].lattice;
    FOR (axis, 2) {
      float sample = find_sample (job, warp, lattice, axis, pixel, 0);
      float last = (float) (warp->jobs[job].axes[lattice][axis].count - TAPS);
      if (s < jobs[job].n_sources)
        inside &= (sample > MARGIN - 0.5f) & (sample < last + (0.5f - MARGIN));
    }
  }
  return inside;
}

/* A perspective keeps lines straight, so it is enough to test the ends of each column. */
FUNCTION int
block_is_inside (int job, const Warp *warp, Homogeneous origin)
{
  int straight = MAP == MAP_PERSPECTIVE && (EDGES == EDGES_BORDER || EDGES == EDGES_CLAMP);
  int inside = 1;

  FOR (j, MAX_DOWN) {
    FOR (i, MAX_ACROSS) {
      int is_end = j == 0 || j == jobs[job].down - 1;
      if (i < jobs[job].across && j < jobs[job].down && (is_end || !straight))
        inside &= is_inside (job, warp, find_pixel (job, warp, origin, i, j));
    }
  }
  return inside;
}

/* Neighbours that fill a word go out in one store. */
FUNCTION void
store_across (int job, GLOBAL uchar *out, const Frames *frames, int x, int y, const Value *values)
{
  FOR (s, MAX_SINKS) {
    if (s >= jobs[job].n_sinks)
      continue;
    Texel sink = jobs[job].sinks[s];
    int bytes = sink.bytes * jobs[job].across;
    int joins = sink.whole && sink.bytes < bytes && bytes <= 4;
    uint word = 0;
    FOR (i, MAX_ACROSS) {
      if (i >= jobs[job].across)
        continue;
      uint texel = pack_texel (job, s, frames, values[i]);
      uint selector = sink.bytes == 2 ? 0x5410 : 0x3210 + ((4 - i) << 4 * i);
      if (joins)
        word = i ? permute (word, texel, selector) : texel;
      else
        store_texel (job, s, out, frames, x + i, y, texel, 1);
    }
    if (joins && bytes == 4)
      *(GLOBAL uint *) sink_address (job, s, out, frames, x, y) = word;
    else if (joins)
      *(GLOBAL ushort *) sink_address (job, s, out, frames, x, y) = word;
  }
}

FUNCTION void
warp_inside (int job, const Frames *frames, GLOBAL const uchar *in, GLOBAL uchar *out,
    const Warp *warp, Homogeneous origin, int x, int y)
{
  Value values[MAX_DOWN][MAX_ACROSS];

  FOR (j, MAX_DOWN) {
    FOR (i, MAX_ACROSS) {
      if (i < jobs[job].across && j < jobs[job].down) {
        values[j][i] =
            sample_sources (job, frames, in, warp, find_pixel (job, warp, origin, i, j), 0, 1);
      }
    }
  }
  FOR (j, MAX_DOWN) {
    if (j < jobs[job].down)
      store_across (job, out, frames, x, y + j, values[j]);
  }
}

/* Takes @batch rows at a time: one would wait for memory once for each. */
FUNCTION void
warp_at_edge (int job, const Frames *frames, GLOBAL const uchar *in, GLOBAL uchar *out,
    const Warp *warp, Homogeneous origin, int x, int y, int aligned)
{
  int batch = aligned ? min (EDGE_BATCH, jobs[job].down) : 1;
  int columns = min (jobs[job].across, frames->jobs[job].width - x);
  int rows = min (jobs[job].down, frames->jobs[job].height - y);

#pragma unroll 1
  for (int i = 0; i < columns; i++) {
#pragma unroll 1
    for (int j = 0; j < rows; j += batch) {
      Value values[EDGE_BATCH];
      FOR (k, EDGE_BATCH) {
        if (k < batch) {
          Pixel pixel = find_pixel (job, warp, origin, i, j + k);
          values[k] = sample_sources (job, frames, in, warp, pixel, 1, aligned);
        }
      }
      FOR (k, EDGE_BATCH) {
        if (k < batch && j + k < rows)
          store_value (job, out, frames, x + i, y + j + k, values[k], aligned);
      }
    }
  }
}

FUNCTION void
warp_job (int job, const Frames *frames, GLOBAL const uchar *in, GLOBAL uchar *out,
    const Warp *warp, int aligned)
{
  int x = first_column (job, frames), y = first_row (job);
  Homogeneous origin = apply_matrix (&warp->jobs[job], x, y);
  int is_full = (x + jobs[job].across <= frames->jobs[job].width) &
      (y + jobs[job].down <= frames->jobs[job].height);

  if (aligned && (is_full & block_is_inside (job, warp, origin)))
    warp_inside (job, frames, in, out, warp, origin, x, y);
  else
    warp_at_edge (job, frames, in, out, warp, origin, x, y, aligned);
}

KERNEL (GROUP_X, GROUP_Y)
warp (GLOBAL const uchar *RESTRICT in, GLOBAL uchar *RESTRICT out, Frames frames, Warp geometry)
{
  if (IN_FIRST_JOB (frames))
    warp_job (0, &frames, in, out, &geometry, 1);
  else
    warp_job (N_JOBS - 1, &frames, in, out, &geometry, 1);
}

KERNEL (GROUP_X, GROUP_Y)
warp_unaligned (
    GLOBAL const uchar *RESTRICT in, GLOBAL uchar *RESTRICT out, Frames frames, Warp geometry)
{
  if (IN_FIRST_JOB (frames))
    warp_job (0, &frames, in, out, &geometry, 0);
  else
    warp_job (N_JOBS - 1, &frames, in, out, &geometry, 0);
}
