/* TopK as a merge sort that drops whatever is past k. An entry is a standing, whose order is that
 * of the elements, and a position. A thread takes one entry, counts those that go before it, and
 * writes it there. The first step sorts runs of a line, and each later one merges FAN sorted lists
 * into one. So the result does not depend on timing, nor the time on the data.
 *
 * Expects:
 *   LINES, RUN                 how many; the entries in each run or list that it reads
 *   LISTS, LENGTH              what it leaves of each line
 *   TO, PITCH                  their block, and the result's pitch
 *   INPUT, ELEMENTS, SMALLEST  to sort: reads an element; of so many; the order
 *   FAN, FROM, FROM_LISTS      to merge: lists into one; their block; a line's lists there
 *   FIRST_LEAP                 the greatest power of two within RUN */

/* A line's only list is the result, whose padding must be zero. */
FUNCTION void
NAME (put) (PARAMS, uint list, uint rank, uint standing, uint position)
{
  if (rank >= LENGTH)
    return;
#if LISTS > 1
  ((GLOBAL uint2 *) (arena + TO))[list * LENGTH + rank] = make_uint2 (standing, position);
#else
  GLOBAL float *line = (GLOBAL float *) (arena + TO) + list * PITCH;

  line[rank] = (float) position;
  for (uint i = LENGTH; rank == 0 && i < PITCH; i++)
    line[i] = 0.0f;
#endif
}

#ifndef FAN

/* Never 0, which is for the entries that fill up a short list, nor the greatest uint. */
FUNCTION uint
NAME (standing) (float x)
{
  const uint middle = 0x80000000u, size = LESSER (as_uint (x) & ~middle, 0x7f800001u);
  const bool negative = as_uint (x) >= middle && size <= 0x7f800000u;

  return negative == (bool) SMALLEST ? middle + size : middle - size;
}

FUNCTION void
NAME (core) (PARAMS)
{
  const uint run = THREAD / RUN, own = THREAD % RUN, list = GROUP * (THREADS / RUN) + run;
  const uint position = list % LISTS * RUN + own;
  const bool real = run < THREADS / RUN && list < LINES * LISTS;
  const uint standing =
      real && position < ELEMENTS ? NAME (standing) (INPUT (ARGS, list / LISTS, position)) : 0;
  uint rank = 0;

  ((LOCAL uint *) SCRATCH)[THREAD] = standing;
  BARRIER ();
  if (!real)
    return;

  const LOCAL uint4 *quads = (const LOCAL uint4 *) SCRATCH + run * (RUN / 4);

  /* An equal entry goes before this one if it is in an earlier quad, or earlier in the same. */
  UNROLL_BY (8)
  for (uint i = 0; i < RUN / 4; i++) {
    const uint4 others = quads[i];
    const uint bar = standing + (i >= own / 4);

    rank += (others.x >= bar) + (others.y >= bar) + (others.z >= bar) + (others.w >= bar);
  }

  const uint4 beside = quads[own / 4];

  rank += (own % 4 > 0 && beside.x == standing) + (own % 4 > 1 && beside.y == standing) +
      (own % 4 > 2 && beside.z == standing);
  NAME (put) (ARGS, list, rank, standing, position);
}

#else

FUNCTION void
NAME (core) (PARAMS)
{
  const uint entry = GROUP * THREADS + THREAD, list = entry / (FAN * RUN);
  const uint own = entry / RUN % FAN, first = list % LISTS * FAN;
  const uint count = LESSER (FROM_LISTS - first, FAN);

  if (list >= LINES * LISTS)
    return;
  if (own >= count) {
    NAME (put) (ARGS, list, entry % (FAN * RUN), 0, 0);
    return;
  }

  const GLOBAL uint2 *from =
      (const GLOBAL uint2 *) (arena + FROM) + (list / LISTS * FROM_LISTS + first) * RUN;
  const uint2 mine = from[entry % (FAN * RUN)];
  uint ahead[FAN], rank = entry % RUN;

  UNROLL
  for (uint i = 0; i < FAN; i++)
    ahead[i] = 0;

  /* The binary searches go in step, so that their loads are in flight together. */
  UNROLL_BY (1)
  for (uint leap = FIRST_LEAP; leap > 0; leap /= 2) {
    UNROLL
    for (uint i = 0; i < FAN; i++) {
      const uint next = LESSER (ahead[i] + leap, RUN);
      const uint other = from[LESSER (i, count - 1) * RUN + next - 1].x;

      ahead[i] = other >= mine.x + (i > own) ? next : ahead[i];
    }
  }
  UNROLL
  for (uint i = 0; i < FAN; i++)
    rank += i != own && i < count ? ahead[i] : 0;
  NAME (put) (ARGS, list, rank, mine.x, mine.y);
}

#endif
