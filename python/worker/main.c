#include "core/gpuseg.h"
#include "worker.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int
main (int argc, char **argv)
{
  const gboolean sends = argc == 4 && g_str_equal (argv[1], "frames");

  if (!sends && (argc != 4 || !g_str_equal (argv[1], "serve"))) {
    fputs ("This program is a part of the Python package gpuseg.\n", stderr);
    return argc == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  /* A server outlives the client that has started it. */
  if (!sends && daemon (TRUE, TRUE) != 0)
    return EXIT_FAILURE;
  signal (SIGPIPE, SIG_IGN);
  signal (SIGXFSZ, SIG_IGN);
  gst_init (NULL, NULL);
  /* These replace any that the system has, which may be of another release. */
  gst_gpuseg_register (NULL);

  const int number = g_ascii_strtoll (argv[3], NULL, 10);
  return sends ? gs_worker_send_frames (argv[2], number) : gs_worker_serve (argv[2], number);
}
