/* gpuseg infer: one inference, from and to raw tensors. */
#include "commands.h"
#include "session.h"

#include <errno.h>
#include <stdio.h>

/* Not by renaming a temporary file, so that the output may be a pipe or a device. */
static gboolean
write_file (const char *path, gconstpointer data, gsize size, GError **error)
{
  FILE *file = fopen (path, "wbe");
  gboolean written = file && fwrite (data, 1, size, file) == size;

  written &= file && fclose (file) == 0;
  return written ||
      gs_fail (error, GS_ERROR_INVALID, "cannot write %s: %s", path, g_strerror (errno));
}

static gboolean
save_output (GsSession *session, guint index, const char *path, GError **error)
{
  const GsBinding *output = gs_plan_get_output (session->plan, index);
  gsize size = gs_shape_count (&output->shape) * gs_type_size (output->model_type);
  g_autofree gpointer data = g_try_malloc (size);

  if (!data)
    return gs_fail (error, GS_ERROR_NO_MEMORY, "no memory for output '%s'", output->name);
  if (!gs_binding_read (output, session->queue, output->model_type, data, error) ||
      !write_file (path, data, size, error))
    return FALSE;
  fprintf (stderr, "%s: %s %s\n", output->name, gs_type_name (output->model_type),
      gs_shape_text (&output->shape).text);
  return TRUE;
}

gboolean
gs_cmd_infer (int argc, char **argv, GError **error)
{
  g_auto (GsSession) session = { 0 };
  g_auto (GStrv) paths = NULL;
  const GOptionEntry entries[] = {
    { "output", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &paths,
        "Where to write an output; repeat for the next, in the model's order", "FILE" },
    { 0 },
  };

  if (!gs_session_parse (&session, "Runs a model once, on tensors of its own types and layouts.",
          entries, argc, argv, error))
    return FALSE;

  guint n_paths = paths ? g_strv_length (paths) : 0,
        n_outputs = gs_model_get_file (session.model)->outputs->len;
  /* Of a file with no outputs, building the graph tells what is wrong. */
  if (n_outputs > 0 && (n_paths == 0 || n_paths > n_outputs))
    return gs_fail (
        error, GS_ERROR_INVALID, "the model gives %u --output, not %u", n_outputs, n_paths);
  if (!gs_session_start (&session, FALSE, error) ||
      !gs_plan_run (session.plan, session.queue, error))
    return FALSE;
  for (guint i = 0; i < n_paths; i++)
    if (!save_output (&session, i, paths[i], error))
      return FALSE;
  return TRUE;
}
