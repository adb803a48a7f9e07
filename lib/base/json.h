/* Writing JSON: build a cJSON tree with these, and append it to a string. Nothing here depends on
 * the locale. A NULL @key adds to an array. */
#pragma once

#include <cJSON.h>
#include <glib.h>

/* @text may be anything, even invalid UTF-8. */
void gs_json_add_text (cJSON *parent, const char *key, const char *text);

void gs_json_add_integer (cJSON *parent, const char *key, gint64 value);

/* With 0 to 9 @decimals. What is not finite becomes null. */
void gs_json_add_real (cJSON *parent, const char *key, double value, int decimals);

/* Both return the new, empty value. */
cJSON *gs_json_add_object (cJSON *parent, const char *key);
cJSON *gs_json_add_array (cJSON *parent, const char *key);

/* On one line, with a space after each colon and comma, and without a newline. */
void gs_json_append (GString *text, const cJSON *value);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (cJSON, cJSON_Delete)
