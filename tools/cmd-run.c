/* gpuseg run: the arguments. run-job.h describes the rest. */
#include "commands.h"
#include "core/gpuseg.h"
#include "run-file.h"
#include "run-job.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <signal.h>

static gboolean
set_property (GstElement *element, const char *assignment, GError **error)
{
  g_auto (GStrv) parts = g_strsplit (assignment, "=", 2);
  GParamSpec *spec = parts[0] && parts[1]
      ? g_object_class_find_property (G_OBJECT_GET_CLASS (element), parts[0])
      : NULL;
  g_auto (GValue) value = G_VALUE_INIT;

  if (!spec || !(spec->flags & G_PARAM_WRITABLE))
    return gs_fail (error, GS_ERROR_INVALID,
        "'%s' sets no property of gpusegment; `gst-inspect-1.0 gpusegment` lists them", assignment);
  g_value_init (&value, spec->value_type);
  if (G_VALUE_HOLDS_STRING (&value))
    g_value_set_string (&value, parts[1]);
  else if (!gst_value_deserialize_with_pspec (&value, parts[1], spec) ||
      g_param_value_validate (spec, &value))
    return gs_fail (error, GS_ERROR_INVALID, "'%s' is no value for %s", parts[1], spec->name);
  g_object_set_property (G_OBJECT (element), spec->name, &value);
  return TRUE;
}

static gboolean
check_background (GstElement *segment, const char *output, GError **error)
{
  g_autofree char *background = NULL;

  g_object_get (segment, "background-file", &background, NULL);
  return !background || !gs_run_is_same_file (background, output) ||
      gs_fail (error, GS_ERROR_INVALID, "%s would overwrite the background", output);
}

static gboolean
check_files (const char *input, const char *output, GError **error)
{
  GStatBuf in, out;

  if (g_stat (input, &in) != 0)
    return gs_fail (error, GS_ERROR_NOT_FOUND, "cannot read %s: %s", input, g_strerror (errno));
  if (!S_ISREG (in.st_mode))
    return gs_fail (error, GS_ERROR_INVALID, "%s is not a regular file", input);
  if (g_stat (output, &out) != 0)
    return TRUE;
  if (gs_run_is_same_file (input, output))
    return gs_fail (error, GS_ERROR_INVALID, "%s would overwrite the input", output);
  return S_ISREG (out.st_mode) ||
      gs_fail (error, GS_ERROR_INVALID, "%s is not a regular file", output);
}

static gboolean
convert (const char *input, GstElement *segment, const char *output, GError **error)
{
  const GsRunKind *kind = gs_run_kind_find (output, error);
  g_autoptr (GsRunFile) file = kind ? gs_run_file_new (output, error) : NULL;
  g_autoptr (GsRunJob) job = file ? gs_run_job_new (input, kind, segment) : NULL;

  return job && gs_run_add_output (job, file->fd, error) && gs_run_add_input (job, error) &&
      gs_run_play (job, error) && gs_run_finish_output (job, file->fd, error) &&
      gs_run_file_publish (file, error);
}

gboolean
gs_cmd_run (int argc, char **argv, GError **error)
{
  const GsCmdSyntax syntax = { "IN OUT [property=value...]",
    "Puts a video or a picture through gpusegment, as in `gpuseg run in.mp4 out.mp4 render=blur`.\n"
    "OUT ends in .mp4, .m4v, .mov, .mkv or .webm for a video, and .png or .jpg for a picture.",
    NULL, 2, G_MAXINT };

  if (!gs_cmd_parse (&syntax, &argc, &argv, error) || !check_files (argv[1], argv[2], error) ||
      !gst_init_check (NULL, NULL, error))
    return FALSE;
  g_autoptr (GstElementFactory) installed = gst_element_factory_find ("gpusegment");
  if (!installed)
    gst_gpuseg_register (NULL);

  g_autoptr (GstElement) segment =
      gst_object_ref_sink (gst_element_factory_make ("gpusegment", NULL));
  g_object_set (segment, "qos", FALSE, NULL);
  for (int i = 3; i < argc; i++) {
    if (!set_property (segment, argv[i], error))
      return FALSE;
  }
  if (!check_background (segment, argv[2], error))
    return FALSE;

  /* A closed pipe is no reason to stop, and a file that is too large gets an error. */
  signal (SIGPIPE, SIG_IGN);
  signal (SIGXFSZ, SIG_IGN);
  return convert (argv[1], segment, argv[2], error);
}
