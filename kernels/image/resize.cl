/* The resize. A work-item makes up to four samples of one column. It filters each input row that
 * they need across, once, and adds the result into all of them, so rows that their windows share
 * are read once, with no barrier and at any ratio.
 *
 * Taps are taken in blocks of ROW_CHUNK by TAP_CHUNK, which the tables are padded to with zero
 * weights, so that a block's loads are all in flight at once. */

/* A byte becomes a float in one step if it may keep this much added. */
#define BYTE_BIAS 32768.0f
#define BYTE_BIAS_BITS 0x47000000

FUNCTION float
biased_component (uint word, Texel texel, int c)
{
  if (texel.depth > 8)
    return component_of (word, texel, c);
  return as_float (permute (word, BYTE_BIAS_BITS, 0x7604 + (texel.position[c] / 8 << 4)));
}

/* Adds TAP_CHUNK texels from @from. The bias is cancelled chunk by chunk, which keeps the rounding
 * errors in proportion to the weights, however many there are. */
FUNCTION void
add_taps (Value *sum, GLOBAL const uchar *from, const float *weights, Texel texel, int aligned)
{
  float bias = 0.0f;
  uint words[TAP_CHUNK];

  FOR (t, TAP_CHUNK) {
    words[t] = load_texel (from + t * texel.bytes, texel.bytes, aligned);
    bias -= texel.depth > 8 ? 0.0f : weights[t] * BYTE_BIAS;
  }
  FOR (c, 4) {
    if (texel.position[c] < 0)
      continue;
    float part = bias;
    FOR (t, TAP_CHUNK)
      part = fma (biased_component (words[t], texel, c), weights[t], part);
    sum->c[c] += part;
  }
}

/* Filters @n_rows of the listed @rows across. */
FUNCTION void
filter_rows (Value *sums, GLOBAL const uchar *in, Plane plane, Texel texel, GLOBAL const uint *rows,
    int n_rows, GLOBAL const uint *weights, int n_taps, int columns, int aligned)
{
  Value zero = { { -0.0f, -0.0f, -0.0f, -0.0f } };
  uint offsets[ROW_CHUNK];
  int first = 0;

  FOR (r, ROW_CHUNK) {
    sums[r] = zero;
    offsets[r] = r < n_rows ? plane.offset + rows[r] * plane.stride : 0;
  }
#pragma unroll 1
  do {
    float chunk[TAP_CHUNK];
    FOR (t, TAP_CHUNK)
      chunk[t] = as_float (weights[(first + t) * columns]);
    FOR (r, ROW_CHUNK) {
      if (r < n_rows)
        add_taps (&sums[r], in + (offsets[r] + first * texel.bytes), chunk, texel, aligned);
    }
    first += TAP_CHUNK;
  } while (!ONE_TAP_CHUNK && first < n_taps);
}

FUNCTION void
filter_source (Value *values, int job, int source, const Frames *frames, GLOBAL const uchar *in,
    GLOBAL const uint *table, const ResizeJob *resize, int column, int block, int aligned)
{
  Texel texel = jobs[job].sources[source];
  ResizeTaps taps = resize->taps[texel.lattice];
  Plane plane = frames->jobs[job].sources[source];
  GLOBAL const uint *rows = table + (taps.rows + block * taps.n_rows);
  GLOBAL const float4 *down =
      (GLOBAL const float4 *) (table + taps.row_weights) + block * taps.n_rows;
  int n_rows = aligned ? ROW_CHUNK : 1;
  Value totals[4];

  plane.offset += table[taps.starts + column] * texel.bytes;
  FOR (j, 4) {
    FOR (c, 4)
      totals[j].c[c] = TIE_BREAK;
  }
#pragma unroll 1
  for (int first = 0; first < taps.n_rows; first += n_rows) {
    Value sums[ROW_CHUNK];
    filter_rows (sums, in, plane, texel, rows + first, n_rows, table + (taps.weights + column),
        taps.n_taps, resize->width, aligned);
    FOR (r, ROW_CHUNK) {
      if (r >= n_rows)
        continue;
      float4 w = down[first + r];
      FOR (c, 4) {
        totals[0].c[c] += w.x * sums[r].c[c];
        totals[1].c[c] += w.y * sums[r].c[c];
        totals[2].c[c] += w.z * sums[r].c[c];
        totals[3].c[c] += w.w * sums[r].c[c];
      }
    }
  }
  FOR (j, 4) {
    FOR (c, 4) {
      if (texel.position[c] >= 0)
        values[j].c[c] = clamp_code (totals[j].c[c], texel.depth);
    }
  }
}

FUNCTION void
resize_job (int job, const Frames *frames, GLOBAL const uchar *in, GLOBAL uchar *out,
    GLOBAL const uint *table, const Resize *geometry, int aligned)
{
  const ResizeJob *resize = &geometry->jobs[job];
  int x = first_column (job, frames), y = first_row (job), down = jobs[job].down;
  int in_picture = x >= resize->x && x < resize->x + resize->width && y + down > resize->y &&
      y < resize->y + resize->height;
  Value values[4];

  if (x >= frames->jobs[job].width)
    return;
  FOR (j, 4)
    values[j] = blank_value ();
  FOR (s, MAX_SOURCES) {
    if (s < jobs[job].n_sources && in_picture) {
      filter_source (values, job, s, frames, in, table, resize, x - resize->x,
          GLOBAL_ID (1) - (uint) resize->y / down, aligned);
    }
  }
  FOR (j, 4) {
    int shows = in_picture && (uint) (y + j - resize->y) < (uint) resize->height;
    FOR (s, MAX_SINKS) {
      if (j < down && s < jobs[job].n_sinks && y + j < frames->jobs[job].height) {
        uint texel = shows ? pack_texel (job, s, frames, values[j]) : resize->borders[s];
        store_texel (job, s, out, frames, x, y + j, texel, aligned);
      }
    }
  }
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
