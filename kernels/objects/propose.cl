/* From a network's head to each view's candidates. */

/* Adds a cell's four quarters to a row's mean probability. The mask that is scored is the enlarged
 * one, whose edges are softer than its cells'. */
FUNCTION void
weigh_cell (
    GsMaskRow *row, const GsHeadMap *head, GLOBAL const void *tensors, int index, int x, int y)
{
  const int view = index / head->rows, query = index % head->rows;
  const float own = mask_at (head, tensors, view, x, y, query);

  for (int quarter = 0; quarter < 4; quarter++) {
    const int u = min (max (x + quarter % 2 * 2 - 1, 0), head->grid.width - 1);
    const int v = min (max (y + quarter / 2 * 2 - 1, 0), head->grid.height - 1);
    const float sides =
        mask_at (head, tensors, view, u, y, query) + mask_at (head, tensors, view, x, v, query);
    const float logit =
        (9.0f * own + 3.0f * sides + mask_at (head, tensors, view, u, v, query)) / 16.0f;

    if (logit > 0.0f) {
      row->count += 1.0f;
      row->probabilities += sigmoid (logit);
    }
  }
}

/* Sums up each row of each query's mask. */
FUNCTION void
survey_masks (int y, int index, const GsFindParams *p, GLOBAL const void *RESTRICT tensors,
    GLOBAL GsMaskRow *RESTRICT surveys)
{
  const GsHeadMap *head = &p->head;
  GsMaskRow row = { head->grid.width, 0, 0.0f, 0.0f };

  for (int x = 0; x < head->grid.width; x++) {
    const float logit = mask_at (head, tensors, index / head->rows, x, y, index % head->rows);
    if (logit > 0.0f) {
      row.first = min (row.first, x);
      row.end = x + 1;
    }
    if (head->weighs_by_mask)
      weigh_cell (&row, head, tensors, index, x, y);
    row.probabilities += poison_of (logit);
  }
  surveys[index * head->grid.height + y] = row;
}
STAGE (survey_masks, GsFindParams, (x, y, &p, BUFFER (0), BUFFER (1)))

/* In the pixels of the network's input, as the frame lies. */
FUNCTION GsBox
read_box (const GsHeadMap *head, GLOBAL const void *tensors, int view, int row)
{
  const float a = table_at (&head->boxes, tensors, view, row, 0) * head->box_scale_x;
  const float b = table_at (&head->boxes, tensors, view, row, 1) * head->box_scale_y;
  const float c = table_at (&head->boxes, tensors, view, row, 2) * head->box_scale_x;
  const float d = table_at (&head->boxes, tensors, view, row, 3) * head->box_scale_y;
  const float width = head->upright.width, height = head->upright.height;
  GsBox box = head->box_form == GS_BOXES_CORNERS
      ? make_box (a, b, c, d)
      : make_box (a - 0.5f * c, b - 0.5f * d, a + 0.5f * c, b + 0.5f * d);

  if (head->mirrored_x)
    box = make_box (width - box.right, box.top, width - box.left, box.bottom);
  if (head->mirrored_y)
    box = make_box (box.left, height - box.bottom, box.right, height - box.top);
  return head->transposed ? make_box (box.top, box.left, box.bottom, box.right) : box;
}

/* Bounds a query by its mask, and returns the mask's mean probability. */
FUNCTION float
bound_by_mask (GsDetection *found, const GsHeadMap *head, GsView view, GLOBAL const GsMaskRow *rows)
{
  GsBox cells = make_box (head->grid.width, head->grid.height, 0.0f, 0.0f);
  float count = 0.0f, probabilities = 0.0f;

  for (int y = 0; y < head->grid.height; y++) {
    if (rows[y].end)
      cells = box_around (cells, make_box (rows[y].first, y, rows[y].end, y + 1));
    count += rows[y].count;
    probabilities += rows[y].probabilities;
  }

  const float across = head->cell_width, down = head->cell_height;
  if (head->box_form == GS_BOXES_OF_MASKS)
    found->box = place_box (view,
        make_box (
            cells.left * across, cells.top * down, cells.right * across, cells.bottom * down));
  /* Interpolation reaches half a cell further. */
  found->bounds = place_box (view,
      make_box ((cells.left - 1.0f) * across, (cells.top - 1.0f) * down,
          (cells.right + 1.0f) * across, (cells.bottom + 1.0f) * down));
  return probabilities / fmax (count, 1.0f);
}

FUNCTION float
best_class (const GsHeadMap *head, GLOBAL const void *tensors, int view, int row, int *class_id)
{
  float best = LOWEST, poison = 0.0f;

  for (int c = 0; c < head->n_classes; c++) {
    const float score = table_at (&head->scores, tensors, view, row, c);
    *class_id = score > best ? c : *class_id;
    best = fmax (best, score);
    poison += poison_of (score);
  }
  return best + poison;
}

/* Whether a row needs a closer look. A CPU tells that a vector at a time; a GPU gains nothing. */
FUNCTION int
may_pass (const GsFindParams *p, GLOBAL const void *tensors, int view, int row, float objectness)
{
  int passes = GS_CUDA || GS_OPENCL;

  for (int c = 0; !(GS_CUDA || GS_OPENCL) && c < p->head.n_classes; c++) {
    const float score = table_at (&p->head.scores, tensors, view, row, c);
    passes |= !(objectness * score + poison_of (score) <= p->least_score);
  }
  return passes;
}

/* The probability that a row is the class *@class_id, which it sets unless each class is rated. */
FUNCTION float
rate (const GsFindParams *p, GLOBAL const void *tensors, int view, int row, int *class_id)
{
  const GsHeadMap *head = &p->head;

  if (head->rating == GS_RATING_BEST) {
    const float objectness =
        head->has_objectness ? table_at (&head->objectness, tensors, view, row, 0) : 1.0f;
    if (!(objectness > p->least_score))
      return objectness;
    return may_pass (p, tensors, view, row, objectness)
        ? objectness * best_class (head, tensors, view, row, class_id)
        : p->least_score;
  }

  const float score = table_at (&head->scores, tensors, view, row, *class_id);
  if (head->rating == GS_RATING_SIGMOID)
    return sigmoid (score) + poison_of (score);
  if (head->rating == GS_RATING_GIVEN) {
    const float id = table_at (&head->class_ids, tensors, view, row, 0);
    *class_id = is_finite (id) ? (int) clamp (id + 0.5f, 0.0f, head->n_classes - 1.0f) : 0;
    return score + poison_of (id);
  }

  /* Most classes are out once a few others have been counted, and "nothing" is the likeliest. */
  float odds = 0.0f;
  for (int c = head->n_classes; c >= 0 && odds * p->least_score < 1.0f; c--)
    odds += fast_exp (fmin (table_at (&head->scores, tensors, view, row, c) - score, 60.0f));
  return 1.0f / odds + poison_of (score);
}

/* Lists, in any order, the candidates of the chosen classes that are over the least score. */
FUNCTION void
propose (int index, int view, const GsFindParams *p, GLOBAL const void *RESTRICT tensors,
    GLOBAL const GsView *RESTRICT views, GLOBAL const uint *RESTRICT classes,
    GLOBAL const GsMaskRow *RESTRICT surveys, GLOBAL GsTally *RESTRICT tally,
    GLOBAL GsDetection *RESTRICT candidates)
{
  const GsHeadMap *head = &p->head;
  int class_id = index / head->rows;
  const int row = index % head->rows;
  const float score = rate (p, tensors, view, row, &class_id);

  if (!is_finite (score))
    atomic_max (&tally->has_no_number, 1);
  if (!(score > p->least_score && is_finite (score) &&
          classes[class_id >> 5] >> (class_id & 31) & 1))
    return;

  GsDetection found = { { 0.0f, 0.0f, 0.0f, 0.0f }, { 0.0f, 0.0f, 0.0f, 0.0f }, score, class_id,
    view, row, 0, -1, 0, 0 };
  if (head->box_form != GS_BOXES_OF_MASKS)
    found.bounds = found.box = place_box (views[view], read_box (head, tensors, view, row));
  if (head->grid.width && !head->n_coefficients) {
    const float weight = bound_by_mask (
        &found, head, views[view], surveys + (view * head->rows + row) * head->grid.height);
    found.score *= head->weighs_by_mask ? weight : 1.0f + poison_of (weight);
  }
  found.bounds = common_box (found.bounds, views[view].source);

  if (!is_finite (
          found.score + found.box.left + found.box.top + found.box.right + found.box.bottom))
    atomic_max (&tally->has_no_number, 1);
  else if (found.score > p->least_score)
    candidates[view * p->capacity + atomic_add (&tally->n_candidates[view], 1)] = found;
}
STAGE (propose, GsFindParams,
    (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3), BUFFER (4), BUFFER (5)))

/* The first round of suppress.cl, which has the most pairs: sets the state of each candidate that
 * has a rival, and names a strong one there. */
FUNCTION void
find_rivals (int lane, int y, const GsFindParams *p, GLOBAL const GsTally *RESTRICT tally,
    GLOBAL GsDetection *RESTRICT all)
{
  const int view = y % p->n_views, count = tally->n_candidates[view];
  GLOBAL GsDetection *candidates = all + view * p->capacity;

  for (int i = y / p->n_views; i < count; i += p->items.height / p->n_views) {
    int j = lane;
    while (j < count && !beats (p, candidates + j, candidates + i))
      j += p->items.width;
    if (j < count)
      atomic_max (&candidates[i].state,
          ((int) (1023.0f * unit (candidates[j].score)) << RIVAL_BITS | (j & RIVAL_MASK)) + 1);
  }
}
STAGE (find_rivals, GsFindParams, (x, y, &p, BUFFER (0), BUFFER (1)))
