#include "base/json.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* A lack of memory is fatal, as it is in GLib. */
static cJSON *
add (cJSON *parent, const char *key, cJSON *value)
{
  if (!(key ? cJSON_AddItemToObject (parent, key, value) : cJSON_AddItemToArray (parent, value)))
    g_error ("there is no memory for JSON");
  return value;
}

void
gs_json_add_text (cJSON *parent, const char *key, const char *text)
{
  g_autofree char *valid = g_utf8_make_valid (text, -1);
  add (parent, key, cJSON_CreateString (valid));
}

/* Numbers go in as text. cJSON's own are all doubles, which it prints with 15 digits or more. */
void
gs_json_add_integer (cJSON *parent, const char *key, gint64 value)
{
  char digits[sizeof "-9223372036854775808"];

  g_snprintf (digits, sizeof digits, "%" G_GINT64_FORMAT, value);
  add (parent, key, cJSON_CreateRaw (digits));
}

void
gs_json_add_real (cJSON *parent, const char *key, double value, int decimals)
{
  const char format[] = { '%', '.', (char) ('0' + decimals), 'f', 0 };
  char digits[DBL_MAX_10_EXP + G_ASCII_DTOSTR_BUF_SIZE];

  add (parent, key,
      isfinite (value) ? cJSON_CreateRaw (g_ascii_formatd (digits, sizeof digits, format, value))
                       : cJSON_CreateNull ());
}

cJSON *
gs_json_add_object (cJSON *parent, const char *key)
{
  return add (parent, key, cJSON_CreateObject ());
}

cJSON *
gs_json_add_array (cJSON *parent, const char *key)
{
  return add (parent, key, cJSON_CreateArray ());
}

/* cJSON prints either without any spaces or on indented lines. Strings hold no bare tab or newline,
 * so those lines are easily joined. */
void
gs_json_append (GString *text, const cJSON *value)
{
  char *lines = cJSON_Print (value), *rest = NULL;

  if (!lines)
    g_error ("there is no memory for JSON");
  for (char *part = strtok_r (lines, "\t\n", &rest); part; part = strtok_r (NULL, "\t\n", &rest)) {
    g_string_append (text, part);
    if (g_str_has_suffix (part, ":") || g_str_has_suffix (part, ","))
      g_string_append_c (text, ' ');
  }
  cJSON_free (lines);
}
