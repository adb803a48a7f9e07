/* An export's own non-maximum suppression is never run. Ours takes its place and its numbers. */
#pragma once

#include "segment/decode/heads.h"

/* The largest table that feeds @cut's suppression; or NULL. */
GsNode *gs_suppression_find_table (const GsCut *cut);

/* Sets @head's thresholds and limit to those that the model's @output, a sketch, was made with. */
void gs_suppression_adopt (const GsPreparation *self, guint output, int n_classes, GsHead *head);
