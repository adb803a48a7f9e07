/* The matching of tracks to detections that costs least. Each track has a few edges, whose costs
 * are negative, and may go without at a cost of 0.
 *
 * Every track bids for its cheapest edge, and a winner prices its detection as high as it can bear.
 * That settles nearly all of them at once, with prices that prove it. For each of the rest, one
 * work-item finds the shortest augmenting path. */

#define BID_TRACK_BITS 12

/* Keeps a track's cheapest edges. */
FUNCTION void
add_edge (GLOBAL GsObjectTrack *track, int detection, float cost)
{
  int i = track->n_edges;

  if (i < GS_TRACK_EDGES)
    track->n_edges++;
  else if (cost >= track->costs[--i])
    return;
  for (; i > 0 && track->costs[i - 1] > cost; i--) {
    track->edges[i] = track->edges[i - 1];
    track->costs[i] = track->costs[i - 1];
  }
  track->edges[i] = detection;
  track->costs[i] = cost;
}

FUNCTION int
bid_of (GLOBAL const GsObjectTrack *track, int index)
{
  return ((int) (-track->costs[0] * (1 << 17)) + 1) << BID_TRACK_BITS |
      ((1 << BID_TRACK_BITS) - 1 - index);
}

/* The cost of a track's edge, with its detection's price. */
FUNCTION float
full_cost (GLOBAL const GsObjectTrack *track, int edge, GLOBAL const GsClaim *claims)
{
  return track->costs[edge] + claims[track->edges[edge]].price;
}

FUNCTION int
wants_more (GLOBAL const GsObjectTrack *track, GLOBAL const GsClaim *claims)
{
  for (int edge = 0; track->match < 0 && edge < track->n_edges; edge++) {
    if (full_cost (track, edge, claims) < 0.0f)
      return 1;
  }
  return 0;
}

/* Notes the ways on from the track @index, which is reached at @distance. Returns how many
 * detections the search has then visited. */
FUNCTION int
explore (GLOBAL const GsObjectTrack *tracks, int index, float distance, GLOBAL GsClaim *claims,
    int count)
{
  GLOBAL const GsObjectTrack *track = tracks + index;

  for (int edge = 0; edge < track->n_edges; edge++) {
    GLOBAL GsClaim *claim = claims + track->edges[edge];
    const float further = distance + full_cost (track, edge, claims);

    if (claim->via < 0)
      claims[count++].visited = track->edges[edge];
    else if (claim->is_done || further >= claim->distance)
      continue;
    claim->via = index;
    claim->distance = further;
  }
  return count;
}

FUNCTION void
augment (GLOBAL GsObjectTrack *tracks, int start, GLOBAL GsClaim *claims)
{
  /* The best path so far ends with a track that goes without, or with a free detection. */
  int count = explore (tracks, start, 0.0f, claims, 0), loser = start, last = -1;
  float length = 0.0f;

  while (last < 0) {
    int nearest = -1;
    for (int i = 0; i < count; i++) {
      GLOBAL const GsClaim *claim = claims + claims[i].visited;
      if (!claim->is_done && claim->distance < (nearest < 0 ? length : claims[nearest].distance))
        nearest = claims[i].visited;
    }
    if (nearest < 0)
      break;

    const int holder = claims[nearest].track;
    if (holder < 0) {
      last = nearest;
      length = claims[nearest].distance;
      break;
    }
    int edge = 0;
    while (tracks[holder].edges[edge] != nearest)
      edge++;
    const float distance = claims[nearest].distance - full_cost (tracks + holder, edge, claims);
    claims[nearest].is_done = 1;
    loser = distance < length ? holder : loser;
    length = fmin (length, distance);
    count = explore (tracks, holder, distance, claims, count);
  }

  if (last < 0) {
    last = tracks[loser].match;
    tracks[loser].match = -1;
  }
  while (last >= 0) {
    const int taker = claims[last].via, given_up = tracks[taker].match;
    claims[last].track = taker;
    tracks[taker].match = last;
    last = given_up;
  }
  for (int i = 0; i < count; i++) {
    GLOBAL GsClaim *claim = claims + claims[i].visited;
    claim->price += claim->is_done ? fmax (length - claim->distance, 0.0f) : 0.0f;
    claim->via = -1;
    claim->is_done = 0;
  }
}

/* Matches the tracks that have edges. Each has set its own, to detections that have no bid yet. */
FUNCTION void
assign (int lane, GLOBAL GsTracks *state, int n_tracks, GLOBAL GsClaim *claims)
{
  GLOBAL GsObjectTrack *tracks = GS_TRACKS (state);

  FOR_TEAM (i, n_tracks) {
    if (tracks[i].n_edges)
      atomic_max (&claims[tracks[i].edges[0]].bid, bid_of (tracks + i, i));
  }
  TEAM_BARRIER ();
  FOR_TEAM (i, n_tracks) {
    GLOBAL GsObjectTrack *track = tracks + i;
    if (track->n_edges && claims[track->edges[0]].bid == bid_of (track, i)) {
      track->match = track->edges[0];
      claims[track->match].track = i;
      claims[track->match].price = (track->n_edges > 1 ? track->costs[1] : 0.0f) - track->costs[0];
    }
  }
  TEAM_BARRIER ();
  FOR_TEAM (i, n_tracks) {
    if (wants_more (tracks + i, claims))
      atomic_max (&state->has_serial_work, 1);
  }
  TEAM_BARRIER ();
  if (lane == 0 && state->has_serial_work) {
    for (int i = 0; i < n_tracks; i++) {
      if (wants_more (tracks + i, claims))
        augment (tracks, i, claims);
    }
    state->has_serial_work = 0;
  }
  TEAM_BARRIER ();
}
