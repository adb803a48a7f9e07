/* YOLO: a table of boxes, scores and coefficients, and the prototypes that those weigh. Its rows
 * are either all of the anchors, or the best of them as the network has chosen. */
#include "segment/decode/anchors.h"
#include "segment/decode/suppression.h"

#include <math.h>

#define BOX 4 /* fields */
#define PADDING 0x727272
#define USUAL_SIDE 640
#define USUAL_STRIDE 32
#define UNCOUNTED_CLASSES 255 /* as many as labels can hold */
#define MAX_SIDE 16384

typedef struct {
  guint output;
  GsTable table;
  GsAnchors anchors;
  gboolean is_ranked; /* a row has a score and a class id, rather than a score for each class */
  gboolean has_objectness;
  int n_classes;
  int prototypes; /* the output, or -1 */
  GsOutputLayout layout;
} Yolo;

/* What one way of looking at a table makes of it. */
typedef enum { UNSURE, YES, NO } Verdict;

static const GsItem *
find_key (const GsPreparation *self, const char *key)
{
  return gs_item_find (gs_metadata_of_ultralytics (self->model->metadata), key);
}

static int
count_coefficients (const Yolo *yolo)
{
  return yolo->prototypes < 0 ? 0 : yolo->layout.channels;
}

/* Takes the prototypes for @n coefficients. */
static gboolean
find_prototypes (const GsPreparation *self, Yolo *yolo, int n)
{
  yolo->prototypes = -1;
  for (guint o = 0; n > 0 && o < self->file->outputs->len; o++) {
    if (gs_head_find_maps (self, o, &yolo->layout) && yolo->layout.channels == n) {
      yolo->prototypes = (int) o;
      return TRUE;
    }
  }
  return n == 0;
}

/* ---- By the graph ---- */

static gboolean
rests_at (const Yolo *yolo, GBytes *rest, int field, float value)
{
  return field < yolo->table.fields && gs_table_get (&yolo->table, rest, 0, field) == value &&
      gs_table_get (&yolo->table, rest, yolo->table.rows - 1, field) == value;
}

/* Key points move with their anchors, and neither they nor an angle have prototypes. */
static Verdict
read_graph (const GsPreparation *self, Yolo *yolo, GBytes *rest)
{
  const GsTable *table = &yolo->table;
  int field = BOX;

  if (!gs_anchors_find (&self->network->picture, table, rest, &yolo->anchors))
    return UNSURE;
  if (yolo->is_ranked) {
    const float last_id =
        table->fields > BOX + 1 ? gs_table_get (table, rest, table->rows - 1, BOX + 1) : -1;

    if (!rests_at (yolo, rest, BOX, GS_RESTING_PROBABILITY) || last_id != floorf (last_id))
      return NO;
    yolo->n_classes = (int) CLAMP (last_id, -1, GS_MAX_OBJECT_CLASSES) + 1;
    field += 2;
  } else {
    yolo->has_objectness = yolo->anchors.has_shapes || rests_at (yolo, rest, BOX, 1);
    field += yolo->has_objectness;
    for (yolo->n_classes = 0; rests_at (yolo, rest, field, GS_RESTING_PROBABILITY); field++)
      yolo->n_classes++;
  }
  for (int i = field; i < table->fields; i++)
    if (!rests_at (yolo, rest, i, gs_table_get (table, rest, 0, i)))
      return NO;
  return yolo->n_classes > 0 && find_prototypes (self, yolo, table->fields - field) ? YES : NO;
}

static Verdict
try_graph (const GsPreparation *self, Yolo *yolo, GsNode *node)
{
  g_autoptr (GBytes) rest = NULL;
  Verdict verdict = UNSURE;

  for (int fields_last = 0; fields_last < 2 && verdict == UNSURE; fields_last++) {
    if (!gs_table_init (&yolo->table, node, fields_last) || yolo->table.fields <= BOX)
      continue;
    if (!rest && !(rest = gs_tail_rest (node)))
      break;
    verdict = read_graph (self, yolo, rest);
  }
  return verdict;
}

/* ---- By shapes and metadata, for a graph that was rewritten beyond recognition ---- */

static gboolean
is_said_to_be_ranked (const GsPreparation *self, gboolean otherwise)
{
  return gs_item_flag (gs_item_find (find_key (self, "args"), "nms"), FALSE) ||
      gs_item_flag (find_key (self, "end2end"), otherwise);
}

static gboolean
read_raw_shape (const GsPreparation *self, Yolo *yolo, GsNode *node)
{
  const int n_names = (int) gs_item_n_children (find_key (self, "names"));
  const int *sizes = node->shape.dims + node->shape.rank - 2,
            others = BOX + count_coefficients (yolo);
  const GsPictureInput *picture = &self->network->picture;
  gboolean fields_last = sizes[0] > sizes[1];

  if (n_names)
    fields_last = sizes[0] != others + n_names;
  else if (!gs_anchors_count_per_cell (picture, sizes[0]) !=
      !gs_anchors_count_per_cell (picture, sizes[1]))
    fields_last = gs_anchors_count_per_cell (picture, sizes[0]) > 0;
  gs_table_init (&yolo->table, node, fields_last);
  yolo->has_objectness = n_names
      ? yolo->table.fields > others + n_names
      : fields_last && gs_anchors_count_per_cell (picture, yolo->table.rows) != 1;
  yolo->n_classes = yolo->table.fields - others - yolo->has_objectness;
  yolo->anchors = (GsAnchors){ GS_BOXES_CENTRES, self->file->format == &gs_tflite_format, FALSE };
  return yolo->n_classes > 0 && (!n_names || yolo->n_classes == n_names);
}

static gboolean
read_ranked_shape (const GsPreparation *self, Yolo *yolo, GsNode *node)
{
  const int n_names = (int) gs_item_n_children (find_key (self, "names"));

  gs_table_init (&yolo->table, node, TRUE);
  yolo->n_classes = n_names ? n_names : (int) gs_preparation_count_names (self, yolo->output);
  yolo->n_classes = yolo->n_classes ? yolo->n_classes : UNCOUNTED_CLASSES;
  yolo->anchors = (GsAnchors){ GS_BOXES_CORNERS,
    self->file->format == &gs_tflite_format && !self->planar, FALSE };
  return yolo->table.fields == BOX + 2 + count_coefficients (yolo);
}

/* Boxes that come straight from a layer have not been placed on their anchors. */
static gboolean
is_undecoded (GsNode *node)
{
  const GsTail tail = gs_tail_survey (node);
  return tail.n_layers > 0 && tail.largest_constant <= 1;
}

/* Without the user's word or the metadata's, only prototypes make the shapes telling. */
static gboolean
try_shapes (const GsPreparation *self, Yolo *yolo, gboolean is_named)
{
  GsNode *node = self->results[yolo->output];
  const gboolean is_declared = find_key (self, "names") != NULL;
  GsOutputLayout layout;

  yolo->prototypes = -1;
  for (guint o = self->file->outputs->len; o-- > 0;)
    if (o != yolo->output && gs_head_find_maps (self, o, &layout))
      find_prototypes (self, yolo, layout.channels);
  if (!gs_table_init (&yolo->table, node, TRUE) || node->shape.rank != 3 ||
      gs_table_starts_with_sigmoids (self->graph, yolo->table) ||
      !(is_named || is_declared || (yolo->prototypes >= 0 && !is_undecoded (node))))
    return FALSE;

  /* YOLOv5 writes no task, and its one class makes rows as long as ranked ones. */
  const gboolean seems_ranked = yolo->table.fields == BOX + 2 + count_coefficients (yolo) &&
      !gs_anchors_count_per_cell (&self->network->picture, yolo->table.rows) &&
      (!is_declared || find_key (self, "task"));
  if (!is_named && yolo->is_ranked != is_said_to_be_ranked (self, seems_ranked))
    return FALSE;
  if (yolo->is_ranked)
    return read_ranked_shape (self, yolo, node);
  return read_raw_shape (self, yolo, node) &&
      (is_named || is_declared ||
          gs_anchors_count_per_cell (&self->network->picture, yolo->table.rows));
}

/* ---- Choosing the table ---- */

static gboolean
is_sketched (const GsPreparation *self, guint output)
{
  return self->sketches[output] != NULL;
}

/* A model that also gives maps of its own is taken for those, unless output-name says not. */
static gboolean
has_other_maps (const GsPreparation *self, const Yolo *yolo)
{
  for (guint o = 0; o < self->file->outputs->len; o++) {
    const GsOutputLayout *layout = &self->layouts[o];

    if (gs_head_may_use (self, o) && o != yolo->output && (int) o != yolo->prototypes &&
        layout->is_grid && !layout->flat && yolo->prototypes < 0)
      return TRUE;
  }
  return FALSE;
}

static gboolean
try_before_suppression (const GsPreparation *self, Yolo *yolo)
{
  g_autoptr (GPtrArray) tables = gs_suppression_list_tables (self->cut);
  Verdict verdict = UNSURE;

  yolo->is_ranked = FALSE;
  for (guint i = 0; i < tables->len && verdict == UNSURE; i++)
    verdict = try_graph (self, yolo, tables->pdata[i]);
  return verdict == YES;
}

static gboolean
try_output (const GsPreparation *self, Yolo *yolo, gboolean is_named)
{
  const GsOutputLayout *layout = &self->layouts[yolo->output];
  const gboolean is_promised = is_named || gs_model_get_task (self->model) == GS_MODEL_TASK_OBJECTS;
  GsNode *node = self->results[yolo->output];

  if (is_sketched (self, yolo->output))
    return yolo->is_ranked && self->cut->suppression && try_before_suppression (self, yolo);
  if (layout->is_grid && !layout->flat && !(is_promised && node->shape.rank == 3))
    return FALSE;

  /* The other decoder may know it by its graph, and then its shapes are not asked. */
  Yolo seen = *yolo;
  seen.is_ranked = gs_tail_survey (node).has_choice;

  const Verdict verdict = try_graph (self, &seen, node);
  if (verdict == UNSURE)
    return try_shapes (self, yolo, is_named);
  if (verdict == NO || seen.is_ranked != yolo->is_ranked)
    return FALSE;
  *yolo = seen;
  return TRUE;
}

/* @is_named: the user has chosen this decoder. */
static gboolean
examine (const GsPreparation *self, gboolean is_ranked, gboolean is_named, Yolo *yolo)
{
  const GsModelTask task = gs_model_get_task (self->model);

  if (task == GS_MODEL_TASK_KEY_POINTS || task == GS_MODEL_TASK_ROTATED_BOXES)
    return FALSE;
  for (guint o = 0; o < self->file->outputs->len; o++) {
    *yolo = (Yolo){ .output = o, .is_ranked = is_ranked };
    if (gs_head_may_use (self, o) && try_output (self, yolo, is_named))
      return is_named || !has_other_maps (self, yolo);
  }
  return FALSE;
}

/* ---- The network ---- */

static int
read_side (const GsItem *item, int fallback)
{
  const double side = gs_item_number (item, 0);
  return side >= 1 && side <= MAX_SIDE ? (int) side : fallback;
}

/* Open sizes are the frame's, scaled to fit the size of training and padded to the stride. */
static gboolean
adopt_family (GsPreparation *self, GError **error)
{
  const GsItem *size = find_key (self, "imgsz");
  const int height = read_side (gs_item_child (size, 0), read_side (size, USUAL_SIDE));

  self->family.source = "the YOLO family";
  gs_hints_set_0_to_1 (&self->family);
  self->network->picture.letterboxed = TRUE;
  self->network->picture.padding = PADDING;
  self->bounds = (GsBounds){ read_side (gs_item_child (size, 1), height), height,
    read_side (find_key (self, "stride"), USUAL_STRIDE) };
  return !self->network->follows_frame || gs_preparation_build (self, error);
}

static GsHead
describe_head (GsPreparation *self, const Yolo *yolo)
{
  const GsPictureInput *picture = &self->network->picture;
  const int n_scores = yolo->is_ranked ? 1 : yolo->has_objectness + yolo->n_classes;
  GsHead head = {
    .rows = yolo->table.rows,
    .box_form = yolo->anchors.form,
    .boxes = gs_head_add_fields (self, yolo->table, 0, BOX),
    .box_scale_x = yolo->anchors.in_fractions ? (float) picture->width : 1,
    .box_scale_y = yolo->anchors.in_fractions ? (float) picture->height : 1,
    .rating = yolo->is_ranked ? GS_RATING_GIVEN : GS_RATING_BEST,
    .has_objectness = yolo->has_objectness,
    .n_coefficients = count_coefficients (yolo),
    .min_score = 0.25f,
  };

  head.scores = head.objectness = gs_head_add_fields (self, yolo->table, BOX, n_scores);
  head.scores.first += yolo->has_objectness;
  if (yolo->is_ranked) {
    head.class_ids = gs_head_add_fields (self, yolo->table, BOX + 1, 1);
  } else {
    head.nms_iou = yolo->has_objectness ? 0.45f : 0.7f;
  }
  if (head.n_coefficients) {
    head.coefficients = gs_head_add_fields (
        self, yolo->table, yolo->table.fields - head.n_coefficients, head.n_coefficients);
    gs_head_add_masks (self, &head, yolo->prototypes, &yolo->layout);
  }
  return head;
}

static gboolean
add_outputs (GsPreparation *self, gboolean is_ranked, GError **error)
{
  Yolo yolo;

  if (!adopt_family (self, error))
    return FALSE;
  if (!examine (self, is_ranked, gs_preparation_names_decoder (self), &yolo))
    return gs_preparation_refuse (
        self, error, "it has no %s YOLO head", is_ranked ? "end-to-end" : "raw");

  const GsOutputActivation activation = gs_preparation_get_activation (self, yolo.output);
  if (activation == GS_OUTPUT_ACTIVATION_SIGMOID || activation == GS_OUTPUT_ACTIVATION_SOFTMAX)
    return gs_fail (error, GS_ERROR_INVALID, "activation is set, but YOLO's scores need none");
  g_string_append_printf (self->report, "output '%s' %s %s: YOLO's table, with its fields %s\n",
      gs_model_file_output (self->file, yolo.output)->name,
      is_sketched (self, yolo.output) ? "is cut before its suppression, at" : "is",
      gs_shape_text (&yolo.table.node->shape).text,
      yolo.table.field_axis > yolo.table.row_axis ? "last" : "first");

  GsHead head = describe_head (self, &yolo);
  if (is_sketched (self, yolo.output))
    gs_suppression_adopt (self, yolo.output, yolo.n_classes, &head);
  return gs_head_install (self, &head, yolo.output, yolo.n_classes, error);
}

static gboolean
recognise_raw (GsPreparation *self)
{
  return examine (self, FALSE, FALSE, &(Yolo){ 0 });
}

static gboolean
recognise_ranked (GsPreparation *self)
{
  return examine (self, TRUE, FALSE, &(Yolo){ 0 });
}

static gboolean
add_raw_outputs (GsPreparation *self, GError **error)
{
  return add_outputs (self, FALSE, error);
}

static gboolean
add_ranked_outputs (GsPreparation *self, GError **error)
{
  return add_outputs (self, TRUE, error);
}

const GsReader gs_yolo_reader = { recognise_raw, add_raw_outputs, gs_head_keep_precise };
const GsReader gs_yolo_end_to_end_reader = { recognise_ranked, add_ranked_outputs,
  gs_head_keep_precise };
