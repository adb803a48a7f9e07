#include "segment/model/values.h"

#include "base/escape.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

char *
gs_text_decode_typed (GBytes *bytes, GError **error)
{
  g_autofree char *decoded = gs_text_decode (bytes, error);
  GString *text = decoded ? g_string_new (NULL) : NULL;

  for (const char *at = decoded; at && *at; at = g_utf8_next_char (at)) {
    gunichar c = g_utf8_get_char (at);
    g_string_append_unichar (text, c == 0x201c || c == 0x201d ? '"' : c);
  }
  return text ? g_string_free (text, FALSE) : NULL;
}

/* Strips spaces, and then one of @pairs from around the text. */
static char *
unwrap (char *text, const char *pairs)
{
  gsize length = strlen (g_strstrip (text));

  for (; *pairs && length >= 2; pairs += 2) {
    if (text[0] == pairs[0] && text[length - 1] == pairs[1]) {
      text[0] = text[length - 1] = ' ';
      return g_strstrip (text);
    }
  }
  return text;
}

char *
gs_text_unquote (char *text)
{
  return unwrap (text, "\"\"''");
}

gboolean
gs_text_to_number (const char *text, double *value, GError **error)
{
  g_autofree char *word = gs_text_unquote (g_strdup (text));
  char *end;

  *value = g_ascii_strtod (word, &end);
  if (*word && !*end && fabs (*value) <= G_MAXFLOAT && !strpbrk (word, "xX"))
    return TRUE;

  g_autofree char *shown = gs_printable (word, -1);
  return gs_fail (error, GS_ERROR_INVALID, "'%s' is not a number%s", shown,
      strchr (word, ',') ? "; write decimals with a point, not a comma" : "");
}

guint
gs_text_to_numbers (const char *text, guint counts, double *values, GError **error)
{
  g_autofree char *list = unwrap (gs_text_unquote (g_strdup (text)), "<>[](){}");
  const char *separators = strchr (list, ';') ? ";" : strchr (list, ',') ? "," : " \t";
  g_auto (GStrv) words = g_strsplit_set (list, separators, -1);
  guint n = 0;

  for (guint i = 0; words[i]; i++) {
    if (!*g_strstrip (words[i]) && (*separators == ' ' || !words[i + 1]))
      continue;
    if (counts >> (n + 1) != 0 && !gs_text_to_number (words[i], &values[n], error))
      return 0;
    n = MIN (n + 1, 30);
  }
  if (counts >> n & 1)
    return n;

  g_autofree char *shown = gs_printable (list, -1);
  g_set_error (error, GS_ERROR, GS_ERROR_INVALID, "'%s' is the wrong count of numbers (%u)%s",
      shown, n, *separators == ',' ? "; write decimals with a point, not a comma" : "");
  return 0;
}
