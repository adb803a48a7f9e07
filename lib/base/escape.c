#include "base/escape.h"

#include <string.h>

#define MAX_PRINTABLE 200

/* Separators of lines and paragraphs, and the embeddings, overrides and isolates of direction. */
static gboolean
rearranges (gunichar c)
{
  return (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static char *
escape (const char *text, gsize size, gboolean keep_lines)
{
  GString *shown = g_string_sized_new (size);

  for (gsize at = 0, length; at < size; at += length) {
    gunichar c = g_utf8_get_char_validated (text + at, (gssize) (size - at));
    gboolean valid = g_unichar_validate (c);
    gboolean kept = keep_lines && (c == '\n' || c == '\t');

    length = valid ? (gsize) g_unichar_to_utf8 (c, NULL) : 1;
    if (valid && (kept || !(g_unichar_iscntrl (c) || rearranges (c))))
      g_string_append_len (shown, text + at, (gssize) length);
    else if (length == 1)
      g_string_append_printf (shown, "\\x%02x", (guchar) text[at]);
    else
      g_string_append_printf (shown, "\\u%04x", c);
  }
  return g_string_free (shown, FALSE);
}

char *
gs_escape (const char *text)
{
  return escape (text, strlen (text), FALSE);
}

char *
gs_escape_lines (const char *text)
{
  return escape (text, strlen (text), TRUE);
}

char *
gs_printable (const char *text, gssize length)
{
  return escape (text,
      length < 0 ? strnlen (text, MAX_PRINTABLE) : MIN ((gsize) length, MAX_PRINTABLE), FALSE);
}

void
gs_print (FILE *stream, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_autofree char *text = g_strdup_vprintf (format, arguments);
  va_end (arguments);

  g_autofree char *shown = gs_escape_lines (text);
  fputs (shown, stream);
}
