/* Commits the fault that its argument names, to prove that a checker would fail the run. */
#include "gst/harness.h"

static int shared;

static gpointer
count (gpointer data)
{
  shared++;
  return NULL;
}

static gpointer
leak (gpointer data)
{
  g_ptr_array_new ();
  return NULL;
}

int
main (int argc, char **argv)
{
  const char *fault = argv[1];
  g_autofree int *numbers = g_new0 (int, 2);

  gs_rig_init (&argc, &argv);
  if (g_str_equal (fault, "overrun")) {
    shared = numbers[shared + 2];
  } else if (g_str_equal (fault, "overflow")) {
    shared = G_MAXINT + (numbers[0] + 1);
  } else if (g_str_equal (fault, "leak")) {
    g_thread_join (g_thread_new ("leak", leak, NULL));
  } else if (g_str_equal (fault, "leaked-buffer")) {
    shared = gst_buffer_new () != NULL;
  } else if (g_str_equal (fault, "race")) {
    GThread *thread = g_thread_new ("count", count, NULL);
    g_usleep (100000);
    count (NULL);
    g_thread_join (thread);
  }
  return 0;
}
