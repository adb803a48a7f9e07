/* Attention on tensor cores. The queries stay in registers, and tiles (tiles.cl) of keys and values
 * pass through two rings. Each turn multiplies the queries by its keys, and the last turn's weights
 * by their values, so that the second product runs while the new weights are computed.
 *
 * The group is SHARES teams, each with all the queries and its own keys of every tile. Within 16,
 * the keys are permuted so that lane 4 g + t has the scores of keys 4 t to 4 t + 3.
 *
 * Expects:
 *   KEYS, DEPTH, TILE_ROWS                     as in attention.cl
 *   SHARES, SHARE_PITCH, VALUE_QUADS           as in attention-merge.cl
 *   TEAM_KEYS                                  a team's keys in a turn
 *   STEPS, SPLITS                              the turns; groups that divide them
 *   SLOTS, AHEAD                               of each ring; turns in flight
 *   KEY_OCTETS, KEY_WIDTH                      a tile of keys: its row, and its blocks'
 *   KEY_ADDRESS, KEY                           where an octet is; or else what computes a quad
 *   VALUE_OCTETS, VALUE_WIDTH, VALUE_CHANNELS  the same for the values
 *   VALUE_ADDRESS, VALUE                       likewise
 *   WIDE_SCORES, WIDE_VALUES                   instructions, if four warps multiply together */

#define TURN_KEYS (SHARES * TEAM_KEYS)
#define TEAM_ROWS (THREADS / SHARES / 2)
#define QUERY_TILES (TILE_ROWS / TEAM_ROWS)
#define ALL_SCORES (QUERY_TILES * TEAM_KEYS / 8)
#define ALL_SUMS (QUERY_TILES * VALUE_OCTETS)
#define KEY_SLOT(turn) ((LOCAL uint4 *) SCRATCH + (turn) % SLOTS * TURN_KEYS * KEY_OCTETS)
#define VALUE_SLOT(turn) \
  ((LOCAL uint4 *) SCRATCH + (SLOTS * KEY_OCTETS + (turn) % SLOTS * VALUE_OCTETS) * TURN_KEYS)

/* The upper of the thread's two rows in its tile @i. */
#define OWN_ROW(i) ((i) *TEAM_ROWS + THREAD / 32 * 16 % TEAM_ROWS + THREAD % 32 / 4)

/* What a thread has of its queries: for each tile of 16, a pair of rows. */
typedef struct {
  uint4 queries[KEY_OCTETS / 2 * QUERY_TILES], weights[TEAM_KEYS / 16 * QUERY_TILES];
  float4 scores[ALL_SCORES], sums[ALL_SUMS];
  float greatest[2 * QUERY_TILES], total[2 * QUERY_TILES], fading[2 * QUERY_TILES];
} NAME (rows);

FUNCTION bool
NAME (find) (uint step, uint r, uint k, uint channels, uint *row, uint *c)
{
  const uint key = step * TURN_KEYS + r / 16 * 16 + r % 8 / 2 * 4 + r / 8 % 2 * 2 + r % 2;
  const bool inside = KEYS % TURN_KEYS == 0 || key < KEYS,
             real = channels % 16 == 0 || k < channels;

  *row = HEAD * KEYS + (inside ? key : 0);
  *c = real ? k : 0;
  return inside && real;
}

FUNCTION bool
NAME (find_key) (uint step, uint r, uint k, uint *row, uint *c)
{
  return NAME (find) (step, r, k, DEPTH, row, c);
}

FUNCTION bool
NAME (find_value) (uint step, uint r, uint k, uint *row, uint *c)
{
  return NAME (find) (step, r, k, VALUE_CHANNELS, row, c);
}

/* These two fetch what @turn needs, of the group's @count steps from @first_step. */
FUNCTION void
NAME (fetch_keys) (PARAMS, uint first_step, uint count, uint turn)
{
  const uint step = first_step + turn;

  if (turn < count) {
#ifdef KEY_ADDRESS
    COPY_TILE (KEY_SLOT (turn), TURN_KEYS, KEY_OCTETS, KEY_WIDTH, NAME (find_key), step,
        KEY_ADDRESS, DEPTH);
#else
    COMPUTE_TILE (
        KEY_SLOT (turn), TURN_KEYS, KEY_OCTETS, KEY_WIDTH, NAME (find_key), step, KEY, DEPTH, 4);
#endif
  }
}

FUNCTION void
NAME (fetch_values) (PARAMS, uint first_step, uint count, uint turn)
{
  const uint step = first_step + turn;

  if (turn - 1 < count) {
#ifdef VALUE_ADDRESS
    COPY_TILE (VALUE_SLOT (turn - 1), TURN_KEYS, VALUE_OCTETS, VALUE_WIDTH, NAME (find_value),
        step - 1, VALUE_ADDRESS, VALUE_CHANNELS);
#else
    COMPUTE_TILE (VALUE_SLOT (turn - 1), TURN_KEYS, VALUE_OCTETS, VALUE_WIDTH, NAME (find_value),
        step - 1, VALUE, VALUE_CHANNELS, 4);
#endif
  }
  END_COPY_BATCH ();
}

FUNCTION void
NAME (await) (void)
{
  AWAIT_COPIES (AHEAD - 1);
#ifdef WIDE_SCORES
  PUBLISH_TILES ();
#endif
  BARRIER ();
}

/* Channels @c and @c + 1 of query @r. */
FUNCTION uint
NAME (query_pair) (PARAMS, uint r, uint c)
{
  const float4 x = NAME (query) (ARGS, r, c / 4 * 4);

  return pack_halves (c % 4 ? x.z : x.x, c % 4 ? x.w : x.y);
}

FUNCTION void
NAME (begin) (PARAMS, NAME (rows) * own)
{
  UNROLL
  for (uint n = 0; n < KEY_OCTETS / 2 * QUERY_TILES; n++) {
    const uint r = OWN_ROW (n % QUERY_TILES), c = n / QUERY_TILES * 16 + THREAD % 4 * 2;

    own->queries[n] =
        make_uint4 (NAME (query_pair) (ARGS, r, c), NAME (query_pair) (ARGS, r + 8, c),
            NAME (query_pair) (ARGS, r, c + 8), NAME (query_pair) (ARGS, r + 8, c + 8));
  }
  UNROLL
  for (uint n = 0; n < ALL_SUMS; n++)
    own->sums[n] = splat (0.0f);
  UNROLL
  for (uint n = 0; n < ALL_SCORES; n++)
    own->scores[n] = splat (0.0f);
  UNROLL
  for (uint n = 0; n < 2 * QUERY_TILES; n++) {
    own->greatest[n] = -INFINITY;
    own->total[n] = 0.0f;
  }
}

FUNCTION void
NAME (multiply_keys) (PARAMS, NAME (rows) * own, const LOCAL uint4 *tile, uint team)
{
#ifdef WIDE_SCORES
  pin_sums (own->scores, ALL_SCORES);
  BEGIN_PRODUCTS ();
#else
  UNROLL
  for (uint n = 0; n < ALL_SCORES; n++)
    own->scores[n] = splat (0.0f);
#endif
  UNROLL
  for (uint k = 0; k < KEY_OCTETS; k += 2) {
    const uint block = (k / KEY_WIDTH * TURN_KEYS + team * TEAM_KEYS) * KEY_WIDTH;
    const uint4 *left = own->queries + k / 2 * QUERY_TILES;

#ifdef WIDE_SCORES
    UNROLL
    for (uint i = 0; i < QUERY_TILES; i++) {
      WIDE_SCORES (own->scores + i * TEAM_KEYS / 8, left[i],
          describe_tile (tile, block + k % KEY_WIDTH, KEY_WIDTH, 8 * KEY_WIDTH, 1), k > 0);
    }
#else
    multiply_by_rows (EXCHANGE, own->scores, left, QUERY_TILES, tile + block, k % KEY_WIDTH,
        KEY_WIDTH, TEAM_KEYS);
#endif
  }
#ifdef WIDE_SCORES
  END_PRODUCT_BATCH ();
#endif
}

FUNCTION void
NAME (multiply_values) (PARAMS, NAME (rows) * own, const LOCAL uint4 *tile, uint team)
{
  const uint block = TURN_KEYS * VALUE_WIDTH;

#ifdef WIDE_VALUES
  pin_sums (own->sums, ALL_SUMS);
  BEGIN_PRODUCTS ();
#endif
  UNROLL
  for (uint key = 0; key < TEAM_KEYS; key += 16) {
    const uint start = (team * TEAM_KEYS + key) * VALUE_WIDTH;
    const uint4 *left = own->weights + key / 16 * QUERY_TILES;

#ifdef WIDE_VALUES
    UNROLL
    for (uint i = 0; i < QUERY_TILES; i++) {
      WIDE_VALUES (own->sums + i * VALUE_OCTETS, left[i],
          describe_tile (tile, start, VALUE_WIDTH, 8 * VALUE_WIDTH, block), true);
    }
#else
    multiply_by_columns (
        EXCHANGE, own->sums, left, QUERY_TILES, tile + start, block, VALUE_WIDTH, 8 * VALUE_OCTETS);
#endif
  }
#ifdef WIDE_VALUES
  END_PRODUCT_BATCH ();
#endif
}

/* Turns the products of the thread's row @n into weights, in place. */
FUNCTION void
NAME (weigh_row) (PARAMS, NAME (rows) * own, uint n, uint first_key)
{
  float4 *pairs = own->scores + n / 2 * (TEAM_KEYS / 8), quads[TEAM_KEYS / 16];
  const uint key = first_key + THREAD % 4 * 4;
  float4 greatest = splat (own->greatest[n]), total = splat (0.0f);

  UNROLL
  for (uint j = 0; j < TEAM_KEYS / 16; j++) {
    const float4 a = pairs[2 * j], b = pairs[2 * j + 1];

    quads[j] = NAME (score) (ARGS, OWN_ROW (n / 2) + n % 2 * 8, key + 16 * j,
        n % 2 ? make_float4 (a.z, a.w, b.z, b.w) : make_float4 (a.x, a.y, b.x, b.y));
  }
  if (KEYS % TURN_KEYS != 0 && first_key + TEAM_KEYS > KEYS) {
    UNROLL
    for (uint j = 0; j < TEAM_KEYS / 16; j++)
      quads[j] = NAME (hide_past_end) (key + 16 * j, quads[j]);
  }
  UNROLL
  for (uint j = 0; j < TEAM_KEYS / 16; j++)
    greatest = binary_max (greatest, quads[j]);

  float top = fmax (fmax (greatest.x, greatest.y), fmax (greatest.z, greatest.w));

  top = fmax (top, swap_lanes (EXCHANGE, top, 1));
  top = fmax (top, swap_lanes (EXCHANGE, top, 2));
  UNROLL
  for (uint j = 0; j < TEAM_KEYS / 16; j++) {
    const float4 x = make_float4 (NAME (weight) (quads[j].x, top), NAME (weight) (quads[j].y, top),
        NAME (weight) (quads[j].z, top), NAME (weight) (quads[j].w, top));
    const float4 a = pairs[2 * j], b = pairs[2 * j + 1];

    total = j > 0 ? total + x : x;
    pairs[2 * j] = n % 2 ? make_float4 (a.x, a.y, x.x, x.y) : make_float4 (x.x, x.y, a.z, a.w);
    pairs[2 * j + 1] = n % 2 ? make_float4 (b.x, b.y, x.z, x.w) : make_float4 (x.z, x.w, b.z, b.w);
  }
  own->fading[n] = NAME (weight) (own->greatest[n], top);
  own->total[n] = own->total[n] * own->fading[n] + ((total.x + total.y) + (total.z + total.w));
  own->greatest[n] = top;
}

/* Readies the weights for their values, and the sums for both. */
FUNCTION void
NAME (hand_on) (NAME (rows) * own, bool fades)
{
  UNROLL
  for (uint n = 0; n < ALL_SCORES / 2; n++) {
    const float4 a = own->scores[2 * n], b = own->scores[2 * n + 1];

    own->weights[n % (TEAM_KEYS / 16) * QUERY_TILES + n / (TEAM_KEYS / 16)] =
        make_uint4 (pack_halves (a.x, a.y), pack_halves (a.z, a.w), pack_halves (b.x, b.y),
            pack_halves (b.z, b.w));
  }
  UNROLL
  for (uint n = 0; n < ALL_SUMS && fades; n++) {
    const float upper = own->fading[n / VALUE_OCTETS * 2];
    const float lower = own->fading[n / VALUE_OCTETS * 2 + 1];

    own->sums[n] = own->sums[n] * make_float4 (upper, upper, lower, lower);
  }
}

/* The first turn has no values yet. */
FUNCTION void
NAME (take_turn) (
    PARAMS, NAME (rows) * own, uint team, uint first, uint count, uint turn, bool values)
{
  NAME (await) ();
#ifdef WIDE_SCORES
  NAME (multiply_keys) (ARGS, own, KEY_SLOT (turn), team);
  if (values)
    NAME (multiply_values) (ARGS, own, VALUE_SLOT (turn - 1), team);
  NAME (fetch_keys) (ARGS, first, count, turn + AHEAD);
  if (AHEAD == 1 || !values)
    NAME (fetch_values) (ARGS, first, count, turn + AHEAD);
  if (values)
    AWAIT_PRODUCTS (1);
  else
    AWAIT_PRODUCTS (0);
  pin_sums (own->scores, ALL_SCORES);
#else
  NAME (fetch_keys) (ARGS, first, count, turn + AHEAD);
  NAME (fetch_values) (ARGS, first, count, turn + AHEAD);
  if (values)
    NAME (multiply_values) (ARGS, own, VALUE_SLOT (turn - 1), team);
  NAME (multiply_keys) (ARGS, own, KEY_SLOT (turn), team);
#endif
  UNROLL
  for (uint n = 0; n < 2 * QUERY_TILES; n++)
    NAME (weigh_row) (ARGS, own, n, (first + turn) * TURN_KEYS + team * TEAM_KEYS);
#ifdef WIDE_VALUES
  if (values) {
    pin_sums (own->scores, ALL_SCORES);
    /* Without a branch here, the assembler moves the wait up before the weights. */
    if (AHEAD > 1)
      NAME (fetch_values) (ARGS, first, count, turn + AHEAD);
    AWAIT_PRODUCTS (0);
    pin_sums (own->sums, ALL_SUMS);
  }
#endif
  NAME (hand_on) (own, values);
}

FUNCTION void
NAME (put_share) (PARAMS, NAME (rows) * own, uint team)
{
  UNROLL
  for (uint n = 0; n < 2 * QUERY_TILES; n++) {
    LOCAL float2 *row =
        (LOCAL float2 *) (SCRATCH + (team * TILE_ROWS + OWN_ROW (n / 2) + n % 2 * 8) * SHARE_PITCH);
    float total = own->total[n];

    UNROLL
    for (uint j = 0; j < VALUE_OCTETS; j++) {
      const float4 x = own->sums[n / 2 * VALUE_OCTETS + j];

      if (2 * j + 1 < VALUE_QUADS || 2 * j + THREAD % 4 / 2 < VALUE_QUADS)
        row[4 * j + THREAD % 4] = n % 2 ? make_float2 (x.z, x.w) : make_float2 (x.x, x.y);
    }
    total += swap_lanes (EXCHANGE, total, 1);
    total += swap_lanes (EXCHANGE, total, 2);
    if (THREAD % 4 == 0)
      row[2 * VALUE_QUADS] = make_float2 (own->greatest[n], total);
  }
}

FUNCTION void
NAME (core) (PARAMS)
{
  const uint first = SPLITS > 1 ? STEPS * PART / SPLITS : 0;
  const uint count = STEPS % SPLITS ? STEPS * (PART + 1) / SPLITS - first : STEPS / SPLITS;
  NAME (rows) own;

#ifdef WIDE_SCORES
  const uint team = SHARES > 1 ? warpgroup () / (TEAM_ROWS / 64) : 0;
#else
  const uint team = SHARES > 1 ? THREAD / (2 * TEAM_ROWS) : 0;
#endif

  UNROLL
  for (uint turn = 0; turn < AHEAD; turn++) {
    NAME (fetch_keys) (ARGS, first, count, turn);
    NAME (fetch_values) (ARGS, first, count, turn);
  }
  NAME (begin) (ARGS, &own);
  NAME (take_turn) (ARGS, &own, team, first, count, 0, false);
  UNROLL_BY (1)
  for (uint turn = 1; turn < count; turn++)
    NAME (take_turn) (ARGS, &own, team, first, count, turn, true);
  NAME (await) ();
  NAME (multiply_values) (ARGS, &own, VALUE_SLOT (count - 1), team);
#ifdef WIDE_VALUES
  AWAIT_PRODUCTS (0);
  pin_sums (own.sums, ALL_SUMS);
#endif
  BARRIER ();
  NAME (put_share) (ARGS, &own, team);
  BARRIER ();
  NAME (merge) (ARGS);
}
