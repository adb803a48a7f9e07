/* gpuseg run: the arguments. run/job.h describes the rest. */
#include "base/file.h"
#include "commands.h"
#include "core/gpuseg.h"
#include "run/job.h"
#include "run/values.h"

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

  if (spec && gs_run_can_set (spec))
    return gs_run_set_value (
        owner_of (request, assignment), spec, strchr (assignment, '=') + 1, error);
  g_autofree char *names = gs_run_list_properties (request->segment);
  return gs_fail (
      error, GS_ERROR_INVALID, "'%s' sets no property; they are%s masks", assignment, names);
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

typedef struct {
  char *results, *events, *codec, *quality, *depth, *chroma;
} Options;

static void
clear_options (Options *options)
{
  g_free (options->results);
  g_free (options->events);
  g_free (options->codec);
  g_free (options->quality);
  g_free (options->depth);
  g_free (options->chroma);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Options, clear_options)

/* Leaves @number alone if @text is NULL. 4:2:0 counts as 420. */
static gboolean
read_number (const char *text, const char *pattern, int *number)
{
  if (!text)
    return TRUE;
  *number = 0;
  if (!g_regex_match_simple (pattern, text, G_REGEX_RAW, 0))
    return FALSE;
  for (; *text; text++)
    *number = g_ascii_isdigit (*text) ? 10 * *number + g_ascii_digit_value (*text) : *number;
  return TRUE;
}

static gboolean
read_wishes (const Options *options, GsRunWishes *wishes, GError **error)
{
  *wishes = (GsRunWishes){ .codec = options->codec, .quality = -1 };
  if (!read_number (options->quality, "^(100|\\d?\\d)$", &wishes->quality))
    return gs_fail (error, GS_ERROR_INVALID,
        "'%s' is no value for --quality, which takes a whole number from 0 to 100",
        options->quality);
  if (!read_number (options->depth, "^(8|10)$", &wishes->depth))
    return gs_fail (error, GS_ERROR_INVALID, "'%s' is no value for --depth, which takes 8 or 10",
        options->depth);
  return read_number (options->chroma, "^4:?(2:?[02]|4:?4)$", &wishes->chroma) ||
      gs_fail (error, GS_ERROR_INVALID,
          "'%s' is no value for --chroma, which takes 420, 422 or 444", options->chroma);
}

static gboolean
run_file (const GsRunRequest *request, const GsRunKind *kind, GError **error)
{
  const GsRunSource *source = request->source;
  const gboolean is_numbered = gs_run_is_numbered (request->output, kind);
  g_autoptr (GsRunFile) output = NULL;
  g_autoptr (GsRunFile) results = NULL;

  if (source->uri && kind && !kind->muxer && !is_numbered)
    return gs_fail (error, GS_ERROR_INVALID,
        "%s is a stream; for its frames, write an OUT such as %%05d.png", source->name);
  if ((kind && !is_numbered &&
          !(output = gs_run_start_file (request, request->output, "the output", error))) ||
      (request->results && !(results = gs_run_start_results (request, error))))
    return FALSE;

  g_autoptr (GsRunJob) job = gs_run_job_new (request, kind);
  return (!job->is_picture || gs_run_expect_pictures (job->segment, error)) &&
      (!output || gs_run_add_output (job, output->fd, error)) &&
      (!is_numbered || gs_run_add_numbered (job, error)) &&
      (!results || gs_run_add_results (job, results, error)) &&
      (source->uri || gs_run_add_input (job, error)) && gs_run_play (job, error) &&
      (!output ||
          (gs_run_finish_output (job, output->fd, error) && gs_run_file_publish (output, error))) &&
      (!results || gs_run_file_publish (results, error)) && gs_run_check_whole (job, error);
}

/* This comes first, since IN may take long to fetch. */
static gboolean
check_output (const GsRunRequest *request, const GsRunKind **kind, GError **error)
{
  if (!(*kind = gs_run_kind_find (request->output, error)))
    return FALSE;
  g_autoptr (GPtrArray) encoders =
      gs_run_list_encoders (*kind, &request->wishes, gs_run_get_render (request), error);
  return encoders != NULL;
}

/* It is added to, and may be a pipe. */
static gboolean
open_events (const GsRunRequest *request, const char *path, GError **error)
{
  if (!g_str_equal (path, "-") && g_file_test (path, G_FILE_TEST_IS_REGULAR) &&
      !gs_run_guard_check (request->guard, path, error))
    return FALSE;
  if ((request->output && gs_is_same_file (path, request->output)) ||
      (request->results && gs_is_same_file (path, request->results)))
    return gs_fail (error, GS_ERROR_INVALID, "%s cannot hold the events too", path);
  if (!gs_run_open_events (request->report, path, error))
    return FALSE;
  gs_run_guard_add (request->guard, path, "the events");
  return TRUE;
}

static gboolean
run (GsRunRequest *request, const char *input, GError **error)
{
  const gboolean is_folder = g_file_test (input, G_FILE_TEST_IS_DIR);
  const GsRunKind *kind = NULL;

  if (request->output && !is_folder && !check_output (request, &kind, error))
    return FALSE;
  g_autoptr (GsRunSource) source =
      gs_run_source_open (input, kind && kind->muxer ? request->output : NULL, error);
  if (!(request->source = source))
    return FALSE;
  return source->is_folder ? gs_run_folder (request, error) : run_file (request, kind, error);
}

static GstElement *
make_ours (const char *name)
{
  g_autoptr (GstElementFactory) installed = gst_element_factory_find ("gpusegresults");

  if (!installed)
    gst_gpuseg_register (NULL);
  return gst_object_ref_sink (gst_element_factory_make (name, NULL));
}

gboolean
gs_run_command (GsRunRequest request, int argc, char **argv, GError **error)
{
  g_auto (Options) options = { 0 };
  const GOptionEntry entries[] = {
    { "results", 0, 0, G_OPTION_ARG_FILENAME, &options.results,
        "Write each frame's objects as a line of JSON (-: to the standard output)", "FILE" },
    { "codec", 0, 0, G_OPTION_ARG_FILENAME, &options.codec,
        "h264, h265, vp9, vp8, av1, prores or ffv1; or an encoder, such as x264enc", "NAME" },
    { "quality", 0, 0, G_OPTION_ARG_FILENAME, &options.quality, "From 0 to 100, which is best",
        "N" },
    { "depth", 0, 0, G_OPTION_ARG_FILENAME, &options.depth, "The video's bits, if not the input's",
        "8|10" },
    { "chroma", 0, 0, G_OPTION_ARG_FILENAME, &options.chroma,
        "The video's chroma, if not the input's", "420|422|444" },
    { "events", 0, 0, G_OPTION_ARG_FILENAME, &options.events,
        "Add a line of JSON for progress, each note and each lost connection (-: as above)",
        "FILE" },
    { 0 },
  };
  const GsCmdSyntax syntax = { "IN [OUT] [property=value...]",
    "Puts a video, a picture, a folder of pictures, a camera or a URI through gpusegment, as in\n"
    "`gpuseg run in.mp4 out.mp4 render=blur`. OUT ends in .mp4, .m4v, .mov, .mkv or .webm for a\n"
    "video, and .png or .jpg for a picture; %05d.png is a picture for each frame. For a folder,\n"
    "it is a folder. A live source runs until Ctrl-C.\n"
    "--results needs no OUT, and takes masks=rle, masks=polygons or masks=none.",
    entries, 1, G_MAXINT };

  if (!gs_cmd_parse (&syntax, &argc, &argv, error) || !gst_init_check (NULL, NULL, error))
    return FALSE;

  g_autoptr (GstElement) segment = make_ours ("gpusegment"),
                         describer = make_ours ("gpusegresults");
  g_autoptr (GsRunGuard) guard = gs_run_guard_new ();
  g_autofree char *local = g_filename_from_uri (argv[1], NULL, NULL);

  request.results = options.results;
  request.segment = segment;
  request.describer = describer;
  request.guard = guard;
  gs_run_guard_add (guard, local ? local : argv[1], "the input");
  return read_words (&request, argv + 2, error) && read_wishes (&options, &request.wishes, error) &&
      (!options.events || open_events (&request, options.events, error)) &&
      run (&request, local ? local : argv[1], error);
}

gboolean
gs_cmd_run (int argc, char **argv, GError **error)
{
  GsRunReport report = { .events.fd = -1 };

  /* A closed pipe is no reason to stop, and a file that is too large gets an error. */
  signal (SIGPIPE, SIG_IGN);
  signal (SIGXFSZ, SIG_IGN);

  const gboolean ok = gs_run_command ((GsRunRequest){ .report = &report }, argc, argv, error);
  gs_run_close_events (&report, ok ? NULL : *error);
  return ok;
}
