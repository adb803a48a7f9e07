/* The resize. A work-item makes up to four samples of one column. It filters each input row that
 * they need across, once, and adds the result into all of them, so rows that their windows share
 * are read once, with no barrier and at any ratio.
 *
 * Taps are taken in blocks of ROW_CHUNK by TAP_CHUNK, which the tables are padded to with zero
 * weights, so that a block's loads are all in flight at once. */

/* Bytes are filtered across in integers, two taps an instruction, and each word holds two weights.
 */
#if TAPS_PER_WORD == 2
typedef int Sum;
#else
typedef float Sum;
#endif

typedef struct {
  Sum c[4];
} Sums;

FUNCTION void
add_taps (Sums *sums, const uint *words, const uint *weights, Texel texel)
{
  FOR (c, 4) {
    FOR (w, TAP_CHUNK / TAPS_PER_WORD) {
      if (texel.position[c] < 0)
        continue;
#if TAPS_PER_WORD == 2
      sums->c[c] = add_weighted_pair (
          sums->c[c], weights[w], words[2 * w], words[2 * w + 1], texel.position[c] / 8);
#else
      sums->c[c] += component_of (words[w], texel, c) * as_float (weights[w]);
#endif
    }
  }
}

/* Filters @n_rows of the listed @rows across. */
FUNCTION void
filter_rows (Sums *sums, Seen *seen, GLOBAL const uchar *in, Plane plane, Texel texel,
    GLOBAL const uint *rows, int n_rows, GLOBAL const uint *weights, int n_taps, int columns,
    int aligned)
{
  Sums zero = { { 0, 0, 0, 0 } };
  uint offsets[ROW_CHUNK];
  int first = 0;

  FOR (r, ROW_CHUNK) {
    sums[r] = zero;
    offsets[r] = r < n_rows ? plane.offset + rows[r] * plane.stride : 0;
  }
#if GS_PTX_ARCH /* Mesa cannot parse a do loop with a hint */
#pragma unroll 1
#endif
  do {
    uint chunk[TAP_CHUNK / TAPS_PER_WORD], words[ROW_CHUNK][TAP_CHUNK];
    FOR (w, TAP_CHUNK / TAPS_PER_WORD) {
      chunk[w] = *weights;
      weights += columns;
    }
    FOR (r, ROW_CHUNK) {
      GLOBAL const uchar *from = in + (offsets[r] + first * texel.bytes);
      FOR (t, TAP_CHUNK)
        words[r][t] = r < n_rows ? load_texel (from + t * texel.bytes, texel.bytes, aligned) : 0;
    }
    issue_loads ();
    FOR (r, ROW_CHUNK) {
      if (r < n_rows)
        add_taps (&sums[r], words[r], chunk, texel);
      FOR (t, TAP_CHUNK) {
        if (r < n_rows && texel.position[3] >= 0)
          seen->texels &= words[r][t];
      }
    }
    first += TAP_CHUNK;
  } while (!ONE_TAP_CHUNK && first < n_taps);
}

/* Notes the alpha under the chroma taps of a block. */
FUNCTION void
see_alpha_under (Seen *seen, const Frames *frames, GLOBAL const uchar *in, GLOBAL const uint *rows,
    ResizeTaps taps, int left, int aligned)
{
#pragma unroll 2
  for (int r = 0; r < taps.n_rows; r++) {
    int first = 0;
#if GS_PTX_ARCH /* Mesa cannot parse a do loop with a hint */
#pragma unroll 1
#endif
    do {
      FOR (i, 2 * TAP_CHUNK) {
        seen->pairs &=
            load_alpha_pair (in, frames, left + first + i / 2, 2 * rows[r] + i % 2, aligned);
      }
      first += TAP_CHUNK;
    } while (!ONE_TAP_CHUNK && first < taps.n_taps);
  }
}

FUNCTION void
filter_source (Value *values, Seen *seen, int job, int source, const Frames *frames,
    GLOBAL const uchar *in, GLOBAL const uint *table, const ResizeJob *resize, int column,
    int block, int aligned)
{
  Texel texel = jobs[job].sources[source];
  ResizeTaps taps = resize->taps[texel.lattice];
  Plane plane = frames->jobs[job].sources[source];
  GLOBAL const uint *rows = table + (taps.rows + block * taps.n_rows);
  GLOBAL const float4 *down =
      (GLOBAL const float4 *) (table + taps.row_weights) + block * taps.n_rows;
  int n_rows = aligned ? ROW_CHUNK : 1;
  Value totals[4];

  if (has_alpha_under (job, source))
    see_alpha_under (seen, frames, in, rows, taps, table[taps.starts + column], aligned);
  plane.offset += table[taps.starts + column] * texel.bytes;
  FOR (j, 4) {
    FOR (c, 4)
      totals[j].c[c] = TIE_BREAK;
  }
#pragma unroll 1
  for (int first = 0; first < taps.n_rows; first += n_rows) {
    Sums sums[ROW_CHUNK];
    float4 weights[ROW_CHUNK];
    FOR (r, ROW_CHUNK)
      weights[r] = down[first + (r < n_rows ? r : 0)];
    filter_rows (sums, seen, in, plane, texel, rows + first, n_rows,
        table + (taps.weights + column), taps.n_taps, resize->width, aligned);
    FOR (r, ROW_CHUNK) {
      if (r >= n_rows)
        continue;
      FOR (c, 4) {
        float sum = (float) sums[r].c[c];
        totals[0].c[c] += weights[r].x * sum;
        totals[1].c[c] += weights[r].y * sum;
        totals[2].c[c] += weights[r].z * sum;
        totals[3].c[c] += weights[r].w * sum;
      }
    }
  }
  FOR (j, 4) {
    FOR (c, 4) {
      if (texel.position[c] >= 0 && !(c == 3 && TAKES_AS_OPAQUE))
        values[j].c[c] = clamp_code (totals[j].c[c], texel.depth);
    }
  }
}

/* ---- Where there is transparency ---- */

/* The weight of tap @tap, given its column's first word of weights. */
FUNCTION float
weight_across (GLOBAL const uint *weights, int columns, int tap)
{
  uint word = weights[(uint) tap / TAPS_PER_WORD * columns];

  return TAPS_PER_WORD == 2 ? (float) (short) (word >> 16 * (tap & 1)) : as_float (word);
}

/* The alpha of @word, which is @texel number (@x, @y). */
FUNCTION float
find_alpha (GLOBAL const uchar *in, const Frames *frames, uint word, Texel texel, int x, int y)
{
  if (texel.position[3] >= 0)
    return component_of (word, texel, 3);
  if (texel.lattice)
    return alpha_under (in, frames, x, y);
  return (float) in[frames->alpha.offset + y * frames->alpha.stride + x];
}

/* Samples a source for row @j of a block. Returns whether any tap with a weight is transparent. */
FUNCTION int
weigh_source (Value *value, int job, int source, const Frames *frames, GLOBAL const uchar *in,
    GLOBAL const uint *table, const ResizeJob *resize, int column, int block, int j, int aligned)
{
  Texel texel = jobs[job].sources[source];
  ResizeTaps taps = resize->taps[texel.lattice];
  Plane plane = frames->jobs[job].sources[source];
  int left = table[taps.starts + column], is_transparent = 0;
  Value plain = { { 0.0f, 0.0f, 0.0f, 0.0f } }, weighed = plain;

#pragma unroll 1
  for (int r = block * taps.n_rows; r < (block + 1) * taps.n_rows; r++) {
    float down = as_float (table[taps.row_weights + 4 * r + j]);
    int y = table[taps.rows + r];
    GLOBAL const uchar *from = in + (plane.offset + y * plane.stride + left * texel.bytes);
#pragma unroll 1
    for (int t = 0; t < taps.n_taps && down != 0.0f; t++, from += texel.bytes) {
      float weight = down * weight_across (table + (taps.weights + column), resize->width, t);
      uint word = load_texel (from, texel.bytes, aligned);
      float alpha = find_alpha (in, frames, word, texel, left + t, y);
      is_transparent |= (weight != 0.0f) & (alpha != 255.0f);
      add_colour (&plain, word, texel, weight);
      add_colour (&weighed, word, texel, weight * alpha);
    }
  }
  FOR (c, 4) {
    if (texel.position[c] >= 0)
      value->c[c] = clamp_code ((c == 3 ? weighed.c[3] : plain.c[c]) + TIE_BREAK, texel.depth);
  }
  if (WEIGHS)
    take_weighed_colour (value, weighed, texel);
  return is_transparent;
}

FUNCTION void
weigh_block (int job, const Frames *frames, GLOBAL const uchar *in, GLOBAL uchar *out,
    GLOBAL const uint *table, const ResizeJob *resize, int aligned)
{
  int x = first_column (job, frames), y = first_row (job), down = jobs[job].down;
  int end = min (down, resize->y + resize->height - y);

#pragma unroll 1
  for (int j = max (resize->y - y, 0); j < end; j++) {
    Value value = blank_value ();
    int is_transparent = 0;
    FOR (s, MAX_SOURCES) {
      if (s < jobs[job].n_sources) {
        is_transparent |= weigh_source (&value, job, s, frames, in, table, resize, x - resize->x,
            GLOBAL_ID (1) - (uint) resize->y / down, j, aligned);
      }
    }
    if (is_transparent)
      store_value (
          job, out, frames, x, y + j, change_light (frames, flatten (frames, value)), aligned);
  }
}

/* ---- The kernels ---- */

FUNCTION void
resize_job (int job, const Frames *frames, GLOBAL const uchar *in, GLOBAL uchar *out,
    GLOBAL const uint *table, const Resize *geometry, int aligned)
{
  const ResizeJob *resize = &geometry->jobs[job];
  int x = first_column (job, frames), y = first_row (job), down = jobs[job].down;
  int in_picture = x >= resize->x && x < resize->x + resize->width && y + down > resize->y &&
      y < resize->y + resize->height;
  Value values[4];
  Seen seen = nothing_seen ();

  if (x >= frames->jobs[job].width)
    return;
  FOR (j, 4)
    values[j] = blank_value ();
  FOR (s, MAX_SOURCES) {
    if (s < jobs[job].n_sources && in_picture) {
      filter_source (values, &seen, job, s, frames, in, table, resize, x - resize->x,
          GLOBAL_ID (1) - (uint) resize->y / down, aligned);
    }
  }
  FOR (j, 4) {
    int shows = in_picture && (uint) (y + j - resize->y) < (uint) resize->height;
    values[j] = change_light (frames, values[j]);
    FOR (s, MAX_SINKS) {
      if (j < down && s < jobs[job].n_sinks && y + j < frames->jobs[job].height) {
        uint texel = shows ? pack_texel (job, s, frames, values[j]) : resize->borders[s];
        store_texel (job, s, out, frames, x, y + j, texel, aligned);
      }
    }
  }
  if (!saw_only_opaque (job, seen) && !(TENSOR_CHANNELS && alpha_is_unset (job, frames, in)))
    weigh_block (job, frames, in, out, table, resize, aligned);
}

KERNEL (GROUP_X, GROUP_Y)
resize (GLOBAL const uchar *RESTRICT in, GLOBAL uchar *RESTRICT out, Frames frames, Resize geometry,
    GLOBAL const uint *RESTRICT table)
{
  if (IN_FIRST_JOB (frames))
    resize_job (0, &frames, in, out, table, &geometry, 1);
  else
    resize_job (N_JOBS - 1, &frames, in, out, table, &geometry, 1);
}

KERNEL (GROUP_X, GROUP_Y)
resize_unaligned (GLOBAL const uchar *RESTRICT in, GLOBAL uchar *RESTRICT out, Frames frames,
    Resize geometry, GLOBAL const uint *RESTRICT table)
{
  if (IN_FIRST_JOB (frames))
    resize_job (0, &frames, in, out, table, &geometry, 0);
  else
    resize_job (N_JOBS - 1, &frames, in, out, table, &geometry, 0);
}
