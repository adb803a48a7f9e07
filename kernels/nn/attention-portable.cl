/* Attention on any GPU, in fp32, 32 keys at a turn. Eight threads share four queries. Each has four
 * of the keys for the scores, and then every eighth quad of the values.
 *
 * Expects:
 *   QUERIES, KEYS, DEPTH, TILE_ROWS  as in attention.cl
 *   KEY, VALUE, VALUE_CHANNELS       read quads; the channels of a value
 *   THREAD_QUADS                     a thread's share of a row of the result
 *   STORE                            stores a quad */

/* Eight quads of the depth are in local memory at a time. The odd pitch spreads rows over the
 * banks. The weights, as a quad for each four queries, and the values later take the same room. */
#define NEAR_QUERY(r, quad) SCRATCH[(r) *9 + (quad)]
#define NEAR_KEY(key, quad) NEAR_QUERY (TILE_ROWS + (key) % 4 * 8 + (key) / 4, quad)
#define NEAR_WEIGHTS(key) SCRATCH[THREAD / 8 * 33 + (key) % 4 * 8 + (key) / 4]
#define NEAR_VALUE(key, quad) SCRATCH[9 * TILE_ROWS + (key) *8 * THREAD_QUADS + (quad)]
#define NEAR_OWN(thread) SCRATCH[9 * TILE_ROWS + 32 * 8 * THREAD_QUADS + 32 + (thread)]

/* The thread's query @i. */
#define OWN_QUERY(i) ((i) *THREADS / 8 + THREAD / 8)

FUNCTION void
NAME (multiply_keys) (PARAMS, uint first_key, float4 scores[4])
{
  UNROLL_BY (1)
  for (uint first = 0; first < DEPTH; first += 32) {
    const uint c = first + THREAD % 8 * 4;

    BARRIER ();
    UNROLL
    for (uint i = 0; i < 4; i++)
      NEAR_QUERY (OWN_QUERY (i), THREAD % 8) = NAME (query) (ARGS, OWN_QUERY (i), c);
    UNROLL
    for (uint i = 0; i < 256 / THREADS; i++) {
      const uint key = OWN_QUERY (i), row = HEAD * KEYS + LESSER (first_key + key, KEYS - 1);
      const float4 x = fill_tail (KEY (ARGS, row, c < DEPTH ? c : 0), c, DEPTH, 0.0f);

      NEAR_KEY (key, THREAD % 8) = choose (c < DEPTH, x, splat (0.0f));
    }
    BARRIER ();
    UNROLL
    for (uint quad = 0; quad < LESSER (8, DIVIDE_UP (DEPTH, 4)); quad++) {
      float4 keys[4];

      PRAGMA (unroll)
      for (uint j = 0; j < 4; j++)
        keys[j] = NEAR_KEY (THREAD % 8 * 4 + j, quad);
      PRAGMA (unroll)
      for (uint n = 0; n < 16; n++) {
        scores[n / 4] += lane_of (NEAR_QUERY (OWN_QUERY (n / 4), quad), n) *
            make_float4 (lane_of (keys[0], n), lane_of (keys[1], n), lane_of (keys[2], n),
                lane_of (keys[3], n));
      }
    }
  }
}

FUNCTION void
NAME (fetch_values) (PARAMS, uint first_key)
{
  UNROLL
  for (uint n = 0; n < 256 / THREADS * THREAD_QUADS; n++) {
    const uint key = OWN_QUERY (n / THREAD_QUADS), quad = n % THREAD_QUADS * 8 + THREAD % 8;
    const uint c = (PART * 8 * THREAD_QUADS + quad) * 4;

    NEAR_VALUE (key, quad) =
        VALUE (ARGS, HEAD * KEYS + LESSER (first_key + key, KEYS - 1), c < VALUE_CHANNELS ? c : 0);
  }
}

FUNCTION float4
NAME (weights) (float4 scores, float4 greatest)
{
  return make_float4 (NAME (weight) (scores.x, greatest.x), NAME (weight) (scores.y, greatest.y),
      NAME (weight) (scores.z, greatest.z), NAME (weight) (scores.w, greatest.w));
}

FUNCTION void
NAME (core) (PARAMS)
{
  float4 sums[4 * THREAD_QUADS], greatest = splat (-INFINITY), total = splat (0.0f);

  UNROLL
  for (uint n = 0; n < 4 * THREAD_QUADS; n++)
    sums[n] = splat (0.0f);

  UNROLL_BY (1)
  for (uint first_key = 0; first_key < KEYS; first_key += 32) {
    const uint key = first_key + THREAD % 8 * 4;
    float4 scores[4] = { splat (0.0f), splat (0.0f), splat (0.0f), splat (0.0f) }, by_key[4];
    float4 top = greatest;

    NAME (multiply_keys) (ARGS, first_key, scores);
    UNROLL
    for (uint i = 0; i < 4; i++)
      scores[i] = NAME (hide_past_end) (key, NAME (score) (ARGS, OWN_QUERY (i), key, scores[i]));
    UNROLL
    for (uint j = 0; j < 4; j++) {
      by_key[j] = make_float4 (lane_of (scores[0], j), lane_of (scores[1], j),
          lane_of (scores[2], j), lane_of (scores[3], j));
      top = binary_max (top, by_key[j]);
    }
    NEAR_OWN (THREAD) = top;
    BARRIER ();
    NAME (fetch_values) (ARGS, first_key);
    UNROLL
    for (uint i = 1; i < 8; i++)
      top = binary_max (top, NEAR_OWN (THREAD ^ i));

    const float4 fading = NAME (weights) (greatest, top);

    greatest = top;
    total = total * fading;
    UNROLL
    for (uint j = 0; j < 4; j++)
      total += NEAR_WEIGHTS (THREAD % 8 * 4 + j) = NAME (weights) (by_key[j], top);
    UNROLL
    for (uint n = 0; n < 4 * THREAD_QUADS; n++)
      sums[n] = sums[n] * lane_of (fading, n);
    BARRIER ();
    UNROLL
    for (uint k = 0; k < 32; k++) {
      PRAGMA (unroll)
      for (uint n = 0; n < 4 * THREAD_QUADS; n++)
        sums[n] += NEAR_VALUE (k, n / 4 * 8 + THREAD % 8) * lane_of (NEAR_WEIGHTS (k), n);
    }
  }

  NEAR_OWN (THREAD) = total;
  BARRIER ();
  total = splat (0.0f);
  UNROLL
  for (uint i = 0; i < 8; i++)
    total += NEAR_OWN (THREAD / 8 * 8 + i);
  UNROLL
  for (uint n = 0; n < 4 * THREAD_QUADS; n++) {
    const uint query = QUERY_BLOCK * TILE_ROWS + OWN_QUERY (n % 4);
    const uint c = ((PART * THREAD_QUADS + n / 4) * 8 + THREAD % 8) * 4;

    if (query < QUERIES && c < VALUE_CHANNELS)
      STORE (ARGS, HEAD * QUERIES + query, c, NAME (average) (sums[n], lane_of (total, n)));
  }
}
