/* From each view's candidates to its detections, best first.
 *
 * Greedy suppression needs no order. A candidate is kept once no better one that overlaps it is
 * left, and falls once such a one is kept; so whole rounds of them are decided at once. */

/* Notes @step in each of the @count candidates of @list that one of the @others beats. */
FUNCTION void
mark_beaten (int lane, const GsFindParams *p, GLOBAL GsDetection *candidates,
    GLOBAL const int *list, int count, GLOBAL const int *others, int n_others, int step)
{
  const int share = LANES_FOR_EACH (count);

  FOR_TEAM (n, count * share) {
    GLOBAL GsDetection *own = candidates + list[n / share];
    int k = n % share;

    while (k < n_others && !beats (p, candidates + others[k], own))
      k += share;
    if (k < n_others)
      atomic_max (&own->step, step);
  }
}

FUNCTION void
rank_kept (int lane, GLOBAL GsDetection *candidates, GLOBAL const int *kept, int count)
{
  const int share = LANES_FOR_EACH (count);

  FOR_TEAM (n, count * share) {
    GLOBAL GsDetection *own = candidates + kept[n / share];
    int rank = 0;

    for (int k = n % share; k < count; k += share)
      rank += is_better (candidates + kept[k], own);
    atomic_add (&own->rank, rank);
  }
}

/* @lists has room for three lists of each view's candidates, and their lengths. */
FUNCTION void
suppress (int lane, int view, const GsFindParams *p, GLOBAL GsTally *tally, GLOBAL GsDetection *all,
    GLOBAL int *lists, GLOBAL GsDetection *found, GLOBAL GsBox *covers)
{
  GLOBAL GsDetection *candidates = all + view * p->capacity;
  GLOBAL int *n_kept = lists + view * 3 * (p->capacity + 1), *n_open = n_kept + 1,
             *n_left = n_kept + 2;
  GLOBAL int *kept = n_kept + 3, *open = kept + p->capacity, *left = open + p->capacity;

  if (lane == 0)
    *n_kept = *n_open = *n_left = 0;
  TEAM_BARRIER ();
  FOR_TEAM (i, tally->n_candidates[view]) {
    const int state = candidates[i].state, rival = state ? (state - 1) & RIVAL_MASK : i;

    if (!state)
      kept[atomic_add (n_kept, 1)] = i;
    else if (candidates[rival].state || !beats (p, candidates + rival, candidates + i))
      open[atomic_add (n_open, 1)] = i;
  }
  TEAM_BARRIER ();

  for (int step = 1, checked = 0, count = *n_open; count > 0; step += 2, count = *n_open) {
    const int end = *n_kept;

    mark_beaten (lane, p, candidates, open, count, kept + checked, end - checked, step);
    checked = end;
    if (lane == 0)
      *n_left = 0;
    TEAM_BARRIER ();
    FOR_TEAM (k, count) {
      if (candidates[open[k]].step != step)
        left[atomic_add (n_left, 1)] = open[k];
    }
    if (lane == 0)
      *n_open = 0;
    TEAM_BARRIER ();

    const int remaining = *n_left;
    mark_beaten (lane, p, candidates, left, remaining, left, remaining, step + 1);
    TEAM_BARRIER ();
    FOR_TEAM (k, remaining) {
      if (candidates[left[k]].step == step + 1)
        open[atomic_add (n_open, 1)] = left[k];
      else
        kept[atomic_add (n_kept, 1)] = left[k];
    }
    TEAM_BARRIER ();
  }

  const int count = *n_kept;
  rank_kept (lane, candidates, kept, count);
  TEAM_BARRIER ();
  FOR_TEAM (k, count) {
    const GsDetection detection = candidates[kept[k]];
    file_detection (p, detection, detection.rank < p->limit ? detection.rank : p->max_found,
        found + view * p->max_found, tally, covers);
  }
  if (lane == 0)
    tally->n_found[view] = min (count, min (p->limit, p->max_found));
}
TEAM_STAGE (
    suppress, GsFindParams, (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3), BUFFER (4)))
