#include "device/source.h"

#include "device/source-private.h"

#include <math.h>

void
gs_source_include (GString *source, const char *name)
{
  for (const GsEmbeddedFile *file = gs_embedded_files; file->name; file++) {
    if (g_str_equal (file->name, name)) {
      g_string_append_printf (source, "#line 1 \"%s\"\n%s\n", name, file->text);
      return;
    }
  }
  g_string_append_printf (source, "#error \"%s is not an embedded kernel file\"\n", name);
}

void
gs_source_define (GString *source, const char *name, const char *value)
{
  g_string_append_printf (source, "#define %s %s\n", name, value);
}

void
gs_source_define_int (GString *source, const char *name, gint64 value)
{
  g_string_append_printf (source, "#define %s (%" G_GINT64_FORMAT ")\n", name, value);
}

void
gs_source_define_float (GString *source, const char *name, float value)
{
  g_string_append_printf (source, "#define %s ", name);
  gs_source_append_float (source, value);
  g_string_append_c (source, '\n');
}

void
gs_source_append_float (GString *source, float value)
{
  char text[G_ASCII_DTOSTR_BUF_SIZE];

  if (isnan (value))
    g_string_append (source, "NAN");
  else if (isinf (value))
    g_string_append (source, value < 0 ? "(-INFINITY)" : "INFINITY");
  else
    g_string_append_printf (source, "(%sf)", g_ascii_formatd (text, sizeof text, "%.8e", value));
}
