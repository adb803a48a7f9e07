/* Measures a stored tensor. Each thread gives, for its share: the greatest magnitude, the sum of
 * squares, and the sum of squared differences from a distant row. */

KERNEL (32, 1)
survey (const GLOBAL uint4 *arena, GLOBAL float4 *results, uint first_result, uint offset,
    uint halves, uint rows, uint channels, uint pitch)
{
  const uint quads = DIVIDE_UP (channels, 4), threads = 32 * GROUP_COUNT (0);
  float4 peak = splat (0.0f), energy = splat (0.0f), variation = splat (0.0f);

  for (uint i = GLOBAL_ID (0); i < rows * quads; i += threads) {
    const uint c = i % quads * 4;
    float4 pair[2];

    for (uint j = 0; j < 2; j++) {
      const uint row = (i / quads + j * (rows * 3 / 8 + 1)) % rows;

      pair[j] = fill_tail (halves ? load_quad_f16 (arena, offset, row, c, pitch)
                                  : load_quad_f32 (arena, offset, row, c, pitch),
          c, channels, 0.0f);
    }
    peak = binary_max (peak, unary_abs (pair[0], 0.0f, 0.0f));
    energy += pair[0] * pair[0];
    variation += (pair[0] - pair[1]) * (pair[0] - pair[1]);
  }
  results[first_result + GLOBAL_ID (0)] =
      make_float4 (fmax (fmax (peak.x, peak.y), fmax (peak.z, peak.w)),
          energy.x + energy.y + energy.z + energy.w,
          variation.x + variation.y + variation.z + variation.w, 0.0f);
}
