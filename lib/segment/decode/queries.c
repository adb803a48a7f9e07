/* The DETR family: each of a fixed set of queries has its classes' logits, and a box, a mask or
 * both. Nothing is suppressed. */
#include "segment/decode/heads.h"

#define BOX 4 /* fields */

typedef struct {
  int scores, boxes, masks; /* outputs, or -1 */
  GsTable score_table, box_table;
  GsOutputLayout layout; /* of the masks */
} Queries;

static const GsItem *
find_rf_detr_key (const GsPreparation *self, const char *key)
{
  return gs_item_find (gs_metadata_of_rf_detr (self->model->metadata), key);
}

/* ---- Finding the outputs ---- */

static gboolean
find_table (const GsPreparation *self, guint output, GsTable *table)
{
  return self->results[output]->shape.rank == 3 && !self->layouts[output].is_grid &&
      self->results[output]->type == GS_TYPE_F32 &&
      gs_table_init (table, self->results[output], TRUE);
}

static gboolean
is_squashed (const GsTable *table)
{
  const GsTail tail = gs_tail_survey (table->node);
  return tail.has_sigmoid || tail.has_exp;
}

/* Logits may have four fields too. They come straight from a layer, and boxes never do. */
static gboolean
holds_boxes (const GsPreparation *self, guint output, const GsTable *table)
{
  const char *declared =
      gs_item_text (gs_item_find (find_rf_detr_key (self, "outputs"), "pred_boxes"));

  return table->fields == BOX &&
      (is_squashed (table) ||
          g_str_equal (declared, gs_model_file_output (self->file, output)->name));
}

/* Each output that may be used must be one of the three. */
static gboolean
sort_outputs (const GsPreparation *self, Queries *q)
{
  GsTable tables[2];
  int outputs[2], n_tables = 0;

  *q = (Queries){ .scores = -1, .boxes = -1, .masks = -1 };
  for (guint o = 0; o < self->file->outputs->len; o++) {
    if (!gs_head_may_use (self, o))
      continue;
    if (n_tables < 2 && find_table (self, o, &tables[n_tables]))
      outputs[n_tables++] = (int) o;
    else if (q->masks < 0 && gs_head_find_maps (self, o, &q->layout))
      q->masks = (int) o;
    else
      return FALSE;
  }
  if (n_tables == 0)
    return FALSE;
  /* Anchors are no queries. But queries that went through the layers among the patches look like
   * them, and only a mask for each tells. */
  for (int i = 0; i < n_tables; i++) {
    if (self->layouts[outputs[i]].has_places && q->masks < 0)
      return FALSE;
  }

  int scores = 0;
  if (n_tables == 2) {
    const int likeness[] = { (tables[0].fields == BOX) + holds_boxes (self, outputs[0], tables),
      (tables[1].fields == BOX) + holds_boxes (self, outputs[1], tables + 1) };

    if (likeness[0] == likeness[1] || tables[0].rows != tables[1].rows)
      return FALSE;
    scores = likeness[0] > likeness[1];
    q->boxes = outputs[!scores];
    q->box_table = tables[!scores];
  }
  q->scores = outputs[scores];
  q->score_table = tables[scores];
  return q->masks < 0 || q->layout.channels == q->score_table.rows;
}

/* Ultralytics joins its RT-DETR's boxes and probabilities into one table. */
static gboolean
is_joined (const Queries *q)
{
  return q->boxes < 0 && q->masks < 0;
}

/* @is_named: the user has chosen this decoder. */
static gboolean
examine (const GsPreparation *self, gboolean is_named, Queries *q)
{
  const GsModelTask task = gs_model_get_task (self->model);

  if (task == GS_MODEL_TASK_KEY_POINTS || !sort_outputs (self, q))
    return FALSE;
  if (is_joined (q))
    return gs_table_starts_with_sigmoids (self->graph, q->score_table) ||
        (is_named && q->score_table.fields > BOX);
  if (is_named)
    return TRUE;
  return !is_squashed (&q->score_table) &&
      (q->boxes < 0 || task == GS_MODEL_TASK_OBJECTS || is_squashed (&q->box_table) ||
          (q->masks >= 0 && gs_tail_survey (q->box_table.node).n_layers == 0));
}

static gboolean
recognise (GsPreparation *self)
{
  return examine (self, FALSE, &(Queries){ 0 });
}

/* ---- The members of the family ---- */

typedef enum {
  MASK_FORMER, /* no boxes; a softmax */
  DETR,        /* boxes straight from one layer's sigmoid; a softmax */
  REFINING,    /* boxes that move reference points before a sigmoid: RT-DETR, Deformable DETR */
  RF_DETR,     /* boxes that scale reference boxes by an exponential; or such boxes with masks */
  ULTRALYTICS,
} Member;

static gboolean
has_attention (const GsGraph *graph)
{
  for (guint id = 0; id < graph->nodes->len; id++)
    if (gs_graph_node (graph, id)->op == GS_OP_SOFTMAX)
      return TRUE;
  return FALSE;
}

static Member
identify (const GsPreparation *self, const Queries *q)
{
  if (q->boxes < 0)
    return is_joined (q) ? ULTRALYTICS : MASK_FORMER;

  const GsTail tail = gs_tail_survey (q->box_table.node);
  if (gs_metadata_of_rf_detr (self->model->metadata) || tail.has_exp)
    return RF_DETR;
  if (tail.has_sigmoid && tail.n_layers == 1 && tail.largest_constant <= BOX &&
      has_attention (self->graph))
    return DETR;
  return q->masks < 0 ? REFINING : RF_DETR;
}

/* Those that refine their boxes differ in their normalisation, so it must be written down. */
static void
adopt_family (GsPreparation *self, Member member)
{
  self->family.source = "the DETR family";
  if (member == ULTRALYTICS)
    gs_hints_set_0_to_1 (&self->family);
  else if (member != REFINING)
    gs_hints_set_imagenet (&self->family);
  self->network->picture.antialiased = member == RF_DETR
      ? gs_item_flag (find_rf_detr_key (self, "resize_antialias"), FALSE)
      : member != ULTRALYTICS;
}

/* ---- The head. Both return the number of classes. ---- */

static int
rate_joined (GsPreparation *self, const GsTable *table, GsHead *head)
{
  g_autoptr (GBytes) rest = gs_tail_rest (table->node);
  const float last_id = rest && table->fields == BOX + 2
      ? gs_table_get (table, rest, table->rows - 1, BOX + 1)
      : GS_RESTING_PROBABILITY;
  const gboolean is_ranked =
      last_id != GS_RESTING_PROBABILITY && gs_tail_survey (table->node).has_choice;

  head->min_score = 0.25f;
  head->rating = is_ranked ? GS_RATING_GIVEN : GS_RATING_BEST;
  head->scores = gs_head_add_fields (self, *table, BOX, is_ranked ? 1 : table->fields - BOX);
  if (!is_ranked)
    return table->fields - BOX;
  head->class_ids = gs_head_add_fields (self, *table, BOX + 1, 1);
  return (int) CLAMP (last_id, 0, GS_MAX_OBJECT_CLASSES) + 1;
}

/* A softmax's last logit is for no object. DETR takes each query's best class, and the others every
 * pair of a query and a class. */
static int
rate_logits (GsPreparation *self, const Queries *q, Member member, GsHead *head)
{
  GsOutputActivation activation = gs_preparation_get_activation (self, q->scores);
  GsTable table = q->score_table;

  if (activation == GS_OUTPUT_ACTIVATION_AUTO)
    activation = is_squashed (&table)             ? GS_OUTPUT_ACTIVATION_NONE
        : member == MASK_FORMER || member == DETR ? GS_OUTPUT_ACTIVATION_SOFTMAX
                                                  : GS_OUTPUT_ACTIVATION_SIGMOID;

  const gboolean has_nothing = activation == GS_OUTPUT_ACTIVATION_SOFTMAX ||
      (activation == GS_OUTPUT_ACTIVATION_NONE && (member == MASK_FORMER || member == DETR));
  head->min_score = 0.5f;
  head->weighs_by_mask = member == MASK_FORMER;
  head->rating = activation == GS_OUTPUT_ACTIVATION_SIGMOID          ? GS_RATING_SIGMOID
      : activation == GS_OUTPUT_ACTIVATION_SOFTMAX && member != DETR ? GS_RATING_SOFTMAX
                                                                     : GS_RATING_BEST;
  if (activation == GS_OUTPUT_ACTIVATION_SOFTMAX && member == DETR) {
    GsNode *shares = gs_build_softmax (self->graph, table.node, table.field_axis, 1);
    table.node = shares ? shares : table.node;
  }
  head->scores = gs_head_add_fields (self, table, 0, table.fields);
  return table.fields - has_nothing;
}

static gboolean
add_outputs (GsPreparation *self, GError **error)
{
  const GsPictureInput *picture = &self->network->picture;
  Queries q;

  if (!examine (self, gs_preparation_names_decoder (self), &q))
    return gs_preparation_refuse (self, error, "it has no head of queries");

  const Member member = identify (self, &q);
  const double limit = gs_item_number (find_rf_detr_key (self, "num_select"), q.score_table.rows);
  GsHead head = {
    .rows = q.score_table.rows,
    .box_form = member == MASK_FORMER ? GS_BOXES_OF_MASKS : GS_BOXES_CENTRES,
    .box_scale_x = (float) picture->width,
    .box_scale_y = (float) picture->height,
    .limit = (int) CLAMP (limit, 1, G_MAXINT),
  };

  adopt_family (self, member);
  g_string_append_printf (self->report, "output '%s' is %s: the queries' %s\n",
      gs_model_file_output (self->file, q.scores)->name,
      gs_shape_text (&q.score_table.node->shape).text,
      is_joined (&q) ? "boxes and scores" : "classes");
  if (q.boxes >= 0)
    g_string_append_printf (self->report, "output '%s' holds their boxes\n",
        gs_model_file_output (self->file, q.boxes)->name);

  const int n_classes = is_joined (&q) ? rate_joined (self, &q.score_table, &head)
                                       : rate_logits (self, &q, member, &head);
  if (n_classes < 1)
    return gs_preparation_refuse (self, error, "its queries have no class but that for no object");
  if (member != MASK_FORMER)
    head.boxes = gs_head_add_fields (self, is_joined (&q) ? q.score_table : q.box_table, 0, BOX);
  if (q.masks >= 0)
    gs_head_add_masks (self, &head, q.masks, &q.layout);
  return gs_head_install (self, &head, q.scores, n_classes, error);
}

const GsReader gs_queries_reader = { recognise, add_outputs, gs_head_keep_precise };
