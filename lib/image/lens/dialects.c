#include "image/lens/dialects.h"

#include <string.h>

static char *
blank_until (char *from, const char *end_mark)
{
  char *end = strstr (from, end_mark);

  for (end = end ? end + strlen (end_mark) : strchr (from, '\0'); from < end; from++)
    *from = *from == '\n' ? '\n' : ' ';
  return end;
}

/* OpenCV puts C++ comments in its JSON. */
static void
blank_json_comments (char *text)
{
  gboolean in_string = FALSE;

  for (char *c = text; *c;) {
    if (!in_string && c[0] == '/' && (c[1] == '/' || c[1] == '*')) {
      c = blank_until (c, c[1] == '/' ? "\n" : "*/");
      continue;
    }
    in_string ^= *c == '"';
    c += in_string && c[0] == '\\' && c[1] ? 2 : 1;
  }
}

/* ROS's ost.txt has each key alone on a line, and its numbers on the lines below. Its sections only
 * part the size from the camera, so all keys go to the root. */
static GsItem *
parse_ost (char *text)
{
  GsItem *root = g_new0 (GsItem, 1), *entry = NULL;
  char *rest = NULL;

  for (char *line = strtok_r (text, "\n", &rest); line; line = strtok_r (NULL, "\n", &rest)) {
    line[strcspn (line, "#")] = 0;
    if (!*g_strstrip (line) || *line == ';')
      continue;
    if (entry && strchr ("+-.0123456789", *line)) {
      gs_item_add (entry, NULL, line);
    } else {
      gboolean is_matrix =
          !g_ascii_strcasecmp (line, "rectification") || !g_ascii_strcasecmp (line, "projection");
      g_autofree char *key = g_strconcat (line, is_matrix ? " matrix" : "", NULL);
      entry = gs_item_add (root, key, NULL);
    }
  }
  return root;
}

GsItem *
gs_lens_document_parse (char *text, GError **error)
{
  const char *start = text + strspn (g_strdelimit (text, "\t", ' '), " \n");

  if (*start != '<' &&
      g_regex_match_simple (
          "^ *camera matrix *(#.*)?$", text, G_REGEX_MULTILINE | G_REGEX_CASELESS, 0))
    return parse_ost (text);
  if (*start == '{' || *start == '/')
    blank_json_comments (text);
  /* OpenCV's "%YAML:1.0" is no valid directive, and OpenCV 2 writes no "---" after it. */
  for (char *c = strstr (text, "%YAML"); c; c = strstr (c + 1, "%YAML"))
    *c = c == text || c[-1] == '\n' ? '#' : *c;
  /* Nor is its escape for an apostrophe valid. No value that matters holds one. */
  for (char *c = strchr (text, '\\'); c && c[1]; c = strchr (c + 2, '\\'))
    *c = c[1] == '\'' ? ' ' : *c;
  return gs_document_parse (text, error);
}
