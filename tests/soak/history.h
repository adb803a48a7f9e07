/* The last things that happened to one stream. Races do not repeat with the seed, so a finding has
 * to bring its own account. */
#pragma once

#include <gst/gst.h>

typedef struct GsHistory GsHistory;

GsHistory *gs_history_new (void);
void gs_history_free (GsHistory *history);

/* From any thread. The history never grows: the oldest line makes way. */
void gs_history_add (GsHistory *history, const char *format, ...) G_GNUC_PRINTF (2, 3);

/* Adds the caps that arrive at each element of @pipeline, which the history must outlive. */
void gs_history_follow (GsHistory *history, GstElement *pipeline);

/* Returns the lines, oldest first, and forgets them. */
char *gs_history_take (GsHistory *history);
