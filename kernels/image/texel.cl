/* Reads, converts and writes texels, for the warp and resize kernels.
 *
 * The host defines JOBS from its scheme. Every function here is inlined and indexes that table with
 * constants, so all that depends on a format folds away. */

typedef struct {
  int bytes; /* 0 for the alpha of a format that has none */
  int depth, lattice, whole;
  int position[4];
} Texel;

typedef struct {
  int converts, n_sources, n_sinks, alpha_source;
  int across, down; /* the samples that one work-item makes */
  Texel sources[MAX_SOURCES], sinks[MAX_SINKS];
} Job;

CONSTANT Job jobs[N_JOBS] = JOBS;

/* Code values, in the order of a format's components. */
typedef struct {
  float c[4];
} Value;

#define FOR(i, count) \
  UNROLL \
  for (int i = 0; i < (count); i++)

/* Adding this rounds a float to a whole number, and leaves that in its low bits. GPUs add several
 * times faster than they convert. */
#define ROUNDER 12582912.0f
#define ROUNDER_BITS 0x4B400000

/* Sums start from this, so that an exact half rounds upwards. */
#define TIE_BREAK (1.0f / 256)

/* Byte i of the result is the byte of a (0 to 3) or b (4 to 7) that nibble i of @selector names. */
FUNCTION uint
permute (uint a, uint b, uint selector)
{
  uint result = 0;
#if GS_PTX_ARCH
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(selector));
#else
  FOR (i, 4) {
    uint index = selector >> 4 * i & 7;
    result |= ((index < 4 ? a : b) >> 8 * (index & 3) & 255) << 8 * i;
  }
#endif
  return result;
}

/* Adds byte number @byte of two texels, times the two signed halves of @weights. */
FUNCTION int
add_weighted_pair (int sum, uint weights, uint first, uint second, int byte)
{
  uint bytes = permute (first, second, byte < 2 ? 0x5140 : 0x7362);
  int high = byte & 1;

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

/* Ends a run of loads. Left alone, NVIDIA's assembler saves registers by moving each load down to
 * its use, and the trips to memory then follow one another. It moves none past a profiler's event,
 * which does nothing else. */
FUNCTION void
issue_loads (void)
{
#if GS_PTX_ARCH
  asm volatile("pmevent 0;" ::: "memory");
#endif
}

FUNCTION uint
load_texel (GLOBAL const uchar *from, int bytes, int aligned)
{
  uint word = 0;

  if (bytes == 0)
    return 255;
  if (aligned && bytes == 4)
    return *(GLOBAL const uint *) from;
  if (aligned && bytes == 2)
    return *(GLOBAL const ushort *) from;
  FOR (i, 4) {
    if (i < bytes)
      word |= (uint) from[i] << 8 * i;
  }
  return word;
}

FUNCTION float
component_of (uint word, Texel texel, int c)
{
  return (float) (word >> texel.position[c] & ((1 << texel.depth) - 1));
}

FUNCTION float
clamp_code (float value, int depth)
{
  return fmin (fmax (value, 0.0f), (float) ((1 << depth) - 1));
}

/* What no source supplies stays at this. */
FUNCTION Value
blank_value (void)
{
  Value value = { { 0.0f, 0.0f, 0.0f, 255.0f } };
  return value;
}

/* Where the light changes, takes a sampled value to the output's RGB. */
FUNCTION Value
change_light (const Frames *frames, Value value)
{
  if (CHANGES_LIGHT) {
    Rgb codes = { value.c[0], value.c[1], value.c[2] };
    Rgb c = to_light (FROM_CURVE, &frames->light, codes);
    c = from_light (TO_CURVE, &frames->light, TONE_MAPS ? tone_map (c) : c);
    value.c[0] = c.r;
    value.c[1] = c.g;
    value.c[2] = c.b;
  }
  return value;
}

/* Converts the result of change_light() to the texel of sink number @index. */
FUNCTION uint
pack_texel (int job, int index, const Frames *frames, Value in)
{
  Texel sink = jobs[job].sinks[index];
  uint word = 0;

  FOR (c, 4) {
    if (sink.position[c] < 0)
      continue;
    float code = in.c[c];
    if (jobs[job].converts && c < 3) {
      const float *m = frames->conversion[c];
      code = clamp_code (m[0] * in.c[0] + (m[1] * in.c[1] + (m[2] * in.c[2] + m[3])), sink.depth);
    }
    uint bits = as_uint (code + ROUNDER);
    if (sink.depth > 8)
      word |= (bits & 0xFFFF) << sink.position[c];
    else if (sink.bytes == 1)
      word = bits;
    else
      word = permute (word, bits, 0x3210 + ((4 - sink.position[c] / 8) << sink.position[c] / 2));
  }
  return word;
}

FUNCTION void
store_in_tensor (GLOBAL uchar *to, const Frames *frames, uint levels)
{
  FOR (c, TENSOR_CHANNELS) {
    float value = ((float) (levels >> 8 * c & 255) - frames->mean[c]) / frames->std[c];
    if (TENSOR_HALF)
      *(GLOBAL ushort *) (to + c * frames->tensor_channel_stride) = float_to_half (value);
    else
      *(GLOBAL float *) (to + c * frames->tensor_channel_stride) = value;
  }
}

FUNCTION GLOBAL uchar *
sink_address (int job, int index, GLOBAL uchar *out, const Frames *frames, int x, int y)
{
  Plane plane = frames->jobs[job].sinks[index];
  uint step = TENSOR_CHANNELS ? frames->tensor_x_stride : jobs[job].sinks[index].bytes;

  return out + (plane.offset + y * plane.stride + x * step);
}

FUNCTION void
store_texel (int job, int index, GLOBAL uchar *out, const Frames *frames, int x, int y, uint word,
    int aligned)
{
  Texel sink = jobs[job].sinks[index];
  GLOBAL uchar *to = sink_address (job, index, out, frames, x, y);

  if (TENSOR_CHANNELS) {
    store_in_tensor (to, frames, word);
  } else if (aligned && sink.whole && sink.bytes == 4) {
    *(GLOBAL uint *) to = word;
  } else if (aligned && sink.whole && sink.bytes == 2) {
    *(GLOBAL ushort *) to = word;
  } else {
    FOR (i, 4) {
      int ours =
          sink.position[0] == 8 * i || sink.position[1] == 8 * i || sink.position[2] == 8 * i;
      if (i < sink.bytes && (sink.whole || ours))
        to[i] = word >> 8 * i;
    }
  }
}

FUNCTION void
store_value (
    int job, GLOBAL uchar *out, const Frames *frames, int x, int y, Value value, int aligned)
{
  FOR (s, MAX_SINKS) {
    if (s < jobs[job].n_sinks)
      store_texel (job, s, out, frames, x, y, pack_texel (job, s, frames, value), aligned);
  }
}

/* The first sample that this work-item makes. */
FUNCTION int
first_column (int job, const Frames *frames)
{
  return (GLOBAL_ID (0) - (job ? frames->jobs[job].first_group * GROUP_X : 0)) * jobs[job].across;
}

FUNCTION int
first_row (int job)
{
  return GLOBAL_ID (1) * jobs[job].down;
}

/* Kernels branch on this, so that each job's code gets its number as a constant. */
#define IN_FIRST_JOB(frames) (N_JOBS == 1 || GROUP_ID (0) < (frames).jobs[1].first_group)
