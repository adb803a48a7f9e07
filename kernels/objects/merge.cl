/* Makes one object of what several views have found. View 0 is the whole, and the rest are tiles.
 *
 * Each detection joins the one that it matches best among those that lead it. A tile that sees all
 * of an object leads, since its mask is the finest; then comes the whole view; and last the pieces
 * that a tile's edge has cut, the larger first. An object that only pieces show is their union. */

/* In the pixels of the network's input. */
#define CUT_MARGIN 4.0f

/* Two detections match if their boxes overlap this much where both views look. A piece also joins
 * a box that holds this much of it. */
#define MATCH_IOU 0.5f
#define PIECE_INSIDE 0.8f

/* A tile sees all of an object if it holds this much of its box. */
#define ALL_INSIDE 0.9f

#define SEEN_BY_TILE 2
#define SEEN_WHOLE 1
#define SEEN_CUT 0

/* The IoU where both views look, of two detections of one class; else 0. */
FUNCTION float
overlap_in (GLOBAL const GsDetection *a, GLOBAL const GsDetection *b, GsBox both)
{
  return a->class_id == b->class_id ? box_iou (common_box (a->box, both), common_box (b->box, both))
                                    : 0.0f;
}

/* A model may end a piece short of its tile's edge. Another view then shows that it goes on. */
FUNCTION int
goes_on (const GsFindParams *p, GLOBAL const GsDetection *own, GLOBAL const GsDetection *found,
    GLOBAL const GsTally *tally, GLOBAL const GsView *views)
{
  for (int view = 0; view < p->n_views; view++) {
    const GsBox both = common_box (views[view].source, views[own->view].source);
    const int count = view != own->view && box_area (both) > 0.0f ? tally->n_found[view] : 0;

    for (int i = view * p->max_found; i < view * p->max_found + count; i++) {
      if (overlap_in (own, found + i, both) > MATCH_IOU &&
          box_area (common_box (found[i].box, both)) <
              ALL_INSIDE * box_area (common_box (found[i].box, views[view].source)))
        return 1;
    }
  }
  return 0;
}

FUNCTION int
sight_of (const GsFindParams *p, GLOBAL const GsDetection *detection,
    GLOBAL const GsDetection *found, GLOBAL const GsTally *tally, GLOBAL const GsView *views)
{
  const GsView view = views[detection->view];
  const GsBox box = detection->box, tile = view.source, whole = views[0].source;
  const float across = CUT_MARGIN * view.scale_x, down = CUT_MARGIN * view.scale_y;

  if (detection->view == 0)
    return SEEN_WHOLE;
  return (tile.left > whole.left && box.left < tile.left + across) ||
          (tile.top > whole.top && box.top < tile.top + down) ||
          (tile.right < whole.right && box.right > tile.right - across) ||
          (tile.bottom < whole.bottom && box.bottom > tile.bottom - down) ||
          goes_on (p, detection, found, tally, views)
      ? SEEN_CUT
      : SEEN_BY_TILE;
}

FUNCTION int
leads (GLOBAL const GsDetection *a, GLOBAL const GsDetection *b)
{
  if (a->state != b->state)
    return a->state > b->state;
  if (a->state == SEEN_CUT && box_area (a->box) != box_area (b->box))
    return box_area (a->box) > box_area (b->box);
  return is_better (a, b);
}

FUNCTION float
affinity (GLOBAL const GsDetection *own, GLOBAL const GsDetection *other, GsBox both)
{
  const float iou = overlap_in (own, other, both);
  const int is_held = own->state == SEEN_CUT && other->state != SEEN_CUT &&
      box_area (common_box (own->box, other->box)) > PIECE_INSIDE * box_area (own->box);

  return iou > MATCH_IOU || is_held ? iou : 0.0f;
}

/* Only the best match in each view counts, so that neighbours which one view tells apart stay so.
 */
FUNCTION int
find_leader (const GsFindParams *p, int index, GLOBAL const GsDetection *found,
    GLOBAL const GsTally *tally, GLOBAL const GsView *views)
{
  GLOBAL const GsDetection *own = found + index;
  float most = 0.0f;
  int leader = index;

  for (int view = 0; view < p->n_views; view++) {
    const GsBox both = common_box (views[view].source, views[own->view].source);
    const int count = view != own->view && box_area (both) > 0.0f ? tally->n_found[view] : 0;
    float best = 0.0f;
    int match = -1;

    for (int i = view * p->max_found; i < view * p->max_found + count; i++) {
      const float value = affinity (own, found + i, both);
      match = value > best ? i : match;
      best = fmax (best, value);
    }
    /* A piece overlaps its neighbours' pieces fully, but belongs with a view of all of it. */
    if (match >= 0 && leads (found + match, own) &&
        best + (found[match].state != SEEN_CUT) > most) {
      most = best + (found[match].state != SEEN_CUT);
      leader = match;
    }
  }
  return leader;
}

#define FOR_TEAM_OF_FOUND(i) \
  FOR_TEAM (i, p->n_views * p->max_found) \
    if (i % p->max_found < tally->n_found[i / p->max_found])

/* @leaders and @objects have room for all views' detections. The frame's list follows theirs. */
FUNCTION void
merge (int lane, const GsFindParams *p, GLOBAL GsTally *tally, GLOBAL const GsView *views,
    GLOBAL GsDetection *found, GLOBAL int *leaders, GLOBAL GsDetection *objects,
    GLOBAL GsBox *covers)
{
  GLOBAL int *n_objects = &tally->n_found[p->n_views];

  FOR_TEAM_OF_FOUND (i)
    found[i].state = sight_of (p, found + i, found, tally, views);
  TEAM_BARRIER ();
  FOR_TEAM_OF_FOUND (i)
    leaders[i] = find_leader (p, i, found, tally, views);
  TEAM_BARRIER ();

  if (lane == 0) {
    for (int view = 0; view < p->n_views; view++) {
      for (int i = view * p->max_found; i < view * p->max_found + tally->n_found[view]; i++) {
        int root = i;
        while (leaders[root] != root)
          root = leaders[root];
        if (root == i)
          continue;
        found[i].next = found[root].next;
        found[root].next = i;
      }
    }
  }
  TEAM_BARRIER ();

  FOR_TEAM_OF_FOUND (i) {
    if (leaders[i] == i) {
      GsDetection object = found[i];
      for (int part = object.next; part >= 0; part = found[part].next) {
        object.score = fmax (object.score, found[part].score);
        if (object.state == SEEN_CUT) {
          object.box = box_around (object.box, found[part].box);
          object.bounds = box_around (object.bounds, found[part].bounds);
        }
      }
      /* The parts of a union start with its leader, whose own bounds are still in its view's list.
       */
      object.next = object.state == SEEN_CUT && object.next >= 0 ? i : -1;
      objects[atomic_add (n_objects, 1)] = object;
    }
  }
  TEAM_BARRIER ();

  const int count = *n_objects;
  FOR_TEAM (i, count) {
    int rank = 0;
    for (int other = 0; other < count; other++)
      rank += is_better (objects + other, objects + i);
    file_detection (p, objects[i], rank, found + p->n_views * p->max_found, tally, covers);
  }
  TEAM_BARRIER ();
  if (lane == 0)
    *n_objects = min (count, p->max_found);
}
TEAM_STAGE (merge, GsFindParams,
    (x, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3), BUFFER (4), BUFFER (5)))
