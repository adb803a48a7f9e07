/* gpuseg run: the arguments. run-job.h describes the rest. */
#include "commands.h"
#include "core/gpuseg.h"
#include "run-job.h"
#include "run-request.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <signal.h>

static GstElement *
owner_of (const GsRunRequest *request, const char *assignment)
{
  return g_str_has_prefix (assignment, "masks=") ? request->describer : request->segment;
}

/* The property whose name and "=" begin @assignment, or NULL. */
static GParamSpec *
find_property (const GsRunRequest *request, const char *assignment)
{
  g_auto (GStrv) parts = g_strsplit (assignment, "=", 2);

  return parts[0] && parts[1]
      ? g_object_class_find_property (G_OBJECT_GET_CLASS (owner_of (request, assignment)), parts[0])
      : NULL;
}

static gboolean
set_property (const GsRunRequest *request, const char *assignment, GError **error)
{
  GParamSpec *spec = find_property (request, assignment);
  g_auto (GValue) value = G_VALUE_INIT;

  if (!spec || !(spec->flags & G_PARAM_WRITABLE))
    return gs_fail (error, GS_ERROR_INVALID,
        "'%s' sets no property of gpusegment; `gst-inspect-1.0 gpusegment` lists them", assignment);

  const char *text = strchr (assignment, '=') + 1;
  g_value_init (&value, spec->value_type);
  if (G_VALUE_HOLDS_STRING (&value))
    g_value_set_string (&value, text);
  else if (!gst_value_deserialize_with_pspec (&value, text, spec) ||
      g_param_value_validate (spec, &value))
    return gs_fail (error, GS_ERROR_INVALID, "'%s' is no value for %s", text, spec->name);
  g_object_set_property (G_OBJECT (owner_of (request, assignment)), spec->name, &value);
  return TRUE;
}

static void
guard_file (const GsRunRequest *request, const char *property, const char *role)
{
  g_autofree char *path = NULL;

  g_object_get (request->segment, property, &path, NULL);
  if (path)
    gs_run_guard_add (request->guard, path, role);
}

/* @words are those after IN, and end with NULL. */
static gboolean
read_words (GsRunRequest *request, char **words, GError **error)
{
  if (*words && !find_property (request, *words))
    request->output = *words++;
  if (!request->output && !request->results) {
    g_set_error_literal (error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
        "usage: IN needs an OUT after it, or --results FILE");
    return FALSE;
  }

  g_object_set (request->segment, "qos", FALSE, NULL);
  for (; *words; words++) {
    if (!set_property (request, *words, error))
      return FALSE;
  }
  if (!request->output)
    gst_util_set_object_arg (G_OBJECT (request->segment), "render", "none");
  guard_file (request, "background-file", "the background");
  guard_file (request, "labels-file", "the labels");
  guard_file (request, "model-file", "the model");
  return TRUE;
}

static gboolean
run_file (const GsRunRequest *request, GError **error)
{
  g_autoptr (GsRunFile) output = NULL;
  g_autoptr (GsRunFile) results = NULL;
  const GsRunKind *kind = NULL;

  gs_run_guard_add (request->guard, request->input, "the input");
  if ((request->output &&
          (!(output = gs_run_start_file (request, request->output, "the output", error)) ||
              !(kind = gs_run_kind_find (request->output, error)))) ||
      (request->results && !(results = gs_run_start_results (request, error))))
    return FALSE;

  g_autoptr (GsRunJob) job = gs_run_job_new (request->input, kind, request->segment);
  return (!job->is_picture || gs_run_expect_pictures (job->segment, error)) &&
      (!output || gs_run_add_output (job, output->fd, error)) &&
      (!results || gs_run_add_results (job, request->describer, results->fd, error)) &&
      gs_run_add_input (job, error) && gs_run_play (job, error) &&
      (!output ||
          (gs_run_finish_output (job, output->fd, error) && gs_run_file_publish (output, error))) &&
      (!results || gs_run_file_publish (results, error)) && gs_run_check_whole (job, error);
}

static gboolean
run (const GsRunRequest *request, GError **error)
{
  GStatBuf in;

  if (g_stat (request->input, &in) != 0)
    return gs_fail (
        error, GS_ERROR_NOT_FOUND, "cannot read %s: %s", request->input, g_strerror (errno));
  if (!S_ISREG (in.st_mode) && !S_ISDIR (in.st_mode))
    return gs_fail (error, GS_ERROR_INVALID, "%s is not a regular file", request->input);

  /* A closed pipe is no reason to stop, and a file that is too large gets an error. */
  signal (SIGPIPE, SIG_IGN);
  signal (SIGXFSZ, SIG_IGN);
  return (S_ISDIR (in.st_mode) ? gs_run_folder : run_file) (request, error);
}

gboolean
gs_cmd_run (int argc, char **argv, GError **error)
{
  g_autofree char *results = NULL;
  const GOptionEntry entries[] = {
    { "results", 0, 0, G_OPTION_ARG_FILENAME, &results,
        "Write each frame's objects as a line of JSON (-: to the standard output)", "FILE" },
    { 0 },
  };
  const GsCmdSyntax syntax = { "IN [OUT] [property=value...]",
    "Puts a video, a picture or a folder of pictures through gpusegment, as in\n"
    "`gpuseg run in.mp4 out.mp4 render=blur`. OUT ends in .mp4, .m4v, .mov, .mkv or .webm for a\n"
    "video, and .png or .jpg for a picture; for a folder, it is a folder.\n"
    "--results needs no OUT, and takes masks=rle, masks=polygons or masks=none.",
    entries, 1, G_MAXINT };

  if (!gs_cmd_parse (&syntax, &argc, &argv, error) || !gst_init_check (NULL, NULL, error))
    return FALSE;
  g_autoptr (GstElementFactory) installed = gst_element_factory_find ("gpusegresults");
  if (!installed)
    gst_gpuseg_register (NULL);

  g_autoptr (GstElement) segment =
      gst_object_ref_sink (gst_element_factory_make ("gpusegment", NULL));
  g_autoptr (GstElement) describer =
      gst_object_ref_sink (gst_element_factory_make ("gpusegresults", NULL));
  g_autoptr (GsRunGuard) guard = gs_run_guard_new ();
  GsRunRequest request = { argv[1], NULL, results, segment, describer, guard };
  return read_words (&request, argv + 2, error) && run (&request, error);
}
