#include "segment/decode/suppression.h"

#include <math.h>

#define BOX 4 /* fields */
#define RANKED_FIELDS (BOX + 2)
#define MAX_TABLES 8

GPtrArray *
gs_suppression_list_tables (const GsCut *cut)
{
  g_autoptr (GPtrArray) nodes = gs_tail_list (cut->suppression);
  GPtrArray *tables = g_ptr_array_new ();
  GsTable table;

  for (guint i = nodes->len; i-- > 0 && tables->len < MAX_TABLES;) {
    GsNode *node = nodes->pdata[i];

    if (node->op == GS_OP_CONCAT && gs_table_init (&table, node, TRUE) &&
        MIN (table.rows, table.fields) > BOX)
      g_ptr_array_add (tables, node);
  }
  return tables;
}

static float
read_scalar (const GsNode *node, float fallback)
{
  return node && node->op == GS_OP_CONSTANT && gs_shape_count (&node->shape) == 1
      ? *gs_node_floats (node)
      : fallback;
}

static float
find_min_score (const GsNode *suppression)
{
  g_autoptr (GPtrArray) nodes = gs_tail_list (suppression->inputs[GS_SUPPRESSION_SCORES]);
  float least = fmaxf (read_scalar (suppression->inputs[GS_SUPPRESSION_MIN_SCORE], 0), 0);

  for (guint i = 0; i < nodes->len; i++) {
    const GsNode *node = nodes->pdata[i];

    if (node->op == GS_OP_BINARY &&
        (node->params.binary == GS_BINARY_LESS || node->params.binary == GS_BINARY_LESS_EQUAL) &&
        node->inputs[1]->type == GS_TYPE_F32)
      least = fmaxf (least, read_scalar (node->inputs[0], 0));
  }
  return least;
}

/* The survivors are written over a table of zeros, which has the output's rows. */
static int
find_limit (const GsPreparation *self, guint output, const GsHead *head)
{
  const GsShape *declared = &gs_model_file_output (self->file, output)->shape;
  g_autoptr (GPtrArray) nodes = gs_tail_list (self->sketches[output]);

  if (declared->rank == 3 && declared->dims[1] > 0)
    return declared->dims[1];
  for (guint i = 0; i < nodes->len; i++) {
    const GsNode *node = nodes->pdata[i];

    if (node->op == GS_OP_CONSTANT && node->shape.rank == 3 && node->shape.dims[1] > 0 &&
        node->shape.dims[2] == RANKED_FIELDS + head->n_coefficients)
      return node->shape.dims[1];
  }
  return head->limit;
}

/* Classes are kept apart by moving each one's boxes, or by a row of scores for each. */
void
gs_suppression_adopt (const GsPreparation *self, guint output, int n_classes, GsHead *head)
{
  GsNode *const *operands = self->cut->suppression->inputs;
  const GsShape *scores = &operands[GS_SUPPRESSION_SCORES]->shape;

  head->min_score = find_min_score (self->cut->suppression);
  head->nms_iou = fmaxf (read_scalar (operands[GS_SUPPRESSION_IOU], head->nms_iou), G_MINFLOAT);
  head->limit = find_limit (self, output, head);
  head->ignores_classes = n_classes > 1 &&
      !gs_tail_survey (operands[GS_SUPPRESSION_BOXES]).has_argmax &&
      !(scores->rank == 3 && scores->dims[1] > 1);
}
