/* An export's own non-maximum suppression is never run. Ours takes its place and its numbers. */
#pragma once

#include "segment/decode/heads.h"

/* The joined tables of more than boxes that feed @cut's suppression, the nearest first. */
GPtrArray *gs_suppression_list_tables (const GsCut *cut);

/* Sets @head's thresholds and limit to those that the model's @output, a sketch, was made with. */
void gs_suppression_adopt (const GsPreparation *self, guint output, int n_classes, GsHead *head);
