#include "commands.h"

#include <string.h>

gboolean
gs_cmd_parse (const GsCmdSyntax *syntax, int *argc, char ***argv, GError **error)
{
  g_autoptr (GOptionContext) context = g_option_context_new (syntax->operands);

  g_option_context_set_summary (context, syntax->summary);
  if (syntax->entries)
    g_option_context_add_main_entries (context, syntax->entries, NULL);
  if (!g_option_context_parse (context, argc, argv, error))
    return FALSE;

  /* GLib leaves the "--" in place when an operand after it starts with a dash. */
  for (int i = 1; i < *argc; i++) {
    if (g_str_equal ((*argv)[i], "--")) {
      memmove (*argv + i, *argv + i + 1, (*argc - i) * sizeof **argv);
      *argc -= 1;
      break;
    }
  }
  if (*argc - 1 >= syntax->min && *argc - 1 <= syntax->max)
    return TRUE;
  g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, "usage: %s [OPTION...] %s",
      g_get_prgname (), syntax->operands ? syntax->operands : "");
  return FALSE;
}
