/* Reductions, softmax and normalisation. A team of threads works along each line of LENGTH quads.
 * A line that runs ACROSS the channels has one result; any other has one for each lane.
 *
 * Expects:
 *   LINE_SOFTMAX, LINE_NORMALIZE, LINE_MEAN, LINE_MAX, LINE_MIN, LINE_PRODUCT, LINE_ARGMAX
 *                            one of them, or none for a sum
 *   LINES, LENGTH, ELEMENTS  how many; each one's quads, and its elements
 *   ACROSS, INNER_ROWS       its direction; the rows from one of its quads to the next
 *   CHANNELS, QUADS          of a row
 *   TEAM                     threads on each line
 *   HELD                     if not 0, a team is within a warp, and a member holds so many quads
 *   INPUT                    reads a quad
 *   RESULT, STORE            the step's ending, and its store
 *   SCALE, BIAS, EPSILON     of a normalisation */

#define LINES_PER_GROUP (THREADS / TEAM)
#define MEMBER (ACROSS ? THREAD % TEAM : THREAD / LINES_PER_GROUP)
#define LINE_ROW(line, i) \
  (ACROSS ? (line) * (LENGTH / QUADS) + (i) / QUADS \
          : ((line) / QUADS / INNER_ROWS * LENGTH + (i)) * INNER_ROWS + \
              (line) / QUADS % INNER_ROWS)
#define LINE_CHANNEL(line, i) ((ACROSS ? (i) : (line)) % QUADS * 4)

/* The index along the line of each lane of quad i. */
#define LINE_INDEX(i) \
  (ACROSS ? make_float4 (0, 1, 2, 3) + (float) ((i) / QUADS * CHANNELS + (i) % QUADS * 4) \
          : splat (i))

/* Quad @i of the line, which is a member's @turn. */
#define LINE_QUAD(turn, i) \
  (HELD ? held[turn] : INPUT (ARGS, LINE_ROW (line, i), LINE_CHANNEL (line, i)))

#define FOR_MEMBERS_QUADS(turn, i) \
  UNROLL_BY (HELD ? HELD : 4) \
  for (uint turn = 0, i = MEMBER; HELD ? turn < HELD : i < LENGTH; turn++, i += TEAM) \
    if (!HELD || LENGTH % TEAM == 0 || i < LENGTH)

#define SHUFFLES (HELD && GS_PTX_ARCH)
#if GS_PTX_ARCH
#define SHUFFLE(x, distance) shuffle_lanes (x, distance)
#else
#define SHUFFLE(x, distance) (x)
#endif

/* Gives every member the @combine of @term, an expression of x and i, over the whole line. */
#define FOLD(result, combine, identity, term) \
  do { \
    result = splat (identity); \
    FOR_MEMBERS_QUADS (turn, i) { \
      const uint c = LINE_CHANNEL (line, i); \
      const float4 x = LINE_QUAD (turn, i); \
      result = binary_##combine (result, fill_tail (term, c, CHANNELS, identity)); \
    } \
    for (uint distance = TEAM / 2; distance > 0 && !SHUFFLES; distance /= 2) { \
      SCRATCH[THREAD] = result; \
      BARRIER (); \
      result = binary_##combine ( \
          result, SCRATCH[THREAD ^ (ACROSS ? distance : distance * LINES_PER_GROUP)]); \
      BARRIER (); \
    } \
    if (ACROSS) \
      result = splat (lane_##combine ( \
          lane_##combine (result.x, result.y), lane_##combine (result.z, result.w))); \
    UNROLL \
    for (uint distance = TEAM / 2; distance > 0 && SHUFFLES; distance /= 2) \
      result = splat (lane_##combine (result.x, SHUFFLE (result.x, distance))); \
  } while (0)

FUNCTION void
NAME (core) (PARAMS)
{
  const uint wanted = GROUP * LINES_PER_GROUP + (ACROSS ? THREAD / TEAM : THREAD % LINES_PER_GROUP);
  const uint line = LESSER (wanted, LINES - 1);
  float4 first, held[HELD ? HELD : 1];

  /* A team must stay together for its barriers. */
  if (TEAM == 1 && wanted >= LINES)
    return;
  UNROLL
  for (uint turn = 0; turn < HELD; turn++) {
    const uint i = LESSER (MEMBER + turn * TEAM, LENGTH - 1);

    held[turn] = INPUT (ARGS, LINE_ROW (line, i), LINE_CHANNEL (line, i));
  }

#if defined(LINE_SOFTMAX) || defined(LINE_NORMALIZE)
  float4 second;

#ifdef LINE_SOFTMAX
  FOLD (first, max, -INFINITY, x);
  FOLD (second, add, 0.0f, unary_exp (x - first, 0.0f, 0.0f));
  second = 1.0f / second;
#else
  FOLD (first, add, 0.0f, x);
  first = first / (float) ELEMENTS;
  FOLD (second, add, 0.0f, (x - first) * (x - first));
  second = 1.0f / unary_sqrt (second / (float) ELEMENTS + EPSILON, 0.0f, 0.0f);
#endif
  if (wanted >= LINES)
    return;
  FOR_MEMBERS_QUADS (turn, i) {
    const uint row = LINE_ROW (line, i), c = LINE_CHANNEL (line, i);
    const float4 x = LINE_QUAD (turn, i) - first;
#ifdef LINE_SOFTMAX
    const float4 value = unary_exp (x, 0.0f, 0.0f) * second;
#else
    const float4 value = x * second * SCALE (ARGS, 0, c) + BIAS (ARGS, 0, c);
#endif

    STORE (ARGS, row, c, RESULT (ARGS, row, c, value));
  }

#else
  const uint row = ACROSS ? line : line / QUADS, channel = ACROSS ? 0 : line % QUADS * 4;

#if defined(LINE_MAX)
  FOLD (first, max, -INFINITY, x);
#elif defined(LINE_MIN)
  FOLD (first, min, INFINITY, x);
#elif defined(LINE_PRODUCT)
  FOLD (first, mul, 1.0f, x);
#elif defined(LINE_ARGMAX)
  float4 greatest;

  FOLD (greatest, max, -INFINITY, x);
  FOLD (first, min, INFINITY,
      select_lanes (binary_less (x, greatest), splat (INFINITY), LINE_INDEX (i)));
#else
  FOLD (first, add, 0.0f, x);
#ifdef LINE_MEAN
  first = binary_whole_div (first, splat (ELEMENTS));
#endif
#endif
  if (MEMBER == 0 && wanted < LINES)
    STORE (ARGS, row, channel, RESULT (ARGS, row, channel, first));
#endif
}
