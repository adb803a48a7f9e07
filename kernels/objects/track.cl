/* Follows detections from frame to frame, by the method of ByteTrack (Zhang et al., 2022), and
 * lists the scene that is drawn. */

/* The limits on the cost of a match: with a strong detection, with a weak one, and for a track that
 * has been seen once. */
#define LIMIT_STRONG 0.8f
#define LIMIT_WEAK 0.5f
#define LIMIT_TENTATIVE 0.7f

/* The limits are made for detections of at least this score. A lower one would never match. */
#define LEAST_WEIGHT 0.5f

/* A track takes another class only in nearly the same box, and prefers its own. */
#define OTHER_CLASS_IOU 0.7f
#define OTHER_CLASS_COST 0.1f

#define DUPLICATE_IOU 0.85f

/* Deviations, as shares of a box's height, and for its proportions. */
#define NOISE_OF_PLACE (1.0f / 20)
#define NOISE_OF_SPEED (1.0f / 160)
#define NOISE_OF_SHAPE 1e-2f
#define NOISE_OF_SHAPE_SPEED 1e-5f
#define NOISE_OF_SEEN_SHAPE 1e-1f

/* Detections whose boxes are loaded at once. */
#define CHUNK 16

#define SHAPE 2
#define HEIGHT 3

FUNCTION float
square (float x)
{
  return x * x;
}

FUNCTION float
measure_box (GsBox box, int i)
{
  const float height = fmax (box.bottom - box.top, 1e-3f);
  return i == 0    ? 0.5f * (box.left + box.right)
      : i == 1     ? 0.5f * (box.top + box.bottom)
      : i == SHAPE ? (box.right - box.left) / height
                   : height;
}

FUNCTION GsBox
expected_box (GLOBAL const GsObjectTrack *track)
{
  GLOBAL const GsFilter *f = track->filters;
  const float down = 0.5f * f[HEIGHT].value, across = down * f[SHAPE].value;
  return make_box (f[0].value - across, f[1].value - down, f[0].value + across, f[1].value + down);
}

/* With a pixel added to each side's length. */
FUNCTION float
loose_iou (GsBox a, GsBox b)
{
  return box_iou (make_box (a.left, a.top, a.right + 1.0f, a.bottom + 1.0f),
      make_box (b.left, b.top, b.right + 1.0f, b.bottom + 1.0f));
}

FUNCTION void
predict (GLOBAL GsObjectTrack *track)
{
  const float height = track->filters[HEIGHT].value;

  if (track->state != GS_TRACK_ACTIVE && track->state != GS_TRACK_LOST)
    return;
  UNROLL
  for (int i = 0; i < 4; i++) {
    GLOBAL GsFilter *f = track->filters + i;
    if (i == HEIGHT && track->state == GS_TRACK_LOST)
      f->velocity = 0.0f;
    f->value += f->velocity;
    f->variance += 2.0f * f->covariance + f->velocity_variance +
        square (i == SHAPE ? NOISE_OF_SHAPE : NOISE_OF_PLACE * height);
    f->covariance += f->velocity_variance;
    f->velocity_variance += square (i == SHAPE ? NOISE_OF_SHAPE_SPEED : NOISE_OF_SPEED * height);
  }
}

FUNCTION void
correct (GLOBAL GsObjectTrack *track, GsBox box)
{
  const float height = track->filters[HEIGHT].value;

  UNROLL
  for (int i = 0; i < 4; i++) {
    GLOBAL GsFilter *f = track->filters + i;
    const float noise = square (i == SHAPE ? NOISE_OF_SEEN_SHAPE : NOISE_OF_PLACE * height);
    const float doubt = f->variance + noise, surprise = measure_box (box, i) - f->value;
    const float gain = f->variance / doubt, velocity_gain = f->covariance / doubt;

    f->value += gain * surprise;
    f->velocity += velocity_gain * surprise;
    f->velocity_variance -= velocity_gain * f->covariance;
    f->covariance *= 1.0f - gain;
    f->variance *= 1.0f - gain;
  }
}

FUNCTION void
start_filters (GLOBAL GsObjectTrack *track, GsBox box)
{
  const float height = measure_box (box, HEIGHT);

  UNROLL
  for (int i = 0; i < 4; i++) {
    GLOBAL GsFilter *f = track->filters + i;
    f->value = measure_box (box, i);
    f->velocity = f->covariance = 0.0f;
    f->variance = square (i == SHAPE ? NOISE_OF_SHAPE : 2.0f * NOISE_OF_PLACE * height);
    f->velocity_variance =
        square (i == SHAPE ? NOISE_OF_SHAPE_SPEED : 10.0f * NOISE_OF_SPEED * height);
  }
}

/* Gives a track edges to the free detections from @first to @end. Their scores count if @weighs. */
FUNCTION void
find_edges (GLOBAL GsObjectTrack *track, GLOBAL const GsDetection *found,
    GLOBAL const GsClaim *claims, int first, int end, int weighs, float limit)
{
  const GsBox box = expected_box (track);
  const int class_id = track->object.class_id;

  /* Each lane goes through its own few neighbours, and none waits for another's. */
  for (int base = first; base < end; base += CHUNK) {
    uint near = 0;

    UNROLL
    for (int j = 0; j < CHUNK; j++)
      near |= (uint) ((base + j < end) & boxes_touch (box, found[min (base + j, end - 1)].box))
          << j;
    for (; near; near &= near - 1) {
      const int i = base + popcount (near ^ (near - 1)) - 1;
      const float iou = loose_iou (box, found[i].box);
      const int is_other = found[i].class_id != class_id;
      const float cost = 1.0f - iou * (weighs ? clamp (found[i].score, LEAST_WEIGHT, 1.0f) : 1.0f) +
          is_other * OTHER_CLASS_COST;

      if (cost < limit && claims[i].track < 0 && (!is_other || iou > OTHER_CLASS_IOU))
        add_edge (track, i, cost - limit);
    }
  }
}

/* Sets each track's match, and each detection's claim. */
FUNCTION void
match (int lane, GLOBAL GsTracks *state, GLOBAL const GsDetection *found, GLOBAL GsClaim *claims,
    int n_strong, int n_found)
{
  GLOBAL GsObjectTrack *tracks = GS_TRACKS (state);
  const int n_tracks = state->n_tracks;

  FOR_TEAM (i, n_tracks) {
    GLOBAL GsObjectTrack *track = tracks + i;
    track->match = -1;
    track->n_edges = 0;
    predict (track);
    if (track->state == GS_TRACK_ACTIVE || track->state == GS_TRACK_LOST)
      find_edges (track, found, claims, 0, n_strong, 1, LIMIT_STRONG);
  }
  assign (lane, state, n_tracks, claims);

  /* These two kinds of track want different detections, so one matching serves both. */
  FOR_TEAM (i, n_found) {
    claims[i].bid = 0;
    claims[i].price = 0.0f;
  }
  FOR_TEAM (i, n_tracks) {
    GLOBAL GsObjectTrack *track = tracks + i;
    track->n_edges = 0;
    if (track->state == GS_TRACK_ACTIVE && track->match < 0)
      find_edges (track, found, claims, n_strong, n_found, 0, LIMIT_WEAK);
    else if (track->state == GS_TRACK_TENTATIVE)
      find_edges (track, found, claims, 0, n_strong, 1, LIMIT_TENTATIVE);
  }
  TEAM_BARRIER ();
  assign (lane, state, n_tracks, claims);
}

FUNCTION void
note_sighting (GLOBAL GsObjectTrack *track, int frame)
{
  track->seen = frame;
  track->anchor[0] = track->filters[0].value;
  track->anchor[1] = track->filters[1].value;
  track->anchor[2] = track->filters[HEIGHT].value;
}

FUNCTION void
update (
    const GsTrackParams *p, GLOBAL GsObjectTrack *track, GLOBAL const GsDetection *found, int frame)
{
  if (track->match >= 0) {
    correct (track, found[track->match].box);
    note_sighting (track, frame);
    track->state = GS_TRACK_ACTIVE;
  } else if (track->state == GS_TRACK_TENTATIVE ||
      (track->state == GS_TRACK_LOST && frame - track->seen > p->patience)) {
    track->state = GS_TRACK_FREE;
  } else if (track->state == GS_TRACK_ACTIVE) {
    track->state = GS_TRACK_LOST;
  }
}

/* A free place at or after @from; or, when all are taken, that of the track lost longest; or -1. */
FUNCTION int
find_room (const GsTrackParams *p, GLOBAL GsTracks *state, int from)
{
  GLOBAL GsObjectTrack *tracks = GS_TRACKS (state);
  int oldest = -1;

  for (int i = from; i < state->n_tracks; i++) {
    if (tracks[i].state == GS_TRACK_FREE)
      return i;
  }
  if (state->n_tracks < p->max_tracks)
    return state->n_tracks++;
  for (int i = 0; i < p->max_tracks; i++) {
    if (tracks[i].state == GS_TRACK_LOST && (oldest < 0 || tracks[i].seen < tracks[oldest].seen))
      oldest = i;
  }
  return oldest;
}

/* For one work-item, so that ids follow the order of the scores. */
FUNCTION void
start_tracks (const GsTrackParams *p, GLOBAL GsTracks *state, GLOBAL const GsDetection *found,
    GLOBAL GsClaim *claims, int n_strong, int frame)
{
  GLOBAL GsObjectTrack *tracks = GS_TRACKS (state);

  for (int i = 0, from = 0; i < n_strong; i++) {
    int index = claims[i].track;

    if (index < 0 && found[i].score >= p->start_score &&
        (index = find_room (p, state, from)) >= 0) {
      GLOBAL GsObjectTrack *track = tracks + index;
      start_filters (track, found[i].box);
      note_sighting (track, frame);
      track->state = frame == 1 ? GS_TRACK_ACTIVE : GS_TRACK_TENTATIVE;
      track->born = frame;
      track->is_duplicate = 0;
      track->object.id = 0;
      claims[i].track = index;
      from = index + 1;
    }
    if (index >= 0 && !tracks[index].object.id && tracks[index].state == GS_TRACK_ACTIVE)
      tracks[index].object.id = ++state->last_id;
  }
}

/* Of an active and a lost track in the same place, the one that has lived longer stays. Looks at
 * every @step th from @first on. */
FUNCTION int
is_duplicate (GLOBAL const GsObjectTrack *tracks, int index, int n_tracks, int first, int step)
{
  GLOBAL const GsObjectTrack *own = tracks + index;
  const int is_lost = own->state == GS_TRACK_LOST;
  const GsBox box = expected_box (own);

  for (int i = first; i < n_tracks && own->state != GS_TRACK_FREE; i += step) {
    GLOBAL const GsObjectTrack *other = tracks + i;
    if (other->state != GS_TRACK_FREE && (other->state == GS_TRACK_LOST) != is_lost &&
        other->seen - other->born + !is_lost > own->seen - own->born &&
        loose_iou (box, expected_box (other)) > DUPLICATE_IOU)
      return 1;
  }
  return 0;
}

/* A track's last mask, carried to where the track now is. */
FUNCTION GsObject
carry (GLOBAL const GsObjectTrack *track)
{
  const float scale = clamp (track->filters[HEIGHT].value / track->anchor[2], 0.5f, 2.0f);
  const GsView move = { { 0.0f, 0.0f, 0.0f, 0.0f }, scale,
    track->filters[0].value - track->anchor[0] * scale, scale,
    track->filters[1].value - track->anchor[1] * scale };
  GsObject object = track->object;
  GsAxis *x = &object.to_patch.x, *y = &object.to_patch.y;

  object.box = place_box (move, object.box);
  object.bounds = place_box (move, object.bounds);
  x->offset += x->scale * ((0.5f - move.offset_x) / scale - 0.5f);
  y->offset += y->scale * ((0.5f - move.offset_y) / scale - 0.5f);
  x->scale /= scale;
  y->scale /= scale;
  object.detection = -1;
  return object;
}

FUNCTION int
is_chosen (const GsTrackParams *p, GLOBAL const int *ids, int id)
{
  int chosen = p->n_ids == 0;
  for (int i = 0; i < p->n_ids; i++)
    chosen |= ids[i] == id;
  return chosen;
}

/* Whether a chosen id is yet to be given, and so may go to any track that has just begun. */
FUNCTION int
awaits_id (const GsTrackParams *p, GLOBAL const int *ids, int last_id)
{
  int awaits = 0;
  for (int i = 0; i < p->n_ids; i++)
    awaits |= ids[i] > last_id;
  return awaits;
}

/* For one work-item. Leaves each detection's place in the scene, or -1, as its claim's "via". */
FUNCTION void
list_scene (const GsTrackParams *p, GLOBAL const GsTracks *state, GLOBAL GsClaim *claims,
    GLOBAL const int *ids, GLOBAL GsSceneTable *scene, int n_strong, int n_found)
{
  GLOBAL const GsObjectTrack *tracks = GS_TRACKS (state);
  const int hides_new = awaits_id (p, ids, state->last_id);
  int count = 0;

  for (int i = 0; i < n_found && count < p->max_objects; i++) {
    const int index = claims[i].track;
    if ((i < n_strong || index >= 0) && is_chosen (p, ids, index < 0 ? 0 : tracks[index].object.id))
      claims[i].via = count++;
  }
  scene->n_reported = count;
  for (int i = 0; i < n_found && p->hides; i++) {
    const int index = claims[i].track;
    const int id = index < 0 ? 0 : tracks[index].object.id;
    if (claims[i].via < 0 && (is_chosen (p, ids, id) || (hides_new && index >= 0 && !id)))
      claims[i].via = count++;
  }
  for (int i = 0; i < state->n_tracks && p->hold; i++) {
    if (tracks[i].state == GS_TRACK_LOST && state->frame - tracks[i].seen <= p->hold &&
        is_chosen (p, ids, tracks[i].object.id))
      GS_SCENE_OBJECTS (scene)[count++] = carry (tracks + i);
  }
  scene->n_objects = count;
}

/* The detections over the score, which come first. */
FUNCTION int
count_strong (const GsTrackParams *p, GLOBAL const GsDetection *found, int count)
{
  int low = 0, high = count;

  while (low < high) {
    const int middle = (low + high) / 2;
    low = found[middle].score > p->min_score ? middle + 1 : low;
    high = found[middle].score > p->min_score ? high : middle;
  }
  return low;
}

/* Lists the scene after an inference, and leaves the tally as zeros. Patches are yet to be laid
 * out. */
FUNCTION void
track (int lane, const GsTrackParams *p, GLOBAL GsTally *tally, GLOBAL const GsDetection *lists,
    GLOBAL GsTracks *state, GLOBAL GsClaim *claims, GLOBAL const int *ids,
    GLOBAL GsSceneTable *scene, GLOBAL int *notices)
{
  GLOBAL const GsDetection *found = lists + p->list * p->max_found;
  GLOBAL GsObjectTrack *tracks = GS_TRACKS (state);
  const int n_found = tally->n_found[p->list], n_over = count_strong (p, found, n_found);
  const int n_strong = min (n_over, p->max_objects), frame = state->frame + 1;
  const GsClaim unclaimed = { -1, 0, 0.0f, 0.0f, -1, 0, 0 };

  FOR_TEAM (i, n_found)
    claims[i] = unclaimed;
  TEAM_BARRIER ();
  match (lane, state, found, claims, n_strong, n_found);
  FOR_TEAM (i, state->n_tracks)
    update (p, tracks + i, found, frame);
  FOR_TEAM (i, n_strong) {
    if (claims[i].track < 0 ? found[i].score >= p->start_score : !tracks[claims[i].track].object.id)
      atomic_max (&state->has_serial_work, 1);
  }
  TEAM_BARRIER ();

  if (lane == 0) {
    state->frame = frame;
    if (p->tracks && state->has_serial_work)
      start_tracks (p, state, found, claims, n_strong, frame);
    state->has_serial_work = 0;
    list_scene (p, state, claims, ids, scene, n_strong, n_found);
    scene->n_covers = p->hides && !p->n_ids ? tally->n_covers : 0;
    scene->has_no_number = tally->has_no_number;
    notices[GS_NOTICE_NO_NUMBER] |= tally->has_no_number;
    notices[GS_NOTICE_TOO_MANY_OBJECTS] |= n_over > n_strong;
  }
  TEAM_BARRIER ();

  FOR_TEAM (i, (int) (sizeof (GsTally) / sizeof (int)))
    ((GLOBAL int *) tally)[i] = 0;
  FOR_TEAM (i, n_found) {
    const int index = claims[i].track;
    GsObject object = { found[i].box, found[i].bounds,
      { { 0.0f, 0.0f, 0.0f, 0.0f }, { 0.0f, 0.0f, 0.0f, 0.0f }, 0 },
      index < 0 ? 0 : tracks[index].object.id, found[i].class_id, found[i].score,
      index < 0 ? p->max_tracks + i : index, p->list * p->max_found + i };

    if (index >= 0)
      tracks[index].object = object;
    if (claims[i].via >= 0)
      GS_SCENE_OBJECTS (scene)[claims[i].via] = object;
  }
  const int n_tracks = state->n_tracks, share = LANES_FOR_EACH (n_tracks);
  FOR_TEAM (n, n_tracks * share) {
    if (is_duplicate (tracks, n / share, n_tracks, n % share, share))
      atomic_max (&tracks[n / share].is_duplicate, 1);
  }
  TEAM_BARRIER ();
  FOR_TEAM (i, n_tracks) {
    if (tracks[i].is_duplicate)
      tracks[i].state = GS_TRACK_FREE;
  }
}
TEAM_STAGE (track, GsTrackParams,
    (x, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3), BUFFER (4), BUFFER (5), BUFFER (6)))

/* Moves the scene on by a frame that has no inference. After a cut, nothing is left of it. */
FUNCTION void
coast (int lane, const GsTrackParams *p, GLOBAL GsTracks *state, GLOBAL GsSceneTable *scene,
    GLOBAL const int *is_cut)
{
  GLOBAL GsObjectTrack *tracks = GS_TRACKS (state);
  GLOBAL GsObject *objects = GS_SCENE_OBJECTS (scene);

  FOR_TEAM (i, state->n_tracks)
    predict (tracks + i);
  if (lane == 0) {
    state->frame++;
    if (*is_cut)
      scene->n_reported = scene->n_objects = 0;
  }
  TEAM_BARRIER ();
  FOR_TEAM (i, scene->n_objects) {
    if (objects[i].slot < p->max_tracks)
      objects[i] = carry (tracks + objects[i].slot);
    objects[i].detection = -1;
  }
}
TEAM_STAGE (coast, GsTrackParams, (x, &p, BUFFER (0), BUFFER (1), BUFFER (2)))
