/* Where a network that finds objects keeps its answer. */
#pragma once

#include "nn/ir/shape.h"

#include "mask/params.h"

#include "objects/params.h"

#define GS_MAX_OBJECT_CLASSES 65536

/* Some of the fields of a graph's output that has a row for each candidate. Axis 0 is the batch. */
typedef struct {
  guint output;
  int row_axis;
  int field_axis, first; /* the axis is 0 where the output has a single field and no such axis */
} GsHeadFields;

typedef struct {
  int rows;

  GsBoxForm box_form;
  GsHeadFields boxes;             /* unless they are GS_BOXES_OF_MASKS */
  float box_scale_x, box_scale_y; /* from their numbers to the input's pixels */

  GsRating rating;
  GsHeadFields scores;
  GsHeadFields class_ids;  /* for GS_RATING_GIVEN */
  gboolean has_objectness; /* for GS_RATING_BEST, a factor of every class's score */
  GsHeadFields objectness;
  gboolean weighs_by_mask; /* a score is multiplied by the mean probability within its mask */

  /* The masks are logits over the whole input, of shape [batch, rows, columns, channels]. With
   * coefficients, the channels are prototypes and each mask is cropped to its box. With none, each
   * row of the head has a channel. A detector has no masks, and its boxes serve. */
  gboolean has_masks;
  guint masks; /* the output */
  int n_coefficients;
  GsHeadFields coefficients;

  /* The family's own. */
  float min_score;
  float nms_iou;            /* 0 where the network suppresses for itself */
  gboolean ignores_classes; /* a box suppresses those of other classes too */
  int limit;                /* the most objects that are taken from one picture, or 0 */
} GsHead;
