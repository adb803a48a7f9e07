/* What the forms of attention share. None stores a score: a row keeps the greatest so far, the sum
 * of the weights relative to that, and the weighted sum of the values, and rescales both sums when
 * the greatest changes.
 *
 * Expects:
 *   BATCHES, QUERIES, KEYS           how many
 *   TILE_ROWS, ROW_BLOCKS            a group's queries, and the tiles of a batch
 *   DEPTH, QUERY                     a query's channels; reads a quad of them
 *   SCALE                            of the scores
 *   SCALES_LATE                      it is positive and there is no bias, so it joins the exponent
 *   BIAS, BIAS_BATCHED, BIAS_ROWS    if there is a bias: reads a quad; how it lies
 *   ZEROES_NAN                       a row without a key gives zeros */

#define LOG2_E 1.44269504f
#define QUERY_BLOCK (GROUP % ROW_BLOCKS)
#define HEAD (GROUP / ROW_BLOCKS % BATCHES)

/* The group's share of the keys, or of the values' channels. */
#define PART (GROUP / ROW_BLOCKS / BATCHES)

/* The group's query @r, or for one past the end the last. */
#define QUERY_AT(r) LESSER (QUERY_BLOCK *TILE_ROWS + (r), QUERIES - 1)

FUNCTION float4
NAME (query) (PARAMS, uint r, uint c)
{
  const bool real = c < DEPTH;
  const float4 x = QUERY (ARGS, HEAD * QUERIES + QUERY_AT (r), real ? c : 0);

  return choose (real, fill_tail (x, c, DEPTH, 0.0f), splat (0.0f));
}

/* The scores of query @r for four keys from @key, given the products. */
FUNCTION float4
NAME (score) (PARAMS, uint r, uint key, float4 products)
{
  if (!SCALES_LATE)
    products = products * SCALE;
#ifdef BIAS
  const uint row = (BIAS_BATCHED ? HEAD * BIAS_ROWS : 0) + (BIAS_ROWS > 1 ? QUERY_AT (r) : 0);

  products += BIAS (ARGS, row, key < KEYS ? key : 0);
#endif
  return products;
}

FUNCTION float4
NAME (hide_past_end) (uint key, float4 scores)
{
  return choose (key < KEYS, fill_tail (scores, key, KEYS, -INFINITY), splat (-INFINITY));
}

/* exp (@score - @greatest), which is 0 while all are minus infinity. */
FUNCTION float
NAME (weight) (float score, float greatest)
{
  greatest = greatest == -INFINITY ? 0.0f : greatest;
  if (SCALES_LATE)
    return power_of_two (score * (SCALE * LOG2_E) - greatest * (SCALE * LOG2_E));
  return power_of_two ((score - greatest) * LOG2_E);
}

FUNCTION float4
NAME (average) (float4 sum, float total)
{
  return choose (!ZEROES_NAN || total > 0.0f, sum * fast_divide (1.0f, total), splat (0.0f));
}
