/* Merges the shares of attention that teams, or groups, have made from different keys. A share's
 * row is SHARE_PITCH quads: the weighted sum of the values, and then the greatest score and the sum
 * of the weights.
 *
 * Expects:
 *   BATCHES, QUERIES, TILE_ROWS  as in attention.cl
 *   VALUE_QUADS, SHARE_PITCH     of the result's row, and of a share's
 *   SHARES                       how many: in SCRATCH, or else
 *   EARLIER_SHARES               in that block
 *   LATER_SHARES                 if the result is itself a share: its block; or else
 *   STORE                        stores a quad */

#define SHARE_ROW(share, r) (((share) *BATCHES + HEAD) * QUERIES + QUERY_AT (r))

FUNCTION float4
NAME (share) (PARAMS, uint share, uint r, uint quad)
{
#ifdef EARLIER_SHARES
  return load_quad_f32 (arena, EARLIER_SHARES, SHARE_ROW (share, r), 4 * quad, 4 * SHARE_PITCH);
#else
  return SCRATCH[(share * TILE_ROWS + r) * SHARE_PITCH + quad];
#endif
}

FUNCTION void
NAME (merge) (PARAMS)
{
  UNROLL_BY (4)
  for (uint first = 0; first < TILE_ROWS * VALUE_QUADS; first += THREADS) {
    const uint n = LESSER (first + THREAD, TILE_ROWS * VALUE_QUADS - 1);
    const uint r = n / VALUE_QUADS, quad = n % VALUE_QUADS;
    float4 sum = splat (0.0f);
    float greatest = -INFINITY, total = 0.0f;

    UNROLL
    for (uint i = 0; i < SHARES; i++)
      greatest = fmax (greatest, NAME (share) (ARGS, i, r, VALUE_QUADS).x);
    UNROLL
    for (uint i = 0; i < SHARES; i++) {
      const float4 own = NAME (share) (ARGS, i, r, VALUE_QUADS);
      const float weight = SHARES > 1 ? NAME (weight) (own.x, greatest) : 1.0f;

      sum += NAME (share) (ARGS, i, r, quad) * weight;
      total += own.y * weight;
    }
    if (n != first + THREAD || QUERY_BLOCK * TILE_ROWS + r >= QUERIES)
      continue;
#ifdef LATER_SHARES
    store_quad_f32 (arena, LATER_SHARES, SHARE_ROW (PART, r), 4 * quad, 4 * SHARE_PITCH, sum);
    if (quad == 0) {
      store_quad_f32 (arena, LATER_SHARES, SHARE_ROW (PART, r), 4 * VALUE_QUADS, 4 * SHARE_PITCH,
          make_float4 (greatest, total, 0.0f, 0.0f));
    }
#else
    STORE (ARGS, SHARE_ROW (0, r), 4 * quad, NAME (average) (sum, total));
#endif
  }
}

#ifdef EARLIER_SHARES
FUNCTION void
NAME (core) (PARAMS)
{
  NAME (merge) (ARGS);
}
#endif
