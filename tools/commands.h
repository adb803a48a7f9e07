/* The gpuseg command's subcommands. Each gets its own name as argv[0]. */
#pragma once

#include <glib.h>

gboolean gs_cmd_devices (int argc, char **argv, GError **error);
gboolean gs_cmd_inspect (int argc, char **argv, GError **error);
gboolean gs_cmd_infer (int argc, char **argv, GError **error);
gboolean gs_cmd_bench (int argc, char **argv, GError **error);
gboolean gs_cmd_run (int argc, char **argv, GError **error);
gboolean gs_cmd_fetch (int argc, char **argv, GError **error);
gboolean gs_cmd_selftest (int argc, char **argv, GError **error);

/* Prints each back end's devices, or why it has none. */
void gs_cmd_print_devices (void);

/* Parses a subcommand's options and leaves its name and operands in @argv. @entries may be NULL.
 * @operands and @summary are for --help. Fails unless there are @min to @max operands. */
typedef struct {
  const char *operands;
  const char *summary;
  const GOptionEntry *entries;
  int min, max;
} GsCmdSyntax;

gboolean gs_cmd_parse (const GsCmdSyntax *syntax, int *argc, char ***argv, GError **error);
