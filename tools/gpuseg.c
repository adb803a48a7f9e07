/* The gpuseg command: picks a subcommand and reports its error. */
#include "base/escape.h"
#include "commands.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#define EXIT_USAGE 2

static const struct {
  const char *name;
  gboolean (*run) (int argc, char **argv, GError **error);
  const char *summary;
} commands[] = {
  { "devices", gs_cmd_devices, "list each back end's devices, or why it has none" },
  { "inspect", gs_cmd_inspect, "describe a model, and what is inferred about it" },
  { "infer", gs_cmd_infer, "run a model once on raw tensors" },
  { "bench", gs_cmd_bench, "time a model" },
  { "run", gs_cmd_run, "put a video, pictures, a camera or a URI through gpusegment" },
  { "fetch", gs_cmd_fetch, "install a known model, checked by SHA-256" },
  { "selftest", gs_cmd_selftest, "check this machine, and print a report for a bug" },
};

static void
print_usage (FILE *stream)
{
  fputs ("usage: gpuseg COMMAND [OPTION...]\n\n", stream);
  for (guint i = 0; i < G_N_ELEMENTS (commands); i++)
    fprintf (stream, "  %-9s%s\n", commands[i].name, commands[i].summary);
  fputs ("\n`gpuseg COMMAND --help` lists a command's options.\n", stream);
}

static int
run (guint index, int argc, char **argv)
{
  g_autofree char *name = g_strconcat ("gpuseg ", commands[index].name, NULL);
  g_autoptr (GError) error = NULL;

  g_set_prgname (name);
  if (!commands[index].run (argc, argv, &error)) {
    fflush (stdout); /* so that the error comes last in a log of both */
    gs_print (stderr, "%s: %s\n", name, error->message);
    return error->domain == G_OPTION_ERROR ? EXIT_USAGE : EXIT_FAILURE;
  }
  if (fflush (stdout) != 0) {
    perror (name);
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}

int
main (int argc, char **argv)
{
  /* Only the character set: numbers are read and written the same everywhere. */
  setlocale (LC_CTYPE, "");

  const char *word = argc > 1 ? argv[1] : "";
  for (guint i = 0; i < G_N_ELEMENTS (commands); i++) {
    if (g_str_equal (word, commands[i].name))
      return run (i, argc - 1, argv + 1);
  }
  if (g_str_equal (word, "--version")) {
    puts ("gpuseg " GS_VERSION);
    return EXIT_SUCCESS;
  }
  if (g_str_equal (word, "--help") || g_str_equal (word, "-h")) {
    print_usage (stdout);
    return EXIT_SUCCESS;
  }
  if (*word)
    gs_print (stderr, "gpuseg: '%s' is no command\n", word);
  print_usage (stderr);
  return EXIT_USAGE;
}
