/* The last things that happened to one stream. Races do not repeat with the seed, so a finding has
 * to bring its own account. */
#pragma once

#include <gst/gst.h>

typedef struct GsSoakHistory GsSoakHistory;

GsSoakHistory *gs_soak_history_new (void);
void gs_soak_history_free (GsSoakHistory *history);

/* From any thread. The history never grows: the oldest line makes way. */
void gs_soak_history_add (GsSoakHistory *history, const char *format, ...) G_GNUC_PRINTF (2, 3);

/* Adds the caps that arrive at each element of @pipeline, which the history must outlive. */
void gs_soak_history_follow (GsSoakHistory *history, GstElement *pipeline);

/* Returns the lines, oldest first, and forgets them. */
char *gs_soak_history_take (GsSoakHistory *history);
