#include "base/text.h"

#include "base/file.h"

#include <string.h>
#include <uchardet.h>

#define DETECTED_BYTES 65536

/* The detector's verdicts that count, with iconv's names for them. It cannot tell the Latin code
 * pages apart on a few words, so any other verdict means the Western one. */
static const char *const encodings[][2] = { { "UTF-8", "UTF-8" }, { "UTF-16", "UTF-16" },
  { "UTF-16LE", "UTF-16LE" }, { "UTF-16BE", "UTF-16BE" }, { "WINDOWS-1251", "CP1251" },
  { "GB18030", "GB18030" }, { "BIG5", "CP950" }, { "SHIFT_JIS", "CP932" }, { "UHC", "CP949" } };

static const char *
detect_encoding (const char *data, gsize size)
{
  /* The detector knows UTF-16 only by its byte order mark. */
  if (size >= 2 && !data[0] != !data[1])
    return data[0] ? "UTF-16LE" : "UTF-16BE";

  uchardet_t detector = uchardet_new ();
  const char *encoding = "CP1252";
  uchardet_handle_data (detector, data, MIN (size, DETECTED_BYTES));
  uchardet_data_end (detector);
  for (gsize i = 0; i < G_N_ELEMENTS (encodings); i++)
    if (g_str_equal (uchardet_get_charset (detector), encodings[i][0]))
      encoding = encodings[i][1];
  uchardet_delete (detector);
  return encoding;
}

/* NULL if it holds a zero, as no text does. Stray bytes become U+FFFD. */
static char *
to_utf8 (const char *data, gsize size)
{
  if (g_utf8_validate_len (data, size, NULL))
    return g_strndup (data, size);

  gsize length;
  g_autofree char *converted =
      g_convert (data, (gssize) size, "UTF-8", detect_encoding (data, size), NULL, &length, NULL);
  if (converted) {
    data = converted;
    size = length;
  }
  return memchr (data, 0, size) ? NULL : g_utf8_make_valid (data, (gssize) size);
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
    default:
      return c;
  }
}

char *
gs_text_decode (GBytes *bytes, GError **error)
{
  gsize size;
  const char *data = g_bytes_get_data (bytes, &size);
  g_autofree char *utf8 = to_utf8 (size ? data : "", size);

  if (!utf8) {
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID, "it is not a text file");
    return NULL;
  }

  GString *text = g_string_sized_new (size);
  for (const char *at = utf8; *at; at = g_utf8_next_char (at)) {
    gunichar c = plain_character (g_utf8_get_char (at), at[1]);
    if (c)
      g_string_append_unichar (text, c);
  }
  return g_string_free (text, FALSE);
}

char *
gs_text_load (const char *path, gsize limit, GError **error)
{
  g_autoptr (GBytes) bytes = gs_read_file (path, limit, NULL, error);
  return bytes ? gs_text_decode (bytes, error) : NULL;
}
