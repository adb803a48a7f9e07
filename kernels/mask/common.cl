/* What the mask stages share. The stages at the mask's size are compiled for the CPU too, where a
 * float4 has no named members: hence X (v) to W (v). */

#if GS_CUDA
struct AnyBuffer {
  void *data;
  template <typename T>
  __device__
  operator T * () const
  {
    return (T *) data;
  }
};
#define BUFFER(n) (AnyBuffer{ buffer##n })
#define ANY_BUFFER void *
#elif GS_OPENCL
#define BUFFER(n) buffer##n
/* Oclgrind cannot run what LLVM makes of restrict in an inlined function. The kernels keep it. */
#undef RESTRICT
#define RESTRICT
#define ANY_BUFFER GLOBAL void *restrict
#endif

#if GS_CUDA || GS_OPENCL
#define X(v) ((v).x)
#define Y(v) ((v).y)
#define Z(v) ((v).z)
#define W(v) ((v).w)

/* Makes the kernel that calls the function @name, with the parenthesised @arguments, for each item
 * (x, y). They may use p and BUFFER (0) to BUFFER (9). The host defines the group's size. */
#define STAGE(name, Params, arguments) \
  KERNEL (STAGE_GROUP_X, STAGE_GROUP_Y) \
  name##_stage (const Params p, STAGE_BUFFERS (ANY_BUFFER)) \
  { \
    const int x = GLOBAL_ID (0), y = GLOBAL_ID (1); \
    if (x < p.items.width && y < p.items.height) \
      name arguments; \
  }

/* The same for a team of work-items on each y, in which x is an item's lane. They share their loops
 * and see one another's stores after a barrier. On a CPU a team is one item. */
#define TEAM_STAGE(name, Params, arguments) \
  KERNEL (TEAM_SIZE, 1) \
  name##_stage (const Params p, STAGE_BUFFERS (SHARED_BUFFER)) \
  { \
    const int x = LOCAL_ID (0), y = GROUP_ID (1); \
    name arguments; \
  }

#define STAGE_BUFFERS(type) \
  type buffer0, type buffer1, type buffer2, type buffer3, type buffer4, type buffer5, \
      type buffer6, type buffer7, type buffer8, type buffer9
#define SHARED_BUFFER GLOBAL void *
#endif

#if TEAM_SIZE == 1
#define TEAM_BARRIER()
#elif GS_CUDA
#define TEAM_BARRIER() BARRIER ()
#else
#define TEAM_BARRIER() barrier (CLK_GLOBAL_MEM_FENCE)
#endif
#define FOR_TEAM(i, count) for (int i = lane, end_##i = (count); i < end_##i; i += TEAM_SIZE)

/* How many lanes can share the inner loop of each of @count things. */
#define LANES_FOR_EACH(count) max (TEAM_SIZE / max (count, 1), 1)

FUNCTION float
unit (float x)
{
  return clamp (x, 0.0f, 1.0f);
}

FUNCTION float
lerp_to (float from, float to, float t)
{
  return from + (to - from) * t;
}

FUNCTION float
ramp (float x, float low, float high)
{
  return unit ((x - low) * (1.0f / (high - low)));
}

FUNCTION float4
splat (float x)
{
  return make_float4 (x, x, x, x);
}

FUNCTION float
dot3 (float4 a, float4 b)
{
  return X (a) * X (b) + Y (a) * Y (b) + Z (a) * Z (b);
}

#define LOWEST (-3.4028235e38f)

/* The CPU's tensors are always fp32. */
#define HOLDS_HALVES(is_half) ((GS_CUDA || GS_OPENCL) && (is_half))

FUNCTION float
read_tensor (GLOBAL const void *tensor, int is_half, int index)
{
  return HOLDS_HALVES (is_half) ? half_to_float (((GLOBAL const ushort *) tensor)[index])
                                : ((GLOBAL const float *) tensor)[index];
}

FUNCTION void
write_tensor (GLOBAL void *tensor, int is_half, int index, float value)
{
  if (HOLDS_HALVES (is_half))
    ((GLOBAL ushort *) tensor)[index] = float_to_half (value);
  else
    ((GLOBAL float *) tensor)[index] = value;
}

FUNCTION int
is_finite (float value)
{
  return (as_uint (value) & 0x7f800000) != 0x7f800000;
}

/* Zero; or, if @value is not finite, no number, which spoils any sum. Mesa folds the product away.
 */
FUNCTION float
poison_of (float value)
{
#if GS_OPENCL && !GS_PTX_ARCH
  return as_float (is_finite (value) ? 0u : 0x7fc00000u);
#else
  return value * 0.0f;
#endif
}

FUNCTION float
sigmoid (float x)
{
  return 1.0f / (1.0f + fast_exp (-clamp (x, -30.0f, 30.0f)));
}

/* The two indices that a position lies between. */
typedef struct {
  int low, high;
  float t;
} Tap;

FUNCTION Tap
tap_at (GsAxis axis, float position)
{
  float at = clamp (position * axis.scale + axis.offset, axis.first, axis.last);
  Tap tap;
  tap.low = (int) at;
  tap.high = min (tap.low + 1, (int) axis.last);
  tap.t = at - (float) tap.low;
  return tap;
}

FUNCTION int
nearest_at (GsAxis axis, float position)
{
  return (int) (clamp (position * axis.scale + axis.offset, axis.first, axis.last) + 0.5f);
}

FUNCTION float
sample_float (GLOBAL const float *grid, int stride, Tap x, Tap y)
{
  GLOBAL const float *top = grid + y.low * stride, *bottom = grid + y.high * stride;
  return lerp_to (
      lerp_to (top[x.low], top[x.high], x.t), lerp_to (bottom[x.low], bottom[x.high], x.t), y.t);
}

FUNCTION float4
sample_float4 (GLOBAL const float4 *grid, int stride, Tap x, Tap y)
{
  GLOBAL const float4 *top = grid + y.low * stride, *bottom = grid + y.high * stride;
  float4 above = top[x.low] + (top[x.high] - top[x.low]) * x.t;
  float4 below = bottom[x.low] + (bottom[x.high] - bottom[x.low]) * x.t;
  return above + (below - above) * y.t;
}

/* A cell's model gives the matte as a slope and an offset over a pixel's luma, from 0 to 1. */
FUNCTION float
apply_model (float slope, float offset, float luma)
{
  return unit (slope * luma + offset);
}

/* A component without the old background: it moves toward the subject's own colour, but only away
 * from that background's, and no further than the background can have pulled it. */
FUNCTION float
clean_component (float level, float own, float pull, float mixed_in, float matte)
{
  const float most = pull * fmin (mixed_in + 2.0f * (1.0f - matte), 1.0f);
  return level - clamp (level - own, fmin (most, 0.0f), fmax (most, 0.0f));
}

/* A guide cell is its mean colour, and the largest change of a component since the frame before. */
FUNCTION float4
update_cell (float4 old, float c0, float c1, float c2, int keep_motion)
{
  float motion = fmax (fmax (fabs (c0 - X (old)), fabs (c1 - Y (old))), fabs (c2 - Z (old)));
  return make_float4 (c0, c1, c2, keep_motion ? fmax (motion, W (old)) : motion);
}

/* In a format with alpha, a cell's colour is weighted by it, and the cells are followed by the mean
 * alpha of each. */
#define CELL_ALPHAS(cells, size) ((GLOBAL float *) ((cells) + (size).width * (size).height))

/* The weights of a pixel of the input and of its backdrop, when one lies over the other. Their sum
 * is the result's alpha. */
typedef struct {
  float front, back;
} Layers;

FUNCTION Layers
weigh_layers (float front_alpha, float back_alpha)
{
  const float back = back_alpha * (1.0f - front_alpha);
  const float shows = front_alpha + back < GS_LEAST_ALPHA ? 0.0f : 1.0f;
  Layers layers = { front_alpha * shows, back * shows };
  return layers;
}

FUNCTION float
blend_layers (Layers layers, float front, float back, float black)
{
  const float alpha = layers.front + layers.back;
  const float blend = lerp_to (front, back, layers.back / fmax (alpha, 1e-6f));
  return alpha > 0.0f ? blend : black;
}

/* A mask pixel's label, and the likeliest label on each side of the matte. */
#define PACK_LABELS(label, inside, outside) ((uint) ((label) | (inside) << 8 | (outside) << 16))
#define LABEL_OWN 0
#define LABEL_INSIDE 8
#define LABEL_OUTSIDE 16
#define UNPACK_LABEL(packed, which) ((int) ((packed) >> (which)) & 255)
