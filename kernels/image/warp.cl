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

/* On one axis: the first tap plus ROUNDER_BITS, and how far the point is past the taps' middle. */
typedef struct {
  uint rounded;
  float lean;
} Place;

/* What one source gives a sample. */
typedef struct {
  Place x, y;
  int visible;
  uint taps[TAPS][TAPS];
} Window;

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
  Place place = { as_uint (rounded), sample - (rounded - ROUNDER) };
  return place;
}

/* A tap's weight, times @scale and plus @base. */
FUNCTION float
tap_weight (int tap, Place place, float scale, float base)
{
  if (TAPS == 4)
    return fma (cubic_weight (tap, place.lean + 0.5f), scale, base);
  return fma (place.lean, tap ? scale : -scale, 0.5f * scale + base);
}

/* The weights of taps @tap and @tap + 1, for add_weighted_pair(). */
FUNCTION uint
weight_pair (int tap, Place x)
{
  uint second = as_uint (tap_weight (tap + 1, x, WEIGHT_UNIT, ROUNDER));

  if (TAPS == 2)
    return (second - ROUNDER_BITS) * 0xFFFF + (uint) WEIGHT_UNIT;
  return permute (as_uint (tap_weight (tap, x, WEIGHT_UNIT, ROUNDER)), second, 0x5410);
}

/* Across in integers, two taps an instruction, into the bits of a float; then down in floats. */
FUNCTION float
filter_byte (const Window *w, int byte)
{
  float sum = TIE_BREAK - ROUNDER / WEIGHT_UNIT;

  FOR (r, TAPS) {
    int row = ROUNDER_BITS;
    UNROLL
    for (int t = 0; t + 1 < TAPS; t += 2)
      row = add_weighted_pair (row, weight_pair (t, w->x), w->taps[r][t], w->taps[r][t + 1], byte);
    sum = fma (as_float ((uint) row), tap_weight (r, w->y, 1.0f / WEIGHT_UNIT, 0.0f), sum);
  }
  return sum;
}

FUNCTION float
filter_deep (const Window *w, Texel texel, int c)
{
  float sum = TIE_BREAK;

  FOR (r, TAPS) {
    float row = 0.0f;
    FOR (t, TAPS)
      row += tap_weight (t, w->x, 1.0f, 0.0f) * component_of (w->taps[r][t], texel, c);
    sum += tap_weight (r, w->y, 1.0f, 0.0f) * row;
  }
  return sum;
}

/* Away from the edge, an alpha that the format lacks needs no sampling. */
FUNCTION int
is_sampled (int job, int source, int at_edge)
{
  return source < jobs[job].n_sources && (at_edge || jobs[job].sources[source].bytes > 0);
}

FUNCTION Value
filter_windows (int job, const Window *windows, int at_edge)
{
  Value value = blank_value ();

  FOR (s, MAX_SOURCES) {
    Texel texel = jobs[job].sources[s];
    FOR (c, 4) {
      if (!is_sampled (job, s, at_edge) || texel.position[c] < 0 ||
          (c == 3 && TAKES_AS_OPAQUE && !at_edge))
        continue;
      if (TAPS == 1)
        value.c[c] = component_of (windows[s].taps[0][0], texel, c);
      else if (texel.depth == 8)
        value.c[c] = filter_byte (&windows[s], texel.position[c] / 8);
      else
        value.c[c] = filter_deep (&windows[s], texel, c);
      if (TAPS == 4)
        value.c[c] = clamp_code (value.c[c], texel.depth);
    }
  }
  return value;
}

FUNCTION void
load_inside (Window *w, GLOBAL const uchar *in, Plane plane, int bytes)
{
  uint origin = plane.offset - ROUNDER_BITS * (plane.stride + bytes);
  GLOBAL const uchar *row = in + (w->y.rounded * plane.stride + (w->x.rounded * bytes + origin));

  FOR (r, TAPS) {
    FOR (t, TAPS)
      w->taps[r][t] = load_texel (row + t * bytes, bytes, 1);
    row += plane.stride;
  }
}

/* Border taps load some texel too, since that is cheaper than a branch. */
FUNCTION void
load_at_edge (Window *w, GLOBAL const uchar *in, Plane plane, int bytes, const SampleAxis *axes,
    uint border, int aligned)
{
  int left = (int) w->x.rounded - ROUNDER_BITS, top = (int) w->y.rounded - ROUNDER_BITS;

  FOR (r, TAPS) {
    int row = w->visible ? fold_tap (EDGES, top + r, axes[1].count) : -1;
    FOR (t, TAPS) {
      int column = fold_tap (EDGES, left + t, axes[0].count);
      uint offset = plane.offset + max (row, 0) * plane.stride + max (column, 0) * bytes;
      uint texel = load_texel (in + offset, bytes, aligned);
      w->taps[r][t] = (row | column) < 0 ? border : texel;
    }
  }
}

FUNCTION void
load_windows (Window *windows, int job, const Frames *frames, GLOBAL const uchar *in,
    const Warp *warp, Pixel pixel, int at_edge, int aligned)
{
  FOR (s, MAX_SOURCES) {
    if (!is_sampled (job, s, at_edge))
      continue;
    Texel texel = jobs[job].sources[s];
    Plane plane = frames->jobs[job].sources[s];
    windows[s].x = find_place (find_sample (job, warp, texel.lattice, 0, pixel, at_edge));
    windows[s].y = find_place (find_sample (job, warp, texel.lattice, 1, pixel, at_edge));
    windows[s].visible = pixel.visible;
    if (at_edge) {
      load_at_edge (&windows[s], in, plane, texel.bytes, warp->jobs[job].axes[texel.lattice],
          warp->jobs[job].borders[s], aligned);
    } else {
      load_inside (&windows[s], in, plane, texel.bytes);
    }
  }
}

/* Notes the alpha of windows that lie inside. */
FUNCTION void
see_alpha (Seen *seen, int job, const Frames *frames, GLOBAL const uchar *in, const Window *windows)
{
  FOR (s, MAX_SOURCES) {
    int left = (int) windows[s].x.rounded - ROUNDER_BITS;
    int top = (int) windows[s].y.rounded - ROUNDER_BITS;
    FOR (i, TAPS * TAPS) {
      int r = i / TAPS, t = i % TAPS;
      if (TAKES_AS_OPAQUE && s == jobs[job].alpha_source)
        seen->texels &= windows[s].taps[r][t];
      if (s < jobs[job].n_sources && has_alpha_under (job, s)) {
        seen->pairs &= load_alpha_pair (in, frames, left + t, 2 * (top + r), 1) &
            load_alpha_pair (in, frames, left + t, 2 * (top + r) + 1, 1);
      }
    }
  }
}

/* The alpha of tap @t in row @r of a source's window. */
FUNCTION float
tap_alpha (int job, int source, const Frames *frames, GLOBAL const uchar *in, const Warp *warp,
    const Window *windows, int r, int t)
{
  int lattice = jobs[job].sources[source].lattice, holder = max (jobs[job].alpha_source, 0);
  const SampleAxis *axes = warp->jobs[job].axes[lattice];
  const Window *w = &windows[source];

  if (!lattice && jobs[job].alpha_source >= 0)
    return component_of (windows[holder].taps[r][t], jobs[job].sources[holder], 3);

  int row = fold_tap (EDGES, (int) w->y.rounded - ROUNDER_BITS + r, axes[1].count);
  int column = fold_tap (EDGES, (int) w->x.rounded - ROUNDER_BITS + t, axes[0].count);
  float alpha = INPUT_HAS_ALPHA ? alpha_under (in, frames, max (column, 0), max (row, 0)) : 255.0f;
  return w->visible && (row | column) >= 0 ? alpha : frames->border[3];
}

/* A quick test, which may also pass windows that prove to be opaque. */
FUNCTION int
may_be_transparent (int job, const Frames *frames, const Window *windows, int lattice)
{
  Seen seen = nothing_seen ();

  if (!INPUT_HAS_ALPHA || lattice)
    return INPUT_HAS_ALPHA || frames->border[3] != 255.0f;
  FOR (i, TAPS * TAPS)
    seen.texels &= windows[max (jobs[job].alpha_source, 0)].taps[i / TAPS][i % TAPS];
  return !saw_only_opaque (job, seen);
}

/* Makes @value's colour again, from each window whose alpha is uneven. */
FUNCTION Value
weigh_windows (Value value, int job, const Frames *frames, GLOBAL const uchar *in, const Warp *warp,
    const Window *windows)
{
  FOR (s, MAX_SOURCES) {
    Texel texel = jobs[job].sources[s];
    int has_colour = (texel.position[0] & texel.position[1] & texel.position[2]) >= 0;
    if (!WEIGHS || s >= jobs[job].n_sources || !has_colour ||
        !may_be_transparent (job, frames, windows, texel.lattice))
      continue;
    Value sums = { { 0.0f, 0.0f, 0.0f, 0.0f } };
    float first = tap_alpha (job, s, frames, in, warp, windows, 0, 0);
    int is_uneven = 0;
    FOR (i, TAPS * TAPS) {
      int r = i / TAPS, t = i % TAPS;
      float alpha = tap_alpha (job, s, frames, in, warp, windows, r, t);
      float weight =
          tap_weight (r, windows[s].y, 1.0f, 0.0f) * tap_weight (t, windows[s].x, 1.0f, 0.0f);
      is_uneven |= alpha != first;
      add_colour (&sums, windows[s].taps[r][t], texel, weight * alpha);
    }
    if (is_uneven)
      take_weighed_colour (&value, sums, texel);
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

/* Returns whether the result stands, which it does not where there is transparency. */
FUNCTION int
warp_inside (int job, const Frames *frames, GLOBAL const uchar *in, GLOBAL uchar *out,
    const Warp *warp, Homogeneous origin, int x, int y)
{
  Seen seen = nothing_seen ();

  FOR (batch, MAX_DOWN / INSIDE_BATCH) {
    Window windows[INSIDE_BATCH][MAX_ACROSS][MAX_SOURCES];
    int first = batch * INSIDE_BATCH, rows = jobs[job].down - first;

    FOR (j, INSIDE_BATCH) {
      FOR (i, MAX_ACROSS) {
        if (i < jobs[job].across && j < rows) {
          load_windows (windows[j][i], job, frames, in, warp,
              find_pixel (job, warp, origin, i, first + j), 0, 1);
        }
      }
    }
    if (rows > 0)
      issue_loads ();
    FOR (j, INSIDE_BATCH) {
      Value values[MAX_ACROSS];
      if (j >= rows)
        continue;
      FOR (i, MAX_ACROSS) {
        if (i >= jobs[job].across)
          continue;
        see_alpha (&seen, job, frames, in, windows[j][i]);
        values[i] = change_light (frames, filter_windows (job, windows[j][i], 0));
      }
      store_across (job, out, frames, x, y + first + j, values);
    }
  }
  return saw_only_opaque (job, seen);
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
      Window windows[EDGE_BATCH][MAX_SOURCES];
      FOR (k, EDGE_BATCH) {
        if (k < batch) {
          load_windows (windows[k], job, frames, in, warp, find_pixel (job, warp, origin, i, j + k),
              1, aligned);
        }
      }
      issue_loads ();
      FOR (k, EDGE_BATCH) {
        if (k >= batch || j + k >= rows)
          continue;
        Value value = filter_windows (job, windows[k], 1);
        value = flatten (frames, weigh_windows (value, job, frames, in, warp, windows[k]));
        store_value (job, out, frames, x + i, y + j + k, change_light (frames, value), aligned);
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

  if (aligned && (is_full & block_is_inside (job, warp, origin)) &&
      warp_inside (job, frames, in, out, warp, origin, x, y))
    return;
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
