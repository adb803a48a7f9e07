/* From each view's candidates to its detections, best first.
 *
 * Greedy suppression needs no order. A candidate is kept once no better one that overlaps it is
 * left, and falls once such a one is kept; so whole rounds of them are decided at once. */

FUNCTION int
is_beaten (const GsFindParams *p, GLOBAL const GsDetection *candidates, int i,
    GLOBAL const int *others, int first, int end)
{
  for (int k = first; k < end; k++) {
    if (beats (p, candidates + others[k], candidates + i))
      return 1;
  }
  return 0;
}

/* @lists has room for three lists of each view's candidates, and their lengths. */
FUNCTION void
suppress (int lane, int view, const GsFindParams *p, GLOBAL GsTally *tally,
    GLOBAL const GsDetection *all, GLOBAL int *lists, GLOBAL GsDetection *found,
    GLOBAL GsBox *covers)
{
  GLOBAL const GsDetection *candidates = all + view * p->capacity;
  GLOBAL int *n_kept = lists + view * 3 * (p->capacity + 1), *n_open = n_kept + 1,
             *n_left = n_kept + 2;
  GLOBAL int *kept = n_kept + 3, *open = kept + p->capacity, *left = open + p->capacity;

  if (lane == 0)
    *n_kept = *n_open = *n_left = 0;
  TEAM_BARRIER ();
  FOR_TEAM (i, tally->n_candidates[view]) {
    if (candidates[i].state)
      open[atomic_add (n_open, 1)] = i;
    else
      kept[atomic_add (n_kept, 1)] = i;
  }
  TEAM_BARRIER ();

  for (int checked = 0, count = *n_open; count > 0; count = *n_open) {
    const int end = *n_kept;
    FOR_TEAM (k, count) {
      if (!is_beaten (p, candidates, open[k], kept, checked, end))
        left[atomic_add (n_left, 1)] = open[k];
    }
    checked = end;
    TEAM_BARRIER ();
    const int remaining = *n_left;
    if (lane == 0)
      *n_open = 0;
    TEAM_BARRIER ();
    if (lane == 0)
      *n_left = 0;
    FOR_TEAM (k, remaining) {
      if (is_beaten (p, candidates, left[k], left, 0, remaining))
        open[atomic_add (n_open, 1)] = left[k];
      else
        kept[atomic_add (n_kept, 1)] = left[k];
    }
    TEAM_BARRIER ();
  }

  const int count = *n_kept;
  FOR_TEAM (k, count) {
    int rank = 0;
    for (int other = 0; other < count; other++)
      rank += is_better (candidates + kept[other], candidates + kept[k]);
    file_detection (p, candidates[kept[k]], rank < p->limit ? rank : p->max_found,
        found + view * p->max_found, tally, covers);
  }
  if (lane == 0)
    tally->n_found[view] = min (count, min (p->limit, p->max_found));
}
TEAM_STAGE (
    suppress, GsFindParams, (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3), BUFFER (4)))
