#include "core/gpuseg.h"
#include "worker.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define IDLE_MS 3000

typedef struct {
  GsRunHost host;
  GstGpusegContext *context; /* or NULL */
  int *n_jobs;               /* atomic */
} Client;

/* Returns NULL if the client has gone. */
static GStrv
read_arguments (int fd)
{
  g_autoptr (GStrvBuilder) arguments = g_strv_builder_new ();
  g_autoptr (GString) word = g_string_new (NULL);

  g_strv_builder_add (arguments, "run");
  for (char byte; read (fd, &byte, 1) == 1;) {
    if (byte) {
      g_string_append_c (word, byte);
    } else if (word->len) {
      g_strv_builder_add (arguments, word->str);
      g_string_truncate (word, 0);
    } else {
      return g_strv_builder_end (arguments);
    }
  }
  return NULL;
}

static gpointer
serve_client (gpointer data)
{
  g_autofree Client *client = data;
  GsRunReport report = { .events.fd = client->host.lifeline, .is_quiet = TRUE };
  const GsRunRequest request = { .report = &report, .host = &client->host };
  g_auto (GStrv) arguments = read_arguments (client->host.lifeline);
  g_autoptr (GError) error = NULL;

  if (arguments) {
    const guint count = g_strv_length (arguments);
    /* Parsing rearranges them. */
    g_autofree char **argv = g_memdup2 (arguments, (count + 1) * sizeof *arguments);

    gs_run_command (request, count, argv, &error);
  }
  /* Only a new process gets a hung device back, and the clients start one. */
  if (client->context && gst_gpuseg_context_is_given_up (client->context))
    _exit (EXIT_FAILURE);
  gs_run_close_events (&report, error);
  g_atomic_int_add (client->n_jobs, -1);
  return NULL;
}

/* Anyone on the machine can reach the socket. */
static int
accept_own_user (int listener)
{
  const int fd = accept4 (listener, NULL, NULL, SOCK_CLOEXEC);
  struct ucred peer;
  socklen_t size = sizeof peer;

  if (fd < 0 ||
      (getsockopt (fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid ()))
    return fd;
  close (fd);
  return -1;
}

int
gs_worker_serve (const char *backend, int device_id)
{
  /* Without it, each job looks for a device itself, and reports why there is none. */
  g_autoptr (GstGpusegContext) context = gst_gpuseg_context_new (backend, device_id, NULL);
  g_autoptr (GstContext) carrier = context ? gst_gpuseg_context_pack (context, TRUE) : NULL;
  struct pollfd listener = { .fd = STDIN_FILENO, .events = POLLIN };
  int n_jobs = 0;

  for (gboolean was_idle = FALSE;;) {
    const gboolean is_called = poll (&listener, 1, IDLE_MS) > 0;
    const int fd = is_called ? accept_own_user (listener.fd) : -1;

    if (fd >= 0) {
      const Client client = { { carrier, fd }, context, &n_jobs };

      g_atomic_int_inc (&n_jobs);
      g_thread_unref (
          g_thread_new ("gpuseg-job", serve_client, g_memdup2 (&client, sizeof client)));
    } else if (was_idle) {
      return EXIT_SUCCESS;
    }
    was_idle = g_atomic_int_get (&n_jobs) == 0;
  }
}
