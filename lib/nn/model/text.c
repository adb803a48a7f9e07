#include "nn/model/text.h"

#include "nn/import/import.h"

#include <math.h>
#include <string.h>

static const char *
guess_encoding (const char *data, gsize size)
{
  if (size >= 2 && (memcmp (data, "\xff\xfe", 2) == 0 || (data[0] && !data[1])))
    return "UTF-16LE";
  if (size >= 2 && (memcmp (data, "\xfe\xff", 2) == 0 || (!data[0] && data[1])))
    return "UTF-16BE";
  return g_utf8_validate_len (data, size, NULL) ? "UTF-8" : "WINDOWS-1252";
}

/* The plain form of what word processors and old systems write; 0 drops the character. */
static gunichar
plain_character (gunichar c, char next)
{
  switch (c) {
    case 0xfeff: /* byte order mark */
    case 0x200b: /* zero-width space */
    case 0x1a:   /* DOS end of file */
      return 0;
    case '\r':
      return next == '\n' || next == '\r' ? 0 : '\n';
    case 0xa0:
    case 0x202f:
      return ' ';
    case 0x2212:
      return '-';
    case 0x201c:
    case 0x201d:
      return '"';
    default:
      return c;
  }
}

char *
gs_text_decode (GBytes *bytes, GError **error)
{
  gsize size, length = 0;
  const char *data = g_bytes_get_data (bytes, &size);
  g_autofree char *utf8 = size == 0 || size > GS_MAX_TEXT_BYTES
      ? g_strdup ("")
      : g_convert (data, (gssize) size, "UTF-8", guess_encoding (data, size), NULL, &length, NULL);

  if (!utf8 || size > GS_MAX_TEXT_BYTES || !g_utf8_validate_len (utf8, length, NULL)) {
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID, "it is not text of at most 1 MiB");
    return NULL;
  }

  GString *text = g_string_sized_new (length);
  for (const char *at = utf8; *at; at = g_utf8_next_char (at)) {
    gunichar c = plain_character (g_utf8_get_char (at), at[1]);
    if (c)
      g_string_append_unichar (text, c);
  }
  return g_string_free (text, FALSE);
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
