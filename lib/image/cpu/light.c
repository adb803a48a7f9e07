/* Changes the transfer and primaries of a chunk of samples, with a loop for each curve. */
#include "image/cpu/cpu.h"
#include "image/cpu/simd.h"

INLINE Rgb
load_rgb (float values[3][GS_CPU_CHUNK], int i)
{
  return (Rgb){ values[0][i], values[1][i], values[2][i] };
}

INLINE void
store_rgb (float values[3][GS_CPU_CHUNK], int i, Rgb c)
{
  values[0][i] = c.r;
  values[1][i] = c.g;
  values[2][i] = c.b;
}

INLINE void
decode (float values[restrict 3][GS_CPU_CHUNK], const Light *restrict light, int count, int number)
{
  for (int i = 0; i < count; i++)
    store_rgb (values, i, to_light (number - 1, light, load_rgb (values, i)));
}

INLINE void
encode (float values[restrict 3][GS_CPU_CHUNK], const Light *restrict light, int count, int number)
{
  for (int i = 0; i < count; i++)
    store_rgb (values, i, from_light (number - 1, light, load_rgb (values, i)));
}

void
gs_cpu_change_light (const GsPass *pass, float values[3][GS_CPU_CHUNK], int count)
{
  const GsLightMap *map = &pass->scheme.light;
  const Light light = pass->light;

  if (map->from.curve == GS_CURVE_LOG)
    decode (values, &light, count, GS_CURVE_LOG + 1);
  else
    FOR_1_TO_4 (map->from.curve + 1, decode, values, &light, count);
  if (map->tone_maps) {
    for (int i = 0; i < count; i++)
      store_rgb (values, i, tone_map (load_rgb (values, i)));
  }
  if (map->to.curve == GS_CURVE_LOG)
    encode (values, &light, count, GS_CURVE_LOG + 1);
  else
    FOR_1_TO_4 (map->to.curve + 1, encode, values, &light, count);
}
