/* Chooses which of a model's outputs is the mask, or says why none is. */
#include "segment/model/preparation.h"
#include "segment/model/ranges.h"

/* Up to here, channels are too few for prototypes, queries, or a box and its score. */
#define FEW_CHANNELS 3
#define BOX_CHANNELS 5
#define MANY_QUERIES 50

/* An output with the picture's rows and columns. */
typedef struct {
  guint output;
  const GsOutputLayout *layout;
  /* The scores that it shows: those before any scaling, squashing, resizing or ranking. */
  const GsNode *scores;
  gboolean reversed; /* it falls as they rise */
  gint64 detail;     /* the fewest pixels on the way from them */
  gboolean feeds;    /* another output's scores are computed from them */
} Candidate;

typedef struct {
  const GsPreparation *preparation;
  Candidate at[GS_MAX_PORTS];
  guint n;
} Choice;

static gint64
area (const GsOutputLayout *layout)
{
  return (gint64) layout->rows * layout->columns;
}

/* Whether a cell of @layout covers about @stride pixels a side, or more. */
static gboolean
is_coarse (const GsPreparation *self, const GsOutputLayout *layout, int stride)
{
  const GsPictureInput *picture = &self->network->picture;
  return (double) picture->width * picture->height >=
      0.75 * stride * stride * (double) area (layout);
}

/* ---- Candidates ---- */

/* The operand of which @node is only another view; or NULL. */
static const GsNode *
viewed_operand (const GsNode *node)
{
  const GsNode *only = NULL;

  if (node->op == GS_OP_CONV || node->op == GS_OP_DECONV || node->op == GS_OP_MATMUL ||
      (node->op == GS_OP_COPY && !gs_node_is_transpose (node)))
    return NULL;
  for (guint i = 0; i < node->n_inputs; i++) {
    if (node->inputs[i]->op == GS_OP_CONSTANT)
      continue;
    if (only)
      return NULL;
    only = node->inputs[i];
  }
  return only;
}

static gboolean
reverses (const GsNode *node)
{
  if (node->op != GS_OP_BINARY)
    return node->params.activation.kind == GS_UNARY_AFFINE && node->params.activation.alpha < 0;

  const gboolean first = node->inputs[0]->op == GS_OP_CONSTANT;
  const GsBinary kind = node->params.binary;
  if (kind == GS_BINARY_SUB || kind == GS_BINARY_DIV)
    return first;
  return kind == GS_BINARY_MUL && gs_node_get_element (node->inputs[!first], 0) < 0;
}

static Candidate
describe (const GsPreparation *self, guint output)
{
  const GsOutputLayout *layout = &self->layouts[output];
  Candidate c = { output, layout, self->results[output], FALSE, area (layout), FALSE };

  for (const GsNode *next; (next = viewed_operand (c.scores)); c.scores = next) {
    c.reversed ^= reverses (c.scores);
    if (c.scores->op == GS_OP_RESIZE)
      c.detail = MIN (c.detail, (gint64) gs_shape_span (&next->shape, 1, 3));
  }
  return c;
}

static void
mark_feeders (Choice *self)
{
  const GsGraph *graph = self->preparation->graph;
  g_autofree gboolean *shown = g_new0 (gboolean, graph->nodes->len);
  g_autofree gboolean *read = g_new0 (gboolean, graph->nodes->len);

  for (guint i = 0; i < self->n; i++)
    shown[self->at[i].scores->id] = TRUE;
  for (guint id = graph->nodes->len; id-- > 0;) {
    const GsNode *node = gs_graph_node (graph, id);
    for (guint i = 0; (shown[id] || read[id]) && i < node->n_inputs; i++)
      if (node->inputs[i])
        read[node->inputs[i]->id] = TRUE;
  }
  for (guint i = 0; i < self->n; i++)
    self->at[i].feeds = read[self->at[i].scores->id];
}

/* ---- Narrowing them down ---- */

/* Keeps those that @passes marks, unless that is none. */
static void
keep (Choice *self, const gboolean *passes)
{
  guint n = 0;

  for (guint i = 0; i < self->n; i++)
    if (passes[i])
      self->at[n++] = self->at[i];
  self->n = n ? n : self->n;
}

static void
keep_where (Choice *self, gboolean (*test) (const Choice *self, const Candidate *candidate))
{
  gboolean passes[GS_MAX_PORTS];

  for (guint i = 0; i < self->n; i++)
    passes[i] = test (self, &self->at[i]);
  keep (self, passes);
}

static gboolean
is_no_state (const Choice *self, const Candidate *c)
{
  return !gs_preparation_feeds_state (self->preparation, c->output);
}

static gboolean
is_described (const Choice *self, const Candidate *c)
{
  const GsInfoSection *section = gs_preparation_output_section (self->preparation, c->output);
  return section && gs_info_section_describes_output (section);
}

static gboolean
is_not_named_auxiliary (const Choice *self, const Candidate *c)
{
  return !g_regex_match_simple ("(?<![a-z])(aux|auxiliary|side|edges?|boundary)(?![a-z])",
      gs_model_file_output (self->preparation->file, c->output)->name, G_REGEX_CASELESS, 0);
}

/* A matting model also gives the foreground's colours, or a cut-out. */
static void
drop_pictures (Choice *self)
{
  const GsGraph *graph = self->preparation->graph;
  g_autofree GsRange *ranges = gs_graph_find_ranges (graph);
  gboolean passes[GS_MAX_PORTS];

  for (guint i = 0; i < self->n; i++) {
    const GsOutputLayout *layout = self->at[i].layout;
    const GsRange range = ranges[self->preparation->results[self->at[i].output]->id];
    gboolean has_matte = FALSE;

    for (guint j = 0; j < self->n; j++)
      has_matte |= self->at[j].layout->channels == 1 && area (self->at[j].layout) == area (layout);
    passes[i] =
        !(has_matte && layout->channels == 3 && range.low > -G_MAXDOUBLE && !range.n_shares) &&
        !((layout->channels == 3 || layout->channels == 4) && range.has_pixels);
  }
  keep (self, passes);
}

static gboolean
feeds_no_other (const Choice *self, const Candidate *c)
{
  return !c->feeds;
}

static gboolean
is_finest (const Choice *self, const Candidate *c)
{
  for (const Candidate *other = self->at; other < self->at + self->n; other++)
    if (other->detail > c->detail ||
        (other->detail == c->detail && area (other->layout) > area (c->layout)))
      return FALSE;
  return TRUE;
}

/* Views of the same scores, such as logits and their ArgMax, are one answer. */
static gboolean
all_agree (const Choice *self)
{
  for (guint i = 1; i < self->n; i++)
    if (self->at[i].scores != self->at[0].scores || self->at[i].reversed != self->at[0].reversed)
      return FALSE;
  return TRUE;
}

/* ---- Models that find objects ---- */

/* Whether an output lists boxes, anchors or queries, to which a grid of @channels may belong. */
static gboolean
has_table (const GsPreparation *self, int channels)
{
  for (guint o = 0; o < self->file->outputs->len; o++) {
    const GsOutputLayout *l = &self->layouts[o];
    gboolean is_table = l->is_grid
        ? l->flat && l->channels >= BOX_CHANNELS && is_coarse (self, l, 8)
        : l->n_axes > 1 || l->has_places || (l->channels == channels && channels >= MANY_QUERIES);

    if (is_table && !gs_preparation_feeds_state (self, o))
      return TRUE;
  }
  return FALSE;
}

/* A detector's raw heads are one form of grid at several coarse scales. So are a segmenter's side
 * outputs, but those have the channels of a finer mask. */
static gboolean
has_pyramid (const Choice *all, const GsOutputLayout *chosen)
{
  const GsPreparation *self = all->preparation;

  for (const Candidate *a = all->at; a < all->at + all->n; a++)
    for (const Candidate *b = all->at; b < all->at + all->n; b++)
      if (!a->feeds && !b->feeds && a->layout->channels == b->layout->channels &&
          a->layout->channels > FEW_CHANNELS && area (a->layout) > area (b->layout) &&
          is_coarse (self, a->layout, 8) &&
          (a->layout->channels != chosen->channels || is_coarse (self, chosen, 8)))
        return TRUE;
  return FALSE;
}

static gboolean
belongs_to_objects (const Choice *all, const GsOutputLayout *chosen)
{
  const GsPreparation *self = all->preparation;

  return chosen->channels > FEW_CHANNELS &&
      (has_table (self, chosen->channels) || has_pyramid (all, chosen) ||
          (chosen->channels >= BOX_CHANNELS && is_coarse (self, chosen, 32)));
}

/* ---- The verdict ---- */

/* @doubtful is the output that comes nearest, or NULL. */
static gboolean
refuse (const GsPreparation *self, const char *reason, const Candidate *doubtful, GError **error)
{
  g_autofree char *outputs = gs_preparation_list_outputs (self, NULL, 0);
  g_autofree char *cure = doubtful
      ? g_strdup_printf ("; if it does score each pixel's class, set output-name=\"%s\"",
            gs_model_file_output (self->file, doubtful->output)->name)
      : g_strdup (has_table (self, 0) && !gs_preparation_names_decoder (self) &&
                    gs_model_get_task (self->model) == GS_MODEL_TASK_UNKNOWN
                ? "; if a converter has rewritten a YOLO or a DETR, set decoder"
                : "");

  return gs_fail (
      error, GS_ERROR_UNSUPPORTED, "what it gives is not a mask: %s (%s)%s", reason, outputs, cure);
}

static gboolean
choose_default (GsPreparation *self, GError **error)
{
  Choice all = { .preparation = self };

  for (guint o = 0; o < self->file->outputs->len; o++)
    if (self->layouts[o].is_grid)
      all.at[all.n++] = describe (self, o);
  if (all.n == 0)
    return refuse (self,
        "no output has the picture's rows and columns, and no decoder of objects knows its head",
        NULL, error);
  keep_where (&all, is_no_state);

  Choice left = all;
  mark_feeders (&all);
  keep_where (&left, is_not_named_auxiliary);
  drop_pictures (&left);
  mark_feeders (&left);
  keep_where (&left, feeds_no_other);
  keep_where (&left, is_finest);
  keep_where (&left, is_described);
  self->chosen[self->n_chosen++] = left.at[0].output;

  if (gs_model_get_task (self->model) == GS_MODEL_TASK_DEPTH)
    return refuse (self, gs_model_task_explain_refusal (GS_MODEL_TASK_DEPTH), left.at, error);
  if (belongs_to_objects (&all, left.at[0].layout))
    return refuse (self, "it seems to find objects, but no decoder knows its head", left.at, error);
  if (all_agree (&left) || self->model->known)
    return TRUE;

  guint tied[GS_MAX_PORTS];
  for (guint i = 0; i < left.n; i++)
    tied[i] = left.at[i].output;

  g_autofree char *outputs = gs_preparation_list_outputs (self, tied, left.n);
  return gs_fail (error, GS_ERROR_INVALID,
      "several outputs may be the mask (%s); choose one with output-name", outputs);
}

gboolean
gs_preparation_choose_masks (GsPreparation *self, GError **error)
{
  const GsModelTask task = gs_model_get_task (self->model);

  if (task == GS_MODEL_TASK_KEY_POINTS || task == GS_MODEL_TASK_ROTATED_BOXES)
    return refuse (self, gs_model_task_explain_refusal (task), NULL, error);
  if (self->cut)
    return gs_preparation_refuse (self, error, "no decoder knows its head");
  if (task == GS_MODEL_TASK_OBJECTS && has_table (self, 0))
    return refuse (self,
        self->n_chosen || gs_preparation_names_decoder (self)
            ? "it finds objects, so decoder and output-name are best left unset"
            : "it finds objects, but no decoder knows its head",
        NULL, error);
  return self->n_chosen || choose_default (self, error);
}
