/* Escaping, and reading and writing JSON. */
#include "base/document.h"
#include "base/escape.h"
#include "base/json.h"
#include "support/support.h"

#include <locale.h>
#include <math.h>

static void
test_escape (void)
{
  static const char *const cases[][3] = {
    { "caf\xC3\xA9 \\n", "caf\xC3\xA9 \\n", "caf\xC3\xA9 \\n" },
    { "\x1B[2J\x7F\r", "\\x1b[2J\\x7f\\x0d", "\\x1b[2J\\x7f\\x0d" },
    { "\n\t", "\\x0a\\x09", "\n\t" },
    { "\xC2\x9B\xE2\x80\xA8", "\\u009b\\u2028", "\\u009b\\u2028" },
    { "\x9B\xE2\x80", "\\x9b\\xe2\\x80", "\\x9b\\xe2\\x80" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree char *line = gs_escape (cases[i][0]), *lines = gs_escape_lines (cases[i][0]);
    g_autofree char *again = gs_escape (line);

    g_assert_cmpstr (line, ==, cases[i][1]);
    g_assert_cmpstr (lines, ==, cases[i][2]);
    g_assert_cmpstr (again, ==, line);
  }
}

static void
test_json (gconstpointer locale)
{
  if (!setlocale (LC_ALL, locale)) {
    gs_test_missing ("locales", "the locale is not installed");
    return;
  }

  g_autoptr (cJSON) root = cJSON_CreateObject ();
  g_autoptr (GString) text = g_string_new (NULL);
  cJSON *list = gs_json_add_array (root, "list");
  gs_json_add_real (list, NULL, -1234.567, 2);
  gs_json_add_real (list, NULL, NAN, 2);
  gs_json_add_integer (list, NULL, G_MAXINT64);
  gs_json_add_text (gs_json_add_object (root, "map"), "a\"", "\x1B\n\\\xFF");
  gs_json_append (text, root);
  g_assert_cmpstr (text->str, ==,
      "{\"list\": [-1234.57, null, 9223372036854775807], \"map\": {\"a\\\"\": "
      "\"\\u001b\\n\\\\\xEF\xBF\xBD\"}}");

  g_autoptr (GsItem) read = gs_document_parse (text->str, NULL);
  g_assert_cmpfloat (
      gs_item_number (gs_item_child (gs_item_find (read, "list"), 0), 0), ==, -1234.57);
  g_assert_nonnull (setlocale (LC_ALL, "C"));
}

static void
test_deep_nesting (void)
{
  for (gsize depth = 100; depth <= 1000000; depth *= 100) {
    g_autofree char *open = g_strnfill (depth, '['), *close = g_strnfill (depth, ']');
    g_autofree char *text = g_strconcat (open, close, NULL);
    g_autoptr (GError) error = NULL;

    g_assert_null (gs_document_parse (text, &error));
    g_assert_cmpstr (error->message, ==, "it nests over 32 deep");
  }
}

int
main (int argc, char **argv)
{
  gs_test_init (&argc, &argv);
  g_test_add_func ("/text/escape", test_escape);
  g_test_add_data_func ("/json/round-trip", "C", test_json);
  g_test_add_data_func ("/json/round-trip-with-decimal-comma-locale", "de_DE.UTF-8", test_json);
  g_test_add_func ("/json/deep-nesting", test_deep_nesting);
  return g_test_run ();
}
